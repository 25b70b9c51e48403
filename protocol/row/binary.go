package row

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/go-faster/jx"
)

// In the binary codec a value is its [Kind] in one byte, and then the fields of that kind:
//
//	Null                           nothing
//	Boolean, Integer               a varint
//	Float32, Float64               the bits
//	Decimal, String, Binary, JSON  a count of bytes, and those
//	UUID                           16 bytes
//	Date, Timestamp, TimestampTZ   seconds in 8 bytes and nanoseconds in 4; the seconds of an infinite one are the extreme ones
//	Time, TimeTZ                   seconds as a varint, nanoseconds in 4 bytes, and the offset as a varint
//
// All numbers of a fixed size are little-endian.

// The ranges of times, which are those that text can spell.
const (
	maxUnixSeconds = 9_990_000 * 365 * day
	maxOffset      = 16*3600 - 1
)

func appendSized[S string | []byte](b []byte, s S) []byte {
	b = binary.AppendUvarint(b, uint64(len(s)))
	return append(b, s...)
}

func (v *Value) appendBinary(b []byte) []byte {
	b = append(b, byte(v.Kind))
	switch v.Kind {
	case Null:
		return b
	case Boolean, Integer:
		return binary.AppendVarint(b, v.Int)
	case Float32:
		return binary.LittleEndian.AppendUint32(b, math.Float32bits(float32(v.Float)))
	case Float64:
		return binary.LittleEndian.AppendUint64(b, math.Float64bits(v.Float))
	case UUID:
		return append(b, v.Text...)
	case Date, Timestamp, TimestampTZ:
		b = binary.LittleEndian.AppendUint64(b, uint64(v.secondsOrExtreme()))
		return binary.LittleEndian.AppendUint32(b, uint32(v.Nanos))
	case Time, TimeTZ:
		b = binary.AppendVarint(b, v.Int)
		b = binary.LittleEndian.AppendUint32(b, uint32(v.Nanos))
		return binary.AppendVarint(b, int64(v.Offset))
	default:
		return appendSized(b, v.Text)
	}
}

func (v *Value) secondsOrExtreme() int64 {
	switch {
	case v.Float > 0:
		return math.MaxInt64
	case v.Float < 0:
		return math.MinInt64
	}
	return v.Int
}

// A decoder reads the body of a frame. Once it has failed, what it returns means nothing.
//
// It admits only values that keep the promises of their [Kind], so that nothing after it has to check them.
type decoder struct {
	rest   []byte
	failed bool
	json   jx.Decoder
}

func (d *decoder) require(condition bool) {
	if !condition {
		d.failed = true
	}
}

// fixed reads n bytes. If there are fewer, it returns zeros.
func (d *decoder) fixed(n int) []byte {
	if n > len(d.rest) {
		d.failed = true
		return make([]byte, n)
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) count(most int) int {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 || n > uint64(most) {
		d.failed = true
		return 0
	}
	d.rest = d.rest[size:]
	return int(n)
}

func (d *decoder) sized() []byte {
	n := d.count(len(d.rest))
	if n > len(d.rest) {
		d.failed = true
		return nil
	}
	return d.fixed(n)
}

func (d *decoder) integer(lowest, highest int64) int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 || n < lowest || n > highest {
		d.failed = true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) nanos() int32 {
	nanos := binary.LittleEndian.Uint32(d.fixed(4))
	d.require(nanos < 1e9)
	return int32(nanos)
}

func (d *decoder) value(v *Value) {
	*v = Value{Kind: Kind(d.fixed(1)[0])}
	switch v.Kind {
	case Null:
	case Boolean:
		v.Int = d.integer(0, 1)
	case Integer:
		v.Int = d.integer(math.MinInt64, math.MaxInt64)
	case Float32:
		v.Float = float64(math.Float32frombits(binary.LittleEndian.Uint32(d.fixed(4))))
	case Float64:
		v.Float = math.Float64frombits(binary.LittleEndian.Uint64(d.fixed(8)))
	case Decimal:
		d.decimal(v)
	case String, Binary:
		v.Text = d.sized()
	case UUID:
		v.Text = d.fixed(16)
	case Date, Timestamp, TimestampTZ:
		d.date(v)
	case Time, TimeTZ:
		d.timeOfDay(v)
	case JSON:
		v.Text = d.sized()
		d.json.ResetBytes(v.Text)
		d.require(d.json.Validate() == nil && v.Text[0] != 'n' && len(bytes.TrimSpace(v.Text)) == len(v.Text))
	default:
		d.failed = true
	}
}

func (d *decoder) decimal(v *Value) {
	v.Text = d.sized()
	var n number
	d.require(n.scanAll(v.Text) && !n.hasExponent || parseSpecial(v.Text, v))
}

func (d *decoder) date(v *Value) {
	seconds := int64(binary.LittleEndian.Uint64(d.fixed(8)))
	nanos := d.nanos()
	switch seconds {
	case math.MaxInt64:
		v.Float = math.Inf(1)
	case math.MinInt64:
		v.Float = math.Inf(-1)
	default:
		v.Int, v.Nanos = seconds, nanos
		d.require(-maxUnixSeconds <= seconds && seconds <= maxUnixSeconds)
		d.require(v.Kind != Date || seconds%day == 0 && nanos == 0)
	}
}

func (d *decoder) timeOfDay(v *Value) {
	v.Int = d.integer(0, day)
	v.Nanos = d.nanos()
	v.Offset = int32(d.integer(-maxOffset, maxOffset))
	d.require(v.Int < day || v.Nanos == 0)
	d.require(v.Kind == TimeTZ || v.Offset == 0)
}
