package sqlite

import (
	"bytes"
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// Any column may hold a value of any storage class, so each value starts with a tag for its own.
const (
	tagInteger = 'i'
	tagReal    = 'r'
	tagText    = 't'
	tagBlob    = 'b'
)

func appendTagged(buf []byte, v driver.Value) (grown, value []byte) {
	switch v := v.(type) {
	case int64:
		grown = strconv.AppendInt(append(buf, tagInteger), v, 10)
	case float64:
		switch grown = append(buf, tagReal); {
		case math.IsInf(v, 1):
			grown = append(grown, "Infinity"...)
		case math.IsInf(v, -1):
			grown = append(grown, "-Infinity"...)
		default:
			grown = sqlread.AppendFloat(grown, v, 64)
		}
	case string:
		grown = append(append(buf, tagText), v...)
	default:
		grown = append(append(buf, tagBlob), v.([]byte)...)
	}
	return grown, grown[len(buf):]
}

var declaredKinds = map[string]protocol.Kind{
	"": protocol.KindJSON, "ANY": protocol.KindJSON, "JSON": protocol.KindJSON, "JSONB": protocol.KindJSON,
	"BOOL": protocol.KindBoolean, "BOOLEAN": protocol.KindBoolean,
	"DECIMAL": protocol.KindDecimal, "NUMERIC": protocol.KindDecimal,
	"DATE": protocol.KindDate, "DATETIME": protocol.KindTimestamp, "TIMESTAMP": protocol.KindTimestamp,
	"TIMESTAMPTZ": protocol.KindTimestampTZ, "TIMESTAMP WITH TIME ZONE": protocol.KindTimestampTZ,
	"TIME": protocol.KindTime, "TIMETZ": protocol.KindTimeTZ, "UUID": protocol.KindUUID,
	"INTERVAL": protocol.KindString, "POINT": protocol.KindString, "BINARY": protocol.KindBinary, "VARBINARY": protocol.KindBinary,
}

// declaredKind goes by well-known names, and then by the words that give a column its affinity.
func declaredKind(name string) protocol.Kind {
	has := func(word string) bool { return strings.Contains(name, word) }
	switch kind, known := declaredKinds[name]; {
	case known:
		return kind
	case has("INT"):
		return protocol.KindInteger
	case has("BLOB"):
		return protocol.KindBinary
	case has("REAL"), has("FLOA"), has("DOUB"): //nolint:misspell // as SQLite looks for it
		return protocol.KindFloat
	}
	return protocol.KindString
}

// declaredColumn returns a column of a type such as "VARCHAR(20)" or "DECIMAL_TEXT(30,2)".
// The sizes are left out, since SQLite does not hold values to them.
func declaredColumn(name, declared string) sqlread.Column {
	word, _, _ := strings.Cut(strings.ToUpper(declared), "(")
	word, asText := strings.CutSuffix(strings.Replace(strings.TrimSpace(word), " TEXT", "_TEXT", 1), "_TEXT")
	// The plus hides the declared type from the driver, which would parse dates.
	c := sqlread.Column{SQL: backquote(name), Select: "+" + backquote(name), Nullable: true, Literal: taggedLiteral, Text: taggedText}
	c.Name, c.Type.Kind = name, declaredKind(word)
	compared, quote := c.SQL, func(typed string) string { return taggedLiteral([]byte(string(tagText) + typed)) }
	bound := quote
	c.Encode = encodeAsStored
	switch c.Type.Kind {
	case protocol.KindInteger, protocol.KindDecimal, protocol.KindFloat:
		c.Encode, c.Decode, c.Unordered = encodeNumeric, decodeClass(tagInteger, sqlread.DecodeInteger), asText
		if c.Type.Kind != protocol.KindDecimal && !asText {
			c.Type.Bits = 64
		}
	case protocol.KindBoolean:
		c.Encode = encodeTruth
	case protocol.KindString:
		c.Encode, c.Decode = encodeWords, decodeClass(tagText, sqlread.DecodeString)
	case protocol.KindBinary:
		c.Encode, c.Decode = encodeBytes, decodeClass(tagBlob, sqlread.DecodeBytes)
	case protocol.KindJSON:
		if strings.HasPrefix(word, "JSON") {
			c.Encode = encodeDocument
		}
		bound = func(typed string) string { // with no affinity, a number never equals its text
			if sqlread.IsNumber([]byte(typed)) {
				return typed
			}
			return quote(typed)
		}
	case protocol.KindDate, protocol.KindTimestamp, protocol.KindTimestampTZ:
		c.Encode = timeEncoder(c.Type.Kind)
		compared, bound = "julianday("+asTime(c.SQL)+")", func(typed string) string { return "julianday(" + quote(typed) + ")" }
	default:
	}
	c.Compare = func(operator, typed string) string { return compared + " " + operator + " " + bound(typed) }
	if c.Temporal() || c.Type.Kind == protocol.KindString || c.Type.Kind == protocol.KindJSON {
		c.AsTime = timeColumn(c)
	}
	return c
}

// originalSQL gives a number (1) that destination-sqlite has rounded as the text that its row's
// notes (2) keep for the field (3), unless the number has been changed since.
const originalSQL = `CASE WHEN json_valid(%[2]s) THEN coalesce((
	SELECT _lighter_original FROM (SELECT value ->> 'original' AS _lighter_original FROM json_each(%[2]s, '$.changes')
		WHERE type = 'object' AND value ->> 'field' = %[3]s AND value ->> 'change' = 'TRUNCATED')
	WHERE _lighter_original + 0.0 = %[1]s OR abs(_lighter_original / (%[1]s + 0.0) - 1) < 1e-15), %[1]s) ELSE %[1]s END`

// restoreRounded has a column of a table that Lighter loaded give all the digits that it was sent.
func restoreRounded(c *sqlread.Column) {
	if c.Type.Kind == protocol.KindDecimal {
		c.Select = fmt.Sprintf(originalSQL, c.SQL, sqlload.MetaColumn, taggedLiteral([]byte(string(tagText)+c.Name)))
	}
}

// decodeClass decodes the values of one storage class, and leaves the others to be sent as JSON.
func decodeClass(tag byte, decode sqlread.DecodeFunc) sqlread.DecodeFunc {
	return func(buf, v []byte, out *row.Value) ([]byte, bool) {
		if v[0] != tag {
			return buf, false
		}
		return decode(buf, v[1:], out)
	}
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

func taggedLiteral(v []byte) string {
	if len(v) == 0 {
		return "''"
	}
	switch tag, value := v[0], v[1:]; {
	case tag == tagBlob:
		return "X'" + hex.EncodeToString(value) + "'"
	case tag == tagReal && string(bytes.TrimPrefix(value, []byte("-"))) == "Infinity":
		return strings.Replace(string(value), "Infinity", "9e999", 1)
	case tag != tagText && jsonNumber.Match(value):
		return string(value)
	case bytes.IndexByte(value, 0) >= 0 || !utf8.Valid(value):
		return "CAST(X'" + hex.EncodeToString(value) + "' AS TEXT)"
	default:
		return "'" + strings.ReplaceAll(string(value), "'", "''") + "'"
	}
}

func taggedText(v []byte) string {
	if v[0] == tagBlob {
		return sqlread.Hex(v[1:])
	}
	return sqlread.Text(v[1:])
}

// encodeAsStored writes a value by its storage class. It is what becomes of one
// that does not match its column, and the destination decides whether it fits.
// Only a blob has no such form, since its base64 would pass for text.
func encodeAsStored(dst, v []byte) ([]byte, sqlread.Outcome) {
	switch {
	case v[0] == tagBlob:
		return dst, sqlread.Unfit
	case v[0] == tagText, v[len(v)-1] == 'y': // an infinity
		return sqlread.AppendString(dst, v[1:])
	}
	return sqlread.AppendBare(dst, v[1:])
}

func encodeNumeric(dst, v []byte) ([]byte, sqlread.Outcome) {
	if v[0] == tagText && jsonNumber.Match(v[1:]) {
		return sqlread.AppendBare(dst, v[1:])
	}
	return encodeAsStored(dst, v)
}

func encodeTruth(dst, v []byte) ([]byte, sqlread.Outcome) {
	if len(v) == 2 && v[0] == tagInteger && v[1] <= '1' {
		return strconv.AppendBool(dst, v[1] == '1'), sqlread.Exact
	}
	return encodeAsStored(dst, v)
}

func encodeWords(dst, v []byte) ([]byte, sqlread.Outcome) {
	if v[0] == tagBlob {
		return dst, sqlread.Unfit
	}
	return sqlread.AppendString(dst, v[1:])
}

func encodeBytes(dst, v []byte) ([]byte, sqlread.Outcome) {
	if v[0] == tagBlob || v[0] == tagText {
		return sqlread.AppendBinary(dst, v[1:])
	}
	return encodeAsStored(dst, v)
}

func encodeDocument(dst, v []byte) ([]byte, sqlread.Outcome) {
	switch {
	case v[0] != tagText:
		return encodeAsStored(dst, v)
	case sqlread.ValidJSON(v[1:]):
		return sqlread.AppendJSON(dst, v[1:])
	}
	return dst, sqlread.Unfit
}

// timeEncoder reads a date or a timestamp from text or from a number.
func timeEncoder(kind protocol.Kind) sqlread.EncodeFunc {
	encodeText := encodeAsStored
	if kind != protocol.KindDate {
		encodeText = timestampEncoder(kind == protocol.KindTimestampTZ)
	}
	return func(dst, v []byte) ([]byte, sqlread.Outcome) {
		if v[0] != tagInteger && v[0] != tagReal {
			return encodeText(dst, v)
		}
		moment, isTime := timeOfNumber(string(v[1:]))
		value := row.Instant(moment)
		switch {
		case !isTime:
			return encodeAsStored(dst, v)
		case kind == protocol.KindTimestamp:
			value.Kind = row.Timestamp
		case kind == protocol.KindDate && moment.Equal(moment.Truncate(24*time.Hour)):
			value.Kind = row.Date
		}
		return value.AppendJSON(dst), sqlread.Exact
	}
}

// timestampEncoder reads the texts that SQLite's date functions do, and as they
// do, takes a time with no zone for UTC.
func timestampEncoder(zoned bool) sqlread.EncodeFunc {
	layout := "2006-01-02T15:04:05.999999999"
	if zoned {
		layout += "Z"
	}
	return func(dst, v []byte) ([]byte, sqlread.Outcome) {
		text := v[1:]
		if v[0] != tagText || inForm(text, zoned) {
			return encodeAsStored(dst, v)
		}
		moment, ok := sqlread.ParseTime(text)
		if !ok {
			return encodeAsStored(dst, v)
		}
		dst = append(moment.Time().AppendFormat(append(dst, '"'), layout), '"')
		if moment.Offset != 0 && !zoned {
			return dst, sqlread.Approximate
		}
		return dst, sqlread.Exact
	}
}

// inForm reports whether a timestamp is already written as a record has it.
func inForm(text []byte, zoned bool) bool {
	if len(text) < len(time.DateTime) || text[len(time.DateOnly)] != 'T' {
		return false
	}
	if zoned {
		return text[len(text)-1] == 'Z'
	}
	return !bytes.ContainsAny(text[len(time.DateTime):], "Z+-")
}
