package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// LocalState returns the store's copy of a connection's state, and starts nothing.
func (e *Engine) LocalState(ctx context.Context, name string) ([]*protocol.State, error) {
	saved, err := readState(ctx, e.Store, Connection{Name: name}, nil)
	if err != nil {
		return nil, err
	}
	return state.Current(saved.Streams()).States(), nil
}

// State returns where the connection will resume. It asks the destination if that holds the checkpoints.
func (e *Engine) State(ctx context.Context, conn Connection) ([]*protocol.State, error) {
	dest, saved, err := e.openState(ctx, conn)
	if err != nil {
		return nil, err
	}
	dest.Close()
	return state.Current(saved.Streams()).States(), nil
}

// readState reads a connection's state. dest may be nil to read only the store's copy.
func readState(ctx context.Context, st store.Store, conn Connection, dest *connector.Client) (*state.Connection, error) {
	entries, err := st.Entries(ctx, conn.Name)
	if err != nil {
		return nil, err
	}
	c := &state.Connection{Stored: map[protocol.StreamID]state.Stream{}}
	for _, e := range entries {
		record, err := state.DecodeRecord(e.LoadRecord)
		if err != nil {
			return nil, err
		}
		c.Stored[e.Stream] = state.Stream{State: e.State, Record: record}
	}
	if dest == nil || !dest.Spec.Has(protocol.FeatureCheckpoints) {
		return c, nil
	}
	if err := readCheckpoints(ctx, conn, dest, c); err != nil {
		return c, err
	}
	c.ShareEqualStates()
	return c, nil
}

func (e *Engine) openState(ctx context.Context, conn Connection) (*connector.Client, *state.Connection, error) {
	c, err := e.Runtime().Load(ctx, protocol.RoleDestination, conn.Dest)
	if err != nil {
		return nil, nil, err
	}
	dest := c.Client(connector.Options{})
	saved, err := readState(ctx, e.Store, conn, dest)
	if err != nil {
		dest.Close()
	}
	return dest, saved, err
}

// SetState replaces the state of the streams that states name. It touches no data.
func (e *Engine) SetState(ctx context.Context, conn Connection, states []*protocol.State) error {
	return e.editState(ctx, conn, func(streams map[protocol.StreamID]state.Stream) (map[protocol.StreamID]*protocol.State, error) {
		edits := map[protocol.StreamID]*protocol.State{}
		for _, s := range states {
			switch {
			case s.Kind() == protocol.StateStream && s.Stream != nil:
				id := s.Stream.Descriptor.ID()
				if _, known := streams[id]; !known || id == state.Shared {
					return nil, protocol.Configf("connection %s has not synced a stream %s", conn.Name, id).
						WithHint("start from what `runner state show %s` prints", conn.Name)
				}
				edits[id], edits[state.Shared] = s.Body(), nil
			case len(states) == 1 && (s.Kind() == protocol.StateGlobal && s.Global != nil || s.Kind() == protocol.StateLegacy && s.Data != nil):
				for id := range streams {
					edits[id] = nil
				}
				edits[state.Shared] = s.Body()
			default:
				return nil, protocol.Configf("that is not a list of STREAM states, one GLOBAL state, or a LEGACY state").
					WithHint("start from what `runner state show %s` prints", conn.Name)
			}
		}
		return edits, nil
	})
}

