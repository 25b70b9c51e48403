package csvfile

import (
	"bytes"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
)

// Some programs write no quotes, and let a value start or end with one. Two such values would swallow the rows between them.

// mayBeSeveralRows reports whether each line of the current row is as wide as the header, if quotes are ordinary text.
func (t *table) mayBeSeveralRows() bool {
	if t.exact || t.options.Quote != "" || t.options.Escape != "" || t.quotesAll || len(t.names) < 2 {
		return false
	}
	for line := range bytes.Lines(t.raw) {
		isBlank := len(bytes.TrimRight(line, "\r\n")) == 0
		if !isBlank && bytes.Count(line, []byte{t.delimiter}) != len(t.names)-1 {
			return false
		}
	}
	return true
}

// fitSeveralRows decides on a row that may be several. Quotes are standard with commas and semicolons,
// so there they are in doubt only if they enclose a whole row and the file has no others.
func (t *table) fitSeveralRows() error {
	isStandard := t.delimiter == ',' || t.delimiter == ';'
	if !isStandard || len(t.cells) != len(t.names) {
		return strayQuote(t.line)
	}
	if t.breaks > 1 {
		t.strayRows++
		if t.strayLine == 0 {
			t.strayLine = t.line
		}
	}
	return nil
}

// checkQuotesAtEnd returns the error with which the rows have ended, unless the file's only quotes are in doubt.
func (t *table) checkQuotesAtEnd(err error) error {
	if t.strayRows > 0 && t.strayRows == t.quotedCells {
		return strayQuote(t.strayLine)
	}
	return err
}

func strayQuote(line int64) error {
	return window.Ambiguousf(line, "a quote that opens here closes on a later line, but each of those lines could also be a row").
		WithHint(`set "quote" to "none" if quotes are ordinary text in the file, or to "\"" if they enclose values`)
}
