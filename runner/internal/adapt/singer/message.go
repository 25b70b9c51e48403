package singer

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/go-faster/jx"
)

// Message types.
const (
	typeRecord   = "RECORD"
	typeSchema   = "SCHEMA"
	typeState    = "STATE"
	typeActivate = "ACTIVATE_VERSION"
	typeBatch    = "BATCH"
)

// A message is one line of a tap's output. Its parts last until the next scan.
type message struct {
	// kind is the type, in upper case.
	kind, stream, extracted []byte
	// These are raw JSON, or nil.
	record, schema, value, version []byte
	encoding, manifest             []byte

	dec      jx.Decoder
	repaired []byte
}

var errTrailing = errors.New("text follows the message")

// scan checks a line and finds its parts, without allocating. Python's bare NaN
// and Infinity become the strings that stand for them in a record.
func (m *message) scan(line []byte) error {
	err := m.scanJSON(line)
	if err != nil && (bytes.Contains(line, []byte("NaN")) || bytes.Contains(line, []byte("Infinity"))) {
		m.repaired = quoteNonFinite(m.repaired[:0], line)
		return m.scanJSON(m.repaired)
	}
	return err
}

// scanRecord takes a line of a batch's file as the message's record, and reports whether it is a JSON object.
func (m *message) scanRecord(line []byte) bool {
	m.record = bytes.TrimSpace(line)
	if m.isObject(m.record) {
		return true
	}
	m.repaired = quoteNonFinite(m.repaired[:0], m.record)
	m.record = m.repaired
	return m.isObject(m.record)
}

func (m *message) isObject(text []byte) bool {
	m.dec.ResetBytes(text)
	return m.dec.Next() == jx.Object && m.dec.Validate() == nil
}

func (m *message) scanJSON(line []byte) error {
	m.kind, m.stream, m.extracted = m.kind[:0], m.stream[:0], m.extracted[:0]
	m.record, m.schema, m.value, m.version = nil, nil, nil, nil
	m.encoding, m.manifest = nil, nil
	m.dec.ResetBytes(line)
	if err := m.dec.ObjBytes(m.field); err != nil {
		return err
	}
	if m.dec.Skip() != io.EOF { //nolint:errorlint // a wrapped EOF is a value cut short
		return errTrailing
	}
	for i, c := range m.kind {
		if 'a' <= c && c <= 'z' {
			m.kind[i] -= 'a' - 'A'
		}
	}
	return nil
}

func (m *message) field(d *jx.Decoder, key []byte) (err error) {
	switch next := d.Next(); {
	case next == jx.String && string(key) == "type":
		m.kind, err = d.StrAppend(m.kind[:0])
	case next == jx.String && string(key) == "stream":
		m.stream, err = d.StrAppend(m.stream[:0])
	case next == jx.String && string(key) == "time_extracted":
		m.extracted, err = d.StrAppend(m.extracted[:0])
	case next == jx.Object && string(key) == "record":
		m.record, err = d.Raw()
	case next == jx.Object && string(key) == "schema":
		m.schema, err = d.Raw()
	case next == jx.Number && string(key) == "version":
		m.version, err = d.Raw()
	case next == jx.Object && string(key) == "encoding":
		m.encoding, err = d.Raw()
	case next == jx.Array && string(key) == "manifest":
		m.manifest, err = d.Raw()
	case next != jx.Null && string(key) == "value":
		m.value, err = d.Raw()
	default:
		err = d.Skip()
	}
	return err
}

var nonFinite = [][]byte{[]byte("NaN"), []byte("Infinity"), []byte("-Infinity")}

// quoteNonFinite appends JSON with quotes around each bare NaN, Infinity and -Infinity.
func quoteNonFinite(out, text []byte) []byte {
	inString, start := false, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == 'N' || c == 'I' || c == '-'):
			for _, word := range nonFinite {
				if bytes.HasPrefix(text[i:], word) {
					out = append(append(append(append(out, text[start:i]...), '"'), word...), '"')
					start = i + len(word)
					i = start - 1
					break
				}
			}
		}
	}
	return append(out, text[start:]...)
}

// A stamper turns time_extracted into emitted_at.
type stamper struct{ text, millis []byte }

// stamp returns Unix milliseconds, valid until the next call. It reads the clock for a time that it cannot parse.
func (s *stamper) stamp(text []byte) []byte {
	if len(text) > 0 && bytes.Equal(text, s.text) {
		return s.millis
	}
	var at time.Time
	if len(text) == 0 || at.UnmarshalText(text) != nil {
		at = time.Now()
	}
	s.text, s.millis = append(s.text[:0], text...), strconv.AppendInt(s.millis[:0], at.UnixMilli(), 10)
	return s.millis
}
