package mysql

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

var (
	// textOrComment matches the parts of a statement that name nothing, and the quoted names that may look like them.
	textOrComment = regexp.MustCompile("`[^`]*`" + `|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?:--\s|#).*|/\*[^!](?s:.*?)\*/`)
	// nameOrSign matches a name with the one before it, or else a sign that gives a statement its structure.
	nameOrSign = regexp.MustCompile(`(?:` + namePattern + `\s*\.\s*)?` + namePattern + `|[(),;]`)
	// withName matches a name that WITH defines.
	withName = regexp.MustCompile(`(?i)` + namePattern + `\s*(?:\([^()]*\))?\s*\bas\s*\(`)
)

// withoutText returns SQL less its strings and comments.
func withoutText(sql string) string {
	return textOrComment.ReplaceAllStringFunc(sql, func(match string) string {
		if match[0] == '`' {
			return match
		}
		return " "
	})
}

func unquote(name string) string {
	if !strings.HasPrefix(name, "`") {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
}

// references are the names by which some SQL uses other things.
type references struct {
	// relations are the tables and views that its SELECTs read.
	relations []protocol.StreamID
	// calls may be routines. quotedCalls are those in backquotes, which is how a view's definition spells a stored function and no other.
	calls, quotedCalls []protocol.StreamID
}

// A clause is the part of a statement that a word is in.
type clause int

const (
	// outsideSelect is also between the parentheses of a call, where FROM means something else.
	outsideSelect clause = iota
	selectList
	beforeRelation
	afterRelation
	afterFrom
)

// after returns the clause that follows a keyword or a sign. previous is the one before it.
func (c clause) after(word, previous string) clause {
	switch word {
	case "select":
		return selectList
	case ";":
		return outsideSelect
	case "from":
		if c == selectList {
			return beforeRelation
		}
	case "join", "straight_join":
		if c >= afterRelation && previous != "for" { // FOR JOIN is in an index hint
			return beforeRelation
		}
	case ",":
		if c == afterRelation {
			return beforeRelation
		}
	case "where", "group", "having", "window", "order", "limit", "into", "union", "except", "intersect":
		if c == afterRelation {
			return afterFrom
		}
	case "with", "values", "dual":
		if c == beforeRelation {
			return afterFrom
		}
	}
	return c
}

// referencesIn takes a name with no database before it to be in database.
func referencesIn(sql, database string) (found references) {
	sql = withoutText(sql)
	var defined []string
	for _, match := range withName.FindAllStringSubmatch(sql, -1) {
		defined = append(defined, unquote(match[1]))
	}
	clauses := []clause{outsideSelect} // one for each open parenthesis
	previous := ""
	for _, at := range nameOrSign.FindAllStringSubmatchIndex(sql, -1) {
		word, rest := strings.ToLower(sql[at[0]:at[1]]), sql[at[1]:]
		present := &clauses[len(clauses)-1]
		next := present.after(word, previous)
		switch {
		case word == "(" && *present == beforeRelation:
			*present = afterRelation
			clauses = append(clauses, beforeRelation)
		case word == "(":
			clauses = append(clauses, outsideSelect)
		case word == ")":
			clauses = clauses[:max(len(clauses)-1, 1)]
		case next != *present, at[4] < 0, word == "lateral":
			*present = next
		default:
			id := protocol.StreamID{Namespace: database, Name: unquote(sql[at[4]:at[5]])}
			isQualified := at[2] >= 0
			if isQualified {
				id.Namespace = unquote(sql[at[2]:at[3]])
			}
			isDefined := !isQualified && slices.Contains(defined, id.Name)
			isCalled := previous == "call" || strings.HasPrefix(strings.TrimSpace(rest), "(")
			if isCalled {
				found.calls = append(found.calls, id)
			}
			if strings.HasSuffix(word, "`") && strings.HasPrefix(rest, "(") && !isDefined {
				found.quotedCalls = append(found.quotedCalls, id)
			}
			if *present == beforeRelation && !isCalled && !isDefined {
				found.relations = append(found.relations, id)
			}
			if *present == beforeRelation {
				*present = afterRelation
			}
		}
		previous = word
	}
	return found
}
