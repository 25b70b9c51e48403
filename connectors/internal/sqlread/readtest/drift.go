package readtest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

const upsert, appended = protocol.AppendDedup, protocol.Append

// Day returns the literal of a time that is so many days into 2020.
func Day(n int) string {
	return time.Date(2020, 1, 1+n, 12, 0, 0, 0, time.UTC).Format("'" + time.DateTime + "'")
}

// Fill inserts the rows with ids from first to last. values gives the rest of each.
func (db Database) Fill(table string, first, last int, values func(id int) string) {
	db.T.Helper()
	var rows []string
	for id := first; id <= last; id++ {
		rows = append(rows, fmt.Sprintf("(%d, %s)", id, values(id)))
	}
	db.Must("INSERT INTO " + table + " VALUES " + strings.Join(rows, ", "))
}

func (db Database) createOrders(table string) {
	db.Must("CREATE TABLE " + table + " (id integer NOT NULL PRIMARY KEY, at " + db.Timestamp + ", n integer)")
}

func daily(n int) func(id int) string {
	return func(id int) string { return fmt.Sprintf("%s, %d", Day(id), n+id) }
}

// orders makes a table of 100 rows, one for each day. Most are behind the lookback of the source that it returns.
func (db Database) orders() Database {
	db.createOrders("orders")
	db.Fill("orders", 1, 100, daily(0))
	return db.With("lookback_rows", 20)
}

var allOrders = protocol.Query{Name: "all", SQL: "SELECT * FROM orders"}

// copies returns loaded copies of orders: by each cursor, and through a query.
func (db Database) copies(mode protocol.DestinationMode, where string) []*Copy {
	db.T.Helper()
	copies := []*Copy{db.Copy(mode, "orders", "at"), db.Copy(mode, "orders", "id"), db.Copy(mode, "all", "at", allOrders)}
	for _, c := range copies {
		c.Lighter.Where = where
		c.Load()
	}
	return copies
}

func (db Database) areRight(copies []*Copy, others int) {
	db.T.Helper()
	for _, c := range copies {
		c.IsRight(others)
	}
}

// I1 checks that an upsert's old rows get the values of a column that is new or has changed.
func I1(db Database) {
	db = db.orders()
	upserts, appends := db.copies(upsert, ""), db.copies(appended, "")
	keyless := db.Copy(appended, "all", "at", allOrders)
	keyless.PrimaryKey = nil
	keyless.Load()
	appends = append(appends, keyless)
	db.Must("DELETE FROM orders WHERE id = 7") // which a cursor's copy keeps
	for _, statement := range []string{
		"ALTER TABLE orders ADD COLUMN state varchar(9) DEFAULT 'new'",
		"ALTER TABLE orders RENAME COLUMN state TO stage",
		"ALTER TABLE orders DROP COLUMN stage; ALTER TABLE orders ADD COLUMN stage varchar(9) DEFAULT 'again'",
		"ALTER TABLE orders DROP COLUMN stage; ALTER TABLE orders ADD COLUMN stage integer DEFAULT 5",
	} {
		db.Must(statement)
		db.areRight(upserts, 1)
		if strings.Contains(statement, "again") { // an append cannot tell that from a table of other rows
			appends = nil
		}
		for _, c := range appends {
			assert.Zero(db.T, c.Load(), "%s after %s", c.label(), statement)
		}
	}

	s := db.Sync("orders", "at")
	s.DestinationMode = upsert
	all := s.Stream.JSONSchema
	s.Run()
	s.Select("id", "at")
	s.Run()
	s.Stream.JSONSchema = all
	assert.Len(db.T, s.Run(), 99, "selected again")
	s.Lighter.Fill = []string{"n"}
	assert.Len(db.T, s.Run(), 99, "renamed on its way")
}

// AnEmptyColumnReloadsNothing checks that a query's rows are not read again for a new column that has no values.
func AnEmptyColumnReloadsNothing(db Database) {
	db = db.orders()
	c := db.Copy(upsert, "all", "at", allOrders)
	c.Load()
	db.Must("ALTER TABLE orders ADD COLUMN more integer")
	assert.Zero(db.T, c.Load())
}

