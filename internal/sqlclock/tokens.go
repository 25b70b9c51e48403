package sqlclock

import (
	"regexp"
	"slices"
	"strings"
)

// A token is a word, a sign, a string or a quoted name, in lower case.
type token struct {
	// text is empty quotes for a quoted name, and for a string unless that stands for the clock.
	text string
	// name is set for a word and for a quoted name.
	name string
}

type tokens []token

const (
	emptyQuotes = "''"
	// otherTokens matches all but strings in single quotes.
	otherTokens = `--.*|/\*(?s:.*?)\*/|"(?:[^"]|"")*"|` + "`[^`]*`" + `|[\pL_][\pL\pN_$]*|\d[\w.]*|::|->>?|[<>!]=|<>|\S`
)

var (
	standardToken = regexp.MustCompile(`'(?:[^']|'')*'|` + otherTokens)
	escapedToken  = regexp.MustCompile(`'(?:[^'\\]|''|\\.)*'|` + otherTokens)
	startsWord    = regexp.MustCompile(`^[\pL_]`)
	clockStrings  = []string{"'now'", "'today'", "'yesterday'", "'tomorrow'"}
)

// scan leaves out comments.
func scan(sql string) (list tokens) {
	sql = strings.ToLower(sql)
	texts := standardToken.FindAllString(sql, -1)
	if strings.Contains(sql, `\'`) {
		escaped := escapedToken.FindAllString(sql, -1)
		if !slices.Contains(escaped, "'") { // no string is left open
			texts = escaped
		}
	}
	for _, text := range texts {
		switch {
		case strings.HasPrefix(text, "--"), strings.HasPrefix(text, "/*"):
		case text[0] == '\'' && !slices.Contains(clockStrings, text):
			list = append(list, token{text: emptyQuotes})
		case text[0] == '"', text[0] == '`':
			list = append(list, token{text: emptyQuotes, name: strings.Trim(text, text[:1])})
		case startsWord.MatchString(text):
			list = append(list, token{text: text, name: text})
		default:
			list = append(list, token{text: text})
		}
	}
	for i := range list {
		if list.at(i) == "age" && list.at(i+1) == "(" && list[i+2:list.closing(i+1)].hasComma() {
			list[i].text = "timediff" // only with one argument does it read the clock
		}
	}
	return list
}

// at returns a token's text, or "" outside the list.
func (l tokens) at(i int) string {
	if i < 0 || i >= len(l) {
		return ""
	}
	return l[i].text
}

// closing returns the place of the parenthesis that closes the one at open, or else the end.
func (l tokens) closing(open int) int {
	depth := 0
	for i := open; i < len(l); i++ {
		switch l[i].text {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth == 0 {
			return i
		}
	}
	return len(l)
}

// until returns the place of the first of those texts outside parentheses, or else the end.
func (l tokens) until(texts ...string) int {
	for i := 0; i < len(l); i++ {
		if slices.Contains(texts, l[i].text) && (l[i].text != "from" || l.at(i-1) != "distinct") {
			return i
		}
		if l[i].text == "(" {
			i = l.closing(i)
		}
	}
	return len(l)
}

func (l tokens) hasComma() bool { return l.until(",") < len(l) }

func (l tokens) mentions(names []string) bool {
	return slices.ContainsFunc(l, func(t token) bool { return t.name != "" && slices.Contains(names, t.name) })
}

// String puts a space between each two tokens.
func (l tokens) String() string {
	var b strings.Builder
	for _, t := range l {
		b.WriteString(t.text)
		b.WriteByte(' ')
	}
	return b.String()
}
