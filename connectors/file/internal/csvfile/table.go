package csvfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

// A table yields the data rows of a file, each as wide as its header.
type table struct {
	*tokenizer
	options *Options
	names   []string
	// repeated holds, by the name that it was given, the header's name for a column that is not the first to have it.
	repeated map[string]string
	header   []byte // as it was written; nil if there is none
	// exact says that destination-file wrote the file, so that every row is data.
	exact bool
	// quotesAll says that the file quotes for no reason, so that a quote tells nothing of a value.
	quotesAll bool
	// trailing says that a delimiter ends every row but the header.
	trailing bool
	// quotesNull says that the file has quotes around every field, and so around its nulls.
	quotesNull bool
	unnamed    []bool
	held       bool // the current row is the first of the data

	// Lines that the notes speak of.
	titleEnd, secondHeader, total int64
	repeats, blanks, blanksAhead  int64
}

// openTable reads up to the first row of data. An empty file has no names.
// If the file may still grow and stops before that row, it returns [io.ErrUnexpectedEOF].
func openTable(r io.Reader, o *Options, mayGrow bool) (*table, error) {
	in := window.New(r, window.Size)
	s, err := o.syntax()
	if err == nil {
		err = in.Fill()
	}
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(in.Data[:min(len(in.Data), 4)], 0) >= 0 {
		return nil, window.NotUTF8(1)
	}
	first := int64(1)
	if o.SkipRows != nil {
		first += int64(*o.SkipRows)
	} else if mark, ok := excelDelimiter(in.Data); ok {
		if first++; s.delimiter == 0 {
			s.delimiter = mark
		}
	}
	if err := skipLines(in, first); err != nil {
		return nil, err
	}
	hasHeader := o.Header == nil || *o.Header
	g := sniff(in, s, hasHeader && o.SkipRows == nil)
	t := &table{tokenizer: newTokenizer(in, g.syntax), options: o}
	if g.titled {
		t.titleEnd, first = g.rows[0].line-1, g.rows[0].line
	}
	for err == nil && (t.line < first || t.blank()) {
		err = t.tokenizer.next()
	}
	if mayGrow && t.unended && (hasHeader || err != nil) {
		return nil, io.ErrUnexpectedEOF
	}
	if errors.Is(err, io.EOF) {
		return t, nil
	} else if err != nil {
		return nil, err
	}
	if len(g.rows) > 3 && !slices.ContainsFunc(g.rows[1].cells, isValue) && g.rows[1].headsValues(g.rows[2:]) && g.rows[1].headsValues(g.rows[3:]) {
		t.secondHeader = g.rows[1].line
	}
	t.trailing = len(g.rows) > 2 && !slices.ContainsFunc(g.rows[1:], func(r sampleRow) bool {
		return len(r.cells) != g.width()+1 || len(r.cells[g.width()].text) > 0
	})
	return t, t.readHeader(hasHeader)
}

// excelDelimiter reads a first line such as "sep=;".
func excelDelimiter(data []byte) (byte, bool) {
	rest, found := bytes.CutPrefix(data, []byte("sep="))
	if !found || len(rest) < 2 || rest[1] != '\r' && rest[1] != '\n' {
		return 0, false
	}
	return rest[0], true
}

