package state

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

const undo = "undo the change"

// spansUnknown says why appended rows cannot become a history.
const spansUnknown = "nothing says when each of its earlier rows held"

// checkEdits asks for a reload if the stream cannot go on from its last load.
func (d *decider) checkEdits(c *candidate) *Question {
	why, otherWay := d.conflict(c)
	if why == "" {
		return nil
	}
	q := ask(protocol.CodeSettingsChanged, c.ID(), "%s", why)
	name := d.sourceNames.of(c.ID())
	q.Refresh = name.Pattern()
	reload := protocol.StreamFlag("--refresh", name)
	history := d.historyOf(c)
	switch {
	case history == "":
		return q.hint("%s, or reload it with %s", otherWay, reload)
	case d.checkKeepable(c) == "":
		q.History = []History{KeepHistory, DiscardHistory}
		return q.hint("%s, or reload it with %s --keep-history", otherWay, reload)
	}
	q.History = []History{DiscardHistory}
	return q.hint(`%s; or give it a new name with "as" and add %s, which leaves the old data as it is; or add %[2]s %s, which erases %s`,
		otherWay, reload, discardFlag(name), history)
}

// conflict says why the stream cannot go on from its last load, and how to go on
// without a reload. It returns "" if it can.
func (d *decider) conflict(c *candidate) (why, otherWay string) {
	was, is := &c.was, &c.is
	switch {
	case c.holdsAnotherStream():
		return fmt.Sprintf("%s holds the rows of stream %s", c.Dest, c.there.Record.Stream), `give it another name with "as"`
	case !was.Loaded():
		return "", ""
	case was.Mode != is.Mode && c.Chosen && (!c.Guided || !is.Mode.Incremental()):
		return fmt.Sprintf("it was synced in mode %s, but auto would now choose %s", was.Mode, is.Mode),
			fmt.Sprintf("set the mode to %s, with the cursor and key that it had", was.Mode)
	case !was.Mode.Incremental() && c.returnsToOldData():
		return fmt.Sprintf("%s still holds the rows that were loaded there in mode %s", is.Dest, c.held().Mode), undo
	case was.Mode == plan.Overwrite, was.Due == DueReload:
		return "", ""
	case was.Mode.KeepsVersions() && !is.Mode.KeepsVersions() && was.Dest == is.Dest:
		return fmt.Sprintf("it has the history of its rows, which mode %s would not keep", is.Mode), "set the mode to history"
	case was.Mode == plan.History && is.Mode == plan.FullHistory:
		return "it was read by a cursor, and now has none", undo
	case was.Mode == plan.FullHistory && is.Mode == plan.History:
		return "it was read in full each time, and now has a cursor", undo
	case was.Mode != is.Mode && (!was.Mode.Incremental() || !is.Mode.Incremental()):
		return fmt.Sprintf("going from mode %s to %s would read all of it again", was.Mode, is.Mode), undo
	case was.Mode == plan.FullHistory && c.held().Dest == is.Dest, !was.Mode.Incremental() && was.Dest == is.Dest && c.dropsHashing():
		return c.mismatch(), undo
	case !was.Mode.Incremental():
		return "", ""
	case was.Dest != is.Dest:
		return fmt.Sprintf("it was written as %s, so %s would lack its earlier rows", was.Dest, is.Dest), undo
	case !slices.Equal(was.Cursor, is.Cursor) && !c.Source.SourceDefinedCursor:
		return fmt.Sprintf("its cursor was %q and is now %q", was.Cursor, is.Cursor), undo
	case was.Mode == plan.Append && is.Mode == plan.History && (c.FollowsLog() || c.found != nil && c.found.OldVersions > 0):
		return "it was appended, and " + spansUnknown, "set the mode to append"
	case was.Mode == plan.Append && is.Mode == plan.Upsert && c.found != nil && c.found.OldVersions > 0:
		return fmt.Sprintf("it was appended, and upserts would remove the earlier versions of its rows (%s)", humanize.Comma(c.found.OldVersions)),
			"set the mode to append"
	case was.Mode == plan.Append && is.Mode == plan.Upsert && c.FollowsLog():
		return "it is a log of changes, in which upserts would leave the rows that the source no longer has", "set the mode to append"
	case slices.Contains(d.streams[Shared].Record.LeftOut, c.ID()) && d.position.sharedCovers(c.ID()):
		return "it was left out while the source's change log moved on, so it has missed changes", "leave it out again"
	}
	return c.mismatch(), undo
}

// dropsHashing reports whether a column that was loaded hashed would now be plain, as when --hash is forgotten.
func (c *candidate) dropsHashing() bool {
	return slices.ContainsFunc(c.is.Columns, func(column plan.Column) bool {
		before := c.was.counterpart(column)
		return before != nil && before.Hash && !column.Hash
	})
}

func (c *candidate) holdsAnotherStream() bool {
	return c.there.Record.Loaded() && c.there.Record.Stream != c.ID() && !c.there.Missing
}

// held returns the record of the stream's rows that a load would meet. That is the one of
// its last load, unless it is given back a name that it had before.
func (c *candidate) held() *Record {
	if c.there.Record.Loaded() && c.there.Record.Stream == c.ID() && !c.there.Missing && c.there.Record.Dest != c.was.Dest {
		return &c.there.Record
	}
	return &c.was
}

// returnsToOldData reports whether the stream is given back an earlier name, whose rows its load would erase or repeat.
func (c *candidate) returnsToOldData() bool {
	held := c.held()
	if held.Dest == c.was.Dest {
		return false
	}
	return held.Mode.Incremental() || held.Mode != plan.Overwrite && c.Mode != held.Mode
}

// keepsKey reports whether two loads have the same key. A history, which no reload could bring
// back, also goes on if a column that was renamed at the source is written under its old name.
func keepsKey(was, is *Record) bool {
	return slices.EqualFunc(was.Key, is.Key, func(before, now []string) bool {
		from, to := was.column(before[0]), is.column(now[0])
		isRenamed := len(before) == 1 && len(now) == 1 && from != nil && to != nil && from.As == to.As &&
			is.column(from.Name) == nil && was.column(to.Name) == nil && !is.withheld(from.Name)
		return slices.Equal(before, now) || is.Mode.KeepsVersions() && isRenamed
	})
}

// mismatch says why new rows do not go together with the ones that are loaded, or returns "".
func (c *candidate) mismatch() string {
	was, is := c.held(), &c.is
	switch {
	case was.Mode.ByKey() && is.Mode.ByKey() && !keepsKey(was, is):
		return fmt.Sprintf("its key was %q and is now %q", was.Key, is.Key)
	case was.HashKey != "" && is.HashKey != "" && was.HashKey != is.HashKey:
		return "the hash key has changed, so new rows would not match the earlier ones"
	}
	for _, column := range is.Columns {
		before := was.counterpart(column)
		isKey := slices.ContainsFunc(is.Key, func(path []string) bool { return slices.Equal(path, column.Segments()) || path[0] == column.Name })
		mixesWithFormer := slices.ContainsFunc(was.Former, func(former plan.Column) bool {
			return former.As == column.As && !former.SameHashing(column)
		})
		switch {
		case mixesWithFormer, before != nil && !before.SameHashing(column):
			return fmt.Sprintf("column %q would hold both hashed and plain values", column.Name)
		case before != nil && before.As != column.As && isKey:
			return fmt.Sprintf("its key column %q was written as %q", column.Name, before.As)
		}
	}
	return ""
}
