package binlog

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"io"
	"math"
	"strconv"
)

// These methods take the Data of one of the column's cells. Their text is what a SELECT gives.

// AppendInteger is for an Integer.
func (c *Column) AppendInteger(dst, data []byte, unsigned bool) []byte {
	if unsigned {
		return strconv.AppendUint(dst, little(data), 10)
	}
	return strconv.AppendInt(dst, signed(little(data), c.size), 10)
}

// Number returns a Bit or a Year, the place of an Enum's label from 1 on, or a bit for each of a Set's.
func (c *Column) Number(data []byte) uint64 {
	switch {
	case c.Class == Bit:
		return big(data)
	case c.Class == Year && data[0] != 0:
		return 1900 + uint64(data[0])
	}
	return little(data)
}

// Float returns a Float or a Double.
func (c *Column) Float(data []byte) float64 {
	if c.Class == Float {
		return float64(math.Float32frombits(uint32(little(data))))
	}
	return math.Float64frombits(little(data))
}

// Bytes returns a String, which may be data itself.
func (c *Column) Bytes(data []byte) (_ []byte, err error) {
	if !c.isCompressed || len(data) == 0 {
		return data, nil
	}
	const sizeBits, isBare = 7, 8
	rest := cursor{data: data}
	header := rest.number(1)
	if header == 0 {
		return rest.data, nil
	}
	size := int64(big(rest.take(int(header & sizeBits))))
	var packed io.Reader
	if header&isBare != 0 {
		packed = flate.NewReader(bytes.NewReader(rest.data))
	} else {
		packed, err = zlib.NewReader(bytes.NewReader(rest.data))
	}
	if err != nil {
		return nil, ErrDamaged
	}
	value, err := io.ReadAll(io.LimitReader(packed, size))
	if err != nil || int64(len(value)) != size {
		return nil, ErrDamaged
	}
	return value, nil
}

// A decimal is stored in groups of nine digits, outwards from the point. groupSizes has the bytes that fewer take.
const groupDigits = 9

var groupSizes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func decimalColumn(precision, scale int) Column {
	if precision == 0 || scale > precision {
		return Column{}
	}
	sizeOf := func(digits int) int { return digits/groupDigits*4 + groupSizes[digits%groupDigits] }
	return Column{Class: Decimal, precision: precision, scale: scale, size: sizeOf(precision-scale) + sizeOf(scale)}
}

// AppendDecimal is for a Decimal. Its first bit is set unless it is negative, and then all bits are inverted.
func (c *Column) AppendDecimal(dst, data []byte) []byte {
	var inverted byte
	if data[0]&0x80 == 0 {
		dst, inverted = append(dst, '-'), 0xff
	}
	signBit := byte(0x80)
	appendGroup := func(digits int) {
		var n uint64
		for _, b := range data[:groupSizes[digits]] {
			n, signBit = n<<8|uint64(b^inverted^signBit), 0
		}
		dst, data = appendDigits(dst, n, digits), data[groupSizes[digits]:]
	}
	start, whole := len(dst), c.precision-c.scale
	dst = append(dst, '0')
	appendGroup(whole % groupDigits)
	for range whole / groupDigits {
		appendGroup(groupDigits)
	}
	first := start
	for first < len(dst)-1 && dst[first] == '0' {
		first++
	}
	dst = append(dst[:start], dst[first:]...)
	if c.scale > 0 {
		dst = append(dst, '.')
	}
	for left := c.scale; left > 0; left -= groupDigits {
		appendGroup(min(left, groupDigits))
	}
	return dst
}

// appendDigits appends the last digits of n, with zeros before them if need be.
func appendDigits(dst []byte, n uint64, digits int) []byte {
	dst = append(dst, "000000000"[:digits]...)
	for i := len(dst) - 1; i >= len(dst)-digits; i-- {
		dst[i] += byte(n % 10)
		n /= 10
	}
	return dst
}
