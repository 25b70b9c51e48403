package registry

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// ask runs work that starts connectors for a user who waits, and masks its error.
func (r *Registry) ask(ctx context.Context, confined bool, work func(context.Context, *engine.Engine) error) error {
	select {
	case r.questions <- struct{}{}:
		defer func() { <-r.questions }()
	case <-ctx.Done():
		return ctx.Err()
	}
	e := r.newEngine(confined)
	var warning atomic.Value // the runner's last, which may be the cause, as for localhost in a container
	err := work(engine.WithLog(ctx, e.Masker, func(line store.LogLine) {
		if line.From == "runner" && line.Level == zerolog.LevelWarnValue {
			warning.Store(line.Message)
		}
	}), e)
	_, invalid := errors.AsType[*Invalid](err)
	if err == nil || invalid || errors.Is(err, store.ErrBusy) {
		return err
	}
	p := engine.Describe(err, e.Masker)
	failure := &protocol.Failure{Kind: p.Kind, Message: p.Message, Hint: p.Hint}
	if text, ok := warning.Load().(string); ok {
		failure.Hint = strings.TrimPrefix(failure.Hint+"; "+text, "; ")
	}
	if _, ok := errors.AsType[*connector.Error](err); ok {
		return &ConnectorError{failure}
	}
	return failure
}

// askAbout is ask for work on both ends of a connection, once the sandbox has let them pass.
func (r *Registry) askAbout(ctx context.Context, c *pipeline.Connection, work func(context.Context, *engine.Engine)) error {
	if c.Problem != nil {
		return c.Problem
	}
	return r.ask(ctx, c.Confined, func(ctx context.Context, e *engine.Engine) error {
		if c.Confined {
			if err := r.vetBoth(ctx, e, c); err != nil {
				return err
			}
		}
		work(ctx, e)
		return nil
	})
}

// A ConnectorError is a connector's own failure, with its secrets masked.
type ConnectorError struct{ *protocol.Failure }

func (e *ConnectorError) Unwrap() error { return e.Failure }

// Inspect returns a connector's spec, pulling its image if need be.
func (r *Registry) Inspect(ctx context.Context, role protocol.Role, use launch.Ref) (c *connector.Connector, err error) {
	err = r.ask(ctx, true, func(ctx context.Context, e *engine.Engine) (err error) {
		c, err = inspect(ctx, e, role, use)
		return err
	})
	return c, err
}

func inspect(ctx context.Context, e *engine.Engine, role protocol.Role, use launch.Ref) (*connector.Connector, error) {
	if role != protocol.RoleSource && role != protocol.RoleDestination {
		return nil, protocol.Configf(`"role" must be source or destination`)
	}
	if use.Target == "" {
		return nil, protocol.Configf(`"use" must name a connector`).WithHint("write builtin:NAME, an image, or singer:IMAGE")
	}
	return e.Runtime().Inspect(ctx, role, connector.Endpoint{Ref: use})
}

// Discover returns a saved source's streams.
func (r *Registry) Discover(ctx context.Context, source *Endpoint) (catalog *protocol.Catalog, err error) {
	err = r.ask(ctx, true, func(ctx context.Context, e *engine.Engine) error {
		c, err := r.load(ctx, e, true, protocol.RoleSource, source.whole)
		if err != nil {
			return err
		}
		client := c.Client(connector.Options{})
		defer client.Close()
		catalog, err = client.Discover(ctx, nil)
		return err
	})
	return catalog, err
}

// load is [connector.Runtime.Load], once the sandbox has let a confined endpoint pass.
func (r *Registry) load(ctx context.Context, e *engine.Engine, confined bool, role protocol.Role, end connector.Endpoint) (*connector.Connector, error) {
	if confined {
		if err := r.vet(ctx, e, role, end); err != nil {
			return nil, err
		}
	}
	return e.Runtime().Load(ctx, role, end)
}

func (r *Registry) vet(ctx context.Context, e *engine.Engine, role protocol.Role, end connector.Endpoint) error {
	c, err := inspect(ctx, e, role, end.Ref)
	if err != nil {
		return err
	}
	return r.Sandbox.Check(c, end.Config.Coerced(c.Schema))
}
