package registry

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// CheckEndpointName refuses a name that an endpoint cannot have, or that another one has. saved may be nil.
func (v *View) CheckEndpointName(name string, saved *Endpoint) error {
	if v.endpoints[name] != nil && (saved == nil || saved.Name != name) {
		return nameTaken(kindEndpoint, name)
	}
	return checkName(kindEndpoint, name)
}

// CheckBasis refuses an edit that was made from other settings than these. An empty revision is taken for theirs.
func (e *Endpoint) CheckBasis(revision string) error {
	if revision == "" || revision == e.Revision {
		return nil
	}
	return changedMeanwhile(string(e.Role), e.Name)
}

// Lost returns the keys of the endpoint's config that another config, for the connector of that schema, does not have.
func (e *Endpoint) Lost(schema *configspec.Schema, config json.RawMessage) (keys []string) {
	kept := leaves(schema.Check(jsontree.Decode(config)).Config)
	for at, was := range leaves(jsontree.Decode(e.Config)) {
		if _, found := kept[at]; !found {
			keys = append(keys, configspec.KeyPath(was.path))
		}
	}
	slices.Sort(keys)
	return keys
}

// SaveEndpoint creates an endpoint, or replaces saved if that is not nil. It starts no run.
// If the name is another, the connections that use the endpoint get the new one, and keep their state.
func (r *Registry) SaveEndpoint(ctx context.Context, given Endpoint, saved *Endpoint) error {
	if err := checkName(kindEndpoint, given.Name); err != nil {
		return err
	}
	if saved != nil && saved.Role != given.Role {
		return protocol.Configf("%s is a %s, and cannot become another thing", saved.Name, saved.Role).WithHint("add a new one")
	}
	if saved != nil {
		if err := saved.CheckBasis(given.Revision); err != nil {
			return err
		}
	}
	given.Revision = rand.Text() // a digest would let a secret be guessed
	var stored *storedEndpoint
	err := r.ask(ctx, true, func(ctx context.Context, e *engine.Engine) (err error) {
		stored, err = r.admit(ctx, e, given, saved)
		return err
	})
	if err != nil {
		return err
	}
	if saved == nil {
		return r.save(ctx, kindEndpoint, given.Name, encode(stored), true)
	}
	return r.exclusively(ctx, func(v *View) error {
		current, err := v.Endpoint(saved.Name)
		if err != nil {
			return err
		}
		if err := current.CheckBasis(saved.Revision); err != nil {
			return err
		}
		isRenamed := given.Name != saved.Name
		if err := r.save(ctx, kindEndpoint, given.Name, encode(stored), isRenamed); err != nil || !isRenamed {
			return err
		}
		return r.finishRename(context.WithoutCancel(ctx), v, saved.Name, given.Name)
	})
}

// finishRename deletes the old name last, so that after a crash each connection still has its endpoint.
func (r *Registry) finishRename(ctx context.Context, v *View, from, to string) error {
	for _, name := range v.Users(from) {
		d := *v.drafts[name]
		if d.Source == from {
			d.Source = to
		}
		if d.Dest == from {
			d.Dest = to
		}
		if err := r.Store.SaveDocument(ctx, kindConnection, name, d.encode()); err != nil {
			return err
		}
	}
	return r.changed(ctx, r.Store.DeleteDocument(ctx, kindEndpoint, from))
}

func nameTaken(kind, name string) *protocol.Failure {
	return &protocol.Failure{Kind: protocol.ConfigError, Message: kind + " " + name, Err: store.ErrExists, Hint: "choose another name"}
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
		return nameTaken(kind, name)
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
func (r *Registry) DeleteEndpoint(ctx context.Context, name string) error {
	return r.exclusively(ctx, func(v *View) error {
		if _, err := v.Endpoint(name); err != nil {
			return err
		}
		if users := v.Users(name); len(users) > 0 {
			return &protocol.Failure{Kind: protocol.ConfigError, Err: fmt.Errorf("%s %w", name, ErrInUse), Hint: "first delete " + strings.Join(users, ", ")}
		}
		return r.changed(ctx, r.Store.DeleteDocument(ctx, kindEndpoint, name))
	})
}
