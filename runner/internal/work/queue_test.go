package work_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/work"
)

func anyLoad(work.Load) bool { return true }

func splits(n int) []protocol.Split {
	var all []protocol.Split
	for id := range n {
		all = append(all, protocol.Split{ID: id + 1})
	}
	return all
}

func loadOf(round string, workers int) work.Load {
	return work.Load{Stage: protocol.Stage{Round: round}, Workers: workers}
}

// drain returns the ids that the owner is given to read, and those that it is given to accept.
func drain(t *testing.T, owner *work.Queue) (read, accepted []int) {
	for {
		step, err := owner.Next(t.Context())
		require.NoError(t, err)
		switch {
		case step.Read != nil:
			read = append(read, step.Read.ID)
		case step.Accept != nil:
			accepted = append(accepted, step.Accept.Split.ID)
		default:
			return read, accepted
		}
	}
}

func take(t *testing.T, q *work.Queue) *work.Task {
	task, err := q.Take(t.Context(), []int{0}, anyLoad)
	require.NoError(t, err)
	return task
}

// testQueue is the suite that every backend passes. It is given an empty one for each test.
func testQueue(t *testing.T, newBackend func(*testing.T) work.Backend) {
	start := func(t *testing.T, load work.Load, n int) (backend work.Backend, owner, other *work.Queue) {
		backend = newBackend(t)
		owner, other = work.NewQueue(backend, 0), work.NewQueue(backend, 1)
		require.NoError(t, owner.Offer(t.Context(), load, splits(n)))
		return backend, owner, other
	}

	t.Run("each split goes to one worker", func(t *testing.T) {
		backend, owner, _ := start(t, loadOf("a", 4), 40)
		var others sync.WaitGroup
		for index := 1; index < 4; index++ {
			others.Go(func() {
				q := work.NewQueue(backend, index)
				for task := take(t, q); task != nil; task = take(t, q) {
					assert.NoError(t, q.Finish(t.Context(), task, &work.Result{Split: task.Split}))
				}
			})
		}
		read, accepted := drain(t, owner)
		require.NoError(t, owner.Leave(t.Context()))
		others.Wait()
		var want []int
		for _, split := range splits(40) {
			want = append(want, split.ID)
		}
		assert.ElementsMatch(t, want, append(read, accepted...))
	})

	t.Run("the owner does not wait for a worker that was replaced", func(t *testing.T) {
		_, owner, other := start(t, loadOf("a", 2), 2)
		task := take(t, other)
		require.NoError(t, other.Join(t.Context()))
		require.NoError(t, other.Finish(t.Context(), task, &work.Result{Split: task.Split}))
		read, accepted := drain(t, owner)
		assert.Equal(t, []int{2}, read)
		assert.Empty(t, accepted)
	})

	t.Run("a result from an earlier round is dropped", func(t *testing.T) {
		_, owner, other := start(t, loadOf("a", 2), 1)
		task := take(t, other)
		require.NoError(t, owner.Offer(t.Context(), loadOf("b", 2), splits(1)))
		require.NoError(t, other.Finish(t.Context(), task, &work.Result{Split: task.Split}))
		read, accepted := drain(t, owner)
		assert.Equal(t, []int{1}, read)
		assert.Empty(t, accepted)
	})

	t.Run("no more workers read a stream than it allows", func(t *testing.T) {
		backend, _, other := start(t, loadOf("a", 2), 5)
		require.NotNil(t, take(t, other))
		ctx, cancel := context.WithCancel(t.Context())
		task, err := work.NewQueue(cancelAfterLook{backend, cancel}, 2).Take(ctx, []int{0}, anyLoad)
		assert.Nil(t, task)
		assert.ErrorIs(t, err, context.Canceled)
	})
}

// cancelAfterLook ends a wait once the worker has looked at the queue.
type cancelAfterLook struct {
	work.Backend
	cancel func()
}

func (b cancelAfterLook) Update(ctx context.Context, change func(*work.Contents) bool) error {
	defer b.cancel()
	return b.Backend.Update(ctx, change)
}

func TestInMemory(t *testing.T) {
	testQueue(t, func(*testing.T) work.Backend { return work.InMemory() })
}
