package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A stateSaver saves what one worker's destination confirms. It implements [relay.StateSaver].
//
// The state of a full refresh is never saved, since each attempt starts it afresh.
// The state of an incremental stream that is being reloaded is saved only once all
// of it is committed. A backfill saves nothing, since it moves no cursor.
type stateSaver struct {
	ctx    context.Context
	job    *job
	loads  map[protocol.StreamID]*state.Load
	start  state.Position
	shared state.Record
	// extended is the last GLOBAL state that the source sent.
	extended *protocol.State

	mu       sync.Mutex
	latest   state.Position // all that is confirmed
	progress map[protocol.StreamID]loadProgress
	unsaved  map[protocol.StreamID]bool
	moved    bool // whether a state has changed
	// learnt has the streams whose records have changed them, as they now are.
	learnt map[protocol.StreamID]*plan.Stream
	// respelt has each stream's [state.Record.Respelt].
	respelt map[protocol.StreamID][]string
}

// loadProgress is how far a stream's load has come. Both of the first two lead only to the last.
type loadProgress int

const (
	// loading: each confirmed state can be saved.
	loading loadProgress = iota
	// reloading: the stream's old data still stands, and so must its old state.
	reloading
	// completed: the destination has committed all of it.
	completed
)

func newStateSaver(ctx context.Context, j *job, loads []*state.Load, start state.Position, shared state.Record) *stateSaver {
	s := &stateSaver{
		ctx:      context.WithoutCancel(ctx),
		job:      j,
		loads:    map[protocol.StreamID]*state.Load{},
		start:    start,
		shared:   shared,
		latest:   state.Position{Streams: map[protocol.StreamID]*protocol.State{}},
		progress: map[protocol.StreamID]loadProgress{},
		unsaved:  map[protocol.StreamID]bool{},
		learnt:   map[protocol.StreamID]*plan.Stream{},
		respelt:  map[protocol.StreamID][]string{},
	}
	for _, load := range loads {
		id := load.ID()
		s.loads[id] = load
		s.latest.Streams[id] = start.Streams[id]
		s.progress[id] = loading
		if load.Staged() && load.Mode.Incremental() {
			s.progress[id] = reloading
		}
	}
	return s
}

// isHeldBack reports whether a state must not be saved yet. A shared one waits for every stream that is reloading.
func (s *stateSaver) isHeldBack(id protocol.StreamID) bool {
	if id != state.Shared {
		return s.progress[id] == reloading
	}
	for _, progress := range s.progress {
		if progress == reloading {
			return true
		}
	}
	return false
}

// published saves a load that was made in splits. resumeAt is the state of an incremental one.
func (s *stateSaver) published(load *state.Load, resumeAt json.RawMessage) error {
	id := load.ID()
	s.loads[id] = load
	if load.Mode.Incremental() {
		s.Confirm(protocol.NewStreamState(id, resumeAt))
	}
	s.Complete(id)
	return s.Flush()
}

func (s *stateSaver) Learn(stream *plan.Stream) (loadRecord json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteRespelt(stream)
	s.learnt[stream.ID()] = stream
	if s.isUntold(stream) {
		s.job.warn("stream %s: its records have columns or types that the destination learns of only with the next run, so it may have "+
			"dropped some values. That run mends an overwrite, and an upsert from one of Lighter's sources; refresh any other stream", stream.ID())
	}
	if s.isUntold(stream) || s.job.mustReadAgain.Load() {
		s.job.detach(DetachedToLoad)
	}
	record := s.loads[stream.ID()].Record
	record.Columns, record.Seen, record.Respelt = stream.Columns, stream.Seen, s.respelt[stream.ID()]
	return record.Encode()
}

// noteRespelt finds the columns of an upsert that turn to text while the destination has rows with their old type.
func (s *stateSaver) noteRespelt(stream *plan.Stream) {
	id := stream.ID()
	load, before := s.loads[id], s.learnt[id]
	if before == nil && !load.New && !load.Replaces() {
		before = load.Stream
	}
	if before == nil || !load.Mode.ByKey() || s.job.source.Spec.Lighter == nil {
		return
	}
	for i, was := range before.Columns { // a learner only adds columns at the end
		if stream.Columns[i].TurnedToText(was) {
			s.respelt[id] = append(s.respelt[id], was.Segments()[0])
			s.job.mustReadAgain.Store(true)
		}
	}
}

