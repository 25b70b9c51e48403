package parquetfile

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"

	"github.com/lighterdata/lighter/connectors/internal/parquettype"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

// A printer appends a value as JSON. It returns nil for one that its type forbids.
type printer func(b []byte, v parquet.Value) []byte

// julianEpoch is the Julian day of 1 January 1970.
const julianEpoch = 2_440_588

// leafOf returns how a record carries the values of a Parquet type.
func leafOf(t parquet.Type) (protocol.Type, printer) {
	var logical format.LogicalTypeValue
	if l := t.LogicalType(); l != nil {
		logical = l.Value
	}
	switch l := logical.(type) {
	case *format.StringType, *format.EnumType:
		return protocol.Type{Kind: protocol.KindString}, printString
	case *format.JsonType:
		return protocol.Type{Kind: protocol.KindJSON}, printJSON
	case *format.UUIDType:
		return protocol.Type{Kind: protocol.KindUUID}, func(b []byte, v parquet.Value) []byte {
			return protocol.AppendString(b, uuid.UUID(v.ByteArray()).String())
		}
	case *format.DecimalType:
		return protocol.Type{Kind: protocol.KindDecimal, Precision: int(l.Precision), Scale: int(l.Scale)}, decimalPrinter(int(l.Scale))
	case *format.Float16Type:
		return protocol.Type{Kind: protocol.KindFloat, Bits: 32}, func(b []byte, v parquet.Value) []byte {
			return appendFloat(b, float64(float16.Frombits(binary.LittleEndian.Uint16(v.ByteArray())).Float32()), 32)
		}
	case *format.DateType:
		return protocol.Type{Kind: protocol.KindDate}, momentPrinter(protocol.KindDate, math.MaxInt32, func(days int64) time.Time {
			return time.Unix(days*parquettype.SecondsPerDay, 0)
		})
	case *format.TimestampType:
		kind, unit := protocol.KindTimestamp, int64(l.Unit.Value.Duration())
		if l.IsAdjustedToUTC {
			kind = protocol.KindTimestampTZ
		}
		return protocol.Type{Kind: kind}, momentPrinter(kind, math.MaxInt64, func(n int64) time.Time {
			return time.Unix(n/(1e9/unit), n%(1e9/unit)*unit)
		})
	case *format.TimeType:
		return protocol.Type{Kind: protocol.KindTime}, func(b []byte, v parquet.Value) []byte {
			return time.Unix(0, signed(v)*int64(l.Unit.Value.Duration())).UTC().AppendFormat(b, `"15:04:05.999999999"`)
		}
	case *format.IntType:
		if !l.IsSigned {
			return protocol.Type{Kind: protocol.KindInteger, Bits: int(l.BitWidth) + 1}, func(b []byte, v parquet.Value) []byte {
				return strconv.AppendUint(b, v.Uint64()&(math.MaxUint64>>(64-l.BitWidth)), 10)
			}
		}
	}
	return physicalLeaf(t)
}

func physicalLeaf(t parquet.Type) (protocol.Type, printer) {
	switch t.Kind() {
	case parquet.Boolean:
		return protocol.Type{Kind: protocol.KindBoolean}, func(b []byte, v parquet.Value) []byte { return strconv.AppendBool(b, v.Boolean()) }
	case parquet.Int32:
		return protocol.Type{Kind: protocol.KindInteger, Bits: 32}, printInteger
	case parquet.Int64:
		return protocol.Type{Kind: protocol.KindInteger, Bits: 64}, printInteger
	case parquet.Float:
		return protocol.Type{Kind: protocol.KindFloat, Bits: 32}, func(b []byte, v parquet.Value) []byte { return appendFloat(b, float64(v.Float()), 32) }
	case parquet.Double:
		return protocol.Type{Kind: protocol.KindFloat, Bits: 64}, func(b []byte, v parquet.Value) []byte { return appendFloat(b, v.Double(), 64) }
	case parquet.Int96: // the timestamp of Spark and Impala
		return protocol.Type{Kind: protocol.KindTimestamp}, func(b []byte, v parquet.Value) []byte {
			return appendMoment(b, int96Time(v.Int96()), protocol.KindTimestamp)
		}
	default:
		return protocol.Type{Kind: protocol.KindBinary}, func(b []byte, v parquet.Value) []byte {
			return append(base64.StdEncoding.AppendEncode(append(b, '"'), v.ByteArray()), '"')
		}
	}
}

// int96Time counts in microseconds, as Spark does. Where they overflowed in Spark, they overflow back here.
func int96Time(words [3]uint32) time.Time {
	days, nanos := int64(int32(words[2]))-julianEpoch, int64(words[1])<<32|int64(words[0])
	return time.UnixMicro(days*parquettype.SecondsPerDay*1e6 + nanos/1e3).Add(time.Duration(nanos % 1e3))
}

func signed(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func printInteger(b []byte, v parquet.Value) []byte { return strconv.AppendInt(b, signed(v), 10) }

func printString(b []byte, v parquet.Value) []byte {
	if !utf8.Valid(v.ByteArray()) {
		return nil
	}
	return protocol.AppendString(b, v.ByteArray())
}

func printJSON(b []byte, v parquet.Value) []byte {
	if text := v.ByteArray(); jx.Valid(text) && utf8.Valid(text) {
		if bytes.IndexByte(text, '\n') >= 0 { // it is white space, and a record is one line
			text = bytes.ReplaceAll(text, []byte("\n"), []byte(" "))
		}
		return append(b, text...)
	}
	return printString(b, v)
}

func appendFloat(b []byte, f float64, bits int) []byte {
	switch {
	case math.IsNaN(f):
		return append(b, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(b, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(b, `"-Infinity"`...)
	case f != 0 && (math.Abs(f) < 1e-6 || math.Abs(f) >= 1e21):
		return strconv.AppendFloat(b, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(b, f, 'f', -1, bits)
}

func decimalPrinter(scale int) printer {
	var digits []byte
	return func(b []byte, v parquet.Value) []byte {
		if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
			digits = printInteger(digits[:0], v)
		} else {
			digits = parquettype.SignedDigits(digits[:0], v.ByteArray())
		}
		return parquettype.AppendScaled(b, digits, scale)
	}
}

// momentPrinter takes the largest number and its negative for the infinities, as DuckDB writes them.
func momentPrinter(kind protocol.Kind, infinity int64, at func(int64) time.Time) printer {
	return func(b []byte, v parquet.Value) []byte {
		switch n := signed(v); n {
		case infinity:
			return append(b, `"infinity"`...)
		case -infinity:
			return append(b, `"-infinity"`...)
		default:
			return appendMoment(b, at(n), kind)
		}
	}
}

func appendMoment(b []byte, t time.Time, kind protocol.Kind) []byte {
	t = t.UTC()
	if t.Year() > 0 {
		return infer.AppendTime(b, t, kind)
	}
	// Year 0 is 1 BC. The calendar repeats every 400 years.
	text := infer.AppendTime(nil, t.AddDate(2000-t.Year()/400*400, 0, 0), kind)
	year := strconv.Itoa(1 - t.Year())
	b = append(append(append(b, '"'), "000"[min(len(year)-1, 3):]...), year...)
	return append(append(b, text[len(`"2000`):len(text)-1]...), ` BC"`...)
}
