package configspec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
)

func (r *Result) problem(path []string, message string) {
	r.Problems = append(r.Problems, Problem{Path: path, Message: message})
}

// faults counts the problems other than unknown keys.
func (r *Result) faults() (n int) {
	for _, p := range r.Problems {
		if !p.Unknown {
			n++
		}
	}
	return n
}

// absorb adds the findings of a part, and returns its two values.
func (r *Result) absorb(part Result) (config, written any) {
	r.Problems = append(r.Problems, part.Problems...)
	r.paths = append(r.paths, part.paths...)
	r.guesses += part.guesses
	return part.Config, part.Written
}

func (f *Field) check(v any, path []string) (r Result) {
	access := f.Path
	if f = f.shape(); len(f.Choices) > 0 {
		return f.checkChoice(v, path)
	}
	given := v
	if t, ok := v.(Text); ok {
		if v = f.read(t); v != t.Look {
			r.guesses++
		}
	}
	r.Config, r.Written = v, v
	switch v := v.(type) {
	case map[string]any:
		f.checkObject(v, path, &r)
	case []any:
		config, written := make([]any, len(v)), make([]any, len(v))
		for i, item := range v {
			config[i], written[i] = r.absorb(f.Items.orAnything(access).check(item, child(path, strconv.Itoa(i))))
		}
		r.Config, r.Written = config, written
	case string:
		if access != "" && v != "" {
			r.paths = []Path{{path, v, access}}
		}
	case json.Number:
		if !isNumber(string(v)) {
			r.problem(path, "is too large a number")
			r.Config = nil
			return r
		}
		if f.Is("integer") && !f.Is("number") {
			r.Config = cmp.Or(whole(v), v) // few decoders take 1.0 or 1e3 for an integer
		}
	}
	if message := f.broken(r.Config); message != "" {
		r.problem(path, message+f.cause(given))
	}
	return r
}

// cause names a slip that is easy to overlook, or is "".
func (f *Field) cause(given any) string {
	if text, ok := given.(string); ok && !f.takes(text) && f.takes(LookOf(text)) {
		return ", written without quotes"
	}
	if given == nil {
		return ", but is empty or null"
	}
	return ""
}

// orAnything returns f, or a field that takes anything. The items of a list that
// is marked as a path inherit the mark.
func (f *Field) orAnything(access protocol.PathAccess) *Field {
	if f == nil {
		f = anything
	}
	if access != "" && f.Path == "" {
		return &Field{Path: access, recurs: f.shape()}
	}
	return f
}

func (f *Field) checkObject(v map[string]any, path []string, r *Result) {
	config, written := map[string]any{}, map[string]any{}
	r.Config, r.Written = config, written
	var unset []string
	for _, c := range f.Fields {
		at := child(path, c.Name)
		if value, set := v[c.Name]; set {
			config[c.Name], written[c.Name] = r.absorb(c.check(value, at))
			continue
		}
		unset = append(unset, c.Name)
		if c.Default != nil {
			config[c.Name] = c.check(jsontree.Decode(c.Default), at).Config
		} else if c.Required {
			r.problem(at, "is required: "+c.Allowed())
		}
	}
	for _, key := range slices.Sorted(maps.Keys(v)) {
		if _, known := written[key]; known {
			continue
		}
		at := child(path, key)
		config[key], written[key] = r.absorb(f.Values.orAnything("").checkEntry(v[key], at))
		if f.Values != nil || f.patterned || len(f.Fields) == 0 && !f.closed {
			continue
		}
		hint := suggest.DidYouMean(key, append(slices.Clip(unset), f.names()...))
		if hint == "" && len(f.Fields) > 0 {
			hint = " (the keys are " + strings.Join(f.names(), ", ") + ")"
		}
		r.Problems = append(r.Problems, Problem{
			Path: at, Message: "unknown key" + hint,
			Unknown: true, Tolerated: !f.closed, Meant: suggest.Closest(key, unset),
		})
	}
}

// checkEntry checks a value of a map. Where that is a map of texts, such as
// headers, JSON's numbers and booleans stand for their spelling, as YAML's do.
func (f *Field) checkEntry(v any, path []string) Result {
	switch v.(type) {
	case json.Number, bool:
		if !f.takes(v) && f.Is("string") {
			v = fmt.Sprint(v)
		}
	}
	return f.check(v, path)
}

// checkChoice reports on one branch: the one that the discriminator names, or
// else the one that fits best. It never picks among branches that fit alike.
func (f *Field) checkChoice(v any, path []string) Result {
	fail := func(path []string, message string) Result {
		r := anything.check(v, path)
		r.problem(path, message)
		return r
	}
	object, isObject := v.(map[string]any)
	tagPath := child(path, f.Discriminator)
	if tag, set := object[f.Discriminator]; set && f.Discriminator != "" {
		for _, c := range f.Choices {
			if reflect.DeepEqual(c.Field(f.Discriminator).check(tag, nil).Written, jsontree.Decode(f.Tag(c))) {
				return c.check(v, path)
			}
		}
		return fail(tagPath, "must be "+oneOf(f.tags()))
	}

	var best Result
	var least []int
	ties := 0
	for _, c := range f.Choices {
		if c.recurs != nil && len(c.recurs.Choices) > 0 && c.recurs.leadsTo(f) {
			continue
		}
		if _, isText := v.(Text); !isText && !c.takes(v) {
			continue
		}
		r := c.check(v, path)
		cost := []int{r.faults(), len(r.Problems), r.guesses}
		switch order := slices.Compare(cost, least); {
		case least == nil || order < 0:
			best, least, ties = r, cost, 0
		case order == 0:
			ties++
		}
	}
	switch {
	case least == nil, best.faults() > 0 && !isObject && typeOf(v) != "array" && ties > 0:
		return fail(path, "must be "+f.Allowed())
	case f.Discriminator != "" && isObject && (best.faults() > 0 || ties > 0):
		return fail(tagPath, "is required: "+oneOf(f.tags()))
	case f.exclusive && best.faults() == 0 && ties > 0:
		return fail(path, "fits several alternatives, and must fit exactly one")
	}
	return best
}

// leadsTo reports whether target is f, or a choice within it at the same value.
func (f *Field) leadsTo(target *Field) bool {
	return f == target || slices.ContainsFunc(f.Choices, func(c *Field) bool { return c.leadsTo(target) })
}
