package postgres

import (
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// asLarge makes every table count as too large to search whole, and allows no slack below a floor.
func asLarge(t *testing.T, db readtest.Database) readtest.Database {
	scan, drain := scanLimit, drainLimit
	scanLimit, drainLimit = -1, 0
	t.Cleanup(func() { scanLimit, drainLimit = scan, drain })
	return db.With("lookback", "0s").With("lookback_rows", 1).With("trust_cursor", true)
}

func versionsOf(s *readtest.Sync) (state versionState) {
	require.NoError(s.T, json.Unmarshal(s.State.Stream.State, &state))
	return state
}

func editVersions(s *readtest.Sync, edit func(*versionState)) {
	state := versionsOf(s)
	edit(&state)
	blob, err := json.Marshal(state)
	require.NoError(s.T, err)
	s.SetState(string(blob))
}

func TestModelOfTables(t *testing.T) {
	db := sourceDB(t)
	for i, m := range []readtest.Model{{}, {Keyless: true}, {Serial: true}, {Upsert: true}} {
		m.Seed, m.Steps = uint64(i), 240
		m.Run(db)
	}
}

func TestModelOfLargeTables(t *testing.T) {
	db := asLarge(t, sourceDB(t))
	for i, m := range []readtest.Model{{}, {Patience: 6}, {Patience: 6, Keyless: true}, {Patience: 6, Serial: true}, {Patience: 6, Upsert: true}} {
		m.Seed, m.Steps = uint64(i), 240
		m.Run(db)
	}
}

func TestModelOfViews(t *testing.T) {
	db := sourceDB(t).With("lookback_rows", 40)
	for i, m := range []readtest.Model{{}, {Serial: true}, {Upsert: true}} {
		m.Seed, m.Steps, m.View, m.Patience = uint64(i), 240, true, 12
		m.Run(db)
	}
}

// Commits land between the fence and the snapshot only when writers really run beside the read.
func TestSubtransactionsThatRaceTheSnapshotArriveOnce(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t (id serial PRIMARY KEY)")
	s := db.Sync("t", "id")
	var writers sync.WaitGroup
	var stop atomic.Bool
	for range 3 {
		writers.Go(func() {
			for n := 0; n < 3000 && !stop.Load(); n++ {
				_, err := db.Pool.Exec("BEGIN; SAVEPOINT a; INSERT INTO t DEFAULT VALUES; SELECT pg_sleep(0.001); SAVEPOINT b; INSERT INTO t DEFAULT VALUES; COMMIT")
				assert.NoError(t, err)
			}
		})
	}
	var ids []int64
	for range 25 {
		ids = append(ids, readtest.IDs(s.Run())...)
	}
	stop.Store(true)
	writers.Wait()
	assert.ElementsMatch(t, readtest.IDs(db.Sync("t", "").Run()), append(ids, readtest.IDs(s.Run())...))
}

func TestQ2TheFloorWaitsForATransactionThatHasNotYetWritten(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t (id serial PRIMARY KEY, at timestamptz DEFAULT now()); CREATE INDEX ON t (at); INSERT INTO t DEFAULT VALUES")
	db = asLarge(t, asReader(db, "GRANT SELECT ON t TO reader"))
	s := db.Sync("t", "at")
	s.Run()
	floor := *versionsOf(s).Floor

	commit := db.Begin("SELECT now()")
	for range 3 {
		db.Must("INSERT INTO t DEFAULT VALUES")
		assert.Len(t, s.Run(), 1)
		assert.Equal(t, floor, *versionsOf(s).Floor)
	}
	commit("INSERT INTO t DEFAULT VALUES")
	// The floor rises even though there is always some transaction open.
	db.Begin("SELECT now()")
	assert.Equal(t, []int64{5}, readtest.IDs(s.Run()))
	assert.Greater(t, *versionsOf(s).Floor, floor)
	assert.Empty(t, s.Run())
}

func TestQ2ASlowWriterMayCommitAnyCursorValue(t *testing.T) {
	db := asLarge(t, sourceDB(t))
	db.Must("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1000000)")
	s := db.Sync("t", "id")
	s.Run()
	commit := db.Begin("DO $$BEGIN FOR i IN 1..200 LOOP BEGIN INSERT INTO t VALUES (i); EXCEPTION WHEN OTHERS THEN END; END LOOP; END$$")
	db.Must("INSERT INTO t VALUES (1000001)")
	assert.Len(t, s.Run(), 1)
	commit()
	db.Must("VACUUM FREEZE t")
	assert.Len(t, s.Run(), 200)
	assert.Empty(t, s.Run())
}

func TestALargeTableIsReadThroughItsCursorIndex(t *testing.T) {
	db := asLarge(t, sourceDB(t))
	db.Must(`CREATE TABLE t AS SELECT id, timestamptz '2024-01-01' + id * interval '1s' AS at FROM generate_series(1, 20000) id;
		INSERT INTO t VALUES (0, '2099-01-01'); CREATE INDEX ON t (at); ANALYZE t`)
	s := db.Sync("t", "at")
	s.Run()
	scans := func() (n int) {
		require.Eventually(t, func() bool { // a session reports its counts as it ends
			return db.Pool.QueryRow("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'lighter' AND datname = current_database()").Scan(&n) == nil && n == 0
		}, 60e9, 1e7)
		db.Must("SELECT pg_stat_force_next_flush()")
		require.NoError(t, db.Pool.QueryRow("SELECT seq_scan FROM pg_stat_user_tables").Scan(&n))
		return n
	}
	scans()
	before := scans()
	db.Must("INSERT INTO t VALUES (20001, now())")
	assert.Equal(t, []int64{20001}, readtest.IDs(s.Run()))
	assert.Equal(t, before, scans())
}

func TestMaintenanceRepeatsAndLosesNothing(t *testing.T) {
	db := sourceDB(t)
	db.Must(`CREATE TABLE t (id int, n int) PARTITION BY RANGE (id); CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (100);
		CREATE TABLE t2 AS SELECT 100 id, '0'::text n; INSERT INTO t VALUES (5, 0)`)
	s := db.Sync("t", "id")
	s.Run()
	db.Must("INSERT INTO t VALUES (4, 0)")
	db.Must("VACUUM FULL t")
	assert.Equal(t, []int64{4}, readtest.IDs(s.Run()))
	db.Must("ALTER TABLE t ALTER n TYPE text; INSERT INTO t VALUES (6, 'x')")
	assert.Equal(t, []int64{6}, readtest.IDs(s.Run()))
	db.Must("ALTER TABLE t ATTACH PARTITION t2 DEFAULT")
	assert.Equal(t, []int64{100}, readtest.IDs(s.Run()))
	assert.Empty(t, s.Run())
}

func TestAFloorDoesNotOutliveItsRows(t *testing.T) {
	db := asLarge(t, sourceDB(t))
	db.Must("CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t SELECT FROM generate_series(1, 9)")
	s := db.Sync("t", "id")
	s.DestinationMode = protocol.AppendDedup
	s.Run()
	db.Begin("SELECT 1")
	db.Must("TRUNCATE t RESTART IDENTITY")
	for id := range int64(2) {
		db.Must("INSERT INTO t DEFAULT VALUES")
		assert.Equal(t, []int64{id + 1}, readtest.IDs(s.Run()))
	}
}

func TestTransactionIDsOfAnotherHistoryAreNotTrusted(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t (id int PRIMARY KEY)")
	for why, edit := range map[string]func(*versionState){
		"not the one": func(s *versionState) { s.Instance, s.Next = "1/1", 3 },
		"restored":    func(s *versionState) { s.Next += 1 << 20 },
	} {
		for mode, want := range map[protocol.DestinationMode][]int64{protocol.Append: {2}, protocol.AppendDedup: {1, 2}} {
			db.Must("DELETE FROM t; INSERT INTO t VALUES (1)")
			s := db.Sync("t", "id")
			s.DestinationMode = mode
			s.Run()
			editVersions(s, edit)
			db.Must("INSERT INTO t VALUES (2)")
			assert.Equal(t, want, readtest.IDs(s.Run()))
			if mode == protocol.AppendDedup {
				assert.Contains(t, s.Warnings(), why)
			}
			assert.Empty(t, s.Run())
		}
	}
}

func TestTableStateOfVersion1Opens(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t AS SELECT generate_series(1, 6) id")
	s := db.Sync("t", "id")
	s.SetState(`{"version":1,"cursor":"id","kind":"integer","after":["2"],"next_xid":740,"instance":"7/5","timeline":1,"files":"16385",
		"toward":{"after":["5"],"next_xid":750,"instance":"7/5","timeline":1,"files":"16385","order":["id"],"at":["3"]}}`)
	assert.Equal(t, []int64{4, 5, 6}, readtest.IDs(s.Run()))
}

func TestQ2OnAStandbyAndAcrossWraparound(t *testing.T) {
	primary := testenv.StartPostgresAt(t, 1<<32-1<<15, "fsync=off", "autovacuum=off", "max_prepared_transactions=1")
	created := primary.Database(t)
	db := sourceAt(t, created.URL)
	db.Must("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (100)")
	standby := sourceAt(t, primary.Standby(t).URL(created.Name))
	syncs := []*readtest.Sync{db.Sync("t", "id"), standby.Sync("t", "id")}
	expect := func(ids ...int64) {
		t.Helper()
		var lsn string
		require.NoError(t, db.Pool.QueryRow("SELECT pg_current_wal_lsn()::text").Scan(&lsn))
		require.Eventually(t, func() (replayed bool) {
			return standby.Pool.QueryRow(fmt.Sprintf("SELECT pg_last_wal_replay_lsn() >= '%s'", lsn)).Scan(&replayed) == nil && replayed
		}, 60e9, 1e7)
		for _, s := range syncs {
			assert.Equal(t, append([]int64{}, ids...), readtest.IDs(s.Run()))
			assert.Empty(t, s.Warnings())
		}
	}
	asLarge(t, db)
	expect(100)
	commit := db.Begin("INSERT INTO t VALUES (1)", "SAVEPOINT s", "INSERT INTO t VALUES (2)")
	db.Must("BEGIN; SAVEPOINT s; INSERT INTO t VALUES (3); PREPARE TRANSACTION 'p'")
	db.Must("INSERT INTO t VALUES (50)")
	expect(50)
	db.Must("DO $$BEGIN WHILE txid_current() < 4294967400 LOOP COMMIT; END LOOP; END$$")
	db.Must("INSERT INTO t VALUES (40)")
	expect(40)
	commit()
	expect(1, 2)
	db.Must("COMMIT PREPARED 'p'")
	expect(3)
	expect()
	assert.Greater(t, versionsOf(syncs[0]).Next, uint64(1<<32))

	editVersions(syncs[1], func(s *versionState) { s.Next += 10 })
	assert.Equal(t, protocol.TransientError, syncs[1].Try().Kind)
}
