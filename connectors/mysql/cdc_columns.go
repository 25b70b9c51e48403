package mysql

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
)

// The log gives a row's values in order, with no names. So a table's state has its columns, and each ALTER in the log is applied to them.

// A loggedColumn is a column as it was at a position of the log.
type loggedColumn struct {
	Name string `json:"name"`
	// Type is like "int(10) unsigned". It is empty for a column that was added since the table was last inspected.
	Type      string `json:"type,omitempty"`
	Collation string `json:"collation,omitempty"`
	Nullable  bool   `json:"nullable,omitempty"`
	// Source stands for what the server makes its values from, if it does.
	Source string `json:"source,omitempty"`
	// Declared is set once a statement has given it a type, as that was written. The fields above are then from before that.
	Declared string `json:"declared,omitempty"`
	// DeclaredCharset goes with Declared, if that is a type of text.
	DeclaredCharset string `json:"declared_charset,omitempty"`
	// Labels has those of Type, once the table has been searched for the ones that the catalog does not show.
	Labels []string `json:"labels,omitempty"`
	// SentAs is as in [cdc.Logged].
	SentAs string `json:"sent_as,omitempty"`
	// FormerName is the last name that it had under which it was hashed or left out, if it has been renamed since.
	FormerName string `json:"former_name,omitempty"`
}

func (rel *relation) presentColumns() (columns []loggedColumn) {
	for _, c := range rel.declared {
		logged := loggedColumn{Name: c.name, Type: c.native, Collation: c.collation, Nullable: c.nullable}
		switch {
		case c.autoIncrement:
			logged.Source = "auto_increment"
		case c.formula != "":
			logged.Source = fmt.Sprintf("%.6x", sha256.Sum256([]byte(c.formula)))
		}
		columns = append(columns, logged)
	}
	return columns
}

func findColumn(columns []loggedColumn, name string) int {
	return slices.IndexFunc(columns, func(c loggedColumn) bool { return strings.EqualFold(c.Name, name) })
}

// renamed returns the column under a name, which is empty if it is dropped.
func (c loggedColumn) renamed(name string, protects func(name string) bool) loggedColumn {
	if name != c.Name && protects(c.Name) {
		c.FormerName = c.Name
	}
	c.Name = name
	return c
}

// hasTypeOf reports whether the column is still as the catalog shows another.
func (c loggedColumn) hasTypeOf(other loggedColumn) bool {
	return c.Declared == "" && c.Type == other.Type && c.Collation == other.Collation
}

// alter applies one ALTER TABLE, and notes what it does to the values that the destination has.
func (t *captured) alter(statement sqltext.Statement, isStrict bool) {
	old := t.state.shape
	t.layout = nil
	if !t.state.alter(statement, t.protects) {
		t.loseColumns("ALTER TABLE named a column that it was not known to have")
		return
	}
	changes := old.effective(statement.Changes)
	for _, c := range old.Columns {
		if i := findChange(changes, c.Name); i >= 0 {
			t.noteChanged(c, changes[i], isStrict)
		}
	}
	for _, change := range changes {
		if change.From == "" {
			t.noteAdded(change)
		}
	}
}

func (t *captured) noteAdded(change sqltext.ColumnChange) {
	if t.state.Held[change.To] == "" && !change.HasValues {
		t.state.Held[change.To] = heldEmpty
	} else {
		t.replaceValues(change.To)
	}
}

// noteChanged is given the column as it was.
func (t *captured) noteChanged(c loggedColumn, change sqltext.ColumnChange, isStrict bool) {
	if change.To != c.Name { // also by MODIFY, if that spells it in another case
		if t.PlaceOf(c.Name) >= 0 { // its values may have been sent as those of a later column of that name
			t.state.Held[c.Name] = heldOther
		}
		t.replaceValues(c.Name)
		t.replaceValues(change.To)
	}
	if change.Type == "" {
		return
	}
	isAlike := c.Declared == change.Type && c.DeclaredCharset == t.state.charsetAfter(change) && !c.ownType().isInDoubt()
	hadUnknownType := c.Declared != "" && !isAlike && t.state.Held[change.To] != heldEmpty
	fillsNulls := c.Nullable && (change.FillsNulls || change.HasValues && !isStrict)
	if hadUnknownType || fillsNulls {
		t.convertValues(change.To)
	}
}

