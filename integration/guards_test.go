package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A shop is a pipeline file with one connection between two Postgres databases.
type shop struct {
	*workspace
	src, dst *testenv.PostgresDB
	// sourceConfig, destConfig and more are added to the two configs and to the connection.
	sourceConfig, destConfig, more string
}

// newShop has three orders of two customers, all from January.
func newShop(t *testing.T) *shop {
	s := &shop{workspace: newWorkspace(t), src: testenv.Postgres(t), dst: testenv.Postgres(t)}
	s.src.Must(`CREATE TABLE orders (id int PRIMARY KEY, customer int, status text, at date);
		INSERT INTO orders VALUES (1, 7, 'new', '2024-01-05'), (2, 7, 'new', '2024-01-06'), (3, 8, 'new', '2024-01-07')`)
	return s
}

// streams writes the file, with these streams in YAML's flow style.
func (s *shop) streams(streams string) {
	s.write("lighter.yaml", `endpoints:
  src: {use: builtin:source-postgres, config: {url: %q%s}}
  dst: {use: builtin:destination-postgres, config: {url: %q%s}}
connections:
  shop: {source: src, dest: dst, retries: 0, streams: %s%s}
`, s.src.URL, s.sourceConfig, s.dst.URL, s.destConfig, streams, s.more)
}

func (s *shop) versions() []string {
	return s.dst.Rows(`SELECT id || ' ' || status FROM orders ORDER BY id, at`)
}

// withThreeVersions syncs January's, February's and March's version of order 1.
func (s *shop) withThreeVersions() []string {
	s.streams(`{orders: {mode: append, cursor: at}}`)
	s.ok("run")
	s.src.Must(`UPDATE orders SET status = 'paid', at = '2024-02-05' WHERE id = 1`)
	s.ok("run")
	s.src.Must(`UPDATE orders SET status = 'sent', at = '2024-03-05' WHERE id = 1`)
	s.ok("run")
	versions := []string{"1 new", "1 paid", "1 sent", "2 new", "3 new"}
	require.Equal(s.t, versions, s.versions())
	return versions
}

func backfillOrders(from, to string) []string {
	return []string{"backfill", "shop", "--stream", "orders", "--from", from, "--to", to}
}

func TestG1ABackfillIsRefusedAfterAnEditOfTheKey(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.streams(`{orders: {mode: upsert, cursor: at}}`)
	s.ok("run")
	s.streams(`{orders: {mode: upsert, cursor: at, key: [customer]}}`)
	s.run("run").exits(2, "its key was")
	s.run(backfillOrders("2024-01-01", "2024-01-31")...).exits(2, "its key was")
	assert.Len(t, s.versions(), 3)
}

func TestG2ABackfillOfAnAppendedStreamKeepsEveryVersionOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	versions := s.withThreeVersions()
	s.ok(backfillOrders("2024-03-01", "2024-03-31")...)
	assert.Equal(t, versions, s.versions())

	s.dst.Must(`DELETE FROM orders WHERE id = 2`)
	s.src.Must(`INSERT INTO orders VALUES (4, 8, 'new', '2024-03-20')`)
	s.ok(backfillOrders("2024-01-01", "2024-03-31")...)
	versions = append(versions, "4 new")
	assert.Equal(t, versions, s.versions())

	s.ok("run")
	s.ok("run")
	assert.Equal(t, versions, s.versions(), "the cursor had not yet passed order 4")
}

