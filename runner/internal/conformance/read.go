package conformance

import (
	"context"
	"errors"
	"strings"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
)

// A reading is what one read of one stream gave.
type reading struct {
	records []record
	// checkpoints are some of those that came. The last is always among them.
	checkpoints []checkpoint
	// cut says that the read was stopped at the limit.
	cut bool
	// columnSums has a checksum of each declared column's values, whatever their order.
	columnSums map[string]uint64
}

type record struct{ id, cursor, content digest }

type checkpoint struct {
	// after is how many records came before it.
	after int
	state *protocol.State
}

// maxCheckpoints bounds how many are kept of a read.
const maxCheckpoints = 200

// A reader checks the messages of one read as they come.
type reader struct {
	*kit
	reading
	check  check
	stream *stream
	keys   map[digest]int
	status protocol.Status
}

func (k *kit) newReader(c check, s *stream) *reader {
	return &reader{kit: k, check: c, stream: s, keys: map[digest]int{}, reading: reading{columnSums: map[string]uint64{}}}
}

// fullRefreshOf returns the catalog of a read of all of a stream.
func (k *kit) fullRefreshOf(s *stream) *protocol.ConfiguredCatalog {
	return k.catalog(protocol.ConfiguredStream{
		Stream: s.Stream, SyncMode: protocol.FullRefresh, DestinationMode: protocol.Append, PrimaryKey: s.SourceDefinedKey,
	})
}

// read reads one stream for a check, which decides the mode. It returns nil if the read failed.
func (k *kit) read(ctx context.Context, c check, s *stream, from *protocol.State) *reading {
	req := protocol.Request{Command: protocol.CommandRead, Catalog: k.fullRefreshOf(s)}
	configured := &req.Catalog.Streams[0]
	switch c {
	case checkFullRefresh:
	case checkTypedRead:
		req.Catalog.Lighter.Rows = true
	default:
		configured.SyncMode, configured.CursorField = protocol.Incremental, s.cursor
	}
	if from != nil {
		req.State, _ = protocol.StateFile([]*protocol.State{from}) // it was decoded from JSON
	}
	r := k.newReader(c, s)
	end := k.run(ctx, req, nil, r.message)
	k.report.tried(c)
	r.cut = errors.Is(end.err, errEnough)
	switch {
	case r.cut:
		k.report.note(c, "only the first %d records of %s were read; --limit raises that", k.Limit, s.ID())
	case end.err != nil:
		k.report.fail(c, "make the read work, or do not declare this mode; --log-level debug shows the connector's log",
			"the %s read of %s failed: %v", configured.SyncMode, s.ID(), end.err)
		return nil
	case r.status != "" && r.status != protocol.StatusComplete:
		k.report.fail(c, "end a stream with the status COMPLETE, or with an error trace and a non-zero exit code",
			"the read exited 0, but left %s %s", s.ID(), r.status)
		return nil
	case len(r.records) == 0 && from == nil:
		k.report.note(checkRecords, "%s has no records", s.ID())
	}
	return &r.reading
}

func (r *reader) message(m *protocol.Message) error {
	switch {
	case m.Type == protocol.TypeRecord:
		return r.record(m.Record)
	case m.Type == protocol.TypeState:
		r.state(m.State)
	case m.Trace != nil && m.Trace.StreamStatus != nil && m.Trace.StreamStatus.Stream.ID() == r.stream.ID():
		r.status = m.Trace.StreamStatus.Status
	}
	return nil
}

func (r *reader) record(m *protocol.Record) error {
	s, n := r.stream, len(r.records)+1
	if id := (protocol.StreamID{Name: m.Stream, Namespace: m.Namespace}); id != s.ID() {
		return errors.New("it sent a record of " + id.String() + ", which is not in the catalog")
	}
	if r.status == protocol.StatusComplete {
		return errors.New("it sent a record after the stream's COMPLETE")
	}
	if n > r.Limit {
		return errEnough
	}
	tree, _ := decode(m.Data)
	data, _ := tree.(map[string]any)
	r.report.tried(checkRecords)
	if fault := s.mismatch(data); fault != "" && s.firstTime(fault) {
		r.report.fail(checkRecords, `correct the schema or the value; a field that may be null needs "null" among its types`, "record %d of %s: %s", n, s.ID(), fault)
	}
	id, missing := s.identify(data)
	r.records = append(r.records, record{id: id, cursor: digestOf(lookup(data, s.cursor)), content: digestOf(contentOf(data))})
	r.addToSums(data)
	if len(s.SourceDefinedKey) == 0 {
		return nil
	}

	r.report.tried(checkKeys)
	if missing != "" && s.firstTime("no key") {
		r.report.fail(checkKeys, "send the key in every record, or declare another", "record %d of %s has no %s", n, s.ID(), missing)
	}
	if r.check != checkFullRefresh || missing != "" { // an incremental read may give a row once for each change
		return nil
	}
	if first := r.keys[id]; first != 0 && s.firstTime("same key") {
		var key []string
		for _, path := range s.SourceDefinedKey {
			key = append(key, strings.Join(path, "."))
		}
		r.report.fail(checkKeys, "declare all the fields that identify a record, and make sure that pages do not overlap; an upsert keeps only one",
			"records %d and %d of %s have the same %s", first, n, s.ID(), strings.Join(key, " and "))
	}
	r.keys[id] = n
	return nil
}

func (r *reader) state(state *protocol.State) {
	s, since := r.stream, len(r.records)
	if len(r.checkpoints) > 0 {
		since -= r.checkpoints[len(r.checkpoints)-1].after
	}
	if state.Kind() == protocol.StateStream && (state.Stream == nil || state.Stream.Descriptor.ID() != s.ID()) {
		r.report.note(r.check, "a read of %s sent states of other streams, which cover none of its records", s.ID())
		return
	}
	if count, given := state.SourceStats.Records(); given && count != int64(since) && s.firstTime("count") {
		r.report.fail(r.check, "set sourceStats.recordCount to the number of records since the previous state, or leave it out",
			"a state of %s counts %s, but %d came since the one before", s.ID(), plural.Count(count, "record"), since)
	}
	if len(r.checkpoints) == maxCheckpoints {
		r.checkpoints = r.checkpoints[:maxCheckpoints-1]
	}
	r.checkpoints = append(r.checkpoints, checkpoint{len(r.records), state.Body()})
}
