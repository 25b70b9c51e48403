package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/index"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/web/sandbox"
)

// An Endpoint is a source or destination that was made through the server.
type Endpoint struct {
	Name string        `json:"name"`
	Role protocol.Role `json:"role"`
	Use  launch.Ref    `json:"use"`
	// Config has [Hidden] in place of each secret. Nothing in it is ever expanded.
	Config json.RawMessage `json:"config"`
	// Revision changes with each save. In an edit it is that of the settings which the user saw, or empty.
	Revision string `json:"revision"`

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
	e.Revision = cmp.Or(e.Revision, "0") // release 0.1.0 wrote none
	e.whole, e.paths = connector.Endpoint{Ref: s.Use, Config: config.FromJSON("", s.Whole), Dir: box.Dir}, s.Paths
	return &e
}

// LocalPath returns the first file or folder of the server's that the config names, as it is written, or "".
func (e *Endpoint) LocalPath() string {
	values := leaves(jsontree.Decode(e.Config))
	for _, path := range e.paths {
		if text, _ := values[place(path)].value.(string); text != "" && text != Hidden && !strings.Contains(text, "://") {
			return text
		}
	}
	return ""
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

// Search returns the connectors of the index that have each word of the text. role may be empty.
func (r *Registry) Search(ctx context.Context, text string, role protocol.Role) ([]index.Entry, error) {
	entries, err := r.Engine.Index.Entries(ctx)
	found := append([]index.Entry{}, index.Search(entries, strings.Fields(text)...)...)
	return slices.DeleteFunc(found, func(e index.Entry) bool { return role != "" && e.Role != role }), err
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

// How long a test may take. A third party's image may need minutes to start.
const (
	builtinCheckPatience = 30 * time.Second
	imageCheckPatience   = 5 * time.Minute
)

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
		patience := imageCheckPatience
		if given.Use.Kind == launch.Builtin {
			patience = builtinCheckPatience
		}
		limited, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_, err = client.Check(limited)
		if err != nil && limited.Err() != nil && ctx.Err() == nil {
			return c.Fail(&protocol.Failure{
				Kind: protocol.TransientError, Message: fmt.Sprintf("there was no answer within %.0f seconds", patience.Seconds()),
				Hint: "check the address and the port, and that no firewall is in the way",
			})
		}
		return err
	})
}
