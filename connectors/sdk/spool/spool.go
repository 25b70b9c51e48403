// Package spool holds records back until they may be sent. A destination that has no
// transactions adds them in Write, drains them in Commit, and drops them in Discard and Close.
package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/lighterdata/lighter/protocol"
)

// inMemory is the most that a spool holds in memory. A load has one for each stream.
const inMemory = 16 << 10

// A Spool is a queue of lines. What does not fit in memory is in a temporary
// file with no name, which not even a killed process leaves behind. The zero
// value is ready for use.
type Spool struct {
	file *os.File
	tail []byte
}

// Add appends a line, which must hold no newline.
func (s *Spool) Add(line []byte) error {
	if len(s.tail)+len(line) < inMemory {
		s.tail = append(s.tail, line...)
	} else if err := s.spill(line); err != nil {
		return &protocol.Failure{Message: "hold records in a temporary file", Err: err, Hint: "make room in the temporary folder, or set TMPDIR"}
	}
	s.tail = append(s.tail, '\n')
	return nil
}

// spill moves what is in memory to the file, and adds line there.
func (s *Spool) spill(line []byte) (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "lighter-spool-")
		if err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	if _, err := s.file.Write(s.tail); err != nil {
		return err
	}
	s.tail = s.tail[:0]
	_, err = s.file.Write(line)
	return err
}

// Drain calls f with each line, which is valid only during the call, and empties the spool.
func (s *Spool) Drain(f func(line []byte) error) error {
	defer s.Drop()
	if s.file == nil {
		for line := range bytes.Lines(s.tail) {
			if err := f(line[:len(line)-1]); err != nil {
				return err
			}
		}
		return nil
	}
	lines := protocol.NewLineReader(io.MultiReader(io.NewSectionReader(s.file, 0, 1<<62), bytes.NewReader(s.tail)))
	for {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read held records: %w", err)
		}
		if err := f(line); err != nil {
			return err
		}
	}
}

// Drop empties the spool.
func (s *Spool) Drop() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted
	}
	*s = Spool{}
}
