package sqlite

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
)

func TestT12ATimeThatIsANumberArrivesAsATime(t *testing.T) {
	db := sourceDB(t)
	for i, tt := range []struct{ declared, value, want string }{
		{"DATETIME", "1719835200", `"2024-07-01T12:00:00"`},
		{"DATETIME", "1719835200.25", `"2024-07-01T12:00:00.25"`},
		{"DATETIME", "1719835200123", `"2024-07-01T12:00:00.123"`},
		{"DATETIME", "-315619199500", `"1960-01-01T00:00:00.5"`},
		{"TIMESTAMP", "1719835200123456", `"2024-07-01T12:00:00.123456"`},
		{"TIMESTAMPTZ", "1719835200123456789", `"2024-07-01T12:00:00.123456789Z"`},
		{"DATETIME", "julianday('2024-07-01 10:00:00.5')", `"2024-07-01T10:00:00.5"`},
		{"DATETIME", "0", `"1970-01-01T00:00:00"`},
		{"DATE", "1719792000000", `"2024-07-01"`},
		{"DATE", "1719784800000", `"2024-06-30T22:00:00Z"`}, // a midnight elsewhere, which a destination flags
		{"DATE", "20240701", "20240701"},
		{"DATETIME", "20240701120000", "20240701120000"},
		{"DATETIME", "2024", "2024"},
	} {
		table := fmt.Sprint("t", i)
		db.Must(fmt.Sprintf("CREATE TABLE %s (v %s); INSERT INTO %[1]s VALUES (%[3]s)", table, tt.declared, tt.value))
		assert.Equal(t, []string{`{"v":` + tt.want + `}`}, db.Sync(table, "").Run(), tt)
	}
}

// The statements are those with which SQLite 3.40 makes such tables.
func TestT12AFullTextTableIsReadWithoutItsModule(t *testing.T) {
	db := sourceDB(t)
	db.Must(`CREATE TABLE 'notes_content'(docid INTEGER PRIMARY KEY, 'c0title', 'c12nd'); INSERT INTO notes_content VALUES (7, 'a', 5);
		CREATE TABLE 'notes_segments'(blockid INTEGER PRIMARY KEY, block BLOB); CREATE TABLE 'search_stat'(id INTEGER PRIMARY KEY, value BLOB);
		CREATE VIRTUAL TABLE recent USING fts5(body); INSERT INTO recent VALUES ('b'); CREATE TABLE other_content (id INTEGER);
		PRAGMA writable_schema = ON;
		INSERT INTO sqlite_schema VALUES ('table', 'notes', 'notes', 0, 'CREATE VIRTUAL TABLE notes using fts4(title, "2nd")'),
			('table', 'search', 'search', 0, 'CREATE VIRTUAL TABLE search USING FTS4(title, content="other_content")')`)
	var names []string
	for _, s := range db.Harness().Discover() {
		names = append(names, s.Name)
	}
	assert.Equal(t, []string{"notes", "other_content", "recent"}, names)
	for _, cursor := range []string{"", "docid"} {
		assert.Equal(t, []string{`{"docid":7,"title":"a","2nd":"5"}`}, db.Sync("notes", cursor).Run())
	}
	assert.Equal(t, "string", string(db.Sync("recent", "").Columns()[0].Type.Kind))
}

func TestT12AnApplicationsOwnCollationIsNotNeeded(t *testing.T) {
	application := &sqlite.Driver{}
	require.NoError(t, application.RegisterCollationUtf8("LOCALIZED", func(a, b string) int { return strings.Compare(b, a) }))
	db := sourceDB(t)
	path := filepath.Join(t.TempDir(), "app.db")
	db.Config["path"], db.Pool = path, sql.OpenDB(connector{application, path})
	defer db.Pool.Close()
	for table, options := range map[string]string{"plain": "", "clustered": "WITHOUT ROWID"} {
		db.Must(fmt.Sprintf(`CREATE TABLE %s (name TEXT COLLATE "LOCALIZED" NOT NULL PRIMARY KEY, n INTEGER, other TEXT) %s;
			CREATE INDEX %[1]s_n ON %[1]s (n); CREATE VIEW %[1]s_view AS SELECT * FROM %[1]s;
			INSERT INTO %[1]s (name, n) VALUES ('a', 1), ('b', 1), ('c', 2)`, table, options))
		byName, byNumber := db.Sync(table, "name"), db.Sync(table, "n")
		for _, stream := range []string{table, table + "_view"} {
			assert.Len(t, db.Sync(stream, "").Run(), 3, stream)
		}
		assert.Len(t, byName.Run(), 3)
		assert.Len(t, byNumber.Run(), 3)
		db.Must("INSERT INTO " + table + " (name, n) VALUES ('d', 3)")
		assert.Len(t, byName.Run(), 1)
		assert.Len(t, byNumber.Run(), 1)

		filtered := db.Sync(table, "")
		filtered.Lighter.Where = "name > 'b'"
		assert.ErrorContains(t, db.Harness().Read(sdktest.Catalog(filtered.ConfiguredStream)).Err(), "own application")
	}
}
