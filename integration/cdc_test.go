package integration

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// captureServer returns a server of the test's own, for what depends on all of a cluster's log.
func captureServer(t *testing.T, settings ...string) *testenv.PostgresServer {
	return testenv.StartPostgres(t, append(settings, "fsync=off", "shared_buffers=16MB", "autovacuum=off")...)
}

// newCapture returns a pair whose connection, "shop", follows the log of src.
func newCapture(t *testing.T, src *testenv.PostgresDB, more ...string) *pair {
	p := &pair{workspace: newWorkspace(t), src: src, dst: testenv.Postgres(t)}
	p.sync = p.syncArgs("builtin:source-postgres", fmt.Sprintf("{url: %q, replication: cdc}", src.URL),
		"builtin:destination-postgres", "url: "+p.dst.URL, with(more, "--name", "shop", "--json")...)
	return p
}

// capturing is [newCapture] for a new database with these tables.
func capturing(t *testing.T, tables string, more ...string) *pair {
	t.Parallel()
	src := testenv.Postgres(t)
	src.Must(tables)
	t.Cleanup(func() { src.Rows("SELECT pg_drop_replication_slot(slot_name)" + ownSlots + " AND NOT active") })
	return newCapture(t, src, more...)
}

const ownSlots = " FROM pg_replication_slots WHERE database = current_database() AND NOT temporary"

// after runs each statement in the source, and then syncs.
func (p *pair) after(statements ...string) summary {
	p.t.Helper()
	for _, sql := range statements {
		p.src.Must(sql)
	}
	return p.ok(p.sync...).summary()
}

// slot returns columns of the source's one slot, once nobody is reading it.
func (p *pair) slot(columns string) string {
	p.t.Helper()
	eventually(p.t, "the slot to be free", func() bool { return len(p.src.Rows("SELECT 1"+ownSlots+" AND active")) == 0 })
	rows := p.src.Rows("SELECT " + columns + ownSlots)
	require.Len(p.t, rows, 1)
	return rows[0]
}

func (p *pair) savedLSN() string {
	var states []struct {
		Global struct {
			Shared struct{ LSN string } `json:"shared_state"`
		}
	}
	p.ok("state", "show", "shop").decode(&states)
	return states[0].Global.Shared.LSN
}

const (
	notesTable = `CREATE TABLE notes (id int PRIMARY KEY, n int NOT NULL DEFAULT 0, body text); ALTER TABLE notes ALTER body SET STORAGE EXTERNAL;
		INSERT INTO notes VALUES (1, 0, repeat('long', 250000)), (2, 0, repeat('wide', 5000)), (3, 0, 'short');`
	allNotes = "SELECT id, n, md5(body) FROM notes ORDER BY id"
)

func TestQ8CapturedChangesKeepLargeValues(t *testing.T) {
	p := capturing(t, notesTable)
	assert.Equal(t, "upsert", p.after().Streams[0].Mode)
	p.requireEqual(allNotes)

	assert.EqualValues(t, 3, p.after("UPDATE notes SET n = 1 WHERE id = 1", "DELETE FROM notes WHERE id = 3", "INSERT INTO notes VALUES (4, 0, '')",
		"BEGIN; DELETE FROM notes; ROLLBACK").Committed)
	p.requireEqual(allNotes)

	p.after("UPDATE notes SET id = 10 WHERE id = 1", "UPDATE notes SET id = 11 WHERE id = 10", "UPDATE notes SET id = 10 WHERE id = 2", "UPDATE notes SET n = 2")
	p.requireEqual(allNotes)

	p.after("INSERT INTO notes VALUES (5)", "TRUNCATE notes", "SET synchronous_commit = off", "INSERT INTO notes VALUES (10, 3, 'anew')")
	p.requireEqual(allNotes)
	assert.Zero(t, p.after().Committed)
}

func TestQ4Q7CapturedValuesEqualTheSnapshots(t *testing.T) {
	p := capturing(t, oddValues+`; CREATE TABLE filtered (LIKE odd INCLUDING ALL);
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET DateStyle = German; ALTER DATABASE %1$I SET TimeZone = "Asia/Tokyo"', current_database()); END $$`)
	p.write("lighter.yaml", capturePipeline, p.src.URL, p.dst.URL, "hard", `{odd: {}, filtered: {where: "id <> 0"}}`)
	p.ok("run")
	p.src.Must(`INSERT INTO filtered SELECT * FROM odd; UPDATE odd SET id = -id`)
	p.ok("run")
	for _, table := range []string{"odd", "filtered"} {
		p.requireEqual("SELECT " + oddColumns + " FROM " + table + " ORDER BY id")
		assert.Empty(t, p.dst.Rows("SELECT _lighter_meta FROM "+table+" WHERE _lighter_meta IS NOT NULL"))
	}
}

