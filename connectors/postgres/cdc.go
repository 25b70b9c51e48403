package postgres

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A capture is one read of the tables that follow the write-ahead log.
//
// It first sends the changes up to one position, and then copies, from a
// snapshot at that very position, what the log cannot give. So at its end all
// tables stand at the same point of the database's history.
type capture struct {
	*source
	read    *sdk.GlobalRead
	options protocol.CatalogOptions
	// tables are those that have not been stopped.
	tables []*captured
	byOID  map[uint32]*captured

	// name is that of both the slot and the publication.
	name  string
	state logState
	// resumedAt is the position in the checkpoint that the run started from.
	resumedAt position
	// confirmed is how far the destination is known to be. The slot never goes further.
	confirmed atomic.Uint64
	// waiting has the stopped and reloaded tables whose changes the slot keeps.
	waiting waitingTables
	// hasSlot says that the slot exists and can be read.
	hasSlot bool
}

func (s *source) captures() bool { return s.config.Replication == "cdc" }

// ReadGlobal implements [sdk.GlobalReader].
func (s *source) ReadGlobal(ctx context.Context, read *sdk.GlobalRead) error {
	c := &capture{source: s, read: read, options: read.Streams[0].Request.Options, byOID: map[uint32]*captured{}}
	return classifyRead(c.run(ctx))
}

func (c *capture) run(ctx context.Context) (err error) {
	if c.name, err = c.slotName(ctx, c.options.Connection, c.options.Destination); err != nil {
		return err
	}
	defer c.reportRetained(ctx)
	for _, stream := range c.read.Streams {
		t := c.newCaptured(stream)
		c.tables, c.byOID[t.oid] = append(c.tables, t), t
	}
	if err := c.resume(ctx); err != nil || len(c.tables) == 0 {
		return err
	}
	// The log may itself show that a table has to be copied.
	for again := true; again; again = slices.ContainsFunc(c.tables, func(t *captured) bool { return t.state.Stale }) {
		if err := c.round(ctx); err != nil {
			return err
		}
	}
	return nil
}

// round brings all tables to the server's present position.
func (c *capture) round(ctx context.Context) error {
	end, err := c.present(ctx)
	if err != nil {
		return err
	}
	if err := c.inspect(ctx); err != nil {
		return err
	}
	copies := false
	err = c.checkEach(ctx, func(t *captured) error {
		work, err := t.toCopy()
		copies = copies || err == nil && work.copies
		return err
	})
	if err != nil {
		return err
	}
	if !copies {
		if err := c.follow(ctx, end); err != nil {
			return err
		}
		for _, t := range c.tables {
			if work, err := t.toCopy(); err == nil && !work.copies { // or else the log has left work for the next round
				t.settle()
			}
		}
		return c.checkpoint()
	}
	defer func() { _, _ = c.conn.Exec(ctx, "ROLLBACK") }() // a lost connection shows in the next statement
	if end, err = c.beginSnapshot(ctx, end); err != nil {
		return err
	}
	if err := c.inspect(ctx); err != nil {
		return err
	}
	if err := c.follow(ctx, end); err != nil {
		return err
	}
	if err := c.checkpoint(); err != nil {
		return err
	}
	for _, t := range c.tables {
		if err := c.stopOn(ctx, t, c.copy(ctx, t)); err != nil {
			return fmt.Errorf("copy %s: %w", t.ID, err)
		}
	}
	return c.checkpoint()
}

// checkpoint says that all changes before c.state.LSN have been sent.
func (c *capture) checkpoint() error {
	if len(c.tables) == 0 {
		return nil
	}
	states := map[protocol.StreamID]any{}
	for _, t := range c.tables {
		if t.follows() {
			t.state.LSN = max(t.state.LSN, c.state.LSN)
			t.state.History = digest(c.state.History)
			states[t.ID] = &t.state
		}
	}
	// While one table catches up, the others are further on, and the slot may soon be.
	shared := c.state
	shared.LSN = max(shared.LSN, c.resumedAt)
	return c.read.Checkpoint(&shared, states)
}

// missing is the failure for changes to all tables that the log can no longer give.
func (c *capture) missing(format string, args ...any) error {
	return protocol.Configf("changes are missing: "+format, args...).
		WithHint("nothing was skipped or reloaded. Take a new snapshot of every table with %s, or add --refresh --keep-history to this command", c.refreshAll())
}

func (c *capture) refreshAll() string {
	return "`runner refresh " + c.options.Connection + " --keep-history`"
}

// missing is the failure for changes to one table that the log can no longer give.
func (t *captured) missing(format string, args ...any) error {
	return protocol.Configf("changes to %s are missing: %s", t.ID, fmt.Sprintf(format, args...)).
		WithHint("its data stays as it is. To take a new snapshot of it, %s", t.reloadHint())
}

func (t *captured) reloadHint() string {
	return fmt.Sprintf("add %s to this command, or run `runner refresh %s %s --keep-history`",
		protocol.ReloadFlags(t.ID), t.request.Options.Connection, protocol.StreamFlag("--stream", t.ID))
}
