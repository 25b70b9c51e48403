package integration

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func (w *workspace) puppets(by way, source, dest string, more ...string) []string {
	return w.syncArgs(by.puppet(), "act: "+cmp.Or(source, "well"), by.puppet(), "act: "+cmp.Or(dest, "well"), with(more, "--name", "show", "--retries", "0")...)
}

func TestR1ADestinationDiesUnderAnEndlessSource(t *testing.T) {
	eachWay(t, func(t *testing.T, by way) {
		w := newWorkspace(t)
		for act, want := range map[string]string{"die": "exited with code 1", "await death": "killed by signal 9"} {
			c := w.start(w.puppets(by, "endless", act, "--log-level", "debug")...)
			eventually(t, "ten records", func() bool { return strings.Contains(c.stderr.String(), "the disk is on fire") })
			died := time.Now()
			if act == "await death" {
				by.killPuppet(c, "write")
			}
			_, failure, _ := strings.Cut(c.wait().exits(1).stderr, "error: destination")
			assert.Less(t, time.Since(died), 30*time.Second)
			assert.Regexp(t, "(?s)"+want+".*the disk is on fire", failure)
			if by.images {
				assert.Empty(t, c.containers())
			}
		}
	})
}

func TestR2NoisyConnectorsDoNotDeadlock(t *testing.T) {
	eachWay(t, func(t *testing.T, by way) {
		w := newWorkspace(t)
		o := w.ok(w.puppets(by, "noisy", "noisy", "--json")...)
		assert.EqualValues(t, 5000, o.summary().Committed)
		assert.Less(t, len(o.stderr), 10_000, "their chatter belongs in the job's log")
		assert.Contains(t, w.ok("jobs", "logs", "show").stdout, "the log has reached 4 MiB")
	})
}

// awaitState waits until the connection has saved the puppet's first checkpoint.
func (w *workspace) awaitState() {
	eventually(w.t, "a checkpoint", func() bool { return strings.Contains(w.run("state", "show", "show", "--local").stdout, `"id": 1`) })
}

func (w *workspace) statuses() (statuses []string) {
	var jobs []struct{ Status string }
	w.ok("jobs", "list", "--json").decode(&jobs)
	for _, job := range jobs {
		statuses = append(statuses, job.Status)
	}
	return statuses
}

func TestR4CancellingAConnectorThatIgnoresSIGTERM(t *testing.T) {
	eachWay(t, func(t *testing.T, by way) {
		for code, stop := range map[int]func(*workspace, *command){
			130: func(_ *workspace, c *command) { require.NoError(t, c.Process.Signal(syscall.SIGINT)) },
			143: func(_ *workspace, c *command) { require.NoError(t, c.Process.Signal(syscall.SIGTERM)) },
			1: func(w *workspace, _ *command) {
				w.run(w.puppets(by, "stubborn", "")...).exits(1, "already running", "jobs cancel")
				assert.Contains(t, w.ok("jobs", "cancel", "1").stdout, "cancelled")
			},
		} {
			if by.images && code != 130 {
				continue
			}
			w := newWorkspace(t, "LIGHTER_GRACE=500ms")
			c := w.start(with(w.puppets(by, "stubborn", "", "--json"), "--retries", "3")...)
			w.awaitState()
			stop(w, c)
			s := c.wait().exits(code).summary()
			assert.Equal(t, []any{"cancelled", 1, int64(1)}, []any{s.Status, s.Attempts, s.Committed})
			assert.Equal(t, []string{"cancelled"}, w.statuses())
			if by.images {
				assert.Empty(t, c.containers())
			}
		}
	})
}

func TestR4AfterKill9TheNextRunCleansUpAndR7NoSecretIsVisibleMeanwhile(t *testing.T) {
	eachWay(t, func(t *testing.T, by way) {
		temp := t.TempDir()
		w := newWorkspace(t, "TMPDIR="+temp)
		c := w.start(w.puppets(by, "stubborn\npassword: open-sesame", "")...)
		w.awaitState()
		children := c.children()
		for _, args := range children {
			assert.NotContains(t, args, "open-sesame")
		}
		if by.images {
			require.Len(t, c.containers(), 2)
			for _, container := range c.containers() {
				assert.NotContains(t, testenv.Docker(t, "inspect", strings.Fields(container)[0]), "open-sesame")
			}
		} else {
			require.NotEmpty(t, children)
		}
		require.NoError(t, c.Process.Kill())
		c.wait()
		assert.Equal(t, []string{"interrupted"}, w.statuses())

		w.ok(w.puppets(by, "", "", "--keep-state")...)
		assert.Equal(t, []string{"succeeded", "interrupted"}, w.statuses())
		for pid := range children {
			eventually(t, "the connectors to end", func() bool {
				args, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "cmdline"))
				return len(args) == 0
			})
		}
		if by.images {
			assert.Empty(t, c.containers())
		}
		require.NoError(t, filepath.WalkDir(temp, func(path string, entry os.DirEntry, err error) error {
			assert.True(t, entry.IsDir(), "%s was left behind", path)
			return err
		}))
	})
}

