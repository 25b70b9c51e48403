package integration

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestDetectDeletesRemovesWhatTheSourceNoLongerHas(t *testing.T) {
	s := newShop(t)
	s.streams(`{orders: {cursor: at, detect_deletes: true}}`)
	s.ok("run")
	s.src.Must(`DELETE FROM orders WHERE id = 2; UPDATE orders SET status = 'paid' WHERE id = 1`)
	assert.Contains(t, s.ok("run").stdout, "complete, 1 deleted")
	assert.Equal(t, []string{"1 paid", "3 new"}, s.versions())
	assert.Equal(t, []string{"0"}, s.dst.Rows(`SELECT count(*) FROM information_schema.columns WHERE column_name = '_ab_cdc_deleted_at'`))

	s.streams(`{orders: {mode: append, cursor: at, detect_deletes: true}}`)
	s.run("run").exits(2, "detect_deletes needs mode upsert")
}

func TestDetectDeletesMarksSoftlyAndSeesARowComeBack(t *testing.T) {
	w, src, dst := newWorkspace(t), testenv.MySQL(t, testenv.MariaDB), testenv.Postgres(t)
	src.Must("CREATE TABLE orders (id int PRIMARY KEY, status text, at datetime)")
	src.Must("INSERT INTO orders SELECT seq, 'new', '2024-01-01' + INTERVAL seq DAY FROM seq_1_to_9")
	w.write("lighter.yaml", `endpoints:
  src: {use: builtin:source-mysql, config: {url: %q, lookback_rows: 1}}
  dst: {use: builtin:destination-postgres, config: {url: %q, deletes: soft, schema: public}}
connections: {c: {source: src, dest: dst, streams: {orders: {cursor: at, detect_deletes: true}}}}`, src.URL, dst.URL)
	const marked = `SELECT id || ' ' || status FROM orders WHERE _ab_cdc_deleted_at IS NOT NULL`
	w.ok("run")
	assert.Empty(t, dst.Rows(marked))
	src.Must("DELETE FROM orders WHERE id = 2")
	w.ok("run")
	assert.Equal(t, []string{"2 new"}, dst.Rows(marked))
	assert.NotContains(t, w.ok("run").stdout, "deleted")
	w.verifies(isEqual, "c")

	src.Must("INSERT INTO orders VALUES (2, 'restored', '2024-01-03')") // far behind the cursor
	w.ok("run")
	assert.Empty(t, dst.Rows(marked))
	assert.Equal(t, []string{"restored"}, dst.Rows(`SELECT status FROM orders WHERE id = 2`))
}

func TestDetectDeletesDeletesNothingIfAPageOfKeysFails(t *testing.T) {
	var broken atomic.Bool
	url := localAPI(t, func(w http.ResponseWriter, r *http.Request) {
		page, since := r.URL.Query().Get("page"), r.URL.Query().Get("since")
		switch {
		case since != "" || page > "2":
			fmt.Fprint(w, `[]`)
		case page == "2" && broken.Load():
			http.Error(w, "no", http.StatusForbidden)
		default:
			fmt.Fprintf(w, `[{"id": %s, "at": "2024-01-0%[1]sT00:00:00Z"}]`, page)
		}
	})
	w, dst := newWorkspace(t), testenv.Postgres(t)
	w.write("lighter.yaml", `endpoints:
  src:
    use: builtin:source-http
    config:
      base_url: %q
      streams: [{name: things, path: /things, key: id, paging: {type: page, param: page}, incremental: {cursor: at, param: since}}]
  dst: %s
connections: {c: {source: src, dest: dst, retries: 0, streams: {things: {detect_deletes: true}}}}`, url, destEndpoint("postgres", "url", dst.URL))
	w.ok("run")
	w.ok("run")
	broken.Store(true)
	w.run("run").exits(1, "403")
	assert.Equal(t, []string{"1", "2"}, dst.Rows(`SELECT id FROM things ORDER BY id`))
}

func TestSoftDeletesAreDetectedAfterAFirstLoadInSplits(t *testing.T) {
	t.Parallel()
	src, dst, w := testenv.Postgres(t), testenv.Postgres(t), newWorkspace(t)
	src.Must("CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users SELECT generate_series(1, 2000); ANALYZE users")
	w.write("lighter.yaml", fmt.Sprintf(`
endpoints:
  shop: {use: builtin:source-postgres, config: {url: %q, split_bytes: 1}}
  copy: {use: builtin:destination-postgres, config: {url: %q, deletes: soft}}
connections:
  users: {source: shop, dest: copy, parallelism: 2, streams: {users: {mode: upsert, cursor: id, detect_deletes: true}}}
`, src.URL, dst.URL))
	first := w.ok("run")
	require.Contains(t, first.stderr, "splits")
	require.NotContains(t, first.stderr, "trying again")
	src.Must("DELETE FROM users WHERE id = 7")
	w.ok("run")
	require.Equal(t, []string{"2000|7"}, dst.Rows("SELECT count(*), max(id) FILTER (WHERE _ab_cdc_deleted_at IS NOT NULL) FROM users"))
}
