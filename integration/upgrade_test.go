package integration

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// An upgradedSource is an empty database.
type upgradedSource struct {
	config string
	exec   func(sql string)
	rows   func(query string) []string
}

var upgradedSources = map[string]func(w *workspace) upgradedSource{
	"postgres": func(w *workspace) upgradedSource {
		db := testenv.Postgres(w.t)
		return upgradedSource{fmt.Sprintf("{url: %q}", db.URL), func(sql string) { db.Must(sql) }, db.Rows}
	},
	"mysql": func(w *workspace) upgradedSource {
		db := testenv.MySQL(w.t, testenv.MariaDB)
		return upgradedSource{fmt.Sprintf("{url: %q}", db.URL), func(sql string) { db.Must(sql) }, db.Rows}
	},
	"sqlite": func(w *workspace) upgradedSource {
		query := func(sql string) []string { return w.sqlite("in.db", sql) }
		return upgradedSource{"{path: in.db}", func(sql string) { query(sql) }, query}
	},
}

func TestAnUpgradeGoesOnInEveryMode(t *testing.T) {
	t.Parallel()
	for _, route := range [][2]string{
		{"postgres", "postgres"}, {"postgres", "mysql"}, {"postgres", "sqlite"}, {"postgres", "file"},
		{"mysql", "postgres"}, {"sqlite", "sqlite"},
	} {
		t.Run(route[0]+" to "+route[1], func(t *testing.T) {
			t.Parallel()
			testUpgrade(t, route[0], route[1])
		})
	}
}

func testUpgrade(t *testing.T, source, dest string) {
	u := newUpgrade(t, dest)
	src := upgradedSources[source](u.workspace)
	keyedMode := "upsert"
	if dest == "file" {
		keyedMode = "append"
	}
	u.connect(source, src.config, dest, fmt.Sprintf(`{replaced: {mode: overwrite}, appended: {mode: append, cursor: id},
    keyed: {mode: %s, cursor: at}, hashed: {mode: %[1]s, cursor: at, hash: [email, price, born]}}`, keyedMode))
	tables := []string{"replaced", "appended", "keyed", "hashed"}
	inEach := func(statement string) {
		for _, table := range tables {
			src.exec(fmt.Sprintf(statement, table))
		}
	}
	// All rows have the same values to hash, and the same cursor, so that only a state's digests tell which were sent.
	add := func(id int) {
		inEach(fmt.Sprintf(`INSERT INTO %%s VALUES (%d, 0, '2024-03-01 10:00:00.5', 'zoë@example.com', 1.50, 0.1, '1990-02-28 23:59:00.25')`, id))
	}
	expect := func(read map[string]int64, replaced, appended, keyed int64) {
		t.Helper()
		require.Equal(t, map[string]int64{"replaced": replaced, "appended": appended, "keyed": keyed, "hashed": keyed}, read)
		for _, table := range tables {
			require.ElementsMatch(t, src.rows("SELECT id, n FROM "+table), u.dest.rows(table, "id", "n"), table)
		}
	}

	inEach(`CREATE TABLE %s (id integer PRIMARY KEY, n integer, at timestamp(6) NOT NULL, email text, price numeric(8,2), ratio double precision, born timestamp(6) NULL)`)
	add(1)
	add(2)
	expect(u.old.runAndCount(), 2, 2, 2)
	add(3)
	expect(u.old.runAndCount(), 3, 1, 1)
	hashes := u.dest.rows("hashed", "email", "price", "born")[0]
	require.Regexp(t, `^\w{64}\|\w{64}\|\w{64}$`, hashes)
	u.verifies(isEqual, "shop")

	add(4)
	u.ok("plan")
	expect(u.runAndCount(), 4, 1, 1)
	expect(u.runAndCount(), 4, 0, 0)
	add(5)
	expect(u.runAndCount(), 5, 1, 1)
	if keyedMode == "upsert" {
		for _, table := range []string{"replaced", "keyed", "hashed"} {
			src.exec("UPDATE " + table + " SET n = 1, at = '2024-03-01 10:00:01' WHERE id = 1")
		}
		expect(u.runAndCount(), 5, 0, 1)
	}
	assert.Equal(t, slices.Repeat([]string{hashes}, 5), u.dest.rows("hashed", "email", "price", "born"))
	assert.Equal(t, []string{"succeeded"}, slices.Compact(u.statuses()))
	u.ok("jobs", "show", "1")
}

