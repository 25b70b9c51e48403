package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// A GlobalReader reads, in one call, all incremental streams that are marked
// [Stream.Global], as a source that follows a change log must. It is called
// after the full refreshes and before the other incremental streams.
//
// The log goes on without a stream that has failed or is left out of a run. So
// keep each stream's position in its own state, and stop a stream that comes
// back once the log has dropped its changes.
type GlobalReader interface {
	ReadGlobal(ctx context.Context, read *GlobalRead) error
}

// A GlobalRead is a read of several streams under one checkpoint.
type GlobalRead struct {
	// Streams are in the catalog's order. One with no State is new to the
	// connection, or is being reloaded, and must be read from its beginning.
	Streams []GlobalStream
	// Stopped has the state of each stream that failed before this read, and will
	// want to go on from there. Not all of them need be global.
	Stopped map[protocol.StreamID]json.RawMessage

	run *readRun
	// failed has the streams that were given to [GlobalRead.Stop].
	failed map[protocol.StreamID]bool
}

// A GlobalStream is one stream of a [GlobalRead].
type GlobalStream struct {
	ID      protocol.StreamID
	Request *Request
	Out     *Emitter
}

// IsPostponed reports whether a stream of Stopped has not failed, but was left for a later run.
// Keep its changes however long that takes.
func (g *GlobalRead) IsPostponed(id protocol.StreamID) bool {
	return g.run.catalog.Lighter != nil && slices.Contains(g.run.catalog.Lighter.Postponed, id)
}

// Resume decodes the shared part of the last checkpoint into v, and leaves v
// alone on a first sync.
func (g *GlobalRead) Resume(v any) error { return decodeState(g.run.shared, v) }

// Checkpoint marks a place to resume after all records so far, in all streams.
// A stream that is not in streams keeps its state.
func (g *GlobalRead) Checkpoint(shared any, streams map[protocol.StreamID]any) (err error) {
	var blob json.RawMessage
	for id, state := range streams {
		if blob, err = protocol.Marshal(state); err != nil {
			return err
		}
		g.run.states[id] = blob
	}
	if g.run.shared, err = protocol.Marshal(shared); err != nil {
		return err
	}
	for _, s := range g.Streams {
		s.Out.uncounted = 0
	}
	return g.run.sendGlobal()
}

// errInterrupted is the failure of the streams that could not go on beside one that was stopped.
var errInterrupted = &protocol.Failure{
	Kind:    protocol.TransientError,
	Message: "it shares a commit with a stream that failed, and can go on in an attempt without that one",
}

// Stop fails one stream with cause. The stream keeps the state of its last
// checkpoint; send it no more records, and leave it out of later checkpoints.
//
// If Stop returns nil, go on with the other streams. Otherwise their records
// cannot be committed apart from this one's: return the error from ReadGlobal,
// and the runner reads them again without it.
func (g *GlobalRead) Stop(id protocol.StreamID, cause error) error {
	g.failed[id], g.run.failed = true, true
	g.run.out.fail(cause, new(id.Descriptor()))
	out := g.Streams[slices.IndexFunc(g.Streams, func(s GlobalStream) bool { return s.ID == id })].Out
	othersUncommitted := slices.ContainsFunc(g.Streams, func(s GlobalStream) bool { return s.ID != id && s.Out.uncounted > 0 })
	switch {
	case g.run.reloading:
		return errInterrupted
	case !othersUncommitted:
		out.uncounted = 0
		return out.end(protocol.StatusIncomplete)
	case out.uncounted == 0: // its status waits, since at that a destination drops all that is uncommitted
		return nil
	}
	return errInterrupted
}

// readLog has the source read its global streams. It returns an error only if the run cannot go on.
func (r *readRun) readLog(ctx context.Context, source Source, read *GlobalRead) error {
	read.run, read.failed = r, map[protocol.StreamID]bool{}
	for _, s := range read.Streams {
		if err := s.Out.report(protocol.StatusStarted); err != nil {
			return err
		}
	}
	readErr := func() (err error) {
		defer catch(&err)
		return source.(GlobalReader).ReadGlobal(ctx, read)
	}()
	if ctx.Err() != nil {
		return fmt.Errorf("stopped: %w", ctx.Err())
	}
	if readErr != nil {
		r.failed = true
		read.report(readErr)
	}
	for _, s := range read.Streams {
		status := protocol.StatusComplete
		if readErr != nil || read.failed[s.ID] {
			status = protocol.StatusIncomplete
		}
		if err := s.Out.end(status); err != nil {
			return err
		}
	}
	return nil
}

// report sends the error that ended the read. Once any stream has failed, the
// runner would take an error that names none for a summary, so each is named.
func (g *GlobalRead) report(err error) {
	if len(g.Streams) > 1 && len(g.failed) == 0 {
		g.run.out.fail(err, nil)
		return
	}
	if errors.Is(err, errInterrupted) {
		err = errInterrupted
	}
	for _, s := range g.Streams {
		if !g.failed[s.ID] {
			g.run.out.fail(err, new(s.ID.Descriptor()))
		}
	}
}

// stoppedStates returns the states of the streams that have failed, here or in an earlier attempt.
func (r *readRun) stoppedStates(reads []streamRead) map[protocol.StreamID]json.RawMessage {
	var ids []protocol.StreamID
	if r.catalog.Lighter != nil {
		ids = slices.Clone(r.catalog.Lighter.Stopped)
	}
	for _, read := range reads {
		if read.err != nil {
			ids = append(ids, read.ID)
		}
	}
	states := map[protocol.StreamID]json.RawMessage{}
	for _, id := range ids {
		if !protocol.IsNull(r.states[id]) {
			states[id] = r.states[id]
		}
	}
	return states
}