// skipLines moves to the line, whatever is written above it.
func skipLines(in *window.Window, line int64) error {
	if in.Line == line {
		return nil
	}
	for t := newTokenizer(in, syntax{delimiter: ','}); in.Line < line; {
		if err := t.next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return in.Fill()
}

func (t *table) readHeader(hasHeader bool) error {
	if len(t.cells) > infer.MaxColumns {
		return window.Errorf(t.line, "%v", infer.ErrTooManyColumns)
	}
	t.quotesAll = !slices.ContainsFunc(t.cells, func(c cell) bool { return !c.quoted && !c.blank() }) &&
		slices.ContainsFunc(t.cells, func(c cell) bool { return !needsQuotes(c.text) && bytes.IndexByte(c.text, t.delimiter) < 0 })
	t.names, t.unnamed = make([]string, len(t.cells)), make([]bool, len(t.cells))
	if t.held = !hasHeader; hasHeader {
		if t.options.Header == nil && !slices.ContainsFunc(t.cells, func(c cell) bool { return !isValue(c) }) {
			return window.Errorf(t.line, "the first row holds values, not the names of columns").
				WithHint(`set "header" to false, or to true if these are the names`)
		}
		t.header = bytes.Clone(t.raw)
		for i, c := range t.cells {
			t.names[i] = strings.Trim(string(t.text(c)), " \t\r\n\u00a0\ufeff")
			t.unnamed[i] = t.names[i] == ""
		}
	}
	written := slices.Clone(t.names)
	t.names, t.repeated = uniqueNames(t.names), map[string]string{}
	for i, name := range t.names {
		if written[i] != "" && written[i] != name {
			t.repeated[name] = written[i]
		}
	}
	return nil
}

// uniqueNames calls an empty name column_N, and a repeated one name_2, name_3 and so on.
func uniqueNames(names []string) []string {
	first := map[string]int{}
	for i, name := range slices.Backward(names) {
		first[name] = i
	}
	for i, name := range names {
		if name != "" && first[name] == i {
			continue
		}
		if name == "" {
			name = "column_" + strconv.Itoa(i+1)
		}
		names[i] = name
		for n := 2; ; n++ {
			if _, taken := first[names[i]]; !taken {
				break
			}
			names[i] = name + "_" + strconv.Itoa(n)
		}
		first[names[i]] = i
	}
	return names
}

func (t *table) blank() bool {
	for _, c := range t.cells {
		if !c.blank() || c.quoted && !t.quotesAll && t.names != nil {
			return false
		}
	}
	return true
}

// next moves to the next row of data, or returns [io.EOF].
func (t *table) next() error {
	if t.held {
		t.held = false
		return nil
	}
	for {
		switch err := t.tokenizer.next(); {
		case err != nil:
			return err
		case t.exact:
			return t.fit()
		case t.blank():
			if len(t.cells) == len(t.names) {
				t.blanksAhead++
			}
		case len(t.names) > 1 && t.header != nil && bytes.Equal(bytes.TrimPrefix(t.raw, []byte("\ufeff")), t.header):
			t.repeats++
		default:
			t.blanks, t.blanksAhead = t.blanks+t.blanksAhead, 0
			if t.total = 0; len(t.cells[0].text) == len("total") && bytes.EqualFold(t.cells[0].text, []byte("total")) {
				t.total = t.line
			}
			return t.fit()
		}
	}
}

func (t *table) fit() error {
	have, want := len(t.cells), len(t.names)
	switch {
	case have == want:
	case have == want+1 && t.trailing && len(t.cells[want].text) == 0:
		t.cells = t.cells[:want]
	case have > want:
		return t.ragged().WithHint(`put quotes around a value that holds the delimiter; if the header or the delimiter was mistaken, set "skip_rows" or "delimiter"`)
	case t.options.ShortRows == "pad", have == want-1 && t.unnamed != nil && t.unnamed[have]:
		for len(t.cells) < want {
			t.cells = append(t.cells, cell{plain: true})
		}
	default:
		return t.ragged().WithHint(`correct or remove the row, or set "short_rows" to "pad" if its last fields are empty`)
	}
	return nil
}

func (t *table) ragged() *protocol.Failure {
	return window.Errorf(t.line, "the row has %d fields, but the header has %d", len(t.cells), len(t.names))
}

// null reports whether the cell stands for no value.
func (t *table) null(c cell) bool {
	if c.quoted && !t.quotesAll {
		return false
	}
	for _, null := range t.options.NullValues {
		if string(c.text) == null {
			return true
		}
	}
	return len(c.text) == 0 && (!c.quoted || t.quotesNull)
}

// text returns the cell without the guard that [Encoder] may have put before it.
func (t *table) text(c cell) []byte {
	if c.quoted && len(c.text) > 1 && c.text[0] == guard && t.options.FormulaGuard && !t.quotesAll && t.delimiter == ',' && needsGuard(c.text) {
		return c.text[1:]
	}
	return c.text
}

// notes says what was left out, and what perhaps should have been.
func (t *table) notes() (notes []string) {
	if t.titleEnd > 0 {
		notes = append(notes, fmt.Sprintf(`the text above line %d was taken as a title; set "skip_rows" if that is not the header`, t.titleEnd+1))
	}
	if t.secondHeader > 0 {
		notes = append(notes, fmt.Sprintf(`line %d looks like units or a second header, and was read as a row; remove it, or set "skip_rows"`, t.secondHeader))
	}
	if t.total > 0 {
		notes = append(notes, fmt.Sprintf("line %d looks like a total, and was read as a row", t.total))
	}
	if t.repeats > 0 {
		notes = append(notes, fmt.Sprintf("skipped %d rows that repeat the header", t.repeats))
	}
	if t.blanks > 0 {
		notes = append(notes, fmt.Sprintf("skipped %d rows that have no value", t.blanks))
	}
	return notes
}
