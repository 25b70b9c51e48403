package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A Part names one process's share of a job that [Engine.Dispatch] has opened.
type Part struct {
	Job int64 `json:"job"`
	// Token is the same for all parts, and for each process that takes one over.
	Token string `json:"token"`
	Index int    `json:"index"`
	Count int    `json:"count"`
}

// closerSeat is held by whoever ends the job.
func (p *Part) closerSeat() int { return p.Count }

// ErrDisplaced is the cause of a cancellation when this process must go while
// the job goes on: a part is left for another, and a dispatcher stops following.
var ErrDisplaced = errors.New("displaced")

type displacement string

func (d displacement) Error() string      { return string(d) }
func (displacement) Is(target error) bool { return target == ErrDisplaced }

// Displaced returns an [ErrDisplaced] that says why.
func Displaced(why string) error { return displacement(why) }

// mostTicksToMerge bounds how stale a shared job's row gets, in writes of a part.
const mostTicksToMerge = 8

// A part is a [Part] at work.
type part struct {
	Part
	store.Sharing
	// hand holds its streams. It is nil before the deal, and if there is only one part.
	hand map[protocol.StreamID]bool
	// done says that its final result is saved.
	done   bool
	writes int
}

// RunPart runs one part of a job, from where the last process in its seat left
// off. The last part to end runs the hooks and ends the job; if the dispatcher has
// gone by then, it gives the job's result to announce.
//
// The result is the part's own. Its status is [store.Interrupted] if the part must
// be run again, and [store.Skipped] if the job has ended without it.
func (e *Engine) RunPart(ctx context.Context, conn Connection, options Options, p Part, announce func(*Result)) *Result {
	j, ctx := e.newJob(ctx, conn, options)
	defer j.cancel(nil)
	j.part, j.token = &part{Part: p, Sharing: e.Store.Sharing()}, p.Token
	result, err := j.join(ctx)
	if j.lock != nil {
		defer j.lock.Unlock()
	}
	if err == nil && result == nil {
		result, err = j.runShare(ctx)
	}
	if err == nil {
		j.part.done = true
		err = j.closeIfLast(ctx, announce)
	}
	switch {
	case err == nil:
		return result
	case errors.Is(err, store.ErrEnded):
		return j.tally.snapshot(store.Skipped, err)
	}
	// A dispatcher may have done this itself, and otherwise learns of it from its crew.
	lasting := context.WithoutCancel(ctx)
	if hosted, _ := j.part.Hosted(lasting, p.Job); !hosted && j.row != nil {
		j.log.Warn().Msgf("%s stops: %v", j.part, err)
		_ = j.saveLogs(lasting) // the result says it too
	}
	return j.tally.snapshot(store.Interrupted, err)
}

func (p *part) String() string {
	if p.Count == 1 {
		return "the job's runner"
	}
	return fmt.Sprintf("the runner of part %d of %d", p.Index+1, p.Count)
}

// join takes the part's seat. It returns the part's result if that is final already.
func (j *job) join(ctx context.Context) (*Result, error) {
	lock, err := j.part.Join(ctx, j.part.Job, j.part.Index)
	if err != nil {
		return nil, err
	}
	j.lock = lock
	row, err := j.Store.Job(ctx, j.part.Job)
	if err != nil {
		return nil, err
	}
	j.holds(lock, row)
	if row.CancelRequested {
		j.cancel(errCancelRequested)
	}
	parts, err := j.savedParts(ctx)
	if before := parts[j.part.Index]; before != nil && before.Status != store.Running {
		return before, err
	} else if before != nil {
		j.attempts = before.Attempts
		j.tally.restore(before)
		j.log.Info().Msgf("%s has been replaced, and goes on from the last checkpoint", j.part)
	}
	return nil, err
}

// runShare syncs the part's streams and saves its result. An error means that it has none.
func (j *job) runShare(ctx context.Context) (*Result, error) {
	status, cause := j.monitored(ctx, j.retry)
	ctx = context.WithoutCancel(ctx)
	if status == store.Interrupted {
		return nil, errors.Join(cause, j.recordPart(ctx, j.tally.snapshot(store.Running, nil)))
	}
	result := j.tally.snapshot(status, cause)
	return result, j.recordPart(ctx, result)
}