// I6 checks that an upsert loses the rows that leave its filter, and follows a new filter.
func I6(db Database) {
	db = db.orders()
	copies := db.copies(upsert, "n < 1000")
	db.Must("UPDATE orders SET n = 1000, at = " + Day(101) + " WHERE id = 99; UPDATE orders SET n = NULL, at = NULL WHERE id = 98")
	db.areRight(copies, 0)
	db.Must("UPDATE orders SET n = 1, at = " + Day(102) + " WHERE id = 99")
	db.areRight(copies, 0)
	db.Must("UPDATE orders SET n = 1000, at = " + Day(103) + " WHERE id = 3")
	byTime := []*Copy{copies[0], copies[2]}
	db.areRight(byTime, 0)

	db.Must("DELETE FROM orders WHERE id = 7")
	for _, where := range []string{"n > 50", "n < 60", ""} {
		for _, c := range byTime {
			c.Lighter.Where = where
			c.IsRight(1)
		}
	}
	for _, c := range db.copies(appended, "n > 50") {
		c.Lighter.Where = "n  >\n50"
		c.IsRight(0)
		c.Lighter.Where = "n > 40"
		c.Stops("its where has changed")
	}

	c := byTime[0]
	c.Features, c.Lighter.Where = []protocol.Feature{}, "n > 50"
	refused(db.T, c.Sync, "may have rows that are no longer")
}

// I6SharedKey checks a filter under a key that several rows have, of which the newest counts.
func I6SharedKey(db Database) {
	db.Must("CREATE TABLE visits (id integer, at " + db.Timestamp + ", n integer)")
	db.Must(fmt.Sprintf("INSERT INTO visits VALUES (1, %s, 1), (1, %s, 2)", Day(1), Day(2)))
	c := db.Copy(upsert, "visits", "at")
	c.Lighter.Where = "n < 5"
	c.Load()
	db.Must("UPDATE visits SET n = 9, at = " + Day(3) + " WHERE n = 2")
	c.IsRight(0)
}

// I6Query checks a changed statement and a redefined view.
func I6Query(db Database) {
	db = db.orders().With("checkpoint_rows", 5)
	db.Must("CREATE VIEW some_orders AS SELECT * FROM orders WHERE n > 50")
	query := protocol.Query{Name: "q", SQL: "SELECT * FROM orders WHERE n > 50"}
	queried := []*Copy{db.Copy(upsert, "q", "at", query), db.Copy(appended, "q", "at", query)}
	viewed := []*Copy{db.Copy(upsert, "some_orders", "at"), db.Copy(appended, "some_orders", "at")}
	db.areRight(slices.Concat(queried, viewed), 0)

	for _, c := range queried {
		c.Lighter.SQL = "SELECT * FROM orders WHERE n < 70"
	}
	queried[0].Stops("its sql has changed")
	queried[1].Stops("its sql has changed")

	db.Must("DROP VIEW some_orders; CREATE VIEW some_orders AS SELECT * FROM orders WHERE n > 20")
	viewed[0].IsRight(0)
	viewed[1].Stops("a view or function that it uses was redefined")
}

// I7 checks a row that is committed behind many more rows than the window holds. With 300, they are also more than a state lists.
func I7(db Database) {
	db = db.With("lookback_rows", 20).With("checkpoint_rows", 50)
	for _, rows := range []int{100, 300} {
		db.Must("DROP TABLE IF EXISTS orders")
		db.orders()
		copies := slices.Concat(db.copies(upsert, "")[2:], db.copies(appended, "")[:1], db.copies(appended, "")[2:])
		second := func(id int) string { return fmt.Sprintf("'2024-07-01 10:%02d:%02d', 0", id%1000/60, id%1000%60) }
		db.Fill("orders", 1002, 1001+rows, second)
		commit := db.Begin("INSERT INTO orders VALUES (1001, " + second(1001) + ")")
		db.areRight(copies, 0)
		commit("DELETE FROM orders WHERE id = 1005")
		for _, c := range copies {
			assert.Equal(db.T, 1, c.Load(), c.label())
		}
		db.areRight(copies, 1)

		db.Fill("orders", 2001, 2030, func(id int) string { return fmt.Sprintf("'2024-07-02 10:00:%02d', 0", id%100) })
		db.areRight(copies, 1)
		for _, c := range copies {
			assert.NotContains(db.T, string(c.State.Stream.State), "sketch", "the hour has passed")
		}
	}
}

