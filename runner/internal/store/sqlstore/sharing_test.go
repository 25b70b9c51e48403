package sqlstore

import (
	"encoding/json"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/runner/internal/store"
)

func hosted(t *testing.T) (*Store, *store.Job, store.Lock) {
	s := open(t, Options{URL: testenv.Postgres(t).URL, SecretKey: testKey})
	job := &store.Job{Connection: "shop", Status: store.Running}
	return s, job, must(s.Sharing().Host(t.Context(), job))
}

func TestASharedJobRunsWhileAnyoneHoldsIt(t *testing.T) {
	s, job, host := hosted(t)
	ctx, sharing := t.Context(), s.Sharing()
	is := func(want store.Status) {
		t.Helper()
		var probes sync.WaitGroup
		for range 8 {
			probes.Go(func() { assert.Equal(t, want, must(s.Job(ctx, job.ID)).Status) })
		}
		probes.Wait()
	}
	first, second := must(sharing.Join(ctx, job.ID, 0)), must(sharing.Join(ctx, job.ID, 1))
	assert.True(t, must(sharing.Hosted(ctx, job.ID)))
	host.Unlock()
	first.Unlock()
	assert.False(t, must(sharing.Hosted(ctx, job.ID)))
	is(store.Running)
	assert.ErrorIs(t, failure(s.Lock(ctx, "shop")), store.ErrBusy)
	assert.ErrorIs(t, failure(sharing.Host(ctx, &store.Job{Connection: "shop"})), store.ErrBusy)
	next := make(chan store.Lock)
	go func() { next <- must(sharing.Join(ctx, job.ID, 1)) }()
	require.Eventually(t, func() bool {
		return must(get[bool](ctx, s, `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`))
	}, time.Minute, 10*time.Millisecond, "only one process is that worker")

	second.Unlock()
	(<-next).Unlock()
	is(store.Interrupted)
	require.NoError(t, s.CreateJob(ctx, &store.Job{Connection: "shop", Status: store.Skipped}))
	defer must(sharing.Join(ctx, job.ID, 0)).Unlock()
	is(store.Running)
}

func TestNobodyJoinsAJobThatHasEndedOrBeenOvertaken(t *testing.T) {
	s, job, host := hosted(t)
	ctx, sharing := t.Context(), s.Sharing()
	host.Unlock()
	local := must(s.Lock(ctx, "shop"))
	assert.ErrorIs(t, failure(sharing.Join(ctx, job.ID, 0)), store.ErrEnded)
	local.Unlock()

	later := &store.Job{Connection: "shop", Status: store.Running}
	defer must(sharing.Host(ctx, later)).Unlock()
	assert.ErrorIs(t, failure(sharing.Join(ctx, job.ID, 0)), store.ErrEnded)
	later.Status = store.Failed
	require.NoError(t, s.UpdateJob(ctx, later))
	assert.ErrorIs(t, failure(sharing.Join(ctx, later.ID, 0)), store.ErrEnded)
	assert.ErrorIs(t, failure(sharing.Join(ctx, 99, 0)), store.ErrEnded)
	later.Status = store.Running
	assert.ErrorIs(t, s.UpdateJob(ctx, later), store.ErrNotFound, "a late report of progress")
}

func TestTheFirstProposalAndTheLastPartAreKept(t *testing.T) {
	s, job, host := hosted(t)
	defer host.Unlock()
	ctx, sharing := t.Context(), s.Sharing()
	for _, body := range []string{"1", "2"} {
		assert.Equal(t, "1", string(must(sharing.Agree(ctx, job.ID, []byte(body)))))
		require.NoError(t, sharing.SaveResult(ctx, job.ID, 3, []byte(body)))
	}
	assert.Equal(t, map[int]json.RawMessage{3: []byte("2")}, must(sharing.Results(ctx, job.ID)))
	assert.Nil(t, open(t, Options{Dir: t.TempDir()}).Sharing())
}
