package state

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// shadowName matches the tables into which gh-ost and pt-online-schema-change copy one, and those that they swap out.
var shadowName = regexp.MustCompile(`^_+(.+?)_(?:gho|new|old|(?:\d+_)?del)$`)

// checkCopiedStream stops a new stream that is named after another, and would let out a column that is protected there.
// No choice lifts it.
func (d *decider) checkCopiedStream(c *candidate) *Question {
	if _, wasLoaded := d.lastLoads[c.ID()]; wasLoaded || c.Listed {
		return nil
	}
	id := c.ID()
	for _, other := range d.Plan.Streams {
		otherID := other.ID()
		if !other.Restricted || otherID == id || otherID.Namespace != id.Namespace || !strings.Contains(id.Name, otherID.Name) {
			continue
		}
		if column := d.exposedByCopy(c, other); column != "" {
			return ask(protocol.CodeColumnExposed, id, "it may be a copy of stream %s, and column %q may have values that are protected there", otherID, column).
				hint("leave the stream out, or hash the column or leave it out; if it may arrive as it is, list the columns to keep with select")
		}
	}
	return nil
}

// exposedByCopy returns a column by which the stream may let out what the original protects, or nothing.
//
// A shadow table is being altered, so it may have any columns. Any other counts as a copy
// only if it has all those of the original, and has come since that was first loaded.
func (d *decider) exposedByCopy(c *candidate, original *plan.Stream) string {
	record := d.describe(original)
	match := shadowName.FindStringSubmatch(c.ID().Name)
	isShadow := match != nil && match[1] == strings.TrimLeft(original.ID().Name, "_")
	_, wasLoaded := d.lastLoads[original.ID()]
	if !isShadow && (!wasLoaded || !c.hasColumnsOf(&record)) {
		return ""
	}
	lacksProtected := slices.ContainsFunc(original.Protected, func(name string) bool {
		isOwn := slices.ContainsFunc(c.Columns, func(column plan.Column) bool { return plan.SameColumn(column.Name, name) })
		return record.protected(name) && !isOwn && !c.is.protected(name)
	})
	for _, column := range c.Columns {
		mayBeRenamed := lacksProtected && !column.Hash && record.column(column.Name) == nil
		if mayBeRenamed || c.exposes(column, &record) {
			return column.Name
		}
	}
	return ""
}
