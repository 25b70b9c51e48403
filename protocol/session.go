package protocol

import "encoding/json"

// A Command is something a connector is asked to do.
type Command string

// Airbyte's commands, and the one that opens a session.
const (
	CommandSpec     Command = "spec"
	CommandCheck    Command = "check"
	CommandDiscover Command = "discover"
	CommandRead     Command = "read"
	CommandWrite    Command = "write"
	CommandSession  Command = "session"
)

// Commands that exist only inside a session.
const (
	// CommandCheckpoints returns the checkpoints held for Request.Connection.
	CommandCheckpoints Command = "checkpoints"
	// CommandSetCheckpoints stores Request.Checkpoints, all or none.
	CommandSetCheckpoints Command = "set_checkpoints"
	// CommandExec runs Request.SQL in one transaction.
	CommandExec Command = "exec"
	// CommandRelease frees what a source keeps for Request.Connection, such as a replication slot.
	CommandRelease Command = "release"
	// CommandInspect returns an [Inspection] for each stream of Request.Catalog. It writes nothing.
	CommandInspect Command = "inspect"
	// CommandOverlaps says which of Request.Places a read of Request.Catalog would
	// touch, now or once they are written. The catalog's streams may lack their schemas.
	CommandOverlaps Command = "overlaps"
)

// A Request is one line on a session's stdin. The connector prints what the
// plain command would, then a [Reply]. A read or a write is the session's last
// request: it gets no reply, and the exit code tells its outcome. The records
// of a write follow on stdin.
type Request struct {
	Command     Command            `json:"command"`
	Config      json.RawMessage    `json:"config"`
	Connection  string             `json:"connection,omitempty"`
	Destination string             `json:"destination,omitempty"`
	Catalog     *ConfiguredCatalog `json:"catalog,omitempty"`
	State       json.RawMessage    `json:"state,omitempty"`
	Queries     []Query            `json:"queries,omitempty"`
	Checkpoints []Checkpoint       `json:"checkpoints,omitempty"`
	SQL         []string           `json:"sql,omitempty"`
	Places      []Place            `json:"places,omitempty"`
	// Confirmed counts, for [CommandConfirm], the GLOBAL states of the read from its start.
	Confirmed int64 `json:"confirmed,omitempty"`

	// These go with [FeatureSplits].

	// Workers is the most that may share the stream.
	Workers int     `json:"workers,omitempty"`
	Split   *Split  `json:"split,omitempty"`
	Splits  []Split `json:"splits,omitempty"`
	// Snapshot is [SplitPlan.Snapshot].
	Snapshot string `json:"snapshot,omitempty"`
	Stage    *Stage `json:"stage,omitempty"`
}

// A Query asks discover for one more stream, made of the rows of a statement.
type Query struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
}

// A Reply ends the answer to a [Request]. An ERROR trace before it means that
// the request failed.
type Reply struct {
	// Identity answers a check.
	Identity *Identity `json:"identity,omitempty"`
	// Predecessors may come with it: the instances whose data a source has taken over, as a replica does.
	Predecessors []string `json:"predecessors,omitempty"`

	Checkpoints []Checkpoint `json:"checkpoints,omitempty"`
	Inspections []Inspection `json:"inspections,omitempty"`
	Overlaps    []Overlap    `json:"overlaps,omitempty"`
	Plan        *SplitPlan   `json:"plan,omitempty"`
	Split       *Split       `json:"split,omitempty"`
	Stages      []Stage      `json:"stages,omitempty"`
	Digests     []Digest     `json:"digests,omitempty"`
}

// An Identity says which system a config leads to, without its credentials. It
// is the same from an image and from a builtin.
type Identity struct {
	// Address is where the system is, such as "postgres://db:5432/shop". It
	// names an unnamed sync, and is shown to the user.
	Address string `json:"address"`
	// Instance tells apart systems that were at one address at different times.
	Instance string `json:"instance,omitempty"`
}

// A Checkpoint is what a destination holds for one stream of a connection, or,
// under the zero StreamID, for the whole connection.
type Checkpoint struct {
	// Stream is the name that the destination knows the stream by.
	Stream StreamID `json:"stream"`
	// Seq counts the writes of this checkpoint. A write carries the next number
	// and must fail unless the stored one is Seq-1, or Seq is 1 and none is stored.
	Seq int64 `json:"seq"`
	// Body is a [CheckpointBody]. A destination stores it as it is.
	Body json.RawMessage `json:"body"`
	// Missing is set on reading when the data that it covered is gone.
	Missing bool `json:"missing,omitempty"`
	// Unfinished is set on reading when its commit is durable, but was cut before all readers
	// could see it. Any write of the stream finishes it, even one that has no records.
	Unfinished bool `json:"unfinished,omitempty"`
}

// CheckpointVersion is the format version of [CheckpointBody].
const CheckpointVersion = 1

// A CheckpointBody is the content of a [Checkpoint].
type CheckpointBody struct {
	Version int `json:"version"`
	// LoadRecord is the runner's own, copied from the catalog's [DestinationCheckpoint].
	LoadRecord json.RawMessage `json:"memo,omitempty"`
	// State is the last state committed, if any.
	State *State `json:"state,omitempty"`
	// Complete says that the commit ended the stream.
	Complete bool `json:"complete,omitempty"`
}

// A DestinationCheckpoint asks a destination to keep a checkpoint, and says where it stands.
type DestinationCheckpoint struct {
	// Seq is the sequence number that the runner read; 0 if none was held.
	Seq        int64           `json:"seq"`
	LoadRecord json.RawMessage `json:"memo,omitempty"`
	// State is the state from which this sync resumes.
	State *State `json:"state,omitempty"`
}

