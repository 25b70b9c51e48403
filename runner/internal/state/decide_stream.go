package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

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
		choice, d.checkProtected(c), d.checkDisplaced(c), d.checkIdentified(c), d.checkRenamedStream(c), d.checkCopiedStream(c),
		d.checkSchema(c, load), d.checkOwner(c, load),
	}
	questions = slices.DeleteFunc(questions, func(q *Question) bool { return q == nil })
	if len(questions) > 0 {
		return nil, questions
	}
	if load.Staged() && load.Read != Span {
		load.Record.Generation = d.nextGeneration(c.is.Generation)
	}
	if load.Read == Resume && (c.Mode.ByKey() || c.FollowsLog()) {
		load.fill, load.returned = addedColumns(&c.was, &c.is), c.returnedColumns()
	}
	if load.Read == Restart && c.FollowsLog() && len(c.Protected) > 0 {
		load.formerLogState = d.position.partOfShared(c.ID())
	}
	if !load.Replaces() {
		d.carryDropped(c, load)
	}
	if load.Supersedes() {
		load.RowsBefore = d.rowsBefore(c)
	}
	if !load.Replaces() && load.Read != Span {
		load.Record.Former = c.formerColumns()
		d.noteEarlierRows(c, load)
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
	_, r.Order = d.columnOrder(stream)
	r.ProtectedIDs = protectedIDs(stream)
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
