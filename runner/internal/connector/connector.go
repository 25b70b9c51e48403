// Package connector is the runner's side of one connector: it fetches the spec,
// checks the config, and runs commands, whatever the launcher.
//
// A connector with [protocol.FeatureSession] serves all commands of a [Client]
// from one process. Any other is started once for each command.
package connector

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte/cdk"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/secret"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// An Endpoint is a connector with the user's settings for it.
type Endpoint struct {
	Ref    launch.Ref    `json:"use"`
	Config *config.Value `json:"-"`
	// Dir is where relative paths start; empty is the working directory.
	Dir     string         `json:"-"`
	Network string         `json:"network,omitempty"`
	Mounts  []launch.Mount `json:"mounts,omitempty"`
	Memory  int64          `json:"memory,omitempty"`
	// SupportsRefreshes says that the registry lists its image as replacing data by generation.
	SupportsRefreshes bool `json:"supports_refreshes,omitempty"`
	// Placement counts only on Kubernetes.
	Placement launch.Placement `json:"kubernetes,omitzero"`

	// spec is the one that [Runtime.CheckConfig] got from the program with that digest.
	spec       *protocol.Spec
	specDigest string
}

type plainEndpoint Endpoint

type storedEndpoint struct {
	*plainEndpoint
	Config json.RawMessage `json:"config"`
}

