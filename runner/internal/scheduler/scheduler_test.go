package scheduler

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/notify"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/store/sqlstore"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A world is a real store, a clock that the test moves, and runs that end when it says.
type world struct {
	*testing.T
	options sqlstore.Options
	store   store.Store
	seconds atomic.Int64
	// started gets each run once it has its job. Sending a status ends it.
	started chan chan<- store.Status
}

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func newWorld(t *testing.T, url string) *world {
	w := &world{T: t, options: sqlstore.Options{Dir: t.TempDir(), URL: url, SecretKey: "a key for the tests"}, started: make(chan chan<- store.Status, 100)}
	w.store = w.open()
	return w
}

func (w *world) open() store.Store {
	st, err := sqlstore.Open(w.Context(), w.options)
	require.NoError(w, err)
	w.Cleanup(func() { _ = st.Close() })
	return st
}

func (w *world) now() time.Time       { return epoch.Add(time.Duration(w.seconds.Load()) * time.Second) }
func (w *world) pass(d time.Duration) { w.seconds.Add(int64(d.Seconds())) }

func (w *world) run(ctx context.Context, c *pipeline.Connection, options engine.Options) *engine.Result {
	lock, err := w.store.Lock(ctx, c.Name)
	if !assert.NoError(w, err, "two runs of one connection") {
		return &engine.Result{Connection: c.Name, Status: store.Failed}
	}
	defer lock.Unlock()
	job := &store.Job{Connection: c.Name, Trigger: options.Trigger, Status: store.Running, StartedAt: w.now()}
	assert.NoError(w, w.store.CreateJob(ctx, job))
	end := make(chan store.Status, 1)
	w.started <- end
	select {
	case job.Status = <-end:
	case <-ctx.Done():
		job.Status = store.Cancelled
	}
	assert.NoError(w, w.store.UpdateJob(context.WithoutCancel(ctx), job))
	return &engine.Result{Connection: c.Name, JobID: job.ID, Status: job.Status}
}

func (w *world) server(connections ...*pipeline.Connection) *Scheduler {
	s := New(Options{Store: w.open(), Run: w.run, Queue: 2, KeepJobs: 100, Link: func(*engine.Result) string { return "http://link" }})
	s.now = w.now
	s.Set(connections, 2)
	return s
}

func (w *world) step(s *Scheduler) {
	_, err := s.step(context.Background())
	assert.NoError(w, err)
}

// end ends the one run that is going on.
func (w *world) end(status store.Status, servers ...*Scheduler) {
	<-w.started <- status
	for _, s := range servers {
		s.runs.Wait()
	}
	require.Empty(w, w.started)
}

func (w *world) jobs(name string) []store.Job {
	jobs, err := w.store.Jobs(w.Context(), store.JobFilter{Connection: name})
	require.NoError(w, err)
	slices.Reverse(jobs)
	return jobs
}

func (w *world) history(name string) (lines []string) {
	for _, j := range w.jobs(name) {
		lines = append(lines, j.Connection+" "+j.Trigger+" "+string(j.Status))
	}
	return lines
}

func connection(name, schedule string, needs ...string) *pipeline.Connection {
	return &pipeline.Connection{Connection: engine.Connection{Name: name}, Schedule: schedule, Needs: needs}
}

func TestR9DowntimeMakesOneCatchUpRun(t *testing.T) {
	for _, schedule := range []string{"@every 1h", "0 * * * *"} {
		w := newWorld(t, "")
		w.step(w.server(connection("a", schedule)))
		w.pass(3*time.Hour + time.Minute)
		s := w.server(connection("a", schedule))
		w.step(s)
		w.end(store.Succeeded, s)
		w.step(s)
		assert.Equal(t, []string{"a schedule skipped", "a catch-up succeeded"}, w.history(""))
		assert.Contains(t, w.jobs("a")[0].Error, "2 ticks, from 2026-03-01 01:00:00 UTC to 2026-03-01 02:00:00 UTC")
		assert.Equal(t, epoch.Add(4*time.Hour), s.Status("a", store.LatestJobs{}).Next.UTC())
	}
}

