package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// A Source offers streams. Streams is called at most once in a process.
type Source interface {
	Streams(ctx context.Context) ([]Stream, error)
}

// Streams is a [Source] with a fixed list.
type Streams []Stream

// Streams implements [Source].
func (s Streams) Streams(context.Context) ([]Stream, error) { return s, nil }

// A Querier makes a stream of the rows of a user's statement, which must run read-only.
type Querier interface {
	Query(ctx context.Context, name, sql string) (Stream, error)
}

// A Releaser frees what it keeps for a connection, such as a replication slot.
// Its arguments are as in [protocol.CatalogOptions].
type Releaser interface {
	Release(ctx context.Context, connection, destination string) error
}

// A Stream is one kind of record.
type Stream struct {
	Name, Namespace string
	// Columns describe the records; see [ColumnsOf]. Schema, if set, is used instead.
	Columns []protocol.Column
	Schema  json.RawMessage
	// Key names the columns that identify a record.
	Key []string

	// Incremental says that Read can resume from a checkpoint.
	Incremental bool
	// ChooseCursor says that the user picks the cursor column, and Cursor is only
	// a default. Otherwise the stream knows its own, and Cursor may name it.
	ChooseCursor bool
	Cursor       string
	// Global hands incremental reads of the stream to the source's [GlobalReader].
	// Without a Read as well, the stream can only be read incrementally.
	Global bool
	// Clock says how time alone changes the stream.
	Clock protocol.Clock
	// ColumnIDs is as in [protocol.Stream].
	ColumnIDs map[string]string

	// Read emits the stream's records. Streams are read one at a time, and the
	// failure of one does not stop the next.
	Read func(ctx context.Context, req *Request, out *Emitter) error
	// Digest, if set, sums up what a full Read would emit, or returns nil if it cannot. A connector
	// that has one lists [protocol.FeatureDigest], and its Read honours [Request.Buckets].
	Digest func(ctx context.Context, req *Request) (*protocol.Digest, error)
}

// ID returns the stream's identity.
func (s *Stream) ID() protocol.StreamID {
	return protocol.StreamID{Name: s.Name, Namespace: s.Namespace}
}

// A Request says what to read of a stream.
type Request struct {
	// Incremental is false for a full refresh, which has no State.
	Incremental bool
	// State is the last confirmed checkpoint; empty on a first sync.
	State json.RawMessage
	// Cursor is the chosen cursor column.
	Cursor string
	// Key names the columns that the destination identifies a row by.
	Key []string
	// Dedup says that the destination keeps one row for each key.
	Dedup bool
	// Versions, beside Dedup, says that it also keeps the earlier versions of each row; see [protocol.RecordMeta.Copied].
	Versions bool
	// Replace says that the records will take the place of all that the destination has.
	Replace bool
	// KeepHistory says that, although Replace is set, the rows that the destination has will stay.
	KeepHistory bool
	// FormerState may then be the checkpoint that went with those rows, if they were appended.
	// A reloaded change log with a protected column gets its last one too.
	FormerState json.RawMessage
	// Columns are those the user wants; the runner removes any others.
	Columns []protocol.Column
	// Fill names those that the upserted rows lack so far. A source that can should send its rows again.
	Fill []string
	// Returned and Dropped are as in [protocol.StreamOptions].
	Returned []string
	Dropped  map[string]protocol.Kind
	// Protection says which columns the runner hides. A checkpoint must not let their values be guessed.
	Protection protocol.Protection
	// Where, Range and Buckets are set only for a source that advertises their feature.
	Where   string
	Range   *protocol.Range
	Buckets []int
	// Options are the same for all streams of a sync.
	Options protocol.CatalogOptions

	stream protocol.StreamID
}

// Stream returns the stream that the request is for.
func (r *Request) Stream() protocol.StreamID { return r.stream }

// Resume decodes the last checkpoint into v, and leaves v alone on a first sync.
func (r *Request) Resume(v any) error {
	return decodeStateOr(r.State, v, "reload the stream: add "+protocol.ReloadFlags(r.stream))
}

