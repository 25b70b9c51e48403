package sdk

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// A Destination takes records.
type Destination interface {
	// Begin starts a load. It is the place to refuse, before any data is
	// written, names that collide and data that the connection does not own.
	Begin(ctx context.Context, load *Load) (Writer, error)
}

// A Writer carries out one [Load]. Its methods are called from one goroutine,
// and an error from any of them ends the load.
//
// The SDK decides when to commit, and confirms state only after Commit has
// returned. It never commits because input has ended, since a runner that was
// killed looks the same.
type Writer interface {
	// Write takes a record, which is valid only during the call. Records of one
	// stream must take effect in the order of their arrival.
	Write(ctx context.Context, r *Record) error
	// Commit makes durable and visible all records so far of c.Streams.
	// A [CheckpointKeeper] stores c.Checkpoints in the same atomic step, and
	// lets no record of any other stream become visible.
	Commit(ctx context.Context, c *Commit) error
	// Discard drops the uncommitted records of streams that have failed.
	Discard(ctx context.Context, streams []*Target) error
	// Close drops all that is uncommitted. It is called after errors and
	// cancellation too, with a context that still allows a short clean-up.
	Close(ctx context.Context) error
}

// A WholeWriter is a [Writer] that may need only [Record.AppendData] and [Record.Meta],
// which spares the work of splitting each record into its values.
type WholeWriter interface {
	WritesWhole() bool
}

// A CheckpointKeeper holds checkpoints beside the data, which makes its copy
// the authority and a retry free of duplicates.
type CheckpointKeeper interface {
	// Checkpoints returns all that are held for the connection. It writes nothing.
	Checkpoints(ctx context.Context, connection string) ([]protocol.Checkpoint, error)
	// SetCheckpoints stores all or none, by the rule of [protocol.Checkpoint.Seq].
	SetCheckpoints(ctx context.Context, connection string, checkpoints []protocol.Checkpoint) error
}

// ErrCheckpointMoved is what a [CheckpointKeeper] returns when a sequence number is not the next one.
var ErrCheckpointMoved = &protocol.Failure{
	Kind:    protocol.ConfigError,
	Code:    protocol.CodeAlreadyRunning,
	Message: "another run of this connection has written to the destination since this one began",
	Hint:    "nothing was loaded twice; make sure that only one runner has this connection, then run again",
}

// LostDuringLoad is the error of a load that would add to data which has gone since the runner asked for its checkpoint.
// how completes "it was", as "dropped" does.
func LostDuringLoad(how string) error {
	return &protocol.Failure{Kind: protocol.TransientError, Message: "it was " + how + " during the load, and is loaded from the beginning when that is tried again"}
}

// An Inspector says what a load would find, so that the runner can put all its
// questions to the user before anything is written.
type Inspector interface {
	// Inspect returns an inspection for each of load.Streams. It writes nothing.
	Inspect(ctx context.Context, load *Load) ([]protocol.Inspection, error)
}

// An Execer runs a user's SQL statements in one transaction.
type Execer interface {
	Exec(ctx context.Context, statements []string) error
}

// DefaultConnection owns what is written under a runner that names no connection.
const DefaultConnection = "default"

// A Load is what one write command is to do.
type Load struct {
	// Connection is the name that owns the data and the checkpoints.
	Connection string
	// Adopt says that [Target.Adopt] is set for every stream.
	Adopt   bool
	Streams []*Target
	// Ordered promises that each Commit and Discard names every stream that is
	// not Staged and has uncommitted records. Such records can then go straight
	// to their final place, inside one open transaction.
	Ordered bool
}

// A Target is one stream of a [Load].
type Target struct {
	ID protocol.StreamID
	// Index is its position in [Load.Streams].
	Index   int
	Schema  json.RawMessage
	Columns []protocol.Column
	// Key names the columns that identify a row; it may be set without Dedup,
	// and is then only the source's claim.
	Key []string
	// Dedup: keep the last record of each key, and delete the row for a record
	// that is [Record.Deleted].
	Dedup bool
	// Staged: the stream is named in one Commit at most, once it is complete.
	Staged bool
	// Replace: that Commit swaps the records in for all earlier data, even if
	// there are none. Replace implies Staged.
	Replace bool
	// Incremental is false for a full refresh.
	Incremental bool
	// Cursor names the column that the stream is read by, if it is one of Columns.
	Cursor string
	// These are as in [protocol.StreamOptions]. KeepHistory implies Staged.
	Backfill, Adopt, KeepHistory, Corrects, Deletes, Evolves, ChosenNamespace, Count bool
	Generation                                                                       int64
	// Resumes says that the records follow those of the stream's checkpoint.
	Resumes bool
	// Versions and Logged are as in [protocol.StreamOptions] too. Versions comes with Dedup.
	Versions, Logged bool
	// Dropped is as there. A record has those fields as [Record.Undeclared].
	Dropped map[string]protocol.Kind
	// Ended says that all of its records have been written. A stream with Versions always has a Commit after that.
	Ended bool

	positions map[string]int // made for the first field that is out of order
}