func TestG3ARefreshOfAnAppendedStreamNeedsAWordOnItsHistory(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	versions := s.withThreeVersions()
	s.src.Must(`DELETE FROM orders WHERE id = 3; ALTER TABLE orders ADD note text DEFAULT 'hello'`)

	s.run("refresh", "shop").exits(2, "--keep-history", "--discard-history")
	s.run("run", "--refresh").exits(2, "--keep-history", "--discard-history")
	s.run("refresh", "shop", "--keep-history", "--discard-history").exits(2)
	assert.Equal(t, versions, s.versions())

	s.ok("refresh", "shop", "--keep-history")
	s.ok("run")
	assert.Equal(t, versions, s.versions())
	assert.Equal(t, []string{"sent", "new"}, s.dst.Rows(`SELECT status FROM orders WHERE note = 'hello' ORDER BY id`))

	s.streams(`{orders: {mode: upsert, cursor: at}}`)
	s.run("run").exits(2, "upserts would remove the earlier versions")
	s.streams(`{orders: {mode: append, cursor: at}}`)

	s.ok("run", "--refresh=orders", "--discard-history")
	assert.Equal(t, []string{"1 sent", "2 new"}, s.versions())
}

func TestG3AnUpsertKeepsTheRowsThatItsSourceHasForgottenOnRequest(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.src.Must(`CREATE TABLE events (id int PRIMARY KEY, at int); INSERT INTO events VALUES (1, 1), (2, 2)`)
	s.streams(`{events: {mode: upsert, cursor: at}}`)
	s.ok("run")
	s.src.Must(`DELETE FROM events WHERE id = 1; ALTER TABLE events ADD note text DEFAULT 'hello'`)
	const rows = `SELECT id || ' ' || coalesce(note, '-') FROM events ORDER BY id`

	s.ok("refresh", "shop", "--keep-history")
	assert.Equal(t, []string{"1 -", "2 hello"}, s.dst.Rows(rows))
	s.ok("refresh", "shop")
	assert.Equal(t, []string{"2 hello"}, s.dst.Rows(rows))
}

func TestG4TheHintForATableNamedTrueAdoptsNoOther(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.src.Must(`CREATE TABLE "true" (id int)`)
	s.dst.Must(`CREATE TABLE "true" (id int); CREATE TABLE orders (id int); INSERT INTO orders VALUES (42)`)
	s.streams(`["*"]`)
	s.run("run").exits(2, `--adopt='\true'`)
	s.run("run", `--adopt=\true`).exits(1, "--adopt=orders")
	assert.Equal(t, []string{"42"}, s.dst.Rows(`SELECT id::text FROM orders`))
}

func TestG3ARefreshAfterALostSlotKeepsSoftDeletedRows(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.src = testenv.StartPostgres(t, "wal_level=logical").Database(t)
	s.src.Must(`CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1), (2), (3)`)
	s.sourceConfig, s.destConfig = ", replication: cdc", ", deletes: soft"
	s.streams(`{orders: {}}`)
	s.ok("run")
	s.src.Must(`DELETE FROM orders WHERE id = 1`)
	s.ok("run")
	s.ok("release", "shop")
	s.src.Must(`DELETE FROM orders WHERE id = 2; INSERT INTO orders VALUES (4)`)

	s.run("run").exits(1, "--keep-history")
	s.run("refresh", "shop").exits(2, "soft-deleted rows")
	s.ok("refresh", "shop", "--keep-history")
	s.src.Must(`DELETE FROM orders WHERE id = 3`)
	s.ok("run")
	const marks = `SELECT id || ' ' || (_ab_cdc_deleted_at IS NOT NULL) FROM orders ORDER BY id`
	assert.Equal(t, []string{"1 true", "2 true", "3 true", "4 false"}, s.dst.Rows(marks))

	s.ok("refresh", "shop", "--discard-history")
	assert.Equal(t, []string{"4 false"}, s.dst.Rows(marks))
	s.ok("release", "shop")
}

