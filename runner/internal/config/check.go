package config

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
)

// Check returns the config with its scalars typed by the schema and its defaults
// filled in, or one ConfigError that lists every problem in the file's order.
//
// An unknown key is an error if strict. Otherwise it is a warning and is kept,
// unless the schema forbids it and it looks like a slip for a key that is unset.
func (v *Value) Check(schema *configspec.Schema, strict bool) (config json.RawMessage, warnings []string, err error) {
	if unresolved := v.unresolved(); unresolved != nil {
		return nil, nil, configspec.Invalid(unresolved)
	}
	result := schema.Check(v.tree())
	v.sortByPlace(result.Problems)
	var problems []string
	for _, p := range result.Problems {
		line := p.String()
		if pos := v.locate(p).String(); pos != "" {
			line = pos + ": " + line
		}
		if p.Unknown && !strict && (p.Tolerated || p.Meant == "") {
			warnings = append(warnings, line)
		} else {
			problems = append(problems, line)
		}
	}
	if problems != nil {
		return nil, warnings, configspec.Invalid(problems)
	}
	return jsontree.Encode(result.Config), warnings, nil
}

// A Mistake is one way in which a file breaks its schema.
type Mistake struct {
	Pos  Pos
	Text string
}

// Mistakes returns what a strict [Value.Check] would list, each with its place.
func (v *Value) Mistakes(schema *configspec.Schema) []Mistake {
	problems := schema.Check(v.tree()).Problems
	v.sortByPlace(problems)
	var mistakes []Mistake
	for _, p := range problems {
		mistakes = append(mistakes, Mistake{v.locate(p), p.String()})
	}
	return mistakes
}

func (v *Value) sortByPlace(problems []configspec.Problem) {
	slices.SortStableFunc(problems, func(a, b configspec.Problem) int {
		p, q := v.locate(a), v.locate(b)
		return cmp.Or(cmp.Compare(p.Line, q.Line), cmp.Compare(p.Column, q.Column))
	})
}

func (v *Value) unresolved() []string {
	var lines []string
	for _, scalar := range v.Scalars() {
		for _, why := range scalar.Unresolved {
			lines = append(lines, scalar.Pos.String()+": "+why)
		}
	}
	return lines
}

// Coerced returns what the user wrote, typed by the schema and without defaults.
// It need not be valid.
func (v *Value) Coerced(schema *configspec.Schema) json.RawMessage {
	return jsontree.Encode(schema.Check(v.tree()).Written)
}

// tree returns v as [configspec.Schema.Check] takes it.
func (v *Value) tree() any {
	switch {
	case v == nil:
		return nil
	case v.Kind == Object:
		object := make(map[string]any, len(v.Members))
		for _, m := range v.Members {
			object[m.Key] = m.Value.tree()
		}
		return object
	case v.Kind == List:
		list := make([]any, len(v.Items))
		for i, item := range v.Items {
			list[i] = item.tree()
		}
		return list
	}
	return v.scalar
}

// locate returns the place of a problem's value, of its key if that is unknown,
// or of the object that lacks it.
func (v *Value) locate(p configspec.Problem) Pos {
	if v == nil {
		return Pos{}
	}
	for i, key := range p.Path {
		m := v.member(key)
		if index, err := strconv.Atoi(key); err == nil && v.Kind == List {
			m.Value = v.Items[index]
		}
		if m.Value == nil {
			break
		}
		if p.Unknown && i == len(p.Path)-1 {
			return m.Pos
		}
		v = m.Value
	}
	return v.Pos
}
