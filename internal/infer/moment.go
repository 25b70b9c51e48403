package infer

import (
	"bytes"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

const (
	dateLength = len(time.DateOnly)
	// nanoDigits is the most digits that may follow the second.
	nanoDigits = 9
	// hour is in seconds.
	hour = 60 * 60
)

// A Moment is a date or a timestamp as it was written.
type Moment struct {
	row.Moment
	// Kind is date, timestamp or timestamptz.
	Kind protocol.Kind
	// Canonical says that it was spelled as a record must spell its Kind.
	Canonical bool
}

// ParseMoment reads a date of ISO 8601, with the time and zone that may follow it.
//
// It takes fewer spellings than [row.ParseMoment], which is told that a text is a time. Here
// the spelling is the only evidence, so 2024-7-1 and 24:00 are not enough. It also takes AM and PM.
func ParseMoment(text []byte) (Moment, bool) {
	if len(text) < dateLength || text[4] != '-' || text[7] != '-' {
		return Moment{}, false
	}
	date, ok := row.ParseMoment(text[:dateLength])
	if !ok || date.HasZone {
		return Moment{}, false
	}
	return withTime(date.Midnight, text[dateLength:])
}

// MomentOn is [ParseMoment] for a date that was spelled in another way. rest is all that followed it.
func MomentOn(year, month, day int, rest []byte) (Moment, bool) {
	midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if year < 1 || month < 1 || month > 12 || midnight.Day() != day {
		return Moment{}, false
	}
	m, ok := withTime(midnight.Unix(), rest)
	m.Canonical = false
	return m, ok
}

// withTime reads all that follows a date, which may be nothing.
func withTime(midnight int64, rest []byte) (Moment, bool) {
	if len(rest) == 0 {
		return Moment{Moment: row.Moment{Midnight: midnight}, Kind: protocol.KindDate, Canonical: true}, true
	}
	separator, text := rest[0], rest[1:]
	clock := text[:clockLength(text)]
	suffix := text[len(clock):]
	_, fraction, _ := bytes.Cut(clock, []byte("."))
	if separator != 'T' && separator != ' ' || len(fraction) > nanoDigits {
		return Moment{}, false
	}

	m := Moment{Kind: protocol.KindTimestamp}
	var ok bool
	switch {
	case string(suffix) == " AM", string(suffix) == " PM":
		m.Moment, ok = parseTwelveHours(clock, suffix)
	case len(suffix) == 0, isUsualZone(suffix):
		m.Moment, ok = row.ParseTimeOfDay(text)
	}
	if !ok || m.Seconds == 24*hour {
		return Moment{}, false
	}
	m.Midnight = midnight
	if m.HasZone {
		m.Kind = protocol.KindTimestampTZ
	}
	isFullClock := len(clock) >= len(time.TimeOnly) && clock[2] == ':'
	isCanonicalZone := len(suffix) <= len("Z") || len(suffix) == len("+02:00")
	m.Canonical = separator == 'T' && isFullClock && isCanonicalZone
	return m, true
}

// clockLength returns how many digits, colons and points the text starts with.
func clockLength(text []byte) int {
	for i, c := range text {
		if c-'0' > 9 && c != ':' && c != '.' {
			return i
		}
	}
	return len(text)
}

// isUsualZone leaves the digits of an offset to be checked by the parser.
func isUsualZone(zone []byte) bool {
	if zone[0] == '+' || zone[0] == '-' {
		return len(zone) <= len("+02:00")
	}
	return string(zone) == "Z" || string(zone) == " UTC"
}

func parseTwelveHours(clock, half []byte) (row.Moment, bool) {
	m, ok := row.ParseTimeOfDay(clock)
	if !ok || m.Seconds < 1*hour || m.Seconds >= 13*hour {
		return m, false
	}
	m.Seconds %= 12 * hour
	if bytes.HasSuffix(half, []byte("PM")) {
		m.Seconds += 12 * hour
	}
	return m, true
}

// FitsMicros reports whether a database, which keeps microseconds, holds the moment exactly.
func (m *Moment) FitsMicros() bool { return m.Nanos%1000 == 0 }

// AppendTime appends t, which must be in UTC, as a JSON string of the kind.
func AppendTime(b []byte, t time.Time, kind protocol.Kind) []byte {
	b = append(b, '"')
	if kind == protocol.KindDate {
		return append(t.AppendFormat(b, time.DateOnly), '"')
	}
	b = t.AppendFormat(b, time.RFC3339Nano)
	if kind == protocol.KindTimestamp {
		b = b[:len(b)-len("Z")]
	}
	return append(b, '"')
}