// replaceValues notes that a name no longer stands for the values that it did.
func (t *captured) replaceValues(name string) {
	if t.state.Held[name] != "" {
		t.state.Held[name] = heldOther
	}
	if t.decides(name) {
		t.lose("column %q of its key or its where was added, renamed or replaced", name)
	}
}

// convertValues notes that a column's values may have changed with no write.
func (t *captured) convertValues(name string) {
	if t.state.Held[name] != "" {
		t.state.Held[name] = heldConverted
	}
	if t.decides(name) {
		t.lose("column %q of its key or its where was altered", name)
	}
}

// reconcile compares the columns with the present ones, once the log has been read up to those.
func (t *captured) reconcile() {
	present := t.presentWithLabels()
	sameName := func(a, b loggedColumn) bool { return a.Name == b.Name }
	if !slices.EqualFunc(t.state.Columns, present, sameName) {
		t.loseColumns("its columns have changed in a way that the log does not show")
		return
	}
	for place, was := range t.state.Columns {
		present[place].SentAs, present[place].FormerName = was.SentAs, was.FormerName
		is := present[place]
		present[place].Labels = labelsAfter(was, is)
		comparesOtherwise := was.Collation != is.Collation && slices.Contains(t.filterPlaces, place)
		if was.Type != "" && (comparesOtherwise || !keepsValues(was, is)) {
			t.convertValues(is.Name)
		}
	}
	t.state.Columns, t.layout = present, nil
}

// keepsValues reports whether a column that is given another type is sure to give the same records.
func keepsValues(was, is loggedColumn) bool {
	from, to := parseType(was), parseType(is)
	growsWithCharset := to.charset == "utf8mb4" && (from.name == "char" || from.name == "varchar" || strings.HasPrefix(from.charset, "utf8"))
	switch {
	case was.Source != is.Source && is.Source != "":
		return false
	case from.charset != to.charset && !growsWithCharset:
		return false
	case was.Type == is.Type:
		return true
	case isInteger(from) && isInteger(to):
		return sourceIntegerBits[to.name] > sourceIntegerBits[from.name] && (from.unsigned || !to.unsigned) ||
			to.name == from.name && to.unsigned == from.unsigned
	case from.name == "decimal" && to.name == "decimal":
		return to.scale == from.scale && to.size >= from.size && (from.unsigned || !to.unsigned)
	case from.labels != nil && from.name == to.name:
		return len(to.labels) >= len(from.labels) && slices.Equal(to.labels[:len(from.labels)], from.labels)
	}
	return holdsLonger(from, to)
}

func isInteger(t columnType) bool {
	return strings.HasSuffix(t.name, "int") && t.name != "point" && t.name != "multipoint"
}

// A columnType is a [loggedColumn]'s, taken apart.
type columnType struct {
	// name is like "int". charset is empty unless it is text.
	name, charset string
	unsigned      bool
	// size and scale are the numbers in parentheses, or -1.
	size, scale int
	labels      []string
}

func parseType(c loggedColumn) columnType {
	t := columnType{name: c.Type, size: -1, scale: -1}
	t.charset, _, _ = strings.Cut(c.Collation, "_")
	if end := strings.IndexAny(c.Type, "( "); end >= 0 {
		t.name = c.Type[:end]
	}
	if t.name == "enum" || t.name == "set" {
		t.labels = sqltext.Labels(c.Type)
		return t
	}
	t.unsigned = strings.Contains(c.Type, " unsigned")
	_, _ = fmt.Sscanf(c.Type[len(t.name):], "(%d,%d", &t.size, &t.scale) // either may be missing
	return t
}

// blobBytes has the most bytes in each size of TEXT and BLOB.
var blobBytes = map[string]int{"tiny": 1<<8 - 1, "": 1<<16 - 1, "medium": 1<<24 - 1, "long": 1<<31 - 1}

// holdsLonger reports whether both types are strings that are never padded, and the second holds all of the first.
func holdsLonger(from, to columnType) bool {
	const bytesPerCharacter = 4
	capacity := func(t columnType) int {
		if strings.HasSuffix(t.name, "text") || strings.HasSuffix(t.name, "blob") {
			return blobBytes[t.name[:len(t.name)-len("text")]]
		}
		return 0
	}
	if from.name != "varchar" && from.name != "varbinary" {
		return 0 < capacity(from) && capacity(from) <= capacity(to)
	}
	return to.name == from.name && to.size >= from.size || bytesPerCharacter*from.size <= capacity(to)
}
