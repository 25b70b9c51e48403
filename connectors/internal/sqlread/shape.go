package sqlread

import (
	"context"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/sdk"
)

// A Shape is how a stream was defined when its state was saved. Comparing
// two shows what changes a stream's rows with no write to any of them.
type Shape struct {
	// Columns are the selected ones. Former has digests of the names of dropped ones, whose values the destination may still have.
	Columns []shapeColumn `json:"columns"`
	Former  []string      `json:"former,omitempty"`
	Created string        `json:"created,omitempty"`
	Labels  IDs           `json:"labels,omitempty"`
	Where   SQLDigest     `json:"where,omitzero"`
	Query   SQLDigest     `json:"query,omitzero"`
	View    SQLDigest     `json:"view,omitzero"`
	// Hidden says that View leaves out a definition which the user could not see.
	Hidden bool `json:"hidden,omitempty"`
}

type shapeColumn struct {
	Name string `json:"name"`
	// Type differs for another type, and for another column of the same name.
	Type string `json:"type"`
}

func shortDigest(parts ...any) string {
	return fmt.Sprintf("%08x", uint32(xxhash.Sum64String(fmt.Sprintln(parts...))))
}

// Shape returns the stream's present shape. saved is its last one, or nil.
func (r *Read) Shape(saved *Shape) *Shape {
	t := r.Table
	s := &Shape{Created: t.Created, Labels: t.Labels, Where: r.DigestSQL(r.Request.Where), Query: r.DigestSQL(t.Query), View: r.DigestSQL(t.View)}
	s.Hidden = t.Hidden != ""
	for _, c := range r.Selected() {
		native := c.Type.Native
		if c.Type.Length > 0 { // room for longer text changes no value
			native = ""
		}
		s.Columns = append(s.Columns, shapeColumn{c.Name, shortDigest(c.Type.Kind, native, c.Number)})
	}
	if saved != nil {
		for _, c := range saved.Columns {
			if !s.has(c.Name) {
				s.Former = append(s.Former, shortDigest(c.Name))
			}
		}
		s.Former = slices.Compact(slices.Sorted(slices.Values(append(s.Former, saved.Former...))))
	}
	return s
}

func (s *Shape) names() (names []string) {
	for _, c := range s.Columns {
		names = append(names, c.Name)
	}
	return names
}

func (s *Shape) has(name string) bool {
	return slices.ContainsFunc(s.Columns, func(c shapeColumn) bool { return c.Name == name })
}

// Keeps reports whether each of the named columns is in both shapes, and the same there.
func (s *Shape) Keeps(earlier *Shape, names []string) bool {
	return s.Labels.Contain(earlier.Labels) && !slices.ContainsFunc(names, func(name string) bool {
		return !slices.ContainsFunc(s.Columns, func(c shapeColumn) bool { return c.Name == name && slices.Contains(earlier.Columns, c) })
	})
}

// CheckShape reports whether the stream has changed so that all of it must be read again. It fails
// if the read cannot do that. saved is nil for a state of release 0.1.0.
func (r *Read) CheckShape(ctx context.Context, saved *Shape) (again bool, err error) {
	now := r.Shape(saved)
	if saved == nil {
		saved = now
	}
	query, where, view := r.CompareSQL(r.Table.Query, saved.Query), r.CompareSQL(r.Request.Where, saved.Where), r.CompareSQL(r.Table.View, saved.View)
	canRefilter := r.Mends() && r.Removes()
	switch {
	case query == Edited:
		return true, r.requery("its sql has changed")
	case query == KeyLost:
		return true, r.CannotCompare("sql")
	case where == Edited:
		return true, r.refilter(ctx, "its where has changed")
	case where == KeyLost && !canRefilter:
		return true, r.CannotCompare("where")
	case now.Hidden:
		return true, r.ReadAgain(ctx, r.Table.Hidden)
	case saved.Hidden:
		return true, r.ReadAgain(ctx, "a definition was hidden from its last run")
	case view == Edited:
		return true, r.ReadAgain(ctx, "a view or function that it uses was redefined")
	case view == KeyLost && !r.Mends():
		return true, r.CannotCompare("view")
	case where == KeyLost, view == KeyLost:
		return true, r.ReadAgain(ctx, KeyLostReason)
	case !r.Mends(): // its earlier rows are history, and stay as they were
		return false, nil
	}
	why, err := r.changedColumn(ctx, saved, now)
	switch {
	case why != "":
	case r.timeChangesValues():
		why = "its values depend on the clock"
	case now.Created != saved.Created:
		why = "the table was altered or replaced"
	case !now.Labels.Contain(saved.Labels):
		why = "a label of an enum was renamed, or a composite type was altered"
	}
	if why != "" && err == nil {
		sdk.Infof(ctx, "%s, so all rows are read again", why)
	}
	return why != "", err
}

// changedColumn describes a column whose values the loaded rows lack, or returns "".
func (r *Read) changedColumn(ctx context.Context, saved, now *Shape) (string, error) {
	for _, c := range now.Columns {
		isSame := slices.Contains(saved.Columns, c)
		switch {
		case isSame && !slices.Contains(r.Request.Fill, c.Name):
			continue
		case isSame:
			return fmt.Sprintf("column %q is new in the destination", c.Name), nil
		case saved.has(c.Name), slices.Contains(saved.Former, shortDigest(c.Name)):
			return fmt.Sprintf("column %q was altered or replaced", c.Name), nil
		}
		filled, err := r.Exists(ctx, "NOT "+enclose(r.Table.Column(c.Name).SQL+" IS NULL"))
		if filled || err != nil {
			return fmt.Sprintf("column %q is new", c.Name), err
		}
	}
	return "", nil
}