const capturePipeline = `
endpoints:
  from: {use: "builtin:source-postgres", config: {url: %q, replication: cdc}}
  to: {use: "builtin:destination-postgres", config: {url: %q, deletes: %s}}
connections:
  shop: {source: from, dest: to, streams: %s}
`

func TestQ9AnIdleConnectionLetsGoOfTheLog(t *testing.T) {
	t.Parallel()
	p := newCapture(t, captureServer(t).Database(t), "--stream", "notes")
	p.src.Must(notesTable + "CREATE TABLE busy (filler text); ALTER TABLE busy ALTER filler SET STORAGE EXTERNAL")
	p.after()

	s := p.after("INSERT INTO busy SELECT repeat('x', 1 << 20) FROM generate_series(1, 200)")
	assert.Zero(t, s.Read)
	assert.Equal(t, p.savedLSN(), p.slot("confirmed_flush_lsn"), "a run confirms what it has saved")
	assert.Contains(t, s.Metrics, "retained_wal_bytes")
	assert.Less(t, s.Metrics["retained_wal_bytes"], int64(1<<20))
	assert.Contains(t, strings.ToLower(p.ok("jobs", "show", "2").stdout), "retained")

	p.src.Must("INSERT INTO busy SELECT repeat('x', 1 << 20) FROM generate_series(1, 20); COMMIT; BEGIN; DELETE FROM notes")
	assert.Zero(t, p.after().Read, "an open transaction does not hold up a run")
	assert.EqualValues(t, 3, p.after("COMMIT").Read)
}

func TestQ10ALostSlotFailsAndOffersASnapshot(t *testing.T) {
	t.Parallel()
	p := newCapture(t, captureServer(t, "max_slot_wal_keep_size=32MB").Database(t))
	p.src.Must(notesTable)
	p.after()
	name := p.slot("slot_name")
	drop := "SELECT pg_drop_replication_slot('" + name + "')"
	for i, loss := range []struct {
		says       string
		statements []string
	}{
		{"no longer exists", []string{drop}},
		{"created anew", []string{drop, "SELECT pg_create_logical_replication_slot('" + name + "', 'pgoutput')"}},
		{"invalidated", []string{strings.Repeat("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal();", 5), "CHECKPOINT"}},
		{"publication " + name + " no longer exists", []string{"DROP PUBLICATION " + name, "UPDATE notes SET n = 7"}},
		{"taken out of it", []string{fmt.Sprintf("ALTER PUBLICATION %s DROP TABLE notes; ALTER PUBLICATION %[1]s ADD TABLE notes", name)}},
		{"was changed", []string{"ALTER PUBLICATION " + name + " SET (publish = 'insert')"}},
		{"dropped and created again", []string{"DROP TABLE notes;" + notesTable}},
	} {
		before := p.dst.Rows(allNotes)
		p.src.Must("UPDATE notes SET id = id + 100, n = " + strconv.Itoa(i))
		p.slot("1")
		for _, sql := range loss.statements {
			p.src.Must(sql)
		}
		p.run(p.sync...).exits(1, "are missing", loss.says, "runner refresh shop", "--keep-history")
		assert.Equal(t, before, p.dst.Rows(allNotes))
		p.ok("refresh", "shop", "--keep-history")
		p.after("DELETE FROM notes WHERE id = (SELECT max(id) FROM notes)", fmt.Sprintf("INSERT INTO notes VALUES (%d)", -i))
		p.requireEqual(allNotes)
	}
}

func TestCaptureRefusesAStateThatTheSlotHasPassed(t *testing.T) {
	p := capturing(t, notesTable)
	p.after()
	p.write("old.json", p.ok("state", "show", "shop").stdout)
	p.after("DELETE FROM notes WHERE id = 1")
	p.after()
	p.ok("state", "set", "shop", "old.json")
	p.run(p.sync...).exits(1, "moved past the saved state", "runner refresh shop --keep-history")

	p.src.Must("DELETE FROM notes WHERE id = 2")
	p.ok("state", "reset", "shop")
	p.after()
	p.requireEqual(allNotes)
}

