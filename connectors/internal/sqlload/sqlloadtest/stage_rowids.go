package sqlloadtest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

// RunRowids runs the tests of a stage that knows its splits by SQLite's rowids.
func RunRowids(t *testing.T, open func(testing.TB) *DB) { runTests(t, open, rowidTests) }

// stageWithAGap returns a stage with the splits 1 and 3, between whose rowids those of split 2 are missing.
func (db *DB) stageWithAGap(s stream, records func(name string) string) stage {
	db.t.Helper()
	st := db.staged(s, records("first"), records("second"), records("third"))
	st = st.with(st.Splits[0], st.Splits[2]).open()
	require.Len(db.t, st.Splits, 2)
	return st
}

// closeGap does to the first table of a [DB.stageWithAGap] what a dump and restore does.
const closeGap = "UPDATE {stage} SET _rowid_ = _rowid_ - 2 WHERE _rowid_ > 4"

func (db *DB) onStage(sql string) { db.Must(strings.ReplaceAll(sql, "{stage}", db.stageTables()[0])) }

var rowidTests = map[string]func(*testing.T, *DB){
	"StageHasOnlyTheColumnsOfItsTable": func(t *testing.T, db *DB) {
		s := users("overwrite")
		st := db.staged(s, s.numbered(1, 3000, "x"), s.numbered(3001, 6000, "x"))
		table := db.stageTables()[0]
		db.has("SELECT * FROM "+table+"_rows", "1|1|3000", "2|3001|6000")
		columns := db.columns(table)
		st.publish()
		assert.Equal(t, columns, db.columns("users"))
		db.hasNoStage()
	},

	"StageThatVacuumRenumberedIsNotKept": func(t *testing.T, db *DB) {
		s := users("overwrite")
		st := db.stageWithAGap(s, func(name string) string { return s.rows(`{"name":"` + name + `"}`) }) // which go to the overflow table
		rowids := "SELECT _rowid_ FROM " + db.stageTables()[0] + "_overflow"
		db.has(rowids, "1", "3")
		db.Must("VACUUM")
		db.has(rowids, "1", "2")
		assert.Empty(t, st.open().Splits)
	},

	"StageThatVacuumLeftAloneIsKept": func(t *testing.T, db *DB) {
		s := users("overwrite")
		st := db.staged(s, s.numbered(11, 12, "kept"), s.numbered(31, 32, "old"))
		db.Must("VACUUM")
		next := st.with(st.Splits[0]).open()
		require.Len(t, next.Splits, 1)
		next.publish()
		db.has(countUsers, "kept|2")
	},

	"NoRowIsDeletedByRunsThatDoNotMatch": func(t *testing.T, db *DB) {
		s := newStream("users", "overwrite", "id:integer", "name:string")
		records := func(name string) string { return s.numbered(1, 2, name) }
		for _, damage := range []string{closeGap, "DROP TABLE {stage}_rows", "DELETE FROM {stage}_rows WHERE split = 1"} {
			st := db.stageWithAGap(s, records)
			db.onStage(damage)
			// After closeGap, this split gets the rowids that are recorded for split 3, so that every run is whole.
			st.add(4, records("cut"))
			db.Must("UPDATE _lighter_splits SET body = '' WHERE split = 4") // as if it had not finished

			db.moved(st.try(protocol.CommandPublish).Err())
			_, err := db.writeSplits(strings.NewReader(st.whole(4, records("again"))))
			db.moved(err)
			db.has("SELECT name, count(*) FROM "+db.stageTables()[0]+" GROUP BY name", "first|2", "third|2", "cut|2")
			assert.Empty(t, st.open().Splits, damage)
		}
	},
}
