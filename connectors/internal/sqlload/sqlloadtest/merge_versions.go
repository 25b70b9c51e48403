package sqlloadtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

// keeping asks for the stream's rows to be merged into its history.
func (s stream) keeping() stream {
	options := *s.Lighter
	options.KeepHistory = true
	s.Lighter = &options
	return s
}

// versions is an appended stream with the key id and the cursor at.
func versions(name string, more ...string) stream {
	s := newStream(name, "append", append([]string{"id:string*", "at:integer", "v:string"}, more...)...)
	s.CursorField = []string{"at"}
	return s
}

const allVersions = "SELECT id, at, v FROM t"

var mergeVersionTests = map[string]func(*testing.T, *DB){
	"G2BackfillKeepsEveryVersion": func(t *testing.T, db *DB) {
		s := versions("t")
		db.load(s, `{"id":"1","at":1,"v":"jan"}`, `{"id":"1","at":2,"v":"feb"}`, `{"id":"1","at":3,"v":"mar"}`)
		backfill := s.keeping()
		backfill.Lighter.Backfill = true
		for range 2 {
			db.load(backfill, `{"id":"1","at":3,"v":"mar"}`, `{"id":"2","at":3,"v":"late"}`)
			db.has(allVersions, "1|1|jan", "1|2|feb", "1|3|mar", "2|3|late")
		}
		db.load(backfill)
		db.load(s, `{"id":"2","at":3,"v":"late"}`)
		db.has("SELECT count(*) FROM t", "5")
		assert.Empty(t, db.primaryKey("t"))
	},

	"G2BackfillOfAnUpsertedStreamUpserts": func(_ *testing.T, db *DB) {
		db.load(users("upsert"), `{"id":1,"name":"a"}`, `{"id":2,"name":"a"}`)
		db.load(users("backfill"), `{"id":1,"name":"b"}`, `{"id":3,"name":"b"}`)
		db.has(allUsers, "1|b", "2|a", "3|b")

		db.load(changes("t", "upsert"), `{"a":1,"b":"x"}`, `{"a":2,"b":"x"}`)
		db.load(changes("t", "backfill").keeping(), `{"a":1,"b":"x"}`)
		db.has("SELECT a FROM t WHERE _ab_cdc_deleted_at IS NULL", "1", "2")
	},

	"G3ReloadFillsANewColumn": func(_ *testing.T, db *DB) {
		db.load(versions("t"), `{"id":"1","at":1,"v":"old"}`, `{"id":"1","at":2,"v":"new"}`, `{"id":"2"}`, `{"at":1}`, `{"id":"","at":1}`,
			`{"id":"3","at":1,"v":"first"}`, `{"id":"3","at":1,"v":"second"}`, `{"id":"4","at":1,"v":"x"}`, `{"id":"4","at":1,"v":"y"}`)
		db.Must("ALTER TABLE t ADD mine bigint")
		db.Must("UPDATE t SET mine = 7")
		db.load(versions("t", "added:string").keeping(), `{"id":"1","at":2,"v":"new","added":"a"}`, `{"id":"2","added":"b"}`, `{"at":1,"added":"c"}`,
			`{"id":"3","at":1,"v":"second","added":"d"}`,
			`{"id":"4","at":1,"v":"z","added":"e"}`, `{"id":"4","at":1,"v":"y","added":"f"}`, `{"id":"4","at":1,"v":"x","added":"g"}`)
		db.has("SELECT id, at, v, added, mine FROM t",
			"1|1|old|NULL|7", "1|2|new|a|7", "2|NULL|NULL|b|7", "NULL|1|NULL|c|7", "|1|NULL|NULL|7",
			"3|1|first|NULL|7", "3|1|second|d|7",
			"4|1|x|g|7", "4|1|y|f|7", "4|1|z|e|NULL")
	},

	"ReloadFillsNoTwinThatTwoRowsCouldFill": func(_ *testing.T, db *DB) {
		const same = `{"id":"1","at":1,"v":"same"}`
		db.load(versions("t"), same, same, `{"id":"2","at":1,"v":"set"}`, `{"id":"2","at":1}`)
		for range 2 {
			db.load(versions("t", "added:string").keeping(), `{"id":"1","at":1,"v":"same","added":"a"}`, `{"id":"1","at":1,"v":"same","added":"b"}`,
				`{"id":"2","at":1,"v":"set","added":"c"}`)
			db.has("SELECT id, v, added FROM t", "1|same|NULL", "1|same|NULL", "2|set|c", "2|NULL|NULL")
		}
	},

	"G3ReloadAddsARowThatDiffersFromAllOfItsKeyAndCursor": func(_ *testing.T, db *DB) {
		db.load(versions("t"), `{"id":"1","at":1,"v":"first"}`, `{"id":"1","at":1,"v":"second"}`)
		for range 2 {
			db.load(versions("t").keeping(), `{"id":"1","at":1,"v":"third"}`)
			db.has(allVersions, "1|1|first", "1|1|second", "1|1|third")
		}
	},

	"G3MergeOverwritesNoValue": func(_ *testing.T, db *DB) {
		s := versions("t")
		db.load(s, `{"id":"1","at":1,"v":"first"}`, `{"id":"2","at":1,"v":"set"}`, `{"id":"3","at":1}`, `{"id":"4","at":1,"v":"same"}`)
		for range 2 {
			db.load(s.keeping(), `{"id":"1","at":1,"v":"First"}`, `{"id":"2","at":1}`, `{"id":"3","at":1,"v":"filled"}`, `{"id":"4","at":1,"v":"same"}`)
			db.has(allVersions, "1|1|first", "1|1|First", "2|1|set", "2|1|NULL", "3|1|filled", "4|1|same")
		}
	},

	"G3MergeKnowsAFlaggedRowAfterARename": func(_ *testing.T, db *DB) {
		db.load(versions("t", "n:integer"), `{"id":"1","at":1,"n":"unfit"}`)
		db.load(versions("t", "renamed:integer").keeping(), `{"id":"1","at":1,"renamed":"unfit"}`)
		db.has(allVersions, "1|1|NULL")
	},

	"MergeTakesNoFieldThatHasGoneForAChange": func(_ *testing.T, db *DB) {
		s := typedStream("t", "append", []protocol.Column{
			{Name: "id", Type: protocol.Type{Kind: protocol.KindString, Learnt: true}},
			{Name: "at", Type: protocol.Type{Kind: protocol.KindInteger, Learnt: true}},
			{Name: "v", Type: protocol.Type{Kind: protocol.KindString, Learnt: true}},
		}, "id")
		s.CursorField = []string{"at"}
		db.load(s, `{"id":"1","at":1,"v":"kept"}`, `{"id":"2","at":1,"v":"a"}`, `{"id":"2","at":1,"v":"b"}`)
		db.load(s.keeping(), `{"id":"1","at":1}`, `{"id":"2","at":1}`, `{"id":"3","at":2}`)
		db.has(allVersions, "1|1|kept", "2|1|a", "2|1|b", "3|2|NULL")
	},

	"RepairCorrectsAVersion": func(_ *testing.T, db *DB) {
		db.load(versions("t"), `{"id":"1","at":1,"v":"old"}`, `{"id":"1","at":2,"v":"damaged"}`)
		repair := versions("t").keeping()
		repair.Lighter.Corrects = true
		db.load(repair, `{"id":"1","at":2,"v":"new"}`)
		db.has(allVersions, "1|1|old", "1|2|new")
	},

	"G3ReloadCommitsOnceWithItsCheckpoint": func(t *testing.T, db *DB) {
		s := versions("t")
		db.write(catalog(s.held(0)), s.rows(`{"id":"1","at":1,"v":"old"}`), s.state(1))
		rows := s.rows(`{"id":"1","at":1,"v":"new"}`, `{"id":"2","at":2,"v":"new"}`)
		require.Error(t, db.unbatched().try(catalog(s.held(1).keeping()), rows, s.state(2)).Err())
		db.refused(db.try(catalog(s.held(0).keeping()), rows, s.complete()), "another run")
		db.has(allVersions, "1|1|old")

		db.write(catalog(s.held(1).keeping()), rows, s.state(2), s.complete())
		db.has(allVersions, "1|1|old", "1|1|new", "2|2|new")
		held := db.checkpoints()[0]
		assert.False(t, held.Missing)
		assert.Contains(t, string(held.Body), `{"at":2}`)
	},

	"G3VersionsOfEveryTypeAreKnownAgain": func(t *testing.T, db *DB) {
		for kind, values := range map[string][]string{
			"string":      {`"a"`, `"A"`, `"a "`, `"` + strings.Repeat("k", 20000) + `1"`, `"` + strings.Repeat("k", 20000) + `2"`},
			"integer":     {`1`, `"unfit"`, `"unfit too"`, `null`},
			"decimal":     {`1.5`, `12345678901234567890.1`, `12345678901234567890.2`},
			"float":       {`0.3`, `0.30000000000000004`},
			"timestamptz": {`"2024-07-01T12:00:00Z"`, `"2024-07-01T12:00:00.000001Z"`},
			"binary":      {`"AAE="`, `"AAI="`},
			"boolean":     {`true`, `false`},
			"object":      {`{"a":1}`, `{"a":2}`},
		} {
			s := newStream("of_"+kind, "append", "id:"+kind+"*", "at:"+kind, "v:string")
			s.CursorField = []string{"at"}
			for range 2 {
				for _, value := range values {
					db.load(s.keeping(), `{"id":`+value+`,"at":`+value+`}`)
				}
			}
			assert.Len(t, db.Rows("SELECT v FROM of_"+kind), len(values), kind)
		}
	},

	"G3WithoutACursorRowsAreAppended": func(_ *testing.T, db *DB) {
		db.load(users("append"), `{"id":1,"name":"a"}`)
		db.load(users("append").keeping(), `{"id":1,"name":"a"}`)
		db.has(allUsers, "1|a", "1|a")
	},

	"G3RandomReloadsLoseAndRepeatNothing": func(t *testing.T, db *DB) {
		for seed := range 8 {
			random := rand.New(rand.NewPCG(2, uint64(seed)))
			s := versions(fmt.Sprint("t", seed))
			stored := randomVersions(random)
			db.load(s, versionRecords(stored)...)
			for range 2 {
				incoming := randomVersions(random)
				db.load(s.keeping(), versionRecords(incoming)...)
				stored = mergeVersions(stored, incoming)
				var want []string
				for _, row := range stored {
					want = append(want, strings.Join(row[:], "|"))
				}
				require.ElementsMatch(t, want, db.Rows("SELECT id, at, v FROM "+s.Stream.Name), "seed %d", seed)
			}
		}
	},

	// Nested scans of these tables would take many minutes.
	"G3LargeReloadIsNotQuadratic": func(t *testing.T, db *DB) {
		const n = 20000
		records := func(format string) []string {
			records := make([]string, n)
			for i := range records {
				records[i] = fmt.Sprintf(format, i)
			}
			return records
		}
		start := time.Now()
		for i, format := range []string{`{"id":"%d","at":1}`, `{"id":"same","at":1,"v":"%d"}`} {
			s := versions(fmt.Sprint("t", i))
			db.load(s, records(format)[1:]...)
			db.load(s.keeping(), records(format)...)
			db.has("SELECT count(*) FROM "+s.Stream.Name, fmt.Sprint(n))
		}
		db.load(changes("t", "upsert"), records(`{"a":%d,"b":"x"}`)...)
		db.load(changes("t", "upsert").keeping(), records(`{"a":%d,"b":"x"}`)[1:]...)
		db.has("SELECT a FROM t WHERE _ab_cdc_deleted_at IS NOT NULL", "0")
		assert.Less(t, time.Since(start), 2*time.Minute)
	},

	"G3ReloadKeepsSoftDeletes": func(t *testing.T, db *DB) {
		const (
			live   = "SELECT a, b, small FROM t WHERE _ab_cdc_deleted_at IS NULL"
			marked = "SELECT a, b, small FROM t WHERE _ab_cdc_deleted_at > '2025-01-01'"
			old    = "SELECT a, b, small FROM t WHERE _ab_cdc_deleted_at < '2025-01-01'"
		)
		s, soft := changes("t", "upsert"), db.with("deletes", "soft")
		soft.load(s, `{"a":1,"b":"x","small":"stays"}`, `{"a":2,"b":"x","small":"vanishes"}`, `{"a":3,"b":"x","small":"deleted",`+deleted+`}`,
			`{"a":4,"b":"x",`+deleted+`}`, `{"a":5,"small":"stays"}`, `{"a":6,"small":"vanishes"}`)
		soft.load(s.keeping(), `{"a":1,"b":"x","small":"new"}`, `{"a":4,"b":"x","small":"back"}`, `{"a":5,"small":"new"}`, `{"a":7,"b":"x","small":"new"}`)
		db.has(live, "1|x|new", "4|x|back", "5|NULL|new", "7|x|new")
		db.has(marked, "2|x|vanishes", "6|NULL|vanishes")
		db.has(old, "3|x|deleted")

		db.load(s.keeping())
		db.has(live)
		assert.Len(t, db.Rows(marked), 6)
		db.has(old, "3|x|deleted")

		db.load(newStream("t", "upsert", "a:integer*", "b:string*", "small:string").keeping(), `{"a":2,"b":"x","small":"back"}`)
		db.has(live, "2|x|back")
	},

	"G3UpsertCannotKeepOldVersions": func(_ *testing.T, db *DB) {
		db.load(users("append"), `{"id":1,"name":"a"}`, `{"id":1,"name":"b"}`)
		s := users("upsert").keeping()
		db.refused(db.try(catalog(s), s.numbered(1, 1, "c"), s.complete()), "mode append")
		db.has(allUsers, "1|a", "1|b")
	},

	"G6AdoptedCopyRepeatsNoRow": func(t *testing.T, db *DB) {
		keyless := newStream("keyless", "append", "id:string", "at:integer", "v:string")
		for _, s := range []stream{versions("keyed"), keyless} {
			name := s.Stream.Name
			const first, second = `{"id":"1","at":1}`, `{"id":"2","at":2,"v":"x"}`
			db.write(catalog(s.held(0)), s.rows(first, first), s.state(1))
			db.Must("CREATE TABLE copied AS SELECT id, at, v FROM " + name)
			db.Must("DROP TABLE " + name)
			db.Must("ALTER TABLE copied RENAME TO " + name)

			reload := adopting(s.held(1).keeping())
			require.Error(t, db.try(reload, s.rows(first)).Err())
			db.refused(db.try(catalog(s.held(1))), "--adopt")

			db.write(reload, s.rows(first, first, second), s.state(2), s.complete())
			db.has("SELECT id, at, v FROM "+name, "1|1|NULL", "1|1|NULL", "2|2|x")
			db.load(s)
		}
		for _, c := range db.checkpoints() {
			assert.False(t, c.Missing, c.Stream)
		}
	},

	"UpsertWithoutAUniqueKeyKeepsOtherColumns": func(_ *testing.T, db *DB) {
		db.load(users("append"), `{"id":1,"name":"a"}`, `{"id":2,"name":"a"}`, `{"id":2,"name":"b"}`, `{"name":"a"}`, `{"name":"b"}`)
		db.Must("ALTER TABLE users ADD mine bigint")
		db.Must("UPDATE users SET mine = 7 WHERE id = 1")
		db.load(users("upsert"), `{"id":1,"name":"c"}`, `{"id":2,"name":"c"}`, `{"name":"c"}`)
		db.has("SELECT id, name, mine FROM users", "1|c|7", "2|c|NULL", "NULL|c|NULL")
	},
}

// A versionRow is the key, the cursor and one value.
type versionRow [3]string

func randomVersions(random *rand.Rand) []versionRow {
	rows := make([]versionRow, 20)
	for i := range rows {
		rows[i] = versionRow{
			[]string{"1", "2", "3", "4", "NULL"}[random.IntN(5)],
			[]string{"1", "2", "NULL"}[random.IntN(3)],
			fmt.Sprint(random.IntN(3)),
		}
	}
	return rows
}

func versionRecords(rows []versionRow) (records []string) {
	for _, row := range rows {
		records = append(records, strings.ReplaceAll(fmt.Sprintf(`{"id":%s,"at":%s,"v":%s}`, row[0], row[1], row[2]), "NULL", "null"))
	}
	return records
}

// mergeVersions is the model of a reload that keeps an appended table's history.
func mergeVersions(stored, incoming []versionRow) []versionRow {
	merged, unpaired := slices.Clone(stored), slices.Clone(stored)
	for _, row := range incoming {
		twin := slices.Index(unpaired, row)
		if twin >= 0 {
			unpaired = slices.Delete(unpaired, twin, twin+1)
		} else {
			merged = append(merged, row)
		}
	}
	return merged
}
