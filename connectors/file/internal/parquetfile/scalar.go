package parquetfile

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

	secondsPerDay   = int64(24 * time.Hour / time.Second)
	microsPerSecond = int64(time.Second / time.Microsecond)
	maxSeconds      = math.MaxInt64/microsPerSecond - 1
)

// limits leave out the largest date and time, which some readers take for infinity.
var limits = row.Limits{MinTime: -maxSeconds, MaxTime: maxSeconds, MaxDate: (math.MaxInt32 - 1) * secondsPerDay, NaN: true, NUL: true}

// isStorable is false of the values that [limits] admit and Parquet lacks.
func isStorable(v *row.Value) bool {
	switch v.Kind {
	case row.Decimal:
		return v.Finite()
	case row.Time:
		return v.Int < secondsPerDay
	default:
		return true
	}
}

// An arena holds the bytes of values until they have been written.
type arena struct{ bytes []byte }

// keep returns a copy of the value that is in the arena.
func (a *arena) keep(value []byte) []byte {
	start := len(a.bytes)
	a.bytes = append(a.bytes, value...)
	return a.bytes[start:]
}

// A scalar is a Parquet type with the way into it.
type scalar struct {
	node parquet.Node
	// holds is the type for a [row.Parser], and encode takes what that gives.
	holds  protocol.Type
	encode func(v *row.Value, a *arena) parquet.Value
	// loose says that the type is a guess, which a value that does not fit overturns.
	loose bool
}

func textScalar() scalar {
	return scalar{node: parquet.String(), holds: protocol.Type{Kind: protocol.KindString}, encode: encodeBytes}
}

func jsonScalar() scalar {
	return scalar{node: parquet.JSON(), holds: row.ColumnType(protocol.Type{Kind: protocol.KindJSON}), encode: encodeBytes}
}

func scalarOf(t protocol.Type) scalar {
	plain := protocol.Type{Kind: t.Kind}
	inMicros := protocol.Type{Kind: t.Kind, Scale: timeScale}
	switch t.Kind {
	case protocol.KindJSON, protocol.KindObject, protocol.KindArray:
		return jsonScalar()
	case protocol.KindBoolean:
		return scalar{node: parquet.Leaf(parquet.BooleanType), holds: plain, encode: encodeBoolean}
	case protocol.KindInteger:
		return integerScalar(t.Bits)
	case protocol.KindDecimal:
		return declaredDecimal(t)
	case protocol.KindFloat:
		return floatScalar(row.ColumnType(t))
	case protocol.KindBinary:
		return scalar{node: parquet.Leaf(parquet.ByteArrayType), holds: plain, encode: encodeBytes}
	case protocol.KindUUID:
		return scalar{node: parquet.UUID(), holds: plain, encode: encodeUUID}
	case protocol.KindDate:
		return scalar{node: parquet.Date(), holds: plain, encode: encodeDate}
	case protocol.KindTimestamp, protocol.KindTimestampTZ:
		node := parquet.TimestampAdjusted(parquet.Microsecond, t.Kind == protocol.KindTimestampTZ)
		return scalar{node: node, holds: inMicros, encode: encodeMicros}
	case protocol.KindTime:
		return scalar{node: parquet.TimeAdjusted(parquet.Microsecond, false), holds: inMicros, encode: encodeMicros}
	default:
		return textScalar()
	}
}

func integerScalar(bits int) scalar {
	switch {
	case bits > 64:
		return decimalScalar(min(bits*30103/100_000+1, maxPrecision), 0) // log10(2) digits a bit
	case bits > 0 && bits <= 32:
		return scalar{node: parquet.Int(32), holds: protocol.Type{Kind: protocol.KindInteger, Bits: 32}, encode: encodeInt32}
	}
	return scalar{node: parquet.Int(64), holds: protocol.Type{Kind: protocol.KindInteger, Bits: 64}, encode: encodeInt64, loose: bits == 0}
}

func declaredDecimal(t protocol.Type) scalar {
	switch {
	case t.Precision > maxPrecision:
		return textScalar()
	case t.Precision > 0 && t.Scale >= 0 && t.Scale <= t.Precision:
		return decimalScalar(t.Precision, t.Scale)
	}
	s := decimalScalar(maxPrecision, looseScale)
	s.loose = true
	return s
}

func decimalScalar(precision, scale int) scalar {
	s := scalar{holds: protocol.Type{Kind: protocol.KindDecimal, Precision: precision, Scale: scale}}
	switch {
	case precision <= 9:
		s.node = parquet.Decimal(scale, precision, parquet.Int32Type)
		s.encode = func(v *row.Value, _ *arena) parquet.Value {
			return parquet.Int32Value(int32(unscaled(v.Text, scale).lo))
		}
	case precision <= 18:
		s.node = parquet.Decimal(scale, precision, parquet.Int64Type)
		s.encode = func(v *row.Value, _ *arena) parquet.Value {
			return parquet.Int64Value(int64(unscaled(v.Text, scale).lo))
		}
	default:
		s.node = parquet.Decimal(scale, precision, parquet.FixedLenByteArrayType(16))
		s.encode = func(v *row.Value, a *arena) parquet.Value {
			n := unscaled(v.Text, scale)
			var twos [16]byte
			binary.BigEndian.PutUint64(twos[:8], n.hi)
			binary.BigEndian.PutUint64(twos[8:], n.lo)
			return parquet.FixedLenByteArrayValue(a.keep(twos[:]))
		}
	}
	return s
}

func floatScalar(holds protocol.Type) scalar {
	if holds.Bits == 32 {
		return scalar{node: parquet.Leaf(parquet.FloatType), holds: holds, encode: encodeFloat32}
	}
	return scalar{node: parquet.Leaf(parquet.DoubleType), holds: holds, encode: encodeFloat64}
}

func encodeBoolean(v *row.Value, _ *arena) parquet.Value { return parquet.BooleanValue(v.Int == 1) }

func encodeInt32(v *row.Value, _ *arena) parquet.Value { return parquet.Int32Value(int32(v.Int)) }

func encodeInt64(v *row.Value, _ *arena) parquet.Value { return parquet.Int64Value(v.Int) }

func encodeFloat32(v *row.Value, _ *arena) parquet.Value { return parquet.FloatValue(float32(v.Float)) }

func encodeFloat64(v *row.Value, _ *arena) parquet.Value { return parquet.DoubleValue(v.Float) }

func encodeBytes(v *row.Value, a *arena) parquet.Value { return parquet.ByteArrayValue(a.keep(v.Text)) }

func encodeUUID(v *row.Value, a *arena) parquet.Value {
	return parquet.FixedLenByteArrayValue(a.keep(v.Text))
}

func encodeDate(v *row.Value, _ *arena) parquet.Value {
	return parquet.Int32Value(int32(v.Int / secondsPerDay))
}

func encodeMicros(v *row.Value, _ *arena) parquet.Value {
	return parquet.Int64Value(v.Int*microsPerSecond + time.Duration(v.Nanos).Microseconds())
}
