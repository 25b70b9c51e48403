package drift

import (
	"fmt"
	"strings"
	"sync"
	"text/tabwriter"
)

// examplesInGroup is how many failures of a group are shrunk. The others are listed as they are.
const examplesInGroup = 2

// A tally counts what was played.
type tally struct {
	sequences, runs, stopsFollowed, comparisons, failures int
}

func (t *tally) add(more tally) {
	t.sequences += more.sequences
	t.runs += more.runs
	t.stopsFollowed += more.stopsFollowed
	t.comparisons += more.comparisons
	t.failures += more.failures
}

// A group is the failures of one kind, from one source in one mode.
type group struct {
	// first is how many sequences had been played when the first one failed.
	first     int
	shrinking int
	examples  []outcome
	others    []outcome
}

// A report gathers outcomes. It is safe for concurrent use.
type report struct {
	mu      sync.Mutex
	total   tally
	bySetup map[string]*tally
	groups  map[string]*group
}

func newReport() *report {
	return &report{bySetup: map[string]*tally{}, groups: map[string]*group{}}
}

func groupName(o outcome) string {
	return fmt.Sprintf("%s, from %s in mode %s", o.failure.kind, o.source, o.failure.mode)
}

func (r *report) add(o outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.total.add(o.tally)
	line := o.source + "\t" + o.mode
	if r.bySetup[line] == nil {
		r.bySetup[line] = &tally{}
	}
	r.bySetup[line].add(o.tally)
	if o.failure == nil {
		return
	}
	name := groupName(o)
	if r.groups[name] == nil {
		r.groups[name] = &group{first: r.total.sequences}
	}
	r.groups[name].others = append(r.groups[name].others, o)
}

// wantsExample reports whether a failure is to be shrunk, and counts on it if so.
func (r *report) wantsExample(o outcome) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.groups[groupName(o)]
	g.shrinking++
	return g.shrinking <= examplesInGroup
}

func (r *report) addExample(original, shrunk outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.groups[groupName(original)]
	g.examples = append(g.examples, shrunk)
	g.others = where(g.others, func(o outcome) bool { return o.String() != original.String() })
}

func (r *report) progress() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return fmt.Sprintf("%d sequences played, %d failed", r.total.sequences, r.total.failures)
}

func (r *report) tallies() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	printLine := func(label string, t *tally) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\n", label, t.sequences, t.runs, t.stopsFollowed, t.comparisons, t.failures)
	}
	fmt.Fprintln(table, "SOURCE\tFIRST MODE\tSEQUENCES\tRUNS\tSTOPS FOLLOWED\tCOMPARISONS\tFAILURES")
	for _, label := range sortedKeys(r.bySetup) {
		printLine(label, r.bySetup[label])
	}
	printLine("all\t", &r.total)
	_ = table.Flush() // a Builder cannot fail
	return text.String()
}

func (r *report) findings() []string {
	var findings []string
	for _, name := range sortedKeys(r.groups) {
		g := r.groups[name]
		text := fmt.Sprintf("%s: %d failed, the first after %d sequences\n", name, len(g.examples)+len(g.others), g.first)
		for _, example := range g.examples {
			text += example.describe()
		}
		for _, other := range g.others {
			text += "\nnot shrunk: " + replayCommand(other.sequence)
		}
		findings = append(findings, text)
	}
	return findings
}

func replayCommand(s sequence) string { return fmt.Sprintf("make drift REPLAY='%s'", s) }

// describe tells what was done, step by step, and what was wrong.
func (o outcome) describe() string {
	text := "\n" + replayCommand(o.sequence) + "\n" + strings.Join(o.transcript, "\n") + "\n"
	if o.failure != nil {
		text += fmt.Sprintf("FAILED: %s: %s\n", o.failure.kind, o.failure.detail)
	}
	return text
}
