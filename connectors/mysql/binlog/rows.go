package binlog

import (
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// Rows are those that one statement wrote to one table, or some of them.
type Rows struct {
	Table     *Table
	Committed time.Time
	// Before and After are the row that [Rows.Next] has moved to. An insert has no Before, and a delete no After.
	Before, After []Cell

	format rowsFormat
	flags  uint64
	// inBefore and inAfter have a bit for each column that the log has.
	inBefore, inAfter []byte
	rest              cursor
	isPacked          bool
	cells             []Cell
}

// A Cell is a value as it is stored.
type Cell struct {
	Data  []byte
	State CellState
}

// A CellState says what the log has of a value.
type CellState uint8

// The states.
const (
	// Absent is for a value that is left out, as by binlog_row_image = MINIMAL.
	Absent CellState = iota
	Null
	Whole
	// Edits is for JSON that is given as the changes to its former value.
	Edits
)

type rowsFormat struct {
	hasBefore, hasAfter bool
	// hasExtra marks the events of MySQL 5.6 and later. hasEdits is for partial JSON updates.
	hasExtra, hasEdits, isCompressed bool
}

var rowsFormats = map[replication.EventType]rowsFormat{
	replication.WRITE_ROWS_EVENTv1:                      {hasAfter: true},
	replication.UPDATE_ROWS_EVENTv1:                     {hasBefore: true, hasAfter: true},
	replication.DELETE_ROWS_EVENTv1:                     {hasBefore: true},
	replication.WRITE_ROWS_EVENTv2:                      {hasExtra: true, hasAfter: true},
	replication.UPDATE_ROWS_EVENTv2:                     {hasExtra: true, hasBefore: true, hasAfter: true},
	replication.DELETE_ROWS_EVENTv2:                     {hasExtra: true, hasBefore: true},
	replication.PARTIAL_UPDATE_ROWS_EVENT:               {hasExtra: true, hasBefore: true, hasAfter: true, hasEdits: true},
	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {isCompressed: true, hasAfter: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {isCompressed: true, hasBefore: true, hasAfter: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {isCompressed: true, hasBefore: true},
}

// Flags of an event of rows.
const (
	flagNoForeignKeys = 1 << 1
	// flagCascadesLogged is set by MySQL 9.6 and later, unless innodb_native_foreign_keys is on.
	flagCascadesLogged = 1 << 4
)

// parse reads the event's header. It leaves Table nil for an event that only marks the end of a statement.
func (r *Rows) parse(body []byte, format rowsFormat, tables map[uint64]*Table) error {
	c := cursor{data: body}
	r.Table, r.format, r.isPacked = tables[c.number(6)], format, format.isCompressed
	r.flags = c.number(2)
	if format.hasExtra {
		c.take(int(c.number(2)) - 2)
	}
	count := int(c.packed())
	if format.hasBefore {
		r.inBefore = c.take(bitmapSize(count))
	}
	if format.hasAfter {
		r.inAfter = c.take(bitmapSize(count))
	}
	r.rest = c
	if len(c.data) > 0 && (r.Table == nil || len(r.Table.Columns) != count) {
		return ErrDamaged
	}
	return c.err()
}

// IsInsert reports whether the rows are new.
func (r *Rows) IsInsert() bool { return !r.format.hasBefore }

// IsDelete reports whether the rows are gone.
func (r *Rows) IsDelete() bool { return !r.format.hasAfter }

// HidesCascades reports whether foreign keys may have changed other rows along with these, with no trace in the log.
func (r *Rows) HidesCascades(mariaDB bool) bool {
	return !r.IsInsert() && r.flags&flagNoForeignKeys == 0 && (mariaDB || r.flags&flagCascadesLogged == 0)
}

// Next moves to the next row, and reports whether there is one.
func (r *Rows) Next() (found bool, err error) {
	if r.isPacked {
		r.isPacked = false
		r.rest.data, err = mysql.DecompressMariadbData(r.rest.data)
	}
	if err != nil || len(r.rest.data) == 0 {
		return false, err
	}
	if r.Table.unknown != nil {
		return false, r.Table.unknown
	}
	count, left := len(r.Table.Columns), len(r.rest.data)
	if len(r.cells) < 2*count {
		r.cells = make([]Cell, 2*count)
	}
	r.Before, r.After = nil, nil
	if r.format.hasBefore {
		r.Before = r.cells[:count]
		r.split(r.Before, r.inBefore, nil)
	}
	if r.format.hasAfter {
		var edited []byte
		if r.format.hasEdits && r.rest.packed()&1 != 0 {
			edited = r.rest.take(bitmapSize(r.Table.jsonColumns))
		}
		r.After = r.cells[count : 2*count]
		r.split(r.After, r.inAfter, edited)
	}
	if len(r.rest.data) == left {
		return false, ErrDamaged
	}
	return !r.rest.isDamaged, r.rest.err()
}

// split reads one image of a row. present has a bit for each column, and edited for each JSON column.
func (r *Rows) split(cells []Cell, present, edited []byte) {
	count := 0
	for i := range cells {
		if isSet(present, i) {
			count++
		}
	}
	nulls := r.rest.take(bitmapSize(count))
	values, documents := 0, 0
	for i := range cells {
		column, state := &r.Table.Columns[i], Whole
		if column.Class == JSON {
			if isSet(edited, documents) {
				state = Edits
			}
			documents++
		}
		if !isSet(present, i) {
			cells[i] = Cell{State: Absent}
			continue
		}
		switch {
		case isSet(nulls, values):
			cells[i] = Cell{State: Null}
		case column.prefix > 0:
			cells[i] = Cell{Data: r.rest.take(int(r.rest.number(column.prefix))), State: state}
		default:
			cells[i] = Cell{Data: r.rest.take(column.size), State: state}
		}
		values++
	}
}
