package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/mysql/binlog"
)

// keptValues is the largest buffer of values that is kept for the next row.
const keptValues = 1 << 20

// An unreadable says why some logged rows cannot be turned into records. The table then has to be copied.
type unreadable string

func (u unreadable) Error() string { return string(u) }

const (
	errOtherColumns unreadable = "the log has rows of it with other columns than it was known to have"
	errPartialRow   unreadable = "a session has logged only some columns of its rows, as with binlog_row_image = MINIMAL"
)

// A layout says how the log lays out a table's rows, which may be as they were before an ALTER.
type layout struct {
	logged *binlog.Table
	// fields are the columns that are read, and keyFields those among them that tell rows apart.
	fields, keyFields []field
	encoder           *sqlread.Encoder
	// before and after have a value for each place. They and buf are reused for each row.
	before, after [][]byte
	buf           []byte
}

// A field is a logged column, whose values go to a place.
type field struct {
	index, place int
	decode       decodeFunc
}

// newLayout returns how to read rows that have those columns. A column that the table no longer has is not read.
func (c *capture) newLayout(ctx context.Context, t *captured, columns []loggedColumn, logged *binlog.Table) (*layout, error) {
	hidden := len(logged.Columns) - len(columns)
	if hidden < 0 || hidden > t.HashedKeys {
		return nil, errOtherColumns
	}
	l := &layout{logged: logged, before: make([][]byte, len(t.Columns)), after: make([][]byte, len(t.Columns)), buf: []byte{}}
	encoded, present := slices.Clone(t.Columns), t.presentColumns()
	for index, column := range columns {
		column = t.asNamedLater(column)
		place := t.placeOf(column.Name)
		if place < 0 || !t.IsSelected(place) && !t.decides(column.Name) && !slices.Contains(t.Key, column.Name) {
			continue
		}
		if t.exposes(column) {
			continue
		}
		declared, stored := parseType(column), &logged.Columns[index]
		isGuessed := column.Declared != ""
		if isGuessed {
			declared = column.declaredType(parseType(present[place]))
		}
		if classOf(declared.name, c.session.mariaDB) != stored.Class {
			if isGuessed { // a later ALTER has changed it again, which calls for a copy
				continue
			}
			return nil, errOtherColumns
		}
		f := field{index, place, c.newDecoder(ctx, t, t.Columns[place].SQL, declared, stored)}
		l.fields = append(l.fields, f)
		if slices.Contains(t.KeyPlaces, place) {
			l.keyFields = append(l.keyFields, f)
		}
		encoded[place] = sourceColumn{name: column.Name, dataType: declared.name}.column()
	}
	if len(l.keyFields) < len(t.KeyPlaces) {
		return nil, unreadable("the log has rows of it from before its key was added or altered")
	}
	l.encoder = t.NewEncoder(encoded)
	return l, nil
}

// reads reports whether the rows have a value for a place.
func (l *layout) reads(place int) bool {
	return slices.ContainsFunc(l.fields, func(f field) bool { return f.place == place })
}

// beginRow frees the values of the last row.
func (l *layout) beginRow() {
	l.buf = l.buf[:0]
	if cap(l.buf) > keptValues {
		l.buf = []byte{}
	}
}

// readBefore fills l.before with some fields of the present row, as it was.
func (l *layout) readBefore(rows *binlog.Rows, fields []field) error {
	return l.read(l.before, fields, rows.Before, nil)
}

// readAfter fills l.after with the present row.
func (l *layout) readAfter(rows *binlog.Rows) error {
	return l.read(l.after, l.fields, rows.After, rows.Before)
}

// read takes the documents that partial JSON updates apply to from former.
func (l *layout) read(row [][]byte, fields []field, cells, former []binlog.Cell) (err error) {
	clear(row)
	for _, f := range fields {
		cell, start := cells[f.index], len(l.buf)
		switch {
		case cell.State == binlog.Null:
			continue
		case cell.State == binlog.Whole:
			l.buf, err = f.decode(l.buf, cell.Data)
		case cell.State == binlog.Edits && former[f.index].State == binlog.Whole:
			l.buf, err = binlog.AppendEditedJSON(l.buf, former[f.index].Data, cell.Data)
		default:
			return errPartialRow
		}
		if errors.Is(err, binlog.ErrDamaged) {
			return unreadable(fmt.Sprintf("the log has a value that does not fit its column number %d", f.index+1))
		}
		if err != nil {
			return err
		}
		row[f.place] = l.buf[start:]
	}
	return nil
}
