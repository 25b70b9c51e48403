package sqlload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// This file replaces the rows of a table that cannot be swapped for a new one.
//
// A column whose field has another kind takes that kind, as it would in a swap. The new rows gather
// in the new types. Where a transaction can change a table, the column follows while the table is
// empty. Elsewhere it is widened to hold both before the load, and narrowed after the commit.

// sameKind reports whether two types differ only in their sizes.
func sameKind(a, b protocol.Type) bool {
	if a.Elem != nil && b.Elem != nil {
		return sameKind(*a.Elem, *b.Elem)
	}
	return a.Kind == b.Kind && a.Native == b.Native
}

// reviseRefilledType gives a field's column the field's kind, unless something of the user's needs the old one.
func (s *stream) reviseRefilledType(ctx context.Context, t *Table, i int) error {
	w := s.w
	have, want := *t.Column(s.columns[i].Name), s.wanted(s.Columns[i])
	if sameKind(have.Type, want.Type) {
		return nil
	}
	changes := append(s.retypings(s.table, s.columns), Retyping{From: have, To: want})
	allowed, err := w.canRetypeEmpty(ctx, t, changes)
	if err != nil || !allowed {
		return err
	}
	s.columns[i] = want
	meanwhile := have
	if !w.tr.TransactionalDDL {
		meanwhile = w.widened(have, want, max(s.keyParts(have.Name), t.indexParts(have.Name, want)))
	}
	*s.table.Column(have.Name) = meanwhile
	return nil
}

// indexParts returns the size of the largest index that the column is in, which bounds its
// width as a key does. It is 0 if the values that are wanted have no bound.
func (t *Table) indexParts(column string, want Column) (parts int) {
	for _, k := range t.Keys {
		if want.Type != anyText && slices.Contains(k.Columns, column) {
			parts = max(parts, len(k.Columns))
		}
	}
	return parts
}

func (s *session) canRetypeEmpty(ctx context.Context, t *Table, changes []Retyping) (bool, error) {
	if retyper, ok := s.Dialect.(EmptyRetyper); ok {
		return retyper.CanRetypeEmpty(ctx, t, changes)
	}
	return s.CheckChange(ctx, t, t.with(changes)) == nil, nil
}

// refill replaces the table's rows. Unlike TRUNCATE, that lets readers go on seeing the old ones.
func (s *stream) refill(ctx context.Context) error {
	w := s.w
	changes := s.retypings(s.table, s.columns)
	reconciler, reconciles := w.Dialect.(Reconciler)
	if reconciles && len(changes) == 0 && s.table.unique(s.key) && s.replacement.unique(s.key) && len(s.kept()) == 0 {
		return reconciler.Reconcile(ctx, s.table, s.replacement, s.key)
	}
	if err := w.exec(ctx, "DELETE FROM "+w.tr.Ref(s.table.Name)); err != nil {
		return err
	}
	if !w.tr.TransactionalDDL {
		return s.copyWidened(ctx)
	}
	method := w.Retype
	if retyper, ok := w.Dialect.(EmptyRetyper); ok {
		method = retyper.RetypeEmpty
	}
	if err := w.retype(ctx, s.table, changes, method); err != nil {
		return err
	}
	return s.copyRows(ctx, s.replacement, s.table)
}

// copyWidened copies the replacement's rows into columns that may be wider.
func (s *stream) copyWidened(ctx context.Context) error {
	tr := s.w.tr
	names := Names(s.filled())
	values := make([]string, len(names))
	for i, name := range names {
		values[i] = tr.Quote(name)
	}
	for _, c := range s.retypings(s.replacement, s.table.Columns) {
		values[slices.Index(names, c.From.Name)] = tr.Widened(c)
	}
	return s.w.exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s",
		tr.Ref(s.table.Name), tr.List(names), strings.Join(values, ", "), tr.Ref(s.replacement.Name)))
}

// narrow gives the columns the types that they had in the replacement, which all rows now fit.
// The rows are committed, so a column that must stay wider is no failure.
func (s *stream) narrow(ctx context.Context) error {
	for _, c := range s.retypings(s.table, s.columns) {
		err := s.w.retype(ctx, s.table, []Retyping{c}, s.w.Retype)
		if err == nil {
			continue
		}
		if !s.w.ofOneTable(err) {
			return err
		}
		s.notify(ctx, protocol.NoticeWarning, "table %q has all its rows, but the server would not %v", s.table.Name, err)
	}
	return nil
}
