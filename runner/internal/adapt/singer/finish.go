package singer

import (
	"encoding/json"

	"github.com/lighterdata/lighter/protocol"
)

// checkpoint sends the latest state, less what must not be kept yet.
func (r *reader) checkpoint() {
	parts, rest := r.catalog.split(r.latest)
	waiting := false
	for _, s := range r.streams {
		if r.mayHaveUnsentRows(s) {
			waiting = true
			continue
		}
		if r.latest != nil {
			s.noteBookmark(parts[s.entry])
		}
		if s.spool != nil || s.phase == logStarting || s.phase == logBehind {
			waiting = true
			continue
		}
		if r.latest != nil {
			s.saved.Value = s.bookmark
		}
		s.saved.Version, s.saved.Mixed = json.Number(s.held), s.mixed
	}
	if r.latest != nil && !waiting {
		r.shared.Value = rest
	}
	r.shared.Following = r.following()
	if state := globalState(r.shared, r.streams); state != nil {
		r.emit(&protocol.Message{Type: protocol.TypeState, State: state})
	}
}

// noteBookmark takes the stream's part of a new state.
//
// When pipelinewise-tap-postgres turns to the log for some streams, it drops the bookmarks
// of those whose snapshots it has just taken. They are kept, or each run would take them again.
func (s *stream) noteBookmark(part object) {
	tookSnapshot := s.phase != logUnused && s.activated != ""
	if len(part) > 0 || !tookSnapshot {
		s.bookmark = part
	}
}

// finish says what has become of each stream, once the tap has exited 0.
func (r *reader) finish(resumed bool) error {
	r.batching = false // every file has been sent
	var complete []*stream
	failures := r.leftOut
	for _, s := range r.streams {
		failure, err := r.settle(s)
		if err != nil {
			return err
		}
		if !s.seen && (s.whole() || !r.spoke && !resumed) {
			failure = protocol.CodeEmptyInput.Refusef("the tap exited without a SCHEMA or a record for it, so nothing was changed").
				WithHint("see the job's log; if the tap reads only --properties, or only --catalog, say so under capabilities in a descriptor file")
		}
		if s.phase == logStarting {
			s.phase = logFollowing
		}
		switch {
		case failure != nil:
			failures = append(failures, streamFailure{s.id, failure})
		case s.seen:
			complete = append(complete, s)
		default:
			r.warn(s, "the tap sent neither a SCHEMA nor a record for it")
		}
	}
	if r.spoke {
		r.checkpoint()
	}
	for _, s := range complete {
		r.emit(protocol.StatusMessage(s.id, protocol.StatusComplete))
	}
	if err := r.flush(); err != nil {
		return err
	}
	for _, f := range failures {
		if err := r.report(f.id, f.failure); err != nil {
			return err
		}
	}
	return nil
}
