package httpsource

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/yamlsyntax"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
)

const maxFile = 4 << 20

// Load reads and checks a description file. Its errors give the line of each problem.
func Load(path string) (*Description, error) {
	f, err := os.Open(path)
	var data []byte
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, maxFile+1))
	}
	if err != nil {
		return nil, protocol.Configf("cannot read the description: %v", err)
	}
	return parse(path, data)
}

func parse(file string, data []byte) (*Description, error) {
	if len(data) > maxFile {
		return nil, protocol.Configf("%s is over the limit of %d MiB", file, maxFile>>20)
	}
	doc, err := parseYAML(data)
	if err != nil {
		return nil, protocol.Configf("%s is not valid YAML: %v", file, err).
			WithHint(`quote each value that has a placeholder, as in "{{ config.token }}"; remove tabs, no-break spaces and Markdown fences; save it as UTF-8`)
	}
	lines := lineIndex{}
	locate := func(path []string) string { return fmt.Sprintf("%s:%d: ", file, lines.find(path)) }
	schema, err := configspec.Compile(sdk.SchemaOf[Description]())
	if err != nil {
		return nil, err
	}
	d := &Description{}
	if err := checkInto(d, schema, lines.tree(doc, nil), locate); err != nil {
		return nil, err
	}
	return d, d.compile(locate)
}

var yamlNoise = regexp.MustCompile(`^yaml: (unmarshal errors:\s*)?|(?s:: map\[.*)|'[^']{2,}' `)

func parseYAML(data []byte) (*yaml.Node, error) {
	var doc *yaml.Node
	for dec := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var next yaml.Node
		var plain any
		err := dec.Decode(&next)
		if err == nil {
			err = next.Decode(&plain) // refuses repeated keys, and aliases that loop or explode
		} else if line, cause := yamlsyntax.Mistake(data); line > 0 {
			return nil, fmt.Errorf("line %d: %s", line, cause)
		}
		switch {
		case errors.Is(err, io.EOF):
			return cmp.Or(doc, &yaml.Node{Kind: yaml.MappingNode, Line: 1}), nil
		case err != nil:
			return nil, errors.New(yamlNoise.ReplaceAllString(err.Error(), ""))
		case plain == nil:
		case doc != nil:
			return nil, fmt.Errorf("line %d: a second document", next.Line)
		default:
			doc = next.Content[0]
		}
	}
}

// A lineIndex holds the line of each value, by its path.
type lineIndex map[string]int

func (l lineIndex) find(path []string) int {
	for len(path) > 0 && l[strings.Join(path, "\n")] == 0 {
		path = path[:len(path)-1]
	}
	return max(1, l[strings.Join(path, "\n")])
}

// tree returns a node as configspec takes it, which leaves a bare scalar's type to the schema.
func (l lineIndex) tree(n *yaml.Node, path []string) any {
	l[strings.Join(path, "\n")] = n.Line
	switch {
	case n.Kind == yaml.AliasNode:
		return l.tree(n.Alias, path)
	case n.Kind == yaml.MappingNode:
		var members map[string]yaml.Node
		_ = n.Decode(&members) // it has been decoded once
		object := map[string]any{}
		for key, member := range members {
			object[key] = l.tree(&member, append(path, key))
		}
		for i := 0; i < len(n.Content); i += 2 {
			l[strings.Join(append(path, n.Content[i].Value), "\n")] = n.Content[i].Line
		}
		return object
	case n.Kind == yaml.SequenceNode:
		list := []any{}
		for i, item := range n.Content {
			list = append(list, l.tree(item, append(path, strconv.Itoa(i))))
		}
		return list
	case n.Tag == "!!null":
		return nil
	case n.Style == 0:
		return bare(n.Value)
	}
	return n.Value
}

func bare(text string) configspec.Text {
	return configspec.Text{Text: text, Look: configspec.LookOf(text)}
}

func checkInto(target any, schema *configspec.Schema, tree any, locate func(path []string) string) error {
	result := schema.Check(tree)
	var problems []string
	for _, p := range result.Problems {
		problems = append(problems, locate(p.Path)+p.String())
	}
	if problems != nil {
		return configspec.Invalid(problems)
	}
	raw, err := protocol.Marshal(result.Config)
	if err == nil {
		err = json.Unmarshal(raw, target)
	}
	if err != nil {
		return protocol.Configf("%sa value is out of range: %v", locate(nil), err)
	}
	return nil
}
