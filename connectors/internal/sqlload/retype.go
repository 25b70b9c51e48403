package sqlload

import (
	"context"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

// A Retyping gives one column another type.
type Retyping struct {
	From, To Column
	// Zoned says that the column's timestamps have zones, though it keeps them in UTC with none.
	Zoned bool
	// Notes reads and writes what a row's [MetaColumn] says of the column's value.
	Notes FieldNotes
}

// describeChanges lists them for an error.
func describeChanges(changes []Retyping) string {
	return join(changes, ", ", func(c Retyping) string {
		return fmt.Sprintf("column %q from %s to %s", c.From.Name, c.From.SQL, c.To.SQL)
	})
}

// retypings returns the changes that give t's columns the types of the planned ones.
func (s *stream) retypings(t *Table, planned []Column) (changes []Retyping) {
	for _, to := range planned {
		from := t.Column(to.Name)
		if from == nil || from.SQL == to.SQL {
			continue
		}
		notes := FieldNotes{field: s.fieldOf(to.Name), key: s.Key}
		changes = append(changes, Retyping{From: *from, To: to, Zoned: slices.Contains(s.entry.Zoned, to.Name), Notes: notes})
	}
	return changes
}

// fieldOf undoes [stream.columnOf].
func (s *stream) fieldOf(column string) string {
	for field, name := range s.entry.Renamed {
		if name == column {
			return field
		}
	}
	return column
}

// noteZones records the columns that hold zoned timestamps with no zone. A column that
// gets another kind stays listed, since its values may be still to convert.
func (s *stream) noteZones() {
	zoned := slices.Clone(s.entry.Zoned)
	for i, field := range s.Columns {
		name := s.columns[i].Name
		switch {
		case field.Type.Kind == protocol.KindTimestamp:
			zoned = slices.DeleteFunc(zoned, func(other string) bool { return other == name })
		case readingOf(s.wanted(field).Type, field.Type).inUTC && !slices.Contains(zoned, name):
			zoned = append(zoned, name)
		}
	}
	s.entry.Zoned = zoned
}

// with returns a copy of the table that has been through the changes.
func (t *Table) with(changes []Retyping) *Table {
	changed := *t
	changed.Columns = slices.Clone(t.Columns)
	for _, c := range changes {
		*changed.Column(c.To.Name) = c.To
	}
	return &changed
}

// changeColumns adds to t the planned columns that it lacks, and gives the others their types.
func (s *stream) changeColumns(ctx context.Context, t *Table, planned []Column) error {
	w := s.w
	t.Columns = slices.Clone(t.Columns)
	for _, c := range planned {
		if t.Column(c.Name) != nil {
			continue
		}
		err := w.alter(ctx, func() error {
			return w.exec(ctx, "ALTER TABLE "+w.tr.Ref(t.Name)+" ADD COLUMN "+w.tr.Quote(c.Name)+" "+c.SQL)
		})
		if err != nil {
			return err
		}
		t.Columns = append(t.Columns, c)
	}
	changes := s.retypings(t, planned)
	if err := s.admitKeysToBeRounded(ctx, t, changes); err != nil {
		return err
	}
	return w.retype(ctx, t, changes, w.Retype)
}

// retype makes the changes by a method of the dialect, and then in t.
func (s *session) retype(ctx context.Context, t *Table, changes []Retyping, method func(context.Context, *Table, []Retyping) error) error {
	if len(changes) == 0 {
		return nil
	}
	if err := s.alter(ctx, func() error { return method(ctx, t, changes) }); err != nil {
		return fmt.Errorf("change %s: %w", describeChanges(changes), err)
	}
	t.Columns = t.with(changes).Columns
	return nil
}

// reviseTypes finds the columns that are not to be widened, but to get another type.
// t is the table as it is, and may be nil.
func (s *stream) reviseTypes(ctx context.Context, t *Table) error {
	if t == nil || t.Unusable != "" || s.swaps() {
		return nil
	}
	revise := s.reviseLearntType
	if s.Replace {
		revise = s.reviseRefilledType
	}
	for i, field := range s.Columns {
		have := t.Column(s.columns[i].Name)
		if have == nil || have.Unmanaged || field.Type.Unknown {
			continue
		}
		if err := revise(ctx, t, i); err != nil {
			return err
		}
	}
	return nil
}

// reviseLearntType corrects a column of text or JSON, which may have been chosen for want of a
// value. If it has only held NULL, it gets its field's type. Otherwise JSON becomes text if the
// field's values are strings, so that they have no quotes.
func (s *stream) reviseLearntType(ctx context.Context, t *Table, i int) error {
	field := s.Columns[i]
	have, want := *t.Column(s.columns[i].Name), s.wanted(field)
	isJSON := have.Type.Kind == protocol.KindJSON && have.Type.Length == 0
	isText := have.Type.Kind == protocol.KindString
	if !field.Type.Learnt || !isJSON && !isText || have.Type.Kind == want.Type.Kind {
		return nil
	}
	empty, err := s.hasOnlyNulls(ctx, t, have.Name)
	switch {
	case err != nil:
		return err
	case empty:
	case isJSON && infer.IsText(field.Type.Kind):
		want = s.w.namedColumn(have.Name, anyText, s.keyParts(have.Name))
	default:
		return nil
	}
	planned := s.table.with([]Retyping{{To: want}})
	if s.w.CheckChange(ctx, t, planned) == nil { // else a view of the user's keeps it as it is
		s.table.Columns, s.columns[i] = planned.Columns, want
	}
	return nil
}

func (s *stream) hasOnlyNulls(ctx context.Context, table *Table, column string) (bool, error) {
	tables := slices.DeleteFunc([]*Table{table, s.incoming}, func(t *Table) bool { return t == nil || t.Column(column) == nil })
	found, err := s.w.anyRow(ctx, tables, s.w.tr.Quote(column)+" IS NOT NULL")
	return !found, err
}
