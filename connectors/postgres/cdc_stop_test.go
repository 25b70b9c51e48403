package postgres

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

const twoTables = `CREATE TABLE a (id int PRIMARY KEY, n int NOT NULL DEFAULT 1); CREATE TABLE b (LIKE a INCLUDING ALL);
	INSERT INTO a VALUES (1); INSERT INTO b VALUES (1);`

// A logRunner plays the runner and an appending destination for several captured tables.
type logRunner struct {
	db      readtest.Database
	streams map[string]*protocol.ConfiguredStream
	shared  []byte
	states  map[string]protocol.StreamState
	// ids has those of each stream's committed records.
	ids map[string][]int64
}

func newLogRunner(db readtest.Database) *logRunner {
	r := &logRunner{db: db, streams: map[string]*protocol.ConfiguredStream{}, states: map[string]protocol.StreamState{}, ids: map[string][]int64{}}
	r.discover()
	db.T.Cleanup(func() { db.Harness().Request(protocol.Request{Command: protocol.CommandRelease}) })
	return r
}

func (r *logRunner) discover() {
	for _, s := range r.db.Harness().Discover() {
		if r.streams[s.Name] == nil {
			r.streams[s.Name] = new(sdktest.Configure(s, protocol.Incremental, protocol.Append))
			r.streams[s.Name].Lighter = &protocol.StreamOptions{}
		}
	}
}

// attempt reads all but the stopped streams, and returns each stream's failure.
func (r *logRunner) attempt(stopped ...string) map[string]*protocol.ErrorTrace {
	catalog := &protocol.ConfiguredCatalog{Lighter: &protocol.CatalogOptions{}}
	for _, name := range slices.Sorted(maps.Keys(r.streams)) {
		if slices.Contains(stopped, name) {
			catalog.Lighter.Stopped = append(catalog.Lighter.Stopped, r.streams[name].Stream.ID())
		} else {
			catalog.Streams = append(catalog.Streams, *r.streams[name])
		}
	}
	var saved []*protocol.State
	if r.shared != nil {
		global := &protocol.GlobalState{Shared: r.shared, Streams: slices.Collect(maps.Values(r.states))}
		saved = append(saved, &protocol.State{Type: protocol.StateGlobal, Global: global})
	}
	failures, uncommitted := map[string]*protocol.ErrorTrace{}, map[string][]string{}
	for _, m := range r.db.Harness().Read(catalog, saved...).Messages {
		switch {
		case m.Record != nil:
			uncommitted[m.Record.Stream] = append(uncommitted[m.Record.Stream], string(m.Record.Data))
		case m.State != nil:
			for name, records := range uncommitted {
				r.ids[name] = append(r.ids[name], readtest.IDs(records)...)
			}
			clear(uncommitted)
			r.shared = m.State.Global.Shared
			for _, s := range m.State.Global.Streams {
				r.states[s.Descriptor.Name] = s
			}
		case m.Trace == nil:
		case m.Trace.Error != nil && m.Trace.Error.Stream == nil:
			failures[""] = m.Trace.Error
		case m.Trace.Error != nil:
			failures[m.Trace.Error.Stream.Name] = m.Trace.Error
		case m.Trace.StreamStatus != nil && m.Trace.StreamStatus.Status == protocol.StatusIncomplete:
			clear(uncommitted)
		}
	}
	return failures
}

// run makes attempts until only streams with lasting trouble are left, and returns their failures.
func (r *logRunner) run(stopped ...string) map[string]*protocol.ErrorTrace {
	lasting := map[string]*protocol.ErrorTrace{}
	for range len(r.streams) + 1 {
		failures := r.attempt(slices.Concat(stopped, slices.Collect(maps.Keys(lasting)))...)
		require.Nil(r.db.T, failures[""])
		passing := false
		for name, f := range failures {
			if f.FailureType == protocol.TransientError {
				passing = true
			} else {
				lasting[name] = f
			}
		}
		if !passing {
			return lasting
		}
	}
	r.db.T.Fatal("the streams never got past one that had failed")
	return nil
}

func (r *logRunner) slot(column string) (value string) {
	require.NoError(r.db.T, r.db.Pool.QueryRow("SELECT ("+column+")::text FROM pg_replication_slots WHERE database = current_database() AND NOT temporary").Scan(&value))
	return value
}

