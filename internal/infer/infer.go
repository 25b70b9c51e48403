// Package infer finds the columns of JSON records.
//
// A column gets the narrowest type that holds every value seen, so the type
// never loses one. Memory depends on the number of columns, not of records.
package infer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/protocol"
)

// MaxColumns is the most distinct fields that the records of a stream may have.
const MaxColumns = 10_000

var (
	// ErrNotObject reports a record that is not one well-formed JSON object.
	ErrNotObject = errors.New("a record must be a JSON object")
	// ErrTooManyColumns reports more than [MaxColumns].
	ErrTooManyColumns = fmt.Errorf("there are more than %d columns", MaxColumns)

	errRepeatedField = errors.New("a record has two fields of one name")
)

// Records gathers the columns of the records that it is shown. The zero value is ready for use.
type Records struct {
	columns   []protocol.Column
	positions map[string]int
	lastSeen  []int64 // by column, the number of the last record that had it
	count     int64
	next      int // fields usually keep their order
	dec       jx.Decoder
}

// Add takes one record, and does not keep it. Its errors quote nothing of the record.
func (r *Records) Add(record []byte) error {
	r.count++
	r.next = 0
	r.dec.ResetBytes(record)
	switch err := r.dec.ObjBytes(r.field); {
	case errors.Is(err, ErrTooManyColumns):
		return ErrTooManyColumns
	case errors.Is(err, errRepeatedField):
		return errRepeatedField
	case err != nil || r.dec.Skip() != io.EOF: //nolint:errorlint // a wrapped EOF is a value cut short
		return ErrNotObject
	}
	return nil
}

func (r *Records) field(d *jx.Decoder, name []byte) error {
	i, known := r.next, true
	if i >= len(r.columns) || r.columns[i].Name != string(name) {
		i, known = r.positions[string(name)]
	}
	if !known {
		if i = len(r.columns); i == MaxColumns {
			return ErrTooManyColumns
		}
		if r.positions == nil {
			r.positions = map[string]int{}
		}
		r.columns, r.lastSeen = append(r.columns, protocol.Column{Name: string(name)}), append(r.lastSeen, 0)
		r.positions[r.columns[i].Name] = i
	}
	if r.lastSeen[i] == r.count {
		return errRepeatedField
	}
	r.lastSeen[i], r.next = r.count, i+1
	d.Next() // leaves the white space out of the value
	value, err := d.Raw()
	if err != nil {
		return err
	}
	if t := &r.columns[i].Type; t.Kind != protocol.KindString {
		*t = Merge(*t, TypeOf(KindOf(value)))
	}
	return nil
}

// Observed returns the columns in the order in which they first appeared. One
// that was always null has the zero type, which [Merge] takes as unknown.
func (r *Records) Observed() []protocol.Column { return slices.Clone(r.columns) }

// Columns is [Records.Observed] with the types that a schema is to declare; see [Learnt].
// Every column is nullable, since no sample proves otherwise.
func (r *Records) Columns() []protocol.Column {
	columns := r.Observed()
	for i := range columns {
		columns[i].Type = Learnt(columns[i].Type)
	}
	return columns
}

// Learnt marks a type as one that was inferred, so that it is remembered and may widen. The zero type is that of nulls.
func Learnt(t protocol.Type) protocol.Type {
	if t.Kind == "" {
		t.Kind, t.Unknown = protocol.KindString, true
	}
	t.Learnt = true
	return t
}

var anyElem = &protocol.Type{Kind: protocol.KindJSON}

// TypeOf returns the type that holds all values of which [KindOf] gives that kind.
func TypeOf(kind protocol.Kind) protocol.Type {
	switch kind {
	case protocol.KindInteger:
		return protocol.Type{Kind: kind, Bits: 64}
	case protocol.KindArray:
		return protocol.Type{Kind: kind, Elem: anyElem}
	default:
		return protocol.Type{Kind: kind}
	}
}

// KindOf returns the narrowest kind that holds a JSON value. It is empty for null.
func KindOf(value []byte) protocol.Kind {
	switch value[0] {
	case 'n':
		return ""
	case 't', 'f':
		return protocol.KindBoolean
	case '{':
		return protocol.KindObject
	case '[':
		return protocol.KindArray
	case '"':
		if m, ok := ParseMoment(value[1 : len(value)-1]); ok && m.Canonical && m.FitsMicros() {
			return m.Kind
		}
		return protocol.KindString
	}
	if bytes.ContainsAny(value, ".eE") || !FitsInt64(value) {
		return protocol.KindDecimal
	}
	return protocol.KindInteger
}

// FitsInt64 reports whether digits, which may follow a minus sign, make a 64-bit integer.
func FitsInt64(digits []byte) bool {
	if len(digits) < 19 {
		return true
	}
	_, err := strconv.ParseInt(string(digits), 10, 64)
	return err == nil
}

// Merge returns a type that holds the values of both. The zero type holds only null.
//
// Values that share no other type are text, in which a string has no quotes and anything else is its JSON.
func Merge(a, b protocol.Type) protocol.Type {
	switch {
	case a == b || b.Kind == "":
		return a
	case a.Kind == "":
		return b
	case a.Kind == b.Kind:
		return mergeAlike(a, b)
	case isNumber(a.Kind) && isNumber(b.Kind):
		return protocol.Type{Kind: protocol.KindDecimal}
	case a.Kind.IsJSON() && b.Kind.IsJSON():
		return protocol.Type{Kind: protocol.KindJSON}
	}
	return protocol.Type{Kind: protocol.KindString}
}

func mergeAlike(a, b protocol.Type) protocol.Type {
	if a.Elem != nil && reflect.DeepEqual(a, b) {
		return a
	}
	t := protocol.Type{Kind: a.Kind}
	if a.Bits > 0 && b.Bits > 0 {
		t.Bits = max(a.Bits, b.Bits)
	}
	if a.Precision > 0 && b.Precision > 0 {
		t.Scale = max(a.Scale, b.Scale)
		t.Precision = max(a.Precision-a.Scale, b.Precision-b.Scale) + t.Scale
	}
	if a.Elem != nil && b.Elem != nil {
		t.Elem = new(Merge(*a.Elem, *b.Elem))
	}
	return t
}

func isNumber(k protocol.Kind) bool {
	return k == protocol.KindInteger || k == protocol.KindDecimal || k == protocol.KindFloat
}

// IsText reports whether a record carries every value of the kind as a JSON string.
func IsText(k protocol.Kind) bool {
	switch k {
	case protocol.KindBoolean, protocol.KindJSON, protocol.KindObject, protocol.KindArray:
		return false
	default:
		return !isNumber(k)
	}
}
