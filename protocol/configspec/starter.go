package configspec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
)

// Starter returns a commented YAML config to fill in. Keys that must be given
// are live, the others are commented out, and secrets are read from variables.
func (s *Schema) Starter() []byte {
	w := &starter{}
	w.comment("", strings.Trim(prose(s.Root.Title)+": "+prose(s.Root.Description), ": "))
	w.comment("", `Fill in the keys below. To use one that is commented out, remove the "# " before it.`)
	w.body(s.Root, "", nil)
	return w.Bytes()
}

// A starter writes lines behind a margin: their indent, with one "# " in it if
// they are commented out.
type starter struct{ bytes.Buffer }

func off(margin string) string {
	if strings.Contains(margin, "#") {
		return margin
	}
	return margin + "# "
}

var (
	markup   = regexp.MustCompile(`(?i)</?(a|b|i|p|br|ul|ol|li|em|strong|code|pre|span|div|h\d)\b[^>]*>|[\p{Cc}\x{FEFF}\x{FFFE}\x{FFFF}]`)
	bareKey  = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	nonAlnum = regexp.MustCompile(`[^A-Z0-9]+`)
)

// prose turns a spec's description, which may hold HTML, into one plain line.
func prose(text string) string {
	return strings.Join(strings.Fields(markup.ReplaceAllString(html.UnescapeString(text), " ")), " ")
}

func (w *starter) comment(margin, text string) {
	const width = 96
	line := ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && len(margin)+len(line)+len(word) > width {
			fmt.Fprintf(w, "%s#%s\n", margin, line)
			line = ""
		}
		line += " " + word
	}
	if line != "" {
		fmt.Fprintf(w, "%s#%s\n", margin, line)
	}
}

// body writes the keys of an object, or of each of its choices with the first one live.
func (w *starter) body(f *Field, margin string, path []string) {
	for i, c := range f.Choices {
		at, lead := margin, "Either"
		if i > 0 {
			at, lead = off(margin), "Or"
		}
		w.comment(at, fmt.Sprintf("--- %s: %s", lead, cmp.Or(prose(c.Title), fmt.Sprintf("choice %d", i+1))))
		if tag := f.Tag(c); tag != nil {
			fmt.Fprintf(w, "%s%s: %s\n", at, yamlKey(f.Discriminator), literal(tag))
			rest := *c
			rest.Fields = slices.DeleteFunc(slices.Clone(c.Fields), func(d *Field) bool { return d.Name == f.Discriminator })
			c = &rest
		}
		w.body(c, at, path)
	}
	for _, c := range f.Fields {
		if len(path) == 0 && (!c.Hidden || c.needed()) {
			w.WriteByte('\n')
		}
		if c.needed() {
			w.key(c, margin, margin, child(path, c.Name))
		} else if !c.Hidden {
			w.key(c, margin, off(margin), child(path, c.Name))
		}
	}
}

func (f *Field) needed() bool { return f.Required && f.Default == nil }

// hasKeys reports whether f is an object with keys to show; if live, ones that must be given.
func (f *Field) hasKeys(live bool) bool {
	if len(f.Choices) > 0 {
		return f.Discriminator != "" || f.Choices[0].hasKeys(live)
	}
	return slices.ContainsFunc(f.Fields, func(c *Field) bool { return !live || c.needed() })
}

func (w *starter) key(f *Field, commentMargin, margin string, path []string) {
	about := strings.TrimSuffix(cmp.Or(prose(f.Description), prose(f.Title)), ".")
	if about != "" {
		about += ". "
	}
	need := "Optional"
	if f.needed() {
		need = "Required"
	}
	w.comment(commentMargin, about+need+": "+prose(f.Allowed())+".")
	fmt.Fprintf(w, "%s%s:", margin, yamlKey(f.Name))
	switch {
	case f.hasKeys(false):
		if !f.hasKeys(true) && f.needed() {
			w.WriteString(" {} # remove the braces to set a key below")
		}
		w.WriteByte('\n')
		w.body(f, margin+"  ", path)
	case f.Items != nil && f.Items.hasKeys(true):
		fmt.Fprintf(w, "\n%s  -\n", margin)
		w.body(f.Items, margin+"    ", path)
	default:
		fmt.Fprintf(w, " %s\n", f.sample(path))
	}
}

func yamlKey(name string) string {
	if bareKey.MatchString(name) {
		return name
	}
	quoted, _ := json.Marshal(name)
	return string(quoted)
}

// literal writes a value so that no variable is expanded in it.
func literal(value json.RawMessage) string { return strings.ReplaceAll(compact(value), "${", "$${") }

// sample returns a value to start from. Where one must be given and only the
// user knows it, it is left empty, so that a config not filled in is refused.
func (f *Field) sample(path []string) string {
	switch {
	case len(f.Enum) == 1:
		return literal(f.Enum[0])
	case f.Secret:
		return `"${` + strings.Trim(nonAlnum.ReplaceAllString(strings.ToUpper(strings.Join(path, "_")), "_"), "_") + `}"`
	case f.Default != nil:
		return literal(f.Default)
	case f.needed() && len(f.Examples) > 0:
		return "# such as " + literal(f.Examples[0])
	case f.needed():
		return "# fill in"
	case len(f.Examples) > 0:
		return literal(f.Examples[0])
	case len(f.Enum) > 0:
		return literal(f.Enum[0])
	case f.Is("array"):
		return "[]"
	case f.Is("object"):
		return "{}"
	case f.Is("boolean"):
		return "false"
	case f.Is("integer"), f.Is("number"):
		return cmp.Or(string(f.Minimum), "0")
	}
	return `""`
}
