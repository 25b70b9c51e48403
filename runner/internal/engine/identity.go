package engine

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// identify returns which system a connector leads to. It checks any that might report that.
func identify(ctx context.Context, c *connector.Client) (state.Identity, error) {
	assumed := state.Identity{Identity: protocol.Identity{Address: c.Endpoint.Ref.Name(), Instance: c.ConfigDigest()}, Assumed: true}
	if checkCanWait(c.Connector) {
		return assumed, nil
	}
	reported, err := c.Check(ctx)
	switch {
	case err != nil:
		return state.Identity{}, err
	case reported != nil:
		return state.Identity{Identity: *reported}, nil
	}
	return assumed, nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// deriveName names an unnamed sync after its two addresses. An edit of the
// config of a connector that reports no identity keeps the name, so that it is
// noticed and never starts afresh by itself.
func deriveName(source, dest *connector.Connector, from, to state.Identity, variant string) string {
	short := func(c *connector.Connector) string {
		name := c.Endpoint.Ref.Name()
		if c.Spec.Lighter != nil {
			name = cmp.Or(c.Spec.Lighter.Name, name)
		}
		name = strings.TrimPrefix(strings.ToLower(name), string(c.Role)+"-")
		return cmp.Or(fmt.Sprintf("%.40s", strings.Trim(notInName.ReplaceAllString(name, "-"), "-")), string(c.Role))
	}
	parts := []string{from.Address, to.Address}
	if variant != "" {
		parts = append(parts, variant)
	}
	return fmt.Sprintf("%s-to-%s-%s", short(source), short(dest), state.Digest(parts...)[:8])
}

var derivedName = regexp.MustCompile(`^[a-z0-9-]+-to-[a-z0-9-]+-[0-9a-f]{8}$`)

// IsDerivedName reports whether a name is of the form that an unnamed sync is given.
func IsDerivedName(name string) bool { return derivedName.MatchString(name) }
