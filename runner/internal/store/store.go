// Package store says what the runner keeps between runs: connections, their
// state, rotated secrets, job history and logs. Package sqlstore implements it.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

// Errors that callers act on.
var (
	ErrNotFound = errors.New("not found")
	ErrBusy     = errors.New("already running")
	// ErrSilent ends a call that has waited too long for its server. A write may still have taken effect.
	ErrSilent = errors.New("the store does not answer")
)

// A Store is safe for concurrent use, also by several processes. Each call is
// atomic, and durable when it returns. None waits for ever on a broken link, whatever its context.
type Store interface {
	// Lock takes the right to run a connection, or fails at once with [ErrBusy].
	// The right ends with the process, even after kill -9. Jobs of the connection
	// that are still marked running have lost their runner, and become interrupted.
	Lock(ctx context.Context, connection string) (Lock, error)

	// Definition returns what SaveDefinition stored, or [ErrNotFound]. A
	// definition holds configs, so it is encrypted.
	Definition(ctx context.Context, connection string) (json.RawMessage, error)
	SaveDefinition(ctx context.Context, connection string, definition json.RawMessage) error
	// Connections returns the sorted names of those with a definition.
	Connections(ctx context.Context) ([]string, error)

	// Entries returns a connection's state, sorted by stream.
	Entries(ctx context.Context, connection string) ([]Entry, error)
	// SaveEntries replaces the entries of the same streams and keeps all others.
	SaveEntries(ctx context.Context, connection string, entries []Entry) error

	// Secret returns what SaveSecret stored, or [ErrNotFound]. The value is
	// encrypted, and only a keyed hash of key is kept, so key may be secret too.
	Secret(ctx context.Context, key string) ([]byte, error)
	SaveSecret(ctx context.Context, key string, value []byte) error

	// Spec returns the spec cached for a connector's digest, or [ErrNotFound].
	Spec(ctx context.Context, digest string) (*protocol.Spec, error)
	SaveSpec(ctx context.Context, digest string, spec *protocol.Spec) error

	// CreateJob sets job.ID, which rises and is never used again.
	CreateJob(ctx context.Context, job *Job) error
	// UpdateJob saves all but CancelRequested. It never makes a job that has ended a
	// running one, and fails with [ErrNotFound] instead. The FinishedAt of a running job
	// shows only if that is interrupted.
	UpdateJob(ctx context.Context, job *Job) error
	// Job and Jobs give a running job whose runner has died as interrupted.
	Job(ctx context.Context, id int64) (*Job, error)
	// Jobs returns the newest first, without their summaries.
	Jobs(ctx context.Context, filter JobFilter) ([]Job, error)
	// RequestCancel asks the job's runner to stop it.
	RequestCancel(ctx context.Context, id int64) error
	CancelRequested(ctx context.Context, id int64) (bool, error)

	AppendLogs(ctx context.Context, job int64, lines []LogLine) error
	// Logs returns up to limit lines whose Seq is above after, oldest first.
	Logs(ctx context.Context, job, after int64, limit int) ([]LogLine, error)
	// Prune deletes the connection's finished jobs and their logs, but for the
	// newest keep and the last that succeeded. It never touches state.
	Prune(ctx context.Context, connection string, keep int) error

	Serving
	// Sharing returns nil for a store that only this machine can reach.
	Sharing() Sharing

	Close() error
}

// A Lock is the right to run one connection.
type Lock interface {
	// Lost is closed if the right ends by itself, as when the link to the store breaks.
	Lost() <-chan struct{}
	Unlock()
}

// An Entry is the state of one stream, or, under the zero StreamID, the GLOBAL
// or LEGACY state of a connection.
type Entry struct {
	Stream protocol.StreamID
	// State is nil when there is none.
	State *protocol.State
	// LoadRecord is what the engine remembers of the stream, such as its mode.
	LoadRecord json.RawMessage
}

// Status is where a job stands.
type Status string

// The statuses of a job.
const (
	Running     Status = "running"
	Succeeded   Status = "succeeded"
	Failed      Status = "failed"
	Cancelled   Status = "cancelled"
	Interrupted Status = "interrupted"
	// Skipped is a scheduled run that did not happen.
	Skipped Status = "skipped"
)

// A Job is one run of a connection, with all of its attempts.
type Job struct {
	ID         int64  `json:"id"`
	Connection string `json:"connection"`
	// Kind is "sync", "refresh" or "backfill".
	Kind string `json:"kind"`
	// Trigger says what started it, such as "cli" or "schedule".
	Trigger          string    `json:"trigger"`
	Status           Status    `json:"status"`
	StartedAt        time.Time `json:"started_at"`
	FinishedAt       time.Time `json:"finished_at,omitzero"`
	Attempts         int       `json:"attempts"`
	RecordsRead      int64     `json:"records_read"`
	RecordsCommitted int64     `json:"records_committed"`
	Bytes            int64     `json:"bytes"`
	Error            string    `json:"error,omitempty"`
	CancelRequested  bool      `json:"cancel_requested,omitempty"`
	// WasFailing says that it was cancelled before it had got over a failure.
	WasFailing bool `json:"was_failing,omitempty"`
	// Summary is the engine's result, so far or final.
	Summary json.RawMessage `json:"summary,omitempty"`
}

// A JobFilter selects jobs. A zero field selects all.
type JobFilter struct {
	Connection string
	Status     Status
	// OrStatus, if set, is selected beside Status.
	OrStatus Status
	// Before selects ids below it, for paging.
	Before int64
	Limit  int
}

// A LogLine is one line of a job's log, with its secrets already masked.
type LogLine struct {
	// Seq is given by the store, and rises within a job.
	Seq   int64     `json:"seq"`
	Time  time.Time `json:"time"`
	Level string    `json:"level"`
	// From is "runner", "source" or "destination".
	From    string `json:"from"`
	Message string `json:"message"`
}
