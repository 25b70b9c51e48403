// Package sdk is what a connector author imports.
//
// A connector is a config struct and a function that opens a [Source] or a
// [Destination] with it. The SDK does the rest: flags, the spec, defaults,
// validation, framing, state, counts, stream status, signals, and turning
// errors and panics into traces. The result speaks Airbyte's protocol, so it
// also runs under Airbyte.
//
// Start at [NewSource] or [NewDestination], and end with [Main].
//
// # Config
//
// The struct yields the spec. A field takes its name from its json tag, and
// may have these tags:
//
//	doc:"Help text."   title:"Label"   example:"db.internal"   group:"tls"
//	required:"true"    default:"5432"  enum:"csv,jsonl"        min:"1" max:"65535"
//	secret:"true"      masked in logs and encrypted in the store
//	path:"read"        a local path that a container needs; see [protocol.PathAccess]
//	multiline:"true"   hidden:"true"   hints for forms
//
// A config with a method Validate() error is checked by it too.
//
// # Errors
//
// Return a [protocol.Failure] to say whether a retry can help and what the user
// should do. Any other error is a system error, which the runner retries.
package sdk

import (
	"context"
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
)

// Info describes a connector.
type Info struct {
	// Name is like "source-postgres".
	Name string
	// Title and Description head the config form.
	Title, Description string
	DocumentationURL   string
	// Modes are those that a destination's [Writer] carries out; only append if empty.
	// Overwrite needs [Target.Replace], as a reload does in any mode, and append_dedup [Target.Dedup].
	Modes []protocol.DestinationMode
	// Features adds to those that follow from the interfaces it implements. If open
	// is declared to return an interface, list here the features of those which that hides.
	// A destination that lists [protocol.FeatureRows] must read records with the methods of [Record], such as [Record.Value].
	Features []protocol.Feature
	// ConfigSchema, if set, is the spec's schema in place of the config struct's,
	// for a connector whose settings are known only at run time.
	ConfigSchema json.RawMessage
	// SpecErr says why such a connector has no schema. The spec command fails with it.
	SpecErr error
}

// A Checker tests more than opening does. Like opening, it must write nothing.
type Checker interface {
	Check(ctx context.Context) error
}

// An Identifier says which system it is connected to. Without it the runner
// has to treat any edit of the config as a move to another system.
type Identifier interface {
	Identity(ctx context.Context) (protocol.Identity, error)
}

// A Successor is a source with an [Identifier] whose system can take another's place, as a replica does in a failover.
type Successor interface {
	// Predecessors returns each [protocol.Identity.Instance] whose states the source can go on from.
	Predecessors(ctx context.Context) ([]string, error)
}

// An Overlapper is a source that says which places it reads, so that the runner
// can keep a connection from writing to them.
type Overlapper interface {
	// Overlaps returns those of the places that a read of the streams would touch,
	// now or once they are written. The streams may lack their schemas.
	Overlaps(ctx context.Context, streams []protocol.ConfiguredStream, places []protocol.Place) ([]protocol.Overlap, error)
}

// A Connector is a source or a destination, ready for [Main].
type Connector struct {
	info Info
	role protocol.Role
	// schema is built on first use, so that a binary with many connectors starts quickly.
	schema func() json.RawMessage
	open   func(ctx context.Context, config json.RawMessage) (any, error)
}

// NewSource returns the source that open makes from a valid config. S may also
// be a [Checker], [Identifier], [Successor], [Querier], [GlobalReader], [Releaser], [Overlapper], [Splitter] or [io.Closer].
func NewSource[C any, S Source](info Info, open func(context.Context, C) (S, error)) *Connector {
	info.Features = append(slices.Clip(info.Features), protocol.FeatureRows)
	return newConnector(info, protocol.RoleSource, open)
}

// NewDestination returns the destination that open makes from a valid config. D
// may also be a [Checker], [Identifier], [CheckpointKeeper], [Inspector], [Stager], [Reader], [Execer] or [io.Closer].
func NewDestination[C any, D Destination](info Info, open func(context.Context, C) (D, error)) *Connector {
	if len(info.Modes) == 0 {
		info.Modes = []protocol.DestinationMode{protocol.Append}
	}
	return newConnector(info, protocol.RoleDestination, open)
}

func newConnector[C, T any](info Info, role protocol.Role, open func(context.Context, C) (T, error)) *Connector {
	info.Features = append([]protocol.Feature{protocol.FeatureSession, protocol.FeatureStreamStatus}, info.Features...)
	c := &Connector{info: info, role: role}
	c.advertise(reflect.TypeFor[T]())
	c.schema = sync.OnceValue(func() json.RawMessage { return configSchema(info, reflect.TypeFor[C]()) })
	c.open = func(ctx context.Context, raw json.RawMessage) (any, error) {
		config, err := parseConfig[C](c.schema(), raw)
		if err != nil {
			return nil, err
		}
		value, err := open(ctx, config)
		if err != nil {
			return nil, err
		}
		opened := withAllMethods(value)
		if err := c.checkOpened(opened); err != nil {
			if closer, ok := opened.(io.Closer); ok {
				_ = closer.Close() // it has done nothing yet
			}
			return nil, err
		}
		return opened, nil
	}
	return c
}

func parseConfig[C any](schema, raw json.RawMessage) (config C, err error) {
	compiled, err := configspec.Compile(schema)
	if err != nil {
		return config, err
	}
	if raw, err = compiled.Apply(raw); err != nil {
		return config, err
	}
	if err = json.Unmarshal(raw, &config); err == nil {
		if v, ok := any(&config).(interface{ Validate() error }); ok {
			err = v.Validate()
		}
	}
	if err != nil {
		failure := protocol.AsFailure(err)
		failure.Kind = protocol.ConfigError
		return config, failure
	}
	return config, nil
}

// Name returns the connector's name.
func (c *Connector) Name() string { return c.info.Name }

// Spec returns what the spec command prints.
func (c *Connector) Spec() *protocol.Spec {
	return &protocol.Spec{
		ConnectionSpecification: c.schema(),
		DocumentationURL:        c.info.DocumentationURL,
		DestinationModes:        c.info.Modes,
		Lighter: &protocol.SpecExtension{
			Version: protocol.ExtensionVersion, Name: c.info.Name, Role: c.role, Features: c.info.Features,
		},
	}
}

func (c *Connector) has(f protocol.Feature) bool { return slices.Contains(c.info.Features, f) }
