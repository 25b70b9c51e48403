package integration

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A pair is two Postgres databases and the command that syncs one into the other.
type pair struct {
	*workspace
	src, dst *testenv.PostgresDB
	sync     []string
}

func newPair(t *testing.T, by way, more ...string) *pair {
	p := &pair{workspace: newWorkspace(t), src: testenv.Postgres(t), dst: testenv.Postgres(t)}
	p.sync = p.syncArgs(by.ref("source-postgres"), "url: "+p.src.URL, by.ref("destination-postgres"), "url: "+p.dst.URL, with(more, "--json")...)
	return p
}

func (p *pair) requireEqual(query string) {
	p.t.Helper()
	require.Equal(p.t, p.src.Rows(query), p.dst.Rows(query))
}

func TestPostgresToPostgresIsExact(t *testing.T) {
	eachWay(t, func(t *testing.T, by way) {
		p := newPair(t, by)
		p.src.MakeOrders(20_000)
		s := by.runClean(p.workspace, p.sync...).exits(0, "auto chose overwrite").summary()
		assert.Equal(t, []any{"succeeded", int64(20_000), int64(20_000)}, []any{s.Status, s.Read, s.Committed})
		assert.Equal(t, []string{"public", "orders"}, []string{s.Streams[0].Namespace, s.Streams[0].Name})
		assert.Equal(t, p.src.Checksum("orders", testenv.OrdersColumns), p.dst.Checksum("orders", testenv.OrdersColumns))
		p.requireEqual(`SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attnum BETWEEN 1 AND 11 ORDER BY attnum`)
		p.requireEqual(`SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'orders'::regclass AND contype = 'p'`)
	})
}

const (
	oddColumns = "id, n, ts, tz, d, b, a, ta, s, f, r, j, jb, i, m, p, ip, span, t, u, money, bits"
	oddValues  = `CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE DOMAIN price AS numeric(9,3);
		CREATE TABLE odd (id bigint PRIMARY KEY, n numeric, ts timestamp, tz timestamptz, d date, b bytea, a int[], ta text[], s text,
			f float8, r real, j json, jb jsonb, i interval, m mood, p price, ip inet, span int4range, t time, u uuid, money money, bits varbit);
		INSERT INTO odd VALUES
			(9007199254740993, 12345678901234567890.123456789012, '-infinity', 'infinity', '0044-03-15 BC', '\x00ff5c', '{{1,2},{3,NULL}}', '{"a,b","",NULL,"NULL"}', '',
				'NaN', 1.1, E'{"b": 1,\n "b": 2}', 'null', '1 year -3 days 00:00:00.000001', 'sad', 1.500, '::1/64', '[1,5)', '24:00', gen_random_uuid(), 12.34, B'0101'),
			(2, 'NaN', '2024-07-01 10:00:00.123456', '294276-01-01 00:00Z', '-infinity', '', '{}', '[0:1]={x,y}', E'tab\t"q"\\ 🚚\u2028',
				'-0', '-Infinity', 'null', '{"n": 1.10000000000000000001}', '0', 'ok', NULL, NULL, 'empty', '00:00:00.000001', NULL, NULL, B'');
		INSERT INTO odd (id) VALUES (3)`
)

func TestQ4Q7EveryValueSurvivesTheTrip(t *testing.T) {
	t.Parallel()
	p := newPair(t, way{t, false})
	p.src.Must(oddValues)
	assert.Zero(t, p.ok(p.sync...).summary().Flagged)
	p.requireEqual("SELECT " + oddColumns + " FROM odd ORDER BY id")
}

func TestQ4Q5Q6MySQLValuesReachPostgresAndTheState(t *testing.T) {
	t.Parallel()
	src, dst := testenv.MySQL(t, testenv.MariaDB), testenv.Postgres(t)
	src.Must(`SET sql_mode = ''; CREATE TABLE t (id bigint unsigned PRIMARY KEY, n decimal(32,12), flag tinyint(1), day date NOT NULL, ts timestamp NULL, dt datetime)`)
	const insert = `INSERT INTO t VALUES (?, 12345678901234567890.123456789012, 5, ?, '2024-07-01 12:00:00', '2024-07-01 12:00:00')`
	src.Must(insert, "9007199254740993", "0000-00-00")
	src.Must(insert, "18446744073709551615", "2025-00-15")
	for mode, zone := range map[string]string{"overwrite": "Asia/Tokyo", "full-append": "UTC", "append": "America/Denver", "upsert": "Asia/Kolkata"} {
		w, schema := newWorkspace(t, "TZ="+zone), strings.ReplaceAll(mode, "-", "_")
		sync := w.syncArgs("builtin:source-mysql", "lookback_rows: 1\nurl: "+src.URL, "builtin:destination-postgres", fmt.Sprintf("{url: %q, schema: %s}", dst.URL, schema),
			"--name", mode, "--mode", mode, "--cursor", "id", "--json")
		assert.EqualValues(t, 2, w.ok(sync...).summary().Flagged, mode)
		const rest = "|12345678901234567890.123456789012|5|NULL|2024-07-01 10:00:00|2024-07-01 12:00:00|"
		assert.Equal(t, []string{"9007199254740993" + rest + "0000-00-00", "18446744073709551615" + rest + "2025-00-15"},
			dst.Rows(`SELECT id, n, flag, day, ts AT TIME ZONE 'UTC', dt, substring(_lighter_meta::text, '\d{4}-00-\d\d') FROM `+schema+".t ORDER BY id"), mode)
		if mode == "append" {
			assert.Contains(t, w.ok("state", "show", mode).stdout, "9007199254740993", "the cursor stands one row back")
			assert.Zero(t, w.ok(sync...).summary().Read)
		}
	}
}

