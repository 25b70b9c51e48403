// Package relay is the data path: it pipes one read into one write.
//
// Each line is checked once and forwarded as it is, and so is each frame of rows,
// unless the stream is renamed or reshaped. A state reaches the [StateSaver] only once the
// destination has echoed it, and a stream is called complete only when its source has said
// or shown so. Start at [Relay.Run], or at [Relay.RunSplit] for one split of a stream.
package relay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A StateSaver is told what is safe to keep. Only Admit, Extend and Learn are called at
// the same time as its other methods.
type StateSaver interface {
	// Admit refuses a kind of state that cannot follow the saved one.
	Admit(kind protocol.StateType) error
	// Extend returns a GLOBAL state with the saved state of each stream that it leaves out.
	Extend(state *protocol.State) *protocol.State
	// Learn takes a stream with the columns that its records have shown. It returns what the stream's checkpoint is to hold from now on.
	Learn(stream *plan.Stream) (loadRecord json.RawMessage)
	// Confirm takes a state, in the source's names, whose records are committed.
	Confirm(state *protocol.State)
	// Complete says that the destination has committed all of a stream.
	Complete(id protocol.StreamID)
	// Flush saves what it has been told.
	Flush() error
}

// Limits on waiting.
const (
	// DefaultIdleTimeout is how long a source may send no record and no state.
	DefaultIdleTimeout = time.Hour
	// DestinationTimeout is the least time that a destination may block, or take to finish.
	DestinationTimeout = 2 * time.Hour
)

// A Relay is one source and one destination, both started.
type Relay struct {
	Source *connector.Call
	// Dest and Saver are nil for a read that loads nothing. Sink, if it is set, then gets the records. It must not fail.
	Dest    *connector.Call
	Saver   StateSaver
	Sink    io.Writer
	Streams []Stream
	HashKey []byte
	// Frames says that the source has been allowed to send frames of rows.
	Frames bool
	// Confirms says that the source is told of each shared state that is saved. Finish, if it is set too, is closed to end a read that follows.
	Confirms bool
	Finish   <-chan struct{}
	// The adapters are nil for connectors that mean just what the protocol says.
	SourceAdapter SourceAdapter
	DestAdapter   DestinationAdapter
	// IdleTimeout is [DefaultIdleTimeout] if 0.
	IdleTimeout time.Duration
	// Warn is given what the user should know. It may be called from any goroutine.
	Warn func(format string, args ...any)
}

type run struct {
	*Relay
	abort   context.CancelCauseFunc
	streams []*stream
	byID    map[protocol.StreamID]*stream
	byDest  map[protocol.StreamID]*stream
	tracker *tracker
	clock   *clock
	// inputClosed is set before the destination is sent EOF.
	inputClosed atomic.Bool
	// saved counts the source's shared states that are confirmed and saved. savedMore gets a value when it rises.
	saved     atomic.Int64
	savedMore chan struct{}
}

// errDestinationGone stands for the destination's own error, which is known later.
var errDestinationGone = errors.New("the destination has ended")

// Run returns when both connectors have ended. Its error joins every failure,
// the cause first. Cancelling ctx stops both, and keeps what is confirmed meanwhile.
func (relay *Relay) Run(ctx context.Context) error {
	r, ctx := newRun(ctx, relay)
	defer r.abort(nil)
	if r.Confirms {
		go r.feedBack(ctx.Done())
	}
	err := r.supervised(ctx, newPump(ctx, r).pumpStreams, r.readDestination)
	if err != nil || r.Dest == nil {
		return err
	}
	if failure := r.tracker.finish(r.streams); failure != nil {
		return r.Dest.Connector().Fail(failure)
	}
	return r.Saver.Flush()
}

// newRun also returns the context that ends when the run is aborted.
func newRun(ctx context.Context, relay *Relay) (*run, context.Context) {
	r := &run{
		Relay:   relay,
		byID:    map[protocol.StreamID]*stream{},
		byDest:  map[protocol.StreamID]*stream{},
		tracker: newTracker(relay.Saver),
		clock:   newClock(),

		savedMore: make(chan struct{}, 1),
	}
	ctx, r.abort = context.WithCancelCause(ctx)
	for _, s := range relay.Streams {
		live := relay.newStream(s)
		r.streams = append(r.streams, live)
		r.byID[s.ID()] = live
		r.byDest[s.Dest] = live
	}
	return r, ctx
}

// supervised reads both connectors side by side, each until its function returns.
func (r *run) supervised(ctx context.Context, fromSource, fromDestination func() error) error {
	var destErr error
	destDone := make(chan struct{})
	go func() {
		defer close(destDone)
		destErr = fromDestination()
	}()
	var background sync.WaitGroup
	finished := make(chan struct{})
	background.Go(func() { r.supervise(ctx, finished, destDone) })

	sourceErr := fromSource()
	<-destDone
	close(finished)
	background.Wait()
	return r.outcome(context.Cause(ctx), sourceErr, destErr)
}

// supervise watches for idleness, and stops both connectors once ctx ends. The
// destination first gets the grace period to commit and confirm what it has.
func (r *run) supervise(ctx context.Context, finished, destDone <-chan struct{}) {
	idle := cmp.Or(r.IdleTimeout, DefaultIdleTimeout)
	ticker := time.NewTicker(min(max(idle/10, 10*time.Millisecond), time.Second))
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-finished:
			return
		case <-ctx.Done():
		case <-ticker.C:
			if err := r.overdue(idle); err != nil {
				r.abort(err)
			}
		}
	}
	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(r.Source.Stop)
	if r.Dest == nil {
		return
	}
	select {
	case <-destDone:
	case <-time.After(r.Dest.Grace()):
	}
	r.Dest.Stop()
}

func (r *run) overdue(idle time.Duration) error {
	waited, onDestination := r.clock.waiting()
	limit := max(idle, DestinationTimeout)
	switch {
	case onDestination && waited > limit && r.Dest != nil:
		return r.Dest.Connector().Fail(&protocol.Failure{
			Kind: protocol.TransientError, Message: fmt.Sprintf("destination idle: it took no record and did not finish for %s", limit),
			Hint: "look for a lock that it waits on, or raise --idle-timeout",
		})
	case !onDestination && waited > idle:
		return r.Source.Connector().Fail(&protocol.Failure{
			Kind: protocol.TransientError, Message: fmt.Sprintf("source idle: it sent no record and no state for %s", idle),
			Hint: "if it needs that long, raise --idle-timeout",
		})
	}
	return nil
}

// outcome orders the failures. When the run was aborted, what the connectors
// said as they were stopped is only a consequence.
func (r *run) outcome(aborted, sourceErr, destErr error) error {
	// A kill in the middle of a line shows first as a broken message.
	for _, err := range []error{sourceErr, destErr} {
		if errors.Is(err, connector.ErrOutOfMemory) {
			return err
		}
	}
	switch {
	case errors.Is(aborted, errDestinationGone) && destErr == nil:
		return r.Dest.Connector().Fail(&protocol.Failure{Kind: protocol.SystemError, Message: "stopped reading before its input had ended"})
	case errors.Is(aborted, errDestinationGone):
		return destErr
	case aborted != nil:
		return aborted
	case sourceErr != nil && destErr != nil && protocol.AsFailure(destErr).Kind == protocol.ConfigError:
		return errors.Join(sourceErr, destErr)
	case sourceErr != nil:
		return sourceErr
	}
	return destErr
}