// Fail returns err as the trouble of this stream alone. It still ends the load,
// and the runner then goes on with the other streams. It returns nil for nil.
func (t *Target) Fail(err error) error {
	if err == nil {
		return nil
	}
	return &streamError{t.ID, err}
}

type streamError struct {
	stream protocol.StreamID
	error
}

func (e *streamError) Unwrap() error { return e.error }

// reloads reports whether the stream is read from its beginning in place of its saved state.
func (t *Target) reloads() bool { return t.Incremental && t.Staged }

// Declares reports whether the stream's schema has a column.
func (t *Target) Declares(column string) bool {
	return slices.ContainsFunc(t.Columns, func(c protocol.Column) bool { return c.Name == column })
}

func (t *Target) position(name []byte) (i int, declared bool) {
	if t.positions == nil {
		t.positions = make(map[string]int, len(t.Columns))
		for i, column := range t.Columns {
			t.positions[column.Name] = i
		}
	}
	i, declared = t.positions[string(name)]
	return i, declared
}

// A Commit is one atomic step of a load.
type Commit struct {
	Streams     []*Target
	Checkpoints []protocol.Checkpoint
}

func newLoad(catalog *protocol.ConfiguredCatalog, info Info) (*Load, error) {
	var options protocol.CatalogOptions
	if catalog.Lighter != nil {
		options = *catalog.Lighter
	}
	load := &Load{
		Connection: cmp.Or(options.Connection, DefaultConnection),
		Adopt:      options.Adopt,
		Ordered:    options.Ordered || len(catalog.Streams) == 1,
	}
	for i := range catalog.Streams {
		c := &catalog.Streams[i]
		if !slices.Contains(info.Modes, c.DestinationMode) {
			return nil, protocol.Configf("stream %q: %s cannot write in mode %q", c.Stream.ID(), info.Name, c.DestinationMode)
		}
		t, err := newTarget(i, c)
		if err != nil {
			return nil, err
		}
		t.Adopt = t.Adopt || load.Adopt
		load.Streams = append(load.Streams, t)
	}
	return load, nil
}

func newTarget(index int, c *protocol.ConfiguredStream) (*Target, error) {
	options := cmp.Or(c.Lighter, &protocol.StreamOptions{})
	t := &Target{
		ID:              c.Stream.ID(),
		Index:           index,
		Schema:          c.Stream.JSONSchema,
		Columns:         protocol.Columns(c.Stream.JSONSchema),
		Dedup:           c.DestinationMode == protocol.AppendDedup,
		Replace:         c.Replaces(),
		Incremental:     c.SyncMode == protocol.Incremental,
		Resumes:         options.Resumes,
		Backfill:        options.Backfill,
		Adopt:           options.Adopt,
		KeepHistory:     options.KeepHistory,
		Corrects:        options.Corrects,
		Deletes:         options.Deletes,
		Evolves:         options.Evolves,
		ChosenNamespace: options.ChosenNamespace,
		Count:           options.Count,
		Versions:        options.Versions && c.DestinationMode == protocol.AppendDedup,
		Logged:          options.Logged,
		Dropped:         options.Dropped,
		Generation:      c.GenerationID,
	}
	t.Staged = t.Replace || t.KeepHistory || !t.Incremental
	if len(c.CursorField) == 1 && t.Declares(c.CursorField[0]) {
		t.Cursor = c.CursorField[0]
	}
	for _, path := range c.PrimaryKey {
		if len(path) != 1 || !t.Declares(path[0]) {
			t.Key = nil
			break
		}
		t.Key = append(t.Key, path[0])
	}
	if t.Dedup && t.Key == nil {
		return nil, t.Fail(protocol.Configf("stream %q needs a key of top-level columns to be upserted", t.ID).
			WithHint("name one with --key, set flatten: true if it is a nested field, or use mode append"))
	}
	return t, nil
}
