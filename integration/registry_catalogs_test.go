package integration

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestP10AKeyThatIsNestedOrUndeclaredIsKept(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ schema, key, column string }{
		"nested":            {`{"properties":{"user":{"type":"object"},"n":{"type":"integer"}}}`, `["user","home","id"]`, "user_home_id"},
		"not in the schema": {`{"properties":{"n":{"type":"integer"}}}`, `["id"]`, "id"},
		"an empty schema":   {`{}`, `["id"]`, "id"},
		"nested in that":    {`{}`, `["user","home","id"]`, "user_home_id"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			catalog := fmt.Appendf(nil, `{"streams":[{"name":"t","json_schema":%s,"source_defined_primary_key":[%s],`+
				`"supported_sync_modes":["incremental","full_refresh"],"source_defined_cursor":true}]}`, tt.schema, tt.key)
			version := func(id, n int) string {
				return recordLine("t", fmt.Sprintf(`{"id":%d,"user":{"home":{"id":%[1]d}},"n":%d}`, id, n))
			}
			w.ok(w.intoSQLite(w.thirdParty(catalog, version(1, 1), version(2, 1)), "", "--name", "c")...)
			w.ok(w.intoSQLite(w.thirdParty(catalog, version(1, 1), version(2, 2), version(3, 1)), "", "--name", "c")...)
			query := fmt.Sprintf(`SELECT %s || ':' || n || ':' || (user ->> '$.home.id') FROM t ORDER BY 1`, tt.column)
			assert.Equal(t, []string{"1:1:1", "2:2:2", "3:1:3"}, w.sqlite("out.db", query))
			w.ok("verify", "c")
		})
	}
}

// keyedRecord returns a record that has a value in each field of the stream's key.
func keyedRecord(s protocol.Stream) string {
	data := map[string]any{"extra": "x"}
	for _, path := range s.SourceDefinedKey {
		var value any = 1
		for i := len(path) - 1; i > 0; i-- {
			value = map[string]any{path[i]: value}
		}
		data[path[0]] = value
	}
	encoded, _ := json.Marshal(data)
	return recordLine(s.Name, string(encoded))
}

func TestP10EveryCatalogOfTheRegistryLoadsWithDefaultFlags(t *testing.T) {
	t.Parallel()
	file, err := os.Open(testenv.Corpus(t, "registry", "catalogs.jsonl.gz"))
	require.NoError(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	require.NoError(t, err)
	loaded := 0
	for entries := json.NewDecoder(unpacked); entries.More(); loaded++ {
		var entry struct {
			Name    string
			Catalog json.RawMessage
		}
		require.NoError(t, entries.Decode(&entry))
		var catalog protocol.Catalog
		require.NoError(t, json.Unmarshal(entry.Catalog, &catalog))
		var lines []string
		for _, s := range catalog.Streams {
			lines = append(lines, keyedRecord(s))
		}
		t.Run(entry.Name, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			assert.EqualValues(t, len(lines), w.ok(w.intoSQLite(w.thirdParty(entry.Catalog, lines...), "")...).summary().Committed)
		})
	}
	assert.Equal(t, 395, loaded)
}
