package drift

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// mostShrinkPlays bounds the time that one failure takes.
const mostShrinkPlays = 60

// shrink returns the simplest sequence that it finds to fail in the same way.
func shrink(failed outcome, play func(sequence) outcome) outcome {
	s := &shrinker{best: failed, play: play}
	for size := len(failed.steps) / 3; size > 1; size /= 2 {
		s.removeSteps(size)
	}
	s.removeSteps(1)
	s.simplifySetup()
	s.removeSteps(1)
	return s.best
}

type shrinker struct {
	best  outcome
	play  func(sequence) outcome
	plays int
}

// try keeps a sequence if it fails as the best one does.
func (s *shrinker) try(candidate sequence) {
	if s.plays == mostShrinkPlays {
		return
	}
	s.plays++
	result := s.play(candidate)
	if result.failure != nil && result.failure.kind == s.best.failure.kind {
		s.best = result
	}
}

// removeSteps tries to do without each stretch of that many steps. The last step is the one that failed, and stays.
func (s *shrinker) removeSteps(size int) {
	for end := len(s.best.steps) - 1; end > 0; end = min(end-size, len(s.best.steps)-1) {
		candidate := s.best.sequence
		candidate.steps = slices.Delete(slices.Clone(candidate.steps), max(0, end-size), end)
		s.try(candidate)
	}
}

func (s *shrinker) simplifySetup() {
	for _, name := range s.best.options {
		candidate := s.best.sequence
		candidate.options = slices.DeleteFunc(slices.Clone(candidate.options), func(o string) bool { return o == name })
		s.try(candidate)
	}
	if s.best.dest != "sqlite" && !s.best.has("chain") {
		candidate := s.best.sequence
		candidate.dest = "sqlite"
		s.try(candidate)
	}
}

func TestAFailureShrinksToTheStepsThatCauseIt(t *testing.T) {
	failsAtRunAfterTruncate := func(s sequence) outcome {
		truncated := false
		for i, step := range s.steps {
			truncated = truncated || step.event == "truncate"
			if truncated && step.event == "run" && s.has("serial") {
				s.steps = s.steps[:i+1]
				return outcome{sequence: s, failure: &failure{kind: missingRow}}
			}
		}
		return outcome{sequence: s}
	}
	long, err := parseSequence("mysql,csv,append,serial,narrow run insert update run delete truncate insert add-column refresh insert run insert run")
	require.NoError(t, err)
	short := shrink(failsAtRunAfterTruncate(long), failsAtRunAfterTruncate)
	require.Equal(t, "mysql,sqlite,append,serial truncate run", short.String())
}
