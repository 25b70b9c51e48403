package state

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// A Position is where a connection's source resumes.
type Position struct {
	Streams map[protocol.StreamID]*protocol.State
	Shared  *protocol.State
	// Unsent is a GLOBAL state that the source is not given. It is kept for the streams that are not in the run.
	Unsent *protocol.State
}

// PositionOf returns the position that the streams' states make.
func PositionOf(streams map[protocol.StreamID]Stream) Position {
	at := Position{Streams: map[protocol.StreamID]*protocol.State{}, Shared: streams[Shared].State}
	for id, s := range streams {
		if id != Shared && s.State != nil && s.State.Stream != nil && !protocol.IsNull(s.State.Stream.State) {
			at.Streams[id] = s.State
		}
	}
	return at
}

// Current is [PositionOf] without what a run would not resume from.
func Current(streams map[protocol.StreamID]Stream) Position {
	at := PositionOf(streams)
	if len(at.Streams) > 0 && at.Kind() == protocol.StateLegacy {
		at.Shared = nil
	}
	return at.Without(func(id protocol.StreamID) bool {
		record := streams[id].Record
		return record.Loaded() && !record.Mode.Incremental()
	})
}

// Kind returns the type of the state, or "" if there is none.
func (p Position) Kind() protocol.StateType {
	switch {
	case p.Shared != nil:
		return p.Shared.Kind()
	case len(p.Streams) > 0:
		return protocol.StateStream
	}
	return ""
}

// States returns the content of a state file.
func (p Position) States() []*protocol.State {
	if p.Shared != nil {
		return []*protocol.State{p.Shared}
	}
	states := []*protocol.State{}
	for _, id := range SortedIDs(p.Streams) {
		states = append(states, p.Streams[id])
	}
	return states
}

// Without returns the position with no state for the streams that drop reports.
func (p Position) Without(drop func(protocol.StreamID) bool) Position {
	p.Streams = maps.Clone(p.Streams)
	maps.DeleteFunc(p.Streams, func(id protocol.StreamID, _ *protocol.State) bool { return drop(id) })
	if p.Shared != nil && p.Shared.Global != nil {
		global := *p.Shared.Global
		global.Streams = slices.DeleteFunc(slices.Clone(global.Streams), func(s protocol.StreamState) bool {
			return drop(s.Descriptor.ID()) || protocol.IsNull(s.State)
		})
		p.Shared = &protocol.State{Type: protocol.StateGlobal, Global: &global}
	}
	return p
}

// sharedCovers reports whether the source would resume the stream from the shared state.
func (p Position) sharedCovers(id protocol.StreamID) bool {
	if p.Shared == nil || p.Shared.Global == nil {
		return p.Shared != nil
	}
	return p.partOfShared(id) != nil
}

// partOfShared returns the stream's own part of a GLOBAL state, or nil.
func (p Position) partOfShared(id protocol.StreamID) json.RawMessage {
	if p.Shared == nil || p.Shared.Global == nil {
		return nil
	}
	for _, s := range p.Shared.Global.Streams {
		if s.Descriptor.ID() == id && !protocol.IsNull(s.State) {
			return s.State
		}
	}
	return nil
}

// resume returns where the source starts for the loads.
func (d *decider) resume(loads []*Load) (Position, error) {
	at := d.position
	restarted := map[protocol.StreamID]bool{}
	var someResume, someReload, someIncremental, someGlobal bool
	for _, l := range loads {
		restarted[l.ID()] = l.Read != Resume
		someResume = someResume || l.Read == Resume
		someReload = someReload || l.Read == Restart && l.Mode.Incremental() && (l.Staged() || l.seq > 0)
		someIncremental = someIncremental || l.Mode.Incremental()
		someGlobal = someGlobal || l.SharesState()
		if at.Streams[l.ID()] != nil { // the source has moved on from a shared state to one for each stream
			at.Shared = nil
		}
	}
	at = at.Without(func(id protocol.StreamID) bool { return restarted[id] })
	switch {
	case !someIncremental && d.MovesLog: // with no state it would move the log to the present
		return Position{Shared: at.Shared}, nil
	case !someResume && someGlobal:
		return Position{Unsent: at.Shared}, nil
	case !someResume:
		return Position{}, nil
	case someReload && at.Kind() == protocol.StateLegacy:
		return at, protocol.Configf("the source keeps one state for all streams, so one of them cannot be reloaded alone").
			WithHint("reload them all: add --refresh --keep-history to this command")
	}
	return at, nil
}
