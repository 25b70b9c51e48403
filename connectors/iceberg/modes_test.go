package iceberg

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/sdk/keeper/keepertest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// set gives a variable a value until the test ends.
func set[T any](t *testing.T, variable *T, value T) {
	former := *variable
	*variable = value
	t.Cleanup(func() { *variable = former })
}

func (l *lake) drop(table string) {
	req, err := http.NewRequest(http.MethodDelete, l.TableURL(table), nil)
	require.NoError(l.t, err)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(l.t, err)
	require.NoError(l.t, resp.Body.Close())
}

func TestKeeper(t *testing.T) {
	keepertest.Run(t, func(t *testing.T) keepertest.Destination {
		l := newLake(t)
		return keepertest.Destination{
			Harness: l.harness(),
			Count:   func(stream string) int { return len(l.python(`result = rows(%q, "id")`, stream)) },
			Plant: func(stream string) {
				l.python(`
catalog.create_namespace_if_not_exists(namespace)
row = pa.table({"id": [7]})
catalog.create_table((namespace, %q), row.schema).append(row)`, stream)
			},
			Remove: l.drop,
			RaiseFormat: func(stream string) {
				l.python(`table(%q).transaction().set_properties({"lighter.table": '{"version":2}'}).commit_transaction()`, stream)
			},
		}
	})
}

func TestEachModeLeavesItsRows(t *testing.T) {
	both := slices.Concat(rows(1, 3, "a"), rows(3, 4, "b"))
	for mode, want := range map[string][]string{
		"append": both, "full-append": both, "overwrite": rows(3, 4, "b"), "upsert": slices.Concat(rows(1, 2, "a"), rows(3, 4, "b")),
	} {
		t.Run(mode, func(t *testing.T) {
			l, users := newLake(t), newFeed("users", mode)
			l.load(users)
			l.has("users", "id,name")
			l.load(users, numbered(1, 3, "a")...)
			l.load(users, numbered(3, 4, "b")...)
			l.has("users", "id,name", want...)
			assert.Len(t, l.readBack(users).Records("users"), len(want))

			l.load(users)
			if mode == "overwrite" {
				want = nil
			}
			l.has("users", "id,name", want...)
			assert.Len(t, l.Metadata("users").Snapshots, 4, "each load is one commit")
			l.hasNoUnusedFiles("users")
		})
	}
}

func TestAFailedLoadLeavesNeitherRowsNorFiles(t *testing.T) {
	set(t, &flushSize, 20)
	l, users := newLake(t), newFeed("users", "overwrite")
	l.load(users, numbered(1, 9, "a")...)
	retyped := newFeed("users", "overwrite", idColumn, protocol.Column{Name: "name", Type: integer})
	written := retyped.records(slices.Repeat([]string{`{"id":1,"name":1}`}, 9)...)
	assert.Error(t, l.harness().Write(l.catalog(retyped), written...).Err())
	l.harness().Write(l.catalog(retyped), append(written, protocol.StatusMessage(users.id(), protocol.StatusIncomplete))...)
	l.has("users", "id,name", rows(1, 9, "a")...)
	l.hasNoUnusedFiles("users")
}

func TestWhatCannotBeWrittenIsRefusedFirst(t *testing.T) {
	l := newLake(t)
	history := newFeed("users", "upsert").with(func(o *protocol.StreamOptions) { o.Versions = true })
	refuses(t, l.try(history, numbered(1, 1, "a")...).Err(), "mode history")
	refuses(t, l.harness().Write(l.catalog(newFeed("Users", "append"), newFeed("users", "append"))).Err(), "would both be written")
	refuses(t, l.try(newFeed("lighter_state_x", "append")).Err(), "kept for Lighter")
	l.config["partition_by"] = map[string]string{"users": "day(name)"}
	refuses(t, l.try(newFeed("users", "append")).Err(), "cannot be partitioned by day")
	l.config["partition_by"] = map[string]string{"users": "born"}
	assert.Contains(t, l.inspect(newFeed("users", "append")).Obstacle.Message, `no column "born"`)
	l.config["partition_by"] = map[string]string{"users": "week(name)"}
	refuses(t, l.harness().Check(), "no way to partition")
	assert.Nil(t, l.Metadata("users"))
}

