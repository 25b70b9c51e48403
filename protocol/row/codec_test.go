package row_test

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
	"github.com/lighterdata/lighter/protocol/row/rowtest"
)

var columnTypes = []protocol.Type{
	{Kind: protocol.KindBoolean}, {Kind: protocol.KindUUID},
	{Kind: protocol.KindString}, {Kind: protocol.KindString, Length: 3}, {Kind: protocol.KindString, Native: "interval"},
	{Kind: protocol.KindBinary}, {Kind: protocol.KindBinary, Length: 3},
	{Kind: protocol.KindJSON}, {Kind: protocol.KindJSON, Native: "text"},
	{Kind: protocol.KindInteger, Bits: 16}, {Kind: protocol.KindInteger, Bits: 64},
	{Kind: protocol.KindFloat, Bits: 32}, {Kind: protocol.KindFloat, Bits: 64},
	{Kind: protocol.KindDecimal}, {Kind: protocol.KindDecimal, Precision: 12, Scale: 2},
	{Kind: protocol.KindDate}, {Kind: protocol.KindTimestamp, Scale: 3}, {Kind: protocol.KindTimestamp, Scale: 9},
	{Kind: protocol.KindTimestampTZ, Scale: 6}, {Kind: protocol.KindTime, Scale: 6}, {Kind: protocol.KindTimeTZ, Scale: 9},
}

func frameOf(t require.TestingT, rows ...[]row.Value) []byte {
	batch := row.Batch{Stream: protocol.StreamID{Name: "t", Namespace: "s"}, Columns: make([]string, len(rows[0]))}
	for _, values := range rows {
		batch.Add(values)
	}
	var frame bytes.Buffer
	require.NoError(t, batch.WriteFrame(&frame))
	return frame.Bytes()
}

// linesOf decodes a frame, and returns each value as JSON.
func linesOf(frame []byte) (lines []string, err error) {
	batch, err := row.ReadFrame(frame)
	if err != nil {
		return nil, err
	}
	err = batch.Each(func(values []row.Value) error {
		for _, v := range values {
			lines = append(lines, string(v.AppendJSON(nil)))
		}
		return nil
	})
	return lines, err
}

func TestBothCodecsGiveEveryColumnTheSameValue(t *testing.T) {
	narrow := row.Limits{MinTime: -30e9, MaxTime: 250e9, MaxDate: 260e9}
	testenv.Check(t, func(t *rapid.T) {
		sent := rapid.SliceOfN(rapid.Custom(rowtest.Value), 20, 20).Draw(t, "row")
		batch, err := row.ReadFrame(frameOf(t, sent))
		require.NoError(t, err)
		require.NoError(t, batch.Each(func(received []row.Value) error {
			for i := range sent {
				line := sent[i].AppendJSON(nil)
				require.True(t, json.Valid(line), "%s", line)
				require.Equal(t, string(line), string(received[i].AppendJSON(nil)))
				for _, limits := range []row.Limits{row.Unlimited, narrow} {
					requireSameInEveryColumn(t, limits, line, received[i])
				}
			}
			return nil
		}))
	})
}

func requireSameInEveryColumn(t *rapid.T, limits row.Limits, line []byte, typed row.Value) {
	for _, column := range columnTypes {
		var fromJSON, fromFrame row.Value
		want := (&row.Parser{Limits: limits}).Parse(&column, line, &fromJSON)
		got := (&row.Parser{Limits: limits}).Convert(&column, &typed, &fromFrame)
		same := want == got && (want == row.Unfit || fromJSON.Kind == fromFrame.Kind && bytes.Equal(fromJSON.AppendJSON(nil), fromFrame.AppendJSON(nil)))
		if !same {
			t.Fatalf("%s as %+v is %+v (%d) from JSON, and %+v (%d) from a frame", line, column, fromJSON, want, fromFrame, got)
		}
	}
}

