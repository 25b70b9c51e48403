package file

import (
	"context"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/internal/seen"
)

// An edit that renames or reformats a column changes every row. It leaves the other columns as they were.

const (
	topRowCount = 8
	// mostTopColumns bounds what a wide file adds to the state.
	mostTopColumns = 8
)

// topRows holds a file's first rows by column.
type topRows struct {
	count int
	// values has the hashes of each column's values.
	values map[string][]uint64
}

// add takes the current row, unless it has enough. It leaves out the columns of which anything is hidden.
func (t *topRows) add(d *seen.Digester, rows rowReader, raw []byte) {
	if t.count == topRowCount {
		return
	}
	if t.count == 0 {
		t.values = map[string][]uint64{}
	}
	t.count++
	eachField(rows, raw, func(column string, text []byte) {
		if d.Covers(column) && d.Inner[column] == nil {
			t.values[column] = append(t.values[column], xxhash.Sum64(text))
		}
	})
}

// allHashes returns, in order, a hash of each column that tells the rows apart. It does not depend on the column's name.
func (t *topRows) allHashes(d *seen.Digester) (hashes []uint64) {
	for _, values := range t.values {
		distinct := slices.Compact(slices.Sorted(slices.Values(values)))
		if t.count > 1 && len(distinct) == t.count {
			hashes = append(hashes, d.Seal(xxhash.Sum64(seen.Pack(distinct))))
		}
	}
	slices.Sort(hashes)
	return hashes
}

// hashes returns those that a state keeps.
func (t *topRows) hashes(d *seen.Digester) []uint64 {
	hashes := t.allHashes(d)
	return hashes[:min(len(hashes), mostTopColumns)]
}

// sharesTopColumn reports whether a column of the change's first rows has the values that one of the sent file's had.
func (m *matching) sharesTopColumn(ctx context.Context, c *change, sent *sentFile) (bool, error) {
	columns, _ := seen.Unpack([]byte(sent.TopColumns)) // a damaged one is empty
	if len(columns) == 0 {
		return false, nil
	}
	digester := m.digesters[sent.Digest]
	var top topRows
	err := m.withRows(ctx, c.input, m.text, func(rows rowReader) error {
		for range min(sent.Rows, topRowCount) {
			raw, err := c.next(rows)
			if err != nil {
				return ignoreEOF(err)
			}
			top.add(digester, rows, raw)
		}
		return nil
	})
	wasSent := func(column uint64) bool { return slices.Contains(columns, column) }
	return slices.ContainsFunc(top.allHashes(digester), wasSent), err
}