const eventsTable = `CREATE TABLE events (id int PRIMARY KEY, at timestamptz, note text);`

func TestQ1S4ACursorLosesNoTieAndRepeatsNoRowEvenWithNoDisk(t *testing.T) {
	t.Parallel()
	p := newPair(t, way{t, false}, "--mode", "append", "--cursor", "at")
	p.src.Must(eventsTable + `INSERT INTO events SELECT n, '2024-01-01 10:00:00.123456' FROM generate_series(1, 1000) n`)
	assert.EqualValues(t, 1000, p.ok(p.sync...).summary().Committed)
	// The same as a crash between the destination's commit and the saving of state.
	require.NoError(t, os.RemoveAll(p.path(".lighter")))
	p.src.Must(`INSERT INTO events VALUES (0, '2024-01-01 10:00:00.123456')`)
	assert.EqualValues(t, 1, p.ok(p.sync...).summary().Read)
	assert.Zero(t, p.ok(p.sync...).summary().Read)
	p.requireEqual("SELECT id, at FROM events ORDER BY id")
}

func TestTheCursorSurvivesANewPasswordAndAMoveToImagesButNotAnotherDatabase(t *testing.T) {
	testenv.NeedDocker(t)
	t.Parallel()
	p := newPair(t, way{t, false}, "--cursor", "id")
	p.src.Must(eventsTable + `INSERT INTO events VALUES (1)`)
	name := p.ok(p.sync...).summary().Connection

	p.src.Must(`CREATE ROLE mover LOGIN PASSWORD 'another-password'; GRANT SELECT ON events TO mover; INSERT INTO events VALUES (2)`)
	config := fmt.Sprintf("{host: localhost, port: %d, user: mover, password: another-password, database: %s}", p.src.Server.Port, p.src.Name)
	images := way{t, true}
	s := p.ok(p.syncArgs(images.ref("source-postgres"), config, images.ref("destination-postgres"), "url: "+p.dst.URL, "--cursor", "id", "--json")...).summary()
	assert.Equal(t, []any{name, int64(1)}, []any{s.Connection, s.Read})

	other := testenv.Postgres(t)
	other.Must(eventsTable + `INSERT INTO events VALUES (1), (2), (3)`)
	p.write("src.yaml", "url: "+other.URL)
	require.NoError(t, os.RemoveAll(p.path(".lighter")))
	p.run(with(p.sync, "--name", name)...).exits(2, "the source of connection "+name+" was", "--keep-state")
	p.run(p.sync...).exits(2, "--adopt")
	assert.Equal(t, []string{"2"}, p.dst.Rows("SELECT count(*) FROM events"))
}

func TestADatabaseThatWasCreatedAnewMayBeOverwrittenFromButNotResumed(t *testing.T) {
	t.Parallel()
	p := newPair(t, way{t, false}, "--cursor", "events=id")
	const tables = eventsTable + "INSERT INTO events VALUES (1); CREATE TABLE prices AS SELECT 1 AS n"
	p.src.Must(tables)
	p.ok(p.sync...)

	restored := testenv.Postgres(t)
	restored.Must(tables)
	require.NoError(t, errors.Join(p.src.Close(t.Context()), restored.Close(t.Context())))
	p.dst.Must("DROP DATABASE " + p.src.Name + " WITH (FORCE)")
	p.dst.Must("ALTER DATABASE " + restored.Name + " RENAME TO " + p.src.Name)
	p.run(p.sync...).exits(2, "created anew or restored")
	p.ok(with(p.sync[:len(p.sync)-3], "--stream", "prices")...)
}

func TestD1AnOverwriteWhoseSourceBreaksOffKeepsTheOldRows(t *testing.T) {
	t.Parallel()
	p := newPair(t, way{t, false}, "--retries", "0")
	p.src.Must(`CREATE TABLE limits AS SELECT 1000 AS n;
		CREATE FUNCTION survive(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN
			IF n > (SELECT limits.n FROM limits) THEN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(10); END IF; RETURN n; END $$;
		CREATE VIEW items AS SELECT survive(n) AS n, repeat('x', 100000) AS padding FROM generate_series(1, 100) n`)
	sync := with(p.sync, "--stream", "items")
	p.ok(sync...)
	for _, n := range []int{0, 40} {
		p.src.Must("UPDATE limits SET n = $1", n)
		s := p.run(sync...).exits(1, "stream public.items").summary()
		assert.Zero(t, s.Committed)
		assert.Equal(t, []string{"100"}, p.dst.Rows("SELECT count(*) FROM items"))
	}
}

