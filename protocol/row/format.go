package row

import (
	"encoding/base64"
	"encoding/hex"
	"math"
	"strconv"

	"github.com/lighterdata/lighter/protocol"
)

// AppendJSON appends the value as a record spells it; see [protocol.Kind].
func (v *Value) AppendJSON(b []byte) []byte {
	switch v.Kind {
	case Null:
		return append(b, "null"...)
	case String:
		return protocol.AppendString(b, v.Text)
	case Boolean, Integer, JSON:
		return v.AppendText(b)
	case Float32, Float64, Decimal:
		if v.Finite() {
			return v.AppendText(b)
		}
	default:
	}
	b = append(b, '"')
	b = v.AppendText(b)
	return append(b, '"')
}

// AppendText is [Value.AppendJSON] with no quotes and no escapes. It appends nothing for [Null].
func (v *Value) AppendText(b []byte) []byte {
	switch v.Kind {
	case Boolean:
		return strconv.AppendBool(b, v.Int != 0)
	case Integer:
		return strconv.AppendInt(b, v.Int, 10)
	case Float32, Float64:
		return v.appendFloat(b)
	case Binary:
		return base64.StdEncoding.AppendEncode(b, v.Text)
	case UUID:
		return appendUUID(b, v.Text)
	case Date, Timestamp, TimestampTZ:
		return v.appendDate(b)
	case Time:
		return appendClock(b, int(v.Int), v.Nanos)
	case TimeTZ:
		b = appendClock(b, int(v.Int), v.Nanos)
		return appendZone(b, int(v.Offset))
	default:
		return append(b, v.Text...)
	}
}

// appendFloat writes the shortest digits that give the same bits back. It has an
// exponent where the number is very small, or has more digits than the type is sure to hold.
func (v *Value) appendFloat(b []byte) []byte {
	bits, large := 64, 1e15
	small := 1e-4
	if v.Kind == Float32 {
		bits, large = 32, 1e6
		small = float64(float32(small))
	}
	size := math.Abs(v.Float)
	switch {
	case len(v.Text) > 0:
		return append(b, v.Text...)
	case math.IsNaN(v.Float):
		return append(b, "NaN"...)
	case math.IsInf(v.Float, 1):
		return append(b, "Infinity"...)
	case math.IsInf(v.Float, -1):
		return append(b, "-Infinity"...)
	case size != 0 && (size < small || size >= large):
		return strconv.AppendFloat(b, v.Float, 'e', -1, bits)
	}
	return strconv.AppendFloat(b, v.Float, 'f', -1, bits)
}

func appendUUID(b, id []byte) []byte {
	start := 0
	for _, end := range [...]int{4, 6, 8, 10} {
		b = hex.AppendEncode(b, id[start:end])
		b = append(b, '-')
		start = end
	}
	return hex.AppendEncode(b, id[start:])
}

// appendDate writes a date or a timestamp.
func (v *Value) appendDate(b []byte) []byte {
	switch {
	case v.Float > 0:
		return append(b, "infinity"...)
	case v.Float < 0:
		return append(b, "-infinity"...)
	}
	year, month, date := v.Time().Date()
	era := ""
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	for limit := 1000; year < limit; limit /= 10 {
		b = append(b, '0')
	}
	b = strconv.AppendInt(b, int64(year), 10)
	b = appendTwoDigits(append(b, '-'), int(month))
	b = appendTwoDigits(append(b, '-'), date)
	if v.Kind != Date {
		sinceMidnight := (v.Int%day + day) % day
		b = appendClock(append(b, 'T'), int(sinceMidnight), v.Nanos)
	}
	if v.Kind == TimestampTZ {
		b = append(b, 'Z')
	}
	return append(b, era...)
}

func appendClock(b []byte, seconds int, nanos int32) []byte {
	b = appendTwoDigits(b, seconds/3600)
	b = appendTwoDigits(append(b, ':'), seconds/60%60)
	b = appendTwoDigits(append(b, ':'), seconds%60)
	if nanos == 0 {
		return b
	}
	// A leading 1 keeps the fraction's zeros, and then gives its place to the point.
	point := len(b)
	b = strconv.AppendInt(b, 1e9+int64(nanos), 10)
	b[point] = '.'
	return trimZeros(b)
}

func appendZone(b []byte, offset int) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	b = appendTwoDigits(append(b, sign), offset/3600)
	b = appendTwoDigits(append(b, ':'), offset/60%60)
	if offset%60 != 0 {
		b = appendTwoDigits(append(b, ':'), offset%60)
	}
	return b
}

func appendTwoDigits(b []byte, n int) []byte { return append(b, byte('0'+n/10), byte('0'+n%10)) }

// An ObjectEncoder writes rows of the same columns as JSON objects.
type ObjectEncoder struct {
	keys [][]byte // each like `"id":`
}

// NewObjectEncoder returns the encoder of rows with these columns.
func NewObjectEncoder(columns []string) *ObjectEncoder {
	e := &ObjectEncoder{}
	for _, name := range columns {
		e.keys = append(e.keys, append(protocol.AppendString(nil, name), ':'))
	}
	return e
}

// Append appends a row, which has a value for each column.
func (e *ObjectEncoder) Append(b []byte, values []Value) []byte {
	b = append(b, '{')
	for i, key := range e.keys {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, key...)
		b = values[i].AppendJSON(b)
	}
	return append(b, '}')
}