func TestAnUpsertWritesOnlyWhatChanges(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	l.load(users, numbered(1, 100, "a")...)
	l.load(users, numbered(101, 200, "a")...)
	storage := newProxy(t, l.Settings["endpoint"].(string))
	l.config["endpoint"] = storage.URL
	untouched := l.python(`result = [f.file.file_path for f in table("users").scan("id > 100").plan_files()]`)
	require.Len(t, untouched, 1)
	storage.set(func(w http.ResponseWriter, r *http.Request) {
		assert.NotEqual(t, untouched[0], "s3:/"+r.URL.Path, "its bounds rule out the keys")
		storage.forward.ServeHTTP(w, r)
	})

	l.load(users, `{"id":5,"name":"b"}`, deleted(6), deleted(999))
	l.load(users, `{"id":7,"name":"c"}`)
	summary := l.summary("users")
	assert.Equal(t, "1", summary["added-records"])
	assert.Equal(t, "1", summary["total-delete-files"], "a data file has one")
	assert.Equal(t, "0", summary["total-equality-deletes"])
	l.has("users", "id,name", slices.Concat(rows(1, 4, "a"), []string{"5|b", "7|c"}, rows(8, 200, "a"))...)
	l.hasNoUnusedFiles("users")
}

func TestKeysThatAreNullOrDoNotFitStayApart(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	l.load(users, `{"id":null,"name":"a"}`, `{"id":"x","name":"a"}`, `{"id":"y","name":"a"}`, `{"id":1,"name":"a"}`)
	l.load(users, `{"name":"b"}`, `{"id":"x","name":"c"}`, `{"id":"1.0","name":"d"}`)
	l.has("users", "id,name", "NULL|a", "NULL|b", "NULL|c", "1|d")
	l.load(users, `{"id":"y","_ab_cdc_deleted_at":"2024-07-01T00:00:00Z"}`)
	l.has("users", "id,name", "NULL|b", "NULL|c", "1|d")
}

func TestAnUnchangedValueKeepsItsOriginal(t *testing.T) {
	l := newLake(t)
	users := newFeed("users", "upsert", idColumn, nameCol, protocol.Column{Name: "age", Type: small})
	l.load(users, `{"id":1,"name":"a","age":"n/a"}`)
	l.load(users, `{"id":1,"name":"b"} {"lighter_unchanged":["age"]}`)
	l.has("users", "id,name,_lighter_meta",
		`1|b|{"changes":[{"field":"age","change":"NULLED","reason":"DESTINATION_TYPECAST_ERROR","original":"n/a"}]}`)
}

func TestSoftDeletesMarkRows(t *testing.T) {
	l := newLake(t)
	l.config["deletes"] = "soft"
	users := newFeed("users", "upsert")
	l.load(users, numbered(1, 2, "a")...)
	refuses(t, l.try(users, deleted(1)).Err(), "no field _ab_cdc_deleted_at")

	l.load(users.with(func(o *protocol.StreamOptions) { o.Deletes = true }), deleted(1))
	assert.ElementsMatch(t, []string{"1|a|2024-07-01 00:00:00+00:00", "2|a|NULL"}, l.python(`result = rows("users", "id,name,_ab_cdc_deleted_at")`))
	assert.Equal(t, []string{`{"id":2,"name":"a"}`}, l.readBack(users).Records("users"))
	found := l.inspect(users.with(func(o *protocol.StreamOptions) { o.Count = true }))
	assert.True(t, found.SoftDeletes)
	assert.EqualValues(t, 2, *found.Rows)
}

