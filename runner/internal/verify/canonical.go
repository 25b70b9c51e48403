package verify

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A canonicalRow takes the fields of one record after another, and gives what they mean,
// whichever system they came from. Its results last until the next record.
type canonicalRow struct {
	stream *stream
	places map[string]int
	// types has, for each column, those that its values are tried as, in turn.
	types     [][]protocol.Type
	keyPlaces []int
	parser    row.Parser

	values     []row.Value
	undeclared map[string]row.Value
	deleted    bool
	// unchanged is [protocol.RecordMeta.Unchanged].
	unchanged []string

	keyText, text []byte
}

// undeclared is the place of a field that is none of the stream's columns.
const undeclared = -1

var (
	anyText    = protocol.Type{Kind: protocol.KindString}
	anyInstant = row.ColumnType(protocol.Type{Kind: protocol.KindTimestampTZ})
	anyJSON    = []protocol.Type{row.ColumnType(protocol.Type{Kind: protocol.KindJSON}), anyText}
)

func newCanonicalRow(s *stream) *canonicalRow {
	r := &canonicalRow{
		stream:     s,
		places:     map[string]int{},
		parser:     row.Parser{Limits: row.Unlimited},
		values:     make([]row.Value, len(s.Columns)),
		undeclared: map[string]row.Value{},
	}
	for i, c := range s.Columns {
		r.places[c.Name] = i
		r.types = append(r.types, typesToTry(c.Type))
	}
	for _, name := range s.Key {
		r.keyPlaces = append(r.keyPlaces, r.places[name])
	}
	return r
}

// typesToTry ends with text, which is what a flagged row keeps of a value that does not fit.
func typesToTry(declared protocol.Type) []protocol.Type {
	switch {
	case declared.Kind.IsJSON():
		return anyJSON
	case declared.Kind == protocol.KindTimestamp:
		return []protocol.Type{row.ColumnType(declared), anyInstant, anyText}
	}
	return []protocol.Type{row.ColumnType(declared), anyText}
}

func (r *canonicalRow) placeOf(name []byte) int {
	if place, found := r.places[string(name)]; found {
		return place
	}
	return undeclared
}

func (r *canonicalRow) reset() {
	clear(r.values)
	clear(r.undeclared)
	r.deleted = false
	r.unchanged = nil
}

func (r *canonicalRow) set(place int, name []byte, value row.Value) {
	if string(name) == protocol.FieldCDCDeletedAt {
		r.deleted = value.Kind != row.Null
	}
	switch {
	case place != undeclared:
		r.values[place] = value
	case r.stream.Scope == WholeRows && value.Kind != row.Null && !r.isLeftOut(name):
		r.undeclared[string(name)] = value
	}
}

// isLeftOut reports whether a field that is none of the stream's columns is not to be compared.
func (r *canonicalRow) isLeftOut(name []byte) bool {
	return bytes.HasPrefix(name, []byte(protocol.FieldCDCPrefix)) || slices.Contains(r.stream.Former, string(name))
}

// restore puts back the originals of a flagged row. Where both the source and the
// destination have changed a field, the source's original is the first one.
func (r *canonicalRow) restore(changes []protocol.Change) {
	for _, byDestination := range []bool{true, false} {
		for _, c := range changes {
			isKnown := c.Original != "" || byDestination
			if isKnown && strings.HasPrefix(c.Reason, "DESTINATION_") == byDestination {
				r.restoreField(c)
			}
		}
	}
}

func (r *canonicalRow) restoreField(c protocol.Change) {
	name := []byte(c.Field)
	place := r.placeOf(name)
	stored, kind := r.undeclared[c.Field], protocol.KindJSON
	if place != undeclared {
		stored, kind = r.values[place], r.stream.Columns[place].Type.Kind
	}
	switch {
	case c.Change == protocol.ChangeNulled && stored.Kind != row.Null: // it has been given a value since
	case kind.IsJSON() && jx.Valid([]byte(c.Original)):
		r.set(place, name, row.Raw([]byte(strings.TrimSpace(c.Original))))
	case kind == protocol.KindArray && bytes.HasPrefix(stored.Text, []byte("[")): // the original is in the source's own syntax, for the same elements
	default:
		r.set(place, name, row.Text(c.Original))
	}
}

