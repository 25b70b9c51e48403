package csvfile

import (
	"bufio"
	"errors"
	"io"
	"slices"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/protocol"
)

// Header returns the names in the first row of a file that is read as an [Encoder] writes.
func (e *Encoder) Header(r io.Reader) ([]string, error) {
	return readNames(e.newTokenizer(r))
}

func readNames(t *tokenizer) (names []string, err error) {
	err = t.next()
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	for _, c := range t.cells {
		name := c.text
		if c.isGuarded() {
			name = name[1:]
		}
		names = append(names, string(name))
	}
	return names, err
}

// Rearrange copies the rows of a file, less its header, with their fields in the order
// of columns. That must have each column of the file. A field that a row lacks is null.
func (e *Encoder) Rearrange(w io.Writer, r io.Reader, columns []protocol.Column) error {
	t := e.newTokenizer(r)
	names, err := readNames(t)
	if err != nil {
		return err
	}
	positions := make([]int, len(columns))
	for i, c := range columns {
		positions[i] = slices.Index(names, c.Name)
	}
	out := bufio.NewWriterSize(w, window.Size)
	var verbatim Encoder // the fields have their guards already
	var line []byte
	for {
		err := t.next()
		switch {
		case errors.Is(err, io.EOF):
			return out.Flush()
		case err != nil:
			return err
		case len(t.raw) == 0 && len(names) > 1:
			continue
		case len(t.cells) != len(names):
			return window.Errorf(t.line, "the row has %d fields, and the header %d", len(t.cells), len(names))
		}
		line = line[:0]
		for i, position := range positions {
			if i > 0 {
				line = append(line, e.Delimiter())
			}
			if position >= 0 {
				line = verbatim.appendText(line, t.cells[position].text, t.cells[position].quoted)
			}
		}
		line = append(line, '\n')
		_, _ = out.Write(line) // Flush reports it
	}
}
