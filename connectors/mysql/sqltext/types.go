package sqltext

import (
	"cmp"
	"strconv"
	"strings"
)

// Unknown stands in a label for characters that the text does not show.
const Unknown = "\uFFFD"

// Labels returns those of a type like enum('a','b'). One that is no plain text, like x'ff', is [Unknown].
func Labels(columnType string) (labels []string) {
	ts := Dialect{}.split(columnType)
	for _, item := range ts.group() {
		if len(item) == 1 && item[0].kind == text {
			labels = append(labels, item[0].text)
		} else {
			labels = append(labels, Unknown)
		}
	}
	return labels
}

// synonyms has the catalog's names for the types that a statement may call otherwise.
var synonyms = map[string]string{
	"bool": "tinyint", "boolean": "tinyint", "int1": "tinyint", "int2": "smallint", "int3": "mediumint", "middleint": "mediumint",
	"integer": "int", "int4": "int", "int8": "bigint", "serial": "bigint",
	"dec": "decimal", "numeric": "decimal", "fixed": "decimal", "real": "double", "float4": "float", "float8": "double",
	"character": "char", "nchar": "char", "nvarchar": "varchar", "varcharacter": "varchar", "long": "mediumtext",
}

// A Type is a [ColumnChange]'s, as far as it says what the stored values mean.
type Type struct {
	// Name is the one that the catalog has, like "int".
	Name     string
	Unsigned bool
	// Scale is the second number in parentheses, or -1.
	Scale int
}

// ParseType reads [ColumnChange.Type].
func ParseType(declared string) Type {
	const floatBits = 24
	ts := Dialect{}.split(declared)
	ts.skip("NATIONAL")
	first := ts.next()
	t := Type{Name: cmp.Or(synonyms[first.text], first.text), Scale: -1}
	t.Unsigned = first.is("SERIAL") || ts.has("UNSIGNED", "ZEROFILL")
	switch {
	case first.is("LONG") && ts.at(0).is("VARBINARY"):
		t.Name = "mediumblob"
	case t.Name == "char" && ts.at(0).is("VARYING", "VARCHAR", "VARCHARACTER"):
		t.Name = "varchar"
	}
	ts.skip("PRECISION")
	if !ts.skip("(") {
		return t
	}
	size, _ := strconv.Atoi(ts.next().text) // a label counts as 0
	switch {
	case ts.skip(",") && ts.at(0).kind == number:
		t.Scale, _ = strconv.Atoi(ts.next().text)
	case t.Name == "float" && size > floatBits:
		t.Name = "double"
	}
	return t
}

// impliedCharset returns the character set for which a column's type has a shorthand, or nothing.
func (ts tokens) impliedCharset() string {
	switch {
	case ts.at(0).is("NATIONAL", "NCHAR", "NVARCHAR"):
		return "utf8mb3"
	case ts.has("ASCII"):
		return "latin1"
	case ts.has("UNICODE"):
		return "ucs2"
	case ts.has("BYTE"):
		return "binary"
	}
	return ""
}

// charset returns the character set that a column's type or a table's options name, or nothing.
func (ts tokens) charset() string {
	named := ts.from("CHARSET", "SET", "COLLATE")
	named.skip("=")
	name, _, _ := strings.Cut(strings.ToLower(named.at(0).text), "_")
	return name
}
