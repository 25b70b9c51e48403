package readtest

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// Numbers makes the view numbers, whose column id goes from 1 to 3,000.
func (db Database) Numbers() {
	var values []string
	for i := range 60 {
		values = append(values, fmt.Sprintf("(%d)", i))
	}
	db.Must("CREATE TABLE sixty (n int); INSERT INTO sixty VALUES " + strings.Join(values, ", ") +
		"; CREATE VIEW numbers AS SELECT a.n * 60 + b.n + 1 AS id FROM sixty a, sixty b WHERE a.n < 50")
}

// items makes a table of 3,000 rows.
func (db Database) items() {
	db.Numbers()
	db.Must(`CREATE TABLE items (id int PRIMARY KEY, n int, a varchar(200), b varchar(200));
		INSERT INTO items SELECT id, floor(id / 7), repeat('x', 100), '' FROM numbers ORDER BY id`)
}

// SplitsAreEven checks that splits hold each row once, and about equally many, whatever the key is like.
func SplitsAreEven(db Database) {
	db = db.Splitting()
	db.Numbers()
	for i, tt := range []struct{ columns, values string }{
		{"k bigint PRIMARY KEY", "CASE WHEN id < 2900 THEN id ELSE id * 1000000000000 END"},
		{"k varchar(20) PRIMARY KEY", "concat(substr('aAbBéÉ_zZ ''', id % 11 + 1, 1), id)"},
		{"j int, k decimal(9,2), PRIMARY KEY (j, k)", "floor(id / 2000), id / -100.0"},
	} {
		table := fmt.Sprint("t", i)
		db.Must(fmt.Sprintf("CREATE TABLE %s (id int, pad varchar(200), %s); INSERT INTO %[1]s SELECT id, repeat('x', 200), %[3]s FROM numbers", table, tt.columns, tt.values))
		s := db.Sync(table, "")
		splits := s.HoldsEachRowOnce()
		for _, split := range splits {
			assert.Less(db.T, split.Rows, int64(500), tt.columns)
		}
		s.Lighter.Where = "id % 2 = 0 OR id < 9 -- a comment"
		s.HoldsEachRowOnce()
	}
}

// OnlyLargeTablesAreSplit checks what is read whole.
func OnlyLargeTablesAreSplit(db Database) {
	db.items()
	assert.Empty(db.T, db.Sync("items", "").Plan().Splits)
	db = db.Splitting()
	assert.Empty(db.T, db.Sync("numbers", "").Plan().Splits)
	upsert := db.Sync("items", "n")
	upsert.DestinationMode = protocol.AppendDedup
	assert.NotEmpty(db.T, upsert.Plan().Splits)
	upsert.PrimaryKey = [][]string{{"a"}}
	assert.Empty(db.T, upsert.Plan().Splits, "the order of rows decides which of a key's stays")
}

// VersionsFollowTheRows checks that a write changes the version of its split, and of no other but the one that a row moves to.
func VersionsFollowTheRows(db Database) {
	db = db.Splitting()
	db.items()
	s := db.Sync("items", "")
	for _, statement := range []string{"SELECT 1", "DELETE FROM sixty WHERE n = 99", "CREATE INDEX by_n ON items (n)"} {
		changed, _ := s.ChangedBy(db, statement)
		assert.Zero(db.T, changed, statement)
	}
	for _, statement := range []string{
		"INSERT INTO items VALUES (5000, 1, '', '')",
		"DELETE FROM items WHERE id = 1500",
		"UPDATE items SET n = n + 1 WHERE id = 10",
		"UPDATE items SET b = NULL WHERE id = 10",
		"UPDATE items SET a = repeat('x', 99), b = 'x' WHERE id = 11",
		"UPDATE items SET n = 7 - n WHERE id IN (25, 29)",
	} {
		changed, _ := s.ChangedBy(db, statement)
		assert.Contains(db.T, []int{1, 2}, changed, statement)
	}
	s.Lighter.Where = "id <> (SELECT max(n) FROM sixty) AND id < 2990"
	changed, _ := s.ChangedBy(db, "DELETE FROM sixty WHERE n = 59")
	assert.Equal(db.T, 1, changed, "another row passes the filter")
	s.Lighter.Where = ""
	db.Must("DELETE FROM items WHERE id = 5000") // or the ranges below it would be empty both times
	changed, all := s.ChangedBy(db, "TRUNCATE TABLE items; INSERT INTO items SELECT id, 0, repeat('y', 100), '' FROM numbers ORDER BY id")
	assert.GreaterOrEqual(db.T, changed, all-1) // the last may be empty both times
}

