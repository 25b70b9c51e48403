package postgres

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestI1OldRowsGetAChangedColumn(t *testing.T) { readtest.I1(sourceDB(t)) }
func TestI1AnEmptyColumnReloadsNothing(t *testing.T) {
	readtest.AnEmptyColumnReloadsNothing(sourceDB(t))
}
func TestI6AnUpsertFollowsItsFilter(t *testing.T)           { readtest.I6(sourceDB(t)) }
func TestI6ARowThatLeavesSparesOthersOfItsKey(t *testing.T) { readtest.I6SharedKey(sourceDB(t)) }
func TestI6AnUpsertFollowsItsQuery(t *testing.T)            { readtest.I6Query(sourceDB(t)) }
func TestI6AnUpsertFollowsAnInnerView(t *testing.T)         { readtest.I6InnerView(sourceDB(t)) }
func TestI7TheLookbackHoldsAnyNumberOfRows(t *testing.T)    { readtest.I7(sourceDB(t)) }
func TestI7FutureCursorsHideNothing(t *testing.T)           { readtest.FutureCursorsHideNothing(sourceDB(t)) }
func TestI8RowsWithNoCursorArriveOnce(t *testing.T)         { readtest.I8(sourceDB(t)) }
func TestI9ManyTiesAreToldApart(t *testing.T)               { readtest.I9(sourceDB(t)) }
func TestI9TooManyChangesMendOrStop(t *testing.T)           { readtest.TooManyChanges(sourceDB(t)) }
func TestI10ASwappedTableIsNoticed(t *testing.T)            { readtest.ASwappedTableIsNoticed(sourceDB(t)) }
func TestI10ARestoreIsNoticed(t *testing.T)                 { readtest.ARestoreIsNoticed(sourceDB(t)) }
func TestI10DeletesStopNothing(t *testing.T)                { readtest.DeletesStopNothing(sourceDB(t)) }

func TestI10IDsStartAgain(t *testing.T) { readtest.I10(sourceDB(t), "TRUNCATE orders") }

// loaded returns an upsert and an append of the table t, after their first run.
func loaded(db readtest.Database, cursor string) (upsert, appended *readtest.Copy) {
	upsert, appended = db.Copy(protocol.AppendDedup, "t", cursor), db.Copy(protocol.Append, "t", cursor)
	upsert.Load()
	appended.Load()
	return upsert, appended
}

func TestI1ARenamedLabelReachesOldRows(t *testing.T) {
	db := sourceDB(t).With("lookback_rows", 1)
	db.Must(`CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TABLE t (id int PRIMARY KEY, moods mood[]);
		INSERT INTO t VALUES (1, '{sad}'), (2, '{ok}'), (3, '{ok}'); CREATE VIEW v AS SELECT * FROM t`)
	copies := []*readtest.Copy{
		db.Copy(protocol.AppendDedup, "t", "id"),
		db.Copy(protocol.AppendDedup, "v", "id"),
		db.Copy(protocol.AppendDedup, "q", "id", protocol.Query{Name: "q", SQL: "SELECT * FROM t"}),
		capturedCopy(db, protocol.AppendDedup),
	}
	for _, c := range copies {
		c.Load()
	}
	db.Must("ALTER TYPE mood ADD VALUE 'glad'")
	for _, c := range copies {
		assert.Zero(t, c.Load())
	}
	db.Must("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'")
	for _, c := range copies {
		c.IsRight(0)
	}
}

func TestI1ARewriteStopsAnAppendOnlyIfRowsHaveChanged(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (5, 5)")
	upsert, appended := loaded(db, "id")
	db.Must("ALTER TABLE t ALTER id TYPE bigint; INSERT INTO t VALUES (6, 6)")
	upsert.IsRight(0)
	appended.IsRight(0)
	db.Must("INSERT INTO t VALUES (2, 2); ALTER TABLE t ALTER n TYPE bigint")
	upsert.IsRight(0)
	appended.Stops("rewritten")
}

func TestARewriteStopsAnAppendThatCannotCompareItsRows(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t (id int PRIMARY KEY, n int, other int); INSERT INTO t VALUES (1, 1, 1)")
	_, appended := loaded(db, "id")
	db.Must("ALTER TABLE t DROP other, ALTER n TYPE int USING n + 7")
	appended.Stops("rewritten")
}

func capturedCopy(db readtest.Database, mode protocol.DestinationMode) *readtest.Copy {
	c := db.With("replication", "cdc").Copy(mode, "t", cdc.FieldLSN)
	db.T.Cleanup(func() { c.Request(protocol.Request{Command: protocol.CommandRelease}) })
	return c
}

