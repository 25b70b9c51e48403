package form

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
)

// node describes a field with its value. depth counts the lists around it.
func (m Form) node(f *configspec.Field, name string, value any, depth int) *Node {
	if f = plain(f); value == nil {
		value = jsontree.Decode(f.Default)
	}
	n := &Node{Kind: kindOf(f), Name: name, Label: label(f), Help: spans(f.Description), Value: text(value), Required: f.Required && f.Default == nil}
	n.Invisible = n.Kind == Fixed || f.Hidden && !n.Required
	if f.Path != "" {
		n.IsPath = true
		n.Help = append(n.Help, Span{Text: m.PathHelp})
	}
	items, _ := value.([]any)
	switch n.Kind {
	case Text:
		m.describeText(f, n)
	case Checkbox:
		n.Checked, n.Required = value == true, false
	case Select:
		n.Options = options(f.Enum, []any{value})
		if f.Default == nil {
			n.Options = slices.Insert(n.Options, 0, Option{Label: unchosen(f)})
		}
	case Checks:
		n.Options = options(plain(f.Items).Enum, items)
	case Lines:
		lines := make([]string, len(items))
		for i, item := range items {
			lines[i] = text(item)
		}
		n.Value = strings.Join(lines, "\n")
	case Object:
		members, _ := value.(map[string]any)
		for _, c := range f.Fields {
			n.Children = append(n.Children, m.node(c, childName(name, c), members[c.Name], depth))
		}
	case Choice:
		m.describeChoice(f, n, value, depth)
	case List:
		item := func(index string, value any) *Node {
			c := m.node(itemOf(f), name+"/"+index, value, depth+1)
			if c.Index, c.Required = index, false; c.Kind != Choice {
				c.Label, c.Help = "", nil
			}
			return c
		}
		n.Token = fmt.Sprintf("!new%d!", depth)
		n.Blank = item(n.Token, nil)
		for i, value := range items {
			n.Children = append(n.Children, item(strconv.Itoa(i), value))
		}
	case Fixed, JSON:
	}
	return n
}

func itemOf(f *configspec.Field) *configspec.Field {
	item := *f.Items
	item.Secret, item.Required = item.Secret || f.Secret, true
	return &item
}

func unchosen(f *configspec.Field) string {
	if f.Required {
		return "Choose…"
	}
	return "Not set"
}

func options(enum []json.RawMessage, chosen []any) (all []Option) {
	for _, raw := range enum {
		value := text(jsontree.Decode(raw))
		selected := slices.ContainsFunc(chosen, func(v any) bool { return v != nil && text(v) == value })
		if !bytes.Equal(raw, []byte("null")) {
			all = append(all, Option{Value: optionValue(raw), Label: cmp.Or(value, "(empty)"), Selected: selected})
		}
	}
	return all
}

// optionValue is never empty, since that means that nothing is chosen.
func optionValue(raw json.RawMessage) string {
	if s, ok := jsontree.Decode(raw).(string); ok && s != "" && !strings.ContainsAny(s, "\r\n") {
		return s
	}
	compact, _ := json.Marshal(jsontree.Decode(raw))
	return string(compact)
}

func (m Form) describeText(f *configspec.Field, n *Node) {
	n.Saved, n.Numeric = n.Value == m.Hidden, !f.Is("string")
	n.Secret, n.Multiline = f.Secret || n.Saved, f.Multiline || strings.Contains(n.Value, "\n")
	if n.Secret {
		n.Value = ""
	}
	switch {
	case len(f.Examples) > 0 && !n.Secret:
		n.Placeholder = "e.g. " + text(jsontree.Decode(f.Examples[0]))
	case f.PatternHint != "":
		n.Placeholder = f.PatternHint
	}
}

func (m Form) describeChoice(f *configspec.Field, n *Node, value any, depth int) {
	chosen := -1
	if value != nil || f.Required {
		chosen = bestFit(f, value)
	}
	if n.Required = false; !f.Required && f.Default == nil {
		n.Options, n.Children = []Option{{Label: unchosen(f)}}, []*Node{{Kind: Fixed, Invisible: true}}
	}
	for i, c := range f.Choices {
		var held any
		if i == chosen {
			held = value
		}
		branch := m.node(c, branchName(n.Name, i), held, depth)
		title := cmp.Or(c.Title, text(jsontree.Decode(f.Tag(c))), strings.Join(c.Types, " or "), fmt.Sprintf("Option %d", i+1))
		branch.Label, branch.Invisible = "", isEmpty(c)
		n.Options, n.Children = append(n.Options, Option{strconv.Itoa(i), title, i == chosen}), append(n.Children, branch)
	}
}

// isEmpty reports whether a branch has nothing to fill in.
func isEmpty(c *configspec.Field) bool {
	return kindOf(c) == JSON && c.Values == nil && (c.Is("object") || c.Is("null"))
}

// bestFit returns the branch that a value belongs to.
func bestFit(f *configspec.Field, value any) (best int) {
	members, isObject := value.(map[string]any)
	most := 0
	for i, c := range f.Choices {
		score := 0
		for key, member := range members {
			switch field := c.Field(key); {
			case field == nil:
				score--
			case len(field.Enum) == 1 && text(jsontree.Decode(field.Enum[0])) == text(member):
				score += 100
			case len(field.Enum) == 1:
				score -= 100
			default:
				score++
			}
		}
		if !isObject && value != nil && fits(c, value) {
			score = 1
		}
		if score > most {
			best, most = i, score
		}
	}
	return best
}

func fits(f *configspec.Field, value any) bool {
	if len(f.Enum) > 0 {
		return slices.ContainsFunc(f.Enum, func(raw json.RawMessage) bool { return text(jsontree.Decode(raw)) == text(value) })
	}
	switch value.(type) {
	case string:
		return f.Is("string")
	case bool:
		return f.Is("boolean")
	case json.Number:
		return f.Is("number") || f.Is("integer")
	}
	return f.Is("array")
}
