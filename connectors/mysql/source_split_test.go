package mysql

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestSplitsAreEven(t *testing.T)               { eachSource(t, readtest.SplitsAreEven) }
func TestSplitsAreOnlyForLargeTables(t *testing.T) { eachSource(t, readtest.OnlyLargeTablesAreSplit) }
func TestSplitVersionsFollowTheRows(t *testing.T)  { eachSource(t, readtest.VersionsFollowTheRows) }
func TestSplitsThatAreStagedAreKept(t *testing.T)  { eachSource(t, readtest.StagedRangesAreUsedAgain) }
func TestSplitsShowNoConcurrentWrite(t *testing.T) { eachSource(t, readtest.APlanKeepsItsState) }
func TestSplitFirstLoadResumesExactly(t *testing.T) {
	eachSource(t, readtest.AFirstLoadResumesFromItsPlan)
}

func TestSplitsAreNotBlockedByAnAlter(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		readtest.AnAlterDoesNotBlockAPlan(db, "SELECT count(*) FROM information_schema.processlist WHERE db = database() AND state LIKE '%metadata lock'")
	})
}

func TestSplitChecksumsAgreeOnEveryOrdinaryType(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		createRandomValues(db)
		for i, tt := range randomValues {
			s := db.Splitting().Sync("t", "")
			s.Select("id", fmt.Sprint("c", i))
			changed, _ := s.ChangedBy(db, "SELECT 1")
			assert.Zero(db.T, changed, tt)
		}
		db.Splitting().Sync("t", "").HoldsEachRowOnce()
	})
}

func TestSplitsFollowTheServersOrderOfAnyIndex(t *testing.T) {
	const letters = `concat(substr('aA\tbBåäöß_z ''\\', id % 14 + 1, 1 + id % 3), IF(id % 2, '\t', ' '), id)`
	testenv.EachMySQL(t, func(t *testing.T, server *testenv.MySQLDB) {
		db := sourceOf(t, server).Splitting()
		db.Numbers()
		tests := []struct{ columns, value string }{
			{"k varchar(20) COLLATE latin1_swedish_ci PRIMARY KEY", letters},
			{"k varchar(20) COLLATE utf8mb4_bin PRIMARY KEY", letters},
			{"k varchar(700) COLLATE utf8mb4_unicode_ci PRIMARY KEY", "concat(repeat('é', 600), " + letters + ")"},
			{"k binary(8) PRIMARY KEY", "unhex(left(sha2(id, 256), 16))"},
			{"k bigint unsigned PRIMARY KEY", "18446744073709551615 - id"},
			{"k bigint PRIMARY KEY", "id - 700"},
			{"k bigint PRIMARY KEY", "9223372036854775807 - id + 1"},
			{"k bigint PRIMARY KEY", "IF(id % 2, -9223372036854775807 + id, 9223372036854775807 - id)"},
			{"k datetime(3), PRIMARY KEY (k DESC, id)", "TIMESTAMP '2024-01-01 00:00:00' + INTERVAL id DIV 3 * 1000 MICROSECOND"},
			{"k int, KEY (k)", "IF(id % 9, id % 500, NULL)"},
			{"k char(1) COLLATE utf8mb4_general_ci, KEY (k)", "substr('aAbBcCdDeEfF', id % 12 + 1, 1)"},
			{"k int, KEY (id, k)", "NULL"},
			{"k int, PRIMARY KEY (id)) PARTITION BY HASH (id", "1"},
		}
		if server.Server.Flavor == testenv.MariaDB {
			tests = append(tests, struct{ columns, value string }{"k uuid PRIMARY KEY", "insert(insert(left(sha2(id, 256), 32), 13, 1, '1'), 17, 1, '8')"})
		}
		for i, tt := range tests {
			table := fmt.Sprint("t", i)
			db.Must(fmt.Sprintf("CREATE TABLE %s (id int, %s); INSERT INTO %[1]s SELECT id, %[3]s FROM numbers", table, tt.columns, tt.value))
			s := db.Sync(table, "")
			splits := s.HoldsEachRowOnce()
			assert.Greater(t, len(splits), 3, tt)
			db.Must("DELETE FROM " + table + " WHERE id % 5 = 0")
			s.HoldsEachRowOnce(splits[3], splits[1])
		}
	})
}

