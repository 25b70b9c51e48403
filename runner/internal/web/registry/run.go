package registry

import (
	"context"
	"errors"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// run is how the scheduler runs every connection.
func (r *Registry) run(ctx context.Context, c *pipeline.Connection, options engine.Options) *engine.Result {
	e := r.newEngine(c.Confined)
	if c.Problem != nil {
		return e.Failed(c.Name, c.Problem)
	}
	if r.Dispatch != nil && !options.Repair {
		return r.Dispatch(ctx, e, c, options)
	}
	if err := c.CheckFitsCluster(); err != nil && r.Dispatch != nil {
		return e.Failed(c.Name, err)
	}
	if c.Confined {
		quiet := engine.WithLog(ctx, e.Masker, func(store.LogLine) {})
		if err := r.vetBoth(quiet, e, c); err != nil {
			return e.Failed(c.Name, err)
		}
	}
	if options.Repair {
		return r.repair(ctx, e, c, options)
	}
	return e.Run(ctx, c.Connection, options)
}

func (r *Registry) vetBoth(ctx context.Context, e *engine.Engine, c *pipeline.Connection) error {
	return errors.Join(r.vet(ctx, e, protocol.RoleSource, c.Source), r.vet(ctx, e, protocol.RoleDestination, c.Dest))
}
