package cli

import (
	"cmp"
	"io"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
)

// A table lines up text in columns.
type table struct {
	rows  [][]string
	right []bool
}

// newTable starts a table. A heading that begins with > is that of a column of figures.
func newTable(headings ...string) *table {
	t := &table{right: make([]bool, len(headings))}
	for i := range headings {
		headings[i], t.right[i] = strings.CutPrefix(headings[i], ">")
	}
	t.rows = [][]string{headings}
	return t
}

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(strings.Join(strings.Fields(printable(cell)), " "), "-")
	}
	t.rows = append(t.rows, cells)
}

func (t *table) lines() []string {
	widths := make([]int, len(t.right))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(cell))
		}
	}
	lines := make([]string, len(t.rows))
	for n, row := range t.rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = runewidth.FillRight(cell, widths[i])
			if t.right[i] {
				cells[i] = runewidth.FillLeft(cell, widths[i])
			}
		}
		lines[n] = strings.TrimRight(strings.Join(cells, "  "), " ")
	}
	return lines
}

func (t *table) print(w io.Writer) error {
	_, err := io.WriteString(w, strings.Join(t.lines(), "\n")+"\n")
	return err
}

// printable keeps text from a connector from driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
