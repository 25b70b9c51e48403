// Package work is the queue of splits that a job's workers share.
//
// Each stream is assigned to one worker, its owner, which plans it and publishes it. The
// owner offers the stream's splits, and takes them itself like any other worker. One that
// has nothing of its own to do takes them too, and hands in the results.
//
// A split goes from waiting to taken, and from there to a result or to nothing. It is never
// offered twice: what another worker does not finish, the owner finds missing and reads itself.
//
// The queue is in memory on one machine, and in the store when the workers are on several.
package work

import (
	"context"
	"slices"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

// A Load is what a worker needs to know to read a split of a stream and add it to the stage.
type Load struct {
	// Stream is the source's name for it.
	Stream protocol.StreamID `json:"stream"`
	// Stage has no splits.
	Stage protocol.Stage `json:"stage"`
	// Snapshot is [protocol.SplitPlan.Snapshot].
	Snapshot string `json:"snapshot,omitempty"`
	// Workers is the most that may read it at once, its owner included.
	Workers int `json:"workers"`
}

// A Task is a split that a worker has taken from another.
type Task struct {
	Load
	Split protocol.Split
}

// A Result is a split that is durable in its stage.
type Result struct {
	Split protocol.Split `json:"split"`
	// Bytes is the size of its records.
	Bytes int64 `json:"bytes"`
}

// A Step is the next thing for an owner to do. If neither field is set, its offer is used up.
type Step struct {
	// Read is a split for it to read.
	Read *protocol.Split
	// Accept is what another worker has handed in.
	Accept *Result
}

// A Queue is one worker's view of the queue. One goroutine uses it at a time.
type Queue struct {
	backend Backend
	worker  int
}

// NewQueue returns the view of the worker with that index.
func NewQueue(backend Backend, worker int) *Queue { return &Queue{backend, worker} }

// Join says that the worker has started, and may make offers. It gives up whatever an earlier process in its place had.
func (q *Queue) Join(ctx context.Context) error { return q.reset(ctx, mayOffer) }

// Leave says that the worker will make no more offers, and gives up whatever it has. It may still take splits.
func (q *Queue) Leave(ctx context.Context) error { return q.reset(ctx, doneOffering) }

func (q *Queue) reset(ctx context.Context, to presence) error {
	return q.backend.Update(ctx, func(c *Contents) bool {
		c.setPresence(q.worker, to)
		c.withdraw(q.worker)
		for _, o := range c.Offers {
			o.release(q.worker)
		}
		return true
	})
}

// Offer puts the splits into the queue, in place of the worker's earlier offer.
func (q *Queue) Offer(ctx context.Context, load Load, splits []protocol.Split) error {
	return q.backend.Update(ctx, func(c *Contents) bool {
		c.setPresence(q.worker, mayOffer)
		c.withdraw(q.worker)
		c.Offers = append(c.Offers, &offer{Owner: q.worker, Load: load, Waiting: slices.Clone(splits)})
		return true
	})
}

// Withdraw removes the worker's offer. Results that come in for it later are dropped.
func (q *Queue) Withdraw(ctx context.Context) error {
	return q.backend.Update(ctx, func(c *Contents) bool {
		c.withdraw(q.worker)
		return true
	})
}

// Next returns the next step of the worker's own offer. It waits while others have all that is left.
func (q *Queue) Next(ctx context.Context) (Step, error) {
	var step Step
	err := q.until(ctx, func(c *Contents) outcome {
		o := c.offerOf(q.worker)
		switch {
		case o == nil:
			return found
		case len(o.Results) > 0:
			step = Step{Accept: takeFirst(&o.Results)}
			return taken
		case len(o.Waiting) > 0:
			step = Step{Read: takeFirst(&o.Waiting)}
			return taken
		case len(o.Readers) == 0:
			return found
		}
		return notYet
	})
	return step, err
}

// StartPatience is how long a worker waits for an owner that has not joined. On a full
// cluster, that one may be waiting for the very room that this one takes.
const StartPatience = 30 * time.Second

// Take waits for a split of a load that the worker is able to read. It returns nil once none of the owners can offer more.
func (q *Queue) Take(ctx context.Context, owners []int, able func(Load) bool) (*Task, error) {
	var task *Task
	deadline := time.Now().Add(StartPatience)
	err := q.until(ctx, func(c *Contents) outcome {
		for _, o := range c.Offers {
			if len(o.Waiting) > 0 && len(o.Readers)+1 < o.Workers && able(o.Load) {
				task = &Task{Load: o.Load, Split: *takeFirst(&o.Waiting)}
				o.Readers = append(o.Readers, q.worker)
				return taken
			}
		}
		isAwaited := func(owner int) bool {
			at := c.Workers[owner]
			return owner != q.worker && (at == mayOffer || at == notJoined && time.Now().Before(deadline))
		}
		if slices.ContainsFunc(owners, isAwaited) {
			return notYet
		}
		return found
	})
	return task, err
}

// Finish ends a task. result is nil if the split may not be in the stage.
func (q *Queue) Finish(ctx context.Context, task *Task, result *Result) error {
	return q.backend.Update(ctx, func(c *Contents) bool {
		for _, o := range c.Offers {
			if o.Stage.Round == task.Stage.Round && o.release(q.worker) && result != nil {
				o.Results = append(o.Results, *result)
			}
		}
		return true
	})
}

// An outcome is what came of a look at the queue.
type outcome int

const (
	notYet outcome = iota
	// found: the wait is over, and nothing has changed.
	found
	// taken: the wait is over, and something was taken out.
	taken
)

// recheckInterval is the longest that a worker waits before it looks again.
const recheckInterval = 200 * time.Millisecond

func (q *Queue) until(ctx context.Context, look func(*Contents) outcome) error {
	for {
		changed := q.backend.Changed()
		var last outcome
		err := q.backend.Update(ctx, func(c *Contents) bool {
			last = look(c)
			return last == taken
		})
		if err != nil || last != notYet {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		case <-time.After(recheckInterval):
		}
	}
}

func takeFirst[T any](list *[]T) *T {
	first := (*list)[0]
	*list = (*list)[1:]
	return &first
}
