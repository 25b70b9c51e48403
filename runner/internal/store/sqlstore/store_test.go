package sqlstore

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/store"
)

const testKey = "the key that the tests use"

func TestMain(m *testing.M) {
	if opts := os.Getenv(holderVariable); opts != "" {
		holdLock(opts)
	}
	testenv.Main(m)
}

// eachBackend runs a test against a store of each kind that does not exist yet.
func eachBackend(t *testing.T, test func(*testing.T, Options)) {
	t.Run("sqlite", func(t *testing.T) { test(t, Options{Dir: t.TempDir() + "/a ?#%b", SecretKey: testKey}) })
	t.Run("postgres", func(t *testing.T) { test(t, Options{URL: testenv.Postgres(t).URL, SecretKey: testKey}) })
}

func open(t *testing.T, opts Options) *Store {
	t.Helper()
	s := must(Open(t.Context(), opts))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func failure[T any](_ T, err error) error { return err }

func ids(jobs []store.Job) (ids []int64) {
	for _, j := range jobs {
		ids = append(ids, j.ID)
	}
	return ids
}

func entry(namespace, name, state string) store.Entry {
	id := protocol.StreamID{Name: name, Namespace: namespace}
	return store.Entry{Stream: id, State: protocol.NewStreamState(id, []byte(state)), LoadRecord: []byte(`{"mode":"append"}`)}
}

// addJobs adds n jobs at once, with SQL for the connection and the status of the ith.
func addJobs(t testing.TB, s *Store, n int, connection, status string) {
	require.NoError(t, s.exec(t.Context(), fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < %d)
		INSERT INTO jobs (`+jobColumns+`) SELECT %s, 'sync', 'cli', %s, 1, 2, 1, 0, 0, 0, '' FROM n`, n, connection, status)))
}

func TestS2SavingEntriesKeepsTheOthers(t *testing.T) {
	eachBackend(t, func(t *testing.T, opts Options) {
		s, ctx := open(t, opts), t.Context()
		a, b, odd := entry("", "a", `{"n":9007199254740993}`), entry("", "b", `{"n":1}`), entry("s", "\x00é", `{"t":"\u0000"}`)
		require.NoError(t, s.SaveEntries(ctx, "c", []store.Entry{odd, b, a, {}}))
		require.NoError(t, s.SaveEntries(ctx, "other", []store.Entry{entry("", "a", `{}`)}))
		cleared := store.Entry{Stream: b.Stream}
		require.NoError(t, s.SaveEntries(ctx, "c", []store.Entry{b, cleared}))
		require.NoError(t, s.SaveEntries(ctx, "c", nil))
		assert.Error(t, s.SaveEntries(ctx, "c", []store.Entry{entry("", "x", `{`), b}))
		assert.Equal(t, []store.Entry{{}, a, cleared, odd}, must(open(t, opts).Entries(ctx, "c")))
	})
}

func TestDefinitionsAndSecretsAreEncrypted(t *testing.T) {
	eachBackend(t, func(t *testing.T, opts Options) {
		s, ctx := open(t, opts), t.Context()
		assert.ErrorIs(t, failure(s.Definition(ctx, "a")), store.ErrNotFound)
		assert.ErrorIs(t, failure(s.Secret(ctx, "hidden key")), store.ErrNotFound)
		for _, value := range []string{`"hidden 1"`, `"hidden 2"`} {
			require.NoError(t, s.SaveDefinition(ctx, "a", []byte(value)))
			require.NoError(t, s.SaveDefinition(ctx, "B", []byte(value)))
			require.NoError(t, s.SaveSecret(ctx, "hidden key", []byte(value)))
			assert.Equal(t, value, string(must(s.Definition(ctx, "a"))))
			assert.Equal(t, value, string(must(s.Secret(ctx, "hidden key"))))
		}
		assert.Equal(t, []string{"B", "a"}, must(s.Connections(ctx)))
		stored := must(all(ctx, s, scanText, `SELECT definition FROM connections UNION ALL SELECT value FROM secrets UNION ALL SELECT key_hash FROM secrets`))
		assert.Len(t, stored, 4)
		assert.NotContains(t, strings.Join(stored, ""), "hidden")
	})
}

func TestSpecsAreCached(t *testing.T) {
	eachBackend(t, func(t *testing.T, opts Options) {
		s, ctx := open(t, opts), t.Context()
		assert.ErrorIs(t, failure(s.Spec(ctx, "d")), store.ErrNotFound)
		spec := &protocol.Spec{ConnectionSpecification: []byte(`{"z":1,"a":2}`), Extra: protocol.Extra{"new": json.RawMessage(`1`)}}
		require.NoError(t, s.SaveSpec(ctx, "d", &protocol.Spec{}))
		require.NoError(t, s.SaveSpec(ctx, "d", spec))
		assert.Equal(t, spec, must(s.Spec(ctx, "d")))
	})
}

func TestJobs(t *testing.T) {
	eachBackend(t, func(t *testing.T, opts Options) {
		s, ctx := open(t, opts), t.Context()
		defer must(s.Lock(ctx, "a")).Unlock()
		job := &store.Job{Connection: "a", Kind: "sync", Trigger: "cli", Status: store.Running, StartedAt: time.UnixMicro(1700000000123456).UTC()}
		require.NoError(t, s.CreateJob(ctx, job))
		assert.Equal(t, job, must(s.Job(ctx, job.ID)))

		assert.False(t, must(s.CancelRequested(ctx, job.ID)))
		require.NoError(t, s.RequestCancel(ctx, job.ID))
		job.Status, job.FinishedAt, job.Error, job.Summary = store.Cancelled, job.StartedAt.Add(time.Second), "a\x00\xff", []byte(`{"a":1}`)
		job.Attempts, job.RecordsRead, job.RecordsCommitted, job.Bytes = 1, 2, 3, 1<<40
		require.NoError(t, s.UpdateJob(ctx, job))
		assert.True(t, must(s.CancelRequested(ctx, job.ID)))
		job.CancelRequested, job.Error = true, "a\uFFFD\uFFFD"
		assert.Equal(t, job, must(s.Job(ctx, job.ID)))

		addJobs(t, s, 3, `'b'`, `'failed'`)
		for filter, want := range map[store.JobFilter][]int64{
			{}: {4, 3, 2, 1}, {Connection: "a"}: {1}, {Status: store.Running}: nil,
			{Connection: "b", Status: store.Failed, Before: 4, Limit: 1}: {3},
		} {
			assert.Equal(t, want, ids(must(s.Jobs(ctx, filter))), filter)
		}
		assert.Nil(t, must(s.Jobs(ctx, store.JobFilter{Connection: "a"}))[0].Summary)
		for _, err := range []error{
			failure(s.Job(ctx, 9)), failure(s.CancelRequested(ctx, 9)), s.RequestCancel(ctx, 9),
			s.UpdateJob(ctx, &store.Job{ID: 9}), s.AppendLogs(ctx, 9, []store.LogLine{{}}),
		} {
			assert.ErrorIs(t, err, store.ErrNotFound)
		}

		require.NoError(t, s.Prune(ctx, "b", 0))
		require.NoError(t, s.CreateJob(ctx, job))
		assert.EqualValues(t, 5, job.ID, "an id is never used again")
	})
}

func TestLogsOfSeveralWritersHaveNoGaps(t *testing.T) {
	eachBackend(t, func(t *testing.T, opts Options) {
		s, ctx := open(t, opts), t.Context()
		addJobs(t, s, 1, `'a'`, `'failed'`)
		line := store.LogLine{Time: time.UnixMicro(5).UTC(), Level: "info", From: "source", Message: "é"}
		var wg sync.WaitGroup
		for _, writer := range []*Store{s, s, open(t, opts)} {
			wg.Go(func() { assert.NoError(t, writer.AppendLogs(ctx, 1, append(make([]store.LogLine, 119), line))) })
		}
		wg.Wait()
		assert.Len(t, must(s.Logs(ctx, 1, 0, 0)), 360)
		line.Seq = 240
		assert.Equal(t, []store.LogLine{line, {Seq: 241}}, must(s.Logs(ctx, 1, 239, 2)))
	})
}

func TestR10PruningKeepsStateAndTheLastSuccess(t *testing.T) {
	eachBackend(t, func(t *testing.T, opts Options) {
		s, ctx := open(t, opts), t.Context()
		defer must(s.Lock(ctx, "a")).Unlock()
		addJobs(t, s, 1, `'a'`, `'running'`)
		addJobs(t, s, 5000, `'a'`, `CASE WHEN i < 10 THEN 'succeeded' ELSE 'failed' END`)
		addJobs(t, s, 200, `'b'`, `'failed'`)
		require.NoError(t, s.exec(ctx, `INSERT INTO logs SELECT id, 1, 0, '', '', '' FROM jobs`))
		entries := []store.Entry{entry("", "users", `{"id":1}`)}
		require.NoError(t, s.SaveEntries(ctx, "a", entries))

		require.NoError(t, s.Prune(ctx, "a", 100))
		require.NoError(t, s.Prune(ctx, "b", 200))
		kept := ids(must(s.Jobs(ctx, store.JobFilter{Connection: "a"})))
		assert.Equal(t, []int64{4902, 10, 1}, kept[99:])
		assert.Equal(t, 302, must(get[int](ctx, s, `SELECT count(*) FROM logs`)))
		assert.Equal(t, entries, must(s.Entries(ctx, "a")))
	})
}

func BenchmarkLongHistory(b *testing.B) {
	for name, opts := range map[string]Options{"sqlite": {Dir: b.TempDir()}, "postgres": {URL: testenv.Postgres(b).URL, SecretKey: testKey}} {
		s, ctx := must(Open(b.Context(), opts)), b.Context()
		addJobs(b, s, 100_000, `'c' || (i % 500)`, `CASE WHEN i % 7 = 0 THEN 'failed' ELSE 'succeeded' END`)
		for what, run := range map[string]func(){
			"open":       func() { _ = must(Open(ctx, opts)).Close() },
			"newest":     func() { must(s.Jobs(ctx, store.JobFilter{Limit: 50})) },
			"connection": func() { must(s.Jobs(ctx, store.JobFilter{Connection: "c7", Limit: 50})) },
			"success":    func() { must(s.Jobs(ctx, store.JobFilter{Connection: "c7", Status: store.Succeeded, Limit: 1})) },
			"failed":     func() { must(s.Jobs(ctx, store.JobFilter{Status: store.Failed, Before: 50_000, Limit: 50})) },
			"prune":      func() { require.NoError(b, s.Prune(ctx, "c7", 200)) },
		} {
			b.Run(name+"/"+what, func(b *testing.B) {
				for b.Loop() {
					run()
				}
			})
		}
		require.NoError(b, s.Close())
	}
}
