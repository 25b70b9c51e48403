// Package window holds the part of a text file that a parser is working on.
package window

import (
	"errors"
	"fmt"
	"io"

	"github.com/lighterdata/lighter/protocol"
)

const (
	// MaxRow is the size of the largest row, in bytes.
	MaxRow = 96 << 20
	// Size is the usual size of a window.
	Size = 256 << 10
	// firstSize is what is allocated until the input proves longer, since a folder may have many small files.
	firstSize = 4 << 10
)

// A Window is a buffer that grows to hold one row.
type Window struct {
	// Data is what has been read and not yet consumed. The parser reslices it.
	Data []byte
	// EOF says that nothing follows Data.
	EOF bool
	// Line is the number of the line on which Data starts. The parser advances it.
	Line int64

	r    io.Reader
	buf  []byte
	size int
}

// New returns an empty window on r.
func New(r io.Reader, size int) *Window {
	return &Window{r: r, buf: make([]byte, min(size, firstSize)), size: size, Line: 1}
}

// Fill lengthens Data or sets EOF. Earlier slices of Data become invalid.
func (w *Window) Fill() error {
	if len(w.Data) >= MaxRow {
		return Errorf(w.Line, "a row is larger than the limit of %d MiB", MaxRow>>20).WithHint("look for a quote that is never closed")
	}
	if len(w.Data) == len(w.buf) {
		w.buf = make([]byte, min(2*len(w.buf), MaxRow))
	}
	n := copy(w.buf, w.Data)
	for n < len(w.buf) && !w.EOF {
		more, err := w.r.Read(w.buf[n:])
		n += more
		if w.EOF = errors.Is(err, io.EOF); err != nil && !w.EOF {
			return err
		}
		if n == len(w.buf) && n < w.size && !w.EOF {
			w.buf = append(w.buf, make([]byte, w.size-n)...)
		}
	}
	w.Data = w.buf[:n]
	return nil
}

// Errorf reports a fault of the file at a line.
func Errorf(line int64, format string, args ...any) *protocol.Failure {
	return protocol.Configf("line %d: %s", line, fmt.Sprintf(format, args...))
}

// Ambiguousf is [Errorf] for a place that can be read in two ways, between which a setting must decide.
func Ambiguousf(line int64, format string, args ...any) *protocol.Failure {
	return Errorf(line, format, args...).WithCode(protocol.CodeAmbiguousFile)
}

// NotUTF8 reports a line that is not text in the encoding in force.
func NotUTF8(line int64) *protocol.Failure {
	return Errorf(line, "the text is not in UTF-8").
		WithHint(`set "encoding" to what the file was saved in, such as windows-1252 or utf-16le`)
}
