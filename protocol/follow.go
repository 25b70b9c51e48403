package protocol

// Commands that a source with [FeatureFollow] takes during a read. They have no config and get no reply.
const (
	// CommandConfirm says that the source's GLOBAL states up to Request.Confirmed are safe: the
	// destination has committed their records, and no later read resumes from an earlier one.
	CommandConfirm Command = "confirm"
	// CommandFinish ends a read that follows. The source sends a last state, and completes its streams.
	CommandFinish Command = "finish"
)

// Confirms says whether a source is sent [CommandConfirm]. It is empty if none will come.
type Confirms string

// The ways in which confirmations come.
const (
	// ConfirmsPromptly: each state is confirmed without more input, so the source may wait for that.
	ConfirmsPromptly Confirms = "promptly"
	// ConfirmsEventually: the destination may hold a state back until its input ends.
	ConfirmsEventually Confirms = "eventually"
)

// Follow asks a source to stay attached to its change log once it has caught up. The read lasts
// until [CommandFinish], or until the source ends it since the catalog no longer fits its tables.
type Follow struct {
	// CommitMillis is the least time between two states that cover records.
	CommitMillis int64 `json:"commit_millis"`
}
