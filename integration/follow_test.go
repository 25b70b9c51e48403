package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	followPipeline = `
endpoints:
  from: {use: %q, config: {url: %q, replication: cdc}}
  to: {use: %q, config: %s}
connections:
  shop: {source: from, dest: to, hash_key: a key that is long enough, %s}
`
	// attachedLine is printed each time that a job is attached.
	attachedLine = "attached to the change log"
	// detachedLine is printed each time that it has failed, and waits to try again.
	detachedLine = "is not attached to its log"
	// logTable has no key, so it is appended, and shows a change that is lost or repeated.
	logTable = "CREATE TABLE log (n int); ALTER TABLE log REPLICA IDENTITY FULL;"
	allLog   = "SELECT n FROM log ORDER BY n"
)

// following is [capturing] with a pipeline file, whose connection has these settings.
func following(t *testing.T, tables, settings string) *pair {
	p := capturing(t, tables)
	p.followWith(settings)
	return p
}

func (p *pair) followWith(settings string) {
	p.write("lighter.yaml", followPipeline, "builtin:source-postgres", p.src.URL, "builtin:destination-postgres", fmt.Sprintf("{url: %q}", p.dst.URL), settings)
}

// follow starts `run --follow`, and returns once that is attached.
func (w *workspace) follow(args ...string) *command {
	w.t.Helper()
	c := w.start(with([]string{"run", "--follow"}, args...)...)
	c.awaitPrinted(attachedLine, 1)
	return c
}

// awaitPrinted waits until stderr has the text that many times. The command must not end.
func (c *command) awaitPrinted(text string, times int) {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("%q to be printed", text), func() bool {
		require.False(c.t, c.ended(), c.stderr.String())
		return c.timesPrinted(text) >= times
	})
}

func (c *command) timesPrinted(text string) int { return strings.Count(c.stderr.String(), text) }

func (c *command) signal(sig os.Signal) outcome {
	c.t.Helper()
	require.NoError(c.t, c.Process.Signal(sig))
	return c.wait()
}

// arrives waits until the query gives the same in the destination, where it may fail at first, as in the source.
func (p *pair) arrives(query string) {
	p.t.Helper()
	eventually(p.t, query, func() bool {
		_, err := p.dst.Exec(p.t.Context(), query)
		return err == nil && slices.Equal(p.src.Rows(query), p.dst.Rows(query))
	})
}

func (p *pair) present() string { return p.src.Rows("SELECT pg_current_wal_lsn()")[0] }

func (p *pair) slotIsPast(lsn string) bool {
	return len(p.src.Rows("SELECT 1"+ownSlots+" AND confirmed_flush_lsn >= '"+lsn+"'")) > 0
}

func TestFollowingLoadsEachChangeAndStopsCleanly(t *testing.T) {
	eachWay(t, func(t *testing.T, by way) {
		p := capturing(t, notesTable+logTable)
		p.write("lighter.yaml", followPipeline, by.ref("source-postgres"), p.src.URL, by.ref("destination-postgres"), fmt.Sprintf("{url: %q}", p.dst.URL), "timeout: 1h")
		run := p.follow("--json")
		before := p.present()
		p.src.Must("UPDATE notes SET id = 9 WHERE id = 1; DELETE FROM notes WHERE id = 3; INSERT INTO log VALUES (1)")
		p.arrives(allNotes)
		eventually(t, "the slot to advance", func() bool { return p.slotIsPast(before) })
		p.run("run", "--follow").exits(1, "already running, and follows its change log")
		p.run("release", "shop").exits(1, "runner jobs cancel 2")

		p.src.Must("INSERT INTO log VALUES (2)")
		assert.EqualValues(t, 5, run.signal(syscall.SIGINT).exits(0).summaries()[0].Committed)
		p.requireEqual(allLog)
		assert.Equal(t, p.savedLSN(), p.slot("confirmed_flush_lsn"))
		assert.Equal(t, []string{"succeeded", "succeeded"}, p.statuses())
	})
}

