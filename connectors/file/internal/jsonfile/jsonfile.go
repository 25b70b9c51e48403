// Package jsonfile reads the records of JSON lines, of an array of objects, or
// of objects that follow one another in any layout, one record at a time.
package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/go-faster/jx"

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
	in     *window.Window
	dec    jx.Decoder
	place  place
	record []byte
	line   int64 // on which the record starts
	// unended says that the file stops inside an object or an array.
	unended bool

	compact bytes.Buffer
}

// NewReader returns a reader of r.
func NewReader(r io.Reader) *Reader { return &Reader{in: window.New(r, window.Size)} }

// Next returns the next object, valid until the next call, or [io.EOF].
func (r *Reader) Next() ([]byte, error) {
	for in := r.in; ; in.Data = in.Data[1:] {
		if len(in.Data) == 0 {
			if err := in.Fill(); err != nil {
				return nil, err
			}
		}
		if len(in.Data) == 0 {
			if r.place != outside {
				r.unended = true
				return nil, window.Errorf(in.Line, "the array is never closed").WithHint("the file may be cut short")
			}
			return nil, io.EOF
		}
		switch c := in.Data[0]; {
		case c == '\n':
			in.Line++
		case c == ' ', c == '\t', c == '\r':
		case c == '{' && r.place != afterElement:
			return r.object()
		case c == '[' && r.place == outside:
			r.place = afterBracket
		case c == ',' && r.place == afterElement:
			r.place = afterComma
		case c == ']' && r.place != outside:
			r.place = outside
		case c == 0:
			return nil, window.NotUTF8(in.Line)
		default:
			return nil, window.Errorf(in.Line, "expected a JSON object").
				WithHint("the file must hold one object a line or an array of objects, and no comments")
		}
	}
}

func (r *Reader) object() ([]byte, error) {
	in := r.in
	for {
		r.dec.ResetBytes(in.Data)
		raw, err := r.dec.Raw()
		if err == nil {
			r.record, r.line = raw, in.Line
			break
		}
		if in.EOF || !isCut(err) {
			r.unended = isCut(err)
			return nil, r.malformed(r.unended)
		}
		if err := in.Fill(); err != nil {
			return nil, err
		}
	}
	if !utf8.Valid(r.record) {
		return nil, window.NotUTF8(in.Line)
	}
	in.Data = in.Data[len(r.record):]
	in.Line += int64(bytes.Count(r.record, []byte("\n")))
	if r.place != outside {
		r.place = afterElement
	}
	return r.record, nil
}

// Unended reports whether Next failed because the file stops inside an object or an array.
func (r *Reader) Unended() bool { return r.unended }

func isCut(err error) bool { return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) }

func (r *Reader) malformed(cut bool) error {
	switch data := r.in.Data; {
	case len(data) > 1 && data[1] == 0:
		return window.NotUTF8(r.in.Line)
	case cut:
		return window.Errorf(r.in.Line, "the object that starts here is never closed").WithHint("the file may be cut short")
	}
	return window.Errorf(r.in.Line, "the object that starts here is not valid JSON").
		WithHint("look for a trailing comma, a comment, single quotes, NaN or a line that is cut short")
}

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
func Scan(from io.Reader, rows int64, mayGrow bool) (columns []protocol.Column, unended bool, err error) {
	var records infer.Records
	r := NewReader(from)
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