func TestS7ADeniedStreamDoesNotStopTheOthers(t *testing.T) {
	t.Parallel()
	p := newPair(t, way{t, false}, "--name", "abc", "--stream", "a", "--stream", "b", "--stream", "c", "--cursor", "a=id")
	p.src.Must(`CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE c AS TABLE a; CREATE TABLE hidden AS TABLE a;
		CREATE VIEW b WITH (security_invoker) AS TABLE hidden; CREATE ROLE reader LOGIN PASSWORD 'reader-password'; GRANT SELECT ON a, b, c TO reader`)
	p.write("src.yaml", "url: "+strings.Replace(p.src.URL, "postgres:"+testenv.PostgresPassword, "reader:reader-password", 1))
	s := p.run(p.sync...).exits(1, "stream public.b", "permission denied").summary()
	assert.Equal(t, []string{"complete", "failed", "complete"}, []string{s.Streams[0].Status, s.Streams[1].Status, s.Streams[2].Status})
	assert.Equal(t, 1, s.Attempts)
	p.requireEqual("SELECT id FROM a UNION ALL SELECT id FROM c")
	assert.Contains(t, p.ok("state", "show", "abc").stdout, `"name": "a"`)
}

func TestS6ABackfillReadsOnlyItsRangeAndLeavesTheCursor(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"upsert", "append"} {
		p := newPair(t, way{t, false}, "--name", "shop", "--mode", mode, "--cursor", "at")
		p.src.Must(eventsTable + `INSERT INTO events VALUES (1, '2024-02-29 23:59Z'), (2, '2024-03-01 00:00Z'), (3, '2024-03-31 18:00Z'), (4, '2024-06-01 00:00Z');
			CREATE TABLE others AS TABLE events; ALTER TABLE others ADD PRIMARY KEY (id)`)
		p.ok(p.sync...)
		before := p.ok("state", "show", "shop").stdout
		p.src.Must("UPDATE events SET note = 'fixed'; UPDATE others SET note = 'fixed'")

		s := p.ok("backfill", "shop", "--stream", "events", "--from", "2024-03-01", "--to", "2024-03-31", "--json").summary()
		assert.EqualValues(t, 2, s.Committed)
		assert.Equal(t, []string{"1|NULL", "2|fixed", "3|fixed", "4|NULL"}, p.dst.Rows("SELECT id, note FROM events ORDER BY id"))
		assert.Equal(t, []string{"0"}, p.dst.Rows("SELECT count(note) FROM others"))
		assert.Equal(t, before, p.ok("state", "show", "shop").stdout)
		p.ok(p.sync...)
	}
}

func TestStateAndRefreshGoThroughTheDestination(t *testing.T) {
	eachWay(t, func(t *testing.T, by way) {
		w := newWorkspace(t)
		args := func(count string) []string {
			return w.syncArgs(by.ref("source-faker"), "count: "+count, by.ref("destination-sqlite"), "path: data/out.db",
				"--name", "demo", "--stream", "users", "--mode", "append", "--json")
		}
		users := func() string { return w.sqlite("data/out.db", "SELECT count(*) FROM users")[0] }
		w.ok(args("10")...)
		w.write("state.json", strings.Replace(w.ok("state", "show", "demo").stdout, `"id": 10`, `"id": 7`, 1))
		w.ok("state", "set", "demo", "state.json")
		assert.Equal(t, "10", users())
		require.NoError(t, os.RemoveAll(w.path(".lighter")))
		assert.EqualValues(t, 3, w.ok(args("10")...).summary().Read)
		if by.images {
			return
		}

		w.ok("state", "reset", "demo")
		assert.JSONEq(t, "[]", w.ok("state", "show", "demo").stdout)
		assert.EqualValues(t, 10, w.ok(args("10")...).summary().Read)
		assert.Equal(t, "23", users())

		w.ok("refresh", "demo", "--discard-history")
		assert.Equal(t, "10", users())
		assert.EqualValues(t, 2, w.ok(args("12")...).summary().Read)

		w.sqlite("data/out.db", "DROP TABLE users")
		assert.EqualValues(t, 12, w.ok(args("12")...).exits(0, "no longer has its data").summary().Read)
		require.NoError(t, os.RemoveAll(w.path("data")))
		assert.EqualValues(t, 12, w.ok(args("12")...).summary().Read)
		w.run("refresh", "dmeo").exits(2, `did you mean "demo"`)
	})
}

func TestThePostgresStoreServesTwoFolders(t *testing.T) {
	t.Parallel()
	env := []string{"LIGHTER_STORE=" + testenv.Postgres(t).URL, "LIGHTER_SECRET_KEY=a long key that both folders have"}
	first, second, by := newWorkspace(t, env...), newWorkspace(t, env...), way{t, false}
	first.ok(first.puppets(by, "", "")...)
	assert.Contains(t, second.ok("state", "show", "show").stdout, `"id": 3`)
	assert.Equal(t, []string{"succeeded"}, second.statuses())
	assert.NoDirExists(t, first.path(".lighter"))
	newWorkspace(t, env[0]).run("jobs", "list").exits(2, "LIGHTER_SECRET_KEY")
}
