package file

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

// Hive, Spark and others leave a column out of their files, and put its value in the name of a folder: region=north.

// hiveNull is the value that stands for null.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// A folderValue is what one such folder says.
type folderValue struct {
	key string
	// value is empty for null.
	value string
}

// parseFolder reports whether a folder's name is key=value.
func parseFolder(folder string) (folderValue, bool) {
	key, value, found := strings.Cut(folder, "=")
	if _, ext := splitName(folder); !found || key == "" || ext == extZip {
		return folderValue{}, false
	}
	if value == hiveNull {
		value = ""
	}
	return folderValue{unescaped(key), unescaped(value)}, true
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil && printable(plain) == plain {
		return plain
	}
	return text
}

// folderValues returns those of a file's name. Of two with one key, the inner counts.
func folderValues(name string) (values []folderValue) {
	folders := strings.Split(name, "/")
	for _, folder := range folders[:len(folders)-1] {
		if v, isValue := parseFolder(folder); isValue {
			values = slices.DeleteFunc(values, func(outer folderValue) bool { return outer.key == v.key })
			values = append(values, v)
		}
	}
	return values
}

// kind is other than text only for a value that has its type's one spelling.
func (v folderValue) kind() protocol.Kind {
	number, _ := strconv.ParseInt(v.value, 10, 64)
	day, dayErr := time.Parse(time.DateOnly, v.value)
	switch {
	case v.value == "":
		return ""
	case strconv.FormatInt(number, 10) == v.value:
		return protocol.KindInteger
	case dayErr == nil && day.Year() > 0:
		return protocol.KindDate
	}
	return protocol.KindString
}

func (v folderValue) column() protocol.Column {
	return protocol.Column{Name: v.key, Type: infer.TypeOf(v.kind())}
}

func (v folderValue) appendJSON(b []byte, asText bool) []byte {
	switch {
	case v.value == "":
		return append(b, "null"...)
	case v.kind() == protocol.KindInteger && !asText:
		return append(b, v.value...)
	}
	return protocol.AppendString(b, v.value)
}

// addedValues returns the folders' values that an examined file has no column for.
func (f *input) addedValues() []folderValue {
	return slices.DeleteFunc(slices.Clone(f.folders), func(v folderValue) bool {
		return slices.ContainsFunc(f.layout.columns, func(c protocol.Column) bool { return colname.Same(c.Name, v.key) })
	})
}

// columns returns those of an examined file and of its folders.
func (f *input) columns() []protocol.Column {
	columns := slices.Clip(f.layout.columns)
	for _, v := range f.addedValues() {
		columns = append(columns, v.column())
	}
	return columns
}

// newFolderColumns returns those that a file gives although a state has it already, as one of an older release does.
func (f *input) newFolderColumns(known []stateColumn) (columns []protocol.Column) {
	for _, v := range f.folders {
		if !slices.ContainsFunc(known, func(c stateColumn) bool { return colname.Same(c.Name, v.key) }) {
			columns = append(columns, v.column())
		}
	}
	return columns
}

// contradicts reports whether a name from a state has another value for one of the file's keys.
func (f *input) contradicts(name string) bool {
	return slices.ContainsFunc(folderValues(name), func(saved folderValue) bool {
		differs := func(v folderValue) bool { return v.key == saved.key && v.value != saved.value }
		return !sealedValue.MatchString(saved.value) && slices.ContainsFunc(f.folders, differs)
	})
}
