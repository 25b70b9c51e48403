package xlsxfile

import (
	"errors"
	"io"
	"slices"

	"github.com/lighterdata/lighter/connectors/file/internal/header"
	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

// Options are the settings that sheets share with CSV files.
type Options struct {
	header.Settings
	NullValues []string
	Spellings  colname.Spellings
}

// A Layout is what is known of a sheet before it is read.
type Layout struct {
	// Columns has the zero type for one with no value. A blank sheet has none.
	Columns []protocol.Column
	// Repeats holds the header's name for each column that repeats an earlier one.
	Repeats map[string]string

	sheet     Sheet
	options   Options
	merges    []mergedRange
	positions []int // of Columns in the sheet
	// header has no cells if there is none, and its number is then that of the last row to skip.
	header row
	notes  header.Notes
}

// Scan reads a whole sheet.
func (w *Workbook) Scan(sheet Sheet, o Options) (_ *Layout, err error) {
	l := &Layout{sheet: sheet, options: o}
	if l.merges, err = w.readMerges(sheet); err != nil {
		return nil, err
	}
	if err := l.findHeader(w); err != nil {
		return nil, err
	}
	types, hasValues, err := l.scanTypes(w)
	if err != nil {
		return nil, err
	}
	written, isUnnamed := make([]string, len(types)), make([]bool, len(types))
	for i := range types {
		written[i] = header.Trim([]byte(l.header.at(i).text))
		isUnnamed[i] = written[i] == ""
	}
	if err := o.CheckUnnamed(l.header.number, isUnnamed, hasValues); err != nil {
		return nil, err
	}
	var names []string
	names, l.Repeats = header.Names(written, o.Spellings)
	for i, name := range names {
		if hasValues[i] || !isUnnamed[i] {
			l.Columns = append(l.Columns, protocol.Column{Name: name, Type: types[i]})
			l.positions = append(l.positions, i)
		}
	}
	return l, nil
}

func (l *Layout) findHeader(w *Workbook) error {
	if l.options.SkipRows != nil {
		l.header.number = int64(*l.options.SkipRows)
	}
	if !l.options.HasHeader() {
		return nil
	}
	top, err := l.readTop(w)
	if err != nil || len(top) == 0 {
		return err
	}
	sample := asSample(top)
	title := 0
	if l.options.FindsTitle() {
		title = header.TitleRows(sample)
	}
	l.header = top[title]
	if title > 0 {
		l.notes.TitleEnd = l.header.number - 1
	}
	sample = asSample(top[title:])
	l.notes.Units = header.UnitsLine(sample)
	return l.options.Check(sample)
}

func (l *Layout) readTop(w *Workbook) (top []row, err error) {
	rows, err := w.openRows(l.sheet, l.merges, l.header.number)
	if err != nil {
		return nil, err
	}
	defer rows.part.Close()
	for len(top) < header.SampleRows {
		err := rows.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		top = append(top, row{rows.row.number, slices.Clone(rows.row.cells)})
	}
	return top, nil
}

// asSample returns the rows as a CSV file would have them, less the empty columns at their left.
func asSample(top []row) (sample []header.Row) {
	left, right := maxColumns, 0
	for _, r := range top {
		left = min(left, slices.IndexFunc(r.cells, func(c cell) bool { return c.text != "" }))
		right = max(right, len(r.cells))
	}
	for i, r := range top {
		cells := make([][]byte, right-left)
		for column := range cells {
			cells[column] = []byte(r.at(left + column).text)
		}
		sample = append(sample, header.Row{Line: r.number, Cells: cells, AfterBlank: i > 0 && r.number > top[i-1].number+1})
	}
	return sample
}

// scanTypes returns two lists by the sheet's columns.
func (l *Layout) scanTypes(w *Workbook) (types []protocol.Type, hasValues []bool, err error) {
	r, err := w.NewReader(l, nil)
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	types, hasValues = make([]protocol.Type, len(l.header.cells)), make([]bool, len(l.header.cells))
	for {
		err := r.nextRow()
		if errors.Is(err, io.EOF) {
			return types, hasValues, nil
		}
		if err != nil {
			return nil, nil, err
		}
		for i, c := range r.rows.row.cells {
			if i == len(types) {
				types, hasValues = append(types, protocol.Type{}), append(hasValues, false)
			}
			if !c.isBlank() && !l.isNull(c) {
				types[i], hasValues[i] = widened(types[i], c.kind), true
			}
		}
	}
}

func (l *Layout) isNull(c cell) bool {
	return c.text == "" || slices.Contains(l.options.NullValues, c.text)
}

// widened takes a date among timestamps as its midnight, which is what a workbook stores.
func widened(t protocol.Type, kind protocol.Kind) protocol.Type {
	isMoment := func(k protocol.Kind) bool { return k == protocol.KindDate || k == protocol.KindTimestamp }
	if t.Kind != kind && isMoment(t.Kind) && isMoment(kind) {
		return infer.TypeOf(protocol.KindTimestamp)
	}
	return infer.Merge(t, infer.TypeOf(kind))
}