const partitioned = `CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
	CREATE TABLE high PARTITION OF t FOR VALUES FROM (100) TO (200); INSERT INTO t VALUES (100, 0);
	CREATE TABLE low (id int PRIMARY KEY, n int); INSERT INTO low VALUES (1, 0), (2, 0)`

func TestI2AnAttachedPartitionArrives(t *testing.T) {
	const attach = "ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (100)"
	for _, db := range []readtest.Database{sourceDB(t), asLarge(t, sourceDB(t))} {
		db.Must(partitioned)
		upsert, appended := loaded(db, "id")
		db.Must(attach)
		upsert.IsRight(0)
		appended.IsRight(0)

		db.Must("ALTER TABLE t DETACH PARTITION low")
		upsert.IsRight(2)
		appended.IsRight(2)
		db.Must("UPDATE low SET n = 1")
		upsert.Load()
		db.Must(attach)
		upsert.IsRight(0)
		appended.Stops("attached again")
	}
}

func TestI2AnAttachedPartitionArrivesInAnAppendedLog(t *testing.T) {
	db := sourceDB(t)
	db.Must(partitioned)
	c := capturedCopy(db, protocol.Append)
	c.Load()
	db.Must("INSERT INTO low VALUES (3, 0); ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (100); INSERT INTO t VALUES (4, 0)")
	db.Must("CREATE TABLE top PARTITION OF t DEFAULT; INSERT INTO t VALUES (500, 0)")
	c.IsRight(0)
}

func TestI3ALargeTableIsSearchedWhole(t *testing.T) {
	db := asLarge(t, sourceDB(t))
	db.Must("CREATE TABLE t (id int PRIMARY KEY, at timestamptz, n int); CREATE INDEX ON t (at)")
	db.Fill("t", 1, 9, func(id int) string { return readtest.Day(id) + ", 0" })
	trusting, _ := loaded(db, "at")
	upsert, appended := loaded(db.With("trust_cursor", false), "at")
	db.Must("UPDATE t SET n = 1 WHERE id = 1; INSERT INTO t VALUES (10, '2001-01-01', 0)")
	upsert.IsRight(0)
	appended.IsRight(1)
	assert.Regexp(t, `"cdc".*"trust_cursor"`, upsert.Output.Messages[1].Log.Message)

	upsert.State = trusting.State
	assert.Equal(t, 2, upsert.Load(), "a saved floor is not used without the setting")
	assert.Zero(t, trusting.Load())
}

func TestI4ARestoreIsNoticedAfterItsTransactionIDsCatchUp(t *testing.T) {
	server := testenv.StartPostgres(t, "fsync=off")
	created := server.Database(t)
	db := sourceAt(t, created.URL)
	insert := func(rows, n int) {
		for range rows {
			db.Must(fmt.Sprintf("INSERT INTO t (n) VALUES (%d)", n))
		}
	}
	db.Must("CREATE TABLE t (id serial PRIMARY KEY, n int); CREATE TABLE idle (id int PRIMARY KEY); INSERT INTO idle VALUES (1)")
	insert(80, 0)
	upsert, appended := loaded(db, "id")
	idle := db.Copy(protocol.Append, "idle", "id")

	moveTo := func(server *testenv.PostgresServer) {
		db = sourceAt(t, server.URL(created.Name))
		for _, c := range []*readtest.Copy{upsert, appended, idle} {
			c.MoveTo(db)
		}
	}

	backup := server.Clone(t)
	insert(10, 1)
	moveTo(server.Clone(t))
	assert.Equal(t, 10, upsert.Load(), "a restart alone reloads nothing")
	appended.IsRight(0)
	idle.Load()

	moveTo(backup)
	insert(15, 2)
	upsert.IsRight(0)
	appended.Stops("restored")
	idle.IsRight(0)
}

func TestI5AParentsOwnRowWins(t *testing.T) {
	db := sourceDB(t)
	db.Must(`CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE child () INHERITS (t);
		INSERT INTO t VALUES (1, 0); INSERT INTO child VALUES (1, 5), (2, 5)`)
	upsert, appended := loaded(db, "n")
	db.Must("UPDATE child SET n = 6")
	upsert.Load()
	assert.ElementsMatch(t, []string{`{"id":1,"n":0}`, `{"id":2,"n":6}`}, upsert.Rows())
	assert.Len(t, appended.Rows(), 3)
}