// StagedRangesAreUsedAgain checks a plan around some of an earlier one's splits, after the table grew.
func StagedRangesAreUsedAgain(db Database) {
	db = db.Splitting()
	db.items()
	s := db.Sync("items", "")
	splits := s.HoldsEachRowOnce()
	db.Must("INSERT INTO items SELECT id + 3000, 0, repeat('x', 100), '' FROM numbers WHERE id < 1000")
	staged := []protocol.Split{splits[5], splits[0], splits[len(splits)-1], splits[2], splits[3]}
	s.HoldsEachRowOnce(staged...)
	assert.Equal(db.T, 1, s.Plan(staged...).Changed(staged))
}

// APlanKeepsItsState checks that writes during the read do not show. Another session must read the same, or give other versions.
func APlanKeepsItsState(db Database) {
	db = db.Splitting()
	db.items()
	s := db.Sync("items", "")
	before := s.Run()
	p := s.Plan()
	db.Must("UPDATE items SET id = id + 5000 WHERE id % 10 = 0; DELETE FROM items WHERE id % 10 = 1; INSERT INTO items (id) VALUES (-1)")
	splits, records := p.ReadAll(p.Planner)
	assert.Equal(db.T, before, records)
	assert.Zero(db.T, p.Changed(splits))

	splits, records = p.ReadAll(s.Session())
	if p.Snapshot == "" {
		assert.GreaterOrEqual(db.T, p.Changed(splits), len(splits)-1)
		return
	}
	assert.Equal(db.T, before, records)
	assert.Zero(db.T, p.Changed(splits))
}

// AnAlterDoesNotBlockAPlan checks that while ALTER TABLE waits for a plan, other sessions give up and the plan's own reads on.
// waiting is a query for how many statements wait for a lock.
func AnAlterDoesNotBlockAPlan(db Database, waiting string) {
	t := db.T
	db = db.Splitting()
	db.items()
	s := db.Sync("items", "")
	p := s.Plan()
	altered := make(chan error, 1)
	go func() {
		_, err := db.Pool.Exec("ALTER TABLE items ADD c int")
		altered <- err
	}()
	require.Eventually(t, func() bool {
		var n int
		return db.Pool.QueryRow(waiting).Scan(&n) == nil && n > 0
	}, time.Minute, 10*time.Millisecond)

	other := s.Session()
	preview := sdktest.Catalog(s.ConfiguredStream)
	preview.Lighter = &protocol.CatalogOptions{Preview: true}
	out, _ := other.Request(protocol.Request{Command: protocol.CommandPlanSplits, Catalog: preview})
	require.NoError(t, out.Err())
	out, _ = p.Try(other, p.Splits[0], true)
	require.Error(t, out.Err())
	assert.Equal(t, protocol.TransientError, protocol.AsFailure(out.Err()).Kind)

	_, records := p.ReadAll(p.Planner)
	assert.Len(t, records, 3000)
	p.Planner.Request(protocol.Request{Command: protocol.CommandEndSplits})
	require.NoError(t, <-altered)
}

// AFirstLoadResumesFromItsPlan checks that the next run sends exactly what the splits did not have.
func AFirstLoadResumesFromItsPlan(db Database) {
	db = db.Splitting().With("lookback_rows", 100)
	db.items()
	db.Must("UPDATE items SET n = NULL WHERE id = 5")
	for i, mode := range []protocol.DestinationMode{protocol.Append, protocol.AppendDedup} {
		late, later := int64(4000+i), int64(5000+i)
		s := db.Sync("items", "n")
		s.DestinationMode = mode
		commit := db.Begin(fmt.Sprintf("INSERT INTO items (id, n) VALUES (%d, 425)", late))
		p := s.Plan()
		commit(fmt.Sprintf("INSERT INTO items (id, n) VALUES (%d, 500)", later))
		_, records := p.ReadAll(p.Planner)
		p.Close()
		assert.Len(db.T, records, 3000+2*i)
		s.SetState(string(p.State))
		assert.Equal(db.T, []int64{late, later}, IDs(s.Run()))
		assert.Empty(db.T, s.Run())
	}
}
