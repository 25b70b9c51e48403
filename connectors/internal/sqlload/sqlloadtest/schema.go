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

var schemaTests = map[string]func(*testing.T, *DB){
	"D4EveryFieldHasAColumnOfItsOwn": func(t *testing.T, db *DB) {
		long := strings.Repeat("é", 34) + "x"
		fields := []string{"Id", "id", "a!b", "a%b", "order", "名前", long + "1", long + "2", "", "a?`\"'b ", "xmin", "_rowid_", "_lighter_meta", "🎩", "a\x00b"}
		for _, mode := range []string{"append", "overwrite", "upsert"} {
			load := func(fields ...string) {
				var columns []protocol.Column
				var values []string
				for _, f := range fields {
					columns = append(columns, protocol.Column{Name: f, Type: protocol.Type{Kind: protocol.KindString}})
					values = append(values, fmt.Sprintf(`%s:"%x."`, protocol.AppendString(nil, f), f))
				}
				db.load(typedStream(mode, mode, columns, "Id"), "{"+strings.Join(values, ",")+"}")
			}
			holders := func() map[string]string {
				holders := map[string]string{}
				for _, c := range db.columns(mode) {
					quoted := `"` + strings.ReplaceAll(c, `"`, `""`) + `"`
					if values := db.Rows(`SELECT DISTINCT ` + quoted + ` FROM "` + mode + `" WHERE ` + quoted + ` IS NOT NULL`); c != "_lighter_meta" {
						require.LessOrEqual(t, len(values), 1, c)
						holders[strings.Join(values, "")] = c
					}
				}
				return holders
			}
			load(fields...)
			first := holders()
			require.Len(t, first, len(fields))
			for _, f := range []string{"id", "a!b", "a%b", "order", "名前"} {
				assert.Equal(t, f, first[fmt.Sprintf("%x.", f)])
			}
			load("Id")
			assert.Equal(t, first["4964."], holders()["4964."], "a name stays when its rival has gone")
			slices.Reverse(fields)
			load(fields...)
			assert.Equal(t, first, holders())
		}
	},

	"D10LongNamesAndLookalikesSurvive": func(t *testing.T, db *DB) {
		name := strings.Repeat("n", 63)
		db.Must(`CREATE TABLE users_tmp (id bigint)`)
		db.Must(`INSERT INTO users_tmp VALUES (7)`)
		names := []string{"users", name, name + "-more-1", name + "-more-2", "_lighter_checkpoints", "sqlite_master", `a"b'c?;`}
		for range 2 {
			var streams []stream
			var input []string
			for i, name := range names {
				s := newStream(name, "overwrite", "id:integer*", "name:string")
				streams, input = append(streams, s), append(input, s.numbered(i, i, "x"), s.complete())
			}
			db.write(catalog(streams...), input...)
		}
		assert.Len(t, db.tables(), len(names)+3)
		db.has("SELECT id FROM users_tmp", "7")
		db.has("SELECT id FROM "+name, "1")
	},

	"D6ColumnsAreAddedKeptAndWidened": func(t *testing.T, db *DB) {
		for _, mode := range []string{"append", "upsert", "overwrite"} {
			db.load(newStream(mode, mode, "id:integer*", "code:integer", "gone:string"), `{"id":1,"code":42,"gone":"old"}`)
			db.Must(`CREATE INDEX "by_` + mode + `" ON "` + mode + `" (id DESC)`)
			s := newStream(mode, mode, "id:integer*", "code:string", "added:string")
			changes := messages(db.load(s, `{"id":2,"code":"007","added":"new"}`), protocol.NoticeSchemaChange)
			for _, want := range []string{`"added" was added`, `"gone" is not in the stream`, `"code" was changed`} {
				assert.Contains(t, changes, want)
			}
			want := []string{"2|007|NULL|new", "1|42|old|NULL"}
			if mode == "overwrite" {
				want = want[:1]
			}
			db.has(`SELECT id, code, gone, added FROM "`+mode+`"`, want...)
			assert.Empty(t, messages(db.load(s), protocol.NoticeSchemaChange), "a change is reported once")
			db.Must(`DROP INDEX "by_` + mode + pick(db, `"`, `"`, `" ON "`+mode+`"`))
		}
	},

	"D6ViewThatBlocksWideningIsNamed": func(_ *testing.T, db *DB) {
		db.load(newStream("t", "append", "code:integer"), `{"code":42}`)
		db.Must("CREATE VIEW codes AS SELECT code FROM t")
		s := newStream("t", "append", "code:string")
		if out := db.try(catalog(s), s.rows(`{"code":"007"}`), s.complete()); db.System == Postgres {
			db.refused(out, "view codes")
			db.has("SELECT code FROM codes", "42")
		} else {
			db.has("SELECT code FROM codes", "42", "007")
		}
	},

	"WideningKeepsOldValuesAndNeverNarrows": func(t *testing.T, db *DB) {
		integer := func(bits int) protocol.Type { return protocol.Type{Kind: protocol.KindInteger, Bits: bits} }
		decimal := func(p, s int) protocol.Type { return protocol.Type{Kind: protocol.KindDecimal, Precision: p, Scale: s} }
		text := func(n int) protocol.Type { return protocol.Type{Kind: protocol.KindString, Length: n} }
		for i, c := range []struct {
			from, to protocol.Type
			old, new string
		}{
			{integer(16), integer(64), "-32768", "9007199254740993"},
			{integer(64), integer(65), "-9223372036854775808", pick(db, "18446744073709551615", "9223372036854775807", "18446744073709551615")},
			{integer(32), decimal(5, 2), "2147483647", "1.25"},
			{decimal(6, 1), decimal(6, 4), "99999.5", "0.1234"},
			{protocol.Type{Kind: protocol.KindFloat}, integer(64), "0.30000000000000004", "9007199254740993"},
			{text(2), text(5), `"ab"`, `"abcde"`},
			{text(0), integer(32), `"abc"`, "7"},
			{protocol.Type{Kind: protocol.KindDate}, integer(32), `"2024-07-01"`, "7"},
			{integer(32), text(0), "7", `"abc"`},
		} {
			name := fmt.Sprint("t", i)
			for _, step := range []struct {
				protocol.Type
				value string
			}{{c.from, c.old}, {c.to, c.new}, {c.from, c.old}} {
				assert.Zero(t, flagged(db.load(typedStream(name, "upsert", []protocol.Column{{Name: "v", Type: step.Type}}, "v"), `{"v":`+step.value+`}`)), name)
			}
			var got []string
			for _, value := range db.Rows("SELECT v FROM " + name) {
				got = append(got, trimNumber(value))
			}
			assert.ElementsMatch(t, []string{strings.Trim(c.old, `"`), strings.Trim(c.new, `"`)}, got, name)
		}
	},
}

// trimNumber drops the zeros that a column's scale adds.
func trimNumber(text string) string {
	if !strings.Contains(text, ".") {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}
