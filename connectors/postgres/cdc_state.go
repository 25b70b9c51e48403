package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/protocol"
)

// A position is a place in the log, written as the server writes it. A
// transaction lies before it if its commit record starts before it.
type position pglogrepl.LSN

func (p position) String() string { return pglogrepl.LSN(p).String() }

func (p position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p *position) UnmarshalText(text []byte) error {
	lsn, err := pglogrepl.ParseLSN(string(text))
	*p = position(lsn)
	return err
}

// A logState is the shared part of a checkpoint.
type logState struct {
	Version int      `json:"version"`
	Slot    string   `json:"slot"`
	LSN     position `json:"lsn"`
	// Serial is the last value of [cdc.FieldLSN] that was given out.
	Serial position `json:"serial"`
	// History names the cluster and its timeline, outside which a position means nothing.
	History string `json:"history"`
	// Started is when the server started, and LastCommit the position of the last transaction that was read. Release 0.1.0 kept neither.
	Started    string   `json:"started,omitempty"`
	LastCommit position `json:"last_commit,omitempty"`
	// Tables are those that the run followed, or kept the changes of.
	Tables []uint32 `json:"tables"`
}

// A tableState says that the destination has all of a table's changes before
// LSN. It has its own position, since it may be left out of some runs.
type tableState struct {
	cdc.Progress
	LSN position `json:"lsn"`
	OID uint32   `json:"oid"`
	// History is a digest of the [logState.History] in which LSN was reached. Older states lack it.
	History string `json:"history,omitempty"`
	// Published changes if the table leaves the publication for a moment, or if what is published of it does.
	Published string `json:"published"`
	shape
	// LacksValues, beside Stale, says that a history may lack a large value of a current version.
	LacksValues bool `json:"lacks_values,omitempty"`
	// Filter is what release 0.1.0 had for the stream's where: a digest with no key.
	Filter string `json:"filter,omitempty"`
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (t *captured) loadState() error {
	err := t.LoadState()
	for _, name := range t.Request.Fill {
		_, isKnown := t.state.Columns[name] // it then has another name in the destination
		if t.state.Columns != nil && (isKnown || slices.Contains(t.Request.Returned, name)) {
			t.state.Columns[name] = ""
		}
	}
	return err
}

// Resume makes sure that the log still has every change that the saved state
// lacks. Only then does it change anything in the database.
func (c *capture) Resume(ctx context.Context) error {
	var saved logState
	if err := c.Global.Resume(&saved); err != nil {
		return err
	}
	history, err := c.timeline(ctx)
	if err != nil {
		return err
	}
	slot, err := c.awaitSlot(ctx, c.name)
	if err != nil {
		return err
	}
	pub, err := c.publication(ctx)
	if err != nil {
		return err
	}
	start, err := c.serverStart(ctx)
	if err != nil {
		return err
	}
	lost := c.lost(&saved, history, slot, pub)
	if lost == nil {
		restored, err := c.wasRestored(ctx, &saved, start, slot)
		if err != nil {
			return err
		}
		if restored {
			lost = c.Missing("the server has been restored since the last run")
		}
	}
	if err := c.limitWaiting(ctx, slot); err != nil {
		return err
	}
	if err := c.CheckEach(ctx, (*captured).loadState); err != nil {
		return err
	}
	if slices.ContainsFunc(c.Tables, (*captured).Follows) {
		if err := cmp.Or(cdc.CheckVersion(saved.Version, "run "+c.RefreshAll()), lost); err != nil {
			return err
		}
	} else if lost != nil {
		saved = logState{LSN: position(slot.confirmed)}
	}
	c.hasSlot = slot.usable && pub.exists
	c.state = logState{Version: cdc.Version, Slot: c.name, LSN: saved.LSN, History: history, Started: start.time, LastCommit: saved.LastCommit}
	c.Serial, c.resumedAt = uint64(saved.Serial), saved.LSN
	c.confirmed.Store(uint64(slot.confirmed))

	err = c.CheckEach(ctx, func(t *captured) error { return c.resumeTable(ctx, t, slot, pub) })
	if err != nil || len(c.Tables) == 0 {
		return err
	}
	c.waitForStopped(ctx, slot, pub)
	c.state.Tables = slices.Sorted(maps.Keys(c.waiting.at))
	for _, t := range c.Tables {
		c.state.Tables = append(c.state.Tables, t.oid)
		if t.Follows() {
			c.state.LSN = min(c.state.LSN, t.state.LSN)
		}
	}
	c.waitForReloaded(slot, pub)
	c.waitForLeftOut(saved.Tables, pub)
	if c.Options.Preview {
		return nil
	}
	if slot.exists && !c.hasSlot { // a slot cannot be read through a publication that is younger than it
		if err := c.dropSlot(ctx, c.name); err != nil {
			return err
		}
	}
	return c.publish(ctx, pub, saved.Tables)
}

// resumeTable fails unless the table can be read, and the log has all that it lacks.
func (c *capture) resumeTable(ctx context.Context, t *captured, slot slot, pub *publication) error {
	if t.Follows() {
		if why := c.gap(&t.state, t.relation, slot, pub); why != "" {
			return t.Missing("%s", why)
		}
		t.savedAt = t.state.LSN
	} else {
		t.sweeps = c.hasSlot && pub.entries[t.oid] != "" && t.Request.Dedup && !t.Request.Replace && !c.Options.Preview
	}
	return t.prepare(ctx, c.source)
}

// gap says why the log cannot give all changes to a relation since its state, or nothing if it can.
func (c *capture) gap(state *tableState, rel *relation, slot slot, pub *publication) string {
	behind := state.LSN < position(slot.confirmed)
	unpublished := state.Published != pub.entries[rel.oid]
	switch {
	case state.OID != rel.oid:
		return "it was dropped and created again, or another table took its name"
	case state.History != "" && state.History != digest(c.state.History):
		return "the server has failed over or been restored since it was last read"
	case behind && unpublished:
		return "it was taken out of publication " + c.name + ", by hand or because it had stopped or was left out of earlier runs"
	case behind:
		return "it had stopped or was left out of earlier runs, and the slot has moved on"
	case unpublished:
		return "publication " + c.name + " was changed, or the table was taken out of it"
	}
	return ""
}

// lost returns the failure if the log cannot be followed from the saved state.
func (c *capture) lost(saved *logState, history string, slot slot, pub *publication) error {
	switch {
	case saved.Slot != c.name:
		return protocol.CodeSystemChanged.Refusef("the saved state is for replication slot %s, which belongs to another connection, database or destination", saved.Slot).
			WithHint("if the destination has only moved, add --keep-state once. Otherwise take a new snapshot with %s", c.RefreshAll())
	case !slot.exists:
		return c.Missing("replication slot %s no longer exists", c.name)
	case !slot.usable:
		return c.Missing("the server has invalidated replication slot %s, as it does past max_slot_wal_keep_size", c.name)
	case saved.History != history || saved.LSN > position(slot.present):
		return c.Missing("the server has failed over or been restored since the last run")
	case saved.LSN < position(slot.confirmed):
		return c.Missing("replication slot %s has moved past the saved state: it was created anew or read by someone else, or the state is an old one", c.name)
	case !pub.exists:
		return c.Missing("publication %s no longer exists", c.name)
	}
	return nil
}
