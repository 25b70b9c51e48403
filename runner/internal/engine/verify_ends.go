package engine

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/relay"
	"github.com/lighterdata/lighter/runner/internal/verify"
)

// A comparedEnd is a connector whose rows are compared. It implements [verify.End].
// Its records pass through a relay, so they are checked and reshaped as in a load.
type comparedEnd struct {
	job    *job
	client *connector.Client
	// streams are by the names that they are compared under.
	streams map[protocol.StreamID]comparedStream
	// inOrder has the streams whose whole rows must come in the order of a first load, and how they are then read.
	inOrder map[protocol.StreamID]protocol.ConfiguredStream
	options protocol.CatalogOptions
	// states is where its reads resume. It is nil for an end that is read in full.
	states []*protocol.State
	// hasDigests says that both ends can make them.
	hasDigests bool
}

// A comparedStream is how one end reads a stream.
type comparedStream struct {
	// Stream gives its records the names that they are compared under.
	*plan.Stream
	configured protocol.ConfiguredStream
}

func (j *job) newComparedEnd(client *connector.Client, options protocol.CatalogOptions) *comparedEnd {
	options.Preview = true
	options.Rows = client.Spec.Has(protocol.FeatureRows)
	return &comparedEnd{
		job: j, client: client, options: options,
		streams: map[protocol.StreamID]comparedStream{},
		inOrder: map[protocol.StreamID]protocol.ConfiguredStream{},
	}
}

func (e *comparedEnd) add(stream *plan.Stream, configured protocol.ConfiguredStream) {
	e.streams[stream.Dest] = comparedStream{stream, configured}
}

func (e *comparedEnd) newCatalog() *protocol.ConfiguredCatalog {
	if e.client.Spec.Lighter == nil {
		return &protocol.ConfiguredCatalog{}
	}
	return &protocol.ConfiguredCatalog{Lighter: &e.options}
}

// ownNames returns the connector's names for some of the columns that are compared.
func (s comparedStream) ownNames(compared []string) []string {
	names := slices.Clone(compared)
	for _, c := range s.Columns {
		if i := slices.Index(compared, c.As); i >= 0 {
			names[i] = c.Name
		}
	}
	return names
}

func columnNames(s *verify.Stream) (names []string) {
	for _, c := range s.Columns {
		names = append(names, c.Name)
	}
	return names
}

// narrowed returns the stream with only the columns that are compared, in their order.
func (s comparedStream) narrowed(compared *verify.Stream) protocol.ConfiguredStream {
	var columns []protocol.Column
	for i, name := range s.ownNames(columnNames(compared)) {
		columns = append(columns, protocol.Column{Name: name, Type: compared.Columns[i].Type})
	}
	c := s.configured
	c.Stream.JSONSchema = protocol.Schema(columns)
	return c
}

// bucketKey returns the columns that choose a row's bucket.
func (s comparedStream) bucketKey(compared *verify.Stream) (key [][]string) {
	names := compared.Key
	if len(names) == 0 {
		names = columnNames(compared)
	}
	for _, name := range s.ownNames(names) {
		key = append(key, []string{name})
	}
	return key
}

// Digests implements [verify.End]. After an error the rows are read, and that says what is wrong.
func (e *comparedEnd) Digests(ctx context.Context, streams []*verify.Stream) []protocol.Digest {
	catalog := e.newCatalog()
	comparedAs := map[protocol.StreamID]protocol.StreamID{}
	for _, compared := range streams {
		s, exists := e.streams[compared.ID]
		isHashed := slices.ContainsFunc(compared.Columns, func(c verify.Column) bool { return c.Protected })
		if !e.hasDigests || !exists || isHashed {
			continue
		}
		c := s.narrowed(compared)
		c.PrimaryKey = s.bucketKey(compared)
		catalog.Streams = append(catalog.Streams, c)
		comparedAs[s.ID()] = compared.ID
	}
	if len(catalog.Streams) == 0 {
		return nil
	}
	reply, err := e.client.Do(ctx, protocol.Request{Command: protocol.CommandDigest, Catalog: catalog})
	if err != nil {
		e.job.log.Debug().Msgf("no digests: %v", err)
	}
	for i, digest := range reply.Digests {
		reply.Digests[i].Stream = comparedAs[digest.Stream]
	}
	return reply.Digests
}

