package xlsxfile

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/lighterdata/lighter/connectors/file/internal/header"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

// A Reader turns the rows of a sheet into records.
type Reader struct {
	layout *Layout
	rows   *rowScanner
	text   map[string]bool
	notes  header.Notes
	totals header.Totals
	last   int64 // the number of the row before

	raw, record []byte
}

// NewReader reads the sheet that the layout describes. A column in text is read as text whatever its type.
func (w *Workbook) NewReader(l *Layout, text map[string]bool) (*Reader, error) {
	rows, err := w.openRows(l.sheet, l.merges, l.header.number)
	if err != nil {
		return nil, err
	}
	return &Reader{layout: l, rows: rows, text: text, notes: l.notes, totals: l.options.Totals()}, nil
}

// Close ends the read.
func (r *Reader) Close() { _ = r.rows.part.Close() }

// nextRow moves to the next row of data.
func (r *Reader) nextRow() error {
	for {
		err := r.rows.next()
		if errors.Is(err, io.EOF) {
			return cmp.Or(r.totals.CheckLast(), err)
		}
		if err != nil {
			return err
		}
		current, names := &r.rows.row, r.layout.header.cells
		if r.last > 0 && current.number > r.last {
			r.notes.Blank(current.number - r.last - 1)
		}
		r.last = current.number
		first := slices.IndexFunc(current.cells, func(c cell) bool { return !c.isBlank() })
		switch {
		case len(names) > 1 && slices.Equal(current.cells, names):
			r.notes.Repeats++
		case !r.totals.Skips(current.number, []byte(current.cells[max(first, 0)].text)):
			r.notes.Data()
			return nil
		}
	}
}

// Next moves to the next row, or returns [io.EOF]. It returns an object of the
// cells that are not empty, which does not depend on the types of their columns.
func (r *Reader) Next() ([]byte, error) {
	if err := r.nextRow(); err != nil {
		return nil, err
	}
	b := append(r.raw[:0], '{')
	for i, column := range r.layout.Columns {
		if c := r.cell(i); c.text != "" {
			b = protocol.AppendString(appendKey(b, column.Name), c.text)
		}
	}
	r.raw = append(b, '}')
	return r.raw, nil
}

func (r *Reader) cell(column int) cell { return r.rows.row.at(r.layout.positions[column]) }

func appendKey(b []byte, name string) []byte {
	if len(b) > len("{") {
		b = append(b, ',')
	}
	return append(protocol.AppendString(b, name), ':')
}

// Record returns the current row, valid until the next call.
func (r *Reader) Record() []byte {
	b := append(r.record[:0], '{')
	for i, column := range r.layout.Columns {
		b = appendKey(b, column.Name)
		c := r.cell(i)
		isText := r.text[column.Name] || column.Type.Kind == protocol.KindString
		switch {
		case r.layout.isNull(c), c.isError(), c.isBlank() && !isText:
			b = append(b, "null"...)
		case !isText && c.kind == protocol.KindDate && column.Type.Kind == protocol.KindTimestamp:
			b = protocol.AppendString(b, c.text+"T00:00:00")
		case isText, infer.IsText(c.kind):
			b = protocol.AppendString(b, c.text)
		default:
			b = append(b, c.text...)
		}
	}
	r.record = append(b, '}')
	return r.record
}

// Meta flags the current row's error cells, which its record has as nulls. It is nil if there is none.
func (r *Reader) Meta() *protocol.RecordMeta {
	var changes []protocol.Change
	for i, column := range r.layout.Columns {
		if c := r.cell(i); c.isError() && !r.layout.isNull(c) {
			changes = append(changes, protocol.Change{Field: column.Name, Change: protocol.ChangeNulled, Reason: protocol.ReasonSourceRetrieval, Original: c.text})
		}
	}
	if changes == nil {
		return nil
	}
	return &protocol.RecordMeta{Changes: changes}
}

// Notes says, once the sheet has been read, what the user may not expect.
func (r *Reader) Notes() []string { return r.notes.List() }
