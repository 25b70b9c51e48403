// Package rowtest draws values for property tests.
package rowtest

import (
	"math"

	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/protocol/row"
)

const day = 24 * 60 * 60

var specialNumbers = map[string]float64{"NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1)}

// Value draws a value of any kind, special and extreme ones included.
func Value(t *rapid.T) row.Value {
	v := row.Value{Kind: row.Kind(rapid.IntRange(int(row.Null), int(row.JSON)).Draw(t, "kind"))}
	switch v.Kind {
	case row.Null:
	case row.Boolean:
		v = row.Bool(rapid.Bool().Draw(t, "boolean"))
	case row.Integer:
		v.Int = rapid.Int64().Draw(t, "integer")
	case row.Float32:
		v.Float = orSpecial(t, float64(rapid.Float32().Draw(t, "float")))
	case row.Float64:
		v.Float = orSpecial(t, rapid.Float64().Draw(t, "float"))
	case row.Decimal:
		v.Text = matching(t, `-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,20})?|NaN|-?Infinity`)
		v.Float = specialNumbers[string(v.Text)]
	case row.String:
		v.Text = matching(t, `(?s).{0,12}|[\x00"\\\n\t é]{1,4}|-?[0-9]{1,3}|true|2024-02-(29|30)|12:00:00`)
	case row.Binary:
		v.Text = rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")
	case row.UUID:
		v.Text = rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "uuid")
	case row.Date, row.Timestamp, row.TimestampTZ:
		drawDate(t, &v)
	case row.Time, row.TimeTZ:
		drawTime(t, &v)
	case row.JSON:
		v.Text = matching(t, `\{"[a-c]": ?(1\.50|1e400000|"\\u0000"|"\\ud800"|null|\[\])\}|\[1, 2\]|"[a-z]{0,3}(\\n)?"|-?[1-9]e[0-9]|false`)
	}
	return v
}

func matching(t *rapid.T, expression string) []byte {
	return []byte(rapid.StringMatching(expression).Draw(t, "text"))
}

func orSpecial(t *rapid.T, f float64) float64 {
	return rapid.SampledFrom([]float64{f, f, f, math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)}).Draw(t, "special")
}

func drawDate(t *rapid.T, v *row.Value) {
	if rapid.IntRange(0, 9).Draw(t, "infinite") == 9 {
		v.Float = math.Inf(rapid.SampledFrom([]int{-1, 1}).Draw(t, "sign"))
		return
	}
	v.Int = rapid.Int64Range(-3_000_000, 2_200_000_000).Draw(t, "days") * day
	if v.Kind != row.Date {
		v.Int += rapid.Int64Range(0, day-1).Draw(t, "seconds")
		v.Nanos = nanos(t)
	}
}

func drawTime(t *rapid.T, v *row.Value) {
	v.Int = rapid.Int64Range(0, day).Draw(t, "seconds")
	if v.Int < day {
		v.Nanos = nanos(t)
	}
	if v.Kind == row.TimeTZ {
		v.Offset = rapid.Int32Range(-15*3600, 15*3600).Draw(t, "offset")
	}
}

func nanos(t *rapid.T) int32 {
	n := rapid.Int32Range(0, 999_999_999).Draw(t, "nanos")
	return n - n%rapid.SampledFrom([]int32{1, 1e3, 1e6, 1e9}).Draw(t, "unit")
}
