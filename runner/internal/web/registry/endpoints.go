package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/web/sandbox"
)

// An Endpoint is a source or destination that was made through the server.
type Endpoint struct {
	Name string        `json:"name"`
	Role protocol.Role `json:"role"`
	Use  launch.Ref    `json:"use"`
	// Config has [Hidden] in place of each secret. Nothing in it is ever expanded.
	Config json.RawMessage `json:"config"`

	whole connector.Endpoint
	paths [][]string
}

// A storedEndpoint knows its secrets and paths by itself, so that showing it needs no spec.
type storedEndpoint struct {
	Endpoint
	Whole json.RawMessage `json:"whole_config"`
	Paths [][]string      `json:"paths,omitempty"`
}

func (s *storedEndpoint) open(box *sandbox.Sandbox) *Endpoint {
	e := s.Endpoint
	e.whole, e.paths = connector.Endpoint{Ref: s.Use, Config: config.FromJSON("", s.Whole), Dir: box.Dir}, s.Paths
	return &e
}

// A Kind is one of Lighter's own connectors.
type Kind struct {
	Use         launch.Ref    `json:"use"`
	Role        protocol.Role `json:"role"`
	Title       string        `json:"title"`
	Description string        `json:"description"`
}

// Kinds lists Lighter's own connectors by title.
func (r *Registry) Kinds() []Kind {
	var kinds []Kind
	for _, name := range slices.Sorted(maps.Keys(r.Builtins)) {
		spec := r.Builtins[name]()
		kind := Kind{Use: launch.Ref{Kind: launch.Builtin, Target: name}, Role: spec.Lighter.Role}
		_ = json.Unmarshal(spec.ConnectionSpecification, &kind) // the SDK wrote it
		kinds = append(kinds, kind)
	}
	slices.SortStableFunc(kinds, func(a, b Kind) int { return cmp.Compare(strings.ToLower(a.Title), strings.ToLower(b.Title)) })
	return kinds
}

// Invalid lists what is wrong with a config, by key.
type Invalid struct{ Problems []configspec.Problem }

func (e *Invalid) Error() string { return e.Unwrap().Error() }

func (e *Invalid) Unwrap() error {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return configspec.Invalid(lines)
}

// admit checks an endpoint as it was given, and fills in the secrets that it leaves to the saved one.
func (r *Registry) admit(ctx context.Context, e *engine.Engine, given Endpoint, saved *Endpoint) (*storedEndpoint, error) {
	c, err := inspect(ctx, e, given.Role, given.Use)
	if err != nil {
		return nil, err
	}
	parsed, err := config.Parse("config.json", given.Config, nil) // within the limits of a file
	if err != nil {
		return nil, err
	}
	whole, kept, err := restoreSecrets(c, parsed.JSON(), saved)
	if err != nil {
		return nil, err
	}
	problems := slices.DeleteFunc(c.Schema.Check(jsontree.Decode(whole)).Problems, func(p configspec.Problem) bool {
		return p.Unknown && !c.Capabilities().StrictConfig && (p.Tolerated || p.Meant == "")
	})
	if len(problems) > 0 {
		return nil, &Invalid{problems}
	}
	if err := r.Sandbox.Check(c, whole); err != nil {
		return nil, err
	}
	stored := &storedEndpoint{Endpoint: given, Whole: whole}
	stored.Config = hideSecrets(c.Schema, whole, kept)
	for _, p := range c.Schema.Paths(whole) {
		stored.Paths = append(stored.Paths, p.Path)
	}
	return stored, nil
}

// Check tests an endpoint that need not be saved. saved, if not nil, is the one that it is an edit of.
func (r *Registry) Check(ctx context.Context, given Endpoint, saved *Endpoint) error {
	return r.ask(ctx, true, func(ctx context.Context, e *engine.Engine) error {
		stored, err := r.admit(ctx, e, given, saved)
		if err != nil {
			return err
		}
		c, err := e.Runtime().Load(ctx, given.Role, stored.open(r.Sandbox).whole)
		if err != nil {
			return err
		}
		client := c.Client(connector.Options{})
		defer client.Close()
		_, err = client.Check(ctx)
		return err
	})
}

// SaveEndpoint creates an endpoint, or replaces saved if that is not nil. It starts no run.
func (r *Registry) SaveEndpoint(ctx context.Context, given Endpoint, saved *Endpoint) error {
	if err := checkName(kindEndpoint, given.Name); err != nil {
		return err
	}
	if saved != nil && saved.Role != given.Role {
		return protocol.Configf("%s is a %s, and cannot become another thing", saved.Name, saved.Role).WithHint("add a new one")
	}
	var stored *storedEndpoint
	err := r.ask(ctx, true, func(ctx context.Context, e *engine.Engine) (err error) {
		stored, err = r.admit(ctx, e, given, saved)
		return err
	})
	if err != nil {
		return err
	}
	return r.save(ctx, kindEndpoint, given.Name, encode(stored), saved == nil)
}

func checkName(kind, name string) error {
	if err := engine.CheckName(name); err != nil {
		return protocol.Configf("%q cannot be the %s's name", name, kind).WithHint("%s", protocol.AsFailure(err).Hint)
	}
	return nil
}

func (r *Registry) save(ctx context.Context, kind, name string, body []byte, isNew bool) error {
	write := r.Store.SaveDocument
	if isNew {
		write = r.Store.CreateDocument
	}
	err := write(ctx, kind, name, body)
	if errors.Is(err, store.ErrExists) {
		return &protocol.Failure{Kind: protocol.ConfigError, Message: kind + " " + name, Err: err, Hint: "choose another name"}
	}
	return r.changed(ctx, err)
}

// ErrInUse says that an endpoint cannot be deleted yet.
var ErrInUse = errors.New("is in use")

// Users returns the names of the connections that use an endpoint.
func (v *View) Users(endpoint string) (names []string) {
	for name, d := range v.drafts {
		if d.Source == endpoint || d.Dest == endpoint {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// DeleteEndpoint deletes one that no connection uses.
func (r *Registry) DeleteEndpoint(ctx context.Context, v *View, name string) error {
	if _, err := v.Endpoint(name); err != nil {
		return err
	}
	if users := v.Users(name); len(users) > 0 {
		return &protocol.Failure{Kind: protocol.ConfigError, Err: fmt.Errorf("%s %w", name, ErrInUse), Hint: "first delete " + strings.Join(users, ", ")}
	}
	return r.changed(ctx, r.Store.DeleteDocument(ctx, kindEndpoint, name))
}