func TestSplitsHoldAZeroDateOnce(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		db.Numbers()
		db.Must("SET sql_mode = ''")
		for i, columns := range []string{
			"k date NOT NULL, KEY (k)",
			"k date, KEY (k)",
			"k datetime NOT NULL, PRIMARY KEY (k, id)",
			"k timestamp NOT NULL DEFAULT 0, KEY (k)",
		} {
			table := fmt.Sprint("t", i)
			db.Must(fmt.Sprintf(`CREATE TABLE %s (id int, %s);
				INSERT INTO %[1]s SELECT id, IF(id %% 2, '0000-00-00', DATE '2020-01-01' + INTERVAL id DAY) FROM numbers`, table, columns))
			assert.Greater(db.T, len(db.Splitting().Sync(table, "").HoldsEachRowOnce()), 3, columns)
		}
	})
}

func TestSplitsAreNotMadeByAnIndexThatSortsOtherwiseThanItCompares(t *testing.T) {
	db := sourceOf(t, testenv.MySQL(t, testenv.MariaDB)).Splitting()
	db.Numbers()
	for _, collation := range []string{"latin1_nopad_bin", "utf8mb4_general_nopad_ci", "utf8mb4_unicode_nopad_ci"} {
		table := "t_" + collation
		db.Must(fmt.Sprintf(`CREATE TABLE %s (id int, k char(4) COLLATE %s, v varchar(4) COLLATE %[2]s, KEY (k));
			INSERT INTO %[1]s SELECT id, concat(id %% 5, IF(id %% 2, '\t', '')), concat(id %% 5, IF(id %% 2, '\t', '')) FROM numbers`, table, collation))
		assert.Empty(t, db.Sync(table, "").Plan().Splits, collation)
		db.Must("CREATE INDEX by_v ON " + table + " (v)")
		assert.Greater(t, len(db.Sync(table, "").HoldsEachRowOnce()), 3, collation)
	}
}

func TestSplitsTakeNoBoundFromAProtectedColumn(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		db = db.Splitting()
		db.Numbers()
		db.Must("CREATE TABLE t (id int, email varchar(40) PRIMARY KEY); INSERT INTO t SELECT id, concat(id, '@example.org') FROM numbers")
		hashed, withheld := db.Sync("t", ""), db.Sync("t", "")
		hashed.Lighter.Protection = protocol.Protection{Names: []string{"email"}, Hashed: []string{"email"}}
		withheld.Lighter.Protection = protocol.Protection{Names: []string{"email"}}
		withheld.Select("id")
		assert.Empty(db.T, hashed.Plan().Splits)
		assert.Empty(db.T, withheld.Plan().Splits)
		db.Must("CREATE INDEX by_id ON t (id, email)")
		for _, s := range []*readtest.Sync{hashed, withheld} {
			assert.NotContains(db.T, fmt.Sprintf("%s", readtest.Ranges(s.HoldsEachRowOnce())), "example")
		}
	})
}

func TestSplitsNeedAnIndexAndASnapshot(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		db.Numbers()
		db.Must("CREATE TABLE bare SELECT id FROM numbers; CREATE TABLE old (PRIMARY KEY (id)) ENGINE MyISAM SELECT id FROM bare")
		assert.Empty(db.T, db.Splitting().Sync("bare", "").Plan().Splits)
		assert.Empty(db.T, db.Splitting().Sync("old", "").Plan().Splits)
	})
}

func TestSplitPlanHasTheStateOfAWholeRead(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		db.Numbers()
		db.Must(`CREATE TABLE t (id int PRIMARY KEY, tied int, at datetime);
			INSERT INTO t SELECT id, id DIV 800, TIMESTAMP '2024-01-01 00:00:00' + INTERVAL id DIV 3 MINUTE FROM numbers`)
		for _, window := range []int{10, 1000, 5000} {
			for _, cursor := range []string{"id", "tied", "at"} {
				s := db.Splitting().With("lookback_rows", window).Sync("t", cursor)
				s.Run()
				p := s.Plan()
				assert.JSONEq(db.T, string(s.State.Stream.State), string(p.State))
				p.Close()
			}
		}
	})
}
