package index

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/hub"
)

const hubHome = "https://hub.meltano.com/meltano/api/v1"

var (
	hubTaps    = hubList("taps", "extractors", protocol.RoleSource)
	hubTargets = hubList("targets", "loaders", protocol.RoleDestination)
)

func hubList(kind, folder string, role protocol.Role) list {
	return list{
		document: document{title: "Meltano Hub's list of " + kind, home: hubHome, path: "plugins/" + folder + "/index"},
		parse:    func(raw []byte) ([]Entry, error) { return parseHubList(raw, role) },
		has:      func(e Entry) bool { return e.Origin == Hub && e.Role == role },
	}
}

// airbyteVariant only wraps one of Airbyte's images, which Lighter runs itself.
const airbyteVariant = "airbyte"

// parseHubList keeps only plain names, since they go into a path. The Hub's own links are never followed.
func parseHubList(raw []byte, role protocol.Role) ([]Entry, error) {
	var plugins map[string]struct {
		DefaultVariant string `json:"default_variant"`
		Variants       map[string]struct{}
	}
	if err := decode(raw, &plugins); err != nil {
		return nil, err
	}
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(plugins)) {
		variants := append([]string{plugins[name].DefaultVariant}, slices.Sorted(maps.Keys(plugins[name].Variants))...)
		var usable []string
		for _, variant := range variants {
			if variant != airbyteVariant && hub.IsPlainName(variant) && !slices.Contains(usable, variant) {
				usable = append(usable, variant)
			}
		}
		if len(usable) > 0 && hub.IsPlainName(name) && hub.RoleOf(name) == role {
			entries = append(entries, Entry{Name: name, Origin: Hub, Role: role, Variants: usable})
		}
	}
	if len(entries) == 0 && len(plugins) > 0 {
		return nil, errUnknownFormat
	}
	return entries, nil
}

// HubPlugin returns the Hub's definition of a tap or target, which is named as NAME or NAME--VARIANT.
func (x *Index) HubPlugin(ctx context.Context, fullName string) (*hub.Plugin, error) {
	name, variant, _ := strings.Cut(fullName, "--")
	l := hubTaps
	if hub.RoleOf(name) == protocol.RoleDestination {
		l = hubTargets
	}
	entries, err := x.load(ctx, l, maxAge)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
	if i < 0 {
		return nil, protocol.Configf("Meltano Hub has no Singer program %q%s", name, suggest.DidYouMean(name, Names(entries))).
			WithHint("look for it with `runner connector search WORD`")
	}
	variants := entries[i].Variants
	switch {
	case len(variants) == 0:
		return nil, protocol.Configf("only the name of %s is known, since %s is not at hand", name, l.title).WithHint(howToReach)
	case variant != "" && !slices.Contains(variants, variant):
		return nil, protocol.Configf("%s has no variant %q that can be built", name, variant).WithHint("its variants are: %s", suggest.List(variants))
	}
	fullName = name + "--" + cmp.Or(variant, variants[0])
	d := document{title: fmt.Sprintf("Meltano Hub's entry for %s", fullName), home: hubHome, path: strings.TrimSuffix(l.path, "index") + fullName}
	return fetch(ctx, x, d, maxAge, hub.Parse)
}
