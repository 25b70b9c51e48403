package postgres

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A typeRef is a type with its modifier, such as a length.
type typeRef struct {
	oid      uint32
	modifier int32
}

// A baseType is what lies under a column's domains and arrays.
type baseType struct {
	typeRef
	// arrays counts the array types on the way, not the dimensions of a value.
	arrays    int
	delimiter string
	// native is empty for a type that another server may not have.
	native string
}

const cashOID = 790

var sourceTypes = map[uint32]struct {
	kind   protocol.Kind
	bits   int
	encode sqlread.EncodeFunc
}{
	pgtype.BoolOID:        {protocol.KindBoolean, 0, encodeBoolText},
	pgtype.Int2OID:        {protocol.KindInteger, 16, sqlread.AppendBare},
	pgtype.Int4OID:        {protocol.KindInteger, 32, sqlread.AppendBare},
	pgtype.Int8OID:        {protocol.KindInteger, 64, sqlread.AppendBare},
	pgtype.OIDOID:         {protocol.KindInteger, 33, sqlread.AppendBare},
	pgtype.Float4OID:      {protocol.KindFloat, 32, encodeNumberText},
	pgtype.Float8OID:      {protocol.KindFloat, 64, encodeNumberText},
	pgtype.NumericOID:     {protocol.KindDecimal, 0, encodeNumberText},
	pgtype.ByteaOID:       {protocol.KindBinary, 0, encodeByteaText},
	pgtype.UUIDOID:        {protocol.KindUUID, 0, sqlread.AppendPlain},
	pgtype.DateOID:        {protocol.KindDate, 0, sqlread.AppendPlain},
	pgtype.TimeOID:        {protocol.KindTime, 0, sqlread.AppendPlain},
	pgtype.TimetzOID:      {protocol.KindTimeTZ, 0, encodeTimeTZText},
	pgtype.TimestampOID:   {protocol.KindTimestamp, 0, encodeTimestampText},
	pgtype.TimestamptzOID: {protocol.KindTimestampTZ, 0, encodeTimestampText},
	pgtype.JSONOID:        {protocol.KindJSON, 0, sqlread.AppendJSON},
	pgtype.JSONBOID:       {protocol.KindJSON, 0, sqlread.AppendJSON},
}

// column returns a column of the type, with no name yet.
func (b baseType) column(moneyScale int) sqlread.Column {
	if b.arrays > 1 { // its elements are arrays of their own shapes, which JSON would take for dimensions
		b = baseType{}
	}
	t, encode := protocol.Type{Kind: protocol.KindString}, sqlread.EncodeFunc(sqlread.AppendString)
	if known, ok := sourceTypes[b.oid]; ok {
		t.Kind, t.Bits, encode = known.kind, known.bits, known.encode
	}
	switch size := int(b.modifier) - 4; {
	case b.oid == cashOID:
		t.Kind, t.Precision, t.Scale, encode = protocol.KindDecimal, 19, moneyScale, moneyTextEncoder(moneyScale)
		if moneyScale != 2 { // as money it would be read with the two digits of the C locale
			b.native = ""
		}
	case size < 0:
	case b.oid == pgtype.VarcharOID, b.oid == pgtype.BPCharOID:
		t.Length = size
	case b.oid == pgtype.NumericOID && size&0xffff <= size>>16: // not a negative scale, nor one beyond the precision
		t.Precision, t.Scale = size>>16, size&0xffff
	}
	t.System, t.Native = "postgres", b.native
	if b.arrays == 1 {
		encode = arrayText{element: encode, delimiter: b.delimiter[0], json: t.Kind == protocol.KindJSON}.encoder()
		t = protocol.Type{Kind: protocol.KindArray, Elem: new(t), System: t.System}
		if b.native != "" {
			t.Native = b.native + "[]"
		}
	}
	c := sqlread.Column{
		Column: protocol.Column{Type: t}, Encode: encode, Decode: textDecoders[t.Kind], Literal: textLiteral,
		Unordered: t.Kind == protocol.KindJSON || t.Kind == protocol.KindArray,
	}
	if decode := binaryDecoders[b.oid]; decode != nil && b.arrays == 0 {
		c.Binary = &sqlread.BinaryForm{Type: b.oid, Decode: decode}
	}
	if b.oid == pgtype.JSONBOID && b.arrays == 0 {
		c.Decode = decodeJSONB
	}
	return c
}

// decodeString takes text that the server has checked.
func decodeString(buf, v []byte, out *row.Value) ([]byte, bool) {
	*out = row.Value{Kind: row.String, Text: v}
	return buf, true
}

// decodeJSONB takes all but JSON's null, which a value cannot tell from NULL. The server writes jsonb on one line.
func decodeJSONB(buf, v []byte, out *row.Value) ([]byte, bool) {
	*out = row.Value{Kind: row.JSON, Text: v}
	return buf, v[0] != 'n'
}

// textDecoders are for strings, and for the usual cursors and keys, which an incremental read needs as text.
var textDecoders = map[protocol.Kind]sqlread.DecodeFunc{
	protocol.KindString:      decodeString,
	protocol.KindInteger:     sqlread.DecodeInteger,
	protocol.KindDate:        sqlread.MomentDecoder(row.Date),
	protocol.KindTimestamp:   sqlread.MomentDecoder(row.Timestamp),
	protocol.KindTimestampTZ: sqlread.MomentDecoder(row.TimestampTZ),
}

