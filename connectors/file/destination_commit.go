package file

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// Commit implements [sdk.Writer]. The swap of the manifest is the commit; if
// what follows it fails, the next run completes it.
func (w *writer) Commit(ctx context.Context, commit *sdk.Commit) error {
	changes := len(commit.Checkpoints) > 0 || w.publishing != nil
	for _, t := range commit.Streams {
		o := w.outputs[t.Index]
		if o.size > 0 || o.Replace && len(o.parts) == 0 { // an empty file says that there are no rows
			if err := w.seal(ctx, o); err != nil {
				return err
			}
		}
		changes = changes || len(o.parts) > 0
	}
	if !changes {
		return nil
	}
	w.commits++
	w.vacant = map[string]bool{}
	m, err := w.root.Update(ctx, func(m *manifest.Manifest) error {
		err := w.apply(ctx, m.Connection(w.load.Connection), commit)
		w.unsettled = w.unsettled || err == nil
		return err
	})
	for _, t := range commit.Streams {
		if o := w.outputs[t.Index]; w.unsettled { // the manifest may name them, so Close must leave them
			o.parts, o.afresh = nil, false
		}
	}
	if err != nil {
		return err
	}
	return w.settle(ctx, m.Connection(w.load.Connection), commit.Streams)
}

// settle gives the streams' committed files their names. One stream's failure does not hold up the others.
func (w *writer) settle(ctx context.Context, c *manifest.Connection, streams []*sdk.Target) error {
	var failure error
	for _, t := range streams {
		s := c.Stream(t.ID)
		if s == nil {
			return sdk.ErrCheckpointMoved
		}
		if err := w.root.Settle(ctx, s); err != nil && failure == nil {
			failure = notInPlace(t, err)
		}
	}
	if failure != nil {
		return failure
	}
	w.unsettled = false
	return nil
}

// notInPlace is the failure of a stream whose committed files cannot take their names.
func notInPlace(t *sdk.Target, err error) error {
	if !ownTrouble(err) {
		return err
	}
	return t.Fail(&protocol.Failure{
		Kind: protocol.ConfigError, Message: "its new files cannot take their names", Err: err,
		Hint: "move what is in their way, or give this user access there. They are kept, and the next run puts them in place",
	})
}

// forgetSettled clears what a manifest that was read again still lists of the writer's earlier commits.
func (w *writer) forgetSettled(c *manifest.Connection) {
	for _, o := range w.outputs {
		if s := c.Stream(o.ID); s != nil {
			s.Pending, s.Obsolete = nil, nil
		}
	}
}

func (w *writer) apply(ctx context.Context, c *manifest.Connection, commit *sdk.Commit) error {
	self := c.Writers[w.run]
	if self != nil && self.Commits == w.commits {
		return nil // an earlier try was written, and its answer lost
	}
	if stage := w.publishing; stage != nil {
		if !c.InRound(stage.Stream, stage.Round) {
			return sdk.ErrStageMoved
		}
		c.DropStage(stage.Stream)
	}
	if self == nil {
		return sdk.ErrCheckpointMoved
	}
	if err := keeper.Advance(c.Checkpoints.Swap, commit.Checkpoints); err != nil {
		return err
	}
	self.Commits, self.Seen = w.commits, now()
	w.forgetSettled(c)
	for _, t := range commit.Streams {
		o, s := w.outputs[t.Index], c.Stream(t.ID)
		if s == nil || s.Claim != o.claim {
			return t.Fail(protocol.CodeNotOwned.Refusef("another connection adopted %s during this run", w.root.URL(o.family.Name(1))))
		}
		if err := w.checkNothingLost(ctx, o, s); err != nil {
			return err
		}
		if err := w.addParts(ctx, o, s); err != nil {
			return blame(t, err)
		}
	}
	return nil
}

