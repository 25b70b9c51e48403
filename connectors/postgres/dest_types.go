package postgres

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
)

const destSystem = "postgres"

// destTypes are the built-in types whose values are checked before they are
// sent, by the name that format_type gives them.
var destTypes = map[string]protocol.Type{
	"boolean":                     {Kind: protocol.KindBoolean},
	"smallint":                    {Kind: protocol.KindInteger, Bits: 16},
	"integer":                     {Kind: protocol.KindInteger, Bits: 32},
	"bigint":                      {Kind: protocol.KindInteger, Bits: 64},
	"real":                        {Kind: protocol.KindFloat, Bits: 32},
	"double precision":            {Kind: protocol.KindFloat, Bits: 64},
	"numeric":                     {Kind: protocol.KindDecimal},
	"text":                        {Kind: protocol.KindString},
	"character varying":           {Kind: protocol.KindString},
	"character":                   {Kind: protocol.KindString, System: destSystem}, // it pads, so it differs from the two above
	"bpchar":                      {Kind: protocol.KindString, System: destSystem},
	"bytea":                       {Kind: protocol.KindBinary},
	"uuid":                        {Kind: protocol.KindUUID},
	"date":                        {Kind: protocol.KindDate},
	"timestamp without time zone": {Kind: protocol.KindTimestamp, Scale: 6},
	"timestamp with time zone":    {Kind: protocol.KindTimestampTZ, Scale: 6},
	"time without time zone":      {Kind: protocol.KindTime, Scale: 6},
	"time with time zone":         {Kind: protocol.KindTimeTZ, Scale: 6},
	"jsonb":                       {Kind: protocol.KindJSON},
	"json":                        {Kind: protocol.KindJSON, Native: "json"},
}

// The other built-in types are loaded from the text that a Postgres source gave.
// Those that have no order cannot be in a key.
var (
	destOrderedTypes = regexp.MustCompile(`^(money|oid|name|"char"|inet|cidr|macaddr8?|tsvector|tsquery|pg_lsn|tid|xid8|` +
		`(int4|int8|num|ts|tstz|date)(multi)?range|bit( varying)?(\(\d{1,8}\))?|"bit"|` +
		`interval( (year|month|day|hour|minute|second)( to (month|hour|minute|second))?)?(\([0-6]\))?)$`)
	destUnorderedTypes = regexp.MustCompile(`^(point|line|lseg|box|path|polygon|circle|xml|jsonpath|xid|cid|(pg|txid)_snapshot)$`)
	destModifiers      = regexp.MustCompile(`^(numeric\([1-9]\d{0,3},-?\d{1,4}\)|character( varying)?\([1-9]\d{0,7}\)|time(stamp)?\([0-6]\) with(out)? time zone)$`)
)

// destParseType returns what a type holds, and whether it is a built-in one
// that is safe to put into SQL. Any other is taken to parse text.
func destParseType(sql string) (t protocol.Type, known bool) {
	if elem, isArray := strings.CutSuffix(sql, "[]"); isArray {
		t, known = destParseType(elem)
		return protocol.Type{Kind: protocol.KindArray, System: destSystem, Elem: new(t)}, known && t.Elem == nil
	}
	base, numbers := sqlload.SplitType(sql)
	t, known = destTypes[base]
	switch {
	case !known || numbers != nil && !destModifiers.MatchString(sql) || sql == "character":
		return protocol.Type{Kind: protocol.KindString, System: destSystem, Native: sql}, destOrderedTypes.MatchString(sql) || destUnorderedTypes.MatchString(sql)
	case numbers == nil:
	case t.Kind == protocol.KindDecimal:
		t.Precision, t.Scale = numbers[0], numbers[1]
	case t.Kind == protocol.KindString:
		t.Length = numbers[0]
	default:
		t.Scale = numbers[0]
	}
	return t, true
}

func (d *destDialect) ColumnFor(t protocol.Type, keyParts int) sqlload.Column {
	sql := destTypeFor(t, keyParts > 0)
	parsed, _ := destParseType(sql)
	return sqlload.Column{SQL: sql, Type: parsed}
}

func destTypeFor(t protocol.Type, inKey bool) string {
	if t.System == destSystem {
		native, known := destParseType(t.Native)
		base := strings.TrimSuffix(t.Native, "[]")
		agrees := native.Kind == t.Kind || native.Kind == protocol.KindString && native.Native != ""
		if known && agrees && (!inKey || base != "json" && !destUnorderedTypes.MatchString(base)) {
			return t.Native
		}
		if t.Kind == protocol.KindArray && t.Elem != nil && t.Elem.Kind != protocol.KindArray {
			return destTypeFor(*t.Elem, inKey) + "[]"
		}
	}
	switch t.Kind {
	case protocol.KindInteger:
		switch {
		case t.Bits > 64:
			return destTypeFor(protocol.Type{Kind: protocol.KindDecimal, Precision: schema.IntegerDigits(t.Bits)}, inKey)
		case t.Bits <= 0 || t.Bits > 32:
			return "bigint"
		case t.Bits > 16:
			return "integer"
		}
		return "smallint"
	case protocol.KindDecimal:
		if t.Precision > 0 && t.Precision <= 1000 && t.Scale >= 0 && t.Scale <= t.Precision {
			return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
		}
		return "numeric"
	case protocol.KindFloat:
		if t.Bits == 32 {
			return "real"
		}
		return "double precision"
	case protocol.KindString:
		if t.Length > 0 && t.Length <= 10<<20 {
			return fmt.Sprintf("character varying(%d)", t.Length)
		}
		return "text"
	case protocol.KindBinary:
		return "bytea"
	case protocol.KindBoolean, protocol.KindUUID, protocol.KindDate:
		return string(t.Kind)
	case protocol.KindTimestamp, protocol.KindTime:
		return string(t.Kind) + " without time zone"
	case protocol.KindTimestampTZ, protocol.KindTimeTZ:
		return strings.TrimSuffix(string(t.Kind), "tz") + " with time zone"
	}
	return "jsonb"
}
