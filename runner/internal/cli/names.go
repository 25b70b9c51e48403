package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/index"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// This file finds the connector that a bare word stands for.

const searchHint = "look for it with `runner connector search WORD`"

var bareWord = regexp.MustCompile(`^[\w.-]+$`)

func (a *app) index() *index.Index {
	x := &index.Index{Location: a.indexLocation, Builtins: a.builtins}
	if dir, err := os.UserCacheDir(); err == nil {
		x.CacheDir = filepath.Join(dir, "lighter", "index")
	}
	return x
}

// findLocal returns the builtin or the present image that a word names. It asks nobody outside this machine.
func (a *app) findLocal(ctx context.Context, word string, role protocol.Role) (_ launch.Ref, found bool, _ error) {
	own := index.Named(a.index().Own(), word, role)
	isShortName := len(own) > 0 && own[0].Name != word
	image := launch.Ref{Kind: launch.Image, Target: word}
	switch {
	case !isShortName && a.isPresent(ctx, image):
		return image, true, nil
	case len(own) == 0:
		return launch.Ref{}, false, nil
	}
	return own[0].Ref(), true, checkOneRole(word, own)
}

// isPresent reports whether Docker has an image of a kind that it never pulls.
func (a *app) isPresent(ctx context.Context, image launch.Ref) bool {
	if a.kubernetes.cluster != nil {
		return false
	}
	image.Singer = false // or it would be started
	_, err := a.launchers().Inspect(ctx, image)
	return err == nil
}

func checkOneRole(word string, entries []index.Entry) error {
	for _, other := range entries {
		if other.Role != entries[0].Role && other.Origin == entries[0].Origin {
			return protocol.Configf("%s is both a source and a destination", word).WithHint("write %s or %s", entries[0].Name, other.Name)
		}
	}
	return nil
}

// findListed returns the image that the index has under a word, and says which that is.
func (a *app) findListed(ctx context.Context, w wanted) (launch.Ref, error) {
	entries, err := a.index().Entries(ctx)
	if err != nil {
		return launch.Ref{}, err
	}
	named := index.Named(entries, w.text, w.role)
	if len(named) == 0 {
		return launch.Ref{}, unknownName(w.text, w.role, entries)
	}
	if err := checkOneRole(w.text, named); err != nil {
		return launch.Ref{}, err
	}
	e := &named[0]
	if e.Origin == index.Hub {
		return e.Ref(), a.checkBuilt(ctx, e)
	}
	kept, err := a.imageInUse(ctx, e, w)
	switch {
	case err != nil:
		return launch.Ref{}, err
	case kept != nil && kept.Target != e.Ref().Target && e.Version != "":
		a.console.println(fmt.Sprintf("%s is %s, as in earlier runs; to upgrade, name %s", w.text, kept, e.Ref()))
		return *kept, nil
	case kept != nil:
		a.console.println(fmt.Sprintf("%s is %s, as in earlier runs", w.text, kept))
		return *kept, nil
	case e.Version == "":
		return launch.Ref{}, protocol.Configf("%s is the image %s, but without Airbyte's registry its version is not known", w.text, e.Image).
			WithHint("write %s:VERSION, or name a copy of the registry with --connector-index", e.Image)
	}
	a.console.println(fmt.Sprintf("%s is %s, from Airbyte's registry", w.text, e.Ref()))
	return e.Ref(), nil
}

func (a *app) checkBuilt(ctx context.Context, e *index.Entry) error {
	if a.kubernetes.cluster == nil && !a.isPresent(ctx, e.Ref()) {
		return protocol.Configf("%s is a Singer program from Meltano Hub, and has no image here yet", e.Name).
			WithHint("make one with `runner connector build hub:%s`", e.Name)
	}
	a.console.println(fmt.Sprintf("%s is the image %s, built from Meltano Hub", e.ShortName(), e.Ref().Target))
	return nil
}

func unknownName(word string, role protocol.Role, entries []index.Entry) error {
	if others := index.Named(entries, word, ""); len(others) > 0 {
		return protocol.Configf("%s is a %s, but is used as a %s", word, others[0].Role, role).WithHint("the source comes first, and then the destination")
	}
	var names []string
	for _, e := range entries {
		if role == "" || role == e.Role {
			names = append(names, e.ShortName(), e.Name)
		}
	}
	return protocol.Configf("no connector, image or file is named %q%s", word, suggest.DidYouMean(word, names)).WithHint(searchHint)
}

// imageInUse returns the version of the entry's image that the wanted connection last ran with, or nil.
func (a *app) imageInUse(ctx context.Context, e *index.Entry, w wanted) (*launch.Ref, error) {
	if w.mayBe == nil || !a.hasStore() {
		return nil, nil
	}
	saved, err := a.savedConnections(ctx)
	if err != nil {
		return nil, err
	}
	var inUse []launch.Ref
	for _, conn := range saved {
		ref := endOf(&conn, w.role).Ref
		image, _ := index.SplitImage(ref)
		if image == e.Image && w.mayBe(&conn) && !slices.Contains(inUse, ref) {
			inUse = append(inUse, ref)
		}
	}
	switch len(inUse) {
	case 0:
		return nil, nil
	case 1:
		return &inUse[0], nil
	}
	return nil, protocol.Configf("connections here have run %s as both %s and %s", w.text, inUse[0], inUse[1]).
		WithHint("write the image with its version, or name the connection with --name")
}

func endOf(conn *engine.Connection, role protocol.Role) *connector.Endpoint {
	if role == protocol.RoleDestination {
		return &conn.Dest
	}
	return &conn.Source
}

func (a *app) savedConnections(ctx context.Context) ([]engine.Connection, error) {
	e, err := a.engine(ctx)
	if err != nil {
		return nil, err
	}
	names, err := e.Store.Connections(ctx)
	var saved []engine.Connection
	for _, name := range names {
		if conn, err := e.Saved(ctx, name); err == nil { // one that has never loaded has no definition
			saved = append(saved, conn)
		}
	}
	return saved, err
}

// checkNotListed refuses a builtin that is somebody else's connector, and says how to name that.
func (a *app) checkNotListed(ref launch.Ref) error {
	if ref.Kind != launch.Builtin || len(index.Named(a.index().Own(), ref.Target, "")) > 0 {
		return nil
	}
	if listed := index.Named(index.BuiltIn(), ref.Target, ""); len(listed) > 0 {
		name := strings.TrimPrefix(ref.Target, string(listed[0].Role)+"-")
		return protocol.Configf("%s is not one of Lighter's own connectors", ref.Target).
			WithHint("write just %s for the one that others have made; see `runner connector show %s`", name, listed[0].Name)
	}
	return nil
}
