package sqlread

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/protocol"
)

// An Outcome says how well JSON holds a value.
type Outcome uint8

// The outcomes.
const (
	// Exact needs no remark.
	Exact Outcome = iota
	// Approximate keeps the source's text in [protocol.RecordMeta.Exact].
	Approximate
	// Unfit makes the field null, and flags it with the original.
	Unfit
)

// An EncodeFunc appends a value that is not NULL to dst, as JSON of its column's kind.
type EncodeFunc func(dst, v []byte) ([]byte, Outcome)

// An Encoder turns rows into records. It allocates only for a value that is not [Exact].
type Encoder struct {
	columns []Column
	names   [][]byte // each like `,"id":`
	buf     []byte
}

// NewEncoder returns an encoder for rows that start with these columns, of which there is at least one.
func NewEncoder(columns []Column) *Encoder {
	e := &Encoder{columns: columns}
	for _, c := range columns {
		e.names = append(e.names, append(protocol.AppendString([]byte{','}, c.Name), ':'))
	}
	e.names[0][0] = '{'
	return e
}

// Encode returns the row as a JSON object, valid until the next call, and what
// the object cannot say, or nil.
func (e *Encoder) Encode(row [][]byte) ([]byte, *protocol.RecordMeta) {
	meta := e.encode(row, false)
	if !utf8.Valid(e.buf) {
		meta = e.encode(row, true)
	}
	return e.buf, meta
}

func (e *Encoder) encode(row [][]byte, mend bool) (meta *protocol.RecordMeta) {
	buf := e.buf[:0]
	for i, name := range e.names {
		buf = append(buf, name...)
		if row[i] == nil {
			buf = append(buf, "null"...)
			continue
		}
		buf, meta = e.columns[i].appendJSON(buf, row[i], meta, mend)
	}
	e.buf = append(buf, '}')
	return meta
}

// appendJSON encodes a value, and adds to meta what JSON cannot say of it. With mend, it also makes the JSON valid UTF-8.
func (c *Column) appendJSON(buf, v []byte, meta *protocol.RecordMeta, mend bool) ([]byte, *protocol.RecordMeta) {
	start := len(buf)
	buf, outcome := c.Encode(buf, v)
	broken := mend && !utf8.Valid(buf[start:])
	if outcome == Exact && !broken {
		return buf, meta
	}
	if meta == nil {
		meta = &protocol.RecordMeta{Exact: map[string]string{}}
	}
	change := protocol.Change{Field: c.Name, Reason: protocol.ReasonSourceSerialization, Original: c.text(v)}
	switch {
	case outcome == Unfit:
		buf = append(buf[:start], "null"...)
		change.Change = protocol.ChangeNulled
	case broken:
		buf = append(buf[:start], bytes.ToValidUTF8(buf[start:], []byte("\uFFFD"))...)
		change.Change = protocol.ChangeTruncated
	default:
		meta.Exact[c.Name] = change.Original
		return buf, meta
	}
	meta.Changes = append(meta.Changes, change)
	return buf, meta
}

func (c *Column) text(v []byte) string {
	if c.Text != nil {
		return c.Text(v)
	}
	return Text(v)
}

// Text returns v as it is if it is UTF-8, and otherwise as [Hex] does.
func Text(v []byte) string {
	if utf8.Valid(v) {
		return string(v)
	}
	return Hex(v)
}

// Hex returns v like `\x00ff`.
func Hex(v []byte) string { return `\x` + hex.EncodeToString(v) }

// AppendBare encodes text that is JSON already, such as an integer's digits.
func AppendBare(dst, v []byte) ([]byte, Outcome) { return append(dst, v...), Exact }

// AppendString encodes text.
func AppendString(dst, v []byte) ([]byte, Outcome) { return protocol.AppendString(dst, v), Exact }

// AppendPlain encodes text that never needs escaping, such as a date.
func AppendPlain(dst, v []byte) ([]byte, Outcome) {
	return append(append(append(dst, '"'), v...), '"'), Exact
}

// AppendBinary encodes bytes.
func AppendBinary(dst, v []byte) ([]byte, Outcome) {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v), '"'), Exact
}

// ValidJSON reports whether v is one JSON value.
func ValidJSON(v []byte) bool { return jx.Valid(v) }

// AppendJSON embeds valid JSON. A record can hold neither its line breaks, nor
// the space around it, nor the difference between its null and NULL.
func AppendJSON(dst, v []byte) ([]byte, Outcome) {
	value := bytes.TrimSpace(v)
	if len(value) == len(v) && string(v) != "null" && bytes.IndexByte(v, '\n') < 0 && bytes.IndexByte(v, '\r') < 0 {
		return append(dst, v...), Exact
	}
	for _, b := range value {
		if b != '\n' && b != '\r' { // never needed between tokens, nor allowed inside one
			dst = append(dst, b)
		}
	}
	return dst, Approximate
}

// AppendFloat appends the shortest digits that give f back, with an exponent only where it is very large or small.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e15) {
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}
