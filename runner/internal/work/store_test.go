package work_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/store/sqlstore"
	"github.com/lighterdata/lighter/runner/internal/work"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestInStore(t *testing.T) {
	st, err := sqlstore.Open(t.Context(), sqlstore.Options{URL: testenv.Postgres(t).URL, SecretKey: "the key that all workers have"})
	require.NoError(t, err)
	t.Cleanup(func() { st.Close() })
	testQueue(t, func(t *testing.T) work.Backend {
		job := &store.Job{Connection: "test", Status: store.Succeeded}
		require.NoError(t, st.CreateJob(t.Context(), job))
		return work.InStore(st.Sharing(), job.ID)
	})
}
