package mysql

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

// contentChecksum hashes the text of each row's values, each followed by a comma. NULL has no text,
// and a value that could be empty or hold a comma starts with its length and a colon.
//
// Where the two sides spell a value differently, its split counts as changed and is read again.
// So it does when a row is longer than max_allowed_packet, which leaves it out of the server's sum.
func contentChecksum(columns []sqlread.Column) sqlread.Checksum {
	var parts []string
	var spellers []speller
	for i := range columns {
		part, spell := spelling(&columns[i])
		parts = append(parts, part, "','")
		spellers = append(spellers, spell)
	}
	var text []byte
	return sqlread.Checksum{
		SQL: "CAST(conv(left(sha2(concat_ws('', " + strings.Join(parts, ", ") + "), 256), 16), 16, 10) AS UNSIGNED)",
		Hash: func(fields [][]byte) uint64 {
			text = text[:0]
			for i, spell := range spellers {
				text = append(spell(text, fields[i]), ',')
			}
			digest := sha256.Sum256(text)
			return binary.BigEndian.Uint64(digest[:])
		},
	}
}

// describeColumns is the part of a split's version that says how its values become records.
func describeColumns(columns []sqlread.Column) string {
	var text strings.Builder
	for _, c := range columns {
		fmt.Fprintf(&text, "%q %q ", c.Name, c.Type.Native)
	}
	return text.String()
}

// A speller appends a value that was read, or nil for NULL, as the server spells it in a checksum.
type speller func(text, v []byte) []byte

// spelling returns the arguments of CONCAT_WS for a column, and what gives the same on the client.
func spelling(c *sqlread.Column) (string, speller) {
	value := cmp.Or(c.Select, c.SQL)
	switch kind := c.Type.Kind; {
	case kind == protocol.KindInteger: // the driver drops the zeros of ZEROFILL
		return value + " + 0", appendDigits
	case kind == protocol.KindFloat:
		// The column's own decimals would round it, and outside JSON MySQL cuts a computed double to 22 characters.
		return "replace(json_array(CAST(" + value + " AS DOUBLE)), '.0]', ']')", appendDoubleInArray
	case kind == protocol.KindDecimal, c.Temporal():
		return value, func(text, v []byte) []byte { return append(text, v...) }
	case kind != protocol.KindBinary:
		value = "CONVERT(" + value + " USING utf8mb4)"
	}
	return fmt.Sprintf("length(%s), ':', CAST(%[1]s AS BINARY)", value), appendSized
}

func appendDigits(text, v []byte) []byte { return append(text, trimZerofill(v)...) }

func appendSized(text, v []byte) []byte {
	if v != nil {
		text = strconv.AppendInt(text, int64(len(v)), 10)
	}
	return append(append(text, ':'), v...)
}

func appendDoubleInArray(text, v []byte) []byte {
	if v == nil {
		return append(text, "[null]"...)
	}
	return append(appendDouble(append(text, '['), v), ']')
}

// appendDouble takes what [sqlread.AppendFloat] wrote. The server has the same digits, but an exponent
// only below 1e-15 and for whole numbers from 1e15 on, and no plus sign or zero before it.
func appendDouble(text, v []byte) []byte {
	mantissa, written, hasExponent := bytes.Cut(v, []byte("e"))
	if !hasExponent {
		return append(text, v...)
	}
	exponent, _ := strconv.Atoi(string(written)) // we wrote it
	_, decimals, _ := bytes.Cut(mantissa, []byte("."))
	if exponent < -15 || exponent >= len(decimals) {
		text = append(append(text, mantissa...), 'e')
		return strconv.AppendInt(text, int64(exponent), 10)
	}
	f, _ := strconv.ParseFloat(string(v), 64)
	return strconv.AppendFloat(text, f, 'f', -1, 64)
}
