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
	info, err := a.launchers().Inspect(ctx, image)
	// Docker takes a word such as "db" for the start of any image's ID.
	isChance := len(image.Target) < shortIDLength && strings.HasPrefix(info.Digest, "sha256:"+image.Target)
	return err == nil && !isChance
}

// shortIDLength is that of the IDs that Docker prints.
const shortIDLength = 12

// noteHidden says so if a word was taken for something on this machine, and is also the short name of a listed connector.
func (a *app) noteHidden(w wanted, takenFor string) {
	for _, e := range index.Named(index.BuiltIn(), w.text, w.role) {
		if e.ShortName() == w.text {
			a.console.println(fmt.Sprintf("%s is %s; for the connector of that name, write %s", w.text, takenFor, e.Name))
			return
		}
	}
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
	name, variant, _ := strings.Cut(w.text, "--")
	named := index.Named(entries, name, w.role)
	if variant != "" {
		named = slices.DeleteFunc(named, func(e index.Entry) bool { return e.Origin != index.Hub })
		for i := range named {
			named[i] = *named[i].WithVariant(variant)
		}
	}
	kept, err := a.imageInUse(ctx, w, named)
	switch {
	case err != nil:
		return launch.Ref{}, err
	case kept != nil:
		a.console.println(fmt.Sprintf("%s is %s, as in earlier runs%s", w.text, kept, howToUpgrade(*kept, named)))
		return *kept, nil
	case len(named) == 0:
		return launch.Ref{}, a.unknownName(w.text, w.role, entries)
	}
	if err := checkOneRole(w.text, named); err != nil {
		return launch.Ref{}, err
	}
	e := &named[0]
	switch {
	case e.Origin == index.Hub:
		return e.Ref(), a.checkBuilt(ctx, e)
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

func (a *app) unknownName(word string, role protocol.Role, entries []index.Entry) error {
	if others := index.Named(entries, word, ""); len(others) > 0 {
		return protocol.Configf("%s is a %s, but is used as a %s", word, others[0].Role, role).
			WithHint("sync takes the source first, and then the destination; verify reads both ends with a source")
	}
	names, _ := a.endpointNames() // a mistake in the file has been reported before
	names = append(names, namesIn(".")...)
	for _, e := range entries {
		if role == "" || role == e.Role {
			names = append(names, e.ShortName(), e.Name)
		}
	}
	unknown := protocol.Configf("no endpoint, connector, image or file is named %q%s", word, suggest.DidYouMean(word, names))
	if role == protocol.RoleDestination {
		return unknown.WithHint("%s, or write ./%s/ for a new folder", searchHint, word)
	}
	return unknown.WithHint(searchHint)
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
