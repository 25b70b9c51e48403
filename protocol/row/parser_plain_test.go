package row

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

// takesFastPath fails unless the fast path declines the value or agrees with the general parser.
func takesFastPath(t *testing.T, limits Limits, column protocol.Type, raw string) bool {
	var fast, general Value
	ok := (&Parser{Limits: limits}).parsePlain(&column, []byte(raw), &fast)
	o := Fits
	if ok {
		o = (&Parser{Limits: limits}).parseAny(&column, []byte(raw), &general)
	}
	if o != Fits || !reflect.DeepEqual(fast, general) {
		t.Fatalf("%s as %+v is %+v, but the general parser gives %+v and outcome %d", raw, column, fast, general, o)
	}
	return ok
}

func TestTheFastPathAgreesOnEveryEditOfAByte(t *testing.T) {
	narrow := Limits{MinTime: 0, MaxTime: 2e9, MaxDate: 3e9}
	for raw, column := range map[string]protocol.Type{
		`32767`:                               {Kind: protocol.KindInteger, Bits: 16},
		`922337203685477580`:                  {Kind: protocol.KindInteger, Bits: 64},
		`-1.25e-30`:                           {Kind: protocol.KindFloat, Bits: 32},
		`1.5e300`:                             {Kind: protocol.KindFloat, Bits: 64},
		`"2024-02-28"`:                        {Kind: protocol.KindDate},
		`"2023-10-31T23:59:59"`:               {Kind: protocol.KindTimestamp},
		`"1999-02-20T20:00:07.907Z"`:          {Kind: protocol.KindTimestampTZ, Scale: 3},
		`"2000-01-01T00:00:00.123456789Z"`:    {Kind: protocol.KindTimestampTZ, Scale: 9},
		`{"e": [1, 12345678], "u0000": "e1"}`: {Kind: protocol.KindJSON},
	} {
		require.True(t, takesFastPath(t, narrow, column, raw), raw)
		for i := range raw {
			edits := []string{raw[:i] + raw[i+1:], raw[:i] + `"`}
			for c := range 256 {
				edit := raw[:i] + string([]byte{byte(c)})
				edits = append(edits, edit+raw[i:], edit+raw[i+1:])
			}
			for _, edit := range edits {
				if json.Valid([]byte(edit)) && strings.TrimSpace(edit) == edit {
					takesFastPath(t, wide, column, edit)
					takesFastPath(t, narrow, column, edit)
				}
			}
		}
	}
}

func TestTheFastPathAgreesOnTheCalendar(t *testing.T) {
	for d := time.Date(100, 1, 1, 0, 0, 0, 0, time.UTC); d.Year() < 10000; d = d.AddDate(0, 0, 29) {
		fast := takesFastPath(t, wide, protocol.Type{Kind: protocol.KindDate}, d.Format(`"2006-01-02"`))
		require.True(t, fast || d.Month() == 2 && d.Day() == 29)
	}
}
