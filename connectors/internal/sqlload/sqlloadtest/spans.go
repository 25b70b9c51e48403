package sqlloadtest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

// spanTests are those of mode history.
var spanTests = map[string]func(*testing.T, *DB){
	"HistoryOfALogHasItsCommitTimes": func(_ *testing.T, db *DB) {
		s := logged("logged-history")
		db.load(s, changedAt(1, `"id":1,"v":"a"`), changedAt(2, `"id":1,"v":"a"`), changedAt(3, `"id":1,"v":"b"`), deletedAt(3, 7))
		db.load(s, changedAt(4, `"id":1,"v":"b"`), deletedAt(5, 1), changedAt(5, `"id":2,"v":"b"`), changedAt(7, `"id":1,"v":"b"`))
		db.hasVersions("v", "1|a|closed", "1|b|closed", "1|b|current", "2|b|current")
		for n, want := range [][]string{0: nil, 1: {"1|a"}, 2: {"1|a"}, 3: {"1|b"}, 4: {"1|b"}, 5: {"2|b"}, 6: {"2|b"}, 7: {"1|b", "2|b"}} {
			db.has("SELECT id, v FROM t"+db.asOf(second(n)), want...)
		}
	},

	"HistoryKeepsTheOrderOfOneSecondAndOfAClockThatGoesBack": func(_ *testing.T, db *DB) {
		s := logged("logged-history")
		db.load(s, changedAt(9, `"id":1,"v":"a"`), changedAt(9, `"id":1,"v":"b"`), changedAt(2, `"id":1,"v":"c"`), changedAt(3, `"id":2,"v":"x"`))
		db.load(s, changedAt(9, `"id":1,"v":"d"`), deletedAt(1, 1))
		db.load(s, changedAt(1, `"id":1,"v":"e"`))
		db.hasVersions("v", "1|a|closed", "1|b|closed", "1|c|closed", "1|d|closed", "1|e|current", "2|x|current")
		db.has("SELECT v FROM t"+db.asOf(second(3)), "x")
		db.has("SELECT v FROM t"+db.asOf(second(9).Add(2*time.Microsecond)), "c", "x")
	},

	"HistoryStartsNoVersionAtACommitTimeInTheFuture": func(_ *testing.T, db *DB) {
		const century = 100 * 365 * 24 * 60 * 60
		db.load(logged("logged-history"), changedAt(1, `"id":1,"v":"a"`), changedAt(century, `"id":1,"v":"b"`))
		db.has("SELECT v FROM t"+db.asOf(time.Now().UTC()), "b")
	},

	"HistoryIsClosedByATruncateButNotByACopy": func(_ *testing.T, db *DB) {
		s := logged("logged-history")
		db.load(s, changedAt(1, `"id":1,"v":"a"`), changedAt(1, `"id":2,"v":"a"`), changedAt(1, `"id":3,"v":"a"`))
		db.load(s, truncatedAt(2), changedAt(2, `"id":1,"v":"a"`)+copied, changedAt(2, `"id":2,"v":"b"`)+copied)
		db.hasVersions("v", "1|a|current", "2|a|closed", "2|b|current", "3|a|closed")
		db.load(s, truncatedAt(3), changedAt(5, `"id":1,"v":"a"`))
		db.has("SELECT id FROM t" + db.asOf(second(4)))
		db.has("SELECT id FROM t"+isCurrent, "1")
	},

	"HistoryOfALogWithNoTimesGainsOnlyChangesFromANewSnapshot": func(_ *testing.T, db *DB) {
		s := newStream("t", "logged-history", "id:integer*", "v:string", "_sdc_lsn:integer", "_ab_cdc_deleted_at:timestamptz")
		db.load(s, `{"id":1,"v":"a","_sdc_lsn":1}`, `{"id":2,"v":"a","_sdc_lsn":1}`, `{"id":3,"v":"a","_sdc_lsn":1}`)
		truncate := fmt.Sprintf(`{"_ab_cdc_deleted_at":%q} meta {"lighter_truncate":true}`, time.Now().UTC().Format(time.RFC3339Nano))
		db.load(s, truncate, `{"id":1,"v":"a","_sdc_lsn":2}`, `{"id":2,"v":"b","_sdc_lsn":2}`)
		db.hasVersions("v", "1|a|current", "2|a|closed", "2|b|current", "3|a|closed")
	},

	"Q8HistoryCarriesUnchangedValuesOn": func(_ *testing.T, db *DB) {
		s := logged("logged-history", "big:string")
		db.load(s, changedAt(1, `"id":1,"v":"a","big":"stored"`))
		db.load(s, changedAt(2, `"id":1,"v":"a"`)+unchanged, changedAt(3, `"id":1,"v":"b"`)+unchanged,
			changedAt(4, `"id":1,"v":"b","big":"new"`), changedAt(5, `"id":1,"v":"c"`)+unchanged)
		db.hasVersions("v, big", "1|a|stored|closed", "1|b|stored|closed", "1|b|new|closed", "1|c|new|current")
		db.has("SELECT id FROM t WHERE _lighter_meta IS NOT NULL")
	},

	"Q8HistoryCarriesUnchangedValuesToAnotherKey": func(_ *testing.T, db *DB) {
		s := logged("logged-history", "big:string")
		db.load(s, changedAt(1, `"id":1,"v":"a","big":"one"`), changedAt(1, `"id":2,"v":"a","big":"two"`))
		db.load(s, deletedAt(2, 1)+moved, changedAt(2, `"id":3,"v":"a"`)+moved, deletedAt(3, 2)+moved, changedAt(3, `"id":1,"v":"a"`)+moved,
			changedAt(4, `"id":3,"v":"b"`)+unchanged, deletedAt(5, 3)+moved, changedAt(5, `"id":2,"v":"b"`)+moved)
		db.hasVersions("v, big", "1|a|one|closed", "1|a|two|current", "2|a|two|closed", "2|b|one|current", "3|a|one|closed", "3|b|one|closed")
		db.has("SELECT id FROM t WHERE _lighter_meta IS NOT NULL")
	},

	"Q8HistoryFlagsAnUnchangedValueThatNoVersionHas": func(_ *testing.T, db *DB) {
		s := logged("logged-history", "big:string")
		db.load(s, changedAt(1, `"id":1,"v":"a"`)+unchanged, deletedAt(2, 2)+moved, changedAt(2, `"id":3,"v":"a"`)+moved)
		db.load(s, changedAt(3, `"id":1,"v":"b"`)+unchanged, changedAt(4, `"id":1,"v":"b","big":"known"`)+copied)
		db.has("SELECT id, v, big FROM t WHERE concat(_lighter_meta, '') LIKE '%SOURCE_RETRIEVAL_ERROR%' ORDER BY 1, 2", "1|a|NULL", "1|b|NULL", "3|a|NULL")
		db.has("SELECT big FROM t"+isCurrent+" AND _lighter_meta IS NULL", "known")
	},

	"HistoryByACursorIsDatedByItWhereItCan": func(_ *testing.T, db *DB) {
		s, start := byCursor("history"), time.Now().UTC()
		const future = `{"id":3,"v":"future","at":"2150-01-01T00:00:00Z"}`
		db.load(s, rowAt(1, 1, "a"), rowAt(1, 2, "a"), future, `{"id":4,"v":"undated"}`)
		db.load(s, rowAt(1, 1, "a"), rowAt(5, 1, "b"), rowAt(1, 2, "unmoved"), future)
		db.load(s, rowAt(1, 1, "a"), rowAt(5, 1, "b"), `{"id":4} meta {"lighter_remove":true}`)
		db.hasVersions("v", "1|a|closed", "1|b|current", "2|a|closed", "2|unmoved|current", "3|future|current", "4|undated|closed")
		db.has("SELECT id, v FROM t"+db.asOf(second(4)), "1|a", "2|a")
		db.has("SELECT id, v FROM t"+db.asOf(start), "1|b", "2|a")
		db.has("SELECT v FROM t"+db.asOf(time.Now().UTC()), "b", "unmoved", "future")
	},

	"HistoryComparesFullReads": func(t *testing.T, db *DB) {
		s := compared("v:string")
		db.load(s, `{"id":1,"v":"a"}`, `{"id":2}`, `{"id":3,"v":"a"}`, `{"id":4,"v":"a"}`, `{"id":5,"v":"a"}`, `{"id":null,"v":"a"}`, `{"id":6}`)
		for range 2 {
			db.load(s, `{"id":1,"v":"a"}`, `{"id":2}`, `{"id":3,"v":"A"}`, `{"id":4,"v":"a "}`, `{"id":null,"v":"a"}`, `{"id":6,"v":""}`)
		}
		want := []string{
			"NULL|a|current", "1|a|current", "2|NULL|current", "3|a|closed", "3|A|current", "4|a|closed", "4|a |current", "5|a|closed", "6|NULL|closed", "6||current",
		}
		db.hasVersions("v", want...)

		require.Error(t, db.unbatched().try(catalog(s), s.rows(`{"id":1,"v":"cut"}`, `{"id":2}`), s.state(1)).Err())
		db.try(catalog(s), s.rows(`{"id":1,"v":"failed"}`), s.failed())
		db.hasVersions("v", want...)

		db.load(s)
		db.has("SELECT id FROM t" + isCurrent)
		db.load(s, `{"id":1,"v":"a"}`)
		db.has("SELECT count(*) FROM t WHERE id = 1", "2")
		db.hasSoundSpans()
	},

	"HistoryIsLoadedInSplits": func(_ *testing.T, db *DB) {
		s := compared("name:string")
		db.staged(s, s.numbered(1, 2, "a"), s.numbered(3, 3, "a")).publish()
		st := db.staged(s, s.numbered(1, 1, "a"), s.numbered(2, 2, "b"))
		db.has("SELECT id FROM t"+isCurrent, "1", "2", "3")
		st.publish()
		db.hasVersions("name", "1|a|current", "2|a|closed", "2|b|current", "3|a|closed")
		for range 2 {
			first := byCursor("history").replacing()
			db.staged(first, first.rows(rowAt(1, 1, "x")), first.rows(rowAt(3, 2, "y"))).publish()
			db.has("SELECT id FROM t"+db.asOf(second(2)), "1")
			db.load(byCursor("history"), rowAt(4, 1, "z"))
			db.hasVersions("v", "1|x|closed", "1|z|current", "2|y|current")
			db.Must("DROP TABLE t")
		}
		db.hasNoStage()
	},

	"HistoryComparesFlaggedValuesAndKeysByTheirOriginals": func(_ *testing.T, db *DB) {
		s := compared("n:integer")
		for _, n := range []string{`"n/a"`, `"n/a"`, `"none"`, `null`} {
			db.load(s, `{"id":1,"n":`+n+`}`, `{"id":"x","n":1}`, `{"id":"y","n":2}`)
		}
		db.has("SELECT id, count(*), count(_lighter_valid_to) FROM t GROUP BY id", "1|3|2", "NULL|2|0")
	},

	"HistoryComparesNumbersAndJSONByWhatTheyMean": func(_ *testing.T, db *DB) {
		s := compared("f:float", "d:decimal", "j:json")
		db.load(s, `{"id":1,"f":"NaN","d":"NaN"}`, `{"id":2,"f":-0.0,"d":1.50}`, `{"id":3,"j":{"a":[1,"x"],"b":null}}`,
			`{"id":4,"j":{"n":12345678901234567890123}}`, `{"id":5,"j":[1,2]}`, `{"id":6,"f":"NaN"}`, `{"id":7,"f":0.1,"d":0.1000000000000000000001}`)
		for range 2 {
			db.load(s, `{"id":1,"f":"NaN","d":"NaN"}`, `{"id":2,"f":0,"d":1.5}`, `{"id":3,"j":{"b": null, "a": [1.0, "\u0078"]}}`,
				`{"id":4,"j":{"n":12345678901234567890124}}`, `{"id":5,"j":[2,1]}`, `{"id":6}`, `{"id":7,"f":0.1,"d":0.1000000000000000000002}`)
		}
		db.has("SELECT id FROM t WHERE _lighter_valid_to IS NOT NULL", "4", "5", "6", "7")
		db.has("SELECT count(*) FROM t"+isCurrent, "7")

		for _, format := range []string{`{"id":%d,"j":{"a":1,"b":2}}`, `{"id":%d,"j":{"b":2,"a":1}}`} {
			var records []string
			for id := 100; id < 350; id++ {
				records = append(records, fmt.Sprintf(format, id))
			}
			db.load(s, records...)
		}
		db.has("SELECT count(*) FROM t WHERE id >= 100", "250")
	},

	"G3HistoryIsKeptOrErasedByAReload": func(_ *testing.T, db *DB) {
		s := byCursor("history")
		db.load(s, rowAt(1, 1, "a"), rowAt(1, 2, "a"))
		db.load(s.reloaded().options(func(o *protocol.StreamOptions) { o.Backfill = true }), rowAt(2, 1, "b"))
		db.has("SELECT id FROM t"+isCurrent, "1", "2")
		db.load(s.reloaded(), rowAt(2, 1, "b"))
		db.hasVersions("v", "1|a|closed", "1|b|current", "2|a|closed")
		db.load(s.replacing(), rowAt(2, 1, "b"))
		db.load(s, rowAt(3, 1, "c"))
		db.hasVersions("v", "1|b|closed", "1|c|current")
	},

	"HistoryStartsFromAnUpsertAndEndsOnlyByAReload": func(t *testing.T, db *DB) {
		db = db.with("deletes", "soft")
		upsert, s := logged("upsert"), logged("logged-history")
		db.load(upsert, changedAt(1, `"id":1,"v":"a"`), changedAt(1, `"id":2,"v":"a"`), deletedAt(2, 2))
		require.Error(t, db.try(catalog(s), s.rows(changedAt(3, `"id":1,"v":"cut"`))).Err())
		db.load(upsert, changedAt(3, `"id":3,"v":"a"`))
		db.load(s, changedAt(5, `"id":1,"v":"b"`), deletedAt(5, 3))
		db.hasVersions("v", "1|a|closed", "1|b|current", "2|a|closed", "3|a|closed")
		db.has("SELECT id FROM t"+db.asOf(second(4)), "1", "3")

		for _, mode := range []string{"upsert", "append", "full-append"} {
			db.refused(db.try(catalog(logged(mode))), "history", "--discard-history")
		}
		db.load(logged("refresh"), changedAt(6, `"id":1,"v":"c"`))
		db.load(s, changedAt(7, `"id":1,"v":"d"`))
		db.hasVersions("v", "1|c|closed", "1|d|current")
		db.load(logged("refresh"), changedAt(7, `"id":1,"v":"d"`))
		db.load(upsert, changedAt(8, `"id":1,"v":"e"`))
		db.has("SELECT v FROM t", "e")
	},

	"HistoryAdoptsOnlyATableWithRoomForIt": func(_ *testing.T, db *DB) {
		s := compared("v:string")
		db.Must("CREATE TABLE t (id bigint PRIMARY KEY, v text)")
		db.refused(db.try(adopting(s)), "unique key")
		db.Must("DROP TABLE t")

		db.Must("CREATE TABLE t (id bigint, v " + pick(db, "text", "TEXT COLLATE NOCASE", "varchar(9) COLLATE utf8mb4_general_ci") + ")")
		db.Must("INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a'), (3, 'twice')")
		db.refused(db.try(adopting(s)), "1 row beyond the first")
		db.Must("DELETE FROM t WHERE v = 'twice'")
		db.write(adopting(s), s.rows(`{"id":1,"v":"a"}`, `{"id":2,"v":"A"}`), s.complete())
		want := []string{"1|a|current", "2|a|closed", "2|A|current", "3|a|closed"}
		db.hasVersions("v", want...)

		other := adopting(newStream("t", "append", "id:integer", "v:string"))
		other.Lighter.Connection = "other"
		db.refused(db.try(other), "history")
		other.Streams[0] = s.ConfiguredStream
		db.write(other, s.rows(`{"id":1,"v":"a"}`, `{"id":2,"v":"A"}`), s.complete())
		db.hasVersions("v", want...)
	},

	"HistoryMendsAKeyWithTwoCurrentVersions": func(_ *testing.T, db *DB) {
		s := byCursor("history")
		db.load(s, rowAt(1, 1, "a"))
		db.Must("INSERT INTO t SELECT * FROM t")
		db.load(s, rowAt(1, 1, "a"))
		db.has("SELECT v FROM t"+isCurrent, "a")
	},

	"HistoryThatIsRestoredAloneIsNoticed": func(t *testing.T, db *DB) {
		if db.System == Postgres {
			return
		}
		var restores []func()
		for name, later := range map[string]string{"changed": changedAt(2, `"id":1,"v":"b"`), "closed": deletedAt(2, 1)} {
			for _, age := range []string{"_older", "_same"} {
				s := logged("logged-history")
				s.Stream.Name = name + age
				for seq, record := range []string{changedAt(1, `"id":1,"v":"a"`), later, later} {
					if seq == 1 && age == "_older" || seq == 2 && age == "_same" {
						restores = append(restores, db.backUp(name+age))
					}
					if seq == 2 && db.System == SQLite { // any commit changes its stamp
						break
					}
					held := s.options(func(o *protocol.StreamOptions) { o.Checkpoint = &protocol.DestinationCheckpoint{Seq: int64(seq)} })
					db.write(catalog(held), s.rows(record), s.state(seq))
				}
			}
		}
		if db.System == MySQL {
			time.Sleep(time.Second) // the server has a table's age in whole seconds
		}
		for _, restore := range restores {
			restore()
		}
		for _, c := range db.checkpoints() {
			assert.Equal(t, strings.HasSuffix(c.Stream.Name, "_older"), c.Missing, c.Stream.Name)
		}
	},

	"HistoryOfRandomChangesEqualsItsModel": func(t *testing.T, db *DB) {
		for seed := range uint64(6) {
			checkRandomHistory(t, db, seed)
			db.Must("DROP TABLE t")
		}
	},
}
