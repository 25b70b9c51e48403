package sqlstore

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/store"
)

func refused(t *testing.T, opts Options, want string) {
	t.Helper()
	_, err := Open(t.Context(), opts)
	require.ErrorContains(t, err, want)
	assert.Equal(t, protocol.ConfigError, protocol.AsFailure(err).Kind)
	assert.NotEmpty(t, protocol.AsFailure(err).Hint)
}

func TestManyOpenANewStoreAtOnce(t *testing.T) {
	eachBackend(t, func(t *testing.T, opts Options) {
		if opts.URL == "" {
			opts.SecretKey = ""
		}
		var wg sync.WaitGroup
		for i := range 6 {
			wg.Go(func() { assert.NoError(t, open(t, opts).SaveSecret(t.Context(), fmt.Sprint(i), []byte("v"))) })
		}
		startHolder(t, opts)()
		wg.Wait()
		s := open(t, opts)
		for i := range 6 {
			assert.Equal(t, "v", string(must(s.Secret(t.Context(), fmt.Sprint(i)))))
		}
	})
}

func TestWrongKeysAndNewerStoresAreRefused(t *testing.T) {
	eachBackend(t, func(t *testing.T, opts Options) {
		s := open(t, opts)
		with := func(key string) Options { return Options{opts.Dir, opts.URL, key} }
		refused(t, with("short"), "at least 16 characters")
		refused(t, with(testKey+"!"), "another secret key")
		refused(t, with(""), map[bool]string{true: "secret key is missing", false: "LIGHTER_SECRET_KEY is not set"}[opts.URL == ""])

		require.NoError(t, s.exec(t.Context(), `DELETE FROM secrets; DELETE FROM connections; DELETE FROM documents; DELETE FROM key_check`))
		open(t, with("a new key, after the old was lost"))

		require.NoError(t, s.exec(t.Context(), `INSERT INTO migrations (version_id, is_applied) VALUES (999, TRUE)`))
		refused(t, opts, "format version 999")
	})
}

func TestAStoreKeepsItsOwnKeyWhenOneIsGivenLater(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, open(t, Options{Dir: dir}).SaveSecret(t.Context(), "token", []byte("rotated")))
	later := Options{Dir: dir, SecretKey: testKey}
	assert.Equal(t, "rotated", string(must(open(t, later).Secret(t.Context(), "token"))))

	require.NoError(t, os.WriteFile(filepath.Join(dir, keyFile), []byte("the key of another store"), 0o600))
	refused(t, later, "another secret key")
}

func TestVersion1Opens(t *testing.T) {
	eachBackend(t, func(t *testing.T, opts Options) {
		ctx := t.Context()
		name, opener := "sqlite", func() (*Store, error) { db, _, err := openSQLite(opts.Dir); return &Store{db: db}, err }
		if opts.URL != "" {
			name, opener = "postgres", func() (*Store, error) { db, _, err := openPostgres(opts, &watchdog{}); return &Store{db: db}, err }
		}
		raw := must(opener())
		require.NoError(t, raw.exec(ctx, string(must(os.ReadFile("testdata/v1."+name+".sql")))))
		require.NoError(t, raw.Close())

		s := open(t, opts)
		assert.Equal(t, `{"source":"shop"}`, string(must(s.Definition(ctx, "shop"))))
		assert.Equal(t, "rotated", string(must(s.Secret(ctx, "token"))))
		assert.Equal(t, []store.Entry{entry("public", "users", `{"id":7}`)}, must(s.Entries(ctx, "shop")))
		assert.Equal(t, store.Succeeded, must(s.Job(ctx, 1)).Status)
		assert.Equal(t, "done", must(s.Logs(ctx, 1, 0, 1))[0].Message)
		assert.True(t, must(s.Clocks(ctx))["shop"].Paused)
		if sharing := s.Sharing(); sharing != nil {
			assert.JSONEq(t, `{"status":"succeeded"}`, string(must(sharing.Results(ctx, 1))[0]))
		}
		job := &store.Job{Connection: "shop", Status: store.Skipped}
		require.NoError(t, s.CreateJob(ctx, job))
		assert.EqualValues(t, 2, job.ID)
	})
}

func TestTheFolderIsPrivateAndHiddenFromGit(t *testing.T) {
	git := testenv.Program(t, "git")
	for dir, want := range map[string]string{"state": "?? mine\n", ".": "?? .gitignore\n?? mine\n"} {
		repo := t.TempDir()
		require.NoError(t, exec.Command(git, "init", "-q", repo).Run())
		require.NoError(t, os.WriteFile(filepath.Join(repo, "mine"), nil, 0o644))
		open(t, Options{Dir: filepath.Join(repo, dir)})
		assert.Equal(t, want, string(must(exec.Command(git, "-C", repo, "status", "--porcelain").Output())))
		for _, name := range []string{databaseFile, databaseFile + "-wal", keyFile, locksDir} {
			assert.Zero(t, must(os.Stat(filepath.Join(repo, dir, name))).Mode().Perm()&0o077, name)
		}
	}
}

func TestPostgresKeepsToItsSchema(t *testing.T) {
	db := testenv.Postgres(t)
	db.Must(`CREATE TABLE jobs (a int); CREATE TABLE migrations (version_id int); INSERT INTO migrations VALUES (999)`)
	addJobs(t, open(t, Options{URL: db.URL, SecretKey: testKey}), 1, `'a'`, `'failed'`)
	assert.Equal(t, []string{"2|1"}, db.Rows(`SELECT count(*), (SELECT count(*) FROM lighter_store.jobs) FROM pg_tables WHERE schemaname = 'public'`))
}

func TestThePasswordIsInNoError(t *testing.T) {
	db := testenv.Postgres(t)
	for _, password := range []string{"XX-XX", "XX/XX", "1/XX", "1?XX", "1#XX", "XX%XX", "XX XX"} {
		for _, url := range []string{db.URL, db.URL + "?sslmode=nonsense", "x" + db.URL} {
			_, err := Open(t.Context(), Options{URL: strings.Replace(url, testenv.PostgresPassword, password, 1), SecretKey: testKey})
			require.Error(t, err)
			assert.NotContains(t, err.Error(), "XX")
		}
	}
}