func TestFollowingPicksUpTablesAndColumns(t *testing.T) {
	p := following(t, notesTable+logTable, "")
	run := p.follow()
	for _, change := range []struct{ sql, query string }{
		{"INSERT INTO log VALUES (1); ALTER TABLE log ADD m int; INSERT INTO log VALUES (2, 2)", "SELECT n, m FROM log ORDER BY n"},
		{"ALTER TABLE notes ADD kind text DEFAULT 'plain'", "SELECT id, kind FROM notes ORDER BY id"},
		{"CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (1)", "SELECT id FROM later"},
		{"TRUNCATE later; INSERT INTO later VALUES (2)", "SELECT id FROM later"},
	} {
		p.src.Must(change.sql)
		p.arrives(change.query)
	}
	run.signal(syscall.SIGTERM).exits(0, `column "kind"`)
	assert.NotContains(t, p.statuses(), "failed")
}

func TestQ8FollowingAppendsALargeValueAsItWas(t *testing.T) {
	const appended = "SELECT n, left(body, 4), _lighter_meta IS NOT NULL FROM notes WHERE id = 2 ORDER BY _ab_cdc_lsn"
	p := following(t, notesTable, "streams: {notes: {mode: append}}")
	run := p.follow()
	p.src.Must("SET synchronous_commit = off; UPDATE notes SET n = 1 WHERE id = 2")
	eventually(t, "the first update", func() bool { return len(p.dst.Rows(appended)) == 2 })
	p.src.Must("UPDATE notes SET n = 2 WHERE id = 2; UPDATE notes SET body = repeat('next', 5000) WHERE id = 2; UPDATE notes SET n = 3 WHERE id = 2")
	eventually(t, "the other updates", func() bool { return len(p.dst.Rows(appended)) == 5 })
	run.signal(syscall.SIGTERM).exits(0)
	assert.Equal(t, []string{"0|wide|f", "1|wide|f", "2|NULL|t", "2|next|f", "3|next|f"}, p.dst.Rows(appended))
}

func TestFollowingLoadsAnEmptiedTableAgain(t *testing.T) {
	p := following(t, notesTable+logTable, "")
	run := p.follow()
	p.dst.Must("TRUNCATE notes")
	p.src.Must("UPDATE notes SET n = 1 WHERE id = 1; INSERT INTO log VALUES (1)")
	p.arrives(allNotes)
	run.awaitPrinted(attachedLine, 2)
	run.signal(syscall.SIGTERM).exits(0)
	p.requireEqual(allLog)
}

func TestFollowingKeepsARenamedColumnProtectedWhileTheOthersGoOn(t *testing.T) {
	p := following(t, logTable+"CREATE TABLE users (id int PRIMARY KEY, email text)", "streams: {log: {}, users: {hash: [email]}}")
	run := p.follow()
	before := p.present()
	p.src.Must("ALTER TABLE users RENAME email TO contact; INSERT INTO users VALUES (1, 'ada@example.com')")
	run.awaitPrinted(attachedLine, 2)
	p.src.Must("INSERT INTO log VALUES (1)")
	p.arrives(allLog)
	assert.Contains(t, run.stderr.String(), `"email"`)
	assert.NotZero(t, run.signal(syscall.SIGTERM).code, "a stream is not up to date")
	assert.Empty(t, p.dst.Rows("SELECT users FROM users"))
	assert.False(t, p.slotIsPast(p.savedLSN()), "the slot keeps the changes since %s", before)

	p.followWith("streams: {log: {}, users: {hash: [contact]}}")
	p.ok("run")
	assert.NotContains(t, p.dst.Rows("SELECT users::text FROM users")[0], "ada@")
}

