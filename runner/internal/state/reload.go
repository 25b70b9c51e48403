package state

import (
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// forgottenRows are those of an upserted stream that its source has deleted, or keeps only for a time.
const forgottenRows = "the rows that the source no longer has"

// earlierVersions are what modes append and history keep.
const earlierVersions = "the earlier versions of its rows, and " + forgottenRows

// earlierFiles are the rows that a reload of [Request.IsLastFile] cannot read again.
const earlierFiles = "the rows of the files that were loaded before this one"

// archivedRows are those that a source with [protocol.FeatureForgets] cannot give again.
const archivedRows = "the archived rows that the source no longer shows"

// chooseRefresh sets up a reload that the user asked for. It erases history only if they say so.
//
// A reload is the usual way to be rid of [forgottenRows], so those go unless the user says to keep the history.
func (d *decider) chooseRefresh(c *candidate, load *Load) *Question {
	history, answer := d.historyOf(c), d.answerFor(c)
	if history == "" || answer == DiscardHistory || history == forgottenRows && answer == "" {
		return d.chooseReplacement(c, load)
	}
	load.Read, load.Write = Restart, Merge
	switch {
	case !c.Mode.Incremental():
		load.Write = Add
	case c.Mode == plan.Upsert && slices.Contains([]string{forgottenRows, earlierFiles, archivedRows}, history):
		load.Write = Reapply
	}
	name := d.sourceNames.of(c.ID())
	if obstacle := d.checkKeepable(c); obstacle != "" {
		q := ask(protocol.CodeHistoryAtRisk, c.ID(), "a reload would erase %s, and cannot keep that history, because %s", history, obstacle)
		q.Refresh, q.History = name.Pattern(), []History{DiscardHistory}
		return q.hint(`give it a new name with "as" and reload it, which leaves the old data as it is; or erase the history with %s`, discardFlag(name))
	}
	if answer == "" {
		q := ask(protocol.CodeHistoryAtRisk, c.ID(), "a reload would erase %s", history)
		q.Refresh, q.History = name.Pattern(), []History{KeepHistory, DiscardHistory}
		return q.hint("add --keep-history to read it all again and keep that history, or --discard-history to erase it")
	}
	return nil
}

// answerFor returns what the user has said of the stream's history.
func (d *decider) answerFor(c *candidate) History {
	if d.discarded[c.ID()] {
		return DiscardHistory
	}
	return d.History
}

func discardFlag(name protocol.StreamID) string {
	return protocol.StreamFlag(DiscardHistory.Flag(), name)
}

// historyOf describes what replacing the stream's data would erase and the source cannot give again, or returns "".
func (d *decider) historyOf(c *candidate) string {
	mode := c.there.Record.Mode
	if mode == "" || c.there.Missing {
		mode = c.Mode // the data may be from before this state, as with a new store
	}
	switch {
	case d.Dest.Spec.Has(protocol.FeatureSendsOnce), c.was.Due == DueReload, !d.mayHoldData(c):
		return ""
	case mode.KeepsVersions():
		return earlierVersions
	case d.IsLastFile:
		return earlierFiles
	case mode == plan.FullAppend:
		return "the copies from its earlier runs"
	case mode == plan.Append, c.found != nil && c.found.OldVersions > 0:
		return earlierVersions
	case mode == plan.Upsert && d.mayMarkDeletes(c):
		return "its soft-deleted rows"
	case mode == plan.Upsert && d.Source.Spec.Has(protocol.FeatureForgets):
		return archivedRows
	case mode == plan.Upsert && !c.CapturesDeletes(): // under a change log they were meant to go
		return forgottenRows
	}
	return ""
}

func (d *decider) mayHoldData(c *candidate) bool {
	switch {
	case c.found != nil:
		return c.found.Owner != protocol.OwnerNone
	case d.State.InDestination():
		return c.there.Record.Loaded() && !c.there.Missing || d.adopted[c.ID()]
	}
	isRenamed := c.was.Loaded() && !c.there.Record.Loaded()
	return !isRenamed
}

func (d *decider) mayMarkDeletes(c *candidate) bool {
	if c.found != nil {
		return c.found.SoftDeletes
	}
	// A SQL destination that cannot say.
	return d.Dest.Spec.Has(protocol.FeatureExec) && c.CapturesDeletes()
}

// checkKeepable says why a reload cannot be merged into the stream's history, or returns "".
func (d *decider) checkKeepable(c *candidate) string {
	wasAppended := c.there.Record.Mode == plan.Append || c.there.Record.Mode == plan.FullAppend
	switch {
	case c.holdsAnotherStream():
		return fmt.Sprintf("it is that of stream %s", c.there.Record.Stream)
	case c.Mode == plan.Overwrite:
		return "mode overwrite keeps none"
	case c.there.Record.Mode.KeepsVersions() && !c.Mode.KeepsVersions():
		return "only mode history keeps the spans of its rows"
	case c.Mode.KeepsVersions() && (wasAppended || c.found != nil && c.found.OldVersions > 0):
		return spansUnknown
	case c.Mode == plan.Upsert && (wasAppended || c.found != nil && c.found.OldVersions > 0):
		return "mode upsert keeps one row for each key"
	case c.mismatch() != "":
		return c.mismatch()
	case c.Mode == plan.Upsert && d.mayMarkDeletes(c) && !d.Dest.Spec.Has(protocol.FeatureHistory):
		return "the destination does not declare that it can merge into history"
	case c.Mode == plan.Append && !c.CapturesDeletes(): // a change log just gains a new snapshot
		return d.checkVersions(c)
	}
	return ""
}

// checkVersions says why the destination cannot recognise an appended row that is read again, or returns "".
func (d *decider) checkVersions(c *candidate) string {
	switch {
	case c.Mode != plan.Append:
		return "it is not appended"
	case !d.Dest.Spec.Has(protocol.FeatureHistory):
		return "the destination cannot tell which rows it has already, and would repeat them"
	case len(c.Cursor) != 1 || c.is.column(c.Cursor[0]) == nil:
		return "it has no cursor column to tell versions apart, so its rows would be repeated"
	case len(c.Key) == 0:
		return "it has no key to tell its rows apart, so they would be repeated; name one with --key (key: in a file)"
	}
	for _, path := range append(slices.Clone(c.Key), c.Cursor) {
		column := c.is.column(path[0])
		if len(path) > 1 || column == nil {
			return "its key is not made of top-level columns, so its rows would be repeated"
		}
		before := c.held().column(path[0])
		isInAllRows := before != nil && before.As == column.As && !slices.Contains(c.held().Added, column.As)
		if c.held().Loaded() && !isInAllRows {
			return fmt.Sprintf("its earlier rows have no column %q to be recognised by, and would be repeated", column.As)
		}
	}
	return ""
}

// chooseReplacement sets up a load that takes the place of the stream's data. Most
// of Airbyte's destinations ignore generations, and replace only in mode overwrite.
func (d *decider) chooseReplacement(c *candidate, load *Load) *Question {
	load.Read = Restart
	switch {
	case c.Mode == plan.Overwrite || d.HonoursGenerations:
		load.Write = Replace
	case !plan.Writes(d.Dest.Spec, protocol.Overwrite):
		return ask(protocol.CodeCannotReplace, c.ID(), "the destination does not declare that it can replace data, so a reload would repeat every row").
			hint("to send every row again all the same, run `runner state reset %s`", d.Name)
	case c.Mode == plan.Upsert:
		load.Write = ClearThenAdd
	default:
		load.Write = Overwrite
	}
	return nil
}

// chooseBackfill sets up the read of a span. It passes the rules for edits like any load.
func (d *decider) chooseBackfill(c *candidate, load *Load) *Question {
	load.Read, load.Write = Span, Add
	reload := protocol.ReloadFlags(d.sourceNames.of(c.ID()))
	if q := d.checkEdits(c); q != nil {
		return q
	}
	switch {
	case !c.Mode.Incremental() || len(c.Cursor) == 0 || c.SharesState():
		return ask(protocol.CodeCannotBackfill, c.ID(), "it has no cursor column to take a range of").hint("reload it in an ordinary run, with %s", reload)
	case !c.was.Loaded() || c.there.Missing:
		return ask(protocol.CodeNotSyncedYet, c.ID(), "it has not been synced yet").hint("sync it first")
	case c.was.Mode != c.Mode || c.was.Due == DueReload:
		return ask(protocol.CodeNotSyncedYet, c.ID(), "it has not been synced in mode %s yet", c.Mode).hint("sync it first")
	}
	load.Record, load.Changes = c.was, nil
	if c.Mode.ByKey() {
		return nil
	}
	if obstacle := d.checkVersions(c); obstacle != "" {
		return ask(protocol.CodeCannotBackfill, c.ID(), "it cannot be backfilled, because %s", obstacle).
			hint("an appended stream needs a key, and one of Lighter's SQL destinations")
	}
	load.Write, load.Record.Due = Merge, DueMerge
	return nil
}
