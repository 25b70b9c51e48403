package postgres

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestSplitsAreEven(t *testing.T)               { readtest.SplitsAreEven(sourceDB(t)) }
func TestSplitsAreOnlyForLargeTables(t *testing.T) { readtest.OnlyLargeTablesAreSplit(sourceDB(t)) }
func TestSplitVersionsFollowTheRows(t *testing.T)  { readtest.VersionsFollowTheRows(sourceDB(t)) }
func TestSplitsThatAreStagedAreKept(t *testing.T)  { readtest.StagedRangesAreUsedAgain(sourceDB(t)) }
func TestSplitsShowNoConcurrentWrite(t *testing.T) { readtest.APlanKeepsItsState(sourceDB(t)) }
func TestSplitFirstLoadResumesExactly(t *testing.T) {
	readtest.AFirstLoadResumesFromItsPlan(sourceDB(t))
}

func TestSplitsAreNotBlockedByAnAlter(t *testing.T) {
	readtest.AnAlterDoesNotBlockAPlan(sourceDB(t), "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'items'::regclass")
}

func TestSplitsCoverPartitionsAndChildrenWithNoKey(t *testing.T) {
	db := sourceDB(t).Splitting()
	db.Must(`CREATE TABLE parts (id int, pad text) PARTITION BY RANGE (id);
		CREATE TABLE small PARTITION OF parts FOR VALUES FROM (0) TO (1000);
		CREATE TABLE rest PARTITION OF parts FOR VALUES FROM (1000) TO (9000) PARTITION BY HASH (id);
		CREATE TABLE rest0 PARTITION OF rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE rest1 PARTITION OF rest FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		INSERT INTO parts SELECT generate_series(1, 6000), repeat('x', 300);
		CREATE TABLE parent (id int PRIMARY KEY, pad text); CREATE TABLE child (more int) INHERITS (parent);
		INSERT INTO parent SELECT * FROM small; INSERT INTO child SELECT * FROM parts WHERE id <= 5000`)
	for _, table := range []string{"parts", "parent"} {
		for _, split := range db.Sync(table, "").HoldsEachRowOnce() {
			assert.InDelta(t, 500, split.Rows, 120, table)
		}
	}
	upsert := db.Sync("parent", "id")
	upsert.DestinationMode = protocol.AppendDedup
	assert.Empty(t, upsert.Plan().Splits, "a child repeats its parent's keys")

	db.Must("CREATE TABLE late AS SELECT generate_series(9000, 9999) id, 'x' pad")
	p := db.Sync("parts", "").Plan()
	db.Must("ALTER TABLE parts ATTACH PARTITION late FOR VALUES FROM (9000) TO (10000)")
	_, records := p.ReadAll(db.Harness().Session())
	assert.Len(t, records, 6000, "a partition was attached after the plan")
}

func TestSplitVersionsCoverWhatWritesNoRow(t *testing.T) {
	db := sourceDB(t).Splitting()
	db.Must(`CREATE TYPE mood AS ENUM ('glad'); CREATE TYPE pair AS (m mood[]);
		CREATE TABLE t AS SELECT generate_series(1, 3000) id, ROW('{glad}')::pair p, 1 n;
		CREATE TABLE named AS SELECT id, 'pair'::regtype FROM t`)
	s := db.Sync("t", "")
	for _, statement := range []string{"VACUUM (FREEZE, ANALYZE) t", "SELECT FROM t FOR UPDATE", "BEGIN; DELETE FROM t; ROLLBACK"} {
		changed, _ := s.ChangedBy(db, statement)
		assert.Zero(t, changed, statement)
	}
	for _, statement := range []string{
		"VACUUM FULL t",
		"ALTER TYPE mood RENAME VALUE 'glad' TO 'sad'",
		"ALTER TYPE pair ADD ATTRIBUTE x int",
		"ALTER TABLE t DROP n, ADD n int DEFAULT 2",
		"ALTER TABLE t ALTER n TYPE int USING n + 1",
	} {
		changed, all := s.ChangedBy(db, statement)
		assert.Equal(t, all, changed, statement)
	}
	changed, all := db.Sync("named", "").ChangedBy(db, "ALTER TYPE pair RENAME TO couple")
	assert.Equal(t, all, changed)
}

func TestSplitSizeCountsLargeValuesAndNeedsTheWholeTable(t *testing.T) {
	db := sourceDB(t).With("split_bytes", 1<<20)
	db.Must(`CREATE TABLE t (id int, v text); ALTER TABLE t ALTER v SET STORAGE EXTERNAL;
		INSERT INTO t SELECT generate_series(1, 500), repeat('x', 4000)`)
	assert.Greater(t, len(db.Sync("t", "").Plan().Splits), 1)
	assert.Empty(t, asReader(db, "GRANT SELECT (id, v) ON t TO reader").Sync("t", "").Plan().Splits)
}

func TestSplitPlanOutlastsTheIdleTimeout(t *testing.T) {
	server := testenv.Postgres(t)
	db := sourceAt(t, server.URL).Splitting()
	db.Must("CREATE TABLE t AS SELECT generate_series(1, 3000) id; ALTER DATABASE " + server.Name + " SET idle_in_transaction_session_timeout = '20ms'")
	p := db.Sync("t", "").Plan()
	time.Sleep(100 * time.Millisecond)
	_, records := p.ReadAll(db.Harness().Session())
	assert.Len(t, records, 3000)

	p.Close()
	assert.Eventually(t, func() bool {
		out, _ := p.Try(db.Harness().Session(), p.Splits[0], false)
		return out.Err() != nil
	}, time.Minute, 10*time.Millisecond, "the snapshot has gone with its plan")
}
