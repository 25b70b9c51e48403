package state

import (
	"encoding/json"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// Read says where a load's read begins.
type Read string

// The ways to read.
const (
	// Resume goes on from the saved state, if there is any.
	Resume Read = "resume"
	// Restart reads the stream from its beginning, whatever state is saved.
	Restart Read = "restart"
	// Span reads a range of the cursor, and moves no state.
	Span Read = "span"
)

// Write says what a load does with the data that the destination holds.
type Write string

// The ways to write.
const (
	// Add appends or upserts, as the mode says.
	Add Write = "add"
	// Merge takes rows that may have been loaded before, and keeps history; see
	// [protocol.StreamOptions.KeepHistory].
	Merge Write = "merge"
	// Reapply upserts all of a stream again, so that the rows which the source no longer has stay.
	Reapply Write = "reapply"
	// Replace takes the place of the data once the stream is complete.
	Replace Write = "replace"
	// Overwrite is Replace for an appended stream whose destination may ignore
	// generations. It is written in mode overwrite.
	Overwrite Write = "overwrite"
	// ClearThenAdd is Replace for an upserted stream whose destination may ignore
	// generations. An overwrite with no rows comes first, since one with rows would not dedup them.
	ClearThenAdd Write = "clear, then add"
)

// A Load is what one attempt does with one stream. Only [Decide] makes one.
type Load struct {
	*plan.Stream
	Read  Read
	Write Write
	// Mend is set under [Choices.Repair].
	Mend Mend
	// Record is how the stream will have been loaded.
	Record Record
	// Changes are the differences from the last load, and New says that there was none.
	Changes []Change
	New     bool
	// Frozen, if set, says that records must not bring new columns or types, and is the hint for when they do.
	Frozen string
	// Retyped describes each column that has another type than at the last load.
	Retyped []string
	// Unfillable is [Record.Added] if no merge can give the earlier rows their values.
	Unfillable []string
	// Adopts is what the load takes over from another owner, or nil.
	Adopts *protocol.Inspection
	// RowsBefore is the size of the data that the load replaces, or nil if that is not known.
	RowsBefore *int64

	// fill names the columns that the loaded rows lack, and returned those of them that they once had; see [protocol.StreamOptions].
	fill, returned []string
	// keepsRows says that the destination still has the rows that go with the saved state.
	keepsRows bool
	filterKey []byte
	// mayAdopt says that the user allows the stream to take over what it finds.
	mayAdopt bool
	// fromNothing says that the destination is known to have no data for the stream.
	fromNothing bool
	// seq and saved are those of the destination's checkpoint.
	seq   int64
	saved *protocol.State
	// formerLogState is [protocol.StreamOptions.FormerState] for a change log.
	formerLogState json.RawMessage
}

// Replaces reports whether the load takes the place of the stream's data.
func (l *Load) Replaces() bool {
	return l.Write == Replace || l.Write == Overwrite || l.Write == ClearThenAdd
}

// Supersedes reports whether the rows that the load lacks will be gone, or no longer current.
func (l *Load) Supersedes() bool {
	return l.Replaces() || l.Mode == plan.FullHistory || l.Mode == plan.History && l.Write == Merge
}

// Staged reports whether the load counts only once the stream is complete.
func (l *Load) Staged() bool { return l.Write != Add || !l.Mode.Incremental() }

// MayAdopt reports whether the user lets the stream take over data that the connection did not write.
func (l *Load) MayAdopt() bool { return l.mayAdopt }

// ForSource returns the stream as the source is to read it.
func (l *Load) ForSource(source *protocol.Spec, hashKey string) protocol.ConfiguredStream {
	c := l.Stream.ForSource(source, hashKey)
	c.GenerationID = l.Record.Generation
	if l.Replaces() || l.Mode == plan.FullHistory {
		c.MinimumGenerationID = c.GenerationID
	}
	if c.Lighter == nil {
		return c
	}
	c.Lighter.KeepHistory = l.Read == Restart && (l.Write == Merge || l.Write == Reapply)
	c.Lighter.Fill, c.Lighter.Returned = l.fill, l.returned
	c.Lighter.Versions = l.Mode.KeepsVersions()
	c.Lighter.FormerState = l.formerLogState
	if c.Lighter.KeepHistory && l.Mode == plan.Append && l.keepsRows && l.saved != nil {
		c.Lighter.FormerState = l.saved.Stream.State
	}
	if l.NeedsFilterKey(source) {
		c.Lighter.Protection.FilterKey = l.filterKey
	}
	return c
}

// ForDestination returns the stream as the destination is to write it.
func (l *Load) ForDestination(dest *protocol.Spec) protocol.ConfiguredStream {
	c := l.Stream.ForDestination()
	c.GenerationID = l.Record.Generation
	if l.Write == Replace || l.Write == Overwrite {
		c.MinimumGenerationID = c.GenerationID
	}
	if l.Write == Overwrite {
		c.DestinationMode = protocol.Overwrite
	}
	if dest.Lighter != nil {
		c.Lighter = &protocol.StreamOptions{
			Resumes:         l.Read == Resume,
			Backfill:        l.Read == Span,
			Adopt:           l.mayAdopt,
			KeepHistory:     l.Write == Merge,
			Deletes:         l.DetectDeletes,
			Versions:        l.Mode.KeepsVersions(),
			Logged:          l.logsVersions(),
			Evolves:         l.Learns() && dest.Has(protocol.FeatureEvolve),
			ChosenNamespace: l.ChosenNamespace,
			Dropped:         l.DroppedAtDestination(),
		}
	}
	return c
}

// logsVersions returns [protocol.StreamOptions.Logged].
func (l *Load) logsVersions() bool { return l.Mode.KeepsVersions() && l.FollowsLog() }

// ForClearing returns the overwrite that comes first in [ClearThenAdd].
func (l *Load) ForClearing() protocol.ConfiguredStream {
	c := l.Stream.ForDestination()
	c.SyncMode, c.DestinationMode = plan.Overwrite.Protocol()
	c.GenerationID, c.MinimumGenerationID = l.Record.Generation, l.Record.Generation
	return c
}

// DestinationCheckpoint returns the checkpoint for the destination to keep, or nil if the load leaves it alone.
func (l *Load) DestinationCheckpoint(at Position) *protocol.DestinationCheckpoint {
	if l.Read == Span && l.Write != Merge {
		return nil
	}
	checkpoint := &protocol.DestinationCheckpoint{Seq: l.seq, LoadRecord: l.Record.Encode()}
	state := at.Streams[l.ID()]
	if l.Read == Span {
		state = l.saved
	}
	if state != nil && at.Shared == nil {
		checkpoint.State = protocol.NewStreamState(l.Dest, state.Stream.State)
	}
	return checkpoint
}

// Begun returns the stored record as it must be before the load starts, and
// whether that differs. It holds what must outlive a load that fails: the
// generation, which is never used twice, and the work that is then due.
func (l *Load) Begun(stored Record) (Record, bool) {
	if !l.Staged() {
		return stored, false
	}
	stored.Generation = max(stored.Generation, l.Record.Generation)
	switch {
	case l.Write == Overwrite || l.Write == ClearThenAdd:
		stored.Due = DueReload
	case l.Read == Span:
		stored.Due = DueMerge
	}
	return stored, true
}
