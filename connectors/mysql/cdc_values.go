package mysql

import (
	"bytes"
	"context"
	"net/netip"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/mysql/binlog"
)

// A decodeFunc appends a logged value as the text that a snapshot reads for it.
type decodeFunc func(dst, data []byte) ([]byte, error)

// classOf returns how the log stores a type like "int", or 0 if that is not known.
func classOf(dataType string, mariaDB bool) binlog.Class {
	if dataType == "json" && mariaDB {
		return binlog.String
	}
	return classes[dataType]
}

var classes = func() map[string]binlog.Class {
	byName := map[string]binlog.Class{}
	for class, names := range map[binlog.Class]string{
		binlog.Integer: "tinyint smallint mediumint int bigint", binlog.Decimal: "decimal", binlog.Float: "float", binlog.Double: "double",
		binlog.Bit: "bit", binlog.Year: "year", binlog.Date: "date", binlog.DateTime: "datetime", binlog.Timestamp: "timestamp",
		binlog.Time: "time", binlog.Enum: "enum", binlog.Set: "set", binlog.JSON: "json",
		binlog.String: `char varchar tinytext text mediumtext longtext binary varbinary tinyblob blob mediumblob longblob vector uuid inet4 inet6
			geometry point linestring polygon multipoint multilinestring multipolygon geomcollection geometrycollection`,
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = class
		}
	}
	return byName
}()

// newDecoder is for a column of the table with that quoted name, as in [readColumn]. The function may query the server.
func (c *capture) newDecoder(ctx context.Context, t *captured, column string, declared columnType, stored *binlog.Column) decodeFunc {
	switch stored.Class {
	case binlog.Integer:
		return func(dst, data []byte) ([]byte, error) { return stored.AppendInteger(dst, data, declared.unsigned), nil }
	case binlog.Decimal:
		return func(dst, data []byte) ([]byte, error) { return stored.AppendDecimal(dst, data), nil }
	case binlog.Float, binlog.Double:
		return floatDecoder(declared, stored)
	case binlog.Bit, binlog.Year:
		return func(dst, data []byte) ([]byte, error) { return strconv.AppendUint(dst, stored.Number(data), 10), nil }
	case binlog.Enum, binlog.Set:
		l := c.newLabels(t, column, declared)
		return func(dst, data []byte) ([]byte, error) { return l.appendValue(ctx, dst, stored.Number(data)) }
	case binlog.JSON:
		return binlog.AppendJSON
	case binlog.String:
		convert := c.stringDecoder(ctx, declared, stored)
		return func(dst, data []byte) ([]byte, error) {
			value, err := stored.Bytes(data)
			if err != nil {
				return dst, err
			}
			return convert(dst, value)
		}
	default:
		return func(dst, data []byte) ([]byte, error) { return stored.AppendTime(dst, data), nil }
	}
}

func floatDecoder(declared columnType, stored *binlog.Column) decodeFunc {
	return func(dst, data []byte) (_ []byte, err error) {
		f := stored.Float(data)
		if stored.Class == binlog.Double && declared.scale >= 0 { // the server prints only so many decimals
			f, err = strconv.ParseFloat(strconv.FormatFloat(f, 'f', declared.scale, 64), 64)
		}
		return sqlread.AppendFloat(dst, f, 64), err
	}
}

func (c *capture) stringDecoder(ctx context.Context, declared columnType, stored *binlog.Column) decodeFunc {
	switch declared.name {
	case "binary":
		return func(dst, data []byte) ([]byte, error) {
			return append(append(dst, data...), make([]byte, max(stored.Width-len(data), 0))...), nil
		}
	case "uuid":
		return func(dst, data []byte) ([]byte, error) { return append(dst, uuid.UUID(padded(data)).String()...), nil }
	case "inet4":
		return func(dst, data []byte) ([]byte, error) {
			address := padded(data)
			return netip.AddrFrom4([4]byte(address[:4])).AppendTo(dst), nil
		}
	case "inet6":
		return func(dst, data []byte) ([]byte, error) { return appendInet6(dst, padded(data)), nil }
	}
	convert := c.textDecoder(ctx, declared.charset)
	if declared.name != "char" {
		return convert
	}
	return func(dst, data []byte) ([]byte, error) {
		text, err := convert(dst, data)
		return text[:len(dst)+len(bytes.TrimRight(text[len(dst):], " "))], err
	}
}

// padded puts back the zeros that the log leaves off.
func padded(data []byte) (whole [16]byte) {
	copy(whole[:], data)
	return whole
}

// appendInet6 prints an address as MariaDB does. Unlike [netip.Addr], that shortens a single
// zero group too, and keeps the dotted form of an address that starts with six zero groups.
func appendInet6(dst []byte, address [16]byte) []byte {
	var groups []string
	gapStart, gapLength, run := 0, 0, 0
	for i := range 8 {
		group := uint64(address[2*i])<<8 | uint64(address[2*i+1])
		groups = append(groups, strconv.FormatUint(group, 16))
		run++
		if group != 0 {
			run = 0
		}
		if run > gapLength {
			gapStart, gapLength = i+1-run, run
		}
	}
	if gapStart == 0 && (gapLength == 6 || gapLength == 5 && groups[5] == "ffff") {
		groups = append(groups[:6], netip.AddrFrom4([4]byte(address[12:])).String())
	}
	if gapLength == 0 {
		return append(dst, strings.Join(groups, ":")...)
	}
	return append(dst, strings.Join(groups[:gapStart], ":")+"::"+strings.Join(groups[gapStart+gapLength:], ":")...)
}
