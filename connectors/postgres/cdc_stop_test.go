package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/cdc/cdctest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func slotColumn(r *cdctest.Runner, column string) (value string) {
	require.NoError(r.DB.T, r.DB.Pool.QueryRow("SELECT ("+column+")::text FROM pg_replication_slots WHERE database = current_database() AND NOT temporary").Scan(&value))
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
			r := cdctest.NewRunner(captureDB(t, cdctest.TwoTables))
			require.Empty(t, r.Run())
			r.DB.Must(strings.ReplaceAll(tt.sql, "<publication>", slotColumn(r, "slot_name")))
			for id := 2; id <= 5; id++ {
				r.DB.Must(fmt.Sprintf("INSERT INTO a VALUES (%d)", id))
				failures := r.Attempt()
				require.Len(t, failures, 1)
				assert.Contains(t, failures["b"].Message, tt.says)
				assert.Contains(t, failures["b"].Hint, "--refresh=public.b --keep-history")
			}
			assert.Equal(t, map[string][]int64{"a": {1, 2, 3, 4, 5}, "b": {1}}, r.IDs)

			delete(r.States, "b")
			r.Streams["b"].Lighter.KeepHistory = true
			r.DB.Must("INSERT INTO a VALUES (6)")
			require.Empty(t, r.Attempt())
			r.Streams["b"].Lighter.KeepHistory = false
			r.DB.Must("INSERT INTO b VALUES (7, 7)")
			require.Empty(t, r.Attempt())
			assert.Equal(t, map[string][]int64{"a": {1, 2, 3, 4, 5, 6}, "b": {1, 1, 7}}, r.IDs)
		})
	}
}

func TestG11ATableThatLostItsGrantCatchesUp(t *testing.T) {
	admin := captureDB(t, cdctest.TwoTables)
	role := strings.ToLower(t.Name())
	r := cdctest.NewRunner(asReader(admin, "ALTER ROLE reader REPLICATION; GRANT SELECT ON a, b TO reader"))
	_, sql, _ := strings.Cut(r.Attempt()[""].Hint, "sync again: ")
	admin.Must(sql)
	require.Empty(t, r.Run())

	admin.Must("REVOKE SELECT ON b FROM " + role)
	for id := 2; id <= 5; id++ {
		admin.Must(fmt.Sprintf("INSERT INTO a VALUES (%d); INSERT INTO b VALUES (%[1]d)", id))
		failures := r.Attempt()
		require.Len(t, failures, 1)
		assert.Contains(t, failures["b"].Hint, "GRANT SELECT ON public.b")
	}
	assert.Equal(t, map[string][]int64{"a": {1, 2, 3, 4, 5}, "b": {1}}, r.IDs)
	admin.Must("GRANT SELECT ON b TO " + role)
	require.Empty(t, r.Attempt())
	assert.Equal(t, r.IDs["a"], r.IDs["b"])

	admin.Must("CREATE TABLE c (LIKE a INCLUDING ALL); GRANT SELECT ON c TO " + role + "; INSERT INTO a VALUES (6)")
	r.Discover()
	failures := r.Attempt()
	require.Len(t, failures, 1, "a table that the user may not publish holds up no other")
	assert.Contains(t, failures["c"].Hint, `ADD TABLE ONLY "public"."c";`)
	assert.Len(t, r.IDs["a"], 6)
}

func TestG11TheSlotWaitsForAStoppedTableOnlySoLong(t *testing.T) {
	server := testenv.StartPostgres(t, "max_slot_wal_keep_size=64MB", "fsync=off", "shared_buffers=16MB")
	for _, how := range []string{"left out by the runner", "failing in the log"} {
		db := sourceAt(t, server.Database(t).URL).With("replication", "cdc")
		db.Must(cdctest.TwoTables)
		r := cdctest.NewRunner(db)
		r.Streams["b"].Lighter.Where = "1 / n < 5"
		require.Empty(t, r.Run())
		stopped := []string{"b"}
		if how == "failing in the log" {
			stopped = nil
		}
		db.Must("INSERT INTO b VALUES (2, 0)")
		r.Run(stopped...)
		kept := slotColumn(r, "confirmed_flush_lsn")
		r.Run(stopped...)
		r.Run(stopped...)
		assert.Equal(t, kept, slotColumn(r, "confirmed_flush_lsn"), how)

		db.Must("SELECT pg_logical_emit_message(true, '', repeat('x', 17 << 20)); INSERT INTO a VALUES (2)")
		r.Run(stopped...)
		r.Run(stopped...)
		assert.Equal(t, "true", slotColumn(r, "pg_current_wal_lsn() - confirmed_flush_lsn < 1 << 20"), how)
		r.Streams["b"].Lighter.Where = ""
		failures := r.Run()
		require.Len(t, failures, 1, how)
		assert.Contains(t, failures["b"].Message, "it had stopped")
		assert.Equal(t, map[string][]int64{"a": {1, 2}, "b": {1}}, r.IDs)
	}
}

func TestG11PassingTroubleStopsNoTable(t *testing.T) {
	db := captureDB(t, cdctest.TwoTables)
	r := cdctest.NewRunner(db.With("url", db.Config["url"].(string)+"?lock_timeout=100"))
	r.DB.Must("CREATE TABLE allowed AS SELECT generate_series(1, 9) id; CREATE FUNCTION allows(int) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN $1 IN (TABLE allowed); END'")
	r.Streams["b"].Lighter.Where = "allows(id)"
	require.Empty(t, r.Run())
	db.Must("INSERT INTO a VALUES (2); INSERT INTO b VALUES (2)")
	commit := db.Begin("LOCK allowed")
	for range 3 {
		failures := r.Attempt()
		require.Len(t, failures, 1)
		assert.Equal(t, protocol.TransientError, failures[""].FailureType)
	}
	commit()
	require.Empty(t, r.Attempt())
	assert.Equal(t, map[string][]int64{"a": {1, 2}, "b": {1, 2}}, r.IDs)
}

func TestG11AStoppedTableDoesNotResumeInAnotherHistory(t *testing.T) {
	r := cdctest.NewRunner(captureDB(t, cdctest.TwoTables))
	require.Empty(t, r.Run())
	b := r.States["b"]
	b.State = []byte(strings.Replace(string(b.State), `"history":"`, `"history":"other`, 1))
	r.States["b"] = b
	assert.Contains(t, r.Run()["b"].Message, "failed over or been restored")
}
