package config

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/lighterdata/lighter/protocol/configspec"
)

// A Lookup finds a variable, as [os.LookupEnv] does. With a nil Lookup nothing is
// expanded: no variable, no file and no $${.
type Lookup func(string) (string, bool)

// referenceStart matches $${, a whole ${VAR} or ${file:PATH}, the start of ${VAR:-DEFAULT}, or a stray ${.
var referenceStart = regexp.MustCompile(`\$\$\{|\$\{(?:\w+\}|file:[^}]+\}|\w+:-)?`)

const malformedReference = "${ must start ${VAR}, ${VAR:-DEFAULT} or ${file:PATH}; write $${ for a literal ${"

// expand replaces the references in a scalar. What they bring in is not expanded again.
func (p *parser) expand(v *Value) {
	if p.env == nil || !strings.Contains(v.text, "${") {
		return
	}
	if p.partial {
		v.written = v.text
	}
	v.text = p.expandText(v, v.text, 0)
	v.scalar = v.text
	if v.Expanded {
		v.scalar = configspec.Text{Text: v.text, Look: v.text}
	}
}

// expandText expands v's text or, below depth 0, a default within it.
func (p *parser) expandText(v *Value, text string, depth int) string {
	var out strings.Builder
	for !p.stopped {
		at := referenceStart.FindStringIndex(text)
		if at == nil {
			break
		}
		out.WriteString(text[:at[0]])
		reference := text[at[0]:at[1]]
		text = text[at[1]:]
		if reference == "$${" {
			out.WriteString("${")
			continue
		}
		v.Expanded = true
		var value string
		value, text = p.resolve(v, reference[len("${"):], text, depth)
		p.admit(v.Pos, depth, len(value))
		out.WriteString(value)
	}
	return out.String() + text
}

// resolve returns what a reference stands for, and the text after it.
func (p *parser) resolve(v *Value, reference, following string, depth int) (value, rest string) {
	if reference == "" {
		p.unresolved(v, "%s", malformedReference)
		return "", following
	}
	name, isWhole := strings.CutSuffix(reference, "}")
	if path, isFile := strings.CutPrefix(name, "file:"); isFile && isWhole {
		return p.include(v, path), following
	}
	if isWhole {
		value, isSet := p.variable(v, name)
		if !isSet {
			p.unresolved(v, "the variable %s is not set; set it, give an --env-file that does, or write $${ for a literal ${", name)
		}
		return value, following
	}
	fallback, rest, isClosed := cutAtClosingBrace(following)
	if !isClosed {
		p.unresolved(v, "%s", malformedReference)
		return "", ""
	}
	value, _ = p.variable(v, strings.TrimSuffix(name, ":-"))
	if value == "" && p.admit(v.Pos, depth+1, 0) {
		value = p.expandText(v, fallback, depth+1)
	}
	return value, rest
}

// cutAtClosingBrace passes over pairs of braces, so that a default may hold a reference or a {stream}.
func cutAtClosingBrace(text string) (before, after string, found bool) {
	open := 0
	for i, r := range text {
		switch {
		case r == '{':
			open++
		case r == '}' && open == 0:
			return text[:i], text[i+1:], true
		case r == '}':
			open--
		}
	}
	return text, "", false
}

func (p *parser) variable(v *Value, name string) (string, bool) {
	if p.partial {
		v.Variables = append(v.Variables, name)
	}
	text, isSet := p.env(name)
	if !utf8.ValidString(text) {
		p.unresolved(v, "the variable %s is not UTF-8 text", name)
	}
	return text, isSet
}

func (p *parser) include(v *Value, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(p.file), path)
	}
	data, err := readFile(path)
	if err != nil {
		p.unresolved(v, "cannot read %s: %v", path, err)
	} else if data, err = decodeText(data); err != nil {
		p.unresolved(v, "%s %v", path, err)
	}
	text, ended := strings.CutSuffix(string(data), "\n")
	if ended {
		text = strings.TrimSuffix(text, "\r")
	}
	return text
}

// unresolved notes a reference that cannot be expanded.
func (p *parser) unresolved(v *Value, format string, args ...any) {
	if p.partial {
		v.Unresolved = append(v.Unresolved, fmt.Sprintf(format, args...))
	} else {
		p.problem(v.Pos, format, args...)
	}
}
