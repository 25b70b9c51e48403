package parquettype

import (
	"bytes"
	"math/big"
	"math/bits"
)

// MaxPrecision is the most digits that Parquet's readers take in a decimal.
const MaxPrecision = 38

// An int128 is in two's complement.
type int128 struct{ hi, lo uint64 }

func (n int128) timesTenPlus(digit byte) int128 {
	hi, lo := bits.Mul64(n.lo, 10)
	lo, carry := bits.Add64(lo, uint64(digit), 0)
	return int128{n.hi*10 + hi + carry, lo}
}

// unscaled returns a number times ten to the scale. It takes the text of a [row.Decimal] that fits its column.
func unscaled(number []byte, scale int) (n int128) {
	number, negative := bytes.CutPrefix(number, []byte("-"))
	whole, fraction, _ := bytes.Cut(number, []byte("."))
	for _, c := range whole {
		n = n.timesTenPlus(c - '0')
	}
	for i := range scale {
		var digit byte
		if i < len(fraction) {
			digit = fraction[i] - '0'
		}
		n = n.timesTenPlus(digit)
	}
	if negative {
		lo, borrow := bits.Sub64(0, n.lo, 0)
		n = int128{-n.hi - borrow, lo}
	}
	return n
}

// SignedDigits appends the big-endian number in two's complement.
func SignedDigits(b, twos []byte) []byte {
	n := new(big.Int).SetBytes(twos)
	if len(twos) > 0 && twos[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(twos))))
	}
	return n.Append(b, 10)
}

// AppendScaled appends an integer, given in digits, divided by ten to the scale.
func AppendScaled(b, digits []byte, scale int) []byte {
	if digits[0] == '-' {
		b, digits = append(b, '-'), digits[1:]
	}
	if scale <= 0 {
		return append(b, digits...)
	}
	if point := len(digits) - scale; point > 0 {
		return append(append(append(b, digits[:point]...), '.'), digits[point:]...)
	}
	b = append(b, "0."...)
	for range scale - len(digits) {
		b = append(b, '0')
	}
	return append(b, digits...)
}
