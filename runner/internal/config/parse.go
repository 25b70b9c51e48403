package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
)

// Limits on a file. All hold after aliases and variables are expanded, too.
const (
	MaxBytes  = 4 << 20
	MaxDepth  = 64
	MaxValues = 200_000
)

// Load reads and parses a file. Its errors are ConfigErrors.
func Load(path string, env Lookup) (*Value, error) {
	return (&parser{file: path, env: env}).load()
}

// LoadPartial is [Load] for a file of which only a part may be needed. A reference
// that cannot be expanded is no error, but is noted in [Value.Unresolved].
func LoadPartial(path string, env Lookup) (*Value, error) {
	return (&parser{file: path, env: env, partial: true}).load()
}

// ParsePartial is [LoadPartial] for content that [Read] gave.
func ParsePartial(path string, data []byte, env Lookup) (*Value, error) {
	return (&parser{file: path, env: env, partial: true}).parse(data)
}

// Read returns a file's content, or enough of it to show that it is too large.
func Read(path string) ([]byte, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, protocol.Configf("cannot read %s: %v", path, err)
	}
	return data, nil
}

func (p *parser) load() (*Value, error) {
	data, err := Read(p.file)
	if err != nil {
		return nil, err
	}
	return p.parse(data)
}

// readFile reads one byte past the limit at most. Its errors leave out the path.
func readFile(path string) (data []byte, err error) {
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, MaxBytes+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return data, err
}

var errTooLarge = fmt.Errorf("is over the limit of %d MiB", MaxBytes>>20)

// decodeText returns UTF-8 without a byte order mark.
func decodeText(data []byte) ([]byte, error) {
	if len(data) > MaxBytes {
		return nil, errTooLarge
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("is not UTF-8 text; save it as UTF-8")
	}
	return data, nil
}

// Parse reads JSON or YAML. The name of the file is for messages and for the
// paths in ${file:PATH}; one that ends in .json must hold JSON.
func Parse(file string, data []byte, env Lookup) (*Value, error) {
	return (&parser{file: file, env: env}).parse(data)
}

func (p *parser) parse(data []byte) (*Value, error) {
	data, err := decodeText(data)
	if err != nil {
		return nil, protocol.Configf("%s %v", p.file, err)
	}
	var v *Value
	if json.Valid(data) || strings.EqualFold(filepath.Ext(p.file), ".json") && len(bytes.TrimSpace(data)) > 0 {
		v = p.json(data)
	} else {
		v = p.yaml(data)
	}
	if p.problems != nil {
		return nil, configspec.Invalid(p.problems)
	}
	return v, nil
}

// pasted names what copying from a web page or a chat leaves in a file that then
// does not parse, or is "".
func pasted(data []byte) string {
	for _, residue := range []struct{ text, name string }{
		{"```", "a Markdown fence"}, {"\u00a0", "a no-break space"}, {"\u201c", "a curly quote"},
	} {
		if before, _, found := bytes.Cut(data, []byte(residue.text)); found {
			return fmt.Sprintf(" (line %d has %s)", 1+bytes.Count(before, []byte("\n")), residue.name)
		}
	}
	return ""
}

// FromJSON returns JSON that did not come from a user's file. Nothing in it is
// expanded, and its positions give only the name. What cannot be read becomes
// a scalar, which no schema takes for a config.
func FromJSON(name string, raw json.RawMessage) *Value {
	if len(raw) == 0 {
		return &Value{Pos: Pos{File: name}}
	}
	p := &parser{file: name, unplaced: true}
	if v := p.json(raw); p.problems == nil {
		return v
	}
	return &Value{Kind: Scalar, Pos: Pos{File: name}, scalar: ""}
}

// A parser collects problems and goes on, until it passes a limit.
type parser struct {
	file          string
	env           Lookup
	partial       bool
	unplaced      bool
	problems      []string
	values, bytes int
	stopped       bool
}

func (p *parser) problem(pos Pos, format string, args ...any) {
	const most = 100
	line := pos.String() + ": " + fmt.Sprintf(format, args...)
	if !p.stopped && !slices.Contains(p.problems, line) {
		p.problems = append(p.problems, line)
	}
	p.stopped = p.stopped || len(p.problems) == most
}

// admit counts a value and its text, and reports whether parsing goes on.
func (p *parser) admit(pos Pos, depth, size int) bool {
	p.values++
	p.bytes += size
	switch {
	case depth > MaxDepth:
		p.problem(pos, "is nested over the limit of %d levels", MaxDepth)
	case p.values > MaxValues:
		p.problem(pos, "is over the limit of %d values", MaxValues)
	case p.bytes > MaxBytes:
		p.problem(pos, "%v once expanded", errTooLarge)
	default:
		return !p.stopped
	}
	p.stopped = true
	return false
}

// add appends a member to an object, whose keys so far are in seen.
func (p *parser) add(object *Value, seen map[string]Pos, m Member) {
	if first, ok := seen[m.Key]; ok {
		p.problem(m.Pos, "%s: is given twice (first on line %d); keep one", configspec.KeyPath([]string{m.Key}), first.Line)
		return
	}
	seen[m.Key] = m.Pos
	object.Members = append(object.Members, m)
}
