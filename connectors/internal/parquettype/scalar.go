// Package parquettype gives the values of rows their types in Parquet.
package parquettype

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

const (
	// looseScale is the scale of a decimal whose source declares none.
	looseScale = 18
	// timeScale is how many digits a time has after the second.
	timeScale = 6
	// maxDecimalBytes hold [MaxPrecision] digits.
	maxDecimalBytes = 16

	// SecondsPerDay turns a date into Unix seconds.
	SecondsPerDay   = int64(24 * time.Hour / time.Second)
	microsPerSecond = int64(time.Second / time.Microsecond)
	maxSeconds      = math.MaxInt64/microsPerSecond - 1
)

// Limits leave out the largest date and time, which some readers take for infinity.
var Limits = row.Limits{MinTime: -maxSeconds, MaxTime: maxSeconds, MaxDate: (math.MaxInt32 - 1) * SecondsPerDay, NaN: true, NUL: true}

// IsStorable is false of the values that [Limits] admit and Parquet lacks.
func IsStorable(v *row.Value) bool {
	switch v.Kind {
	case row.Decimal:
		return v.Finite()
	case row.Time:
		return v.Int < SecondsPerDay
	default:
		return true
	}
}

// An Arena holds the bytes of values until they have been written.
type Arena struct{ Bytes []byte }

// keep returns a copy of the value that is in the arena.
func (a *Arena) keep(value []byte) []byte {
	start := len(a.Bytes)
	a.Bytes = append(a.Bytes, value...)
	return a.Bytes[start:]
}

// A Scalar is a Parquet type with the way into it.
type Scalar struct {
	Node parquet.Node
	// Holds is the type for a [row.Parser], and Encode takes what that gives.
	Holds  protocol.Type
	Encode func(v *row.Value, a *Arena) parquet.Value
	// Loose says that the type is a guess, which a value that does not fit overturns.
	Loose bool
}

// Text is a string.
func Text() Scalar {
	return Scalar{Node: parquet.String(), Holds: protocol.Type{Kind: protocol.KindString}, Encode: encodeBytes}
}

// JSON is any JSON value, as text.
func JSON() Scalar {
	return Scalar{Node: parquet.JSON(), Holds: row.ColumnType(protocol.Type{Kind: protocol.KindJSON}), Encode: encodeBytes}
}

// Of returns the type that holds the values of a declared one.
func Of(t protocol.Type) Scalar {
	plain := protocol.Type{Kind: t.Kind}
	inMicros := protocol.Type{Kind: t.Kind, Scale: timeScale}
	switch t.Kind {
	case protocol.KindJSON, protocol.KindObject, protocol.KindArray:
		return JSON()
	case protocol.KindBoolean:
		return Scalar{Node: parquet.Leaf(parquet.BooleanType), Holds: plain, Encode: encodeBoolean}
	case protocol.KindInteger:
		return integerScalar(t.Bits)
	case protocol.KindDecimal:
		return declaredDecimal(t)
	case protocol.KindFloat:
		return floatScalar(row.ColumnType(t))
	case protocol.KindBinary:
		return Scalar{Node: parquet.Leaf(parquet.ByteArrayType), Holds: plain, Encode: encodeBytes}
	case protocol.KindUUID:
		return Scalar{Node: parquet.UUID(), Holds: plain, Encode: encodeUUID}
	case protocol.KindDate:
		return Scalar{Node: parquet.Date(), Holds: plain, Encode: encodeDate}
	case protocol.KindTimestamp, protocol.KindTimestampTZ:
		node := parquet.TimestampAdjusted(parquet.Microsecond, t.Kind == protocol.KindTimestampTZ)
		return Scalar{Node: node, Holds: inMicros, Encode: encodeMicros}
	case protocol.KindTime:
		return Scalar{Node: parquet.TimeAdjusted(parquet.Microsecond, false), Holds: inMicros, Encode: encodeMicros}
	default:
		return Text()
	}
}

