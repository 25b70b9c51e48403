package sqlite

import (
	"fmt"
	"math"
	"strconv"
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
	WHEN abs(%[1]s + 0.0) >= 1e17 THEN strftime(%[2]s, %[1]s / 1e9, 'unixepoch')
	WHEN abs(%[1]s + 0.0) >= 1e14 THEN strftime(%[2]s, %[1]s / 1e6, 'unixepoch')
	WHEN abs(%[1]s + 0.0) >= 1e11 THEN strftime(%[2]s, %[1]s / 1e3, 'unixepoch')
	ELSE strftime(%[2]s, %[1]s, 'auto') END, +%[1]s)`

// greatestOffset is the furthest from UTC that SQLite takes a zone to be.
const greatestOffset = 15 * time.Hour

func asTime(value string) string { return fmt.Sprintf(asTimeSQL, value, `'%Y-%m-%d %H:%M:%f'`) }

const (
	// julianEpoch is the Julian day at which Unix time starts.
	julianEpoch = 2440587.5
	// A Julian day is read from the year 1 to the year 9999.
	firstJulianDay, lastJulianDay = 1721425.5, 5373484.5
	// A smaller Unix time than that of March 1973 may as well be a count of something else, or a date like 20240701.
	leastUnixTime = 1e8
)

// timeOfNumber reads a number as [asTimeSQL] does, unless its size leaves its meaning in doubt.
func timeOfNumber(digits string) (time.Time, bool) {
	number, err := strconv.ParseFloat(digits, 64)
	whole, wholeErr := strconv.ParseInt(digits, 10, 64)
	size := math.Abs(number)
	switch {
	case err != nil || size >= math.MaxInt64:
		return time.Time{}, false
	case number == 0:
		return time.Unix(0, 0), true
	case number >= firstJulianDay && number < lastJulianDay: // a float has no finer digits for it
		return time.UnixMilli(int64(math.Round((number - julianEpoch) * 86400e3))), true
	case size < leastUnixTime || isPackedTime(digits):
		return time.Time{}, false
	}
	unit := unitOfUnixTime(size)
	if wholeErr != nil {
		microseconds := number * float64(unit) / float64(time.Microsecond)
		return time.UnixMicro(int64(math.Round(microseconds))), true
	}
	perSecond := int64(time.Second / unit)
	return time.Unix(whole/perSecond, whole%perSecond*int64(unit)), true
}

func unitOfUnixTime(size float64) time.Duration {
	switch {
	case size >= 1e17:
		return time.Nanosecond
	case size >= 1e14:
		return time.Microsecond
	case size >= 1e11:
		return time.Millisecond
	}
	return time.Second
}

// isPackedTime reports whether digits may be a time like 20240701120000, which as milliseconds would be centuries ahead.
func isPackedTime(digits string) bool {
	_, err := time.Parse("20060102150405", digits)
	return err == nil
}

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
