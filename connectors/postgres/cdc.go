package postgres

import (
	"context"
	"sync/atomic"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/sdk"
)

// A capture is one read of the tables that follow the write-ahead log. It is the [cdc.Log] of its own Capture.
type capture struct {
	*source
	*cdc.Capture[*captured, position]
	// byOID has the tables that have not been stopped.
	byOID map[uint32]*captured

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
	// follower is nil while the slot is not being read.
	follower   *follower
	attachment attachment
}

func (s *source) captures() bool { return s.config.Replication == "cdc" }

// ReadGlobal implements [sdk.GlobalReader].
func (s *source) ReadGlobal(ctx context.Context, read *sdk.GlobalRead) (err error) {
	c := &capture{source: s, byOID: map[uint32]*captured{}}
	c.Capture = cdc.New(c, read, s.config.CheckpointRows)
	c.name, err = s.slotName(ctx, c.Options.Connection, c.Options.Destination)
	if err != nil {
		return classifyRead(err)
	}
	defer c.reportRetained(ctx)
	for _, stream := range read.Streams {
		t := c.newCaptured(stream)
		c.Tables = append(c.Tables, t)
		c.byOID[t.oid] = t
	}
	defer c.detach()
	if err := c.Run(ctx); err != nil {
		return classifyRead(err)
	}
	return classifyRead(c.freeLog(ctx))
}

// State says that all changes before c.state.LSN have been sent.
func (c *capture) State() (any, position) {
	for _, t := range c.Tables {
		if t.Follows() {
			t.state.LSN = max(t.state.LSN, c.state.LSN)
			t.state.History = digest(c.state.History)
			t.savedAt = t.state.LSN
		}
	}
	// While one table catches up, the others are further on, and the slot may soon be.
	shared := c.state
	shared.LSN = max(shared.LSN, c.resumedAt)
	shared.Serial = position(c.Serial)
	return &shared, c.state.LSN
}

// Floor makes [cdc.FieldLSN] the position of the snapshot, as for a change it is that of the commit.
func (c *capture) Floor() uint64 { return uint64(c.state.LSN) }