func TestInspectCountsTheVersionsThatAnUpsertWouldRemove(t *testing.T) {
	l := newLake(t)
	l.load(newFeed("users", "append"), slices.Concat(numbered(1, 3, "a"), numbered(2, 3, "b"))...)
	counted := newFeed("users", "upsert").with(func(o *protocol.StreamOptions) { o.Count = true })
	assert.EqualValues(t, 2, l.inspect(counted).OldVersions)
	set(t, &table.KeysInMemory, 2)
	assert.EqualValues(t, 2, l.inspect(counted).OldVersions)
}

// A modelRow is what an upserted table holds for a key.
type modelRow struct {
	name, body string
	marked     bool
}

// drawChange applies one to the model, and returns its record.
func drawChange(t *rapid.T, model map[int]modelRow, soft bool, step int) string {
	id, value := rapid.IntRange(1, 8).Draw(t, "id"), fmt.Sprint("v", step)
	before, exists := model[id]
	if !exists {
		before = modelRow{name: "NULL", body: "NULL"}
	}
	switch kind := rapid.IntRange(0, 20).Draw(t, "kind"); {
	case kind == 20:
		for id, r := range model {
			model[id] = modelRow{r.name, r.body, true}
		}
		if !soft {
			clear(model)
		}
		return `{} {"lighter_truncate":true}`
	case kind >= 18:
		delete(model, id)
		return fmt.Sprintf(`{"id":%d} {"lighter_remove":true}`, id)
	case kind >= 14:
		model[id] = modelRow{before.name, before.body, true}
		if !soft {
			delete(model, id)
		}
		return deleted(id)
	case kind >= 9:
		model[id] = modelRow{name: value, body: before.body}
		return fmt.Sprintf(`{"id":%d,"name":%q} {"lighter_unchanged":["body"]}`, id, value)
	}
	model[id] = modelRow{name: value, body: value}
	return fmt.Sprintf(`{"id":%d,"name":%q,"body":%[2]q}`, id, value)
}

func TestUpsertsLeaveTheLastWordOnEachKey(t *testing.T) {
	set(t, &table.KeysInMemory, table.KeysInMemory)
	testenv.CheckSome(t, 12, func(r *rapid.T) {
		l := newLake(t)
		soft := rapid.Bool().Draw(r, "soft")
		l.config["deletes"] = map[bool]string{true: "soft", false: "hard"}[soft]
		l.config["partition_by"] = map[string]string{"users": rapid.SampledFrom([]string{"", "name"}).Draw(r, "partitioning")}
		table.KeysInMemory = rapid.SampledFrom([]int64{2, 1000}).Draw(r, "keys in memory")
		users := newFeed("users", "upsert", idColumn, nameCol, protocol.Column{Name: "body", Type: text}, markCol)
		model := map[int]modelRow{}
		var input []*protocol.Message
		for step := range 40 {
			input = append(input, users.records(drawChange(r, model, soft, step))...)
			if rapid.IntRange(0, 7).Draw(r, "commit") == 7 {
				input = append(input, rapid.SampledFrom([]*protocol.Message{shared(), sdktest.State(users.id(), `{}`)}).Draw(r, "state"))
			}
		}
		require.NoError(r, l.harness().Write(l.catalog(users), append(input, users.end()...)...).Err())
		var want []string
		for _, id := range slices.Sorted(maps.Keys(model)) {
			want = append(want, fmt.Sprintf("%d|%s|%s|%t", id, model[id].name, model[id].body, model[id].marked))
		}
		var got []string
		for _, row := range l.python(`result = rows("users", "id,name,body,_ab_cdc_deleted_at")`) {
			last := strings.LastIndex(row, "|")
			got = append(got, fmt.Sprintf("%s|%t", row[:last], row[last:] != "|NULL"))
		}
		require.ElementsMatch(r, want, got)
		require.ElementsMatch(r, want, l.ClickHouse("users", "SELECT id, name, body, toBool(_ab_cdc_deleted_at IS NOT NULL) FROM TABLE"))
	})
}
