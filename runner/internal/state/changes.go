package state

import (
	"fmt"

	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A Change is a difference between a stream's last load and its next.
type Change struct {
	Text string
	// AtSource says that the source's schema changed, and not the user's settings.
	AtSource bool
}

func compare(was, is *Record) []Change {
	if !was.Loaded() {
		return nil
	}
	var changes []Change
	edited := func(format string, args ...any) {
		changes = append(changes, Change{Text: fmt.Sprintf(format, args...)})
	}
	atSource := func(format string, args ...any) {
		changes = append(changes, Change{Text: fmt.Sprintf(format, args...), AtSource: true})
	}
	if was.Mode != is.Mode {
		edited("the mode was %s", was.Mode)
	}
	if was.Dest != is.Dest {
		edited("it was written as %s", was.Dest)
	}
	if filterChanged(was.Filter, is.Filter) {
		edited("its where or sql has changed")
	}
	for _, c := range is.Columns {
		before := was.column(c.Name)
		switch {
		case before == nil && was.withheld(c.Name):
			edited("column %q is now selected", c.Name)
		case before == nil:
			atSource("column %q is new at the source, and is synced", c.Name)
		case before.As != c.As:
			edited("column %q was written as %q, and is now %q", c.Name, before.As, c.As)
		case !before.SameHashing(c):
			edited("the hashing of column %q has changed", c.Name)
		}
	}
	for _, c := range was.Columns {
		switch {
		case is.column(c.Name) != nil:
		case is.withheld(c.Name):
			edited("column %q is now left out", c.Name)
		default:
			atSource("column %q is gone from the source", c.Name)
		}
	}
	return changes
}

// addedColumns returns the source's names for the columns that the last load did not write under their present names.
// After an append that may be any, since an appended row keeps the columns of its time.
func addedColumns(was, is *Record) (names []string) {
	if !was.Loaded() {
		return nil
	}
	for _, c := range is.Columns {
		before := was.column(c.Name)
		if before == nil || before.As != c.As || was.Mode == plan.Append {
			names = append(names, c.Segments()[0])
		}
	}
	return names
}

func filterChanged(was, is string) bool {
	if was == hiddenFilter || is == hiddenFilter {
		return was == "" || is == ""
	}
	return was != is
}
