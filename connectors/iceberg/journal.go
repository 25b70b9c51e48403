package iceberg

import (
	"context"
	"errors"
	"io/fs"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rest"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// A commit that spans tables, or has a checkpoint that streams share, is first journaled in the connection's state.

// journal stores the changes, and then names them in the state together with the checkpoints. From then on they count as committed.
func (d *destination) journal(ctx context.Context, connection string, changes []*change, checkpoints []protocol.Checkpoint) error {
	err := inParallel(len(changes), func(i int) error { return changes[i].stream.Fail(changes[i].store(ctx)) })
	if err != nil {
		return err
	}
	return d.updateState(ctx, connection, func(st *state) error {
		if err := keeper.Advance(d.swapIn(ctx, connection, st), checkpoints); err != nil {
			return err
		}
		for _, c := range changes {
			e := st.entry(c.stream.ID)
			found, err := statusOf(connection, e, c.stream.table)
			if err != nil {
				return err
			}
			if found.unfinished {
				return sdk.ErrCheckpointMoved
			}
			e.Batch, c.journaled = c.batch, true
		}
		return nil
	})
}

func (c *change) store(ctx context.Context) (err error) {
	c.Version = formatVersion
	c.Files, err = c.Layout.EncodeFiles(c.files)
	if err != nil {
		return err
	}
	return c.stream.table.PutDocument(ctx, c.batch, changeDocument, []byte(encode(c)))
}

// loadChange returns a stored one, or [fs.ErrNotExist] if any of its files is gone.
func (s *stream) loadChange(ctx context.Context, b *table.Batch) (*change, error) {
	text, err := s.table.Get(ctx, s.table.DocumentURL(b, changeDocument))
	if err != nil {
		return nil, err
	}
	c := &change{stream: s, batch: b, journaled: true}
	if err := decode(s.table, text, c); err != nil {
		return nil, err
	}
	c.Layout = table.NewLayout(c.Layout.Schema, c.Layout.Spec)
	c.files, err = c.Layout.DecodeFiles(c.Files)
	if err != nil {
		return nil, err
	}
	for _, f := range append(keyFiles(c.files), c.Removals...) {
		if err := s.table.Stat(ctx, f.URL); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// replayJournal applies the change that the stream's entry names, if the table lacks it. e may be nil.
func (s *stream) replayJournal(ctx context.Context, e *entry) error {
	if e == nil {
		return nil
	}
	found, err := statusOf(s.connection, e, s.table)
	if err != nil || !found.unfinished {
		return err
	}
	c, err := s.loadChange(ctx, e.Batch)
	if err == nil {
		err = c.apply(ctx)
	}
	if errors.Is(err, fs.ErrNotExist) && c == nil || errors.Is(err, errConcurrentCommit) {
		return s.disown(ctx)
	}
	return err
}

// disown clears the owner of a table that can no longer get a change which its checkpoint covers, so that the stream is read again.
// It does nothing if another process has applied that change meanwhile.
func (s *stream) disown(ctx context.Context) error {
	if err := s.table.Reload(ctx); err != nil {
		return err
	}
	var lost error
	err := s.table.Update(ctx, func() (*rest.Commit, error) {
		st, err := s.loadState(ctx, s.connection)
		if err != nil {
			return nil, err
		}
		found, err := statusOf(s.connection, st.entry(s.ID), s.table)
		if err != nil || !found.unfinished {
			return nil, err
		}
		lost = protocol.CodeChangesMissing.Refusef("table %q lacks the rows of a commit that was cut short, and their files are gone", s.name).
			WithHint("read the stream again: add %s %s", protocol.StreamFlag("--adopt", s.ID), protocol.ReloadFlags(s.ID))
		return s.ownerlessCommit()
	})
	return errors.Join(err, lost)
}
