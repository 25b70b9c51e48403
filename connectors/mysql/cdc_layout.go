package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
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
	// before and after have a value for each place, and then for any dropped columns. They and buf are reused for each row.
	before, after [][]byte
	buf           []byte
}

// A field is a logged column, whose values go to a place.
type field struct {
	index, place int
	decode       decodeFunc
}

// newLayout returns how to read rows that have those columns.
func (c *capture) newLayout(ctx context.Context, t *captured, columns []loggedColumn, logged *binlog.Table) (*layout, error) {
	hidden := len(logged.Columns) - len(columns)
	if hidden < 0 || hidden > t.HashedKeys {
		return nil, errOtherColumns
	}
	l := &layout{logged: logged, buf: []byte{}}
	encoded := slices.Clone(t.Columns)
	for index, column := range t.asRead(columns) {
		if column.Name == "" {
			continue
		}
		stored := &logged.Columns[index]
		if classOf(column.readAs.name, c.session.mariaDB) != stored.Class {
			if column.Declared != "" { // a later ALTER has changed it again, which calls for a copy
				continue
			}
			return nil, errOtherColumns
		}
		place := t.PlaceOf(column.Name)
		if place < 0 {
			place, encoded = len(encoded), append(encoded, sqlread.Column{})
		}
		f := field{index, place, c.newDecoder(ctx, t, column.presentSQL, column.readAs, stored)}
		l.fields = append(l.fields, f)
		if slices.Contains(t.KeyPlaces, place) {
			l.keyFields = append(l.keyFields, f)
		}
		encoded[place] = sourceColumn{name: column.Name, dataType: column.readAs.name}.column()
	}
	l.before, l.after = make([][]byte, len(encoded)), make([][]byte, len(encoded))
	if len(l.keyFields) < len(t.KeyPlaces) {
		return nil, unreadable("the log has rows of it from before its key was added or altered")
	}
	l.encoder = t.NewEncoder(encoded)
	return l, nil
}

// A readColumn is a logged one under the name of its field, which is empty if it is not read.
type readColumn struct {
	loggedColumn
	readAs columnType
	// presentSQL is its quoted name in the table. It is empty if the column has been dropped.
	presentSQL string
}

// asRead says how each of some logged columns is read.
func (t *captured) asRead(columns []loggedColumn) []readColumn {
	read, identities := make([]readColumn, len(columns)), make([]cdc.Logged, len(columns))
	present := t.presentColumns()
	for i, column := range columns {
		read[i] = readColumn{loggedColumn: t.asNamedLater(column), readAs: parseType(column)}
		identities[i] = cdc.Logged{Name: column.Name, SentAs: column.SentAs}
		place := t.PlaceOf(read[i].Name)
		switch {
		case column.Declared == "":
		case place >= 0:
			read[i].readAs = column.declaredType(parseType(present[place]))
		default:
			read[i].readAs = column.droppedType()
		}
		if place >= 0 {
			identities[i].Present, read[i].presentSQL = read[i].Name, t.Columns[place].SQL
		}
	}
	for i, name := range t.FieldsOf(identities) {
		read[i].Name = name
		isNeeded := t.IsSelected(t.PlaceOf(name)) || t.IsDropped(name) || t.decides(name) || slices.Contains(t.Key, name)
		if !isNeeded || t.exposes(read[i].loggedColumn) {
			read[i].Name = ""
		}
	}
	return read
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
