package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A job that is attached to a log never ends by itself. So another command asks for the connection, with a document in
// the store that holds a deadline. While that is there, the attached job finishes, and its follower starts no other.

const (
	handoverKind = "handover"
	// handoverPatience is how long a command waits for a followed connection.
	handoverPatience = 30 * time.Second
	// betweenJobs is the longest that a follower is taken to be about to start its next job.
	betweenJobs = 3 * time.Second
)

// ErrFollowed is the [store.ErrBusy] of a connection whose running job is a follower's.
var ErrFollowed = fmt.Errorf("%w, and follows its change log", store.ErrBusy)

// busy returns the failure for a connection that is locked. running is its job, or nil.
func busy(name string, running *store.Job) error {
	failure := &protocol.Failure{Kind: protocol.TransientError, Code: protocol.CodeAlreadyRunning, Message: "connection " + name, Err: store.ErrBusy}
	if running == nil || running.Trigger != TriggerFollow {
		return failure.WithHint("wait for that run, or find it with `runner jobs list` and stop it with `runner jobs cancel ID`")
	}
	failure.Err = ErrFollowed
	return failure.WithHint("stop that first: pause the connection in its server, or run `runner jobs cancel %d`", running.ID)
}

// lockForJob takes the connection's lock. A follower gives way to any other job.
func (j *job) lockForJob(ctx context.Context) (store.Lock, error) {
	if j.options.Follow != nil && j.isAskedFor(ctx) {
		return nil, busy(j.conn.Name, nil)
	}
	lock, err := j.Engine.lock(ctx, j.conn.Name)
	if j.options.Follow != nil || !errors.Is(err, ErrFollowed) {
		return lock, err
	}
	return j.takeOver(ctx)
}

// takeOver asks the follower for the lock, and waits for it.
func (j *job) takeOver(ctx context.Context) (store.Lock, error) {
	name, deadline := j.conn.Name, time.Now().Add(handoverPatience)
	if err := j.Store.SaveDocument(ctx, handoverKind, name, []byte(deadline.Format(time.RFC3339Nano))); err != nil {
		return nil, err
	}
	defer func() { _ = j.Store.DeleteDocument(context.WithoutCancel(ctx), handoverKind, name) }() // it also lapses by itself
	j.log.Info().Msg("the connection is being followed, which pauses until this has ended")
	for time.Now().Before(deadline) {
		lock, err := j.Store.Lock(ctx, name)
		if !errors.Is(err, store.ErrBusy) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
	return j.Engine.lock(ctx, name)
}

// isAskedFor reports whether another command waits for the connection.
func (j *job) isAskedFor(ctx context.Context) bool {
	body, err := j.Store.Document(ctx, handoverKind, j.conn.Name)
	if err != nil {
		return false
	}
	deadline, err := time.Parse(time.RFC3339Nano, string(body))
	return err == nil && time.Now().Before(deadline)
}

// pauseFollower is for a job that takes no lock, since it writes nothing. It cannot read a log that a follower
// holds and moves on, so that pauses until resume is called. If it does not, the source says what is in the way.
func (j *job) pauseFollower(ctx context.Context) (resume func()) {
	if j.conn.Name == "" || !j.isFollowed(ctx) {
		return func() {}
	}
	lock, err := j.takeOver(ctx)
	if err != nil {
		return func() {}
	}
	return lock.Unlock
}

func (j *job) isFollowed(ctx context.Context) bool {
	latest, _ := j.Store.LatestJobs(ctx, j.conn.Name) // the next use of the store reports it
	if latest.Running != nil {
		return latest.Running.Trigger == TriggerFollow
	}
	return latest.Finished != nil && latest.Finished.Trigger == TriggerFollow && time.Since(latest.Finished.FinishedAt) < betweenJobs
}
