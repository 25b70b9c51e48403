package sqlloadtest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

type note struct{ Field, Change, Reason, Original, Encoding string }

// notes returns the changes in the one row that the condition finds.
func (db *DB) notes(table, where string) []note {
	db.t.Helper()
	rows := db.Rows("SELECT _lighter_meta FROM " + table + " WHERE " + where)
	require.Len(db.t, rows, 1)
	var meta struct{ Changes []note }
	if rows[0] != "NULL" {
		require.NoError(db.t, json.Unmarshal([]byte(rows[0]), &meta))
	}
	return meta.Changes
}

// unfit stands for a value that is NULL and flagged.
const unfit = "NULL"

// rounded stands for a number that is close to the original, and flagged.
const rounded = "rounded"

// A valueCase is a value in a record, and the text that each database then gives for it.
type valueCase struct {
	protocol.Type
	raw, postgres, sqlite, mysql string
}

func same(t protocol.Type, raw, want string) valueCase { return valueCase{t, raw, want, want, want} }

func valueCases() []valueCase {
	kind := func(k protocol.Kind) protocol.Type { return protocol.Type{Kind: k} }
	integer, decimal, float := kind(protocol.KindInteger), kind(protocol.KindDecimal), kind(protocol.KindFloat)
	money := protocol.Type{Kind: protocol.KindDecimal, Precision: 6, Scale: 2}
	date, local, moment := kind(protocol.KindDate), kind(protocol.KindTimestamp), kind(protocol.KindTimestampTZ)
	noon := func(raw string) valueCase {
		return valueCase{moment, raw, "2024-07-01 12:00:00+00", "2024-07-01T12:00:00+00:00", "2024-07-01 12:00:00.000000"}
	}
	const thirty, uuid = "12345678901234567890.123456789012", "0f8fad5b-d9cb-469f-a165-70867728950e"
	return []valueCase{
		same(integer, "9007199254740993", "9007199254740993"),
		same(integer, "-9223372036854775808", "-9223372036854775808"),
		same(integer, "9223372036854775808", unfit),
		same(integer, `"12"`, "12"), same(integer, "1.0", "1"), same(integer, "1.5e3", "1500"),
		same(integer, "1.5", unfit), same(integer, `"007"`, unfit), same(integer, `""`, unfit), same(integer, "true", unfit),
		{protocol.Type{Kind: protocol.KindInteger, Bits: 65}, "18446744073709551615", "18446744073709551615", rounded, "18446744073709551615"},
		same(protocol.Type{Kind: protocol.KindInteger, Bits: 65}, "9223372036854775807", "9223372036854775807"),
		same(protocol.Type{Kind: protocol.KindInteger, Bits: 8}, "5", "5"),
		{protocol.Type{Kind: protocol.KindInteger, Bits: 16}, "32768", unfit, "32768", unfit},
		{decimal, thirty, thirty, rounded, thirty + strings.Repeat("0", 18)},
		{decimal, `"NaN"`, "NaN", "NaN", unfit}, {decimal, `"-Infinity"`, "-Infinity", "-Inf", unfit},
		{decimal, "-1e-40", "-0." + strings.Repeat("0", 39) + "1", "-1.0e-40", unfit},
		same(decimal, "1e999999", unfit),
		same(money, "-9999.99", "-9999.99"), same(money, `"0.0100"`, "0.01"),
		same(money, "10000", unfit), same(money, "1.005", unfit), same(money, `"Infinity"`, unfit),
		same(float, "0.5", "0.5"), same(float, "1e999", unfit), same(float, "1e-999", unfit), {float, `"NaN"`, "NaN", "NaN", unfit},
		{kind(protocol.KindBoolean), "true", "true", "1", "1"}, {kind(protocol.KindBoolean), `"false"`, "false", "0", "0"}, same(kind(protocol.KindBoolean), "5", unfit),
		same(kind(protocol.KindString), `""`, ""), same(kind(protocol.KindString), "1.50", "1.50"),
		same(kind(protocol.KindString), `"\\N\t'\"\n\r\\.\ud83c\udfa9 é"`, "\\N\t'\"\n\r\\.🎩 é"),
		{protocol.Type{Kind: protocol.KindString, Length: 2}, `"éé"`, "éé", "éé", "éé"},
		{protocol.Type{Kind: protocol.KindString, Length: 2}, `"ab "`, unfit, "ab ", "ab "},
		same(kind(protocol.KindUUID), `"`+strings.ToUpper(uuid)+`"`, uuid), same(kind(protocol.KindUUID), `"`+uuid[1:]+`g"`, unfit),
		same(kind(protocol.KindBinary), `"not base64"`, unfit),
		same(kind(protocol.KindJSON), `[9007199254740993, "\\u0000"]`, `[9007199254740993, "\\u0000"]`),
		same(kind(protocol.KindJSON), `"text"`, `"text"`), same(kind(protocol.KindJSON), thirty, thirty),
		{kind(protocol.KindJSON), "[1e999999]", unfit, "[1e999999]", "[1e999999]"},
		same(date, `"2024-02-29"`, "2024-02-29"), same(date, `"2024-07-01T00:00:00Z"`, "2024-07-01"),
		same(date, `"2023-02-29"`, unfit), same(date, `"0000-00-00"`, unfit), same(date, `"2024-07-01T10:00:00"`, unfit), same(date, "20240701", unfit),
		{date, `"0044-03-15 BC"`, "0044-03-15 BC", "0044-03-15 BC", unfit}, {date, `"9999999-01-01"`, unfit, "9999999-01-01", unfit},
		{local, `"1969-12-31T23:59:59.123456"`, "1969-12-31 23:59:59.123456", "1969-12-31T23:59:59.123456", "1969-12-31 23:59:59.123456"},
		{local, `"-infinity"`, "-infinity", "-infinity", unfit}, same(local, `"2024-07-01T12:00:00+02:00"`, unfit),
		noon(`"2024-07-01T12:00:00Z"`), noon(`"2024-07-01 14:00:00.000000000+0200"`), noon(`"2024-07-01T12:00"`),
		noon(`"2024-07-01 12:00:00 UTC"`), noon(`"2024-07-01T07:00:00-05"`), same(moment, `"2024-07-01T25:00:00Z"`, unfit), same(moment, `"yesterday"`, unfit),
		same(kind(protocol.KindTime), `"12:00:00.123456"`, "12:00:00.123456"), same(kind(protocol.KindTimeTZ), `"12:00:00+05:30"`, "12:00:00+05:30"),
	}
}