func TestG4OneRefusalListsEveryTableAndAdoptTakesOnlyThoseNamed(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.src.Must(`CREATE TABLE alpha AS SELECT 1 AS id; CREATE TABLE omega AS SELECT 1 AS id`)
	s.dst.Must(`CREATE TABLE alpha AS SELECT generate_series(10, 12) AS id; CREATE TABLE omega AS SELECT generate_series(10, 14) AS id`)
	s.streams(`{alpha: {}, omega: {mode: upsert, cursor: id, key: [id]}, orders: {}}`)

	s.run("run").exits(2, `alpha" already exists with 3 rows`, "would be replaced", "--adopt=alpha", `omega" already exists with 5 rows`, "would be merged into")
	assert.Equal(t, []string{"alpha", "omega"}, s.dst.Rows(`SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1`))
	s.run("plan").exits(0, "--adopt=public.alpha", "--adopt=public.omega")

	s.run("run", "--adopt=alpha").exits(1, "--adopt=omega")
	assert.Equal(t, []string{"1"}, s.dst.Rows(`SELECT id FROM alpha`))
	assert.Equal(t, []string{"(10)"}, s.dst.Rows(`SELECT omega FROM omega ORDER BY id LIMIT 1`), "it has not even gained a column")
	assert.Len(t, s.versions(), 3)

	s.ok("run", "--adopt")
	assert.Equal(t, []string{"6"}, s.dst.Rows(`SELECT count(*) FROM omega`))
}

