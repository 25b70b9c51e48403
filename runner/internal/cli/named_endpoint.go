package cli

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
)

// This file finds the endpoint of the pipeline file that a bare word names.

// endpointNames fails only for a file that was named with -f, or that has a mistake which hides its endpoints.
func (a *app) endpointNames() ([]string, error) {
	if a.file == "" && !exists(pipeline.DefaultFile) {
		return nil, nil
	}
	names := pipeline.EndpointNames(a.pipelineFile())
	if names != nil {
		return names, nil
	}
	_, err := config.Load(a.pipelineFile(), nil)
	return nil, err
}

// namedEndpoint returns nil if the file has none of that name, or a config file shows that a connector is meant.
func (a *app) namedEndpoint(w wanted) (*connector.Endpoint, error) {
	if !bareWord.MatchString(w.text) || w.configFile != "" {
		return nil, nil
	}
	names, err := a.endpointNames()
	if !slices.Contains(names, w.text) {
		return nil, err
	}
	e, err := pipeline.LoadEndpoint(a.pipelineFile(), w.text, w.env())
	if err == nil && w.role == protocol.RoleSource {
		a.turnIntoSource(&e)
	}
	return &e, err
}

// turnIntoSource lets one of Lighter's destinations be read, by the source of the same system.
func (a *app) turnIntoSource(e *connector.Endpoint) {
	system, isDestination := strings.CutPrefix(e.Ref.Name(), "destination-")
	isOurs := e.Ref.Kind == launch.Builtin || strings.HasPrefix(e.Ref.Target, launch.LocalRegistry)
	spec := a.builtins["source-"+system]
	if !isDestination || !isOurs || spec == nil || e.Config.IsNull() {
		return
	}
	var schema struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	_ = json.Unmarshal(spec().ConnectionSpecification, &schema) // the SDK made it

	readable := &config.Value{Kind: config.Object, Pos: e.Config.Pos}
	for _, m := range e.Config.Members {
		if m.Key == "schema" {
			m.Key, m.Value = "schemas", &config.Value{Kind: config.List, Pos: m.Pos, Items: []*config.Value{m.Value}}
		}
		if schema.Properties[m.Key] != nil {
			readable.Members = append(readable.Members, m)
		}
	}
	e.Ref.Target = strings.Replace(e.Ref.Target, "destination-", "source-", 1)
	e.Config = readable
}
