package scheduler

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// Why a request for a run is refused.
var (
	ErrQueueFull = errors.New("the queue is full")
	ErrConflict  = errors.New("a run with other options is already waiting")
)

// A Ticket follows one run, from when it is asked for.
type Ticket struct {
	name    string
	options engine.Options
	cancel  context.CancelCauseFunc

	once          sync.Once
	started, done chan struct{}
	jobID         int64
	result        *engine.Result
}

func newTicket(name string, options engine.Options) *Ticket {
	return &Ticket{name: name, options: options, started: make(chan struct{}), done: make(chan struct{})}
}

// JobID waits until the run has a job, and returns 0 if ctx ends first.
func (t *Ticket) JobID(ctx context.Context) int64 {
	select {
	case <-t.started:
		return t.jobID
	case <-ctx.Done():
		return 0
	}
}

// Result waits for the run's end, and returns nil if ctx ends first.
func (t *Ticket) Result(ctx context.Context) *engine.Result {
	select {
	case <-t.done:
		return t.result
	case <-ctx.Done():
		return nil
	}
}

func (t *Ticket) observe(r *engine.Result) {
	if r.JobID != 0 || r.Status != store.Running {
		t.once.Do(func() {
			t.jobID = r.JobID
			close(t.started)
		})
	}
}

func (t *Ticket) finish(r *engine.Result) {
	t.observe(r)
	t.result = r
	close(t.done)
}

// Request asks for a run, which starts once the connection is idle and there is
// room. A connection has at most one run waiting: a like request shares its
// ticket, and another fails with [ErrConflict].
func (s *Scheduler) Request(name string, options engine.Options) (*Ticket, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.request(name, options)
}

// request needs s.mu held.
func (s *Scheduler) request(name string, options engine.Options) (*Ticket, error) {
	waiting := s.queued(name)
	switch {
	case s.entries[name] == nil:
		return nil, store.ErrNotFound
	case s.stopped:
		return nil, &protocol.Failure{Kind: protocol.TransientError, Err: ErrShutdown, Hint: "try again once it is back"}
	case waiting != nil && alike(waiting.options, options):
		return waiting, nil
	case waiting != nil:
		return nil, &protocol.Failure{
			Kind: protocol.TransientError, Err: ErrConflict,
			Hint: "wait for it, or cancel it",
		}
	case len(s.queue) >= s.opts.Queue:
		return nil, &protocol.Failure{Kind: protocol.TransientError, Err: ErrQueueFull, Hint: "try again later, or raise --queue or --concurrency"}
	}
	t := newTicket(name, options)
	s.queue = append(s.queue, t)
	s.nudge()
	return t, nil
}

// RequestOnce is [Scheduler.Request], but also shares the ticket of a like run that has been started here.
func (s *Scheduler) RequestOnce(name string, options engine.Options) (*Ticket, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if running := s.running[name]; running != nil && alike(running.options, options) {
		return running, nil
	}
	return s.request(name, options)
}

func alike(a, b engine.Options) bool {
	a.Trigger = b.Trigger
	return reflect.DeepEqual(a, b)
}

// queued returns the connection's waiting run, or nil. s.mu is held.
func (s *Scheduler) queued(name string) *Ticket {
	if i := slices.IndexFunc(s.queue, func(t *Ticket) bool { return t.name == name }); i >= 0 {
		return s.queue[i]
	}
	return nil
}

// dequeue reports whether t was still waiting. s.mu is held.
func (s *Scheduler) dequeue(t *Ticket) bool {
	before := len(s.queue)
	s.queue = slices.DeleteFunc(s.queue, func(other *Ticket) bool { return other == t })
	return len(s.queue) < before
}

// Cancel drops a connection's waiting run and stops its running one, wherever that was started.
func (s *Scheduler) Cancel(ctx context.Context, name string) error {
	s.mu.Lock()
	waiting, running := s.queued(name), s.running[name]
	s.dequeue(waiting)
	s.mu.Unlock()
	if waiting != nil {
		s.drop(ctx, waiting, "it was cancelled before its turn")
	}
	latest, err := s.opts.Store.LatestJobs(ctx, name)
	if latest.Running != nil {
		err = s.opts.Store.RequestCancel(ctx, latest.Running.ID)
	}
	if running != nil {
		running.cancel(errors.New("cancelled on request"))
	}
	return err
}

// drop ends a ticket that never ran.
func (s *Scheduler) drop(ctx context.Context, t *Ticket, why string) {
	r := s.notRun(t.name, store.Skipped, why)
	s.record(ctx, t.options.Trigger, r)
	t.finish(r)
}

func (s *Scheduler) notRun(name string, status store.Status, why string) *engine.Result {
	r := engine.NotRun(name, status, &engine.Problem{Message: why})
	r.StartedAt = s.now()
	return r
}

// record puts into the history a result that the engine did not.
func (s *Scheduler) record(ctx context.Context, trigger string, r *engine.Result) {
	ctx = context.WithoutCancel(ctx)
	job := &store.Job{Connection: r.Connection, Kind: "sync", Trigger: trigger, Status: r.Status, StartedAt: r.StartedAt, FinishedAt: s.now()}
	if r.Error != nil {
		job.Error = r.Error.Message
	}
	job.Summary, _ = protocol.Marshal(r) // a result always encodes
	if err := errors.Join(s.opts.Store.CreateJob(ctx, job), s.opts.Store.Prune(ctx, r.Connection, s.opts.KeepJobs)); err != nil {
		zerolog.Ctx(ctx).Warn().Msgf("the history of %s could not be saved: %v", r.Connection, err)
	}
	r.JobID = job.ID
}

// launch starts a ticket's run in the background. after, if set, gets its
// result before the connection counts as idle. s.mu is held.
func (s *Scheduler) launch(ctx context.Context, e *entry, t *Ticket, run RunFunc, after func(*engine.Result)) {
	ctx, t.cancel = context.WithCancelCause(ctx)
	s.running[e.Name] = t
	s.runs.Go(func() {
		defer t.cancel(nil)
		options := t.options
		options.Progress = t.observe
		r := run(ctx, e.Connection, options)
		if r.JobID == 0 {
			// The command line or another server may have taken the connection just now.
			if latest, _ := s.opts.Store.LatestJobs(ctx, e.Name); latest.Running != nil {
				r.Status = store.Skipped
			}
			s.record(ctx, options.Trigger, r)
		}
		if after != nil {
			after(r)
		}
		if s.opts.Finished != nil && r.Status != store.Running {
			s.opts.Finished(r)
		}
		s.mu.Lock()
		delete(s.running, e.Name)
		s.mu.Unlock()
		t.finish(r)
		s.nudge()
		if r.Status != store.Skipped && r.Status != store.Running {
			e.Announce(ctx, r, s.opts.Link(r))
		}
	})
}
