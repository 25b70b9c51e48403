package sqlite

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// sourceDB returns a database that stays open in WAL mode, with all its rows in the WAL.
func sourceDB(t testing.TB) readtest.Database {
	path := filepath.Join(t.TempDir(), "my shop #1.db")
	pool, err := sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)&_pragma=wal_autocheckpoint(0)")
	require.NoError(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return readtest.Database{T: t, Source: Source, Config: map[string]any{"path": path}, Pool: pool, Timestamp: "datetime", OneWriter: true}
}

func TestQ1TiesArriveOnce(t *testing.T)     { readtest.Q1(sourceDB(t)) }
func TestQ2LateCommitArrives(t *testing.T)  { readtest.Q2(sourceDB(t)) }
func TestQ3NullCursorsLoad(t *testing.T)    { readtest.Q3(sourceDB(t)) }
func TestS6OnlyTheRangeIsRead(t *testing.T) { readtest.S6(sourceDB(t)) }
func TestSourcePushesDown(t *testing.T)     { readtest.Pushdown(sourceDB(t)) }
func TestLookbackIsBound(t *testing.T)      { readtest.Lookback(sourceDB(t), "events") }

func TestSourceChecksItsState(t *testing.T) {
	readtest.States(sourceDB(t), `{"version":1,"cursor":"at","kind":"timestamp","order":["at"],"seen":"AAoA9f/Fmpfli4yNtvkBAQAA//8="}`)
}

func TestModelOfLookback(t *testing.T) {
	db := sourceDB(t).With("lookback_rows", 20)
	for i, m := range []readtest.Model{{}, {Serial: true}, {Upsert: true}, {Keyless: true}, {View: true}} {
		m.Seed, m.Steps, m.Patience = uint64(i), 300, 8
		m.Run(db)
	}
}

func TestAnyWindowAndCheckpointsDeliverEachRowOnce(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER)")
	testenv.Check(t, func(rt *rapid.T) {
		db.Must("DELETE FROM t")
		s := db.With("lookback_rows", rapid.IntRange(1, 6).Draw(rt, "window")).With("checkpoint_rows", rapid.IntRange(1, 4).Draw(rt, "every")).Sync("t", "n")
		var records []string
		n := 0
		for range 4 {
			for _, rise := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 0, 0, 1}), 0, 12).Draw(rt, "rises") {
				n += rise
				db.Must(fmt.Sprintf("INSERT INTO t (n) VALUES (%d)", n))
			}
			records = append(records, s.Cut(func(total int) int { return rapid.IntRange(0, total).Draw(rt, "kept") })...)
		}
		require.ElementsMatch(rt, db.Sync("t", "").Run(), append(records, s.Run()...))
	})
}

func TestEachRowIsCheckpointedForADestinationThatSendsOnce(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)")
	catalog := sdktest.Catalog(db.Sync("t", "id").ConfiguredStream)
	assert.Len(t, db.Harness().Read(catalog).States(), 1)
	catalog.Lighter = &protocol.CatalogOptions{DestinationFeatures: []protocol.Feature{protocol.FeatureSendsOnce}}
	assert.Len(t, db.Harness().Read(catalog).States(), 3)
}

