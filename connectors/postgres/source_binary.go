package postgres

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// ScanBinary implements [sqlread.BinaryScanner]. Unlike COPY, a query can have a format for each column.
func (s *source) ScanBinary(ctx context.Context, sql string, forms []*sqlread.BinaryForm, f func(row [][]byte) error) error {
	return s.withSettings(ctx, func() error { return s.scanBinary(ctx, sql, forms, f) })
}

func (s *source) scanBinary(ctx context.Context, sql string, forms []*sqlread.BinaryForm, f func(row [][]byte) error) error {
	formats := make([]int16, len(forms))
	for i, form := range forms {
		if form != nil {
			formats[i] = pgtype.BinaryFormatCode
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	result := s.conn.PgConn().ExecParams(ctx, sql, nil, nil, nil, formats)
	var err error
	for i, field := range result.FieldDescriptions() {
		if forms[i] != nil && forms[i].Type != field.DataTypeOID {
			err = &protocol.Failure{Kind: protocol.TransientError, Message: "the type of column " + strconv.Quote(field.Name) + " changed during the run", Hint: "run again"}
		}
	}
	for err == nil && result.NextRow() {
		err = f(result.Values())
	}
	if err != nil {
		cancel() // or closing would wait for all the other rows
		_, _ = result.Close()
		return err
	}
	_, err = result.Close()
	return err
}

// binaryDecoders read the types whose binary form saves work. That of a string or of JSON is its text.
var binaryDecoders = map[uint32]func(buf, v []byte, out *row.Value) []byte{
	pgtype.BoolOID:        readBool,
	pgtype.Int2OID:        readInteger,
	pgtype.Int4OID:        readInteger,
	pgtype.Int8OID:        readInteger,
	pgtype.Float4OID:      readFloat4,
	pgtype.Float8OID:      readFloat8,
	pgtype.NumericOID:     readNumeric,
	pgtype.ByteaOID:       readBytea,
	pgtype.UUIDOID:        readUUID,
	pgtype.DateOID:        readDate,
	pgtype.TimeOID:        readTime,
	pgtype.TimetzOID:      readTimeTZ,
	pgtype.TimestampOID:   readTimestamp,
	pgtype.TimestamptzOID: readTimestampTZ,
}

func readInt16(v []byte) int16 { return int16(binary.BigEndian.Uint16(v)) }
func readInt32(v []byte) int32 { return int32(binary.BigEndian.Uint32(v)) }
func readInt64(v []byte) int64 { return int64(binary.BigEndian.Uint64(v)) }

func readBool(buf, v []byte, out *row.Value) []byte {
	*out = row.Value{Kind: row.Boolean, Int: int64(min(v[0], 1))}
	return buf
}

func readInteger(buf, v []byte, out *row.Value) []byte {
	*out = row.Value{Kind: row.Integer}
	switch len(v) {
	case 2:
		out.Int = int64(readInt16(v))
	case 4:
		out.Int = int64(readInt32(v))
	default:
		out.Int = readInt64(v)
	}
	return buf
}

func readFloat4(buf, v []byte, out *row.Value) []byte {
	*out = row.Value{Kind: row.Float32, Float: float64(math.Float32frombits(binary.BigEndian.Uint32(v)))}
	return buf
}

func readFloat8(buf, v []byte, out *row.Value) []byte {
	*out = row.Value{Kind: row.Float64, Float: math.Float64frombits(binary.BigEndian.Uint64(v))}
	return buf
}

func readBytea(buf, v []byte, out *row.Value) []byte {
	*out = row.Value{Kind: row.Binary, Text: v}
	return buf
}

func readUUID(buf, v []byte, out *row.Value) []byte {
	*out = row.Value{Kind: row.UUID, Text: v}
	return buf
}

// serverEpoch is 2000-01-01, from which the server counts, in Unix seconds.
const serverEpoch = 946_684_800

func readDate(buf, v []byte, out *row.Value) []byte {
	*out = row.Value{Kind: row.Date}
	switch days := readInt32(v); days {
	case math.MaxInt32, math.MinInt32:
		out.Float = math.Inf(int(days))
	default:
		out.Int = serverEpoch + int64(days)*24*60*60
	}
	return buf
}

func readTimestamp(buf, v []byte, out *row.Value) []byte {
	*out = row.Value{Kind: row.Timestamp}
	switch microseconds := readInt64(v); microseconds {
	case math.MaxInt64:
		out.Float = math.Inf(1)
	case math.MinInt64:
		out.Float = math.Inf(-1)
	default:
		out.Int, out.Nanos = splitMicroseconds(microseconds)
		out.Int += serverEpoch
	}
	return buf
}

func readTimestampTZ(buf, v []byte, out *row.Value) []byte {
	buf = readTimestamp(buf, v, out)
	out.Kind = row.TimestampTZ
	return buf
}

func readTime(buf, v []byte, out *row.Value) []byte {
	*out = row.Value{Kind: row.Time}
	out.Int, out.Nanos = splitMicroseconds(readInt64(v))
	return buf
}

func readTimeTZ(buf, v []byte, out *row.Value) []byte {
	buf = readTime(buf, v, out)
	out.Kind, out.Offset = row.TimeTZ, -readInt32(v[8:]) // the server counts westwards
	return buf
}

func splitMicroseconds(microseconds int64) (seconds int64, nanos int32) {
	seconds, rest := microseconds/1e6, microseconds%1e6
	if rest < 0 {
		seconds, rest = seconds-1, rest+1e6
	}
	return seconds, int32(rest * 1000)
}

// The signs of a numeric, other than that of a positive one.
const (
	signNegative      = 0x4000
	signNaN           = 0xC000
	signInfinity      = 0xD000
	signMinusInfinity = 0xF000
)

// readNumeric reads four numbers and then groups of four decimal digits, 16 bits each. The numbers are the
// count of groups, the power of 10,000 of the first, the sign, and how many digits to show after the point.
func readNumeric(buf, v []byte, out *row.Value) []byte {
	weight, sign, scale := int(readInt16(v[2:])), binary.BigEndian.Uint16(v[4:]), int(readInt16(v[6:]))
	*out = row.Value{Kind: row.Decimal}
	start := len(buf)
	switch sign {
	case signNaN:
		buf, out.Float = append(buf, "NaN"...), math.NaN()
	case signInfinity:
		buf, out.Float = append(buf, "Infinity"...), math.Inf(1)
	case signMinusInfinity:
		buf, out.Float = append(buf, "-Infinity"...), math.Inf(-1)
	case signNegative:
		buf = appendDigitGroups(append(buf, '-'), v[8:], weight, scale)
	default:
		buf = appendDigitGroups(buf, v[8:], weight, scale)
	}
	out.Text = slices.Clip(buf[start:])
	return buf
}

func appendDigitGroups(buf, groups []byte, weight, scale int) []byte {
	group := func(power int) uint16 {
		at := 2 * (weight - power)
		if at < 0 || at >= len(groups) {
			return 0
		}
		return binary.BigEndian.Uint16(groups[at:])
	}
	highest := max(weight, 0)
	buf = strconv.AppendUint(buf, uint64(group(highest)), 10)
	for power := highest - 1; power >= 0; power-- {
		buf = appendFourDigits(buf, group(power))
	}
	if scale == 0 {
		return buf
	}
	buf = append(buf, '.')
	end := len(buf) + scale
	for power := -1; len(buf) < end; power-- {
		buf = appendFourDigits(buf, group(power))
	}
	return buf[:end]
}

func appendFourDigits(buf []byte, n uint16) []byte {
	return append(buf, byte('0'+n/1000), byte('0'+n/100%10), byte('0'+n/10%10), byte('0'+n%10))
}
