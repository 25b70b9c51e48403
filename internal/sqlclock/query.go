package sqlclock

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/lighterdata/lighter/protocol"
)

// A Definition is the text of a query, a view or a function.
type Definition struct {
	Text string
	// Function is the name of the function that it defines, if any.
	Function string
}

var (
	// joinsRows matches what makes one row of several, or chooses among them.
	joinsRows = regexp.MustCompile(`\b(?:join|union|group|having|over|distinct|limit|fetch|except|intersect)\b`)
	// reactsToLoss matches what can add or change a row when another goes.
	reactsToLoss = regexp.MustCompile(`\b(?:(?:left|right|full|outer) join|group|having|over|distinct on|limit|fetch|except|not in|all \( select)\b`)

	afterSelectList = strings.Fields("from where group having order limit union except intersect ) ;")
	afterFrom       = afterSelectList[1:]
	// namesNoColumn matches the words of an expression of time that are not columns.
	namesNoColumn = regexp.MustCompile(clockPattern + `|(?:at|with|without) time zone|(?:::|\bas) \w+(?: precision| varying)?|interval \S+(?: \w+)?|extract \( \w+ from|\w+ \(`)
)

// An item is an expression in a select list.
type item struct {
	expression tokens
	// name is empty if it has none that other SQL could be seen to use.
	name string
}

// An outline holds the parts of some definitions.
type outline struct {
	items []item
	// conditions is all but the select lists. sources, the FROM clauses, are among them.
	conditions, sources tokens
	functions           map[string]tokens
	hasCommaJoin        bool

	// stamps and computed name the items that depend on the clock, and timed the functions.
	stamps, computed, timed []string
	hasUnnamedItem          bool
}

// Of returns what the clock does to a stream with those columns, given all the definitions behind it.
func Of(definitions []Definition, columns []string) (clock protocol.Clock) {
	o := &outline{functions: map[string]tokens{}}
	var all tokens
	for _, d := range definitions {
		sql := scan(d.Text)
		all = append(all, sql...)
		if d.Function == "" {
			o.addStatement(sql)
			continue
		}
		name := strings.ToLower(d.Function)
		o.functions[name] = append(o.functions[name], sql...)
	}
	if !all.readsClock() {
		return clock
	}
	o.followClock()
	clock.Rows = o.effectOnRows(all.String())
	for _, column := range columns {
		switch name := strings.ToLower(column); {
		case slices.Contains(o.computed, name):
			clock.Computed = append(clock.Computed, column)
		case slices.Contains(o.stamps, name):
			clock.Stamps = append(clock.Stamps, column)
		}
	}
	return clock
}

// addStatement sets the select lists apart. A subquery in a condition is part of that condition.
func (o *outline) addStatement(sql tokens) {
	for i := 0; i < len(sql); i++ {
		rest := sql[i+1:]
		switch sql[i].text {
		case "select":
			i += o.addSelectList(rest[:rest.until(afterSelectList...)])
		case "where", "having":
			length := rest.until(afterFrom...)
			o.conditions = append(o.conditions, sql[i:i+1+length]...)
			i += length
		case "from":
			from := rest[:rest.until(afterFrom...)]
			o.hasCommaJoin = o.hasCommaJoin || from.hasComma()
			start := len(o.conditions)
			o.addStatement(from)
			o.sources = append(o.sources, o.conditions[start:]...)
			i += len(from)
		default:
			o.conditions = append(o.conditions, sql[i])
		}
	}
}

// addSelectList returns the list's length.
func (o *outline) addSelectList(list tokens) int {
	for start := 0; start < len(list); {
		end := start + list[start:].until(",")
		o.items = append(o.items, newItem(list[start:end]))
		start = end + 1
	}
	return len(list)
}

func newItem(sql tokens) item {
	last := len(sql) - 1
	switch {
	case last < 0, sql[last].name == "", sql.at(last-1) == "::", sql.at(last) == "end":
		return item{expression: sql}
	case sql.at(last-1) == "as":
		return item{sql[:last-1], sql[last].name}
	case last == 0, sql.at(last-1) == ".":
		return item{sql, sql[last].name}
	case sql.at(last-1) == ")", sql[last-1].name != "": // an alias with no AS
		return item{sql[:last], sql[last].name}
	}
	return item{expression: sql}
}

func (o *outline) clockNames() []string { return slices.Concat(o.stamps, o.computed, o.timed) }

func (o *outline) dependsOnClock(sql tokens) bool {
	return sql.readsClock() || sql.mentions(o.clockNames())
}

// followClock finds the items and functions that depend on the clock, also through each other.
func (o *outline) followClock() {
	for known := -1; known < len(o.clockNames()); {
		known = len(o.clockNames())
		for name, body := range o.functions {
			if o.dependsOnClock(body) {
				o.timed = with(o.timed, name)
			}
		}
		for _, it := range o.items {
			switch {
			case !o.dependsOnClock(it.expression):
			case it.name == "":
				o.hasUnnamedItem = true
			case o.isStamp(it.expression):
				o.stamps = with(o.stamps, it.name)
			default:
				o.computed = with(o.computed, it.name)
			}
		}
	}
}

func with(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// isStamp reports whether an expression that depends on the clock reads nothing else.
func (o *outline) isStamp(sql tokens) bool {
	if sql.mentions(o.computed) || sql.mentions(o.timed) {
		return false
	}
	var rest tokens
	for i, t := range sql {
		switch {
		case slices.Contains(o.stamps, t.name), sql.at(i+1) == ".":
		case t.name != "" && t.text == emptyQuotes:
			return false
		default:
			rest = append(rest, t)
		}
	}
	return !strings.ContainsFunc(namesNoColumn.ReplaceAllString(rest.String(), ""), unicode.IsLetter)
}

// effectOnRows takes the text of all the definitions.
func (o *outline) effectOnRows(sql string) protocol.ClockEffect {
	admits := o.conditions.clockAdmitsRows() || o.conditions.mentions(o.clockNames())
	switch {
	case o.hasUnnamedItem, o.dependsOnClock(o.sources):
		return protocol.ClockChangesRows
	case admits && (o.hasCommaJoin || joinsRows.MatchString(sql)):
		return protocol.ClockChangesRows
	case admits:
		return protocol.ClockAdmitsRows
	case o.conditions.readsClock() && reactsToLoss.MatchString(sql):
		return protocol.ClockChangesRows
	}
	return ""
}