// MarshalJSON writes the config too, secrets included.
func (e Endpoint) MarshalJSON() ([]byte, error) {
	return protocol.Marshal(storedEndpoint{(*plainEndpoint)(&e), e.Config.JSON()})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (e *Endpoint) UnmarshalJSON(b []byte) error {
	stored := storedEndpoint{plainEndpoint: (*plainEndpoint)(e)}
	err := json.Unmarshal(b, &stored)
	e.Config = config.FromJSON("the saved config", stored.Config)
	return err
}

// A Cache is the part of a [store.Store] that connectors need.
type Cache interface {
	Secret(ctx context.Context, key string) ([]byte, error)
	SaveSecret(ctx context.Context, key string, value []byte) error
	Spec(ctx context.Context, digest string) (*protocol.Spec, error)
	SaveSpec(ctx context.Context, digest string, spec *protocol.Spec) error
}

// A Runtime is what connectors are run with.
type Runtime struct {
	Launcher launch.Launcher
	Cache    Cache
	// Masker learns every secret before a connector can print it.
	Masker *secret.Masker
	// Grace is how long a connector has to end after SIGTERM; 0 is [DefaultGrace].
	Grace time.Duration
}

// Defaults of a [Runtime] and a [Client].
const (
	DefaultGrace = 10 * time.Second
	// DefaultPatience is how long a command other than read and write may take.
	DefaultPatience = 30 * time.Minute
)

// A Connector is one whose spec is known.
type Connector struct {
	Spec   *protocol.Spec
	Schema *configspec.Schema
	// Role is empty if the command does not say and the spec does not show.
	Role protocol.Role
	// Endpoint does not depend on the working directory or the environment.
	Endpoint Endpoint
	// Warnings are about the config.
	Warnings []string

	runtime  *Runtime
	digest   string
	isolated bool
	remote   bool
	settings *settings
	mounts   []launch.Mount
	loopback bool
	// notices holds those that its starts have given.
	notices *sync.Map
}

// Inspect fetches the connector's spec and does not look at its config. role may be empty.
func (rt *Runtime) Inspect(ctx context.Context, role protocol.Role, e Endpoint) (*Connector, error) {
	c := &Connector{Role: role, Endpoint: e, runtime: rt, notices: &sync.Map{}}
	if err := c.Endpoint.ResolveExecutable(); err != nil {
		return nil, err
	}
	info, err := rt.Launcher.Inspect(ctx, c.Endpoint.Ref)
	if err != nil {
		return nil, err
	}
	if info.Singer != "" {
		c.Endpoint.Ref.Singer = true
	}
	c.isolated, c.remote, c.digest, c.Spec = info.Isolated, info.Remote, info.Digest, info.Spec
	if c.Spec == nil && e.specDigest == info.Digest {
		c.Spec = e.spec
	}
	if c.Spec == nil {
		if c.Spec, err = c.fetchSpec(ctx, info.Digest); err != nil {
			return nil, err
		}
	}
	if c.Spec.Lighter != nil && c.Spec.Lighter.Version > protocol.ExtensionVersion {
		return nil, protocol.CodeNewerFormat.Refusef("%s was built for a newer Lighter", e.Ref).WithHint("upgrade the runner")
	}
	if c.Schema, err = configspec.Compile(c.Spec.ConnectionSpecification); err != nil {
		return nil, c.errorf(protocol.ConfigError, "its spec holds no usable JSON Schema: %v", err)
	}
	return c, c.checkRole()
}

// Load is [Runtime.Inspect], and then checks the config against the spec.
func (rt *Runtime) Load(ctx context.Context, role protocol.Role, e Endpoint) (*Connector, error) {
	c, err := rt.Inspect(ctx, role, e)
	if err != nil {
		return nil, err
	}
	c.mask(e.Config.Coerced(c.Schema))
	if _, c.Warnings, err = e.Config.Check(c.Schema, c.Capabilities().StrictConfig); err != nil {
		hint := fmt.Sprintf("`runner spec %s` prints a commented config to start from", e.Ref)
		return nil, &protocol.Failure{Kind: protocol.ConfigError, Message: e.Ref.String(), Hint: hint, Err: err}
	}
	c.heedManifest(e.Config)
	written, err := c.resolvePaths(ctx, e.Config.Coerced(c.Schema))
	if err != nil {
		return nil, err
	}
	c.Endpoint.Config = config.FromJSON("the config of "+e.Ref.String(), written)
	filled, _, err := c.Endpoint.Config.Check(c.Schema, false)
	if err != nil {
		return nil, err
	}
	c.loopback = namesLoopback(written) || c.Capabilities().RealDefaults && namesLoopback(filled)
	c.settings = newSettings(c, written, filled)
	return c, nil
}

// heedManifest lets a manifest inside the config say which keys are known and which are secret. The connector checks the rest.
func (c *Connector) heedManifest(written *config.Value) {
	text := cdk.ManifestSchema(written.JSON())
	if text == nil {
		return
	}
	schema, err := configspec.Compile(text)
	if err != nil {
		return
	}
	for _, s := range schema.Secrets(written.JSON()) {
		c.runtime.Masker.Add(s.Value)
	}
	_, c.Warnings, _ = written.Check(schema, false)
}

// CheckConfig returns the mistakes in an endpoint as it is written. A connector
// that cannot be started just now is no such mistake, and is left to the run.
// The endpoint keeps the spec, so that its connector is not started for that again.
func (rt *Runtime) CheckConfig(ctx context.Context, role protocol.Role, e *Endpoint) error {
	c, err := rt.Inspect(ctx, role, *e)
	if err == nil {
		e.spec, e.specDigest = c.Spec, c.digest
		_, _, err = e.Config.Check(c.Schema, c.Capabilities().StrictConfig)
	} else if c == nil && e.Ref.Kind != launch.Builtin {
		return nil
	}
	return err
}

// String is like "source builtin:source-postgres".
func (c *Connector) String() string {
	return strings.TrimSpace(string(c.Role) + " " + c.Endpoint.Ref.String())
}

func (c *Connector) fetchSpec(ctx context.Context, digest string) (*protocol.Spec, error) {
	if digest != "" {
		if spec, err := c.runtime.Cache.Spec(ctx, digest); !errors.Is(err, store.ErrNotFound) {
			return spec, err
		}
	}
	client := c.Client(Options{})
	defer client.Close()
	answer, err := client.ask(ctx, protocol.Request{Command: protocol.CommandSpec}, protocol.TypeSpec)
	if err != nil {
		return nil, err
	}
	if digest != "" {
		err = c.runtime.Cache.SaveSpec(ctx, digest, answer.message.Spec)
	}
	return answer.message.Spec, err
}

// checkRole catches a source and a destination that were swapped, where the spec shows it.
func (c *Connector) checkRole() error {
	if c.Spec.Lighter == nil || c.Spec.Lighter.Role == "" {
		return nil
	}
	actual := c.Spec.Lighter.Role
	if c.Role != "" && c.Role != actual {
		return protocol.Configf("%s is a %s, but is used as a %s", c.Endpoint.Ref, actual, c.Role).
			WithHint("see the connectors with `runner connector list`")
	}
	c.Role = actual
	return nil
}

func (c *Connector) mask(config json.RawMessage) {
	for _, s := range c.Schema.Secrets(config) {
		c.runtime.Masker.Add(s.Value)
	}
}

func (c *Connector) isNews(notice string) bool {
	_, given := c.notices.LoadOrStore(notice, true)
	return !given
}

// FromField is the log field that tells a connector's lines from the runner's.
const FromField = "from"

func (c *Connector) logger(ctx context.Context) zerolog.Logger {
	return zerolog.Ctx(ctx).With().Str(FromField, string(cmp.Or(c.Role, "connector"))).Logger()
}

// An Error is a failure of a connector, as opposed to a mistake that the runner
// found in what the user gave it.
type Error struct {
	// Who is like "source builtin:source-postgres".
	Who  string
	Role protocol.Role
	// Stream is set if only one stream failed.
	Stream protocol.StreamID
	*protocol.Failure
}

func (e *Error) Error() string {
	if e.Stream.Name != "" {
		return fmt.Sprintf("%s: stream %s: %v", e.Who, e.Stream, e.Failure)
	}
	return fmt.Sprintf("%s: %v", e.Who, e.Failure)
}

func (e *Error) Unwrap() error { return e.Failure }

// Fail returns f as a failure of this connector.
func (c *Connector) Fail(f *protocol.Failure) *Error {
	return &Error{Who: c.String(), Role: c.Role, Failure: f}
}

func (c *Connector) errorf(kind protocol.FailureKind, format string, args ...any) *Error {
	return c.Fail(&protocol.Failure{Kind: kind, Message: fmt.Sprintf(format, args...)})
}
