package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// Ends are the specs of a sync's two connectors.
type Ends struct {
	Source, Dest *protocol.Spec
	// Gone holds streams that were synced before and that the source no longer
	// offers. A pattern that matches one of them is not a mistake.
	Gone []protocol.StreamID
	// HasRun says that the selection has loaded before. A column that a wide rule
	// names and no stream has is then gone from the source, and not a mistake.
	HasRun bool
	// DestMayMerge says that the destination may ignore namespaces, letter case and punctuation in the names of streams.
	DestMayMerge bool
	// AwaitsStreams says that a wildcard which matches nothing is no mistake.
	AwaitsStreams bool
	// Known is by the source's names for the streams.
	Known map[protocol.StreamID]Known
}

// CheckSupport refuses options that the source does not declare. It needs no catalog.
func (s *Selection) CheckSupport(source *protocol.Spec) error {
	var problems protocol.Problems
	for _, r := range append([]Rule{{Options: s.Defaults, Origin: s.Origin}}, s.Rules...) {
		for feature, value := range map[protocol.Feature]string{protocol.FeatureWhere: r.Where, protocol.FeatureSQL: r.SQL} {
			if value != "" && !source.Has(feature) {
				problems.Add(r.Origin, protocol.Configf("the source does not declare that it can apply %q", feature).
					WithHint("remove it, or filter in a view at the source"))
			}
		}
	}
	return problems.Err()
}

// A rule is a [Rule] at work.
type rule struct {
	Rule
	pattern *Pattern // nil for the defaults
	matched bool
	// found holds the columns that it names, and whether any stream had each.
	found   map[string]bool
	columns []string // of the streams that it applied to, for suggestions
}

// exact reports whether the rule names its stream, so that each column it names must exist there.
func (r *rule) exact() bool { return r.pattern != nil && r.pattern.exact }

// A Plan holds the selected streams in the catalog's order.
type Plan struct {
	Streams []*Stream
	// Problems says, for some of them, why they cannot be synced as they are set up.
	Problems map[protocol.StreamID]error
	// Warnings name the wildcards that match nothing yet.
	Warnings []string
}

// Build returns the selected streams in the catalog's order, or every problem at once.
func Build(selection *Selection, catalog *protocol.Catalog, ends Ends) ([]*Stream, error) {
	p, problems := build(selection, catalog, ends)
	return p.Streams, p.allProblems(problems)
}

// BuildEach is [Build], but fails only if the selection as a whole is wrong.
func BuildEach(selection *Selection, catalog *protocol.Catalog, ends Ends) (*Plan, error) {
	p, problems := build(selection, catalog, ends)
	if problems != nil {
		return nil, p.allProblems(problems)
	}
	return p, nil
}

func (p *Plan) allProblems(ofSelection error) error {
	var all protocol.Problems
	for _, s := range p.Streams {
		if err := p.Problems[s.ID()]; err != nil {
			all.Add("", err)
		}
	}
	if ofSelection != nil {
		all.Add("", ofSelection)
	}
	return all.Err()
}

// build returns the plan, and the problems that belong to no one stream.
func build(selection *Selection, catalog *protocol.Catalog, ends Ends) (*Plan, error) {
	rules, selective := compile(selection)
	p := &Plan{Problems: map[protocol.StreamID]error{}}
	var builders []*builder
	for _, source := range catalog.Streams {
		applied, enabled := match(rules, source.ID(), !selective)
		if !enabled {
			continue
		}
		b := &builder{Stream: &Stream{Source: source}, ends: ends, rules: applied, problems: &protocol.Problems{}}
		b.build()
		builders, p.Streams = append(builders, b), append(p.Streams, b.Stream)
	}
	nameTables(p.Streams, ends.Known)
	checkTablesDiffer(builders)
	for _, b := range builders {
		if err := b.problems.Err(); err != nil {
			p.Problems[b.ID()] = err
		}
	}
	noteRestrictions(p.Streams)
	for _, id := range ends.Gone {
		match(rules, id, false)
	}
	err := p.checkRules(rules, catalog, ends)
	if err == nil && len(p.Streams) == 0 && p.Warnings == nil {
		err = protocol.Configf("there is no stream to sync").WithHint("see what the source offers with `runner discover`")
	}
	return p, err
}

// checkRules refuses a pattern or a column's name that matched nothing, as a mistyped one would.
func (p *Plan) checkRules(rules []*rule, catalog *protocol.Catalog, ends Ends) error {
	var problems protocol.Problems
	for _, r := range rules {
		switch {
		case r.pattern == nil || r.matched:
		case ends.AwaitsStreams && r.mayWait(p.Streams):
			p.Warnings = append(p.Warnings, fmt.Sprintf("no stream matches %q yet", r.Pattern))
		case ends.AwaitsStreams && !r.exact():
			problems.Add(r.Origin, protocol.CodeColumnExposed.Refusef("no stream matches %q, and another stream would let out a column that it protects", r.Pattern).
				WithHint("correct the pattern, or protect the column in that stream too"))
		default:
			problems.Add(r.Origin, NoMatch(r.Pattern, catalog.IDs()))
		}
		for _, name := range slices.Sorted(maps.Keys(r.found)) {
			if !r.found[name] && !ends.HasRun {
				problems.Add(r.Origin, noColumn("no selected stream has a column", name, r.columns))
			}
		}
	}
	return problems.Err()
}

// IDs returns the source's names for the streams.
func IDs(streams []*Stream) []protocol.StreamID {
	ids := make([]protocol.StreamID, len(streams))
	for i, s := range streams {
		ids[i] = s.ID()
	}
	return ids
}

// Wanted returns those of the streams that would be synced if the source offered
// them: the ones that the user names, and the ones that only a wildcard or the default selects.
func (s *Selection) Wanted(ids []protocol.StreamID) (named, implied []protocol.StreamID) {
	if len(ids) == 0 {
		return nil, nil
	}
	rules, selective := compile(s)
	for _, id := range ids {
		if applied, enabled := match(rules, id, !selective); enabled && slices.ContainsFunc(applied, (*rule).exact) {
			named = append(named, id)
		} else if enabled {
			implied = append(implied, id)
		}
	}
	return named, implied
}

// compile returns the rules, least exact first, and whether any of them selects.
func compile(selection *Selection) (rules []*rule, selective bool) {
	for _, r := range selection.Rules {
		text := r.Pattern
		disabled := r.Enabled != nil && !*r.Enabled
		if r.SQL != "" {
			text = "." + protocol.StreamID{Name: text}.Pattern() // a custom stream has no namespace
		}
		rules = append(rules, &rule{Rule: r, pattern: ParsePattern(text), found: map[string]bool{}, matched: disabled && r.SQL != ""})
		selective = selective || !r.Adjusts && !disabled
	}
	slices.SortStableFunc(rules, func(a, b *rule) int { return cmp.Compare(a.pattern.exactness(), b.pattern.exactness()) })
	return append([]*rule{{Rule: Rule{Options: selection.Defaults, Origin: selection.Origin, Adjusts: true}, found: map[string]bool{}}}, rules...), selective
}

// match returns the rules that apply to a stream, and whether the most exact of them selects it.
func match(rules []*rule, id protocol.StreamID, enabled bool) ([]*rule, bool) {
	var applied []*rule
	for _, r := range rules {
		if r.pattern != nil && !r.pattern.Match(id) {
			continue
		}
		r.matched = true
		applied = append(applied, r)
		if !r.Adjusts {
			enabled = r.Enabled == nil || *r.Enabled
		}
	}
	return applied, enabled
}
