package sqlloadtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

// typeOf returns the type of a column.
func (db *DB) typeOf(table, column string) string {
	const standard = "SELECT %s FROM information_schema.columns WHERE table_schema = %s AND table_name = '%%s' AND column_name = '%%s'"
	format := pick(db, fmt.Sprintf(standard, "udt_name", "'public'"), "SELECT type FROM pragma_table_info('%s') WHERE name = '%s'",
		fmt.Sprintf(standard, "concat(data_type, column_comment)", "database()"))
	return db.Rows(fmt.Sprintf(format, table, column))[0]
}

// longNumbers differ only in digits that no float has.
var longNumbers = []string{"10000000000000000000", "10000000000000000001", "10000000000000000002", "0.1", "0.10000000000000000001"}

func longKeys(name string) (records []string) {
	for _, key := range longNumbers {
		records = append(records, fmt.Sprintf(`{"k":%s,"name":%q}`, key, name))
	}
	return records
}

// spellings are values of each kind, as a record has them.
var spellings = map[protocol.Kind][]string{
	protocol.KindBoolean:     {"true", "false"},
	protocol.KindInteger:     {"100", "-9223372036854775808"},
	protocol.KindDecimal:     {"100", "0", "2.5", "-0.0000001", "12345678901234567890.123456789"},
	protocol.KindFloat:       {"100", "0.30000000000000004", "1e+300", "-1.25e-07", "1e-05", "1e-300"},
	protocol.KindDate:        {`"2024-07-10"`},
	protocol.KindTime:        {`"10:00:00"`, `"10:00:00.5"`},
	protocol.KindTimeTZ:      {`"10:00:00+02:00"`},
	protocol.KindTimestamp:   {`"2024-07-01T10:00:00"`, `"2024-07-01T10:00:00.25"`},
	protocol.KindTimestampTZ: {`"2024-07-01T10:00:00Z"`, `"2024-07-01T10:00:00.25Z"`},
	protocol.KindUUID:        {`"0f8fad5b-d9cb-469f-a165-70867728950e"`},
	protocol.KindObject:      {`{"a":[1,"b, \"c\": d\\"],"e":{}}`},
}

