package state

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A change log may have rows from before a column was dropped. A history or an appended log gets their values too.

// carryDropped gives a load that goes on in a log the columns that its table has lost.
func (d *decider) carryDropped(c *candidate, load *Load) {
	keepsEachChange := c.Mode == plan.History || c.Mode == plan.Append
	if !keepsEachChange || !c.FollowsLog() || c.was.Dest != c.Dest {
		return
	}
	load.Record.Departed = c.droppedColumns()
	areOurs := d.Source.Spec.Lighter != nil && d.Dest.Spec.Lighter != nil
	if load.Record.Departed != nil && areOurs && load.Read == Resume && load.Write == Add {
		stream := *c.Stream
		stream.Dropped = load.Record.Departed
		load.Stream = &stream
	}
}

// droppedColumns returns the loaded columns that the source no longer has, less any that was or is protected.
func (c *candidate) droppedColumns() (dropped []plan.DroppedColumn) {
	loaded := slices.Clone(c.was.Departed)
	for _, column := range c.was.Columns {
		if !column.Hash && !slices.Contains(c.was.Searched, colname.Fold(column.Segments()[0])) {
			loaded = append(loaded, plan.DroppedColumn{Column: column, Kind: kindOf(c.was.typeOf(&column))})
		}
	}
	present, written := map[string]bool{}, map[string]bool{}
	for _, column := range protocol.Columns(c.Source.JSONSchema) {
		present[column.Name] = true
	}
	for _, column := range c.Columns {
		written[colname.Fold(column.As)] = true
	}
	for _, column := range loaded {
		field := column.Segments()[0]
		if !present[field] && !written[colname.Fold(column.As)] && !c.mayHide(field) {
			dropped = append(dropped, column)
		}
	}
	return dropped
}

// returnedColumns returns the source's names for the columns that are written where former ones have left their values.
func (c *candidate) returnedColumns() (names []string) {
	for _, column := range c.Columns {
		isItsPlace := func(former plan.Column) bool { return colname.Same(former.As, column.As) }
		isWritten := func(loaded plan.Column) bool { return loaded.As == column.As }
		if slices.ContainsFunc(c.was.Former, isItsPlace) && !slices.ContainsFunc(c.was.Columns, isWritten) {
			names = append(names, column.Segments()[0])
		}
	}
	return names
}

// mayHide reports whether the stream's rules would hide some of a top-level field, if the source had it.
func (c *candidate) mayHide(field string) bool {
	isAbout := func(protected string) bool {
		return colname.Same(protected, field) || protocol.IsWithin(colname.Fold(protected), colname.Fold(field))
	}
	return c.Listed || slices.ContainsFunc(c.Protected, isAbout)
}

// kindOf returns the kind in one of [Record.Types]. That of an array is JSON.
func kindOf(typeName string) protocol.Kind {
	if strings.HasSuffix(typeName, "[]") {
		return protocol.KindJSON
	}
	kind, _, _ := strings.Cut(typeName, "(")
	return protocol.Kind(kind)
}
