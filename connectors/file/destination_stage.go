package file

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// stageFiles holds, by name, the size of each file in the folder of stages.
type stageFiles map[string]int64

func (d *destination) listStageFiles(ctx context.Context) (stageFiles, error) {
	files := stageFiles{}
	err := d.store.List(ctx, d.root.Key(manifest.StageFolder), false, func(o objstore.Object) error {
		files[strings.TrimPrefix(o.Key, d.root.Key(""))] = o.Size
		return nil
	})
	return files, err
}

func (files stageFiles) names() []string { return slices.Sorted(maps.Keys(files)) }

// haveAllOf reports whether each of a split's parts is there, with its size.
func (files stageFiles) haveAllOf(record manifest.SplitRecord) bool {
	return !slices.ContainsFunc(record.Parts, func(p manifest.Part) bool {
		size, found := files[p.Staged]
		return !found || size != p.Size
	})
}

// form stands for all in the config and the stream that decides the bytes of a part.
func (d *destination) form(t *sdk.Target) string {
	c := &d.cfg
	settings := fmt.Appendf(nil, "%q %q %d %t %s", c.Format, c.Compression, c.PartSizeMB, c.FormulaGuard, protocol.Schema(t.Columns))
	return fmt.Sprintf("%.10x", sha256.Sum256(settings))
}

// Stages implements [sdk.Stager].
func (d *destination) Stages(ctx context.Context, connection string) ([]protocol.Stage, error) {
	m, err := d.root.Load(ctx)
	if err != nil || m.Connections[connection] == nil || len(m.Connections[connection].Stages) == 0 {
		return nil, err
	}
	files, err := d.listStageFiles(ctx)
	if err != nil {
		return nil, err
	}
	var stages []protocol.Stage
	for _, s := range m.Connections[connection].Stages {
		records, err := d.root.Records(ctx, s, files.names())
		if err != nil {
			return nil, err
		}
		stage := protocol.Stage{Stream: s.StreamID, Signature: s.Signature, Round: s.Round}
		for _, record := range records {
			stage.Splits = append(stage.Splits, record.Split)
		}
		slices.SortFunc(stage.Splits, func(a, b protocol.Split) int { return a.ID - b.ID })
		stages = append(stages, stage)
	}
	return stages, nil
}

// DropStage implements [sdk.Stager].
func (d *destination) DropStage(ctx context.Context, connection string, stream protocol.StreamID) error {
	m, err := d.root.Load(ctx)
	if err != nil || m.Connection(connection).Stage(stream) == nil {
		return err
	}
	_, err = d.root.Update(ctx, func(m *manifest.Manifest) error {
		m.Connection(connection).DropStage(stream)
		return nil
	})
	if err != nil {
		return err
	}
	return d.sweepAgain(ctx, connection)
}

// OpenStage implements [sdk.Stager].
func (d *destination) OpenStage(ctx context.Context, load *sdk.Load, stage protocol.Stage) ([]protocol.Split, error) {
	w, err := d.begin(ctx, load, now())
	if err != nil {
		return nil, err
	}
	defer w.leave(ctx)
	earlier, err := d.readStage(ctx, load)
	if err != nil {
		return nil, err
	}
	var usable []manifest.SplitRecord
	if earlier.signature == stage.Signature {
		usable = earlier.find(stage.Splits)
	}

	m, err := d.root.Update(ctx, func(m *manifest.Manifest) error {
		c := m.Connection(load.Connection)
		if c.InRound(stage.Stream, stage.Round) {
			return nil // an earlier try was written, and its answer lost
		}
		opened := &manifest.Stage{StreamID: stage.Stream, Signature: stage.Signature, Round: stage.Round, Opened: now()}
		if c.InRound(stage.Stream, earlier.round) { // otherwise another run may have removed the files
			for _, record := range usable {
				opened.Kept = append(opened.Kept, manifest.WriterOf(record.Name))
			}
		}
		c.DropStage(stage.Stream)
		c.Stages = append(c.Stages, opened)
		return nil
	})
	if err != nil {
		return nil, err
	}
	var kept []protocol.Split
	for _, record := range usable {
		if m.Connection(load.Connection).Stage(stage.Stream).Holds(record.Name) {
			kept = append(kept, record.Split)
		}
	}
	return kept, d.sweepAgain(ctx, load.Connection)
}

