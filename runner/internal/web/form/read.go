package form

import (
	"encoding/json"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
)

// A Reading is what a form sent.
type Reading struct {
	// Config holds what differs from the defaults. It need not be valid.
	Config json.RawMessage
	// Problems are those that the schema cannot find, such as text that is not the JSON that its field needs.
	Problems []configspec.Problem

	hidden string
	values url.Values
	inputs map[string]string
}

// Read returns the config that the values stand for.
func (m Form) Read(values url.Values) *Reading {
	r := &Reading{hidden: m.Hidden, values: values, inputs: map[string]string{}}
	config, _ := r.field(m.Schema.Root, root, nil)
	if members, isObject := config.(map[string]any); isObject {
		others, _ := r.field(otherKeys, otherName, nil)
		more, _ := others.(map[string]any)
		maps.Copy(members, more)
	}
	r.Config, _ = protocol.Marshal(m.Schema.Check(config).Written) // it holds only what JSON can
	for _, key := range m.URLParts {
		if strings.TrimSpace(values.Get(root+"/"+key)) == "" && !r.urlHas(key) {
			r.Problems = append(r.Problems, configspec.Problem{Path: []string{key}, Message: "is required, unless the URL has it"})
		}
	}
	return r
}

// urlHas reports whether the URL has a part. It is true of one that is saved, or that the connector will refuse.
func (r *Reading) urlHas(part string) bool {
	typed := strings.TrimSpace(r.values.Get(root + "/url"))
	if typed == "" {
		return r.values.Has(root + "/url/!keep")
	}
	u, err := url.Parse(typed)
	if err != nil || u.Host == "" || u.Fragment != "" || part != "user" {
		return true
	}
	return u.User.Username() != "" || u.Query().Has("user") || strings.Contains(u.Path+u.RawQuery, "@")
}

// Mistakes returns a sentence for each input that has one of the problems.
func (r *Reading) Mistakes(problems []configspec.Problem) map[string]string {
	mistakes := map[string]string{}
	for _, p := range slices.Backward(problems) {
		if strings.HasPrefix(p.Message, "is required: ") { // the input shows what it takes
			p.Message = "is required"
		}
		mistakes[r.input(p.Path)] = "This " + p.Message + "."
	}
	return mistakes
}

// input returns the name of the input that is nearest to a place in the config.
func (r *Reading) input(path []string) string {
	for ; len(path) > 0; path = path[:len(path)-1] {
		if name, ok := r.inputs[strings.Join(path, "\x00")]; ok {
			return name
		}
	}
	return ""
}

// field returns a field's value, or nil, and whether the user had a hand in it.
func (r *Reading) field(f *configspec.Field, name string, path []string) (value any, given bool) {
	f, path = plain(f), slices.Clip(path)
	r.inputs[strings.Join(path, "\x00")] = name
	typed := strings.ReplaceAll(r.values.Get(name), "\r\n", "\n")
	switch kindOf(f) {
	case Fixed:
		return jsontree.Decode(f.Enum[0]), false
	case Object:
		return r.object(f, name, path)
	case Choice:
		i, err := strconv.Atoi(typed)
		if err != nil || i < 0 || i >= len(f.Choices) {
			return nil, false
		}
		value, given = r.field(f.Choices[i], branchName(name, i), path)
		if value == nil && f.Choices[i].Is("object") {
			value = map[string]any{}
		}
		return value, given || !f.Required || i != bestFit(f, jsontree.Decode(f.Default))
	case Checkbox:
		checked := typed != ""
		return checked, checked != (jsontree.Decode(f.Default) == true)
	case Text:
		typed = trimmed(f, typed)
		if typed == "" && r.values.Has(name+"/!keep") {
			return r.hidden, true
		} else if typed == "" || typed == text(jsontree.Decode(f.Default)) {
			return jsontree.Decode(f.Default), false
		}
		return configspec.Text{Text: typed, Look: typed}, true
	case Select:
		if chosen := pick(f.Enum, []string{typed}); len(chosen) > 0 {
			value = chosen[0]
		}
	case JSON:
		if strings.TrimSpace(typed) == "" {
			break
		}
		if value = jsontree.Decode([]byte(typed)); !json.Valid([]byte(typed)) && len(f.Types) == 0 {
			value = typed
		} else if !json.Valid([]byte(typed)) {
			r.Problems = append(r.Problems, configspec.Problem{Path: path, Message: "is not valid JSON"})
		}
	case Checks, Lines, List:
		items := r.list(f, name, path, typed)
		if len(items) == 0 && f.Default == nil {
			return items, false
		}
		return items, kindOf(f) == List || !reflect.DeepEqual(texts(items), texts(jsontree.Decode(f.Default)))
	}
	return value, value != nil && !reflect.DeepEqual(value, jsontree.Decode(f.Default))
}

// verbatim matches the keys of texts in which a space at either end may be meant.
var verbatim = regexp.MustCompile(`(?i)delim|separator|quote|escape|prefix|suffix|null|true|false|template|format|pattern|sheet|comment`)

// trimmed drops the spaces that come with a pasted host or name. A secret keeps them, unless it is a URL.
func trimmed(f *configspec.Field, typed string) string {
	if f.Secret && f.Name != "url" || f.Multiline || strings.Contains(typed, "\n") || verbatim.MatchString(f.Name) {
		return typed
	}
	return strings.TrimSpace(typed)
}

// object keeps what was given, what the schema fixes, and what it requires and has no default for.
func (r *Reading) object(f *configspec.Field, name string, path []string) (any, bool) {
	members, anyGiven := map[string]any{}, false
	for _, c := range f.Fields {
		value, given := r.field(c, childName(name, c), append(path, c.Name))
		anyGiven = anyGiven || given
		if value == nil && c.Required && c.Is("object") && len(c.Choices) == 0 {
			value = map[string]any{}
		}
		if value != nil && (given || kindOf(plain(c)) == Fixed && (len(path) > 0 || c.Default == nil && !c.Hidden) || c.Required && c.Default == nil) {
			members[c.Name] = value
		}
	}
	return members, anyGiven
}

func (r *Reading) list(f *configspec.Field, name string, path []string, typed string) []any {
	items := []any{}
	switch kindOf(f) {
	case Checks:
		return append(items, pick(plain(f.Items).Enum, r.values[name])...)
	case Lines:
		for line := range strings.Lines(typed) {
			line = trimmed(f, strings.TrimSuffix(line, "\n"))
			if strings.TrimSpace(line) != "" {
				items = append(items, configspec.Text{Text: line, Look: line})
			}
		}
		return items
	}
	// An index counts once, or repeating those of nested lists would multiply the work.
	unread := map[string]bool{}
	for _, index := range r.values[name+"/!item"] {
		unread[index] = true
	}
	for _, index := range r.values[name+"/!item"] {
		if !unread[index] {
			continue
		}
		delete(unread, index)
		if value, _ := r.field(itemOf(f), name+"/"+index, append(path, strconv.Itoa(len(items)))); value != nil {
			items = append(items, value)
		}
	}
	return items
}

func pick(enum []json.RawMessage, chosen []string) (values []any) {
	for _, raw := range enum {
		if slices.Contains(chosen, optionValue(raw)) {
			values = append(values, jsontree.Decode(raw))
		}
	}
	return values
}

func texts(list any) (all []string) {
	items, _ := list.([]any)
	for _, item := range items {
		if t, ok := item.(configspec.Text); ok {
			item = t.Text
		}
		all = append(all, text(item))
	}
	return all
}
