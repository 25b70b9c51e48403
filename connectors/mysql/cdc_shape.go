package mysql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
)

// A shape is how a table was declared at a position of the log.
type shape struct {
	// Columns are in their order.
	Columns []loggedColumn `json:"columns"`
	// Charset is the table's default one, if that is known.
	Charset string `json:"charset,omitempty"`
}

func (s *shape) clone() *shape { return &shape{slices.Clone(s.Columns), s.Charset} }

// alter makes the changes of one ALTER TABLE, and reports whether the table had all columns that they name.
// Like the server, it first makes those that leave a column in its place.
func (s *shape) alter(statement sqltext.Statement, protects func(name string) bool) (fits bool) {
	old, changes := s.Columns, s.effective(statement.Changes)
	s.Columns, s.Charset = nil, cmp.Or(statement.Charset, s.Charset)
	changed := make([]loggedColumn, len(changes))
	for _, c := range old {
		if i := findChange(changes, c.Name); i >= 0 {
			c = s.declare(c.renamed(changes[i].To, protects), changes[i])
			changed[i] = c
		}
		if c.Name != "" {
			s.Columns = append(s.Columns, c)
		}
	}
	fits = true
	for i, change := range changes {
		switch {
		case change.From == "":
			s.place(s.declare(loggedColumn{Name: change.To, Nullable: true}, change), change)
		case findColumn(old, change.From) < 0:
			fits = false
		case change.IsFirst || change.After != "":
			s.Columns = slices.DeleteFunc(s.Columns, func(c loggedColumn) bool { return c.Name == change.To })
			s.place(changed[i], change)
		}
	}
	if statement.Converts {
		s.convert()
	}
	return fits
}

// effective leaves out the changes that IF EXISTS or IF NOT EXISTS has made do nothing.
func (s *shape) effective(changes []sqltext.ColumnChange) []sqltext.ColumnChange {
	return slices.DeleteFunc(slices.Clone(changes), func(change sqltext.ColumnChange) bool {
		if change.From == "" {
			return change.IsOptional && findColumn(s.Columns, change.To) >= 0
		}
		return change.IsOptional && findColumn(s.Columns, change.From) < 0
	})
}

// findChange returns the index of the change to the column that had a name, or -1.
func findChange(changes []sqltext.ColumnChange, name string) int {
	return slices.IndexFunc(changes, func(change sqltext.ColumnChange) bool { return strings.EqualFold(change.From, name) })
}

// declare returns a column with the type that a change gives it, if any.
func (s *shape) declare(c loggedColumn, change sqltext.ColumnChange) loggedColumn {
	if change.Type != "" {
		c.Declared, c.DeclaredCharset = change.Type, s.charsetAfter(change)
	}
	return c
}

// place puts a column where the change says.
func (s *shape) place(c loggedColumn, change sqltext.ColumnChange) {
	at := len(s.Columns)
	if change.IsFirst || change.After != "" {
		at = findColumn(s.Columns, change.After) + 1
	}
	s.Columns = slices.Insert(s.Columns, at, c)
}

// convert gives all text the table's character set.
func (s *shape) convert() {
	charset := s.Charset
	if !slices.Contains(charsets, charset) {
		charset = unknownCharset
	}
	for i := range s.Columns {
		switch c := &s.Columns[i]; {
		case c.DeclaredCharset != "" && c.DeclaredCharset != "binary":
			c.DeclaredCharset = charset
		case c.Declared == "" && c.Collation != "" && c.Collation != "binary":
			c.Collation = charset
		}
	}
}
