package drift

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A sequence is a setup and what then happens. Its text is all that a replay needs:
//
//	mysql,sqlite,upsert,narrow run add-column:7 run
type sequence struct {
	setup
	steps []step
}

// A step is an event, with the seed of the choices that it makes.
type step struct {
	event string
	seed  uint64
}

// An event is something that can happen. If the moment does not suit it, it does nothing.
type event struct {
	name string
	// weight is how often it is drawn, against the others of its list.
	weight int
	fits   condition
	happen func(*world)
}

var (
	// changes are drawn between two commands.
	changes = slices.Concat(writeEvents, columnEvents, tableEvents, postgresEvents, binlogEvents, folderEvents, destinationEvents, editEvents)
	// preparations names, for an event, the one that must come some time before it.
	preparations = map[string]string{
		"commit":              "begin",
		"roll-back":           "begin",
		"restore-source":      "back-up-source",
		"restore-server":      "back-up-server",
		"restore-destination": "back-up-destination",
		"attach-partition":    "fill-partition",
		"return-file":         "take-file-away",
	}
)

func eventNamed(name string) (event, bool) {
	events := slices.Concat(changes, commandEvents)
	i := slices.IndexFunc(events, func(e event) bool { return e.name == name })
	if i < 0 {
		return event{}, false
	}
	return events[i], true
}

// drawSequences returns the first sequences of a seed that match the given words.
func drawSequences(seed uint64, count int, words string) []sequence {
	const mostTriesForEach = 1000
	var sequences []sequence
	for i := 0; len(sequences) < count && i < count*mostTriesForEach; i++ {
		s := drawSequence(rand.New(rand.NewPCG(seed, uint64(i))))
		if s.matches(words) {
			sequences = append(sequences, s)
		}
	}
	return sequences
}

// matches reports whether the sequence has each of the words, and none of those that start with a minus.
func (s sequence) matches(words string) bool {
	has := strings.FieldsFunc(s.String(), func(r rune) bool { return strings.ContainsRune(" ,:", r) })
	for word := range strings.FieldsSeq(words) {
		name, isUnwanted := strings.CutPrefix(word, "-")
		if slices.Contains(has, name) == isUnwanted {
			return false
		}
	}
	return true
}

// drawSequence returns a first run, and then some rounds of changes that each end in a command.
func drawSequence(random *rand.Rand) sequence {
	const rounds, mostChangesInRound = 4, 5
	s := sequence{setup: drawSetup(random)}
	newStep := func(event string) step { return step{event, random.Uint64N(100)} }
	s.steps = []step{newStep("run")}
	for range rounds {
		for range 1 + random.IntN(mostChangesInRound) {
			name := drawEvent(random, changes, s.setup)
			if preparation := preparations[name]; preparation != "" {
				s.steps = slices.Insert(s.steps, random.IntN(len(s.steps)), newStep(preparation))
			}
			s.steps = append(s.steps, newStep(name))
		}
		s.steps = append(s.steps, newStep(drawEvent(random, commandEvents, s.setup)))
	}
	return s
}

func drawEvent(random *rand.Rand, events []event, s setup) string {
	var names []string
	for _, e := range events {
		if e.fits(s) {
			names = append(names, slices.Repeat([]string{e.name}, e.weight)...)
		}
	}
	return oneOf(random, names)
}

func (s sequence) String() string {
	words := []string{strings.Join(append([]string{s.source, s.dest, s.mode}, s.options...), ",")}
	for _, step := range s.steps {
		words = append(words, step.String())
	}
	return strings.Join(words, " ")
}

func (s step) String() string {
	if s.seed == 0 {
		return s.event
	}
	return fmt.Sprintf("%s:%d", s.event, s.seed)
}

func parseSequences(text string) ([]sequence, error) {
	var sequences []sequence
	for part := range strings.SplitSeq(text, ";") {
		s, err := parseSequence(part)
		if err != nil {
			return nil, err
		}
		sequences = append(sequences, s)
	}
	return sequences, nil
}

func parseSequence(text string) (sequence, error) {
	first, rest, _ := strings.Cut(strings.TrimSpace(text), " ")
	names := strings.Split(first, ",")
	if len(names) < 3 || sources[names[0]] == nil || destinations[names[1]] == nil || !slices.Contains(modes, names[2]) {
		return sequence{}, fmt.Errorf("%q does not start with a source, a destination and a mode", first)
	}
	s := sequence{setup: setup{source: names[0], dest: names[1], mode: names[2]}}
	for _, name := range names[3:] {
		if !slices.ContainsFunc(options, func(o option) bool { return o.name == name }) {
			return sequence{}, fmt.Errorf("there is no option %q", name)
		}
		s.options = append(s.options, name)
	}
	for word := range strings.FieldsSeq(rest) {
		name, number, _ := strings.Cut(word, ":")
		seed, err := strconv.ParseUint(cmp.Or(number, "0"), 10, 64)
		_, isKnown := eventNamed(name)
		if err != nil || !isKnown {
			return sequence{}, fmt.Errorf("%q is not a step", word)
		}
		s.steps = append(s.steps, step{name, seed})
	}
	return s, nil
}

func oneOf[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func TestASequenceIsReplayedFromItsText(t *testing.T) {
	for _, s := range drawSequences(1, 200, "") {
		parsed, err := parseSequence(s.String())
		require.NoError(t, err)
		require.Equal(t, s, parsed)
	}
}
