package sqlload

import (
	"context"
	"slices"
)

// A route is where a stream's uncommitted rows are.
type route struct {
	// fresh holds a replacement. It was created in transaction freshTx.
	fresh   *Table
	freshTx int
	// thawed says that fresh has rows which were not inserted as into a newborn table.
	thawed bool
	// stage holds rows that the commit will merge, and staged says what they need.
	stage  *Table
	staged contents
	// tally counts the stage's rows by their identity, for a commit that keeps history.
	tally *Table
	// exposed says that some rows are in the user's table.
	exposed bool
	// collided says that a key has come twice, so that inserting without merging is not worth trying again.
	collided bool
}

// into returns the table that the stream's rows are bound for.
func (s *stream) into() *Table {
	if s.Replace {
		return s.fresh
	}
	return s.table
}

// deliver puts a batch into the database.
func (s *stream) deliver(ctx context.Context, b batch) error {
	w := s.w
	if err := s.createFresh(ctx); err != nil {
		return err
	}
	done, err := s.insertStraight(ctx, b)
	if err == nil && !done {
		err = s.insertStaged(ctx, b)
	}
	if err != nil || w.exposed || w.tr.Freezes && len(w.scratch) < maxTablesAtOnce {
		return err
	}
	return w.commit(ctx) // which lets go of locks
}

func (s *stream) insert(ctx context.Context, t *Table, b batch, newborn bool) error {
	if err := s.w.begin(ctx); err != nil {
		return err
	}
	s.thawed = s.thawed || !newborn
	return b.loader.Insert(ctx, t, b.data, b.rows, newborn)
}

// tryInsert returns false, having inserted nothing, if the table's key does not admit the batch.
func (s *stream) tryInsert(ctx context.Context, t *Table, b batch) (bool, error) {
	if b.nullKeys {
		return false, nil
	}
	if err := s.w.begin(ctx); err != nil {
		return false, err
	}
	return s.w.attempt(ctx, func() error { return s.insert(ctx, t, b, false) })
}

// insertStraight puts the batch where it is bound for, unless it has to be staged.
func (s *stream) insertStraight(ctx context.Context, b batch) (done bool, err error) {
	w, t := s.w, s.into()
	switch {
	case !s.Replace && !s.direct:
		return false, nil
	case s.Dedup:
		// Keys seldom repeat in a first load or a large one, and the table's key says when they do.
		large := s.Replace || s.found == nil || s.exposed || len(b.data) >= w.options.BatchBytes/4
		if !large || b.ops || s.collided || s.stage != nil || !t.unique(s.key) {
			return false, nil
		}
		done, err = s.tryInsert(ctx, t, b)
		s.collided = !done
	case s.Replace && len(t.Keys) > 0:
		if done, err = s.tryInsert(ctx, t, b); done || err != nil {
			break
		}
		if err := s.dropKeysBut(ctx, t, nil); err != nil {
			return false, err
		}
		fallthrough
	default:
		done, err = true, s.insert(ctx, t, b, s.Replace && s.freshTx == w.tx)
	}
	if done && !s.Replace {
		s.exposed, w.exposed = true, true
	}
	return done, err
}

func (s *stream) insertStaged(ctx context.Context, b batch) error {
	if s.stage == nil {
		s.stage = &Table{Columns: s.columns, Serial: true}
		if s.Dedup {
			s.stage.Columns = s.withOps(s.columns)
		}
		if err := s.w.createScratch(ctx, s.stage, s.table.Schema, true); err != nil {
			return err
		}
	}
	s.staged.add(b.contents)
	return s.insert(ctx, s.stage, b, false)
}

func (s *stream) withOps(columns []Column) []Column {
	op := s.w.ColumnFor(anyText, 0)
	keep := op
	op.Name, keep.Name = opColumn, keepColumn
	return append(slices.Clip(columns), op, keep)
}

func (s *stream) createFresh(ctx context.Context) error {
	if !s.Replace || s.fresh != nil {
		return nil
	}
	s.fresh = &Table{Columns: s.columns}
	if s.swaps() {
		s.fresh.Columns, s.fresh.Mark = s.table.Columns, newID()
	}
	if s.key != nil && (s.Dedup || !s.w.tr.Freezes) {
		s.fresh.Keys = []Key{s.newKey(KeyPrimary)}
	}
	err := s.w.createScratch(ctx, s.fresh, s.table.Schema, s.inPlace)
	s.freshTx = s.w.tx
	return err
}