// recordPart saves the part's result and, now and then, the job's.
func (j *job) recordPart(ctx context.Context, r *Result) error {
	p := j.part
	if err := j.saveLogs(ctx); err != nil || p.done {
		return err
	}
	body, err := protocol.Marshal(r)
	if err != nil {
		return err
	}
	if err := p.SavePart(ctx, p.Job, p.Index, body); err != nil {
		return err
	}
	if p.writes++; p.writes%min(p.Count, mostTicksToMerge) == 0 || r.Status != store.Running {
		if parts, err := j.savedParts(ctx); err == nil {
			_ = j.record(ctx, j.merge(parts, store.Running, nil)) // the next one will do
		}
	}
	return nil
}

func (j *job) savedParts(ctx context.Context) (map[int]*Result, error) {
	bodies, err := j.part.Parts(ctx, j.part.Job)
	parts := map[int]*Result{}
	for seat, body := range bodies {
		parts[seat] = &Result{}
		err = errors.Join(err, json.Unmarshal(body, parts[seat]))
	}
	return parts, err
}

// closeIfLast ends the job if all parts have ended. Each part saves its result
// before it looks, so at least one sees them all, and the closer's seat admits only one.
func (j *job) closeIfLast(ctx context.Context, announce func(*Result)) error {
	lasting := context.WithoutCancel(ctx)
	parts, err := j.savedParts(lasting)
	if err != nil {
		return err
	}
	status := statusOf(parts, j.part.Count)
	if status == store.Running {
		return nil
	}
	seat, err := j.part.Join(lasting, j.part.Job, j.part.closerSeat())
	if errors.Is(err, store.ErrEnded) {
		return nil
	} else if err != nil {
		return err
	}
	defer seat.Unlock()
	var cause error
	if status == store.Succeeded {
		if status, cause = j.monitored(ctx, j.runHooks); status == store.Interrupted {
			return cause
		}
	}
	result := j.merge(parts, status, cause)
	// Asked first, since a dispatcher that sees the end leaves at once.
	hosted, _ := j.part.Hosted(lasting, j.part.Job)
	if err := j.conclude(lasting, result); err != nil {
		return err
	}
	if !hosted {
		announce(result)
	}
	return nil
}

func (j *job) owns(id protocol.StreamID) bool {
	return j.part == nil || j.part.hand == nil || j.part.hand[id]
}

// takeShare settles which streams are this part's. The parts may see different
// catalogs and states, so the first deal that is made holds for all of them.
func (j *job) takeShare(ctx context.Context, pre *preflight) error {
	p, streams := j.part, pre.request.Plan.Streams
	if p == nil || p.Count == 1 {
		return nil
	}
	hands := make([][]protocol.StreamID, p.Count)
	separable := j.separable(state.PositionOf(pre.request.State.Streams()))
	for i, hand := range assign(streams, j.mostWorkers(pre, p.Count), separable, func(s *plan.Stream) *plan.Stream { return s }) {
		for _, stream := range hand {
			hands[i] = append(hands[i], stream.ID())
		}
	}
	agreed, err := protocol.Marshal(hands)
	if err == nil {
		agreed, err = p.Agree(ctx, p.Job, agreed)
	}
	if hands = nil; err == nil {
		err = json.Unmarshal(agreed, &hands)
	}
	if err != nil {
		return fmt.Errorf("deal out the streams: %w", err)
	}
	p.hand = map[protocol.StreamID]bool{}
	for _, id := range hands[p.Index] {
		p.hand[id] = true
	}
	missing := maps.Clone(p.hand)
	for _, stream := range streams {
		delete(missing, stream.ID())
	}
	for _, id := range slices.DeleteFunc(state.SortedIDs(missing), func(id protocol.StreamID) bool { return j.loaded[id] }) {
		failure := j.source.Fail(&protocol.Failure{Kind: protocol.TransientError, Message: "the source offered it when the job began, and no longer does"})
		failure.Stream = id
		pre.unavailable = errors.Join(pre.unavailable, failure)
	}
	return nil
}