var valueTests = map[string]func(*testing.T, *DB){
	"Q4D12ValuesArriveExactlyOrAreFlagged": func(t *testing.T, db *DB) {
		var columns []protocol.Column
		var fields []string
		for i, c := range valueCases() {
			columns, fields = append(columns, protocol.Column{Name: fmt.Sprint("c", i), Type: c.Type}), append(fields, fmt.Sprintf(`"c%d":%s`, i, c.raw))
		}
		// A native type that only the server can parse makes Postgres take its text format.
		interval := protocol.Column{Name: "interval", Type: protocol.Type{Kind: protocol.KindString, System: "postgres", Native: "interval"}}
		for table, columns := range map[string][]protocol.Column{"plain": columns, "mixed": append(columns, interval)} {
			assert.EqualValues(t, 1, flagged(db.load(typedStream(table, "append", columns), "{"+strings.Join(fields, ",")+"}")))
			originals := map[string]string{}
			for _, n := range db.notes(table, "1 = 1") {
				originals[n.Field] = n.Original
			}
			for i, c := range valueCases() {
				name, want := fmt.Sprint("c", i), pick(db, c.postgres, c.sqlite, c.mysql)
				got := db.Rows("SELECT CAST(" + name + " AS " + pick(db, "text", "text", "char") + ") FROM " + table)
				if want == rounded {
					db.has(fmt.Sprintf("SELECT abs(%s / %s - 1) < 1e-15 FROM %s", name, c.raw, table), "1")
				} else {
					assert.Equal(t, []string{want}, got, "%s %s", c.Kind, c.raw)
				}
				if original, noted := originals[name]; assert.Equal(t, want == unfit || want == rounded, noted, "%s %s", c.Kind, c.raw) && noted {
					assert.Equal(t, strings.Trim(c.raw, `"`), original)
				}
			}
		}
	},

	"Q7D12BytesAndEmptyValuesStayDistinct": func(_ *testing.T, db *DB) {
		db.load(newStream("t", "append", "id:integer", "s:string", "b:binary"), `{"id":1,"s":"","b":""}`, `{"id":2}`, `{"id":3,"s":"NULL","b":"AP9c"}`)
		db.has("SELECT id, length(s), length(b) FROM t", "1|0|0", "2|NULL|NULL", "3|4|3")
		db.has("SELECT lower("+pick(db, "encode(b, 'hex')", "hex(b)", "hex(b)")+") FROM t WHERE id = 3", "00ff5c")
	},

	"D3UnstorableTextIsReplacedAndKept": func(t *testing.T, db *DB) {
		db.load(newStream("t", "append", "id:integer", "s:string", "j:object", "at:timestamptz"),
			`{"id":1,"s":"a\u0000b","j":{"k":"a\u0000b"}}`, `{"id":2,"s":"\\u0000","j":{"k":"\\u0000"}}`,
			`{"id":3,"s":"a\ud800b"}`, "{\"id\":4,\"s\":\"a\xffb\"}", `{"id":5,"at":"2024-07-01T12:00:00.123456789Z"}`)
		db.has("SELECT id, s FROM t WHERE id < 5", pick(db, "1|a\uFFFDb", "1|a\x00b", "1|a\x00b"), `2|\u0000`, "3|a\uFFFDb", "4|a\uFFFDb")
		altered := func(field, original, encoding string) note {
			return note{field, protocol.ChangeTruncated, protocol.ReasonDestinationSerialization, original, encoding}
		}
		assert.Equal(t, pick(db, []note{altered("s", `"a\u0000b"`, "json"), altered("j", `{"k":"a\u0000b"}`, "")}, nil, nil), db.notes("t", "id = 1"))
		assert.JSONEq(t, pick(db, `{"k":"a\ufffdb"}`, `{"k":"a\u0000b"}`, `{"k":"a\u0000b"}`), db.Rows("SELECT j FROM t WHERE id = 1")[0])
		assert.JSONEq(t, `{"k":"\\u0000"}`, db.Rows("SELECT j FROM t WHERE id = 2")[0])
		assert.Empty(t, db.notes("t", "id = 2"))
		assert.Equal(t, []note{altered("s", `"a\ud800b"`, "json")}, db.notes("t", "id = 3"))
		assert.Equal(t, []note{altered("s", "ImH/YiI=", "base64")}, db.notes("t", "id = 4"))
		cut := []note{altered("at", "2024-07-01T12:00:00.123456789Z", "")}
		assert.Equal(t, pick(db, cut, nil, cut), db.notes("t", "id = 5"))
	},

	"D9OneBadValueCostsNoRow": func(t *testing.T, db *DB) {
		s := users("append")
		input := []string{s.numbered(1, 500, "x"), s.rows(`{"id":"n/a","name":"x"}`), s.numbered(501, 999, "x"), s.complete()}
		out := db.with("strict", true).try(catalog(s), input...)
		db.refused(out, `"id"`, "strict")
		assert.NotContains(t, out.Err().Error(), "n/a")
		db.has(allUsers)

		assert.EqualValues(t, 1, flagged(db.write(catalog(s), input...)))
		db.has("SELECT count(*), count(id), count(_lighter_meta) FROM users", "1000|999|1")
		assert.Equal(t, []note{{"id", protocol.ChangeNulled, protocol.ReasonDestinationTypecast, "n/a", ""}}, db.notes("users", "id IS NULL"))
	},

	"Q5SourcesNotesAreKept": func(t *testing.T, db *DB) {
		s := typedStream("t", "append", []protocol.Column{
			{Name: "day", Type: protocol.Type{Kind: protocol.KindDate}, NotNull: true},
			{Name: "j", Type: protocol.Type{Kind: protocol.KindJSON, System: "postgres", Native: "jsonb"}},
		})
		db.with("strict", true).load(s, `{"day":null,"j":null} meta {"lighter_exact":{"j":"null"},`+
			`"changes":[{"field":"day","change":"NULLED","reason":"SOURCE_SERIALIZATION_ERROR","original":"0000-00-00"}]}`)
		assert.Equal(t, []note{{"day", protocol.ChangeNulled, protocol.ReasonSourceSerialization, "0000-00-00", ""}}, db.notes("t", "day IS NULL"))
		db.has("SELECT j FROM t", "null")
	},

	"UndeclaredFieldsAreKept": func(t *testing.T, db *DB) {
		out := db.load(newStream("t", "overwrite"), `{"n":9007199254740993,"o":{"a":[1]},"nul":"\u0000"}`, `{}`)
		assert.Contains(t, messages(out, protocol.NoticeWarning), "undeclared")
		assert.Equal(t, []string{"_lighter_meta"}, db.columns("t"))
		db.has("SELECT count(*) FROM t", "2")
		meta := strings.ReplaceAll(db.Rows("SELECT _lighter_meta FROM t WHERE _lighter_meta IS NOT NULL")[0], " ", "")
		for _, want := range []string{`"n":9007199254740993`, `"o":{"a":[1]}`, `"original":"\"\\u0000\""`} {
			assert.Contains(t, meta, want)
		}
	},
}
