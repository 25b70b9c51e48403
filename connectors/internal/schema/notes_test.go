package schema

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol/row"
)

// FuzzNotes holds that notes are JSON which any database can store.
func FuzzNotes(f *testing.F) {
	for _, seed := range []string{`"a\u0000\ud800\ud83c\udfa9\\u0000"`, "\"\xff\"", `-1.50e-2`, `[["a",null],["\"",1]]`, `{"\u0000":[1e999999]}`, "true"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		raw = strings.TrimSpace(raw)
		if !json.Valid([]byte(raw)) || raw == "null" {
			return
		}
		var n Notes
		n.Change(raw, row.Unfit, []byte(raw))
		n.AddUndeclared(raw, []byte(raw))
		require.True(t, json.Valid(n.JSON()))
		_, outcome := storableAs(anyJSON, n.JSON())
		tooDeep := strings.Count(raw, "[")+strings.Count(raw, "{") > row.MaxParsedDepth-2
		require.True(t, outcome == row.Fits || tooDeep, "%s", n.JSON())
	})
}