// typed returns a value as the first of the types that it fits.
func (r *canonicalRow) typed(types []protocol.Type, value *row.Value) row.Value {
	var out row.Value
	for i := range types {
		if r.parser.Convert(&types[i], value, &out) != row.Unfit {
			return out
		}
	}
	return *value
}

func (r *canonicalRow) appendColumn(b []byte, place int) []byte {
	value := &r.values[place]
	if r.parser.Holds(&r.types[place][0], value) && !r.stream.Columns[place].MayBeText {
		return value.AppendCanonical(b)
	}
	if r.stream.Columns[place].MayBeText {
		value = r.jsonIn(value)
	}
	typed := r.typed(r.types[place], value)
	return typed.AppendCanonical(b)
}

// jsonIn returns the JSON that a text holds, or else the value itself.
func (r *canonicalRow) jsonIn(value *row.Value) *row.Value {
	text := r.typed([]protocol.Type{anyText}, value)
	if !jx.Valid(text.Text) {
		return value
	}
	return new(row.Raw(bytes.Clone(bytes.TrimSpace(text.Text))))
}

// key returns [entry.key]. A row that has none is known by its hash.
func (r *canonicalRow) key() []byte {
	r.keyText = r.keyText[:0]
	if len(r.keyPlaces) == 0 {
		r.keyText = binary.BigEndian.AppendUint64(r.keyText, r.hash())
	}
	for i, place := range r.keyPlaces {
		if i > 0 {
			r.keyText = append(r.keyText, keySeparator)
		}
		r.keyText = r.appendColumn(r.keyText, place)
	}
	return r.keyText
}

// keySpelling returns [entry.spelling]. It follows [canonicalRow.key].
func (r *canonicalRow) keySpelling() []byte {
	r.text = r.text[:0]
	for i, place := range r.keyPlaces {
		if i > 0 {
			r.text = append(r.text, keySeparator)
		}
		r.text = r.values[place].AppendJSON(r.text)
	}
	if bytes.Equal(r.text, r.keyText) {
		return nil
	}
	return r.text
}

func (r *canonicalRow) hash() uint64 {
	r.text = r.text[:0]
	for place := range r.values {
		r.text = append(r.appendColumn(r.text, place), keySeparator)
	}
	sum := xxhash.Sum64(r.text)
	for name := range r.undeclared {
		sum += r.hashUndeclared(name)
	}
	return sum
}

func (r *canonicalRow) hashUndeclared(name string) uint64 {
	value := r.typed(anyJSON, new(r.undeclared[name]))
	r.text = value.AppendCanonical(protocol.AppendString(r.text[:0], name))
	return xxhash.Sum64(r.text)
}

// fieldHashes returns a hash of each field, by its name.
func (r *canonicalRow) fieldHashes() map[string]uint64 {
	hashes := map[string]uint64{}
	for place, c := range r.stream.Columns {
		hashes[c.Name] = xxhash.Sum64(r.appendColumn(nil, place))
	}
	for name := range r.undeclared {
		hashes[name] = r.hashUndeclared(name)
	}
	return hashes
}

// cursor returns [entry.cursor], for a cursor that is a number or a time.
func (r *canonicalRow) cursor() float64 {
	place, found := r.places[r.stream.Cursor]
	if !found || r.deleted {
		return math.NaN()
	}
	value := r.typed(slices.Concat([]protocol.Type{anyInstant}, r.types[place]), &r.values[place])
	if value.Kind == row.TimestampTZ && value.Finite() {
		return float64(value.Int) + float64(value.Nanos)/1e9
	}
	number, err := strconv.ParseFloat(string(value.AppendText(nil)), 64)
	if err != nil {
		return math.NaN()
	}
	return number
}
