package drift

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// A dialect is what differs between the systems that hold a table.
type dialect struct {
	types map[kind]string
	// timeLayout is how its application writes times.
	timeLayout string
	// oddTimes are other ways to write one.
	oddTimes []func(time.Time) cell
	// retype takes a column's name and its new type. If it is empty, the table is rebuilt.
	retype   string
	truncate string
	// swap takes the names of the new table and of the old one.
	swap string
	// rewrites are statements that move the rows and change no value.
	rewrites []string
	// hasOneWriter says that an open transaction blocks all other writes.
	hasOneWriter bool
}

// A table is a source that is one SQL table, with a record of what is in it.
type table struct {
	tableState
	w       *world
	db      *database
	dialect dialect
	config  endpoint
	// lookback is how far behind a time cursor writes must be found, or 0 if all must be.
	lookback time.Duration
	// clock is the application's time. It starts in the past, so that hours can pass.
	clock time.Time
	// restarts counts the times that the ids have started again.
	restarts int
	open     *transaction
	// spare is a table that can be attached as a partition.
	spare *partition
	// backUpFiles copies the files that hold the database, if the test can.
	backUpFiles func() (restore func())
}

// tableState is what a backup holds.
type tableState struct {
	columns []column
	rows    []row
	// primaryKey is a column's id, or empty.
	primaryKey string
	lastID     int
	partitions []partition
}

const (
	firstRows = 8
	// narrowLookbackRows is lookback_rows under the option "narrow".
	narrowLookbackRows = 3
)

func newTable(w *world, db *database, d dialect, config endpoint, lookback time.Duration) *table {
	t := &table{w: w, db: db, dialect: d, config: config, lookback: lookback}
	t.clock = time.Now().UTC().AddDate(0, 0, -100).Truncate(24 * time.Hour)
	switch {
	case w.has("date"):
		t.columns = firstColumns(date)
	case w.has("zoned"):
		t.columns = firstColumns(timestampTZ)
	default:
		t.columns = firstColumns(timestamp)
	}
	if !w.has("keyless") {
		t.primaryKey = serialColumn
	}
	if w.has("narrow") {
		config.Config["lookback_rows"] = narrowLookbackRows
	}
	if w.has("splits") {
		config.Config["split_bytes"] = 1
	}
	if w.has("checkpoints") {
		config.Config["checkpoint_rows"] = 2
	}
	for range firstRows {
		t.advanceClock(25 * time.Minute)
		t.rows = append(t.rows, t.newRow(t.now()))
	}
	t.create(streamName)
	w.table = t
	w.atEnd(t.rollBack)
	return t
}

func (t *table) endpoint() endpoint { return t.config }

func (t *table) contents(cursor string) contents {
	c := contents{columns: t.columns, rows: t.rows, logged: fromLog(t.w.setup), untyped: fromAPI(t.w.setup)}
	if t.lookback > 0 {
		c.lookback = t.lookbackOf(cursor)
	}
	return c
}

func (t *table) lookbackOf(cursor string) *lookback {
	col, _ := findColumn(t.columns, cursor)
	measure := col.kind
	if measure == bigInteger { // a wider integer has the same values
		measure = integer
	}
	l := &lookback{scale: fmt.Sprint(col.id, measure), floor: math.MinInt64, hidesNulls: fromAPI(t.w.setup) && !t.w.has("unfiltered")}
	var positions []int64
	for _, r := range t.rows {
		if at, hasPosition := position(r.cells[cursor]); hasPosition {
			positions = append(positions, at)
		}
	}
	slices.Sort(positions)
	switch {
	case col.kind.isTime() && len(positions) > 0:
		l.floor = min(slices.Max(positions), time.Now().UnixMilli()) - t.lookback.Milliseconds()
	case col.kind.isNumber() && t.w.has("narrow") && len(positions) >= narrowLookbackRows:
		l.floor = positions[len(positions)-narrowLookbackRows]
	}
	if col.kind.isNumber() { // ids that start again are not behind the old ones
		l.scale += fmt.Sprint(t.restarts)
	}
	return l
}

func (t *table) advanceClock(d time.Duration) {
	t.clock = t.clock.Add(d)
	if present := time.Now().UTC().Truncate(time.Millisecond); t.clock.After(present) {
		t.clock = present
	}
}

// now moves the clock on a little, and returns it as a value of the time column.
func (t *table) now() cell {
	t.advanceClock(1001 * time.Millisecond)
	return t.timeCell(t.clock)
}

func (t *table) timeCell(moment time.Time) cell {
	col, _ := findColumn(t.columns, timeColumn)
	return timeCell(moment, col.kind)
}

func (t *table) newRow(changedAt cell) row {
	t.lastID++
	return newRow(t.columns, t.lastID, t.w.next()).with(timeColumn, changedAt)
}