func TestCaptureAddsAndLeavesOutTables(t *testing.T) {
	p := capturing(t, notesTable+"CREATE TABLE later AS SELECT 1 id; ALTER TABLE later ADD PRIMARY KEY (id)")
	only := func(stream string) summary { return p.ok(with(p.sync, "--stream", stream)...).summary() }
	only("notes")
	assert.EqualValues(t, 3, p.after("UPDATE notes SET n = 1 WHERE id = 3", "INSERT INTO later VALUES (2)").Committed, "one change, and a snapshot")

	p.src.Must("DELETE FROM later WHERE id = 1")
	only("notes")
	p.after()
	p.requireEqual("SELECT id FROM later")

	p.src.Must("DELETE FROM later; DELETE FROM notes WHERE id = 3")
	p.ok(with(p.sync, "--stream", "notes", "--refresh")...)
	only("notes")
	assert.Equal(t, []string{"notes"}, p.src.Rows("SELECT tablename FROM pg_publication_tables"))
	p.run(p.sync...).exits(1, "changes to public.later are missing", "left out", "--refresh=public.later --keep-history")
	p.src.Must("DELETE FROM notes WHERE id = 2")
	p.ok(with(p.sync, "--refresh=public.later", "--keep-history")...)
	p.requireEqual("SELECT id FROM later")
	p.requireEqual(allNotes)
}

func TestCaptureFollowsChangesOfColumns(t *testing.T) {
	p := capturing(t, notesTable)
	p.after()
	assert.EqualValues(t, 1, p.after("UPDATE notes SET n = 1 WHERE id = 1", "ALTER TABLE notes ADD empty text").Committed)
	p.after("UPDATE notes SET n = 2 WHERE id = 1", "ALTER TABLE notes ADD kind text NOT NULL DEFAULT 'plain', ADD token uuid DEFAULT gen_random_uuid()",
		"UPDATE notes SET kind = 'odd' WHERE id = 2")
	p.requireEqual("SELECT id, n, md5(body), empty, kind, token FROM notes ORDER BY id")
	p.after("ALTER TABLE notes ALTER n TYPE int USING n + 5")
	p.requireEqual(allNotes)
	p.after("UPDATE notes SET n = 9 WHERE id = 3", "ALTER TABLE notes ALTER n TYPE text USING n || '!', DROP kind", "ALTER TABLE notes ADD kind text")
	p.requireEqual("SELECT id, n, md5(body), kind FROM notes ORDER BY id")
	assert.Zero(t, p.after("VACUUM FULL notes").Committed)
}

func TestCaptureOfEachKindOfTable(t *testing.T) {
	p := capturing(t, notesTable+`
		ALTER TABLE notes REPLICA IDENTITY FULL;
		CREATE TABLE indexed (code text NOT NULL UNIQUE, n int); ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_code_key;
		CREATE TABLE derived (id int PRIMARY KEY, n int, body text, size int GENERATED ALWAYS AS (length(body) + n) STORED);
		ALTER TABLE derived ALTER body SET STORAGE EXTERNAL;
		CREATE TABLE keyless (n int); ALTER TABLE keyless REPLICA IDENTITY FULL;
		CREATE TABLE bare (n int); CREATE UNLOGGED TABLE unlogged (n int PRIMARY KEY); CREATE TABLE deferred (n int PRIMARY KEY DEFERRABLE);
		CREATE VIEW doubled AS SELECT 2 * n AS n FROM bare;
		INSERT INTO indexed VALUES ('a', 1), ('b', 2); INSERT INTO derived SELECT * FROM notes;
		INSERT INTO keyless VALUES (1); INSERT INTO bare VALUES (1); INSERT INTO deferred VALUES (1), (2)`)
	p.ok("check", "builtin:source-postgres", "--config", "src.yaml").exits(0, "ALTER TABLE public.bare REPLICA IDENTITY FULL;", "ALTER TABLE public.unlogged SET LOGGED;")
	modes := map[string]string{}
	for _, s := range p.after().Streams {
		modes[s.Name] = s.Mode
	}
	assert.Equal(t, map[string]string{
		"notes": "upsert", "indexed": "upsert", "derived": "upsert", "keyless": "append",
		"bare": "overwrite", "unlogged": "overwrite", "deferred": "overwrite", "doubled": "overwrite",
	}, modes)
	p.after(`UPDATE notes SET id = id + 10; UPDATE notes SET n = 1; DELETE FROM notes WHERE id = 12;
		UPDATE indexed SET code = 'c' WHERE n = 1; DELETE FROM indexed WHERE n = 2;
		UPDATE derived SET n = 5; UPDATE derived SET id = 7 WHERE id = 1; DELETE FROM derived WHERE id = 2; INSERT INTO derived VALUES (8, 1, 'x');
		UPDATE keyless SET n = 2; UPDATE bare SET n = 2; UPDATE deferred SET n = n + 1`)
	for _, query := range []string{allNotes, "SELECT code, n FROM indexed", "SELECT id, n, md5(body), size FROM derived ORDER BY id",
		"SELECT n FROM bare", "SELECT n FROM doubled", "SELECT n FROM deferred ORDER BY n"} {
		p.requireEqual(query)
	}
	assert.Equal(t, []string{"1|f", "1|t", "2|f"}, p.dst.Rows("SELECT n, _ab_cdc_deleted_at IS NOT NULL FROM keyless ORDER BY _ab_cdc_lsn"))
	p.run(with(p.sync, "--stream", "indexed", "--key", "n", "--refresh")...).exits(1, `cannot have "n" in its key`)
}

