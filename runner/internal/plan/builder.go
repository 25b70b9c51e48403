package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// A builder works out one stream.
type builder struct {
	*Stream
	ends     Ends
	rules    []*rule
	problems *protocol.Problems
	known    Known
	// names are those of its top-level fields, and discovered those of them that the schema has.
	names, discovered []string
	types             map[string]protocol.Type
}

func (b *builder) build() {
	for _, r := range b.rules {
		b.Where, b.SQL = cmp.Or(r.Where, b.Where), cmp.Or(r.SQL, b.SQL)
		b.Names = cmp.Or(r.Names, b.Names)
		if r.Flatten != nil {
			b.Flatten = *r.Flatten
		}
	}
	b.gatherFields()
	b.chooseDest()
	b.chooseMode()
	b.addKeyFields()
	b.keepKeyTexts()
	b.chooseColumns()
	b.watchKeySpellings()
	b.chooseComparison()
	b.types = nil // a plan of thousands of streams keeps their builders
}

// DestNames returns what the streams would be called in the destination, if they were selected and no two names clashed.
func (s *Selection) DestNames(ids []protocol.StreamID) []protocol.StreamID {
	rules, _ := compile(s)
	var names []protocol.StreamID
	for _, id := range ids {
		b := &builder{Stream: &Stream{Source: protocol.Stream{Name: id.Name, Namespace: id.Namespace}}, problems: &protocol.Problems{}}
		b.rules, _ = match(rules, id, true)
		for _, r := range b.rules {
			b.Names = cmp.Or(r.Names, b.Names)
		}
		b.chooseDest()
		names = append(names, b.Dest)
	}
	return names
}

func (b *builder) chooseDest() {
	styled := protocol.StreamID{Name: b.Names.apply(b.Source.Name), Namespace: b.Names.apply(b.Source.Namespace)}
	b.Dest, b.unstyledDest = styled, b.ID()
	for _, r := range b.rules {
		if r.As != "" {
			b.checkTemplate(r, r.As)
			b.Dest.Name, b.unstyledDest.Name = expand(r.As, styled), expand(r.As, b.ID())
		}
		if r.Namespace != nil {
			b.checkTemplate(r, *r.Namespace)
			b.Dest.Namespace, b.unstyledDest.Namespace = expand(*r.Namespace, styled), expand(*r.Namespace, b.ID())
			b.ChosenNamespace = true
		}
	}
	if b.Dest.Name == "" {
		b.fail(nil, protocol.Configf("its name in the destination would be empty"))
	}
}

// fail adds a problem with the stream, at the place of r or of its most exact rule.
func (b *builder) fail(r *rule, f *protocol.Failure) {
	f.Message = fmt.Sprintf("stream %s: %s", b.ID(), f.Message)
	b.problems.Add(cmp.Or(r, b.rules[len(b.rules)-1]).Origin, f)
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// CheckTemplate refuses a name template with an unknown placeholder.
func CheckTemplate(template string) *protocol.Failure {
	known := []string{"{stream}", "{namespace}"}
	for _, name := range placeholder.FindAllString(template, -1) {
		if !slices.Contains(known, name) {
			return protocol.Configf("unknown placeholder %s%s", name, suggest.DidYouMean(name, known)).
				WithHint("a name may hold {stream} and {namespace}")
		}
	}
	return nil
}

func (b *builder) checkTemplate(r *rule, template string) {
	if f := CheckTemplate(template); f != nil {
		b.problems.Add(r.Origin, f)
	}
}

func expand(template string, id protocol.StreamID) string {
	if id.Namespace == "" { // no separator is left dangling
		template = strings.NewReplacer("{namespace}_", "", "{namespace}-", "", "_{namespace}", "").Replace(template)
	}
	return strings.NewReplacer("{stream}", id.Name, "{namespace}", id.Namespace).Replace(template)
}

// has reports whether the stream has a column that r names. A rule for one
// stream must be right about it; a wider rule must be right about some stream,
// and is never allowed to miss a column only by letter case.
func (b *builder) has(r *rule, name string) bool {
	found := slices.Contains(b.names, name)
	nearly := slices.ContainsFunc(b.names, func(n string) bool { return strings.EqualFold(n, name) })
	if !found && (r.exact() || nearly) {
		b.fail(r, b.noColumn(name, ""))
		return false
	}
	r.found[name] = r.found[name] || found
	if !r.found[name] && len(r.columns) < 1000 {
		r.columns = append(r.columns, b.names...)
	}
	return found
}

// noColumn reports a name that the stream lacks. Its hint starts with advice, unless the name shows a likelier mistake.
func (b *builder) noColumn(name, advice string) *protocol.Failure {
	for _, field := range b.names {
		styled := b.Names.apply(field)
		inside, isFlattened := strings.CutPrefix(name, styled+"_")
		switch {
		case styled == name:
			advice = fmt.Sprintf("name it as the source does, %q; ", field)
		case strings.HasPrefix(name, field+".") && !b.Flatten && mayBeObject(b.types[field]):
			advice = "a nested field is a column only with flatten: true; "
		case isFlattened && b.Flatten && mayBeObject(b.types[field]):
			advice = fmt.Sprintf("name a nested field by its path at the source, such as %q; ", field+"."+inside)
		}
	}
	columns := slices.Sorted(slices.Values(b.names))
	return noColumn("it has no column", name, columns).WithHint("%sthe columns are: %s", advice, suggest.List(columns))
}

func noColumn(message, name string, columns []string) *protocol.Failure {
	columns = slices.Compact(slices.Sorted(slices.Values(columns)))
	return protocol.Configf("%s %q%s", message, name, suggest.DidYouMean(name, columns)).
		WithHint("the columns are: %s", suggest.List(columns))
}
