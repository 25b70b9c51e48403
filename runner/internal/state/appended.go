package state

import (
	"slices"

	"github.com/lighterdata/lighter/runner/internal/plan"
)

// An append leaves its earlier rows as they were loaded. This file remembers how those differ from what it would load now.

// noteEarlierRows fills [Record.Added], [Record.HasCopies] and [Load.Unfillable] for a load that keeps the stream's rows.
func (d *decider) noteEarlierRows(c *candidate, load *Load) {
	held := c.held()
	if c.Mode != plan.Append || !held.Loaded() || held.Dest != c.Dest {
		return
	}
	load.Record.HasCopies = held.HasCopies || held.Mode == plan.FullAppend
	canMerge := d.checkVersions(c) == ""
	if canMerge && load.Read == Restart && load.Write == Merge { // which fills them
		return
	}
	for _, column := range c.Columns {
		wasWritten := slices.ContainsFunc(held.Columns, func(was plan.Column) bool { return was.As == column.As })
		if !wasWritten || slices.Contains(held.Added, column.As) {
			load.Record.Added = append(load.Record.Added, column.As)
		}
	}
	if !canMerge {
		load.Unfillable = load.Record.Added
	}
}
