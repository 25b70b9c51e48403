package sqlload

import (
	"context"
	"fmt"

	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// Options is the part of a config that all SQL destinations share.
type Options struct {
	Strict     bool   `json:"strict" title:"Strict" default:"false" doc:"Fail on a value that does not fit its column. Otherwise the row loads, and its _lighter_meta column keeps the original."`
	Deletes    string `json:"deletes" title:"Deletes" enum:"hard,soft" default:"hard" doc:"What a captured delete does to an upserted table: hard removes the row, soft keeps it and sets _ab_cdc_deleted_at."`
	BatchBytes int    `json:"batch_bytes" hidden:"true" default:"1048576" min:"1" max:"67108864" doc:"The most bytes of rows that wait in memory, beside the batch on its way."`
}

// deletesSoft is the [Options.Deletes] that keeps deleted rows.
const deletesSoft = "soft"

// Features are those that a [Destination] has beyond its interfaces.
var Features = []protocol.Feature{
	protocol.FeatureOwnership, protocol.FeatureUnchanged, protocol.FeatureRemove, protocol.FeatureHistory, protocol.FeatureRows,
	protocol.FeatureEvolve, protocol.FeatureVersions,
}

// A Destination is an [sdk.Destination], [sdk.CheckpointKeeper], [sdk.Inspector] and [sdk.Execer].
type Destination struct {
	keeper.Keeper
	db      *session
	options Options
	schema  string
}

// New returns the destination that writes through the dialect. schema, unless
// it is empty, holds every table in place of the streams' namespaces.
func New(dialect Dialect, schema string, options Options) *Destination {
	d := &Destination{db: &session{Dialect: dialect, tr: dialect.Traits(), witnessed: map[Name]string{}}, options: options, schema: schema}
	d.Keeper = keeper.New(d)
	return d
}

// Home returns the schema of the bookkeeping tables.
func (d *Destination) Home() string { return d.inNamespace(protocol.StreamID{}).Schema }

// CheckLedger fails if the bookkeeping tables exist and cannot be used. It writes nothing.
func (d *Destination) CheckLedger(ctx context.Context) error {
	_, err := d.readLedger(ctx)
	return err
}

// ReadCheckpoints implements [keeper.Store].
func (d *Destination) ReadCheckpoints(ctx context.Context, connection string) ([]keeper.Stored, error) {
	l, err := d.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	checkpoints, ids, err := l.checkpoints(ctx, connection)
	if err != nil {
		return nil, err
	}
	streams := make([]protocol.StreamID, len(checkpoints))
	for i, c := range checkpoints {
		streams[i] = c.Stream
	}
	locations, err := d.locate(ctx, l, connection, streams)
	if err != nil {
		return nil, err
	}
	stored := make([]keeper.Stored, len(checkpoints))
	for i, c := range checkpoints {
		at := locations[i]
		isEmptied, err := l.isEmptied(ctx, at.Name, l.entries[at.tableID])
		if err != nil {
			return nil, err
		}
		stored[i] = keeper.Stored{Checkpoint: c, Covered: ids[i] != "" || isEmptied, Intact: ids[i] == at.tableID && !isEmptied}
	}
	return stored, nil
}

// UpdateCheckpoints implements [keeper.Store]. A checkpoint that is set
// while its stream has no table holds for the table that the next load makes.
func (d *Destination) UpdateCheckpoints(ctx context.Context, connection string, streams []protocol.StreamID, update func(keeper.Swap) error) error {
	l, err := d.readLedger(ctx)
	if err != nil {
		return err
	}
	locations, err := d.locate(ctx, l, connection, streams)
	if err != nil {
		return err
	}
	ids := map[protocol.StreamID]string{}
	for i, id := range streams {
		ids[id] = locations[i].tableID
	}
	if err := l.create(ctx); err != nil {
		_ = d.db.rollback(ctx) // the first error is the one to report
		return err
	}
	return d.db.transact(ctx, func() error { return update(l.swap(ctx, connection, ids)) })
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
