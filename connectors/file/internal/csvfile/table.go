package csvfile

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/lighterdata/lighter/connectors/file/internal/header"
	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/internal/plural"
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

	headerLine int64
	// strayLine is that of the first row whose quotes may be ordinary text. strayRows counts all such rows.
	strayLine, strayRows int64
	notes                header.Notes
	totals               header.Totals
}

// openTable reads up to the first row of data. An empty file has no names.
// If the file may still grow and stops before that row, it returns [io.ErrUnexpectedEOF].
func openTable(r io.Reader, o *Options, known colname.Spellings, mayGrow bool) (*table, error) {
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
	hasHeader := o.HasHeader()
	g := sniff(in, s, o.FindsTitle())
	t := &table{tokenizer: newTokenizer(in, g.syntax), options: o, totals: o.Totals()}
	if g.titled {
		t.notes.TitleEnd, first = g.rows[0].Line-1, g.rows[0].Line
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
	if err := o.Check(g.rows); err != nil {
		return nil, err
	}
	t.notes.Units = header.UnitsLine(g.rows)
	t.trailing = len(g.rows) > 2 && !slices.ContainsFunc(g.rows[1:], func(r header.Row) bool {
		return len(r.Cells) != g.width()+1 || len(r.Cells[g.width()]) > 0
	})
	return t, t.readHeader(hasHeader, known)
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

func (t *table) readHeader(hasHeader bool, known colname.Spellings) error {
	if len(t.cells) > infer.MaxColumns {
		return window.Errorf(t.line, "%v", infer.ErrTooManyColumns)
	}
	t.quotesAll = !slices.ContainsFunc(t.cells, func(c cell) bool { return !c.quoted && !c.blank() }) &&
		slices.ContainsFunc(t.cells, func(c cell) bool { return !needsQuotes(c.text) && bytes.IndexByte(c.text, t.delimiter) < 0 })
	written := make([]string, len(t.cells))
	t.unnamed = make([]bool, len(t.cells))
	t.held = !hasHeader
	if hasHeader {
		t.header, t.headerLine = bytes.Clone(t.raw), t.line
		for i, c := range t.cells {
			written[i] = header.Trim(t.text(c))
			t.unnamed[i] = written[i] == ""
		}
	}
	t.names, t.repeated = header.Names(written, known)
	return nil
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
		case errors.Is(err, io.EOF):
			return cmp.Or(t.totals.CheckLast(), t.checkQuotesAtEnd(err))
		case err != nil:
			return err
		case t.exact:
			return t.fit()
		case t.blank():
			if len(t.cells) == len(t.names) {
				t.notes.Blank(1)
			}
		case len(t.names) > 1 && t.header != nil && bytes.Equal(bytes.TrimPrefix(t.raw, []byte("\ufeff")), t.header):
			t.notes.Repeats++
		case !t.totals.Skips(t.line, t.cells[0].text):
			t.notes.Data()
			return t.fit()
		}
	}
}

func (t *table) fit() error {
	have, want := len(t.cells), len(t.names)
	switch {
	case t.breaks > 0 && t.mayBeSeveralRows():
		return t.fitSeveralRows()
	case have == want:
	case have == want+1 && t.trailing && len(t.cells[want].text) == 0:
		t.cells = t.cells[:want]
	case have > want:
		return t.ragged().WithHint(`put quotes around a value that holds the delimiter; if the header or the delimiter was mistaken, set "skip_rows" or "delimiter"`)
	case t.options.ShortRows == "pad", have == want-1 && t.unnamed != nil && t.unnamed[have]:
		for len(t.cells) < want {
			t.cells = append(t.cells, cell{})
		}
	default:
		return t.ragged().WithHint(`correct or remove the row, or set "short_rows" to "pad" if its last fields are empty; if quotes are ordinary text in the file, set "quote" to "none"`)
	}
	return nil
}

func (t *table) ragged() *protocol.Failure {
	return window.Errorf(t.line, "the row has %s, but the header has %d", plural.Count(len(t.cells), "field"), len(t.names))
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
	if c.isGuarded() && t.options.FormulaGuard && !t.quotesAll && (t.delimiter == ',' || t.delimiter == '\t') {
		return c.text[1:]
	}
	return c.text
}

func (c cell) isGuarded() bool {
	return c.quoted && len(c.text) > 1 && c.text[0] == guard && needsGuard(c.text)
}
