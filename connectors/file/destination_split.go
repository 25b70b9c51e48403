package file

import (
	"context"
	"errors"
	"os"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// A splitWriter adds one split to a stage: first its parts, then its record. It never writes the manifest.
type splitWriter struct {
	// parts is not entered in the manifest, and is used only to make files.
	parts *writer
	stage protocol.Stage
}

// BeginSplit implements [sdk.Stager].
func (d *destination) BeginSplit(ctx context.Context, load *sdk.Load, stage protocol.Stage, _ int) (sdk.SplitWriter, error) {
	stored, err := d.checkRound(ctx, load.Connection, stage)
	if err != nil {
		return nil, err
	}
	w := &writer{destination: d, load: load, outputs: d.newOutputs(load, stored.Opened), shutOut: sdk.ErrStageMoved}
	w.run = stored.Prefix() + "-" + newWriterID()
	w.staging = manifest.StageFolder + w.run + "-"
	if err := w.openSpools(); err != nil {
		return nil, err
	}
	return &splitWriter{parts: w, stage: stage}, nil
}

// WritesWhole implements [sdk.WholeWriter].
func (s *splitWriter) WritesWhole() bool { return s.parts.WritesWhole() }

// Write implements [sdk.SplitWriter].
func (s *splitWriter) Write(ctx context.Context, r *sdk.Record) error { return s.parts.Write(ctx, r) }

// Commit implements [sdk.SplitWriter].
func (s *splitWriter) Commit(ctx context.Context, split protocol.Split) error {
	w := s.parts
	o := w.outputs[0]
	if o.size > 0 {
		if err := w.seal(ctx, o); err != nil {
			return err
		}
	}
	record := manifest.SplitRecord{Version: manifest.Version, Split: split, Form: w.form(o.Target), Parts: o.parts, Written: now()}
	o.parts = nil // the record may name them even if writing it fails, so Close must leave them
	if err := s.saveRecord(ctx, record); err != nil {
		return err
	}
	_, err := w.checkRound(ctx, w.load.Connection, s.stage)
	if errors.Is(err, sdk.ErrStageMoved) {
		_ = w.sweepAgain(ctx, w.load.Connection) // the next run tries again
	}
	return err
}

// saveRecord goes by way of a spool, so that all which a crash can leave has the writer's prefix.
func (s *splitWriter) saveRecord(ctx context.Context, record manifest.SplitRecord) error {
	w := s.parts
	data, err := protocol.Marshal(record)
	if err != nil {
		return err
	}
	file := w.spools + w.nextSerial()
	defer os.Remove(file)
	err = objstore.LocalFailure(file, os.WriteFile(file, data, 0o666))
	if err == nil {
		err = w.store.Upload(ctx, w.root.Key(manifest.StageFolder+w.run+manifest.RecordSuffix), file)
	}
	if errors.Is(err, os.ErrNotExist) {
		return sdk.ErrStageMoved
	}
	return err
}

// Close implements [sdk.SplitWriter]. It only tidies, and what it cannot the next round does.
func (s *splitWriter) Close(ctx context.Context) error {
	if err := s.parts.discardAll(ctx); err != nil {
		sdk.Debugf(ctx, "the next run will finish tidying %s: %v", s.parts.url(), err)
	}
	return nil
}
