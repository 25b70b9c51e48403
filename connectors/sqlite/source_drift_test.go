package sqlite

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/connectors/internal/seen/seentest"
	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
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

func TestARowThatComesBackIsAppendedOnce(t *testing.T) {
	readtest.ARowThatComesBackIsAppendedOnce(sourceDB(t))
}

func TestI10AnIDThatIsGivenOutAgainIsNoticed(t *testing.T) {
	readtest.AnIDThatIsGivenOutAgainIsNoticed(sourceDB(t))
}

func TestARetypedKeyStopsAnAppend(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME); INSERT INTO t VALUES (1, '2020-01-01 12:00:00')")
	c := db.Copy(protocol.Append, "t", "at")
	c.Load()
	db.Must(`CREATE TABLE u (id TEXT PRIMARY KEY, at DATETIME); INSERT INTO u SELECT * FROM t; DROP TABLE t; ALTER TABLE u RENAME TO t`)
	c.Stops("retyped")
}

func TestI10IDsStartAgain(t *testing.T) { readtest.I10(sourceDB(t), "DELETE FROM orders") }

func TestI10ARowidThatIsGivenOutAgainArrives(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t (id INTEGER PRIMARY KEY, note TEXT); INSERT INTO t (note) VALUES ('a'), ('b'), ('c')")
	c := db.Copy(protocol.Append, "t", "id")
	c.Load()
	db.Must("DELETE FROM t WHERE id = 3; INSERT INTO t (note) VALUES ('d')")
	c.IsRight(1)
}

func TestI7TimesAreComparedHoweverTheyAreSpelled(t *testing.T) {
	spellings := []func(time.Time) string{
		func(at time.Time) string { return at.Format("'2006-01-02T15:04:05Z'") },
		func(at time.Time) string { return at.Format("'2006-01-02 15:04:05.000000'") },
		func(at time.Time) string {
			return at.In(time.FixedZone("", 14*3600)).Format("'2006-01-02T15:04:05-07:00'")
		},
		func(at time.Time) string {
			return at.In(time.FixedZone("", -11*3600)).Format("'2006-01-02 15:04-07:00'")
		},
		func(at time.Time) string { return "'" + at.String() + "'" },
		func(at time.Time) string { return fmt.Sprint(at.Unix()) },
		func(at time.Time) string { return fmt.Sprint(at.UnixMilli()) },
		func(at time.Time) string { return fmt.Sprintf("julianday(%d, 'unixepoch')", at.Unix()) },
	}
	for declared, usable := range map[string]int{"DATETIME": 8, "": 8, "TEXT": 5} {
		db := sourceDB(t).With("lookback_rows", 1).With("lookback", "0s")
		db.Must("CREATE TABLE t (id INTEGER PRIMARY KEY, at " + declared + "); CREATE INDEX by_at ON t (at)")
		c := db.Copy(protocol.Append, "t", "at")
		for id := range 2 * usable {
			at := time.Date(2024, 7, 1, 10, id, 0, 0, time.UTC)
			db.Must(fmt.Sprintf("INSERT INTO t VALUES (%d, %s)", id, spellings[id%usable](at)))
			assert.Equal(t, 1, c.Load(), "%q row %d", declared, id)
		}
	}
}

func TestI8AReleasedStateGoesOnPastItsTiesAndNulls(t *testing.T) {
	db := sourceDB(t).With("lookback_rows", 2)
	db.Must("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO t VALUES (10, 7), (11, 7), (12, 7), (20, NULL)")
	const released = `{"version":1,"cursor":"n","kind":"integer","order":["n","id"],"identity":["n","id"],"after":["i7","i12"],"tied":3}`
	s := db.Sync("t", "n")
	s.SetState(released)
	assert.Empty(t, s.Run())
	db.Must("INSERT INTO t VALUES (1, 7), (2, NULL), (21, NULL)")
	assert.ElementsMatch(t, []int64{1, 2, 21}, readtest.IDs(s.Run()))
	s.SetState(released)
	assert.ErrorContains(t, s.Try(), "more rows have the last value")
}

func TestI6AStateKeepsNoGuessableDigestOfAProtectedFilter(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t (id INTEGER PRIMARY KEY, secret TEXT)")
	stateFor := func(where string, key []byte) *readtest.Sync {
		s := db.Sync("t", "id")
		s.Select("id")
		s.Lighter.Where, s.Lighter.Protection = where, protocol.Protection{Names: []string{"secret"}, Key: key}
		s.Run()
		return s
	}
	assert.Equal(t, stateFor("secret = 'a'", nil).State, stateFor("secret = 'b'", nil).State)
	s := stateFor("secret = 'a'", seentest.Key(1))
	assert.NotEqual(t, s.State, stateFor("secret = 'a'", seentest.Key(2)).State)
	s.Lighter.Where = "secret = 'b'"
	assert.ErrorContains(t, s.Try(), "its where has changed")
}

func TestARestoreAfterAChangeOfCursorRepeatsNothing(t *testing.T) {
	readtest.ARestoreAfterAChangeOfCursorRepeatsNothing(sourceDB(t))
}

func TestARowThatComesBackAfterAReloadIsAppendedOnce(t *testing.T) {
	readtest.ARowThatComesBackAfterAReloadIsAppendedOnce(sourceDB(t))
}

func TestAnEditedLiteralOfAHiddenColumnIsNoticed(t *testing.T) {
	readtest.AnEditedLiteralOfAHiddenColumnIsNoticed(sourceDB(t))
}

func TestAnUpsertFollowsAnInnerViewThatIsNamedByAString(t *testing.T) {
	db := sourceDB(t)
	db.Must(`CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3), (4), (5);
		CREATE VIEW i AS SELECT id, 1 AS n FROM t; CREATE VIEW v AS SELECT * FROM 'i'`)
	c := db.With("lookback_rows", 1).Copy(protocol.AppendDedup, "v", "id")
	c.IsRight(0)
	db.Must("DROP VIEW i; CREATE VIEW i AS SELECT id, id <> 2 AS n FROM t")
	c.IsRight(0)
}

func TestAReplacedTableWithNoKeyIsNoticed(t *testing.T) {
	readtest.AReplacedTableWithNoKeyIsNoticed(sourceDB(t))
}
