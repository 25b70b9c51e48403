package index

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/runner/internal/hub"
)

// A list is a document of entries.
type list struct {
	document
	parse func([]byte) ([]Entry, error)
	// has reports whether an entry of the built-in list stands for one of this list's.
	has func(Entry) bool
}

var errUnknownFormat = errors.New("it is in a format that this Lighter does not know, perhaps a newer one")

func decode(raw []byte, v any) error {
	err := json.Unmarshal(raw, v)
	if _, isOtherShape := errors.AsType[*json.UnmarshalTypeError](err); isOtherShape {
		return errUnknownFormat
	}
	if err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	return nil
}

// load returns the list's entries, or those of the built-in list if it is not to be had. A local file that is unusable is an error.
func (x *Index) load(ctx context.Context, l list, maxAge time.Duration) ([]Entry, error) {
	entries, err := fetch(ctx, x, l.document, maxAge, l.parse)
	unavailable, isUnavailable := errors.AsType[*unavailableError](err)
	switch {
	case errors.Is(err, errNotOffered):
	case isUnavailable:
		zerolog.Ctx(ctx).Warn().Msgf("%v. Only the built-in names are used", unavailable)
	default:
		return entries, err
	}
	return slices.DeleteFunc(BuiltIn(), func(e Entry) bool { return !l.has(e) }), nil
}

// names has a line for each connector: its name, and its image if it has one.
//
//go:embed names.txt
var names string

// BuiltIn returns the connectors of others that were listed when this Lighter was made.
func BuiltIn() []Entry {
	var entries []Entry
	for line := range strings.Lines(names) {
		name, image, hasImage := strings.Cut(strings.TrimSpace(line), " ")
		e := Entry{Name: name, Origin: Hub, Role: hub.RoleOf(name), Image: image}
		if hasImage {
			e.Origin = Airbyte
		}
		entries = append(entries, e)
	}
	return entries
}

// Names returns the entries' names.
func Names(entries []Entry) []string {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	return names
}