// Read implements [verify.Reader]. A stream that the end does not have is one with no rows.
func (e *comparedEnd) Read(ctx context.Context, reads []verify.Read, out io.Writer) map[protocol.StreamID]error {
	failures := map[protocol.StreamID]error{}
	for len(reads) > 0 {
		streams, err := e.readOnce(ctx, reads, out)
		unread := addFailures(failures, streams, err)
		reads = slices.DeleteFunc(slices.Clone(reads), func(read verify.Read) bool { return !slices.Contains(unread, read.ID) })
	}
	return failures
}

func (e *comparedEnd) readOnce(ctx context.Context, reads []verify.Read, out io.Writer) ([]relay.Stream, error) {
	r := &relay.Relay{Sink: out, HashKey: []byte(e.job.hashKey()), Frames: e.options.Rows, IdleTimeout: e.job.conn.IdleTimeout, Warn: e.job.warn}
	if !e.client.Capabilities().Literal {
		r.SourceAdapter = airbyte.Source{}
	}
	catalog := e.newCatalog()
	for _, read := range reads {
		if s, exists := e.streams[read.ID]; exists {
			catalog.Streams = append(catalog.Streams, e.configure(s, read))
			// Silence must not pass for an empty stream, as it may for one that has nothing new.
			r.Streams = append(r.Streams, relay.Stream{Stream: s.Stream, Replaces: e.states == nil, Counters: &relay.Counters{}})
		}
	}
	if len(r.Streams) == 0 {
		return nil, nil
	}
	defer e.client.Close()
	var err error
	r.Source, err = e.client.Read(ctx, catalog, e.states)
	if err == nil {
		err = r.Run(ctx)
	}
	return r.Streams, err
}

func (e *comparedEnd) configure(s comparedStream, read verify.Read) protocol.ConfiguredStream {
	c := s.configured
	if c.SyncMode == protocol.Incremental {
		return c
	}
	canNarrow := e.client.Spec.Has(protocol.FeatureSelect) || e.client.Spec.Has(protocol.FeatureReadBack)
	inOrder, needsOrder := e.inOrder[read.ID]
	switch {
	case read.WholeRows && needsOrder:
		c = inOrder
	case !read.WholeRows && canNarrow:
		c = s.narrowed(read.Stream)
	}
	if read.Buckets != nil {
		options := *c.Lighter
		options.Buckets = read.Buckets
		c.Lighter, c.PrimaryKey = &options, s.bucketKey(read.Stream)
	}
	return c
}

// addFailures notes why each stream cannot be taken as read to its end, by the name that it is compared
// under. It returns those that another stream's failure stopped before their first record.
func addFailures(failures map[protocol.StreamID]error, streams []relay.Stream, err error) (unread []protocol.StreamID) {
	if err == nil {
		return nil
	}
	own := map[protocol.StreamID]error{}
	allNamed := true
	for _, cause := range split(err) {
		failure, ok := errors.AsType[*connector.Error](cause)
		if ok && slices.ContainsFunc(streams, func(s relay.Stream) bool { return s.ID() == failure.Stream }) {
			own[failure.Stream] = cause
		} else {
			allNamed = false
		}
	}
	for _, s := range streams {
		switch {
		case own[s.ID()] != nil:
			failures[s.Dest] = own[s.ID()]
		case allNamed && s.SourceComplete.Load():
		case allNamed && s.Read.Load() == 0:
			unread = append(unread, s.Dest)
		default:
			failures[s.Dest] = err
		}
	}
	return unread
}

// compare runs a comparison between two ends, and shows its progress as the job's. It
// calls use with the results while their mends can be read.
func (j *job) compare(ctx context.Context, streams []*verify.Stream, source, dest *comparedEnd, options verify.Options, use func([]verify.Result)) error {
	source.hasDigests = source.client.Spec.Has(protocol.FeatureDigest) && dest.client.Spec.Has(protocol.FeatureDigest)
	dest.hasDigests = source.hasDigests
	options.Source, options.Dest = source, dest
	comparison := verify.New(streams, options)
	defer comparison.Close()
	j.tally.setActivity(comparison.Progress)
	defer j.tally.setActivity(nil)
	results, err := comparison.Run(ctx)
	if err == nil {
		use(results)
	}
	return err
}