// isUntold reports whether the destination goes by a schema that we have inferred, and cannot follow the columns that have been learnt since.
func (s *stateSaver) isUntold(stream *plan.Stream) bool {
	isInferred := stream.Flatten || protocol.IsOpen(stream.Source.JSONSchema) && s.job.source.Spec.Lighter != nil
	hasChanged := !slices.EqualFunc(stream.Columns, s.loads[stream.ID()].Columns, func(a, b plan.Column) bool { return a.Learnt == b.Learnt })
	return isInferred && hasChanged && !s.job.dest.Spec.Has(protocol.FeatureEvolve)
}

func (s *stateSaver) Admit(kind protocol.StateType) error {
	if saved := s.start.Kind(); saved != "" && saved != protocol.StateLegacy && saved != kind {
		return protocol.CodeSettingsChanged.Refusef("the source now sends %s state, but the saved state is of type %s", kind, saved).
			WithHint("undo the change to the source, or reload: add --refresh --keep-history to this command")
	}
	return nil
}

func (s *stateSaver) Extend(sent *protocol.State) *protocol.State {
	global := *sent.Global
	global.Streams = slices.Clone(global.Streams)
	if previous := cmp.Or(s.extended, s.start.Shared, s.start.Unsent); previous != nil && previous.Global != nil {
		named := map[protocol.StreamID]bool{}
		for _, stream := range global.Streams {
			named[stream.Descriptor.ID()] = true
		}
		for _, stream := range previous.Global.Streams {
			if !named[stream.Descriptor.ID()] {
				global.Streams = append(global.Streams, stream)
			}
		}
	}
	s.extended = &protocol.State{Type: protocol.StateGlobal, Global: &global}
	return s.extended
}

func (s *stateSaver) Confirm(sent *protocol.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sent.Kind() != protocol.StateStream {
		s.confirmShared(sent)
		return
	}
	id := sent.Stream.Descriptor.ID()
	if load := s.loads[id]; load != nil && !load.Mode.Incremental() {
		return
	}
	if protocol.IsNull(sent.Stream.State) {
		sent = nil
	}
	s.moved = s.moved || !s.isHeldBack(id) && !sameState(s.latest.Streams[id], sent)
	s.latest.Streams[id] = sent
	s.unsaved[id] = true
}

func (s *stateSaver) confirmShared(sent *protocol.State) {
	first := s.latest.Shared == nil
	incremental := false
	for id, load := range s.loads {
		if load.Mode.Incremental() {
			incremental = true
			if first {
				s.latest.Streams[id] = nil
				s.unsaved[id] = true
			}
		}
	}
	if !incremental {
		return
	}
	previous := cmp.Or(s.latest.Shared, s.start.Shared)
	s.moved = s.moved || !s.isHeldBack(state.Shared) && !sameState(previous, sent)
	s.latest.Shared = sent
	s.unsaved[state.Shared] = true
}

func sameState(a, b *protocol.State) bool {
	x, _ := protocol.Marshal(a) // both were decoded from JSON
	y, _ := protocol.Marshal(b)
	return string(x) == string(y)
}

func (s *stateSaver) Complete(id protocol.StreamID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress[id] = completed
	s.unsaved[id] = true
	s.job.tally.setComplete(id, true)
}

func (s *stateSaver) Flush() error {
	entries := s.take()
	if len(entries) == 0 || s.job.options.Backfill != nil {
		return nil
	}
	if err := s.job.Store.SaveEntries(s.ctx, s.job.conn.Name, entries); err != nil {
		return fmt.Errorf("save the state: %w", err)
	}
	return nil
}

func (s *stateSaver) take() []store.Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	var entries []store.Entry
	for id := range s.unsaved {
		load := s.loads[id]
		if s.isHeldBack(id) {
			continue
		}
		entry := store.Entry{Stream: id, State: s.latest.Streams[id]}
		if id == state.Shared {
			entry.State, entry.LoadRecord = s.latest.Shared, s.shared.Encode()
		} else if load != nil {
			entry.LoadRecord = s.recordOf(load).Encode()
		}
		entries = append(entries, entry)
		delete(s.unsaved, id)
	}
	return entries
}

// recordOf returns what to store of a load. The size of an overwrite spares the next one a count.
func (s *stateSaver) recordOf(load *state.Load) state.Record {
	record := load.Record
	if learnt := s.learnt[load.ID()]; learnt != nil {
		record.Columns, record.Seen, record.Untold = learnt.Columns, learnt.Seen, s.isUntold(learnt)
		record.Respelt = s.respelt[load.ID()]
	}
	if load.Mode == plan.Overwrite || load.Mode == plan.FullHistory {
		record.Rows = new(s.job.tally.stream(load.Stream).rowsLoaded())
	}
	return record
}
