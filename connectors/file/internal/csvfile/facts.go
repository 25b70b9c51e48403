package csvfile

import (
	"bytes"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

// A reading is a way to take a column's texts as something else.
type reading uint8

const (
	asBool reading = 1 << iota
	asPoint
	asComma
	asDayFirst
	asMonthFirst

	asNumber = asPoint | asComma
	asMoment = asDayFirst | asMonthFirst
)

// facts sum up the values of a column so far.
type facts struct {
	can          reading // the readings that fit them all
	seen         bool    // some value was not empty
	point, comma shape   // under each mark, all shapes together
	wide         bool    // some number is too long for 64 bits
	moment       protocol.Kind
	yearLast     bool
	// doubt is the first line whose value depends on the reading.
	doubt int64
	// spoiled is the line whose value made text of a column that had had other values.
	values, spoiled int64
}

// A style says how a column spells its numbers and dates.
type style struct {
	mark    byte
	grouped bool
	order   order
}

func newFacts() facts { return facts{can: asBool | asNumber | asMoment} }

func (f *facts) observe(b []byte, line int64) {
	f.seen = true
	if f.can&asNumber != 0 {
		f.observeNumber(b, line)
	}
	if f.can&asMoment != 0 {
		f.observeMoment(b, line)
	}
	if f.can&asBool != 0 {
		if _, ok := parseBool(b); !ok {
			f.can &^= asBool
		}
	}
}

func (f *facts) observeNumber(b []byte, line int64) {
	point := numberShape(b, '.')
	if point&fractional == 0 || f.can&asComma != 0 {
		f.wide = f.wide || !infer.FitsInt64(b)
	}
	f.point |= point
	if point == numeric {
		return
	}
	if point == 0 {
		f.can &^= asPoint
	}
	if f.can&asComma != 0 {
		comma := numberShape(b, ',')
		f.comma |= comma
		if comma == 0 {
			f.can &^= asComma
		} else if f.doubt == 0 && comma != point {
			f.doubt = line
		}
	}
}

func (f *facts) observeMoment(b []byte, line int64) {
	m, ok := infer.ParseMoment(b)
	if !ok {
		m, ok = f.observeLocalMoment(b, line)
	}
	if !ok || !m.FitsMicros() || f.moment != "" && f.moment != m.Kind {
		f.can &^= asMoment
	}
	f.moment = m.Kind
}

func (f *facts) observeLocalMoment(b []byte, line int64) (infer.Moment, bool) {
	dmy, isDMY := parseLocalMoment(b, dayFirst)
	mdy, isMDY := parseLocalMoment(b, monthFirst)
	f.yearLast = f.yearLast || countDigits(b) != 4
	if !isMDY {
		f.can &^= asMonthFirst
		return dmy, isDMY
	}
	// Those who write 1.7.2024 put the day first.
	dotted := bytes.IndexByte(b[:len("1/7")], '.') >= 0
	if !isDMY {
		f.can &^= asDayFirst
	} else if dmy != mdy && f.doubt == 0 && !dotted {
		f.doubt = line
	}
	return mdy, true
}

// proof returns the one reading that the column's values allow and others could
// have differed on, if there is one.
func (f *facts) proof() reading {
	switch {
	case f.can == asPoint && f.point&fractional != 0, f.can == asComma && f.comma&fractional != 0:
		return f.can
	case f.can == asDayFirst, f.can == asMonthFirst:
		return f.can
	}
	return 0
}

// hints are the readings that a file follows where a column leaves it open.
type hints struct {
	// told come from the settings, and shown from the file's other columns.
	told, shown reading
	delimiter   byte
}

// choose returns the one of two readings that fits the column and the hints, or both, or none.
func (h hints) choose(can, pair reading) reading {
	can &= pair
	switch {
	case h.told&pair != 0:
		return can & h.told
	case can == pair && h.shown&pair != 0:
		return h.shown & pair
	}
	return can
}

var textType = protocol.Type{Kind: protocol.KindString}

// decide returns the column's type, which is zero if it had no value.
func (f *facts) decide(name string, h hints) (protocol.Type, style, error) {
	switch {
	case f.can == 0:
		return textType, style{mark: '.'}, nil
	case !f.seen:
		return protocol.Type{}, style{mark: '.'}, nil
	case f.can&asNumber != 0:
		return f.decideNumber(name, h)
	case f.can&asMoment != 0:
		return f.decideMoment(name, h)
	}
	return protocol.Type{Kind: protocol.KindBoolean}, style{}, nil
}

func (f *facts) decideNumber(name string, h hints) (protocol.Type, style, error) {
	chosen := h.choose(f.can, asNumber)
	if chosen == asNumber && f.point&grouped == 0 && (f.doubt == 0 || h.delimiter != ';') {
		chosen = asPoint
	}
	s, found := style{mark: '.'}, f.point
	if chosen == asComma {
		s.mark, found = ',', f.comma
	}
	s.grouped = found&grouped != 0
	switch {
	case chosen == asNumber, chosen == asComma && found&fractional != 0 && h.delimiter == ',' && h.told&asComma == 0:
		return textType, s, window.Ambiguousf(f.doubt, "column %q has a number whose decimal mark is ambiguous, as in 1,234 or 1.234", name).
			WithHint(`set "decimal" to "point" or "comma", or keep the column as text with "types": {%q: "string"}`, name)
	case chosen == 0, found&(grouped|fractional) == grouped && (h.told|h.shown)&chosen == 0:
		return textType, s, nil // 192.168.100.200 is no number
	case found&fractional != 0 || f.wide:
		return protocol.Type{Kind: protocol.KindDecimal}, s, nil
	}
	return protocol.Type{Kind: protocol.KindInteger, Bits: 64}, s, nil
}

func (f *facts) decideMoment(name string, h hints) (protocol.Type, style, error) {
	t := protocol.Type{Kind: f.moment}
	switch chosen := h.choose(f.can, asMoment); {
	case chosen == 0:
		return textType, style{}, nil
	case chosen == asMonthFirst:
		return t, style{order: monthFirst}, nil
	case chosen == asMoment && !f.yearLast:
		return t, style{}, nil
	case chosen == asMoment && f.doubt != 0:
		return textType, style{}, window.Ambiguousf(f.doubt, "column %q has an ambiguous date: as in 01/02/2024, the day or the month may come first", name).
			WithHint(`set "date_order" to "dmy" or "mdy", or keep the column as text with "types": {%q: "string"}`, name)
	}
	return t, style{order: dayFirst}, nil
}
