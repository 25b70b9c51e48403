package sqlloadtest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

func (db *DB) inspect(streams ...stream) []protocol.Inspection {
	db.t.Helper()
	out, reply := db.harness().Request(protocol.Request{Command: protocol.CommandInspect, Catalog: catalog(streams...)})
	require.NoError(db.t, out.Err())
	require.Len(db.t, reply.Inspections, len(streams))
	return reply.Inspections
}

// blamed requires the load to have failed, and returns the stream that its error names, or "".
func (db *DB) blamed(out *sdktest.Output) string {
	db.t.Helper()
	require.Error(db.t, out.Err())
	for _, m := range out.Messages {
		if m.Trace != nil && m.Trace.Error != nil && m.Trace.Error.Stream != nil {
			return m.Trace.Error.Stream.ID().Name
		}
	}
	return ""
}

func plain(name, mode string) stream { return newStream(name, mode, "id:integer*", "name:string") }

var inspectTests = map[string]func(*testing.T, *DB){
	"G4InspectionListsEveryTable": func(t *testing.T, db *DB) {
		assert.Equal(t, protocol.OwnerNone, db.inspect(users("append"))[0].Owner)
		assert.Empty(t, db.tables(), "inspecting writes nothing")

		db.Must("CREATE TABLE alpha (id bigint, name text)")
		db.Must("INSERT INTO alpha VALUES (1, 'theirs'), (2, 'theirs')")
		db.load(users("append"), `{"id":1}`)
		omega := plain("omega", "append")
		rival := catalog(omega)
		rival.Lighter.Connection = "rival"
		db.write(rival, omega.numbered(1, 3, "rival"), omega.complete())

		found := db.inspect(plain("alpha", "overwrite"), omega, users("append"), plain("fresh", "upsert"))
		for i, want := range []struct {
			name, writer string
			owner        protocol.Owner
			rows         *int64
		}{
			{"alpha", "", protocol.OwnerOther, new(int64(2))},
			{"omega", `stream "omega" of connection "rival"`, protocol.OwnerOther, new(int64(3))},
			{"users", "", protocol.OwnerSelf, nil},
			{"fresh", "", protocol.OwnerNone, nil},
		} {
			in := found[i]
			assert.Equal(t, want.name, in.Stream.Name)
			assert.Regexp(t, `^table ".*`+want.name+`"$`, in.Label)
			assert.Equal(t, want.name, in.Place.Path[1])
			assert.NotEmpty(t, in.Place.System)
			assert.Equal(t, want.owner, in.Owner, want.name)
			assert.Equal(t, want.writer, in.Writer)
			assert.Equal(t, want.rows, in.Rows, want.name)
			assert.Nil(t, in.Obstacle)
		}
	},

	"G4AdoptionCoversOneStream": func(t *testing.T, db *DB) {
		for _, name := range []string{"alpha", "omega"} {
			db.Must("CREATE TABLE " + name + " (id bigint, name text)")
			db.Must("INSERT INTO " + name + " VALUES (1, 'theirs')")
		}
		alpha, omega := plain("alpha", "overwrite"), plain("omega", "overwrite")
		alpha.Lighter.Adopt = true
		out := db.try(catalog(alpha, omega), alpha.complete(), omega.complete())
		db.refused(out, "--adopt=omega", "replaces all its rows")
		assert.Equal(t, "omega", db.blamed(out))
		db.has("SELECT name FROM alpha", "theirs")

		db.load(alpha, `{"id":2,"name":"ours"}`)
		db.has("SELECT name FROM alpha", "ours")
		db.has("SELECT name FROM omega", "theirs")
	},

	"G13InspectionCountsWhenAsked": func(t *testing.T, db *DB) {
		count := func(db *DB, s stream) protocol.Inspection {
			s.Lighter.Count = true
			return db.inspect(s)[0]
		}
		db.load(users("append"), `{"id":1}`, `{"id":1}`, `{"id":1}`, `{"id":2}`, `{}`, `{}`)
		assert.Equal(t, new(int64(6)), count(db, users("overwrite")).Rows)
		assert.Zero(t, count(db, users("append")).OldVersions)
		assert.EqualValues(t, 3, count(db, users("upsert")).OldVersions)

		soft := db.with("deletes", "soft")
		assert.False(t, count(soft, users("upsert")).SoftDeletes, "it has no column to mark")
		db.load(changes("t", "upsert"), `{"a":1,"b":"x"}`, `{"a":"unfit","b":"x"}`, `{"a":"unfit too","b":"x"}`)
		assert.Zero(t, count(db, changes("t", "upsert")).OldVersions)
		assert.False(t, count(db, changes("t", "upsert")).SoftDeletes)
		assert.True(t, count(soft, changes("t", "upsert")).SoftDeletes)
		soft.load(changes("t", "upsert"), `{"a":1,"b":"x",`+deleted+`}`)
		assert.True(t, count(db, changes("t", "upsert")).SoftDeletes, "marked rows outlast the setting")
	},

	"G11ObstaclesAreFoundBeforeAnyWrite": func(t *testing.T, db *DB) {
		db.Must("CREATE VIEW viewed AS SELECT 1 AS id")
		db.load(newStream("narrow", "append", pick(db, "v:integer", "v:integer", "v:binary")))
		db.Must(pick(db, "CREATE VIEW narrowed AS SELECT v FROM narrow", "DROP TABLE narrow; CREATE TABLE narrow (v INTEGER) STRICT", "SELECT 1"))
		if db.System == Postgres {
			db.Must("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
		}
		db.Must(pick(db, "CREATE TABLE folding (k text COLLATE nocase)", "CREATE TABLE folding (k text COLLATE NOCASE)", "CREATE TABLE folding (k varchar(9))"))
		before := db.tables()

		for want, s := range map[string]stream{
			"not a table": plain("viewed", "append"),
			"a and A":     newStream("folding", "upsert", "k:string*"),
			pick(db, "view narrowed", "STRICT", "bytes"): newStream("narrow", "append", "v:string"),
		} {
			found := db.inspect(users("append"), s)
			assert.Nil(t, found[0].Obstacle)
			require.NotNil(t, found[1].Obstacle, want)
			assert.Contains(t, found[1].Obstacle.Message, want)

			out := db.try(adopting(users("append"), s))
			db.refused(out, want)
			assert.Equal(t, s.Stream.Name, db.blamed(out))
		}
		assert.Equal(t, before, db.tables())
	},

	"G10ErrorNamesOnlyTheStreamAtFault": func(t *testing.T, db *DB) {
		db.Must("CREATE TABLE checked (id bigint, name text, CHECK (id > 0))")
		for _, mode := range []string{"append", "upsert", "overwrite"} {
			good, bad := users(mode), plain("checked", mode)
			out := db.unbatched().try(adopting(good, bad), bad.numbered(-2, -1, "x"), good.numbered(1, 3, "x"), good.complete(), bad.complete())
			assert.Equal(t, "checked", db.blamed(out), mode)
		}

		s := users("append")
		assert.Equal(t, "users", db.blamed(db.with("strict", true).try(catalog(s), s.rows(`{"id":"n/a"}`))))

		db.write(catalog(s.held(0)), s.complete())
		assert.Empty(t, db.blamed(db.try(catalog(s.held(0)), s.complete())), "another run is the connection's trouble")
		// SQLite can add a constraint only with a column.
		db.Must("ALTER TABLE _lighter_tables ADD " + pick(db, "", "mine bigint ", "") + "CHECK (body NOT LIKE '%third%')")
		assert.Empty(t, db.blamed(db.try(catalog(plain("third", "append")))), "so are the bookkeeping tables")
	},
}
