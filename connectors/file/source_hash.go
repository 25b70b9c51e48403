package file

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/go-faster/jx"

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
	// ignored holds the columns that ofRow leaves out, besides the hidden ones.
	ignored map[string]bool
	cells   []byte
	cell    bytes.Buffer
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

// head stands for the current row as a file's first. Two files that share it by chance only cost a comparison.
func (h *rowsHash) head(rows rowReader, raw []byte) string {
	return strconv.FormatUint(h.digester.Seal(xxhash.Sum64(h.covered(rows, raw)))>>33, 36)
}

// ofRow returns the short hash of the current row alone. It does not depend on
// the file's format, on the order of the fields, on empty ones, or on how a value is quoted or escaped.
func (h *rowsHash) ofRow(rows rowReader, raw []byte) uint64 {
	_, isCSV := rows.(*csvfile.Reader)
	var sum uint64
	eachField(rows, raw, func(column string, text []byte) {
		if len(text) == 0 || h.ignored[column] || !h.digester.Covers(column) {
			return
		}
		switch {
		case !isCSV:
			text = h.asCell(h.digester.CoveredPart(column, text))
		case h.digester.Inner[column] != nil:
			text = h.asCell(h.digester.CoveredPart(column, protocol.AppendString(nil, text)))
		}
		if len(text) > 0 {
			h.cells = seen.AppendField(h.cells[:0], column, trimFraction(text))
			sum += xxhash.Sum64(h.cells)
		}
	})
	return shortHash(h.digester.Seal(sum))
}

// asCell returns a JSON value as a CSV file would have it, valid until the next call.
func (h *rowsHash) asCell(value []byte) []byte {
	h.cell.Reset()
	switch value[0] {
	case 'n':
		return nil
	case '"':
		text, _ := protocol.AppendUnquoted(h.cell.AvailableBuffer(), value) // the reader has checked it
		h.cell.Write(text)
	case '{', '[':
		_ = json.Compact(&h.cell, value)
	default:
		return value
	}
	return h.cell.Bytes()
}

// trimFraction writes 1.50 as 1.5 and 2.0 as 2, as a spreadsheet does.
func trimFraction(text []byte) []byte {
	if !bytes.HasSuffix(text, []byte("0")) {
		return text
	}
	whole, fraction, isDecimal := bytes.Cut(text, []byte("."))
	if !isDecimal || len(bytes.Trim(whole, "-0123456789")) > 0 || len(bytes.Trim(fraction, "0123456789")) > 0 {
		return text
	}
	return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
}

// eachField visits the current row's fields, with their texts as the file has them.
func eachField(rows rowReader, raw []byte, visit func(column string, text []byte)) {
	if csv, isCSV := rows.(*csvfile.Reader); isCSV {
		csv.Cells(visit)
		return
	}
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(raw)
	_ = d.ObjBytes(func(d *jx.Decoder, name []byte) error { // a row that is no object has no fields
		d.Next() // leaves out white space
		value, err := d.Raw()
		visit(string(name), value)
		return err
	})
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

// header stands for the names of the file's columns, less those that are hidden or ignored.
// It is empty for JSON, where each row has its own.
func (f *input) header(d *seen.Digester, ignored map[string]bool) string {
	if !f.hasHeader() && f.format != formatParquet {
		return ""
	}
	var names []string
	for _, c := range f.layout.columns {
		if d.Covers(c.Name) && !ignored[c.Name] {
			names = append(names, c.Name)
		}
	}
	slices.Sort(names)
	return shortDigest(fmt.Sprintf("%q", names))
}

// A rowsSummary gathers what a state remembers of a file's rows.
type rowsSummary struct {
	hash  *rowsHash
	count int64
	head  string
	// mostHashes is how many rows get a hash of their own, in rowHashes.
	mostHashes int64
	rowHashes  []byte
	top        topRows
}

func (r *reading) newRowsSummary(d *seen.Digester, f *input) *rowsSummary {
	s := &rowsSummary{hash: newRowsHash(d)}
	switch {
	case f.origin != "" && !r.set.whole: // an appended part is written once
	case r.req.Dedup: // they matter only if the stream is appended later
		s.mostHashes = sampledRows
	default:
		s.mostHashes = mostHashedRows
	}
	return s
}

func (s *rowsSummary) add(rows rowReader, raw []byte) {
	s.hash.add(rows, raw)
	if s.count == 0 {
		s.head = s.hash.head(rows, raw)
	}
	if s.count < s.mostHashes {
		s.rowHashes = appendHash(s.rowHashes, s.hash.ofRow(rows, raw))
		s.top.add(s.hash.digester, rows, raw)
	}
	s.count++
}

func (s *rowsSummary) fileState(f *input) fileState {
	state := fileState{Rows: s.count, Hash: s.hash.String(), Head: s.head}
	if s.rowHashes != nil {
		state.RowHashes = hashList(s.rowHashes)
		state.Header = f.header(s.hash.digester, nil)
		state.TopColumns = string(seen.Pack(s.top.hashes(s.hash.digester)))
	}
	return state
}