// ResetState forgets the cursors of the streams that match, or all state if
// there is no pattern. It touches no data.
func (e *Engine) ResetState(ctx context.Context, conn Connection, patterns []string) error {
	return e.editState(ctx, conn, func(streams map[protocol.StreamID]state.Stream) (map[protocol.StreamID]*protocol.State, error) {
		ids := slices.DeleteFunc(state.SortedIDs(streams), func(id protocol.StreamID) bool { return id == state.Shared })
		matched, err := state.Match(patterns, ids)
		if err != nil {
			return nil, err
		}
		edits := map[protocol.StreamID]*protocol.State{state.Shared: nil}
		remains := false
		for _, id := range ids {
			if matched[id] || len(patterns) == 0 {
				edits[id] = nil
			} else if streams[id].Record.Mode.Incremental() {
				remains = true
			}
		}
		at := state.Current(streams)
		if remains && at.Kind() == protocol.StateLegacy {
			return nil, protocol.Configf("the source keeps one state for all streams, so one of them cannot be reset alone").WithHint("leave out --stream")
		}
		if remains {
			edits[state.Shared] = at.Without(func(id protocol.StreamID) bool { return matched[id] }).Shared
		}
		return edits, nil
	})
}

// editState stores new states, first in the destination if that is the authority.
func (e *Engine) editState(ctx context.Context, conn Connection, edit func(map[protocol.StreamID]state.Stream) (map[protocol.StreamID]*protocol.State, error)) error {
	lock, err := e.lock(ctx, conn.Name)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	dest, saved, err := e.openState(ctx, conn)
	if err != nil {
		return err
	}
	defer dest.Close()
	streams := saved.Streams()
	edits, err := edit(streams)
	if err != nil {
		return err
	}
	if streams[state.Shared].State == nil && edits[state.Shared] == nil {
		delete(edits, state.Shared)
	}
	var entries []store.Entry
	var checkpoints []protocol.Checkpoint
	for id, edited := range edits {
		s := streams[id]
		entries = append(entries, store.Entry{Stream: id, State: edited, LoadRecord: s.Record.Encode()})
		if !saved.InDestination() || s.Seq == 0 && id != state.Shared {
			continue
		}
		if edited != nil && edited.Stream != nil {
			edited = protocol.NewStreamState(s.Record.Dest, edited.Stream.State)
		}
		body, err := protocol.Marshal(protocol.CheckpointBody{Version: protocol.CheckpointVersion, LoadRecord: s.Record.Encode(), State: edited})
		if err != nil {
			return err
		}
		checkpoints = append(checkpoints, protocol.Checkpoint{Stream: s.Record.Dest, Seq: saved.Checkpoints[s.Record.Dest].Seq + 1, Body: body})
	}
	if len(checkpoints) > 0 {
		request := protocol.Request{Command: protocol.CommandSetCheckpoints, Connection: cmp.Or(saved.Owner, conn.Name), Checkpoints: checkpoints}
		if _, err := dest.Do(ctx, request); err != nil {
			return err
		}
	}
	return e.Store.SaveEntries(ctx, conn.Name, entries)
}

// Release frees what the source keeps for the connection, such as a
// replication slot. It reports whether the source keeps anything.
func (e *Engine) Release(ctx context.Context, conn Connection) (bool, error) {
	lock, err := e.lock(ctx, conn.Name)
	if err != nil {
		return false, err
	}
	defer lock.Unlock()
	c, err := e.Runtime().Load(ctx, protocol.RoleSource, conn.Source)
	if err != nil || !c.Spec.Has(protocol.FeatureRelease) {
		return false, err
	}
	link, err := e.link(ctx, conn)
	if err != nil {
		return true, err
	}
	source := c.Client(connector.Options{})
	defer source.Close()
	_, err = source.Do(ctx, protocol.Request{Command: protocol.CommandRelease, Connection: conn.Name, Destination: link})
	return true, err
}

// link is [state.Connection.Link] outside a run. It needs the destination only if the store does not know.
func (e *Engine) link(ctx context.Context, conn Connection) (string, error) {
	saved, err := readState(ctx, e.Store, conn, nil)
	if err != nil {
		return "", err
	}
	if link := saved.Stored[state.Shared].Record.Link; link != "" && conn.Layout == "" {
		return link, nil
	}
	dest, saved, err := e.openState(ctx, conn)
	if err != nil {
		return "", err
	}
	defer dest.Close()
	to, err := identify(ctx, dest)
	return saved.Link(to, false), err
}
