package csvfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
)

// A Layout is what is known of a file before it is read.
type Layout struct {
	// Columns has the zero type for one with no value.
	Columns []protocol.Column
	// Repeats holds the header's name for each column that repeats an earlier one.
	Repeats map[string]string
	// Unended says that a file which may still grow stops inside its last row.
	Unended bool

	options *Options
	styles  []style // of Columns
	omitted []bool  // by field: it has neither a name nor a value
	// encoder wrote the file. It is nil for any other.
	encoder *Encoder
	// quotesNull is as in a table.
	quotesNull bool
	notes      []string
}

// Exact returns the layout of a file that the encoder wrote with these columns.
func Exact(columns []protocol.Column, encoder *Encoder) *Layout {
	l := &Layout{Columns: columns, options: &Options{FormulaGuard: encoder.Guard}, omitted: make([]bool, len(columns)), encoder: encoder}
	for range columns {
		l.styles = append(l.styles, style{mark: '.'})
	}
	return l
}

// Known is what a file's stream has settled about its columns.
type Known struct {
	// Types has those that the user chose.
	Types     map[string]protocol.Type
	Spellings colname.Spellings
}

// Scan reads the first rows of a file, or all if rows is 0.
//
// In a file that may still grow, a last row with no line end may be malformed. A header with none is [io.ErrUnexpectedEOF].
func Scan(r io.Reader, o *Options, known Known, rows int64, mayGrow bool) (*Layout, error) {
	t, err := openTable(r, o, known.Spellings, mayGrow)
	if err != nil {
		return nil, err
	}
	t.quotesNull = t.quotesAll && len(t.names) > 1
	columns := make([]facts, len(t.names))
	for i := range columns {
		columns[i] = newFacts()
	}
	for n := int64(0); rows == 0 || n < rows; n++ {
		err := t.next()
		switch {
		case mayGrow && t.unended:
			return t.layoutSoFar(columns, known.Types, err == nil)
		case errors.Is(err, io.EOF):
			return t.layout(columns, known.Types, true)
		case err != nil:
			return nil, err
		}
		t.observe(columns)
	}
	return t.layout(columns, known.Types, false)
}

// partOfValue matches what may be the start of a number, a date or a boolean.
var partOfValue = regexp.MustCompile(`^([-+(0-9][-+0-9 .,:/TeE]*|(?i:t|tr|tru|f|fa|fal|fals))?$`)

// layoutSoFar ends the scan at a row that may be cut. A full read takes that
// row, so its values count. But half a date must not turn its column into text.
func (t *table) layoutSoFar(columns []facts, types map[string]protocol.Type, isWellFormed bool) (*Layout, error) {
	if isWellFormed {
		last := len(t.cells) - 1
		for last > 0 && t.cells[last].blank() { // as in a row that was padded
			last--
		}
		before, quotesNull := columns[last], t.quotesNull
		t.observe(columns)
		if columns[last].can == 0 && before.seen && partOfValue.Match(t.cells[last].text) {
			columns[last] = before
		}
		t.quotesNull = quotesNull
	}
	l, err := t.layout(columns, types, true)
	if err != nil {
		return nil, err
	}
	l.Unended = true
	return l, nil
}

func (t *table) observe(columns []facts) {
	for i, c := range t.cells {
		t.quotesNull = t.quotesNull && c.quoted
		switch f := &columns[i]; {
		case f.can == 0 || t.null(c):
		case c.quoted && !t.quotesAll && bytes.IndexByte(c.text, t.delimiter) < 0:
			f.can = 0 // a file that quotes only some values says by it that they are text
		case !c.blank():
			f.observe(c.trimmed(), t.line)
			if f.values++; f.can == 0 && f.values > 2 && c.text[0] != '0' {
				f.spoiled = t.line
			}
		}
	}
}

func (t *table) layout(columns []facts, types map[string]protocol.Type, whole bool) (*Layout, error) {
	readings := map[string]reading{"point": asPoint, "comma": asComma, "dmy": asDayFirst, "mdy": asMonthFirst}
	h := hints{told: readings[t.options.Decimal] | readings[t.options.DateOrder], delimiter: t.delimiter}
	for i := range columns {
		if types[t.names[i]].Kind != protocol.KindString {
			h.shown |= columns[i].proof()
		}
	}
	hasValues := make([]bool, len(columns))
	for i := range columns {
		hasValues[i] = columns[i].seen || columns[i].can == 0
	}
	if err := t.options.CheckUnnamed(t.headerLine, t.unnamed, hasValues); err != nil {
		return nil, err
	}
	l := &Layout{Repeats: t.repeated, options: t.options, omitted: make([]bool, len(columns)), quotesNull: t.quotesNull}
	for i, name := range t.names {
		found, s, err := columns[i].decide(name, h)
		if given, ok := types[name]; ok {
			found = given
		} else if line := columns[i].spoiled; line > 0 {
			l.notes = append(l.notes, fmt.Sprintf(`column %q is text because of line %d; "null_values" or "types" can change that`, name, line))
		}
		if err != nil && types[name].Kind != protocol.KindString {
			return nil, err
		}
		if l.omitted[i] = whole && t.unnamed[i] && found.Kind == ""; !l.omitted[i] {
			l.Columns, l.styles = append(l.Columns, protocol.Column{Name: name, Type: found}), append(l.styles, s)
		}
	}
	return l, nil
}
