package state

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A source may give each column an id that a rename leaves as it is. That shows any rename, however names are reused.

// protectedIDs returns [Record.ProtectedIDs].
func protectedIDs(stream *plan.Stream) map[string]string {
	ids := map[string]string{}
	for name, id := range stream.Source.ColumnIDs {
		if digest := nameDigest(name); isNamedByRule(stream, digest) {
			ids[id] = digest
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return ids
}

// isNamedByRule reports whether hash or a deny list names a column, or a field inside it. digest is its [nameDigest].
func isNamedByRule(stream *plan.Stream, digest string) bool {
	return slices.ContainsFunc(stream.Protected, func(name string) bool {
		root, _, _ := strings.Cut(name, ".")
		return nameDigest(name) == digest || nameDigest(root) == digest
	})
}

// checkIdentified stops a stream in which a protected column has a name that is not protected. No choice lifts it.
func (d *decider) checkIdentified(c *candidate) *Question {
	if c.Listed {
		return nil
	}
	was := d.lastLoads[c.ID()]
	for _, column := range protocol.Columns(c.Source.JSONSchema) {
		former, wasProtected := was.ProtectedIDs[c.Source.ColumnIDs[column.Name]]
		if wasProtected && isNamedByRule(c.Stream, former) && !isNamedByRule(c.Stream, nameDigest(column.Name)) {
			return ask(protocol.CodeColumnExposed, c.ID(), "a protected column was renamed to %q, which would arrive as it is", column.Name).hint(protectOrList)
		}
	}
	return nil
}
