package csvfile

import (
	"bytes"

	"github.com/lighterdata/lighter/internal/infer"
)

// A shape is what a text turns out to be when it is read as a number.
type shape uint8

const (
	numeric    shape = 1 << iota
	fractional       // it has a decimal mark or an exponent
	grouped          // it has marks between thousands
	negated          // it is negative by other means than a hyphen in front
)

var spaces = [][]byte{[]byte(" "), []byte("\u00a0"), []byte("\u202f"), []byte("'")}

func countDigits(b []byte) (n int) {
	for n < len(b) && b[n]-'0' <= 9 {
		n++
	}
	return n
}

// numberShape returns 0 unless b is a number with the given decimal mark. A
// leading zero or plus sign makes it text, as does an exponent like that of 12E3.
func numberShape(b []byte, mark byte) shape {
	if len(b) == 0 {
		return 0
	} else if b[0] == '-' {
		return unsignedShape(b[1:], mark)
	} else if b[0]-'0' <= 9 && b[len(b)-1] != '-' {
		return unsignedShape(b, mark)
	}
	if rest, found := bytes.CutPrefix(b, []byte("\u2212")); found && unsignedShape(rest, mark) != 0 {
		return unsignedShape(rest, mark) | negated
	}
	// Accountants write (1.50) and 1.50-. Without the fraction those are as often codes.
	if b[0] == '(' && b[len(b)-1] == ')' {
		b = b[1:]
	} else if b[len(b)-1] != '-' {
		return 0
	}
	if s := unsignedShape(b[:len(b)-1], mark); s&fractional != 0 {
		return s | negated
	}
	return 0
}

func unsignedShape(b []byte, mark byte) shape {
	n := countDigits(b)
	if n == 0 || n > 1 && b[0] == '0' {
		return 0
	} else if n == len(b) {
		return numeric
	}
	s, spaced, zero := numeric, false, b[0] == '0'
	if b = b[n:]; n <= 3 && !zero && b[0] != mark {
		group := b[:1]
		if b[0] != '.' && b[0] != ',' {
			group, spaced = leadingSpace(b), b[0] == ' '
		}
		for group != nil && bytes.HasPrefix(b, group) && countDigits(b[len(group):]) == 3 {
			s, b = s|grouped, b[len(group)+3:]
		}
	}
	if len(b) > 0 && b[0] == mark {
		if n = countDigits(b[1:]); n == 0 {
			return 0
		}
		s, b = s|fractional, b[1+n:]
	} else if spaced && s&grouped != 0 {
		return 0 // a telephone number looks the same
	}
	if len(b) > 0 {
		if s&grouped != 0 || !isExponent(b, s&fractional != 0) {
			return 0
		}
		s |= fractional
	}
	return s
}

func leadingSpace(b []byte) []byte {
	for _, space := range spaces {
		if bytes.HasPrefix(b, space) {
			return space
		}
	}
	return nil
}

func isExponent(b []byte, afterFraction bool) bool {
	if len(b) < 2 || b[0]|0x20 != 'e' {
		return false
	}
	signed := b[1] == '-' || b[1] == '+'
	b = b[1:]
	if signed {
		b = b[1:]
	}
	return (signed || afterFraction) && len(b) >= 1 && len(b) <= 3 && countDigits(b) == len(b)
}

// appendNumber appends as JSON a text that has a shape under the mark.
func appendNumber(to, b []byte, mark byte, s shape) []byte {
	if s&negated != 0 {
		to, b = append(to, '-'), bytes.TrimSuffix(b, []byte("-"))
	}
	for _, c := range b {
		switch {
		case c == mark:
			to = append(to, '.')
		case c-'0' <= 9, c == '-', c == '+', c|0x20 == 'e':
			to = append(to, c)
		}
	}
	return to
}

func parseBool(b []byte) (value, ok bool) {
	switch string(b) {
	case "true", "True", "TRUE":
		return true, true
	case "false", "False", "FALSE":
		return false, true
	}
	return false, false
}

// An order is that of the day and the month in a date whose year comes last.
type order uint8

const (
	yearFirst order = iota
	dayFirst
	monthFirst
)

// parseLocalMoment reads 2024/07/01, or under an order 01/07/2024, 1-7-2024 or
// 1.7.2024, with the time that may follow.
func parseLocalMoment(b []byte, o order) (m infer.Moment, ok bool) {
	var parts, lengths [3]int
	var mark byte
	for i := range parts {
		if lengths[i] = countDigits(b); lengths[i] == 0 || lengths[i] > 4 {
			return m, false
		}
		for _, c := range b[:lengths[i]] {
			parts[i] = parts[i]*10 + int(c-'0')
		}
		b = b[lengths[i]:]
		if i < 2 {
			if len(b) == 0 || b[0] != '/' && b[0] != '-' && b[0] != '.' || i == 1 && b[0] != mark {
				return m, false
			}
			mark, b = b[0], b[1:]
		}
	}
	switch {
	case lengths[1] > 2:
	case lengths[0] == 4 && lengths[2] <= 2 && mark == '/':
		return infer.MomentOn(parts[0], parts[1], parts[2], b)
	case lengths[0] > 2 || lengths[2] != 4 || parts[2] < 1000:
	case o == dayFirst:
		return infer.MomentOn(parts[2], parts[1], parts[0], b)
	case o == monthFirst:
		return infer.MomentOn(parts[2], parts[0], parts[1], b)
	}
	return m, false
}
