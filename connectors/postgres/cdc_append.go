package postgres

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

// This file decides what an appended log gets for the statements that change rows without logging them.

// toAppend is [captured.ToCopy] for an appended table that has a state.
func (t *captured) toAppend() (cdc.Work, error) {
	attached := t.attachedRows()
	w := cdc.Work{Copies: attached != nil, Conditions: attached}
	switch {
	case t.valuesRewritten():
		return w, t.Missing("ALTER TABLE rewrote its rows, and the log does not show their new values")
	case t.SendsOnce:
		return w, nil
	}
	if err := t.checkRowsAreAsLogged(); err != nil {
		return w, err
	}
	for _, i := range t.Selected {
		column := t.Columns[i]
		condition := t.rowsThatLack(column)
		if condition == "" {
			continue
		}
		w.Copies, w.Conditions = true, append(w.Conditions, condition)
		w.Why = fmt.Sprintf("column %q may have values that were not logged", column.Name)
	}
	if w.Why != "" && len(t.KeyPlaces) == 0 {
		return w, t.Missing("%s, and with no key, new versions of its rows would pass for other rows", w.Why)
	}
	return w, nil
}

// checkRowsAreAsLogged fails if rows may have gone or changed, and nothing shows which.
func (t *captured) checkRowsAreAsLogged() error {
	was, is := t.state.shape, t.shape()
	for name, identity := range was.Columns {
		isRetyped := identity != "" && is.Columns[name] != "" && is.Columns[name] != identity
		if isRetyped && is.movedSince(was) {
			return t.Missing("column %q was altered and the rows were rewritten, and the log does not show their new values", name)
		}
	}
	if !is.Labels.Contain(was.Labels) {
		return t.Missing("a label of an enum was renamed, or a composite type was altered, and the log does not show the rows' new values")
	}
	isDropped, isRewritten := t.state.Stale, is.partitionsMovedSince(was)
	for oid := range was.Partitions {
		isDropped = isDropped || is.Partitions[oid] == ""
	}
	for _, m := range t.family[1:] {
		isNew := was.Partitions[m.oid] == "" && !m.partitioned()
		isRewritten = isRewritten || isNew && m.file != m.oid // it is no longer in the file that it was created with
	}
	switch {
	case isRewritten:
		return t.Missing("a partition was emptied, rewritten or attached anew, and the log does not show what became of its rows")
	case isDropped && !t.keepsDropped:
		f := protocol.AsFailure(t.Missing("a partition was dropped or detached, and the log has no deletes for its rows"))
		return f.WithHint(`%s. If the log is to keep such rows, set "keep_dropped_partitions" in the source's config instead`, f.Hint)
	}
	return nil
}

// rowsThatLack returns the condition for the rows whose value of a column may not be in the log, or "" if there are none.
func (t *captured) rowsThatLack(column sqlread.Column) string {
	was, is := t.state.shape, t.definitions[column.Name]
	identity, wasSent := was.Columns[column.Name]
	// A column that is retyped with no rewrite keeps its values.
	isSame := identity == is.identity || identity != "" && was.Numbers[column.Name] == is.number && is.formula == ""
	isAdded := was.LastNumber > 0 && is.number > was.LastNumber
	switch {
	case isSame:
		return ""
	case wasSent: // the log has other values under its name
		return "true"
	case isAdded && !t.wasAddedWithDefault(column.Name) && is.formula == "" && !t.shape().movedSince(was):
		return ""
	}
	return "num_nonnulls(" + column.SQL + ") > 0"
}

func (t *captured) wasAddedWithDefault(column string) bool {
	return slices.ContainsFunc(t.family, func(m *member) bool { return slices.Contains(m.defaulted, column) })
}

// valuesRewritten reports whether ALTER TABLE rewrote a column and left its type as it was, which serves only to change its values.
func (t *captured) valuesRewritten() bool {
	was, is := t.state.shape, t.shape()
	if !is.rewrittenSince(was) {
		return false
	}
	for name, version := range was.ColumnVersions {
		if is.Columns[name] == was.Columns[name] && is.ColumnVersions[name] != version {
			return true
		}
	}
	return maps.Equal(is.Columns, was.Columns)
}

// beforeAttachSQL picks the rows of partition %[2]d that were written before it became a part of table %[1]s.
const beforeAttachSQL = `tableoid = %[2]d AND EXISTS (SELECT FROM pg_catalog.pg_inherits i
	WHERE inhrelid = ANY(ARRAY(SELECT relid::oid FROM pg_partition_ancestors(%[2]d::oid)))
		AND (age(%[1]s.xmin) > age(i.xmin) OR %[1]s.xmin = i.xmin AND %[1]s.cmin::text::int8 < i.cmin::text::int8))`

// attachedRows returns conditions for the rows that came with a new partition, and so are not in the log.
func (t *captured) attachedRows() (conditions []string) {
	for _, m := range t.family[1:] {
		if t.state.Partitions[m.oid] == "" && !m.partitioned() {
			conditions = append(conditions, fmt.Sprintf(beforeAttachSQL, t.From, m.oid))
		}
	}
	return conditions
}
