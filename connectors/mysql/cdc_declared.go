package mysql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
)

// The rows that follow an ALTER are read with a column's present type, which the server spells out. But a later
// ALTER may have changed what the logged bytes mean, so that much is taken from the words of the earlier one.

var textTypes = []string{"char", "varchar", "tinytext", "text", "mediumtext", "longtext"}

// charsets are those of MySQL and MariaDB. A statement may have another word in their place, such as DEFAULT.
var charsets = strings.Fields(`armscii8 ascii big5 cp1250 cp1251 cp1256 cp1257 cp850 cp852 cp866 cp932 dec8 eucjpms euckr gb18030 gb2312 gbk geostd8
	greek hebrew hp8 keybcs2 koi8r koi8u latin1 latin2 latin5 latin7 macce macroman sjis swe7 tis620 ucs2 ujis utf16 utf16le utf32 utf8 utf8mb3 utf8mb4`)

// charsetAfter returns the character set that a change gives a column of text, or nothing if that is not plain.
func (t *captured) charsetAfter(change sqltext.ColumnChange) string {
	words := strings.Fields(change.Type)
	isShorthand := func(word string) bool { return word == "ascii" || word == "unicode" || word == "byte" }
	if len(words) == 0 || !slices.Contains(textTypes, words[0]) || change.Charset == "" && slices.ContainsFunc(words, isShorthand) {
		return ""
	}
	charset := cmp.Or(change.Charset, t.state.Charset)
	if !slices.Contains(charsets, charset) {
		return ""
	}
	return charset
}

// declaredType returns the type that an ALTER gave a column, which now has the type present.
func (c loggedColumn) declaredType(present columnType) columnType {
	words, declared := strings.Fields(c.Declared), present
	switch {
	case strings.HasPrefix(c.DeclaredCharset, "utf8") && strings.HasPrefix(present.charset, "utf8"): // these are read alike
	case c.DeclaredCharset != "" && present.charset != "":
		declared.charset = c.DeclaredCharset
	case isInteger(present) && strings.HasSuffix(words[0], "int"):
		declared.unsigned = slices.Contains(words, "unsigned") || slices.Contains(words, "zerofill") || slices.Contains(words, "serial")
	case present.labels != nil && words[0] == present.name:
		labels := sqltext.Labels(c.Declared)
		// A statement is in its client's character set, and the server trims a label.
		isInDoubt := func(label string) bool {
			isPlain := isASCII(label) && !strings.HasSuffix(label, " ") && !strings.Contains(label, `\`)
			return strings.Contains(label, "?") || !isPlain && !slices.Contains(present.labels, label)
		}
		if !slices.ContainsFunc(labels, isInDoubt) {
			declared.labels = labels
		}
	}
	return declared
}

// droppedType is [loggedColumn.declaredType] for a column that has no present type. If the ALTER
// gave it another kind of type than it had, the result is the zero one, and its values are not read.
func (c loggedColumn) droppedType() columnType {
	name, _, _ := strings.Cut(c.Declared, " ")
	former := parseType(c)
	staysText := slices.Contains(textTypes, name) && slices.Contains(textTypes, former.name)
	staysInteger := isInteger(columnType{name: name}) && isInteger(former)
	if name != former.name && !staysText && !staysInteger {
		return columnType{}
	}
	return c.declaredType(former)
}

// isMisread reports whether the last ALTER of a column was taken to mean something other than its present type.
func (c loggedColumn) isMisread(is loggedColumn) bool {
	if c.Declared == "" {
		return false
	}
	present := parseType(is)
	declared := c.declaredType(present)
	return declared.charset != present.charset || declared.unsigned != present.unsigned || !slices.Equal(declared.labels, present.labels)
}
