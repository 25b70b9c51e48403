package sqltext

import (
	"slices"
	"strings"
)

// A Definition is what matters of the output of SHOW CREATE TABLE.
type Definition struct {
	Columns     []string
	ForeignKeys []ForeignKey
	// HashedKeys counts the unique keys for which MariaDB may keep a hidden column.
	HashedKeys int
	// UniqueKeys has the columns of each, and of the primary key.
	UniqueKeys [][]string
	// Charset is that of a column which is declared with none.
	Charset string
}

// A ForeignKey says that Columns refer to ParentColumns of Parent.
type ForeignKey struct {
	Parent                 Name
	Columns, ParentColumns []string
	OnDelete, OnUpdate     Action
}

// An Action is what becomes of a row when its parent is deleted, or gets another key.
type Action uint8

// The actions.
const (
	NoAction Action = iota
	Cascade
	// SetValue sets the row's columns to NULL, or to their defaults.
	SetValue
)

// ParseDefinition reads that of a table in a database. Its names must be in backquotes.
func ParseDefinition(sql, database string) (d Definition) {
	ts := Dialect{}.split(sql)
	for _, item := range ts.group() {
		switch {
		case item.at(0).kind == quotedName:
			d.Columns = append(d.Columns, item.at(0).text)
		case item.has("FOREIGN"):
			d.ForeignKeys = append(d.ForeignKeys, parseForeignKey(item, database))
		case item.at(0).is("UNIQUE", "PRIMARY"):
			if item.at(0).is("UNIQUE") && item.has("HASH") {
				d.HashedKeys++
			}
			d.UniqueKeys = append(d.UniqueKeys, firstTexts(item.group()))
		}
	}
	d.Charset = ts.charset()
	return d
}

func parseForeignKey(ts tokens, database string) (key ForeignKey) {
	key.Columns = firstTexts(ts.group())
	ts.skip("REFERENCES")
	key.Parent = ts.name(database)
	key.ParentColumns = firstTexts(ts.group())
	action := func(event string) Action {
		switch first := ts.from(event).at(0); {
		case first.is("CASCADE"):
			return Cascade
		case first.is("SET"):
			return SetValue
		}
		return NoAction
	}
	key.OnDelete, key.OnUpdate = action("DELETE"), action("UPDATE")
	return key
}

func firstTexts(items []tokens) (texts []string) {
	for _, item := range items {
		texts = append(texts, item.at(0).text)
	}
	return texts
}

// A Condition is what follows WHERE.
type Condition struct{ tokens tokens }

// ParseCondition reads one.
func ParseCondition(sql string) Condition { return Condition{Dialect{}.split(sql)} }

// Mentions reports whether the condition may read a column.
func (c Condition) Mentions(column string) bool {
	return slices.ContainsFunc(c.tokens, func(t token) bool { return t.isName() && strings.EqualFold(t.text, column) })
}

// UsesAsNumber reports whether the condition does sums with a column, or compares it with a number.
func (c Condition) UsesAsNumber(column string) bool {
	isNumeric := func(i, step int) bool {
		for c.tokens.at(i).is("=", "<", ">", "!", "(", ")", "NOT", "IN", "BETWEEN") {
			i += step
		}
		return c.tokens.at(i).kind == number || c.tokens.at(i).is("+", "-", "*", "/", "%", "^", "DIV", "MOD") ||
			c.tokens.at(i).is("&", "|") && c.tokens.at(i+step) != c.tokens.at(i)
	}
	for i, t := range c.tokens {
		if t.isName() && strings.EqualFold(t.text, column) && (isNumeric(i-1, -1) || isNumeric(i+1, 1)) {
			return true
		}
	}
	return false
}