func TestG5AConnectionNeverWritesToWhatItReads(t *testing.T) {
	t.Parallel()
	everyFlag := []string{"--adopt", "--keep-state", "--refresh", "--discard-history"}
	const refusal = "never writes to what it reads"

	t.Run("postgres", func(t *testing.T) {
		s := newShop(t)
		s.dst = s.src
		for _, streams := range []string{`{orders: {where: "id = 1"}}`, `{top: {sql: "SELECT id FROM orders", as: orders}}`} {
			s.streams(streams)
			assert.NotContains(t, s.run("run").exits(2, refusal).stderr, "--adopt")
			s.run(with([]string{"run"}, everyFlag...)...).exits(2, refusal)
		}
		assert.Len(t, s.versions(), 3)
	})
	t.Run("mysql", func(t *testing.T) {
		src, dst := testenv.MySQL(t, testenv.MariaDB), testenv.MySQL(t, testenv.MariaDB)
		src.Must(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)`)
		w := newWorkspace(t)
		into := func(url string) []string {
			return w.syncArgs("builtin:source-mysql", "url: "+src.URL, "builtin:destination-mysql", "url: "+url, everyFlag...)
		}
		w.run(into(src.URL)...).exits(2, refusal)
		w.ok(into(dst.URL)...)
		assert.Equal(t, []string{"1", "2"}, dst.Rows(`SELECT id FROM t ORDER BY id`))
		assert.Equal(t, []string{"1", "2"}, src.Rows(`SELECT * FROM t ORDER BY id`))
	})
	t.Run("folders", func(t *testing.T) {
		w := newWorkspace(t)
		w.write("data/people.jsonl", `{"id":1}`+"\n")
		w.run(w.syncArgs("builtin:source-file", "path: data", "builtin:destination-file", "path: data/out", everyFlag...)...).exits(2, refusal)
		assert.NoDirExists(t, w.path("data/out/people"))
	})
}

func TestG10ATableThatCannotBeWrittenDoesNotStopTheOthers(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.src.Must(`CREATE TABLE refunds AS SELECT * FROM orders`)
	s.streams(`{"*": {mode: append, cursor: at}}`)
	s.ok("run")
	s.dst.Must(`ALTER TABLE orders ADD CHECK (id < 4)`)
	s.src.Must(`INSERT INTO orders VALUES (4, 8, 'new', '2024-03-20'); INSERT INTO refunds SELECT * FROM orders WHERE id = 4`)

	s.run("run").exits(1, "stream public.orders", "check constraint")
	assert.Equal(t, []string{"4"}, s.dst.Rows(`SELECT count(*) FROM refunds`))

	s.dst.Must(`ALTER TABLE orders DROP CONSTRAINT orders_id_check`)
	s.ok("run")
	assert.Len(t, s.versions(), 4)
}

func TestG11AViewThatBlocksAWiderColumnStopsOnlyItsStream(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.src.Must(`CREATE TABLE refunds (id int PRIMARY KEY)`)
	s.sourceConfig = ", replication: cdc"
	s.streams(`{"*": {}}`)
	s.ok("run")
	s.dst.Must(`CREATE VIEW customers AS SELECT customer FROM orders`)
	s.src.Must(`ALTER TABLE orders ALTER customer TYPE bigint`)
	s.src.Must(`UPDATE orders SET customer = 5000000000 WHERE id = 1; DELETE FROM orders WHERE id = 2; INSERT INTO refunds VALUES (1)`)

	s.run("run").exits(1, "view customers")
	assert.Equal(t, []string{"1"}, s.dst.Rows(`SELECT id FROM refunds`))

	s.dst.Must(`DROP VIEW customers`)
	s.ok("run")
	assert.Equal(t, []string{"1|5000000000", "3|8"}, s.dst.Rows(`SELECT id, customer FROM orders ORDER BY id`))
	s.ok("release", "shop")
}

func TestG13WhatAUserWouldWantToKnowIsInTheSummaryAndIsNotified(t *testing.T) {
	t.Parallel()
	type notification struct {
		Events []string
		Text   string
	}
	received := make(chan notification, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var n notification
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&n))
		received <- n
	}))
	defer hook.Close()
	s := newShop(t)
	s.more = fmt.Sprintf(", notify: [{url: %q, when: [shrunk, new_stream, dropped_stream, flagged]}]", hook.URL)
	s.src.Must(`CREATE TABLE big AS SELECT generate_series(1, 1000) AS id; CREATE TABLE followed AS SELECT * FROM big`)
	s.streams(`{"*": {}, followed: {mode: upsert, cursor: id, key: [id]}}`)
	s.ok("run")
	s.ok("run")
	require.Empty(t, received)

	s.src.Must(`TRUNCATE big; DELETE FROM followed WHERE id > 10; CREATE TABLE later AS SELECT 1 AS id; DROP TABLE orders`)
	summary := s.run("run", "--refresh=followed").exits(0, "stream public.orders: the source no longer offers it").stdout
	assert.NotContains(t, summary, "public.orders", "it is said once")
	for _, text := range []string{"shrank from 1,000 rows to 0", "shrank from 1,000 rows to 10", "new stream: public.later"} {
		assert.Contains(t, summary, text)
	}
	n := <-received
	assert.Subset(t, n.Events, []string{"success", "shrunk", "new_stream", "dropped_stream", "warning"})
	assert.Contains(t, n.Text, "stream public.big shrank from 1,000 rows to 0")

	s.src.Must(`CREATE TABLE texts AS SELECT CASE WHEN n <= 130 THEN repeat('k', 3000) ELSE '' END || n AS v FROM generate_series(1, 230) AS n`)
	s.streams(`{texts: {mode: upsert, cursor: v, key: [v]}}`) // 130 keys are too long for an index
	assert.Contains(t, s.ok("run").stdout, "130 of 230 rows flagged")
	n = <-received
	assert.Contains(t, n.Events, "flagged")
	assert.Contains(t, n.Text, "130 of 230 rows of public.texts")
}

func TestP3NeitherAProfileNorADryRunReadsAThirdPartysChangeLog(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("source", `#!/bin/sh
case $1 in
spec) echo '{"type":"SPEC","spec":{"connectionSpecification":{"type":"object"}}}' ;;
check) echo '{"type":"CONNECTION_STATUS","connectionStatus":{"status":"SUCCEEDED"}}' ;;
discover) echo '{"type":"CATALOG","catalog":{"streams":[{"name":"a","supported_sync_modes":["full_refresh"],"json_schema":{"properties":{"_ab_cdc_lsn":{}}}}]}}' ;;
read) touch %q ;;
esac
`, w.path("moved"))
	w.run("profile", "exec:./source").exits(2, "replication slot")
	w.run(w.syncArgs("exec:./source", "{}", "builtin:destination-sqlite", "path: out.db", "--dry-run")...).exits(2, "replication slot")
	w.run("connector", "test", "exec:./source", "--stream", "a").exits(2, "replication slot", "--move-slot")
	assert.NoFileExists(t, w.path("moved"))

	w.run("connector", "test", "exec:./source", "--move-slot")
	assert.FileExists(t, w.path("moved"))
}
