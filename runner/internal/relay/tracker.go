package relay

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
)

// maxPendingBytes bounds the states that await an echo. Past it the oldest are
// forgotten, which is safe: the echo of a later one covers their records too.
const maxPendingBytes = 8 << 20

// pendingOverhead is about what a pending state takes beside its content.
const pendingOverhead = 256

// A tracker matches the destination's echoes to the states that were forwarded.
type tracker struct {
	saver StateSaver

	mu     sync.Mutex
	queues map[protocol.StreamID][]*pending // by destination name; shared states under the zero one
	bytes  int
	lastID int64
	// shared is the [pending.number] of the last shared state that was confirmed.
	shared int64
	aside  map[protocol.StreamID]*protocol.State // of streams outside the catalog
}

// A pending state awaits its echo.
type pending struct {
	// state is what to save; nil for one that the runner made up.
	state *protocol.State
	// records were forwarded since the previous state, and covers says up to where.
	records int64
	covers  []position
	// number counts the source's shared states up to this one. It is 0 for any other state.
	number int64
	// forgotten counts the records of earlier states that are no longer kept.
	forgotten int64

	id json.Number
	// digest is worked out only for an echo that has no id, since that takes many times a state's size.
	digest func() [sha256.Size]byte
	size   int
}

// A position is a place in a stream: the number of records forwarded before it.
type position struct {
	stream *stream
	upTo   int64
}

// A receipt is what the destination has confirmed of a stream.
type receipt struct {
	committed  int64
	completion completion
	// total is the number of records that had been forwarded when COMPLETE was.
	total int64
}

// completion is how far the destination has come with a stream's COMPLETE. It only ever goes to the next.
type completion int

const (
	completeNotSent completion = iota
	completeSent
	completeConfirmed
)

func newTracker(saver StateSaver) *tracker {
	return &tracker{saver: saver, queues: map[protocol.StreamID][]*pending{}, aside: map[protocol.StreamID]*protocol.State{}}
}

// contentOf returns a state's queue, and the parts that the source wrote.
func contentOf(s *protocol.State) (queue protocol.StreamID, blobs []json.RawMessage) {
	switch {
	case s.Kind() == protocol.StateStream && s.Stream != nil:
		return s.Stream.Descriptor.ID(), []json.RawMessage{s.Stream.State}
	case s.Kind() == protocol.StateGlobal && s.Global != nil:
		blobs = append(blobs, s.Global.Shared)
		for _, stream := range s.Global.Streams {
			blobs = append(blobs, stream.State)
		}
		return queue, blobs
	}
	return queue, []json.RawMessage{s.Data}
}

// lazyDigest returns the digest of a state's content. A destination may re-serialise
// a state, so the digest ignores key order, null fields and the spelling of numbers.
func lazyDigest(blobs []json.RawMessage) func() [sha256.Size]byte {
	return sync.OnceValue(func() [sha256.Size]byte {
		values := make([]any, len(blobs))
		for i, blob := range blobs {
			_ = json.Unmarshal(blob, &values[i]) // an absent blob is null
		}
		canonical, _ := json.Marshal(withoutNulls(values)) // it was decoded from JSON
		return sha256.Sum256(canonical)
	})
}

func withoutNulls(v any) any {
	switch v := v.(type) {
	case map[string]any:
		maps.DeleteFunc(v, func(_ string, child any) bool { return withoutNulls(child) == nil })
	case []any:
		for _, child := range v {
			withoutNulls(child)
		}
	}
	return v
}

// expect gives the state an id, and notes that it is about to be forwarded.
func (t *tracker) expect(out *protocol.State, p *pending) {
	key, blobs := contentOf(out)
	p.digest = lazyDigest(blobs)
	p.size = pendingOverhead
	for _, blob := range blobs {
		p.size += len(blob)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastID++
	p.id = json.Number(strconv.FormatInt(t.lastID, 10))
	out.ID = p.id
	queue := append(t.queues[key], p)
	t.bytes += p.size
	for t.bytes > maxPendingBytes && len(queue) > 1 {
		oldest, next := queue[0], queue[1]
		next.forgotten += oldest.forgotten + oldest.records
		next.covers = mergePositions(oldest.covers, next.covers)
		t.bytes -= oldest.size
		queue = slices.Delete(queue, 0, 1)
	}
	t.queues[key] = queue
}

func mergePositions(earlier, later []position) []position {
	for _, at := range earlier {
		if !slices.ContainsFunc(later, func(other position) bool { return other.stream == at.stream }) {
			later = append(later, at)
		}
	}
	return later
}

// setAside keeps the state of a stream that the destination does not know. No
// echo can confirm it, so it is saved only if the whole run succeeds.
func (t *tracker) setAside(state *protocol.State) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.aside[state.Stream.Descriptor.ID()] = state
}

