package postgres

import (
	"context"
	"encoding/json"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// maxWaitingWAL is the most log, in bytes, that the slot keeps for a table that has stopped.
const maxWaitingWAL = 1 << 30

// waitingTables may have to catch up from the log: they have stopped, or their reload may fail.
type waitingTables struct {
	// at has the position of each, by its oid.
	at map[uint32]position
	// oldest is the earliest position for which the slot waits.
	oldest position
}

// ownTrouble reports whether an error that arose with one table will last, and leaves the session sound.
func ownTrouble(err error) bool {
	kind := protocol.AsFailure(classifyRead(err)).Kind
	return kind == protocol.ConfigError || kind == protocol.SystemError && sqlState(err) != ""
}

// Isolate takes a table that has trouble of its own out of the read.
func (c *capture) Isolate(ctx context.Context, t *captured, err error) *protocol.Failure {
	if c.conn.IsClosed() || !ownTrouble(err) {
		return nil
	}
	if c.conn.PgConn().TxStatus() == 'E' {
		if _, err := c.conn.Exec(ctx, "ROLLBACK TO "+snapshotSavepoint); err != nil {
			return nil
		}
	}
	delete(c.byOID, t.oid)
	if t.savedAt != 0 {
		c.waitFor(ctx, t.ID, t.oid, t.savedAt)
	}
	return protocol.AsFailure(classifyRead(err))
}

// limitWaiting works out how far back the slot may wait. It stays well within
// max_slot_wal_keep_size, past which the server would drop the changes of all tables.
func (c *capture) limitWaiting(ctx context.Context, slot slot) error {
	var allowed int64
	err := c.conn.QueryRow(ctx, "SELECT setting::int8 * 1024 * 1024 FROM pg_catalog.pg_settings WHERE name = 'max_slot_wal_keep_size'").Scan(&allowed)
	limit := position(maxWaitingWAL)
	if allowed >= 0 {
		limit = min(limit, position(allowed/4))
	}
	present := position(slot.present)
	c.waiting = waitingTables{at: map[uint32]position{}, oldest: present - min(present, limit)}
	return err
}

// waitFor keeps a stopped table's changes in the slot, unless that would keep too much.
func (c *capture) waitFor(ctx context.Context, id protocol.StreamID, oid uint32, at position) {
	if at < c.waiting.oldest && at < c.resumedAt && !c.Global.IsPostponed(id) {
		sdk.Warnf(ctx, "stream %s has been stopped for so long that the slot no longer keeps its changes. Once it is mended, it will need %s", id, protocol.ReloadFlags(id))
		return
	}
	c.waiting.at[oid] = at
}

// waitForStopped keeps the changes of the tables that had failed before this read.
func (c *capture) waitForStopped(ctx context.Context, slot slot, pub *publication) {
	for id, raw := range c.Global.Stopped {
		var state tableState
		rel := c.offered[id]
		if rel == nil || json.Unmarshal(raw, &state) != nil || state.Cursor != cdc.FieldLSN {
			continue
		}
		if c.gap(&state, rel, slot, pub) == "" {
			c.waitFor(ctx, id, rel.oid, state.LSN)
		}
	}
}

// waitForReloaded keeps the slot where it is while a published table is reloaded. If the
// reload fails, the table goes on from its old state, which this read is not given.
func (c *capture) waitForReloaded(slot slot, pub *publication) {
	at := position(slot.confirmed)
	for _, t := range c.Tables {
		if t.Request.Replace && c.hasSlot && pub.entries[t.oid] != "" && at >= c.waiting.oldest {
			c.waiting.at[t.oid] = at
		}
	}
}
