package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// A streamStatus is what a stream's entry and its table say together.
type streamStatus struct {
	// checkpoint has the sequence number 0 if there is none.
	checkpoint protocol.Checkpoint
	// intact says that the table is still the stream's, with all that was committed to it.
	intact bool
	// unfinished says that the table lacks the entry's batch.
	unfinished bool
}

// statusOf takes a table that may be nil.
func statusOf(connection string, e *entry, t *table.Table) (s streamStatus, err error) {
	r, err := recordOf(t)
	if err != nil {
		return s, err
	}
	s.checkpoint.Stream = e.Stream
	if e.Checkpoint != nil {
		s.checkpoint = *e.Checkpoint
	}
	s.intact = t != nil && t.UUID == e.TableUUID && r.owner(t) == keeper.Owner{Connection: connection, Stream: e.Stream}
	switch {
	case s.intact:
		s.unfinished = e.Batch != nil && e.Batch.ID != r.Journaled
		if r.Checkpoint != nil && r.Checkpoint.Seq >= s.checkpoint.Seq {
			s.checkpoint = *r.Checkpoint
		}
	case e.TableUUID != "":
		s.checkpoint.Missing = true
		if s.checkpoint.Body == nil { // it went with the table
			s.checkpoint.Body = []byte(encode(protocol.CheckpointBody{Version: protocol.CheckpointVersion}))
		}
	}
	return s, nil
}

// loadStatus also returns the stream's table, which may be nil.
func (d *destination) loadStatus(ctx context.Context, connection string, e *entry) (s streamStatus, t *table.Table, err error) {
	if e.TableUUID != "" {
		t, err = d.catalog.Load(ctx, d.tableName(e.Stream))
		if err != nil {
			return s, nil, err
		}
	}
	s, err = statusOf(connection, e, t)
	return s, t, err
}

// ReadCheckpoints implements [keeper.Store].
func (d *destination) ReadCheckpoints(ctx context.Context, connection string) ([]keeper.Stored, error) {
	s, err := d.loadState(ctx, connection)
	if err != nil {
		return nil, err
	}
	stored := make([]keeper.Stored, len(s.Entries))
	err = inParallel(len(stored), func(i int) error {
		found, t, err := d.loadStatus(ctx, connection, s.Entries[i])
		if err == nil && found.intact && !found.checkpoint.Missing {
			found.checkpoint.Missing, err = wasEmptied(ctx, t)
		}
		found.checkpoint.Unfinished = found.unfinished
		stored[i] = keeper.Stored{Checkpoint: found.checkpoint, Covered: true, Intact: !found.checkpoint.Missing}
		return err
	})
	return slices.DeleteFunc(stored, func(s keeper.Stored) bool { return s.Body == nil }), err
}

// wasEmptied reports whether another engine has removed all rows of an upserted table. One that cannot be read has not been emptied.
func wasEmptied(ctx context.Context, t *table.Table) (bool, error) {
	r, err := recordOf(t)
	if err != nil || !r.HasUpsertedRows {
		return false, err
	}
	isEmpty, err := t.HasNoRows(ctx)
	if err != nil && (errors.Is(err, fs.ErrNotExist) || protocol.AsFailure(err).Kind == protocol.ConfigError) {
		return false, nil
	}
	return isEmpty, err
}

// checkNotDropped fails if the stream would go on from a checkpoint whose table has been dropped since the runner asked for it. e may be nil.
func (s *stream) checkNotDropped(e *entry) error {
	if s.Resumes && s.table == nil && e != nil && e.TableUUID != "" {
		return sdk.LostDuringLoad("dropped")
	}
	return nil
}

// checkNotEmptied fails if the stream would add to rows that another engine has removed. Its next commit would hide that.
func (s *stream) checkNotEmptied(ctx context.Context) error {
	if !s.Resumes && !s.hasWrittenRows {
		return nil
	}
	isEmpty, err := wasEmptied(ctx, s.table)
	if err != nil || !isEmpty {
		return err
	}
	return sdk.LostDuringLoad("emptied")
}

// UpdateCheckpoints implements [keeper.Store].
func (d *destination) UpdateCheckpoints(ctx context.Context, connection string, _ []protocol.StreamID, update func(keeper.Swap) error) error {
	return d.updateState(ctx, connection, func(s *state) error { return update(d.swapIn(ctx, connection, s)) })
}

// swapIn returns the swap that stores checkpoints in the state.
func (d *destination) swapIn(ctx context.Context, connection string, s *state) keeper.Swap {
	return func(prior int64, next protocol.Checkpoint) (bool, error) {
		e := s.entry(next.Stream)
		found, _, err := d.loadStatus(ctx, connection, e)
		if err != nil || found.checkpoint.Seq != prior {
			return false, err
		}
		next.Missing, next.Unfinished = false, false
		e.Checkpoint = &next
		return true, nil
	}
}

// register points the entry at the table. Its checkpoint stays as it was read, so that the load can replace it.
func (e *entry) register(connection string, t *table.Table) error {
	before, err := statusOf(connection, e, t)
	if err != nil || before.intact {
		return err
	}
	e.TableUUID, e.Batch, e.Checkpoint = t.UUID, nil, nil
	if before.checkpoint.Body != nil {
		e.Checkpoint = &before.checkpoint
	}
	return nil
}

// register has the state name the tables of the streams, and returns it.
func (d *destination) register(ctx context.Context, connection string, streams []*stream) (*state, error) {
	current, err := d.loadState(ctx, connection)
	if err != nil {
		return nil, err
	}
	isNew := func(s *stream) bool { return current.entry(s.ID).TableUUID != s.table.UUID }
	if !slices.ContainsFunc(streams, isNew) {
		return current, nil
	}
	err = d.updateState(ctx, connection, func(st *state) error {
		current = st
		for _, s := range streams {
			if err := st.entry(s.ID).register(connection, s.table); err != nil {
				return err
			}
		}
		return nil
	})
	return current, err
}
