package index

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/rs/zerolog"
	"golang.org/x/mod/semver"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// compareVersions orders two tags. One that is no version, such as "dev", comes before any that is.
func compareVersions(a, b string) int { return semver.Compare("v"+a, "v"+b) }

// SplitImage returns the image of a REF without its tag, and that tag. Both are "" if it names no image.
func SplitImage(ref launch.Ref) (image, tag string) {
	named, err := reference.ParseNormalizedNamed(ref.Target)
	if err != nil || ref.Kind != launch.Image {
		return "", ""
	}
	if tagged, ok := named.(reference.Tagged); ok {
		tag = tagged.Tag()
	}
	return reference.FamiliarName(named), tag
}

// EntryOf returns the registry's entry for an image, whatever its version, or nil. It never
// fails, and downloads only if there is no copy at all, so that a run does not depend on the network.
func (x *Index) EntryOf(ctx context.Context, ref launch.Ref) *Entry {
	return x.entryOf(ctx, ref, anyAge)
}

func (x *Index) entryOf(ctx context.Context, ref launch.Ref, maxAge time.Duration) *Entry {
	image, _ := SplitImage(ref)
	hasImage := func(e Entry) bool { return e.Image == image }
	// A private image is no reason to ask anyone but the user's own mirror.
	mayBeListed := x.Location != "" || strings.HasPrefix(image, "airbyte/") || slices.ContainsFunc(BuiltIn(), hasImage)
	if image == "" || ref.Singer || strings.HasPrefix(image, launch.LocalRegistry) || !mayBeListed {
		return nil
	}
	entries, err := fetch(ctx, x, airbyteRegistry.document, maxAge, parseRegistry) // without it, the defaults hold
	if failure, ok := errors.AsType[*protocol.Failure](err); ok && failure.Kind == protocol.ConfigError {
		zerolog.Ctx(ctx).Warn().Msgf("%v. What it lists of %s is not used", failure, image)
	}
	if i := slices.IndexFunc(entries, hasImage); i >= 0 {
		return &entries[i]
	}
	return nil
}

// IsAtLeast reports whether a tag is that version or a later one.
func IsAtLeast(tag, version string) bool {
	return tag == version || semver.IsValid("v"+tag) && semver.IsValid("v"+version) && compareVersions(tag, version) >= 0
}

// An Upgrade is a newer version of an image.
type Upgrade struct {
	Image   string `json:"image"`
	Version string `json:"version"`
	Latest  string `json:"latest"`
	// BreakingChanges are those that lie between the two.
	BreakingChanges []BreakingChange `json:"breaking_changes,omitempty"`
}

// UpgradeOf returns nil unless the registry lists a newer version of the image.
func (x *Index) UpgradeOf(ctx context.Context, ref launch.Ref) *Upgrade {
	_, tag := SplitImage(ref)
	if !semver.IsValid("v" + tag) {
		return nil
	}
	e := x.entryOf(ctx, ref, maxAge)
	if e == nil || compareVersions(e.Version, tag) <= 0 {
		return nil
	}
	u := &Upgrade{Image: e.Image, Version: tag, Latest: e.Version}
	for _, change := range e.BreakingChanges {
		if compareVersions(change.Version, tag) > 0 && compareVersions(change.Version, e.Version) <= 0 {
			u.BreakingChanges = append(u.BreakingChanges, change)
		}
	}
	return u
}