func TestCaptureFollowsPartitions(t *testing.T) {
	p := capturing(t, `CREATE TABLE parts (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
		CREATE TABLE p0 PARTITION OF parts FOR VALUES FROM (0) TO (10);
		CREATE TABLE p1 (n int, id int NOT NULL); ALTER TABLE parts ATTACH PARTITION p1 FOR VALUES FROM (10) TO (20);
		INSERT INTO parts SELECT generate_series(0, 15), 0`)
	p.after()
	assert.EqualValues(t, 4, p.after("UPDATE parts SET id = 17 WHERE id = 1; UPDATE p1 SET n = 1 WHERE id = 11; DELETE FROM p0 WHERE id = 2").Committed)
	for _, sql := range []string{
		"CREATE TABLE p2 AS SELECT generate_series(20, 25) id, 2 n; ALTER TABLE p2 ALTER id SET NOT NULL; ALTER TABLE parts ATTACH PARTITION p2 FOR VALUES FROM (20) TO (30)",
		"TRUNCATE p0",
		"ALTER TABLE parts DETACH PARTITION p1",
		"CREATE TABLE p3 PARTITION OF parts DEFAULT; INSERT INTO parts VALUES (99); DROP TABLE p3",
	} {
		p.after(sql)
		p.requireEqual("SELECT id, n FROM parts ORDER BY id")
	}
	assert.Zero(t, p.after().Committed)
}

func TestSelectHashAndWhereHoldForChanges(t *testing.T) {
	p := capturing(t, notesTable+"ALTER TABLE notes ADD email text DEFAULT 'ada@example.com', ADD secret text DEFAULT 'open'; UPDATE notes SET secret = 'shut' WHERE id = 1")
	p.env = append(p.env, "LIGHTER_SECRET_KEY=a key that is long enough")
	p.write("lighter.yaml", capturePipeline, p.src.URL, p.dst.URL, "hard", `{notes: {select: ["-secret"], hash: [email], where: "notes.secret = 'open' -- only"}}`)
	p.ok("run")
	hash := p.dst.Rows("SELECT DISTINCT email FROM notes")
	p.src.Must(`UPDATE notes SET secret = 'open' WHERE id = 1; UPDATE notes SET secret = 'shut' WHERE id = 2;
		INSERT INTO notes (id, secret) VALUES (4, 'open'), (5, 'shut'), (6, NULL); UPDATE notes SET id = 7 WHERE id = 3`)
	p.ok("run")
	assert.Equal(t, p.src.Rows("SELECT id, n, md5(body) FROM notes WHERE secret = 'open' ORDER BY id"), p.dst.Rows(allNotes))
	assert.Equal(t, hash, p.dst.Rows("SELECT DISTINCT email FROM notes"))
	assert.NotRegexp(t, "ada@|open|shut", p.dst.Rows("SELECT string_agg(notes::text, '') FROM notes WHERE id > 2")[0])
}

