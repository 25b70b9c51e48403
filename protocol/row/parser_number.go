package row

import (
	"bytes"
	"math"
	"strconv"

	"github.com/lighterdata/lighter/protocol"
)

// The most digits before and after the point of a decimal that has no precision.
// No database holds more, and an exponent cannot make a short number take unbounded room.
const (
	maxWholeDigits    = 131072
	maxFractionDigits = 16383
)

// A number is the parts of a JSON number.
type number struct {
	negative        bool
	whole, fraction []byte
	hasExponent     bool
	exponent        int
}

func countDigits(b []byte) int {
	for i, c := range b {
		if c-'0' > 9 {
			return i
		}
	}
	return len(b)
}

// scan reads a number by JSON's grammar, so "007" is none, and returns what follows it.
func (n *number) scan(b []byte) (rest []byte, ok bool) {
	*n = number{}
	b, n.negative = bytes.CutPrefix(b, []byte("-"))
	digits := countDigits(b)
	if digits == 0 || digits > 1 && b[0] == '0' {
		return b, false
	}
	n.whole, b = b[:digits], b[digits:]
	if len(b) > 0 && b[0] == '.' {
		end := 1 + countDigits(b[1:])
		n.fraction, b = b[1:end], b[end:]
		if len(n.fraction) == 0 {
			return b, false
		}
	}
	if len(b) > 0 && (b[0] == 'e' || b[0] == 'E') {
		return n.scanExponent(b[1:])
	}
	return b, true
}

func (n *number) scanExponent(b []byte) (rest []byte, ok bool) {
	const beyondAnyRange = 1 << 27
	n.hasExponent = true
	b, negative := bytes.CutPrefix(b, []byte("-"))
	if !negative {
		b = bytes.TrimPrefix(b, []byte("+"))
	}
	digits := countDigits(b)
	for _, c := range b[:digits] {
		n.exponent = min(n.exponent*10+int(c-'0'), beyondAnyRange)
	}
	if negative {
		n.exponent = -n.exponent
	}
	return b[digits:], digits > 0
}

// scanAll reports whether b is a number and nothing else.
func (n *number) scanAll(b []byte) bool {
	rest, ok := n.scan(b)
	return ok && len(rest) == 0
}

// inRange reports whether the number can be written out with no exponent.
func (n *number) inRange() bool {
	return len(n.whole)+n.exponent <= maxWholeDigits && len(n.fraction)-n.exponent <= maxFractionDigits
}

func (n *number) isZero() bool {
	return len(trimZeros(n.whole)) == 0 && len(trimZeros(n.fraction)) == 0
}

// digit returns the ith of the whole and the fraction's digits, and zero outside them.
func (n *number) digit(i int) byte {
	switch {
	case i < 0 || i >= len(n.whole)+len(n.fraction):
		return '0'
	case i < len(n.whole):
		return n.whole[i]
	}
	return n.fraction[i-len(n.whole)]
}

// appendPlain writes out a number that is in range, with no exponent.
func (n *number) appendPlain(b []byte) []byte {
	if n.negative {
		b = append(b, '-')
	}
	point := len(n.whole) + n.exponent
	first := min(point-1, 0)
	for first < point-1 && n.digit(first) == '0' {
		first++
	}
	for i := first; i < max(len(n.whole)+len(n.fraction), point); i++ {
		if i == point {
			b = append(b, '.')
		}
		b = append(b, n.digit(i))
	}
	return b
}

// plainNumber reads text into n, and returns it with no exponent.
func (p *Parser) plainNumber(text []byte, n *number) ([]byte, bool) {
	if !n.scanAll(text) || !n.inRange() {
		return nil, false
	}
	if !n.hasExponent {
		return text, true
	}
	p.decoded = n.appendPlain(reuse(p.decoded))
	return p.decoded, n.scanAll(p.decoded)
}

func trimZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	return digits
}

// ShortestDecimal returns the one spelling that all equal decimals have. It takes the Text of a [Decimal].
func ShortestDecimal(text []byte) []byte {
	if bytes.IndexByte(text, '.') >= 0 {
		text = bytes.TrimSuffix(trimZeros(text), []byte("."))
	}
	if string(text) == "-0" {
		return text[1:]
	}
	return text
}

func (p *Parser) parseInteger(bits int, text []byte, v *Value) bool {
	const mostDigits = 19
	var n number
	_, ok := p.plainNumber(text, &n)
	if !ok || len(n.whole) > mostDigits || len(trimZeros(n.fraction)) > 0 {
		return false
	}
	var magnitude uint64
	for _, c := range n.whole {
		magnitude = magnitude*10 + uint64(c-'0')
	}
	limit := uint64(1) << (bits - 1)
	if n.negative {
		*v = Int(-int64(magnitude))
		return magnitude <= limit
	}
	*v = Int(int64(magnitude))
	return magnitude < limit
}

func (p *Parser) parseDecimal(t *protocol.Type, text []byte, v *Value) bool {
	v.Kind = Decimal
	var n number
	plain, ok := p.plainNumber(text, &n)
	if !ok {
		return parseSpecial(text, v) && p.NaN && (t.Precision == 0 || math.IsNaN(v.Float))
	}
	v.Text = plain
	if t.Precision == 0 {
		return true
	}
	fraction := trimZeros(n.fraction)
	surplusZeros := len(n.fraction) - max(t.Scale, len(fraction))
	if surplusZeros > 0 { // a database would report them as cut
		v.Text = bytes.TrimSuffix(plain[:len(plain)-surplusZeros], []byte("."))
	}
	// The highest and the lowest power of ten that the digits reach.
	high, low := len(n.whole), -len(fraction)
	switch {
	case n.whole[0] == '0' && len(fraction) == 0:
		return true
	case n.whole[0] == '0':
		high = len(bytes.TrimLeft(fraction, "0")) - len(fraction)
	case len(fraction) == 0:
		low = len(n.whole) - len(trimZeros(n.whole))
	}
	return high <= t.Precision-t.Scale && low >= -t.Scale
}

func floatKind(bits int) Kind {
	if bits == 32 {
		return Float32
	}
	return Float64
}

func (p *Parser) parseFloat(bits int, text []byte, v *Value) bool {
	v.Kind = floatKind(bits)
	var n number
	if !n.scanAll(text) {
		return parseSpecial(text, v) && p.NaN
	}
	f, err := strconv.ParseFloat(string(text), bits)
	v.Float, v.Text = f, text
	underflows := f == 0 && !n.isZero()
	return err == nil && !underflows
}

// parseSpecial reads a number that has no digits.
func parseSpecial(text []byte, v *Value) bool {
	switch string(text) {
	case "NaN":
		v.Float = math.NaN()
	case "Infinity":
		v.Float = math.Inf(1)
	case "-Infinity":
		v.Float = math.Inf(-1)
	default:
		return false
	}
	v.Text = text
	return true
}
