package state

import (
	"maps"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A decider holds what is worked out once for all streams.
type decider struct {
	*Request
	streams, byDest map[protocol.StreamID]Stream
	// absent holds the streams that have been loaded and are not in the plan.
	absent []protocol.StreamID
	// lastLoads and unplanned also have the streams whose data is gone from the destination.
	lastLoads                     map[protocol.StreamID]Record
	unplanned                     []protocol.StreamID
	position                      Position
	refreshed, discarded, adopted map[protocol.StreamID]bool
	sourceNames                   shortNames
	destNames                     shortNames
	warnings                      []string
}

// Decide holds each planned stream against what is remembered of it and what the
// destination has. No edit starts a reload, and nothing is destroyed that the
// choices do not name.
//
// An error means that nothing may be loaded. If it is [Questions], it has all of them.
func Decide(r *Request) (*Decision, error) {
	d, err := newDecider(r)
	if err != nil {
		return nil, err
	}
	streams, err := d.streamsToLoad()
	if err != nil {
		return nil, err
	}
	questions := d.checkIdentities()
	var loads []*Load
	for _, stream := range streams {
		load, asked := d.decide(d.candidate(stream))
		questions = append(questions, asked...)
		if len(asked) == 0 {
			loads = append(loads, load)
		}
	}
	if q := d.checkKeptSource(loads); q != nil {
		questions = append(questions, q)
	}
	switch {
	case d.Backfill != nil:
		questions.referToOrdinaryRun("a backfill")
	case d.Only != nil:
		questions.referToOrdinaryRun("verify")
	}
	if d.refusesRun(questions, loads) {
		return nil, questions
	}
	position, err := d.resume(loads)
	if err != nil {
		return nil, err
	}
	return &Decision{
		Loads:     loads,
		Stopped:   questions,
		Position:  position,
		Shared:    d.sharedRecord(loads),
		SharedSeq: d.State.Checkpoints[Shared].Seq,
		New:       d.newStreams(loads),
		Dropped:   d.droppedStreams(),
		Warnings:  d.warnings,
	}, nil
}

func newDecider(r *Request) (*decider, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	ids := plan.IDs(r.Plan.Streams)
	d := &decider{
		Request:     r,
		streams:     r.State.Streams(),
		byDest:      r.State.byDestination(),
		absent:      r.State.AbsentFrom(ids),
		sourceNames: newShortNames(ids),
		destNames:   newShortNames(destIDs(r.Plan.Streams)),
	}
	d.position = PositionOf(d.streams)
	d.lastLoads = r.State.lastLoads()
	unplanned := maps.Clone(d.lastLoads)
	for _, id := range ids {
		delete(unplanned, id)
	}
	d.unplanned = SortedIDs(unplanned)
	var err error
	if d.refreshed, err = Match(r.Refresh, ids); err != nil {
		return nil, err
	}
	if d.discarded, err = Match(r.Discard, ids); err != nil {
		return nil, err
	}
	for _, text := range r.Discard {
		if !slices.ContainsFunc(SortedIDs(d.refreshed), plan.ParsePattern(text).Match) {
			return nil, protocol.Configf("the history of %q is to be erased, but no such stream is to be reloaded", text).
				WithHint("reload it too, or do not ask to erase its history")
		}
	}
	if d.adopted, err = matchAdopted(r.Adopt, r.Plan.Streams); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *decider) streamsToLoad() ([]*plan.Stream, error) {
	if err := d.checkNarrowed(); err != nil {
		return nil, err
	}
	streams := slices.Clone(d.Plan.Streams)
	only := d.Only
	if d.Backfill != nil {
		only = []string{d.Backfill.Stream}
	}
	if only != nil {
		matched, err := Match(only, plan.IDs(streams))
		if err != nil {
			return nil, err
		}
		streams = slices.DeleteFunc(streams, func(s *plan.Stream) bool { return !matched[s.ID()] })
	}
	return slices.DeleteFunc(streams, func(s *plan.Stream) bool {
		isFinished := d.Loaded[s.ID()] && (!s.Mode.Incremental() || d.Backfill != nil)
		return isFinished || d.GivenUp[s.ID()] || !d.Includes(s.ID())
	}), nil
}

// refusesRun says whether the questions stop every stream, or only their own.
//
// Trouble that came by itself is one stream's own. But after an edit, or with a
// reload in doubt, nothing moves, so that the user can still change their mind at no cost.
func (d *decider) refusesRun(questions Questions, loads []*Load) bool {
	if len(questions) == 0 {
		return false
	}
	if len(loads) == 0 && len(d.Loaded) == 0 && len(d.GivenUp) == 0 {
		return true
	}
	edited := !d.State.HasRunWith(d.Settings)
	return slices.ContainsFunc(questions, func(q *Question) bool {
		switch {
		case q.Stream == Shared, d.refreshed[q.Stream] && len(q.History) > 0:
			return true
		case q.Accept != "": // a log that moved on without the stream would lose its changes
			return d.MovesLog
		case q.Adopt != "" && d.Adopt != nil: // the user has chosen what to take
			return false
		case d.State.lacksSettings(): // only the question can tell
			return q.Refresh != "" || q.Adopt != ""
		}
		return edited
	})
}

func (d *decider) sharedRecord(loads []*Load) Record {
	r := Record{From: d.Source.Identity, To: d.Dest.Identity, Link: d.State.Link(d.Dest.Identity, d.KeepState)}
	if !d.MovesLog {
		return r
	}
	var read []protocol.StreamID
	for _, l := range loads {
		read = append(read, l.ID())
	}
	for _, id := range d.State.AbsentFrom(read) {
		if d.streams[id].Record.Mode.Incremental() {
			r.LeftOut = append(r.LeftOut, id)
		}
	}
	return r
}

func (d *decider) newStreams(loads []*Load) []protocol.StreamID {
	hasRun := false
	for _, s := range d.streams {
		hasRun = hasRun || s.Record.Loaded() && s.Record.Job != d.Job
	}
	var ids []protocol.StreamID
	for _, l := range loads {
		if hasRun && l.New && l.seq == 0 && len(d.Loaded) == 0 {
			ids = append(ids, l.ID())
		}
	}
	return ids
}

func (d *decider) droppedStreams() []protocol.StreamID {
	return slices.DeleteFunc(slices.Clone(d.absent), func(id protocol.StreamID) bool {
		return d.State.Stored[id].Record.Dropped
	})
}
