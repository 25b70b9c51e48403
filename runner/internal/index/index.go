// Package index finds connectors by name: Lighter's own, those of Airbyte's registry and those of Meltano Hub.
//
// The two outside lists are downloaded when they are first needed, and cached. What they say is only ever
// data. An entry can name an image and a version, and nothing else that is started, mounted or joined.
package index

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// None is the [Index.Location] under which nothing is downloaded.
const None = "none"

// An Index is the three lists together. It is safe for concurrent use.
type Index struct {
	// Location is a mirror's URL or folder, a registry's file or URL, [None], or "" for the lists' own addresses.
	Location string
	// CacheDir is where downloads are kept. With "" they are not.
	CacheDir string
	// Builtins gives the spec of each of Lighter's own connectors.
	Builtins map[string]func() *protocol.Spec
}

// Entries returns all that is listed: Lighter's own, then Airbyte's, then the Hub's.
func (x *Index) Entries(ctx context.Context) ([]Entry, error) {
	lists := []list{airbyteRegistry, hubTaps, hubTargets}
	found := make([][]Entry, len(lists))
	errs := make([]error, len(lists))
	var loading sync.WaitGroup
	for i, l := range lists {
		loading.Go(func() { found[i], errs[i] = x.load(ctx, l, maxAge) })
	}
	loading.Wait()
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	return append(x.Own(), slices.Concat(found...)...), nil
}

// Own returns the entries of Lighter's own connectors, by name.
func (x *Index) Own() []Entry {
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(x.Builtins)) {
		spec := x.Builtins[name]()
		var about struct{ Title, Description string }
		_ = json.Unmarshal(spec.ConnectionSpecification, &about) // it is our own schema
		entries = append(entries, Entry{
			Name:         name,
			Origin:       Lighter,
			Role:         spec.Lighter.Role,
			Title:        about.Title,
			Description:  about.Description,
			Image:        launch.LocalRegistry + name,
			Licence:      "MIT",
			ConfigSchema: spec.ConnectionSpecification,
		})
	}
	return entries
}

// Search returns the entries that have each of the words in their name, title, description or image. Those with just that name come first.
func Search(entries []Entry, words ...string) []Entry {
	var named, others []Entry
	for _, e := range entries {
		text := fold(e.Name + "/" + e.Title + "/" + e.Description + "/" + e.Image)
		lacks := func(word string) bool { return !strings.Contains(text, fold(word)) }
		switch {
		case slices.ContainsFunc(words, lacks):
		case fold(e.ShortName()) == fold(strings.Join(words, "")):
			named = append(named, e)
		default:
			others = append(others, e)
		}
	}
	return append(named, others...)
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

func fold(text string) string { return separators.Replace(strings.ToLower(text)) }

// Named returns the entries that a name, a short name or an image stands for. role may be empty.
func Named(entries []Entry, name string, role protocol.Role) []Entry {
	var found []Entry
	for _, e := range entries {
		isNamed := slices.ContainsFunc([]string{e.Name, e.ShortName(), e.Image}, func(own string) bool { return own != "" && fold(own) == fold(name) })
		if isNamed && (role == "" || role == e.Role) {
			found = append(found, e)
		}
	}
	return found
}