func TestR9TicksAndRequestsDuringARunWait(t *testing.T) {
	w := newWorld(t, "")
	s := w.server(connection("a", "@every 2s"))
	w.step(s)
	for range 4 {
		w.pass(2 * time.Second)
		w.step(s)
	}
	w.end(store.Succeeded, s)
	w.step(s)
	first, err := s.Request("a", engine.Options{Trigger: "api"})
	require.NoError(t, err)
	second, _ := s.Request("a", engine.Options{Trigger: "ui"})
	assert.Same(t, first, second)
	_, err = s.Request("a", engine.Options{DryRun: true})
	require.ErrorIs(t, err, ErrConflict)
	w.step(s)
	w.end(store.Succeeded, s)
	w.step(s)
	w.end(store.Failed, s)
	assert.Equal(t, store.Failed, first.Result(t.Context()).Status)
	assert.Equal(t, []string{"a schedule succeeded", "a schedule skipped", "a catch-up succeeded", "a api failed"}, w.history(""))
}

func TestReplicasNeverStartOneTickTwice(t *testing.T) {
	w := newWorld(t, testenv.Postgres(t).URL)
	var replicas []*Scheduler
	for range 3 {
		replicas = append(replicas, w.server(connection("a", "@every 2s")))
	}
	w.step(replicas[0])
	for range 10 {
		w.pass(2 * time.Second)
		var steps sync.WaitGroup
		for _, s := range replicas {
			steps.Go(func() { w.step(s) })
		}
		steps.Wait()
		w.end(store.Succeeded, replicas...)
	}
	assert.Equal(t, slices.Repeat([]string{"a schedule succeeded"}, 10), w.history(""))
}

func TestNeedsGoFirstOnAnyReplicaAndFailuresAreAnnounced(t *testing.T) {
	var posted atomic.Value
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted.Store(string(body))
	}))
	defer hook.Close()
	w, after := newWorld(t, ""), connection("after", "@hourly", "before")
	after.Notify = []notify.Target{{URL: hook.URL}}
	s, other := w.server(after, connection("before", "@hourly")), w.server(after, connection("before", "@hourly"))
	w.step(s)
	for _, status := range []store.Status{store.Succeeded, store.Failed} {
		w.pass(time.Hour)
		w.step(s)
		w.step(other)
		w.end(status, s, other)
		w.step(s)
		if status == store.Succeeded {
			w.end(status, s)
		}
	}
	s.runs.Wait()
	assert.Equal(t, []string{"before schedule succeeded", "after schedule succeeded", "before schedule failed", "after schedule failed"}, w.history(""))
	assert.Contains(t, posted.Load(), "it needs before")
	assert.Contains(t, posted.Load(), "http://link")
}

func TestTheQueueHasALimitAndRunsCanBeCancelled(t *testing.T) {
	w := newWorld(t, "")
	s := w.server(connection("a", ""), connection("b", ""), connection("c", ""), connection("d", ""), connection("e", ""))
	for _, name := range []string{"a", "b", "c", "d"} {
		_, err := s.Request(name, engine.Options{Trigger: "api"})
		require.NoError(t, err)
		w.step(s)
	}
	_, err := s.Request("e", engine.Options{})
	require.ErrorIs(t, err, ErrQueueFull)
	<-w.started
	<-w.started
	assert.Equal(t, []Status{{Running: true}, {Queued: true}}, []Status{s.Status("b", store.LatestJobs{}), s.Status("c", store.LatestJobs{})})
	for _, name := range []string{"d", "c", "b", "a"} {
		require.NoError(t, s.Cancel(t.Context(), name))
	}
	s.runs.Wait()
	assert.ElementsMatch(t, []string{"a api cancelled", "b api cancelled", "c api skipped", "d api skipped"}, w.history(""))
}

