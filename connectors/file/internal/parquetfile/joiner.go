package parquetfile

import (
	"io"
	"os"

	"github.com/parquet-go/parquet-go"
)

// A Joiner makes one file of the row groups of several.
type Joiner struct {
	writer  *parquet.GenericWriter[any]
	scratch string
}

// NewJoiner takes files that [Encoder.Write] made with the same compression, and with the columns
// that the encoder has now. The path of its temporary file starts with scratch.
func (e *Encoder) NewJoiner(to io.Writer, compression, scratch string) *Joiner {
	return &Joiner{writer: e.newWriter(to, compression), scratch: scratch}
}

// Add appends the rows of a file.
func (j *Joiner) Add(stored io.Reader) error {
	file, err := createScratch(j.scratch) // a file is read from its end
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	size, err := io.Copy(file, stored)
	if err != nil {
		return err
	}
	opened, err := parquet.OpenFile(file, size)
	if err != nil {
		return err
	}
	for _, group := range opened.RowGroups() {
		if _, err := j.writer.WriteRowGroup(group); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the file.
func (j *Joiner) Close() error { return j.writer.Close() }
