// Package row holds typed values: what a record's fields are once they are no longer text.
//
// A row is a slice of [Value]. It travels as a JSON line, or in a [Batch] between
// two connectors that both advertise [protocol.FeatureRows]. Either way a
// destination passes each value through a [Parser], which gives it the type of
// its column or says that it does not fit. The outcome is the same under both
// codecs. [Value.AppendCanonical] gives the form in which values are compared.
package row

import (
	"math"
	"time"
)

// Kind says what a [Value] holds, and so which of its fields are set.
type Kind uint8

// The kinds. Their numbers are part of the binary codec.
const (
	// Null has no field set.
	Null Kind = iota
	// Boolean has Int, which is 0 or 1.
	Boolean
	// Integer has Int.
	Integer
	// Float32 and Float64 have Float. Text, if it is set, has the digits that it was read from.
	Float32
	Float64
	// Decimal has its digits in Text, with no exponent. For "NaN", "Infinity" and "-Infinity" it has Float too.
	Decimal
	// String, Binary and UUID have Text. A UUID has 16 bytes.
	String
	Binary
	UUID
	// Date, Timestamp and TimestampTZ have Unix seconds in Int, and Nanos. An infinite one has only Float.
	Date
	Timestamp
	TimestampTZ
	// Time and TimeTZ have seconds since midnight in Int, and Nanos. TimeTZ has Offset too.
	Time
	TimeTZ
	// JSON has any one JSON value but null in Text, with no white space around it. Objects
	// and arrays are of this kind, and so is every value of a JSON line until it is parsed.
	JSON
)

// A Value is one field of a row. It does not own Text, which often points into a buffer that is used again.
type Value struct {
	Kind  Kind
	Nanos int32
	// Offset is a zone, in seconds east of UTC.
	Offset int32
	Int    int64
	Float  float64
	Text   []byte
}

// Raw returns a JSON value as it stands. Nothing, like null, gives [Null].
func Raw(json []byte) Value {
	if len(json) == 0 || json[0] == 'n' {
		return Value{}
	}
	return Value{Kind: JSON, Text: json}
}

// Bool returns a [Boolean].
func Bool(b bool) Value {
	if b {
		return Value{Kind: Boolean, Int: 1}
	}
	return Value{Kind: Boolean}
}

// Int returns an [Integer].
func Int(n int64) Value { return Value{Kind: Integer, Int: n} }

// Float returns a [Float64].
func Float(f float64) Value { return Value{Kind: Float64, Float: f} }

// Text returns a [String].
func Text(s string) Value { return Value{Kind: String, Text: []byte(s)} }

// Instant returns a [TimestampTZ].
func Instant(t time.Time) Value {
	return Value{Kind: TimestampTZ, Int: t.Unix(), Nanos: int32(t.Nanosecond())}
}

// Time returns a finite date or timestamp, in UTC.
func (v *Value) Time() time.Time { return time.Unix(v.Int, int64(v.Nanos)).UTC() }

// Finite reports whether the value is neither NaN nor an infinite number or time.
func (v *Value) Finite() bool { return !math.IsNaN(v.Float) && !math.IsInf(v.Float, 0) }
