package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A Change is a difference between a stream's last load and its next.
type Change struct {
	Text string
	// AtSource says that the source's schema changed, and not the user's settings.
	AtSource bool
	// Column is the destination's name for the column that came or went at the source.
	Column string
}

const andIsSynced = ", and is synced"

func compare(was, is *Record) []Change {
	if !was.Loaded() {
		return nil
	}
	var changes []Change
	edited := func(format string, args ...any) {
		changes = append(changes, Change{Text: fmt.Sprintf(format, args...)})
	}
	atSource := func(c plan.Column, what string) {
		changes = append(changes, Change{Text: fmt.Sprintf("column %q %s", c.Name, what), AtSource: true, Column: c.As})
	}
	if was.Mode.AsWritten() != is.Mode.AsWritten() {
		edited("the mode was %s", was.Mode)
	}
	if was.Dest != is.Dest {
		edited("it was written as %s", was.Dest)
	}
	if filterChanged(was.Filter, is.Filter) {
		edited("its where or sql has changed")
	}
	if was.Flatten != is.Flatten {
		edited("flatten was %t", was.Flatten)
	}
	isFlattenEdited := func(c plan.Column) bool {
		return was.Flatten != is.Flatten && slices.Contains(slices.Concat(was.Flattened, is.Flattened), c.Segments()[0])
	}
	for _, c := range is.Columns {
		before := was.counterpart(c)
		switch {
		case before == nil && was.withheld(c.Name):
			edited("column %q is now selected", c.Name)
		case before == nil && isFlattenEdited(c):
		case before == nil:
			atSource(c, "is new at the source"+andIsSynced)
		case before.As != c.As:
			edited("column %q was written as %q, and is now %q", c.Name, before.As, c.As)
		case !before.SameHashing(c):
			edited("the hashing of column %q has changed", c.Name)
		}
	}
	for _, c := range was.Columns {
		switch {
		case is.counterpart(c) != nil, isFlattenEdited(c):
		case is.withheld(c.Name), is.withheld(c.Segments()[0]), was.Trimmed[c.Segments()[0]] != is.Trimmed[c.Segments()[0]]:
			edited("column %q is now left out", c.Name)
		default:
			atSource(c, "is gone from the source")
		}
	}
	return changes
}

// addedColumns returns the source's names for the columns that the last load did not write under their present names, or not as text.
// For an upsert after an append that may be any, since an appended row keeps the columns of its time.
func addedColumns(was, is *Record) (names []string) {
	if !was.Loaded() {
		return nil
	}
	upsertsAppended := was.Mode == plan.Append && is.Mode.ByKey()
	for _, c := range is.Columns {
		before := was.counterpart(c)
		if before == nil || before.As != c.As || c.TurnedToText(*before) || upsertsAppended || was.Untold {
			names = append(names, c.Segments()[0])
		}
	}
	return slices.Concat(names, was.Respelt, reshapedFields(was, is))
}

// reshapedFields returns the top-level fields of which more may be loaded than before, though no column shows it yet.
func reshapedFields(was, is *Record) (names []string) {
	if was.Flatten != is.Flatten {
		names = slices.Concat(was.Flattened, is.Flattened)
	}
	for _, name := range slices.Sorted(maps.Keys(was.Trimmed)) {
		if was.Trimmed[name] != is.Trimmed[name] && !is.withheld(name) {
			names = append(names, name)
		}
	}
	return names
}

// trimmedFields returns [Record.Trimmed].
func trimmedFields(stream *plan.Stream) map[string]string {
	digests := map[string]string{}
	for name, rules := range stream.Inner {
		if len(rules.Denied)+len(rules.Allowed) > 0 {
			digests[name] = Digest(Digest(rules.Denied...), Digest(rules.Allowed...))
		}
	}
	if len(digests) == 0 {
		return nil
	}
	return digests
}

func filterChanged(was, is string) bool {
	if was == hiddenFilter || is == hiddenFilter {
		return was == "" || is == ""
	}
	return was != is
}
