package infer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

func TestTypeHoldsEveryValueInAnyOrder(t *testing.T) {
	for values, want := range map[string]protocol.Kind{
		`1 null -9223372036854775808`:      protocol.KindInteger,
		`1 9223372036854775808`:            protocol.KindDecimal,
		`1 2.50 1e3`:                       protocol.KindDecimal,
		`true false`:                       protocol.KindBoolean,
		`"00042" "7"`:                      protocol.KindString,
		`"2024-02-29"`:                     protocol.KindDate,
		`"2024-02-29" "2023-02-29"`:        protocol.KindString,
		`"2024-07-01T12:00:00.123456"`:     protocol.KindTimestamp,
		`"2024-07-01T12:00:00+02:00"`:      protocol.KindTimestampTZ,
		`"2024-07-01T12:00:00.123456789Z"`: protocol.KindString,
		`"2024-07-01T12:00:00Z" ""`:        protocol.KindString,
		`{} {"a":1}`:                       protocol.KindObject,
		`[] [1,"a"]`:                       protocol.KindArray,
		`1 "n/a"`:                          protocol.KindString,
		`true 1 {}`:                        protocol.KindString,
		`[] {}`:                            protocol.KindJSON,
		`null`:                             protocol.KindString,
	} {
		var forwards, backwards infer.Records
		list := strings.Fields(values)
		for i := range list {
			require.NoError(t, forwards.Add([]byte(`{"v": `+list[i]+`}`)))
			require.NoError(t, backwards.Add([]byte(`{"v":`+list[len(list)-1-i]+`}`)))
		}
		assert.Equal(t, want, forwards.Columns()[0].Type.Kind, values)
		assert.Equal(t, forwards.Columns(), backwards.Columns(), values)
	}
}

func TestColumnsKeepTheOrderOfFirstAppearance(t *testing.T) {
	var r infer.Records
	require.NoError(t, r.Add([]byte(`{"b":null,"a":true}`)))
	require.NoError(t, r.Add([]byte(`{"c":"x","a":false}`)))
	assert.Equal(t, []protocol.Column{
		{Name: "b"}, {Name: "a", Type: protocol.Type{Kind: protocol.KindBoolean}}, {Name: "c", Type: protocol.Type{Kind: protocol.KindString}},
	}, r.Observed())
}

func TestBadRecordsAreRefused(t *testing.T) {
	var r infer.Records
	for _, record := range []string{``, `[1]`, `{"a":`, `{} {}`} {
		assert.ErrorIs(t, r.Add([]byte(record)), infer.ErrNotObject, record)
	}
	assert.ErrorContains(t, r.Add([]byte(`{"a":1,"a":2}`)), "two fields")
	for i := 1; i < infer.MaxColumns; i++ {
		require.NoError(t, r.Add(fmt.Appendf(nil, `{"c%d":1}`, i)))
	}
	assert.ErrorIs(t, r.Add([]byte(`{"last":1}`)), infer.ErrTooManyColumns)
}

func TestMergedDecimalsKeepAllDigits(t *testing.T) {
	decimal := func(p, s int) protocol.Type { return protocol.Type{Kind: protocol.KindDecimal, Precision: p, Scale: s} }
	assert.Equal(t, decimal(14, 4), infer.Merge(decimal(12, 2), decimal(5, 4)))
	assert.Equal(t, decimal(0, 0), infer.Merge(decimal(12, 2), decimal(0, 0)))
}

func TestMomentsAreSpelledAsRecordsSpellThem(t *testing.T) {
	for text, want := range map[string]string{
		"2024-07-01":                     `"2024-07-01"`,
		"2024-07-01 9:05":                `"2024-07-01T09:05:00"`,
		"2024-07-01 12:05:01 AM":         `"2024-07-01T00:05:01"`,
		"2024-07-01 00:30:00.25+02":      `"2024-06-30T22:30:00.25Z"`,
		"2024-07-01T12:00:00-0330":       `"2024-07-01T15:30:00Z"`,
		"2024-07-01 12:00:00 UTC":        `"2024-07-01T12:00:00Z"`,
		"2024-07-01T24:00:00":            "",
		"2024-07-01T12:00:00+2":          "",
		"2024-07-01 1:05 PM":             `"2024-07-01T13:05:00"`,
		"2024-07-01 13:05 PM":            "",
		"2024-7-1":                       "",
		"2024-07-1Z":                     "",
		"2024-07-01 BC":                  "",
		"2024-07-01t12:00:00z":           "",
		"2024-07-01 12:00:00,5":          "",
		"2024-07-01 12:00:00 +0200":      "",
		"2024-07-01 12:00:00+02:00:30":   "",
		"2024-07-01 12:00:00.1234560000": "",
		"0000-00-00":                     "",
		"2024-07-01 and other words":     "",
	} {
		m, ok := infer.ParseMoment([]byte(text))
		if assert.Equal(t, want != "", ok, text) && ok {
			assert.Equal(t, want, string(infer.AppendTime(nil, m.Time(), m.Kind)))
		}
	}
}

func FuzzMomentAgreesWithTime(f *testing.F) {
	f.Add("2024-07-01T12:00:00.123456+02:00")
	f.Add("2024-07-01 1:2:3")
	f.Fuzz(func(t *testing.T, text string) {
		if m, ok := infer.ParseMoment([]byte(text)); ok && m.Canonical && m.Kind == protocol.KindTimestampTZ {
			want, err := time.Parse(time.RFC3339Nano, text)
			require.NoError(t, err)
			require.True(t, want.Equal(m.Time()))
		}
	})
}
