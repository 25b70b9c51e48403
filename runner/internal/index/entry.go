package index

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// Origin says which list an entry is from.
type Origin string

// The lists.
const (
	Lighter Origin = "lighter"
	Airbyte Origin = "airbyte"
	Hub     Origin = "hub"
)

// An Entry is what a list says of one connector. One from the built-in list has only its name, origin, role and image.
type Entry struct {
	// Name is like "source-stripe" or "tap-stripe".
	Name        string        `json:"name"`
	Origin      Origin        `json:"origin"`
	Role        protocol.Role `json:"role"`
	Title       string        `json:"title,omitempty"`
	Description string        `json:"description,omitempty"`
	// Image has no tag, which is Version. The Hub lists neither.
	Image   string `json:"image,omitempty"`
	Version string `json:"version,omitempty"`
	Licence string `json:"licence,omitempty"`
	Support string `json:"support,omitempty"`
	Docs    string `json:"docs,omitempty"`
	// Variants name the makers of a Hub's program, the default one first.
	Variants []string `json:"variants,omitempty"`

	SuggestedStreams []string `json:"suggested_streams,omitempty"`
	// SupportsRefreshes says that a destination replaces data by generation, from Version on.
	SupportsRefreshes bool `json:"supports_refreshes,omitempty"`
	// MaxSilence is how long a source may send nothing, and Memory the bytes that it needs. Either is 0 if unknown.
	MaxSilence time.Duration `json:"-"`
	Memory     int64         `json:"-"`
	// BreakingChanges are in the order of their versions.
	BreakingChanges []BreakingChange `json:"-"`
	ConfigSchema    json.RawMessage  `json:"-"`
}

// A BreakingChange is a registry's note on a version that needs something of its users.
type BreakingChange struct {
	Version string `json:"version"`
	Message string `json:"message"`
	Docs    string `json:"docs,omitempty"`
}

// ShortName returns the name less its role, such as "stripe".
func (e *Entry) ShortName() string {
	_, short, _ := strings.Cut(e.Name, "-")
	return short
}

// WithVariant returns the Hub's entry under the name of a variant's image, such as "tap-stripe--prratek". variant may be empty.
func (e *Entry) WithVariant(variant string) *Entry {
	named := *e
	if variant != "" {
		named.Name += "--" + variant
	}
	return &named
}

// Ref returns what is started for it: the builtin, the image in its listed version, or the image that is built from the Hub's entry.
func (e *Entry) Ref() launch.Ref {
	switch {
	case e.Origin == Lighter:
		return launch.Ref{Kind: launch.Builtin, Target: e.Name}
	case e.Origin == Hub:
		return launch.Ref{Kind: launch.Image, Target: launch.LocalRegistry + e.Name, Singer: true}
	case e.Version == "":
		return launch.Ref{Kind: launch.Image, Target: e.Image}
	}
	return launch.Ref{Kind: launch.Image, Target: e.Image + ":" + e.Version}
}
