package config

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
)

// ParseSetting reads KEY=VALUE, as a command line gives it, into a config with that one key.
//
// Dots in KEY lead into objects. A VALUE that starts with [ or { is YAML, and any other is
// text, which the schema gives its type. origin names the flag in messages.
func ParseSetting(origin, setting string, env Lookup) (*Value, error) {
	key, text, hasValue := strings.Cut(setting, "=")
	path := strings.Split(key, ".")
	if !hasValue || slices.Contains(path, "") || len(path) > MaxDepth {
		return nil, protocol.Configf("%s takes KEY=VALUE", origin).WithHint("write it like %s schema=analytics; `runner spec` lists a connector's keys", origin)
	}
	pos := Pos{File: origin}
	p := &parser{file: origin, env: env}
	v := &Value{Kind: Scalar, Pos: pos, text: text, scalar: configspec.Text{Text: text, Look: configspec.LookOf(text)}}
	if strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") {
		v = p.yaml([]byte(text))
		if p.problems != nil {
			return nil, configspec.Invalid(p.problems).
				WithHint("a value that starts with [ or { is a list or an object; put such a text in a variable, and write 'KEY=${VAR}'")
		}
	} else {
		p.expand(v)
	}
	if p.problems != nil {
		return nil, configspec.Invalid(p.problems)
	}
	for _, name := range slices.Backward(path) {
		v = &Value{Kind: Object, Pos: pos, Members: []Member{{Key: name, Pos: pos, Value: v}}}
	}
	return v, nil
}

// With returns v with the keys of over in place of its own. Objects are merged at every
// depth. Either may be absent, and neither is changed.
func (v *Value) With(over *Value) *Value {
	switch {
	case over.IsNull():
		return v
	case v.IsNull() || v.Kind != Object || over.Kind != Object:
		return over
	}
	merged := &Value{Kind: Object, Pos: v.Pos, Members: slices.Clone(v.Members)}
	for _, m := range over.Members {
		i := slices.IndexFunc(merged.Members, func(own Member) bool { return own.Key == m.Key })
		if i < 0 {
			merged.Members = append(merged.Members, m)
			continue
		}
		m.Value = merged.Members[i].Value.With(m.Value)
		merged.Members[i] = m
	}
	return merged
}
