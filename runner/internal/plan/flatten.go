package plan

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// flatten puts the fields of each column's objects in its place. It knows those that the
// schema declares and those that earlier loads have learnt, and a [Learner] adds the others.
func (b *builder) flatten() {
	roots := b.Columns
	b.Columns = nil
	schemas := properties(b.Source.JSONSchema)
	for _, c := range roots {
		if c.Hash || strings.HasPrefix(c.Name, protocol.FieldCDCPrefix) {
			b.Columns = append(b.Columns, c)
			continue
		}
		b.Flattened = append(b.Flattened, c.Name)
		b.expand([]string{c.Name}, b.types[c.Name], schemas[c.Name])
	}
	for _, c := range b.known.Columns {
		if c.Learnt != "" && (c.Path != "" || !mayBeObject(learntType(c.Learnt))) {
			b.addNested(c.Segments(), c.Learnt)
		}
	}
	for _, path := range slices.Concat(b.Key, [][]string{b.Cursor}) {
		if len(path) > 0 && (b.Mode.Incremental() || b.Mode.ByKey()) {
			b.addNested(path, NoValues)
		}
	}
}

// addNestedKey gives each nested field of an upsert's key a column beside its object, since our destinations merge only by columns.
func (b *builder) addNestedKey() {
	if !b.Mode.ByKey() || !b.ends.Dest.Has(protocol.FeatureEvolve) {
		return
	}
	for _, path := range b.Key {
		if len(path) > 1 {
			c := columnAt(path)
			c.Learnt = cmp.Or(b.known.column(c.Name, c.Path).Learnt, NoValues)
			b.Columns = append(b.Columns, c)
		}
	}
}

// HasNestedColumns reports whether any of its columns takes its values from inside an object.
func (s *Stream) HasNestedColumns() bool {
	return s.Flatten || slices.ContainsFunc(s.Key, func(path []string) bool { return len(path) > 1 && s.columnOf(path) != nil })
}

func mayBeObject(t protocol.Type) bool {
	return t.Kind == protocol.KindObject || t.Kind == protocol.KindJSON || t.Unknown
}

// expand adds the columns that a field stands for. One that may be an object gets its own only when it has another value.
func (b *builder) expand(segments []string, t protocol.Type, schema json.RawMessage) {
	if !mayBeObject(t) || len(segments) == MaxFlattenDepth || b.fateOf(segments) == protocol.FateHashed {
		b.addNested(segments, learntKind(t))
		return
	}
	schemas := properties(schema)
	for _, field := range protocol.Columns(schema) {
		b.expand(append(slices.Clip(segments), field.Name), field.Type, schemas[field.Name])
	}
}

// addNested adds a column, unless it is there or its field does not pass.
func (b *builder) addNested(segments []string, learnt protocol.Kind) {
	c := columnAt(segments)
	c.Learnt = learnt
	isThere := slices.ContainsFunc(b.Columns, func(other Column) bool { return other.Name == c.Name && other.Path == c.Path })
	passes := slices.Contains(b.Flattened, segments[0]) || b.Open && !b.Restricted
	if !isThere && passes && b.fateOf(segments) != protocol.FateLeftOut && !b.isInsideHash(segments) {
		b.Columns = append(b.Columns, b.protect(c))
	}
}

// isInsideHash reports whether an object that has the field is hashed as a whole.
func (b *builder) isInsideHash(segments []string) bool {
	return len(segments) > 1 && b.fateOf(segments[:len(segments)-1]) == protocol.FateHashed
}

// properties returns the schemas of an object's fields.
func properties(schema json.RawMessage) map[string]json.RawMessage {
	var object struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	_ = json.Unmarshal(schema, &object) // a schema of another shape has no fields
	return object.Properties
}
