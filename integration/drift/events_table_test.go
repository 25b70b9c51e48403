package drift

import "slices"

// tableEvents are what an administrator does to a whole table or server.
var tableEvents = []event{
	{"rewrite", 2, fromSQL, func(w *world) { w.table.alter("%s", oneOf(w.random, w.table.dialect.rewrites)) }},
	{"truncate", 1, fromTable, func(w *world) { w.table.truncate() }},
	{"truncate-and-restart-ids", 2, fromTable, func(w *world) {
		w.table.truncate()
		w.table.lastID = 0
		w.table.restarts++
		inserting((*table).now)(w)
	}},
	{"truncate-and-refill", 1, fromSQL, func(w *world) {
		w.table.commit()
		if fromLog(w.setup) { // in a log, each insert is a change of its own
			w.table.changeRows(func(r row) row { return r.revised(w.next()) })
		}
		rows := w.table.rows
		w.table.truncate()
		w.table.insert(append(where(rows, func(row) bool { return w.random.IntN(5) > 0 }), w.table.newRow(w.table.now()))...)
	}},
	{"swap", 2, fromSQL, func(w *world) {
		w.table.commit()
		if r, isThere := w.table.pick(); isThere && w.random.IntN(2) == 0 {
			w.table.forget(r)
			w.table.rows = append(w.table.rows, w.table.newRow(w.table.now()))
		}
		w.table.rebuild()
	}},
	{"back-up-source", 0, fromSQL, func(w *world) { w.table.backUp("source", w.table.rebuild) }},
	{"restore-source", 2, fromSQL, func(w *world) { w.restore("source") }},
	{"back-up-server", 0, hasServerFiles, func(w *world) {
		w.table.commit()
		w.table.backUp("server", w.table.backUpFiles())
	}},
	{"restore-server", 2, hasServerFiles, func(w *world) { w.restore("server") }},
}

func hasServerFiles(s setup) bool { return fromPostgres(s) || s.source == "sqlite" }

func (t *table) truncate() {
	t.alter("%s", t.dialect.truncate)
	t.rows = nil
}

// backUp remembers the table. putBack makes the database agree once the record has been restored.
func (t *table) backUp(name string, putBack func()) {
	saved := t.tableState
	t.w.restores[name] = func() {
		t.rollBack()
		t.w.log("the %s is restored", name)
		lost := t.columns
		t.tableState, t.spare = saved, nil
		for _, back := range where(saved.columns, func(c column) bool { return !slices.Contains(lost, c) }) {
			t.redefine(back)
		}
		putBack()
		t.correctSettings()
	}
}

// correctSettings keeps the cursor and the key on columns that exist.
func (t *table) correctSettings() {
	c := t.w.first
	cursor, hasCursor := findColumn(t.columns, c.cursor)
	if _, hasTime := findColumn(t.columns, timeColumn); !hasTime {
		c.cursor = serialColumn
	} else if !hasCursor || cursor.kind == text {
		c.cursor = timeColumn
	}
	if _, hasKey := findColumn(t.columns, c.key); !hasKey || fromLog(t.w.setup) {
		c.key = t.primaryKey
	}
}
