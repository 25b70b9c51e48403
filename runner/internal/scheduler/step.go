package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// The triggers of scheduled jobs.
const (
	TriggerSchedule = "schedule"
	// TriggerCatchUp is a run that stands for several ticks.
	TriggerCatchUp = "catch-up"
)

// claimPatience is how long a claimed tick counts as running before it has a job.
const claimPatience = time.Minute

// A round is one look at the clocks.
type round struct {
	*Scheduler
	entries map[string]*entry
	clocks  map[string]store.Clock
	// due holds the oldest waiting tick of each connection that has one.
	due map[string]time.Time
}

// step starts all that can start, and returns how long nothing more is due.
func (s *Scheduler) step(ctx context.Context) (time.Duration, error) {
	clocks, err := s.readClocks(ctx)
	if err != nil {
		return poll, err
	}
	s.mu.Lock()
	r := &round{Scheduler: s, entries: s.entries, clocks: clocks, due: map[string]time.Time{}}
	requested := slices.Clone(s.queue)
	s.mu.Unlock()

	now := s.now()
	soonest := now.Add(poll)
	var due []*entry
	for name, e := range r.entries {
		clock := clocks[name]
		if clock.Schedule != e.key() { // a new schedule owes nothing for the past
			_, swapErr := r.swap(ctx, name, store.Clock{Schedule: e.key(), Tick: now.Truncate(time.Second)})
			err = cmp.Or(err, swapErr)
		} else if e.schedule != nil && !clock.Paused {
			if next := e.schedule.Next(clock.Tick); !next.After(now) {
				r.due[name], due = next, append(due, e)
			} else if next.Before(soonest) {
				soonest = next
			}
		}
	}
	slices.SortFunc(due, func(a, b *entry) int {
		return cmp.Or(r.due[a.Name].Compare(r.due[b.Name]), cmp.Compare(a.Name, b.Name))
	})
	for _, t := range requested {
		err = cmp.Or(err, r.startRequested(ctx, t))
	}
	for _, e := range due {
		err = cmp.Or(err, r.startDue(ctx, e))
	}
	err = cmp.Or(err, r.startVerifications(ctx), r.tendFollowers(ctx))
	return soonest.Sub(s.now()), err
}

func (r *round) swap(ctx context.Context, name string, next store.Clock) (bool, error) {
	won, err := r.opts.Store.SwapClock(ctx, name, r.clocks[name], next)
	if won {
		next.Paused = r.clocks[name].Paused
		r.clocks[name] = next
	}
	r.nudge() // for a fresh look, whoever won
	return won, err
}

// canStart reports whether there is room, and the connection is running nowhere.
func (r *round) canStart(ctx context.Context, name string) (bool, error) {
	r.mu.Lock()
	full := r.isFull()
	r.mu.Unlock()
	if full {
		return false, nil
	}
	_, busy, err := r.latestJobs(ctx, name)
	return !busy && err == nil, err
}

// latestJobs also reports whether the connection is running, or about to, on any server.
func (r *round) latestJobs(ctx context.Context, name string) (store.LatestJobs, bool, error) {
	r.mu.Lock()
	here := r.running[name] != nil
	r.mu.Unlock()
	latest, err := r.opts.Store.LatestJobs(ctx, name)
	claimed := r.clocks[name].ClaimedAt
	starting := r.now().Sub(claimed) < claimPatience && (latest.Finished == nil || latest.Finished.StartedAt.Before(claimed))
	return latest, here || starting || isInTheWay(latest.Running), err
}

// awaited also reports whether what is due at the tick must wait for a run of the connection. Waiting
// only until a run that began since the tick has ended keeps a connection that is never idle from starving it.
func (r *round) awaited(ctx context.Context, name string, tick time.Time) (store.LatestJobs, bool, error) {
	latest, busy, err := r.latestJobs(ctx, name)
	_, due := r.due[name]
	return latest, (busy || due) && (latest.Finished == nil || latest.Finished.StartedAt.Before(tick)), err
}

