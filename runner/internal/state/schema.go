package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// AcceptFlag lets a stream go on with a changed schema.
const AcceptFlag = "--accept-schema-change"

// declaredTypes returns [Record.Types].
func declaredTypes(stream *plan.Stream) map[string]string {
	loaded := map[string]bool{}
	for _, c := range stream.Columns {
		loaded[c.Name] = c.Learnt == ""
	}
	var types map[string]string
	for _, c := range protocol.Columns(stream.Source.JSONSchema) {
		if !loaded[c.Name] {
			continue
		}
		if types == nil {
			types = map[string]string{}
		}
		types[c.Name] = typeName(c.Type)
	}
	return types
}

func typeName(t protocol.Type) string {
	switch {
	case t.Elem != nil:
		return typeName(*t.Elem) + "[]"
	case t.Bits > 0:
		return fmt.Sprintf("%s(%d bits)", t.Kind, t.Bits)
	case t.Precision > 0:
		return fmt.Sprintf("%s(%d,%d)", t.Kind, t.Precision, t.Scale)
	case t.Length > 0:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Length)
	}
	return string(t.Kind)
}

// typeOf returns "" for a column whose type is not known.
func (r *Record) typeOf(c *plan.Column) string {
	if c.Learnt == plan.NoValues {
		return ""
	}
	return cmp.Or(string(c.Learnt), r.Types[c.Name])
}

// schemaChanges returns all that has changed in the source's schema of a stream.
func schemaChanges(load *Load) []string {
	var changes []string
	for _, change := range load.Changes {
		if change.AtSource {
			changes = append(changes, strings.TrimSuffix(change.Text, andIsSynced))
		}
	}
	return append(changes, load.Retyped...)
}

// retypedColumns returns [Load.Retyped].
func retypedColumns(c *candidate) []string {
	var changes []string
	for _, column := range c.is.Columns {
		before := c.was.counterpart(column)
		if before == nil || !before.SameHashing(column) {
			continue
		}
		was, is := c.was.typeOf(before), c.is.typeOf(&column)
		if was != "" && is != "" && was != is {
			changes = append(changes, fmt.Sprintf("column %q was %s, and is now %s", column.Name, was, is))
		}
	}
	return changes
}

// checkSchema stops a stream whose schema has changed, if the user wants to see that first.
func (d *decider) checkSchema(c *candidate, load *Load) *Question {
	isAccepted := slices.ContainsFunc(d.AcceptSchema, func(pattern string) bool { return plan.ParsePattern(pattern).Match(c.ID()) })
	if !d.StopsOnSchemaChange || isAccepted || load.New {
		return nil
	}
	name := d.sourceNames.of(c.ID())
	hint := fmt.Sprintf("to accept that, run `runner run %s %s`", d.Name, protocol.StreamFlag(AcceptFlag, name))
	changes := schemaChanges(load)
	if changes == nil {
		load.Frozen = hint
		return nil
	}
	q := ask(protocol.CodeSchemaChanged, c.ID(), "its schema has changed, and on_schema_change is stop: %s", strings.Join(changes, "; "))
	q.Accept = name.Pattern()
	return q.hint("%s", hint)
}
