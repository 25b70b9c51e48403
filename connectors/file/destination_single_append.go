package file

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/lighterdata/lighter/connectors/file/internal/jsonfile"
	"github.com/lighterdata/lighter/connectors/file/internal/receipt"
	"github.com/lighterdata/lighter/protocol"
)

// A textSource calls use with the text of a file, each time from its start.
type textSource func(use func(io.Reader) error) error

// appendToOld returns a file with the rows of the one that was found, and then those of added. It corrects next for that.
func (w *singleWriter) appendToOld(ctx context.Context, added *os.File, next *receipt.Receipt) (*os.File, error) {
	reader := &source{place: w.dest.place}
	oldText := func(use func(io.Reader) error) error {
		old := &input{Object: *w.found.File}
		return reader.about(old, reader.withText(ctx, old, use))
	}
	addedText := func(use func(io.Reader) error) error {
		text, err := decompress(io.NewSectionReader(added, 0, math.MaxInt64), w.cfg.Compression)
		if err != nil {
			return err
		}
		defer text.Close()
		return use(text)
	}

	columns, err := w.joinedColumns(oldText)
	if err != nil {
		return nil, err
	}
	next.JSONSchema, next.Rows = protocol.Schema(columns), nil
	if w.found.Intact && w.found.Rows != nil {
		next.Rows = new(*w.found.Rows + w.rows)
	}
	joined, err := w.create(w.prefix + "joined")
	if err != nil {
		return nil, err
	}
	return joined, compress(w.cfg, joined, func(to io.Writer) error {
		if w.cfg.Format == formatJSONL {
			return joinLines(to, oldText, addedText)
		}
		return w.joinCSV(to, columns, oldText, addedText)
	})
}

// joinedColumns returns the old file's columns, with their present types, and then the new ones.
func (w *singleWriter) joinedColumns(oldText textSource) ([]protocol.Column, error) {
	columns := protocol.Columns(w.found.JSONSchema)
	if !w.found.Intact {
		var err error
		columns, err = w.adoptedColumns(oldText)
		if err != nil {
			return nil, err
		}
	}
	for _, c := range w.encoder.columns() {
		if i := indexOfColumn(columns, c.Name); i >= 0 {
			columns[i] = c
		} else {
			columns = append(columns, c)
		}
	}
	return columns, nil
}

func indexOfColumn(columns []protocol.Column, name string) int {
	return slices.IndexFunc(columns, func(c protocol.Column) bool { return c.Name == name })
}

// adoptedColumns returns those of a CSV file that no load wrote. Each must be the
// stream's, which shows that the file has a header and the same delimiter.
func (w *singleWriter) adoptedColumns(oldText textSource) (columns []protocol.Column, err error) {
	if w.cfg.Format == formatJSONL {
		return nil, oldText(checkJSONLines)
	}
	var names []string
	err = oldText(func(text io.Reader) (err error) {
		names, err = w.cfg.csvEncoder().Header(text)
		return err
	})
	for _, name := range names {
		isStreams := indexOfColumn(w.encoder.columns(), name) >= 0 || name == metaColumn
		if !isStreams || indexOfColumn(columns, name) >= 0 {
			return nil, protocol.Configf("rows cannot be added to %s: its first row has %q twice, or that is not a column of the stream", w.name, name).
				WithHint("name another file; this one is as it was")
		}
		columns = append(columns, protocol.Column{Name: name, Type: protocol.Type{Kind: protocol.KindJSON}})
	}
	return columns, err
}

func checkJSONLines(text io.Reader) error {
	_, _, err := jsonfile.Scan(text, "", 0, false)
	return err
}

func (w *singleWriter) joinCSV(to io.Writer, columns []protocol.Column, files ...textSource) error {
	csv := w.cfg.csvEncoder()
	if _, err := to.Write(csv.AppendHeader(nil, columns)); err != nil {
		return err
	}
	for _, file := range files {
		if err := file(func(text io.Reader) error { return csv.Rearrange(to, text, columns) }); err != nil {
			return err
		}
	}
	return nil
}

func joinLines(to io.Writer, files ...textSource) error {
	out := &lineEnder{Writer: to}
	for _, file := range files {
		if err := file(out.copyEnded); err != nil {
			return err
		}
	}
	return nil
}

// A lineEnder knows whether what it has written stops inside a line.
type lineEnder struct {
	io.Writer
	unended bool
}

func (w *lineEnder) Write(p []byte) (int, error) {
	if len(p) > 0 {
		w.unended = p[len(p)-1] != '\n'
	}
	return w.Writer.Write(p)
}

// copyEnded copies a text, and ends its last line.
func (w *lineEnder) copyEnded(text io.Reader) error {
	_, err := io.Copy(w, text)
	if err == nil && w.unended {
		_, err = fmt.Fprintln(w)
	}
	return err
}
