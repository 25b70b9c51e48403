package sqlread

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/colname"
)

// A Shape is how a stream was defined when its state was saved. Comparing
// two shows what changes a stream's rows with no write to any of them.
type Shape struct {
	// Columns are the selected ones. Former has digests of the names of dropped ones, whose values the destination may still have.
	Columns []shapeColumn `json:"columns"`
	Former  []string      `json:"former,omitempty"`
	Created string        `json:"created,omitempty"`
	Labels  IDs           `json:"labels,omitempty"`
	Where   sqlDigest     `json:"where,omitzero"`
	Query   sqlDigest     `json:"query,omitzero"`
	View    sqlDigest     `json:"view,omitzero"`
}

type shapeColumn struct {
	Name string `json:"name"`
	// Type differs for another type, and for another column of the same name.
	Type string `json:"type"`
}

// A sqlDigest stands for some SQL, whose literals may be values of a protected column.
type sqlDigest struct {
	// Outline leaves out the literals.
	Outline string `json:"outline"`
	// Whole is keyed if the SQL names a protected column, and empty if there is then no key.
	Whole string `json:"whole,omitempty"`
	KeyID string `json:"key_id,omitempty"`
}

func (d sqlDigest) differs(other sqlDigest) bool {
	sameScheme := d.KeyID == other.KeyID && d.Whole != "" && other.Whole != ""
	return d.Outline != other.Outline || sameScheme && d.Whole != other.Whole
}

var (
	literalPattern = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"[^"]*"|\$\w*\$(?s:.*)\$\w*\$|\b\d\w*`)
	// layoutPattern matches white space, and the quoted text in which that is more than layout.
	layoutPattern = regexp.MustCompile(`'[^']*'|"[^"]*"|--.*\n|\s+`)
)

func shortDigest(parts ...any) string {
	return fmt.Sprintf("%08x", uint32(xxhash.Sum64String(fmt.Sprintln(parts...))))
}

func (r *Read) digestSQL(sql string) sqlDigest {
	if sql == "" {
		return sqlDigest{}
	}
	sql = layoutPattern.ReplaceAllStringFunc(strings.TrimSpace(sql), func(match string) string {
		if strings.TrimSpace(match) == "" {
			return " "
		}
		return match
	})
	d := sqlDigest{Outline: shortDigest(literalPattern.ReplaceAllString(sql, "?"))}
	folded := colname.Fold(sql)
	namesProtected := slices.ContainsFunc(r.Table.Columns, func(c Column) bool {
		return Protected(r.Request, c.Name) && strings.Contains(folded, colname.Fold(c.Name))
	})
	if !namesProtected {
		d.Whole = shortDigest(sql)
		return d
	}
	keyed, err := seen.NewKeyedDigester(r.Request)
	if err == nil {
		d.Whole, d.KeyID = shortDigest(keyed.Seal(xxhash.Sum64String(sql))), keyed.KeyID
	}
	return d
}

// Shape returns the stream's present shape. saved is its last one, or nil.
func (r *Read) Shape(saved *Shape) *Shape {
	t := r.Table
	s := &Shape{Created: t.Created, Labels: t.Labels, Where: r.digestSQL(r.Request.Where), Query: r.digestSQL(t.Query), View: r.digestSQL(t.View)}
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
	switch {
	case now.Query.differs(saved.Query):
		return true, r.requery("its sql has changed")
	case now.Where.differs(saved.Where):
		return true, r.refilter(ctx, "its where has changed")
	case now.View.differs(saved.View):
		return true, r.ReadAgain(ctx, "the view was redefined")
	case !r.Mends(): // its earlier rows are history, and stay as they were
		return false, nil
	}
	why, err := r.changedColumn(ctx, saved, now)
	switch {
	case why != "":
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