func TestFramesAndLinesKeepTheirOrder(t *testing.T) {
	frame := string(frameOf(t, []row.Value{row.Text("a\nb"), row.Int(10)}))
	lines := protocol.NewLineReader(iotest.OneByteReader(strings.NewReader("first\n" + frame + frame + "last")))
	lines.Frames = true
	for _, want := range []string{"first", frame, frame, "last"} {
		got, err := lines.Next()
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
	_, err := lines.Next()
	assert.ErrorIs(t, err, io.EOF)
}

func TestNoDamageToAFramePassesForRows(t *testing.T) {
	frame := frameOf(t, []row.Value{row.Text("pen"), row.Int(7), row.Raw([]byte(`{"a":1}`))})
	refused := func(input []byte) bool {
		lines := protocol.NewLineReader(bytes.NewReader(input))
		lines.Frames = true
		line, err := lines.Next()
		if err == nil {
			_, err = linesOf(line)
		}
		return err != nil && err != io.EOF //nolint:errorlint // a clean end would hide the loss
	}
	require.False(t, refused(frame))
	for i := range frame {
		assert.True(t, i == 0 || refused(frame[:i]), "cut at %d", i)
		for bit := range 8 {
			damaged := bytes.Clone(frame)
			damaged[i] ^= 1 << bit
			assert.True(t, refused(damaged), "bit %d of byte %d", bit, i)
		}
	}
}

// FuzzFrame gives the decoder any body under a right checksum. What it admits must be safe for all that follows it.
func FuzzFrame(f *testing.F) {
	for seed := range 40 {
		body, _ := protocol.FrameBody(frameOf(f, rapid.SliceOfN(rapid.Custom(rowtest.Value), 1, 4).Example(seed)))
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var frame bytes.Buffer
		require.NoError(t, protocol.WriteFrame(&frame, body))
		batch, err := row.ReadFrame(frame.Bytes())
		if err == nil {
			err = batch.Each(func(values []row.Value) error {
				for _, v := range values {
					require.True(t, json.Valid(v.AppendJSON(nil)), "%+v", v)
					require.True(t, json.Valid(v.AppendCanonical(nil)), "%+v", v)
					for _, column := range columnTypes {
						(&row.Parser{Limits: row.Unlimited}).Convert(&column, &v, new(row.Value))
					}
				}
				return nil
			})
		}
		if err != nil {
			require.ErrorIs(t, err, row.ErrDamaged)
		}
	})
}

func TestTheCanonicalFormTellsMeaningFromSpelling(t *testing.T) {
	canonical := func(kind protocol.Kind, raw string) string {
		var v row.Value
		column := row.ColumnType(protocol.Type{Kind: kind})
		require.Equal(t, row.Fits, (&row.Parser{Limits: row.Unlimited}).Parse(&column, []byte(raw), &v), raw)
		return string(v.AppendCanonical(nil))
	}
	type spelt struct {
		kind protocol.Kind
		raw  string
	}
	for want, spellings := range map[string][]spelt{
		`1500`:                     {{protocol.KindInteger, `1.5e3`}, {protocol.KindDecimal, `1500.00`}, {protocol.KindFloat, `15e2`}, {protocol.KindJSON, `1500.0`}},
		`0`:                        {{protocol.KindDecimal, `-0.0`}, {protocol.KindFloat, `-0`}},
		`0.00001`:                  {{protocol.KindFloat, `1e-5`}, {protocol.KindDecimal, `0.000010`}},
		`"NaN"`:                    {{protocol.KindFloat, `"NaN"`}, {protocol.KindDecimal, `"NaN"`}},
		`"1500"`:                   {{protocol.KindString, `"1500"`}},
		`"2024-07-01T10:00:00.5Z"`: {{protocol.KindTimestampTZ, `"2024-07-01 12:00:00.50 +0200"`}, {protocol.KindTimestamp, `"2024-07-01T10:00:00.5"`}},
		`{"a":[1,"é"],"b":null}`:   {{protocol.KindJSON, `{"b": null, "a": 2, "a": [ 1.0, "\u00e9" ]}`}},
	} {
		for _, s := range spellings {
			assert.Equal(t, want, canonical(s.kind, s.raw), s.raw)
		}
	}
}

func TestMomentsSayWhatTheTextGave(t *testing.T) {
	for text, want := range map[string]row.Moment{
		"1970-01-02":                    {Midnight: 86400},
		"1970-01-02 00:00":              {Midnight: 86400, HasClock: true},
		"1970-01-01T01:00:00.25Z":       {Clock: row.Clock{Seconds: 3600, Nanos: 25e7}, HasClock: true, HasZone: true},
		"1970-01-01 24:00:00 UTC-01:30": {Clock: row.Clock{Seconds: 86400}, Offset: -5400, HasClock: true, HasZone: true},
	} {
		got, ok := row.ParseMoment([]byte(text))
		assert.True(t, ok, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "2023-02-29", "0000-01-01", "2024-13-01", "2024-01-01T", "2024-01-01 24:00:01", "2024-01-01 12:00 CET", "01/02/2024"} {
		_, ok := row.ParseMoment([]byte(text))
		assert.False(t, ok, text)
	}
}