func (r *round) startRequested(ctx context.Context, t *Ticket) error {
	e := r.entries[t.name]
	if e != nil {
		if ok, err := r.canStart(ctx, t.name); !ok {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !r.dequeue(t):
	case e == nil:
		t.finish(r.notRun(t.name, store.Skipped, "the connection was removed before its turn"))
	default:
		r.launch(ctx, e, t, r.opts.Run, nil)
	}
	return nil
}

func (r *round) startDue(ctx context.Context, e *entry) error {
	if ok, err := r.canStart(ctx, e.Name); !ok {
		return err
	}
	run := r.opts.Run
	for _, need := range e.Needs {
		latest, isAwaited, err := r.awaited(ctx, need, r.due[e.Name])
		if err != nil || isAwaited {
			return err
		}
		if latest.Outcome == nil || latest.Finished.Status == store.Cancelled || latest.Outcome.Status != store.Succeeded {
			run = func(context.Context, *pipeline.Connection, engine.Options) *engine.Result {
				result := r.notRun(e.Name, store.Failed, fmt.Sprintf("not run: it needs %s, which has not succeeded", need))
				result.Error.Hint = fmt.Sprintf("get %s to succeed, or run this connection by hand", need)
				return result
			}
		}
	}

	now := r.now()
	ticks := ticksUntil(e.schedule, r.clocks[e.Name].Tick, now)
	claim := store.Clock{Schedule: e.key(), Tick: ticks.last, ClaimedAt: now}
	if won, err := r.swap(ctx, e.Name, claim); !won {
		return err
	}
	t := newTicket(e.Name, engine.Options{Trigger: TriggerSchedule})
	if ticks.count > 1 {
		t.options.Trigger = TriggerCatchUp
		r.record(ctx, TriggerSchedule, r.notRun(e.Name, store.Skipped, ticks.missed(r.due[e.Name])))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.launch(ctx, e, t, run, func(result *engine.Result) {
		settled := store.Clock{Schedule: claim.Schedule, Tick: claim.Tick}
		if result.Status == store.Cancelled && errors.Is(context.Cause(ctx), ErrShutdown) {
			settled.Tick = ticks.beforeLast // so that the next start finishes the work
		}
		_, _ = r.opts.Store.SwapClock(context.WithoutCancel(ctx), e.Name, claim, settled) // a claim also lapses by itself
	})
	return nil
}

// A span is the ticks that follow one time, up to another.
type span struct {
	count int64
	// With too few ticks, these are the span's start.
	beforeLast, last time.Time
}

// mostCounted bounds the walk through a cron schedule. It is ten weeks of minutes.
const mostCounted = 100_000

func ticksUntil(schedule cron.Schedule, from, to time.Time) span {
	s := span{beforeLast: from, last: from}
	if every, ok := schedule.(cron.ConstantDelaySchedule); ok {
		if s.count = int64(max(0, to.Sub(from)) / every.Delay); s.count > 0 {
			s.last = from.Add(time.Duration(s.count) * every.Delay)
			s.beforeLast = s.last.Add(-every.Delay)
		}
		return s
	}
	for next := schedule.Next(from); !next.After(to) && !next.IsZero(); next = schedule.Next(next) {
		s.count++
		if s.count == mostCounted {
			next = to
		}
		s.beforeLast, s.last = s.last, next
	}
	return s
}

// missed describes all ticks but the last.
func (s span) missed(first time.Time) string {
	const layout, why = "2006-01-02 15:04:05 UTC", "while the server was down or the connection was running or waiting"
	if s.count == 2 {
		return fmt.Sprintf("1 tick, at %s, passed %s", first.UTC().Format(layout), why)
	}
	return fmt.Sprintf("%d ticks, from %s to %s, passed %s", s.count-1, first.UTC().Format(layout), s.beforeLast.UTC().Format(layout), why)
}
