package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// A readRun is the read command.
type readRun struct {
	out     *output
	catalog *protocol.ConfiguredCatalog
	states  map[protocol.StreamID]json.RawMessage
	failed  bool

	// reloading says that an incremental stream is read in place of its saved
	// state. Under GLOBAL checkpoints, all incremental streams then commit together.
	reloading bool

	// With a global stream in the catalog or in the state, every checkpoint is GLOBAL.
	global    bool
	shared    json.RawMessage
	uncounted int64
	// sent counts the GLOBAL checkpoints.
	sent     int64
	feedback *feedback
}

// A streamRead is one configured stream, or the reason why it cannot be read.
type streamRead struct {
	GlobalStream
	stream Stream
	schema json.RawMessage
	err    error
}

func (s *session) read(ctx context.Context, source Source, req *protocol.Request) error {
	run := &readRun{out: s.out, feedback: s.feedback, catalog: req.Catalog, states: map[protocol.StreamID]json.RawMessage{}}
	if err := run.loadState(req.State); err != nil {
		return err
	}
	offered, err := s.offeredStreams(ctx, source)
	if err != nil {
		return err
	}
	// Full refreshes go first: each is committed on its own, which must not
	// fall between the rows of a change log and their checkpoint.
	var full, incremental []streamRead
	var global []GlobalStream
	for i := range req.Catalog.Streams {
		switch r := run.prepare(ctx, source, offered, &req.Catalog.Streams[i]); {
		case r.err != nil || !r.Request.Incremental:
			full = append(full, r)
		case r.stream.Global && r.Request.Range == nil:
			r.Request.Columns = protocol.Columns(r.schema)
			global = append(global, r.GlobalStream)
		default:
			incremental = append(incremental, r)
		}
	}
	run.global = len(global) > 0 || !protocol.IsNull(run.shared)
	if err := run.each(ctx, full); err != nil {
		return err
	}
	// The log comes before the other incremental streams. Its snapshot may wait for
	// every open transaction on the server, and during a reload the destination's
	// stays open from their first row to their end.
	if len(global) > 0 {
		if err := run.readLog(ctx, source, &GlobalRead{Streams: global, Stopped: run.stoppedStates(full)}); err != nil {
			return err
		}
	}
	err = run.each(ctx, incremental)
	if err == nil && run.failed {
		return errReported
	}
	return err
}

