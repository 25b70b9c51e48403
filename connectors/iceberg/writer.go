package iceberg

import (
	"context"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

const (
	// maxInMemory is the most bytes of rows that all streams together keep in memory. That is checked after each memoryCheckInterval records.
	maxInMemory         = 8 << 20
	memoryCheckInterval = 64
)

// A writer carries out one load.
type writer struct {
	*destination
	connection string
	// buffers has one for each of the load's streams.
	buffers []*buffer
	records int64
}

// Begin implements [sdk.Destination]. A table is made or changed only once there is something to write to it.
func (d *destination) Begin(ctx context.Context, load *sdk.Load) (sdk.Writer, error) {
	streams, err := d.openStreams(ctx, load)
	if err != nil {
		return nil, err
	}
	w := &writer{destination: d, connection: load.Connection}
	for _, s := range streams {
		w.buffers = append(w.buffers, &buffer{stream: s})
		if err := w.Evolve(ctx, s.Target); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// Evolve implements [sdk.Evolver].
func (w *writer) Evolve(_ context.Context, t *sdk.Target) error {
	b := w.buffers[t.Index]
	p, err := b.makePlan()
	if err == nil {
		b.usePlan(p)
	}
	return t.Fail(err)
}

func (w *writer) Write(ctx context.Context, r *sdk.Record) error {
	if err := w.buffers[r.Stream.Index].add(ctx, r); err != nil {
		return r.Stream.Fail(err)
	}
	w.records++
	if w.records%memoryCheckInterval != 0 {
		return nil
	}
	return w.boundMemory()
}

func (w *writer) boundMemory() error {
	inMemory := 0
	for _, b := range w.buffers {
		inMemory += b.rows.MemoryUsed()
	}
	if inMemory <= maxInMemory {
		return nil
	}
	for _, b := range w.buffers {
		if err := b.rows.Release(); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) Commit(ctx context.Context, commit *sdk.Commit) error {
	var streams []*stream
	var changes []*change
	for _, t := range commit.Streams {
		b := w.buffers[t.Index]
		hasChange := !b.isEmpty() || b.Replace || slices.ContainsFunc(commit.Checkpoints, func(c protocol.Checkpoint) bool { return c.Stream == t.ID })
		c, err := b.prepare(ctx)
		if err != nil {
			return t.Fail(err)
		}
		streams = append(streams, b.stream)
		if hasChange {
			changes = append(changes, c)
		}
	}
	// From here on the files may be committed whatever the answer is, so only a sweep may delete them.
	for _, t := range commit.Streams {
		w.buffers[t.Index].reset()
	}
	err := w.commit(ctx, w.connection, streams, changes, commit.Checkpoints)
	if err != nil {
		for _, s := range streams {
			_ = s.sweep(ctx) // what it cannot remove yet goes after the table's next commit
		}
	}
	return err
}

func (w *writer) Discard(ctx context.Context, streams []*sdk.Target) error {
	for _, t := range streams {
		w.buffers[t.Index].discard(ctx)
	}
	return nil
}

func (w *writer) Close(ctx context.Context) error {
	for _, b := range w.buffers {
		b.discard(ctx)
	}
	return nil
}
