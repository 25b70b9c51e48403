package state

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A column that is renamed keeps its place in its table. That shows the rename when another column has taken the old name.

const protectOrList = "hash it or leave it out; if it may arrive as it is, list the columns to keep with select"

func nameDigest(name string) string { return Digest(colname.Fold(name)) }

// columnOrder returns the names of a table's own columns, and [Record.Order].
// Both are nil if none is protected, or the source has no tables whose order lasts.
func (d *decider) columnOrder(stream *plan.Stream) (names, digests []string) {
	if len(stream.Protected) == 0 || !d.Source.Spec.Has(protocol.FeatureSQL) {
		return nil, nil
	}
	for _, column := range protocol.Columns(stream.Source.JSONSchema) {
		if !strings.HasPrefix(column.Name, protocol.FieldCDCPrefix) {
			names = append(names, column.Name)
			digests = append(digests, nameDigest(column.Name))
		}
	}
	return names, digests
}

// checkDisplaced stops a stream in which another column stands where a protected one did. No choice lifts it.
func (d *decider) checkDisplaced(c *candidate) *Question {
	was := d.lastLoads[c.ID()]
	names, order := d.columnOrder(c.Stream)
	isRewrittenQuery := c.SQL != "" && c.is.Filter != was.Filter // whose order is the user's own
	if c.Listed || isRewrittenQuery || slices.Equal(was.Order, order) {
		return nil
	}
	change := orderChange{before: was.Order, now: order, roles: map[string]columnRole{}}
	for i, name := range names {
		switch {
		case !slices.Contains(was.Order, order[i]):
		case was.protected(name):
			change.roles[order[i]] = protectedColumn
		default:
			change.roles[order[i]] = landmark
		}
	}
	if question := c.checkNameTaken(&was, change, names); question != nil {
		return question
	}
	for p, protected := range names {
		if change.roles[order[p]] != protectedColumn {
			continue
		}
		newcomers := change.newInFormerPlace(order[p])
		if i := change.exchangedWith(order[p]); i >= 0 && newcomers == nil && !c.is.protected(names[i]) {
			return ask(protocol.CodeColumnExposed, c.ID(), "column %q and protected column %q have changed places, so they may have exchanged their names", names[i], protected).hint(protectOrList)
		}
		for _, i := range newcomers {
			isNamedAfter := strings.Contains(colname.Fold(names[i]), colname.Fold(protected))
			if !c.is.protected(names[i]) && (isNamedAfter || change.mayBeAddedAnew(order[p])) {
				return ask(protocol.CodeColumnExposed, c.ID(), "column %q is new, and stands where protected column %q did, so it may be that one under a new name", names[i], protected).hint(protectOrList)
			}
		}
	}
	return nil
}

// checkNameTaken stops a stream whose protected column has gone while another has moved or been retyped.
// That one may have been dropped, and have left its name to the protected one.
func (c *candidate) checkNameTaken(was *Record, change orderChange, names []string) *Question {
	gone := slices.IndexFunc(c.Absent, func(name string) bool { return was.protected(name) && slices.Contains(was.Order, nameDigest(name)) })
	if gone < 0 {
		return nil
	}
	var suspects []string
	for i, name := range names {
		isKnownAndPlain := change.roles[change.now[i]] == landmark && !c.is.protected(name)
		if isKnownAndPlain && (change.hasMoved(change.now[i]) || was.Types[name] != c.is.Types[name]) {
			suspects = append(suspects, name)
		}
	}
	if suspects == nil {
		return nil
	}
	return ask(protocol.CodeColumnExposed, c.ID(), "protected column %q is gone from the source, and may have taken the name of a column that has moved or has another type: %s", c.Absent[gone], suggest.List(suspects)).
		hint("protect the column that has its values; or if it was only dropped, take its name out of hash or select")
}

// An orderChange compares two orders of a table's columns, each of which it knows by its [nameDigest].
type orderChange struct {
	before, now []string
	roles       map[string]columnRole
}

type columnRole int

const (
	// A passingColumn is in only one of the two orders.
	passingColumn columnRole = iota
	// A protectedColumn is in both, and was protected.
	protectedColumn
	// A landmark is any other. Places are counted in those.
	landmark
)

// A place is where a column stands: after so many landmarks, and so many passing columns since the last of those.
type place struct{ landmarks, passing int }

func (o orderChange) placeOf(column string, order []string) (p place) {
	for _, earlier := range order[:slices.Index(order, column)] {
		switch o.roles[earlier] {
		case landmark:
			p = place{landmarks: p.landmarks + 1}
		case passingColumn:
			p.passing++
		case protectedColumn:
		}
	}
	return p
}

func (o orderChange) hasMoved(column string) bool {
	return o.placeOf(column, o.now).landmarks != o.placeOf(column, o.before).landmarks
}

// mayBeAddedAnew reports whether the column has moved, or is at the end and has been pushed back there.
// A column that was only renamed in front of it does not push it back.
func (o orderChange) mayBeAddedAnew(column string) bool {
	following := o.now[slices.Index(o.now, column):]
	isAtEnd := !slices.ContainsFunc(following, func(other string) bool { return o.roles[other] == landmark })
	isPushedBack := o.placeOf(column, o.now).passing > o.placeOf(column, o.before).passing
	return o.hasMoved(column) || isAtEnd && isPushedBack
}

// newInFormerPlace returns the positions of the new columns that stand where the column did, unless they only follow it there.
func (o orderChange) newInFormerPlace(column string) (positions []int) {
	former := o.placeOf(column, o.before)
	for i, other := range o.now {
		if other == column && !o.hasMoved(column) {
			break
		}
		if o.roles[other] == passingColumn && o.placeOf(other, o.now).landmarks == former.landmarks {
			positions = append(positions, i)
		}
	}
	return positions
}

// exchangedWith returns the position of the column that has changed places with this one, or -1.
func (o orderChange) exchangedWith(column string) int {
	isPassing := func(other string) bool { return o.roles[other] == passingColumn }
	before := slices.DeleteFunc(slices.Clone(o.before), isPassing)
	now := slices.DeleteFunc(slices.Clone(o.now), isPassing)
	from, to := slices.Index(before, column), slices.Index(now, column)
	if from == to || len(before) != len(now) || before[to] != now[from] {
		return -1
	}
	return slices.Index(o.now, now[from])
}
