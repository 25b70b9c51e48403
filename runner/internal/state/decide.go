package state

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// An End is the source or the destination.
type End struct {
	Spec *protocol.Spec
	Identity
	// Predecessors are the instances whose data a source has taken over.
	Predecessors []string
}

// A Request is all that the rules need to know of one attempt.
type Request struct {
	Choices
	// Name is the connection's, and Job the token that tells this job's records from any other's.
	Name, Job string
	State     *Connection
	Plan      *plan.Plan
	// Settings is the [SettingsDigest] of what Plan was built from.
	Settings string
	HashKey  string
	// FilterKey is [protocol.Protection.FilterKey].
	FilterKey []byte
	Now       time.Time

	// StopsOnSchemaChange says that a changed schema needs [Choices.AcceptSchema].
	StopsOnSchemaChange bool

	Source, Dest End
	// IsLastFile says that the source is only the last of the files that have been loaded one after another.
	IsLastFile bool
	// MovesLog says that the source is a third party's and follows a change log,
	// which any read moves on for all streams.
	MovesLog bool
	// HonoursGenerations says that the destination is known to replace data by generation.
	HonoursGenerations bool

	// Found is the answer to [Request.Inspection], by the destination's names. It is empty if that cannot inspect.
	Found map[protocol.StreamID]*protocol.Inspection
	// ReadBy names, for a name in the destination, a stream that reads that very place.
	ReadBy map[protocol.StreamID]protocol.StreamID

	// Loaded holds the streams that an earlier attempt of the job completed, and
	// GivenUp those that the job no longer tries.
	Loaded, GivenUp map[protocol.StreamID]bool
}

// A Decision is what an attempt is to do.
type Decision struct {
	Loads []*Load
	// Stopped holds the questions that keep only their own streams from loading.
	Stopped Questions
	// Position is where the source resumes.
	Position Position
	// Shared is the record that goes with a shared state, and SharedSeq the number of its checkpoint.
	Shared    Record
	SharedSeq int64
	// New names the streams that a connection which has run before will load for the first time.
	// Dropped names those that it has loaded and no longer does, unless a run has said so.
	New, Dropped []protocol.StreamID
	Warnings     []string
}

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

