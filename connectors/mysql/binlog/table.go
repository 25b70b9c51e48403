package binlog

import (
	"bytes"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// A Name is that of a table.
type Name struct{ Database, Table string }

// A Table is how the log lays out the rows that follow. The same layout is mostly given as the same pointer.
type Table struct {
	Name
	Columns []Column
	// unknown is set if a column has a type whose values cannot be told apart.
	unknown     error
	jsonColumns int
	// raw is the event that it was made from.
	raw []byte
}

// A Class is a family of types whose values are read alike.
type Class uint8

// The classes. String is any run of bytes: text in any character set, binary data or a geometry.
const (
	Integer Class = iota + 1
	Decimal
	Float
	Double
	Bit
	Year
	Date
	DateTime
	Timestamp
	Time
	Enum
	Set
	String
	JSON
)

// A Column says how a value is stored. The log does not say what it means: its sign, character set or labels.
type Column struct {
	Class Class
	// size is that of every value. If prefix is set, each has its own size in so many bytes before it.
	size, prefix int
	// precision is a decimal's. scale is the digits after the point, of that or of a time.
	precision, scale int
	// isOld marks the formats of time from before MySQL 5.6.
	isOld, isCompressed bool
	// Width is the size that a CHAR or BINARY is padded to, which the log leaves off.
	Width int
}

// MariaDB's own types.
const (
	typeCompressedBlob    = 140
	typeCompressedVarchar = 141
)

// plainColumns are those of the types that have no parameter.
var plainColumns = map[byte]Column{
	mysql.MYSQL_TYPE_TINY:      {Class: Integer, size: 1},
	mysql.MYSQL_TYPE_SHORT:     {Class: Integer, size: 2},
	mysql.MYSQL_TYPE_INT24:     {Class: Integer, size: 3},
	mysql.MYSQL_TYPE_LONG:      {Class: Integer, size: 4},
	mysql.MYSQL_TYPE_LONGLONG:  {Class: Integer, size: 8},
	mysql.MYSQL_TYPE_YEAR:      {Class: Year, size: 1},
	mysql.MYSQL_TYPE_DATE:      {Class: Date, size: 3},
	mysql.MYSQL_TYPE_TIME:      {Class: Time, size: 3, isOld: true},
	mysql.MYSQL_TYPE_DATETIME:  {Class: DateTime, size: 8, isOld: true},
	mysql.MYSQL_TYPE_TIMESTAMP: {Class: Timestamp, size: 4, isOld: true},
}

// describe takes the event that gives a table's layout.
func (r *Reader) describe(body []byte) error {
	c := cursor{data: body}
	id := c.number(6)
	if known := r.tables[id]; known != nil && bytes.Equal(known.raw, body) {
		return nil
	}
	t := &Table{raw: bytes.Clone(body)}
	c.take(2) // flags
	for _, name := range []*string{&t.Database, &t.Table} {
		*name = string(c.take(int(c.number(1))))
		c.take(1)
	}
	types := c.take(int(c.packed()))
	parameters := cursor{data: c.take(int(c.packed()))}
	for _, code := range types {
		column := parseColumn(code, &parameters)
		if column.Class == 0 || parameters.isDamaged {
			t.unknown = fmt.Errorf("the binary log has a column of type %d, which this connector does not know", code)
		}
		if column.Class == JSON {
			t.jsonColumns++
		}
		t.Columns = append(t.Columns, column)
	}
	r.tables[id] = t
	return c.err()
}

// parseColumn returns a column with no class if it does not know the type.
func parseColumn(code byte, parameters *cursor) Column {
	next := func() int { return int(parameters.number(1)) }
	fractional := func(class Class, size int) Column {
		scale := min(next(), 6)
		return Column{Class: class, size: size + (scale+1)/2, scale: scale}
	}
	switch code {
	case mysql.MYSQL_TYPE_FLOAT:
		next()
		return Column{Class: Float, size: 4}
	case mysql.MYSQL_TYPE_DOUBLE:
		next()
		return Column{Class: Double, size: 8}
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		precision := next()
		return decimalColumn(precision, next())
	case mysql.MYSQL_TYPE_BIT:
		bits := next()
		return Column{Class: Bit, size: bitmapSize(bits) + next()}
	case mysql.MYSQL_TYPE_TIME2:
		return fractional(Time, 3)
	case mysql.MYSQL_TYPE_DATETIME2:
		return fractional(DateTime, 5)
	case mysql.MYSQL_TYPE_TIMESTAMP2:
		return fractional(Timestamp, 4)
	case mysql.MYSQL_TYPE_VARCHAR, typeCompressedVarchar:
		return Column{Class: String, prefix: prefixFor(int(parameters.number(2))), isCompressed: code == typeCompressedVarchar}
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR, typeCompressedBlob:
		return Column{Class: String, prefix: next(), isCompressed: code == typeCompressedBlob}
	case mysql.MYSQL_TYPE_JSON:
		return Column{Class: JSON, prefix: next()}
	case mysql.MYSQL_TYPE_STRING:
		realType := next()
		return fixedColumn(realType, next())
	}
	return plainColumns[code]
}

// fixedColumn is for CHAR and BINARY, and for ENUM and SET, which are logged under the same type.
func fixedColumn(realType, size int) Column {
	switch byte(realType) {
	case mysql.MYSQL_TYPE_ENUM:
		return Column{Class: Enum, size: size}
	case mysql.MYSQL_TYPE_SET:
		return Column{Class: Set, size: size}
	}
	size |= (realType&0x30 ^ 0x30) << 4 // two more bits of it are in the type, inverted
	return Column{Class: String, prefix: prefixFor(size), Width: size}
}

func prefixFor(maxSize int) int {
	if maxSize > 255 {
		return 2
	}
	return 1
}
