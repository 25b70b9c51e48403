package jsonfile

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/go-faster/jx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
)

const sample = `{"a": [1, -2.5e+10, 0, true, false, null], "b": {"c": "\u00e9\n\\é"}}`

func TestEveryCutIsTakenForACut(t *testing.T) {
	for n := 1; n < len(sample); n++ {
		_, err := jx.DecodeStr(sample[:n]).Raw()
		assert.True(t, isCut(err), "%s: %v", sample[:n], err)
	}
}

func readAll(t *testing.T, text, path string, size int) (records []string, whole bool) {
	r := &Reader{scanner: scanner{in: window.New(strings.NewReader(text), size)}, path: path}
	for {
		if _, err := r.Next(); err != nil {
			return records, err == io.EOF //nolint:errorlint // it is never wrapped
		}
		require.True(t, json.Valid(r.Record()))
		records = append(records, string(r.Record()))
	}
}

// Whatever the input, the size of the window does not matter, and a list has the records that the standard library finds.
func FuzzRead(f *testing.F) {
	f.Add("[" + sample + ",\n" + sample + "]")
	f.Add(sample + "\r\n{\"a\":1,}")
	f.Add(`{"a":NaN,"b":[-Infinity,"NaN\"",Infinity]}` + "\n")
	f.Add(`{"n":12,"x":` + sample + `,"a":{"b":[{"c":1},{}],"d":NaN},"e":[[1],-2e5]}`)
	f.Add(`{"a":[{"b":1}, {"b":"]"}],"c":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		found, err := FindRecords(strings.NewReader(text), false)
		for _, path := range []string{"", "a.b", found.Path} {
			records, whole := readAll(t, text, path, len(text)+1)
			small, smallWhole := readAll(t, text, path, 1)
			require.Equal(t, records, small)
			require.Equal(t, whole, smallWhole)
		}
		var object map[string]json.RawMessage
		var list []json.RawMessage
		isPlain := err == nil && found.Path != "" && strings.Count(text, `"`+found.Path+`"`) == 1 && !strings.Contains(text, `\`)
		if !isPlain || json.Unmarshal([]byte(text), &object) != nil || json.Unmarshal(object[found.Path], &list) != nil {
			return
		}
		if records, whole := readAll(t, text, found.Path, 1); whole {
			require.Len(t, records, len(list))
		}
	})
}

func TestLargeListsAreStreamed(t *testing.T) {
	list := "[" + strings.Repeat(sample+",", 20_000) + "{}]"
	r := NewReader(strings.NewReader(`{"before":{"x":`+list+`},"rows":`+list+`,"after":`+list+`}`), "rows")
	count := 0
	for _, err := r.Next(); err != io.EOF; _, err = r.Next() { //nolint:errorlint // it is never wrapped
		require.NoError(t, err)
		require.LessOrEqual(t, cap(r.in.Data), 2*window.Size)
		count++
	}
	assert.Equal(t, 20_001, count)
}
