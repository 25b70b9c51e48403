package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/index"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// This file finds the image that a bare word stood for when its connection last ran.

// imageInUse returns that image, or nil. named are the entries that the word stands for today, which may be others or none.
func (a *app) imageInUse(ctx context.Context, w wanted, named []index.Entry) (*launch.Ref, error) {
	if w.conn == nil || !a.hasStore() {
		return nil, nil
	}
	saved, err := a.savedAs(ctx, w.conn.Name)
	if err != nil {
		return nil, err
	}
	var candidates, alike []launch.Ref
	for _, conn := range saved {
		ref := endOf(&conn, w.role).Ref
		isAlike := holds(conn.Source.Config, w.conn.Source.Config) && holds(conn.Dest.Config, w.conn.Dest.Config)
		image, _ := index.SplitImage(ref)
		// A new sync takes the version of others, but not their choice of connector.
		isOthersChoice := w.conn.Name == "" && !isAlike && len(named) > 0 && named[0].Image != image
		switch {
		case !standsFor(w, named, ref), isOthersChoice:
		case isAlike && !slices.Contains(alike, ref):
			alike = append(alike, ref)
		case !isAlike && !slices.Contains(candidates, ref):
			candidates = append(candidates, ref)
		}
	}
	if len(alike) > 0 {
		candidates = alike
	}
	switch len(candidates) {
	case 0:
		return nil, nil
	case 1:
		return &candidates[0], nil
	}
	return nil, protocol.Configf("connections here have run %s as both %s and %s", w.text, candidates[0], candidates[1]).
		WithHint("write the image with its version")
}

// standsFor reports whether the wanted word is a name of the image.
func standsFor(w wanted, named []index.Entry, ref launch.Ref) bool {
	image, _ := index.SplitImage(ref)
	if image == "" {
		return false
	}
	_, short, _ := strings.Cut(ref.Name(), "-")
	isListed := func(e index.Entry) bool { return e.Image == image || e.Name == ref.Name() }
	return w.text == ref.Name() || w.text == short || slices.ContainsFunc(named, isListed)
}

// holds reports whether a saved config has each value of a written one. Its paths have been made absolute.
func holds(saved, written *config.Value) bool {
	values := map[string]string{}
	for path, value := range jsontree.Leaves(jsontree.Decode(saved.JSON())) {
		values[strings.Join(path, ".")] = fmt.Sprint(value)
	}
	for path, value := range jsontree.Leaves(jsontree.Decode(written.JSON())) {
		text := fmt.Sprint(value)
		absolute, _ := filepath.Abs(text) // it is only compared
		kept := values[strings.Join(path, ".")]
		if len(path) > 0 && kept != text && kept != absolute {
			return false
		}
	}
	return true
}

func endOf(conn *engine.Connection, role protocol.Role) *connector.Endpoint {
	if role == protocol.RoleDestination {
		return &conn.Dest
	}
	return &conn.Source
}

// savedAs returns the saved connection of that name. With no name it returns all that had none, since a
// name is not derived until both connectors have started.
func (a *app) savedAs(ctx context.Context, name string) ([]engine.Connection, error) {
	e, err := a.engine(ctx)
	if err != nil {
		return nil, err
	}
	names, err := e.Store.Connections(ctx)
	var saved []engine.Connection
	for _, other := range names {
		mayBeIt := other == name || name == "" && engine.IsDerivedName(other)
		if !mayBeIt {
			continue
		}
		if conn, err := e.Saved(ctx, other); err == nil { // one that has never loaded has no definition
			saved = append(saved, conn)
		}
	}
	return saved, err
}

// howToUpgrade returns the end of a sentence, or "" unless the kept image is listed in another version.
func howToUpgrade(kept launch.Ref, named []index.Entry) string {
	for _, e := range named {
		if e.Version != "" && !kept.Singer && e.Ref() != kept {
			return fmt.Sprintf("; to upgrade, name %s", e.Ref())
		}
	}
	return ""
}
