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
	"github.com/lighterdata/lighter/runner/internal/work"
)

// A RemoteWorker names one of the processes that run a job which [Engine.Dispatch] has opened.
type RemoteWorker struct {
	Job int64 `json:"job"`
	// Token is the same for all workers, and for each process that replaces one.
	Token string `json:"token"`
	Index int    `json:"index"`
	Count int    `json:"count"`
}

// closerIndex is the one under which whoever ends the job joins it.
func (p *RemoteWorker) closerIndex() int { return p.Count }

// ErrDisplaced is the cause of a cancellation when this process must go while
// the job goes on: a worker is replaced by another, and a dispatcher stops following.
var ErrDisplaced = errors.New("displaced")

type displacement string

func (d displacement) Error() string      { return string(d) }
func (displacement) Is(target error) bool { return target == ErrDisplaced }

// Displaced returns an [ErrDisplaced] that says why.
func Displaced(why string) error { return displacement(why) }

// mostTicksToMerge bounds how stale a shared job's row gets, in writes of a worker.
const mostTicksToMerge = 8

// A remote is a [RemoteWorker] at work.
type remote struct {
	RemoteWorker
	store.Sharing
	queue *work.Queue
	// assignment holds its streams. It is nil before they are assigned, and if there is only one worker.
	assignment map[protocol.StreamID]bool
	// owners are the workers that have been assigned a stream.
	owners []int
	// done says that its final result is saved.
	done   bool
	writes int
}

// RunRemote runs one worker of a job, from where the last process with its index left
// off. The last worker to end runs the hooks and ends the job; if the dispatcher has
// gone by then, it gives the job's result to announce.
//
// The result is the worker's own. Its status is [store.Interrupted] if the worker must
// be run again, and [store.Skipped] if the job has ended without it.
func (e *Engine) RunRemote(ctx context.Context, conn Connection, options Options, p RemoteWorker, announce func(*Result)) *Result {
	j, ctx := e.newJob(ctx, conn, options)
	defer j.cancel(nil)
	sharing := e.Store.Sharing()
	j.remote = &remote{RemoteWorker: p, Sharing: sharing, queue: work.NewQueue(work.InStore(sharing, p.Job), p.Index)}
	j.token = p.Token
	result, err := j.join(ctx)
	if j.lock != nil {
		defer j.lock.Unlock()
	}
	if err == nil && result == nil {
		result, err = j.runAssignment(ctx)
	}
	if err == nil {
		j.remote.done = true
		err = j.closeIfLast(ctx, announce)
	}
	switch {
	case err == nil:
		return result
	case errors.Is(err, store.ErrEnded):
		return j.tally.snapshot(store.Skipped, err)
	}
	// A dispatcher may have done this itself, and otherwise learns of it from its pool.
	lasting := context.WithoutCancel(ctx)
	if hosted, _ := j.remote.Hosted(lasting, p.Job); !hosted && j.row != nil {
		j.log.Warn().Msgf("%s stops: %v", j.remote, err)
		_ = j.saveLogs(lasting) // the result says it too
	}
	return j.tally.snapshot(store.Interrupted, err)
}

func (p *remote) String() string {
	if p.Count == 1 {
		return "the job's runner"
	}
	return fmt.Sprintf("worker %d of %d", p.Index+1, p.Count)
}

// join takes the worker's place in the job. It returns the worker's result if that is final already.
func (j *job) join(ctx context.Context) (*Result, error) {
	lock, err := j.remote.Join(ctx, j.remote.Job, j.remote.Index)
	if err != nil {
		return nil, err
	}
	j.lock = lock
	row, err := j.Store.Job(ctx, j.remote.Job)
	if err != nil {
		return nil, err
	}
	j.setOpened(lock, row)
	if row.CancelRequested {
		j.cancel(errCancelRequested)
	}
	results, err := j.savedResults(ctx)
	if err != nil {
		return nil, err
	}
	before := results[j.remote.Index]
	if before != nil && before.Status != store.Running {
		return before, nil
	}
	if before != nil {
		j.attempts = before.Attempts
		j.tally.restore(before)
		j.log.Info().Msgf("%s has been replaced, and goes on from the last checkpoint", j.remote)
	}
	return nil, j.remote.queue.Join(ctx)
}