// decodeState decodes the state that all streams share.
func decodeState(state json.RawMessage, v any) error {
	return decodeStateOr(state, v, "reload every stream: add --refresh --keep-history")
}

func decodeStateOr(state json.RawMessage, v any, reload string) error {
	if protocol.IsNull(state) {
		return nil
	}
	if err := json.Unmarshal(state, v); err != nil {
		return &protocol.Failure{
			Kind: protocol.ConfigError, Code: protocol.CodeStateUnreadable, Message: "the saved state is not one of this connector's", Err: err,
			Hint: "correct it with `runner state set`, or " + reload + " to this command",
		}
	}
	return nil
}

func (s *Stream) describe() protocol.Stream {
	d := protocol.Stream{
		Name: s.Name, Namespace: s.Namespace, JSONSchema: s.Schema, Clock: s.Clock, ColumnIDs: s.ColumnIDs,
		SupportedSyncModes: []protocol.SyncMode{protocol.FullRefresh},
	}
	if d.JSONSchema == nil {
		d.JSONSchema = protocol.Schema(s.Columns)
	}
	for _, column := range s.Key {
		d.SourceDefinedKey = append(d.SourceDefinedKey, []string{column})
	}
	if s.Incremental {
		d.SupportedSyncModes = append(d.SupportedSyncModes, protocol.Incremental)
		d.SourceDefinedCursor, d.GlobalState = !s.ChooseCursor, s.Global
		if s.Global && s.Read == nil {
			d.SupportedSyncModes = []protocol.SyncMode{protocol.Incremental}
		}
		if s.Cursor != "" {
			d.DefaultCursorField = []string{s.Cursor}
		}
	}
	return d
}

func (s *session) listStreams(ctx context.Context, source Source) ([]Stream, error) {
	if s.streams != nil {
		return s.streams, nil
	}
	streams, err := source.Streams(ctx)
	if err != nil {
		return nil, err
	}
	for _, stream := range streams {
		if err := stream.checkGlobal(source); err != nil {
			return nil, err
		}
	}
	s.streams = streams
	return streams, nil
}

func (s *session) offeredStreams(ctx context.Context, source Source) (map[protocol.StreamID]Stream, error) {
	if s.offered != nil {
		return s.offered, nil
	}
	streams, err := s.listStreams(ctx, source)
	if err != nil {
		return nil, err
	}
	s.offered = map[protocol.StreamID]Stream{}
	for _, stream := range streams {
		s.offered[stream.ID()] = stream
	}
	return s.offered, nil
}

func (s *Stream) checkGlobal(source Source) error {
	if _, ok := source.(GlobalReader); s.Global && s.Incremental && !ok {
		return protocol.Configf("stream %q is Global, but %T does not implement sdk.GlobalReader", s.ID(), source).
			WithHint("in the connector, add the method ReadGlobal, or do not set Global")
	}
	return nil
}

func (s *session) discover(ctx context.Context, source Source, queries []protocol.Query) error {
	streams, err := s.listStreams(ctx, source)
	if err != nil {
		return err
	}
	streams = slices.Clip(streams)
	for _, q := range queries {
		stream, err := query(ctx, source, q.Name, q.SQL)
		if err != nil {
			return err
		}
		streams = append(streams, stream)
	}
	for _, stream := range streams {
		if stream.Schema != nil && !json.Valid(stream.Schema) {
			return fmt.Errorf("the schema of stream %q is not JSON", stream.ID())
		}
	}
	return s.out.catalog(streams)
}

func query(ctx context.Context, source Source, name, sql string) (Stream, error) {
	q, ok := source.(Querier)
	if !ok {
		return Stream{}, protocol.Configf("stream %q has SQL, which this source cannot run", name)
	}
	stream, err := q.Query(ctx, name, sql)
	if err != nil {
		return Stream{}, err
	}
	return stream, stream.checkGlobal(source)
}
