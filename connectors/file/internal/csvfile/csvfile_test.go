package csvfile

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

func tokenize(text string, s syntax, size int) (rows [][]string, lines []int64, err error) {
	t := newTokenizer(window.New(strings.NewReader(text), size), s)
	for err = t.next(); err == nil; err = t.next() {
		var row []string
		for _, c := range t.cells {
			row = append(row, string(c.text))
		}
		rows, lines = append(rows, row), append(lines, t.line)
	}
	return rows, lines, err
}

func TestTokenizerReadsWhatTheStandardLibraryWrites(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("a é,\"\n\r\\")), 0, 6, -1)
	testenv.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.SliceOfN(text, 1, 4), 1, 5).Draw(t, "rows")
		var b strings.Builder
		require.NoError(t, csv.NewWriter(&b).WriteAll(want))
		got, _, err := tokenize(b.String(), syntax{delimiter: ',', quote: '"'}, rapid.IntRange(1, 20).Draw(t, "window"))
		require.ErrorIs(t, err, io.EOF)
		require.Equal(t, want, got)
	})
}

// Whatever the input, the size of the window does not matter, and what Scan accepts reads as JSON.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{"a,b\r\n1,\"x\"\"\"\r\n", "T\n\na;b\n1.234,5;1.2.2024\n", "a, b\n(1.5e3), \"x\\\"\" \n", "sep=|\n\"", "a,\n1\n",
		"T,,\nU,1,\n,,\na,2020,2021\nx,1,2\n", "a\tb\n1\t\"x\n2\ty\"\n", "# c\na,b\n1,\"x\n2,y\n3,z\"\n"} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, escapes bool) {
		o := &Options{FormulaGuard: true}
		if escapes {
			o.Escape = `\`
		}
		s, _ := o.syntax()
		s.delimiter, s.spaced = ',', escapes
		rows, lines, err := tokenize(text, s, len(text)+1)
		smallRows, smallLines, smallErr := tokenize(text, s, 1)
		require.Equal(t, []any{rows, lines, err}, []any{smallRows, smallLines, smallErr})

		l, err := Scan(strings.NewReader(text), o, Known{}, 0, false)
		if err != nil {
			return
		}
		r, err := NewReader(strings.NewReader(text), l, nil)
		require.NoError(t, err)
		for _, err := r.Next(); !errors.Is(err, io.EOF); _, err = r.Next() {
			require.NoError(t, err)
			var record map[string]json.RawMessage
			require.NoError(t, json.Unmarshal(r.Record(), &record))
			require.Len(t, record, len(l.Columns))
			for _, c := range l.Columns {
				if kind := c.Type.Kind; kind == protocol.KindInteger || kind == protocol.KindDecimal || kind == protocol.KindBoolean {
					require.NotEqual(t, byte('"'), record[c.Name][0], "column %q does not hold its value", c.Name)
				}
			}
		}
	})
}

func orders(rows int) []byte {
	b := []byte("id,status,amount,ratio,paid,created_at,day,ref,note,attrs\n")
	for i := range rows {
		b = fmt.Appendf(b, `%d,shipped,%d.29,0.4495%d,t,2024-01-01 00:00:30.007907+00,2024-01-01,0b9a4d0e-6c7a-4f3e-9d55-3a1f5c0e2b11,`+
			`standard delivery reference 0b9a4d0e6c7a4f3e9d553a1f5c0e2b11,"{""gift"": false, ""items"": 2, ""channel"": ""app""}"`+"\n", i, i%9999, i*7919)
	}
	return b
}

func readOrders(tb testing.TB, file []byte, l *Layout) {
	r, err := NewReader(bytes.NewReader(file), l, nil)
	require.NoError(tb, err)
	for _, err := r.Next(); err == nil; _, err = r.Next() {
		r.Record()
	}
}

func TestNoAllocationPerRow(t *testing.T) {
	allocations := func(rows int) float64 {
		file := orders(rows)
		return testing.AllocsPerRun(1, func() {
			l, err := Scan(bytes.NewReader(file), &Options{}, Known{}, 0, false)
			require.NoError(t, err)
			readOrders(t, file, l)
		})
	}
	require.Less(t, allocations(10_000)-allocations(1000), 100.0)
}

func BenchmarkScan(b *testing.B) {
	file := orders(50_000)
	b.SetBytes(int64(len(file)))
	for b.Loop() {
		_, err := Scan(bytes.NewReader(file), &Options{}, Known{}, 0, false)
		require.NoError(b, err)
	}
}

func BenchmarkRead(b *testing.B) {
	file := orders(50_000)
	l, err := Scan(bytes.NewReader(file), &Options{}, Known{}, 0, false)
	require.NoError(b, err)
	b.SetBytes(int64(len(file)))
	for b.Loop() {
		readOrders(b, file, l)
	}
}

func TestT8TextsOfOneSpellingHaveDifferentValues(t *testing.T) {
	patterns := map[protocol.Kind]string{
		protocol.KindDecimal:     ` ?-?(0|1|1,?000)(\.[01]{1,2})?-? ?`,
		protocol.KindTimestampTZ: `2024(-01-01|/0?1/0?1)[ T]0?[12]:00(:00(\.[05]{1,2})?)?(Z| UTC|\+0[01](:00)?)`,
	}
	testenv.Check(t, func(t *rapid.T) {
		for _, kind := range []protocol.Kind{protocol.KindDecimal, protocol.KindTimestampTZ} {
			f := &field{kind: kind, style: style{mark: '.', grouped: true}}
			spelling, texts := Spelling{}, map[string]string{}
			for _, text := range rapid.SliceOfN(rapid.StringMatching(patterns[kind]), 30, 30).Draw(t, "texts") {
				var typed row.Value
				isOfType := converter(kind, false)(f, &typed, []byte(strings.TrimSpace(text)))
				value := typed.AppendJSON(nil)
				if !isOfType || !spelling.add([]byte(text), f) {
					continue
				}
				if number, isNumber := new(big.Rat).SetString(string(value)); isNumber {
					value = []byte(number.String())
				}
				require.Equal(t, cmp.Or(texts[string(value)], text), text)
				texts[string(value)] = text
			}
		}
	})
}

func TestValuesKeepTheirSpellingThroughAFrame(t *testing.T) {
	const file = "n,d,at,zoned\n-0,1.50,2024-07-01T12:00:00.500,2024-07-01T12:00:00.5+02:00\n7,1e-05,2024-07-01 12:00:00.50,2024-07-01T12:00:00.000Z\n"
	l, err := Scan(strings.NewReader(file), &Options{}, Known{}, 0, false)
	require.NoError(t, err)
	r, err := NewReader(strings.NewReader(file), l, nil)
	require.NoError(t, err)
	for _, want := range []string{
		`{"n":-0,"d":1.50,"at":"2024-07-01T12:00:00.500","zoned":"2024-07-01T10:00:00.5Z"}`,
		`{"n":7,"d":1e-05,"at":"2024-07-01T12:00:00.5","zoned":"2024-07-01T12:00:00.000Z"}`,
	} {
		_, err := r.Next()
		require.NoError(t, err)
		batch := row.Batch{Columns: r.Names()}
		batch.Add(r.Values())
		require.NoError(t, batch.Each(func(values []row.Value) error {
			require.Equal(t, want, string(row.NewObjectEncoder(batch.Columns).Append(nil, values)))
			return nil
		}))
	}
}
