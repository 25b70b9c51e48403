// Package jsonfile reads the records of JSON lines, of an array of objects, of objects that
// follow one another in any layout, or of a list inside an object, one record at a time.
package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

// A place is where the reader stands between records.
type place int

const (
	outside place = iota
	afterBracket
	afterElement
	afterComma
)

// A Reader yields the objects of a file.
type Reader struct {
	scanner
	// path leads from each object of the file to its list of records. It is empty if the objects are the records.
	path string
	// depth counts the objects that are open around that list.
	depth  int
	place  place
	record []byte
	line   int64 // on which the record starts

	compact bytes.Buffer
}

// NewReader returns a reader of r. Unless it is empty, path has the names that lead to the records, joined by dots.
func NewReader(r io.Reader, path string) *Reader {
	return &Reader{scanner: scanner{in: window.New(r, window.Size)}, path: path}
}

// Next returns the next object, valid until the next call, or [io.EOF].
func (r *Reader) Next() ([]byte, error) {
	for {
		c, err := r.peek()
		if errors.Is(err, io.EOF) && r.place != outside {
			return nil, r.neverClosed("the array")
		}
		if err != nil {
			return nil, err
		}
		switch {
		case r.place == outside && r.path != "":
			err = r.enter(r.path)
		case c == '{' && r.place != afterElement:
			return r.object()
		case c == '[' && r.place == outside:
			r.step(afterBracket)
		case c == ',' && r.place == afterElement:
			r.step(afterComma)
		case c == ']' && r.place != outside:
			r.step(outside)
			err = r.leave()
		default:
			err = window.Errorf(r.in.Line, "expected a JSON object").
				WithHint("the file must hold one object a line or an array of objects, and no comments")
		}
		if err != nil {
			return nil, err
		}
	}
}

func (r *Reader) step(to place) {
	r.consume()
	r.place = to
}

func (r *Reader) object() (_ []byte, err error) {
	r.line = r.in.Line
	r.record, err = r.value()
	if err == nil && r.place != outside {
		r.place = afterElement
	}
	return r.record, err
}

// enter moves into the list at the rest of the path, from the start of an object.
func (r *Reader) enter(rest string) error {
	line := r.in.Line
	isObject, err := r.take('{')
	if err != nil {
		return err
	}
	r.depth++
	for first := true; isObject; first = false {
		name, found, err := r.field(first)
		if err != nil {
			return err
		}
		if !found {
			break
		}
		if inner, leadsOn := strings.CutPrefix(rest, name+"."); leadsOn {
			return r.enter(inner)
		}
		if name == rest {
			return r.enterList()
		}
		if err := r.skip(0); err != nil {
			return err
		}
	}
	return r.noList(line)
}

func (r *Reader) enterList() error {
	isList, err := r.take('[')
	if err == nil && !isList {
		return r.noList(r.in.Line)
	}
	r.place = afterBracket
	return err
}

func (r *Reader) noList(line int64) error {
	return window.Errorf(line, "there is no list at %q", r.path).
		WithHint(`set "records" to the names that lead to the list, as in data.items, or to "." if the file's objects are the records`)
}

// leave moves past the objects around a list that has ended.
func (r *Reader) leave() error {
	for ; r.depth > 0; r.depth-- {
		if err := r.skipFields(false, 0); err != nil {
			return err
		}
	}
	return nil
}

// Unended reports whether Next failed because the file stops inside an object or an array.
func (r *Reader) Unended() bool { return r.unended }

// Record returns what Next did, on one line.
func (r *Reader) Record() []byte {
	if r.line == r.in.Line && bytes.IndexByte(r.record, '\r') < 0 {
		return r.record
	}
	r.compact.Reset()
	_ = json.Compact(&r.compact, r.record) // Next has checked it
	return r.compact.Bytes()
}

// Scan returns the columns of the first rows of a file, or of all if rows is 0. One that
// was always null has the zero type. Only a file that may still grow may be unended.
func Scan(from io.Reader, path string, rows int64, mayGrow bool) (columns []protocol.Column, unended bool, err error) {
	var records infer.Records
	r := NewReader(from, path)
	r.nonFiniteAsZero = true
	for n := int64(0); rows == 0 || n < rows; n++ {
		record, err := r.Next()
		if errors.Is(err, io.EOF) || mayGrow && r.unended {
			break
		} else if err != nil {
			return nil, false, err
		}
		if err := records.Add(record); err != nil {
			return nil, false, window.Errorf(r.line, "%v", err)
		}
	}
	return records.Observed(), r.unended, nil
}
