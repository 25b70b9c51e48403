package iceberg

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/spill"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol/row"
)

// flushSize is the bytes of appended rows at which they become files, before their commit.
var flushSize int64 = 512 << 20

// A buffer holds a stream's uncommitted rows.
type buffer struct {
	*stream
	encoder *encoder
	// rows has a bucket for each of plans, by which they were encoded. The last is the encoder's.
	rows  spill.Rows
	plans []*plan

	// partials counts the rows with [opPartial].
	partials int64
	// cleared says that all stored rows are to go, and truncations when all rows so far were marked as deleted.
	cleared     bool
	truncations []truncation

	// batch is nil until the first file is written.
	batch   *table.Batch
	flushed []flushedFiles
}

// A truncation comes after that many of a buffer's rows. at is its time, as JSON.
type truncation struct {
	after int64
	at    []byte
}

type flushedFiles struct {
	layout *table.Layout
	files  []iceberg.DataFile
}

// usePlan has the next rows encoded by p.
func (b *buffer) usePlan(p *plan) {
	warned := b.encoder != nil && b.encoder.warned
	b.encoder = newEncoder(b.stream, p)
	b.encoder.warned = warned
	b.plans = append(b.plans, p)
}

func (b *buffer) add(ctx context.Context, r *sdk.Record) error {
	if b.Dedup && r.Meta != nil && r.Meta.Truncate {
		b.truncate(r)
		return nil
	}
	values, err := b.encoder.encode(ctx, r)
	if err != nil {
		return err
	}
	if opOf(values) == opPartial {
		b.partials++
	}
	if err := b.rows.Add(len(b.plans)-1, values); err != nil {
		return err
	}
	if b.Dedup || b.rows.Size() < flushSize { // an upserted row may yet be replaced
		return nil
	}
	p, err := b.begin(ctx)
	if err != nil {
		return err
	}
	return b.flush(ctx, p)
}

// opOf returns 0 for a whole row.
func opOf(values []row.Value) byte {
	if op := values[len(values)-1].Text; len(op) > 0 {
		return op[0]
	}
	return 0
}

func (b *buffer) truncate(r *sdk.Record) {
	if b.cfg.marksDeletes() {
		b.truncations = append(b.truncations, truncation{b.rows.Count(), deletionTime(r)})
		return
	}
	b.dropRows()
	b.cleared = true
}

func (b *buffer) isEmpty() bool {
	return b.rows.Count() == 0 && len(b.flushed)+len(b.truncations) == 0 && !b.cleared
}

func (b *buffer) dropRows() {
	b.rows.Drop()
	b.plans, b.partials = []*plan{b.encoder.plan}, 0
}

// reset forgets all rows and files.
func (b *buffer) reset() {
	b.dropRows()
	b.cleared, b.truncations, b.batch, b.flushed = false, nil, nil, nil
}

// discard also deletes the files, which no commit has been sent for.
func (b *buffer) discard(ctx context.Context) {
	if b.batch != nil {
		b.warnOnce(ctx, "remove the files of a failed load", b.table.Abandon(ctx, b.batch))
	}
	b.reset()
}

// begin readies the table for files.
func (b *buffer) begin(ctx context.Context) (*plan, error) {
	p, err := b.prepareTable(ctx)
	if err != nil {
		return nil, err
	}
	if err := b.checkNotEmptied(ctx); err != nil {
		return nil, err
	}
	if b.batch == nil {
		b.batch, err = b.newBatch()
	}
	return p, err
}

// each visits the rows in the order of their arrival, as rows of p with their ops.
func (b *buffer) each(p *plan, visit func([]row.Value) error) error {
	for i, earlier := range b.plans {
		if err := b.rows.Each(i, p.Converter(earlier.Layout, visit)); err != nil {
			return err
		}
	}
	return nil
}

// flush turns the rows into files as they are.
func (b *buffer) flush(ctx context.Context, p *plan) error {
	sink := b.table.NewSink(ctx, b.batch, p.Layout)
	defer sink.Drop()
	if err := b.each(p, sink.Add); err != nil {
		return err
	}
	files, err := sink.Finish()
	b.flushed = append(b.flushed, flushedFiles{p.Layout, files})
	b.dropRows()
	return err
}

// files returns all that were flushed. Those that no longer fit p, as after a column was widened, are written again.
func (b *buffer) files(ctx context.Context, p *plan) ([]iceberg.DataFile, error) {
	var kept []iceberg.DataFile
	sink := b.table.NewSink(ctx, b.batch, p.Layout)
	defer sink.Drop()
	for _, part := range b.flushed {
		if len(p.Retyped(part.layout)) == 0 && p.Spec.Equals(part.layout.Spec) {
			kept = append(kept, part.files...)
			continue
		}
		add := p.Converter(part.layout, sink.Add)
		for _, f := range part.files {
			err := b.table.ReadFile(ctx, f.FilePath(), f.FileSizeBytes(), part.layout.Columns, func(_ int64, values []row.Value) error { return add(values) })
			if err != nil {
				return nil, err
			}
		}
	}
	rewritten, err := sink.Finish()
	return slices.Concat(kept, rewritten), err
}

// prepare writes all files, and returns the change that has them.
func (b *buffer) prepare(ctx context.Context) (*change, error) {
	p, err := b.begin(ctx)
	if err != nil {
		return nil, err
	}
	c := b.newChange(ctx, p, b.batch)
	if b.Dedup {
		return c, b.upsert(ctx, p, c)
	}
	if err := b.flush(ctx, p); err != nil {
		return nil, err
	}
	c.files, err = b.files(ctx, p)
	return c, err
}

// newChange returns one that has no files yet.
func (s *stream) newChange(ctx context.Context, p *plan, b *table.Batch) *change {
	c := &change{stream: s, batch: b, Layout: p.Layout}
	if s.Replace {
		c.Clear, c.Replace, c.Columns = true, true, p.names
	}
	if s.Replace && s.table.Current() != nil {
		s.reportChanges(ctx, s.table.Layout(), p)
	}
	return c
}
