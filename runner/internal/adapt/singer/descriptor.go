package singer

import (
	"encoding/json"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/launch"
	specschemas "github.com/lighterdata/lighter/spec-schemas"
)

// A descriptor is what the user says of a tap or target; see singer.json in
// spec-schemas. One that is named directly has an empty descriptor.
type descriptor struct {
	Use, Kind                 string
	Capabilities              []string
	Settings, Hidden, Derived object
	Metadata                  object
	Streams                   []object

	program launch.Ref
	name    string
	text    []byte
	// carried is the descriptor in the label of the program's image, or nil.
	carried object
}

var descriptorSchema = sync.OnceValues(func() (*configspec.Schema, error) { return configspec.Compile(specschemas.Singer) })

// Program returns what is started for ref, which may be of any kind.
func Program(ref launch.Ref) (launch.Ref, error) {
	d, err := describe(ref, nil)
	if err != nil {
		return launch.Ref{}, err
	}
	return d.program, nil
}

func describe(ref launch.Ref, relocate func(string) string) (*descriptor, error) {
	d := &descriptor{program: launch.Ref{Kind: ref.Kind, Target: ref.Target}, name: ref.Name()}
	if !ref.IsDescriptor() {
		return d, nil
	}
	if relocate != nil {
		ref.Target = relocate(ref.Target)
	}
	schema, err := descriptorSchema()
	if err != nil {
		return nil, err
	}
	file, err := config.Load(ref.Target, nil)
	if err != nil {
		return nil, err
	}
	checked, _, err := file.Check(schema, true)
	if err != nil {
		return nil, err
	}
	// The checked form has its scalars typed, and the written one its keys in order.
	typed := parseObject(checked).without("settings", "metadata", "streams")
	d.text = merge(parseObject(file.JSON()), typed).raw()
	if err := json.Unmarshal(d.text, d); err != nil {
		return nil, protocol.Configf("%s: %v", ref.Target, err)
	}
	var problems protocol.Problems
	report := func(at *config.Value, f *protocol.Failure) { problems.Add(at.Pos.String(), f) }
	if f := d.findProgram(filepath.Dir(ref.Target)); f != nil {
		report(file.Get("use"), f)
	}
	d.checkKeys(file, report)
	return d, problems.Err()
}

func (d *descriptor) findProgram(dir string) *protocol.Failure {
	program, err := launch.ParseRef("singer:" + strings.TrimPrefix(strings.TrimSpace(d.Use), "singer:"))
	if err != nil || program.IsDescriptor() {
		return protocol.Configf("use: %q is not a tap or target", d.Use).WithHint("write an image, or exec:PATH")
	}
	if program.Kind == launch.Exec && strings.Contains(program.Target, "/") && !filepath.IsAbs(program.Target) {
		if program.Target, err = filepath.Abs(filepath.Join(dir, program.Target)); err != nil {
			return protocol.AsFailure(err)
		}
	}
	d.program = launch.Ref{Kind: program.Kind, Target: program.Target}
	return nil
}

var placeholder = regexp.MustCompile(`\{([\w.-]+)\}`)

// checkKeys finds the mistakes that would otherwise reach the tap as a wrong config.
func (d *descriptor) checkKeys(file *config.Value, report func(*config.Value, *protocol.Failure)) {
	if len(d.Settings) > 0 && len(d.Settings.child("properties")) == 0 && !d.Settings.has("type") {
		report(file.Get("settings"), protocol.Configf("settings is not a JSON Schema").WithHint(`list the keys under "properties"`))
	}
	var known []string
	for _, m := range d.Settings.child("properties") {
		known = append(known, m.key)
	}
	for _, section := range []string{"hidden", "derived"} {
		for _, m := range parseObject(d.text).child(section) {
			if strings.Contains(string(m.value), "${") {
				report(file.Get(section).Get(m.key), protocol.Configf("%s.%s: variables are not expanded in a descriptor", section, m.key).
					WithHint("put ${VAR} in the config, and refer to a config key as {key} under derived"))
			}
		}
	}
	for _, m := range d.Derived {
		for _, match := range placeholder.FindAllStringSubmatch(d.Derived.text(m.key), -1) {
			if name := match[1]; known != nil && !d.Settings.child("properties").has(name) && !d.Hidden.has(name) {
				report(file.Get("derived").Get(m.key), protocol.Configf("derived.%s: there is no setting %q%s", m.key, name, suggest.DidYouMean(name, known)))
			}
		}
	}
	for _, m := range d.Metadata {
		if _, err := path.Match(m.key, ""); err != nil {
			report(file.Get("metadata").Get(m.key), protocol.Configf("metadata: %q is not a glob", m.key))
		}
	}
}

// configure adds the hidden and derived keys that a config does not set. A key
// derived from one that is unset is left out.
func (d *descriptor) configure(written []byte) (object, error) {
	cfg := parseObject(written)
	if cfg == nil && !protocol.IsNull(written) {
		return nil, protocol.Configf("the config is not a JSON object")
	}
	for _, m := range d.Hidden {
		if !cfg.has(m.key) {
			cfg = append(cfg, m)
		}
	}
	for _, m := range d.Derived {
		if value := derive(d.Derived.text(m.key), cfg); value != nil && !cfg.has(m.key) {
			cfg = append(cfg, member{m.key, value})
		}
	}
	return cfg, nil
}

// derive fills a template. One that is a lone placeholder keeps the value's type.
func derive(template string, cfg object) json.RawMessage {
	complete := true
	var whole json.RawMessage
	text := placeholder.ReplaceAllStringFunc(template, func(match string) string {
		value := cfg.get(match[1 : len(match)-1])
		if protocol.IsNull(value) {
			complete = false
			return ""
		}
		if match == template {
			whole = value
		}
		if value[0] == '"' {
			return decode[string](value)
		}
		return string(value)
	})
	if !complete || whole != nil {
		return whole
	}
	return encode(text)
}
