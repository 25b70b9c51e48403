package sqlloadtest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	deleted   = `"_ab_cdc_deleted_at":"2024-07-01T00:00:00Z"`
	truncate  = `{} meta {"lighter_truncate":true}`
	unchanged = ` meta {"lighter_unchanged":["big"]}`
)

func changes(name, mode string) stream {
	return newStream(name, mode, "a:integer*", "b:string*", "small:string", "big:string", "_ab_cdc_deleted_at:timestamptz")
}

var upsertTests = map[string]func(*testing.T, *DB){
	"D7ArrivalOrderWins": func(_ *testing.T, db *DB) {
		for range 2 {
			db.load(changes("t", "upsert"),
				`{"a":1,"b":"x","small":"inserted"}`, `{"a":1,"b":"x","small":"updated"}`, `{"a":1,"b":"x",`+deleted+`}`,
				`{"a":2,"b":"x",`+deleted+`}`, `{"a":2,"b":"x","small":"inserted"}`,
				`{"a":3,"b":null,"small":"first"}`, `{"a":3,"small":"second"}`)
			db.has("SELECT a, b, small FROM t", "2|x|inserted", "3|NULL|second")
		}
	},

	"D8KeysDifferByTheirBytes": func(_ *testing.T, db *DB) {
		keys := []string{"a", "A", "á", "🎩", "💥", "a ", ""}
		var records []string
		for _, key := range keys {
			records = append(records, `{"k":"`+key+`"}`)
		}
		for range 2 {
			db.load(newStream("t", "upsert", "k:string*"), records...)
			db.has("SELECT k FROM t", keys...)
		}
	},

	"SpellingsOfOneKeyAreOneRow": func(_ *testing.T, db *DB) {
		db.load(newStream("t", "upsert", "n:decimal*", "at:timestamptz*"),
			`{"n":10,"at":"2024-07-01T12:00:00Z"}`, `{"n":10.0,"at":"2024-07-01 14:00+02"}`, `{"n":"1e1","at":"2024-07-01T12:00:00.000Z"}`)
		db.has("SELECT count(*) FROM t", "1")
	},

	"KeysThatDoNotFitStayApart": func(t *testing.T, db *DB) {
		s, long := changes("t", "upsert"), strings.Repeat("k", 5000)
		for _, value := range []string{"old", "new"} {
			var records []string
			for _, key := range []string{`"a":"x"`, `"a":"y"`, `"a":null`, `"a":1,"b":"\ud800"`, `"a":1,"b":"\ud801"`, `"a":2,"b":"` + long + `1"`, `"a":2,"b":"` + long + `2"`} {
				records = append(records, `{`+key+`,"small":"`+value+`"}`)
			}
			assert.EqualValues(t, pick(db, 6, 4, 6), flagged(db.load(s, records...)))
			db.has("SELECT small, count(*) FROM t GROUP BY small", value+"|7")
		}
		db.load(s, `{"a":"x",`+deleted+`}`)
		db.has("SELECT count(*) FROM t", "6")
	},

	"Q8UnchangedKeepsTheStoredValue": func(_ *testing.T, db *DB) {
		s := changes("t", "upsert")
		db.load(s, `{"a":1,"b":"x","small":"1","big":"stored"}`, `{"a":3,"b":"x","big":"stored"}`)
		db.load(s, `{"a":1,"b":"x","small":"2"}`+unchanged,
			`{"a":2,"b":"x","small":"1","big":"batched"}`, `{"a":2,"b":"x","small":"2"}`+unchanged, `{"a":2,"b":"x","small":"3"}`+unchanged,
			`{"a":3,"b":"x","big":null}`, `{"a":3,"b":"x","small":"2"}`+unchanged)
		db.has("SELECT a, small, big, _lighter_meta FROM t", "1|2|stored|NULL", "2|3|batched|NULL", "3|2|NULL|NULL")
	},

	"SoftDeletesKeepTheRow": func(_ *testing.T, db *DB) {
		const query = "SELECT a, small FROM t WHERE _ab_cdc_deleted_at IS "
		s, soft := changes("t", "upsert"), db.with("deletes", "soft")
		soft.load(s, `{"a":1,"b":"x","small":"one"}`, `{"a":2,"b":"x","small":"two"}`, `{"a":1,"b":"x",`+deleted+`}`)
		db.has(query+"NOT NULL", "1|one")
		soft.load(s, `{"a":3,"b":"x","small":"three"}`, truncate, `{"a":1,"b":"x","small":"back"}`)
		db.has(query+"NOT NULL", "2|two", "3|three")
		db.has(query+"NULL", "1|back")
		db.refused(soft.try(catalog(users("upsert")), users("upsert").rows(truncate)), "_ab_cdc_deleted_at")
	},

	"AppendedChangesAreAllKept": func(t *testing.T, db *DB) {
		db.load(changes("t", "append"), `{"a":1,"b":"x"}`+unchanged, `{"a":1,"b":"x",`+deleted+`}`, truncate)
		require.Len(t, db.Rows("SELECT a FROM t"), 3)
		assert.JSONEq(t, `{"truncate":true}`, db.Rows("SELECT _lighter_meta FROM t WHERE a IS NULL")[0])
		assert.JSONEq(t, `{"unchanged":["big"]}`, db.Rows("SELECT _lighter_meta FROM t WHERE a = 1 AND _ab_cdc_deleted_at IS NULL")[0])
	},

	"RandomChangesEqualApplyingThemOneByOne": func(t *testing.T, db *DB) {
		for seed := range 12 {
			random := rand.New(rand.NewPCG(1, uint64(seed)))
			m := model{rows: map[string]*modelRow{}, soft: seed%2 == 1}
			name := fmt.Sprint("t", seed)
			for range 3 {
				s := changes(name, "upsert")
				if random.IntN(4) == 0 {
					s = changes(name, "refresh")
					clear(m.rows)
				}
				c := catalog(s, users("append"))
				c.Lighter.Ordered = random.IntN(3) > 0
				var input []string
				for i := range 40 {
					if input = append(input, s.rows(m.change(random, i))); random.IntN(20) == 0 {
						input = append(input, s.state(i))
					}
				}
				db.with("batch_bytes", 1<<random.IntN(12)).with("deletes", map[bool]string{true: "soft", false: "hard"}[m.soft]).
					write(c, append(input, s.complete())...)
				require.ElementsMatch(t, m.lines(), db.Rows("SELECT a, b, small, big, CASE WHEN _ab_cdc_deleted_at IS NULL THEN 'false' ELSE 'true' END FROM "+name), "seed %d", seed)
			}
		}
	},
}

