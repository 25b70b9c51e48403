package pipeline

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/connector"
)

// A Starter is the first draft of a pipeline file for one source.
type Starter struct {
	// Ref is the source as the user named it, and Source the loaded connector.
	Ref    string
	Source *connector.Connector
	// Written is its config with no variable expanded; it may be nil.
	Written *config.Value
	Catalog *protocol.Catalog
	// Suggested names the streams that most users want. If the catalog has any, the others start disabled.
	Suggested []string

	out strings.Builder
	// Variables are those that the file reads in place of secrets written in the config.
	Variables []string
}

var (
	notInName     = regexp.MustCompile(`[^A-Za-z0-9]+`)
	plainInYAML   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)
	onlyAVariable = regexp.MustCompile(`^\$\{[^}]+\}$`)
)

// YAML returns the file. It holds no secret.
func (s *Starter) YAML() []byte {
	name := strings.Trim(notInName.ReplaceAllString(strings.TrimPrefix(s.Source.Endpoint.Ref.Name(), "source-"), "-"), "-")
	s.printf("# Check it with `runner plan`, then sync with `runner run`.\nendpoints:\n  %s:\n    use: %s\n", yamlKey(name), yamlKey(s.Ref))
	if len(members(s.Written)) > 0 {
		s.printf("    config:\n")
	}
	for _, m := range members(s.Written) {
		s.printf("      %s: %s\n", yamlKey(m.Key), s.value([]string{name, m.Key}, m.Value))
	}
	s.printf("  local:\n    use: builtin:destination-sqlite # see others with `runner connector list`\n    config:\n      path: %s\n", yamlKey(s.localFile(name)))
	s.printf("\nconnections:\n  %s:\n    source: %s\n    dest: local\n", yamlKey(name+"-to-local"), yamlKey(name))
	names := map[string]int{}
	for _, stream := range s.Catalog.Streams {
		names[strings.ToLower(stream.Name)]++
	}
	if len(names) < len(s.Catalog.Streams) {
		s.printf("    defaults: {as: \"{namespace}_{stream}\"}\n")
	}
	s.printf("    streams: # remove those that you do not want\n")
	isSuggested := func(stream protocol.Stream) bool { return slices.Contains(s.Suggested, stream.Name) }
	hasSuggested := slices.ContainsFunc(s.Catalog.Streams, isSuggested)
	for _, stream := range s.Catalog.Streams {
		if hasSuggested && !isSuggested(stream) {
			s.printf("      %s: {enabled: false} # not among those that its registry suggests\n", yamlKey(stream.ID().Pattern()))
			continue
		}
		s.stream(&stream)
	}
	return []byte(s.out.String())
}

// localFile names the SQLite file to load, which must not be the one that the source reads.
func (s *Starter) localFile(name string) string {
	for _, m := range members(s.Written) {
		if filepath.Base(text(m.Value)) == name+".db" {
			return name + "-copy.db"
		}
	}
	return name + ".db"
}

func (s *Starter) printf(format string, args ...any) { fmt.Fprintf(&s.out, format, args...) }

func yamlKey(text string) string {
	if plainInYAML.MatchString(strings.Replace(text, ":", "", 1)) && !strings.HasSuffix(text, ":") && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

// value writes a config value on one line. path starts with the endpoint's name.
func (s *Starter) value(path []string, v *config.Value) string {
	var parts []string
	for _, m := range v.Members {
		parts = append(parts, strconv.Quote(m.Key)+": "+s.value(append(path, m.Key), m.Value))
	}
	for i, item := range v.Items {
		parts = append(parts, s.value(append(path, strconv.Itoa(i)), item))
	}
	switch {
	case v.Kind == config.Object:
		return "{" + strings.Join(parts, ", ") + "}"
	case v.Kind == config.List:
		return "[" + strings.Join(parts, ", ") + "]"
	case v.Kind == config.Null:
		return "null"
	case onlyAVariable.MatchString(text(v)) || !s.isSecret(path[1:]):
		return string(v.JSON())
	}
	variable := strings.ToUpper(strings.Trim(notInName.ReplaceAllString(strings.Join(path, "_"), "_"), "_"))
	s.Variables = append(s.Variables, variable)
	return `"${` + variable + `}"`
}

func (s *Starter) isSecret(path []string) bool {
	for _, secret := range s.Source.Schema.Secrets(s.Source.Endpoint.Config.JSON()) {
		if slices.Equal(secret.Path, path) {
			return true
		}
	}
	return false
}

func (s *Starter) stream(stream *protocol.Stream) {
	s.printf("      %s:\n", yamlKey(stream.ID().Pattern()))
	var columns, cursors []string
	for _, c := range protocol.Columns(stream.JSONSchema) {
		columns = append(columns, yamlKey(c.Name))
		if c.Type.Kind == protocol.KindTimestampTZ || c.Type.Kind == protocol.KindTimestamp {
			cursors = append(cursors, yamlKey(c.Name))
		}
	}
	needsCursor := slices.Contains(stream.SupportedSyncModes, protocol.Incremental) && !stream.SourceDefinedCursor && stream.DefaultCursorField == nil
	if needsCursor && len(cursors) > 0 {
		s.printf("        # cursor: %s # if it rises with each change; otherwise each run overwrites\n", cursors[len(cursors)-1])
	}
	if len(columns) > 0 {
		s.printf("        # select: [%s]\n", strings.Join(columns, ", "))
	}
}