// CatalogOptions extend a configured catalog.
type CatalogOptions struct {
	// Connection is the name that owns the data and the checkpoints.
	Connection string `json:"connection,omitempty"`
	// Destination tells a source this connection from others of its name. It is
	// opaque, and lasts as long as the connection's state does.
	Destination string `json:"destination,omitempty"`
	// Stopped tells a source the streams that are left out only because they have
	// failed or are postponed, and that will want to go on from their state.
	Stopped []StreamID `json:"stopped,omitempty"`
	// Postponed names those of Stopped that have not failed, but that the user has
	// left for a later run. A source keeps their changes however long that takes.
	Postponed []StreamID `json:"postponed,omitempty"`
	// Adopt is [StreamOptions.Adopt] for every stream.
	Adopt bool `json:"adopt,omitempty"`
	// Ordered promises a destination that the source has [FeatureStreamStatus],
	// and that its statuses are passed on as they come.
	Ordered bool `json:"ordered,omitempty"`
	// Preview tells a source that no state will be kept, so it must create and
	// advance nothing on its side.
	Preview bool `json:"preview,omitempty"`
	// Rows lets a source send frames, since the destination has [FeatureRows].
	Rows bool `json:"rows,omitempty"`
	// DestinationFeatures tells a source what the other end advertises.
	DestinationFeatures []Feature `json:"destination_features,omitempty"`
	// Confirms and Follow are set only for a source with [FeatureFollow].
	Confirms Confirms `json:"confirms,omitempty"`
	Follow   *Follow  `json:"follow,omitempty"`
	// Checkpoint is for GLOBAL and LEGACY state.
	Checkpoint *DestinationCheckpoint `json:"hold,omitempty"`
}

// StreamOptions extend a configured stream.
type StreamOptions struct {
	// Where is a condition in the source's SQL dialect.
	Where string `json:"where,omitempty"`
	// SQL is the statement that defines a custom stream.
	SQL string `json:"sql,omitempty"`
	// Range limits the read to a span of the cursor; no checkpoint is sent.
	Range *Range `json:"range,omitempty"`
	// Buckets limits a full read to the rows in these buckets of the stream's [Digest].
	Buckets []int `json:"buckets,omitempty"`
	// Fill tells a source the columns of an upserted stream or a change log that the loaded rows lack, as they are new or have a new name.
	Fill []string `json:"fill,omitempty"`
	// Returned names those of Fill in which the loaded rows still have values from an earlier time.
	Returned []string `json:"returned,omitempty"`
	// Dropped has the kind of each field that has left the schema, though a log's earlier changes may have it.
	// A source may send those fields. A destination that still has their columns loads them there.
	Dropped map[string]Kind `json:"dropped,omitempty"`
	// Protection is set for a source.
	Protection Protection `json:"protection,omitzero"`
	// Checkpoint is set for a destination that is to keep this stream's checkpoint.
	Checkpoint *DestinationCheckpoint `json:"hold,omitempty"`
	// Resumes tells a destination that these rows follow those of its checkpoint, so the load must fail if those have gone.
	Resumes bool `json:"resumes,omitempty"`
	// Backfill tells a destination that these rows are a span of the stream, and
	// that later loads must work as they did.
	Backfill bool `json:"backfill,omitempty"`
	// Adopt lets a destination take over data that the connection did not write.
	Adopt bool `json:"adopt,omitempty"`
	// KeepHistory tells a destination that these rows are read again, and are to
	// be merged into what it holds, in one commit once the stream is complete.
	//
	// In mode append, a row with the key and the cursor of a stored one fills its NULLs
	// and is not repeated, unless another of its values differs. All stored rows stay. In
	// mode append_dedup the rows are the whole stream: rows that are marked as
	// deleted stay, and so do rows that are not among them, which get that mark.
	KeepHistory bool `json:"keep_history,omitempty"`
	// Corrects, beside KeepHistory, says that a stored row with an appended row's key and cursor is wrong, and gets its values.
	Corrects bool `json:"corrects,omitempty"`
	// FormerState tells a source, beside KeepHistory, the state that went with the appended rows which stay. For any reload of a
	// change log with a protected column it is the last state, from which the log may show a rename. The read starts from the beginning all the same.
	FormerState json.RawMessage `json:"former_state,omitempty"`
	// Deletes tells a destination that records of an upserted stream may have
	// [FieldCDCDeletedAt], although its schema does not declare that field.
	Deletes bool `json:"deletes,omitempty"`
	// Versions says that a stream in mode append_dedup is in the runner's mode history. The destination keeps each
	// version of a row with the span in which it held. A full refresh, or a read with KeepHistory, is the whole
	// stream unless it is a Backfill: it closes the versions whose keys it lacks.
	Versions bool `json:"versions,omitempty"`
	// Logged, beside Versions, says that the records are the changes in a log, made at [FieldCDCUpdatedAt].
	Logged bool `json:"logged,omitempty"`
	// Evolves tells a destination that an [Evolution] may come.
	Evolves bool `json:"evolves,omitempty"`
	// ChosenNamespace says that the user set the stream's namespace. Otherwise it is the source's.
	ChosenNamespace bool `json:"chosen_namespace,omitempty"`
	// Count asks [CommandInspect] for the figures that take a pass over the data.
	Count bool `json:"count,omitempty"`
}

// A Range holds cursor values as the user typed them. Both ends are included;
// a bare date as To includes that whole day.
type Range struct {
	From string `json:"from"`
	To   string `json:"to"`
}
