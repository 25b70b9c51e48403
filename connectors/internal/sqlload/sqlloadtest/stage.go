package sqlloadtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// stagedModes are those in which a stream can be loaded in splits.
var stagedModes = []string{"overwrite", "refresh", "full-append"}

// moved requires the error that makes a runner open the stage again.
func (db *DB) moved(err error) {
	db.t.Helper()
	require.ErrorContains(db.t, err, sdk.ErrStageMoved.Message)
	require.Equal(db.t, protocol.TransientError, protocol.AsFailure(err).Kind)
}

// shape returns the table's columns with their types, and its indexes, without any name that is random.
func (db *DB) shape(table string) []string {
	columns := pick(db,
		`SELECT attname, format_type(atttypid, atttypmod), attnotnull FROM pg_attribute
			WHERE attrelid = '"%s"'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
		`SELECT name, type, "notnull", pk FROM pragma_table_info('%s')`,
		`SELECT column_name, column_type, is_nullable, collation_name FROM information_schema.columns
			WHERE table_schema = database() AND table_name = '%s' ORDER BY ordinal_position`)
	indexes := pick(db,
		`SELECT indisprimary, indisunique, pg_get_indexdef(indexrelid, 1, true) FROM pg_index WHERE indrelid = '"%s"'::regclass ORDER BY 1, 2, 3`,
		`SELECT i."unique", i.origin, c.name FROM pragma_index_list('%s') AS i, pragma_index_info(i.name) AS c ORDER BY 1, 2, 3`,
		`SELECT index_name = 'PRIMARY', non_unique, column_name FROM information_schema.statistics
			WHERE table_schema = database() AND table_name = '%s' ORDER BY 1, 2, 3`)
	return slices.Concat(db.Rows(fmt.Sprintf(columns, table)), db.Rows(fmt.Sprintf(indexes, table)))
}

// loadBothWays loads the same records whole into one table and in splits into another, which must then be alike.
func (db *DB) loadBothWays(name, mode string, columns []string, splits ...[]string) {
	db.t.Helper()
	whole, split := newStream("whole_"+name, mode, columns...), newStream("split_"+name, mode, columns...)
	wholeOut := db.load(whole, slices.Concat(splits...)...)
	var inputs []string
	for _, records := range splits {
		inputs = append(inputs, split.rows(records...))
	}
	st := db.staged(split, inputs...)
	splitOut := st.publish()

	assert.Equal(db.t, db.shape("whole_"+name), db.shape("split_"+name), name)
	db.has(`SELECT * FROM "split_`+name+`"`, db.Rows(`SELECT * FROM "whole_`+name+`"`)...)
	for _, kind := range []protocol.NoticeKind{protocol.NoticeWarning, protocol.NoticeSchemaChange} {
		assert.Equal(db.t, strings.ReplaceAll(messages(wholeOut, kind), "whole_", "split_"), messages(splitOut, kind), name)
	}
	var splitFlagged int64
	for _, s := range st.Splits {
		splitFlagged += s.Flagged
	}
	assert.Equal(db.t, flagged(wholeOut), splitFlagged, name)
	db.hasNoStage()
}

var stagedResultTests = map[string]func(*testing.T, *DB){
	"SplitsGiveTheTableOfAWholeLoad": func(_ *testing.T, db *DB) {
		first := []string{"id:integer*", "gone:string", "n:integer"}
		later := []string{"added:boolean", "id:integer*", "n:string"}
		for _, mode := range stagedModes {
			db.loadBothWays(mode, mode, first, []string{`{"id":2,"gone":"a","n":"unfit"}`}, nil, []string{`{"id":1,"n":1}`, `{"id":3}`})
			db.loadBothWays(mode, mode, first, []string{`{"id":4,"gone":"b"}`}, []string{`{"id":1,"n":2}`})
			db.loadBothWays(mode, mode, later, []string{`{"id":1,"added":true}`}, []string{`{"id":5,"n":"text"}`})
			db.loadBothWays(mode, mode, later, nil)
		}
	},
}

var stageTests = map[string]func(*testing.T, *DB){
	"SplitsWhoseRowsDoNotFitTheKey": func(_ *testing.T, db *DB) {
		columns := []string{"id:integer*", "name:string"}
		good := []string{`{"id":1,"name":"a"}`, `{"id":2,"name":"b"}`}
		for _, mode := range []string{"overwrite", "refresh"} {
			for _, last := range []string{`{"name":"null"}`, `{"id":3}`, `{"id":"unfit"}`, `{"id":2,"name":"b"}`, `{"id":4}`} {
				db.loadBothWays(mode, mode, columns, good, []string{`{"id":9}`, last})
			}
			db.loadBothWays(mode+"_text", mode, []string{"id:string*", "name:string"}, good, []string{`{"id":"` + strings.Repeat("long", 1000) + `"}`})
		}
	},

	"SplitsWithDeletedRows": func(_ *testing.T, db *DB) {
		columns := []string{"id:integer*", protocol.FieldCDCDeletedAt + ":timestamptz"}
		for _, deletes := range []string{"hard", "soft"} {
			db.with("deletes", deletes).loadBothWays(deletes, "refresh", columns, []string{`{"id":1}`}, []string{`{"id":2,` + deleted + `}`, `{"id":3}`})
		}
	},

	"SplitsKeepWhatAUserAdded": func(_ *testing.T, db *DB) {
		columns := []string{"id:integer*", "n:integer"}
		for _, mode := range []string{"overwrite", "refresh"} {
			db.loadBothWays(mode, mode, columns, []string{`{"id":1,"n":1}`, `{"id":2,"n":2}`})
			for _, table := range []string{"whole_" + mode, "split_" + mode} {
				db.Must(fmt.Sprintf("CREATE VIEW view_%s AS SELECT id, n FROM %[1]s", table))
			}
			db.loadBothWays(mode, mode, columns, []string{`{"id":1,"n":1}`}, []string{`{"id":3,"n":3}`})
			db.has("SELECT * FROM view_split_"+mode, "1|1", "3|3")
			for _, table := range []string{"whole_" + mode, "split_" + mode} {
				db.Must(fmt.Sprintf("CREATE INDEX index_%s ON %[1]s (n)", table))
			}
			db.loadBothWays(mode, mode, columns, []string{`{"id":1,"n":4}`}, []string{`{"n":5}`})
			db.has("SELECT * FROM view_split_"+mode, "1|4", "NULL|5")
		}
	},

	"IndexAddedDuringSplitsIsKept": func(t *testing.T, db *DB) {
		s := newStream("t", "overwrite", "id:integer*", "n:integer")
		db.load(s, `{"id":1}`)
		st := db.staged(s, s.rows(`{"id":2}`))
		db.Must("CREATE INDEX theirs ON t (n)")
		before := db.shape("t")
		st.publish()
		assert.Equal(t, before, db.shape("t"))
		db.has("SELECT id FROM t", "2")
	},

	"LargeStageIsSwappedIn": func(t *testing.T, db *DB) {
		s := users("overwrite")
		db.load(s, `{"id":0,"name":"old"}`)
		before := db.shape("users")
		st := db.staged(s, s.numbered(1, 3000, "new"), s.numbered(3001, 6000, "new"))
		db.has(allUsers, "0|old")
		st.publish()
		db.has(countUsers, "new|6000")
		assert.Equal(t, before, db.shape("users"))
		db.load(s, `{"id":1,"name":"still ours"}`)
	},

	"WorkersFillAStageTogether": func(t *testing.T, db *DB) {
		for _, mode := range stagedModes {
			s := newStream(mode, mode, "id:integer*", "name:string")
			st := db.with("batch_bytes", 500).staged(s)
			written := make([][]protocol.Split, 3)
			var running sync.WaitGroup
			for worker := range written {
				var input string
				for id := worker + 1; id <= 9; id += len(written) {
					input += st.whole(id, s.numbered(100*id, 100*id+99, "x"))
				}
				running.Go(func() {
					var err error
					written[worker], err = db.writeSplits(strings.NewReader(input))
					assert.NoError(t, err)
				})
			}
			running.Wait()
			st.with(slices.Concat(written...)...).publish()
			db.has(`SELECT count(*), count(DISTINCT id) FROM "`+mode+`"`, "900|900")
		}
	},

	"PublishCommitsItsCheckpoint": func(t *testing.T, db *DB) {
		for _, mode := range stagedModes {
			s := newStream(mode, mode, "id:integer*", "name:string")
			for seq := range int64(2) {
				st := db.staged(s.held(seq), s.numbered(1, 2, "first"))
				st.publish()
				db.moved(st.try(protocol.CommandPublish).Err())
				stale := db.staged(s.held(seq), s.numbered(1, 2, "second"))
				db.refused(stale.try(protocol.CommandPublish), "another run")
				db.has(`SELECT DISTINCT name FROM "`+mode+`"`, "first")
			}
		}
		checkpoints := db.checkpoints()
		require.Len(t, checkpoints, len(stagedModes))
		for _, c := range checkpoints {
			assert.False(t, c.Missing, c.Stream)
			assert.EqualValues(t, 2, c.Seq)
			assert.Contains(t, string(c.Body), `{"at":9}`)
		}
	},

	"StageRespectsOwnership": func(_ *testing.T, db *DB) {
		s := users("overwrite")
		st := db.staged(s, s.numbered(1, 2, "ours"))
		db.Must("CREATE TABLE users (id bigint, name text)")
		db.Must("INSERT INTO users VALUES (1, 'theirs')")
		db.refused(st.try(protocol.CommandPublish), "--adopt")
		db.refused(st.try(protocol.CommandOpenStage), "--adopt")
		db.has(allUsers, "1|theirs")

		adopted := db.newStage(adopting(s)).open()
		adopted.with(adopted.add(1, s.numbered(1, 1, "ours"))).publish()
		db.has(allUsers, "1|ours")
		db.load(s)
		db.hasNoStage()
	},

	"StageKeepsOnlyTheSplitsThatAreAskedFor": func(t *testing.T, db *DB) {
		assert.Empty(t, db.stages("main"))
		assert.Empty(t, db.tables(), "looking writes nothing")
		for _, mode := range stagedModes {
			s := newStream(mode, mode, "id:integer*", "name:string")
			st := db.unbatched().staged(s, s.numbered(1, 2, "kept"), s.numbered(3, 4, "old"), s.numbered(5, 6, "old"), s.numbered(1, 1, "old"))
			_, err := db.writeSplits(strings.NewReader(st.start(5) + s.numbered(7, 9, "cut")))
			require.Error(t, err)
			assert.Equal(t, []protocol.Stage{st.Stage}, db.stages("main"))
			assert.Empty(t, db.stages("other"))

			kept, changed, shifted := st.Splits[0], st.Splits[1], st.Splits[2]
			changed.Version = "v2"
			shifted.Range = []byte(`{"part":0}`)
			next := st.with(kept, changed, shifted).open()
			require.Equal(t, []protocol.Split{kept}, next.Splits)
			next.with(kept, next.add(2, s.numbered(3, 7, "new"))).publish()
			db.has(`SELECT name, count(*) FROM "`+mode+`" GROUP BY name`, "kept|2", "new|5")
			assert.Equal(t, mode != "full-append", slices.Equal([]string{"id"}, db.primaryKey(mode)))
		}
	},

	"SplitThatWasCutLeavesNoRow": func(t *testing.T, db *DB) {
		s := users("overwrite")
		st := db.unbatched().staged(s)
		for _, id := range []int{1, 2} {
			_, err := db.writeSplits(strings.NewReader(st.start(id) + s.numbered(10*id, 10*id+3, "cut")))
			require.Error(t, err)
		}
		st.with(st.add(1, s.numbered(10, 11, "whole"))).publish()
		db.has(countUsers, "whole|2")
	},

	"EarlierRoundAddsNothing": func(_ *testing.T, db *DB) {
		s := users("overwrite")
		for _, rest := range []string{splitEnd(3), s.numbered(6, 7, "late") + splitEnd(5)} {
			st := db.unbatched().staged(s, s.numbered(1, 2, "kept"))
			var next stage
			db.moved(db.duringSplit(st.start(2)+s.numbered(3, 5, "late"), func() {
				next = st.open()
				next.Splits = append(next.Splits, next.add(2, s.numbered(3, 5, "new")))
			}, rest))
			_, err := db.writeSplits(strings.NewReader(st.whole(3, s.numbered(8, 8, "late"))))
			db.moved(err)
			db.moved(st.with(next.Splits...).try(protocol.CommandPublish).Err())
			next.publish()
			db.has(countUsers, "kept|2", "new|3")
		}
	},

	"WorkerThatOutlivesThePublishAddsNothing": func(_ *testing.T, db *DB) {
		s := users("overwrite")
		st := db.unbatched().staged(s, s.numbered(1, 2, "kept"))
		db.moved(db.duringSplit(st.start(2)+s.numbered(3, 5, "late"), func() { st.publish() }, s.numbered(6, 7, "late")+splitEnd(5)))
		db.has(countUsers, "kept|2")
		db.hasNoStage()
	},

	"PublishNeedsExactlyTheStagedSplits": func(t *testing.T, db *DB) {
		s := users("overwrite")
		st := db.staged(s, s.numbered(1, 2, "x"), s.numbered(3, 4, "x"))
		a, b := st.Splits[0], st.Splits[1]
		_, err := db.writeSplits(strings.NewReader(st.whole(2, s.numbered(5, 6, "again"))))
		db.moved(err)
		for _, wrong := range [][]protocol.Split{nil, {a}, {a, a}, {a, b, {ID: 3}}, {a, {ID: 2, Range: b.Range, Version: "v2"}}} {
			db.moved(st.with(wrong...).try(protocol.CommandPublish).Err())
		}
		assert.NotContains(t, db.tables(), "users")
		st.publish()
		db.has(countUsers, "x|4")
	},

	"DamagedStageIsNeitherPublishedNorKept": func(t *testing.T, db *DB) {
		s := users("overwrite")
		db.load(s, `{"id":0,"name":"old"}`)
		for _, damage := range []string{
			"DELETE FROM {stage}", "DELETE FROM {stage} WHERE id = 3", "DROP TABLE {stage}", "ALTER TABLE {stage} DROP COLUMN name",
			"INSERT INTO {stage} (id) VALUES (9)", "DROP TABLE _lighter_splits",
		} {
			st := db.staged(s, s.numbered(1, 2, "x"), s.numbered(3, 4, "x"))
			db.Must(strings.ReplaceAll(damage, "{stage}", db.stageTables()[0]))
			err := st.try(protocol.CommandPublish).Err()
			require.Error(t, err, damage)
			assert.Equal(t, protocol.TransientError, protocol.AsFailure(err).Kind, damage)
			assert.Empty(t, st.open().Splits, damage)
			db.has("SELECT id FROM " + db.stageTables()[0])
			db.has(allUsers, "0|old")
		}
	},

	"StageThatRefusesADeleteIsNotKept": func(t *testing.T, db *DB) {
		s := users("overwrite")
		st := db.staged(s, s.numbered(1, 2, "x"), s.numbered(3, 4, "x"))
		db.Must(fmt.Sprintf(pick(db,
			"CREATE PUBLICATION theirs FOR TABLE %s", // which needs a key
			"CREATE TRIGGER theirs BEFORE DELETE ON %s BEGIN SELECT raise(ABORT, 'no'); END",
			"CREATE TRIGGER theirs BEFORE DELETE ON %s FOR EACH ROW SIGNAL SQLSTATE '45000'"), db.stageTables()[0]))
		assert.Empty(t, st.with(st.Splits[0]).open().Splits)
	},

	"StageThatIsDroppedDuringASplitIsATransientError": func(_ *testing.T, db *DB) {
		s := users("overwrite")
		st := db.staged(s)
		db.moved(db.duringSplit(st.start(1), func() { db.Must("DROP TABLE " + db.stageTables()[0]) }, s.numbered(1, 2, "x")+splitEnd(2)))
	},

	"StageOfAnotherFormIsNotKept": func(t *testing.T, db *DB) {
		s := users("overwrite")
		for name, change := range map[string]func(*stage){
			"signature": func(st *stage) { st.Signature = "other" },
			"type":      func(st *stage) { st.catalog = catalog(newStream("users", "overwrite", "id:integer*", "name:integer")) },
			"column":    func(st *stage) { st.catalog = catalog(newStream("users", "overwrite", "id:integer*")) },
			"key":       func(st *stage) { st.catalog = catalog(newStream("users", "overwrite", "id:integer", "name:string*")) },
			"strict":    func(st *stage) { st.db = db.with("strict", true) },
		} {
			st := db.staged(s, s.numbered(1, 2, "x"))
			change(&st)
			assert.Empty(t, st.open().Splits, name)
		}
	},

	"DropStageEndsItsRound": func(t *testing.T, db *DB) {
		s := users("overwrite")
		require.NoError(t, db.newStage(catalog(s)).try(protocol.CommandDropStage).Err())
		st := db.staged(s, s.numbered(1, 2, "x"))
		require.NoError(t, st.try(protocol.CommandDropStage).Err())
		db.hasNoStage()
		_, err := db.writeSplits(strings.NewReader(st.whole(2, s.numbered(3, 4, "x"))))
		db.moved(err)
	},

	"AbandonedStagesExpire": func(t *testing.T, db *DB) {
		s, other := users("overwrite"), newStream("other", "overwrite", "id:integer")
		age := func(table string, by time.Duration) {
			db.Must(fmt.Sprintf("UPDATE %s SET written = written - %d", table, int(by.Seconds())))
		}
		for _, load := range []func(){func() { db.load(other) }, func() { db.staged(other).publish() }} {
			abandoned := catalog(s)
			abandoned.Lighter.Connection = "abandoned"
			db.newStage(abandoned).open().add(1, s.numbered(1, 2, "x"))
			age("_lighter_stages", 2*sdk.StageLifetime)
			age("_lighter_splits", sdk.StageLifetime-time.Hour)
			load()
			assert.Len(t, db.stages("abandoned"), 1)
			age("_lighter_splits", 2*time.Hour)
			load()
			db.hasNoStage()
		}
	},

	"StageWhoseRecordIsGoneIsDropped": func(t *testing.T, db *DB) {
		s, other := users("overwrite"), newStream("other", "overwrite", "id:integer")
		const ofAnotherLedger = "_lighter_stage_012345670123456789abcdef"
		db.Must("CREATE TABLE " + ofAnotherLedger + " (id bigint)")
		for _, loss := range []string{"DROP TABLE _lighter_stages", "DELETE FROM _lighter_stages"} {
			db.staged(s, s.numbered(1, 2, "x"))
			recorded := db.stageTables()
			db.staged(other).publish()
			assert.Equal(t, recorded, db.stageTables())
			db.Must(loss)
			db.staged(other).publish()
			assert.Equal(t, []string{ofAnotherLedger}, db.stageTables(), loss)
		}
	},

	"SplitsWithKeysInAnyOrderAreRemovedAlone": func(t *testing.T, db *DB) {
		keys := []int64{math.MaxInt64, math.MinInt64}
		for _, n := range rand.New(rand.NewPCG(1, 1)).Perm(15000) {
			keys = append(keys, int64(n-100))
		}
		for name, columns := range map[string][]string{
			"integer": {"name:string", "empty:string", "id:integer*"},
			"text":    {"name:string", "empty:string", "id:string*"},
			"pair":    {"name:string*", "empty:string", "id:integer*"},
			"none":    {"name:string", "empty:string", "id:integer"},
		} {
			s := newStream(name, "overwrite", columns...)
			var inputs, want []string
			for i, some := range [][]int64{keys[:5000], keys[5000:10000], keys[10000:]} {
				var records []string
				for _, key := range some {
					records = append(records, fmt.Sprintf(`{"name":"split %d","id":%d}`, i, key))
					if i != 1 {
						want = append(want, fmt.Sprintf("split %d|%d", i, key))
					}
				}
				inputs = append(inputs, s.rows(records...))
			}
			st := db.staged(s, inputs...)
			next := st.with(st.Splits[0], st.Splits[2]).open()
			require.Len(t, next.Splits, 2, name)
			next.publish()
			got := db.Rows(`SELECT name, id FROM "` + name + `"`)
			require.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)), name)
		}
	},

	"StageRecordsOfVersion1Open": func(t *testing.T, db *DB) {
		db.staged(users("overwrite")).publish()
		db.Must(`INSERT INTO _lighter_stages (id, version, written, round, body) VALUES ('s', 1, 4102444800, 'R',
			'{"connection":"main","stream":{"name":"t","namespace":"shop"},"signature":"settings","form":"f","mark":"012345670123456789abcdef"}')`)
		db.Must(`INSERT INTO _lighter_splits (stage, split, version, written, writer, body) VALUES
			('s', 1, 1, 4102444800, 'w', '{"range":"WzEsMl0=","version":"v1","rows":3,"flagged":1,"stored":2}'), ('s', 2, 1, 4102444800, 'w', '')`)
		assert.Equal(t, []protocol.Stage{{
			Stream: protocol.StreamID{Namespace: "shop", Name: "t"}, Signature: "settings", Round: "R",
			Splits: []protocol.Split{{ID: 1, Range: []byte("[1,2]"), Version: "v1", Rows: 3, Flagged: 1}},
		}}, db.stages("main"))

		db.Must("UPDATE _lighter_stages SET version = 2")
		db.refused(db.newStage(catalog(users("overwrite"))).try(protocol.CommandStages), "version 2", "upgrade")
	},
}
