package mysql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
)

// The rows that follow an ALTER or a CREATE are read with a column's present type, which the server spells out.
// But if a later statement has dropped or redeclared the column, its type is taken from the words of the earlier one.

// unknownCharset is that of a column whose statement does not make its character set plain.
const unknownCharset = "unknown"

// binaryTypes has the types that have a character set, and what each becomes if that is binary.
var binaryTypes = map[string]string{
	"char": "binary", "varchar": "varbinary", "tinytext": "tinyblob", "text": "blob", "mediumtext": "mediumblob", "longtext": "longblob",
	"enum": "enum", "set": "set",
}

// charsets are those of MySQL and MariaDB. A statement may have another word in their place, such as DEFAULT.
var charsets = strings.Fields(`armscii8 ascii big5 binary cp1250 cp1251 cp1256 cp1257 cp850 cp852 cp866 cp932 dec8 eucjpms euckr gb18030 gb2312 gbk
	geostd8 greek hebrew hp8 keybcs2 koi8r koi8u latin1 latin2 latin5 latin7 macce macroman sjis swe7 tis620 ucs2 ujis utf16 utf16le utf32 utf8 utf8mb3 utf8mb4`)

// charsetAfter returns the character set that a change gives a column, or nothing if its type has none.
func (s *shape) charsetAfter(change sqltext.ColumnChange) string {
	name, charset := sqltext.ParseType(change.Type).Name, cmp.Or(change.Charset, s.Charset)
	switch {
	case name == "json": // which is text in MariaDB
		return "utf8mb4"
	case binaryTypes[name] == "":
		return ""
	case !slices.Contains(charsets, charset):
		return unknownCharset
	}
	return charset
}

// ownType returns the type that the column had at its position in the log.
func (c loggedColumn) ownType() columnType {
	if c.Declared == "" {
		own := parseType(c)
		own.labels = c.catalogLabels()
		return own
	}
	declared := sqltext.ParseType(c.Declared)
	own := columnType{name: declared.Name, charset: c.DeclaredCharset, unsigned: declared.Unsigned, size: -1, scale: declared.Scale}
	if own.charset == "binary" {
		own.name = binaryTypes[own.name]
	}
	if own.name == "enum" || own.name == "set" {
		own.labels = c.declaredLabels()
	}
	return own
}

// presentType is [loggedColumn.ownType] for a column that still has the type that it was declared with.
func (c loggedColumn) presentType(is loggedColumn) columnType {
	present, declared := is.ownType(), c.ownType()
	for i, label := range present.labels {
		if isUnknown(label) && len(declared.labels) == len(present.labels) {
			present.labels[i] = declared.labels[i]
		}
	}
	return present
}

// isInDoubt reports whether some values of the type cannot be read.
func (t columnType) isInDoubt() bool {
	return classes[t.name] == 0 || t.charset == unknownCharset || slices.ContainsFunc(t.labels, isUnknown)
}