func TestPausesAndNewSchedulesOweNothing(t *testing.T) {
	w := newWorld(t, "")
	s := w.server(connection("a", "@every 1h"))
	w.step(s)
	require.NoError(t, s.SetPaused(t.Context(), "a", true))
	w.pass(150 * time.Minute)
	s = w.server(connection("a", "@every 1h"))
	w.step(s)
	assert.Equal(t, Status{Paused: true}, s.Status("a", store.LatestJobs{}))
	require.NoError(t, s.SetPaused(t.Context(), "a", false))
	w.step(s)
	assert.Equal(t, epoch.Add(3*time.Hour), s.Status("a", store.LatestJobs{}).Next)

	paris := connection("a", "0 2 * * *")
	paris.Timezone = "Europe/Paris"
	s.Set([]*pipeline.Connection{paris}, 1)
	w.step(s)
	w.step(s)
	assert.Equal(t, epoch.Add(25*time.Hour), s.Status("a", store.LatestJobs{}).Next.UTC())
	assert.Empty(t, w.history(""))
}

func TestATickThatAShutdownCutShortRunsAgain(t *testing.T) {
	w := newWorld(t, "")
	s := w.server(connection("a", "@daily"))
	w.step(s)
	w.pass(24 * time.Hour)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		<-w.started
		stop()
	}()
	s.Serve(ctx)
	s = w.server(connection("a", "@daily"))
	w.step(s)
	w.end(store.Succeeded, s)
	assert.Equal(t, []string{"a schedule cancelled", "a schedule succeeded"}, w.history(""))
}

func TestEveryTickIsCountedOnceHoweverOftenTheClockIsRead(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		schedule, err := pipeline.ParseSchedule(rapid.SampledFrom([]string{"@every 90s", "*/7 * * * *", "30 2 * * *"}).Draw(t, "schedule"), "Europe/Paris")
		require.NoError(t, err)
		tick, now, count := epoch, epoch, int64(0)
		for _, seconds := range rapid.SliceOfN(rapid.IntRange(0, 300_000), 1, 12).Draw(t, "waits") {
			now = now.Add(time.Duration(seconds) * time.Second)
			s := ticksUntil(schedule, tick, now)
			tick, count = s.last, count+s.count
			require.True(t, schedule.Next(tick).After(now))
		}
		require.Equal(t, ticksUntil(schedule, epoch, now).count, count)
	})
}

func TestAConnectionIsOverdueOnlyIfARunWasDue(t *testing.T) {
	w := newWorld(t, "")
	s := w.server(connection("a", ""))
	succeeded := &store.Job{Status: store.Succeeded, StartedAt: w.now(), FinishedAt: w.now()}
	latest := store.LatestJobs{Finished: succeeded, Succeeded: succeeded, Outcome: succeeded}
	isOverdue := func() bool {
		_, err := s.readClocks(t.Context())
		require.NoError(t, err)
		return s.Status("a", latest).Overdue
	}
	w.pass(10 * time.Hour)
	s.Set([]*pipeline.Connection{connection("a", "@every 1h")}, 1)
	assert.False(t, isOverdue(), "a first schedule")
	w.step(s)
	assert.False(t, isOverdue())

	require.NoError(t, s.SetPaused(t.Context(), "a", true))
	w.pass(10 * time.Hour)
	require.NoError(t, s.SetPaused(t.Context(), "a", false))
	assert.False(t, isOverdue(), "a pause")

	latest.Finished = &store.Job{Status: store.Cancelled, Trigger: TriggerSchedule, StartedAt: w.now()}
	assert.True(t, isOverdue(), "the run of a tick was cancelled")
	latest.Finished = succeeded
	w.pass(time.Hour + 2*margin)
	assert.True(t, isOverdue(), "a tick is late")
}

func TestAVerificationFollowsTheRunOfItsTickAndIsStartedOnce(t *testing.T) {
	w := newWorld(t, "")
	c := connection("a", "@hourly")
	c.Verify = "@hourly"
	a, b := w.server(c), w.server(c)
	verified := 0
	a.opts.Verify = func(*pipeline.Connection) { verified++ }
	b.opts.Verify = a.opts.Verify
	w.step(a)
	w.pass(time.Hour)
	w.step(a)
	assert.Zero(t, verified, "the run is not over")
	w.end(store.Succeeded, a)
	w.step(b)
	w.step(a)
	assert.Equal(t, 1, verified)

	require.NoError(t, a.SetPaused(t.Context(), "a", true))
	w.pass(time.Hour)
	w.step(a)
	assert.Equal(t, 1, verified, "it is paused")
}
