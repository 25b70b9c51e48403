package jsonfile

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
)

// maxDepth is how many objects and arrays that are too large for the window may be nested.
const maxDepth = 1000

// A scanner moves through JSON of any size. Only a value that it returns has to fit in memory.
type scanner struct {
	in  *window.Window
	dec jx.Decoder
	// unended says that the file stops inside an object or an array.
	unended bool
	// nonFiniteAsZero gives NaN and the infinities as 0.0, which has their type, and not as strings.
	nonFiniteAsZero bool
	repaired        []byte
}

// peek moves past white space and returns the byte that follows, or [io.EOF].
func (s *scanner) peek() (byte, error) {
	for in := s.in; ; in.Data = in.Data[1:] {
		if len(in.Data) == 0 {
			if err := in.Fill(); err != nil {
				return 0, err
			}
		}
		if len(in.Data) == 0 {
			return 0, io.EOF
		}
		switch c := in.Data[0]; c {
		case '\n':
			in.Line++
		case ' ', '\t', '\r':
		case 0:
			return 0, window.NotUTF8(in.Line)
		default:
			return c, nil
		}
	}
}

// peekInside is peek where the file must not end.
func (s *scanner) peekInside() (byte, error) {
	c, err := s.peek()
	if errors.Is(err, io.EOF) {
		return 0, s.neverClosed("an object or an array")
	}
	return c, err
}

func (s *scanner) consume() { s.in.Data = s.in.Data[1:] }

// take consumes the next byte if it is the wanted one.
func (s *scanner) take(wanted byte) (bool, error) {
	c, err := s.peekInside()
	if err != nil || c != wanted {
		return false, err
	}
	s.consume()
	return true, nil
}

func (s *scanner) expect(wanted byte) error {
	isThere, err := s.take(wanted)
	if err == nil && !isThere {
		return s.invalid()
	}
	return err
}

// value consumes the value at which peek has stopped. It is valid until the next call.
func (s *scanner) value() ([]byte, error) {
	for {
		value, length, err := s.valueInWindow()
		switch {
		case err == nil:
			return value, s.pass(length)
		case !isCut(err):
			return nil, s.invalid()
		case s.in.EOF:
			return nil, s.neverClosed("the object that starts here")
		}
		if err := s.in.Fill(); err != nil {
			return nil, err
		}
	}
}

// valueInWindow returns the next value, and its length in the file. It consumes nothing.
func (s *scanner) valueInWindow() (value []byte, length int, err error) {
	data := s.in.Data
	s.dec.ResetBytes(data)
	value, err = s.dec.Raw()
	length = len(value)
	if err != nil && !isCut(err) {
		var isWhole bool
		s.repaired, length, isWhole = appendRepaired(s.repaired[:0], data, s.nonFiniteAsZero)
		s.dec.ResetBytes(s.repaired)
		value, err = s.dec.Raw()
		if isWhole && (err != nil || len(value) != len(s.repaired)) {
			err = errInvalid
		}
	}
	if err == nil && length == len(data) && !s.in.EOF && isInWord(data[0]) { // more digits may follow
		err = io.ErrUnexpectedEOF
	}
	return value, length, err
}

var errInvalid = errors.New("the value is not valid JSON")

func (s *scanner) pass(length int) error {
	passed := s.in.Data[:length]
	if !utf8.Valid(passed) {
		return window.NotUTF8(s.in.Line)
	}
	s.in.Data = s.in.Data[length:]
	s.in.Line += int64(bytes.Count(passed, []byte("\n")))
	return nil
}

// more moves to the next member of an object or an array, or else past its closing byte.
func (s *scanner) more(closing byte, first bool) (bool, error) {
	isClosed, err := s.take(closing)
	if err != nil || isClosed {
		return false, err
	}
	if first {
		return true, nil
	}
	return true, s.expect(',')
}

// field moves to the value of an object's next field, or else past the object's end.
func (s *scanner) field(first bool) (name string, found bool, err error) {
	found, err = s.more('}', first)
	if err != nil || !found {
		return "", false, err
	}
	if _, err := s.peekInside(); err != nil {
		return "", false, err
	}
	quoted, err := s.value()
	if err != nil {
		return "", false, err
	}
	name, err = jx.DecodeBytes(quoted).Str()
	if err != nil {
		return "", false, s.invalid()
	}
	return name, true, s.expect(':')
}

// skip moves past a value. It takes an object or an array that goes on past the window member by member.
func (s *scanner) skip(depth int) error {
	c, err := s.peekInside()
	if err != nil {
		return err
	}
	if c != '{' && c != '[' {
		_, err := s.value()
		return err
	}
	_, length, err := s.valueInWindow()
	switch {
	case err == nil:
		return s.pass(length)
	case depth == maxDepth:
		return window.Errorf(s.in.Line, "objects and arrays are nested deeper than the limit of %d", maxDepth)
	}
	s.consume()
	if c == '{' {
		return s.skipFields(true, depth+1)
	}
	return s.skipElements(true, depth+1)
}

// skipFields moves past the rest of an object.
func (s *scanner) skipFields(first bool, depth int) error {
	for ; ; first = false {
		_, found, err := s.field(first)
		if err != nil || !found {
			return err
		}
		if err := s.skip(depth); err != nil {
			return err
		}
	}
}

// skipElements moves past the rest of an array.
func (s *scanner) skipElements(first bool, depth int) error {
	for ; ; first = false {
		found, err := s.more(']', first)
		if err != nil || !found {
			return err
		}
		if err := s.skip(depth); err != nil {
			return err
		}
	}
}

func isCut(err error) bool { return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) }

func (s *scanner) neverClosed(what string) error {
	s.unended = true
	return window.Errorf(s.in.Line, "%s is never closed", what).WithHint("the file may be cut short")
}

func (s *scanner) invalid() error {
	if data := s.in.Data; len(data) > 1 && data[1] == 0 {
		return window.NotUTF8(s.in.Line)
	}
	return window.Errorf(s.in.Line, "the value that starts here is not valid JSON").
		WithHint("look for a trailing comma, a comment, single quotes or a line that is cut short")
}
