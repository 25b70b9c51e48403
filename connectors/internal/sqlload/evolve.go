package sqlload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// Evolve implements [sdk.Evolver]. It changes each table that holds rows of the stream, or is to.
func (w *writer) Evolve(ctx context.Context, t *sdk.Target) error {
	s := w.streams[t.Index]
	if err := w.flush(ctx, []*stream{s}); err != nil {
		return err
	}
	return s.explain(s.follow(ctx))
}

func (s *stream) follow(ctx context.Context) error {
	before, current := s.columns, *s.table
	s.table.Columns = slices.Clone(s.table.Columns) // the replacement may share them
	s.encoder = nil
	s.layOut(false)
	if err := s.typeEmptyColumns(ctx, &current); err != nil {
		return err
	}
	if err := s.followInScratch(ctx, len(before)); err != nil {
		return err
	}
	if s.found != nil {
		s.reportChanges(ctx, &Table{Columns: before})
	}
	if s.swaps() {
		return nil
	}
	if len(current.Retyped(s.table)) > 0 {
		if err := s.w.CheckChange(ctx, &current, s.table); err != nil {
			return err
		}
	}
	if err := s.w.changeColumns(ctx, &current, s.table.Columns); err != nil {
		return err
	}
	if !s.claimsAtCommit() {
		if err := s.register(ctx, s.table); err != nil {
			return err
		}
	}
	if s.w.txState == txHasUserRows {
		return nil
	}
	return s.w.commit(ctx) // which lets the table's readers go on
}

// followInScratch changes the tables whose rows wait for the commit. width is how many columns the stream had.
func (s *stream) followInScratch(ctx context.Context, width int) error {
	if t := s.replacement; t != nil {
		planned := s.replacementColumns()
		if s.state == allFrozen && len(t.Retyped(&Table{Columns: planned})) > 0 { // the rows are written again
			s.state = inReplacement
		}
		if err := s.w.changeColumns(ctx, t, planned); err != nil {
			return err
		}
	}
	if s.incoming == nil {
		return nil
	}
	if err := s.w.changeColumns(ctx, s.incoming, s.columns); err != nil || s.needs.keeps == nil {
		return err
	}
	// The new columns come before the last one, which has the notes.
	fields, added := width-1, len(s.columns)-width
	s.needs.keeps = slices.Insert(s.needs.keeps, fields, make([]bool, added)...)
	return s.w.exec(ctx, fmt.Sprintf("UPDATE %s SET %s = concat(substr(%[2]s, 1, %d), '%s', substr(%[2]s, %[5]d)) WHERE %[2]s IS NOT NULL",
		s.w.tr.Ref(s.incoming.Name), keepColumn, fields, strings.Repeat("0", added), fields+1))
}

// changeColumns adds to t the planned columns that it lacks, and gives the others their types.
func (s *session) changeColumns(ctx context.Context, t *Table, planned []Column) error {
	t.Columns = slices.Clone(t.Columns)
	for _, c := range planned {
		switch old := t.Column(c.Name); {
		case old == nil:
			err := s.alter(ctx, func() error {
				return s.exec(ctx, "ALTER TABLE "+s.tr.Ref(t.Name)+" ADD COLUMN "+s.tr.Quote(c.Name)+" "+c.SQL)
			})
			if err != nil {
				return err
			}
			t.Columns = append(t.Columns, c)
		case old.SQL != c.SQL:
			if err := s.alter(ctx, func() error { return s.Retype(ctx, t, *old, c) }); err != nil {
				return fmt.Errorf("widen column %q from %s to %s: %w", c.Name, old.SQL, c.SQL, err)
			}
			*old = c
		}
	}
	return nil
}

// typeEmptyColumns gives a text column that has only ever held NULL the type of its field. It was
// text for want of a value, and nulls teach nothing. t is the table as it is, and may be nil.
func (s *stream) typeEmptyColumns(ctx context.Context, t *Table) error {
	if t == nil || t.Unusable != "" || s.swaps() {
		return nil
	}
	for i, field := range s.Columns {
		have, want := t.Column(s.columns[i].Name), s.wanted(field)
		isText := have != nil && !have.Unmanaged && have.Type.Kind == protocol.KindString
		if !isText || !field.Type.Learnt || field.Type.Unknown || want.Type.Kind == protocol.KindString {
			continue
		}
		empty, err := s.hasOnlyNulls(ctx, t, have.Name)
		if err != nil {
			return err
		}
		planned := *s.table
		planned.Columns = slices.Clone(planned.Columns)
		*planned.Column(want.Name) = want
		if empty && s.w.CheckChange(ctx, t, &planned) == nil { // else a view or a constraint of the user's keeps it text
			s.table.Columns, s.columns[i] = planned.Columns, want
		}
	}
	return nil
}

func (s *stream) hasOnlyNulls(ctx context.Context, table *Table, column string) (bool, error) {
	for _, t := range []*Table{table, s.replacement, s.incoming} {
		if t == nil || t.Column(column) == nil {
			continue
		}
		rows, err := s.w.Query(ctx, fmt.Sprintf("SELECT 1 FROM %s WHERE %s IS NOT NULL LIMIT 1", s.w.tr.Ref(t.Name), s.w.tr.Quote(column)))
		if err != nil || len(rows) > 0 {
			return false, err
		}
	}
	return true, nil
}
