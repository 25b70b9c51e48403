package sqlite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
)

// destExactDigits is how many decimal digits survive a trip through a REAL.
const destExactDigits = 15

// destTypes are the declared types of a load's columns. A name with TEXT in it
// stops SQLite from turning a value that looks like a number into one.
var destTypes = map[string]protocol.Type{
	"BOOLEAN":     {Kind: protocol.KindBoolean},
	"INTEGER":     {Kind: protocol.KindInteger, Bits: 64},
	"REAL":        {Kind: protocol.KindFloat, Bits: 64},
	"DECIMAL":     {Kind: protocol.KindDecimal},
	"TEXT":        {Kind: protocol.KindString},
	"BLOB":        {Kind: protocol.KindBinary},
	"UUID":        {Kind: protocol.KindUUID},
	"DATE":        {Kind: protocol.KindDate},
	"TIMESTAMP":   {Kind: protocol.KindTimestamp, Scale: 9},
	"TIMESTAMPTZ": {Kind: protocol.KindTimestampTZ, Scale: 9},
	"TIME":        {Kind: protocol.KindTime, Scale: 9},
	"TIMETZ":      {Kind: protocol.KindTimeTZ, Scale: 9},
	"JSON_TEXT":   {Kind: protocol.KindJSON, Native: "text"},
}

// destZoned is the type of timestamps that end in [destUTC].
const destZoned = "TIMESTAMPTZ(9)"

// destSuccessor returns the type that takes the place of one of release 0.1.0, or "" for any other.
// That release kept numbers as text, and ended a timestamp in Z.
func destSuccessor(sql string) string {
	size, isText := strings.CutPrefix(sql, "DECIMAL_TEXT")
	switch {
	case isText:
		return "DECIMAL" + size
	case sql == "TIMESTAMPTZ":
		return destZoned
	}
	return ""
}

// destParseType returns what a declared type holds, following SQLite's rules of affinity for names that are not ours.
func destParseType(sql string) protocol.Type {
	base, numbers := sqlload.SplitType(strings.ToUpper(sql))
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(base, word) })
	}
	t, known := destTypes[base]
	switch {
	case numbers != nil && has("DECIMAL", "NUMERIC"):
		return protocol.Type{Kind: protocol.KindDecimal, Precision: numbers[0], Scale: numbers[1]}
	case known:
		return t
	case has("DECIMAL", "NUMERIC"):
		return destTypes["DECIMAL"]
	case has("INT"):
		return destTypes["INTEGER"]
	case has("CHAR", "CLOB", "TEXT") || base == "":
		return destTypes["TEXT"]
	case has("BLOB"):
		return destTypes["BLOB"]
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // SQLite's own rule
		return destTypes["REAL"]
	case base == "DATETIME":
		return destTypes["TIMESTAMP"]
	}
	return protocol.Type{Kind: protocol.KindDecimal, Precision: destExactDigits}
}

func (d *destDialect) ColumnFor(t protocol.Type, keyParts int) sqlload.Column {
	sql := "JSON_TEXT"
	switch bounded := t.Precision > 0 && t.Precision <= 1000 && t.Scale >= 0; {
	case t.Kind == protocol.KindInteger && t.Bits > 64:
		return d.ColumnFor(protocol.Type{Kind: protocol.KindDecimal, Precision: schema.IntegerDigits(t.Bits)}, keyParts)
	case t.Kind == protocol.KindDecimal && bounded:
		sql = fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case t.Kind == protocol.KindTimestampTZ:
		sql = destZoned
	default:
		for name, known := range destTypes {
			if known.Kind == t.Kind {
				sql = name
			}
		}
	}
	return sqlload.Column{SQL: sql, Type: destParseType(sql)}
}
