// Package scratch holds data in a temporary file that has no name, so that not even a killed process leaves it behind.
package scratch

import (
	"bufio"
	"io"
	"os"

	"github.com/lighterdata/lighter/protocol"
)

// A File is written at its end, and read anywhere. It is created by its first write. The zero value is ready for use.
type File struct {
	file   *os.File
	buffer *bufio.Writer
	size   int64
}

// A Span is a part of a [File].
type Span struct{ Offset, Size int64 }

// Size returns how many bytes have been written.
func (f *File) Size() int64 { return f.size }

// Since returns the span of all that has been written since the file had that size.
func (f *File) Since(size int64) Span { return Span{Offset: size, Size: f.size - size} }

func (f *File) Write(p []byte) (int, error) {
	if f.file == nil {
		if err := f.create(); err != nil {
			return 0, explain(err)
		}
	}
	n, err := f.buffer.Write(p)
	f.size += int64(n)
	return n, explain(err)
}

func (f *File) create() error {
	file, err := os.CreateTemp("", "lighter-verify-")
	if err != nil {
		return err
	}
	f.file, f.buffer = file, bufio.NewWriterSize(file, 64<<10)
	return os.Remove(file.Name())
}

// Read returns a reader of a span that has been written.
func (f *File) Read(span Span) (io.Reader, error) {
	if f.file == nil {
		return io.MultiReader(), nil
	}
	return io.NewSectionReader(f.file, span.Offset, span.Size), explain(f.buffer.Flush())
}

// Close frees the file's room.
func (f *File) Close() {
	if f.file != nil {
		_ = f.file.Close() // nothing in it is wanted
	}
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	return &protocol.Failure{Message: "write a temporary file", Err: err, Hint: "make room in the temporary folder, or set TMPDIR"}
}
