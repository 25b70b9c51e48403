package header

import (
	"fmt"

	"github.com/lighterdata/lighter/internal/plural"
)

// Notes gather what was left out of a table, and what perhaps should have been. A line that is 0 stands for none.
type Notes struct {
	TitleEnd, Units int64
	// Repeats counts the rows that repeat the header.
	Repeats int64

	blanks, blanksAhead int64
}

// Blank notes rows whose cells are all empty.
func (n *Notes) Blank(rows int64) { n.blanksAhead += rows }

// Data notes a row of data.
func (n *Notes) Data() {
	n.blanks += n.blanksAhead
	n.blanksAhead = 0
}

// List returns the notes as sentences, once the table has been read.
func (n *Notes) List() (notes []string) {
	if n.TitleEnd > 0 {
		notes = append(notes, fmt.Sprintf(`the text above line %d was taken as a title; set "skip_rows" if that is not the header`, n.TitleEnd+1))
	}
	if n.Units > 0 {
		notes = append(notes, fmt.Sprintf(`line %d looks like units or a second header, and was read as a row; remove it, or set "skip_rows"`, n.Units))
	}
	if n.Repeats > 0 {
		notes = append(notes, fmt.Sprintf("skipped %s that %s the header", plural.Count(n.Repeats, "row"), plural.Word(n.Repeats, "repeats", "repeat")))
	}
	if n.blanks > 0 {
		notes = append(notes, fmt.Sprintf("skipped %s that %s no value", plural.Count(n.blanks, "row"), plural.Word(n.blanks, "has", "have")))
	}
	return notes
}
