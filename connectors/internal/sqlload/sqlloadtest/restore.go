package sqlloadtest

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// backUp saves a table as a dump of it alone would, and returns what restores it.
func (db *DB) backUp(table string) (restore func()) {
	backup := table + "_backup"
	definitions := []string{"CREATE TABLE " + table + " LIKE " + backup}
	if db.System == SQLite {
		definitions = db.Rows("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL AND tbl_name = '" + table + "' ORDER BY type DESC")
		db.Must("CREATE TABLE " + backup + " AS SELECT * FROM " + table + " WHERE 0")
	} else {
		db.Must("CREATE TABLE " + backup + " LIKE " + table)
	}
	db.Must("INSERT INTO " + backup + " SELECT * FROM " + table)
	return func() {
		db.Must("DROP TABLE " + table)
		for _, definition := range definitions {
			db.Must(definition)
		}
		db.Must("INSERT INTO " + table + " SELECT * FROM " + backup)
		db.Must("DROP TABLE " + backup)
	}
}

// restoreTests leave out Postgres, which has its own with pg_dump.
var restoreTests = map[string]func(*testing.T, *DB){
	"ATableThatIsRestoredAloneIsNoticed": func(t *testing.T, db *DB) {
		if db.System == Postgres {
			return
		}
		const first = `{"id":1,"at":"1969-07-01T12:00:00.5+02:00","ok":true,"v":"x"}`
		later := map[string]string{
			"appended": `{"id":2,"at":"2024-07-01T12:00:00Z","v":"` + strings.Repeat("é", 100) + `"}`,
			"updated":  `{"id":1,"at":"1969-07-01T12:00:00.6+02:00","ok":true,"v":"x"}`,
			"deleted":  `{"id":1,` + deleted + `}`,
		}
		var streams []stream
		var restoresOfOlder, restoresOfSame []func()
		for name, record := range later {
			mode := "upsert"
			if name == "appended" {
				mode = "append"
			}
			for _, table := range []string{name + "_older", name + "_same"} {
				s := newStream(table, mode, "id:integer*", "at:timestamptz", "ok:boolean", "v:string", "_ab_cdc_deleted_at:timestamptz")
				db.write(catalog(s.held(0)), s.rows(first), s.state(1))
				if strings.HasSuffix(table, "_older") {
					restoresOfOlder = append(restoresOfOlder, db.backUp(table))
				}
				db.write(catalog(s.held(1)), s.rows(record), s.state(2))
				db.write(catalog(s.held(2)), s.state(3))
				if strings.HasSuffix(table, "_same") {
					restoresOfSame = append(restoresOfSame, db.backUp(table))
				}
				streams = append(streams, s)
			}
		}
		if db.System == MySQL {
			time.Sleep(time.Second) // the server has a table's age in whole seconds
		}
		for _, restore := range append(restoresOfOlder, restoresOfSame...) {
			restore()
		}

		for _, c := range db.checkpoints() {
			assert.Equal(t, strings.HasSuffix(c.Stream.Name, "_older"), c.Missing, c.Stream.Name)
		}
		for _, s := range streams {
			if strings.HasSuffix(s.Stream.Name, "_older") {
				db.refused(db.try(catalog(s.held(3))), "--adopt")
				db.write(adopting(s.held(3)), s.rows(first), s.state(4))
			}
		}
		for _, c := range db.checkpoints() {
			assert.False(t, c.Missing, c.Stream.Name)
		}
	},
}
