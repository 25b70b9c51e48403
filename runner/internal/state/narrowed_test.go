package state_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
)

func TestARunOfSomeStreamsNeitherDropsNorReloadsTheOthers(t *testing.T) {
	w := newWorld(t, plan.Upsert)
	w.run(state.Choices{})
	d := w.run(state.Choices{Streams: []string{"a"}, Refresh: []string{state.All}})
	assert.Len(t, d.Loads, 1)
	assert.Empty(t, d.Dropped)
	for _, load := range w.run(state.Choices{}).Loads {
		assert.Equal(t, state.Resume, load.Read)
	}

	_, text := w.outcome(state.Choices{Streams: []string{"a"}, Refresh: []string{"b"}})
	assert.Contains(t, text, "--stream leaves it out")
	w.from = "another source"
	_, text = w.outcome(state.Choices{Streams: []string{"a"}, Refresh: []string{state.All}})
	assert.Contains(t, text, "is now another source", "the others would keep the rows of the first")
}

func TestAThirdPartysLogIsNotMovedPastAStreamThatIsLeftOut(t *testing.T) {
	w := newWorld(t, plan.Upsert)
	w.movesLog = true
	w.run(state.Choices{})
	outcome, text := w.outcome(state.Choices{Streams: []string{"a"}})
	assert.Equal(t, "refused", outcome)
	assert.Contains(t, text, "the changes of b would be lost")
}
