package relay

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A lastSaved keeps the last state that was confirmed.
type lastSaved struct {
	StateSaver
	state *protocol.State
}

func (s *lastSaved) Confirm(state *protocol.State) { s.state = state }

func (*lastSaved) Complete(protocol.StreamID) {}

func appendedStream() *stream {
	return &stream{Stream: Stream{Stream: &plan.Stream{Source: protocol.Stream{Name: "t"}, Mode: plan.Append}, Counters: &Counters{}}}
}

// forward has the tracker expect a state after some more records, and returns the echo that would confirm it.
func forward(t *tracker, s *stream, records int64, padding int) *protocol.State {
	s.forwarded += records
	state := protocol.NewStreamState(s.ID(), json.RawMessage(fmt.Sprintf(`{"at":%d,"pad":%q}`, s.forwarded, strings.Repeat("x", padding))))
	echo := *state
	t.expect(&echo, &pending{state: state, records: records, covers: []position{{s, s.forwarded}}})
	echo.DestinationStats = protocol.Stats(records)
	return &echo
}

func TestOnlyWhatIsEchoedCountsAndNothingGoesBack(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		saver, s := &lastSaved{}, appendedStream()
		tracker := newTracker(saver)
		var echoes []*protocol.State
		var upTo []int64
		for _, records := range rapid.SliceOfN(rapid.Int64Range(1, 5), 1, 8).Draw(t, "records") {
			echoes = append(echoes, forward(tracker, s, records, 0))
			upTo = append(upTo, s.forwarded)
		}
		latest := -1
		for _, i := range rapid.SliceOf(rapid.IntRange(0, len(echoes)-1)).Draw(t, "echoed") {
			echo := *echoes[i]
			if rapid.Bool().Draw(t, "drops its id") {
				echo.ID = ""
			}
			require.Nil(t, tracker.confirm(&echo))
			latest = max(latest, i)
			require.Equal(t, upTo[latest], s.Committed.Load())
			require.Equal(t, echoes[latest].Stream, saver.state.Stream)
		}
		allConfirmed := latest == len(echoes)-1
		require.Equal(t, allConfirmed, tracker.finish([]*stream{s}) == nil)
	})
}

func TestAWrongCountConfirmsNothing(t *testing.T) {
	saver, s := &lastSaved{}, appendedStream()
	tracker := newTracker(saver)
	echo := forward(tracker, s, 3, 0)
	echo.DestinationStats = protocol.Stats(2)
	assert.ErrorContains(t, tracker.confirm(echo), "confirmed 2 records where it was sent 3")
	assert.Nil(t, saver.state)
}

func TestStatesThatAwaitAnEchoTakeBoundedRoom(t *testing.T) {
	saver, s := &lastSaved{}, appendedStream()
	tracker := newTracker(saver)
	var last *protocol.State
	for range 20 {
		last = forward(tracker, s, 1, maxPendingBytes/8)
		require.LessOrEqual(t, tracker.bytes, maxPendingBytes)
	}
	require.Nil(t, tracker.confirm(last))
	assert.EqualValues(t, 20, s.Committed.Load())
	assert.Zero(t, tracker.bytes)
}

func TestNoStreamLeavesItsEnd(t *testing.T) {
	for _, end := range []phase{saidIncomplete, ended} {
		for e := onData; e <= onEndSent; e++ {
			s := &stream{phase: end}
			s.advance(e)
			assert.Equal(t, end, s.phase)
		}
	}
}
