package registry

import (
	"context"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/profile"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// These say what a run would do, and write nothing.

// Plan returns what the connection's next run would do.
func (r *Registry) Plan(ctx context.Context, c *pipeline.Connection) (p *engine.Preview, err error) {
	err = r.askAbout(ctx, c, func(ctx context.Context, e *engine.Engine) { p = e.Preview(ctx, c.Connection, engine.Options{}) })
	return p, err
}

// PlanNew checks a connection that is not saved yet, and returns what its first run would do.
func (r *Registry) PlanNew(ctx context.Context, v *View, d Draft, offer *Offer) (*engine.Preview, error) {
	if err := r.checkUnused(ctx, v, d.Name); err != nil {
		return nil, err
	}
	if err := r.complete(ctx, v, &d, &Draft{}, offer); err != nil {
		return nil, err
	}
	return r.Plan(ctx, d.connection(v))
}

// Questions returns the decisions that a run with these choices would still need.
func (r *Registry) Questions(ctx context.Context, c *Connection, choices state.Choices) (questions []state.Question, err error) {
	err = r.askAbout(ctx, c.Connection, func(ctx context.Context, e *engine.Engine) {
		questions = e.Questions(ctx, c.Connection.Connection, choices)
	})
	return questions, err
}

// FirstRows returns those of one of the connection's streams.
func (r *Registry) FirstRows(ctx context.Context, c *Connection, stream string) (*profile.Rows, error) {
	return r.firstRows(ctx, c.Connection, c.Streams, stream)
}

// FirstRowsOfEdit returns those of a stream under settings that are not saved yet. It
// refuses if they would show what the saved ones protect. saved may be nil.
func (r *Registry) FirstRowsOfEdit(ctx context.Context, v *View, d Draft, saved *Connection, stream string) (*profile.Rows, error) {
	if _, _, err := v.Ends(d.Source, d.Dest); err != nil {
		return nil, err
	}
	o := d.Options(stream)
	if err := o.check(stream); err != nil {
		return nil, err
	}
	if saved != nil && saved.Draft != nil {
		if exposed := o.exposes(saved.Draft.Options(stream)); exposed != "" {
			return nil, protocol.Configf("the saved settings hash or leave out %s", exposed).WithHint("to see it, save your change first")
		}
	}
	alone := plan.Selection{Rules: []plan.Rule{{Pattern: stream, Options: plan.Options{Select: o.Select, Hash: o.Hash}}}}
	return r.firstRows(ctx, d.connection(v), alone, stream)
}

func (r *Registry) firstRows(ctx context.Context, c *pipeline.Connection, streams plan.Selection, stream string) (rows *profile.Rows, err error) {
	if c.Problem != nil {
		return nil, c.Problem
	}
	err = r.ask(ctx, c.Confined, func(ctx context.Context, e *engine.Engine) error {
		source, err := r.load(ctx, e, c.Confined, protocol.RoleSource, c.Source)
		if err == nil {
			rows, err = profile.FirstRows(ctx, source, stream, profile.Options{Streams: streams, Masker: e.Masker})
		}
		return err
	})
	return rows, err
}
