// Package scheduler runs connections on their schedules and on request.
//
// A connection never has two runs at once. A tick is claimed in the store just
// before it runs, so servers that share a store never start it twice, and one
// that is still waiting survives a restart. Ticks that pass while a connection
// cannot run make one catch-up run, and the rest show in the history as skipped.
package scheduler

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// Defaults of [Options].
const (
	DefaultQueue = 100
	DefaultDrain = 5 * time.Second
)

// poll is how soon the doings of other servers and of the command line are noticed.
const poll = time.Second

// A RunFunc runs a connection once, as [engine.Engine.Run] does.
type RunFunc func(context.Context, *pipeline.Connection, engine.Options) *engine.Result

// Options configure a [Scheduler].
type Options struct {
	Store store.Store
	Run   RunFunc
	// Queue is the most requested runs that may wait.
	Queue int
	// KeepJobs is [engine.Engine.KeepJobs].
	KeepJobs int
	// Drain is how long runs may go on once the scheduler is told to stop.
	Drain time.Duration
	// Verify starts a comparison of a connection's two ends, and returns at once.
	Verify func(*pipeline.Connection)
	// Link returns the address of a run's page, for notifications.
	Link func(*engine.Result) string
	// Finished, if set, gets each result, from any goroutine.
	Finished func(*engine.Result)
	// Following, if set, gets the figures so far of each job of a followed connection, from any goroutine.
	Following func(*engine.Result)
}

// A Scheduler is safe for concurrent use. It starts nothing until [Scheduler.Serve].
type Scheduler struct {
	opts Options
	now  func() time.Time
	wake chan struct{}
	runs sync.WaitGroup
	// reading keeps an older copy of the clocks from replacing a newer one.
	reading   sync.Mutex
	followers map[string]*follower

	mu sync.Mutex
	// entries is replaced, never changed.
	entries     map[string]*entry
	concurrency int
	clocks      map[string]store.Clock
	queue       []*Ticket
	running     map[string]*Ticket
	// loading counts the followers that have a turn among the runs.
	loading int
	stopped bool
}

type entry struct {
	*pipeline.Connection
	// schedule and verifySchedule are nil if it has none.
	schedule, verifySchedule cron.Schedule
	// next and overdue are for a page that asks about every connection. The scheduler's mu guards them.
	next, overdue cachedTime
}

// A cachedTime remembers the last time that was worked out from another.
type cachedTime struct{ from, to time.Time }

func (c *cachedTime) get(from time.Time, work func(time.Time) time.Time) time.Time {
	if !c.from.Equal(from) || c.to.IsZero() {
		*c = cachedTime{from, work(from)}
	}
	return c.to
}

// key tells one schedule from another.
func (e *entry) key() string {
	if e.schedule == nil {
		return ""
	}
	return e.Schedule + " " + e.Timezone
}

// New returns a scheduler with no connections.
func New(opts Options) *Scheduler {
	return &Scheduler{
		opts: opts, now: time.Now, wake: make(chan struct{}, 1),
		running: map[string]*Ticket{}, followers: map[string]*follower{}, clocks: map[string]store.Clock{},
	}
}

// Set replaces the connections, and the most that may run at once. Runs go on as they began, and a follower starts anew.
func (s *Scheduler) Set(connections []*pipeline.Connection, concurrency int) {
	entries := make(map[string]*entry, len(connections))
	type written struct{ schedule, timezone string }
	parsed := map[written]cron.Schedule{}
	parse := func(w written) cron.Schedule {
		if w.schedule != "" && parsed[w] == nil {
			parsed[w], _ = pipeline.ParseSchedule(w.schedule, w.timezone) // checked when it was read
		}
		return parsed[w]
	}
	for _, c := range connections {
		entries[c.Name] = &entry{Connection: c, schedule: parse(written{c.Schedule, c.Timezone}), verifySchedule: parse(written{c.Verify, c.Timezone})}
	}
	s.mu.Lock()
	s.entries, s.concurrency = entries, max(1, concurrency)
	s.mu.Unlock()
	s.nudge()
}

func (s *Scheduler) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// ErrShutdown is why runs are cancelled when the scheduler stops. One that goes on
// elsewhere may then return a result that is still [store.Running].
var ErrShutdown = errors.New("the server was stopped")

// Serve schedules until ctx ends. Runs then get [Options.Drain] to finish, are
// cancelled, and are waited for.
func (s *Scheduler) Serve(ctx context.Context) {
	runCtx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	// The drain begins at once, even if a step is waiting for the store.
	defer context.AfterFunc(ctx, func() {
		select {
		case <-runCtx.Done():
		case <-time.After(s.opts.Drain):
			cancel(ErrShutdown)
		}
	})()
	for failing := false; ctx.Err() == nil; {
		wait, err := s.step(runCtx)
		if err != nil && !failing {
			zerolog.Ctx(ctx).Warn().Msgf("cannot schedule until the store answers: %v", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-s.wake:
		case <-time.After(wait):
		}
	}
	for _, f := range s.followers {
		f.stop(ErrShutdown)
	}
	s.mu.Lock()
	waiting := s.queue
	s.queue, s.stopped = nil, true
	s.mu.Unlock()
	for _, t := range waiting {
		s.drop(runCtx, t, "the server was stopped before its turn")
	}
	s.runs.Wait()
}

// SetPaused stops or resumes a connection's schedule, and its following. Ticks that pass during a
// pause are dropped. Requested runs are not affected.
func (s *Scheduler) SetPaused(ctx context.Context, name string, paused bool) error {
	s.mu.Lock()
	e, clock := s.entries[name], s.clocks[name]
	s.mu.Unlock()
	if e == nil {
		return store.ErrNotFound
	}
	if clock.Paused && !paused && e.schedule != nil && clock.Schedule == e.key() {
		next := store.Clock{Schedule: clock.Schedule, Tick: ticksUntil(e.schedule, clock.Tick, s.now()).last}
		if _, err := s.opts.Store.SwapClock(ctx, name, clock, next); err != nil {
			return err
		}
	}
	if err := s.opts.Store.SetPaused(ctx, name, paused); err != nil {
		return err
	}
	defer s.nudge()
	_, err := s.readClocks(ctx)
	return err
}

// readClocks returns the store's clocks, and keeps a copy for [Scheduler.Status].
func (s *Scheduler) readClocks(ctx context.Context) (map[string]store.Clock, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	clocks, err := s.opts.Store.Clocks(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clocks = maps.Clone(clocks)
	return clocks, nil
}
