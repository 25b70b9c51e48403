package row

import (
	"strconv"

	"github.com/lighterdata/lighter/protocol"
)

// This file is the parser's fast path, for values that are spelt as [protocol.Kind]
// says. It only ever accepts, and then gives what the general parser would.

// parsePlain reads raw into v, which is zero. If it returns false, v is still zero.
func (p *Parser) parsePlain(t *protocol.Type, raw []byte, v *Value) bool {
	switch t.Kind {
	case protocol.KindInteger:
		n, ok := plainDigits(raw)
		if !ok || n>>(t.Bits-1) != 0 {
			return false
		}
		*v = Int(n)
		return true
	case protocol.KindFloat:
		if raw[0]-'0' > 9 && raw[0] != '-' {
			return false
		}
		f, err := strconv.ParseFloat(string(raw), t.Bits)
		if err != nil || f == 0 {
			return false
		}
		v.Kind, v.Float, v.Text = floatKind(t.Bits), f, raw
		return true
	case protocol.KindDate, protocol.KindTimestamp, protocol.KindTimestampTZ:
		return raw[0] == '"' && p.parsePlainDate(t, raw[1:len(raw)-1], v)
	case protocol.KindJSON:
		if !isPlainJSON(raw) {
			return false
		}
		v.Kind, v.Text = JSON, raw
		return true
	default:
		return false
	}
}

// plainDigits reads a number that has only digits, and too few of them to overflow.
func plainDigits(text []byte) (n int64, ok bool) {
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(text) <= 18
}

// twoDigits is over 99 unless b starts with two digits.
func twoDigits(b []byte) int64 {
	if b[0]-'0' > 9 || b[1]-'0' > 9 {
		return 100
	}
	return int64(b[0]-'0')*10 + int64(b[1]-'0')
}

// parsePlainDate reads "2024-07-01", and for a timestamp "T12:00:00", perhaps a fraction, and perhaps "Z".
func (p *Parser) parsePlainDate(t *protocol.Type, text []byte, v *Value) bool {
	const dateLength = len("2024-07-01")
	if len(text) < dateLength {
		return false
	}
	midnight, ok := plainMidnight(text)
	parsed := Value{Kind: dateKind(t), Int: midnight}
	if parsed.Kind == Date {
		ok = ok && len(text) == dateLength
	} else {
		ok = ok && addPlainClock(text[dateLength:], &parsed)
	}
	if !ok || !p.holdsTime(t, &parsed) {
		return false
	}
	*v = parsed
	return true
}

var monthLengths = [...]int64{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

func plainMidnight(text []byte) (unix int64, ok bool) {
	century, year := twoDigits(text), twoDigits(text[2:])
	month, date := twoDigits(text[5:]), twoDigits(text[8:])
	if text[4] != '-' || text[7] != '-' || century < 1 || century > 99 || year > 99 {
		return 0, false
	}
	if month > 12 || date < 1 || date > monthLengths[month] {
		return 0, false
	}
	year += 100 * century
	if month < 3 { // in a year that starts in March, the leap day comes last
		year, month = year-1, month+12
	}
	const epoch = 719469 // what the sum is for 1970-01-01
	days := 365*year + year/4 - year/100 + year/400 + (153*(month-3)+2)/5 + date
	return (days - epoch) * day, true
}

func addPlainClock(text []byte, v *Value) bool {
	const clockLength = len("T12:00:00")
	if len(text) < clockLength || text[0] != 'T' || text[3] != ':' || text[6] != ':' {
		return false
	}
	hour, minute, second := twoDigits(text[1:]), twoDigits(text[4:]), twoDigits(text[7:])
	if hour > 23 || minute > 59 || second > 59 {
		return false
	}
	v.Int += hour*3600 + minute*60 + second
	rest := text[clockLength:]
	if len(rest) > 0 && rest[len(rest)-1] == 'Z' {
		rest = rest[:len(rest)-1]
	}
	if len(rest) == 0 {
		return true
	}
	digits := rest[1:]
	fraction, ok := plainDigits(digits)
	if !ok || rest[0] != '.' || len(digits) == 0 || len(digits) > 9 {
		return false
	}
	v.Nanos = int32(fraction) * powersOfTen[9-len(digits)]
	return true
}

// isPlainJSON reports whether raw is ASCII with no escape and no exponent, and too short to nest too deeply.
func isPlainJSON(raw []byte) bool {
	if len(raw) > MaxParsedDepth {
		return false
	}
	var previous byte
	for _, c := range raw {
		if suspectInJSON[c] && (c|0x20 != 'e' || previous-'0' <= 9) {
			return false
		}
		previous = c
	}
	return true
}

// suspectInJSON has the bytes that may start an escape, an exponent or a character beyond ASCII.
var suspectInJSON = func() (suspect [256]bool) {
	for c := range suspect {
		suspect[c] = c == '\\' || c == 'e' || c == 'E' || c > 127
	}
	return suspect
}()
