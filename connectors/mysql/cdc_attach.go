package mysql

import (
	"context"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/protocol"
)

var _ cdc.Attachable = (*capture)(nil)

// silenceLimit is how long the server may take to answer before the network counts as broken.
const silenceLimit = time.Minute

// Advance implements [cdc.Attachable].
func (c *capture) Advance(ctx context.Context, budget time.Duration) (step cdc.Step, err error) {
	asked, before := time.Now(), c.reached
	limited, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	end, err := c.Present(limited)
	switch order := end.Compare(before); {
	case err != nil:
		return step, err
	case order < 0:
		return step, c.Missing("%s", errRestored)
	case order == 0:
		return cdc.Step{AsOf: asked}, nil
	}
	if c.follower == nil {
		if err := c.attach(ctx, c.Tables); err != nil {
			return step, err
		}
	}
	f, deadline := c.follower, time.Now().Add(budget)
	if err := f.read(end, func() bool { return f.altered != "" || time.Now().After(deadline) }); err != nil {
		return step, err
	}
	f.notePosition()
	step = cdc.Step{AsOf: asked, Moved: c.reached != before, Behind: c.reached.Compare(end) < 0, Changed: f.altered}
	if committed := f.reader.Committed(); step.Behind && committed.Before(asked) { // the log has only the server's clock
		step.AsOf = committed
	}
	return step, nil
}

// Review implements [cdc.Attachable]. It finds what the log does not show, such as a grant that was revoked.
func (c *capture) Review(ctx context.Context) (review cdc.Review, err error) {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	relations, err := c.relations(ctx)
	if err != nil {
		return review, err
	}
	present := map[protocol.StreamID]*relation{}
	for _, rel := range relations {
		present[rel.ID] = rel
		if c.discovered[rel.ID] == nil {
			review.Streams = append(review.Streams, rel.ID)
		}
	}
	for _, t := range c.Tables {
		if now := present[t.ID]; now == nil || !now.hasColumnsOf(t.relation) {
			review.Changed = "table " + t.ID.String() + " was altered"
		}
	}
	return review, nil
}
