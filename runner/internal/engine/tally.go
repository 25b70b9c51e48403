package engine

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/relay"
	"github.com/lighterdata/lighter/runner/internal/secret"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// maxNotes bounds a run's warnings, and its schema changes.
const maxNotes = 200

// A tally gathers a run's figures while it goes on.
type tally struct {
	masker *secret.Masker

	mu      sync.Mutex
	base    Result
	order   []protocol.StreamID
	streams map[protocol.StreamID]*streamTally
	// activity gives [Result.Activity]. It may be nil.
	activity func() string
	lag      lagReport
}

type streamTally struct {
	relay.Counters
	deleted  atomic.Int64
	mode     plan.Mode
	logged   bool
	compared bool
	complete bool
	shrunk   *Shrink
	// readBefore and committedBefore are the counts at the start of the stream's latest attempt.
	readBefore, committedBefore int64
	// stagedRows is the size of a load in splits, some of which an earlier attempt may have read. It is nil for any other.
	stagedRows *int64
}

// rowsLoaded returns the size of the latest attempt's load, once that is complete.
func (s *streamTally) rowsLoaded() int64 {
	if s.stagedRows != nil {
		return *s.stagedRows
	}
	return s.readInAttempt()
}

func (s *streamTally) readInAttempt() int64 { return s.Read.Load() - s.readBefore }

// caughtUp reports whether the source ended the stream in the latest attempt, and all that it sent is committed.
func (s *streamTally) caughtUp() bool {
	return s.SourceComplete.Load() && s.Committed.Load()-s.committedBefore == s.readInAttempt()
}

func (t *tally) update(change func(*Result)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.base)
}

// stream returns the stream's figures, which are new only in its first attempt.
func (t *tally) stream(s *plan.Stream) *streamTally {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.streams[s.ID()] == nil {
		t.streams[s.ID()] = &streamTally{mode: s.Mode.AsWritten(), logged: s.SharesState(), compared: s.DetectDeletes || s.DetectAdmitted}
		t.order = append(t.order, s.ID())
	}
	return t.streams[s.ID()]
}

// startLoad notes that an attempt at the stream begins.
func (t *tally) startLoad(stream *plan.Stream) {
	s := t.stream(stream)
	s.readBefore, s.committedBefore = s.Read.Load(), s.Committed.Load()
	s.stagedRows = nil
	s.SourceComplete.Store(false)
	t.setComplete(stream.ID(), false)
}

func (t *tally) setShrunk(id protocol.StreamID, shrunk Shrink) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.streams[id].shrunk = &shrunk
}

func (t *tally) setComplete(id protocol.StreamID, complete bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.streams[id].complete = complete
}

func (t *tally) setActivity(activity func() string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.activity = activity
}

// note adds text to a list of the result's, and reports whether it is new there.
func (t *tally) note(list *[]string, text string) bool {
	text = t.masker.Mask(text)
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case slices.Contains(*list, text):
		return false
	case len(*list) < maxNotes:
		*list = append(*list, text)
	case len(*list) == maxNotes:
		*list = append(*list, "and more: see the job's log")
	}
	return true
}

// snapshot returns the result so far. With a final status, err says why it failed.
func (t *tally) snapshot(status store.Status, err error) *Result {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.base
	r.Status, r.Seconds = status, float64(time.Since(r.StartedAt).Milliseconds())/1000
	r.Warnings, r.SchemaChanges, r.Metrics = slices.Clone(r.Warnings), slices.Clone(r.SchemaChanges), maps.Clone(r.Metrics)
	r.NewStreams, r.DroppedStreams, r.GoneStreams = slices.Clone(r.NewStreams), slices.Clone(r.DroppedStreams), slices.Clone(r.GoneStreams)
	if t.activity != nil {
		r.Activity = t.activity()
	}
	if status != store.Running && status != store.Cancelled {
		r.RetryCause = nil
	}
	r.Lag, r.err = t.lag.seconds(), err
	failed := map[protocol.StreamID]string{}
	if err != nil {
		r.Error = Describe(err, t.masker)
		for _, cause := range split(err) {
			if e, ok := errors.AsType[*connector.Error](cause); ok {
				failed[e.Stream] = t.masker.Mask(e.Failure.Error())
			}
		}
		for _, q := range r.Error.Questions {
			failed[q.Stream] = q.Message
		}
	}
	r.Streams = make([]StreamResult, len(t.order))
	for i, id := range t.order {
		s := t.streams[id]
		counts := Counts{s.Read.Load(), s.Committed.Load(), s.Flagged.Load(), s.Bytes.Load(), s.deleted.Load()}
		r.Streams[i] = StreamResult{
			Name: id.Name, Namespace: id.Namespace, Mode: s.mode, Status: s.status(status, failed[id] != ""),
			Counts: counts, Estimate: s.Estimate.Load(), Shrunk: s.shrunk, Error: failed[id], Logged: s.logged, Compared: s.compared,
		}
		r.Counts.add(counts)
	}
	return &r
}

func (s *streamTally) status(run store.Status, failed bool) StreamStatus {
	switch {
	case failed:
		return StreamFailed
	case s.complete || run == store.Succeeded:
		return StreamComplete
	case run != store.Running:
		return StreamIncomplete
	case s.RateLimitedUntil.Load() > time.Now().UnixMilli():
		return StreamRateLimited
	case s.Started.Load():
		return StreamRunning
	}
	return StreamPending
}
