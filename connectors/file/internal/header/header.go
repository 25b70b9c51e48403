// Package header finds the row that names the columns of a table that people made, in a CSV file or in a sheet.
//
// It skips a title only on a sure sign. Where another row could be the header just as well, it
// returns an error that names the setting, since a wrong choice would lose a row or misname every column.
package header

import (
	"bytes"
	"slices"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/internal/colname"
)

// SampleRows is how many rows from the top of a table the functions here should be given.
const SampleRows = 60

// A Row is one near the top of a table. It is not blank.
type Row struct {
	Line int64
	// Cells holds the texts, which may have spaces around them.
	Cells      [][]byte
	AfterBlank bool
}

// cell returns the text without its spaces. It is empty past the row's end.
func (r Row) cell(i int) []byte {
	if i >= len(r.Cells) {
		return nil
	}
	return bytes.Trim(r.Cells[i], " ")
}

// Filled counts the cells that are not blank.
func (r Row) Filled() (n int) {
	for i := range r.Cells {
		if len(r.cell(i)) > 0 {
			n++
		}
	}
	return n
}

func (r Row) isComment() bool { return bytes.HasPrefix(r.Cells[0], []byte("# ")) }

// isNames reports whether the row could be a header: it starts with no value, and only years are values in it.
func (r Row) isNames() bool {
	for i := range r.Cells {
		looks := looksOf(r.cell(i))
		if looks.isValue() && (i == 0 || looks != year) {
			return false
		}
	}
	return true
}

// headsValues reports whether a name in the row stands above a value in the next.
func (r Row) headsValues(below []Row) bool {
	for i := range r.Cells {
		if len(below) > 0 && looksOf(r.cell(i)) == name && looksOf(below[0].cell(i)).isValue() {
			return true
		}
	}
	return false
}

// TitleRows returns how many of the rows come before the header.
func TitleRows(rows []Row) int {
	widest := 0 // the most cells that are filled in a row above, other than a comment
	for n := 1; n < len(rows); n++ {
		if !rows[n-1].isComment() {
			widest = max(widest, rows[n-1].Filled())
		}
		header, below := rows[n], rows[n+1:]
		if header.Filled() <= max(widest, 1) || header.isComment() || !header.isNames() {
			continue
		}
		fitsBelow := len(below) == 0 || len(below[0].Cells) == len(header.Cells)
		if fitsBelow && !hasTable(rows[:n]) && isTitle(rows[:n], widest, header, below) {
			return n
		}
	}
	return 0
}

// hasTable reports whether some row has only names, of which one stands above two values that look alike.
func hasTable(rows []Row) bool {
	for n := 0; n+2 < len(rows); n++ {
		names := rows[n]
		if names.Filled() < 2 || !names.isNames() {
			continue
		}
		for i := range names.Cells {
			first, second := looksOf(rows[n+1].cell(i)), looksOf(rows[n+2].cell(i))
			if looksOf(names.cell(i)) == name && first.isValue() && first == second {
				return true
			}
		}
	}
	return false
}

// isTitle looks for a sign that rows are a title, since a header above ragged rows looks much the same.
func isTitle(above []Row, widest int, header Row, below []Row) bool {
	first := above[0]
	switch {
	case widest == 0: // they are comments
		return true
	case widest > 1: // such as "Account,123"
		return header.AfterBlank && (first.Filled() == 1 || len(first.cell(0)) > 0 && header.headsValues(below))
	case len(first.Cells) >= 3 && header.Filled() >= 3: // one name is no header for so many columns
		return true
	case len(below) == 0 && len(above) > 1: // the last value of a single column may hold a delimiter
		return false
	}
	return header.AfterBlank || len(first.cell(0)) > 0 && header.headsValues(below)
}

const (
	skipHint   = `set "skip_rows" to the number of lines above the header, which may be 0`
	headerHint = `set "header" to false, or to true if these are the names; if it is a title, set "skip_rows"`
)

// checkIsFirst fails if a later row may be the header, with the first one a title.
func checkIsFirst(rows []Row) error {
	first := rows[0]
	for n := 1; n < len(rows)-1; n++ {
		row, below := rows[n], rows[n+1:]
		hasDataBegun := !row.isNames() && (row.Filled() > 2 || n == 1 && !first.hasGap())
		if hasDataBegun { // a title may have a label with a value, but no more
			return nil
		}
		startsBlock := row.AfterBlank && !below[0].AfterBlank && row.Filled() >= first.Filled()
		isRepeat := slices.EqualFunc(row.Cells, first.Cells, bytes.Equal)
		if !isRepeat && (startsBlock || row.fillsGapOf(first)) && row.isNames() && row.headsValues(below) {
			return window.Ambiguousf(first.Line, "either this line or line %d may be the header", row.Line).WithHint(skipHint)
		}
	}
	return nil
}

func (r Row) hasGap() bool { return r.Filled() < len(r.Cells) }

// fillsGapOf leaves out the first column, which often has no name.
func (r Row) fillsGapOf(above Row) bool {
	for i := 1; i < len(above.Cells); i++ {
		if len(above.cell(i)) == 0 && len(r.cell(i)) > 0 {
			return true
		}
	}
	return false
}

// checkIsNames fails if the first row holds a value where a header would have a name.
func checkIsNames(rows []Row) error {
	first, below := rows[0], rows[1:]
	if first.repeatsOneText() {
		return window.Ambiguousf(first.Line, "the first row has the same text in every column, so it may not be a header").WithHint(headerHint)
	}
	years := 0
	for i := range first.Cells {
		if looksOf(first.cell(i)) == year {
			years++
		}
	}
	for i := range first.Cells {
		looks := looksOf(first.cell(i))
		isName := true
		switch looks {
		case blank, name:
		case number:
			isName = false
		case year:
			isName = i > 0 && (first.headsValues(below) || years > 1 && !onlyYears(below, i))
		default: // a column may well be named after a date, unless it holds dates
			isName = i > 0 && !slices.ContainsFunc(below, func(r Row) bool { return looksOf(r.cell(i)) == looks }) && len(below) > 0
		}
		if !isName {
			return window.Ambiguousf(first.Line, "the first row has a value in column %d, so it may not be a header", i+1).WithHint(headerHint)
		}
	}
	return nil
}

func (r Row) repeatsOneText() bool {
	differs := func(text []byte) bool { return !colname.Same(string(text), string(r.Cells[0])) }
	return len(r.Cells) >= 3 && !slices.ContainsFunc(r.Cells, differs)
}

func onlyYears(rows []Row, column int) bool {
	return len(rows) > 0 && !slices.ContainsFunc(rows, func(r Row) bool { return looksOf(r.cell(column)) != year })
}

// UnitsLine returns the line of a second row that has only names above values, or 0.
func UnitsLine(rows []Row) int64 {
	if len(rows) < 4 {
		return 0
	}
	second := rows[1]
	for i := range second.Cells {
		if looksOf(second.cell(i)).isValue() {
			return 0
		}
	}
	if !second.headsValues(rows[2:]) || !second.headsValues(rows[3:]) {
		return 0
	}
	return second.Line
}
