package integration

import (
	"database/sql"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A way is how a test's connectors start: as processes or as containers.
type way struct {
	t      *testing.T
	images bool
}

// eachWay runs the test with builtins and with images.
func eachWay(t *testing.T, test func(*testing.T, way)) {
	t.Parallel()
	t.Run("processes", func(t *testing.T) { test(t, way{t, false}) })
	t.Run("images", func(t *testing.T) {
		testenv.NeedDocker(t)
		test(t, way{t, true})
	})
}

// ref returns the REF of a first-party connector.
func (w way) ref(name string) string {
	if w.images {
		return testenv.Image(w.t, name)
	}
	return "builtin:" + name
}

// puppet returns the REF of the connector in testdata/puppet. Its image is like one of Airbyte's.
func (w way) puppet() string {
	binary := testenv.Binary(w.t, "./integration/testdata/puppet")
	if w.images {
		return testenv.ForeignImage(w.t, testenv.Foreign{Name: "puppet", Entrypoint: []string{"/puppet"}, Files: map[string]string{"/puppet": binary}})
	}
	return "exec:" + binary
}

// containers returns the id and image of each container that this runner made.
func (c *command) containers() (found []string) {
	for line := range strings.Lines(testenv.Docker(c.t, "ps", "--all", "--filter", "label=io.lighter.owner", "--format", `{{.ID}} {{.Image}} {{.Label "io.lighter.owner"}}`)) {
		if fields := strings.Fields(line); strings.Contains(line, fmt.Sprintf(`"pid":%d,`, c.Process.Pid)) {
			found = append(found, fields[0]+" "+fields[1])
		}
	}
	return found
}

// children returns the command line of each process that this runner started, by its id.
func (c *command) children() map[int]string {
	found := map[int]string{}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", c.Process.Pid))
	for _, list := range lists {
		ids, _ := os.ReadFile(list)
		for id := range strings.FieldsSeq(string(ids)) {
			pid, _ := strconv.Atoi(id)
			args, _ := os.ReadFile("/proc/" + id + "/cmdline")
			found[pid] = string(args)
		}
	}
	return found
}

// connectors returns the process ids of the runner's connectors of that name, lowest first.
func (w way) connectors(c *command, name string) []int {
	processes := c.children()
	if w.images {
		processes = c.contained()
	}
	maps.DeleteFunc(processes, func(_ int, args string) bool { return !strings.Contains(args, name) })
	return slices.Sorted(maps.Keys(processes))
}

// kill sends SIGKILL to the runner's connectors of that name, if any are running.
func (w way) kill(c *command, name string) {
	for _, pid := range w.connectors(c, name) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended meanwhile
	}
}

// killPuppet sends SIGKILL to the runner's puppet that was started with that command.
func (w way) killPuppet(c *command, command string) {
	if !w.images {
		w.kill(c, "\x00"+command+"\x00")
		return
	}
	for _, container := range c.containers() {
		if id := strings.Fields(container)[0]; testenv.Docker(w.t, "inspect", "-f", "{{index .Args 0}}", id) == command {
			testenv.Docker(w.t, "kill", id)
		}
	}
}

// contained is [command.children] for the runner's containers, which it knows by
// their FIFOs in its own TMPDIR. Asking Docker would take longer than a short run does.
func (c *command) contained() map[int]string {
	found := map[int]string{}
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		args, _ := os.ReadFile(folder + "/cmdline")
		if !strings.HasSuffix(string(args), "\x00session\x00") {
			continue
		}
		if mounts, _ := os.ReadFile(folder + "/mountinfo"); strings.Contains(string(mounts), c.Dir+"/") {
			pid, _ := strconv.Atoi(filepath.Base(folder))
			found[pid] = string(args)
		}
	}
	return found
}

// runClean runs a command, and requires that it leaves no container.
func (w way) runClean(ws *workspace, args ...string) outcome {
	w.t.Helper()
	c := ws.start(args...)
	o := c.wait()
	if w.images {
		require.Empty(w.t, c.containers())
	}
	return o
}

// syncArgs writes both configs, and returns the command line that syncs with them.
func (w *workspace) syncArgs(source, sourceConfig, dest, destConfig string, more ...string) []string {
	return with([]string{
		"sync", "--source", source, "--source-config", w.write("src.yaml", sourceConfig),
		"--dest", dest, "--dest-config", w.write("dst.yaml", destConfig),
	}, more...)
}

// sqlite returns the rows of a query on a database in the workspace.
func (w *workspace) sqlite(file, query string) []string {
	w.t.Helper()
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(w.path(file))+"?_pragma=busy_timeout(60000)")
	require.NoError(w.t, err)
	defer db.Close()
	rows, err := db.Query(query)
	require.NoError(w.t, err, query)
	return testenv.TextRows(w.t, rows)
}
