package state

import (
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// checkProtected stops a stream in which a protected column may have been renamed. No choice lifts it.
func (d *decider) checkProtected(c *candidate) *Question {
	was := d.lastLoads[c.ID()]
	vanished := slices.DeleteFunc(slices.Clone(c.Absent), func(name string) bool { return !was.protected(name) })
	if c.Listed || len(vanished) == 0 {
		return nil
	}
	var unknown []string
	for _, column := range c.Columns {
		if !column.Hash && was.column(column.Name) == nil && !was.withheld(column.Name) {
			unknown = append(unknown, column.Name)
		}
	}
	for _, name := range c.Flattened {
		isInside := func(column plan.Column) bool { return column.Segments()[0] == name }
		isKnown := slices.Contains(was.Flattened, name) || slices.ContainsFunc(was.Columns, isInside)
		if !isKnown && !slices.Contains(unknown, name) && c.Inner[name] == nil {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	return ask(protocol.CodeColumnExposed, c.ID(), "protected column %q is gone from the source, and may have been renamed to what is new there: %s", vanished[0], suggest.List(unknown)).
		hint("hash what is new or leave it out; if it may arrive as it is, list the columns to keep with select")
}

// checkRenamedStream stops a stream that has all the columns of one that is no longer synced,
// and would let out for the first time a column that was protected there. No choice lifts it.
func (d *decider) checkRenamedStream(c *candidate) *Question {
	if c.Listed {
		return nil
	}
	was := d.lastLoads[c.ID()]
	for _, id := range d.unplanned {
		old := d.lastLoads[id]
		exposed := slices.IndexFunc(c.Columns, func(column plan.Column) bool {
			isNew := was.column(column.Name) == nil && !was.withheld(column.Name)
			return isNew && c.exposes(column, &old)
		})
		if exposed >= 0 && c.hasColumnsOf(&old) {
			return ask(protocol.CodeColumnExposed, c.ID(), "it may be stream %s under a new name, and column %q, which was protected there, would arrive as it is", id, c.Columns[exposed].Name).
				hint("hash the column or leave it out; if it may arrive as it is, list the columns to keep with select")
		}
	}
	return nil
}

// exposes reports whether the column would let out what another stream's load protected.
func (c *candidate) exposes(column plan.Column, old *Record) bool {
	root := column.Segments()[0]
	if slices.Contains(old.Searched, colname.Fold(root)) {
		return !column.Hash && c.Inner[root] == nil
	}
	return !column.Hash && old.protected(column.Name)
}

func (c *candidate) hasColumnsOf(r *Record) bool {
	return !slices.ContainsFunc(r.Columns, func(column plan.Column) bool {
		isLoaded := slices.ContainsFunc(c.Columns, func(own plan.Column) bool { return plan.SameColumn(own.Name, column.Name) })
		return !isLoaded && !c.is.withheld(column.Name)
	})
}

// protected reports whether a column of that name, in any spelling, was hashed or left out, or a path into a column.
func (r *Record) protected(name string) bool {
	leadsInto := func(column string) bool { return protocol.IsWithin(colname.Fold(name), column) }
	return r.withheld(name) || slices.ContainsFunc(r.Searched, leadsInto) || slices.ContainsFunc(r.Columns, func(c plan.Column) bool {
		return c.Hash && plan.SameColumn(c.Name, name)
	})
}

// formerColumns returns the columns that the rows which stay have, and that the load does not write.
func (c *candidate) formerColumns() []plan.Column {
	held := c.held()
	if held.Dest != c.Dest {
		return nil
	}
	written := map[string]bool{}
	for _, column := range c.Columns {
		written[column.As] = true
	}
	return slices.DeleteFunc(slices.Concat(held.Former, held.Columns), func(column plan.Column) bool { return written[column.As] })
}

// warnOfKeptValues tells a user who reloads to be rid of a column, or leaves one out of a history, that its values stay.
func (d *decider) warnOfKeptValues(c *candidate, load *Load) {
	reloads := d.refreshed[c.ID()] && load.Read == Restart
	warn := func(what string, column plan.Column) {
		d.warnings = append(d.warnings, fmt.Sprintf("stream %s: %s %q is left out, but the history that is kept still has its values. "+
			"If they must go, remove them in the destination, or reload it and erase the history", c.ID(), what, column.As))
	}
	wasJustWritten := func(column plan.Column) bool {
		return c.Mode.KeepsVersions() && c.was.Dest == c.Dest && c.was.column(column.Name) != nil
	}
	isNewlyTrimmed := func(column plan.Column) bool {
		root := column.Segments()[0]
		return c.is.Trimmed[root] != "" && c.is.Trimmed[root] != c.was.Trimmed[root]
	}
	for _, column := range load.Record.Former {
		isLeftOut := c.is.withheld(column.Name) || c.is.withheld(column.Segments()[0]) || isNewlyTrimmed(column)
		if isLeftOut && (reloads || wasJustWritten(column)) {
			warn("column", column)
		}
	}
	for _, column := range c.Columns {
		if column.Path == "" && isNewlyTrimmed(column) && wasJustWritten(column) {
			warn("a field in column", column)
		}
	}
}
