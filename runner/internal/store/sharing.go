package store

import (
	"context"
	"encoding/json"
	"errors"
)

// ErrEnded says that a job has finished, or that another has taken its place.
var ErrEnded = errors.New("the job has ended")

// Sharing is the part of a [Store] that lets processes on several machines run
// one job. The job counts as running while any of them holds its lock. Only a
// store that other machines can reach has it.
type Sharing interface {
	// Host is Lock and CreateJob in one, for a job that others will Join.
	Host(ctx context.Context, job *Job) (Lock, error)
	// Hosted reports whether the lock that Host gave is still held.
	Hosted(ctx context.Context, job int64) (bool, error)
	// Join takes a worker's place in a job, waiting for whoever has it. A job that
	// was interrupted runs again, unless a later one has begun. It fails with [ErrEnded].
	Join(ctx context.Context, job int64, worker int) (Lock, error)

	// SaveResult keeps what a worker has done so far.
	SaveResult(ctx context.Context, job int64, worker int, body json.RawMessage) error
	// Results returns what SaveResult kept, by worker.
	Results(ctx context.Context, job int64) (map[int]json.RawMessage, error)
	// UpdateQueue calls change with the job's queue of splits, which is {} at first and
	// which no one else has meanwhile. It stores what that returns, unless that is nil.
	UpdateQueue(ctx context.Context, job int64, change func(json.RawMessage) (json.RawMessage, error)) error
	// Agree returns the first proposal that was made for the job, which may be this one.
	Agree(ctx context.Context, job int64, proposal json.RawMessage) (json.RawMessage, error)
}
