package sqlload

import (
	"context"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// place describes the table that was found.
func (s *stream) place() keeper.Place {
	p := keeper.Place{Label: fmt.Sprintf("table %q", s.table.Name), Exists: s.found != nil}
	if e := s.w.ledger.entryOf(s.found); e != nil {
		p.Owner = e.owner()
	}
	return p
}

// checkOwner refuses a table that the stream neither owns nor may adopt.
func (s *stream) checkOwner() error { return s.place().Admit(s.w.load.Connection, s.Target) }

// obstacle says why the planned stream cannot be written, whatever the user allows.
func (s *stream) obstacle(ctx context.Context, p placement) error {
	if err := s.checkPlacement(p); err != nil || s.found == nil {
		return err
	}
	if err := s.checkFit(); err != nil {
		return err
	}
	if !s.owned { // the runner knows the mode of the stream's own table, and offers the ways on
		if err := s.checkSpans(ctx); err != nil {
			return err
		}
	}
	return s.checkChange(ctx)
}

func (s *stream) checkFit() error {
	if s.found.Unusable != "" {
		return protocol.CodeTableInTheWay.Refusef("stream %q cannot be written to %q, which %s", s.ID, s.found.Name, s.found.Unusable).
			WithHint(`write to another name with "as"`)
	}
	if s.method == byRefill && s.found.Cascade != "" {
		return protocol.CodeTableInTheWay.Refusef("replacing the rows of table %q would change the rows of %q, whose foreign key cascades", s.table.Name, s.found.Cascade).
			WithHint(`make that foreign key ON DELETE NO ACTION, or write to another name with "as"`)
	}
	for _, name := range s.key {
		if s.Dedup && s.table.Column(name).Folds {
			return protocol.CodeTableInTheWay.Refusef("column %q of table %q takes different keys, such as a and A, for the same", name, s.table.Name).
				WithHint("give the column a binary collation")
		}
	}
	return s.checkRoomForVersions()
}

// checkChange asks the dialect whether the table that was found can become the planned one.
func (s *stream) checkChange(ctx context.Context) error {
	planned := *s.table
	planned.Keys = slices.DeleteFunc(slices.Clone(planned.Keys), func(k Key) bool { return k.ours && !sameSet(k.Columns, s.indexed()) })
	if s.swaps() || len(planned.Keys) == len(s.found.Keys) && len(s.found.Retyped(&planned)) == 0 {
		return nil
	}
	return s.w.CheckChange(ctx, s.found, &planned)
}

// Retyped returns the table's columns that have another type in the planned one.
func (t *Table) Retyped(planned *Table) []Column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(c Column) bool { return planned.Column(c.Name).SQL == c.SQL })
}
