package sdk

import (
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// A streamPhase is how far a stream has come in a load.
type streamPhase string

const (
	// phaseOpen: it takes records.
	phaseOpen streamPhase = "open"
	// phaseEnded: its COMPLETE has arrived, and its last commit has yet to be made.
	phaseEnded streamPhase = "ended"
	// phaseConfirmed: it is committed whole, and its COMPLETE has been echoed.
	phaseConfirmed streamPhase = "confirmed"
	// phaseFailed: its uncommitted records were dropped, and no later state covers them.
	phaseFailed streamPhase = "failed"
	// phaseFailedWithGap: a later shared state may cover records that were dropped, so none can be confirmed.
	phaseFailedWithGap streamPhase = "failed with a gap"
)

// nextPhases has all transitions. A stream that has ended can still lose its records to another's failure.
var nextPhases = map[streamPhase][]streamPhase{
	phaseOpen:  {phaseEnded, phaseFailed, phaseFailedWithGap},
	phaseEnded: {phaseConfirmed, phaseFailedWithGap},
}

// A progress is one stream of a load, as the [committer] follows it.
type progress struct {
	*Target
	stateQueue
	phase                streamPhase
	commits              int // in this load
	uncommitted, flagged int64
}

func (p *progress) moveTo(next streamPhase) {
	if !slices.Contains(nextPhases[p.phase], next) {
		panic(fmt.Sprintf("stream %q cannot go from %q to %q", p.ID, p.phase, next))
	}
	p.phase = next
}

func (p *progress) hasFailed() bool { return p.phase == phaseFailed || p.phase == phaseFailedWithGap }

// needsCommit is true also of a stream that has had none, since its first commit makes its table.
func (p *progress) needsCommit() bool { return p.uncommitted > 0 || p.commits == 0 }

// awaitsReload reports whether the stream is being reloaded, and its old data is still the visible one.
func (p *progress) awaitsReload() bool { return p.reloads() && p.phase != phaseConfirmed }

const (
	// maxUnechoedBytes bounds the states of one queue that wait for a commit.
	maxUnechoedBytes = 256 << 10
	// stateOverhead is about what a state takes beside its content.
	stateOverhead = 256
)

// A stateQueue tracks the states of one stream, or the shared ones.
type stateQueue struct {
	// checkpoint is the destination's, or nil if none is to be kept.
	checkpoint *protocol.DestinationCheckpoint
	latest     *protocol.State
	uncounted  int64 // records since the latest state

	unechoed      []*protocol.State
	unechoedBytes int
}

// receive queues a state. Past the bound it drops the oldest, since the echo of a later
// state stands for the earlier ones. The one that follows takes over its count of records.
func (q *stateQueue) receive(s *protocol.State) {
	s.DestinationStats = protocol.Stats(q.uncounted)
	q.uncounted = 0
	q.latest = s.Body()
	q.unechoed = append(q.unechoed, s)
	q.unechoedBytes += stateSize(s)
	for q.unechoedBytes > maxUnechoedBytes && len(q.unechoed) > 1 {
		oldest, next := q.unechoed[0], q.unechoed[1]
		dropped, _ := oldest.DestinationStats.Records()
		own, _ := next.DestinationStats.Records()
		next.DestinationStats = protocol.Stats(dropped + own)
		q.unechoedBytes -= stateSize(oldest)
		q.unechoed[0] = nil // so that it can be collected
		q.unechoed = q.unechoed[1:]
	}
}

func stateSize(s *protocol.State) int {
	size := stateOverhead + len(s.Data)
	if s.Stream != nil {
		size += len(s.Stream.State)
	}
	if s.Global != nil {
		size += len(s.Global.Shared)
		for _, stream := range s.Global.Streams {
			size += stateOverhead + len(stream.State)
		}
	}
	return size
}

// takeUnechoed empties the queue, and returns what it held.
func (q *stateQueue) takeUnechoed() []*protocol.State {
	states := q.unechoed
	q.unechoed, q.unechoedBytes = nil, 0
	return states
}

// addTo puts the next write of the checkpoint into commit, if one is to be kept.
func (q *stateQueue) addTo(commit *Commit, id protocol.StreamID, complete bool) error {
	if q.checkpoint == nil {
		return nil
	}
	body, err := protocol.Marshal(protocol.CheckpointBody{
		Version: protocol.CheckpointVersion, LoadRecord: q.checkpoint.LoadRecord, State: q.latest, Complete: complete,
	})
	q.checkpoint.Seq++
	commit.Checkpoints = append(commit.Checkpoints, protocol.Checkpoint{Stream: id, Seq: q.checkpoint.Seq, Body: body})
	return err
}
