package registry

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/config"
)

var notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// hashKeyVariable stands for the key that the server keeps in its store.
const hashKeyVariable = "HASH_KEY"

// literal keeps a file from expanding what the server never did.
func literal(_ []string, v any) any {
	if text, ok := v.(string); ok {
		return strings.ReplaceAll(text, "${", "$${")
	}
	return v
}

// Export returns what was made through the server as a pipeline file, with a
// variable in place of each secret.
func (r *Registry) Export(v *View) ([]byte, error) {
	var variables []string
	variable := func(path []string) string {
		base := strings.Trim(notInVariable.ReplaceAllString(strings.ToUpper(strings.Join(path, "_")), "_"), "_")
		// Its own prefix keeps a name that a user chose from being that of any other variable.
		name := "SECRET_" + base
		for n := 2; slices.Contains(variables, name); n++ {
			name = fmt.Sprintf("SECRET_%s_%d", base, n)
		}
		variables = append(variables, name)
		return "${" + name + "}"
	}
	type endpoint struct {
		Use    any `json:"use"`
		Config any `json:"config"`
	}
	var file struct {
		Endpoints   map[string]endpoint `json:"endpoints"`
		Connections map[string]any      `json:"connections"`
	}
	file.Endpoints, file.Connections = map[string]endpoint{}, map[string]any{}
	for _, e := range v.Endpoints {
		file.Endpoints[e.Name] = endpoint{literal(nil, e.Use.String()), jsontree.Rewrite(e.Config, func(path []string, value any) any {
			text, _ := value.(string)
			if text == Hidden {
				return variable(append([]string{e.Name}, path...))
			}
			if slices.ContainsFunc(e.paths, func(p []string) bool { return slices.Equal(p, path) }) {
				value = r.exportedPath(text)
			}
			return literal(path, value)
		})}
	}
	var needsStoredKey, needsSecretKey bool
	for _, name := range slices.Sorted(maps.Keys(v.drafts)) {
		connection := jsontree.Decode(jsontree.Rewrite(jsontree.Encode(v.drafts[name]), literal)).(map[string]any)
		delete(connection, "name")
		switch d := v.drafts[name]; {
		case d.Hashes() && d.UsesStoredKey:
			connection["hash_key"] = "${" + hashKeyVariable + "}"
			needsStoredKey = true
		case d.Hashes():
			needsSecretKey = true
		}
		file.Connections[name] = connection
	}
	if needsStoredKey {
		variables = append(variables, hashKeyVariable+", the key of hashed columns, which `runner serve --show-hash-key` prints")
	}
	if needsSecretKey {
		variables = append(variables, "LIGHTER_SECRET_KEY, the key of hashed columns, as the server has it")
	}

	var out bytes.Buffer
	if len(variables) > 0 {
		fmt.Fprintf(&out, "# Set these variables before you run it:\n#   %s\n", strings.Join(variables, "\n#   "))
	}
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	err := enc.Encode(yamlNode(config.FromJSON("", jsontree.Encode(file))))
	return out.Bytes(), err
}

// exportedPath returns a path that leads to the same place from any folder. A slash at its end says that it is a folder.
func (r *Registry) exportedPath(path string) string {
	switch {
	case path == "" || strings.Contains(path, "://"):
		return path
	case strings.HasSuffix(path, "/"):
		return r.Sandbox.Absolute(path) + "/"
	}
	return r.Sandbox.Absolute(path)
}

func yamlText(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// keyOrder lists the keys that come first, as people write them.
var keyOrder = []string{"timezone", "schedule", "dest", "source", "use"}

func yamlNode(v *config.Value) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch text, _ := v.Text(); {
	case v.Kind == config.Object:
		node.Kind = yaml.MappingNode
		slices.SortStableFunc(v.Members, func(a, b config.Member) int { return slices.Index(keyOrder, b.Key) - slices.Index(keyOrder, a.Key) })
		for _, m := range v.Members {
			node.Content = append(node.Content, yamlText(m.Key), yamlNode(m.Value))
		}
	case v.Kind == config.List:
		node.Kind, node.Style = yaml.SequenceNode, yaml.FlowStyle
		for _, item := range v.Items {
			node.Content = append(node.Content, yamlNode(item))
		}
	case v.Kind == config.Null:
		node.Value = "null"
	case v.JSON()[0] == '"':
		node = yamlText(text)
	default:
		node.Value = text
	}
	return node
}
