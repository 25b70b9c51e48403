package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
)

var destIntegerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

var destKinds = map[string]protocol.Kind{
	"date": protocol.KindDate, "datetime": protocol.KindTimestamp, "time": protocol.KindTime, "decimal": protocol.KindDecimal,
	"varchar": protocol.KindString, "longtext": protocol.KindString, "varbinary": protocol.KindBinary, "longblob": protocol.KindBinary,
}

// destAnyDecimal holds the decimals that declare no precision.
const destAnyDecimal = "decimal(65,30)"

// destJSONComment marks a key's column whose strings have their quotes, so that 1 and "1" are two keys.
const destJSONComment = "JSON. Keep this comment: lighter"

// destCommented returns a column's SQL with a comment of ours, in the place of any that it has.
func destCommented(sql, comment string) string {
	sql, _, _ = strings.Cut(sql, " COMMENT ")
	return sql + " COMMENT '" + comment + "'"
}

// destAsJSON returns a column of text as one of JSON.
func destAsJSON(c sqlload.Column) sqlload.Column {
	c.SQL = destCommented(c.SQL, destJSONComment)
	c.Type.Kind, c.Type.Native = protocol.KindJSON, "text"
	return c
}

// column returns the column of a type as information_schema gives it. The server checks the values of an unmanaged one.
func (d *destDialect) column(sql, collation string) sqlload.Column {
	base, numbers := sqlload.SplitType(sql)
	numbers = append(numbers, 0, 0)
	c := sqlload.Column{SQL: sql, Type: protocol.Type{Kind: destKinds[base]}}
	switch kind := c.Type.Kind; {
	case sql == "tinyint(1)":
		c.Type.Kind = protocol.KindBoolean
	case destIntegerBits[base] != 0:
		c.SQL, c.Type = base, protocol.Type{Kind: protocol.KindInteger, Bits: destIntegerBits[base]}
	case destIntegerBits[strings.TrimSuffix(base, " unsigned")] != 0:
		c.Type, c.Unmanaged = protocol.Type{Kind: protocol.KindDecimal, Precision: 20}, true
	case base == "float": // it counts as narrower than any number that a stream has
		c.Type = protocol.Type{Kind: protocol.KindFloat, Bits: 32}
	case sql == "double":
		c.Type = protocol.Type{Kind: protocol.KindFloat, Bits: 64}
	case sql == "char(36)" && collation == d.collation:
		c.Type.Kind = protocol.KindUUID
	case kind == protocol.KindDecimal:
		c.Type.Precision, c.Type.Scale = numbers[0], numbers[1]
	case kind == protocol.KindString, kind == protocol.KindBinary:
		c.Type.Length = numbers[0]
	case kind != "":
		c.Type.Scale = numbers[0]
	case base == "timestamp":
		c.Type, c.Unmanaged = protocol.Type{Kind: protocol.KindTimestamp, Scale: numbers[0]}, true
	case base == "json":
		c.Type.Kind, c.Unmanaged = protocol.KindJSON, true
	case base == "binary" || strings.HasSuffix(base, "blob"):
		c.Type.Kind, c.Unmanaged = protocol.KindBinary, true
	default:
		c.Type.Kind, c.Unmanaged = protocol.KindString, true
	}
	if collation != "" {
		c.SQL += " COLLATE " + collation
		c.Unmanaged = c.Unmanaged || collation != d.collation
		c.Folds = !slices.ContainsFunc([]string{"_bin", "_cs"}, func(suffix string) bool { return strings.HasSuffix(collation, suffix) })
	}
	return c
}

// ColumnFor keeps JSON as text, since MySQL's own type rounds long numbers and MariaDB's refuses deep values.
func (d *destDialect) ColumnFor(t protocol.Type, keyParts int) sqlload.Column {
	bounded := func(name string, limit int) string {
		if t.Length > 0 {
			limit = min(limit, t.Length)
		}
		return fmt.Sprintf("%s(%d)", name, limit)
	}
	var sql string
	switch t.Kind {
	case protocol.KindBoolean:
		sql = "tinyint(1)"
	case protocol.KindInteger:
		switch {
		case t.Bits > 64:
			return d.ColumnFor(protocol.Type{Kind: protocol.KindDecimal, Precision: schema.IntegerDigits(t.Bits)}, keyParts)
		case t.Bits <= 0 || t.Bits > 32:
			sql = "bigint"
		case t.Bits > 16:
			sql = "int"
		default:
			sql = "smallint"
		}
	case protocol.KindDecimal:
		if t.Precision == 0 {
			sql = destAnyDecimal
		} else if t.Precision <= 65 && t.Scale >= 0 && t.Scale <= min(30, t.Precision) {
			sql = fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
		}
	case protocol.KindFloat:
		sql = "double"
	case protocol.KindDate:
		sql = "date"
	case protocol.KindTimestamp, protocol.KindTimestampTZ:
		sql = "datetime(6)"
	case protocol.KindTime:
		sql = "time(6)"
	case protocol.KindUUID:
		return d.column("char(36)", d.collation)
	case protocol.KindBinary:
		sql = "longblob"
		if keyParts > 0 {
			sql = bounded("varbinary", destMaxKey/keyParts)
		}
	}
	switch {
	case sql != "":
		return d.column(sql, "")
	case keyParts > 0 && t.Kind.IsJSON():
		return destAsJSON(d.column(bounded("varchar", destMaxKey/4/keyParts), d.collation))
	case keyParts > 0:
		return d.column(bounded("varchar", destMaxKey/4/keyParts), d.collation)
	}
	return d.column("longtext", d.collation)
}