// I8 checks rows that have no cursor value.
func I8(db Database) {
	db = db.orders().With("checkpoint_rows", 40)
	upserts, appends := db.copies(upsert, ""), db.copies(appended, "")
	keyless := db.Copy(appended, "all", "at", allOrders)
	keyless.PrimaryKey = nil
	copies := []*Copy{upserts[0], upserts[2], appends[0], appends[2], keyless}
	none := func(int) string { return "NULL, 0" }
	for _, ids := range [][2]int{{1000, 1100}, {500, 510}, {2000, 2300}, {600, 603}} {
		db.Fill("orders", ids[0], ids[1], none)
		for _, c := range copies {
			c.LoadUpTo(func(int) int { return 1 })
		}
		db.areRight(copies, 0)
	}
	db.Must("UPDATE orders SET at = " + Day(200) + " WHERE id = 1000")
	db.areRight(copies[2:], 1)
	db.Must("UPDATE orders SET n = 1 WHERE id = 1001")
	db.areRight(copies[:2], 0)
}

// I9 checks more ties at the newest value than the window holds, and with 300 than a state lists.
func I9(db Database) {
	db = db.With("lookback_rows", 20)
	for _, tt := range []struct {
		kind, value string
		rows        int
	}{{"date", "'2024-07-01'", 100}, {"date", "'2024-07-01'", 300}, {"integer", "7", 100}} {
		db.Must("DROP TABLE IF EXISTS orders; CREATE TABLE orders (id integer NOT NULL PRIMARY KEY, at " + tt.kind + " NOT NULL, n integer)")
		tie := func(int) string { return tt.value + ", 0" }
		db.Fill("orders", 1001, 1000+tt.rows, tie)
		upserts, appends := db.copies(upsert, ""), db.copies(appended, "")
		db.Must("UPDATE orders SET n = 1 WHERE id = 1050")
		db.Fill("orders", 5, 5, tie)
		for _, c := range []*Copy{upserts[0], upserts[2]} {
			assert.Equal(db.T, 2, c.Load(), c.label())
			c.IsRight(0)
		}
		appends[2].Load()
		assert.Len(db.T, appends[2].Rows(), tt.rows+1)
		appends[2].DestinationMode = upsert
		appends[2].IsRight(0)
		if !db.Versioned { // or the update is a version of its own
			appends[0].Load()
			assert.Len(db.T, appends[0].Rows(), tt.rows+1)
		}
	}
}

// TooManyChanges checks what happens past the most that a state of bounded size can tell apart.
func TooManyChanges(db Database) {
	db = db.With("lookback_rows", 20)
	db.createOrders("orders")
	tie := func(int) string { return Day(1) + ", 0" }
	db.Fill("orders", 1001, 3000, tie)
	copies := []*Copy{db.Copy(upsert, "all", "at", allOrders), db.Copy(appended, "all", "at", allOrders)}
	db.areRight(copies, 0)
	state, err := json.Marshal(copies[1].State)
	require.NoError(db.T, err)
	assert.Less(db.T, len(state), 10_000)
	db.Fill("orders", 1, 1000, tie)
	copies[0].IsRight(0)
	copies[1].Stops("lookback_rows")
}

// I10 checks a table whose ids start again. Each way leaves the table orders empty, or makes it anew.
func I10(db Database, ways ...string) {
	for _, way := range ways {
		for _, rows := range []int{5, 100, 150} {
			db.Must("DROP TABLE IF EXISTS orders")
			db := db.orders()
			upserts, appends := db.copies(upsert, ""), db.copies(appended, "")
			db.Must(way)
			db.Fill("orders", 1, rows, daily(1000))
			db.areRight(upserts, max(100-rows, 0))
			for _, c := range appends {
				c.Stops("cannot be told from new ones")
			}
		}
	}
}

// ASwappedTableIsNoticed checks a table that was filled before the last run, and takes the name after it.
func ASwappedTableIsNoticed(db Database) {
	db = db.orders()
	db.createOrders("shadow")
	db.Fill("shadow", 1, 100, daily(1000))
	upserts, appends := db.copies(upsert, ""), db.copies(appended, "")
	db.Must("ALTER TABLE orders RENAME TO former; ALTER TABLE shadow RENAME TO orders")
	db.areRight(upserts, 0)
	for _, c := range appends {
		c.Stops("cannot be told from new ones")
	}

	// A swap for the same rows, as in an online migration, does not stop an append.
	db.Must("ALTER TABLE orders RENAME TO shadow; ALTER TABLE former RENAME TO orders")
	db.Fill("orders", 101, 102, daily(0))
	db.createOrders("migrated")
	db.Must("INSERT INTO migrated SELECT * FROM orders; DROP TABLE orders; ALTER TABLE migrated RENAME TO orders")
	db.areRight(appends, 0)
}

