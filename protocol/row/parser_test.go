package row

import (
	"encoding/json"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

var wide = Limits{MinTime: math.MinInt64, MaxTime: math.MaxInt64, MaxDate: math.MaxInt64, InfiniteTimes: true, NaN: true}

func read(t protocol.Type, raw string) (Value, Outcome) {
	var v Value
	p := Parser{Limits: wide}
	o := p.Parse(&t, []byte(raw), &v)
	return v, o
}

func TestNumbersFitExactlyWhenArithmeticSaysSo(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?(0|[1-9][0-9]{0,4}0{0,3})(\.0{0,3}[0-9]{1,3}0{0,3})?([eE][-+]?[0-9])?`).Draw(t, "text")
		want, _ := new(big.Rat).SetString(text)

		v, o := read(protocol.Type{Kind: protocol.KindInteger, Bits: 16}, text)
		require.Equal(t, want.IsInt() && want.Num().Int64() >= math.MinInt16 && want.Num().Int64() <= math.MaxInt16, o == Fits)
		require.True(t, o != Fits || v.Int == want.Num().Int64())

		precision, scale := rapid.IntRange(1, 12).Draw(t, "precision"), rapid.IntRange(-3, 12).Draw(t, "scale")
		units := new(big.Rat).Mul(want, ratio(t, scale))
		v, o = read(protocol.Type{Kind: protocol.KindDecimal, Precision: precision, Scale: scale}, text)
		require.Equal(t, units.IsInt() && units.Abs(units).Cmp(ratio(t, precision)) < 0, o == Fits)
		if o == Fits {
			got, _ := new(big.Rat).SetString(string(v.Text))
			require.Zero(t, got.Cmp(want), "%s", v.Text)
			require.NotContains(t, strings.ToLower(string(v.Text)), "e")
		}
	})
}

// ratio returns 10 to the power of n.
func ratio(t *rapid.T, n int) *big.Rat {
	r, ok := new(big.Rat).SetString("1e" + big.NewInt(int64(n)).String())
	require.True(t, ok)
	return r
}

func TestTimestampsAgreeWithPackageTime(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		zone := time.FixedZone("", 60*rapid.IntRange(-900, 900).Draw(t, "zone"))
		want := time.Unix(rapid.Int64Range(-62e9, 253e9).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")).In(zone)
		layout := rapid.SampledFrom([]string{time.RFC3339Nano, "2006-01-02 15:04:05.000000000-0700", "2006-1-2 15:04:05,999999999 -07:00"}).Draw(t, "layout")
		v, o := read(protocol.Type{Kind: protocol.KindTimestampTZ, Scale: 9}, `"`+want.Format(layout)+`"`)
		require.Equal(t, Fits, o)
		require.Equal(t, want.UTC().Format(time.RFC3339Nano), string(v.AppendText(nil)))
	})
}

var fuzzTypes = []protocol.Type{
	{Kind: protocol.KindString}, {Kind: protocol.KindJSON}, {Kind: protocol.KindBoolean}, {Kind: protocol.KindUUID},
	{Kind: protocol.KindInteger, Bits: 64}, {Kind: protocol.KindFloat, Bits: 32}, {Kind: protocol.KindDecimal}, {Kind: protocol.KindDecimal, Precision: 5, Scale: 2},
	{Kind: protocol.KindDate}, {Kind: protocol.KindTimestamp, Scale: 6}, {Kind: protocol.KindTimestampTZ, Scale: 9},
	{Kind: protocol.KindTime}, {Kind: protocol.KindTimeTZ, Scale: 6}, {Kind: protocol.KindBinary},
}

// FuzzParse holds that what is stored can be stored, and that it reads back as itself.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`"a\u0000\ud800\ud83c\udfa9\\u0000"`, "\"\xff\"", `-1.50e-2`, `"0044-03-15 12:00:00.1234567891+01:30 BC"`, `"24:00"`, `"-infinity"`,
		`[["a",null],["\"",1]]`, `{"\u0000":[1e999999]}`, `"0f8fad5b-d9cb-469f-a165-70867728950e"`, "true",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		if raw = strings.TrimSpace(raw); !json.Valid([]byte(raw)) || raw == "null" {
			return
		}
		for _, column := range fuzzTypes {
			v, o := read(column, raw)
			if o == Unfit || column.Kind == protocol.KindBinary {
				continue
			}
			text := string(v.AppendText(nil))
			require.True(t, utf8.ValidString(text) && !strings.Contains(text, "\x00"), "%q", text)
			stored := text
			if column.Kind != protocol.KindJSON {
				stored = string(protocol.AppendString(nil, text))
			}
			again, o := read(column, stored)
			if column.Kind == protocol.KindTimestamp || column.Kind == protocol.KindTimestampTZ {
				if year := time.Unix(v.Int, 0).UTC().Year(); year > 9999999 || year < -9999998 {
					continue // an offset took it past the last year that can be spelt
				}
			}
			require.Equal(t, Fits, o, "%s %s", column.Kind, stored)
			require.Equal(t, text, string(again.AppendText(nil)))
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for kind, raw := range map[protocol.Kind]string{
		protocol.KindInteger: "1234567", protocol.KindDecimal: "1047.29", protocol.KindFloat: "0.0224779351718155",
		protocol.KindString: `"standard delivery reference 0f8fad5bd9cb469fa16570867728950e"`, protocol.KindTimestampTZ: `"2024-01-01T08:20:07.907123Z"`,
		protocol.KindUUID: `"0f8fad5b-d9cb-469f-a165-70867728950e"`, protocol.KindJSON: `{"gift": false, "items": 7, "channel": "app"}`,
	} {
		b.Run(string(kind), func(b *testing.B) {
			p, column, value := Parser{Limits: wide}, protocol.Type{Kind: kind, Bits: 64, Scale: 6}, []byte(raw)
			var v Value
			for b.ReportAllocs(); b.Loop(); {
				if p.Parse(&column, value, &v) != Fits {
					b.Fatal("the value does not fit")
				}
			}
		})
	}
}
