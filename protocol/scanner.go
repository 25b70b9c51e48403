package protocol

import (
	"bytes"
	"errors"
	"io"
	"math/bits"

	"github.com/go-faster/jx"
)

// A Field is one top-level entry of a record's data.
type Field struct {
	// Name is unescaped.
	Name []byte
	// Value is raw JSON, with no white space around it.
	Value []byte
}

// A Scanner checks a line and finds the parts of a record in one pass. Its
// results point into the line or into the scanner, and last until the next Scan.
type Scanner struct {
	// SplitData makes Scan fill Fields.
	SplitData bool

	// IsRecord says that the line is a RECORD. The rest is set only then; any
	// other message is for [Decode].
	IsRecord          bool
	Stream, Namespace []byte
	// Data is the raw object. EmittedAt and Meta are raw JSON, or empty.
	Data, EmittedAt, Meta []byte
	Fields                []Field

	dec  jx.Decoder
	line []byte
}

var (
	errTrailing  = errors.New("text follows the message")
	errBadRecord = errors.New("a record needs a stream name and an object as its data")
)

// Scan fails unless line is one JSON object, nested no deeper than 10,000
// levels, that is a well-formed record if it claims to be one. Of duplicate keys
// the last wins, as it does in the parsers that connectors use.
func (s *Scanner) Scan(line []byte) error {
	if s.clearRecord(); s.scanCompact(line) {
		return nil
	}
	s.clearRecord()
	s.IsRecord, s.line = false, line
	s.dec.ResetBytes(line)
	if err := s.dec.ObjBytes(s.messageKey); err != nil {
		return err
	}
	if s.dec.Skip() != io.EOF { //nolint:errorlint // a wrapped EOF is a value cut short
		return errTrailing
	}
	if s.IsRecord && (len(s.Stream) == 0 || s.Data == nil) {
		return errBadRecord
	}
	return nil
}

func (s *Scanner) clearRecord() {
	s.Data, s.EmittedAt, s.Meta = nil, nil, nil
	s.Stream, s.Namespace, s.Fields = s.Stream[:0], s.Namespace[:0], s.Fields[:0]
}

func (s *Scanner) messageKey(d *jx.Decoder, key []byte) error {
	switch string(key) {
	case "type":
		s.IsRecord = false
		if d.Next() == jx.String {
			name, err := d.StrBytes()
			s.IsRecord = string(name) == string(TypeRecord)
			return err
		}
	case "record":
		if s.clearRecord(); d.Next() == jx.Object {
			return d.ObjBytes(s.recordKey)
		}
	}
	return d.Skip()
}

func (s *Scanner) recordKey(d *jx.Decoder, key []byte) (err error) {
	switch next := d.Next(); string(key) {
	case "stream":
		s.Stream = s.Stream[:0]
		if next == jx.String {
			s.Stream, err = d.StrAppend(s.Stream)
			return err
		}
	case "namespace":
		s.Namespace = s.Namespace[:0]
		if next == jx.String {
			s.Namespace, err = d.StrAppend(s.Namespace)
			return err
		}
	case "data":
		s.Data = nil
		if next == jx.Object {
			s.Data, err = s.data(d, key)
			return err
		}
	case "emitted_at":
		s.EmittedAt = nil
		if next == jx.Number {
			s.EmittedAt, err = d.Raw()
			return err
		}
	case "meta":
		s.Meta = nil
		if next == jx.Object {
			s.Meta, err = d.Raw()
			return err
		}
	}
	return d.Skip()
}

// data reads the object that follows key.
func (s *Scanner) data(d *jx.Decoder, key []byte) ([]byte, error) {
	s.Fields = s.Fields[:0]
	if !s.SplitData {
		return d.Raw()
	}
	start, ok := s.offset(key)
	if !ok { // the key was written with escapes, so it is not a slice of the line
		raw, err := d.Raw()
		if err != nil {
			return nil, err
		}
		return raw, jx.DecodeBytes(raw).ObjBytes(s.dataKey)
	}
	if err := d.ObjBytes(s.dataKey); err != nil {
		return nil, err
	}
	start += bytes.IndexByte(s.line[start:], '{')
	end := start
	if n := len(s.Fields); n > 0 {
		end, _ = s.offset(s.Fields[n-1].Value)
		end += len(s.Fields[n-1].Value)
	}
	end += bytes.IndexByte(s.line[end:], '}')
	return s.line[start : end+1], nil
}

// offset returns where part begins in the line, if it is a slice of it.
func (s *Scanner) offset(part []byte) (int, bool) {
	i := cap(s.line) - cap(part)
	return i, i >= 0 && i < len(s.line) && &s.line[i] == &part[0]
}

func (s *Scanner) dataKey(d *jx.Decoder, key []byte) error {
	d.Next() // leaves the white space out of the value
	value, err := d.Raw()
	s.Fields = append(s.Fields, Field{Name: key, Value: value})
	return err
}

// RecordPrefix returns the start of a record of the stream. The data follows
// it, and then [AppendRecordEnd].
func RecordPrefix(id StreamID) []byte {
	b := AppendString([]byte(`{"type":"RECORD","record":{"stream":`), id.Name)
	if id.Namespace != "" {
		b = AppendString(append(b, `,"namespace":`...), id.Namespace)
	}
	return append(b, `,"data":`...)
}

// AppendRecordEnd ends a record and its line. Both values are raw JSON; meta may be empty.
func AppendRecordEnd(b, emittedAt, meta []byte) []byte {
	b = append(append(b, `,"emitted_at":`...), emittedAt...)
	if len(meta) > 0 {
		b = append(append(b, `,"meta":`...), meta...)
	}
	return append(b, "}}\n"...)
}

// AppendString appends s, which must be valid UTF-8, as a JSON string. It runs
// for each value of each row, where the libraries' encoders would allocate.
func AppendString[S string | []byte](b []byte, s S) []byte {
	const hex = "0123456789abcdef"
	b = append(b, '"')
	start := 0
	for i := 0; i < len(s); i++ {
		for ; i+8 < len(s); i += 8 {
			w := s[i : i+8]
			low, high := uint32(w[0])|uint32(w[1])<<8|uint32(w[2])<<16|uint32(w[3])<<24, uint32(w[4])|uint32(w[5])<<8|uint32(w[6])<<16|uint32(w[7])<<24
			if found := unplain(uint64(low) | uint64(high)<<32); found != 0 {
				i += bits.TrailingZeros64(found) / 8
				break
			}
		}
		c := s[i]
		if escapes[c] == 0 {
			continue
		}
		b, start = append(append(b, s[start:i]...), '\\', escapes[c]), i+1
		if escapes[c] == 'u' {
			b = append(b, '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(b, s[start:]...), '"')
}

// escapes holds what follows the backslash, for each byte that needs one.
var escapes = func() [256]byte {
	table := [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}
	for c := range ' ' {
		if table[c] == 0 {
			table[c] = 'u'
		}
	}
	return table
}()

// AppendUnquoted appends the text of the raw JSON string.
func AppendUnquoted(b, raw []byte) ([]byte, error) {
	var d jx.Decoder
	d.ResetBytes(raw)
	return d.StrAppend(b)
}
