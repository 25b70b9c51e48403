package main

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// storage is all that the destination keeps. It only counts rows, unless it is [storing].
type storage struct {
	Rows        map[string]int64
	Records     map[string][]string
	Stages      map[string]*stage
	Checkpoints keeper.List
}

type stage struct {
	protocol.Stage
	// Stray counts rows that belong to no split.
	Stray int64
}

func load() (*storage, error) {
	s := &storage{Rows: map[string]int64{}, Records: map[string][]string{}, Stages: map[string]*stage{}}
	data, err := os.ReadFile(filepath.Join(folder, "storage.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	return s, errors.Join(err, json.Unmarshal(data, s))
}

// update keeps what change does, unless it fails. The kit has no two processes change anything at once.
func update(change func(*storage) error) error {
	s, err := load()
	if err != nil {
		return err
	}
	if err := change(s); err != nil {
		return err
	}
	data, err := json.Marshal(s)
	return errors.Join(err, os.WriteFile(filepath.Join(folder, "storage.json"), data, 0o600))
}

func (s *storage) commit(t *sdk.Target, rows int64) {
	if t.Replace && fault != "keeps-old-rows" {
		s.Rows[t.ID.Name] = 0
	}
	s.Rows[t.ID.Name] += rows
}

func (s *storage) inRound(want protocol.Stage) bool {
	found := s.Stages[want.Stream.Name]
	return found != nil && found.Round == want.Round
}

type destination struct{}

func (destination) Inspect(_ context.Context, l *sdk.Load) ([]protocol.Inspection, error) {
	s, err := load()
	id := l.Streams[0].ID
	found := protocol.Inspection{Stream: id, Owner: protocol.OwnerSelf, Rows: new(s.Rows[id.Name])}
	if fault == "no-count" {
		found.Rows = nil
	}
	return []protocol.Inspection{found}, err
}

func (destination) Checkpoints(context.Context, string) ([]protocol.Checkpoint, error) {
	s, err := load()
	return s.Checkpoints, err
}

func (destination) SetCheckpoints(_ context.Context, _ string, checkpoints []protocol.Checkpoint) error {
	return update(func(s *storage) error { return keeper.Advance(s.Checkpoints.Swap, checkpoints) })
}

func (destination) Begin(context.Context, *sdk.Load) (sdk.Writer, error) { return writer{}, nil }

// A writer counts each stream's uncommitted records.
type writer map[*sdk.Target]int64

func (w writer) Write(_ context.Context, r *sdk.Record) error {
	switch {
	case fault == "needs-json" && r.Data == nil:
		return errors.New("a record has no data")
	case fault == "reads-raw-values" && r.Values == nil:
		r.Flag()
	}
	w[r.Stream]++
	return nil
}

func (w writer) Commit(_ context.Context, c *sdk.Commit) error {
	return update(func(s *storage) error {
		for _, t := range c.Streams {
			s.commit(t, w[t])
			delete(w, t)
		}
		return keeper.Advance(s.Checkpoints.Swap, c.Checkpoints)
	})
}

func (writer) Discard(context.Context, []*sdk.Target) error { return nil }
func (writer) Close(context.Context) error                  { return nil }

func (destination) Stages(context.Context, string) (stages []protocol.Stage, err error) {
	s, err := load()
	for found := range maps.Values(s.Stages) {
		stages = append(stages, found.Stage)
	}
	return stages, err
}

func (destination) DropStage(_ context.Context, _ string, stream protocol.StreamID) error {
	return update(func(s *storage) error {
		if fault != "never-drops" {
			delete(s.Stages, stream.Name)
		}
		return nil
	})
}

func (s *stage) holds(split protocol.Split) bool {
	return slices.ContainsFunc(s.Splits, func(held protocol.Split) bool {
		return held.ID == split.ID && (held.Version == split.Version || fault == "ignores-versions")
	})
}

func (destination) OpenStage(_ context.Context, l *sdk.Load, wanted protocol.Stage) ([]protocol.Split, error) {
	opened := &stage{Stage: wanted}
	err := update(func(s *storage) error {
		name := wanted.Stream.Name
		earlier := s.Stages[name]
		if earlier == nil || earlier.Signature != wanted.Signature && fault != "ignores-signature" {
			earlier = &stage{}
		}
		opened.Splits = slices.DeleteFunc(wanted.Splits, func(split protocol.Split) bool { return !earlier.holds(split) })
		switch {
		case fault == "keeps-stray-rows":
			opened.Stray = earlier.Stray
		case fault == "empties-early":
			s.commit(l.Streams[0], 0)
		case fault == "forgets-splits" && len(earlier.Splits) > 1:
			opened.Splits = nil
		}
		s.Stages[name] = opened
		return nil
	})
	return opened.Splits, err
}

type splitWriter struct {
	stage protocol.Stage
	id    int
	// uncommitted counts its records.
	uncommitted int64
}

func (destination) BeginSplit(_ context.Context, _ *sdk.Load, stage protocol.Stage, id int) (sdk.SplitWriter, error) {
	s, err := load()
	if fault == "checks-round-early" && !s.inRound(stage) {
		return nil, sdk.ErrStageMoved
	}
	return &splitWriter{stage: stage, id: id}, err
}

func (w *splitWriter) Write(context.Context, *sdk.Record) error {
	w.uncommitted++
	return nil
}

func (w *splitWriter) Commit(_ context.Context, split protocol.Split) error {
	w.uncommitted = 0
	return update(func(s *storage) error {
		if !s.inRound(w.stage) && fault != "checks-round-early" {
			return sdk.ErrStageMoved
		}
		name := w.stage.Stream.Name
		s.Stages[name].Splits = append(s.Stages[name].Splits, split)
		if fault == "shows-splits" {
			s.Rows[name] += split.Rows
		}
		return nil
	})
}

func (w *splitWriter) Close(ctx context.Context) error {
	switch {
	case w.uncommitted == 0:
		return nil
	case fault == "keeps-unfinished":
		return w.Commit(ctx, protocol.Split{ID: w.id, Rows: w.uncommitted})
	}
	return update(func(s *storage) error {
		s.Stages[w.stage.Stream.Name].Stray += w.uncommitted
		return nil
	})
}

func (destination) Publish(_ context.Context, l *sdk.Load, wanted protocol.Stage, c *sdk.Commit) error {
	return update(func(s *storage) error {
		if !s.inRound(wanted) && fault != "publishes-old-round" {
			return sdk.ErrStageMoved
		}
		found := s.Stages[wanted.Stream.Name]
		if len(found.Splits) != len(wanted.Splits) && fault != "publishes-incomplete" {
			return sdk.ErrStageMoved
		}
		rows := found.Stray
		for i, split := range found.Splits {
			if i > 0 || fault != "loses-a-split" {
				rows += split.Rows
			}
		}
		s.commit(l.Streams[0], rows)
		if fault != "leaves-stage" {
			delete(s.Stages, wanted.Stream.Name)
		}
		if fault == "no-checkpoint" {
			return nil
		}
		return keeper.Advance(s.Checkpoints.Swap, c.Checkpoints)
	})
}
