package sqlite

import (
	"fmt"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

// asTimeSQL spells a time in UTC with milliseconds, and leaves any other value as it is. A number is a Julian day or
// Unix time, whose size gives its unit. Of a text that SQLite cannot read whole, the date and the clock count.
const asTimeSQL = `coalesce(CASE
	WHEN typeof(%[1]s) = 'text' THEN CASE WHEN %[1]s GLOB '[0-9][0-9][0-9][0-9]-*'
		THEN coalesce(strftime(%[2]s, %[1]s), strftime(%[2]s, substr(%[1]s, 1, 19))) END
	WHEN typeof(%[1]s) = 'blob' THEN NULL
	WHEN %[1]s >= 1e17 THEN strftime(%[2]s, %[1]s / 1e9, 'unixepoch')
	WHEN %[1]s >= 1e14 THEN strftime(%[2]s, %[1]s / 1e6, 'unixepoch')
	WHEN %[1]s >= 1e11 THEN strftime(%[2]s, %[1]s / 1e3, 'unixepoch')
	ELSE strftime(%[2]s, %[1]s, 'auto') END, +%[1]s)`

// greatestOffset is the furthest from UTC that SQLite takes a zone to be.
const greatestOffset = 15 * time.Hour

func asTime(value string) string { return fmt.Sprintf(asTimeSQL, value, `'%Y-%m-%d %H:%M:%f'`) }

// timeColumn returns the [sqlread.Column.AsTime] of a column. SQLite itself would sort all numbers
// before all text, and text by its spelling.
func timeColumn(of sqlread.Column) *sqlread.Column {
	c := &sqlread.Column{SQL: asTime(of.SQL), Encode: encodeAsStored}
	c.Name, c.Type.Kind = of.Name, protocol.KindTimestamp
	if of.Type.Kind == protocol.KindDate {
		c.Type.Kind = protocol.KindDate
	}
	c.Literal = func(v []byte) string { return asTime("(" + taggedLiteral(v) + ")") }
	c.Compare = func(operator, typed string) string {
		return c.SQL + " " + operator + " " + c.Literal([]byte(string(tagText)+typed))
	}
	// The text of a later time starts with no earlier date than this one has in the westernmost zone. Numbers sort before all text.
	c.Narrow = func(v []byte) string {
		if len(v) == 0 || v[0] != tagText {
			return of.SQL + " IS NOT NULL"
		}
		m, isTime := sqlread.ParseTime(v[1:])
		if !isTime {
			return of.SQL + " IS NOT NULL"
		}
		return fmt.Sprintf("(%s >= '%s' OR %[1]s < '')", of.SQL, m.Time().Add(-greatestOffset).Format(time.DateOnly))
	}
	return c
}