// A model is an upserted table to which changes are applied one by one.
type model struct {
	rows map[string]*modelRow
	soft bool
	// keysAreWhole says that no part of a key is NULL.
	keysAreWhole bool
}

type modelRow struct {
	small, big string
	deleted    bool
}

// change applies a random change, the ith of its load, and returns its record.
func (m model) change(random *rand.Rand, i int) string {
	a, b, kind := random.IntN(8), "x", random.IntN(30)
	if i < 6 { // as in a first load
		a, kind = i, 29
	} else if !m.keysAreWhole && random.IntN(15) == 0 {
		b = "NULL"
	}
	key, value := fmt.Sprintf("%d|%s", a, b), fmt.Sprint(random.IntN(1000))
	start := strings.Replace(fmt.Sprintf(`{"a":%d,"b":%q,`, a, b), `"NULL"`, "null", 1)
	row := cmp.Or(m.rows[key], &modelRow{small: "NULL", big: "NULL"})
	switch m.rows[key] = row; {
	case kind == 0:
		if row.small == "NULL" && !row.deleted {
			delete(m.rows, key)
		}
		for key, row := range m.rows {
			if row.deleted = true; !m.soft {
				delete(m.rows, key)
			}
		}
		return truncate
	case kind < 7:
		if row.deleted = true; !m.soft {
			delete(m.rows, key)
		}
		return start + deleted + "}"
	case kind < 15:
		row.small, row.deleted = value, false
		return start + `"small":"` + value + `"}` + unchanged
	}
	*row = modelRow{small: value, big: value}
	return start + `"small":"` + value + `","big":"` + value + `"}`
}

func (m model) lines() (lines []string) {
	for key, row := range m.rows {
		lines = append(lines, fmt.Sprintf("%s|%s|%s|%t", key, row.small, row.big, row.deleted))
	}
	return lines
}
