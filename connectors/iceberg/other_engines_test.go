package iceberg

import (
	_ "embed"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/protocol"
)

func TestDeletesGoOnceAnotherEngineHasRewrittenTheirFile(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	l.load(users, numbered(1, 9, "a")...)
	l.load(users, numbered(11, 19, "a")...)
	l.load(users, deleted(1), deleted(11))
	l.python(`table("users").delete("id = 2")`) // it writes the first file again, and leaves our deletes of it
	l.load(users)
	l.has("users", "id,name", append(rows(3, 9, "a"), rows(12, 19, "a")...)...)
	assert.Equal(t, "1", l.summary("users")["total-delete-files"])
}

func TestARenamedKeyColumnStopsAnUpsert(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	l.load(users, numbered(1, 2, "a")...)
	l.python(`table("users").update_schema().rename_column("id", "user_id").commit()`)
	assert.Contains(t, l.inspect(users).Obstacle.Message, "renamed or dropped")
	refuses(t, l.try(users, numbered(1, 1, "b")...).Err(), `column "id"`, "runner refresh")

	l.python(`table("users").update_schema().rename_column("user_id", "id").commit()`)
	l.load(users, numbered(1, 1, "b")...)
	l.has("users", "id,name", "1|b", "2|a")
}

//go:embed testdata/import_hive_files.py
var importHiveFiles string

func TestImportedFilesAreReadByTheNameMappingAndTheirPartition(t *testing.T) {
	l := newLake(t)
	l.PyIceberg(importHiveFiles)
	users := newFeed("users", "upsert", idColumn, nameCol,
		protocol.Column{Name: "region", Type: text}, protocol.Column{Name: "year", Type: small}, protocol.Column{Name: "day", Type: kind(protocol.KindDate)})
	users.PrimaryKey = [][]string{{"id"}, {"region"}, {"year"}, {"day"}}
	users.Stream.SourceDefinedKey = users.PrimaryKey
	changed := `{"id":1,"name":"b","region":"eu","year":2024,"day":"2024-07-01"}`
	l.load(users.adopting(), changed)
	assert.ElementsMatch(t, []string{"1|b|eu", "2|a|eu"}, l.python(`result = rows("users", "id,name,region")`))
	assert.ElementsMatch(t, []string{changed, `{"id":2,"name":"a","region":"eu","year":2024,"day":"2024-07-01"}`}, l.readBack(users).Records("users"))
}

func TestAFormerPartitionColumnMayBeDropped(t *testing.T) {
	l := newLake(t)
	l.config["partition_by"] = map[string]string{"users": "name"}
	l.load(newFeed("users", "upsert"), numbered(1, 9, "a")...)
	delete(l.config, "partition_by")
	l.python(`
table("users").update_spec().remove_field("name").commit()
table("users").update_schema().delete_column("name").commit()`)
	l.load(newFeed("users", "upsert", idColumn), deleted(1), deleted(2))
	l.has("users", "id", "3", "4", "5", "6", "7", "8", "9")
	l.load(newFeed("users", "overwrite", idColumn), `{"id":2}`)
	l.has("users", "id", "2")
}
