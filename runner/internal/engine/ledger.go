package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A ledger saves what one worker confirms. It implements
// relay.Ledger.
//
// The state of a full refresh is never saved, since each attempt starts it
// afresh. The state of an incremental stream that is being reloaded is saved
// only once all of it is committed.
type ledger struct {
	ctx   context.Context
	job   *job
	loads map[protocol.StreamID]*state.Load
	start state.Position
	// discard is for a backfill, which moves no cursor.
	discard bool
	// extended is the last GLOBAL state that the source sent.
	extended *protocol.State

	mu        sync.Mutex
	latest    state.Position             // all that is confirmed
	replacing map[protocol.StreamID]bool // incremental streams whose old data still stands
	dirty     map[protocol.StreamID]bool
	shared    state.Record
	completed map[protocol.StreamID]bool
	moved     bool // whether a state has changed
}

func newLedger(ctx context.Context, j *job, loads []*state.Load, start state.Position, shared state.Record) *ledger {
	l := &ledger{
		ctx: context.WithoutCancel(ctx), job: j, start: start, shared: shared, discard: j.options.Backfill != nil,
		latest: state.Position{Streams: map[protocol.StreamID]*protocol.State{}},
		loads:  map[protocol.StreamID]*state.Load{}, replacing: map[protocol.StreamID]bool{}, dirty: map[protocol.StreamID]bool{},
		completed: map[protocol.StreamID]bool{},
	}
	for _, t := range loads {
		l.loads[t.ID()], l.latest.Streams[t.ID()] = t, start.Streams[t.ID()]
		if t.Staged() && t.Mode.Incremental() {
			l.replacing[t.ID()] = true
		}
	}
	return l
}

func (l *ledger) Admit(kind protocol.StateType) error {
	if saved := l.start.Kind(); saved != "" && saved != protocol.StateLegacy && saved != kind {
		return protocol.Configf("the source now sends %s state, but the saved state is of type %s", kind, saved).
			WithHint("undo the change to the source, or reload: add --refresh --keep-history to this command")
	}
	return nil
}

func (l *ledger) Extend(sent *protocol.State) *protocol.State {
	global := *sent.Global
	global.Streams = slices.Clone(global.Streams)
	if previous := cmp.Or(l.extended, l.start.Shared, l.start.Unsent); previous != nil && previous.Global != nil {
		named := map[protocol.StreamID]bool{}
		for _, s := range global.Streams {
			named[s.Descriptor.ID()] = true
		}
		for _, s := range previous.Global.Streams {
			if !named[s.Descriptor.ID()] {
				global.Streams = append(global.Streams, s)
			}
		}
	}
	l.extended = &protocol.State{Type: protocol.StateGlobal, Global: &global}
	return l.extended
}

func (l *ledger) Confirm(sent *protocol.State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if sent.Kind() != protocol.StateStream {
		l.confirmShared(sent)
		return
	}
	id := sent.Stream.Descriptor.ID()
	if t := l.loads[id]; t != nil && !t.Mode.Incremental() {
		return
	}
	if protocol.IsNull(sent.Stream.State) {
		sent = nil
	}
	l.moved = l.moved || !l.replacing[id] && !sameState(l.latest.Streams[id], sent)
	l.latest.Streams[id], l.dirty[id] = sent, true
}

func (l *ledger) confirmShared(sent *protocol.State) {
	first := l.latest.Shared == nil
	incremental := false
	for id, t := range l.loads {
		if t.Mode.Incremental() {
			incremental = true
			if first {
				l.latest.Streams[id], l.dirty[id] = nil, true
			}
		}
	}
	if !incremental {
		return
	}
	previous := cmp.Or(l.latest.Shared, l.start.Shared)
	l.moved = l.moved || len(l.replacing) == 0 && !sameState(previous, sent)
	l.latest.Shared, l.dirty[state.Shared] = sent, true
}

func sameState(a, b *protocol.State) bool {
	x, _ := protocol.Marshal(a) // both were decoded from JSON
	y, _ := protocol.Marshal(b)
	return string(x) == string(y)
}

func (l *ledger) Complete(id protocol.StreamID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.replacing, id)
	l.dirty[id], l.completed[id] = true, true
	l.job.tally.setComplete(id, true)
}

func (l *ledger) Flush() error {
	entries := l.take()
	if len(entries) == 0 || l.discard {
		return nil
	}
	if err := l.job.Store.SaveEntries(l.ctx, l.job.conn.Name, entries); err != nil {
		return fmt.Errorf("save the state: %w", err)
	}
	return nil
}

func (l *ledger) take() []store.Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	var entries []store.Entry
	for id := range l.dirty {
		t := l.loads[id]
		if l.replacing[id] || id == state.Shared && len(l.replacing) > 0 {
			continue
		}
		entry := store.Entry{Stream: id, State: l.latest.Streams[id]}
		if id == state.Shared {
			entry.State, entry.Memo = l.latest.Shared, l.shared.Encode()
		} else if t != nil {
			entry.Memo = l.recordOf(t).Encode()
		}
		entries = append(entries, entry)
		delete(l.dirty, id)
	}
	return entries
}

// recordOf returns what to store of a load. The size of an overwrite spares the next one a count.
func (l *ledger) recordOf(load *state.Load) state.Record {
	record := load.Record
	if load.Mode == plan.Overwrite {
		record.Rows = new(l.job.tally.stream(load.Stream).readInAttempt())
	}
	return record
}
