package sqlload

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A SplitTracker knows which rows of a stage's tables belong to which split. Those tables have a [SplitColumn],
// unless the [Dialect] is a SplitTracker itself, which it should be if dropping a column rewrites the table.
//
// CountSplits and DeleteSplits are called inside a transaction. They may fail with [sdk.ErrStageMoved]
// if someone has changed the table so that its splits cannot be told apart.
type SplitTracker interface {
	// SplitLoader is [Dialect.Loader] for the rows of one split.
	SplitLoader(columns []Column, split int) Loader
	// CountSplits returns how many rows the table has of each split.
	CountSplits(ctx context.Context, t *Table) (map[int]int64, error)
	// DeleteSplits deletes the rows of these splits, and no others.
	DeleteSplits(ctx context.Context, t *Table, splits []int) error
}

// Tracking returns the name of a table in which a [SplitTracker] may keep what it knows of a stage's table. It is dropped with the stage.
func Tracking(stage Name) Name { return Name{stage.Schema, stage.Table + "_rows"} }

func (s *session) tracker() SplitTracker {
	if own, ok := s.Dialect.(SplitTracker); ok {
		return own
	}
	return columnTracker{s}
}

// A columnTracker is the [SplitTracker] that uses a [SplitColumn].
type columnTracker struct{ *session }

func (c columnTracker) SplitLoader(columns []Column, split int) Loader {
	column := c.namedColumn(SplitColumn, protocol.Type{Kind: protocol.KindInteger, Bits: 32}, 0)
	return &columnLoader{c.Loader(append(slices.Clip(columns), column)), len(columns), row.Int(int64(split))}
}

// A columnLoader ends each row with its split.
type columnLoader struct {
	Loader
	column int
	split  row.Value
}

func (l *columnLoader) EndRow(b []byte) []byte {
	return l.Loader.EndRow(l.Append(b, l.column, &l.split))
}

// CountSplits counts the rows that have no split under 0, which is no split's id.
func (c columnTracker) CountSplits(ctx context.Context, t *Table) (map[int]int64, error) {
	return SplitCounts(c.Query(ctx, fmt.Sprintf("SELECT coalesce(%s, 0), count(*) FROM %s GROUP BY %[1]s", SplitColumn, c.tr.Ref(t.Name))))
}

func (c columnTracker) DeleteSplits(ctx context.Context, t *Table, splits []int) error {
	return c.exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s IN (%s)", c.tr.Ref(t.Name), SplitColumn, SplitList(splits)))
}

// SplitList returns the ids with commas between them.
func SplitList(splits []int) string { return join(splits, ", ", strconv.Itoa) }

// SplitCounts is [SplitTracker.CountSplits] for the result of a query for splits and their counts.
func SplitCounts(rows [][]string, err error) (map[int]int64, error) {
	if err != nil {
		return nil, err
	}
	counts := map[int]int64{}
	for _, row := range rows {
		split, err := strconv.Atoi(row[0])
		if err != nil {
			return nil, err
		}
		n, err := strconv.ParseInt(row[1], 10, 64)
		if err != nil {
			return nil, err
		}
		counts[split] += n
	}
	return counts, nil
}