func integerScalar(bits int) Scalar {
	switch {
	case bits > 64:
		return Decimal(min(bits*30103/100_000+1, MaxPrecision), 0, maxDecimalBytes) // log10(2) digits a bit
	case bits > 0 && bits <= 32:
		return Scalar{Node: parquet.Int(32), Holds: protocol.Type{Kind: protocol.KindInteger, Bits: 32}, Encode: encodeInt32}
	}
	return Scalar{Node: parquet.Int(64), Holds: protocol.Type{Kind: protocol.KindInteger, Bits: 64}, Encode: encodeInt64, Loose: bits == 0}
}

func declaredDecimal(t protocol.Type) Scalar {
	switch {
	case t.Precision > MaxPrecision:
		return Text()
	case t.Precision > 0 && t.Scale >= 0 && t.Scale <= t.Precision:
		return Decimal(t.Precision, t.Scale, maxDecimalBytes)
	}
	s := Decimal(MaxPrecision, looseScale, maxDecimalBytes)
	s.Loose = true
	return s
}

// Decimal is kept in an integer, or past 18 digits in size bytes.
func Decimal(precision, scale, size int) Scalar {
	s := Scalar{Holds: protocol.Type{Kind: protocol.KindDecimal, Precision: precision, Scale: scale}}
	switch {
	case precision <= 9:
		s.Node = parquet.Decimal(scale, precision, parquet.Int32Type)
		s.Encode = func(v *row.Value, _ *Arena) parquet.Value {
			return parquet.Int32Value(int32(unscaled(v.Text, scale).lo))
		}
	case precision <= 18:
		s.Node = parquet.Decimal(scale, precision, parquet.Int64Type)
		s.Encode = func(v *row.Value, _ *Arena) parquet.Value {
			return parquet.Int64Value(int64(unscaled(v.Text, scale).lo))
		}
	default:
		s.Node = parquet.Decimal(scale, precision, parquet.FixedLenByteArrayType(size))
		s.Encode = func(v *row.Value, a *Arena) parquet.Value {
			n := unscaled(v.Text, scale)
			var twos [maxDecimalBytes]byte
			binary.BigEndian.PutUint64(twos[:8], n.hi)
			binary.BigEndian.PutUint64(twos[8:], n.lo)
			return parquet.FixedLenByteArrayValue(a.keep(twos[maxDecimalBytes-size:]))
		}
	}
	return s
}

func floatScalar(holds protocol.Type) Scalar {
	if holds.Bits == 32 {
		return Scalar{Node: parquet.Leaf(parquet.FloatType), Holds: holds, Encode: encodeFloat32}
	}
	return Scalar{Node: parquet.Leaf(parquet.DoubleType), Holds: holds, Encode: encodeFloat64}
}

func encodeBoolean(v *row.Value, _ *Arena) parquet.Value { return parquet.BooleanValue(v.Int == 1) }

func encodeInt32(v *row.Value, _ *Arena) parquet.Value { return parquet.Int32Value(int32(v.Int)) }

func encodeInt64(v *row.Value, _ *Arena) parquet.Value { return parquet.Int64Value(v.Int) }

func encodeFloat32(v *row.Value, _ *Arena) parquet.Value { return parquet.FloatValue(float32(v.Float)) }

func encodeFloat64(v *row.Value, _ *Arena) parquet.Value { return parquet.DoubleValue(v.Float) }

func encodeBytes(v *row.Value, a *Arena) parquet.Value { return parquet.ByteArrayValue(a.keep(v.Text)) }

func encodeUUID(v *row.Value, a *Arena) parquet.Value {
	return parquet.FixedLenByteArrayValue(a.keep(v.Text))
}

func encodeDate(v *row.Value, _ *Arena) parquet.Value {
	return parquet.Int32Value(int32(v.Int / SecondsPerDay))
}

func encodeMicros(v *row.Value, _ *Arena) parquet.Value {
	return parquet.Int64Value(v.Int*microsPerSecond + time.Duration(v.Nanos).Microseconds())
}

// A Record is a group whose fields are not sorted by name.
type Record struct {
	parquet.Group
	fields []parquet.Field
}

// Fields implements [parquet.Node].
func (g Record) Fields() []parquet.Field { return g.fields }

// Add appends a field.
func (g *Record) Add(name string, node parquet.Node) {
	if g.Group == nil {
		g.Group = parquet.Group{}
	}
	g.Group[name] = node
	g.fields = append(g.fields, parquet.Group{name: node}.Fields()...)
}
