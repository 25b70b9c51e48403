package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/lighterdata/lighter/runner/internal/store"
)

// verifyClock names the clock of a connection's verifications. No connection has a space in its name.
func verifyClock(connection string) string { return connection + " verify" }

// verifyKey tells one schedule of verifications from another.
func (e *entry) verifyKey() string {
	if e.verifySchedule == nil {
		return ""
	}
	return e.Verify + " " + e.Timezone
}

// startVerifications starts those that are due. However many ticks have passed, they make one.
func (r *round) startVerifications(ctx context.Context) error {
	var failures []error
	for _, e := range r.entries {
		failures = append(failures, r.startVerification(ctx, e))
	}
	return errors.Join(failures...)
}

func (r *round) startVerification(ctx context.Context, e *entry) error {
	name, now := verifyClock(e.Name), r.now()
	clock := r.clocks[name]
	if clock.Schedule != e.verifyKey() {
		_, err := r.swap(ctx, name, store.Clock{Schedule: e.verifyKey(), Tick: now.Truncate(time.Second)})
		return err
	}
	if e.verifySchedule == nil {
		return nil
	}
	tick := e.verifySchedule.Next(clock.Tick)
	if tick.After(now) {
		return nil
	}
	latest, isAwaited, err := r.awaited(ctx, e.Name, tick)
	if err != nil || isAwaited {
		return err
	}
	won, err := r.swap(ctx, name, store.Clock{Schedule: clock.Schedule, Tick: ticksUntil(e.verifySchedule, clock.Tick, now).last})
	if won && !r.clocks[e.Name].Paused && latest.Outcome != nil {
		r.opts.Verify(e.Connection)
	}
	return err
}