func TestG11ATableWhoseChangesAreMissingStopsAlone(t *testing.T) {
	tests := []struct{ name, sql, says string }{
		{"swapped", "CREATE TABLE c (LIKE b INCLUDING ALL); INSERT INTO c VALUES (1); DROP TABLE b; ALTER TABLE c RENAME TO b", "took its name"},
		{"swapped and kept", "ALTER TABLE b RENAME TO old; CREATE TABLE b (LIKE old INCLUDING ALL); INSERT INTO b VALUES (1)", "took its name"},
		{"unpublished", "ALTER PUBLICATION <publication> DROP TABLE b", "taken out of"},
		{"under another identity", `CREATE UNIQUE INDEX by_n ON b (n); ALTER TABLE b REPLICA IDENTITY USING INDEX by_n;
			UPDATE b SET n = 2; ALTER TABLE b REPLICA IDENTITY DEFAULT`, "another key or replica identity"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			r := newLogRunner(captureDB(t, twoTables))
			require.Empty(t, r.run())
			r.db.Must(strings.ReplaceAll(tt.sql, "<publication>", r.slot("slot_name")))
			for id := 2; id <= 5; id++ {
				r.db.Must(fmt.Sprintf("INSERT INTO a VALUES (%d)", id))
				failures := r.attempt()
				require.Len(t, failures, 1)
				assert.Contains(t, failures["b"].Message, tt.says)
				assert.Contains(t, failures["b"].Hint, "--refresh=public.b --keep-history")
			}
			assert.Equal(t, map[string][]int64{"a": {1, 2, 3, 4, 5}, "b": {1}}, r.ids)

			delete(r.states, "b")
			r.streams["b"].Lighter.KeepHistory = true
			r.db.Must("INSERT INTO a VALUES (6)")
			require.Empty(t, r.attempt())
			r.streams["b"].Lighter.KeepHistory = false
			r.db.Must("INSERT INTO b VALUES (7, 7)")
			require.Empty(t, r.attempt())
			assert.Equal(t, map[string][]int64{"a": {1, 2, 3, 4, 5, 6}, "b": {1, 1, 7}}, r.ids)
		})
	}
}

func TestG11ATableThatLostItsGrantCatchesUp(t *testing.T) {
	admin := captureDB(t, twoTables)
	role := strings.ToLower(t.Name())
	r := newLogRunner(asReader(admin, "ALTER ROLE reader REPLICATION; GRANT SELECT ON a, b TO reader"))
	_, sql, _ := strings.Cut(r.attempt()[""].Hint, "sync again: ")
	admin.Must(sql)
	require.Empty(t, r.run())

	admin.Must("REVOKE SELECT ON b FROM " + role)
	for id := 2; id <= 5; id++ {
		admin.Must(fmt.Sprintf("INSERT INTO a VALUES (%d); INSERT INTO b VALUES (%[1]d)", id))
		failures := r.attempt()
		require.Len(t, failures, 1)
		assert.Contains(t, failures["b"].Hint, "GRANT SELECT ON public.b")
	}
	assert.Equal(t, map[string][]int64{"a": {1, 2, 3, 4, 5}, "b": {1}}, r.ids)
	admin.Must("GRANT SELECT ON b TO " + role)
	require.Empty(t, r.attempt())
	assert.Equal(t, r.ids["a"], r.ids["b"])

	admin.Must("CREATE TABLE c (LIKE a INCLUDING ALL); GRANT SELECT ON c TO " + role + "; INSERT INTO a VALUES (6)")
	r.discover()
	failures := r.attempt()
	require.Len(t, failures, 1, "a table that the user may not publish holds up no other")
	assert.Contains(t, failures["c"].Hint, `ADD TABLE ONLY "public"."c";`)
	assert.Len(t, r.ids["a"], 6)
}

func TestG11AFailedCopyLeavesTheSnapshotToTheOthers(t *testing.T) {
	r := newLogRunner(captureDB(t, twoTables+"INSERT INTO a SELECT n, 5000 - n FROM generate_series(2, 5000) n"))
	r.streams["a"].Lighter.Where = "1 / n < 5"
	failures := r.attempt()
	require.Len(t, failures, 1)
	assert.Contains(t, failures["a"].Message, "division by zero")
	assert.Equal(t, map[string][]int64{"b": {1}}, r.ids)
}

