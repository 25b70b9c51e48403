package integration

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

const largeTableRows = 24_000

// A largeTable is a source's table "t", whose text keys are crowded at one end. Its ids are from 1 to largeTableRows.
type largeTable struct {
	connector, url string
	must           func(sql string)
}

var largeTables = map[string]func(*testing.T) largeTable{
	"postgres": func(t *testing.T) largeTable {
		db := testenv.Postgres(t)
		db.Must(fmt.Sprintf(`CREATE TABLE t (code text PRIMARY KEY, id int, note text);
			INSERT INTO t SELECT CASE WHEN n %% 50 = 0 THEN md5(n::text) ELSE 'zz' || n END, n, repeat('x', 200) FROM generate_series(1, %d) n`, largeTableRows))
		return largeTable{"builtin:source-postgres", db.URL, func(sql string) { db.Must(sql) }}
	},
	"mysql": func(t *testing.T) largeTable {
		db := testenv.MySQL(t, testenv.MariaDB)
		db.Must(fmt.Sprintf(`CREATE TABLE t (code varchar(40) PRIMARY KEY, id int, note text);
			INSERT INTO t SELECT IF(seq %% 50 = 0, md5(seq), concat('zz', seq)), seq, repeat('x', 200) FROM seq_1_to_%d; ANALYZE TABLE t`, largeTableRows))
		return largeTable{"builtin:source-mysql", db.URL, func(sql string) { db.Must(sql) }}
	},
}

// splitSync returns the arguments of `runner run` for a connection that reads the table through url.
func (w *workspace) splitSync(table largeTable, url, dest string, into sink, parallelism int) []string {
	w.write("lighter.yaml", `
endpoints:
  from: {use: %s, config: {url: %q, split_bytes: 1}}
  to:
    use: builtin:destination-%s
    config:
      %s
connections:
  large: {source: from, dest: to, parallelism: %d, retries: 0, defaults: {mode: overwrite, namespace: ""}}
`, table.connector, url, dest, strings.ReplaceAll(into.config, "\n", "\n      "), parallelism)
	return []string{"run", "--json"}
}

// requireIDs holds that the sink has each id from first to largeTableRows once.
func requireIDs(t *testing.T, into sink, first int) {
	t.Helper()
	var want []string
	for id := first; id <= largeTableRows; id++ {
		want = append(want, strconv.Itoa(id))
	}
	got := into.ids("t")
	require.Len(t, got, len(want))
	require.True(t, slices.Equal(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))), "some rows are missing and others repeated")
}

func eachSplitRoute(t *testing.T, test func(t *testing.T, w *workspace, table largeTable, dest string, into sink)) {
	t.Parallel()
	for source, newTable := range largeTables {
		for _, dest := range []string{"postgres", "mysql", "file"} {
			t.Run(source+" to "+dest, func(t *testing.T) {
				t.Parallel()
				w := newWorkspace(t)
				test(t, w, newTable(t), dest, sinks[dest](w))
			})
		}
	}
}

func TestWorkersShareALargeTable(t *testing.T) {
	eachSplitRoute(t, func(t *testing.T, w *workspace, table largeTable, dest string, into sink) {
		run := w.splitSync(table, table.url, dest, into, 4)
		assert.Contains(t, w.ok("plan").stdout, "workers   4, on about 12 splits")
		for range 2 {
			o := w.ok(run...).exits(0, "4 workers share")
			assert.NotContains(t, o.stderr, "read again")
			s := o.onlySummary()
			assert.Equal(t, []int64{largeTableRows, largeTableRows}, []int64{s.Read, s.Committed})
			requireIDs(t, into, 1)
		}
	})
}

func TestAnOverwriteKilledAtNinetyPercentResumesOnAnotherMachine(t *testing.T) {
	eachSplitRoute(t, func(t *testing.T, w *workspace, table largeTable, dest string, into sink) {
		proxy := testenv.StartProxy(t, table.url, testenv.Unthrottled)
		run := w.splitSync(table, proxy.URL, dest, into, 1)
		w.ok(run...)
		whole := proxy.Received.Swap(0)
		table.must("DELETE FROM t WHERE id = 1")

		proxy.StallAt.Store(whole * 9 / 10)
		cut := w.start(run...)
		eventually(t, "nine tenths of the table to be read", proxy.Stalled)
		require.NoError(t, cut.Process.Kill())
		cut.wait()
		requireIDs(t, into, 1)

		proxy.StallAt.Store(0)
		table.must("DELETE FROM t WHERE id = 2") // in a split that is staged already
		require.NoError(t, os.RemoveAll(w.path(".lighter")))
		s := w.ok(run...).exits(0, "resuming an interrupted load").onlySummary()
		assert.LessOrEqual(t, s.Read, int64(largeTableRows/3))
		assert.EqualValues(t, largeTableRows-2, s.Committed)
		requireIDs(t, into, 3)
	})
}

func TestAFirstUpsertInSplitsGoesOnByItsCursor(t *testing.T) {
	t.Parallel()
	p := newPair(t, way{t, false}, "--cursor", "created_at", "--parallelism", "3")
	p.write("src.yaml", "{url: %q, split_bytes: 1}", p.src.URL)
	p.src.MakeOrders(5000)
	p.ok(p.sync...).exits(0, "3 workers share")
	p.src.Must("UPDATE orders SET note = 'changed' WHERE id % 1000 = 0")
	assert.EqualValues(t, 5, p.ok(p.sync...).summary().Read)
	assert.Equal(t, p.src.Checksum("orders", testenv.OrdersColumns), p.dst.Checksum("orders", testenv.OrdersColumns))
}
