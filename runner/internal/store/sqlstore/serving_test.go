package sqlstore

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/runner/internal/store"
)

func TestDocumentsAreEncryptedAndCounted(t *testing.T) {
	eachBackend(t, func(t *testing.T, opts Options) {
		s, ctx := open(t, opts), t.Context()
		require.NoError(t, s.CreateDocument(ctx, "endpoint", "a", []byte("first")))
		require.ErrorIs(t, s.CreateDocument(ctx, "endpoint", "a", []byte("second")), store.ErrExists)
		require.NoError(t, s.SaveDocument(ctx, "endpoint", "a", []byte("hunter2")))
		require.NoError(t, s.SaveDocument(ctx, "other", "a", []byte("x")))
		assert.Equal(t, map[string][]byte{"a": []byte("hunter2")}, must(s.Documents(ctx, "endpoint")))
		assert.NotContains(t, string(must(get[[]byte](ctx, s, `SELECT body FROM documents WHERE kind = 'endpoint'`))), "hunter2")
		require.NoError(t, s.DeleteDocument(ctx, "endpoint", "a"))
		require.ErrorIs(t, failure(s.Document(ctx, "endpoint", "a")), store.ErrNotFound)
		assert.EqualValues(t, 4, must(s.Revision(ctx)))
	})
}

func TestOnlyOneSwapOfAClockWins(t *testing.T) {
	eachBackend(t, func(t *testing.T, opts Options) {
		s, ctx := open(t, opts), t.Context()
		first := store.Clock{Schedule: "@daily", Tick: time.Unix(60, 0).UTC()}
		second := store.Clock{Schedule: "@daily", Tick: time.Unix(120, 0).UTC(), Paused: true}
		assert.True(t, must(s.SwapClock(ctx, "c", store.Clock{}, first)))
		assert.False(t, must(s.SwapClock(ctx, "c", store.Clock{}, second)))
		require.NoError(t, s.SetPaused(ctx, "c", true))
		assert.True(t, must(s.SwapClock(ctx, "c", first, second)))
		assert.False(t, must(s.SwapClock(ctx, "c", first, second)))
		assert.Equal(t, map[string]store.Clock{"c": second}, must(s.Clocks(ctx)))
	})
}

func TestAJobThatIsCancelledWhileFailingIsAnOutcome(t *testing.T) {
	eachBackend(t, func(t *testing.T, opts Options) {
		s, ctx := open(t, opts), t.Context()
		for _, job := range []store.Job{
			{Kind: "sync", Status: store.Succeeded},
			{Kind: "sync", Status: store.Cancelled, WasFailing: true},
			{Kind: "repair", Status: store.Cancelled, WasFailing: true},
			{Kind: "sync", Status: store.Cancelled},
		} {
			job.Connection = "a"
			require.NoError(t, s.CreateJob(ctx, &job))
		}
		latest := must(s.LatestJobs(ctx, "a"))
		assert.Equal(t, []int64{2, 4}, []int64{latest.Outcome.ID, latest.Finished.ID})
		assert.Equal(t, store.Cancelled, latest.Outcome.Status)
		assert.True(t, latest.Outcome.WasFailing)
		assert.Equal(t, []int64{4, 3, 2}, ids(must(s.Jobs(ctx, store.JobFilter{Status: store.Cancelled}))))
	})
}

func TestLatestJobsAndForgetting(t *testing.T) {
	eachBackend(t, func(t *testing.T, opts Options) {
		s, ctx := open(t, opts), t.Context()
		addJobs(t, s, 4, `'a'`, `CASE i WHEN 3 THEN 'failed' WHEN 4 THEN 'skipped' ELSE 'succeeded' END`)
		addJobs(t, s, 1, `'dead'`, `'running'`)
		a := must(s.LatestJobs(ctx, "a"))
		assert.Equal(t, []int64{2, 3}, []int64{a.Succeeded.ID, a.Finished.ID})
		assert.Equal(t, a, must(s.AllLatestJobs(ctx, 0))["a"])
		recent := must(s.AllLatestJobs(ctx, 4))
		require.Len(t, recent, 1)
		assert.Equal(t, store.Interrupted, recent["dead"].Finished.Status)

		require.NoError(t, s.SaveEntries(ctx, "a", []store.Entry{entry("", "s", `{}`)}))
		require.NoError(t, s.Forget(ctx, "a"))
		assert.Empty(t, must(s.Entries(ctx, "a")))
		assert.Equal(t, []int64{5}, ids(must(s.Jobs(ctx, store.JobFilter{}))))
	})
}
