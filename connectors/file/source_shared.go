package file

import (
	"cmp"
	"context"
	"slices"
)

// A rowIndex finds the sent files that had a row. It covers those that no change goes on from.
type rowIndex struct {
	files []*sentFile
	// known holds, for each of the files, how many different rows of it are known.
	// Of a rotated log it counts every line, since the lines that a log repeats are in the next one too.
	known []int64
	// entries is in the order of the hashes. It is made when it is first needed.
	entries []rowEntry
	// pass numbers the changes that have been looked up.
	pass int32
}

type rowEntry struct {
	hash uint64
	file int32
	// countedIn is the last pass that met the row.
	countedIn int32
}

// An overlap is what a change has of a sent file.
type overlap struct {
	sent *sentFile
	// shared counts the rows that both have, among the known ones of the sent file.
	shared, known int64
	// rows counts the change's. It may be too low if all of the sent file is shared.
	rows int64
}

func newRowIndex(sent []*sentFile) *rowIndex {
	isUnusable := func(s *sentFile) bool { return s.heir != nil || s.RowHashes == "" }
	return &rowIndex{files: slices.DeleteFunc(slices.Clone(sent), isUnusable)}
}

func (x *rowIndex) build() {
	size := 0
	for _, sent := range x.files {
		size += sent.RowHashes.len()
	}
	x.entries = make([]rowEntry, 0, size)
	for i, sent := range x.files {
		for hash := range sent.RowHashes.all() {
			x.entries = append(x.entries, rowEntry{hash: hash, file: int32(i)})
		}
	}
	slices.SortFunc(x.entries, func(a, b rowEntry) int { return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.file, b.file)) })
	x.entries = slices.Compact(x.entries)
	x.known = make([]int64, len(x.files))
	for _, e := range x.entries {
		x.known[e.file]++
	}
	for i, sent := range x.files {
		if isRotated(sent.Name) {
			x.known[i] = int64(sent.RowHashes.len())
		}
	}
}

// count adds one to shared for each file that has the row, unless this pass has met the row before.
func (x *rowIndex) count(hash uint64, shared []int64) {
	i, _ := slices.BinarySearchFunc(x.entries, hash, func(e rowEntry, hash uint64) int { return cmp.Compare(e.hash, hash) })
	for ; i < len(x.entries) && x.entries[i].hash == hash && x.entries[i].countedIn != x.pass; i++ {
		x.entries[i].countedIn = x.pass
		shared[x.entries[i].file]++
	}
}

// findOverlaps returns the sent files that had some of the rows which the change would send.
func (m *matching) findOverlaps(ctx context.Context, c *change, x *rowIndex) (overlaps []overlap, err error) {
	if x.entries == nil {
		x.build()
	}
	x.pass++
	hashes := m.rowHashers()
	shared := make([]int64, len(x.files))
	var count int64
	err = m.withRows(ctx, c.input, m.text, func(rows rowReader) error {
		for ; ; count++ {
			raw, err := c.next(rows)
			if err != nil || c.mayEndInsideRow() && isUnended(rows) {
				return ignoreEOF(err)
			}
			if count < c.sentRows() {
				continue
			}
			for _, hash := range hashes {
				x.count(hash.ofRow(rows, raw), shared)
			}
		}
	})
	for i, sent := range x.files {
		if shared[i] > 0 {
			overlaps = append(overlaps, overlap{sent: sent, shared: shared[i], known: x.known[i], rows: count})
		}
	}
	return overlaps, m.about(c.input, err)
}

// rowHashers returns one for each way in which a row may have been hashed: under each scheme, and before it gained columns.
func (m *matching) rowHashers() (hashes []*rowsHash) {
	for _, digester := range m.digesters {
		hashes = append(hashes, newRowsHash(digester))
		if len(m.newColumns) > 0 {
			narrow := newRowsHash(digester)
			narrow.ignored = m.newColumns
			hashes = append(hashes, narrow)
		}
	}
	return hashes
}

// wholeOverlaps returns the sent files that the change starts with, but was not taken for. That needs no hashes of rows.
func (m *matching) wholeOverlaps(c *change) (overlaps []overlap) {
	for _, rows := range c.prefixes {
		for _, sent := range m.byPrefix[rows] {
			if sent.heir == nil && c.continues == nil {
				overlaps = append(overlaps, overlap{sent: sent, shared: sent.Rows, known: sent.Rows, rows: c.rows})
			}
		}
	}
	return overlaps
}
