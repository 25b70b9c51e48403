package mysql

import (
	"bytes"
	"context"
	"fmt"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/protocol"
)

// maxQueued is the most bytes of changes that wait to be tested against their filters.
const maxQueued = 1 << 20

// A change is one record to be.
type change struct {
	stamp cdc.Stamp
	// row has a value for each place.
	row     [][]byte
	kind    changeKind
	encoder *sqlread.Encoder
	// marks is nil unless the row lacks values.
	marks *protocol.RecordMeta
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

// change turns the present row into records.
func (f *follower) change(t *captured, rows *binlog.Rows) error {
	l := t.layout
	l.beginRow()
	f.Count(f.ctx)
	if rows.IsInsert() {
		if err := l.readAfter(rows); err != nil {
			return err
		}
		return f.submit(t, &l.after, added)
	}
	if rows.IsDelete() {
		return f.submitBefore(t, rows, removed)
	}
	if err := l.readAfter(rows); err != nil {
		return err
	}
	if err := l.readBefore(rows, l.keyFields); err != nil {
		return err
	}
	var err error
	kind := updated
	switch {
	case t.ChangesKey(l.before.values, l.after.values):
		kind, err = added, f.submitBefore(t, rows, removed)
	case t.Request.Where != "" && !t.Request.Dedup:
		err = f.submitBefore(t, rows, former)
	}
	if err != nil {
		return err
	}
	return f.submit(t, &l.after, kind)
}

func (f *follower) submitBefore(t *captured, rows *binlog.Rows, kind changeKind) error {
	if err := t.layout.readBefore(rows, t.layout.fields); err != nil {
		return err
	}
	return f.submit(t, &t.layout.before, kind)
}

// submit sends a change, or queues it if its table has a filter.
func (f *follower) submit(t *captured, logged *image, kind changeKind) error {
	row := logged.values
	marks, err := t.marksFor(logged.omitted, kind)
	if err != nil {
		return err
	}
	if kind != removed {
		marks = cdc.FlagUnknown(marks, t.layout.displaced)
	}
	if kind == added || kind == removed {
		t.NoteKey(f.transactions, row, kind == removed)
	}
	c := change{stamp: f.stamp(), row: row, kind: kind, encoder: t.layout.encoder, marks: marks}
	if t.Request.Where == "" {
		return t.send(&c)
	}
	var size int
	c.row, size = cloneRow(row)
	t.queue = append(t.queue, c)
	f.queued += size
	return nil
}

// cloneRow also returns about how much memory the clone takes.
func cloneRow(row [][]byte) (clone [][]byte, size int) {
	const overhead = 32
	clone = make([][]byte, len(row))
	for i, value := range row {
		clone[i] = bytes.Clone(value)
		size += len(value) + overhead
	}
	return clone, size + 4*overhead
}

func (t *captured) send(c *change) error {
	data, meta := c.encoder.Encode(t.WithStamp(t.Pick(c.row), c.stamp, c.kind == removed))
	return t.Out.RawWithMeta(data, withMarks(meta, c.marks))
}

// flush sends all queued changes.
func (f *follower) flush() error {
	if f.queued == 0 {
		return nil
	}
	f.queued = 0
	for _, t := range f.tables {
		if err := f.StopOn(f.ctx, t, f.sendQueue(f.ctx, t)); err != nil {
			return fmt.Errorf("filter the changes of %s: %w", t.ID, err)
		}
	}
	return nil
}

func (c *capture) sendQueue(ctx context.Context, t *captured) error {
	queue := t.queue
	t.queue = nil
	if queue == nil || t.Stopped {
		return nil
	}
	var rows [][][]byte
	for _, queued := range queue {
		rows = append(rows, queued.row)
	}
	passes, err := c.meets(ctx, t.relation, t.Request.Where, rows)
	if errorNumber(err) != 0 && protocol.AsFailure(classify(err)).Kind != protocol.TransientError {
		return protocol.Configf("the filter of %s cannot be worked out for a logged row: %v", t.ID, classify(err)).
			WithHint("correct the filter. Or, to take a new snapshot, %s", t.ReloadHint())
	}
	for i := 0; err == nil && i < len(queue); i++ {
		next := &queue[i]
		wasOutside := i > 0 && queue[i-1].kind == former && !passes[i-1]
		switch {
		case next.kind == former:
		case passes[i]:
			err = t.send(next)
		// A filter that reads the clock may have let in a row that it now keeps out. So an upsert deletes by key whatever the old row was.
		case next.kind == updated && !wasOutside, next.kind == removed && t.Request.Dedup:
			t.KeepKey(next.row)
			next.kind, next.marks = removed, nil
			err = t.send(next)
		}
	}
	return err
}
