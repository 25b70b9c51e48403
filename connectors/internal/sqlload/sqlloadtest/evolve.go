package sqlloadtest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

// learnt returns columns like "price:decimal" as the runner declares them. One with no kind has only been null.
func learnt(columns ...string) (typed []protocol.Column) {
	for _, c := range columns {
		name, kind, _ := strings.Cut(c, ":")
		typed = append(typed, protocol.Column{Name: name, Type: infer.Learnt(infer.TypeOf(protocol.Kind(kind)))})
	}
	return typed
}

func evolving(name, mode string, columns ...string) stream {
	s := typedStream(name, mode, learnt(columns...), "id")
	s.Lighter.Evolves = true
	return s
}

func (s stream) evolved(columns ...string) string {
	return line(&protocol.Message{Type: protocol.TypeEvolution, Evolution: &protocol.Evolution{Stream: s.Stream.ID(), JSONSchema: protocol.Schema(learnt(columns...))}})
}

var evolveTests = map[string]func(*testing.T, *DB){
	"T2ColumnsAndTypesChangeUnderUncommittedRows": func(t *testing.T, db *DB) {
		for _, mode := range []string{"append", "upsert", "overwrite", "full-append", "refresh"} {
			for _, round := range []string{"new table", "existing table"} {
				s := evolving(mode+round[:1], mode, "id", "price:integer", "late")
				if round == "existing table" {
					db.load(s)
				}
				db.unbatched().write(catalog(s),
					s.evolved("id:integer", "price:integer", "late"), s.rows(`{"id":1,"price":10}`, `{"id":2,"price":20}`),
					s.evolved("id:integer", "price:decimal", "late:integer", "tag:integer"), s.rows(`{"id":3,"price":10.5,"late":7,"tag":5}`),
					s.evolved("id:integer", "price:decimal", "late:integer", "tag:string"), s.rows(`{"id":10,"late":10,"tag":"spam"}`),
					s.complete())
				table := `"` + s.Stream.Name + `"`
				assert.Equal(t, []string{"1|NULL|NULL", "2|NULL|NULL", "3|7|5", "10|10|spam"},
					db.Rows(`SELECT id, late, tag FROM `+table+` WHERE _lighter_meta IS NULL ORDER BY id`), "%s, %s", mode, round)
				db.has(`SELECT max(late), count(CASE WHEN price = 10.5 THEN 1 END) FROM `+table, "10|1")
			}
		}
	},

	"T1NullsLeaveAColumnItsType": func(_ *testing.T, db *DB) {
		for _, mode := range []string{"append", "overwrite"} {
			db.load(evolving(mode, mode, "id:integer", "n:integer"), `{"id":1,"n":9}`)
			db.load(evolving(mode, mode, "id:integer", "n"), `{"id":2}`)
			db.load(evolving(mode, mode, "id:integer", "n:integer"), `{"id":3,"n":10}`, `{"id":4,"n":9}`)
			db.has(`SELECT max(n) FROM "`+mode+`"`, "10")
		}
	},

	"ASoftDeleteKeepsItsValuesWhenAColumnIsAddedAfterIt": func(_ *testing.T, db *DB) {
		db = db.with("deletes", "soft").unbatched()
		columns := []string{"id:integer", "name:string", "_ab_cdc_deleted_at:timestamptz"}
		s := evolving("users", "upsert", columns...)
		db.load(s, `{"id":1,"name":"ann","odd":1}`)
		db.write(catalog(s), s.rows(`{"id":1,"_ab_cdc_deleted_at":"2024-01-01T00:00:00Z"}`),
			s.evolved(append(columns, "age:integer")...), s.rows(`{"id":2,"age":3}`), s.complete())
		db.has(`SELECT id, name, age, count(_lighter_meta) FROM users GROUP BY id, name, age`, "1|ann|NULL|1", "2|NULL|3|0")
	},
}
