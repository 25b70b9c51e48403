package sqlload

import (
	"context"
	"slices"
)

// into returns the table that the stream's rows are bound for.
func (s *stream) into() *Table {
	if s.Replace {
		return s.replacement
	}
	return s.table
}

// deliver puts a batch of a load without splits into the database.
func deliver(ctx context.Context, s *stream, b batch) error {
	w := s.w
	if s.method == byApply {
		return s.apply(ctx, b)
	}
	if err := s.createReplacement(ctx); err != nil {
		return err
	}
	done, err := s.insertStraight(ctx, b)
	if err == nil && !done {
		err = s.insertIncoming(ctx, b)
	}
	goesOnFreezing := w.tr.Freezes && len(w.scratch) < maxTablesAtOnce
	if err != nil || w.txState == txHasUserRows || goesOnFreezing {
		return err
	}
	return w.commit(ctx) // which lets go of locks
}

func (s *session) insert(ctx context.Context, t *Table, b batch, freeze bool) error {
	if err := s.begin(ctx); err != nil {
		return err
	}
	return b.loader.Insert(ctx, t, b.data, b.rows, freeze)
}

// tryInsert returns false, having inserted nothing, if the table's key does not admit the batch.
func (s *session) tryInsert(ctx context.Context, t *Table, b batch) (bool, error) {
	if b.nullKeys || b.roundedKeys {
		return false, nil
	}
	if err := s.begin(ctx); err != nil {
		return false, err
	}
	return s.attempt(ctx, func() error { return s.insert(ctx, t, b, false) })
}

// insertStraight puts the batch where it is bound for, unless it has to be merged.
func (s *stream) insertStraight(ctx context.Context, b batch) (done bool, err error) {
	w := s.w
	how := intoTable
	if s.Replace {
		how = intoReplacement
	}
	if s.method == byMerge || !s.allows(how) {
		return false, nil
	}
	switch {
	case s.Dedup:
		done, err = s.insertNewKeys(ctx, b)
	case s.Replace && len(s.replacement.Keys) > 0:
		done, err = true, s.insertOrDropKey(ctx, b)
	case s.Replace && s.replacementTx == w.tx && s.allows(frozenIntoReplacement):
		how = frozenIntoReplacement
		done, err = true, w.insert(ctx, s.replacement, b, true)
	default:
		done, err = true, w.insert(ctx, s.into(), b, false)
	}
	if !done || err != nil {
		return false, err
	}
	if how == intoTable {
		w.txState = txHasUserRows
	}
	return true, s.advance(how)
}

// insertNewKeys inserts a batch of upserts if none of its keys has come before. That is likely
// in a first load or a large one, and the table's key says when it is not so.
func (s *stream) insertNewKeys(ctx context.Context, b batch) (bool, error) {
	large := s.Replace || s.found == nil || s.touchesTable() || len(b.data) >= s.w.options.BatchBytes/4
	if !large || b.ops || !s.into().unique(s.key) {
		return false, nil
	}
	if err := s.checkNotEmptied(ctx); err != nil {
		return false, err
	}
	done, err := s.w.tryInsert(ctx, s.into(), b)
	if !done && s.method == byInsert {
		s.fallBack()
	}
	return done, err
}

// insertOrDropKey inserts a batch into the replacement, which loses its key if that does not admit the rows.
func (s *stream) insertOrDropKey(ctx context.Context, b batch) error {
	done, err := s.w.tryInsert(ctx, s.replacement, b)
	if done || err != nil {
		return err
	}
	if err := s.dropKeysBut(ctx, s.replacement, nil); err != nil {
		return err
	}
	return s.w.insert(ctx, s.replacement, b, false)
}

func (s *stream) insertIncoming(ctx context.Context, b batch) error {
	if err := s.createIncoming(ctx); err != nil {
		return err
	}
	s.needs.add(b.contents)
	if err := s.w.insert(ctx, s.incoming, b, false); err != nil {
		return err
	}
	return s.advance(intoIncoming)
}

func (s *stream) createIncoming(ctx context.Context) error {
	if s.incoming != nil {
		return nil
	}
	s.incoming = &Table{Columns: s.columns, Serial: true}
	if s.Dedup {
		s.incoming.Columns = s.withOps(s.columns)
	}
	return s.w.createScratch(ctx, s.incoming, s.table.Schema, true)
}

func (s *stream) withOps(columns []Column) []Column {
	columns = append(slices.Clip(columns), s.w.namedColumn(opColumn, anyText, 0), s.w.namedColumn(keepColumn, anyText, 0))
	if s.Versions {
		columns = append(columns, s.w.namedColumn(timeColumn, bigInteger, 0), s.w.namedColumn(earliestColumn, bigInteger, 0))
	}
	return columns
}

// replacementColumns returns those of the table that gathers a stream's whole load.
func (s *stream) replacementColumns() []Column {
	if s.swaps() {
		return s.table.Columns
	}
	return s.filled()
}

func (s *stream) createReplacement(ctx context.Context) error {
	if !s.Replace || s.replacement != nil {
		return nil
	}
	s.replacement = &Table{Columns: s.replacementColumns()}
	if s.swaps() {
		s.replacement.ID = newID()
	}
	if s.key != nil && !s.Versions && (s.Dedup || !s.w.tr.Freezes) {
		s.replacement.Keys = []Key{s.newKey(KeyPrimary)}
	}
	err := s.w.createScratch(ctx, s.replacement, s.table.Schema, s.method == byRefill)
	s.replacementTx = s.w.tx
	return err
}
