package row

import (
	"bytes"
	"math"
	"time"
)

// day is in seconds.
const day = 24 * 60 * 60

// A Moment is a date, a time of day or both, as a text gave it.
type Moment struct {
	// Midnight is the start of the date in UTC, in Unix seconds.
	Midnight int64
	Clock
	// Offset is the zone, in seconds east of UTC.
	Offset int32
	// HasClock and HasZone say that the text gave those.
	HasClock, HasZone bool
}

// A Clock is a time of day, from 00:00 to 24:00.
type Clock struct {
	Seconds, Nanos int32
	// Finer says that the text had digits beyond nanoseconds, which are lost.
	Finer bool
}

// Unix returns the moment in Unix seconds. One with no zone is taken to be in UTC.
func (m Moment) Unix() int64 { return m.Midnight + int64(m.Seconds-m.Offset) }

// Time returns the moment in UTC.
func (m Moment) Time() time.Time { return time.Unix(m.Unix(), int64(m.Nanos)).UTC() }

// ParseMoment reads an ISO 8601 date, which a time, a zone and " BC" may follow. It also
// takes what databases print: a space before the time or the zone, "UTC", and years of
// up to seven digits. Unlike [time.Parse] it needs no layout, and never allocates.
func ParseMoment(text []byte) (Moment, bool) {
	var m Moment
	text, beforeChrist := bytes.CutSuffix(text, []byte(" BC"))
	r := timeReader{rest: text}
	m.Midnight = r.date(beforeChrist)
	if r.failed {
		return Moment{}, false
	}
	if r.skip('T') || r.skip(' ') || r.skip('t') {
		m.Clock, m.HasClock = r.clock(), true
	}
	m.Offset, m.HasZone = r.zone()
	return m, r.succeeded()
}

// ParseTimeOfDay is [ParseMoment] for a time with no date.
func ParseTimeOfDay(text []byte) (Moment, bool) {
	r := timeReader{rest: text}
	m := Moment{Clock: r.clock(), HasClock: true}
	m.Offset, m.HasZone = r.zone()
	return m, r.succeeded()
}

// A timeReader holds what is left to read of a text. Once it has failed, what it returns means nothing.
type timeReader struct {
	rest   []byte
	failed bool
}

func (r *timeReader) succeeded() bool { return !r.failed && len(r.rest) == 0 }

func (r *timeReader) require(condition bool) {
	if !condition {
		r.failed = true
	}
}

func (r *timeReader) skip(c byte) bool {
	found := len(r.rest) > 0 && r.rest[0] == c
	if found {
		r.rest = r.rest[1:]
	}
	return found
}

func (r *timeReader) skipWord(word string) (found bool) {
	r.rest, found = bytes.CutPrefix(r.rest, []byte(word))
	return found
}

func (r *timeReader) expect(c byte) { r.require(r.skip(c)) }

// number reads from fewest to most digits, whose value is from lowest to highest.
func (r *timeReader) number(fewest, most, lowest, highest int) int {
	digits := min(countDigits(r.rest), most)
	value := 0
	for _, c := range r.rest[:digits] {
		value = value*10 + int(c-'0')
	}
	r.rest = r.rest[digits:]
	r.require(digits >= fewest && lowest <= value && value <= highest)
	return value
}

// sixtieths reads minutes or seconds.
func (r *timeReader) sixtieths() int { return r.number(2, 2, 0, 59) }

// date returns its midnight.
func (r *timeReader) date(beforeChrist bool) int64 {
	if !beforeChrist && len(r.rest) >= len(time.DateOnly) {
		if midnight, isPlain := plainMidnight(r.rest); isPlain {
			r.rest = r.rest[len(time.DateOnly):]
			return midnight
		}
	}
	r.skip('+')
	year := r.number(4, 7, 1, math.MaxInt32)
	r.expect('-')
	month := r.number(1, 2, 1, 12)
	r.expect('-')
	date := r.number(1, 2, 1, 31)
	if r.failed {
		return 0
	}
	if beforeChrist {
		year = 1 - year
	}
	midnight := time.Date(year, time.Month(month), date, 0, 0, 0, 0, time.UTC)
	r.require(date <= 28 || midnight.Day() == date)
	return midnight.Unix()
}

func (r *timeReader) clock() Clock {
	var c Clock
	seconds, hasSeconds := r.wholeSeconds()
	if hasSeconds && (r.skip('.') || r.skip(',')) {
		c.Nanos, c.Finer = r.fraction()
	}
	c.Seconds = int32(seconds)
	r.require(seconds < day || c == Clock{Seconds: day})
	return c
}

// wholeSeconds reads a time of day up to its fraction.
func (r *timeReader) wholeSeconds() (seconds int, hasSeconds bool) {
	if text := r.rest; len(text) >= len(time.TimeOnly) && text[2] == ':' && text[5] == ':' {
		hour, minute, second := twoDigits(text), twoDigits(text[3:]), twoDigits(text[6:])
		r.require(hour <= 24 && minute <= 59 && second <= 59)
		r.rest = text[len(time.TimeOnly):]
		return int(hour*3600 + minute*60 + second), true
	}
	seconds = r.number(1, 2, 0, 24) * 3600
	r.expect(':')
	seconds += r.sixtieths() * 60
	if !r.skip(':') {
		return seconds, false
	}
	return seconds + r.sixtieths(), true
}

func (r *timeReader) fraction() (nanos int32, finer bool) {
	digits := countDigits(r.rest)
	finer = len(trimZeros(r.rest[:digits])) > 9
	kept := min(digits, 9)
	nanos = int32(r.number(1, 9, 0, 999_999_999)) * powersOfTen[9-kept]
	r.rest = r.rest[digits-kept:]
	return nanos, finer
}

// zone reads an offset, if there is one.
func (r *timeReader) zone() (offset int32, found bool) {
	if len(r.rest) == 0 {
		return 0, false
	}
	if r.skip('Z') || r.skip('z') {
		return 0, true
	}
	r.skip(' ')
	named := r.skipWord("UTC") || r.skipWord("GMT") || r.skip('Z')
	west := r.skip('-')
	if !west && !r.skip('+') {
		r.require(named)
		return 0, true
	}
	seconds := r.number(2, 2, 0, 15) * 3600
	if r.skip(':') || countDigits(r.rest) > 0 {
		seconds += r.sixtieths() * 60
		if r.skip(':') {
			seconds += r.sixtieths()
		}
	}
	if west {
		seconds = -seconds
	}
	return int32(seconds), true
}