func TestR5LargeRecordsArriveWithinAMemoryLimit(t *testing.T) {
	testenv.NeedDocker(t)
	t.Parallel()
	by := way{t, true}
	server := captureServer(t) // on the shared one, every new replication slot would wait for these long transactions
	for act, want := range map[string]string{"huge": "1|67108864", "growing": "12000|2097162000"} {
		db, w := server.Database(t), newWorkspace(t)
		w.ok(w.syncArgs(by.puppet(), "act: "+act, by.ref("destination-postgres"), "url: "+db.URL, "--memory", "512MiB", "--retries", "0")...)
		assert.Equal(t, []string{want}, db.Rows("SELECT count(*), sum(octet_length(text)) FROM rows"))
	}
	w := newWorkspace(t)
	by.runClean(w, w.puppets(by, "too huge", "")...).exits(1, "stream rows: a message is larger than the limit of 128 MiB")
	by.runClean(w, w.puppets(by, "greedy", "", "--memory", "64MiB")...).exits(1, "ran out of memory", "--memory")
}

func TestAConnectorThatCrashesOrPrintsRubbishLosesNoState(t *testing.T) {
	eachWay(t, func(t *testing.T, by way) {
		w := newWorkspace(t)
		w.ok(w.puppets(by, "", "")...)
		before := w.ok("state", "show", "show").stdout
		require.Contains(t, before, `"id": 3`)
		for act, want := range map[string]string{"crash": "segmentation fault", "rubbish": "cut off or malformed"} {
			o := by.runClean(w, w.puppets(by, act, "", "--keep-state")...).exits(1, "error: source", want)
			assert.Equal(t, 1, strings.Count(o.stderr, "error:"))
		}
		assert.Equal(t, before, w.ok("state", "show", "show").stdout)
	})
}

func TestBadInputGetsOneClearErrorAndTheRightExitCode(t *testing.T) {
	t.Parallel()
	const faker, sqlite = "builtin:source-faker", "builtin:destination-sqlite"
	db := testenv.Postgres(t)
	for name, tt := range map[string]struct {
		source, config string
		more           []string
		code           int
		want           []string
	}{
		"a wrong password":   {"builtin:source-postgres", "url: " + strings.Replace(db.URL, testenv.PostgresPassword, "open-sesame", 1), nil, 1, []string{"check failed", "password"}},
		"a broken schema":    {"builtin:source-postgres", "host: db\nport: open-sesame\npasword: open-sesame", nil, 2, []string{"src.yaml:2:7: port", "1 to 65535", `did you mean "password"`}},
		"an unset variable":  {faker, "count: ${NOT_SET}", nil, 2, []string{"NOT_SET"}},
		"an unknown stream":  {faker, "{}", []string{"--stream", "user"}, 2, []string{`did you mean "users"`}},
		"an unknown mode":    {faker, "{}", []string{"--mode", "upsret"}, 2, []string{`did you mean "upsert"`}},
		"an unknown builtin": {"builtin:source-fakr", "{}", nil, 2, []string{"did you mean builtin:source-faker"}},
		"swapped ends":       {sqlite, "path: x.db", nil, 2, []string{"is a destination, but is used as a source"}},
		"no daemon":          {"lighter.local/source-faker", "{}", nil, 2, []string{"Docker", "builtin:source-faker"}},
		"not a connector":    {"exec:true", "{}", nil, 1, []string{"ended without a SPEC message"}},
		"an unknown flag":    {faker, "{}", []string{"--streams", "x"}, 2, []string{`did you mean "--stream"`}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t, "DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "none.sock"))
			o := w.run(w.syncArgs(tt.source, tt.config, sqlite, "path: out.db", tt.more...)...).exits(tt.code, tt.want...)
			assert.Equal(t, 1, strings.Count(o.stderr, "error:"), o.stderr)
			assert.NotContains(t, o.stderr, "open-sesame")
			assert.Empty(t, o.stdout)
			assert.NoFileExists(t, w.path("out.db"))
		})
	}
	t.Run("an undeclared mode", func(t *testing.T) {
		w := newWorkspace(t)
		w.run(w.syncArgs(faker, "{}", way{t, false}.puppet(), "{}", "--mode", "upsert", "--stream", "users")...).
			exits(2, "which the destination does not declare", "the connectors offer these modes: full-append, append")
	})
	t.Run("a missing image", func(t *testing.T) {
		testenv.NeedDocker(t)
		w := newWorkspace(t)
		way{t, true}.runClean(w, w.syncArgs("lighter.local/source-nothing", "{}", sqlite, "path: out.db")...).exits(2, "in its project's folder")
		way{t, true}.runClean(w, w.syncArgs("lighter.local/source-faker:absent", "{}", sqlite, "path: out.db")...).exits(2, "builtin:source-faker needs no image")
	})
}
