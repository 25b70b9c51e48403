// Package config reads the JSON and YAML files that users write into a tree that
// knows where each value came from.
//
// Variables are expanded inside parsed values, so they cannot change a file's
// structure. No error quotes a value, since any of them may be a secret.
package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"

	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
)

// Kind says what a [Value] holds.
type Kind int

// The kinds of value.
const (
	Null Kind = iota
	Scalar
	List
	Object
)

// A Pos is a place in a file. Line and Column count from 1, and are 0 if unknown.
type Pos struct {
	File         string
	Line, Column int
}

// String returns "file:line:column", less what is unknown.
func (p Pos) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// A Value is a node of a file. Its methods take a nil *Value as one that is absent.
type Value struct {
	Kind Kind
	Pos  Pos
	// Members are an object's, in the order written.
	Members []Member
	Items   []*Value
	// Expanded is whether a scalar took text from a variable or a file.
	Expanded bool
	// Variables names those that it refers to, and Unresolved says why some
	// references could not be expanded. Only [LoadPartial] notes either.
	Variables, Unresolved []string

	// written is empty unless text is the result of an expansion.
	text, written string
	// scalar is a string, bool, json.Number or configspec.Text.
	scalar any
}

// A Member is one key of an object. Pos is the key's.
type Member struct {
	Key   string
	Pos   Pos
	Value *Value
}

// IsNull reports whether v is absent, null or empty.
func (v *Value) IsNull() bool { return v == nil || v.Kind == Null }

// Get returns the value of an object's key, or nil.
func (v *Value) Get(key string) *Value { return v.member(key).Value }

func (v *Value) member(key string) Member {
	if v != nil {
		for _, m := range v.Members {
			if m.Key == key {
				return m
			}
		}
	}
	return Member{}
}

// Text returns a scalar as written, after expansion, and whether v is a scalar.
func (v *Value) Text() (string, bool) {
	if v == nil {
		return "", false
	}
	return v.text, v.Kind == Scalar
}

// Written returns a scalar from [LoadPartial] as it is in the file, with its references unexpanded.
func (v *Value) Written() string { return cmp.Or(v.written, v.text) }

// Scalars yields each scalar within v, with the key that it or its list is under.
func (v *Value) Scalars() iter.Seq2[string, *Value] {
	return func(yield func(string, *Value) bool) { v.walk("", yield) }
}

func (v *Value) walk(key string, yield func(string, *Value) bool) bool {
	if v == nil {
		return true
	}
	for _, m := range v.Members {
		if !m.Value.walk(m.Key, yield) {
			return false
		}
	}
	for _, item := range v.Items {
		if !item.walk(key, yield) {
			return false
		}
	}
	return v.Kind != Scalar || yield(key, v)
}

// Int returns a scalar as a whole number, and whether it is one.
func (v *Value) Int() (int64, bool) {
	text, _ := v.Text()
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

// Bool returns a scalar as true or false, and whether it is either.
func (v *Value) Bool() (value, ok bool) {
	text, _ := v.Text()
	return configspec.ParseBool(text)
}

// JSON returns v with its keys in order and each scalar as it looks, since no
// schema is at hand. An absent or empty config is {}.
func (v *Value) JSON() json.RawMessage {
	if v.IsNull() {
		return json.RawMessage("{}")
	}
	var buf bytes.Buffer
	v.encode(&buf)
	return buf.Bytes()
}

func (v *Value) encode(buf *bytes.Buffer) {
	switch v.Kind {
	case Object:
		buf.WriteByte('{')
		for i, m := range v.Members {
			if i > 0 {
				buf.WriteByte(',')
			}
			buf.Write(jsontree.Encode(m.Key))
			buf.WriteByte(':')
			m.Value.encode(buf)
		}
		buf.WriteByte('}')
	case List:
		buf.WriteByte('[')
		for i, item := range v.Items {
			if i > 0 {
				buf.WriteByte(',')
			}
			item.encode(buf)
		}
		buf.WriteByte(']')
	default:
		scalar := v.scalar
		if text, ok := scalar.(configspec.Text); ok {
			scalar = text.Look
		}
		buf.Write(jsontree.Encode(scalar))
	}
}
