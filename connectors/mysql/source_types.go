package mysql

import (
	"bytes"
	"database/sql"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A sourceColumn is a column as the server describes it.
type sourceColumn struct {
	name string
	// dataType is like "int", and native like "int(10) unsigned".
	dataType, native         string
	collation                string
	unsigned, nullable       bool
	precision, scale, length int64
	// formula is that of a generated column.
	formula       string
	autoIncrement bool
}

// resultColumn describes a column of a user's statement.
func resultColumn(t *sql.ColumnType) sourceColumn {
	c := sourceColumn{name: t.Name()}
	c.dataType, c.unsigned = strings.CutPrefix(strings.ToLower(t.DatabaseTypeName()), "unsigned ")
	c.nullable, _ = t.Nullable()
	return c
}

var sourceIntegerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64, "year": 16}

// sortedLength is the most characters of a string that the servers are sure to sort by.
const sortedLength = 255

func (d sourceColumn) column() sqlread.Column {
	c := sqlread.Column{SQL: backquote(d.name), Nullable: d.nullable, Encode: sqlread.AppendString, Literal: quoteText}
	c.Name, c.NotNull, c.Type.Kind = d.name, !d.nullable, protocol.KindString
	t := &c.Type
	if d.native != "" {
		t.System, t.Native = "mysql", d.native
	}
	switch d.dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year":
		t.Kind, t.Bits, c.Encode, c.Literal = protocol.KindInteger, sourceIntegerBits[d.dataType], encodeDigits, quoteNumber
		if d.unsigned {
			t.Bits++
		}
	case "bit":
		t.Kind, t.Bits, c.Encode, c.Literal = protocol.KindInteger, 65, encodeDigits, quoteNumber
		if c.Select = "CAST(" + c.SQL + " AS UNSIGNED)"; d.precision > 0 {
			t.Bits = int(d.precision) + 1
		}
	case "decimal":
		t.Kind, t.Precision, t.Scale, c.Encode, c.Literal = protocol.KindDecimal, int(d.precision), int(d.scale), encodeDigits, quoteNumber
	case "float": // whose own text has only six digits
		t.Kind, t.Bits, c.Encode, c.Select, c.Unordered = protocol.KindFloat, 32, encodeSingle, c.SQL+" + 0e0", true
	case "double":
		t.Kind, t.Bits, c.Encode = protocol.KindFloat, 64, sqlread.AppendBare
	case "date":
		t.Kind, c.Encode, c.NotNull = protocol.KindDate, momentEncoder(`"`), false
	case "datetime":
		t.Kind, c.Encode, c.NotNull = protocol.KindTimestamp, momentEncoder(`"`), false
	case "timestamp":
		t.Kind, c.Encode, c.NotNull = protocol.KindTimestampTZ, momentEncoder(`Z"`), false
	case "json":
		t.Kind, c.Encode, c.Unordered = protocol.KindJSON, encodeCheckedJSON, true
	case "uuid":
		t.Kind = protocol.KindUUID
	case "char", "varchar":
		t.Length, c.Unordered = int(d.length), d.length > sortedLength
	case "binary", "varbinary":
		t.Kind, t.Length, c.Encode, c.Literal, c.Unordered = protocol.KindBinary, int(d.length), sqlread.AppendBinary, quoteBytes, d.length > sortedLength
	case "tinyblob", "blob", "mediumblob", "longblob", "vector", "geometry", "point", "linestring", "polygon",
		"multipoint", "multilinestring", "multipolygon", "geomcollection", "geometrycollection":
		t.Kind, c.Encode, c.Unordered = protocol.KindBinary, sqlread.AppendBinary, true
	case "time": // a string, since it is a duration of up to 838 hours either way
	default: // long texts; and ENUM and SET, which sort by number but compare as text
		c.Unordered = true
	}
	c.Decode = sourceDecoders[t.Kind]
	// MariaDB's indexes sort such a value as if it were padded with spaces, though it compares as it is.
	if d.dataType == "char" && strings.Contains(d.collation, "_nopad_") {
		unpadded := c
		unpadded.SQL = "concat(" + c.SQL + ")"
		c.SortBy = &unpadded
	}
	return c
}

// sourceDecoders leave out the kinds whose JSON is as quick for a destination to read.
var sourceDecoders = map[protocol.Kind]sqlread.DecodeFunc{
	protocol.KindString:      sqlread.DecodeString,
	protocol.KindBinary:      sqlread.DecodeBytes,
	protocol.KindInteger:     sqlread.DecodeInteger,
	protocol.KindDecimal:     decodeDecimal,
	protocol.KindDate:        sqlread.MomentDecoder(row.Date),
	protocol.KindTimestamp:   sqlread.MomentDecoder(row.Timestamp),
	protocol.KindTimestampTZ: sqlread.MomentDecoder(row.TimestampTZ),
}

func decodeDecimal(buf, v []byte, out *row.Value) ([]byte, bool) {
	*out = row.Value{Kind: row.Decimal, Text: trimZerofill(v)}
	return buf, true
}

var textEscaper = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", `\0`)

func quoteText(v []byte) string { return "'" + textEscaper.Replace(string(v)) + "'" }

func quoteBytes(v []byte) string { return "X'" + hex.EncodeToString(v) + "'" }

// quoteNumber leaves a number bare, as a quoted one would be compared as a double.
func quoteNumber(v []byte) string {
	if sqlread.IsNumber(v) {
		return string(v)
	}
	return quoteText(v)
}

func encodeDigits(dst, v []byte) ([]byte, sqlread.Outcome) {
	return sqlread.AppendBare(dst, trimZerofill(v))
}

func trimZerofill(v []byte) []byte {
	for len(v) > 1 && v[0] == '0' && v[1] != '.' {
		v = v[1:]
	}
	return v
}

func encodeSingle(dst, v []byte) ([]byte, sqlread.Outcome) {
	f, err := strconv.ParseFloat(string(v), 64)
	if err != nil {
		return dst, sqlread.Unfit
	}
	return sqlread.AppendFloat(dst, f, 32), sqlread.Exact
}

// encodeCheckedJSON does not rely on MariaDB's check, which is lenient and can be turned off.
func encodeCheckedJSON(dst, v []byte) ([]byte, sqlread.Outcome) {
	if !sqlread.ValidJSON(v) {
		return dst, sqlread.Unfit
	}
	return sqlread.AppendJSON(dst, v)
}

// momentEncoder reads "2024-07-01" and "2024-07-01 12:00:00.120000", and ends them with suffix.
func momentEncoder(suffix string) sqlread.EncodeFunc {
	const date = len(time.DateOnly)
	return func(dst, v []byte) ([]byte, sqlread.Outcome) {
		if len(v) < date || !isCalendarDate(v) {
			return dst, sqlread.Unfit
		}
		if len(v) > len(time.DateTime) {
			v = bytes.TrimSuffix(bytes.TrimRight(v, "0"), []byte("."))
		}
		if dst = append(append(dst, '"'), v[:date]...); len(v) > date {
			dst = append(append(dst, 'T'), v[date+1:]...)
		}
		return append(dst, suffix...), sqlread.Exact
	}
}

// isCalendarDate is false for a zero year, month or day, and for the likes of 30 February.
func isCalendarDate(v []byte) bool {
	pair := func(i int) int { return int(v[i]-'0')*10 + int(v[i+1]-'0') }
	year, month, day := pair(0)*100+pair(2), pair(5), pair(8)
	return year > 0 && month > 0 && day > 0 && (day <= 28 || time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() == day)
}
