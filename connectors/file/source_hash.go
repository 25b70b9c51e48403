package file

import (
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/protocol"
)

func shortDigest(text string) string { return strconv.FormatUint(xxhash.Sum64String(text), 36) }

// A rowsHash is the hash of a file's rows so far. It hashes the file's
// own text, since a record changes with the types that are inferred.
type rowsHash struct {
	digester *seen.Digester
	sum      *xxhash.Digest
	cells    []byte
}

func newRowsHash(d *seen.Digester) *rowsHash { return &rowsHash{digester: d, sum: xxhash.New()} }

// add takes the current row.
func (h *rowsHash) add(rows rowReader, raw []byte) {
	if h.digester.Columns != nil {
		raw = h.covered(rows, raw)
	}
	_, _ = h.sum.Write(raw) // it cannot fail
	_, _ = h.sum.WriteString("\n")
}

// ofRow returns the hash of the current row alone. In CSV it does not depend on quotes or on the delimiter.
func (h *rowsHash) ofRow(rows rowReader, raw []byte) uint64 {
	return h.digester.Seal(xxhash.Sum64(h.covered(rows, raw)))
}

func (h *rowsHash) covered(rows rowReader, raw []byte) []byte {
	csv, isCSV := rows.(*csvfile.Reader)
	if !isCSV {
		return h.digester.Covered(raw)
	}
	h.cells = h.cells[:0]
	csv.Cells(h.addCell)
	return h.cells
}

func (h *rowsHash) addCell(column string, text []byte) {
	if h.digester.Inner[column] != nil {
		text = h.digester.CoveredPart(column, protocol.AppendString(nil, text))
	}
	if h.digester.Covers(column) {
		h.cells = seen.AppendField(h.cells, column, text)
	}
}

func (h *rowsHash) String() string { return strconv.FormatUint(h.digester.Seal(h.sum.Sum64()), 36) }

// headOf shortens the hash of a file's first row. Two files that share it by chance only cost a comparison.
func headOf(rowHash uint64) string { return strconv.FormatUint(rowHash>>33, 36) }

const (
	// sampledRows is how many rows a sample has besides the first and the last.
	sampledRows = 8
	// widelySampledRows is how many rows a wide sample has.
	widelySampledRows = 256
)

// A rowsSummary gathers what a state remembers of a file's rows.
type rowsSummary struct {
	hash        *rowsHash
	count       int64
	first, last uint64
	// least holds the least hashes of rows, in order, which makes them a random sample.
	least []uint64
	top   topRows
}

func newRowsSummary(d *seen.Digester) *rowsSummary { return &rowsSummary{hash: newRowsHash(d)} }

func (s *rowsSummary) add(rows rowReader, raw []byte) {
	s.hash.add(rows, raw)
	s.last = s.hash.ofRow(rows, raw)
	if s.count == 0 {
		s.first = s.last
	}
	s.count++
	s.top.add(s.hash, rows, raw)
	if len(s.least) == widelySampledRows && s.last >= s.least[widelySampledRows-1] {
		return
	}
	i, found := slices.BinarySearch(s.least, s.last)
	if !found {
		s.least = slices.Insert(s.least, i, s.last)
		s.least = s.least[:min(len(s.least), widelySampledRows)]
	}
}

func (s *rowsSummary) fileState() fileState {
	state := fileState{Rows: s.count, Hash: s.hash.String()}
	if s.count > 0 {
		narrow := min(len(s.least), sampledRows)
		sample := append([]uint64{s.first, s.last}, s.least[:narrow]...)
		slices.Sort(sample)
		state.Head = headOf(s.first)
		state.Sample = string(seen.Pack(slices.Compact(sample)))
		state.WideSample = string(seen.Pack(s.least[narrow:]))
		state.TopColumns = string(seen.Pack(s.top.hashes(s.hash.digester)))
	}
	return state
}
