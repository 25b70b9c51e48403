package sdk

import (
	"context"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// An Evolver is a [Writer] that can follow a schema which widens during a load. Its connector lists [protocol.FeatureEvolve].
type Evolver interface {
	// Evolve is called when t.Columns has gained columns at its end, or wider types. The
	// stream's uncommitted records stay, and so do those of the other streams.
	Evolve(ctx context.Context, t *Target) error
}

func (c *committer) evolve(ctx context.Context, e *protocol.Evolution) error {
	p, err := c.stream(e.Stream)
	if err != nil || p.phase != phaseOpen {
		return err
	}
	evolver, ok := c.writer.(Evolver)
	if !ok {
		return fmt.Errorf("the spec has the feature %q, but %T does not implement sdk.Evolver", protocol.FeatureEvolve, c.writer)
	}
	if p.checkpoint != nil {
		p.checkpoint.LoadRecord = e.LoadRecord
	}
	p.widen(e)
	return evolver.Evolve(ctx, p.Target)
}

// widen keeps each column in its place.
func (t *Target) widen(e *protocol.Evolution) {
	columns := slices.Clone(t.Columns)
	for _, c := range protocol.Columns(e.JSONSchema) {
		if i, declared := t.position([]byte(c.Name)); declared {
			columns[i] = c
		} else {
			columns = append(columns, c)
		}
	}
	t.Schema, t.Columns, t.positions = e.JSONSchema, columns, nil
}
