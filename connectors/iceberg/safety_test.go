package iceberg

import (
	_ "embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// compactElsewhere has another engine write all rows again in another order, and expire all earlier snapshots with their files.
func (l *lake) compactElsewhere(table string) {
	l.python(`
t = table(%q)
old = [f.file.file_path for f in t.scan().plan_files()] + [s.manifest_list for s in t.snapshots()]
t.overwrite(t.scan().to_arrow().sort_by([("id", "descending")]))
t.maintenance.expire_snapshots().by_ids([s.snapshot_id for s in t.snapshots() if s != t.current_snapshot()]).commit()
for path in old:
    t.io.delete(path)`, table)
}

func TestACommitWhoseAnswerIsLostTakesEffectOnce(t *testing.T) {
	l, users, orders := newLake(t), newFeed("users", "append"), newFeed("orders", "append")
	p := l.behindProxy()
	p.atCommit("users", p.loseAnswer)
	l.load(users, numbered(1, 2, "a")...)

	p.atCommit("users", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	l.load(users, numbered(3, 4, "a")...)

	for i, table := range []string{statePrefix, "users"} {
		require.NoError(t, l.capture([]feed{users, orders}))
		p.atCommit(table, p.loseAnswer)
		require.NoError(t, l.capture([]feed{users, orders}, users.records(numbered(5+i, 5+i, "a")...), orders.records(numbered(i, i, "o")...)))
	}
	l.has("users", "id,name", rows(1, 6, "a")...)
	l.has("orders", "id,name", rows(0, 1, "o")...)
	l.hasNoUnusedFiles("users")

	p.atCommit("users", func(w http.ResponseWriter, r *http.Request) {
		p.forward.ServeHTTP(httptest.NewRecorder(), r)
		l.compactElsewhere("users")
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	l.load(users, numbered(7, 7, "a")...)
	l.has("users", "id,name", rows(1, 7, "a")...)
}

func TestTheCheckpointOutlastsAnotherEnginesCompactionAndExpiry(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	stale := l.catalog(users)
	l.load(users, numbered(1, 5, "a")...)
	before := l.checkpoint(users.id())
	l.compactElsewhere("users")
	require.Len(t, l.Metadata("users").Snapshots, 1)
	assert.Equal(t, before, l.checkpoint(users.id()))
	assert.ErrorContains(t, l.harness().Write(stale, append(users.records(numbered(1, 5, "a")...), users.end()...)...).Err(), sdk.ErrCheckpointMoved.Message)

	l.load(users, `{"id":1,"name":"b"}`, deleted(2), `{"id":3} {"lighter_unchanged":["name"]}`)
	l.has("users", "id,name", "1|b", "3|a", "4|a", "5|a")
}

func TestDeletesAreWorkedOutAgainAfterAnotherCommit(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	l.load(users, numbered(1, 9, "a")...)
	p := l.behindProxy()
	p.atCommit("users", func(w http.ResponseWriter, r *http.Request) {
		l.python(`table("users").delete("id = 1")`) // it writes the file again, with each row in another position
		p.forward.ServeHTTP(w, r)
	})
	l.load(users, `{"id":2,"name":"b"}`)
	l.has("users", "id,name", append(rows(3, 9, "a"), "2|b")...)
	l.hasNoUnusedFiles("users")
}

func TestARolledBackTableMustBeAdopted(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	l.load(users, numbered(1, 2, "a")...)
	l.load(users, numbered(3, 4, "a")...)
	l.python(`
t = table("users")
t.manage_snapshots().rollback_to_snapshot(t.current_snapshot().parent_snapshot_id).commit()`)
	assert.True(t, l.checkpoint(users.id()).Missing)
	refuses(t, l.try(users).Err(), "rolled-back", "--adopt=users")
	l.load(users.adopting(), numbered(1, 4, "b")...)
	assert.False(t, l.checkpoint(users.id()).Missing)
	l.has("users", "id,name", rows(1, 4, "b")...)
}

func TestATableWhoseStateWasDroppedMustBeAdopted(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	l.load(users, numbered(1, 2, "a")...)
	l.load(users, numbered(3, 4, "a")...)
	l.drop((&destination{}).stateName(connection).Table)
	assert.Equal(t, protocol.OwnerOther, l.inspect(users).Owner)
	refuses(t, l.try(users).Err(), statePrefix, "--adopt=users")
	l.load(users.adopting(), numbered(1, 4, "b")...)
	l.load(users, numbered(5, 5, "b")...)
	l.has("users", "id,name", rows(1, 5, "b")...)
}

func TestOnlyAnUpsertedTableThatSomeoneEmptiesIsLoadedAgain(t *testing.T) {
	l := newLake(t)
	for _, mode := range []string{"upsert", "append"} {
		f := newFeed(mode, mode)
		l.load(f, numbered(1, 2, "a")...)
		l.python(`table(%q).delete()`, mode)
		assert.Equal(t, mode == "upsert", l.checkpoint(f.id()).Missing)
		l.load(f, deleted(1))
		assert.False(t, l.checkpoint(f.id()).Missing)
	}
}

func TestAnEmptiedTableStaysSoUntilItIsLoaded(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	l.load(users, numbered(1, 1, "a")...)
	l.load(users, numbered(2, 2, "a")...)
	l.PyIceberg("by_equality = False\n" + addDeletes)
	require.True(t, l.checkpoint(users.id()).Missing, "its files stay, with all their rows deleted")

	l.stage(newFeed("users", "overwrite"), numbered(1, 2, "b"))
	l.stage(newFeed("users", "overwrite"), numbered(1, 2, "b")) // a commit with no rows
	assert.True(t, l.checkpoint(users.id()).Missing)
}

func TestALoadDoesNotResumeInATableThatHasLostItsRows(t *testing.T) {
	l := newLake(t)
	for how, lose := range map[string]func(){
		"emptied": func() { l.python(`table("emptied").delete()`) },
		"dropped": func() { l.drop("dropped") },
	} {
		f := newFeed(how, "upsert")
		l.load(f, numbered(1, 2, "a")...)
		lose()

		err := l.try(f.with(func(o *protocol.StreamOptions) { o.Resumes = true }), numbered(3, 3, "a")...).Err()
		require.ErrorContains(t, err, "was "+how)
		assert.Equal(t, protocol.TransientError, protocol.AsFailure(err).Kind)
		assert.True(t, l.checkpoint(f.id()).Missing)

		l.load(f, numbered(1, 3, "a")...)
		l.has(how, "id,name", rows(1, 3, "a")...)
	}
}

func TestATableThatItsOwnDeletesEmptyIsNotLoadedAgain(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	l.load(users, numbered(1, 2, "a")...)
	l.load(users, deleted(1), deleted(2))
	assert.False(t, l.checkpoint(users.id()).Missing)
}

// cutBetweenTables commits to two streams with a shared checkpoint, and fails before users has its part.
func (l *lake) cutBetweenTables() (users, orders feed) {
	users, orders = newFeed("users", "upsert"), newFeed("orders", "append")
	require.NoError(l.t, l.capture([]feed{users, orders}, users.records(numbered(1, 5, "a")...)))
	l.behindProxy().atCommit("users", refuse)
	require.Error(l.t, l.capture([]feed{users, orders}, users.records(`{"id":1,"name":"b"}`, deleted(2)), orders.records(numbered(1, 1, "o")...)))
	require.EqualValues(l.t, 2, l.checkpoint(protocol.StreamID{}).Seq)
	require.True(l.t, l.checkpoint(users.id()).Unfinished)
	return users, orders
}

func TestTheNextRunFinishesACommitThatSpansTables(t *testing.T) {
	l := newLake(t)
	users, orders := l.cutBetweenTables()
	l.compactElsewhere("users")
	for range 2 {
		require.NoError(t, l.harness().Write(l.catalog(users, orders)).Err())
		assert.False(t, l.checkpoint(users.id()).Unfinished)
		l.has("users", "id,name", append(rows(3, 5, "a"), "1|b")...)
		l.has("orders", "id,name", "1|o")
	}
}

func TestAnUnfinishedCommitWhoseFilesAreGoneStopsItsStream(t *testing.T) {
	l := newLake(t)
	users, _ := l.cutBetweenTables()
	used := l.python(`result = [f.file.file_path for f in table("users").scan().plan_files()]`)
	for _, url := range l.Files("users") {
		if strings.HasSuffix(url, ".parquet") && !slices.Contains(used, url) {
			require.NoError(t, l.bucket().Delete(t.Context(), keyOf(url)))
		}
	}
	refuses(t, l.try(users).Err(), "their files are gone", "--adopt=users")
	assert.True(t, l.checkpoint(users.id()).Missing)
}

func TestAStaleRunCommitsToNoTable(t *testing.T) {
	l, users, orders := newLake(t), newFeed("users", "append"), newFeed("orders", "append")
	require.NoError(t, l.capture([]feed{users, orders}))
	stale := l.catalog(users, orders)
	require.NoError(t, l.capture([]feed{users, orders}, orders.records(numbered(1, 1, "o")...)))
	out := l.harness().Write(stale, append(users.records(numbered(1, 1, "a")...), shared())...)
	assert.ErrorContains(t, out.Err(), sdk.ErrCheckpointMoved.Message)
	l.load(users)
	l.has("users", "id")
	l.hasNoUnusedFiles("users")
}

func TestACrashLeavesFilesOnlyUntilTheNextCommit(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	l.load(users, numbered(1, 5, "a")...)
	strangers := []string{l.Folder("users") + "/data/other.parquet", l.Folder("users") + "/data/lighter/other.parquet"}
	for _, url := range strangers {
		require.NoError(t, l.bucket().Put(t.Context(), keyOf(url), []byte("not yet committed")))
	}
	before := l.Files("users")
	l.behindProxy().atCommit("users", refuse)
	require.Error(t, l.try(users, `{"id":1,"name":"b"}`).Err())
	require.Greater(t, len(l.Files("users")), len(before))

	l.load(users, `{"id":2,"name":"c"}`)
	l.has("users", "id,name", append(rows(3, 5, "a"), "1|a", "2|c")...)
	l.hasNoUnusedFiles("users", strangers...)
}

func TestAnAdoptedTableKeepsItsRowsColumnsAndPartitioning(t *testing.T) {
	l := newLake(t)
	l.python(`
from pyiceberg.transforms import BucketTransform
catalog.create_namespace(namespace)
schema = pa.schema([pa.field("ID", pa.int64(), nullable=False), ("name", pa.string()), ("tags", pa.list_(pa.string()))])
t = catalog.create_table((namespace, "users"), schema)
t.append(pa.table({"ID": [1, 2], "name": ["x", "x"], "tags": [["t"], ["u"]]}, schema))
t.update_spec().add_field("ID", BucketTransform(4), "id_bucket").commit()`)
	users := newFeed("users", "upsert")
	assert.EqualValues(t, 2, *l.inspect(users).Rows)
	refuses(t, l.try(newFeed("users", "upsert", idColumn, protocol.Column{Name: "tags", Type: text}).adopting()).Err(), "list<string>")
	l.load(users.adopting(), numbered(2, 9, "a")...)
	l.has("users", "ID,name", append(rows(2, 9, "a"), "1|x")...)
	assert.Equal(t, []string{"['t']"}, l.python(`result = rows("users", "tags", "ID = 1")`))
	for id := 2; id <= 9; id += 3 {
		assert.Equal(t, []string{"a"}, l.python(`result = rows("users", "name", "ID = %d")`, id), "it is in the bucket that a reader looks in")
	}
}

func TestManySmallCommitsLeaveFewFiles(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	l.config["snapshot_retention"] = "0"
	input := users.records(numbered(1, 100, "a")...)
	for id := 1; id <= 50; id++ {
		input = append(input, users.records(numbered(id, id, "b")[0], numbered(100+id, 100+id, "c")[0])...)
		input = append(input, users.end()[0])
	}
	require.NoError(t, l.harness().Write(l.catalog(users), input...).Err())
	l.has("users", "id,name", slices.Concat(rows(1, 50, "b"), rows(51, 100, "a"), rows(101, 150, "c"))...)
	assert.Len(t, l.Metadata("users").Snapshots, 1)
	assert.Less(t, len(l.Files("users")), 36, "at most 16 manifests, each with about one file")
	l.hasNoUnusedFiles("users")
}

func TestExpiryTakesOnlyOurOwnOldSnapshotsAndFiles(t *testing.T) {
	l, users := newLake(t), newFeed("users", "overwrite")
	l.load(users, numbered(1, 2, "tagged")...)
	l.python(`
t = table("users")
t.manage_snapshots().create_tag(t.current_snapshot().snapshot_id, "kept").commit()`)
	l.load(users, numbered(1, 2, "inherited")...)
	l.python(`table("users").append(pa.table({"id": [3], "name": ["theirs"]}))`)
	l.load(users, numbered(1, 2, "expired")...)
	assert.Len(t, l.Metadata("users").Snapshots, 4, "none is a day old")

	l.config["snapshot_retention"] = "0"
	for _, property := range []string{`"gc.enabled": "false"`, `"history.expire.max-snapshot-age-ms": "9223372036854775807"`} {
		before := len(l.Metadata("users").Snapshots)
		l.python(`table("users").transaction().set_properties({"gc.enabled": "true", %s}).commit_transaction()`, property)
		l.load(users, numbered(1, 2, "expired")...)
		assert.Len(t, l.Metadata("users").Snapshots, before+1, property)
	}
	l.python(`table("users").transaction().remove_properties("history.expire.max-snapshot-age-ms").commit_transaction()`)
	l.load(users, numbered(1, 2, "current")...)
	names := l.python(`
t = table("users")
result = [",".join(sorted(set(t.scan(snapshot_id=s.snapshot_id).to_arrow()["name"].to_pylist()))) for s in t.snapshots()]`)
	assert.ElementsMatch(t, []string{"tagged", "inherited,theirs", "current"}, names)
	l.hasNoUnusedFiles("users")
}

func TestUpkeepThatIsDeniedOnlyWarns(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	storage := newProxy(t, l.Settings["endpoint"].(string))
	l.config["endpoint"] = storage.URL
	storage.set(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete || r.URL.Query().Has("list-type") {
			refuse(w, r)
			return
		}
		storage.forward.ServeHTTP(w, r)
	})
	l.stage(newFeed("users", "overwrite"), numbered(1, 2, "a")).publish()
	out := l.load(users, numbered(2, 3, "b")...)
	assert.Contains(t, fmt.Sprint(out.Notices(protocol.NoticeWarning)), "could not remove")
	l.has("users", "id,name", "1|a", "2|b", "3|b")
}

//go:embed testdata/add_deletes.py
var addDeletes string

func TestAnotherEnginesPositionDeletesStayApplied(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	l.load(users, numbered(1, 3, "a")...)
	l.load(users, numbered(4, 6, "a")...)
	l.PyIceberg("by_equality = False\n" + addDeletes)
	assert.Len(t, l.readBack(users).Records("users"), 4)

	l.load(users, `{"id":1,"name":"b"}`, deleted(2), deleted(3), `{"id":4} {"lighter_unchanged":["name"]}`)
	l.has("users", "id,name", "1|b", "4|NULL", "5|a", "6|a")
	assert.Len(t, l.readBack(users).Records("users"), 4)
}

func TestAnotherEnginesEqualityDeletesAreNeverUndone(t *testing.T) {
	l, users := newLake(t), newFeed("users", "upsert")
	l.load(users, numbered(1, 4, "a")...)
	l.PyIceberg("by_equality = True\n" + addDeletes)
	l.load(users, numbered(2, 3, "b")...) // which would have the file compacted
	assert.ElementsMatch(t, []string{"2|b", "3|b", "4|a"}, l.ClickHouse("users", "SELECT id, name FROM TABLE"))
	refuses(t, l.try(users, `{"id":1} {"lighter_unchanged":["name"]}`).Err(), "equality deletes", "compact")

	l.load(newFeed("users", "overwrite"), numbered(1, 1, "c")...)
	l.has("users", "id,name", "1|c")
}

func TestWorkersThatCommitTogetherKeepEveryCheckpoint(t *testing.T) {
	l := newLake(t)
	feeds := make([]feed, 4)
	for i := range feeds {
		feeds[i] = newFeed(fmt.Sprint("users", i), "append")
	}
	catalog := l.catalog(feeds...)
	var workers sync.WaitGroup
	for i, f := range feeds {
		own := &protocol.ConfiguredCatalog{Lighter: catalog.Lighter, Streams: catalog.Streams[i : i+1]}
		workers.Go(func() { assert.NoError(t, l.harness().Write(own, f.end()...).Err()) })
	}
	workers.Wait()
	for _, f := range feeds {
		assert.EqualValues(t, 1, l.checkpoint(f.id()).Seq)
	}
}
