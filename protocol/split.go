package protocol

import "encoding/json"

// Commands of a source with [FeatureSplits]. Each but the last has a catalog of one stream.
const (
	// CommandPlanSplits fixes the state of the stream that is to be loaded, and returns a
	// [SplitPlan]. The session keeps that state until its next plan, or [CommandEndSplits].
	// Request.Splits are those that are staged already. Under [CatalogOptions.Preview] it
	// fixes nothing, and the splits have no ranges.
	CommandPlanSplits Command = "plan_splits"
	// CommandReadSplit sends the records of Request.Split, and returns that with its version and
	// rows. Any session takes it. In the one that made the plan, it reads the plan's state.
	CommandReadSplit Command = "read_split"
	// CommandSplitVersion returns Request.Split with the version that it has in the session's plan.
	CommandSplitVersion Command = "split_version"
	// CommandEndSplits lets go of the plan's state.
	CommandEndSplits Command = "end_splits"
)

// Commands of a destination with [FeatureSplits]. All but the first two have a catalog of one stream.
const (
	// CommandStages returns the stages of Request.Connection. It writes nothing.
	CommandStages Command = "stages"
	// CommandDropStage removes Request.Stage of Request.Connection, with its rows.
	CommandDropStage Command = "drop_stage"
	// CommandOpenStage starts a new round of the stream's stage, and returns the stage. It keeps
	// those of Request.Stage's splits that it holds, and removes the rows of all others.
	CommandOpenStage Command = "open_stage"
	// CommandWriteSplit adds Request.Split to Request.Stage. Its records follow on stdin, and then a
	// message of [TypeSplitEnd]. It returns the split once that is durable. A failure ends the session.
	CommandWriteSplit Command = "write_split"
	// CommandPublish makes the splits of Request.Stage the stream's load, in one step with its
	// checkpoint and Request.State, and removes the stage. It fails unless the stage has exactly those.
	CommandPublish Command = "publish"
)

// A Split is a part of a stream that can be read alone, such as a range of a table or a group of files.
type Split struct {
	// ID is given by the runner. It is positive, and tells the split from the others in its stage.
	ID int `json:"id,omitempty"`
	// Range says in the source's own words which part it is. Equal bytes mean the same part.
	// It is stored in the destination, so it holds no value of a protected column.
	Range json.RawMessage `json:"range,omitempty"`

	// The rest is set once the split has been read.

	// Version is the same for two reads of a range only if they gave the same records.
	Version string `json:"version,omitempty"`
	Rows    int64  `json:"rows,omitempty"`
	// Flagged counts the rows that hold a changed value.
	Flagged int64 `json:"flagged,omitempty"`
}

// A SplitPlan divides one state of a stream. It has no splits if the stream is to be read whole.
type SplitPlan struct {
	// Splits hold each record once, in the order of a whole read.
	Splits []Split `json:"splits,omitempty"`
	// Snapshot lets another session read the same state. If it is empty, that session reads a
	// later one, and the runner keeps a split only if it has the version that the plan's has.
	Snapshot string `json:"snapshot,omitempty"`
	// State is where an incremental stream resumes once all splits are loaded.
	State json.RawMessage `json:"state,omitempty"`
	// Bytes and Rows are estimates of the stream's size.
	Bytes int64 `json:"bytes,omitempty"`
	Rows  int64 `json:"rows,omitempty"`
	// CostlyVersions says that there is no snapshot, and that working out a version costs about as
	// much as reading its split. More workers then help only where a connection's speed is the limit.
	CostlyVersions bool `json:"costly_versions,omitempty"`
}

// A Stage is where a destination gathers the splits of one stream until they are published.
// It outlives the processes that fill it. A stream of a connection has at most one.
type Stage struct {
	// Stream is the name that the destination knows the stream by.
	Stream StreamID `json:"stream"`
	// Signature stands for the runner's settings of the load. Splits are kept only under the same one.
	Signature string `json:"signature,omitempty"`
	// Round is new each time that the stage is opened. A write that carries another round must fail,
	// so a worker that has been given up for lost cannot add to the stage.
	Round string `json:"round,omitempty"`
	// Splits are those that are durable.
	Splits []Split `json:"splits,omitempty"`
}
