package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/connectors/sdk"
)

// SQLite rewrites every row to drop a column, so a stage has none for the split. In its place,
// a table of runs says which consecutive rowids each split has. A batch commits with its runs.
var _ sqlload.SplitTracker = (*destDialect)(nil)

var destRunColumns = []sqlload.Column{{Name: "split", SQL: "INTEGER"}, {Name: "first_rowid", SQL: "INTEGER"}, {Name: "last_rowid", SQL: "INTEGER"}}

// runsOf returns the table of a stage's runs, which it creates if that is missing.
func (d *destDialect) runsOf(ctx context.Context, stage *sqlload.Table) (*sqlload.Table, error) {
	runs := &sqlload.Table{Name: sqlload.Tracking(stage.Name), Columns: destRunColumns}
	return runs, d.run(ctx, "CREATE TABLE IF NOT EXISTS "+destTraits.Definition(runs, "")+")")
}

// destRunsMatchSQL says whether the runs (1) have each row of the stage (2) once, and no rowid that it lacks.
const destRunsMatchSQL = `
SELECT coalesce(sum(length), 0) = (SELECT count(*) FROM %[2]s) AND coalesce(min(is_whole AND is_apart), true)
FROM (
	SELECT last_rowid - first_rowid + 1 AS length,
		last_rowid - first_rowid + 1 = (SELECT count(*) FROM %[2]s WHERE _rowid_ BETWEEN r.first_rowid AND r.last_rowid) AS is_whole,
		coalesce(first_rowid > lag(last_rowid) OVER (ORDER BY first_rowid), true) AS is_apart
	FROM %[1]s AS r)`

// checkedRuns returns the quoted name of a stage's runs, or [sdk.ErrStageMoved] if they no longer match its rows.
// VACUUM, or a dump and restore, may close the gaps between rowids, and later rows then get rowids that a run has already.
func (d *destDialect) checkedRuns(ctx context.Context, stage *sqlload.Table) (string, error) {
	table, err := d.runsOf(ctx, stage)
	if err != nil {
		return "", err
	}
	runs := destTraits.Ref(table.Name)
	match, err := d.Query(ctx, fmt.Sprintf(destRunsMatchSQL, runs, destTraits.Ref(stage.Name)))
	if err == nil && match[0][0] != "1" {
		return "", sdk.ErrStageMoved
	}
	return runs, err
}

func (d *destDialect) CountSplits(ctx context.Context, stage *sqlload.Table) (map[int]int64, error) {
	runs, err := d.checkedRuns(ctx, stage)
	if err != nil {
		return nil, err
	}
	return sqlload.SplitCounts(d.Query(ctx, "SELECT split, sum(last_rowid - first_rowid + 1) FROM "+runs+" GROUP BY split"))
}

func (d *destDialect) DeleteSplits(ctx context.Context, stage *sqlload.Table, splits []int) error {
	runs, err := d.checkedRuns(ctx, stage)
	if err != nil {
		return err
	}
	list := sqlload.SplitList(splits)
	return d.run(ctx,
		fmt.Sprintf(`DELETE FROM %s WHERE _rowid_ IN (SELECT t._rowid_ FROM %s AS r
			CROSS JOIN %[1]s AS t ON t._rowid_ BETWEEN r.first_rowid AND r.last_rowid WHERE r.split IN (%[3]s))`, destTraits.Ref(stage.Name), runs, list),
		fmt.Sprintf("DELETE FROM %s WHERE split IN (%s)", runs, list))
}

// A destSplitLoader records the runs of each batch that it inserts.
type destSplitLoader struct {
	destLoader
	split int
}

func (d *destDialect) SplitLoader(columns []sqlload.Column, split int) sqlload.Loader {
	return &destSplitLoader{destLoader{d, columns}, split}
}

func (l *destSplitLoader) Insert(ctx context.Context, stage *sqlload.Table, data []byte, rows int, freeze bool) error {
	if err := l.destLoader.Insert(ctx, stage, data, rows, freeze); err != nil {
		return err
	}
	runs, err := l.runsOf(ctx, stage)
	if err != nil {
		return err
	}
	if key := l.rowidColumn(stage); key >= 0 {
		return l.insertKeyRuns(ctx, runs, data, key)
	}
	// Each row got the rowid after the highest, and there is one writer at a time.
	_, err = l.Exec(ctx, fmt.Sprintf("INSERT INTO %s SELECT ?, max(_rowid_) - ? + 1, max(_rowid_) FROM %s",
		destTraits.Ref(runs.Name), destTraits.Ref(stage.Name)), l.split, rows)
	return err
}

// rowidColumn returns the position in a batch of the column whose value is the rowid, or -1.
func (l *destSplitLoader) rowidColumn(stage *sqlload.Table) int {
	for _, k := range stage.Keys {
		if k.Kind == sqlload.KeyPrimary && len(k.Columns) == 1 && strings.EqualFold(stage.Column(k.Columns[0]).SQL, "INTEGER") {
			return slices.Index(sqlload.Names(l.columns), k.Columns[0])
		}
	}
	return -1
}

// destRunsAtOnce is the most runs that wait in memory. Keys that are not consecutive give one for each row.
const destRunsAtOnce = 4096

// insertKeyRuns records the runs in one column of a batch.
func (l *destSplitLoader) insertKeyRuns(ctx context.Context, runs *sqlload.Table, data []byte, key int) error {
	loader := l.Loader(runs.Columns)
	var encoded []byte
	for len(data) > 0 {
		count := 0
		for encoded = encoded[:0]; len(data) > 0 && count < destRunsAtOnce; count++ {
			var first, last int64
			first, last, data = l.nextRun(data, key)
			for _, n := range []int64{int64(l.split), first, last} {
				encoded = destAppendInteger(encoded, n)
			}
		}
		if err := loader.Insert(ctx, runs, encoded, count, false); err != nil {
			return err
		}
	}
	return nil
}

// nextRun returns the consecutive keys that the rows in data start with, and the rows after those.
func (l *destSplitLoader) nextRun(data []byte, key int) (first, last int64, rest []byte) {
	first, rest = l.nextKey(data, key)
	last = first
	for len(rest) > 0 {
		next, after := l.nextKey(rest, key)
		if next <= last || next-1 != last {
			break
		}
		last, rest = next, after
	}
	return first, last, rest
}

// nextKey returns the integer in one column of the first row in data, and the rows after it.
func (l *destSplitLoader) nextKey(data []byte, key int) (int64, []byte) {
	data = destSkip(data, key)
	return destIntegerAt(data), destSkip(data, len(l.columns)-key)
}
