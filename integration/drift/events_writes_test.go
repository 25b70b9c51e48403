package drift

import (
	"database/sql"
	"slices"
	"time"
)

// writeEvents are what an application does to a table.
var writeEvents = []event{
	{"insert", 8, fromTable, inserting((*table).now)},
	{"insert-tied", 3, fromTable, inserting((*table).newestTime)},
	{"insert-null", 3, fromTable, inserting(noTime)},
	{"insert-late", 2, fromTable, inserting((*table).minutesAgo)},
	{"insert-backdated", 2, fromTable, inserting((*table).daysAgo)},
	{"insert-future", 1, fromTable, inserting((*table).nextYear)},
	{"insert-odd", 3, all(fromTable, not(with("chain"))), inserting((*table).oddTime)},
	{"update", 8, fromTable, updating((*table).now)},
	{"update-tied", 2, fromTable, updating((*table).newestTime)},
	{"update-null", 1, fromTable, updating(noTime)},
	{"update-backdated", 1, fromTable, updating((*table).daysAgo)},
	{"update-odd", 1, all(fromTable, not(with("chain"))), updating((*table).oddTime)},
	{"update-but-not-cursor", 4, fromTable, changing(func(_ *table, r row) row { return r })},
	{"change-status", 5, fromTable, changing(func(t *table, r row) row {
		others := where(statuses, func(status string) bool { return status != r.cells[statusColumn].text })
		return r.with(statusColumn, cell{text: oneOf(t.w.random, others)}).with(timeColumn, t.now())
	})},
	{"change-key", 2, fromTable, changing(func(t *table, r row) row {
		t.lastID++
		return r.with(serialColumn, numberCell(t.lastID)).with(timeColumn, t.now())
	})},
	{"delete", 4, fromTable, func(w *world) {
		if r, isThere := w.table.pick(); isThere {
			w.table.delete(r)
		}
	}},
	{"delete-and-insert", 2, fromTable, func(w *world) {
		if r, isThere := w.table.pick(); isThere {
			w.table.delete(r)
			w.table.insert(w.table.newRow(w.table.now()).with(serialColumn, r.cells[serialColumn]))
		}
	}},
	{"hours-pass", 5, fromTable, func(w *world) {
		w.table.advanceClock(oneOf(w.random, []time.Duration{2 * time.Hour, 49 * time.Hour}))
		w.table.insert(w.table.newRow(w.table.now()))
	}},
	// With no key, MySQL's other writes would wait for the transaction.
	{"begin", 1, all(fromSQL, not(with("keyless"))), func(w *world) { w.table.begin() }},
	{"commit", 4, all(fromSQL, not(with("keyless"))), func(w *world) { w.table.commit() }},
	{"roll-back", 1, all(fromSQL, not(with("keyless"))), func(w *world) { w.table.rollBack() }},
}

func inserting(when func(*table) cell) func(*world) {
	return func(w *world) {
		var rows []row
		for range 1 + w.random.IntN(4) {
			rows = append(rows, w.table.newRow(when(w.table)))
		}
		w.table.insert(rows...)
	}
}

func updating(when func(*table) cell) func(*world) {
	return changing(func(t *table, r row) row { return r.with(timeColumn, when(t)) })
}

func changing(change func(*table, row) row) func(*world) {
	return func(w *world) {
		if r, isThere := w.table.pick(); isThere {
			w.table.update(r, change(w.table, r.revised(w.next())))
		}
	}
}

func noTime(*table) cell          { return cell{} }
func (t *table) newestTime() cell { return t.timeCell(t.clock) }
func (t *table) minutesAgo() cell { return t.timeCell(t.clock.Add(-5 * time.Minute)) }
func (t *table) daysAgo() cell    { return t.timeCell(t.clock.AddDate(0, 0, -3)) }

// nextYear also brings the clock up to the present, from where a lookback is then counted.
func (t *table) nextYear() cell {
	t.advanceClock(time.Since(t.clock))
	return t.timeCell(t.clock.AddDate(1, 0, 0))
}

func (t *table) oddTime() cell {
	usual := t.now()
	if c, _ := findColumn(t.columns, timeColumn); c.kind == date {
		return usual
	}
	return oneOf(t.w.random, t.dialect.oddTimes)(t.clock)
}

// A transaction stays open while others commit and runs pass. It inserts one row and updates another.
type transaction struct {
	tx                     *sql.Tx
	inserted, old, updated row
}

func (t *table) begin() {
	old, isThere := t.pick()
	if t.open != nil || !isThere {
		return
	}
	tx, err := t.db.pool.Begin()
	must(err)
	t.open = &transaction{tx: tx, inserted: t.newRow(t.now()), old: old, updated: old.revised(t.w.next()).with(timeColumn, t.now())}
	for _, statement := range []string{t.insertSQL(streamName, []row{t.open.inserted}), t.updateSQL(old, t.open.updated)} {
		t.w.log("in a transaction that stays open: %s", statement)
		_, err := tx.Exec(statement)
		must(err)
	}
}

func (t *table) commit() {
	if t.open == nil {
		return
	}
	t.w.log("COMMIT")
	must(t.open.tx.Commit())
	t.forget(t.open.old)
	t.rows = slices.Concat(t.rows, []row{t.open.inserted, t.open.updated})
	t.open = nil
	t.w.first.model.learn(t.contents(""))
}

func (t *table) rollBack() {
	if t.open == nil {
		return
	}
	t.w.log("ROLLBACK")
	_ = t.open.tx.Rollback() // it fails only if the connection is gone, which has the same effect
	t.open = nil
}
