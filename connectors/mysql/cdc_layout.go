package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/protocol"
)

// keptValues is the largest buffer of values that is kept for the next row.
const keptValues = 1 << 20

// An unreadable says why some logged rows cannot be turned into records. The table then has to be copied, and a history stops.
type unreadable string

func (u unreadable) Error() string { return string(u) }

const (
	errOtherColumns   unreadable = "the log has rows of it with other columns than it was known to have"
	errUnknownColumns unreadable = "it was replaced and then altered again, and the log does not show its columns in between"
	errPartialRow     unreadable = "a session has logged only some columns of its rows, as with binlog_row_image = MINIMAL"
)

// A layout says how the log lays out a table's rows, which may be as they were before an ALTER.
type layout struct {
	logged *binlog.Table
	// fields are the columns that are read, and keyFields those among them that tell rows apart.
	fields, keyFields []field
	encoder           *sqlread.Encoder
	// displaced is as in [cdc.Displaced].
	displaced []string
	// before, after and buf are reused for each row.
	before, after image
	buf           []byte
}

// An image is a row as it was before a change, or after it.
type image struct {
	// values has one for each place, and then for any dropped columns.
	values  [][]byte
	omitted []omission
}

// A field is a logged column, whose values go to a place.
type field struct {
	name         string
	index, place int
	decode       decodeFunc
	isKey        bool
	// isWithheld says that none of its values can be given.
	isWithheld bool
	// isAsSent says that it has the name and the type with which it was last sent, that each value can be read, and that none is computed.
	isAsSent bool
}

// newLayout returns how to read rows that have those columns.
func (c *capture) newLayout(ctx context.Context, t *captured, columns []loggedColumn, logged *binlog.Table) (*layout, error) {
	hidden := len(logged.Columns) - len(columns)
	if hidden < 0 || hidden > max(t.HashedKeys, t.state.HashedKeys) {
		return nil, errOtherColumns
	}
	read, displaced := t.asRead(columns)
	l := &layout{logged: logged, displaced: displaced, buf: []byte{}}
	encoded := slices.Clone(t.Columns)
	for index, column := range read {
		if column.Name == "" {
			continue
		}
		stored := &logged.Columns[index]
		class := classOf(column.readAs.name, c.session.mariaDB)
		if class != 0 && class != stored.Class {
			return nil, errOtherColumns
		}
		place := t.PlaceOf(column.Name)
		if place < 0 {
			place, encoded = len(encoded), append(encoded, sqlread.Column{})
		}
		f := field{name: column.Name, index: index, place: place, isKey: slices.Contains(t.KeyPlaces, place), isWithheld: class == 0}
		f.decode = c.newDecoder(ctx, t, column.presentSQL, column.readAs, stored)
		isRedeclared := column.Type != "" && column.Declared != ""
		f.isAsSent = columns[index].Name == column.Name && !isRedeclared && column.Source == "" && !column.readAs.isInDoubt()
		l.fields = append(l.fields, f)
		if f.isKey {
			l.keyFields = append(l.keyFields, f)
		}
		encoded[place] = sourceColumn{name: column.Name, dataType: t.typeToSend(column)}.column()
	}
	l.before.values, l.after.values = make([][]byte, len(encoded)), make([][]byte, len(encoded))
	if len(l.keyFields) < len(t.KeyPlaces) {
		return nil, unreadable("the log has rows of it from before its key was added or altered")
	}
	l.encoder = t.NewEncoder(encoded)
	return l, nil
}

// A readColumn is a logged one under the name of its field, which is empty if it is not read.
type readColumn struct {
	loggedColumn
	// readAs is the zero type if its values are to be flagged, and not sent.
	readAs columnType
	// presentSQL is its quoted name in the table. It is empty if the column has been dropped, or its values may mean something else now.
	presentSQL string
}

// typeToSend returns a type like "int". MariaDB spells JSON as longtext in SHOW CREATE TABLE, which dumps and shadows are made from.
func (t *captured) typeToSend(c readColumn) string {
	place := t.PlaceOf(c.Name)
	isJSON := t.Request.Dropped[c.Name] == protocol.KindJSON || place >= 0 && t.declared[place].dataType == "json"
	if isJSON && c.Declared != "" && c.readAs.name == "longtext" {
		return "json"
	}
	return c.readAs.name
}

// asRead says how each of some logged columns is read, and which are to be flagged as [cdc.Displaced].
func (t *captured) asRead(columns []loggedColumn) (read []readColumn, displaced []string) {
	read, identities := make([]readColumn, len(columns)), make([]cdc.Logged, len(columns))
	present := t.presentColumns()
	for i, column := range columns {
		later, keepsType := t.asNamedLater(column)
		read[i] = readColumn{loggedColumn: later, readAs: column.ownType()}
		identities[i] = cdc.Logged{Name: column.Name, SentAs: column.SentAs}
		place := t.PlaceOf(later.Name)
		if place < 0 {
			continue
		}
		identities[i].Present = later.Name
		switch {
		case column.Declared == "" && keepsValues(column, present[place]):
			read[i].presentSQL = t.Columns[place].SQL
		case column.Declared != "" && keepsType:
			read[i].readAs, read[i].presentSQL = column.presentType(present[place]), t.Columns[place].SQL
		}
	}
	fields := t.FieldsOf(identities)
	for i, name := range fields {
		read[i].Name = name
		if t.exposes(read[i].loggedColumn) { // its own field is flagged, unless another column has that
			read[i].Name, read[i].readAs = read[i].FormerName, columnType{}
			if slices.Contains(fields, read[i].Name) {
				read[i].Name = ""
			}
		}
		if !t.needs(read[i].Name) {
			read[i].Name = ""
		}
	}
	if t.KeepsEachChange() {
		displaced = cdc.Displaced(identities, fields)
	}
	return read, displaced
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
	return l.read(&l.before, fields, rows.Before, nil)
}

// readAfter fills l.after with the present row.
func (l *layout) readAfter(rows *binlog.Rows) error {
	return l.read(&l.after, l.fields, rows.After, rows.Before)
}

// read takes from former the key that an update has left out, and the documents that partial JSON updates apply to.
func (l *layout) read(row *image, fields []field, cells, former []binlog.Cell) error {
	clear(row.values)
	row.omitted = row.omitted[:0]
	for i := range fields {
		f := &fields[i]
		cell, start := cells[f.index], len(l.buf)
		if cell.State == binlog.Absent && former != nil && f.isKey {
			cell = former[f.index]
		}
		var err error
		switch {
		case cell.State == binlog.Null:
			continue
		case f.isWithheld:
			err = errUnknownValue
		case cell.State == binlog.Whole:
			l.buf, err = f.decode(l.buf, cell.Data)
		case cell.State == binlog.Edits && former[f.index].State == binlog.Whole:
			l.buf, err = binlog.AppendEditedJSON(l.buf, former[f.index].Data, cell.Data)
		case cell.State == binlog.Absent && former != nil:
			row.omitted = append(row.omitted, omission{f, untouched})
			continue
		default:
			row.omitted = append(row.omitted, omission{f, unlogged})
			continue
		}
		if errors.Is(err, errUnknownValue) {
			row.omitted = append(row.omitted, omission{f, undecoded})
			continue
		}
		if errors.Is(err, binlog.ErrDamaged) {
			return unreadable(fmt.Sprintf("the log has a value that does not fit its column number %d", f.index+1))
		}
		if err != nil {
			return err
		}
		row.values[f.place] = l.buf[start:]
	}
	return nil
}
