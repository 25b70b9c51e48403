package header

import (
	"bytes"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
)

// Totals applies [Settings.TotalRows] to the rows of one table. A total that is loaded as a row would double every sum.
type Totals struct {
	setting string
	// line is that of the latest row, if it is a total.
	line int64
}

// Totals returns those of a table that is about to be read.
func (s Settings) Totals() Totals { return Totals{setting: s.TotalRows} }

// Skips takes each row of data by its first cell, and reports whether it is to be left out.
func (t *Totals) Skips(line int64, first []byte) bool {
	t.line = 0
	if len(first) != len("total") || !bytes.EqualFold(first, []byte("total")) {
		return false
	}
	t.line = line
	return t.setting == "skip"
}

// CheckLast fails if the last row is a total, and no setting says what to do with it.
func (t *Totals) CheckLast() error {
	if t.line == 0 || t.setting != "" {
		return nil
	}
	return window.Ambiguousf(t.line, "the last row looks like a total of the others").
		WithHint(`set "total_rows" to "skip" to leave it out, or to "keep" if it is data`)
}
