package sqlstore

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/runner/internal/store"
)

func TestG9SilenceIsWaitedOutOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopping := make(chan struct{})
		w := &watchdog{stopping: stopping, dropIdle: func() {}}
		waited := func() time.Duration {
			began := time.Now()
			err := w.run(context.Background(), func(ctx context.Context) error {
				<-ctx.Done()
				return ctx.Err()
			})
			require.ErrorIs(t, err, store.ErrSilent)
			return time.Since(began)
		}
		assert.Equal(t, usualPatience, waited())
		assert.Equal(t, doubtfulPatience, waited())
		assert.Zero(t, waited())
		time.Sleep(doubtLasts)
		assert.Equal(t, usualPatience, waited(), "a link that is only slow gets its chance")

		require.NoError(t, w.run(context.Background(), func(ctx context.Context) error {
			for range 100 {
				time.Sleep(doubtfulPatience / 2)
				progress(ctx)
			}
			return ctx.Err()
		}), "a long call that gets answers goes on")
		close(stopping)
		assert.Equal(t, stoppingPatience, waited())
	})
}

func TestG9WaitingToJoinIsNoSilence(t *testing.T) {
	t.Parallel()
	opening, stop := context.WithCancel(t.Context())
	s := must(Open(opening, Options{URL: testenv.Postgres(t).URL, SecretKey: testKey}))
	defer s.Close()
	job := &store.Job{Connection: "a", Status: store.Running}
	defer must(s.Sharing().Host(t.Context(), job)).Unlock()
	first := must(s.Sharing().Join(t.Context(), job.ID, 0))

	stop() // for a shorter patience
	time.AfterFunc(stoppingPatience+time.Second, first.Unlock)
	second, err := s.Sharing().Join(t.Context(), job.ID, 0)
	require.NoError(t, err)
	second.Unlock()
}
