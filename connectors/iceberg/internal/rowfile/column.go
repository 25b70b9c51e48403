// Package rowfile writes and reads the Parquet files of an Iceberg table, whose columns are known by their field ids.
package rowfile

import (
	"math"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/internal/parquettype"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A Column is a top-level field of a table, with a primitive type.
type Column struct {
	ID   int
	Name string
	// Type is for a [row.Parser]. In a column of [protocol.KindJSON] the values are [row.String]s.
	Type protocol.Type
	// Required is set only in a file of deletes, whose bounds are also not cut short.
	Required bool
}

// The docs of fields, which say what their type string cannot.
const (
	docJSON    = "JSON"
	docUnknown = "No values yet; its type may change"
)

var (
	// Text is the type of a string.
	Text = parquettype.Text().Holds
	// JSON is the type of a string that holds JSON.
	JSON = parquettype.JSON().Holds
)

// primitives pairs the types that have no parameters.
var primitives = []struct {
	table iceberg.Type
	value protocol.Type
}{
	{iceberg.PrimitiveTypes.String, Text},
	{iceberg.PrimitiveTypes.Bool, protocol.Type{Kind: protocol.KindBoolean}},
	{iceberg.PrimitiveTypes.Int32, protocol.Type{Kind: protocol.KindInteger, Bits: 32}},
	{iceberg.PrimitiveTypes.Int64, protocol.Type{Kind: protocol.KindInteger, Bits: 64}},
	{iceberg.PrimitiveTypes.Float32, protocol.Type{Kind: protocol.KindFloat, Bits: 32}},
	{iceberg.PrimitiveTypes.Float64, protocol.Type{Kind: protocol.KindFloat, Bits: 64}},
	{iceberg.PrimitiveTypes.Binary, protocol.Type{Kind: protocol.KindBinary}},
	{iceberg.PrimitiveTypes.UUID, protocol.Type{Kind: protocol.KindUUID}},
	{iceberg.PrimitiveTypes.Date, protocol.Type{Kind: protocol.KindDate}},
	{iceberg.PrimitiveTypes.Time, protocol.Type{Kind: protocol.KindTime, Scale: 6}},
	{iceberg.PrimitiveTypes.Timestamp, protocol.Type{Kind: protocol.KindTimestamp, Scale: 6}},
	{iceberg.PrimitiveTypes.TimestampTz, protocol.Type{Kind: protocol.KindTimestampTZ, Scale: 6}},
}

// ColumnOf reports false for a field that this package can neither write nor read, such as a struct.
func ColumnOf(f iceberg.NestedField) (Column, bool) {
	c := Column{ID: f.ID, Name: f.Name}
	if decimal, ok := f.Type.(iceberg.DecimalType); ok {
		c.Type = protocol.Type{Kind: protocol.KindDecimal, Precision: decimal.Precision(), Scale: decimal.Scale()}
	}
	for _, p := range primitives {
		if p.table.Equals(f.Type) {
			c.Type = p.value
		}
	}
	if c.Type == Text && f.Doc == docJSON {
		c.Type = JSON
	}
	c.Type.Unknown = c.Type == Text && f.Doc == docUnknown
	return c, c.Type.Kind != ""
}

// Field is the reverse of [ColumnOf]. The field is optional.
func (c Column) Field() iceberg.NestedField {
	f := iceberg.NestedField{ID: c.ID, Name: c.Name, Type: iceberg.PrimitiveTypes.String}
	switch {
	case c.Type.Unknown:
		f.Doc = docUnknown
	case c.Type == JSON:
		f.Doc = docJSON
	case c.Type.Kind == protocol.KindDecimal:
		f.Type = iceberg.DecimalTypeOf(c.Type.Precision, c.Type.Scale)
	}
	for _, p := range primitives {
		if p.value == c.Type {
			f.Type = p.table
		}
	}
	return f
}

// Promotes reports whether Iceberg lets a column change its type so, with its files as they are.
func Promotes(from, to protocol.Type) bool {
	return from.Kind == to.Kind && from.Scale == to.Scale && from.Bits <= to.Bits && from.Precision <= to.Precision
}

func (c Column) scalar() parquettype.Scalar {
	switch c.Type.Kind {
	case protocol.KindJSON:
		return parquettype.Text()
	case protocol.KindDecimal:
		// Iceberg asks for the fewest bytes that hold the digits and a sign.
		size := int(math.Ceil((float64(c.Type.Precision)*math.Log2(10) + 1) / 8))
		return parquettype.Decimal(c.Type.Precision, c.Type.Scale, size)
	default:
		return parquettype.Of(c.Type)
	}
}

// A Literals gives a column's values the form that partition transforms take.
type Literals struct {
	field  iceberg.Type
	scalar parquettype.Scalar
	kind   protocol.Kind
	arena  parquettype.Arena
}

// Literals returns those of the column.
func (c Column) Literals() *Literals {
	return &Literals{field: c.Field().Type, scalar: c.scalar(), kind: c.Type.Kind}
}

// Of takes a value that is not null.
func (l *Literals) Of(v *row.Value) (iceberg.Literal, error) {
	l.arena.Bytes = l.arena.Bytes[:0]
	return iceberg.LiteralFromBytes(l.field, serialize(l.kind, l.scalar.Encode(v, &l.arena)))
}