// confirm takes an echo, which also confirms the earlier states of its queue.
// One that matches no pending state, such as a repeat, confirms nothing.
func (t *tracker) confirm(echo *protocol.State) *protocol.Failure {
	key, blobs := contentOf(echo)
	digest := lazyDigest(blobs)
	t.mu.Lock()
	defer t.mu.Unlock()
	queue := t.queues[key]
	i := slices.IndexFunc(queue, func(p *pending) bool { return p.id == echo.ID || echo.ID == "" && p.digest() == digest() })
	if i < 0 {
		return nil
	}
	confirmed := queue[:i+1]
	if f := checkCount(echo, confirmed); f != nil {
		return f
	}
	for _, p := range confirmed {
		t.bytes -= p.size
		for _, at := range p.covers {
			if !at.stream.Staged {
				at.stream.commit(at.upTo)
			}
		}
	}
	if last := confirmed[i]; last.state != nil {
		t.saver.Confirm(last.state)
	}
	t.shared = max(t.shared, confirmed[i].number)
	clear(confirmed) // so that their states can be collected
	t.queues[key] = queue[i+1:]
	return nil
}

func (t *tracker) confirmedShared() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.shared
}

// checkCount compares the destination's count with the runner's. One that
// skipped some states may count since the last that it echoed, which is not known if that was forgotten.
func checkCount(echo *protocol.State, confirmed []*pending) *protocol.Failure {
	claimed, ok := echo.DestinationStats.Records()
	var total int64
	for _, p := range confirmed {
		total += p.forgotten + p.records
	}
	own := confirmed[len(confirmed)-1].records
	failure := &protocol.Failure{Kind: protocol.SystemError, Hint: "that state was not saved, so the next run sends these records again"}
	switch rejected := echo.DestinationStats.Rejected(); {
	case rejected > 0:
		failure.Kind, failure.Message = protocol.ConfigError, "rejected "+plural.Count(rejected, "record")
	case ok && claimed != own && claimed != total && confirmed[0].forgotten == 0:
		failure.Message = fmt.Sprintf("confirmed %s where it was sent %d", plural.Count(claimed, "record"), own)
	default:
		return nil
	}
	return failure
}

func (s *stream) commit(upTo int64) {
	if upTo > s.receipt.committed {
		s.Committed.Add(upTo - s.receipt.committed)
		s.receipt.committed = upTo
	}
}

// completing notes that the stream's COMPLETE is about to be sent.
func (t *tracker) completing(s *stream) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.receipt.completion = completeSent
	s.receipt.total = s.forwarded
}

// complete notes that the destination has committed the whole stream.
func (t *tracker) complete(s *stream) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.receipt.completion == completeSent {
		s.receipt.completion = completeConfirmed
		s.commit(s.receipt.total)
		t.saver.Complete(s.ID())
	}
}

func (at position) isUnconfirmed() bool {
	return at.stream.Mode.Incremental() && at.upTo > at.stream.receipt.committed
}

// finish is called once both connectors have succeeded.
func (t *tracker) finish(streams []*stream) *protocol.Failure {
	for _, queue := range t.queues {
		for _, p := range queue {
			if slices.ContainsFunc(p.covers, position.isUnconfirmed) {
				return &protocol.Failure{
					Kind: protocol.SystemError, Message: "ended without confirming all that it was sent",
					Hint: "the unconfirmed state was not saved, so the next run sends these records again",
				}
			}
		}
	}
	for _, s := range streams {
		t.complete(s)
	}
	for _, state := range t.aside {
		t.saver.Confirm(state)
	}
	return nil
}
