package engine

import (
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// assignWorkers divides the loads among workers. A part of a job has its assignment already.
func (j *job) assignWorkers(p *preflight) []*worker {
	assignments := [][]*state.Load{p.Loads}
	if j.part == nil {
		streamOf := func(l *state.Load) *plan.Stream { return l.Stream }
		assignments = assign(p.Loads, j.mostWorkers(p, j.conn.Parallelism), j.separable(p.Position), streamOf)
	}
	workers := make([]*worker, len(assignments))
	for i, loads := range assignments {
		w := &worker{
			job:         j,
			decision:    p.Decision,
			loads:       loads,
			checkpoints: p.request.State.InDestination(),
			movesLog:    p.request.MovesLog,
			first:       i == 0 && (j.part == nil || j.part.Index == 0),
			reader:      p.source,
			writer:      p.dest,
		}
		if i > 0 {
			w.reader, w.writer = j.client(j.source), j.client(j.dest)
		}
		workers[i] = w
	}
	return workers
}

// mostWorkers returns how many of n workers may be used.
func (j *job) mostWorkers(p *preflight, n int) int {
	switch {
	case j.options.Adopt != nil: // only together can two streams that would adopt the same data be refused
	case j.dest.Spec.Has(protocol.FeatureSendsOnce): // it keeps to one order and rate
	case p.request.MovesLog: // a worker with no state would move the log past the others' changes
	default:
		return n
	}
	return 1
}

// separable reports whether each stream is known to have a state of its own.
func (j *job) separable(at state.Position) bool {
	return at.Kind() == protocol.StateStream || at.Kind() == "" && j.source.Capabilities().StatePerStream
}

// assign returns at most n assignments. Streams that may share one state stay together, in the first.
func assign[T any](items []T, n int, separable bool, stream func(T) *plan.Stream) [][]T {
	var together []T
	var groups [][]T
	anyGlobal := slices.ContainsFunc(items, func(item T) bool { return stream(item).SharesState() })
	for _, item := range items {
		if stream(item).Mode.Incremental() && (anyGlobal || !separable) || n <= 1 {
			together = append(together, item)
		} else {
			groups = append(groups, []T{item})
		}
	}
	if together != nil {
		groups = slices.Insert(groups, 0, together)
	}
	assignments := make([][]T, min(len(groups), max(1, n), MaxParallelism))
	for i, group := range groups {
		assignments[i%len(assignments)] = append(assignments[i%len(assignments)], group...)
	}
	return assignments
}