func TestG11TheSlotWaitsForAStoppedTableOnlySoLong(t *testing.T) {
	server := testenv.StartPostgres(t, "max_slot_wal_keep_size=64MB", "fsync=off", "shared_buffers=16MB")
	for _, how := range []string{"left out by the runner", "failing in the log"} {
		db := sourceAt(t, server.Database(t).URL).With("replication", "cdc")
		db.Must(twoTables)
		r := newLogRunner(db)
		r.streams["b"].Lighter.Where = "1 / n < 5"
		require.Empty(t, r.run())
		stopped := []string{"b"}
		if how == "failing in the log" {
			stopped = nil
		}
		db.Must("INSERT INTO b VALUES (2, 0)")
		r.run(stopped...)
		kept := r.slot("confirmed_flush_lsn")
		r.run(stopped...)
		r.run(stopped...)
		assert.Equal(t, kept, r.slot("confirmed_flush_lsn"), how)

		db.Must("SELECT pg_logical_emit_message(true, '', repeat('x', 17 << 20)); INSERT INTO a VALUES (2)")
		r.run(stopped...)
		r.run(stopped...)
		assert.Equal(t, "true", r.slot("pg_current_wal_lsn() - confirmed_flush_lsn < 1 << 20"), how)
		r.streams["b"].Lighter.Where = ""
		failures := r.run()
		require.Len(t, failures, 1, how)
		assert.Contains(t, failures["b"].Message, "it had stopped")
		assert.Equal(t, map[string][]int64{"a": {1, 2}, "b": {1}}, r.ids)
	}
}

func TestG11PassingTroubleStopsNoTable(t *testing.T) {
	db := captureDB(t, twoTables)
	r := newLogRunner(db.With("url", db.Config["url"].(string)+"?lock_timeout=100"))
	r.db.Must("CREATE TABLE allowed AS SELECT generate_series(1, 9) id; CREATE FUNCTION allows(int) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN $1 IN (TABLE allowed); END'")
	r.streams["b"].Lighter.Where = "allows(id)"
	require.Empty(t, r.run())
	db.Must("INSERT INTO a VALUES (2); INSERT INTO b VALUES (2)")
	commit := db.Begin("LOCK allowed")
	for range 3 {
		failures := r.attempt()
		require.Len(t, failures, 1)
		assert.Equal(t, protocol.TransientError, failures[""].FailureType)
	}
	commit()
	require.Empty(t, r.attempt())
	assert.Equal(t, map[string][]int64{"a": {1, 2}, "b": {1, 2}}, r.ids)
}

func TestG11AStoppedTableDoesNotResumeInAnotherHistory(t *testing.T) {
	r := newLogRunner(captureDB(t, twoTables))
	require.Empty(t, r.run())
	b := r.states["b"]
	b.State = []byte(strings.Replace(string(b.State), `"history":"`, `"history":"other`, 1))
	r.states["b"] = b
	assert.Contains(t, r.run()["b"].Message, "failed over or been restored")
}

func TestG11TablesThatStopAtRandomGetEachChangeOnce(t *testing.T) {
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 11))
		r := newLogRunner(captureDB(t, twoTables+"CREATE TABLE c (LIKE a INCLUDING ALL); INSERT INTO c VALUES (1)").With("checkpoint_rows", 1+random.IntN(6)))
		require.Empty(t, r.run())
		names := []string{"a", "b", "c"}
		want, id := map[string][]int64{"a": {1}, "b": {1}, "c": {1}}, int64(1)
		for range 10 {
			for range 3 {
				transaction := ""
				for range 1 + random.IntN(4) {
					name := names[random.IntN(3)]
					id++
					want[name] = append(want[name], id)
					transaction += fmt.Sprintf("INSERT INTO %s VALUES (%d, %d);", name, id, random.IntN(4))
				}
				r.db.Must(transaction)
			}
			var stopped []string
			for _, name := range names {
				r.streams[name].Lighter.Where = []string{"", "1 / n < 5"}[random.IntN(2)] // it fails where n is 0
				if random.IntN(4) == 0 {
					stopped = append(stopped, name)
				}
			}
			r.run(stopped...)
		}
		for _, name := range names {
			r.streams[name].Lighter.Where = ""
		}
		require.Empty(t, r.run())
		assert.Equal(t, want, r.ids, "seed %d", seed)
	}
}
