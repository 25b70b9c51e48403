package protocol

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/go-faster/jx"
)

// property is the part of a JSON Schema that decides a column's type.
type property struct {
	Type            any             `json:"type,omitempty"`
	Format          string          `json:"format,omitempty"`
	AirbyteType     string          `json:"airbyte_type,omitempty"`
	ContentEncoding string          `json:"contentEncoding,omitempty"`
	Items           json.RawMessage `json:"items,omitempty"`
	OneOf           []any           `json:"oneOf,omitempty"`
	AnyOf           []any           `json:"anyOf,omitempty"`
	Lighter         *Type           `json:"lighter_type,omitempty"`
}

// airbyteTypes says how each kind is declared to any Airbyte connector.
var airbyteTypes = map[Kind]property{
	KindObject:      {Type: "object"},
	KindArray:       {Type: "array"},
	KindBoolean:     {Type: "boolean"},
	KindInteger:     {Type: "integer"},
	KindDecimal:     {Type: "number"},
	KindFloat:       {Type: "number"},
	KindString:      {Type: "string"},
	KindBinary:      {Type: "string", ContentEncoding: "base64"},
	KindUUID:        {Type: "string", Format: "uuid"},
	KindDate:        {Type: "string", Format: "date"},
	KindTimestamp:   {Type: "string", Format: "date-time", AirbyteType: "timestamp_without_timezone"},
	KindTimestampTZ: {Type: "string", Format: "date-time", AirbyteType: "timestamp_with_timezone"},
	KindTime:        {Type: "string", Format: "time", AirbyteType: "time_without_timezone"},
	KindTimeTZ:      {Type: "string", Format: "time", AirbyteType: "time_with_timezone"},
}

// Schema returns the JSON Schema of a stream with these columns, in their order.
func Schema(columns []Column) json.RawMessage { return SchemaWithNotes(columns, nil) }

// Schema returns the JSON Schema of the column's values.
func (c Column) Schema() json.RawMessage {
	p := airbyteTypes[c.Type.Kind]
	if p.Type != nil && !c.NotNull {
		p.Type = []any{"null", p.Type}
	}
	if c.Type.Elem != nil {
		p.Items = Column{Type: *c.Type.Elem}.Schema()
	}
	if c.Type != (Type{Kind: c.Type.Kind}) || slices.Contains([]Kind{KindFloat, KindUUID, KindBinary}, c.Type.Kind) {
		p.Lighter = &c.Type
	}
	b, _ := Marshal(p) // strings and numbers always encode
	return b
}

// Columns returns the top-level fields that a stream's JSON Schema declares,
// in its order. It reads the schemas of any source: what it cannot make sense
// of is [KindJSON], and a schema with no properties has no columns.
func Columns(schema json.RawMessage) []Column {
	var columns []Column
	seen := map[string]bool{}
	_ = jx.DecodeBytes(schema).Obj(func(d *jx.Decoder, key string) error {
		if key != "properties" || d.Next() != jx.Object {
			return d.Skip()
		}
		return d.Obj(func(d *jx.Decoder, name string) error {
			raw, err := d.Raw()
			if err == nil && !seen[name] {
				seen[name] = true
				t, nullable := parseType(raw)
				columns = append(columns, Column{Name: name, Type: t, NotNull: !nullable})
			}
			return err
		})
	})
	return columns
}

func parseType(schema []byte) (t Type, nullable bool) {
	var p property
	if json.Unmarshal(schema, &p) != nil {
		return Type{Kind: KindJSON}, true
	}
	names := p.typeNames()
	nullable = len(names) == 0 || slices.Contains(names, "null")
	names = slices.DeleteFunc(names, func(name string) bool { return name == "null" })
	switch {
	case p.Lighter != nil && p.Lighter.valid():
		return *p.Lighter, nullable
	case len(names) == 0:
		return union(append(p.OneOf, p.AnyOf...)), true
	case slices.Equal(names, []string{"integer", "number"}):
		return Type{Kind: KindDecimal}, nullable
	case len(names) > 1:
		return Type{Kind: KindJSON}, nullable
	}
	t = Type{Kind: p.kind(names[0])}
	if t.Kind == KindArray {
		elem, _ := parseType(p.Items)
		t.Elem = &elem
	}
	return t, nullable
}

func (t *Type) valid() bool {
	_, known := airbyteTypes[t.Kind]
	return (known || t.Kind == KindJSON) && (t.Elem == nil || t.Elem.valid())
}

// typeNames returns the distinct names under "type", sorted.
func (p *property) typeNames() []string {
	list, ok := p.Type.([]any)
	if !ok {
		list = []any{p.Type}
	}
	var names []string
	for _, v := range list {
		if name, ok := v.(string); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// union returns the type that all branches but null agree on.
func union(branches []any) Type {
	var agreed Type
	for _, branch := range branches {
		if m, ok := branch.(map[string]any); ok && m["type"] == "null" {
			continue
		}
		raw, _ := json.Marshal(branch) // it was decoded from JSON
		t, _ := parseType(raw)
		if agreed.Kind != "" && agreed != t {
			return Type{Kind: KindJSON}
		}
		agreed = t
	}
	agreed.Kind = cmp.Or(agreed.Kind, KindJSON)
	return agreed
}

func (p *property) kind(typeName string) Kind {
	switch typeName {
	case "boolean", "integer", "object", "array":
		return Kind(typeName)
	case "number":
		if p.AirbyteType == "integer" || p.AirbyteType == "big_integer" {
			return KindInteger
		}
		return KindDecimal
	case "string":
		return p.stringKind()
	}
	return KindJSON
}

// stringKind trusts only the formats that Airbyte's own destinations type.
func (p *property) stringKind() Kind {
	switch {
	case p.Format == "date":
		return KindDate
	case p.Format == "date-time" && p.AirbyteType == "timestamp_without_timezone":
		return KindTimestamp
	case p.Format == "date-time":
		return KindTimestampTZ
	case p.Format == "time" && p.AirbyteType == "time_with_timezone":
		return KindTimeTZ
	case p.Format == "time":
		return KindTime
	}
	return KindString
}

// TypeOf returns the type that the JSON Schema of one field declares.
func TypeOf(schema json.RawMessage) Type {
	t, _ := parseType(schema)
	return t
}
