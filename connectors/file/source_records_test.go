package file_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestT10RecordsUnderOneKey(t *testing.T) {
	const list = `[{"id":1}, {"id":2,"parts":[{"n":1}]}]`
	for _, tt := range []struct{ name, content, records, warning string }{
		{"a.geojson", `{"type":"FeatureCollection","bbox":[1,2,3,4],"features":` + list + `}`, "", ""},
		{"a.json", `{"orders":` + list + "}\n", "", ""},
		{"a.json", `{"result":{"docs":` + list + `,"count":2},"errors":[]}`, "", "is not read: result.count, errors"},
		{"a.json", `{"a":[{}],"b.c":{"d":` + list + `}}`, "b.c.d", ""},
		{"a.jsonl", `{"data":[{"id":1}],"page":1}` + "\n" + `{"data":[]}{"data":[{"id":2}]}`, "data", ""},
	} {
		run := follow(local(t).put(tt.name, tt.content).source("", settings{"records": tt.records}))
		assert.Equal(t, []int{1, 2}, run.ids(), tt.content)
		if tt.warning == "" {
			assert.Empty(t, warnings(run.out))
		} else {
			assert.Contains(t, warnings(run.out), tt.warning)
		}
	}
	assert.Empty(t, readAll(local(t).put("a.json", `{"type":"FeatureCollection","features":[]}`).source("")))
}

func TestT10AnObjectThatIsARecordStaysOne(t *testing.T) {
	const lines = `{"name":"x","lines":[{"n":1},{"n":2}]}`
	for _, tt := range []struct{ name, content, records string }{
		{"a.json", `{"order_id":7,"lines":[{"n":1},{"n":2}]}`, ""},
		{"a.json", `{"name":"x","tags":[],"sizes":[1,2]}`, ""},
		{"a.json", lines, "."},
		{"a.jsonl", lines, ""},
	} {
		assert.Equal(t, []string{tt.content}, readAll(local(t).put(tt.name, tt.content).source("", settings{"records": tt.records})))
	}
	assert.Equal(t, []string{lines, lines}, readAll(local(t).put("a.json", lines+"\n"+lines).source("")))
}

func TestT10AmbiguousRecordsNameTheSetting(t *testing.T) {
	f := local(t).put("a.json", `{"users":[{"id":1}],"orders":[{"id":2}],"none":null}`)
	assert.Regexp(t, `several lists.*users.*orders.*"records"`, refusal(f.source("")))
	for _, path := range []string{"user", "none", "users.id"} {
		assert.Regexp(t, `no list at.*"records"`, refusal(f.source("", settings{"records": path})))
	}

	f = local(t).put("a.json", `{"name":"x","lines":[]}`)
	run := follow(f.source(""))
	assert.Len(t, run.next(), 1)
	f.put("b.json", `{"name":"y","lines":[{"n":1}]}`)
	assert.Contains(t, refusal(f.source("")), `set "records" to "."`)
	f.remove("a.json")
	assert.Contains(t, run.stop(), `set "records" to "."`, "the loaded rows have the list as a column")
}

func TestT10AListThatIsStillBeingWrittenWaits(t *testing.T) {
	f := local(t).put("a.json", `{"rows":[{"id":1}]}`).put("b.json", `{"rows":[{"id":2},{"id`)
	run := follow(f.source(""))
	assert.Equal(t, []int{1}, run.ids())
	f.grow("b.json", `":3}]}`).put("a.json", `{"rows":[{"id":1},{"id":4}]}`)
	assert.Equal(t, []int{4, 2, 3}, run.ids())
}

func TestT10BareNaNKeepsAColumnOfNumbers(t *testing.T) {
	h := local(t).put("a.jsonl", `{"x":1,"s":"NaN"}`+"\n"+`{"x": NaN,"in":[Infinity,"-Infinity\"",-Infinity]}`).source("")
	assert.Equal(t, "x:decimal s:string in:array", kinds(h.Discover()[0]))
	assert.Equal(t, []string{`{"x":1,"s":"NaN"}`, `{"x": "NaN","in":["Infinity","-Infinity\"","-Infinity"]}`}, readAll(h))
}
