package sqlload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
)

// In mode history a table has each version of a row, with the span in which it held. A span includes its start and
// not its end, and is at least a microsecond long. An index on the key and the end finds a key's current version.
//
//	history_table.go      the table, and how one that was loaded in another mode becomes a history
//	history_times.go      when each record took effect
//	history_compare.go    whether a record is a new version
//	history_json.go       the same, for JSON that is stored as text
//	history_record.go     what the ledger remembers for that
//	history_unchanged.go  the values that a log leaves out
//	history_apply.go      the steps of a commit
//	history_changes.go    the statements that add and close versions

var bigInteger = protocol.Type{Kind: protocol.KindInteger, Bits: 64}

// A versionRoute is what a history adds to a [route].
type versionRoute struct {
	// changes has a row for each incoming one that changes the table; see [group.findChanges].
	changes *Table
	clock   logClock
	moved   movedKeys
	// mentioned says, by field, that some record has had it.
	mentioned []bool
	// replacedHistory is the entry's record once the replacement has taken the table's place.
	replacedHistory historyRecord
}

// layOutSpans fills s.spans, and gives the table those columns.
func (s *stream) layOutSpans() {
	if !s.Versions {
		return
	}
	s.spans = nil
	for _, name := range []string{validFrom, validTo} {
		c := s.w.namedColumn(name, protocol.Type{Kind: protocol.KindTimestampTZ}, 0)
		if s.table.Column(name) == nil {
			s.table.Columns = append(s.table.Columns, c)
		}
		s.spans = append(s.spans, c)
	}
}

// filled returns the table's columns that the load gives values.
func (s *stream) filled() []Column { return slices.Concat(s.columns, s.spans) }

// indexed returns the columns of the key that a load makes.
func (s *stream) indexed() []string {
	if s.Versions {
		return append(slices.Clip(s.key), validTo)
	}
	return s.key
}

func (s *stream) keyColumns() []Column {
	return slices.DeleteFunc(slices.Clone(s.columns), func(c Column) bool { return !slices.Contains(s.key, c.Name) })
}

// indexVersions gives a table the index that finds current versions, unless it has it.
func (s *stream) indexVersions(ctx context.Context, t *Table) error {
	if t.key(s.indexed()) != nil {
		return nil
	}
	return s.addKey(ctx, t, KeyIndex)
}

// whereCurrent returns a WHERE clause for the current rows of the table that was found, or "" if all count.
func (s *stream) whereCurrent() string {
	if !s.Versions || s.found.Column(validTo) == nil {
		return ""
	}
	return " WHERE " + validTo + " IS NULL"
}

// checkRoomForVersions refuses a table that the user has built so that it cannot hold a history.
func (s *stream) checkRoomForVersions() error {
	if !s.Versions || s.swaps() {
		return nil
	}
	for _, want := range s.spans {
		if have := s.table.Column(want.Name); have.SQL != want.SQL {
			return protocol.CodeTableInTheWay.Refusef("column %q of table %q has type %s, and mode history needs %s", have.Name, s.table.Name, have.SQL, want.SQL).
				WithHint("rename that column, or give it that type")
		}
	}
	fields := &Table{Columns: s.columns}
	isOther := func(name string) bool { return fields.Column(name) == nil }
	for _, k := range s.found.Keys {
		if !k.ours && k.Kind >= KeyUnique && k.Columns != nil && !slices.ContainsFunc(k.Columns, isOther) {
			return protocol.CodeTableInTheWay.Refusef("table %q has a unique key of its own on (%s), which leaves no room for a second version of a row", s.table.Name, strings.Join(k.Columns, ", ")).
				WithHint(`drop that key, or write to another name with "as"`)
		}
	}
	return nil
}

// checkSpans refuses to add to a history in another mode, and to make one of rows that repeat their key.
func (s *stream) checkSpans(ctx context.Context) error {
	record := s.entry.History
	switch {
	case s.found == nil, s.Replace, s.Versions && slices.Equal(record.Key, s.key):
		return nil
	case s.Versions:
		repeated, err := s.oldVersions(ctx)
		if err != nil || repeated == 0 {
			return err
		}
		return s.refuseToMix("has %s beyond the first of each key (%s), and nothing says when each of them held",
			plural.Count(repeated, "row"), strings.Join(s.key, ", "))
	case s.found.Column(validFrom) == nil, s.owned && record.Columns == nil:
		return nil
	}
	hasVersions, err := s.w.anyRow(ctx, []*Table{s.found}, validFrom+" IS NOT NULL")
	if err != nil || !hasVersions {
		return err
	}
	return s.refuseToMix("has the history of its rows, which only mode history keeps")
}

func (s *stream) refuseToMix(format string, args ...any) error {
	erase := "--refresh --discard-history"
	if !s.owned {
		erase += " --adopt"
	}
	return protocol.CodeHistoryAtRisk.Refusef("table %q %s", s.table.Name, fmt.Sprintf(format, args...)).
		WithHint(`write to another name with "as" and add --refresh, which leaves the table as it is; or erase its rows with %s`, erase)
}

// startSpans makes first versions of the rows that have no span, as those of an upsert.
// Each begins at its own time if it has one, and one that is marked as deleted ends then.
func (v *versioner) startSpans(ctx context.Context) error {
	start, end := v.now, "NULL"
	if i := v.timeField(); i >= 0 {
		start = v.pastOrNow(v.columns[i])
	}
	if c := v.table.Column(v.columnOf(protocol.FieldCDCDeletedAt)); c != nil {
		isDeleted, deletedAt := v.tr.Quote(c.Name)+" IS NOT NULL", v.pastOrNow(*c)
		start = fmt.Sprintf("CASE WHEN %s AND %s <= %s THEN %[2]s - 1 ELSE %[3]s END", isDeleted, deletedAt, start)
		end = fmt.Sprintf("CASE WHEN %s THEN %s END", isDeleted, v.instant(deletedAt))
	}
	return v.w.exec(ctx, fmt.Sprintf("UPDATE %s SET %s = %s, %s = %s WHERE %[2]s IS NULL", v.target, validFrom, v.instant(start), validTo, end))
}

// pastOrNow returns the microseconds of a column if it holds a timestamp that can start a span, and otherwise the present.
func (v *versioner) pastOrNow(c Column) string {
	if c.Type.Kind != protocol.KindTimestamp && c.Type.Kind != protocol.KindTimestampTZ {
		return v.now
	}
	name := v.tr.Quote(c.Name)
	return fmt.Sprintf("CASE WHEN %s BETWEEN %s AND %s THEN %s ELSE %s END", name, v.instant("1"), v.instant(v.now), v.micros(name), v.now)
}