func TestAnUpgradeWithNoStoreGoesOnFromTheDestination(t *testing.T) {
	t.Parallel()
	for _, system := range upgradedSystems {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			u, src := newUpgrade(t, system), testenv.Postgres(t)
			u.connect("postgres", fmt.Sprintf("{url: %q}", src.URL), system, "{events: {mode: append, cursor: id, hash: [email]}}")
			src.Must(`CREATE TABLE events (id int PRIMARY KEY, email text DEFAULT 'a@example.com'); INSERT INTO events VALUES (1), (2)`)
			u.old.ok("run")
			require.NoError(t, os.RemoveAll(u.path(".lighter")))

			src.Must(`INSERT INTO events VALUES (3)`)
			assert.EqualValues(t, 1, u.runAndCount()["events"])
			assert.ElementsMatch(t, numbers(3), u.dest.rows("events", "id"))
		})
	}
}

func TestAnUpgradeKeepsAnUnnamedSyncOfFilesAndItsDefinition(t *testing.T) {
	t.Parallel()
	u := newUpgrade(t, "file")
	sync := fileSync(u.workspace, "path: inbox", u.dest.config)
	u.write("inbox/a.csv", "id,day\n1,2024-02-29\n")
	u.write("inbox/b.csv", "id,day\n2,\n")
	before := u.old.ok(sync...).summary()

	u.write("inbox/c.csv", "id,day\n3,2024-03-01\n")
	after := u.ok(sync...).summary()
	assert.Equal(t, before.Connection, after.Connection)
	assert.EqualValues(t, 1, after.Read)
	assert.ElementsMatch(t, numbers(3), u.dest.rows("inbox", "id"))

	sync = with(fileSync(u.workspace, "path: inbox", "path: second"), "--name", "second", "--state-dir", "other")
	u.old.ok(sync...)
	u.ok("refresh", "second", "--discard-history", "--state-dir", "other")
	assert.Equal(t, 3, strings.Count(u.read("second/inbox.jsonl"), "\n"))
}

func TestAnUpgradeGoesOnInTheSameReplicationSlot(t *testing.T) {
	t.Parallel()
	for _, system := range []string{"postgres", "mysql", "sqlite"} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			u, src := newUpgrade(t, system), testenv.Postgres(t)
			t.Cleanup(func() { src.Rows("SELECT pg_drop_replication_slot(slot_name)" + ownSlots + " AND NOT active") })
			u.connect("postgres", fmt.Sprintf("{url: %q, replication: cdc}", src.URL), system, "{notes: {hash: [email]}}")
			src.Must(`CREATE TABLE notes (id int PRIMARY KEY, n int DEFAULT 0, email text DEFAULT 'a@example.com')`)
			after := func(w *workspace, changes int64, sql string) {
				t.Helper()
				src.Must(sql)
				require.Equal(t, changes, w.runAndCount()["notes"])
				require.ElementsMatch(t, src.Rows("SELECT id, n FROM notes"), u.dest.rows("notes", "id", "n"))
			}
			after(u.old, 3, `INSERT INTO notes VALUES (1), (2), (3)`)
			after(u.old, 1, `UPDATE notes SET n = 1 WHERE id = 1`)
			slots := src.Rows("SELECT slot_name" + ownSlots)

			after(u.workspace, 3, `UPDATE notes SET n = 2 WHERE id = 2; DELETE FROM notes WHERE id = 3; INSERT INTO notes VALUES (4)`)
			after(u.workspace, 0, `SELECT 1`)
			assert.Equal(t, slots, src.Rows("SELECT slot_name"+ownSlots))
			assert.Len(t, slices.Compact(u.dest.rows("notes", "email")), 1, "both releases give one hash")
		})
	}
}

