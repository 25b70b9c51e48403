// Package sqltext reads as much of MySQL's and MariaDB's SQL as it takes to say which tables and columns a statement
// concerns. It is given only statements that a server has run or printed, and what it does not know, it reports as unknown.
package sqltext

import (
	"slices"
	"strings"
	"unicode"
)

// A Dialect has the settings of a session that change how text is read.
type Dialect struct {
	ANSIQuotes, NoBackslashEscapes bool
	// OtherCharset says that it may not be in UTF-8. What is not ASCII in a string is then [Unknown].
	OtherCharset bool
}

type tokenKind uint8

const (
	symbol tokenKind = iota
	// word is a keyword, or a name with no quotes.
	word
	quotedName
	text
	number
)

type token struct {
	kind tokenKind
	// text has no quotes.
	text string
}

func (t token) isName() bool { return t.kind == word || t.kind == quotedName }

// is reports whether the token is one of some keywords or symbols.
func (t token) is(choices ...string) bool {
	return t.kind <= word && slices.ContainsFunc(choices, func(choice string) bool { return strings.EqualFold(t.text, choice) })
}

// tokens is what is left to read of a statement.
type tokens []token

func (d Dialect) split(sql string) (all tokens) {
	for sql != "" {
		var t token
		t, sql = d.first(sql)
		if t != (token{}) {
			all = append(all, t)
		}
	}
	return all
}

// first returns the zero token for white space or a comment. What is in a comment like /*!50100 ... */ counts,
// since the server makes it a plain one in the log if it has not run it.
func (d Dialect) first(sql string) (t token, rest string) {
	switch c := sql[0]; {
	case c <= ' ':
		return t, sql[1:]
	case c == '#', strings.HasPrefix(sql, "--") && (len(sql) == 2 || sql[2] <= ' '):
		_, rest, _ = strings.Cut(sql, "\n")
		return t, rest
	case strings.HasPrefix(sql, "/*!"), strings.HasPrefix(sql, "/*M!"):
		_, rest, _ = strings.Cut(sql, "!")
		return t, strings.TrimLeft(rest, "0123456789")
	case strings.HasPrefix(sql, "/*"):
		_, rest, _ = strings.Cut(sql[2:], "*/")
		return t, rest
	case strings.HasPrefix(sql, "*/"):
		return t, sql[2:]
	case c == '`', c == '"' && d.ANSIQuotes:
		name, rest := unquote(sql, false)
		return token{quotedName, name}, rest
	case c == '\'', c == '"':
		value, rest := unquote(sql, !d.NoBackslashEscapes)
		if d.OtherCharset && strings.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII }) {
			value = Unknown
		}
		return token{text, value}, rest
	case !isWordByte(c):
		return token{symbol, sql[:1]}, sql[1:]
	}
	end := 1
	for end < len(sql) && isWordByte(sql[end]) {
		end++
	}
	if strings.Trim(sql[:end], "0123456789") == "" {
		return token{number, sql[:end]}, sql[end:]
	}
	return token{word, sql[:end]}, sql[end:]
}

func isWordByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

var escapes = map[byte]byte{'0': 0, 'b': '\b', 'n': '\n', 'r': '\r', 't': '\t', 'Z': 26}

// unquote reads the quoted text that sql starts with.
func unquote(sql string, hasEscapes bool) (value, rest string) {
	quote := sql[0]
	var out strings.Builder
	for i := 1; i < len(sql); i++ {
		c, isLast := sql[i], i == len(sql)-1
		switch {
		case c == '\\' && hasEscapes && !isLast:
			i++
			c = sql[i]
			if c == '%' || c == '_' { // these stay escaped, for LIKE
				out.WriteByte('\\')
			}
			if meant, isSpecial := escapes[c]; isSpecial {
				c = meant
			}
		case c == quote && !isLast && sql[i+1] == quote:
			i++
		case c == quote:
			return out.String(), sql[i+1:]
		}
		out.WriteByte(c)
	}
	return out.String(), ""
}

// at returns the zero token outside the list.
func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

func (ts *tokens) next() token {
	t := ts.at(0)
	*ts = (*ts)[min(1, len(*ts)):]
	return t
}

// skip moves past a run of keywords, and reports whether all were there.
func (ts *tokens) skip(run ...string) bool {
	for i, keyword := range run {
		if !ts.at(i).is(keyword) {
			return false
		}
	}
	*ts = (*ts)[len(run):]
	return true
}

// skipAny moves past any of some keywords, in any order.
func (ts *tokens) skipAny(choices ...string) {
	for ts.at(0).is(choices...) {
		ts.next()
	}
}

// index returns where the first of some keywords is outside parentheses, or the length of the list.
func (ts tokens) index(choices ...string) int {
	depth := 0
	for i, t := range ts {
		isQualified := ts.at(i - 1).is(".")
		switch {
		case depth == 0 && !isQualified && t.is(choices...):
			return i
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		}
	}
	return len(ts)
}

func (ts tokens) has(choices ...string) bool { return ts.index(choices...) < len(ts) }

// from returns what follows the first of some keywords outside parentheses.
func (ts tokens) from(choices ...string) tokens { return ts[min(ts.index(choices...)+1, len(ts)):] }

// list splits at the commas outside parentheses.
func (ts tokens) list() (items []tokens) {
	for len(ts) > 0 {
		items = append(items, ts[:ts.index(",")])
		ts = ts.from(",")
	}
	return items
}

// group moves past the next parentheses, and returns the list in them.
func (ts *tokens) group() []tokens {
	inside := ts.from("(")
	*ts = inside.from(")")
	return inside[:inside.index(")")].list()
}

// A Name is that of a table.
type Name struct{ Database, Table string }

// name moves past a name, which is in database unless it says otherwise.
func (ts *tokens) name(database string) Name {
	first := ts.next().text
	if ts.skip(".") {
		return Name{first, ts.next().text}
	}
	return Name{database, first}
}

// names returns all that could be the name of a table.
func (ts tokens) names(database string) (names []Name) {
	for i, t := range ts {
		rest := ts[i:]
		if t.isName() && !ts.at(i-1).is(".") {
			names = append(names, rest.name(database))
		}
	}
	return names
}
