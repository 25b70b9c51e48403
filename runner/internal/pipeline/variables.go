package pipeline

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// A reference is a value that takes its text from a variable or a file. Its
// mistakes are the environment's, and concern only the connections that use it.
type reference struct {
	*config.Value
	mistakes []error
}

// referencesIn returns those of a file by their places.
func referencesIn(root *config.Value) map[config.Pos]*reference {
	references := map[config.Pos]*reference{}
	for _, v := range root.Scalars() {
		if !v.Expanded {
			continue
		}
		r := &reference{Value: v}
		for _, why := range v.Unresolved {
			r.mistakes = append(r.mistakes, protocol.Configf("%s", why))
		}
		references[v.Pos] = r
	}
	return references
}

// note adds a mistake, unless it only follows from the text being incomplete.
func (r *reference) note(err error) {
	if r.Unresolved == nil {
		r.mistakes = append(r.mistakes, err)
	}
}

// environmentProblem returns the mistakes of the references in some parts of the file, or nil.
func (l *loader) environmentProblem(parts ...*config.Value) error {
	var problems protocol.Problems
	for _, part := range parts {
		for _, v := range part.Scalars() {
			if r := l.references[v.Pos]; r != nil {
				for _, mistake := range r.mistakes {
					problems.Add(v.Pos.String(), mistake)
				}
			}
		}
	}
	return problems.Err()
}

// partsOf returns the parts of the file that a connection takes its own settings from.
func (l *loader) partsOf(connection *config.Value) []*config.Value {
	endpoints := l.root.Get("endpoints")
	return []*config.Value{endpoints.Get(text(connection.Get("source"))), endpoints.Get(text(connection.Get("dest"))), connection}
}

// isRequired reports whether the file is of no use without that connection.
func (l *loader) isRequired(connection string) bool {
	return len(l.Only) == 0 || slices.Contains(l.Only, connection)
}

// EndpointNames returns the endpoints of a pipeline file, or none if it cannot be read. It needs no variable.
func EndpointNames(path string) []string { return keysIn(path, "endpoints") }

// ConnectionNames is [EndpointNames] for its connections.
func ConnectionNames(path string) []string { return keysIn(path, "connections") }

func keysIn(path, section string) []string {
	root, err := config.Load(path, nil)
	if err != nil {
		return nil
	}
	return keys(root.Get(section))
}

func keys(v *config.Value) []string {
	var names []string
	for _, m := range members(v) {
		names = append(names, m.Key)
	}
	return names
}

// LoadEndpoint returns one endpoint of a pipeline file. It needs only that
// endpoint's variables, and reports only that endpoint's mistakes.
func LoadEndpoint(path, name string, env config.Lookup) (connector.Endpoint, error) {
	root, err := config.LoadPartial(path, env)
	if err != nil {
		return connector.Endpoint{}, err
	}
	written := root.Get("endpoints").Get(name)
	if written == nil {
		return connector.Endpoint{}, noEndpoint(name, keys(root.Get("endpoints")))
	}
	alone := &config.Value{Kind: config.Object, Pos: root.Pos, Members: []config.Member{
		{Key: "endpoints", Value: &config.Value{Kind: config.Object, Members: []config.Member{{Key: name, Value: written}}}},
		{Key: "connections", Value: &config.Value{Kind: config.Object}},
	}}
	l, err := newLoader(alone, filepath.Dir(path), LoadOptions{})
	if err != nil {
		return connector.Endpoint{}, err
	}
	l.addAll(l.environmentProblem(written))
	return l.endpoints[name], l.problems.Err()
}

func noEndpoint(name string, names []string) error {
	return protocol.Configf("there is no endpoint %q%s", name, suggest.DidYouMean(name, names)).
		WithHint("the endpoints are: %s", strings.Join(names, ", "))
}

// layoutOf returns a connection's [engine.Connection.Layout]. It depends on the variables alone, so a new stream leaves it as it is.
func layoutOf(connection *config.Value, env config.Lookup) string {
	options := []*config.Value{connection.Get("defaults")}
	for _, m := range members(connection.Get("streams")) {
		options = append(options, m.Value)
	}
	var values []string
	for _, o := range options {
		for _, v := range []*config.Value{o.Get("as"), o.Get("namespace")} {
			if v == nil {
				continue
			}
			for _, name := range v.Variables {
				value, _ := env(name)
				values = append(values, value)
			}
		}
	}
	if values == nil {
		return ""
	}
	slices.Sort(values)
	return state.Digest(slices.Compact(values)...)[:8]
}