func TestCapturedDeletesCanBeSoft(t *testing.T) {
	p := capturing(t, notesTable)
	p.write("dst.yaml", "{url: %q, deletes: soft}", p.dst.URL)
	p.after()
	p.after("DELETE FROM notes WHERE id = 3")
	assert.Equal(t, []string{"3|short"}, p.dst.Rows("SELECT id, body FROM notes WHERE _ab_cdc_deleted_at IS NOT NULL"))
}

func TestEachConnectionHasItsOwnSlot(t *testing.T) {
	a := capturing(t, notesTable)
	otherDest, otherSchema, otherSource := newCapture(t, a.src), newCapture(t, a.src), newCapture(t, testenv.Postgres(t))
	otherSchema.write("dst.yaml", "{url: %q, schema: copy}", a.dst.URL)
	otherSource.src.Must(notesTable)
	for _, p := range []*pair{a, otherDest, otherSchema, otherSource} {
		p.after()
	}
	a.after("DELETE FROM notes WHERE id = 1")
	a.after()
	require.NoError(t, os.RemoveAll(otherDest.path(".lighter")))
	otherDest.after()
	otherDest.requireEqual(allNotes)
	assert.EqualValues(t, 1, otherSchema.after().Committed)

	for _, p := range []*pair{a, otherSchema, otherSource} {
		p.ok("release", "shop")
	}
	assert.Equal(t, []string{otherDest.slot("slot_name")}, a.src.Rows("SELECT pubname FROM pg_publication"))
	assert.Empty(t, otherSource.src.Rows("SELECT 1"+ownSlots))
	otherDest.after()
}

func TestLookingAtACaptureChangesNothing(t *testing.T) {
	p := capturing(t, notesTable)
	p.write("lighter.yaml", capturePipeline, p.src.URL, p.dst.URL, "hard", "{notes: {}}")
	p.ok("plan")
	p.ok("profile", "builtin:source-postgres", "--config", "src.yaml")
	assert.EqualValues(t, 3, p.ok(with(p.sync, "--dry-run")...).summary().Read)
	assert.Empty(t, p.src.Rows("SELECT 1 FROM pg_publication UNION ALL SELECT 1"+ownSlots))

	p.after()
	p.after("DELETE FROM notes WHERE id = 1")
	confirmed := p.slot("confirmed_flush_lsn")
	p.src.Must("DELETE FROM notes WHERE id = 2")
	assert.EqualValues(t, 1, p.ok(with(p.sync, "--dry-run")...).summary().Read)
	assert.Equal(t, confirmed, p.slot("confirmed_flush_lsn"))
}

func TestAFailedRefreshLeavesACaptureAsItWas(t *testing.T) {
	p := capturing(t, notesTable+"CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1)")
	p.write("lighter.yaml", capturePipeline, p.src.URL, p.dst.URL, "hard", `{a: {}, notes: {where: "1 / (n - 1) < 5"}}`)
	p.ok("run")
	before := p.dst.Rows(allNotes)
	p.src.Must("INSERT INTO a VALUES (2); UPDATE notes SET n = 1 WHERE id = 3")
	p.run("refresh", "shop").exits(1, "division by zero")
	p.run("refresh", "shop", "--stream", "notes").exits(1, "division by zero")
	assert.Equal(t, before, p.dst.Rows(allNotes))

	p.write("lighter.yaml", capturePipeline, p.src.URL, p.dst.URL, "hard", `{a: {}, notes: {}}`)
	p.ok("run").exits(0, "its where or sql has changed")
	p.requireEqual("SELECT id FROM a ORDER BY id")
	p.requireEqual(allNotes)
}

func TestSwitchingFromACursorToTheLogAsksForASnapshot(t *testing.T) {
	p := capturing(t, notesTable)
	config := p.read("src.yaml")
	p.write("src.yaml", "url: "+p.src.URL)
	p.ok(with(p.sync, "--cursor", "id")...)
	p.write("src.yaml", config)
	p.src.Must("DELETE FROM notes WHERE id = 1")
	p.run(p.sync...).exits(1, `was synced by cursor "id"`, "--refresh")
	assert.Empty(t, p.src.Rows("SELECT 1"+ownSlots))
	p.ok(with(p.sync, "--refresh")...)
	p.after("DELETE FROM notes WHERE id = 2")
	p.requireEqual(allNotes)
}