func TestFollowingStopsAtASchemaChangeAndGivesWayToOtherCommands(t *testing.T) {
	p := following(t, notesTable+logTable, "on_schema_change: stop")
	run := p.follow()
	p.src.Must("ALTER TABLE notes ADD kind text; UPDATE notes SET n = 1, kind = 'new'")
	run.awaitPrinted("--accept-schema-change=notes", 1)
	p.src.Must("INSERT INTO log VALUES (1)")
	p.arrives(allLog)
	assert.Equal(t, []string{"0"}, p.dst.Rows("SELECT DISTINCT n FROM notes"))

	for i, command := range []string{"run shop --accept-schema-change=notes", "verify shop --stream notes", "refresh shop --stream notes", "run --dry-run"} {
		p.ok(strings.Fields(command)...)
		p.src.Must(fmt.Sprintf("UPDATE notes SET n = %d; INSERT INTO log VALUES (%[1]d)", i+2))
		p.arrives("SELECT id, n, kind FROM notes ORDER BY id")
	}
	eventually(t, "an attached job", func() bool {
		var latest struct{ Kind, Status string }
		p.ok("jobs", "show", "shop", "--json").decode(&latest)
		return latest.Kind == "follow" && latest.Status == "running"
	})
	p.ok("jobs", "cancel", "shop")
	run.wait().exits(0)
	p.requireEqual(allLog)
}

func TestFollowingOutlastsRestartsAndStopsAtALostSlot(t *testing.T) {
	t.Parallel()
	source, dest := captureServer(t), captureServer(t)
	p := &pair{workspace: newWorkspace(t), src: source.Database(t), dst: dest.Database(t)}
	p.src.Must(logTable)
	p.followWith("retries: 0")
	run := p.follow()
	p.src.Must("INSERT INTO log VALUES (1)")
	p.arrives(allLog)

	source.Restart(t, func() { run.awaitPrinted("trying again", 2) })
	p.src = source.Connect(t, p.src.Name)
	p.src.Must("INSERT INTO log VALUES (2)")
	p.arrives(allLog)
	run.awaitPrinted(attachedLine, 2)

	dest.Restart(t, func() { p.src.Must("INSERT INTO log VALUES (3)") })
	p.dst = dest.Connect(t, p.dst.Name)
	p.arrives(allLog)

	eventually(t, "the slot to be dropped", func() bool {
		p.src.Rows("SELECT pg_terminate_backend(active_pid)" + ownSlots)
		_, err := p.src.Exec(t.Context(), "SELECT pg_drop_replication_slot(slot_name)"+ownSlots)
		return err == nil
	})
	run.wait().exits(1, "no longer exists", "runner refresh shop --keep-history")
}

func TestFollowingAnIdleSourceLetsGoOfTheLog(t *testing.T) {
	p := following(t, notesTable, "streams: {notes: {}}")
	run := p.follow()
	const ledger = "SELECT count(*) FROM _lighter_checkpoints"
	rows := p.dst.Rows(ledger)
	p.src.Must("CREATE TABLE unselected AS SELECT generate_series(1, 1000) n")
	written := p.present()
	eventually(t, "the slot to advance", func() bool { return p.slotIsPast(written) })
	run.awaitPrinted("following 1 stream, lag ", 1)
	run.signal(syscall.SIGTERM).exits(0)
	assert.Equal(t, rows, p.dst.Rows(ledger))
	assert.Len(t, p.statuses(), 2)
}

func TestFollowingWithOtherStreamsHooksAndConnectionsThatComeAfter(t *testing.T) {
	p := following(t, logTable+"CREATE VIEW total AS SELECT count(*) n FROM log", `schedule: "@every 2s", hooks: [{run: "echo >> hooked"}]}
  marts: {source: copy, dest: files, needs: [shop], streams: [log]`)
	p.write("lighter.yaml", strings.Replace(p.read("lighter.yaml"), "connections:", fmt.Sprintf(`  copy: {use: "builtin:source-postgres", config: {url: %q}}
  files: {use: "builtin:destination-file", config: {path: marts}}
connections:`, p.dst.URL), 1))
	run := p.follow()
	p.src.Must("INSERT INTO log VALUES (1)")
	p.arrives("SELECT n FROM total")
	eventually(t, "the hook and the other connection", func() bool {
		return len(p.read("hooked")) > 1 && strings.Contains(run.stdout.String(), "marts succeeded")
	})
	run.signal(syscall.SIGTERM).exits(0)
	p.requireEqual(allLog)
}