var typeTests = map[string]func(*testing.T, *DB){
	"T4NumbersAndTimesCompareAsSuch": func(t *testing.T, db *DB) {
		db.load(newStream("t", "append", "id:integer", "price:decimal", "at:timestamptz", "plain:timestamp", "clock:time"),
			`{"id":3,"price":35.6,"at":"2024-07-01T12:00:00.55Z","plain":"2024-07-01T12:00:00.55","clock":"12:00:00.55"}`,
			`{"id":1,"price":0.0,"at":"2024-07-01T14:00:00+02:00","plain":"2024-07-01T12:00:00","clock":"12:00:00"}`,
			`{"id":4,"price":100.000000000000000000001,"at":"2024-07-01T12:00:01Z","plain":"2024-07-01T12:00:01","clock":"12:00:01"}`,
			`{"id":2,"price":9.4,"at":"2024-07-01T12:00:00.5Z","plain":"2024-07-01T12:00:00.5","clock":"12:00:00.5"}`)
		for _, column := range []string{"price", "at", "plain", "clock"} {
			assert.Equal(t, []string{"1", "2", "3", "4"}, db.Rows("SELECT id FROM t ORDER BY "+column), column)
		}
		db.has("SELECT id FROM t WHERE price = 0 OR price = (SELECT max(price) FROM t WHERE price < 99)", "1", "3")
		db.has("SELECT count(*) FROM (SELECT sum(price) AS total FROM t) AS s WHERE total BETWEEN 144.999 AND 145.001", "1")
		kept := note{"price", protocol.ChangeTruncated, protocol.ReasonDestinationSerialization, "100.000000000000000000001", ""}
		assert.Equal(t, pick(db, nil, []note{kept}, nil), db.notes("t", "id = 4"))
		if db.System == SQLite {
			db.has("SELECT strftime('%Y-%m-%d %H:%M:%f', at) FROM t WHERE id = 3", "2024-07-01 12:00:00.550")
		}
	},

	"T4LongKeysStayApartAndCompareAsNumbers": func(_ *testing.T, db *DB) {
		for _, first := range []string{"upsert", "refresh", "overwrite", "append", "splits"} {
			keyed := func(mode string) stream { return newStream(first, mode, "k:decimal*", "name:string") }
			table, s := `"`+first+`"`, keyed("upsert")
			if first == "splits" {
				db.staged(keyed("refresh"), s.rows(longKeys("old")...)).publish()
			} else {
				db.load(keyed(first), longKeys("old")...)
			}
			db.load(s, `{"k":10000000000000000000,"name":"new"}`)
			db.load(s, `{"k":10000000000000000001.0,"name":"new"}`, `{"k":9,"name":"new"}`)
			db.load(s, `{"k":0.10000000000000000001,`+deleted+`}`)
			db.has("SELECT name, count(*), count(CASE WHEN k > 10 THEN 1 END) FROM "+table+" GROUP BY name", "old|2|1", "new|3|2")

			db.load(newStream(first, "upsert", "k:string*", "name:string"), `{"k":"10000000000000000002","name":"text"}`)
			db.has("SELECT k, name FROM "+table+" WHERE _lighter_meta IS NULL",
				"10000000000000000000|new", "10000000000000000001|new", "10000000000000000002|text", "0.1|old", "9|new")
		}
	},

	"T4AReloadKnowsAppendedRowsByTheirLongKeys": func(_ *testing.T, db *DB) {
		s := newStream("t", "append", "k:decimal*", "name:string")
		s.CursorField = []string{"name"}
		db.load(s, longKeys("a")[:2]...)
		db.load(s.keeping(), longKeys("a")[2:]...)
		db.has("SELECT count(*) FROM t", "5")
	},

	"T5AReloadGivesAColumnItsNewType": func(t *testing.T, db *DB) {
		const id = "0f8fad5b-d9cb-469f-a165-70867728950e"
		columns := []string{"k:uuid*", "at:timestamptz", "n:integer", "flag:boolean", "seen:timestamptz", "label:string"}
		record := `{"k":"` + strings.ToUpper(id) + `","at":"2024-07-01T12:00:00+02:00","n":10,"flag":true,"seen":"2024-07-01T10:00:00.5Z","label":"a"}`
		db.load(newStream("fresh", "overwrite", columns...), record)
		for _, mode := range []string{"overwrite", "refresh"} {
			for i, custom := range []string{"", "CREATE INDEX %s_at ON %[1]s (at, n)", "CREATE VIEW %s_view AS SELECT k, at, n FROM %[1]s"} {
				table := fmt.Sprint(mode, i)
				db.load(newStream(table, mode, "k:string*", "at:timestamp", "n:date", "flag:string", "seen:string", "label:json"),
					`{"k":"x","at":"2024-07-01T12:00:00","n":"2024-07-01","flag":"yes","seen":"never","label":"a"}`)
				if custom != "" {
					db.Must(fmt.Sprintf(custom, table))
				}
				s := newStream(table, mode, columns...)
				require.Error(t, db.try(catalog(s), s.rows(record)).Err())
				db.has("SELECT k, flag FROM "+table, "x|yes")

				assert.Empty(t, messages(db.load(s, record), protocol.NoticeWarning))
				for _, column := range db.columns("fresh")[:len(columns)] {
					assert.Equal(t, db.typeOf("fresh", column), db.typeOf(table, column), "%s.%s", table, column)
				}
				db.has("SELECT * FROM "+table, db.Rows("SELECT * FROM fresh")...)
				assert.Equal(t, []string{"k"}, db.primaryKey(table))
				assert.Empty(t, messages(db.load(s, record), protocol.NoticeSchemaChange))
			}
			db.has("SELECT k, n FROM "+mode+"2_view", id+"|10")
		}
	},

	"T5ATimestampThatGainsAZoneIsTheSameKey": func(_ *testing.T, db *DB) {
		for kind, old := range map[string]string{"date": "2024-07-01", "timestamp": "2024-07-01T00:00:00"} {
			table := "of_" + kind
			db.load(newStream(table, "upsert", "k:"+kind+"*"), `{"k":"`+old+`"}`)
			db.load(newStream(table, "upsert", "k:timestamptz*"), `{"k":"2024-07-01T02:00:00+02:00"}`)
			db.has("SELECT count(*) FROM "+table, "1")
		}
	},

	"T5AColumnThatBecomesTextHasOneSpelling": func(t *testing.T, db *DB) {
		before, after := []string{"id:integer"}, []string{"id:integer"}
		for kind := range spellings {
			before, after = append(before, fmt.Sprintf("of_%s:%[1]s", kind)), append(after, fmt.Sprintf("of_%s:string", kind))
		}
		records := func(from int) (records []string) {
			for i := range 6 {
				record := fmt.Sprintf(`{"id":%d`, from+i)
				for kind, values := range spellings {
					record += fmt.Sprintf(`,"of_%s":%s`, kind, values[i%len(values)])
				}
				records = append(records, record+"}")
			}
			return records
		}
		db.load(evolving("later", "append", before...), records(0)...)
		db.load(evolving("later", "append", after...), records(10)...)
		tables := []string{"later"}
		for _, mode := range []string{"append", "upsert", "overwrite"} {
			s := evolving("in_"+mode, mode, before...)
			db.write(catalog(s), s.rows(records(0)...), s.evolved(after...), s.rows(records(10)...), s.complete())
			tables = append(tables, s.Stream.Name)
		}
		for _, table := range tables {
			for kind, values := range spellings {
				want := slices.Clone(values)
				for i := range want {
					want[i] = strings.Trim(want[i], `"`)
				}
				assert.ElementsMatch(t, want, db.Rows(fmt.Sprintf("SELECT DISTINCT of_%s FROM %s", kind, table)), "%s in %s", kind, table)
			}
			db.has("SELECT count(*), count(_lighter_meta) FROM "+table, "12|0")
		}
	},

	"T3AJSONColumnWhoseLearntTypeIsTextLosesItsQuotes": func(t *testing.T, db *DB) {
		db.load(newStream("t", "append", "id:integer", "v:json", "at:json", "none:json"),
			`{"id":1,"v":"spam","at":"2024-07-01"}`, `{"id":2,"v":42}`, `{"id":3,"v":{"a":["b"]}}`, `{"id":4,"v":"\"é\"\n"}`)
		db.Must(`UPDATE _lighter_tables SET body = replace(body, ',"quotes_checked":true', '')`) // as release 0.1.0 wrote it
		s := evolving("t", "append", "id:integer", "v:string", "at:date", "none:integer")
		assert.Empty(t, messages(db.load(s, `{"id":5,"v":"ham","at":"2024-07-02","none":10}`, `{"id":6,"none":9}`), protocol.NoticeWarning))
		db.has("SELECT max(none) FROM t", "10")
		db.has("SELECT v FROM t WHERE id < 6", "spam", "42", `{"a":["b"]}`, "\"é\"\n", "ham")
		db.has("SELECT at FROM t WHERE at IS NOT NULL", "2024-07-01", "2024-07-02")
	},

	"T3QuotesThatTheSourceHasAreKept": func(_ *testing.T, db *DB) {
		db.load(newStream("t", "append", "id:integer", "v:json", "etag:string"), `{"id":1,"v":"\"spam\"","etag":"\"a1\""}`)
		db.Must(`UPDATE _lighter_tables SET body = replace(body, ',"quotes_checked":true', '')`)
		s := evolving("t", "append", "id:integer", "v:string", "etag:string")
		db.load(s)
		db.load(s, `{"id":2}`, `{"id":3,"v":"ham","etag":"\"b2\""}`)
		db.load(s, `{"id":4,"v":"egg","etag":"none"}`)
		db.has("SELECT v, etag FROM t WHERE id <> 2", `"spam"|"a1"`, `ham|"b2"`, "egg|none")
	},

	"AFieldThatWasUndeclaredFillsItsNewColumn": func(_ *testing.T, db *DB) {
		const values = `"n":7,"at":"2024-07-01T12:00:00+02:00","doc":{"a":[1,"<"]},"label":"it's"`
		columns := []string{"id:integer", "n:integer", "at:timestamptz", "doc:object", "label:string"}
		db.load(evolving("fresh", "upsert", columns...), `{"id":1,`+values+`}`)
		for _, table := range []string{"at_start", "midway"} {
			db.load(newStream(table, "upsert", "id:integer*"), `{"id":1,`+values+`}`, `{"id":2,"n":1.5,"label":"b"}`, `{"id":3}`)
			db.Must(`UPDATE _lighter_tables SET body = replace(body, ',"all_declared":true', '')`) // as release 0.1.0 wrote it
			if table == "midway" {
				s := evolving(table, "upsert", "id:integer")
				db.write(catalog(s), s.rows(`{"id":3}`), s.evolved(columns...), s.rows(`{"id":4,"n":1}`), s.complete())
			} else {
				db.load(evolving(table, "upsert", columns...))
			}
			const read = "SELECT n, at, doc, label, _lighter_meta FROM %s WHERE id = 1"
			db.has(fmt.Sprintf(read, table), db.Rows(fmt.Sprintf(read, "fresh"))...)
			db.has("SELECT label FROM "+table+" WHERE n IS NULL AND _lighter_meta IS NOT NULL", "b")

			db.load(evolving(table, "upsert", "id:integer", "n:decimal"))
			db.has("SELECT id FROM "+table+" WHERE n = 1.5 AND _lighter_meta IS NULL", "2")
		}
	},

	"AJSONKeyTellsANumberFromAString": func(t *testing.T, db *DB) {
		s := newStream("t", "upsert", "k:json*")
		for range 2 {
			out := db.load(s, `{"k":1}`, `{"k":"1"}`, `{"k":true}`, `{"k":"true"}`, `{"k":"`+strings.Repeat("x", 800)+`"}`)
			assert.Empty(t, messages(out, protocol.NoticeSchemaChange))
			db.has("SELECT count(*) FROM t", "5")
		}
	},

	"T11SpellingsOfTrueAndOfAZoneGiveOneResult": func(t *testing.T, db *DB) {
		assert.Zero(t, flagged(db.load(newStream("t", "append", "b:boolean", "at:timestamptz"),
			`{"b":true,"at":"2024-07-01T10:00:00Z"}`, `{"b":"t","at":"2024-07-01 12:00:00 +0200"}`, `{"b":1,"at":"2024-07-01T10:00:00Z"}`)))
		db.has("SELECT count(*) FROM t WHERE b GROUP BY b, at", "3")
	},
}