const (
	// The rows before gatedRow fill more than the buffers between a source and a destination.
	cutTableRows, gatedRow = 3000, 2500
	// gatedTable has a read wait at gatedRow while the advisory lock 1 is held.
	gatedTable = `CREATE TABLE events (id int PRIMARY KEY, filler text);
		INSERT INTO events SELECT n, repeat('x', 4000) FROM generate_series(1, %d) n;
		CREATE FUNCTION passes(id int) RETURNS boolean LANGUAGE sql AS 'SELECT id <> %d OR pg_advisory_xact_lock_shared(1) IS NOT NULL';
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %%I SET enable_sort = off', current_database()); END $$`
)

// killAtGate kills the released runner once its source waits at gatedRow and hasLoaded says so, and waits for its connectors to end.
func (u *upgrade) killAtGate(src *testenv.PostgresDB, hasLoaded func() bool) {
	src.Must(`SELECT pg_advisory_lock(1)`)
	run := u.old.start("run")
	eventually(u.t, "the load to reach the gate", func() bool {
		require.False(u.t, run.ended(), run.stderr.String())
		return len(src.Rows("SELECT 1"+backends+" AND wait_event = 'advisory'")) > 0 && hasLoaded()
	})
	connectors := slices.Collect(maps.Keys(run.children()))
	require.NoError(u.t, run.Process.Kill())
	run.wait()
	eventually(u.t, "its connectors to end", func() bool {
		return !slices.ContainsFunc(connectors, func(pid int) bool {
			args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			return len(args) > 0
		})
	})
	src.Must(`SELECT pg_advisory_unlock(1)`)
}

func newCutUpgrade(t *testing.T, system, options string) (*upgrade, *testenv.PostgresDB) {
	u, src := newUpgrade(t, system), testenv.Postgres(t)
	src.Must(fmt.Sprintf(gatedTable, cutTableRows, gatedRow))
	u.connect("postgres", fmt.Sprintf("{url: %q, checkpoint_rows: 400}", src.URL), system, `{events: {where: "passes(id)", `+options+`}}`)
	return u, src
}

// expectNoLeftovers fails if anything is there but the stream "events" and what a destination always keeps.
func (u *upgrade) expectNoLeftovers() {
	for _, name := range u.dest.contents() {
		assert.Regexp(u.t, `^(events|events\..*jsonl|_lighter_(tables|checkpoints|stages|splits)|_lighter/(manifest\.json.*|schemas/.*))$`, name)
	}
}

func TestAnUpgradeResumesAnIncrementalLoadThatWasKilled(t *testing.T) {
	t.Parallel()
	for system, mode := range map[string]string{"postgres": "upsert", "mysql": "append", "sqlite": "append", "file": "append"} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			u, src := newCutUpgrade(t, system, "cursor: id, mode: "+mode)
			u.killAtGate(src, func() bool { return strings.Contains(u.old.run("state", "show", "shop").stdout, "events") })
			loaded := len(u.dest.rows("events", "id"))
			require.Positive(t, loaded)
			require.Less(t, loaded, gatedRow)

			assert.EqualValues(t, cutTableRows-loaded, u.runAndCount()["events"])
			assert.ElementsMatch(t, numbers(cutTableRows), u.dest.rows("events", "id"))
			u.expectNoLeftovers()
		})
	}
}

func TestAnUpgradeRepeatsAnOverwriteThatWasKilled(t *testing.T) {
	t.Parallel()
	for _, system := range upgradedSystems {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			u, src := newCutUpgrade(t, system, "mode: overwrite")
			u.old.ok("run")
			src.Must(`DELETE FROM events WHERE id = $1`, cutTableRows)
			u.killAtGate(src, func() bool { return true })
			require.Len(t, u.dest.rows("events", "id"), cutTableRows)

			u.ok("run")
			assert.ElementsMatch(t, numbers(cutTableRows-1), u.dest.rows("events", "id"))
			u.expectNoLeftovers()
		})
	}
}
