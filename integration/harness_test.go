package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// patience bounds every wait, so that a hang fails its test and not the whole binary.
const patience = 2 * time.Minute

// A workspace is an empty folder in which a user runs commands.
type workspace struct {
	t   *testing.T
	dir string
	env []string
	// packsItself says that its runner goes into an image.
	packsItself bool
	// released says that its runner is that of release 0.1.0.
	released bool
	// input is the standard input of its commands.
	input io.Reader
}

func newWorkspace(t *testing.T, env ...string) *workspace {
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LIGHTER_") })
	offline := []string{"LIGHTER_CONNECTOR_INDEX=none"}
	return &workspace{t: t, dir: t.TempDir(), env: slices.Concat(inherited, offline, env)}
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

// write creates a file and returns its name. With args, content is a format.
func (w *workspace) write(name, content string, args ...any) string {
	w.t.Helper()
	if len(args) > 0 {
		content = fmt.Sprintf(content, args...)
	}
	require.NoError(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	require.NoError(w.t, os.WriteFile(w.path(name), []byte(content), 0o755))
	return name
}

func (w *workspace) read(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(w.path(name))
	require.NoError(w.t, err)
	return string(content)
}

// A command is a runner that has been started.
type command struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr syncBuffer
	done           chan struct{}
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

// start starts the runner. It is killed when the test ends.
func (w *workspace) start(args ...string) *command {
	w.t.Helper()
	build := testenv.Binary
	if w.packsItself {
		build = testenv.PlainBinary
	}
	if w.released {
		build = testenv.Released
	}
	c := &command{Cmd: exec.Command(build(w.t, "./runner"), args...), t: w.t, done: make(chan struct{})}
	c.Dir, c.Env, c.Stdout, c.Stderr = w.dir, w.env, &c.stdout, &c.stderr
	c.Stdin = w.input
	require.NoError(w.t, c.Start())
	go func() {
		_ = c.Wait()
		close(c.done)
	}()
	w.t.Cleanup(func() {
		_ = c.Process.Kill()
		<-c.done
	})
	return c
}

// An outcome is how a command ended.
type outcome struct {
	t              *testing.T
	code           int
	stdout, stderr string
}

func (c *command) wait() outcome {
	c.t.Helper()
	select {
	case <-c.done:
	case <-time.After(patience):
		c.t.Fatalf("%v did not end\n%s", c.Args[1:], c.stderr.String())
	}
	return outcome{c.t, c.ProcessState.ExitCode(), c.stdout.String(), c.stderr.String()}
}

func (w *workspace) run(args ...string) outcome {
	w.t.Helper()
	return w.start(args...).wait()
}

// ok runs a command that must succeed.
func (w *workspace) ok(args ...string) outcome {
	w.t.Helper()
	return w.run(args...).exits(0)
}

// exits requires the exit code, and that stderr holds each of the texts.
func (o outcome) exits(code int, texts ...string) outcome {
	o.t.Helper()
	require.Equal(o.t, code, o.code, "stdout:\n%s\nstderr:\n%s", o.stdout, o.stderr)
	for _, text := range texts {
		require.Contains(o.t, o.stderr, text)
	}
	return o
}

func (o outcome) decode(v any) {
	o.t.Helper()
	require.NoError(o.t, json.Unmarshal([]byte(o.stdout), v), o.stdout)
}

// A summary is what sync --json prints.
type summary struct {
	Connection, Status string
	Attempts           int
	Read               int64 `json:"records_read"`
	Committed          int64 `json:"records_committed"`
	Flagged            int64 `json:"records_flagged"`
	Streams            []struct {
		Name, Namespace, Mode, Status string
		Read                          int64 `json:"records_read"`
		Committed                     int64 `json:"records_committed"`
	}
	Warnings      []string
	SchemaChanges []string `json:"schema_changes"`
	Metrics       map[string]int64
}

func (o outcome) summary() (s summary) {
	o.t.Helper()
	o.decode(&s)
	return s
}

// eventually waits for something that another process brings about.
func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// with returns args followed by more, and leaves args alone.
func with(args []string, more ...string) []string { return slices.Concat(args, more) }