// textLiteral quotes v as a literal of whatever type it is compared with.
func textLiteral(v []byte) string {
	var b strings.Builder
	valid := sqlread.Text(v) == string(v)
	for _, c := range v {
		if c == '\'' || c == '\\' || c < ' ' || c > '~' && !valid {
			fmt.Fprintf(&b, `\x%02x`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return "E'" + b.String() + "'"
}

func encodeBoolText(dst, v []byte) ([]byte, sqlread.Outcome) {
	if v[0] == 't' {
		return append(dst, "true"...), sqlread.Exact
	}
	return append(dst, "false"...), sqlread.Exact
}

func encodeNumberText(dst, v []byte) ([]byte, sqlread.Outcome) {
	if v[len(v)-1] > '9' { // NaN, Infinity or -Infinity
		return sqlread.AppendPlain(dst, v)
	}
	return sqlread.AppendBare(dst, v)
}

// moneyTextEncoder reads "-$1,234.56", whose digits are the stored integer, and puts the point at scale.
func moneyTextEncoder(scale int) sqlread.EncodeFunc {
	return func(dst, v []byte) ([]byte, sqlread.Outcome) {
		if v[0] == '-' {
			dst = append(dst, '-')
		}
		start := len(dst)
		for _, c := range v {
			if '1' <= c && c <= '9' || c == '0' && len(dst) > start {
				dst = append(dst, c)
			}
		}
		for len(dst)-start <= scale {
			dst = slices.Insert(dst, start, '0')
		}
		if scale > 0 {
			dst = slices.Insert(dst, len(dst)-scale, '.')
		}
		return dst, sqlread.Exact
	}
}

func encodeByteaText(dst, v []byte) ([]byte, sqlread.Outcome) {
	var raw [768]byte // a multiple of 3, so that only the last piece is padded
	dst = append(slices.Grow(dst, len(v)*2/3+8), '"')
	for piece := range slices.Chunk(v[len(`\x`):], 2*len(raw)) {
		n, _ := hex.Decode(raw[:], piece) // the server wrote it
		dst = base64.StdEncoding.AppendEncode(dst, raw[:n])
	}
	return append(dst, '"'), sqlread.Exact
}

// encodeTimestampText reads "2024-07-01 12:00:00", then perhaps "+00", then perhaps " BC".
func encodeTimestampText(dst, v []byte) ([]byte, sqlread.Outcome) {
	space := bytes.IndexByte(v, ' ')
	if space < 0 { // an infinity
		return sqlread.AppendPlain(dst, v)
	}
	v, bc := bytes.CutSuffix(v, []byte(" BC"))
	v, utc := bytes.CutSuffix(v, []byte("+00"))
	start := len(dst) + 1
	dst = append(append(dst, '"'), v...)
	dst[start+space] = 'T'
	if utc {
		dst = append(dst, 'Z')
	}
	if bc {
		dst = append(dst, " BC"...)
	}
	return append(dst, '"'), sqlread.Exact
}

func encodeTimeTZText(dst, v []byte) ([]byte, sqlread.Outcome) {
	dst = append(append(dst, '"'), v...)
	if v[len(v)-3] != ':' { // an offset of whole hours
		dst = append(dst, ":00"...)
	}
	return append(dst, '"'), sqlread.Exact
}

// arrayText reads an array such as `[0:1]={"a b",NULL}`.
type arrayText struct {
	element   sqlread.EncodeFunc
	delimiter byte
	// json says that an element may itself be a JSON array, and so look like a dimension.
	json bool
}

func (a arrayText) encoder() sqlread.EncodeFunc {
	var element []byte
	return func(dst, v []byte) ([]byte, sqlread.Outcome) {
		outcome := sqlread.Exact
		if len(v) > 0 && v[0] == '[' {
			v, outcome = v[bytes.IndexByte(v, '=')+1:], sqlread.Approximate
		}
		for len(v) > 0 {
			switch v[0] {
			case '{':
				dst, v = append(dst, '['), v[1:]
			case '}':
				dst, v = append(dst, ']'), v[1:]
			case a.delimiter:
				dst, v = append(dst, ','), v[1:]
			default:
				quoted := v[0] == '"'
				if element, v = a.next(element[:0], v); !quoted && string(element) == "NULL" {
					dst = append(dst, "null"...)
					continue
				}
				var o sqlread.Outcome
				if dst, o = a.element(dst, element); o != sqlread.Exact || a.json && element[0] == '[' {
					outcome = sqlread.Approximate
				}
			}
		}
		return dst, outcome
	}
}

// next appends to buf the element at the start of v, and returns what follows it.
func (a arrayText) next(buf, v []byte) (element, rest []byte) {
	i := 0
	if v[0] != '"' {
		for i < len(v) && v[i] != a.delimiter && v[i] != '}' {
			i++
		}
		return append(buf, v[:i]...), v[i:]
	}
	for i = 1; i < len(v)-1 && v[i] != '"'; i++ {
		if v[i] == '\\' {
			i++
		}
		buf = append(buf, v[i])
	}
	return buf, v[min(i+1, len(v)):]
}
