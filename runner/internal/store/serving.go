package store

import (
	"context"
	"errors"
	"time"
)

// ErrExists says that a name is taken.
var ErrExists = errors.New("already exists")

// Serving is the part of a [Store] that only a server needs.
type Serving interface {
	// Document returns a document's body, or [ErrNotFound]. Documents are encrypted.
	Document(ctx context.Context, kind, name string) ([]byte, error)
	// Documents returns the bodies of one kind, by name.
	Documents(ctx context.Context, kind string) (map[string][]byte, error)
	// CreateDocument fails with [ErrExists] where SaveDocument would replace.
	CreateDocument(ctx context.Context, kind, name string, body []byte) error
	SaveDocument(ctx context.Context, kind, name string, body []byte) error
	DeleteDocument(ctx context.Context, kind, name string) error
	// Revision rises with each change to any document.
	Revision(ctx context.Context) (int64, error)

	// Clocks returns every connection's clock, by name.
	Clocks(ctx context.Context) (map[string]Clock, error)
	// SwapClock sets a clock, but for Paused, if its schedule and tick are still
	// those of old. Of several servers that try, one succeeds.
	SwapClock(ctx context.Context, connection string, old, next Clock) (bool, error)
	SetPaused(ctx context.Context, connection string, paused bool) error

	// AllLatestJobs returns the latest jobs of each connection that has a job with an id above since.
	AllLatestJobs(ctx context.Context, since int64) (map[string]LatestJobs, error)
	// LatestJobs returns those of one connection.
	LatestJobs(ctx context.Context, connection string) (LatestJobs, error)

	// Forget deletes a connection's definition, state, clock and history. Hold its lock.
	Forget(ctx context.Context, connection string) error
}

// A Clock is how far a connection's schedule has been followed.
type Clock struct {
	// Schedule is the one that Tick belongs to.
	Schedule string
	// Tick is the latest that was claimed, or when the schedule was first seen.
	Tick time.Time
	// ClaimedAt is when a server last took a tick in order to run it.
	ClaimedAt time.Time
	Paused    bool
}

// LatestJobs are a connection's newest jobs of four sorts, without their
// summaries. Each may be nil.
type LatestJobs struct {
	Running *Job
	// Finished is neither running nor skipped.
	Finished  *Job
	Succeeded *Job
	// Outcome is the newest that shows whether the connection works. A cancelled job does not, unless it is a load
	// that [Job.WasFailing]. Nor does the success of a repair or of an attached job, which pass over a stream that fails.
	Outcome *Job
}
