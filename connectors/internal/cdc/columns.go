package cdc

import (
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/internal/colname"
)

// A record has the columns that its table has now, though the log may have the row from before an ALTER.
// This file decides which field gets each logged value.

// A Logged is a column of some rows in the log.
type Logged struct {
	// Name is the one that it had then.
	Name string
	// SentAs is the name under which earlier reads sent it, if they did.
	SentAs string
	// Present is the name that it has now. It is empty if the column has been dropped.
	Present string
	// MayBeHidden says that it may be one whose values were hashed or left out.
	MayBeHidden bool
}

// FieldsOf returns the field for each logged column, or "" for one that is not sent.
//
// That is its present name, unless its old name has gone to a column that these rows lack.
// A dropped column keeps its name too, if the runner has asked for it.
func (s *Stream) FieldsOf(columns []Logged) []string {
	fields := make([]string, len(columns))
	for i, c := range columns {
		if !replacesLater(c, columns) {
			fields[i] = c.Present
		}
	}
	for hasChanged := true; hasChanged; {
		hasChanged = false
		for i, c := range columns {
			if old := s.oldField(c); old != "" && old != fields[i] && !slices.Contains(fields, old) {
				fields[i], hasChanged = old, true
			}
		}
	}
	return fields
}

// replacesLater reports whether a new column is yet to take the name of another, which these rows still have.
func replacesLater(c Logged, columns []Logged) bool {
	isReplaced := func(other Logged) bool { return other.Present == "" && other.Name == c.Present }
	return c.SentAs == "" && c.Name != c.Present && slices.ContainsFunc(columns, isReplaced)
}

// oldField returns the field that has one of the column's former names, or "" if there is none that may get its values.
func (s *Stream) oldField(c Logged) string {
	_, isWanted := s.Request.Dropped[c.SentAs]
	keepsEachChange := s.Request.Versions || !s.Request.Dedup
	switch {
	case c.Present == c.Name:
		return c.Name
	case c.Present != "" && s.Hides(c.Present) && !s.Hides(c.Name):
		return ""
	case c.Present == "" && c.MayBeHidden:
		if s.PlaceOf(c.Name) >= 0 && s.Hides(c.Name) {
			return c.Name
		}
	case c.Present == "" && isWanted:
		return c.SentAs
	case s.PlaceOf(c.Name) >= 0:
		return c.Name
	case c.Present == "" && keepsEachChange && s.PlaceOf(c.SentAs) >= 0:
		return c.SentAs
	}
	return ""
}

// Hides reports whether the values of a present column do not arrive as they are.
func (s *Stream) Hides(name string) bool {
	isName := func(hashed string) bool { return colname.Same(hashed, name) }
	protection := s.Request.Protection
	return !s.IsSelected(s.PlaceOf(name)) || slices.ContainsFunc(protection.Hashed, isName) || protection.Inner[name] != nil
}

// PlaceOf returns -1 if the table has no column of that name now.
func (s *Stream) PlaceOf(name string) int {
	return slices.IndexFunc(s.columns, func(c sqlread.Column) bool { return c.Name == name })
}

// IsDropped reports whether a field is that of a dropped column. In a row, such fields follow those that have a place.
func (s *Stream) IsDropped(field string) bool {
	_, isDropped := s.Request.Dropped[field]
	return isDropped
}
