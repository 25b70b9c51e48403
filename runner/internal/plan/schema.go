package plan

import (
	"encoding/json"
	"slices"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/protocol"
)

// HashLength is the number of hexadecimal digits in a hashed value.
const HashLength = 64

// A property is one field of a schema.
type property struct {
	name   string
	schema json.RawMessage
}

func (s *Stream) hasLearntColumns() bool {
	return slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Learnt != "" })
}

func learntSchema(kind protocol.Kind) json.RawMessage {
	return protocol.Column{Type: learntType(kind)}.Schema()
}

// sourceSchema returns the stream's schema less the fields that are withheld. Where
// the source has inferred a type, it has the one that all loads have learnt.
func (s *Stream) sourceSchema() json.RawMessage {
	learnt := map[string]protocol.Kind{}
	for _, c := range s.Columns {
		if c.Path == "" {
			learnt[c.Name] = c.Learnt
		}
	}
	declared := properties(s.Source.JSONSchema)
	var fields []property
	for _, c := range protocol.Columns(s.Source.JSONSchema) {
		switch {
		case slices.Contains(s.Withheld, c.Name):
		case learnt[c.Name] != "":
			fields = append(fields, property{c.Name, learntSchema(learnt[c.Name])})
		default:
			fields = append(fields, property{c.Name, declared[c.Name]})
		}
	}
	return s.schemaWith(fields)
}

// destSchema returns the schema of the stream's columns.
func (s *Stream) destSchema() json.RawMessage {
	declared := properties(s.Source.JSONSchema)
	var fields []property
	for _, c := range s.Columns {
		segments := c.Segments()
		schema := declared[segments[0]]
		switch {
		case c.Hash:
			schema = protocol.Column{Type: protocol.Type{Kind: protocol.KindString, Length: HashLength}}.Schema()
		case c.Learnt != "":
			schema = learntSchema(c.Learnt)
		case len(segments) > 1 || s.Inner[c.Name] != nil:
			schema = plainSchemaAt(schema, segments[1:])
		}
		fields = append(fields, property{c.As, schema})
	}
	return s.schemaWith(fields)
}

// plainSchemaAt returns just the type of the field at a path, which is null wherever an object on the way is.
// It says nothing of the fields inside, whose types a hash may have changed.
func plainSchemaAt(schema json.RawMessage, path []string) json.RawMessage {
	for _, name := range path {
		schema = properties(schema)[name]
	}
	t := protocol.TypeOf(schema)
	if t.Kind == protocol.KindArray && (t.Elem == nil || t.Elem.Kind.IsJSON()) {
		t = protocol.Type{Kind: protocol.KindArray, Elem: &protocol.Type{Kind: protocol.KindJSON}}
	}
	return protocol.Column{Type: t}.Schema()
}

// schemaWith returns the stream's schema with other fields. Notes on columns are for the runner, and are left out.
func (s *Stream) schemaWith(fields []property) json.RawMessage {
	hasNotes := len(protocol.ColumnNotes(s.Source.JSONSchema)) > 0
	var e jx.Encoder
	writeFields := func() {
		e.FieldStart("properties")
		e.ObjStart()
		for _, f := range fields {
			e.FieldStart(f.name)
			if hasNotes {
				f.schema = withoutNote(f.schema)
			}
			e.Raw(f.schema)
		}
		e.ObjEnd()
	}
	e.ObjStart()
	hasFields := false
	_ = jx.DecodeBytes(s.Source.JSONSchema).Obj(func(d *jx.Decoder, key string) error { // one that is no object has no keywords
		raw, err := d.Raw()
		switch {
		case key == "properties" && !hasFields:
			writeFields()
			hasFields = true
		case key != "properties" && key != "required":
			e.FieldStart(key)
			e.Raw(raw)
		}
		return err
	})
	if !hasFields {
		writeFields()
	}
	e.ObjEnd()
	return e.Bytes()
}

func withoutNote(schema json.RawMessage) json.RawMessage {
	var e jx.Encoder
	e.ObjStart()
	err := jx.DecodeBytes(schema).Obj(func(d *jx.Decoder, key string) error {
		value, err := d.Raw()
		if !slices.Contains(protocol.ColumnNoteKeywords, key) {
			e.FieldStart(key)
			e.Raw(value)
		}
		return err
	})
	if err != nil { // it is no object, and so has no note
		return schema
	}
	e.ObjEnd()
	return e.Bytes()
}
