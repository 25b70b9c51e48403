package csvfile

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/lighterdata/lighter/connectors/file/internal/header"
	"github.com/lighterdata/lighter/connectors/file/internal/window"
)

const delimiters = "|;\t" // besides the comma

// A guess is one way to read the top of a file.
type guess struct {
	syntax
	rows   []header.Row // from the header on
	titled bool
}

// sniff finds the syntax and the header of the table at the start of the window, and consumes nothing.
func sniff(in *window.Window, s syntax, findTitle bool) guess {
	if s.delimiter != 0 {
		return try(in, s, findTitle)
	}
	s.delimiter = ','
	best := try(in, s, findTitle)
	for _, s.delimiter = range []byte(delimiters) {
		// A tie goes against the comma, the likeliest of them to be text.
		if g := try(in, s, findTitle); g.score() > 0 && cmp.Or(g.score()-best.score(), g.width()-best.width()) >= 0 {
			best = g
		}
	}
	return best
}

func try(in *window.Window, s syntax, findTitle bool) guess {
	g := guess{syntax: s, rows: sample(*in, s)}
	if findTitle {
		n := header.TitleRows(g.rows)
		g.rows, g.titled = g.rows[n:], n > 0
	}
	if g.width() > 1 && !s.spaced && !slices.ContainsFunc(g.rows[0].Cells[1:], func(text []byte) bool { return !bytes.HasPrefix(text, []byte(" ")) }) {
		s.spaced = true
		return try(in, s, findTitle)
	}
	return g
}

func sample(in window.Window, s syntax) []header.Row {
	var rows []header.Row
	afterBlank := false
	for t := newTokenizer(&in, s); len(rows) < header.SampleRows && t.split() == nil; t.unescaped = nil {
		row := header.Row{Line: t.line, Cells: make([][]byte, len(t.cells)), AfterBlank: afterBlank}
		for i, c := range t.cells {
			row.Cells[i] = c.text
		}
		afterBlank = row.Filled() == 0
		if !afterBlank {
			rows = append(rows, row)
		}
	}
	return rows
}

func (g guess) width() int {
	if len(g.rows) == 0 {
		return 0
	}
	return len(g.rows[0].Cells)
}

// score counts the rows that are as wide as the header, twice if the table starts at the top.
func (g guess) score() (n int) {
	if g.width() < 2 {
		return 0
	}
	for _, row := range g.rows {
		if len(row.Cells) == g.width() || len(row.Cells) == g.width()+1 && len(bytes.Trim(row.Cells[g.width()], " ")) == 0 {
			n++
		}
	}
	if !g.titled && len(g.rows) > 1 && len(g.rows[1].Cells) == g.width() {
		n *= 2
	}
	return n
}