// runAssignment syncs the worker's streams and saves its result. An error means that it has none.
func (j *job) runAssignment(ctx context.Context) (*Result, error) {
	status, cause := j.monitored(ctx, j.retry)
	ctx = context.WithoutCancel(ctx)
	if status == store.Interrupted {
		return nil, errors.Join(cause, j.saveResult(ctx, j.tally.snapshot(store.Running, nil)))
	}
	if err := j.remote.queue.Leave(ctx); err != nil { // others would wait for it
		return nil, err
	}
	result := j.tally.snapshot(status, cause)
	return result, j.saveResult(ctx, result)
}

// saveResult saves the worker's result and, now and then, the job's.
func (j *job) saveResult(ctx context.Context, r *Result) error {
	p := j.remote
	if err := j.saveLogs(ctx); err != nil || p.done {
		return err
	}
	body, err := protocol.Marshal(r)
	if err != nil {
		return err
	}
	if err := p.SaveResult(ctx, p.Job, p.Index, body); err != nil {
		return err
	}
	p.writes++
	if p.writes%min(p.Count, mostTicksToMerge) == 0 || r.Status != store.Running {
		if results, err := j.savedResults(ctx); err == nil {
			_ = j.record(ctx, j.merge(results, store.Running, nil)) // the next one will do
		}
	}
	return nil
}

func (j *job) savedResults(ctx context.Context) (map[int]*Result, error) {
	bodies, err := j.remote.Results(ctx, j.remote.Job)
	results := map[int]*Result{}
	for index, body := range bodies {
		results[index] = &Result{}
		err = errors.Join(err, json.Unmarshal(body, results[index]))
	}
	return results, err
}

// closeIfLast ends the job if all workers have ended. Each saves its result
// before it looks, so at least one sees them all, and only one can join as the closer.
func (j *job) closeIfLast(ctx context.Context, announce func(*Result)) error {
	lasting := context.WithoutCancel(ctx)
	results, err := j.savedResults(lasting)
	if err != nil {
		return err
	}
	status := statusOf(results, j.remote.Count)
	if status == store.Running {
		return nil
	}
	closer, err := j.remote.Join(lasting, j.remote.Job, j.remote.closerIndex())
	if errors.Is(err, store.ErrEnded) {
		return nil
	} else if err != nil {
		return err
	}
	defer closer.Unlock()
	var cause error
	if status == store.Succeeded {
		status, cause = j.monitored(ctx, j.runHooks)
	}
	if status == store.Interrupted {
		return cause
	}
	result := j.merge(results, status, cause)
	// Asked first, since a dispatcher that sees the end leaves at once.
	hosted, _ := j.remote.Hosted(lasting, j.remote.Job)
	if err := j.conclude(lasting, result); err != nil {
		return err
	}
	if !hosted {
		announce(result)
	}
	return nil
}

func (j *job) owns(id protocol.StreamID) bool {
	return j.remote == nil || j.remote.assignment == nil || j.remote.assignment[id]
}

// takeAssignment settles which streams are this worker's. The workers may see different
// catalogs and states, so the first assignments that are proposed hold for all of them.
func (j *job) takeAssignment(ctx context.Context, pre *preflight) error {
	r, streams := j.remote, pre.request.Plan.Streams
	if r == nil || r.Count == 1 {
		return nil
	}
	proposal := make([][]protocol.StreamID, r.Count)
	separable := j.separable(state.PositionOf(pre.request.State.Streams()))
	for i, assigned := range assign(streams, j.mostOwners(pre, r.Count), separable, func(s *plan.Stream) *plan.Stream { return s }) {
		proposal[i] = plan.IDs(assigned)
	}
	assignments, err := r.agree(ctx, proposal)
	if err != nil {
		return fmt.Errorf("assign the streams: %w", err)
	}
	r.owners = ownersOf(assignments)
	r.assignment = map[protocol.StreamID]bool{}
	for _, id := range assignments[r.Index] {
		r.assignment[id] = true
	}
	missing := maps.Clone(r.assignment)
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

func (p *remote) agree(ctx context.Context, proposal [][]protocol.StreamID) (agreed [][]protocol.StreamID, err error) {
	body, err := protocol.Marshal(proposal)
	if err != nil {
		return nil, err
	}
	body, err = p.Agree(ctx, p.Job, body)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(body, &agreed)
	return agreed, err
}
