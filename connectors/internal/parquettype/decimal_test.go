package parquettype

import (
	"encoding/binary"
	"math/big"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

const numberPattern = `-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,20})?([eE][-+]?[0-9]{1,2})?`

func parseUnscaled(text string, precision, scale int) (int128, bool) {
	var value row.Value
	parser := row.Parser{Limits: Limits}
	column := Of(protocol.Type{Kind: protocol.KindDecimal, Precision: precision, Scale: scale})
	if parser.Parse(&column.Holds, protocol.AppendString(nil, text), &value) != row.Fits || !IsStorable(&value) {
		return int128{}, false
	}
	return unscaled(value.Text, scale), true
}

// checkDecimal holds unscaled, and the way back, to exact arithmetic.
func checkDecimal(t require.TestingT, number string, precision, scale int) {
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	want, _ := new(big.Rat).SetString(number)
	scaled := new(big.Rat).Mul(want, new(big.Rat).SetInt(power(scale)))
	n, ok := parseUnscaled(number, precision, scale)
	require.Equal(t, scaled.IsInt() && scaled.Num().CmpAbs(power(precision)) < 0, ok)
	if ok {
		twos := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, n.hi), n.lo)
		got, _ := new(big.Rat).SetString(string(AppendScaled(nil, SignedDigits(nil, twos), scale)))
		require.Zero(t, want.Cmp(got))
	}
}

func TestDecimalsAreExactOrRefused(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		precision := MaxPrecision - rapid.IntRange(0, MaxPrecision-1).Draw(t, "fewer digits")
		checkDecimal(t, rapid.StringMatching(numberPattern).Draw(t, "number"), precision, rapid.IntRange(0, precision).Draw(t, "scale"))
	})
}

func FuzzUnscaled(f *testing.F) {
	f.Add("-12.50e-1", uint8(4))
	f.Add("NaN", uint8(0))
	isNumber := regexp.MustCompile("^" + numberPattern + "$")
	f.Fuzz(func(t *testing.T, text string, scale uint8) {
		if isNumber.MatchString(text) {
			checkDecimal(t, text, MaxPrecision, int(scale%MaxPrecision))
		} else {
			parseUnscaled(text, MaxPrecision, int(scale%MaxPrecision))
		}
	})
}
