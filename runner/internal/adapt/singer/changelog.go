package singer

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// A tap reads all its LOG_BASED streams from one replication slot, and frees the
// log up to the oldest bookmark that it is given. So the bookmark of a stream that a
// run leaves out may come to point at changes that are gone, and Postgres then starts
// further on without a word. The shared state lists the streams that have kept up.

// A logPhase is where a stream stands with the tap's change log.
type logPhase int

const (
	// logUnused is a stream that is not read from the log.
	logUnused logPhase = iota
	// logStarting has no bookmark, and has had no row yet. A tap may note its place in
	// the log before the first row, and from that bookmark it would skip the snapshot.
	// The first row, or the tap's exit 0, makes it logFollowing.
	logStarting
	// logFollowing has a bookmark that can be trusted.
	logFollowing
	// logBehind may have missed changes. It is logFollowing again once a new snapshot has replaced its rows.
	logBehind
)

// replication returns the method that the tap is told to use.
func (s *stream) replication() string {
	switch {
	case s.forced() != "":
		return s.forced()
	case !s.incremental():
		return fullTable
	case s.method() == logBased:
		return logBased
	}
	return incremental
}

// phaseAtStart returns where a stream stands, once it has its saved part.
func (s *stream) phaseAtStart(shared sharedState) logPhase {
	hasBookmark := len(s.saved.Value) > 0 || s.resumed && shared.Value != nil
	switch {
	case s.replication() != logBased:
		return logUnused
	case !hasBookmark && s.held == "":
		return logStarting
	case !hasBookmark: // the tap has dropped it, to ask for a new snapshot
		return logBehind
	case slices.Contains(shared.Following, s.tapID) || needsNoSlot(s.saved.Value):
		return logFollowing
	}
	return logBehind
}

// needsNoSlot reports whether a bookmark is a place in MySQL's binlog. The server
// keeps that whoever reads it, and refuses a place that it no longer has.
func needsNoSlot(bookmark object) bool {
	return bookmark.has("log_file") || slices.ContainsFunc(bookmark, func(m member) bool { return needsNoSlot(parseObject(m.value)) })
}

// recoverBehind drops the bookmark of each stream that is behind, so that the tap
// sends a new snapshot. One whose rows that snapshot could not replace is not read.
func (r *reader) recoverBehind() {
	var stopped []*stream
	for _, s := range r.streams {
		if s.phase != logBehind {
			continue
		}
		if r.canReplace(s) && s.held != "" && r.shared.Value == nil {
			s.saved.Value = nil
			r.log([]byte("stream " + s.id.String() + " may have missed changes in the tap's log, so it gets a new snapshot"))
		} else {
			stopped = append(stopped, s)
		}
	}
	failure := missedChanges(stopped...)
	for _, s := range stopped {
		r.leaveOut(s, failure)
	}
}

// missedChanges names all the streams in its hint, since a reload is committed only by a run that succeeds.
func missedChanges(streams ...*stream) *protocol.Failure {
	var flags []string
	for i, s := range streams {
		if i == len(streams)-1 {
			flags = append(flags, protocol.ReloadFlags(s.id))
		} else {
			flags = append(flags, protocol.StreamFlag("--refresh", s.id))
		}
	}
	return protocol.CodeChangesMissing.Refusef("it may have missed changes: a run left it out while the tap's log moved on, or the tap dropped its bookmark").
		WithHint("take a new snapshot: add %s to this command", strings.Join(flags, " "))
}

// following returns the streams whose bookmarks can be trusted after this run.
func (r *reader) following() []string {
	var ids []string
	readsLog := false
	for _, s := range r.streams {
		readsLog = readsLog || s.phase != logUnused
		if s.phase == logStarting || s.phase == logFollowing {
			ids = append(ids, s.tapID)
		}
	}
	if readsLog {
		slices.Sort(ids)
		return ids
	}
	return slices.DeleteFunc(slices.Clone(r.shared.Following), func(id string) bool {
		return slices.ContainsFunc(r.streams, func(s *stream) bool { return s.tapID == id })
	})
}

// avoidLog sets up a preview, which must not move the slot. A LOG_BASED stream is
// read as a whole table instead, or left out if the tap cannot be told to do that.
func (r *reader) avoidLog() {
	selects := r.plugin.can(takesCatalog) || r.plugin.can(takesProperties)
	alwaysReadsLog := !selects && slices.ContainsFunc(r.catalog.entries, func(e *entry) bool { return e.method() == logBased })
	for _, s := range slices.Clone(r.streams) {
		needed := append(r.catalog.ancestors(s.entry), s.entry)
		switch {
		case alwaysReadsLog || slices.ContainsFunc(needed, func(e *entry) bool { return e.forced() == logBased }):
			r.leaveOut(s, protocol.CodeWouldMoveSlot.Refusef("the tap can read it only with its change log, and that could discard changes which a sync still needs").
				WithHint("leave it out with --stream; `runner plan` shows what a sync would do, and reads no rows"))
		case s.replication() == logBased:
			s.SyncMode = protocol.FullRefresh
			r.warn(s, "it is read in full here, since reading the tap's log could discard changes which a sync still needs")
		}
	}
}