// checkNothingLost fails if a part that waits for the commit has been deleted, or all that it would be appended to.
// A new part would hide that from later runs. Only the first try of a commit looks.
func (w *writer) checkNothingLost(ctx context.Context, o *output, s *manifest.Stream) error {
	if o.checkedCommit == w.commits {
		return nil
	}
	for _, p := range o.parts {
		_, err := w.store.Stat(ctx, w.root.Key(p.Staged))
		if errors.Is(err, fs.ErrNotExist) {
			return o.Fail(&protocol.Failure{Kind: protocol.TransientError, Message: w.root.URL(p.Staged) + " was deleted before its commit"})
		}
		if err != nil {
			return blame(o.Target, err)
		}
	}
	if o.Incremental && !o.Replace && !o.afresh {
		isGone, err := w.gone(ctx, s)
		if err != nil {
			return blame(o.Target, err)
		}
		if isGone {
			return o.Fail(sdk.LostDuringLoad("deleted"))
		}
	}
	o.checkedCommit = w.commits
	return nil
}

func (w *writer) addParts(ctx context.Context, o *output, s *manifest.Stream) error {
	old := *s
	s.Lost, s.Snapshot = false, o.Replace && !o.Incremental
	if o.Replace || o.afresh {
		s.Series = nil
	}
	for _, p := range o.parts {
		n := s.Next(o.family)
		name := o.family.Name(n)
		if !old.Holds(o.family, n) && !w.vacant[name] { // it may have appeared since Begin
			if _, err := w.store.Stat(ctx, w.root.Key(name)); err == nil {
				return w.notOurs(o, name)
			} else if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			w.vacant[name] = true
		}
		s.Add(o.family, n, p.Schema, w.run, &p.Rows)
		s.Await(name, p.Staged)
	}
	if !o.Replace {
		return nil
	}
	// With the date in their names, the snapshots of other days are left to the user.
	archived := s.Snapshot && o.claim != o.family
	for name, series := range old.Parts() {
		if s.Pending[name] == "" && (!archived || series.Family == o.family) {
			s.Obsolete = append(s.Obsolete, name)
		}
	}
	return nil
}

// Discard implements [sdk.Writer].
func (w *writer) Discard(ctx context.Context, streams []*sdk.Target) (err error) {
	for _, t := range streams {
		o := w.outputs[t.Index]
		w.dropSpool(o)
		err = errors.Join(err, w.deleteOwn(ctx, o.parts))
		o.parts = nil
	}
	return err
}

// deleteOwn deletes those of the parts that this writer made. The others stay in their stage.
func (w *writer) deleteOwn(ctx context.Context, parts []manifest.Part) (err error) {
	for _, p := range parts {
		if strings.HasPrefix(p.Staged, w.staging) {
			err = errors.Join(err, w.store.Delete(ctx, w.root.Key(p.Staged)))
		}
	}
	return err
}

func (w *writer) discardAll(ctx context.Context) error {
	err := w.Discard(ctx, w.load.Streams)
	if w.tempDir != "" {
		err = errors.Join(err, os.RemoveAll(w.tempDir))
	}
	return err
}

// Close implements [sdk.Writer].
func (w *writer) Close(ctx context.Context) error {
	w.leave(ctx)
	return nil
}

// leave only tidies, and what it cannot the next run does.
func (w *writer) leave(ctx context.Context) {
	err := w.discardAll(ctx)
	unsettled := w.unsettled // for every try, since a commit that got no answer may land between two
	_, updateErr := w.root.Update(ctx, func(m *manifest.Manifest) error {
		c := m.Connection(w.load.Connection)
		if c.Writers[w.run] == nil {
			return sdk.ErrCheckpointMoved
		}
		if unsettled {
			if err := w.settle(ctx, c, w.load.Streams); err != nil {
				return err
			}
		}
		w.forgetSettled(c)
		c.Leave(w.run)
		return nil
	})
	if unsettled {
		err = errors.Join(err, w.sweepAgain(ctx, w.load.Connection))
	}
	if err = errors.Join(err, updateErr); err != nil {
		sdk.Debugf(ctx, "the next run will finish tidying %s: %v", w.url(), err)
	}
}
