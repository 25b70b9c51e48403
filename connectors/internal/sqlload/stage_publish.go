package sqlload

import (
	"context"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// Publish implements [sdk.Stager].
func (d *Stager) Publish(ctx context.Context, load *sdk.Load, stage protocol.Stage, c *sdk.Commit) error {
	id := stageID(keeper.Owner{Connection: load.Connection, Stream: stage.Stream})
	return d.aloneWith(ctx, id, func() error {
		s, err := d.planStaged(ctx, load)
		if err != nil {
			return err
		}
		w := s.w
		defer func() { _ = w.Close(ctx) }() // it never fails
		r, err := w.ledger.stageInRound(ctx, id, stage.Round)
		if err != nil {
			return err
		}
		closed, err := s.closeStage(ctx, r, stage.Splits)
		if err != nil {
			return s.explain(err)
		}
		if err := w.setUp(ctx); err != nil {
			return err
		}
		if err := s.takeStage(ctx, closed); err != nil {
			return s.explain(err)
		}
		if s.swaps() && s.found == nil && !w.tr.TransactionalDDL {
			err = s.commitThenSwap(ctx, c)
		} else {
			err = w.Commit(ctx, c)
		}
		if err != nil {
			return err
		}
		if err := w.ledger.removeStage(ctx, r); err != nil {
			sdk.Debugf(ctx, "a published stage was left for the next load to remove: %v", err)
		}
		return nil
	})
}

// A closedStage has the rows of its finished splits, and can get no others.
type closedStage struct {
	// tables are those of [stream.plannedStage].
	tables []*Table
	// transaction is the one that closed it, if the dialect is a [SnapshotWatcher].
	transaction string
}

// closeStage ends the round if the stage has exactly these splits.
func (s *stream) closeStage(ctx context.Context, r *stageRecord, splits []protocol.Split) (*closedStage, error) {
	l := s.w.ledger
	tables, err := s.stageTables(ctx, r)
	if err != nil {
		return nil, err
	}
	closed := &closedStage{tables: tables}
	return closed, l.transact(ctx, func() error {
		if err := l.endRound(ctx, r); err != nil {
			return err
		}
		finished, unfinished, err := l.splits(ctx, r)
		if err != nil {
			return err
		}
		isOther := func(split splitRecord) bool { return !slices.ContainsFunc(splits, split.is) }
		if len(finished) != len(splits) || slices.ContainsFunc(finished, isOther) {
			return sdk.ErrStageMoved
		}
		if err := l.deleteSplits(ctx, r, tables, unfinished); err != nil {
			return err
		}
		if err := l.checkTotal(ctx, tables, finished); err != nil {
			return err
		}
		if watcher, ok := l.Dialect.(SnapshotWatcher); ok {
			closed.transaction, err = watcher.TransactionID(ctx)
		}
		return err
	})
}

// checkTotal returns [sdk.ErrStageMoved] if someone has removed rows from the stage, or added some.
func (s *session) checkTotal(ctx context.Context, tables []*Table, splits []splitRecord) error {
	var missing int64
	for _, split := range splits {
		missing += split.Stored
	}
	for _, t := range tables {
		counts, err := s.counts(ctx, "SELECT count(*) FROM "+s.tr.Ref(t.Name))
		if err != nil {
			return err
		}
		missing -= counts[0]
	}
	if missing != 0 {
		return sdk.ErrStageMoved
	}
	return nil
}

// takeStage puts the stage's rows where an ordinary load would have them before its commit.
func (s *stream) takeStage(ctx context.Context, stage *closedStage) error {
	tables, how := stage.tables, asStage
	if s.Versions {
		return s.takeStagedVersions(ctx, tables[0])
	}
	if !s.Replace {
		s.incoming = tables[0]
		return s.advance(how)
	}
	watcher, watches := s.w.Dialect.(SnapshotWatcher)
	switch {
	case !watches || !s.swaps():
	case s.Dedup && s.canRefill(s.found):
		how = intoReplacement // which leads to a refill, as it does without splits
	default:
		visible, err := watcher.AwaitSnapshots(ctx, stage.transaction)
		if err != nil {
			return err
		}
		if !visible {
			frozen, err := s.frozenCopy(ctx, watcher, tables[0])
			if err != nil {
				return err
			}
			tables, how = []*Table{frozen}, frozenIntoReplacement
		}
	}
	ready, err := s.readyAsReplacement(ctx, tables)
	if err != nil {
		return err
	}
	if !ready {
		return s.copyStage(ctx, tables)
	}
	s.replacement = tables[0]
	return s.advance(how)
}

// frozenCopy returns a scratch table in which every snapshot will see all of a stage's rows.
func (s *stream) frozenCopy(ctx context.Context, watcher SnapshotWatcher, stage *Table) (*Table, error) {
	sdk.Infof(ctx, "table %q: its staged rows are copied once more, since a reader may have a snapshot from before the last of them", s.table.Name)
	frozen := &Table{Columns: stage.Columns, ID: newID()}
	if err := s.w.createScratch(ctx, frozen, stage.Schema, false); err != nil {
		return nil, err
	}
	return frozen, watcher.CopyFrozen(ctx, stage, frozen, Names(s.columns))
}

// readyAsReplacement reports whether the first of a stage's tables has all rows, and the key that an upsert needs.
func (s *stream) readyAsReplacement(ctx context.Context, tables []*Table) (bool, error) {
	main, overflow := tables[0], tables[1:]
	if s.Dedup && len(main.Keys) == 0 {
		err := s.addKey(ctx, main, KeyPrimary)
		return len(main.Keys) > 0, err
	}
	overflowed, err := s.w.anyRow(ctx, overflow, "1 = 1")
	return !overflowed, err
}

// copyStage is the slow way, for rows that may not fit the key. It leaves the stage as it is.
func (s *stream) copyStage(ctx context.Context, tables []*Table) error {
	w := s.w
	nullKeys, err := w.anyRow(ctx, tables, s.keyHasNull())
	if err != nil {
		return err
	}
	if err := s.createReplacement(ctx); err != nil {
		return err
	}
	copyAll := func(into *Table) error {
		for _, t := range tables {
			if err := s.copyRows(ctx, t, into); err != nil {
				return err
			}
		}
		return nil
	}
	if s.Dedup {
		if err := s.createIncoming(ctx); err != nil {
			return err
		}
		s.needs.nullKeys = nullKeys
		s.needs.roundedKeys, err = s.hasRoundedKeys(ctx, tables...)
		if err != nil {
			return err
		}
		if err := copyAll(s.incoming); err != nil {
			return err
		}
		return s.advance(intoIncoming)
	}
	if err := w.begin(ctx); err != nil {
		return err
	}
	fitsKey := false
	if !nullKeys { // the other row of a key may have gone with its split
		fitsKey, err = w.attempt(ctx, func() error { return copyAll(s.replacement) })
	}
	if err == nil && !fitsKey {
		err = s.dropKeysBut(ctx, s.replacement, nil)
		if err == nil {
			err = copyAll(s.replacement)
		}
	}
	if err != nil {
		return err
	}
	return s.advance(intoReplacement)
}

// anyRow reports whether the condition holds for a row of any of the tables.
func (s *session) anyRow(ctx context.Context, tables []*Table, condition string) (bool, error) {
	for _, t := range tables {
		rows, err := s.Query(ctx, "SELECT 1 FROM "+s.tr.Ref(t.Name)+" WHERE "+condition+" LIMIT 1")
		if len(rows) > 0 || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// commitThenSwap is the commit of a new table where a swap cannot share the checkpoint's transaction.
// A crash in between leaves a checkpoint whose table is missing, so the stream is loaded again. The
// other order would leave rows with no checkpoint, and an incremental stream would add them twice.
func (s *stream) commitThenSwap(ctx context.Context, c *sdk.Commit) error {
	w := s.w
	if err := each(ctx, w.streams, (*stream).finish, (*stream).decide); err != nil {
		return err
	}
	if err := w.checkpoint(ctx, w.streams, c); err != nil {
		return err
	}
	if err := w.commit(ctx); err != nil {
		return err
	}
	return each(ctx, w.streams, (*stream).swap, (*stream).afterCommit)
}
