package postgres

import (
	"context"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
)

// This file lets the slot advance, so that the server can drop its log.

// Confirm lets the slot advance to a checkpoint, but not past a table that it waits for.
func (c *capture) Confirm(at position) {
	if c.Options.Preview {
		return
	}
	for _, waiting := range c.waiting.at {
		at = min(at, waiting)
	}
	c.confirmed.Store(max(c.confirmed.Load(), uint64(at)))
}

// confirmStart lets the slot advance to the earliest position that any table started the run with.
func (c *capture) confirmStart() {
	at := c.resumedAt
	for _, t := range c.Tables {
		if t.savedAt != 0 {
			at = min(at, t.savedAt)
		}
	}
	c.Confirm(at)
}

// waitForLeftOut lets a table that the last run had miss this one, and still catch up in the next.
// A read that follows has no end, so it waits for none.
func (c *capture) waitForLeftOut(last []uint32, pub *publication) {
	for _, oid := range last {
		if c.Options.Follow == nil && pub.entries[oid] != "" && !slices.Contains(c.state.Tables, oid) {
			c.waiting.at[oid] = c.resumedAt
		}
	}
}

// freeLog ends a read with the slot at its last checkpoint, if the destination confirms that in time.
//
// The server keeps the log from a list of running transactions on. It picks one list at a time, and the next only
// once that is confirmed, which leaves it far behind after a long catch-up. One more round then reads up to a new list.
func (c *capture) freeLog(ctx context.Context) error {
	if c.follower == nil {
		return nil
	}
	c.confirmStart() // a table may have stopped that the slot no longer waits for
	isConfirmed := c.AwaitConfirmed(ctx)
	slot, err := c.awaitAdvance(ctx)
	if err != nil {
		return err
	}
	keptInVain := slot.retained - int64(slot.present-slot.confirmed)
	if !isConfirmed || keptInVain <= restartEvery || len(c.waiting.at) > 0 || c.Options.Follow != nil || c.Options.Preview {
		return nil
	}
	c.listRunning(ctx)
	if err := c.CatchUp(ctx); err != nil {
		return err
	}
	c.AwaitConfirmed(ctx)
	_, err = c.awaitAdvance(ctx)
	return err
}

// awaitAdvance returns the slot once the server has heard what is confirmed, or cannot hear it any more.
func (c *capture) awaitAdvance(ctx context.Context) (v slot, err error) {
	if c.follower != nil {
		c.follower.session.reportNow()
	}
	_, err = cdc.Poll(ctx, slotPatience, func() (bool, error) {
		v, err = c.slot(ctx, c.name)
		return uint64(v.confirmed) >= c.confirmed.Load() || !v.active, err
	})
	return v, err
}
