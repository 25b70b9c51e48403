package iceberg

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A splitWriter writes one split straight into files. Its keys are not compared, since the source sends each once.
type splitWriter struct {
	*stream
	stage   *stage
	encoder *encoder
	sink    *table.Sink
	// mayBeDurable is set once the split's document has been sent.
	mayBeDurable bool
}

// BeginSplit implements [sdk.Stager].
func (d *destination) BeginSplit(ctx context.Context, load *sdk.Load, asked protocol.Stage, _ int) (sdk.SplitWriter, error) {
	streams, err := d.findStreams(ctx, load)
	if err != nil {
		return nil, err
	}
	s := streams[0]
	st, p, err := s.stageIn(asked.Round)
	if err != nil {
		return nil, err
	}
	return &splitWriter{stream: s, stage: st, encoder: newEncoder(s, p), sink: s.table.NewSink(ctx, st.Batch, p.Layout)}, nil
}

func (w *splitWriter) Write(ctx context.Context, r *sdk.Record) error {
	values, err := w.encoder.encode(ctx, r)
	if err == nil && opOf(values) != opDelete {
		err = w.sink.Add(values)
	}
	return w.Fail(err)
}

func (w *splitWriter) Commit(ctx context.Context, split protocol.Split) error {
	files, err := w.sink.Finish()
	if err != nil {
		return w.Fail(err)
	}
	stored := storedSplit{Version: formatVersion, Split: split}
	stored.Files, err = w.encoder.plan.EncodeFiles(files)
	if err != nil {
		return err
	}
	if err := w.table.Reload(ctx); err != nil {
		return w.Fail(err)
	}
	if _, _, err := w.stageIn(w.stage.Round); err != nil {
		return err
	}
	// If the round ends now, the next one does not look for a document of this one.
	w.mayBeDurable = true
	return w.Fail(w.table.PutDocument(ctx, w.stage.Batch, w.stage.documentName(split.ID), []byte(encode(stored))))
}

func (w *splitWriter) Close(ctx context.Context) error {
	w.sink.Drop()
	if !w.mayBeDurable {
		w.warnOnce(ctx, "remove the files of a failed split", w.table.Abandon(ctx, w.stage.Batch))
	}
	return nil
}

// Publish implements [sdk.Stager]. It is one commit, and writes no data file.
func (d *destination) Publish(ctx context.Context, load *sdk.Load, asked protocol.Stage, commit *sdk.Commit) error {
	streams, err := d.findStreams(ctx, load)
	if err != nil {
		return err
	}
	s := streams[0]
	st, p, err := s.stageIn(asked.Round)
	if err != nil {
		return err
	}
	r, err := s.ownRecord()
	if err != nil {
		return s.Fail(err)
	}
	st.Batch.After = r.Commits // a sweep skips a stage, so it may be committed at any count
	c := s.newChange(ctx, p, st.Batch)
	c.files, err = s.stagedFiles(ctx, st, p, asked.Splits)
	if err != nil {
		return err
	}
	c.properties = map[string]string{stageProperty: ""}
	c.guard = func() error {
		_, _, err := s.stageIn(asked.Round)
		return err
	}
	return d.commit(ctx, load.Connection, streams, []*change{c}, commit.Checkpoints)
}

// stagedFiles fails unless the stage has exactly those splits.
func (s *stream) stagedFiles(ctx context.Context, st *stage, p *plan, splits []protocol.Split) ([]iceberg.DataFile, error) {
	ids, err := st.splitIDs(ctx, s.table)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if !slices.ContainsFunc(splits, func(split protocol.Split) bool { return split.ID == id }) {
			return nil, sdk.ErrStageMoved
		}
	}
	files := make([][]iceberg.DataFile, len(splits))
	err = inParallel(len(splits), func(i int) (err error) {
		var stored *storedSplit
		stored, files[i], err = s.completeSplit(ctx, st, p, splits[i])
		if err == nil && (stored == nil || stored.Split.Rows != splits[i].Rows) {
			return sdk.ErrStageMoved
		}
		return err
	})
	return slices.Concat(files...), err
}
