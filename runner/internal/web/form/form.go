// Package form turns a connector's config schema into the parts of an HTML form,
// and what that form sends back into a config.
//
// An input's name is the path to its field, with segments of our own that start
// with "!": the chosen branch of a oneOf, each branch, and the items of a list.
package form

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
)

// Kind says how a field is shown.
type Kind string

// The kinds of field.
const (
	Fixed    Kind = "fixed"
	Text     Kind = "text"
	Checkbox Kind = "checkbox"
	Select   Kind = "select"
	// Checks is a list of values from an enum, and Lines any other list of scalars.
	Checks Kind = "checks"
	Lines  Kind = "lines"
	// JSON is what has no fixed shape.
	JSON   Kind = "json"
	Object Kind = "object"
	Choice Kind = "choice"
	List   Kind = "list"
)

const (
	root      = "config"
	otherName = root + "/!other"
)

var otherKeys = &configspec.Field{Title: "Other keys", Types: []string{"object"}}

// A Form is that of one schema.
type Form struct {
	Schema *configspec.Schema
	// Hidden is the value that stands for a saved secret.
	Hidden string
	// PathHelp is added to the help of each path.
	PathHelp string
	// URLParts are top-level keys that must be given, unless the key "url" has that part.
	URLParts []string
}

// A Section is a group of fields.
type Section struct {
	Title string
	Nodes []*Node
	// Folded says that nothing in it is needed or set.
	Folded bool
}

// A Node is one field. All of its text is the connector's, and must be escaped.
type Node struct {
	Kind                     Kind
	Name, Label, Placeholder string
	Help                     []Span
	Value                    string
	Required, Checked        bool
	Invisible, Multiline     bool
	// IsPath says that it names a file or folder, and IsURLPart that it is one of [Form.URLParts].
	IsPath, IsURLPart bool
	// Saved says that a secret has a value, which is not in Value.
	Secret, Saved, Numeric bool
	Options                []Option
	// Children are an object's fields, a list's items, or a branch for each of a choice's options.
	Children []*Node
	// Blank is a new item of a list. Token stands for its index.
	Blank *Node
	Token string
	// Index is that of an item in a list.
	Index string
}

// An Option is one value to choose.
type Option struct {
	Value, Label string
	Selected     bool
}

// plain returns the field without a choice between it and null.
func plain(f *configspec.Field) *configspec.Field {
	choices := slices.DeleteFunc(slices.Clone(f.Choices), func(c *configspec.Field) bool { return slices.Equal(c.Types, []string{"null"}) })
	if len(choices) != 1 || len(f.Choices) == 1 {
		return f
	}
	only := *plain(choices[0])
	only.Name, only.Required, only.Hidden, only.Secret = f.Name, f.Required, f.Hidden, f.Secret || only.Secret
	only.Title, only.Description = cmp.Or(f.Title, only.Title), cmp.Or(f.Description, only.Description)
	if f.Default != nil {
		only.Default = f.Default
	}
	return &only
}

func kindOf(f *configspec.Field) Kind {
	switch {
	case len(f.Choices) > 0:
		return Choice
	case len(f.Enum) == 1 && (f.Required || f.Default != nil || !f.Is("boolean")):
		return Fixed
	case len(f.Enum) > 0 && !f.Is("array"):
		return Select
	case len(f.Fields) > 0:
		return Object
	case f.Is("string"), f.Is("integer"), f.Is("number"):
		return Text
	case f.Is("boolean"):
		return Checkbox
	case !f.Is("array") || f.Items == nil:
		return JSON
	}
	switch item := plain(f.Items); {
	case len(item.Enum) > 0:
		return Checks
	case kindOf(item) == Text && !f.Secret && !item.Secret && !item.Multiline:
		return Lines
	}
	return List
}

// text returns a value as it is typed.
func text(v any) string {
	switch v := v.(type) {
	case nil:
		return ""
	case string:
		return v
	}
	raw, _ := json.MarshalIndent(v, "", "  ")
	return string(raw)
}

func childName(parent string, f *configspec.Field) string {
	return parent + "/" + url.QueryEscape(f.Name)
}

func branchName(parent string, i int) string { return parent + "/!" + strconv.Itoa(i) }

func label(f *configspec.Field) string {
	words := []rune(strings.ReplaceAll(f.Name, "_", " "))
	if f.Title != "" || len(words) == 0 {
		return f.Title
	}
	words[0] = unicode.ToUpper(words[0])
	return string(words)
}

// longSection is the most fields that are shown with none folded away.
const longSection = 7

// Sections returns the form, filled in with a config that may be nil.
func (m Form) Sections(config json.RawMessage) []Section {
	values, _ := jsontree.Decode(config).(map[string]any)
	if kindOf(m.Schema.Root) != Object {
		whole := m.node(m.Schema.Root, root, jsontree.Decode(config), 0)
		whole.Label = "Config"
		return []Section{{Nodes: []*Node{whole}}}
	}
	groups := slices.Clone(m.Schema.Groups)
	if len(groups) > 0 {
		groups = slices.Insert(groups, 0, configspec.Group{})
	}
	byGroup := map[string][]*configspec.Field{}
	for _, f := range m.Schema.Root.Fields {
		if !slices.ContainsFunc(groups, func(g configspec.Group) bool { return g.ID == f.Group }) {
			groups = append(groups, configspec.Group{ID: f.Group})
		}
		byGroup[f.Group] = append(byGroup[f.Group], f)
	}
	needed := func(f *configspec.Field) bool { return f.Required && f.Default == nil && !f.Hidden }
	prominent := func(f *configspec.Field) bool { return f.Required || f.AlwaysShow || values[f.Name] != nil }
	var sections []Section
	more := Section{Title: "More settings", Folded: true}
	for _, g := range groups {
		fields := byGroup[g.ID]
		delete(byGroup, g.ID)
		s := Section{Title: groupTitle(g), Folded: g.ID != "" && len(sections) > 0 && !slices.ContainsFunc(fields, prominent)}
		long, anyNeeded := !s.Folded && len(fields) > longSection, slices.ContainsFunc(fields, needed)
		for _, f := range fields {
			n := m.node(f, childName(root, f), values[f.Name], 0)
			n.IsURLPart = slices.Contains(m.URLParts, f.Name)
			if long && !prominent(f) && (anyNeeded || f.Default != nil) {
				more.Nodes = append(more.Nodes, n)
			} else {
				s.Nodes = append(s.Nodes, n)
			}
		}
		if len(s.Nodes) > 0 {
			sections = append(sections, s)
		}
	}
	// Keys that the schema does not list can come through the API, and an edit must not drop them.
	if maps.DeleteFunc(values, func(key string, _ any) bool { return m.Schema.Root.Field(key) != nil }); len(values) > 0 {
		more.Nodes = append(more.Nodes, m.node(otherKeys, otherName, values, 0))
	}
	if len(more.Nodes) > 0 {
		sections = append(sections, more)
	}
	return sections
}

func groupTitle(g configspec.Group) string {
	if g.Title == "" && len(g.ID) <= len("tls") {
		return strings.ToUpper(g.ID)
	}
	return label(&configspec.Field{Name: g.ID, Title: g.Title})
}
