package sqlload

import (
	"context"
	"errors"
	"fmt"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A splitWriter is an [sdk.SplitWriter]. The rows of one that does not
// finish stay in the stage, uncounted, until that is opened or published.
type splitWriter struct {
	s      *stream
	stage  *stageRecord
	tables []*Table

	split int
	// name tells it from an earlier writer of the same split.
	name   string
	stored int64
}

// BeginSplit implements [sdk.Stager].
func (d *Stager) BeginSplit(ctx context.Context, load *sdk.Load, stage protocol.Stage, id int) (sdk.SplitWriter, error) {
	if d.last == nil || d.last.stage.round != stage.Round {
		first, err := d.joinRound(ctx, load, stage.Round)
		if err != nil {
			return nil, err
		}
		d.last = first
	}
	load.Streams[0].Columns = d.last.s.Columns // the plan of the first split may have declared one more
	sw := &splitWriter{s: d.last.s, stage: d.last.stage, tables: d.last.tables, split: id, name: newID()}
	d.last = sw
	columns := sw.s.columns
	if sw.s.Versions {
		columns = sw.s.withOps(columns)
	}
	sw.s.encoder.loader = sw.s.w.tracker().SplitLoader(columns, id)
	sw.s.w.deliver = sw.deliver
	err := sw.inRound(ctx, sw.s.w.tr.LazyCommit, func() error { return sw.s.w.ledger.claimSplit(ctx, sw.stage, sw.tables, id, sw.name) })
	if err != nil {
		return nil, sw.s.explain(err)
	}
	return sw, nil
}

// joinRound returns what all writers of a round's splits have in common.
func (d *Stager) joinRound(ctx context.Context, load *sdk.Load, round string) (*splitWriter, error) {
	s, err := d.planStaged(ctx, load)
	if err != nil {
		return nil, err
	}
	r, err := s.w.ledger.stageInRound(ctx, s.stageID(), round)
	if err != nil {
		return nil, err
	}
	tables, err := s.stageTables(ctx, r)
	if err != nil {
		return nil, s.explain(err)
	}
	s.encoder = newEncoder(s)
	return &splitWriter{s: s, stage: r, tables: tables}, nil
}

// mostDeadlocks is how often a transaction is tried again. Each deadlock lets another writer go on.
const mostDeadlocks = 20

// inRound runs f as one transaction that the round outlasts. setting, unless it is empty, is its first statement.
func (sw *splitWriter) inRound(ctx context.Context, setting string, f func() error) error {
	w := sw.s.w
	for deadlocks := 0; ; deadlocks++ {
		err := w.transact(ctx, func() error {
			if setting != "" {
				if err := w.exec(ctx, setting); err != nil {
					return err
				}
			}
			if err := w.ledger.holdRound(ctx, sw.stage); err != nil {
				return err
			}
			return f()
		})
		if !errors.Is(err, ErrDeadlock) || deadlocks == mostDeadlocks {
			return err
		}
	}
}

// Write has no earlier row to change, since each key comes once. So a deleted row is left out, unless it is to be kept.
func (sw *splitWriter) Write(ctx context.Context, r *sdk.Record) error {
	s := sw.s
	switch {
	case s.Dedup && r.Meta != nil && r.Meta.Truncate:
		return fmt.Errorf("stream %q has a TRUNCATE among the records of a split", s.ID)
	case s.Dedup && r.Deleted && !s.soft():
		return nil
	}
	sw.stored++
	return s.w.add(ctx, s, r)
}

func (sw *splitWriter) deliver(ctx context.Context, s *stream, b batch) error {
	w := s.w
	err := sw.inRound(ctx, w.tr.LazyCommit, func() error {
		if err := w.ledger.holdSplit(ctx, sw.stage, sw.split, sw.name); err != nil {
			return err
		}
		main := sw.tables[0]
		if len(main.Keys) == 0 {
			return w.insert(ctx, main, b, false)
		}
		done, err := w.tryInsert(ctx, main, b)
		if done || err != nil {
			return err
		}
		overflow := sw.tables[1]
		return w.insert(ctx, overflow, b, false)
	})
	if scope, _ := w.Blame(err); scope != ScopeTable {
		return err
	}
	_, stageErr := s.stageTables(ctx, sw.stage)
	if errors.Is(stageErr, sdk.ErrStageMoved) || errors.Is(stageErr, errChanged) {
		return stageErr // which, unlike a missing table or column, a new attempt mends
	}
	return err
}

func (sw *splitWriter) Commit(ctx context.Context, split protocol.Split) error {
	w := sw.s.w
	if err := w.flush(ctx, w.streams); err != nil {
		return err
	}
	record := splitRecord{id: sw.split, Range: split.Range, Version: split.Version, Rows: split.Rows, Flagged: split.Flagged, Stored: sw.stored}
	return sw.inRound(ctx, "", func() error {
		if err := w.ledger.holdSplit(ctx, sw.stage, sw.split, sw.name); err != nil {
			return err
		}
		return w.ledger.finishSplit(ctx, sw.stage, record)
	})
}

func (sw *splitWriter) Close(ctx context.Context) error {
	sw.s.w.take(sw.s)
	return sw.s.w.Close(ctx)
}
