package integration

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// An eventLog is a connection that appends a Postgres table of numbered events to some destination.
type eventLog struct {
	*workspace
	src    *testenv.PostgresDB
	events int
}

func newEventLog(t *testing.T) *eventLog {
	l := &eventLog{workspace: newWorkspace(t), src: testenv.Postgres(t)}
	l.src.Must(`CREATE TABLE events (id int PRIMARY KEY)`)
	return l
}

// into writes the pipeline file. config is the destination's, in YAML's flow style.
func (l *eventLog) into(system, config string) {
	l.write("lighter.yaml", `endpoints:
  src: {use: builtin:source-postgres, config: {url: %q}}
  dst: {use: builtin:destination-%s, config: {%s}}
connections:
  log: {source: src, dest: dst, retries: 0, streams: {events: {mode: append, cursor: id}}}
`, l.src.URL, system, config)
}

// addAndRun adds one event and syncs. It returns how many records the run read.
func (l *eventLog) addAndRun(flags ...string) int64 {
	l.t.Helper()
	l.events++
	l.src.Must(`INSERT INTO events VALUES ($1)`, l.events)
	var jobs []summary
	l.ok(with([]string{"run", "--json"}, flags...)...).decode(&jobs)
	require.Len(l.t, jobs, 1)
	return jobs[0].Read
}

const eventIDs = `SELECT id FROM events ORDER BY id`

func urlConfig(url string) string { return fmt.Sprintf("url: %q", url) }

// pipe runs a program on some input, and returns its output.
func pipe(t *testing.T, input []byte, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return output
}

func postgresTool(t *testing.T, input []byte, name string, args ...string) []byte {
	t.Helper()
	return pipe(t, input, testenv.Program(t, name, "/usr/lib/postgresql/*/bin"), args...)
}

func TestG6APostgresDestinationGoesOnFromItsRestoredCheckpoint(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name        string
		newDatabase bool
		flags       []string
	}{
		{"over itself", false, []string{"--clean"}},
		{"in one transaction", false, []string{"--clean", "--single-transaction"}},
		{"into a new database", true, nil},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			l, dst := newEventLog(t), testenv.Postgres(t)
			l.into("postgres", urlConfig(dst.URL))
			l.addAndRun()
			dump := postgresTool(t, nil, "pg_dump", "--format=custom", dst.URL)
			l.addAndRun()

			if tt.newDatabase {
				dst = testenv.Postgres(t)
				l.into("postgres", urlConfig(dst.URL))
			}
			postgresTool(t, dump, "pg_restore", with(tt.flags, "--dbname", dst.URL)...)
			assert.EqualValues(t, 2, l.addAndRun())
			assert.EqualValues(t, 1, l.addAndRun())
			assert.Equal(t, []string{"1", "2", "3", "4"}, dst.Rows(eventIDs))
		})
	}
}

func TestG6ATableRestoredWithoutItsCheckpointIsAdoptedAndRepeatsNoRow(t *testing.T) {
	t.Parallel()
	l, dst := newEventLog(t), testenv.Postgres(t)
	l.into("postgres", urlConfig(dst.URL))
	l.addAndRun()
	dump := postgresTool(t, nil, "pg_dump", "--format=custom", "--table=events", dst.URL)
	l.addAndRun()

	postgresTool(t, dump, "pg_restore", "--clean", "--dbname", dst.URL)
	l.run("run").exits(2, "--adopt=events")
	l.addAndRun("--adopt=events")
	assert.EqualValues(t, 1, l.addAndRun())
	assert.Equal(t, []string{"1", "2", "3", "4"}, dst.Rows(eventIDs))
}

func mariaDBTool(t *testing.T, db *testenv.MySQLDB, input []byte, name string) []byte {
	t.Helper()
	return pipe(t, input, testenv.Program(t, name), "--no-defaults", "--protocol=tcp", "--host=127.0.0.1",
		fmt.Sprint("--port=", db.Server.Port), "--user=admin", "--password="+testenv.MySQLPassword, db.Name)
}

func TestG6AMySQLDestinationGoesOnFromItsRestoredCheckpoint(t *testing.T) {
	t.Parallel()
	l, dst := newEventLog(t), testenv.MySQL(t, testenv.MariaDB)
	l.into("mysql", urlConfig(dst.URL))
	l.addAndRun()
	dump := mariaDBTool(t, dst, nil, "mariadb-dump")
	l.addAndRun()

	mariaDBTool(t, dst, dump, "mariadb")
	assert.EqualValues(t, 2, l.addAndRun())
	assert.Equal(t, []string{"1", "2", "3"}, dst.Rows(eventIDs))

	renamed := testenv.MySQL(t, testenv.MariaDB)
	mariaDBTool(t, renamed, dump, "mariadb")
	l.into("mysql", urlConfig(renamed.URL))
	assert.EqualValues(t, 3, l.addAndRun())
	assert.Equal(t, []string{"1", "2", "3", "4"}, renamed.Rows(eventIDs))
	assert.Equal(t, []string{"1", "2", "3"}, dst.Rows(eventIDs), "the original is left alone")
}

func TestG6ACopiedSQLiteFileGoesOnFromItsOwnCheckpoint(t *testing.T) {
	t.Parallel()
	l := newEventLog(t)
	l.into("sqlite", "path: first/out.db")
	l.addAndRun()
	require.NoError(t, os.CopyFS(l.path("copy"), os.DirFS(l.path("first"))))
	l.addAndRun()

	l.into("sqlite", "path: copy/out.db")
	assert.EqualValues(t, 2, l.addAndRun())
	assert.Equal(t, []string{"1", "2", "3"}, l.sqlite("copy/out.db", eventIDs))
	assert.Equal(t, []string{"1", "2"}, l.sqlite("first/out.db", eventIDs))
}
