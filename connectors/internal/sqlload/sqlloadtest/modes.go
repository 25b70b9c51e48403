package sqlloadtest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

const (
	allUsers   = "SELECT id, name FROM users"
	countUsers = "SELECT name, count(*) FROM users GROUP BY name"
)

var modeTests = map[string]func(*testing.T, *DB){
	"EachModeKeepsOrderAndKeys": func(t *testing.T, db *DB) {
		for mode, want := range map[string][]string{
			"overwrite":   {"2|new", "3|new"},
			"refresh":     {"2|new", "3|new"},
			"upsert":      {"1|old", "2|new", "3|new"},
			"append":      {"1|old", "2|old", "2|new", "3|new"},
			"full-append": {"1|old", "2|old", "2|new", "3|new"},
		} {
			s := newStream(mode, mode, "name:string", "id:integer*")
			db.write(catalog(s), s.numbered(1, 2, "old"), s.complete())
			db.write(catalog(s), s.numbered(2, 3, "new"), s.complete())
			db.has(`SELECT id, name FROM "`+mode+`" WHERE _lighter_meta IS NULL`, want...)
			assert.Equal(t, []string{"name", "id", "_lighter_meta"}, db.columns(mode), mode)
			if len(want) == 4 {
				assert.Empty(t, db.primaryKey(mode), mode)
			} else {
				assert.Equal(t, []string{"id"}, db.primaryKey(mode), mode)
			}
		}
	},

	"LargeOverwriteIsSwappedIn": func(t *testing.T, db *DB) {
		s := users("overwrite")
		for _, name := range []string{"old", "new"} {
			db.with("batch_bytes", 50000).write(catalog(s), s.numbered(1, 6000, name), s.complete())
			db.has(countUsers, name+"|6000")
		}
		assert.Equal(t, []string{"id"}, db.primaryKey("users"))
		db.load(s)
		db.has(allUsers)
		db.has("SELECT count(*) FROM _lighter_tables", "1")
	},

	"D1OverwriteNeedsTheWholeStream": func(t *testing.T, db *DB) {
		s := users("overwrite")
		db.write(catalog(s), s.numbered(1, 100, "old"), s.complete())
		for _, n := range []int{0, 40} {
			require.Error(t, db.unbatched().try(catalog(s), s.numbered(1, n, "new")).Err())
			db.unbatched().write(catalog(s), s.numbered(1, n, "new"), s.failed())
			db.has(countUsers, "old|100")
		}
		s = users("full-append")
		legacy := line(&protocol.Message{Type: protocol.TypeState, State: &protocol.State{Data: []byte(`{"at":40}`)}})
		require.Error(t, db.unbatched().try(catalog(s), s.numbered(1, 40, "new"), s.state(40), legacy).Err())
		db.has(countUsers, "old|100")
	},

	"D2OverwriteKeepsViewsIndexesAndGrants": func(t *testing.T, db *DB) {
		s := users("overwrite")
		db.load(s, `{"id":1,"name":"old"}`)
		db.Must("CREATE VIEW names AS SELECT name FROM users")
		db.load(s, `{"id":2,"name":"viewed"}`)
		db.has("SELECT name FROM names", "viewed")

		db.Must("CREATE INDEX by_id ON users (id DESC)")
		if db.System == Postgres {
			db.Must("GRANT SELECT ON users TO PUBLIC")
		}
		out := db.unbatched().during(catalog(s), s.numbered(3, 6, "new"), func() { db.has(allUsers, "2|viewed") }, s.complete())
		require.NoError(t, out.Err())
		db.has("SELECT name, count(*) FROM names GROUP BY name", "new|4")
		assert.Equal(t, []string{"id"}, db.primaryKey("users"))
		db.Must(pick(db, "DROP INDEX by_id", "DROP INDEX by_id", "DROP INDEX by_id ON users"))
		if db.System == Postgres {
			db.has("SELECT has_table_privilege('public', 'users', 'SELECT')", "t")
		}
	},

	"IndexMadeDuringAnOverwriteSurvives": func(t *testing.T, db *DB) {
		s := users("overwrite")
		db.load(s, `{"id":1,"name":"old"}`)
		out := db.unbatched().during(catalog(s), s.numbered(2, 4, "new"), func() {
			db.has(allUsers, "1|old")
			db.Must("CREATE INDEX by_id ON users (id DESC)")
		}, s.complete())
		require.NoError(t, out.Err())
		db.has(countUsers, "new|3")
		db.Must(pick(db, "DROP INDEX by_id", "DROP INDEX by_id", "DROP INDEX by_id ON users"))
	},

	"ClaimedKeyNeverLosesARow": func(t *testing.T, db *DB) {
		s := users("overwrite")
		check := func(db *DB) {
			for _, last := range []string{`{"id":1,"name":"x"}`, `{"name":"x"}`, `{"id":"n/a","name":"x"}`} {
				out := db.load(s, `{"id":1,"name":"x"}`, `{"id":2,"name":"x"}`, last, `{"id":3,"name":"x"}`)
				db.has(countUsers, "x|4")
				assert.Contains(t, messages(out, protocol.NoticeWarning), "no primary key")
				assert.Empty(t, db.primaryKey("users"))
				db.load(s, `{"id":1,"name":"x"}`)
			}
		}
		check(db)
		check(db.unbatched())
		db.Must("CREATE INDEX by_id ON users (id DESC)")
		check(db.unbatched())
	},

	"SwitchingModesDropsNoRow": func(t *testing.T, db *DB) {
		db.load(users("overwrite"), `{"id":1,"name":"a"}`, `{"id":2,"name":"a"}`)
		db.load(users("upsert"), `{"id":2,"name":"b"}`)
		db.load(users("append"), `{"id":1,"name":"c"}`, `{"id":2,"name":"c"}`, `{"name":"c"}`)
		db.has(allUsers, "1|a", "2|b", "1|c", "2|c", "NULL|c")

		out := db.load(users("upsert"), `{"id":2,"name":"d"}`, `{"id":3,"name":"d"}`)
		db.has(allUsers, "1|a", "1|c", "2|d", "3|d", "NULL|c")
		assert.Contains(t, messages(out, protocol.NoticeWarning), "cannot have a unique key")

		db.load(users("refresh"), `{"id":1,"name":"e"}`, `{"id":2,"name":"e"}`, `{"id":1,"name":"f"}`)
		db.has(allUsers, "1|f", "2|e")
		db.load(newStream("users", "upsert", "id:integer", "name:string*"), `{"id":1,"name":"e"}`, `{"id":1,"name":"g"}`)
		db.has(allUsers, "1|f", "1|e", "1|g")
	},

	"ExecIsOneTransaction": func(t *testing.T, db *DB) {
		db.load(users("append"), `{"id":1,"name":"a"}`)
		exec := func(statements ...string) error {
			out, _ := db.harness().Request(protocol.Request{Command: protocol.CommandExec, SQL: statements})
			return out.Err()
		}
		require.ErrorContains(t, exec("DELETE FROM users", "DELETE FROM missing"), "statement 2")
		require.NoError(t, exec("UPDATE users SET name = 'b'", "UPDATE users SET id = id + 1"))
		db.has(allUsers, "2|b")
	},
}