func TestNoValueIsLostWhateverItsColumnDeclares(t *testing.T) {
	db := sourceDB(t)
	for i, tt := range []struct{ declared, value, json, original string }{
		{"INTEGER", "9007199254740993", "9007199254740993", ""},
		{"INTEGER", "'n/a'", `"n/a"`, ""},
		{"INTEGER", "1.5", "1.5", ""},
		{"INTEGER", "X'00ff'", "null", `\x00ff`},
		{"REAL", "0.1 + 0.2", "0.30000000000000004", ""},
		{"REAL", "-9e999", `"-Infinity"`, ""},
		{"DECIMAL_TEXT(30,2)", "'1234567890123456789012345678.90'", "1234567890123456789012345678.90", ""},
		{"DECIMAL_TEXT", "'007'", `"007"`, ""},
		{"BOOLEAN", "1", "true", ""},
		{"BOOLEAN", "5", "5", ""},
		{"TEXT", "''", `""`, ""},
		{"TEXT", "NULL", "null", ""},
		{"TEXT", "'a' || char(0) || 'b'", `"a\u0000b"`, ""},
		{"TEXT", "X'6869'", "null", `\x6869`},
		{"TEXT", "CAST(X'61e9' AS TEXT)", "\"a\uFFFD\"", `\x61e9`},
		{"BLOB", "X'00ff5c'", `"AP9c"`, ""},
		{"BLOB", "X''", `""`, ""},
		{"", "7", "7", ""},
		{"", "'7'", `"7"`, ""},
		{"JSON", `'{"n":9007199254740993}'`, `{"n":9007199254740993}`, ""},
		{"JSON", `'{broken'`, "null", "{broken"},
		{"DATE", "'2024-07-01'", `"2024-07-01"`, ""},
		{"DATETIME", "'2024-07-01 12:00:00.123456'", `"2024-07-01T12:00:00.123456"`, ""},
		{"DATETIME", "'2024-07-01 12:00:00.000 +00:00'", `"2024-07-01T12:00:00"`, ""},
		{"DATETIME", "'2024-07-01T12:00:00+02:00'", `"2024-07-01T10:00:00"`, "2024-07-01T12:00:00+02:00"},
		{"DATETIME", "12", "12", ""},
		{"DATETIME", "'2024-02-30 12:00:00'", `"2024-02-30 12:00:00"`, ""},
		{"TIMESTAMPTZ", "'2024-07-01 12:00:00+02:00'", `"2024-07-01T10:00:00Z"`, ""},
	} {
		table := fmt.Sprint("t", i)
		db.Must(fmt.Sprintf("CREATE TABLE %s (v %s); INSERT INTO %[1]s VALUES (%[3]s); CREATE VIEW v%[1]s AS SELECT * FROM %[1]s", table, tt.declared, tt.value))
		for _, stream := range []string{table, "v" + table} {
			s := db.Sync(stream, "")
			assert.Equal(t, []string{`{"v":` + tt.json + `}`}, s.Run(), tt)
			original := s.Meta()[0].Exact["v"]
			for _, change := range s.Meta()[0].Changes {
				original = change.Original
			}
			assert.Equal(t, tt.original, original, tt)
			s.CodecsAgree()
		}
	}
}

func TestAReadResumesOnValuesOfAnyClass(t *testing.T) {
	db := sourceDB(t)
	db.Must(`CREATE TABLE t (id INTEGER PRIMARY KEY, v); INSERT INTO t (v) VALUES
		(-9e999), (0.1 + 0.2), (7), (1e300), (''), ('7'), ('it''s'), ('z' || char(0) || 'z'), (CAST(X'e9' AS TEXT)), (X'00'), (X'ff')`)
	s := db.With("lookback_rows", 1).With("checkpoint_rows", 1).Sync("t", "v")
	var ids []int64
	for range 12 {
		ids = append(ids, readtest.IDs(s.Cut(func(int) int { return 1 }))...)
	}
	assert.Equal(t, []int64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, ids)
}

func TestS7ABrokenViewDoesNotStopTheOthers(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE a (x, id INTEGER, PRIMARY KEY (id, x)); INSERT INTO a VALUES (1, 2); CREATE VIEW b AS SELECT * FROM gone")
	assert.Contains(t, db.Sync("b", "").Try().Message, "no such table")
	a := db.Sync("a", "")
	assert.EqualValues(t, [][]string{{"id"}, {"x"}}, a.PrimaryKey)
	assert.Equal(t, []string{`{"x":1,"id":2}`}, a.Run())
}

func TestSourceNeverCreatesOrChangesTheFile(t *testing.T) {
	db := sourceDB(t)
	path := db.Config["path"].(string)
	assert.ErrorContains(t, db.Harness().Check(), "does not exist")
	assert.NoFileExists(t, path)

	db.Must("CREATE TABLE t AS SELECT 1 id")
	contents := func() string {
		file, err := os.ReadFile(path)
		require.NoError(t, err)
		wal, _ := os.ReadFile(path + "-wal")
		return string(file) + string(wal)
	}
	for range 2 { // while it is open elsewhere, and after
		before := contents()
		assert.Len(t, db.Sync("t", "id").Run(), 1)
		assert.True(t, before == contents())
		require.NoError(t, db.Pool.Close())
	}

	text := filepath.Join(t.TempDir(), "notes.txt")
	require.NoError(t, os.WriteFile(text, []byte("id,name\n1,Zoë\n"), 0o600))
	f := protocol.AsFailure(db.With("path", text).Harness().Check())
	assert.Equal(t, protocol.ConfigError, f.Kind)
	assert.Contains(t, f.Hint, "SQLite database")
}
