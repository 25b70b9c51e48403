// Package httpsource is source-http, which reads a REST API from a description of it.
//
// A stream's cursor moves only after all pages of a window have been read, so
// the order in which an API returns its records does not matter.
package httpsource

import (
	"context"
	_ "embed" // for the starter
	"encoding/json"
	"os"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/protocol"
)

// EnvDescription names a description file for [Source] to serve as a connector of its own.
const EnvDescription = "HTTP_SOURCE_DESCRIPTION"

// Starter is a small commented description that needs no config.
//
//go:embed starter.yaml
var Starter []byte

// Source is source-http. With [EnvDescription] set, its config is the one that the file declares.
var Source = newSource(os.Getenv(EnvDescription))

var info = sdk.Info{
	Name: "source-http", Title: "HTTP API", Description: "Any JSON API, from a description of its endpoints.",
	Features: []protocol.Feature{protocol.FeatureKeyedState},
}

// Config is the config of source-http: a description, or the path of one.
type Config struct {
	File string `json:"description_file" path:"read" doc:"A YAML or JSON file with the description. Without it, the description's keys go here."`
	Description
	Values  map[string]json.RawMessage `json:"values" doc:"Values for the settings that the description declares under config."`
	Secrets map[string]string          `json:"secrets" secret:"true" doc:"The same, for settings that are secret."`
	httpx.SavedTokens
}

func newSource(path string) *sdk.Connector {
	if path == "" {
		return sdk.NewSource(info, open)
	}
	served := info
	d, err := Load(path)
	served.SpecErr = err
	served.ConfigSchema = json.RawMessage(`{"type":"object"}`)
	if err == nil {
		served.ConfigSchema = d.ConfigSchema()
	}
	return sdk.NewSource(served, func(_ context.Context, config json.RawMessage) (*api, error) {
		if err != nil {
			return nil, err
		}
		var saved httpx.SavedTokens
		if err := json.Unmarshal(config, &saved); err != nil {
			return nil, err
		}
		return d.open(config, saved)
	})
}

func open(_ context.Context, cfg Config) (_ *api, err error) {
	d := &cfg.Description
	switch inline := d.BaseURL != "" || d.Streams != nil || d.Auth != nil || d.Headers != nil || d.Config != nil || d.Account != nil; {
	case cfg.File != "" && inline:
		return nil, protocol.Configf("the config has both description_file and a description").
			WithHint("keep one; a file's settings go under values and secrets")
	case cfg.File != "":
		if d, err = Load(cfg.File); err == nil {
			d.Limits = cfg.Or(d.Limits)
		}
	case !inline:
		return nil, protocol.Configf("the config describes no API").WithHint("give base_url and streams, or description_file")
	default:
		err = d.compile(func([]string) string { return "" })
	}
	if err != nil {
		return nil, err
	}
	config, err := d.settings(cfg.Values, cfg.Secrets)
	if err != nil {
		return nil, err
	}
	return d.open(config, cfg.SavedTokens)
}

// Check reads the first page of the first stream.
func (a *api) Check(ctx context.Context) error {
	_, err := a.sample(ctx, a.streams[0])
	return err
}

// Identity is the base URL and, if the description says where to ask, the account.
func (a *api) Identity(ctx context.Context) (protocol.Identity, error) {
	id := protocol.Identity{Address: a.address}
	if a.Account == nil {
		return id, nil
	}
	page, err := a.newReader(a.account).fetch(ctx, a.values(), &pager{})
	if err != nil {
		return id, err
	}
	account := page.text(a.Account.Field)
	if account == "" {
		return id, protocol.Configf("the answer to %s has no %q", a.account.label, a.Account.Field).WithHint("correct account.field")
	}
	id.Address += " (account " + account + ")"
	return id, nil
}
