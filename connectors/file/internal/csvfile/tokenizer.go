// Package csvfile reads delimited text as people save it, and writes CSV.
//
// A file is read twice. [Scan] finds its [Layout]: the delimiter, the header and
// a type for each column that holds all of its values. A [Reader] then turns rows into records.
package csvfile

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
)

// A syntax says how cells are separated. Zero stands for no quote, or no escape.
type syntax struct {
	delimiter, quote, escape byte
	// spaced says that a space follows each delimiter.
	spaced bool
}

type cell struct {
	text   []byte
	quoted bool
}

// Classes of bytes.
const (
	ordinary = iota
	separator
	lineEnd
	quoteMark
	escapeMark
)

// A tokenizer splits rows into cells without copying them. encoding/csv would
// allocate for each row, and cannot tell "" from nothing.
type tokenizer struct {
	syntax
	in    *window.Window
	class [256]uint8

	// The current row, valid until the next.
	cells []cell
	raw   []byte
	line  int64
	// unended says that the file stops inside the row. It is set also if the row fails for that.
	unended bool

	unescaped []byte
	breaks    int64 // line ends inside the row
	// quotedCells counts those of all rows so far.
	quotedCells int64
}

var errMore = errors.New("the row goes on past the window")

func newTokenizer(in *window.Window, s syntax) *tokenizer {
	t := &tokenizer{syntax: s, in: in}
	t.class[s.escape], t.class[s.quote], t.class[0] = escapeMark, quoteMark, ordinary
	t.class[s.delimiter], t.class['\n'], t.class['\r'] = separator, lineEnd, lineEnd
	return t
}

// next moves to the next row, which may be blank, or returns [io.EOF].
func (t *tokenizer) next() error {
	for {
		before := t.quotedCells
		if err := t.split(); err != errMore { //nolint:errorlint // it is never wrapped
			return err
		}
		t.quotedCells = before
		if err := t.in.Fill(); err != nil {
			return err
		}
	}
}

// split takes one row from the window.
func (t *tokenizer) split() error {
	data := t.in.Data
	if len(data) == 0 && t.in.EOF {
		return io.EOF
	}
	t.cells, t.unescaped, t.line, t.breaks = t.cells[:0], t.unescaped[:0], t.in.Line, 0
	i := 0
	for ; ; i++ {
		if t.spaced && i > 0 && i < len(data) && data[i] == ' ' {
			i++
		}
		start := i
		i = t.skipOrdinary(data, i)
		c := cell{text: data[start:i]}
		if i < len(data) && t.class[data[i]] != separator && t.class[data[i]] != lineEnd {
			var err error
			if c, i, err = t.intricateCell(data, start, i); err != nil {
				return err
			}
		}
		t.cells = append(t.cells, c)
		if i == len(data) || data[i] != t.delimiter {
			break
		}
	}
	if !t.in.EOF && (i == len(data) || i == len(data)-1 && data[i] == '\r') {
		return errMore
	}
	t.unended = i == len(data)
	t.raw = data[:i]
	if !utf8.Valid(t.raw) {
		return window.NotUTF8(t.line)
	}
	if i+1 < len(data) && data[i] == '\r' && data[i+1] == '\n' {
		i++
	}
	t.in.Data = data[min(i+1, len(data)):]
	t.in.Line += t.breaks + 1
	return nil
}

// skipOrdinary returns the place of the first byte from i on that is of another class.
func (t *tokenizer) skipOrdinary(data []byte, i int) int {
	for n, c := range data[i:] {
		if t.class[c] != ordinary {
			return i + n
		}
	}
	return len(data)
}

// intricateCell reads the cell that begins at start and is ordinary up to i.
func (t *tokenizer) intricateCell(data []byte, start, i int) (c cell, end int, err error) {
	c = cell{quoted: t.class[data[start]] == quoteMark}
	if c.quoted {
		start, i = start+1, start+1
	}
	copied := len(t.unescaped)
	for i = t.skipOrdinary(data, i); i < len(data); i = t.skipOrdinary(data, i+1) {
		class := t.class[data[i]]
		var following uint8
		if i+1 < len(data) {
			following = t.class[data[i+1]]
		}
		if class == escapeMark && following != ordinary || c.quoted && class == quoteMark && following == quoteMark {
			t.unescaped = append(t.unescaped, data[start:i]...)
			start, i = i+1, i+1
		} else if c.quoted && class == quoteMark || !c.quoted && (class == separator || class == lineEnd) {
			break
		}
		if data[i] == '\n' {
			t.breaks++
		}
	}
	c.text = data[start:i]
	if len(t.unescaped) > copied {
		t.unescaped = append(t.unescaped, c.text...)
		c.text = t.unescaped[copied:]
	}
	if !c.quoted {
		return c, i, nil
	}
	t.quotedCells++
	end, err = t.closeQuote(data, i)
	return c, end, err
}

// closeQuote returns the end of a cell whose closing quote is due at i.
func (t *tokenizer) closeQuote(data []byte, i int) (int, error) {
	if i == len(data) {
		if !t.in.EOF {
			return 0, errMore
		}
		t.unended = true
		return 0, window.Errorf(t.line, "a quote is never closed").
			WithHint(`the file may be cut short; if quotes are ordinary text in it, set "quote" to "none"`)
	}
	for i++; i < len(data) && data[i] == ' ' && t.delimiter != ' '; {
		i++
	}
	if i < len(data) && t.class[data[i]] != separator && t.class[data[i]] != lineEnd {
		return 0, window.Errorf(t.line+t.breaks, "text follows a closing quote").
			WithHint(`if the file writes \" for a quote, set "escape" to "\\"; if quotes are ordinary text in it, set "quote" to "none"`)
	}
	return i, nil
}

func (c cell) trimmed() []byte {
	if n := len(c.text); n == 0 || c.text[0] != ' ' && c.text[n-1] != ' ' {
		return c.text
	}
	return bytes.Trim(c.text, " ")
}

func (c cell) blank() bool { return len(c.trimmed()) == 0 }
