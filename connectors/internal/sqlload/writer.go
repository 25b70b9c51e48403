package sqlload

import (
	"context"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// A writer is an [sdk.Writer]. One batch at a time is delivered by another
// goroutine, which has the session and the streams' routes until it is waited for.
type writer struct {
	*session
	options Options
	load    *sdk.Load
	ledger  *ledger
	streams []*stream

	converter *converter
	// deliver puts a batch into the database.
	deliver func(context.Context, *stream, batch) error

	id        string
	locked    bool
	scratch   []Name // those that may exist
	scratches int
	// metLiveLoad says that the sweep met another load's tables.
	metLiveLoad bool

	buffered int // bytes in the streams' pending batches
	spare    []byte
	delivery *delivery
}

// A batch is some rows of one stream, in the order of their arrival.
type batch struct {
	loader Loader
	data   []byte
	rows   int
	contents
	// changeList is filled only for [byApply].
	changeList
}

// contents says what rows need beyond being inserted.
type contents struct {
	// ops says that the rows have an opColumn and a keepColumn.
	ops                          bool
	nullKeys, deletes, truncates bool
	// moves says that some rows of a history are [protocol.RecordMeta.Moved].
	moves bool
	// roundedKeys says that a key is not stored exactly; see [Rounder].
	roundedKeys bool
	// keeps says, by column, that some row keeps the stored value. It is nil if none does.
	keeps []bool
}

func (c *contents) add(other contents) {
	c.nullKeys, c.deletes, c.truncates = c.nullKeys || other.nullKeys, c.deletes || other.deletes, c.truncates || other.truncates
	c.roundedKeys, c.moves = c.roundedKeys || other.roundedKeys, c.moves || other.moves
	if c.keeps == nil {
		c.keeps = other.keeps
	}
	for i, keep := range other.keeps {
		c.keeps[i] = c.keeps[i] || keep
	}
}

type delivery struct {
	data   []byte
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (w *writer) Write(ctx context.Context, r *sdk.Record) error {
	s := w.streams[r.Stream.Index]
	if s.awaitsText {
		if err := s.judgeQuotes(ctx, r); err != nil {
			return err
		}
	}
	if s.encoder == nil {
		s.encoder = newEncoder(s)
	}
	if s.witnesses == nil && s.pending.rows == 0 {
		s.witnesses = s.newWitnessTaker()
	}
	if s.method != byApply && !s.encoder.ops && s.encoder.needsOps(r) {
		if err := w.send(ctx, s); err != nil {
			return err
		}
		s.encoder.addOps()
	}
	return w.add(ctx, s, r)
}

// add encodes a record, and sends the largest batch if too much is pending.
func (w *writer) add(ctx context.Context, s *stream, r *sdk.Record) error {
	before := len(s.pending.data)
	if before == 0 {
		s.pending.data, w.spare = w.spare, nil
	}
	// A stream that will fill a batch gets its room at once, not by copying again and again.
	// One that goes byApply is likely to reach maxChanges first.
	limit := w.options.BatchBytes
	willFill := s.method != byApply && before > limit/32 && before == w.buffered
	if willFill && cap(s.pending.data) < limit {
		s.pending.data = slices.Grow(s.pending.data, limit+limit/8-before)
	}
	if err := s.encoder.encode(ctx, &s.pending, r); err != nil {
		return s.fail(err)
	}
	w.buffered += len(s.pending.data) - before
	if len(s.pending.changes) >= maxChanges {
		return w.send(ctx, s)
	}
	if w.buffered < limit {
		return nil
	}
	return w.send(ctx, slices.MaxFunc(w.streams, func(a, b *stream) int { return len(a.pending.data) - len(b.pending.data) }))
}

// take empties the stream's pending batch and returns it.
func (w *writer) take(s *stream) batch {
	b := s.pending
	s.pending = batch{}
	w.buffered -= len(b.data)
	return b
}

// send starts the delivery of the stream's pending batch, after the last one has ended.
func (w *writer) send(ctx context.Context, s *stream) error {
	if s.pending.rows == 0 {
		return nil
	}
	if err := w.wait(); err != nil {
		return err
	}
	b := w.take(s)
	ctx, cancel := context.WithCancel(ctx)
	d := &delivery{data: b.data, cancel: cancel, done: make(chan struct{})}
	w.delivery = d
	go func() {
		defer close(d.done)
		defer func() {
			if v := recover(); v != nil {
				d.err = fmt.Errorf("the connector panicked: %v", v)
			}
		}()
		d.err = s.explain(w.deliver(ctx, s, b))
	}()
	if len(b.data) > 2*w.options.BatchBytes { // one huge record at a time
		return w.wait()
	}
	return nil
}

func (w *writer) wait() error {
	d := w.delivery
	if d == nil {
		return nil
	}
	<-d.done
	d.cancel()
	// Streams that interleave would each keep a large buffer for a few rows.
	w.delivery = nil
	if cap(d.data) <= 2*w.options.BatchBytes && w.alone() {
		w.spare = d.data[:0]
	}
	return d.err
}

// alone reports whether one stream at most has pending rows.
func (w *writer) alone() bool {
	i := slices.IndexFunc(w.streams, (*stream).hasPending)
	return !slices.ContainsFunc(w.streams[i+1:], (*stream).hasPending)
}

func (s *stream) hasPending() bool { return s.pending.rows > 0 }

func (w *writer) named(targets []*sdk.Target) []*stream {
	streams := make([]*stream, len(targets))
	for i, t := range targets {
		streams[i] = w.streams[t.Index]
	}
	return streams
}

func each(ctx context.Context, streams []*stream, steps ...func(*stream, context.Context) error) error {
	for _, step := range steps {
		for _, s := range streams {
			if err := step(s, ctx); err != nil {
				return s.explain(err)
			}
		}
	}
	return nil
}

// flush puts the streams' pending rows into the database.
func (w *writer) flush(ctx context.Context, streams []*stream) error {
	for _, s := range streams {
		if err := w.send(ctx, s); err != nil {
			return err
		}
	}
	return w.wait()
}

func (w *writer) Commit(ctx context.Context, c *sdk.Commit) error {
	streams := w.named(c.Streams)
	if err := w.flush(ctx, streams); err != nil {
		return err
	}
	if err := each(ctx, streams, (*stream).finish, (*stream).decide); err != nil {
		return err
	}
	if !w.tr.TransactionalDDL && slices.ContainsFunc(streams, (*stream).swaps) {
		if err := w.swapEarly(ctx, streams, c); err != nil {
			return err
		}
	}
	if err := w.checkpoint(ctx, streams, c); err != nil {
		return err
	}
	if err := each(ctx, streams, (*stream).publish, (*stream).leaveEvidence); err != nil {
		return err
	}
	if err := w.commit(ctx); err != nil {
		return w.explainCommit(err, streams)
	}
	return each(ctx, streams, (*stream).afterCommit)
}

// checkpoint writes the checkpoints in the open transaction, each with the id that its table will have.
func (w *writer) checkpoint(ctx context.Context, streams []*stream, c *sdk.Commit) error {
	if err := w.begin(ctx); err != nil {
		return err
	}
	ids := map[protocol.StreamID]string{}
	for _, s := range streams {
		ids[s.ID] = s.table.ID
	}
	return keeper.Advance(w.ledger.swap(ctx, w.load.Connection, ids), c.Checkpoints)
}

// swapEarly swaps tables where that cannot be part of a transaction, once the
// checkpoints are known to be the next ones. A crash before they are written
// leaves the old ones with an id that is gone, so they are not used.
func (w *writer) swapEarly(ctx context.Context, streams []*stream, c *sdk.Commit) error {
	if err := w.commit(ctx); err != nil {
		return err
	}
	if err := w.checkpoint(ctx, streams, c); err != nil {
		return err
	}
	if err := w.rollback(ctx); err != nil {
		return err
	}
	return each(ctx, streams, (*stream).swap)
}

func (w *writer) Discard(ctx context.Context, targets []*sdk.Target) error {
	if err := w.wait(); err != nil {
		return err
	}
	streams := w.named(targets)
	if slices.ContainsFunc(streams, (*stream).touchesTable) {
		for _, s := range w.streams {
			if (s.incoming != nil || s.replacement != nil || s.touchesTable()) && !slices.Contains(streams, s) {
				return &protocol.Failure{
					Kind:    protocol.TransientError,
					Message: fmt.Sprintf("stream %q failed while stream %q was under way, so neither was committed", streams[0].ID, s.ID),
				}
			}
		}
		if err := w.rollback(ctx); err != nil {
			return err
		}
	}
	for _, s := range streams {
		w.take(s)
		s.witnesses = nil
	}
	if w.txState == txHasUserRows { // dropping a table would commit the rows of another stream
		return nil
	}
	return each(ctx, streams, (*stream).clear)
}

// Close never fails: what it cannot clear away, the next load does.
func (w *writer) Close(ctx context.Context) error {
	if d := w.delivery; d != nil {
		defer context.AfterFunc(ctx, d.cancel)()
		_ = w.wait() // its rows are dropped anyway
	}
	err := w.rollback(ctx)
	for err == nil && len(w.scratch) > 0 {
		err = w.dropScratch(ctx, &Table{Name: w.scratch[0]})
	}
	if err == nil && w.metLiveLoad { // a server takes a moment to notice that a load has died
		err = w.sweep(ctx)
	}
	if w.locked {
		_ = w.Unlock(ctx, w.id)
	}
	if err != nil {
		sdk.Debugf(ctx, "scratch tables were left for the next load to drop: %v", err)
	}
	return nil
}
