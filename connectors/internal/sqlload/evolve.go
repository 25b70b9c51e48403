package sqlload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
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
	s.encoder, s.witnesses = nil, nil
	s.clock.forgetKeys()   // they may get another type
	if s.state != noRows { // rows that wait for the commit may take the place of witnesses
		s.entry.Witnesses = nil
	}
	s.layOut(false)
	if err := s.reviseTypes(ctx, &current); err != nil {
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
	if err := s.changeColumns(ctx, &current, s.table.Columns); err != nil {
		return err
	}
	if err := s.declareFields(ctx, &Table{Columns: before}); err != nil {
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
		if err := s.changeColumns(ctx, t, planned); err != nil {
			return err
		}
	}
	if s.incoming == nil {
		return nil
	}
	if err := s.changeColumns(ctx, s.incoming, s.columns); err != nil || s.needs.keeps == nil {
		return err
	}
	// The new columns come before the last one, which has the notes.
	fields, added := width-1, len(s.columns)-width
	s.needs.keeps = slices.Insert(s.needs.keeps, fields, make([]bool, added)...)
	return s.w.exec(ctx, fmt.Sprintf("UPDATE %s SET %s = concat(substr(%[2]s, 1, %d), '%s', substr(%[2]s, %[5]d)) WHERE %[2]s IS NOT NULL",
		s.w.tr.Ref(s.incoming.Name), keepColumn, fields, strings.Repeat("0", added), fields+1))
}
