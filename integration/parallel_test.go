package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A sink is an empty destination. ids returns those of a stream's rows, in any order.
type sink struct {
	config string
	ids    func(stream string) []string
}

func idsOfLines(t *testing.T, lines string) (ids []string) {
	for line := range strings.Lines(lines) {
		var row struct{ ID json.Number }
		require.NoError(t, json.Unmarshal([]byte(line), &row))
		ids = append(ids, row.ID.String())
	}
	return ids
}

func sqlSink(config string, rows func(query string) []string) sink {
	return sink{config, func(stream string) []string { return rows("SELECT id FROM " + stream) }}
}

var sinks = map[string]func(w *workspace) sink{
	"file": func(w *workspace) sink {
		return sink{"path: out", func(stream string) (ids []string) {
			parts, _ := filepath.Glob(w.path("out/" + stream + ".*"))
			for _, part := range parts {
				ids = append(ids, idsOfLines(w.t, w.read("out/"+filepath.Base(part)))...)
			}
			return ids
		}}
	},
	"postgres": func(w *workspace) sink {
		db := testenv.Postgres(w.t)
		db.Must("SET search_path = fresh")
		return sqlSink("schema: fresh\nurl: "+db.URL, db.Rows)
	},
	"mysql": func(w *workspace) sink {
		db := testenv.MySQL(w.t, testenv.MariaDB)
		return sqlSink("url: "+db.URL, db.Rows)
	},
	"sqlite": func(w *workspace) sink {
		return sqlSink("path: out.db", func(query string) []string { return w.sqlite("out.db", query) })
	},
	"iceberg": func(w *workspace) sink {
		lake := testenv.Iceberg(w.t)
		return sink{lakeConfig(w.t, lake), func(stream string) []string { return lake.ClickHouse(stream, "SELECT id FROM TABLE") }}
	},
	"meilisearch": func(w *workspace) sink {
		meili := testenv.Meilisearch(w.t)
		return sink{fmt.Sprintf("host: %s\napi_key: %s", meili.URL, meili.Key), func(stream string) (ids []string) {
			for _, doc := range meili.Documents(stream) {
				ids = append(ids, fmt.Sprint(doc["id"]))
			}
			return ids
		}}
	},
	"webhook": func(w *workspace) sink {
		var mu sync.Mutex
		received := map[string][]string{}
		server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			var row struct {
				Stream string
				ID     json.Number
			}
			if body, _ := io.ReadAll(r.Body); json.Unmarshal(body, &row) != nil {
				rw.WriteHeader(http.StatusBadRequest)
			}
			mu.Lock()
			defer mu.Unlock()
			received[row.Stream] = append(received[row.Stream], row.ID.String())
		}))
		w.t.Cleanup(server.Close)
		return sink{"url: " + server.URL + `/hook
template: {stream: "{{ stream }}", id: "{{ record.id }}"}`, func(stream string) []string {
			mu.Lock()
			defer mu.Unlock()
			return slices.Clone(received[stream])
		}}
	},
}

func TestParallelSyncLoadsEachRowOnce(t *testing.T) {
	t.Parallel()
	for _, name := range slices.Sorted(maps.Keys(sinks)) {
		for _, mode := range []string{"overwrite", "append"} {
			if name == "webhook" && mode == "overwrite" {
				continue // it has no such mode
			}
			t.Run(name+"/"+mode, func(t *testing.T) {
				w := newWorkspace(t)
				dest := sinks[name](w)
				prefix := "parallel_" + mode + "_" // tests share one Meilisearch
				for _, count := range []int{20, 30} {
					w.write("lighter.yaml", `endpoints:
  from: {use: "builtin:source-faker", config: {count: %d}}
  to:
    use: builtin:destination-%s
    config:
      %s
connections:
  parallel-%s: {source: from, dest: to, parallelism: 3, retries: 0, defaults: {mode: %[4]s, as: "%s{stream}"}}
`, count, name, strings.ReplaceAll(dest.config, "\n", "\n      "), mode, prefix)
					w.ok("run")
					for stream, rows := range map[string]int{"users": count, "products": 100, "orders": 2 * count} {
						want := make([]string, rows)
						for i := range want {
							want[i] = fmt.Sprint(i + 1)
						}
						require.ElementsMatch(t, want, dest.ids(prefix+stream), stream)
					}
				}
			})
		}
	}
}