// each reads the streams one after another.
func (r *readRun) each(ctx context.Context, reads []streamRead) error {
	for _, s := range reads {
		err := r.attempt(ctx, s.Out, func() error {
			if s.err != nil {
				return s.err
			}
			if s.stream.Read == nil {
				return protocol.Configf("stream %q has no Read function", s.ID).WithHint("this is a fault in the connector")
			}
			req := *s.Request // only the stream that is being read holds its columns
			req.Columns = protocol.Columns(s.schema)
			return s.stream.Read(context.WithValue(ctx, streamKey{}, s.ID), &req, s.Out)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *readRun) loadState(file json.RawMessage) error {
	states, err := protocol.ParseStateFile(file)
	if err != nil {
		return &protocol.Failure{Kind: protocol.ConfigError, Message: "the state cannot be read", Err: err}
	}
	for _, state := range states {
		switch {
		case state.Stream != nil:
			r.states[state.Stream.Descriptor.ID()] = state.Stream.State
		case state.Global != nil:
			r.shared = state.Global.Shared
			for _, s := range state.Global.Streams {
				r.states[s.Descriptor.ID()] = s.State
			}
		default:
			return protocol.CodeStateUnreadable.Refusef("the state is of type LEGACY, which this connector never writes").
				WithHint("give a list of STREAM states, as `runner state show` prints it")
		}
	}
	return nil
}

func (r *readRun) prepare(ctx context.Context, source Source, offered map[protocol.StreamID]Stream, c *protocol.ConfiguredStream) streamRead {
	id := c.Stream.ID()
	req := &Request{
		Incremental: c.SyncMode == protocol.Incremental,
		Cursor:      strings.Join(c.CursorField, "."),
		Dedup:       c.DestinationMode == protocol.AppendDedup,
		Replace:     c.Replaces(),
		stream:      id,
	}
	for _, path := range c.PrimaryKey {
		req.Key = append(req.Key, strings.Join(path, "."))
	}
	if r.catalog.Lighter != nil {
		req.Options = *r.catalog.Lighter
	}
	var options protocol.StreamOptions
	if c.Lighter != nil {
		options = *c.Lighter
	}
	req.Where, req.Range = options.Where, options.Range
	req.Buckets, req.Versions = options.Buckets, options.Versions
	req.Protection = options.Protection
	req.Returned, req.Dropped = options.Returned, options.Dropped
	req.KeepHistory, req.FormerState, req.Fill = options.KeepHistory, options.FormerState, options.Fill
	req.Replace = req.Replace || options.KeepHistory // either way, the records must be the whole stream
	r.reloading = r.reloading || req.Incremental && req.Replace
	out := &Emitter{ctx: ctx, run: r, id: id, prefix: protocol.RecordPrefix(id), checkpoints: r.checkpointPolicy(req)}
	if out.checkpoints != noCheckpoints {
		req.State = r.states[id]
	} else {
		delete(r.states, id)
	}

	read := streamRead{GlobalStream: GlobalStream{ID: id, Request: req, Out: out}, schema: c.Stream.JSONSchema}
	var found bool
	if options.SQL != "" {
		read.stream, read.err = query(ctx, source, id.Name, options.SQL)
	} else if read.stream, found = offered[id]; !found {
		read.err = protocol.Configf("the source has no stream %q", id).WithHint("see its streams with `runner discover`")
	}
	if !read.stream.ChooseCursor || req.Cursor == "" {
		req.Cursor = read.stream.Cursor
	}
	switch {
	case read.err != nil || !req.Incremental:
	case !read.stream.Incremental:
		read.err = protocol.Configf("stream %q can only be read in full", id)
	case read.stream.ChooseCursor && req.Cursor == "":
		read.err = protocol.Configf("stream %q needs a cursor to be read incrementally", id)
	}
	return read
}

func (r *readRun) checkpointPolicy(req *Request) checkpointPolicy {
	switch {
	case !req.Incremental || req.Range != nil:
		return noCheckpoints
	case req.Replace && r.catalog.Lighter != nil: // Airbyte can resume a reload, so it gets them all
		return lastCheckpoint
	}
	return everyCheckpoint
}

// attempt calls read between the statuses of its stream. It returns an error
// only if the run cannot go on.
func (r *readRun) attempt(ctx context.Context, out *Emitter, read func() error) error {
	if err := out.report(protocol.StatusStarted); err != nil {
		return err
	}
	err := func() (err error) {
		defer catch(&err)
		return read()
	}()
	// A Read that returns nil on cancellation has still not reached its end.
	if ctx.Err() != nil {
		return fmt.Errorf("stopped: %w", ctx.Err())
	}
	if err != nil {
		r.failed = true
		r.out.fail(err, new(out.id.Descriptor()))
		return out.end(protocol.StatusIncomplete)
	}
	return out.end(protocol.StatusComplete)
}

func (r *readRun) sendGlobal() error {
	global := &protocol.GlobalState{Shared: r.shared}
	for _, c := range r.catalog.Streams {
		if blob := r.states[c.Stream.ID()]; !protocol.IsNull(blob) {
			global.Streams = append(global.Streams, protocol.StreamState{Descriptor: c.Stream.ID().Descriptor(), State: blob})
		}
	}
	state := &protocol.State{Type: protocol.StateGlobal, Global: global, SourceStats: protocol.Stats(r.uncounted)}
	r.uncounted = 0
	r.sent++
	return r.out.send(&protocol.Message{Type: protocol.TypeState, State: state})
}
