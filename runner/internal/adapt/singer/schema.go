package singer

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// fieldDeletedAt is Singer's [protocol.FieldCDCDeletedAt].
const fieldDeletedAt = "_sdc_deleted_at"

var timestampSchema = json.RawMessage(`{"type":["null","string"],"format":"date-time"}`)

// maxSchemaDepth is how deep a schema is rewritten; what lies below stays as it is.
const maxSchemaDepth = 32

// modernize rewrites the parts of a draft 4 schema that later validators refuse.
func modernize(raw json.RawMessage, depth int) json.RawMessage {
	each := func(o object) object {
		for i := range o {
			o[i].value = modernize(o[i].value, depth+1)
		}
		return o
	}
	if depth > maxSchemaDepth {
		return raw
	}
	if list := decode[[]json.RawMessage](raw); list != nil {
		for i := range list {
			list[i] = modernize(list[i], depth+1)
		}
		return encode(list)
	}
	schema := parseObject(raw)
	if schema == nil {
		return raw
	}
	for i, m := range schema {
		switch m.key {
		case "properties", "patternProperties", "definitions", "$defs":
			schema[i].value = each(parseObject(m.value)).raw()
		case "items", "additionalProperties", "anyOf", "oneOf", "allOf":
			schema[i].value = modernize(m.value, depth+1)
		}
	}
	for flag, bound := range map[string]string{"exclusiveMaximum": "maximum", "exclusiveMinimum": "minimum"} {
		if schema.is(flag, "true") && schema.has(bound) {
			schema = schema.with(flag, schema.get(bound)).without(bound)
		} else if schema.is(flag, "true") || schema.is(flag, "false") {
			schema = schema.without(flag)
		}
	}
	return schema.without("$schema").raw()
}

// plainTimestamp turns "a timestamp or any string", which is how many taps
// declare a timestamp, into a type that a destination has a column for.
func plainTimestamp(raw json.RawMessage) json.RawMessage {
	var timestamp bool
	for _, branch := range decode[[]object](parseObject(raw).get("anyOf")) {
		types := branch.texts("type")
		if len(types) == 0 || slices.ContainsFunc(types, func(t string) bool { return t != "string" && t != "null" }) {
			return raw
		}
		timestamp = timestamp || branch.text("format") == "date-time"
	}
	if timestamp {
		return timestampSchema
	}
	return raw
}

// schemaForTarget returns a stream's schema as targets need it: with
// properties, a type for each, and Singer's mark of a deleted row.
func schemaForTarget(raw json.RawMessage) object {
	schema := parseObject(modernize(raw, 0))
	properties := schema.child("properties")
	for i, m := range properties {
		if p := parseObject(m.value); !slices.ContainsFunc([]string{"type", "anyOf", "oneOf", "allOf", "$ref"}, p.has) {
			properties[i].value = p.with("type", []string{"null", "object", "array", "string", "number", "boolean"}).raw()
		}
	}
	if properties.has(protocol.FieldCDCDeletedAt) && !properties.has(fieldDeletedAt) {
		properties = properties.with(fieldDeletedAt, timestampSchema)
	}
	return schema.with("type", "object").with("properties", properties)
}

// compareSchema reports how a SCHEMA differs from the catalog. The destination
// was set up from the catalog, and keeps what does not fit beside the row.
func (r *reader) compareSchema(s *stream) {
	if s.lastSchema == string(r.message.schema) {
		return
	}
	s.lastSchema = string(r.message.schema)
	kinds := map[string]protocol.Kind{fieldDeletedAt: protocol.KindJSON}
	for _, c := range protocol.Columns(s.schema()) {
		kinds[c.Name] = c.Type.Kind
	}
	selected := parseObject(s.Stream.JSONSchema).child("properties")
	sent := *s.entry
	sent.object = sent.with("schema", json.RawMessage(r.message.schema))
	for _, c := range protocol.Columns(sent.schema()) {
		var change string
		if was, known := kinds[c.Name]; !known {
			change = fmt.Sprintf("the tap sends a column %q that its catalog does not list", c.Name)
		} else if was != c.Type.Kind && was != protocol.KindJSON && selected.has(c.Name) {
			change = fmt.Sprintf("the tap sends column %q as %s, though its catalog says %s", c.Name, c.Type.Kind, was)
		}
		if change != "" {
			r.emit(protocol.Notice{Kind: protocol.NoticeSchemaChange, Stream: s.id, Message: change}.Trace())
		}
	}
}
