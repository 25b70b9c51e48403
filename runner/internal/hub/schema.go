package hub

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
)

// maxDepth is how many parts a setting's dotted name may have.
const maxDepth = 12

// A setting is one config key. A dotted name is that of a key in a nested object.
type setting struct {
	Name, Kind, Label, Description string
	Sensitive, Hidden              bool
	Value                          json.RawMessage
	Options                        []struct{ Value json.RawMessage }
	PostProcessor                  string `json:"value_post_processor"`
}

// A schema is the JSON Schema of a setting, or of an object of them.
type schema struct {
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        any                `json:"type,omitempty"`
	Format      string             `json:"format,omitempty"`
	Enum        []json.RawMessage  `json:"enum,omitempty"`
	Default     json.RawMessage    `json:"default,omitempty"`
	Secret      bool               `json:"airbyte_secret,omitempty"`
	Hidden      bool               `json:"airbyte_hidden,omitempty"`
	Order       int                `json:"order,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
}

// typeOfKind leaves out options, which are typed by their values. A setting of no kind takes anything, as in Meltano.
var typeOfKind = map[string]string{
	"string": "string", "password": "string", "oauth": "string", "email": "string", "file": "string", "date_iso8601": "string",
	"integer": "integer", "decimal": "number", "boolean": "boolean", "array": "array", "object": "object",
}

var formatOfKind = map[string]string{"date_iso8601": "date-time", "email": "email"}

// ConfigSchema returns the JSON Schema of the plugin's config. A key is required
// if each of the entry's groups of settings has it.
func (p *Plugin) ConfigSchema() json.RawMessage {
	root := &schema{Type: "object"}
	for _, s := range p.settings {
		if s.Name == "" {
			continue
		}
		at := root
		for key := range strings.SplitSeq(printable(s.Name), ".") {
			at = at.property(key)
		}
		at.describe(s)
	}
	root.completeObjects()
	root.Default = nil

	groups := slices.DeleteFunc(slices.Clone(p.groups), func(group []string) bool { return len(group) == 0 })
	var choices []string
	for _, group := range groups {
		choices = append(choices, printable(strings.Join(group, ", ")))
	}
	if len(choices) > 1 {
		root.Description = "Set one of these groups: " + strings.Join(choices, "; or ") + "."
	}
	for _, name := range inAll(groups) {
		root.require(strings.Split(name, "."))
	}
	text, _ := json.Marshal(root) // its raw parts were parsed as JSON
	return text
}

// inAll returns the names that every group has.
func inAll(groups [][]string) []string {
	if len(groups) == 0 {
		return nil
	}
	count := map[string]int{}
	for _, group := range groups {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(group))) {
			count[name]++
		}
	}
	return slices.DeleteFunc(slices.Clone(groups[0]), func(name string) bool { return count[name] < len(groups) })
}

// property returns the schema of a key, which it adds if there is none.
func (s *schema) property(key string) *schema {
	if s.Properties == nil {
		s.Properties = map[string]*schema{}
	}
	if s.Properties[key] == nil {
		s.Properties[key] = &schema{Order: len(s.Properties) + 1}
	}
	return s.Properties[key]
}

func (s *schema) describe(from setting) {
	s.Title = printable(from.Label)
	s.Description = printable(from.Description)
	s.Format = formatOfKind[from.Kind]
	s.Hidden = from.Hidden || from.Kind == "hidden"
	s.Secret = from.Sensitive || from.Kind == "password" || from.Kind == "oauth" || configspec.LooksSecret(from.Name)
	// A default such as $MELTANO_PROJECT_ROOT/key.json means something only in a Meltano project.
	if !protocol.IsNull(from.Value) && !bytes.Contains(from.Value, []byte("MELTANO_")) {
		s.Default = from.Value
	}

	var types []string
	switch {
	case from.Kind == "boolean" && from.PostProcessor == "stringify":
		// These programs compare with the text "true", so a real boolean would turn off ssl without a word.
		s.Enum = []json.RawMessage{[]byte(`"true"`), []byte(`"false"`)}
		if typeOfValue(s.Default) == "boolean" {
			s.Default = []byte(`"` + string(s.Default) + `"`)
		}
	case from.Kind == "options":
		for _, option := range from.Options {
			if option.Value != nil {
				s.Enum = append(s.Enum, option.Value)
			}
		}
	case typeOfKind[from.Kind] != "":
		types = append(types, typeOfKind[from.Kind])
	case s.Secret:
		types = append(types, "string")
	}
	// Some entries give a kind that their own default does not have.
	for _, value := range append(slices.Clone(s.Enum), s.Default) {
		if !protocol.IsNull(value) {
			types = append(types, typeOfValue(value))
		}
	}
	slices.Sort(types)
	types = slices.Compact(types)
	switch {
	case len(types) == 1:
		s.Type = types[0]
	case len(types) > 1:
		s.Type = types
	}
}

func typeOfValue(value json.RawMessage) string {
	if len(value) == 0 {
		return ""
	}
	switch value[0] {
	case '"':
		return "string"
	case '{':
		return "object"
	case '[':
		return "array"
	case 't', 'f':
		return "boolean"
	}
	if bytes.ContainsAny(value, ".eE") {
		return "number"
	}
	return "integer"
}

// completeObjects types whatever has keys as an object. One with a default
// inside defaults to {}, so that the inner default applies, as in Meltano.
func (s *schema) completeObjects() {
	for _, property := range s.Properties {
		s.Type, s.Enum = "object", nil
		property.completeObjects()
		if property.Default != nil && s.Default == nil {
			s.Default = []byte("{}")
		}
	}
}

// require makes a key required, with the objects that hold it. It reports false for one that is no setting.
func (s *schema) require(path []string) bool {
	if len(path) == 0 {
		return true
	}
	property := s.Properties[path[0]]
	if property == nil || !property.require(path[1:]) {
		return false
	}
	if !slices.Contains(s.Required, path[0]) {
		s.Required = append(s.Required, path[0])
	}
	return true
}
