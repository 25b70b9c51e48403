package scheduler

import (
	"context"
	"errors"
	"reflect"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A connection with follow: true has a [pipeline.Follower] beside its ticks and requested runs, and that gives way
// to each of those. Servers that share a store all have one, and those that do not get the connection stand by.

// Why a follower is stopped.
var (
	errEdited = errors.New("the connection was changed or removed")
	errPaused = errors.New("the connection was paused")
)

// A follower is one that the scheduler has started. Only the goroutine of [Scheduler.Serve] uses it.
type follower struct {
	connection *pipeline.Connection
	stop       context.CancelCauseFunc
	// isDismissed says that stop has been called.
	isDismissed bool
	// done is closed once result is set.
	done   chan struct{}
	result *engine.Result
}

func (f *follower) hasEnded() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// tendFollowers stops the followers whose connections have changed, and starts those that are missing.
func (r *round) tendFollowers(ctx context.Context) error {
	var failures []error
	for name, f := range r.followers {
		why := r.whyToStop(f)
		if why != nil {
			f.isDismissed = true
			f.stop(why)
		}
		if !f.hasEnded() {
			continue
		}
		mayRestart, err := r.mayRestart(ctx, f)
		failures = append(failures, err)
		if mayRestart {
			delete(r.followers, name)
		}
	}
	for name, e := range r.entries {
		if !e.Follow || r.followers[name] != nil || r.clocks[name].Paused {
			continue
		}
		isReady, err := r.needsHaveSucceeded(ctx, e)
		failures = append(failures, err)
		if isReady {
			r.followers[name] = r.startFollower(ctx, e.Connection)
		}
	}
	return errors.Join(failures...)
}

func (r *round) whyToStop(f *follower) error {
	e := r.entries[f.connection.Name]
	switch {
	case e == nil || !sameSettings(e.Connection, f.connection):
		return errEdited
	case r.clocks[e.Name].Paused:
		return errPaused
	}
	f.connection = e.Connection // which spares the next comparison
	return nil
}

// sameSettings ignores where in their file the two are written.
func sameSettings(a, b *pipeline.Connection) bool {
	if a == b {
		return true
	}
	x, _ := protocol.Marshal(a) // a connection always encodes
	y, _ := protocol.Marshal(b)
	return string(x) == string(y) && reflect.DeepEqual(a.Hooks, b.Hooks) && (a.Problem == nil) == (b.Problem == nil)
}

// mayRestart is for a follower that has ended. If it did so by itself, it waits for some other run, which may have brought the decision.
func (r *round) mayRestart(ctx context.Context, f *follower) (bool, error) {
	if f.isDismissed {
		return true, nil
	}
	latest, err := r.opts.Store.LatestJobs(ctx, f.connection.Name)
	last := latest.Finished
	return last != nil && last.ID > f.result.JobID && last.Trigger != engine.TriggerFollow, err
}

func (r *round) needsHaveSucceeded(ctx context.Context, e *entry) (bool, error) {
	for _, need := range e.Needs {
		latest, err := r.opts.Store.LatestJobs(ctx, need)
		if latest.Succeeded == nil {
			return false, err
		}
	}
	return true, nil
}

func (s *Scheduler) startFollower(ctx context.Context, c *pipeline.Connection) *follower {
	ctx, stop := context.WithCancelCause(ctx)
	f := &follower{connection: c, stop: stop, done: make(chan struct{})}
	following := &pipeline.Follower{
		Connection: c, Options: engine.Options{Progress: s.opts.Following}, Served: true, TakeTurn: s.takeTurn, Link: s.opts.Link,
		Run: func(ctx context.Context, options engine.Options) *engine.Result { return s.opts.Run(ctx, c, options) },
		Finished: func(r *engine.Result) {
			if r.JobID == 0 {
				s.record(ctx, engine.TriggerFollow, r)
			}
			if s.opts.Finished != nil {
				s.opts.Finished(r)
			}
			s.nudge()
		},
	}
	s.runs.Go(func() {
		defer stop(nil)
		f.result = following.Follow(ctx)
		if ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Msgf("connection %s is no longer followed, until it is run, edited, or paused and resumed", c.Name)
		}
		close(f.done)
		s.nudge()
	})
	return f
}

// takeTurn counts a follower's load among the runs. A job that is attached takes no place, since it never gives it up.
func (s *Scheduler) takeTurn() (release func(), ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isFull() {
		return nil, false
	}
	s.loading++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.loading--
		s.nudge()
	}, true
}

// isFull needs s.mu held.
func (s *Scheduler) isFull() bool { return len(s.running)+s.loading >= s.concurrency }

// isInTheWay reports whether a job, which may be nil, keeps another from starting.
func isInTheWay(running *store.Job) bool { return running != nil && running.Kind != engine.KindFollow }
