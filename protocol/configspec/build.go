package configspec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// Limits on a schema, once its references are expanded.
const (
	maxFields = 50_000
	maxDepth  = 64
)

// keywords is one schema object.
type keywords map[string]json.RawMessage

// get returns the first value of a keyword that is a T.
func get[T any](key string, parts ...keywords) (zero T) {
	for _, part := range parts {
		var v T
		if raw := part[key]; raw != nil && json.Unmarshal(raw, &v) == nil {
			return v
		}
	}
	return zero
}

func flag(key string, parts []keywords) bool {
	return slices.ContainsFunc(parts, func(p keywords) bool { return strings.Trim(string(p[key]), `"`) == "true" })
}

// list reads a keyword that holds a list, or one item in place of it.
func list[T any](key string, parts []keywords) []T {
	if items := get[[]T](key, parts...); items != nil {
		return items
	}
	if item := get[*T](key, parts...); item != nil {
		return []T{*item}
	}
	return nil
}

type builder struct {
	root  keywords
	rules *ruleSet
	// open holds the fields being built, by the $ref that led to them.
	open     map[string]*Field
	fields   []*Field
	tooLarge bool
}

// flatten adds what parts take in through $ref and allOf, and notes each $ref in refs.
func (b *builder) flatten(parts []keywords, refs map[string]bool) (flat []keywords) {
	for _, part := range parts {
		more := get[[]keywords]("allOf", part)
		if ref := get[string]("$ref", part); ref != "" && !refs[ref] {
			refs[ref] = true
			more = append(more, b.resolve(ref))
		}
		flat = append(append(flat, without(part, "$ref", "allOf")), b.flatten(more, refs)...)
	}
	return flat
}

func without(part keywords, keys ...string) keywords {
	part = maps.Clone(part)
	for _, key := range keys {
		delete(part, key)
	}
	return part
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// resolve follows a pointer within the schema. Any other reference allows anything.
func (b *builder) resolve(ref string) keywords {
	pointer, local := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil || pointer != "" && pointer[0] != '/' {
		return nil
	}
	at := b.root
	for _, token := range strings.Split(pointer, "/")[1:] {
		token = pointerEscapes.Replace(token)
		items := get[[]json.RawMessage](token, at)
		at = get[keywords](token, at)
		if items != nil {
			at = keywords{}
			for i, item := range items {
				at[strconv.Itoa(i)] = item
			}
		}
	}
	return at
}

// field builds the field that satisfies all of parts. The first has the say on wording.
func (b *builder) field(parts []keywords, depth int) *Field {
	if b.tooLarge = b.tooLarge || depth > maxDepth || len(b.fields) >= maxFields; b.tooLarge {
		return &Field{}
	}
	refs := map[string]bool{}
	parts = b.flatten(parts, refs)
	f := describe(parts)
	b.fields = append(b.fields, f)
	if key := strings.Join(slices.Sorted(maps.Keys(refs)), " "); key != "" {
		if f.recurs = b.open[key]; f.recurs != nil {
			f.Default = nil
			return f
		}
		b.open[key] = f
		defer delete(b.open, key)
	}
	if b.choices(f, parts, depth) {
		return f
	}
	var items, values []keywords
	for _, part := range parts {
		f.rules = append(f.rules, b.rules.of(part)...)
		f.closed = f.closed || string(part["additionalProperties"]) == "false"
		f.patterned = f.patterned || part["patternProperties"] != nil
		if sub := get[keywords]("items", part); sub != nil {
			items = append(items, sub)
		}
		if sub := get[keywords]("additionalProperties", part); sub != nil {
			values = append(values, sub)
		}
	}
	if items != nil {
		f.Items = b.field(items, depth+1)
	}
	if values != nil && !f.patterned {
		f.Values = b.field(values, depth+1)
	}
	b.properties(f, parts, depth)
	return f
}

func describe(parts []keywords) *Field {
	f := &Field{
		Title:       get[string]("title", parts...),
		Description: get[string]("description", parts...),
		Types:       slices.DeleteFunc(list[string]("type", parts), func(t string) bool { return typeWords[t] == "" }),
		Default:     get[json.RawMessage]("default", parts...),
		Enum:        get[[]json.RawMessage]("enum", parts...),
		Examples:    list[json.RawMessage]("examples", parts),
		Minimum:     get[json.Number]("minimum", parts...),
		Maximum:     get[json.Number]("maximum", parts...),
		Pattern:     get[string]("pattern", parts...),
		PatternHint: get[string]("pattern_descriptor", parts...),
		Secret:      flag(protocol.KeywordSecret, parts) || flag("secret", parts) || flag("writeOnly", parts),
		Path:        get[protocol.PathAccess](protocol.KeywordPath, parts...),
		Group:       get[string]("group", parts...),
		Format:      get[string]("format", parts...),
		Display:     get[string]("display_type", parts...),
		Hidden:      flag("airbyte_hidden", parts),
		Multiline:   flag("multiline", parts),
		AlwaysShow:  flag("always_show", parts),
		order:       math.Inf(1),
	}
	if value := get[json.RawMessage]("const", parts...); value != nil {
		f.Enum = []json.RawMessage{value}
	}
	if order := get[*float64]("order", parts...); order != nil {
		f.order = *order
	}
	return f
}

// choices builds the branches of the first oneOf or anyOf, if there is one.
func (b *builder) choices(f *Field, parts []keywords, depth int) bool {
	for i, part := range parts {
		for _, key := range []string{"oneOf", "anyOf"} {
			branches := get[[]keywords](key, part)
			if len(branches) == 0 {
				continue
			}
			shared := make([]keywords, len(parts))
			for j := range parts {
				shared[j] = without(parts[j], "title", "description", "default")
			}
			delete(shared[i], key)
			for _, branch := range branches {
				f.Choices = append(f.Choices, b.field(append([]keywords{branch}, shared...), depth+1))
			}
			f.exclusive = key == "oneOf"
			f.findDiscriminator()
			return true
		}
	}
	return false
}

func (f *Field) findDiscriminator() {
	for _, f.Discriminator = range f.Choices[0].names() {
		distinct := map[string]bool{}
		for _, tag := range f.tags() {
			if tag != nil {
				distinct[compact(tag)] = true
			}
		}
		if len(distinct) == len(f.Choices) {
			return
		}
	}
	f.Discriminator = ""
}

func (b *builder) properties(f *Field, parts []keywords, depth int) {
	var names, required []string
	schemas := map[string][]keywords{}
	add := func(name string, schema keywords) {
		if schemas[name] == nil {
			names = append(names, name)
		}
		schemas[name] = append(schemas[name], schema)
	}
	for _, part := range parts {
		required = append(required, get[[]string]("required", part)...)
		dec := json.NewDecoder(bytes.NewReader(part["properties"]))
		if open, _ := dec.Token(); open != json.Delim('{') {
			continue
		}
		for dec.More() {
			name, _ := dec.Token()
			var schema keywords
			_ = dec.Decode(&schema) // what is no object allows anything
			add(name.(string), schema)
		}
	}
	for _, name := range required {
		add(name, nil)
	}
	for _, name := range names {
		c := b.field(schemas[name], depth+1)
		c.Name, c.Required = name, slices.Contains(required, name)
		f.Fields = append(f.Fields, c)
	}
	slices.SortStableFunc(f.Fields, func(a, b *Field) int { return cmp.Compare(a.order, b.order) })
}
