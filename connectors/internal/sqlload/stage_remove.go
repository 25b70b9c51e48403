package sqlload

import (
	"context"
	"slices"
	"time"

	"github.com/lighterdata/lighter/connectors/sdk"
)

// removeStage drops the tables before their record, so that a crash leaves none without one.
func (l *ledger) removeStage(ctx context.Context, r *stageRecord) error {
	if err := l.transact(ctx, func() error { return l.endRound(ctx, r) }); err != nil {
		return err
	}
	for _, name := range []Name{r.table(), r.overflow(), Tracking(r.table()), Tracking(r.overflow()), Retired(&Table{Name: r.table()})} {
		if err := l.drop(ctx, name); err != nil {
			return err
		}
	}
	return l.transact(ctx, func() error { return l.forgetStage(ctx, r) })
}

// expireStages removes the stages that have not been written for [sdk.StageLifetime].
// One that it cannot remove is left for a user who may.
func (l *ledger) expireStages(ctx context.Context) {
	since := time.Now().Add(-sdk.StageLifetime)
	ids, err := l.stagesIdleSince(ctx, since)
	if err != nil {
		sdk.Debugf(ctx, "abandoned stages were not looked for: %v", err)
	}
	for _, id := range ids {
		if err := l.expireStage(ctx, id, since); err != nil {
			sdk.Debugf(ctx, "an abandoned stage was not removed: %v", err)
		}
	}
}

func (l *ledger) expireStage(ctx context.Context, id string, since time.Time) error {
	lock := stageLock(l.home, id)
	locked, err := l.TryLock(ctx, lock)
	if !locked {
		return err
	}
	defer func() { // a session that cannot do these has lost both anyway
		_ = l.rollback(ctx)
		_ = l.Unlock(ctx, lock)
	}()
	stillIdle, err := l.stagesIdleSince(ctx, since)
	if !slices.Contains(stillIdle, id) {
		return err
	}
	r, err := l.stage(ctx, id)
	if r == nil {
		return err
	}
	return l.removeStage(ctx, r)
}
