package state

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A column that is renamed keeps its place in its table. That shows the rename when another column has taken the old name.

func nameDigest(name string) string { return Digest(colname.Fold(name)) }

// columnOrder returns the names of a table's columns, or nil if the source has no tables whose order lasts.
func (d *decider) columnOrder(stream *plan.Stream) (names []string) {
	if len(stream.Protected) == 0 || !d.Source.Spec.Has(protocol.FeatureSQL) {
		return nil
	}
	for _, column := range protocol.Columns(stream.Source.JSONSchema) {
		names = append(names, column.Name)
	}
	return names
}

// protectedPlaces returns [Record.After].
func (d *decider) protectedPlaces(stream *plan.Stream) map[string]string {
	var after map[string]string
	protected, previous := colname.NewSet(stream.Protected...), ""
	for _, name := range d.columnOrder(stream) {
		if protected.Covers(name, "") {
			if after == nil {
				after = map[string]string{}
			}
			after[nameDigest(name)] = previous
		}
		previous = nameDigest(name)
	}
	return after
}

// checkDisplaced stops a stream in which a new column stands where a protected one did. No choice lifts it.
func (d *decider) checkDisplaced(c *candidate) *Question {
	was := d.lastLoads[c.ID()]
	if c.Listed || was.After == nil {
		return nil
	}
	order := d.columnOrder(c.Stream)
	isKnown := func(name string) bool { return was.column(name) != nil || was.withheld(name) }
	for at, protected := range order {
		previous, wasProtected := was.After[nameDigest(protected)]
		formerPlace := 1 + slices.IndexFunc(order, func(name string) bool { return nameDigest(name) == previous })
		if !wasProtected || formerPlace >= at || formerPlace == 0 && previous != "" {
			continue
		}
		newcomer := order[formerPlace]
		// A column that was only added in front of it has neither sign.
		hasMoved := slices.ContainsFunc(order[formerPlace:at], isKnown)
		isNamedAfter := strings.Contains(colname.Fold(newcomer), colname.Fold(protected))
		if !isKnown(newcomer) && !c.is.protected(newcomer) && (hasMoved || isNamedAfter) {
			return ask(protocol.CodeColumnExposed, c.ID(), "column %q is new, and stands where protected column %q did, so it may be that one under a new name", newcomer, protected).
				hint("hash it or leave it out; if it may arrive as it is, list the columns to keep with select")
		}
	}
	return nil
}