// A candidate is one planned stream with all that is known of it.
type candidate struct {
	*plan.Stream
	// was is how it was last loaded, and is how it would be now.
	was, is Record
	// there is the state of whichever stream was last loaded under its name in the destination.
	there Stream
	// found is nil if the destination cannot inspect.
	found *protocol.Inspection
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

func (d *decider) candidate(stream *plan.Stream) *candidate {
	c := &candidate{
		Stream: stream,
		was:    d.streams[stream.ID()].Record,
		is:     d.describe(stream),
		there:  d.byDest[stream.Dest],
		found:  d.Found[stream.Dest],
	}
	c.is.Generation = max(c.was.Generation, c.there.Record.Generation, d.State.Stored[stream.ID()].Record.Generation)
	return c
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

// decide returns the stream's load, or every question that stands in its way.
func (d *decider) decide(c *candidate) (*Load, Questions) {
	if q := d.checkPossible(c); q != nil {
		return nil, Questions{q}
	}
	load := &Load{
		Stream:      c.Stream,
		Record:      c.is,
		Changes:     compare(&c.was, &c.is),
		Retyped:     retypedColumns(c),
		New:         !c.was.Loaded(),
		mayAdopt:    d.adopted[c.ID()],
		fromNothing: c.found != nil && c.found.Owner == protocol.OwnerNone,
		keepsRows:   c.was.Dest == c.Dest && c.found != nil && c.found.Owner == protocol.OwnerSelf,
		filterKey:   d.FilterKey,
		seq:         c.there.Seq,
		saved:       d.position.Streams[c.ID()],
	}
	var choice *Question
	switch {
	case d.Backfill != nil:
		choice = d.chooseBackfill(c, load)
	case d.Repair:
		choice = d.chooseRepair(c, load)
	case d.refreshed[c.ID()] && !d.Loaded[c.ID()]:
		choice = d.chooseRefresh(c, load)
	default:
		choice = d.chooseSync(c, load)
	}
	questions := Questions{
		choice, d.checkProtected(c), d.checkDisplaced(c), d.checkRenamedStream(c), d.checkCopiedStream(c), d.checkSchema(c, load), d.checkOwner(c, load),
	}
	questions = slices.DeleteFunc(questions, func(q *Question) bool { return q == nil })
	if len(questions) > 0 {
		return nil, questions
	}
	if load.Staged() && load.Read != Span {
		load.Record.Generation = d.nextGeneration(c.is.Generation)
	}
	if load.Read == Resume && (c.Mode.ByKey() || c.FollowsLog()) {
		load.fill = addedColumns(&c.was, &c.is)
	}
	if load.Supersedes() {
		load.RowsBefore = d.rowsBefore(c)
	}
	if !load.Replaces() && load.Read != Span {
		load.Record.Former, load.Record.Added = c.formerColumns(), d.unfilledColumns(c)
		d.warnOfKeptValues(c, load)
	}
	return load, nil
}

// chooseSync sets up an ordinary load, which goes on from the last one.
func (d *decider) chooseSync(c *candidate, load *Load) *Question {
	load.Read, load.Write = Resume, Add
	if !c.Mode.Incremental() {
		load.Read = Restart
	}
	if c.Mode == plan.Overwrite {
		load.Write = Replace
	}
	if q := d.checkEdits(c); q != nil {
		return q
	}
	isLost := c.there.Missing || d.State.InDestination() && c.there.Seq == 0
	switch {
	case c.was.Due == DueReload:
		return d.chooseReplacement(c, load)
	case c.was.Mode == plan.Overwrite && (c.Mode.Incremental() || c.Mode.KeepsVersions()): // the data is replaced one last time
		return d.chooseReplacement(c, load)
	case !c.Mode.Incremental():
	case isLost:
		load.Read = Restart
		if !c.was.Loaded() && (c.there.Missing || d.State.Stored[c.ID()].State != nil) {
			d.warnings = append(d.warnings, fmt.Sprintf("stream %s: the destination no longer has its data, so a run loads it from the beginning", c.ID()))
		}
	case c.was.Due == DueMerge && d.checkVersions(c) == "":
		load.Write = Merge
	}
	return nil
}

// describe returns the record of a load of the stream, less its generation.
func (d *decider) describe(stream *plan.Stream) Record {
	r := Record{
		Stream:    stream.ID(),
		Dest:      stream.Dest,
		From:      d.Source.Identity,
		To:        d.Dest.Identity,
		Mode:      stream.Mode,
		Cursor:    stream.Cursor,
		Key:       stream.Key,
		Columns:   stream.Columns,
		Types:     declaredTypes(stream),
		Flatten:   stream.Flatten,
		Flattened: stream.Flattened,
		Seen:      stream.Seen,
		Settings:  d.Settings,
		Job:       d.Job,
	}
	for _, name := range stream.Withheld {
		r.Withheld = append(r.Withheld, nameDigest(name))
	}
	for _, name := range slices.Sorted(maps.Keys(stream.Inner)) {
		r.Searched = append(r.Searched, colname.Fold(name))
	}
	r.Trimmed = trimmedFields(stream)
	r.After = d.protectedPlaces(stream)
	switch {
	case stream.Where == "" && stream.SQL == "":
	case stream.Restricted:
		r.Filter = hiddenFilter
	default:
		r.Filter = Digest(stream.Where, stream.SQL)
	}
	if stream.Hashes() {
		r.HashKey = Digest("hash key", d.HashKey)
	}
	return r
}

// nextGeneration returns one that is above the last. A third party's destination
// may hold a generation that this store never saw, from Airbyte or from another
// machine, so there it is the time.
func (d *decider) nextGeneration(last int64) int64 {
	if d.Dest.Spec.Lighter == nil {
		return max(last+1, d.Now.UnixMilli())
	}
	return last + 1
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
