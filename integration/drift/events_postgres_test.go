package drift

import (
	"fmt"
	"slices"
	"strconv"
)

// postgresEvents are those that only Postgres has.
var postgresEvents = []event{
	{"shift-ids", 2, all(fromPostgres, not(with("partitioned")), not(with("query"))), withColumn(serialColumn, func(t *table, c column) {
		if c.kind.isNumber() {
			t.addByRewrite(c, 1000)
			t.lastID += 1000
		}
	})},
	{"rewrite-values", 2, all(fromPostgres, not(with("query"))), withOrdinaryColumn(func(t *table, c column) {
		if c.kind.isNumber() {
			t.addByRewrite(c, 7)
		}
	})},
	// Other work on the server uses up transaction ids, which matters after a restore.
	{"transactions-pass", 3, fromPostgres, func(w *world) {
		w.table.write("DO $$ BEGIN FOR i IN 1..100 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$")
	}},
	{"drop-slot", 1, all(fromPostgres, fromLog), func(w *world) {
		w.table.commit()
		w.log("the replication slot and the publication are dropped")
		dropSlots(w.table.db)
	}},
	{"fill-partition", 0, with("partitioned"), func(w *world) { w.table.fillPartition() }},
	{"attach-partition", 12, with("partitioned"), func(w *world) { w.table.attachPartition() }},
	{"detach-partition", 6, with("partitioned"), withPartition(func(t *table, p partition) {
		t.alter("ALTER TABLE items DETACH PARTITION %s", p.name)
		p.columns, p.rows = t.columns, where(t.rows, p.holds)
		t.spare = &p
		t.partitions = where(t.partitions, func(other partition) bool { return other.name != p.name })
	})},
	{"truncate-partition", 4, with("partitioned"), withPartition(func(t *table, p partition) { t.alter("TRUNCATE %s", p.name) })},
}

func (t *table) addByRewrite(c column, amount int) {
	t.alter("ALTER TABLE items ALTER %s TYPE %s USING %[1]s + %[3]d", c.name, t.dialect.types[c.kind], amount)
	t.rewriteValues(c, func(value cell) cell {
		number, err := strconv.ParseFloat(value.text, 64)
		if err != nil { // it is NULL
			return value
		}
		return cell{text: strconv.FormatFloat(number+float64(amount), 'f', -1, 64)}
	})
}

const idsInPartition = 10_000

// A partition holds a range of ids. While it is not attached, it has columns and rows of its own.
type partition struct {
	name    string
	firstID int
	columns []column
	rows    []row
}

func (p partition) holds(r row) bool {
	id, _ := position(r.cells[serialColumn])
	return int(id) >= p.firstID && int(id) < p.firstID+idsInPartition
}

func (t *table) fillPartition() {
	n := t.w.next()
	p := &partition{name: fmt.Sprint("part", n), firstID: n * idsInPartition, columns: t.columns}
	for i := range 3 {
		p.rows = append(p.rows, newRow(t.columns, p.firstID+i, t.w.next()).with(timeColumn, t.now()))
	}
	t.write(fmt.Sprintf("CREATE TABLE %s (%s)", p.name, t.definition()))
	t.write(t.insertSQL(p.name, p.rows))
	t.spare = p
}

func (t *table) attachPartition() {
	p := t.spare
	if p == nil || !slices.Equal(p.columns, t.columns) {
		return
	}
	t.alter("ALTER TABLE items ATTACH PARTITION %s FOR VALUES FROM (%d) TO (%d)", p.name, p.firstID, p.firstID+idsInPartition)
	t.rows, t.partitions, t.spare = slices.Concat(t.rows, p.rows), slices.Concat(t.partitions, []partition{*p}), nil
}

// withPartition returns an event that takes the rows of an attached partition out of the table.
func withPartition(remove func(*table, partition)) func(*world) {
	return func(w *world) {
		t := w.table
		if len(t.partitions) == 0 {
			return
		}
		p := oneOf(w.random, t.partitions)
		remove(t, p)
		t.rows = where(t.rows, func(r row) bool { return !p.holds(r) })
	}
}