// AReplacedTableWithNoKeyIsNoticed checks rows that can be looked up only by their time.
func AReplacedTableWithNoKeyIsNoticed(db Database) {
	db = db.orders()
	db.Must("CREATE VIEW recent AS SELECT * FROM orders")
	copies := []*Copy{db.Copy(appended, "all", "at", allOrders), db.Copy(appended, "recent", "at")}
	for _, c := range copies {
		c.PrimaryKey = nil
		c.Load()
	}
	db.Must("UPDATE orders SET at = " + Day(101) + " WHERE id > 60")
	db.areRight(copies, 40)

	// A purge of the oldest rows and an update of the newest leave only those in the middle.
	db.Must("DELETE FROM orders WHERE id <= 10")
	db.Must("UPDATE orders SET at = " + Day(102) + " WHERE id > 50")
	for _, c := range copies {
		require.Nil(db.T, c.Try(), c.label())
		assert.Len(db.T, c.Output.Records(c.Stream.Name), 50)
	}

	db.Must("DELETE FROM orders")
	db.Fill("orders", 1, 100, daily(1000))
	for _, c := range copies {
		f := c.Try()
		require.NotNil(db.T, f, c.label())
		assert.Contains(db.T, f.Message, "truncated, replaced or restored")
		assert.Contains(db.T, f.Hint, `a new name with "as"`)
		assert.Empty(db.T, c.Output.Records(c.Stream.Name))
	}
}

// ARestoreIsNoticed checks a table that goes back to an earlier time, and then gives out its last ids again.
func ARestoreIsNoticed(db Database) {
	db = db.orders()
	db.Must("CREATE TABLE backup AS SELECT * FROM orders")
	db.Fill("orders", 101, 105, daily(0))
	db.Must("UPDATE orders SET n = 0, at = " + Day(106) + " WHERE id = 3")
	upserts, appends := db.copies(upsert, ""), db.copies(appended, "")
	db.Must("DELETE FROM orders; INSERT INTO orders SELECT * FROM backup")
	db.Fill("orders", 101, 110, func(id int) string { return Day(id+100) + ", 0" })
	db.areRight([]*Copy{upserts[0], upserts[2]}, 0)
	if !db.Versioned { // or it would take all rows for new versions
		assert.Equal(db.T, 10, appends[1].Load(), "the rows that got the ids again")
	}
}

// ARowThatComesBackIsAppendedOnce checks rows that a restore brings back within the lookback, by each cursor.
func ARowThatComesBackIsAppendedOnce(db Database) {
	db = db.orders()
	db.Must("INSERT INTO orders VALUES (0, NULL, 0); CREATE TABLE backup AS SELECT * FROM orders")
	copies := db.copies(appended, "")
	db.Must("DELETE FROM orders WHERE id = 0 OR id = 100")
	for _, c := range copies {
		c.Load()
	}
	db.Must("INSERT INTO orders SELECT * FROM backup WHERE id IN (0, 100)")
	for _, c := range copies {
		assert.Zero(db.T, c.Load(), c.label())
	}
}

// AnIDThatIsGivenOutAgainIsNoticed checks appends by a serial key, also where a column goes at the same time.
func AnIDThatIsGivenOutAgainIsNoticed(db Database) {
	db = db.orders()
	copies := []*Copy{db.Copy(appended, "orders", "id"), db.Copy(appended, "all", "id", allOrders)}
	for _, c := range copies {
		c.Load()
	}
	db.Must("DELETE FROM orders WHERE id = 100; INSERT INTO orders VALUES (100, NULL, -1)")
	db.areRight(copies, 1)
	db.Must("DELETE FROM orders WHERE id = 100; INSERT INTO orders VALUES (100, NULL, -2); ALTER TABLE orders DROP COLUMN at")
	for _, c := range copies {
		c.Stops("dropped")
	}
}

// DeletesStopNothing checks that an append goes on when its newest rows go, its oldest, or all.
func DeletesStopNothing(db Database) {
	db = db.orders()
	copies := slices.Concat(db.copies(upsert, ""), db.copies(appended, ""))
	for i, condition := range []string{"id = 100", "id < 50", "id > 0"} {
		db.Must("DELETE FROM orders WHERE " + condition)
		db.Fill("orders", 101+i, 101+i, daily(0))
		for _, c := range copies {
			assert.Equal(db.T, 1, c.Load(), "%s after deleting %s", c.label(), condition)
		}
	}
}