func TestI4ARestoreIsNoticedAfterTheLogCatchesUp(t *testing.T) {
	server := testenv.StartPostgres(t, "fsync=off")
	created := server.Database(t)
	db := sourceAt(t, created.URL)
	db.Must("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	c := db.With("replication", "cdc").Copy(protocol.AppendDedup, "t", cdc.FieldLSN)
	save := func() string {
		dir := filepath.Join(t.TempDir(), "backup")
		server.SaveFiles(t, dir)
		return dir
	}
	restore := func(dir string) {
		server.RestoreFiles(t, dir)
		db = sourceAt(t, created.URL)
		c.MoveTo(db.With("replication", "cdc"))
	}
	restart := func() { restore(save()) }
	c.Load()
	db.Must("INSERT INTO t VALUES (2)")
	c.Load()
	restart()
	db.Must("INSERT INTO t VALUES (3)")
	assert.Equal(t, 1, c.Load(), "a restart alone stops nothing")

	backup := save()
	db.Must("INSERT INTO t SELECT generate_series(4, 100)")
	c.Load()
	restore(backup)
	db.Must("CREATE TABLE other AS SELECT generate_series(1, 10000)")
	require.ErrorContains(t, c.Try(), "has been restored")
	restart() // after which the end of its recovery no longer shows it
	require.ErrorContains(t, c.Try(), "has been restored")
}

func TestI6ARewrittenKeyLeavesNoOldRow(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, n FROM generate_series(1, 2000) n")
	byLog := capturedCopy(db, protocol.AppendDedup)
	byLog.Load()
	byCursor, _ := loaded(db, "n")
	db.Must("ALTER TABLE t ALTER id TYPE int USING id + 1000")
	byLog.DestinationMode = protocol.Append
	byLog.Stops("rewrote its rows")
	byLog.DestinationMode = protocol.AppendDedup
	byLog.IsRight(0)
	f := byCursor.Try()
	require.ErrorContains(t, f, "rewritten its key")
	assert.Contains(t, f.Hint, "--refresh=public.t ")
}

func TestANewColumnDoesNotHideARewriteFromAnAppendedLog(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
	c := capturedCopy(db, protocol.Append)
	c.Load()
	db.Must("ALTER TABLE t ALTER n TYPE int USING n + 7; ALTER TABLE t ADD more int")
	c.Stops("rewrote its rows")
}

func TestI6ACapturedTableFollowsItsFilter(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 9)")
	c := capturedCopy(db, protocol.AppendDedup)
	for _, c.Lighter.Where = range []string{"id < 5", "id > 2", ""} {
		c.IsRight(0)
	}
	c.DestinationMode, c.Lighter.Where = protocol.Append, "id > 2"
	c.Stops("its where has changed")
}

func TestAnEditedLiteralOfAHiddenColumnIsNoticed(t *testing.T) {
	readtest.AnEditedLiteralOfAHiddenColumnIsNoticed(sourceDB(t))
}

func TestAnUpsertFollowsAFunction(t *testing.T) {
	for name, form := range map[string]string{
		"plpgsql":  "LANGUAGE plpgsql AS $$BEGIN RETURN %s; END$$",
		"dynamic":  "LANGUAGE plpgsql AS $$BEGIN EXECUTE 'SELECT %s FROM (SELECT $1) given(x)' INTO x USING x; RETURN x; END$$",
		"standard": "LANGUAGE sql RETURN %s",
	} {
		t.Run(name, func(t *testing.T) {
			db := sourceDB(t)
			readtest.AnUpsertFollowsAFunction(db, func(name, result string) {
				db.Must("CREATE OR REPLACE FUNCTION " + name + "(x bigint) RETURNS bigint " + fmt.Sprintf(form, result))
			})
		})
	}
}

func TestAnUpsertFollowsAViewBehindAnOperator(t *testing.T) {
	db := sourceDB(t)
	db.Must(`CREATE TABLE t AS SELECT generate_series(1, 5) AS id; CREATE SCHEMA own; CREATE VIEW own.rates AS SELECT id, 1 AS rate FROM t;
		CREATE FUNCTION rate(int) RETURNS int LANGUAGE sql SET search_path = own AS 'SELECT rate FROM rates WHERE id = $1';
		CREATE OPERATOR @@@ (FUNCTION = rate, RIGHTARG = int); CREATE VIEW v AS SELECT id, @@@ id AS rate FROM t`)
	c := db.With("lookback_rows", 1).Copy(protocol.AppendDedup, "v", "id")
	c.IsRight(0)
	db.Must("CREATE OR REPLACE VIEW own.rates AS SELECT id, CASE id WHEN 2 THEN 0 ELSE 1 END AS rate FROM t")
	c.IsRight(0)
}

func TestAReplacedTableWithNoKeyIsNoticed(t *testing.T) {
	readtest.AReplacedTableWithNoKeyIsNoticed(sourceDB(t))
}