func TestWhatHasNoLogCannotBeFollowed(t *testing.T) {
	p := following(t, notesTable, "")
	p.run("run", "--follow", "--dry-run").exits(2, "--follow does not go with --dry-run")
	p.write("lighter.yaml", strings.Replace(p.read("lighter.yaml"), "replication: cdc", "replication: cursor", 1))
	p.run("run", "--follow").exits(2, "has no change log to follow", `set "replication" to "cdc"`)
	assert.Empty(t, p.dst.Rows("SELECT 1 FROM pg_tables WHERE tablename = 'notes'"))
	p.write("lighter.yaml", `{endpoints: {from: {use: "builtin:source-faker"}, to: {use: "builtin:destination-sqlite", config: {path: a.db}}}, connections: {shop: {source: from, dest: to}}}`)
	p.run("run", "--follow").exits(2, "has no change log to follow", "source-faker does not declare")
}

func TestTheSlotKeepsTheChangesOfAPostponedStream(t *testing.T) {
	p := following(t, notesTable+logTable, "")
	p.ok("run")
	run := p.follow("--stream", "notes")
	p.src.Must("INSERT INTO log VALUES (1); UPDATE notes SET n = 1")
	p.arrives(allNotes)
	run.signal(syscall.SIGTERM).exits(0, "frees none of its log")
	p.ok("run")
	p.requireEqual(allLog)
}

func TestAServerFollowsAConnection(t *testing.T) {
	p := following(t, notesTable+logTable, "follow: true, streams: {log: {}}")
	s := p.serve("--concurrency", "1")
	inserted := 0
	insert := func() {
		inserted++
		p.src.Must(fmt.Sprintf("INSERT INTO log VALUES (%d)", inserted))
	}
	awaitAttached := func() {
		eventually(t, "an attached job", func() bool {
			var c struct {
				Job struct{ Kind string } `json:"running_job"`
			}
			s.api("GET /connections/shop", "").is(200, `"follow"`).decode(&c)
			return c.Job.Kind == "follow"
		})
	}
	awaitAttached()
	insert()
	p.arrives(allLog)
	eventually(t, "the metrics", func() bool {
		metrics := s.send("GET", "/metrics", "", "Authorization", "Bearer "+s.token).is(200).body
		return strings.Contains(metrics, `lighter_lag_seconds{connection="shop"}`) && strings.Contains(metrics, `lighter_records_committed_total{connection="shop"} 1`+"\n")
	})

	s.api("POST /connections/shop/pause", "")
	eventually(t, "the pause", func() bool { return !slices.Contains(p.statuses(), "running") })
	insert()
	s.api("POST /connections/shop/resume", "")
	p.arrives(allLog)

	awaitAttached()
	s.sync("shop", "{}").is(200, `"succeeded"`)
	awaitAttached()

	p.followWith("follow: true")
	p.arrives(allNotes)
	awaitAttached()
	insert()
	p.arrives(allLog)
	s.stop()
	assert.Equal(t, []string{"succeeded"}, slices.Compact(p.statuses()))
}

func TestFollowingNoticesWhatComesUpBeforeItAttaches(t *testing.T) {
	const pausingHook = `hooks: [{run: "touch loaded; until test -e go; do sleep 0.1; done"}]`
	p := following(t, notesTable+logTable, "on_schema_change: stop, "+pausingHook)
	run := p.start("run", "--follow")
	eventually(t, "the hook", func() bool {
		_, err := os.Stat(p.path("loaded"))
		return err == nil
	})
	p.src.Must("ALTER TABLE notes ADD kind text; CREATE VIEW total AS SELECT count(*) n FROM log")
	p.write("go", "")
	run.awaitPrinted("--accept-schema-change=notes", 1)
	p.arrives("SELECT n FROM total")
	assert.Equal(t, 1, run.timesPrinted("running the hook"), "it did not wait for the next load of all streams")
}

func TestFollowingDoesNotUndoAnEditThatAnotherRunHasLoaded(t *testing.T) {
	p := following(t, "CREATE TABLE users (id int PRIMARY KEY, email text)", "")
	run := p.follow()
	p.followWith("streams: {users: {select: [-email]}}")
	p.ok("run")
	run.awaitPrinted(attachedLine, 2)
	p.src.Must("INSERT INTO users VALUES (1, 'ada@example.com')")
	p.arrives("SELECT id FROM users")
	assert.NotContains(t, p.dst.Rows("SELECT users::text FROM users")[0], "ada@")
}