// FutureCursorsHideNothing checks more rows dated in the future than the window holds.
func FutureCursorsHideNothing(db Database) {
	db = db.orders()
	db.Fill("orders", 1001, 1050, func(id int) string { return Day(50_000+id) + ", 0" })
	upserts, appends := db.copies(upsert, ""), db.copies(appended, "")
	for id := 101; id < 104; id++ {
		db.Fill("orders", id, id, daily(0))
		db.areRight([]*Copy{upserts[0], upserts[2], appends[0], appends[2]}, 0)
	}
}

// ARowThatComesBackAfterAReloadIsAppendedOnce checks that a reload which keeps history hands on what the state knew.
func ARowThatComesBackAfterAReloadIsAppendedOnce(db Database) {
	db = db.orders()
	db.Must("CREATE TABLE backup AS SELECT * FROM orders")
	c := db.Copy(appended, "all", "at", allOrders)
	c.Load()
	reload := func() {
		c.Lighter.KeepHistory, c.Lighter.FormerState, c.State = true, c.State.Stream.State, nil
		c.Load()
		c.Lighter.KeepHistory, c.Lighter.FormerState = false, nil
	}

	db.Must("DELETE FROM orders WHERE id = 100")
	reload()
	db.Must("INSERT INTO orders SELECT * FROM backup WHERE id = 100")
	db.Fill("orders", 101, 101, daily(0))
	assert.Equal(db.T, []int64{101}, IDs(c.Run()))

	// These are more than the state had digests of.
	db.Must("DELETE FROM orders WHERE id > 50")
	reload()
	assert.Zero(db.T, c.Load())
	db.Must("INSERT INTO orders SELECT * FROM backup WHERE id > 50")
	c.Stops("loaded before its last reload")
	reload()
	db.Fill("orders", 102, 102, daily(0))
	assert.Equal(db.T, []int64{102}, IDs(c.Run()))
}

// AnEditedLiteralOfAHiddenColumnIsNoticed checks a filter on a left-out column, in a connection with no hash key.
func AnEditedLiteralOfAHiddenColumnIsNoticed(db Database) {
	db = db.orders()
	upserted, log := db.Copy(upsert, "orders", "at"), db.Copy(appended, "orders", "at")
	set := func(where, filterKey string) {
		for _, c := range []*Copy{upserted, log} {
			c.Select("id", "at")
			c.Lighter.Where, c.Lighter.Protection = where, protocol.Protection{Names: []string{"n"}, FilterKey: []byte(filterKey)}
		}
	}
	set("n > 50", "a store's key")
	for _, sent := range []int{50, 0} {
		assert.Len(db.T, upserted.Run(), sent)
		assert.Len(db.T, log.Run(), sent)
	}

	set("n > 40", "a store's key")
	assert.Contains(db.T, IDs(upserted.Run()), int64(41))
	assert.ErrorContains(db.T, log.Try(), "its where has changed")

	set("n > 50", "the key of a new store")
	assert.NotEmpty(db.T, upserted.Run())
	f := log.Try()
	require.ErrorContains(db.T, f, "the key that it was remembered by is gone")
	assert.Contains(db.T, f.Hint, "hash_key")
	log.Lighter.Protection.Key = []byte("a key of thirty-two characters..")
	assert.Empty(db.T, log.Run())
}

// ARestoreAfterAChangeOfCursorRepeatsNothing checks a reload that keeps history and can inherit no digests.
func ARestoreAfterAChangeOfCursorRepeatsNothing(db Database) {
	db = db.orders().With("lookback_rows", 200)
	db.Must("CREATE TABLE backup AS SELECT * FROM orders")
	byID := db.Copy(appended, "all", "id", allOrders)
	byID.Load()
	db.Must("DELETE FROM orders WHERE id = 100")
	db.Fill("orders", 100, 100, func(int) string { return Day(102) + ", 0" })

	c := db.Copy(appended, "all", "at", allOrders)
	c.Lighter.KeepHistory, c.Lighter.FormerState = true, byID.State.Stream.State
	c.Load()
	c.Lighter.KeepHistory, c.Lighter.FormerState = false, nil

	// A late commit is no sign of a restore.
	db.Fill("orders", 101, 101, daily(0))
	assert.Equal(db.T, []int64{101}, IDs(c.Run()))

	db.Must("DELETE FROM orders; INSERT INTO orders SELECT * FROM backup")
	c.Stops("loaded before its last reload")
}
