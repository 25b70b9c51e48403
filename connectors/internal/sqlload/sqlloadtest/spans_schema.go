package sqlloadtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

// spanSchemaTests change the columns of a history.
var spanSchemaTests = map[string]func(*testing.T, *DB){
	"HistoryTakesANewColumnForNoChange": func(_ *testing.T, db *DB) {
		db.load(compared("v:string"), `{"id":1,"v":"a"}`, `{"id":2,"v":"a"}`, `{"id":3,"v":"a"}`)
		db.load(compared("v:string"), `{"id":1,"v":"b"}`, `{"id":2,"v":"a"}`, `{"id":3,"v":"a"}`)
		s := compared("v:string", "n:integer")
		db.load(s, `{"id":1,"v":"b","n":7}`, `{"id":2,"v":"c","n":7}`, `{"id":3,"v":"a"}`)
		db.load(s, `{"id":1,"v":"b","n":7}`, `{"id":2,"v":"c","n":7}`, `{"id":3,"v":"a","n":8}`)
		db.hasVersions("v, n", "1|a|NULL|closed", "1|b|7|current", "2|a|NULL|closed", "2|c|7|current", "3|a|NULL|closed", "3|a|8|current")
	},

	"HistoryFillsANewColumnAcrossLoadsThatAreCut": func(_ *testing.T, db *DB) {
		db.load(byCursor("history"), `{"id":1}`, `{"id":2}`, `{"id":3}`, `{"id":4}`)
		s := byCursor("history", "n:integer")
		db.write(catalog(s), s.rows(`{"id":1,"n":7}`), s.state(1))
		db.write(catalog(s), s.rows(`{"id":2,"n":7}`), s.state(2), s.complete())
		db.load(s, `{"id":3,"n":8}`)
		db.load(s.reloaded(), `{"id":1,"n":7}`, `{"id":2,"n":7}`, `{"id":3,"n":8}`, `{"id":4,"n":7}`)
		db.hasVersions("n", "1|7|current", "2|7|current", "3|NULL|closed", "3|8|current", "4|7|current")
	},

	"HistoryOfALogFillsANewColumnOnlyFromACopy": func(_ *testing.T, db *DB) {
		db.load(logged("logged-history"), changedAt(1, `"id":1`), changedAt(1, `"id":2`))
		db.load(logged("logged-history", "n:integer"), changedAt(2, `"id":1,"n":8`), changedAt(3, `"id":1,"n":8`)+copied, changedAt(3, `"id":2,"n":7`)+copied)
		db.hasVersions("n", "1|NULL|closed", "1|8|current", "2|7|current")
	},

	"HistoryTakesADroppedOrRenamedColumnForNoChange": func(_ *testing.T, db *DB) {
		db.load(compared("old:integer", "gone:integer"), `{"id":1,"old":1,"gone":"n/a"}`, `{"id":2,"old":"n/a","gone":2}`, `{"id":3,"old":3,"gone":3}`)
		for range 2 {
			db.load(compared("renamed:integer"), `{"id":1,"renamed":1}`, `{"id":2,"renamed":"n/a"}`, `{"id":3,"renamed":3}`)
		}
		db.load(compared("renamed:integer"), `{"id":1,"renamed":1}`, `{"id":2,"renamed":"none"}`, `{"id":3,"renamed":4}`)
		db.hasVersions(`"old", gone, renamed`, "1|1|NULL|1|current", "2|NULL|2|NULL|closed", "2|NULL|NULL|NULL|current", "3|3|3|3|closed", "3|NULL|NULL|4|current")
	},

	"HistoryOfALogHasTheLastValuesOfADroppedColumn": func(_ *testing.T, db *DB) {
		db.load(logged("logged-history", "gone:integer"), changedAt(1, `"id":1,"gone":1`), changedAt(1, `"id":2,"gone":1`))
		s := logged("logged-history")
		s.Lighter.Dropped = map[string]protocol.Kind{"gone": protocol.KindInteger, "erased": protocol.KindString}
		db.load(s, changedAt(2, `"id":1,"gone":2,"erased":"x"`), changedAt(2, `"id":2,"gone":1`), changedAt(3, `"id":1,"gone":null`),
			changedAt(4, `"id":1,"v":"a"`), changedAt(4, `"id":2`), changedAt(5, `"id":2`)+copied)
		db.hasVersions("v, gone", "1|NULL|1|closed", "1|NULL|2|closed", "1|NULL|NULL|closed", "1|a|NULL|current", "2|NULL|1|current")
		db.has("SELECT id FROM t WHERE _lighter_meta IS NOT NULL")
	},

	"HistoryTakesANewTypeForNoChange": func(_ *testing.T, db *DB) {
		db.load(compared("n:integer", "d:decimal", "b:boolean", "at:timestamp", "w:integer"),
			`{"id":1,"n":10,"d":2.5,"b":true,"at":"2024-07-01T10:00:00","w":5}`, `{"id":2,"n":10}`)
		for range 2 {
			db.load(compared("n:string", "d:string", "b:integer", "at:string", "w:decimal"),
				`{"id":1,"n":"10","d":"2.50","b":1,"at":"2024-07-01 10:00:00","w":5.00}`, `{"id":2,"n":"100"}`)
		}
		db.hasVersions("n, d, at", "1|10|2.50|2024-07-01 10:00:00|current", "2|10|NULL|NULL|closed", "2|100|NULL|NULL|current")
	},

	"HistoryTellsALearntFieldThatHasGoneFromOneThatIsCleared": func(_ *testing.T, db *DB) {
		s := evolving("t", "full-history", "id:integer", "gone:integer", "rare:integer", "nulled:integer")
		db.load(s, `{"id":1,"gone":1,"rare":1}`, `{"id":2,"gone":2}`, `{"id":3,"gone":3}`)
		for range 2 {
			db.write(catalog(s), s.rows(`{"id":1}`), s.evolved("id:integer", "gone:integer", "rare:integer", "nulled:integer", "late:integer"),
				s.rows(`{"id":2,"late":2}`, `{"id":3}`), s.complete())
		}
		db.hasVersions("gone, rare, late", "1|1|1|NULL|closed", "1|NULL|NULL|NULL|current", "2|2|NULL|2|current", "3|3|NULL|NULL|current")

		db.Must("DROP TABLE t")
		db.load(s, `{"id":1,"nulled":1}`, `{"id":2,"nulled":1}`)
		db.load(s, `{"id":1,"nulled":null}`, `{"id":2,"nulled":null}`)
		db.has("SELECT count(*), count(nulled) FROM t", "4|2")
	},

	"HistoryByACursorTakesALearntFieldThatHasGoneForNoChange": func(_ *testing.T, db *DB) {
		s := evolving("t", "history", "id:integer", "at:integer", "gone:integer")
		s.CursorField = []string{"at"}
		db.load(s, `{"id":1,"at":1,"gone":1}`)
		rows := []string{`{"id":1,"at":1}`, `{"id":2,"at":2}`, `{"id":3,"at":3}`}
		db.load(s, rows...)
		db.load(s.reloaded(), rows...)
		db.hasVersions("gone", "1|1|current", "2|NULL|current", "3|NULL|current")
	},

	"HistoryGivesAFieldWithOneOfItsNamesAnother": func(t *testing.T, db *DB) {
		s := compared("_lighter_valid_to:string")
		db.load(s, `{"id":1,"_lighter_valid_to":"a"}`)
		db.load(s, `{"id":1,"_lighter_valid_to":"b"}`)
		columns := db.columns("t")
		at := slices.IndexFunc(columns, func(name string) bool { return strings.HasPrefix(name, "lighter_valid_to_") })
		require.GreaterOrEqual(t, at, 0, columns)
		db.hasVersions(columns[at], "1|a|closed", "1|b|current")
	},

	"HistoryFollowsAKeyThatBecomesText": func(_ *testing.T, db *DB) {
		db.load(compared("v:string"), `{"id":1,"v":"a"}`)
		s := newStream("t", "full-history", "id:string*", "v:string")
		for range 2 {
			db.load(s, `{"id":"1","v":"a"}`, `{"id":"k","v":"a"}`, `{"id":"K","v":"b"}`, `{"id":"k ","v":"c"}`)
		}
		db.has("SELECT count(*), count(_lighter_valid_to) FROM t", "4|0")
	},
}
