package engine_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/store/sqlstore"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A pool runs its script in place of a cluster.
type pool struct {
	script  func(engine.RemoteWorker)
	trouble error
	working sync.WaitGroup
	done    chan struct{}
}

func (c *pool) Start(_ context.Context, part engine.RemoteWorker) error {
	c.working.Go(func() {
		defer close(c.done)
		c.script(part)
	})
	return nil
}

func (c *pool) Check(context.Context) error {
	<-c.done
	return c.trouble
}

func (c *pool) Dismiss(context.Context, bool) error {
	c.working.Wait()
	return nil
}

func sharedRig(t *testing.T, parts int, streams ...string) *rig {
	r := newRig(t, streams...).mode(plan.FullAppend)
	st, err := sqlstore.Open(t.Context(), sqlstore.Options{URL: testenv.Postgres(t).URL, SecretKey: "the key that all parts have"})
	require.NoError(t, err)
	t.Cleanup(func() { st.Close() })
	r.Store, r.conn.Parallelism = st, parts
	r.source.read = func(c *invocation) int {
		for _, s := range c.catalog().Streams {
			c.say(record(s.Stream.Name, 1), status(s.Stream.Name, protocol.StatusComplete))
		}
		return 0
	}
	return r
}

func (r *rig) dispatch(trouble error, script func(engine.RemoteWorker)) *engine.Result {
	return r.Dispatch(r.t.Context(), r.conn, r.options, &pool{script: script, trouble: trouble, done: make(chan struct{})})
}

func (r *rig) part(ctx context.Context, p engine.RemoteWorker, index int) *engine.Result {
	p.Index = index
	return r.RunRemote(ctx, r.conn, r.options, p, func(*engine.Result) { r.t.Error("the dispatcher announces") })
}

// streamsRead returns the streams of each read so far.
func (r *rig) streamsRead() (reads [][]string) {
	for _, read := range r.source.reads {
		var names []string
		for _, s := range read.catalog().Streams {
			names = append(names, s.Stream.Name)
		}
		reads = append(reads, names)
	}
	return reads
}

func TestPartsKeepToTheFirstDeal(t *testing.T) {
	r := sharedRig(t, 3, "b", "c", "d", "e")
	result := r.dispatch(nil, func(p engine.RemoteWorker) {
		r.part(t.Context(), p, 2)
		r.source.streams = []string{"a", "b", "c", "d", "e"}
		r.part(t.Context(), p, 0)
		assert.Equal(t, store.Succeeded, r.part(t.Context(), p, 0).Status, "one that has ended is not run again")
		r.part(t.Context(), p, 1)
		assert.Equal(t, store.Skipped, r.part(t.Context(), p, 1).Status)
	})
	assert.Equal(t, [][]string{{"d"}, {"b", "e"}, {"c"}}, r.streamsRead())
	assert.Equal(t, store.Succeeded, result.Status)
	assert.EqualValues(t, 4, result.RecordsCommitted)
}

func TestAStreamThatVanishesBeforeItsPartBeginsFailsTheJob(t *testing.T) {
	r := sharedRig(t, 2, "a", "b")
	result := r.dispatch(nil, func(p engine.RemoteWorker) {
		r.part(t.Context(), p, 0)
		r.source.streams = []string{"a"}
		r.part(t.Context(), p, 1)
	})
	require.Equal(t, store.Failed, result.Status)
	assert.Contains(t, result.Error.Message, "stream b: the source offered it when the job began")
}

func TestStreamsThatMayShareAStateOrAdoptStayInOnePart(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"unknown state": func(r *rig) { r.mode(plan.Append) },
		"adopt":         func(r *rig) { r.options.Adopt = []string{"*"} },
	} {
		t.Run(name, func(t *testing.T) {
			r := sharedRig(t, 2, "a", "b")
			change(r)
			result := r.dispatch(nil, func(p engine.RemoteWorker) {
				r.part(t.Context(), p, 1)
				r.part(t.Context(), p, 0)
			})
			assert.Equal(t, store.Succeeded, result.Status)
			assert.Equal(t, [][]string{{"a", "b"}}, r.streamsRead())
		})
	}
}

// The destination holds no checkpoints, so only the store can know that a was appended.
func TestAReplacementDoesNotAppendAFinishedStreamAgain(t *testing.T) {
	r := sharedRig(t, 1, "a", "b")
	r.conn.Retries = 1
	r.dest.modes += `,"lighter":{"version":1,"features":["stream_status"]}`
	r.dest.handle = func(c *invocation, m *protocol.Message, line string) int {
		if m.Type == protocol.TypeTrace {
			c.say(line)
		}
		return 0
	}
	whole := r.source.read
	ctx, displace := context.WithCancelCause(t.Context())
	r.source.read = func(c *invocation) int {
		if len(r.source.reads) == 2 {
			displace(engine.Displaced("evicted"))
			return 1
		}
		c.say(record("a", 1), status("a", protocol.StatusComplete), traceError("b", protocol.TransientError, "later"))
		return 1
	}
	result := r.dispatch(nil, func(p engine.RemoteWorker) {
		assert.Equal(t, store.Interrupted, r.part(ctx, p, 0).Status)
		r.source.read = whole
		r.part(t.Context(), p, 0)
	})
	require.Nil(t, result.Error)
	assert.Equal(t, [][]string{{"a", "b"}, {"b"}, {"b"}}, r.streamsRead())
	assert.Equal(t, []int64{3, 2}, []int64{int64(result.Attempts), result.RecordsCommitted})
}

func TestADispatcherEndsAJobThatItsPoolCannot(t *testing.T) {
	r := sharedRig(t, 2, "a", "b")
	result := r.dispatch(errors.New("no room"), func(p engine.RemoteWorker) { r.part(t.Context(), p, 0) })
	assert.Equal(t, []any{store.Failed, "no room", int64(1)}, []any{result.Status, result.Error.Message, result.RecordsCommitted})
	jobs, err := r.Store.Jobs(t.Context(), store.JobFilter{})
	require.NoError(t, err)
	assert.True(t, slices.EqualFunc(jobs, []string{"no room"}, func(j store.Job, why string) bool { return j.Status == store.Failed && j.Error == why }), jobs)
}

func TestARunThatBeginsAsAnotherEndsIsNotRefused(t *testing.T) {
	r := sharedRig(t, 1, "a")
	next := make(chan *engine.Result)
	r.dispatch(nil, func(p engine.RemoteWorker) {
		r.part(t.Context(), p, 0)
		go func() { next <- r.Run(t.Context(), r.conn, r.options) }() // the dispatcher has yet to see the end
	})
	assert.Nil(t, (<-next).Error)
}
