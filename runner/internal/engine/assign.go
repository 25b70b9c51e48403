package engine

import (
	"context"
	"runtime"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/work"
)

// When the user sets no parallelism, one worker owns all streams. It is joined on a large stream
// by one more for each bytesPerWorker, up to one for each CPU, and never by so many that they flood the source.
const (
	bytesPerWorker     = 128 << 20
	mostDefaultWorkers = 4
)

// workers returns the workers of one attempt in this process.
func (j *job) workers(ctx context.Context, p *preflight) []*worker {
	if j.remote != nil {
		return []*worker{j.newWorker(p, j.remote.Index, p.Loads, j.remote.queue, j.remote.owners)}
	}
	streamOf := func(l *state.Load) *plan.Stream { return l.Stream }
	assignments := assign(p.Loads, j.mostOwners(p, j.parallelism()), j.separable(p.Position), streamOf)
	owners := ownersOf(assignments)
	backend := work.InMemory()
	workers := make([]*worker, max(len(assignments), j.mostPerStream()))
	for i := range workers {
		var loads []*state.Load
		if i < len(assignments) {
			loads = assignments[i]
		}
		queue := work.NewQueue(backend, i)
		_ = queue.Join(ctx) // in memory it never fails
		workers[i] = j.newWorker(p, i, loads, queue, owners)
		if i > 0 {
			workers[i].reader, workers[i].writer = j.client(j.source), j.client(j.dest)
		}
	}
	return workers
}

// parallelism returns [Connection.Parallelism], or 1 where a second worker could spend the token that the first needs.
func (j *job) parallelism() int {
	if j.conn.Parallelism > 1 && (j.conn.Source.HasRefreshToken() || j.conn.Dest.HasRefreshToken()) {
		j.log.Info().Msg("one worker is used, since a refresh token may be good for only one use")
		return 1
	}
	return j.conn.Parallelism
}

// ownersOf returns the indexes of the workers that have been assigned something.
func ownersOf[T any](assignments [][]T) []int {
	var owners []int
	for i, assignment := range assignments {
		if len(assignment) > 0 {
			owners = append(owners, i)
		}
	}
	return owners
}

// mostOwners returns among how many of n workers the streams may be divided.
func (j *job) mostOwners(p *preflight, n int) int {
	switch {
	case j.options.Adopt != nil: // only together can two streams that would adopt the same data be refused
	case j.dest.Spec.Has(protocol.FeatureSendsOnce): // it keeps to one order and rate
	case p.request.MovesLog: // a worker with no state would move the log past the others' changes
	default:
		return n
	}
	return 1
}

// canSplit reports whether both connectors can load a stream in splits.
func (j *job) canSplit() bool {
	return j.source.Spec.Has(protocol.FeatureSplits) && j.dest.Spec.Has(protocol.FeatureSplits)
}

// mostPerStream returns how many workers may share one stream.
func (j *job) mostPerStream() int {
	switch {
	case !j.canSplit() || j.dest.Spec.Has(protocol.FeatureOneWriter):
		return 1
	case j.remote != nil:
		return j.remote.Count
	case j.conn.Parallelism > 0:
		return min(j.conn.Parallelism, MaxParallelism)
	}
	return min(runtime.GOMAXPROCS(0), mostDefaultWorkers)
}

// workersFor returns how many workers share a stream that has the plan.
func (j *job) workersFor(splits *protocol.SplitPlan) int {
	n := min(j.mostPerStream(), len(splits.Splits))
	switch {
	case j.conn.Parallelism > 0:
		return max(n, 1)
	case splits.CostlyVersions:
		return 1
	}
	return max(min(n, 1+int(splits.Bytes/bytesPerWorker)), 1)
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
