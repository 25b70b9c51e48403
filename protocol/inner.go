package protocol

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/internal/colname"
)

// InnerRules protect fields inside a column's objects. Each is a path such as "address.street",
// in lower case, and stands for all its spellings. A path goes through every element of an array,
// and into JSON that is kept as text.
type InnerRules struct {
	Denied []string `json:"denied,omitempty"`
	Hashed []string `json:"hashed,omitempty"`
	// Allowed, unless it is empty, lists the only fields that pass.
	Allowed []string `json:"allowed,omitempty"`
}

// A Fate is what [InnerRules] do with a field.
type Fate int

// The fates.
const (
	FateKept Fate = iota
	FateLeftOut
	FateHashed
	// FateSearched is that of a field with rules for some of the fields inside it.
	FateSearched
)

// IsWithin reports whether a dotted path leads into another. Every path is within the empty one.
func IsWithin(path, outer string) bool {
	return outer == "" || len(path) > len(outer) && path[len(outer)] == '.' && strings.HasPrefix(path, outer)
}

// InnerPath returns the path of a field of the object at a path, as rules spell it.
func InnerPath(object, field string) string {
	return strings.TrimPrefix(object+"."+colname.Fold(field), ".")
}

func anyWithin(paths []string, outer string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return IsWithin(path, outer) })
}

func covers(paths []string, path string) bool {
	return slices.ContainsFunc(paths, func(outer string) bool { return outer == path || IsWithin(path, outer) })
}

// passesWhole reports whether no allow list takes anything out of the field.
func (r *InnerRules) passesWhole(path string) bool {
	return len(r.Allowed) == 0 || covers(r.Allowed, path)
}

// FateOf returns what becomes of the field at a path, which is empty for the column itself.
func (r *InnerRules) FateOf(path string) Fate {
	switch {
	case covers(r.Denied, path), !r.passesWhole(path) && !anyWithin(r.Allowed, path):
		return FateLeftOut
	case covers(r.Hashed, path):
		return FateHashed
	case anyWithin(r.Denied, path), anyWithin(r.Hashed, path), !r.passesWhole(path):
		return FateSearched
	}
	return FateKept
}

// A Protector applies [InnerRules] to values.
type Protector struct {
	Rules *InnerRules
	// AppendHash appends what a value that is not null becomes. If it is nil, hashed fields stay as they are.
	AppendHash func(b, value []byte) []byte
	// Saw, if it is set, is told the path of each object that is looked into, and those of its fields.
	Saw func(object string, fields []string)
}

// Append appends a column's value, which must be valid JSON, with the rules applied.
func (p *Protector) Append(b, value []byte) []byte { return p.append(b, value, "") }

func (p *Protector) append(b, value []byte, path string) []byte {
	switch value[0] {
	case '{':
		return p.appendObject(b, value, path)
	case '[':
		return p.appendArray(b, value, path)
	}
	if document := documentIn(value); document != nil {
		return AppendString(b, p.append(nil, document, path))
	}
	if p.Rules.passesWhole(path) {
		return append(b, value...)
	}
	return append(b, "null"...) // it has none of the fields that may pass
}

// documentIn returns the object or array whose JSON a string holds, or nil.
func documentIn(value []byte) []byte {
	if value[0] != '"' {
		return nil
	}
	text, _ := AppendUnquoted(nil, value) // it is valid JSON
	text = bytes.TrimSpace(text)
	if len(text) == 0 || text[0] != '{' && text[0] != '[' || !jx.Valid(text) {
		return nil
	}
	return text
}

// nextValue returns the next value of valid JSON, with no white space before it.
func nextValue(d *jx.Decoder) ([]byte, error) {
	d.Next()
	return d.Raw()
}

func (p *Protector) appendArray(b, array []byte, path string) []byte {
	b = append(b, '[')
	start := len(b)
	_ = jx.DecodeBytes(array).Arr(func(d *jx.Decoder) error {
		element, err := nextValue(d)
		if len(b) > start {
			b = append(b, ',')
		}
		b = p.append(b, element, path)
		return err
	})
	return append(b, ']')
}

func (p *Protector) appendObject(b, object []byte, path string) []byte {
	b = append(b, '{')
	start := len(b)
	var fields []string
	_ = jx.DecodeBytes(object).Obj(func(d *jx.Decoder, name string) error {
		value, err := nextValue(d)
		inner := InnerPath(path, name)
		if p.Saw != nil {
			fields = append(fields, inner)
		}
		fate := p.Rules.FateOf(inner)
		if fate == FateLeftOut {
			return err
		}
		if len(b) > start {
			b = append(b, ',')
		}
		b = append(AppendString(b, name), ':')
		switch {
		case fate == FateSearched:
			b = p.append(b, value, inner)
		case fate == FateHashed && value[0] != 'n' && p.AppendHash != nil:
			b = p.AppendHash(b, value)
		default:
			b = append(b, value...)
		}
		return err
	})
	if p.Saw != nil {
		p.Saw(path, fields)
	}
	return append(b, '}')
}
