package file

import (
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/internal/seen"
)

// An edit that adds, renames or reformats a column changes every row. It leaves the other columns as they were.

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
func (t *topRows) add(h *rowsHash, rows rowReader, raw []byte) {
	if t.count == topRowCount {
		return
	}
	if t.count == 0 {
		t.values = map[string][]uint64{}
	}
	t.count++
	addCell := func(column string, text []byte) {
		if h.digester.Covers(column) && h.digester.Inner[column] == nil {
			t.values[column] = append(t.values[column], xxhash.Sum64(text))
		}
	}
	if csv, isCSV := rows.(*csvfile.Reader); isCSV {
		csv.Cells(addCell)
		return
	}
	_ = jx.DecodeBytes(raw).Obj(func(d *jx.Decoder, name string) error { // a row that is no object has no columns
		d.Next() // leaves out white space
		value, err := d.Raw()
		addCell(name, value)
		return err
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
