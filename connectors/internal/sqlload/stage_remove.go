package sqlload

import (
	"context"
	"errors"
	"slices"
	"strings"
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

// dropUnrecordedStages drops the tables of this ledger's stages whose records someone has removed.
// It lists the tables first, since a stage has its record before it has any table.
func (l *ledger) dropUnrecordedStages(ctx context.Context) error {
	names, err := l.List(ctx, stagePrefix)
	if err != nil {
		return err
	}
	records, err := l.stages(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		isOurs := strings.HasPrefix(name.Table, stagePrefix+l.stageTag(name.Schema))
		isRecorded := slices.ContainsFunc(records, func(r *stageRecord) bool { return strings.HasPrefix(name.Table, r.table().Table) })
		if isOurs && !isRecorded {
			err = errors.Join(err, l.transact(ctx, func() error { return l.drop(ctx, name) }))
		}
	}
	return err
}
