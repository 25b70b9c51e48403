package sqlload

import (
	"context"
	"fmt"

	"github.com/lighterdata/lighter/protocol"
)

// Options is the part of a config that all SQL destinations share.
type Options struct {
	Strict     bool   `json:"strict" title:"Strict" default:"false" doc:"Fail on a value that does not fit its column. Otherwise the row loads, and its _lighter_meta column keeps the original."`
	Deletes    string `json:"deletes" title:"Deletes" enum:"hard,soft" default:"hard" doc:"What a captured delete does to an upserted table: hard removes the row, soft keeps it and sets _ab_cdc_deleted_at."`
	BatchBytes int    `json:"batch_bytes" hidden:"true" default:"2097152" min:"1" max:"67108864" doc:"The most bytes of rows that wait in memory, beside the batch on its way."`
}

// deletesSoft is the [Options.Deletes] that keeps deleted rows.
const deletesSoft = "soft"

// Features are those that a [Destination] has beyond its interfaces.
var Features = []protocol.Feature{protocol.FeatureOwnership, protocol.FeatureUnchanged, protocol.FeatureHistory}

// A Destination is an [sdk.Destination], [sdk.CheckpointKeeper], [sdk.Inspector] and [sdk.Execer].
type Destination struct {
	db      *session
	options Options
	schema  string
}

// New returns the destination that writes through the dialect. schema, unless
// it is empty, holds every table in place of the streams' namespaces.
func New(dialect Dialect, schema string, options Options) *Destination {
	return &Destination{db: &session{Dialect: dialect, tr: dialect.Traits()}, options: options, schema: schema}
}

// Home returns the schema of the bookkeeping tables.
func (d *Destination) Home() string { return d.inNamespace(protocol.StreamID{}).Schema }

// CheckLedger fails if the bookkeeping tables exist and cannot be used. It writes nothing.
func (d *Destination) CheckLedger(ctx context.Context) error {
	_, err := d.readLedger(ctx)
	return err
}

// locateCheckpoints returns where the stream of each checkpoint is now.
func (d *Destination) locateCheckpoints(ctx context.Context, l *ledger, connection string, checkpoints []protocol.Checkpoint) ([]location, error) {
	ids := make([]protocol.StreamID, len(checkpoints))
	for i, c := range checkpoints {
		ids[i] = c.Stream
	}
	return d.locate(ctx, l, connection, ids)
}

// Checkpoints implements [sdk.CheckpointKeeper].
func (d *Destination) Checkpoints(ctx context.Context, connection string) ([]protocol.Checkpoint, error) {
	l, err := d.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	checkpoints, then, err := l.checkpoints(ctx, connection)
	if err != nil || len(checkpoints) == 0 {
		return nil, err
	}
	now, err := d.locateCheckpoints(ctx, l, connection, checkpoints)
	if err != nil {
		return nil, err
	}
	for i := range checkpoints {
		checkpoints[i].Missing = then[i] != "" && then[i] != now[i].mark
	}
	return checkpoints, nil
}

// SetCheckpoints implements [sdk.CheckpointKeeper]. A checkpoint that is set
// while its stream has no table holds for the table that the next load makes.
func (d *Destination) SetCheckpoints(ctx context.Context, connection string, checkpoints []protocol.Checkpoint) error {
	l, err := d.readLedger(ctx)
	if err != nil {
		return err
	}
	now, err := d.locateCheckpoints(ctx, l, connection, checkpoints)
	if err != nil {
		return err
	}
	if err := l.create(ctx); err != nil {
		_ = d.db.rollback(ctx) // the first error is the one to report
		return err
	}
	return d.db.transact(ctx, func() error {
		for i, c := range checkpoints {
			if err := l.advance(ctx, connection, c, now[i].mark); err != nil {
				return err
			}
		}
		return nil
	})
}

// Exec implements [sdk.Execer].
func (d *Destination) Exec(ctx context.Context, statements []string) error {
	return d.db.transact(ctx, func() error {
		if d.schema != "" {
			if err := d.db.exec(ctx, fmt.Sprintf(d.db.tr.UseSchema, d.db.tr.Quote(d.Home()))); err != nil {
				return err
			}
		}
		for i, statement := range statements {
			if err := d.db.exec(ctx, statement); err != nil {
				return fmt.Errorf("statement %d: %w", i+1, err)
			}
		}
		return nil
	})
}
