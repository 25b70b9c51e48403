package registry

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// Hidden stands for a saved secret, both in what is shown and in an edit that keeps it.
const Hidden = "**********"

func place(path []string) string { return fmt.Sprintf("%q", path) }

type leaf struct {
	path  []string
	value any
}

func leaves(node any) map[string]leaf {
	all := map[string]leaf{}
	for path, v := range jsontree.Leaves(node) {
		all[place(path)] = leaf{path, v}
	}
	return all
}

// hideSecrets also hides what was kept, whatever the schema now says of it.
func hideSecrets(schema *configspec.Schema, whole json.RawMessage, kept [][]string) json.RawMessage {
	hidden := map[string]bool{}
	for _, s := range schema.Secrets(whole) {
		hidden[place(s.Path)] = true
	}
	for _, path := range kept {
		hidden[place(path)] = true
	}
	return jsontree.Rewrite(whole, func(path []string, v any) any {
		if hidden[place(path)] {
			return Hidden
		}
		return v
	})
}

// restoreSecrets puts the saved secret in place of each [Hidden], and says where.
// It refuses if the edit could send them anywhere new, which would amount to reading them.
func restoreSecrets(c *connector.Connector, given json.RawMessage, saved *Endpoint) (whole json.RawMessage, kept [][]string, err error) {
	var shown, secrets map[string]leaf
	if saved != nil {
		shown, secrets = leaves(jsontree.Decode(saved.Config)), leaves(jsontree.Decode(saved.whole.Config.JSON()))
	}
	var invalid Invalid
	whole = jsontree.Rewrite(given, func(path []string, v any) any {
		if v != Hidden {
			return v
		}
		if kept = append(kept, path); shown[place(path)].value != Hidden {
			invalid.Problems = append(invalid.Problems, configspec.Problem{Path: path, Message: "has no saved value to keep; enter it"})
		}
		return secrets[place(path)].value
	})
	if len(kept) > 0 && invalid.Problems == nil {
		if cause := redirection(c, whole, saved); cause != "" {
			for _, path := range kept {
				invalid.Problems = append(invalid.Problems, configspec.Problem{
					Path: path, Message: "must be entered again, since " + cause + " has changed and might send it elsewhere",
				})
			}
		}
	}
	if invalid.Problems != nil {
		return nil, nil, &invalid
	}
	return whole, kept, nil
}

var (
	// steering matches the keys by which even a number or a switch can choose a peer, or how far it is trusted.
	steering = regexp.MustCompile(`(?i)host|port|ur[il]|ssl|tls|cert|secur|verif|trust|crypt|http|prox|tunnel|redirect|debug|` +
		`sandbox|region|endpoint|server|domain|instance|account|tenant|site|shop|(^|[_.])id$`)
	credential = regexp.MustCompile(`(?i)(password|token|secret|key)$`)
	moment     = regexp.MustCompile(`^\d{4}-\d\d-\d\d([T ][\d:.+Z-]+)?$`)
)

// dataKeys are the top-level keys of Lighter's own connectors that say what is read or written, and never choose a peer.
var dataKeys = []string{
	"schemas", "schema", "replication", "lookback", "deletes", "namespace", "partition_by", "snapshot_retention",
	"channels", "exclude_channels", "settings", "template", "batch_template", "format",
	"compression", "encoding", "stream", "name", "sheet", "records", "file_column", "types", "on_edit", "delimiter",
}

// redirection names a change that could send a secret elsewhere, or returns "".
// No spec says which keys those are, so any text might, unless it is a date, a new credential or one of the [dataKeys].
func redirection(c *connector.Connector, whole json.RawMessage, saved *Endpoint) string {
	if repository(c.Endpoint.Ref) != repository(saved.Use) {
		return "the connector"
	}
	was := leaves(c.Schema.Check(jsontree.Decode(saved.whole.Config.JSON())).Config)
	is := leaves(c.Schema.Check(jsontree.Decode(whole)).Config)
	shown := leaves(jsontree.Decode(saved.Config))
	all := maps.Clone(was)
	maps.Copy(all, is)
	for _, at := range slices.Sorted(maps.Keys(all)) {
		if path := all[at].path; c.Endpoint.Ref.Kind == launch.Builtin && len(path) > 0 && slices.Contains(dataKeys, path[0]) {
			continue
		}
		key := strings.Join(all[at].path, ".")
		inert := func(v any) bool {
			text, isText := v.(string)
			return !isText || moment.MatchString(text) || shown[at].value == Hidden && credential.MatchString(key)
		}
		if before, after := was[at].value, is[at].value; before != after && (steering.MatchString(key) || !inert(before) || !inert(after)) {
			return configspec.KeyPath(all[at].path)
		}
	}
	return ""
}

// repository returns a connector's name without its version.
func repository(ref launch.Ref) launch.Ref {
	if ref.Kind == launch.Image {
		name, _, _ := strings.Cut(ref.Target, "@")
		ref.Target = name[:strings.LastIndex(name, "/")+1] + ref.Name()
		ref.Singer = false // an image's label may say that too
	}
	return ref
}
