package postgres

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/protocol"
)

// maxQueued is the most bytes of changes that wait for a lookup.
const maxQueued = 1 << 20

// A change is one record to be.
type change struct {
	stamp cdc.Stamp
	// row has a value for each place. absent has the places of those that the log left out as unchanged.
	row    [][]byte
	absent []int
	// at is the position of the change itself, which orders those of one row.
	at position
	// replaced has the places of the absent values in whose stead the table has others.
	replaced []int
	// asks says that the server has to complete the row, or test it against the filter.
	asks bool
	kind changeKind
	// moved is [protocol.RecordMeta.Moved].
	moved bool
}

type changeKind uint8

const (
	added changeKind = iota
	// updated is a row whose key stays. If it does not meet the filter, it is deleted.
	updated
	removed
	// former is the old row of an update. It is only tested against the filter.
	former
)

// change turns the current message into records.
func (f *follower) change(ctx context.Context, t *captured, isUpdate bool) error {
	m, l := &f.message, t.layout
	switch {
	case l == nil:
		return errDamaged
	case !l.keyed && (isUpdate || m.hasOld):
		return f.StopOn(ctx, t, t.Missing("the log has changes from when the table had another key or replica identity"))
	}
	f.Count(ctx)
	if m.hasOld {
		if err := l.spread(l.old, &m.old); err != nil {
			return err
		}
	}
	next := change{at: f.messageAt, row: l.new, kind: added, asks: t.evaluates}
	if m.hasNew {
		if err := l.spread(l.new, &m.new); err != nil {
			return err
		}
		for _, i := range m.new.unchanged {
			switch place := l.places[i]; {
			case place < 0:
			case m.hasOld && l.old[place] != nil:
				l.new[place] = l.old[place]
			case t.evaluates || t.IsSelected(place) || place >= len(t.Columns):
				next.absent = append(next.absent, place)
			}
		}
	}
	// A filter that reads the clock, or was edited, may have let in a row that it now keeps out.
	// So an upsert deletes by key whatever the old row was.
	judgesOld := m.wholeOld && t.evaluates && !t.Request.Dedup && !t.family[0].partitioned()
	var err error
	switch {
	case m.hasOld && (!m.hasNew || t.ChangesKey(l.old, l.new)):
		if t.evaluates && !judgesOld {
			t.KeepKey(l.old)
		}
		old := change{row: l.old, kind: removed, asks: judgesOld}
		if next.absent != nil && t.Request.Versions && t.Follows() && !t.evaluates {
			old.absent, old.moved, next.moved = next.absent, true, true
		}
		err = f.submit(ctx, t, old)
	case isUpdate:
		next.kind = updated
		if judgesOld {
			err = f.submit(ctx, t, change{row: l.old, kind: former, asks: true})
		}
	}
	// Before a copy only deletes matter, and an update that leaves the filter is one.
	if err != nil || !m.hasNew || !t.Follows() && (next.kind != updated || t.Request.Where == "") {
		return err
	}
	// No later copy is due for a row that has moved to a part of the table which an unfinished one has passed.
	if next.absent != nil && t.Request.Versions && t.Follows() && (t.evaluates || next.moved && t.state.At != nil) {
		t.noteLackingValues()
	}
	keeps := next.moved || next.kind == updated && t.Request.Dedup && t.Merges
	next.asks = next.asks || next.absent != nil && !keeps
	return f.submit(ctx, t, next)
}

// submit sends a change, or queues it if it or an earlier one of its table needs a lookup.
func (f *follower) submit(ctx context.Context, t *captured, c change) error {
	if t.Stopped { // it was stopped between the two halves of an update
		return nil
	}
	if c.kind == added || c.kind == removed {
		t.NoteKey(uint64(f.commit), c.row, c.kind == removed)
	}
	c.stamp = f.stamp()
	if !c.asks && len(t.queue) == 0 {
		return t.send(&c)
	}
	if f.queued == 0 {
		f.queuedSince = f.commit
	}
	c.row = slices.Clone(c.row)
	for i, value := range c.row {
		c.row[i] = bytes.Clone(value)
		f.queued += len(value) + 32
	}
	if c.absent != nil && (f.xids == nil || f.xids[len(f.xids)-1] != f.xid) {
		f.xids = append(f.xids, f.xid)
	}
	t.queue = append(t.queue, c)
	f.queued += 128
	if f.queued < maxQueued {
		return nil
	}
	return f.flush(ctx)
}

// send emits a change as the log has it.
func (t *captured) send(c *change) error {
	data, meta := t.layout.encoder.Encode(t.WithStamp(t.Pick(c.row), c.stamp, c.kind == removed))
	unchanged, unknown := t.layout.carryOn(c.absent...)
	if c.kind != removed {
		meta = cdc.FlagUnknown(meta, slices.Concat(t.layout.unknownFields, unknown))
	}
	if unchanged != nil {
		meta = cmp.Or(meta, &protocol.RecordMeta{})
		meta.Unchanged, meta.Moved = unchanged, c.moved
	}
	return t.Out.RawWithMeta(data, meta)
}
