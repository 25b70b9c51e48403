package configspec

import (
	"encoding/json"
	"math/big"
	"regexp"
	"strings"

	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
)

// A Text is a scalar whose type the schema decides, such as an unquoted YAML
// value, an environment variable or a form's input.
type Text struct {
	Text string
	// Look is the string, bool or [json.Number] that it is where the schema allows that.
	Look any
}

var (
	// A number's size is bounded so that exact arithmetic on it stays cheap.
	number   = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$`)
	padding  = regexp.MustCompile(`^\+?(-?)0*([0-9])`)
	booleans = map[string]bool{"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false}
)

// LookOf returns what unquoted text is without a schema: a boolean or a number
// if it is one in JSON, and else a string.
func LookOf(text string) any {
	switch {
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return booleans[strings.ToLower(text)]
	case isNumber(text):
		return json.Number(text)
	}
	return text
}

// ParseBool reads text as a field of type boolean does, which also takes yes, no, on, off, 1 and 0.
func ParseBool(text string) (value, ok bool) {
	value, ok = booleans[strings.ToLower(strings.TrimSpace(text))]
	return value, ok
}

// read returns t as a type that f takes, or else as it looks.
func (f *Field) read(t Text) any {
	if f.takes(t.Look) {
		return t.Look
	}
	trimmed := strings.TrimSpace(t.Text)
	readings := []any{t.Text}
	digits := strings.ReplaceAll(trimmed, "_", "")
	if strings.HasPrefix(digits, ".") {
		digits = "0" + digits
	}
	if digits = padding.ReplaceAllString(digits, "$1$2"); isNumber(digits) {
		readings = append(readings, json.Number(digits))
	}
	if b, ok := ParseBool(t.Text); ok {
		readings = append(readings, b)
	}
	for _, v := range readings {
		if f.takes(v) {
			return v
		}
	}
	return t.Look
}

// takes reports whether v is of one of f's types, or of the type of a value in its enum.
func (f *Field) takes(v any) bool {
	typ := typeOf(v)
	if len(f.Types) > 0 {
		return f.Is(typ) || typ == "number" && f.Is("integer") && whole(v.(json.Number)) != ""
	}
	for _, allowed := range f.Enum {
		if typeOf(jsontree.Decode(allowed)) == typ {
			return true
		}
	}
	return len(f.Enum) == 0
}

// whole returns n in bare digits, or "" if it is not a whole number.
func whole(n json.Number) json.Number {
	if isNumber(string(n)) {
		if r, ok := new(big.Rat).SetString(string(n)); ok && r.IsInt() {
			return json.Number(r.Num().String())
		}
	}
	return ""
}

func typeOf(v any) string {
	switch v.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case json.Number:
		return "number"
	case map[string]any:
		return "object"
	case []any:
		return "array"
	}
	return "null"
}

// plain returns v with each [Text] as it looks.
func plain(v any) any { return anything.check(v, nil).Written }

var anything = &Field{}

// isNumber reports whether text is a JSON number that is small enough to compute with.
func isNumber(text string) bool {
	const longest = 1000
	return len(text) <= longest && number.MatchString(text)
}