func TestCaptureSharesItsStateWithACursor(t *testing.T) {
	p := capturing(t, notesTable+"CREATE TABLE bare AS SELECT 1 id", "--cursor", "bare=id")
	p.after()
	assert.EqualValues(t, 2, p.after("INSERT INTO bare VALUES (2); DELETE FROM notes WHERE id = 1").Committed)
	p.run("refresh", "shop", "--stream", "bare").exits(2, "--discard-history")
	p.ok("refresh", "shop", "--stream", "bare", "--discard-history")
	assert.Zero(t, p.after().Committed)
	p.requireEqual("SELECT id FROM bare ORDER BY id")
	p.requireEqual(allNotes)
}

func TestQ8CapturedChangesReachFilesWhole(t *testing.T) {
	p := capturing(t, notesTable)
	p.sync = p.syncArgs("builtin:source-postgres", p.read("src.yaml"), "builtin:destination-file", "{path: out, format: jsonl}", "--json")
	p.after()
	assert.EqualValues(t, 2, p.after("UPDATE notes SET n = 77 WHERE id = 1; DELETE FROM notes WHERE id = 2").Committed)
	var all string
	require.NoError(t, fs.WalkDir(os.DirFS(p.dir), "out", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".jsonl") {
			all += p.read(name)
		}
		return err
	}))
	assert.Equal(t, 5, strings.Count(all, "\n"))
	assert.Equal(t, 1, strings.Count(all, `"n":77,"body":"`+strings.Repeat("long", 250000)+`"`))
}

func TestCapturePassesTheConformanceKit(t *testing.T) {
	p := capturing(t, conformanceTables+"; ALTER TABLE plain REPLICA IDENTITY FULL")
	p.conforms("builtin:source-postgres", p.database(p.src.URL, testenv.PostgresPassword, "replication: cdc\nsplit_bytes: 1\ncheckpoint_rows: 2"))
	assert.Empty(t, p.src.Rows("SELECT 1"+ownSlots))
}

// A transaction that waits for a synchronous standby is in the log, but no query sees it yet.
func TestQ8AChangedKeyWaitsForItsRowToBeVisible(t *testing.T) {
	t.Parallel()
	p := newCapture(t, captureServer(t, "synchronous_standby_names=nobody", "synchronous_commit=local").Database(t))
	p.src.Must(notesTable)
	p.after()
	writer := exec.Command(testenv.Program(t, "psql"), "-X", p.src.URL, "-c", "SET synchronous_commit = on; UPDATE notes SET id = 9 WHERE id = 1")
	require.NoError(t, writer.Start())
	t.Cleanup(func() { _ = writer.Process.Kill() })
	const waiting = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	eventually(t, "the commit", func() bool { return len(p.src.Rows("SELECT 1"+waiting)) > 0 })
	run := p.start(p.sync...)
	eventually(t, "the run to wait", func() bool {
		return run.ended() || len(p.src.Rows("SELECT 1 FROM pg_stat_activity WHERE application_name = 'lighter' AND query LIKE '%pg_locks%'")) > 0
	})
	p.src.Rows("SELECT pg_cancel_backend(pid)" + waiting)
	require.NoError(t, writer.Wait())
	run.wait().exits(0)
	p.requireEqual(allNotes)
}

func TestRefreshingCapturedAndCursorStreamsIntoTheSameServerDoesNotWaitOnItself(t *testing.T) {
	t.Parallel()
	server := captureServer(t)
	p := newCapture(t, server.Database(t), "--cursor", "recent=id", "--key", "recent=id")
	p.dst = server.Database(t)
	p.write("dst.yaml", "{url: %q, batch_bytes: 1024}", p.dst.URL)
	p.src.Must(`CREATE TABLE items AS SELECT generate_series(1, 20000) AS id; ALTER TABLE items ADD PRIMARY KEY (id); CREATE VIEW recent AS TABLE items`)
	p.after()
	assert.EqualValues(t, 40_000, p.ok("refresh", "shop", "--json").summary().Committed)
	assert.EqualValues(t, 2, p.after("INSERT INTO items VALUES (20001)").Committed)
	p.requireEqual("SELECT count(*) FROM items JOIN recent USING (id)")
}
