package file_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/connectors/internal/seen/seentest"
)

func TestT10FoldersGiveColumns(t *testing.T) {
	f := local(t).put("region=a%2Fb/year=2024/month=01/day=2024-01-05/a.csv", "id\n1\n").
		put("region=north/year=2023/month=12/day=__HIVE_DEFAULT_PARTITION__/a.jsonl", `{"id":2}`+"\n{}").
		put("region=south/x=y.csv", "id,Region\n3,own\n")
	h := f.source("", anySize)
	assert.Equal(t, "id:integer region:string year:integer month:string day:date", kinds(h.Discover()[0]))
	want := []string{
		`{"id":1,"region":"a/b","year":2024,"month":"01","day":"2024-01-05"}`,
		`{"id":2,"region":"north","year":2023,"month":"12","day":null}`, `{"region":"north","year":2023,"month":"12","day":null}`,
		`{"id":3,"region":"own"}`,
	}
	assert.Equal(t, want, readAll(h))

	owner := newSplitReader(h, inFull(h))
	records, read := newSplitReader(h, inFull(h)).read(owner.plan().Splits...)
	assert.Equal(t, want, records)
	assert.Empty(t, owner.changed(read))
}

func TestAFileThatMovesToAnotherValueHasOtherRows(t *testing.T) {
	f := local(t).put("region=north/a.csv", "id\n1\n")
	upsert, appends := follow(f.source("")), follow(f.source(""))
	upsert.read(upsert.upserting())
	appends.next()
	f.move("region=north/a.csv", "region=north/done/a.csv")
	assert.Empty(t, upsert.read(upsert.upserting()))
	assert.Empty(t, appends.next())
	f.move("region=north/done/a.csv", "region=south/a.csv")
	assert.Equal(t, []string{`{"id":1,"region":"south"}`}, upsert.read(upsert.upserting()))
	assert.Contains(t, appends.stop(), "would be repeated")
}

func TestAProtectedFoldersValueIsInNoCheckpoint(t *testing.T) {
	f := local(t).put("user=ann/a.csv", "id\n1\n").put("user=bo/a.csv", "id\n2\n")
	run := follow(f.source("", settings{"file_column": "file"}))
	hashed := seentest.Hash(run.appended(), "user", 1)
	assert.Equal(t, `{"id":1,"user":"ann","file":"user=*/a.csv"}`, run.read(hashed)[0], "the runner hashes the column")
	assert.Empty(t, run.read(hashed))
	f.remove("user=bo/a.csv")
	f.grow("user=ann/a.csv", "3\n")
	assert.Equal(t, []int{3}, ids(t, run.read(hashed)))
	f.put("user=bo/a.csv", "id\n2\n4\n")
	assert.Equal(t, []int{4}, ids(t, run.read(hashed)))
	for _, saved := range run.states {
		assert.NotRegexp(t, "=(ann|bo)", string(saved.Stream.State))
	}

	denied := seentest.Deny(run.appended(), "user")
	denied.Lighter.Protection.Key = nil
	_, err := follow(f.source("")).try(denied)
	assert.Contains(t, explain(t, err), "hash_key")
}