// pick returns a row that no transaction has locked.
func (t *table) pick() (row, bool) {
	free := where(t.rows, func(r row) bool { return t.open == nil || t.open.updated.origin != r.origin })
	if len(free) == 0 {
		return row{}, false
	}
	return oneOf(t.w.random, free), true
}

// write runs a statement that changes rows.
func (t *table) write(statement string) {
	if t.dialect.hasOneWriter {
		t.commit()
	}
	t.w.log("%s", statement)
	t.db.exec(statement)
}

// alter runs a statement that needs the table to itself.
func (t *table) alter(format string, args ...any) {
	if f := t.w.follower; f != nil {
		f.alterations++
	}
	t.commit()
	t.write(fmt.Sprintf(format, args...))
}

func (t *table) insert(rows ...row) {
	t.write(t.insertSQL(streamName, rows))
	t.rows = slices.Concat(t.rows, rows)
}

func (t *table) update(old, updated row) {
	t.write(t.updateSQL(old, updated))
	t.forget(old)
	t.rows = append(t.rows, updated)
}

func (t *table) delete(r row) {
	t.write("DELETE FROM items WHERE " + t.condition(r))
	t.forget(r)
}

func (t *table) forget(gone row) {
	t.rows = where(t.rows, func(r row) bool { return r.version != gone.version })
}

// create makes a table of that name with the recorded columns and rows.
func (t *table) create(name string) {
	if t.w.has("partitioned") {
		t.alter("CREATE TABLE %s (%s) PARTITION BY RANGE (%s)", name, t.definition(), t.nameOf(serialColumn))
		t.alter("CREATE TABLE rest%d PARTITION OF %s DEFAULT", t.w.next(), name)
	} else {
		t.alter("CREATE TABLE %s (%s)", name, t.definition())
	}
	t.partitions = nil
	if len(t.rows) > 0 {
		t.write(t.insertSQL(name, t.rows))
	}
}

// rebuild swaps in a new table with the recorded columns and rows.
func (t *table) rebuild() {
	name := fmt.Sprint("shadow", t.w.next())
	t.create(name)
	t.alter(t.dialect.swap, name, streamName)
}

func (t *table) definition() string {
	var parts []string
	for _, c := range t.columns {
		parts = append(parts, c.name+" "+t.dialect.types[c.kind])
	}
	if t.primaryKey != "" {
		parts = append(parts, "PRIMARY KEY ("+t.nameOf(t.primaryKey)+")")
	}
	return strings.Join(parts, ", ")
}

func (t *table) nameOf(id string) string {
	c, _ := findColumn(t.columns, id)
	return c.name
}

func (t *table) insertSQL(name string, rows []row) string {
	var tuples []string
	for _, r := range rows {
		var values []string
		for _, c := range t.columns {
			values = append(values, t.literal(r.cells[c.id], c.kind))
		}
		tuples = append(tuples, "("+strings.Join(values, ", ")+")")
	}
	return "INSERT INTO " + name + " VALUES " + strings.Join(tuples, ",\n  ")
}

func (t *table) updateSQL(old, updated row) string {
	var assignments []string
	for _, c := range t.columns {
		if updated.cells[c.id] != old.cells[c.id] {
			assignments = append(assignments, c.name+" = "+t.literal(updated.cells[c.id], c.kind))
		}
	}
	return "UPDATE items SET " + strings.Join(assignments, ", ") + " WHERE " + t.condition(old)
}

// condition finds one row. It goes by the primary key if there is one, so that it locks no other.
func (t *table) condition(r row) string {
	c, _ := findColumn(t.columns, cmp.Or(t.primaryKey, versionColumn))
	return c.name + " = " + t.literal(r.cells[c.id], c.kind)
}

func (t *table) literal(value cell, k kind) string {
	moment, isTime := parseTime(value.text)
	switch {
	case value.spelling != "":
		return value.spelling
	case value.text == "":
		return "NULL"
	case k.isNumber():
		return value.text
	case isTime && k != date:
		return "'" + moment.Format(t.dialect.timeLayout) + "'"
	}
	return "'" + value.text + "'"
}

// checkAgainstDatabase makes sure that the record is right, so that the test's mistakes are not blamed on the runner.
func (t *table) checkAgainstDatabase() {
	failure := catch(func() {
		var fresh model
		fresh.versions = map[int]row{}
		fresh.check(settings{mode: overwrite}, false, load{}, t.contents(""), t.db.query("SELECT * FROM items"))
	})
	if failure != nil {
		fail(harnessError, "the source is not as recorded: %s: %s", failure.kind, failure.detail)
	}
}

// spelled returns a way to write a time in another layout and zone.
func spelled(layout string, zoneHours int) func(time.Time) cell {
	return func(moment time.Time) cell {
		local := moment.In(time.FixedZone("", zoneHours*60*60))
		return cell{text: moment.Format(timeLayout), spelling: "'" + local.Format(layout) + "'"}
	}
}
