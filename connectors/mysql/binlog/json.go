package binlog

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// The types in MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

// maxJSONDepth is above the server's own limit of 100.
const maxJSONDepth = 128

// A jsonValue is a value in a document.
type jsonValue struct {
	kind byte
	// data starts with the value, and may go on past it.
	data []byte
	// members take the place of data in an object or array that has been edited.
	members  []jsonMember
	isEdited bool
}

// A jsonMember has no key in an array.
type jsonMember struct {
	key []byte
	jsonValue
}

func parseJSON(document []byte) jsonValue {
	if len(document) == 0 { // what a NOT NULL column gets for NULL outside strict mode
		return jsonValue{kind: jsonLiteral, data: []byte{0}}
	}
	return jsonValue{kind: document[0], data: document[1:]}
}

// AppendJSON appends a JSON document, to the byte as MySQL prints it.
func AppendJSON(dst, document []byte) ([]byte, error) {
	value := parseJSON(document)
	return value.appendTo(dst, 0)
}

func (v *jsonValue) isObject() bool { return v.kind == jsonSmallObject || v.kind == jsonLargeObject }
func (v *jsonValue) isArray() bool  { return v.kind == jsonSmallArray || v.kind == jsonLargeArray }

// each calls f with the members of an object or array. That starts with their count and its
// size, then has the offset and length of each key, and then the type and offset of each value.
func (v *jsonValue) each(f func(m jsonMember) error) error {
	if v.isEdited {
		for _, m := range v.members {
			if err := f(m); err != nil {
				return err
			}
		}
		return nil
	}
	width := 2
	if v.kind == jsonLargeObject || v.kind == jsonLargeArray {
		width = 4
	}
	header := cursor{data: v.data}
	count := int(header.number(width))
	header.take(width)
	var keys cursor
	if v.isObject() {
		keys.data = header.take(count * (width + 2))
	}
	values := cursor{data: header.take(count * (1 + width))}
	if header.isDamaged {
		return ErrDamaged
	}
	from := func(offset uint64) []byte { return v.data[min(offset, uint64(len(v.data))):] }
	for range count {
		var m jsonMember
		if v.isObject() {
			key := cursor{data: from(keys.number(width))}
			m.key = key.take(int(keys.number(2)))
		}
		m.kind = byte(values.number(1))
		m.data = values.take(width)
		isInline := jsonLiteral <= m.kind && m.kind <= jsonUint16 || width == 4 && (m.kind == jsonInt32 || m.kind == jsonUint32)
		if !isInline {
			m.data = from(little(m.data))
		}
		if err := f(m); err != nil {
			return err
		}
	}
	return nil
}

func (v *jsonValue) appendTo(dst []byte, depth int) ([]byte, error) {
	if !v.isObject() && !v.isArray() {
		return v.appendScalar(dst)
	}
	if depth > maxJSONDepth {
		return dst, ErrDamaged
	}
	brackets := "[]"
	if v.isObject() {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	start := len(dst)
	err := v.each(func(m jsonMember) (err error) {
		if len(dst) > start {
			dst = append(dst, ", "...)
		}
		if v.isObject() {
			dst = append(appendQuoted(dst, m.key), ": "...)
		}
		dst, err = m.appendTo(dst, depth+1)
		return err
	})
	return append(dst, brackets[1]), err
}

func (v *jsonValue) appendScalar(dst []byte) ([]byte, error) {
	c := cursor{data: v.data}
	switch v.kind {
	case jsonLiteral:
		dst = append(dst, [...]string{"null", "true", "false"}[c.number(1)%3]...)
	case jsonInt16, jsonInt32, jsonInt64:
		size := 2 << ((v.kind - jsonInt16) / 2)
		dst = strconv.AppendInt(dst, signed(c.number(size), size), 10)
	case jsonUint16, jsonUint32, jsonUint64:
		dst = strconv.AppendUint(dst, c.number(2<<((v.kind-jsonUint16)/2)), 10)
	case jsonDouble:
		dst = appendJSONDouble(dst, math.Float64frombits(c.number(8)))
	case jsonString:
		dst = appendQuoted(dst, c.sized())
	case jsonOpaque:
		sqlType := byte(c.number(1))
		return appendOpaque(dst, sqlType, c.sized())
	default:
		return dst, ErrDamaged
	}
	return dst, c.err()
}

// sized reads bytes that follow their count, of which each byte has seven bits.
func (c *cursor) sized() []byte {
	size, n := binary.Uvarint(c.data)
	if n <= 0 {
		return c.take(-1)
	}
	c.take(n)
	return c.take(int(size))
}

var jsonEscapes = [...]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, b := range text {
		switch {
		case b >= ' ' && b != '"' && b != '\\':
			dst = append(dst, b)
		case jsonEscapes[b] != 0:
			dst = append(dst, '\\', jsonEscapes[b])
		default:
			dst = fmt.Appendf(dst, `\u%04x`, b)
		}
	}
	return append(dst, '"')
}

// appendJSONDouble uses an exponent only where plain digits would need over 14 zeros, and keeps a whole number a double with ".0".
func appendJSONDouble(dst []byte, f float64) []byte {
	var scratch [32]byte
	digits, exponentText, _ := bytes.Cut(strconv.AppendFloat(scratch[:0], f, 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(string(exponentText))
	hasFraction := f != math.Trunc(f)
	if exponent < -15 || exponent >= 15 && !hasFraction {
		return strconv.AppendInt(append(append(dst, digits...), 'e'), int64(exponent), 10)
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if !hasFraction {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendOpaque is for a value of a SQL type that JSON lacks.
func appendOpaque(dst []byte, sqlType byte, data []byte) ([]byte, error) {
	c := cursor{data: data}
	switch sqlType {
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		precision := int(c.number(1))
		column := decimalColumn(precision, int(c.number(1)))
		digits := c.take(column.size)
		if len(digits) == 0 {
			return dst, ErrDamaged
		}
		return column.AppendDecimal(dst, digits), nil
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		return appendJSONTime(dst, sqlType, int64(c.number(8))), c.err()
	case mysql.MYSQL_TYPE_VAR_STRING:
		return appendQuoted(dst, data), nil
	}
	const lineLength = 76
	lines := slices.Collect(slices.Chunk(base64.StdEncoding.AppendEncode(nil, data), lineLength))
	return fmt.Appendf(dst, `"base64:type%d:%s"`, sqlType, bytes.Join(lines, []byte(`\n`))), nil
}

func appendJSONTime(dst []byte, sqlType byte, packed int64) []byte {
	n := absolute(packed)
	m := fromBits(n>>24, n&(1<<24-1), sqlType == mysql.MYSQL_TYPE_TIME)
	m.isNegative = packed < 0
	dst = append(dst, '"')
	switch sqlType {
	case mysql.MYSQL_TYPE_DATE:
		dst = m.appendDate(dst)
	case mysql.MYSQL_TYPE_TIME:
		dst = m.appendClock(dst, 6)
	default:
		dst = m.appendClock(append(m.appendDate(dst), ' '), 6)
	}
	return append(dst, '"')
}
