package rowfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/lighterdata/lighter/protocol"
)

// maxBound is the most characters or bytes in a bound, as is Iceberg's default.
const maxBound = 16

// Stats are what a manifest says about a file's columns, by field id. Readers skip files by them.
type Stats struct {
	Rows                int64
	Values, Nulls, NaNs map[int]int64
	Lower, Upper        map[int][]byte
}

// columnStats gathers those of one column.
type columnStats struct {
	nulls, nans int64
	least, most parquet.Value
	compare     func(a, b parquet.Value) int
}

func newColumnStats(c Column, physical parquet.Kind) columnStats {
	s := columnStats{}
	switch {
	case c.Type.Kind == protocol.KindJSON, c.Type.Kind == protocol.KindFloat, c.Type.Kind == protocol.KindUUID:
		// No bounds: those of JSON are of no use, and readers disagree about the order of zeros and of UUIDs.
	case physical == parquet.ByteArray:
		s.compare = func(a, b parquet.Value) int { return bytes.Compare(a.ByteArray(), b.ByteArray()) }
	case physical == parquet.FixedLenByteArray:
		s.compare = compareDecimals
	case physical == parquet.Int32:
		s.compare = func(a, b parquet.Value) int { return cmp.Compare(a.Int32(), b.Int32()) }
	default:
		s.compare = func(a, b parquet.Value) int { return cmp.Compare(a.Int64(), b.Int64()) }
	}
	return s
}

// compareDecimals takes big-endian numbers of one length, in two's complement.
func compareDecimals(a, b parquet.Value) int {
	x, y := a.ByteArray(), b.ByteArray()
	return cmp.Or(cmp.Compare(int8(x[0]), int8(y[0])), bytes.Compare(x[1:], y[1:]))
}

func (s *columnStats) add(values []parquet.Value) {
	for _, v := range values {
		switch {
		case v.IsNull():
			s.nulls++
		case s.compare == nil:
			if v.Kind() == parquet.Double && math.IsNaN(v.Double()) || v.Kind() == parquet.Float && math.IsNaN(float64(v.Float())) {
				s.nans++
			}
		case s.least.IsNull():
			s.least, s.most = v, v
		case s.compare(v, s.most) > 0:
			s.most = v
		case s.compare(v, s.least) < 0:
			s.least = v
		}
	}
	s.least, s.most = s.least.Clone(), s.most.Clone()
}

func (s *columnStats) addTo(stats *Stats, c Column) {
	stats.Values[c.ID], stats.Nulls[c.ID] = stats.Rows, s.nulls
	if c.Type.Kind == protocol.KindFloat {
		stats.NaNs[c.ID] = s.nans
	}
	if s.least.IsNull() {
		return
	}
	lower, upper := serialize(c.Type.Kind, s.least), serialize(c.Type.Kind, s.most)
	switch {
	case c.Required:
	case c.Type.Kind == protocol.KindString:
		lower, upper = firstRunes(lower), textAbove(upper)
	case c.Type.Kind == protocol.KindBinary:
		lower, upper = lower[:min(len(lower), maxBound)], bytesAbove(upper)
	}
	if upper != nil { // some readers take a bound only with its fellow
		stats.Lower[c.ID], stats.Upper[c.ID] = lower, upper
	}
}

// serialize returns a value in Iceberg's binary form for single values. It is never nil.
func serialize(kind protocol.Kind, v parquet.Value) []byte {
	if kind != protocol.KindDecimal {
		return v.AppendBytes([]byte{})
	}
	var twos []byte
	switch v.Kind() {
	case parquet.Int32:
		twos = binary.BigEndian.AppendUint32(nil, v.Uint32())
	case parquet.Int64:
		twos = binary.BigEndian.AppendUint64(nil, v.Uint64())
	default:
		twos = bytes.Clone(v.ByteArray())
	}
	for len(twos) > 1 && twos[0] == byte(int8(twos[1])>>7) { // it only repeats the sign
		twos = twos[1:]
	}
	return twos
}

func firstRunes(text []byte) []byte {
	end := 0
	for range maxBound {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return bytes.Clone(text[:end])
}

// textAbove returns a short text that is not less than the given one, or nil if there is none.
func textAbove(text []byte) []byte {
	start := firstRunes(text)
	if len(start) == len(text) {
		return start
	}
	for len(start) > 0 {
		last, size := utf8.DecodeLastRune(start)
		start = start[:len(start)-size]
		if utf8.ValidRune(last + 1) {
			return utf8.AppendRune(start, last+1)
		}
	}
	return nil
}

// bytesAbove is [textAbove] for binary values.
func bytesAbove(value []byte) []byte {
	if len(value) <= maxBound {
		return value
	}
	for end := maxBound; end > 0; end-- {
		if value[end-1] < math.MaxUint8 {
			return append(bytes.Clone(value[:end-1]), value[end-1]+1)
		}
	}
	return nil
}
