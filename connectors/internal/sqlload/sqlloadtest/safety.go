package sqlloadtest

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

var safetyTests = map[string]func(*testing.T, *DB){
	"LookingWritesNothing": func(t *testing.T, db *DB) {
		require.NoError(t, db.harness().Check())
		assert.Empty(t, db.checkpoints())
		_, reply := db.harness().Request(protocol.Request{Command: protocol.CommandCheck})
		assert.True(t, strings.HasPrefix(reply.Identity.Address, string(db.System)+"://"))
		assert.Empty(t, db.tables())
	},

	"S4RowsAndCheckpointCommitTogether": func(t *testing.T, db *DB) {
		s, small := users("append"), db.with("batch_bytes", 1000)
		require.Error(t, small.try(catalog(s.held(0)), s.numbered(1, 600, "x"), s.state(600), s.numbered(601, 900, "x")).Err())
		held := db.checkpoints()
		require.Len(t, held, 1)
		assert.Equal(t, s.Stream.ID(), held[0].Stream)
		assert.False(t, held[0].Missing)
		assert.Contains(t, string(held[0].Body), `{"at":600}`)
		db.has(countUsers, "x|600")

		small.write(catalog(s.held(held[0].Seq)), s.numbered(601, 1000, "x"), s.state(1000), s.complete())
		db.has("SELECT count(*), count(DISTINCT id) FROM users", "1000|1000")
	},

	"StaleRunCommitsNothingInAnyMode": func(t *testing.T, db *DB) {
		for _, mode := range []string{"append", "upsert", "overwrite", "refresh"} {
			s := newStream(mode, mode, "id:integer*", "name:string")
			for seq := range int64(2) {
				db.write(catalog(s.held(seq)), s.numbered(1, 2, "first"), s.complete())
				db.refused(db.unbatched().try(catalog(s.held(seq)), s.numbered(1, 5, "second"), s.complete()), "another run")
				db.has(`SELECT DISTINCT name FROM "`+mode+`"`, "first")
			}
		}
		for _, c := range db.checkpoints() {
			assert.False(t, c.Missing, c.Stream)
		}
	},

	"CheckpointOfAVanishedTableIsMissing": func(t *testing.T, db *DB) {
		s := users("append")
		db.write(catalog(s.held(0)), s.numbered(1, 2, "x"), s.state(2))
		db.Must("DROP TABLE users")
		assert.True(t, db.checkpoints()[0].Missing)

		db.Must("CREATE TABLE users (id bigint, name text, _lighter_meta text)")
		assert.True(t, db.checkpoints()[0].Missing)
		db.refused(db.try(catalog(s.held(1))), "--adopt")

		db.Must("DROP TABLE users")
		require.Error(t, db.try(catalog(s.held(1)), s.numbered(1, 2, "x")).Err())
		assert.True(t, db.checkpoints()[0].Missing, "the new table has none of the old rows")
		db.write(catalog(s.held(1)), s.numbered(1, 2, "x"), s.state(2))
		assert.False(t, db.checkpoints()[0].Missing)
	},

	// The fixture is in the folder of the connector that is being tested.
	"Version1Opens": func(t *testing.T, db *DB) {
		dump, err := os.ReadFile("testdata/destination-v1.sql")
		require.NoError(t, err)
		db.Must(string(dump))
		s := newStream("users", "append", "id:integer", "Id:string").in(pick(db, "", "shop", ""))
		require.Equal(t, []protocol.Checkpoint{{Stream: s.Stream.ID(), Seq: 3, Body: []byte(`{"version":1,"complete":true}`)}}, db.checkpoints())
		db.write(catalog(s.held(3)), s.rows(`{"id":1,"Id":"new"}`), s.complete())
		db.has("SELECT * FROM users", "1|old|NULL", "1|new|NULL")
	},

	"NewerFormatOfEitherTableIsRefused": func(t *testing.T, db *DB) {
		s := users("append")
		db.write(catalog(s.held(0)), s.state(1))
		db.Must("UPDATE _lighter_checkpoints SET version = 2")
		out, _ := db.harness().Request(protocol.Request{Command: protocol.CommandCheckpoints, Connection: "main"})
		db.refused(out, "version 2", "upgrade")
		db.Must("UPDATE _lighter_tables SET version = 2")
		db.refused(db.try(catalog(s)), "version 2", "upgrade")
		require.Error(t, db.harness().Check())
	},

	"InterleavedStreamsCommitApart": func(t *testing.T, db *DB) {
		var streams []stream
		var input []string
		for _, mode := range []string{"append", "upsert", "full-append", "overwrite"} {
			s := newStream(mode, mode, "id:integer*", "name:string")
			db.load(s, `{"id":0,"name":"old"}`)
			streams, input = append(streams, s), append(input, s.numbered(1, 3, "uncommitted"))
		}
		u := users("append")
		input = append(input, u.numbered(1, 3, "x"), u.state(3), streams[0].failed(), u.numbered(4, 5, "x"), u.state(5))
		require.Error(t, db.unbatched().try(catalog(append(streams, u)...), input...).Err())
		db.has(countUsers, "x|5")
		for _, s := range streams {
			db.has(`SELECT name FROM "`+s.Stream.Name+`"`, "old")
		}
	},

	"S7FailedStreamDoesNotStopTheNext": func(_ *testing.T, db *DB) {
		for _, mode := range []string{"append", "upsert"} {
			failing, next := newStream(mode, mode, "id:integer*", "name:string"), users(mode)
			c := catalog(failing, next)
			c.Lighter.Ordered = true
			db.unbatched().write(c, failing.numbered(1, 2, "kept"), failing.state(2), failing.numbered(3, 5, "dropped"), failing.numbered(1, 2, "dropped"),
				failing.failed(), next.numbered(1, 2, mode), next.complete())
			db.has(`SELECT name FROM "`+mode+`"`, "kept", "kept")
			db.has(countUsers, mode+"|2")
		}
	},

	"OnlyADeadLoadsTablesAreSwept": func(t *testing.T, db *DB) {
		const dead = "_lighter_load_0123456789abcdef_1"
		s, other := users("overwrite"), newStream("other", "append", "id:integer")
		// The other stream's commit makes the live load's table visible everywhere.
		out := db.unbatched().during(catalog(s, other), s.numbered(1, 3, "x")+other.state(1), func() {
			live := db.scratch()
			require.Len(t, live, 1)
			db.Must("CREATE TABLE " + dead + " (id bigint)")
			db.load(newStream("third", "overwrite", "id:integer"), `{"id":1}`)
			assert.Equal(t, live, db.scratch())
		}, s.complete())
		require.NoError(t, out.Err())
		db.has(countUsers, "x|3")
	},

	"D5TwoWritersOfOneTableAreRefused": func(t *testing.T, db *DB) {
		if db.System != SQLite {
			db = db.with("schema", db.Rows(pick(db, "SELECT 'public'", "", "SELECT database()"))[0])
		}
		s1, s2 := users("overwrite").in("s1"), users("overwrite").in("s2")
		db.refused(db.try(catalog(s1, s2)), "s1.users", "s2.users")
		assert.Empty(t, db.tables())

		db.write(catalog(s1.held(0)), s1.numbered(1, 1, "main"), s1.complete())
		db.refused(db.try(catalog(s2)), "s1.users", "s2.users")
		rival := catalog(s1)
		rival.Lighter.Connection = "rival"
		db.refused(db.try(rival, s1.complete()), `"main"`, `"rival"`, "--adopt")
		db.has(allUsers, "1|main")

		rival.Lighter.Adopt = true
		db.write(rival, s1.numbered(1, 1, "rival"), s1.complete())
		assert.True(t, db.checkpoints()[0].Missing)
		db.refused(db.try(catalog(s1)), `"rival"`)
	},

	"D11ForeignTableNeedsAdopting": func(t *testing.T, db *DB) {
		for _, mode := range []string{"overwrite", "append", "upsert"} {
			db.Must("CREATE TABLE users (id bigint PRIMARY KEY, name text, theirs text)")
			db.Must("INSERT INTO users VALUES (1, 'theirs', 'theirs')")
			s, before := users(mode), db.tables()
			db.refused(db.try(catalog(newStream("other", mode, "id:integer*"), s), s.complete()), `users"`, "--adopt")
			assert.Equal(t, before, db.tables())
			assert.Len(t, db.columns("users"), 3)

			db.write(adopting(s), s.numbered(2, 2, "ours"), s.complete())
			db.load(s, `{"id":3,"name":"ours"}`)
			if mode == "overwrite" {
				db.has("SELECT id, theirs FROM users", "3|NULL")
			} else {
				db.has("SELECT id, theirs FROM users", "1|theirs", "2|NULL", "3|NULL")
			}
			assert.Equal(t, []string{"id"}, db.primaryKey("users"), "their key is not ours to drop")
			db.Must("DROP TABLE users")
		}
		db.Must("CREATE VIEW users AS SELECT 1 AS id")
		db.refused(db.try(adopting(users("overwrite"))), "not a table")
	},

	"AdoptedConstraintIsReportedWithoutTheValue": func(t *testing.T, db *DB) {
		db.Must("CREATE TABLE users (id bigint PRIMARY KEY, name text)")
		s := users("append")
		out := db.try(adopting(s), s.numbered(7654321, 7654321, "a"), s.numbered(7654321, 7654321, "b"), s.complete())
		db.refused(out, "users", "key")
		assert.NotContains(t, out.Err().Error(), "7654321")
		db.has(allUsers)
	},

	"TableThatAppearsDuringAnOverwriteIsLeftAlone": func(t *testing.T, db *DB) {
		s := users("overwrite")
		out := db.during(catalog(s), s.numbered(1, 3, "ours"), func() {
			db.Must("CREATE TABLE users (id bigint, name text)")
			db.Must("INSERT INTO users VALUES (1, 'theirs')")
		}, s.complete())
		require.ErrorContains(t, out.Err(), "someone else")
		db.has(allUsers, "1|theirs")
	},
}
