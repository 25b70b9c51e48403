package drift

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// columnEvents are migrations of a table.
var columnEvents = []event{
	{"add-column", 2, fromTable, func(w *world) { w.table.addColumn(fmt.Sprint("extra", w.next()), false) }},
	{"add-column-with-default", 3, fromTable, func(w *world) { w.table.addColumn(fmt.Sprint("extra", w.next()), true) }},
	{"drop-column", 2, fromTable, withOrdinaryColumn((*table).dropColumn)},
	{"drop-and-add-column", 1, fromTable, withOrdinaryColumn(func(t *table, c column) {
		t.dropColumn(c)
		t.addColumn(c.name, t.w.random.IntN(2) == 0)
		t.changeRows(func(r row) row {
			r.rewrites++ // it has another value under that name
			return r
		})
	})},
	{"rename-column", 2, fromTable, withOrdinaryColumn((*table).renameColumn)},
	{"retype-column", 3, fromTable, withOrdinaryColumn(func(t *table, c column) {
		switch {
		case c.kind == decimal && fromSQL(t.w.setup):
			t.retypeColumn(c, oneOf(t.w.random, []kind{integer, text}))
		case c.kind == integer && fromSQL(t.w.setup):
			t.retypeColumn(c, oneOf(t.w.random, []kind{bigInteger, text}))
		case c.kind.isNumber():
			t.retypeColumn(c, text)
		}
	})},

	{"rename-time", 1, fromTable, withColumn(timeColumn, (*table).renameNamedColumn)},
	{"retype-time", 1, fromSQL, withColumn(timeColumn, func(t *table, c column) {
		t.retypeColumn(c, oneOf(t.w.random, where([]kind{date, timestamp, timestampTZ}, func(k kind) bool { return k != c.kind })))
	})},
	{"drop-time", 1, fromSQL, withColumn(timeColumn, func(t *table, c column) {
		if id, _ := findColumn(t.columns, serialColumn); id.kind.isNumber() {
			t.behindUsersBack(c, func() {
				t.dropColumn(c)
				t.w.first.cursor = serialColumn
			})
		}
	})},

	{"rename-id", 1, fromTable, withColumn(serialColumn, (*table).renameNamedColumn)},
	{"retype-id", 1, all(fromTable, not(with("partitioned"))), withColumn(serialColumn, func(t *table, c column) {
		switch {
		case c.kind == integer && (t.w.first.cursor == serialColumn || t.w.random.IntN(2) == 0):
			t.retypeColumn(c, bigInteger)
		case c.kind.isNumber() && t.w.first.cursor != serialColumn:
			t.retypeColumn(c, text)
		}
	})},
	{"drop-id", 1, all(fromSQL, not(with("partitioned")), not(with("keyless"))), withColumn(serialColumn, func(t *table, c column) {
		if t.w.first.cursor != serialColumn {
			t.behindUsersBack(c, func() { t.replacePrimaryKey(c) })
		}
	})},
}

func withColumn(id string, change func(*table, column)) func(*world) {
	return func(w *world) {
		if c, isThere := findColumn(w.table.columns, id); isThere {
			w.table.commit()
			change(w.table, c)
		}
	}
}

// isOrdinary reports whether a column is one that no setting names.
func isOrdinary(c column) bool {
	return !slices.Contains([]string{serialColumn, codeColumn, versionColumn, timeColumn, statusColumn, emailColumn}, c.id)
}

func withOrdinaryColumn(change func(*table, column)) func(*world) {
	return func(w *world) {
		if ordinary := where(w.table.columns, isOrdinary); len(ordinary) > 0 {
			withColumn(oneOf(w.random, ordinary).id, change)(w)
		}
	}
}

// behindUsersBack makes a change to a column that lighter.yaml may name. Half of the
// time the file is corrected only after a run has stopped for it.
func (t *table) behindUsersBack(c column, change func()) {
	w := t.w
	if fromAPI(w.setup) || w.random.IntN(2) == 0 || c.id != w.first.cursor && c.id != w.first.key {
		change()
		return
	}
	w.writePipeline()
	w.oldName = c.name
	change()
	w.sync("run", w.first.name)
}

func (t *table) addColumn(name string, hasDefault bool) {
	n := t.w.next()
	c := column{id: fmt.Sprint("column", n), name: name, kind: oneOf(t.w.random, []kind{integer, decimal, text}), since: n}
	var value cell
	if hasDefault {
		value = sampleCell(c.kind, n)
	}
	t.alter("ALTER TABLE items ADD %s %s DEFAULT %s", c.name, t.dialect.types[c.kind], t.literal(value, c.kind))
	t.columns = slices.Concat(t.columns, []column{c})
	t.changeRows(func(r row) row { return r.with(c.id, value) })
}

func (t *table) dropColumn(gone column) {
	t.alter("ALTER TABLE items DROP COLUMN %s", gone.name)
	t.columns = where(t.columns, func(c column) bool { return c != gone })
}

func (t *table) renameColumn(c column) {
	name := fmt.Sprint("renamed", t.w.next())
	t.alter("ALTER TABLE items RENAME COLUMN %s TO %s", c.name, name)
	c.name = name
	t.redefine(c)
}

func (t *table) renameNamedColumn(c column) { t.behindUsersBack(c, func() { t.renameColumn(c) }) }

func (t *table) retypeColumn(c column, to kind) {
	c.kind = to
	t.redefine(c)
	t.rewriteValues(c, func(value cell) cell { return convert(value, to) })
	if t.dialect.retype == "" {
		t.rebuild()
	} else {
		t.alter(t.dialect.retype, c.name, t.dialect.types[to])
	}
}

func convert(value cell, to kind) cell {
	moment, isTime := parseTime(value.text)
	number, err := strconv.ParseFloat(value.text, 64)
	switch {
	case isTime:
		return timeCell(moment, to)
	case to == integer && err == nil:
		return numberCell(int(math.Round(number)))
	}
	return value
}

// replacePrimaryKey drops the serial column, and makes the code the key.
func (t *table) replacePrimaryKey(id column) {
	t.columns = where(t.columns, func(c column) bool { return c != id })
	t.primaryKey, t.w.first.key = codeColumn, codeColumn
	if t.dialect.retype == "" {
		t.rebuild()
	} else {
		t.alter("ALTER TABLE items DROP COLUMN %s, ADD PRIMARY KEY (code)", id.name)
	}
}

func (t *table) redefine(changed column) {
	changed.since = t.w.next()
	t.columns = slices.Clone(t.columns)
	t.columns[slices.IndexFunc(t.columns, func(c column) bool { return c.id == changed.id })] = changed
}

// rewriteValues records that a statement changed a column's values with no write.
func (t *table) rewriteValues(c column, rewrite func(cell) cell) {
	t.changeRows(func(r row) row {
		value := rewrite(r.cells[c.id])
		if canonical(value.text, c.kind) != canonical(r.cells[c.id].text, c.kind) {
			r.rewrites++
		}
		return r.with(c.id, value)
	})
}

func (t *table) changeRows(change func(row) row) {
	t.rows = slices.Clone(t.rows)
	for i, r := range t.rows {
		t.rows[i] = change(r)
	}
}
