// Package conformance tests a connector from the outside, whatever its language.
//
// It uses Airbyte's commands, each in a process of its own, so what passes here
// does not depend on Lighter's sessions. Only splits and stages, which exist nowhere
// else, are tested in those. A source is only read. A destination
// is written to, but only in streams that start with [StreamPrefix].
// No finding holds a secret, a state or a record's value.
//
// Start at [Run].
package conformance

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/connector"
)

// Defaults of [Options].
const (
	DefaultLimit   = 100_000
	DefaultTimeout = 5 * time.Minute
)

const (
	// connection is the name under which a connector of ours keeps what the
	// tests leave, so that no real connection's data or replication slot is used.
	connection = "lighter_test"
	// StreamPrefix starts the name of each stream that is written.
	StreamPrefix = connection + "_"
)

// Options say what to test.
type Options struct {
	// Role is needed only if neither the spec nor the connector's name shows it.
	Role protocol.Role
	// BadConfig is one that check must refuse, such as one with a wrong password.
	BadConfig *config.Value
	// Streams are patterns of those to read; by default, all.
	Streams []string
	// Cursors are [STREAM=]COLUMN, for streams that leave the choice to the user.
	Cursors []string
	// Limit is the most records read of a stream.
	Limit int
	// Timeout bounds each command.
	Timeout time.Duration
	// Send allows writing to a destination with [protocol.FeatureSendsOnce].
	Send bool
	// MoveSlot allows reading a third-party source that follows a change log.
	MoveSlot bool
	// Skip names checks whose outcome does not count.
	Skip []string
	// Verbose lets the connector's own logs through.
	Verbose bool
}

// A kit is one run of the checks.
type kit struct {
	Options
	runtime   *connector.Runtime
	connector *connector.Connector
	report    *Report
	secrets   secretWatch
	// spoilt is set while a bad config is in use.
	spoilt func(key string) bool
	// frames counts those that the connector has sent.
	frames int
	// err ends the run. It is no fault of the connector's.
	err error
}

// Run tests a connector. An error means that it could not be tested, as when
// it does not exist or its config is invalid.
func Run(ctx context.Context, rt *connector.Runtime, e connector.Endpoint, options Options) (*Report, error) {
	options.Limit, options.Timeout = cmp.Or(options.Limit, DefaultLimit), cmp.Or(options.Timeout, DefaultTimeout)
	for _, name := range options.Skip {
		if promises[check(name)] == "" {
			var names []string
			for _, c := range slices.Sorted(maps.Keys(promises)) {
				names = append(names, string(c))
			}
			return nil, protocol.Configf("there is no check %q%s", name, suggest.DidYouMean(name, names)).
				WithHint("the checks are %s", strings.Join(names, ", "))
		}
	}
	k := &kit{Options: options, runtime: rt, report: &Report{Connector: e.Ref.String(), mask: rt.Masker.Mask}}
	if k.inspect(ctx, e) && k.load(ctx, e) && k.testCheck(ctx) {
		if k.Role == protocol.RoleSource {
			k.testSource(ctx)
		} else {
			k.testDestination(ctx)
		}
	}
	if k.err != nil {
		return nil, k.err
	}
	k.report.conclude(k.Role, k.checks(), k.Skip)
	return k.report, nil
}

// inspect tests the spec, and reports whether there is one to go on with.
func (k *kit) inspect(ctx context.Context, e connector.Endpoint) bool {
	limited, cancel := context.WithTimeoutCause(ctx, k.Timeout, errTimeout)
	defer cancel()
	c, err := k.runtime.Inspect(limited, k.Role, e)
	if _, broken := errors.AsType[*connector.Error](err); broken || errors.Is(err, errTimeout) {
		k.report.fail(checkSpec, fixSpec, "%v", err)
		return false
	} else if k.err = err; err != nil {
		return false
	}
	k.connector, k.Role = c, cmp.Or(c.Role, guessRole(c))
	return k.testSpec(ctx)
}

func guessRole(c *connector.Connector) protocol.Role {
	name := c.Endpoint.Ref.Name()
	if len(c.Spec.DestinationModes) > 0 || strings.HasPrefix(name, "destination") || strings.HasPrefix(name, "target-") {
		return protocol.RoleDestination
	}
	return protocol.RoleSource
}

func (k *kit) load(ctx context.Context, e connector.Endpoint) bool {
	if k.connector, k.err = k.runtime.Load(ctx, k.Role, e); k.err != nil {
		return false
	}
	k.watchSecrets(k.connector.Endpoint.Config.JSON())
	return true
}

// catalog returns a catalog with no extension but the connection's name.
func (k *kit) catalog(streams ...protocol.ConfiguredStream) *protocol.ConfiguredCatalog {
	catalog := &protocol.ConfiguredCatalog{Streams: streams}
	if k.connector.Spec.Lighter != nil {
		catalog.Lighter = &protocol.CatalogOptions{Connection: connection}
	}
	return catalog
}
