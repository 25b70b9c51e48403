package sqlite

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
)

// sqlToken matches a comment, a quoted text or name, a word, or any other character but white space.
var sqlToken = regexp.MustCompile(`--.*|/\*(?s:.*?)\*/|'(?:[^']|'')*'|"(?:[^"]|"")*"|` + "`(?:[^`]|``)*`" + `|\[[^\]]*\]|[\w$\x{80}-\x{10FFFF}]+|\S`)

// A destDefinition is what follows the name in a CREATE TABLE statement.
type destDefinition struct {
	sql string
	// types has, by a column's folded name, where in sql its type starts.
	types map[string]int
	// isPlain says that it is an ordinary table, whose columns may declare any type.
	isPlain bool
}

func destParseDefinition(statement string) destDefinition {
	d := destDefinition{types: map[string]int{}, isPlain: true}
	var start, depth, place int // place counts the tokens of a column's definition
	var name string
	for _, span := range sqlToken.FindAllStringIndex(statement, -1) {
		token := statement[span[0]:span[1]]
		if strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*") {
			continue
		}
		place++
		switch {
		case token == "(" && start == 0:
			start, depth, place = span[0], 1, 0
		case token == "(":
			depth++
		case token == ")":
			depth--
		case depth == 0 && (strings.EqualFold(token, "STRICT") && start > 0 || strings.EqualFold(token, "VIRTUAL")):
			d.isPlain = false
		case depth != 1:
		case token == ",":
			place = 0
		case place == 1:
			name = destFold(unquoteName(token))
		case place == 2 && d.types[name] == 0: // columns come before constraints
			d.types[name] = span[0] - start
		}
	}
	d.sql = statement[start:]
	return d
}

func unquoteName(name string) string {
	switch quote := name[:1]; quote {
	case `"`, "'", "`":
		return strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote)
	case "[":
		return strings.Trim(name, "[]")
	}
	return name
}

// declares reports whether the column's type is found, and so can be replaced.
func (d destDefinition) declares(c sqlload.Column) bool {
	start := d.types[destFold(c.Name)]
	return d.isPlain && start > 0 && strings.HasPrefix(destFold(d.sql[start:]), destFold(c.SQL))
}

// retyped returns the definition with other types, and all else as it is.
func (d destDefinition) retyped(changes []sqlload.Retyping) string {
	start := func(c sqlload.Retyping) int { return d.types[destFold(c.From.Name)] }
	lastFirst := slices.SortedFunc(slices.Values(changes), func(a, b sqlload.Retyping) int { return start(b) - start(a) })
	sql := d.sql
	for _, c := range lastFirst {
		sql = sql[:start(c)] + c.To.SQL + sql[start(c)+len(c.From.SQL):]
	}
	return sql
}
