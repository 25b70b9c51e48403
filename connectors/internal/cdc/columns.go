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
	// IsInDoubt says that the log does not show which column it is.
	IsInDoubt bool
}

// FieldsOf returns the field for each logged column, or "" for one that is not sent.
//
// That is its present name, unless its old name has gone to a column that these rows lack.
// A dropped column keeps its name too, if the runner has asked for it. A column that has taken that name then has its old one.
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
	for i, c := range columns {
		old := s.oldField(c)
		if fields[i] == "" && old != "" && s.KeepsEachChange() && s.vacate(old, fields, columns) {
			fields[i] = old
		}
	}
	return fields
}

// Displaced returns the logged names of the dropped columns whose fields have gone to new ones. fields is from [Stream.FieldsOf].
func Displaced(columns []Logged, fields []string) (names []string) {
	for i, c := range columns {
		hasLostItsField := c.Present == "" && fields[i] == "" && c.SentAs != "" && slices.Contains(fields, c.SentAs)
		if hasLostItsField && !c.MayBeHidden && !c.IsInDoubt && !slices.Contains(fields, c.Name) {
			names = append(names, c.Name)
		}
	}
	return names
}

// KeepsEachChange reports whether the stream is an appended log or a history.
func (s *Stream) KeepsEachChange() bool { return s.Request.Versions || !s.Request.Dedup }

// vacate frees a field, if the column that has it can go back to the field in which earlier reads sent it.
func (s *Stream) vacate(field string, fields []string, columns []Logged) bool {
	i := slices.Index(fields, field)
	if i < 0 {
		return true
	}
	former := columns[i].SentAs
	hasFormerField := former != field && (s.IsDropped(former) || s.IsSelected(s.PlaceOf(former)))
	if !hasFormerField || s.Hides(field) || slices.Contains(s.KeyPlaces, s.PlaceOf(field)) {
		return false
	}
	fields[i] = ""
	if !s.vacate(former, fields, columns) {
		fields[i] = field
		return false
	}
	fields[i] = former
	return true
}

// replacesLater reports whether a new column is yet to take the name of another, which these rows still have.
func replacesLater(c Logged, columns []Logged) bool {
	isReplaced := func(other Logged) bool { return other.Present == "" && other.Name == c.Present }
	return c.SentAs == "" && c.Name != c.Present && slices.ContainsFunc(columns, isReplaced)
}

// oldField returns the field that has one of the column's former names, or "" if there is none that may get its values.
func (s *Stream) oldField(c Logged) string {
	switch {
	case c.Present == c.Name:
		return c.Name
	case c.Present != "" && s.Hides(c.Present) && !s.Hides(c.Name):
		return ""
	case c.Present == "" && c.MayBeHidden:
		if s.PlaceOf(c.Name) >= 0 && s.Hides(c.Name) {
			return c.Name
		}
	case c.Present == "" && s.IsDropped(c.SentAs):
		return c.SentAs
	case s.PlaceOf(c.Name) >= 0:
		return c.Name
	case c.Present == "" && s.KeepsEachChange() && s.PlaceOf(c.SentAs) >= 0:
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
