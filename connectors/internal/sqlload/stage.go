package sqlload

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// A Stager is a [Destination] that is also an [sdk.Stager].
//
// A stage is a lasting table with the columns of a replacement, whose splits a [SplitTracker] tells apart.
// Where a table fills best with its key, it has that, and an overflow table takes the batches that the
// key does not admit. Each batch commits alone, having checked the round, so that a worker
// which waits for its source holds no lock. A split counts once its record says that it is finished.
type Stager struct {
	*Destination
	// last is the split that this process began last. The next one of its round has the same plan.
	last *splitWriter
}

var _ sdk.Stager = (*Stager)(nil)

// NewStager is [New] for a database in which several sessions can fill one table.
func NewStager(dialect Dialect, schema string, options Options) *Stager {
	return &Stager{Destination: New(dialect, schema, options)}
}

// Stages implements [sdk.Stager].
func (d *Stager) Stages(ctx context.Context, connection string) ([]protocol.Stage, error) {
	l, err := d.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	records, err := l.stages(ctx)
	if scope, _ := l.Blame(err); scope == ScopeTable { // another user made the records, and a small load needs none
		sdk.Debugf(ctx, "the records of stages cannot be read: %v", err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var stages []protocol.Stage
	for _, r := range records {
		if r.Connection != connection {
			continue
		}
		finished, _, err := l.splits(ctx, r)
		if err != nil {
			return nil, err
		}
		stages = append(stages, protocol.Stage{Stream: r.Stream, Signature: r.Signature, Round: r.round, Splits: splitsOf(finished)})
	}
	return stages, nil
}

// DropStage implements [sdk.Stager].
func (d *Stager) DropStage(ctx context.Context, connection string, stream protocol.StreamID) error {
	l, err := d.readLedger(ctx)
	if err != nil || !l.hasStages {
		return err
	}
	id := stageID(keeper.Owner{Connection: connection, Stream: stream})
	return d.aloneWith(ctx, id, func() error {
		r, err := l.stage(ctx, id)
		if r == nil {
			return err
		}
		return l.removeStage(ctx, r)
	})
}

// stageLock returns the name of the session lock that opening, publishing and removing a stage take.
func stageLock(home, id string) string { return digest(home, id)[:16] }

// aloneWith runs f under a stage's lock, and leaves no transaction open.
func (d *Stager) aloneWith(ctx context.Context, id string, f func() error) error {
	lock := stageLock(d.Home(), id)
	err := Persist(ctx, Name{d.Home(), stagesTable}, func() (bool, error) { return d.db.TryLock(ctx, lock) })
	if err != nil {
		return err
	}
	defer func() { // a session that cannot do these has lost both anyway
		_ = d.db.rollback(ctx)
		_ = d.db.Unlock(ctx, lock)
	}()
	return f()
}

// planStaged plans the one stream of a load in splits, and refuses what [Destination.Begin] would. It writes nothing.
func (d *Stager) planStaged(ctx context.Context, load *sdk.Load) (*stream, error) {
	w, err := d.admit(ctx, load)
	if err != nil {
		return nil, err
	}
	s := w.streams[0]
	if s.Replace && s.found == nil {
		s.method = bySwap // in any database; see [stream.commitThenSwap]
	}
	return s, nil
}

func (s *stream) stageID() string {
	return stageID(keeper.Owner{Connection: s.w.load.Connection, Stream: s.ID})
}

// OpenStage implements [sdk.Stager].
func (d *Stager) OpenStage(ctx context.Context, load *sdk.Load, stage protocol.Stage) (kept []protocol.Split, err error) {
	s, err := d.planStaged(ctx, load)
	if err != nil {
		return nil, err
	}
	if err := s.w.ledger.createWithStages(ctx); err != nil {
		_ = d.db.rollback(ctx) // the first error is the one to report
		return nil, err
	}
	s.w.ledger.expireStages(ctx)
	if err := s.w.ledger.dropUnrecordedStages(ctx); err != nil {
		sdk.Debugf(ctx, "stages that have no record were not all removed: %v", err)
	}
	err = d.aloneWith(ctx, s.stageID(), func() error {
		kept, err = s.openStage(ctx, stage)
		return err
	})
	return kept, s.explain(err)
}

func (s *stream) openStage(ctx context.Context, stage protocol.Stage) ([]protocol.Split, error) {
	l := s.w.ledger
	r, err := l.stage(ctx, s.stageID())
	if scope, _ := l.Blame(err); scope == ScopeTable {
		return nil, protocol.Configf("the records of stages cannot be read: %v", err).
			WithHint("grant the user SELECT, INSERT, UPDATE and DELETE on %q and %q", Name{l.home, stagesTable}, Name{l.home, splitsTable})
	}
	if err != nil {
		return nil, err
	}
	var kept []splitRecord
	if r != nil {
		kept, err = s.reopenStage(ctx, r, stage)
		if err != nil {
			return nil, err
		}
	}
	if len(kept) == 0 {
		r, err = s.createStage(ctx, stage.Signature)
		if err != nil {
			return nil, err
		}
	}
	return splitsOf(kept), l.transact(ctx, func() error { return l.startRound(ctx, r, stage.Round) })
}

// reopenStage ends the round, and leaves the stage with those of the wanted
// splits that it holds whole. If there are none, it removes the stage.
func (s *stream) reopenStage(ctx context.Context, r *stageRecord, wanted protocol.Stage) ([]splitRecord, error) {
	l := s.w.ledger
	if err := l.transact(ctx, func() error { return l.endRound(ctx, r) }); err != nil {
		return nil, err
	}
	finished, unwanted, err := l.splits(ctx, r)
	if err != nil {
		return nil, err
	}
	var kept []splitRecord
	for _, split := range finished {
		if r.Signature == wanted.Signature && slices.ContainsFunc(wanted.Splits, split.is) {
			kept = append(kept, split)
		} else {
			unwanted = append(unwanted, split.id)
		}
	}
	if len(kept) == 0 {
		return nil, l.removeStage(ctx, r)
	}
	err = s.trimStage(ctx, r, kept, unwanted)
	if errors.Is(err, sdk.ErrStageMoved) || s.w.ofOneTable(err) {
		sdk.Infof(ctx, "table %q: the rows that were staged for it are incomplete or no longer fit, so they are read again", s.table.Name)
		sdk.Debugf(ctx, "the stage was not kept: %v", err)
		return nil, l.removeStage(ctx, r)
	}
	return kept, err
}

// trimStage deletes the unwanted splits. It returns [sdk.ErrStageMoved] unless that leaves the rows of the kept ones.
func (s *stream) trimStage(ctx context.Context, r *stageRecord, kept []splitRecord, unwanted []int) error {
	l := s.w.ledger
	tables, err := s.stageTables(ctx, r)
	if err != nil {
		return err
	}
	return l.transact(ctx, func() error {
		if err := l.deleteSplits(ctx, r, tables, unwanted); err != nil {
			return err
		}
		return l.checkEachSplit(ctx, tables, kept)
	})
}

func (r splitRecord) is(split protocol.Split) bool {
	return r.id == split.ID && r.Version == split.Version && bytes.Equal(r.Range, split.Range)
}

// checkEachSplit returns [sdk.ErrStageMoved] unless the tables have as many rows of each split as its record says, and no others.
func (s *session) checkEachSplit(ctx context.Context, tables []*Table, splits []splitRecord) error {
	surplus := map[int]int64{}
	for _, split := range splits {
		surplus[split.id] = -split.Stored
	}
	for _, t := range tables {
		counts, err := s.tracker().CountSplits(ctx, t)
		if err != nil {
			return err
		}
		for split, n := range counts {
			surplus[split] += n
		}
	}
	for _, n := range surplus {
		if n != 0 {
			return sdk.ErrStageMoved
		}
	}
	return nil
}

// createStage makes an empty stage with no round. The record comes first, so that no crash leaves a table without one.
func (s *stream) createStage(ctx context.Context, signature string) (*stageRecord, error) {
	w := s.w
	r := &stageRecord{
		id: s.stageID(), Connection: w.load.Connection, Stream: s.ID,
		Signature: signature, Form: s.form(), Schema: s.table.Schema, TableID: w.ledger.stageTag(s.table.Schema) + newID(),
	}
	if err := w.transact(ctx, func() error { return w.ledger.addStage(ctx, r) }); err != nil {
		return nil, err
	}
	return r, w.alter(ctx, func() error {
		if err := w.CreateSchema(ctx, r.Schema); err != nil {
			return err
		}
		for _, t := range s.plannedStage(r) {
			if err := w.Create(ctx, t); err != nil {
				return err
			}
		}
		return nil
	})
}

// form stands for all that decides which row a record becomes, beside the types of the columns.
func (s *stream) form() string {
	return digest(jsonText([]any{s.Columns, Names(s.columns), s.key, s.Dedup, s.w.options.Strict, s.soft()}))[:32]
}

// plannedStage returns the stage's table as this load would make it, and then its overflow table if it needs one.
func (s *stream) plannedStage(r *stageRecord) []*Table {
	_, needsColumn := s.w.tracker().(columnTracker)
	main := &Table{Name: r.table(), Columns: s.replacementColumns(), ID: r.TableID, Split: needsColumn}
	if s.Versions { // its rows have yet to get their spans
		main.Columns = s.withOps(s.columns)
	}
	if s.key == nil || s.Versions || s.w.tr.Freezes {
		return []*Table{main}
	}
	main.Keys = []Key{s.newKey(KeyPrimary)}
	return []*Table{main, {Name: r.overflow(), Columns: main.Columns, Split: needsColumn}}
}

// stageTables returns the tables of [stream.plannedStage]. It fails with [sdk.ErrStageMoved]
// if one is gone, and with errChanged if this load would not have made them as they are.
func (s *stream) stageTables(ctx context.Context, r *stageRecord) ([]*Table, error) {
	if r.Form != s.form() || r.Schema != s.table.Schema {
		return nil, errChanged
	}
	found, err := s.w.Describe(ctx, []Name{r.table(), r.overflow()})
	if err != nil {
		return nil, err
	}
	tables := s.plannedStage(r)
	for _, planned := range tables {
		switch t := found[planned.Name]; {
		case t == nil:
			return nil, sdk.ErrStageMoved
		case !s.canServe(t, planned):
			return nil, errChanged
		}
	}
	return tables, nil
}

// canServe reports whether a table is the planned one. It may have more columns if it is not
// to be swapped in, since it may have been made for a swap before the stream's table got a view.
func (s *stream) canServe(found, planned *Table) bool {
	hasSplit := found.Column(SplitColumn) != nil
	if found.ID != planned.ID || found.Copied || hasSplit != planned.Split || found.unique(s.key) != planned.unique(s.key) {
		return false
	}
	if s.swaps() {
		columns := found.Columns
		if hasSplit {
			columns = columns[:len(columns)-1]
		}
		return sameColumns(columns, planned.Columns)
	}
	return !slices.ContainsFunc(planned.Columns, func(want Column) bool {
		have := found.Column(want.Name)
		return have == nil || !sameColumn(*have, want)
	})
}
