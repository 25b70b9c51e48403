package relay

import (
	"slices"
	"sync/atomic"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// Counters are a stream's figures over all attempts. They may be read at any time.
type Counters struct {
	Read, Bytes, Committed, Flagged, Estimate atomic.Int64
	// RateLimitedUntil is in Unix milliseconds.
	RateLimitedUntil atomic.Int64
	// Started and SourceComplete say what the source has said or shown of the stream.
	Started, SourceComplete atomic.Bool
}

// A Stream is one stream of a relay.
type Stream struct {
	*plan.Stream
	// Staged says that its records count as committed only once it is complete.
	Staged bool
	// Replaces says that completing it removes the destination's earlier data.
	Replaces bool
	// Frozen, if set, is the hint with which a record that brings a new column or type stops the stream.
	Frozen string
	*Counters
}

// A stream is a [Stream] during the run. Only the source's goroutine writes to it, but for its receipt.
type stream struct {
	Stream
	reshaper *reshaper  // nil if its records pass as they are
	nullKey  [][]string // the paths of the key's fields to check, if all of them could be null

	phase      phase
	forwarded  int64
	states     int64
	sinceState counts
	// skippedRows says that the source has passed over rows, so nothing later of the stream is passed on.
	skippedRows bool

	receipt receipt // guarded by the tracker
}

// counts are the records since a state.
type counts struct {
	// seen also has earlier records that no state has counted yet.
	seen, forwarded int64
}

// A phase is how far the source has come with a stream.
type phase int

const (
	// unheard: the source has sent nothing for it.
	unheard phase = iota
	// sending: it has sent records or states, but no status.
	sending
	// started: it has sent STARTED or RUNNING, and so owes a last status.
	started
	// saidComplete: it has sent COMPLETE. A third-party source may still send more.
	saidComplete
	// saidIncomplete: it has sent INCOMPLETE.
	saidIncomplete
	// ended: the destination has been told of its end, so no record may follow.
	ended
)

// An event moves a stream to another phase.
type event int

const (
	onData event = iota
	onStarted
	onComplete
	onIncomplete
	onEndSent
)

// transitions gives the next phase. An event that is not listed changes nothing.
var transitions = map[phase]map[event]phase{
	unheard:        {onData: sending, onStarted: started, onComplete: saidComplete, onIncomplete: saidIncomplete, onEndSent: ended},
	sending:        {onStarted: started, onComplete: saidComplete, onIncomplete: saidIncomplete, onEndSent: ended},
	started:        {onComplete: saidComplete, onIncomplete: saidIncomplete, onEndSent: ended},
	saidComplete:   {onStarted: started, onIncomplete: saidIncomplete, onEndSent: ended},
	saidIncomplete: {},
	ended:          {},
}

func (s *stream) advance(e event) {
	if next, moves := transitions[s.phase][e]; moves {
		s.phase = next
	}
}

func eventOf(status protocol.Status) event {
	switch status {
	case protocol.StatusComplete:
		return onComplete
	case protocol.StatusIncomplete:
		return onIncomplete
	default:
		return onStarted
	}
}

func (relay *Relay) newStream(s Stream) *stream {
	live := &stream{Stream: s, nullKey: nullableKey(s.Stream, relay.Source.Connector())}
	if s.Reshaped() || s.Learns() || s.Dest != s.ID() {
		live.reshaper = newReshaper(s.Stream, relay.HashKey, relay.Warn)
	}
	return live
}

// nullableKey returns the key of an upserted stream, unless one of its columns is certain to have a value.
func nullableKey(s *plan.Stream, source *connector.Connector) [][]string {
	if !s.Mode.ByKey() {
		return nil
	}
	isCertain := func(c protocol.Column) bool {
		return c.NotNull && slices.ContainsFunc(s.Key, func(path []string) bool { return slices.Equal(path, []string{c.Name}) })
	}
	if source.Capabilities().TruthfulNotNull && slices.ContainsFunc(protocol.Columns(s.Source.JSONSchema), isCertain) {
		return nil
	}
	return s.Key
}