// stageContents is what a stream's stage holds. It is zero if there is none.
type stageContents struct {
	signature, round string
	// count is the number of its splits. usable are those that are whole, and have the form that the load would give them.
	count  int
	usable []manifest.SplitRecord
}

func (d *destination) readStage(ctx context.Context, load *sdk.Load) (stageContents, error) {
	m, err := d.root.Load(ctx)
	if err != nil {
		return stageContents{}, err
	}
	t := load.Streams[0]
	stage := m.Connection(load.Connection).Stage(t.ID)
	if stage == nil {
		return stageContents{}, nil
	}
	files, err := d.listStageFiles(ctx)
	if err != nil {
		return stageContents{}, err
	}
	records, err := d.root.Records(ctx, stage, files.names())
	if err != nil {
		return stageContents{}, err
	}
	contents := stageContents{signature: stage.Signature, round: stage.Round, count: len(records)}
	form := d.form(t)
	contents.usable = slices.DeleteFunc(records, func(r manifest.SplitRecord) bool { return r.Form != form || !files.haveAllOf(r) })
	return contents, nil
}

// find returns the records of those splits that are usable, in the order given and each once.
func (s *stageContents) find(splits []protocol.Split) (found []manifest.SplitRecord) {
	left := slices.Clone(s.usable)
	for _, split := range splits {
		i := slices.IndexFunc(left, func(r manifest.SplitRecord) bool {
			return r.Split.ID == split.ID && r.Split.Version == split.Version && bytes.Equal(r.Split.Range, split.Range)
		})
		if i >= 0 {
			found = append(found, left[i])
			left = slices.Delete(left, i, i+1)
		}
	}
	return found
}

// checkRound returns the stream's stage as it is stored now, or [sdk.ErrStageMoved] if its round has ended.
func (d *destination) checkRound(ctx context.Context, connection string, stage protocol.Stage) (*manifest.Stage, error) {
	m, err := d.root.Load(ctx)
	if err != nil {
		return nil, err
	}
	c := m.Connection(connection)
	if !c.InRound(stage.Stream, stage.Round) {
		return nil, sdk.ErrStageMoved
	}
	return c.Stage(stage.Stream), nil
}

// Publish implements [sdk.Stager]. It is an ordinary commit, whose parts wait in the stage.
// The swap of the manifest that makes them current also removes the stage.
func (d *destination) Publish(ctx context.Context, load *sdk.Load, stage protocol.Stage, commit *sdk.Commit) error {
	stored, err := d.checkRound(ctx, load.Connection, stage) // before a later run's writer is shut out
	if err != nil {
		return err
	}
	w, err := d.begin(ctx, load, stored.Opened)
	if err != nil {
		return err
	}
	defer w.leave(ctx)
	contents, err := d.readStage(ctx, load)
	if err != nil {
		return err
	}
	records := contents.find(stage.Splits)
	if contents.round != stage.Round || len(records) != len(stage.Splits) || contents.count != len(stage.Splits) {
		return sdk.ErrStageMoved
	}
	var parts []manifest.Part
	for _, record := range records {
		parts = append(parts, record.Parts...)
	}
	if err := w.takeParts(ctx, w.outputs[0], parts); err != nil {
		return err
	}
	if err := w.joinIfOnePart(ctx, w.outputs[0]); err != nil {
		return err
	}
	w.publishing = &stage
	if err := w.Commit(ctx, commit); err != nil {
		return err
	}
	if err := d.sweepAgain(ctx, load.Connection); err != nil {
		sdk.Debugf(ctx, "the next run will finish tidying %s: %v", d.url(), err)
	}
	return nil
}
