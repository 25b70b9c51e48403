package sqlload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// This file writes the conditions under which an incoming row, s, is no new version.
//
// A change of the schema is no change of the rows. A column that has left the stream is not compared. A row
// that is read again may have a value for a new column, or another spelling in one that has become text.
// It then amends its current version, t, and the closed ones stay as they are.

// readPrefixes start the names of the fields in which a source says how it read a row.
var readPrefixes = []string{protocol.FieldCDCPrefix, "_ab_source_file_", "_sdc_"}

// singerDeletedAt has such a name, but outside a log it says something of the row.
const singerDeletedAt = "_sdc_deleted_at"

func describesRead(c Column) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(c.Name, prefix) }
	return c.Name != singerDeletedAt && slices.ContainsFunc(readPrefixes, hasPrefix)
}

// compared returns the fields' columns in which two versions of one key may differ.
func (v *versioner) compared() (columns []Column) {
	for i, c := range v.columns[:len(v.Columns)] {
		isOfLog := v.Logged && describesRead(c)
		// Where the cursor says that a row is as it was, it is the source that has dropped a field.
		isOmitted := v.Evolves && v.omits(i) && v.Cursor != "" && !v.Logged && !v.Backfill && !v.isWholeRead()
		if !slices.Contains(v.key, c.Name) && !isOfLog && !isOmitted && !v.isDropped(c) && !slices.Contains(v.record.Gone, c.Name) {
			columns = append(columns, c)
		}
	}
	return columns
}

func (v *versioner) identical(c Column, other string) string {
	name := v.tr.Quote(c.Name)
	return v.tr.Identical(c, other+"."+name, "s."+name)
}

// equals returns the condition that s has the values and the notes of the row with another alias.
func (v *versioner) equals(other string) string {
	conditions := []string{v.sameNotes(other)}
	for _, c := range v.compared() {
		conditions = append(conditions, v.identical(c, other))
	}
	for _, c := range v.columns {
		if v.isDropped(c) {
			conditions = append(conditions, fmt.Sprintf("(NOT %s OR %s)", hasOp("s", opBeforeDrop), v.identical(c, other)))
		}
	}
	return allOf(conditions)
}

// sameNotes compares the originals of flagged values. It cannot where the other row's notes are also on a column that has left the stream.
func (v *versioner) sameNotes(other string) string {
	same := v.identical(v.columns[len(v.Columns)], other)
	former := slices.Concat(Names(v.kept()), v.record.Gone)
	if len(former) == 0 || v.Backfill {
		return same
	}
	cannotTell := v.hasNoteOn(other, former)
	if unfilled := v.unfilled(); unfilled != nil {
		cannotTell += " AND NOT " + v.hasNoteOn("s", unfilled)
	}
	return "(" + same + " OR " + cannotTell + ")"
}

// hasNoteOn returns the condition that a row's notes have a change to one of the columns.
func (v *versioner) hasNoteOn(alias string, columns []string) string {
	found := join(columns, " OR ", func(column string) string {
		pattern := strings.Map(func(r rune) rune {
			if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' {
				return r
			}
			return '%' // which keeps the user's text out of the statement
		}, v.fieldOf(column))
		return fmt.Sprintf(`replace(concat(%s.%s, ''), ' ', '') LIKE '%%"field":"%s",%%'`, alias, MetaColumn, pattern)
	})
	return fmt.Sprintf("(%s.%s IS NOT NULL AND (%s))", alias, MetaColumn, found)
}

// unfilled returns the columns in which a current version may lack the value that it had at the source.
func (v *versioner) unfilled() []string {
	if v.Logged || v.Backfill || v.isWholeRead() {
		return v.record.Added
	}
	return v.record.Filling
}

// amendable returns the columns that an amendment sets, or nil if there can be none.
func (v *versioner) amendable() (columns []Column) {
	for _, c := range v.compared() {
		if describesRead(c) || slices.Contains(v.unfilled(), c.Name) || v.record.Respelt[c.Name] != "" {
			columns = append(columns, c)
		}
	}
	return columns
}

// amends returns the condition that s is its key's current version, read again.
func (v *versioner) amends() string {
	if v.amendable() == nil {
		return "1 = 0"
	}
	notes := v.sameNotes("t")
	if unfilled := v.unfilled(); unfilled != nil {
		notes = fmt.Sprintf("(%s OR %s AND NOT %s)", notes, v.hasNoteOn("s", unfilled), v.hasNoteOn("t", unfilled))
	}
	conditions := []string{notes}
	if v.Logged && !v.isWholeRead() && !v.Backfill { // whatever the log itself has is a change
		conditions = append(conditions, fmt.Sprintf("s.%s = '%s'", opColumn, opCopy))
	}
	for _, c := range v.compared() {
		if describesRead(c) {
			continue
		}
		name, ways := v.tr.Quote(c.Name), []string{v.identical(c, "t")}
		if slices.Contains(v.unfilled(), c.Name) {
			ways = append(ways, fmt.Sprintf("t.%s IS NULL AND NOT %s", name, v.hasNoteOn("t", []string{c.Name})))
		}
		if format := plainSpellings[v.record.Respelt[c.Name]]; format != "" {
			ways = append(ways, fmt.Sprintf(format, "t."+name)+" = "+fmt.Sprintf(format, "s."+name))
		}
		conditions = append(conditions, "("+strings.Join(ways, " OR ")+")")
	}
	return allOf(conditions)
}

// amendment returns the assignments that amend t. Its notes stay unless s has one on a new column.
func (v *versioner) amendment() string {
	assignments := join(v.amendable(), ", ", func(c Column) string {
		return fmt.Sprintf("%s%s = s.%[2]s", v.tr.UpdateQualifier, v.tr.Quote(c.Name))
	})
	if v.unfilled() == nil {
		return assignments
	}
	return fmt.Sprintf("%s, %s%s = CASE WHEN %s THEN s.%[3]s ELSE t.%[3]s END", assignments, v.tr.UpdateQualifier, MetaColumn, v.hasNoteOn("s", v.unfilled()))
}

// Formats for a text without what databases spell differently when they turn a value into one.
const (
	plainTimestamp = "substr(replace(%[1]s, 'T', ' '), 1, 19)"
	plainNumber    = "rtrim(replace(CASE WHEN %[1]s LIKE '%%.%%' THEN %[1]s ELSE concat(%[1]s, '.') END, '0', ' '))"
)

// plainSpellings is by the kind that the column had.
var plainSpellings = map[protocol.Kind]string{
	protocol.KindBoolean:     "CASE lower(%[1]s) WHEN '1' THEN 'true' WHEN '0' THEN 'false' ELSE lower(%[1]s) END",
	protocol.KindInteger:     plainNumber,
	protocol.KindDecimal:     plainNumber,
	protocol.KindFloat:       plainNumber,
	protocol.KindTimestamp:   plainTimestamp,
	protocol.KindTimestampTZ: plainTimestamp,
	protocol.KindTime:        "substr(%[1]s, 1, 8)",
	protocol.KindUUID:        "lower(%[1]s)",
	protocol.KindJSON:        "replace(%[1]s, ' ', '')",
}

// allOf joins conditions in groups, since SQLite limits the depth of an expression.
func allOf(conditions []string) string {
	const perGroup = 100
	groups := slices.Collect(slices.Chunk(conditions, perGroup))
	return join(groups, " AND ", func(group []string) string { return "(" + strings.Join(group, " AND ") + ")" })
}
