package state

import (
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// Mend says how the wrong rows of a stream are put right. None of the ways moves a cursor.
type Mend string

// The ways to mend.
const (
	// MendByKey upserts and deletes them.
	MendByKey Mend = "by key"
	// MendByMerge adds the versions that are lacking, and corrects those that have their key and cursor.
	MendByMerge Mend = "by merge"
	// MendByAppend adds the rows that are lacking.
	MendByAppend Mend = "by append"
	// MendByLoad is the stream's ordinary load, which reads all of it.
	MendByLoad Mend = "by load"
)

// chooseRepair sets up the mending of a stream. It passes the rules of an ordinary load, and
// adds only to what the last one wrote: the record of that must stay true.
func (d *decider) chooseRepair(c *candidate, load *Load) *Question {
	if q := d.chooseSync(c, load); q != nil {
		return q
	}
	isAsLoaded := c.was.Loaded() && !c.there.Missing && len(load.Changes) == 0 && len(load.Retyped) == 0
	hasMarkedRows := c.CapturesDeletes() && !c.Source.GlobalState // an upsert would take them for deletes
	canUpsert := plan.Writes(d.Dest.Spec, protocol.AppendDedup) && c.LoadedKey() != nil && !hasMarkedRows
	switch {
	case c.Mode == plan.Overwrite && isAsLoaded && canUpsert:
		load.Mend = MendByKey
	case !c.Mode.Incremental():
		load.Mend = MendByLoad
	case !c.was.Loaded() || c.there.Missing:
		return ask(protocol.CodeNotSyncedYet, c.ID(), "the destination has no load of it to repair").hint("sync it first")
	case !isAsLoaded || load.Read != Resume:
		return ask(protocol.CodeNotSyncedYet, c.ID(), "it has not been synced with its present columns and settings").hint("sync it first")
	case c.Mode == plan.Upsert && d.IsLastFile:
		return ask(protocol.CodeCannotRepair, c.ID(), "a repair would erase %s", earlierFiles).
			hint("to upsert this file's rows again, run `runner refresh %s --keep-history`", d.Name)
	case c.Mode.ByKey():
		load.Mend = MendByKey
	case c.FollowsLog():
		return ask(protocol.CodeCannotRepair, c.ID(), "it is a log of changes, and those that it lacks cannot be read again").
			hint("add a new snapshot to it in an ordinary run, with %s", protocol.ReloadFlags(d.sourceNames.of(c.ID())))
	case d.checkVersions(c) == "":
		load.Mend = MendByMerge
	default:
		load.Mend = MendByAppend
	}
	return nil
}

// ForMending returns the stream as the destination is to write its mends, in one commit and with no checkpoint.
func (l *Load) ForMending() protocol.ConfiguredStream {
	c := l.Stream.ForDestination()
	c.GenerationID = l.Record.Generation
	if l.Mend == MendByKey {
		c.DestinationMode = protocol.AppendDedup
	}
	c.Lighter = &protocol.StreamOptions{
		Resumes:         true,
		Backfill:        true,
		KeepHistory:     l.Mend == MendByMerge,
		Corrects:        l.Mend == MendByMerge,
		Deletes:         l.Mend == MendByKey,
		Versions:        l.Mode.KeepsVersions(),
		Logged:          l.logsVersions(),
		ChosenNamespace: l.ChosenNamespace,
	}
	return c
}

// NeedsComparison reports whether the load is to be followed by a search for rows that have gone or come with no write.
func (l *Load) NeedsComparison() bool {
	return (l.DetectDeletes || l.DetectAdmitted) && l.Read != Span && !l.Supersedes() && !l.fromNothing
}
