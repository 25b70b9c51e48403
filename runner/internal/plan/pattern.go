package plan

import (
	"regexp"
	"strings"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// A Pattern matches streams. "name" matches in any namespace, and
// "namespace.name" in one. * stands for any text and ? for one character; a
// backslash makes the next character literal, as for a dot inside a name.
type Pattern struct {
	namespace *regexp.Regexp // nil if none was given
	name      *regexp.Regexp
	whole     *regexp.Regexp // for a stream without a namespace, whose name may hold a dot
	literal   string         // the name, if it has no wildcard
	exact     bool
	literals  int
}

// ParsePattern reads a pattern. Any text is one.
func ParsePattern(text string) *Pattern {
	p := &Pattern{exact: true}
	var whole, part, literal strings.Builder
	compile := func(b *strings.Builder) *regexp.Regexp { return regexp.MustCompile("(?s)^" + b.String() + "$") }
	escaped := false
	for _, r := range text {
		piece := regexp.QuoteMeta(string(r))
		switch {
		case !escaped && r == '\\':
			escaped = true
			continue
		case !escaped && r == '.' && p.namespace == nil:
			p.namespace = compile(&part)
			part.Reset()
			whole.WriteString(piece)
			literal.WriteRune(r)
			continue
		case !escaped && r == '*':
			piece, p.exact = ".*", false
		case !escaped && r == '?':
			piece, p.exact = ".", false
		default:
			p.literals++
		}
		escaped = false
		part.WriteString(piece)
		whole.WriteString(piece)
		literal.WriteRune(r)
	}
	p.name, p.whole, p.literal = compile(&part), compile(&whole), literal.String()
	return p
}

// Match reports whether the pattern matches the stream.
func (p *Pattern) Match(id protocol.StreamID) bool {
	switch {
	case p.exact && !strings.HasSuffix(p.literal, id.Name): // the common case, kept cheap for thousands of rules
		return false
	case p.namespace == nil:
		return p.name.MatchString(id.Name)
	case id.Namespace == "" && p.whole.MatchString(id.Name):
		return true
	}
	return p.namespace.MatchString(id.Namespace) && p.name.MatchString(id.Name)
}

// exactness orders patterns: an exact name is above any wildcard, and then the
// one with more literal characters is above.
func (p *Pattern) exactness() int {
	if p.exact {
		return p.literals + 1<<20
	}
	return p.literals
}

// NoMatch returns the error for a pattern that matches none of the streams.
func NoMatch(pattern string, streams []protocol.StreamID) *protocol.Failure {
	var names []string
	for _, id := range streams {
		if strings.Contains(pattern, ".") {
			names = append(names, id.Pattern())
		} else {
			names = append(names, protocol.StreamID{Name: id.Name}.Pattern())
		}
	}
	return protocol.Configf("no stream matches %q%s", pattern, suggest.DidYouMean(pattern, names)).
		WithHint("the streams are: %s", suggest.List(names))
}
