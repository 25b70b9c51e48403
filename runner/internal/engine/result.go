package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A Result is how a run went, or has gone so far. Its text is masked.
type Result struct {
	Connection string       `json:"connection"`
	JobID      int64        `json:"job_id,omitempty"`
	Status     store.Status `json:"status"`
	DryRun     bool         `json:"dry_run,omitempty"`
	StartedAt  time.Time    `json:"started_at"`
	Seconds    float64      `json:"seconds"`
	Attempts   int          `json:"attempts"`
	// Activity says what a job that is running does, while it is not loading.
	Activity string `json:"activity,omitempty"`
	// RetryCause says why the latest failed attempt of a running job failed. A cancelled job has it if it had not got over that.
	RetryCause *Problem `json:"retry_cause,omitempty"`
	// Lag is set while the job is attached to a log: all that the source committed longer ago than that is confirmed.
	Lag      *float64   `json:"lag_seconds,omitempty"`
	Detached Detachment `json:"detached,omitempty"`
	Counts
	Streams       []StreamResult `json:"streams"`
	Warnings      []string       `json:"warnings,omitempty"`
	SchemaChanges []string       `json:"schema_changes,omitempty"`
	// NewStreams were picked up in this run by a connection that had run before.
	// DroppedStreams were synced until this run; their data stays.
	NewStreams     []string `json:"new_streams,omitempty"`
	DroppedStreams []string `json:"dropped_streams,omitempty"`
	// GoneStreams are selected by a wildcard, and the source no longer offers them. Each has a warning.
	GoneStreams []string         `json:"gone_streams,omitempty"`
	Metrics     map[string]int64 `json:"metrics,omitempty"`
	// FailedHook is the command that failed a run whose load had succeeded.
	FailedHook string   `json:"failed_hook,omitempty"`
	Error      *Problem `json:"error,omitempty"`

	err error
}

// Err returns the error behind Error, or nil if there is none or the job ran elsewhere. It is not masked, and so not for showing.
func (r *Result) Err() error { return r.err }

// NotRun returns the result of a run that never had a job.
func NotRun(connection string, status store.Status, why *Problem) *Result {
	why.Kind = cmp.Or(why.Kind, protocol.SystemError)
	return &Result{Connection: connection, Status: status, StartedAt: time.Now(), Streams: []StreamResult{}, Error: why}
}

// Failed is [NotRun] for an error.
func (e *Engine) Failed(connection string, err error) *Result {
	r := NotRun(connection, store.Failed, Describe(err, e.Masker))
	r.err = err
	return r
}

// Deselected returns those of DroppedStreams that the settings no longer select.
func (r *Result) Deselected() []string {
	return slices.DeleteFunc(slices.Clone(r.DroppedStreams), func(stream string) bool { return slices.Contains(r.GoneStreams, stream) })
}

// Counts are sums over all attempts.
type Counts struct {
	RecordsRead      int64 `json:"records_read"`
	RecordsCommitted int64 `json:"records_committed"`
	// RecordsFlagged hold a value that had to be changed; each such row keeps the original.
	RecordsFlagged int64 `json:"records_flagged"`
	// Bytes is the size of the records' data as JSON.
	Bytes int64 `json:"bytes"`
	// RecordsDeleted are those that a comparison found the source not to have.
	RecordsDeleted int64 `json:"records_deleted,omitempty"`
}

// StreamStatus is where a stream stands in a run.
type StreamStatus string

// The statuses of a stream.
const (
	StreamPending     StreamStatus = "pending"
	StreamRunning     StreamStatus = "running"
	StreamRateLimited StreamStatus = "rate_limited"
	StreamComplete    StreamStatus = "complete"
	StreamFailed      StreamStatus = "failed"
	// StreamIncomplete is one that the run ended without finishing.
	StreamIncomplete StreamStatus = "incomplete"
)

// A StreamResult is one stream's part of a [Result].
type StreamResult struct {
	Name      string       `json:"name"`
	Namespace string       `json:"namespace"`
	Mode      plan.Mode    `json:"mode"`
	Status    StreamStatus `json:"status"`
	Counts
	// Estimate is the source's guess at RecordsRead; 0 if it gave none.
	Estimate int64   `json:"records_estimated,omitempty"`
	Shrunk   *Shrink `json:"shrunk,omitempty"`
	Error    string  `json:"error,omitempty"`
	// Logged says that it is read from a change log.
	Logged bool `json:"-"`
	// Compared says that its loads end with a search for rows that have gone or come with no write.
	Compared bool `json:"-"`
}

// A Shrink says that a load replaced a stream's data with less than half as many rows.
type Shrink struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// ID returns the source's name for the stream.
func (s *StreamResult) ID() protocol.StreamID {
	return protocol.StreamID{Name: s.Name, Namespace: s.Namespace}
}
