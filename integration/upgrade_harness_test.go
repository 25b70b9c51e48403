package integration

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// An upgradedDestination is an empty destination that both releases can write.
type upgradedDestination struct {
	// config is in YAML's flow style.
	config string
	// rows returns some columns of a stream's rows, in any order, as testenv spells them.
	rows func(stream string, columns ...string) []string
	// contents lists its tables, or its files.
	contents func() []string
}

var upgradedSystems = []string{"postgres", "mysql", "sqlite", "file"}

var upgradedDestinations = map[string]func(w *workspace) upgradedDestination{
	"postgres": func(w *workspace) upgradedDestination {
		db := testenv.Postgres(w.t)
		return upgradedDatabase("url", db.URL, db.Rows, `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`)
	},
	"mysql": func(w *workspace) upgradedDestination {
		db := testenv.MySQL(w.t, testenv.MariaDB)
		return upgradedDatabase("url", db.URL, db.Rows, `SHOW TABLES`)
	},
	"sqlite": func(w *workspace) upgradedDestination {
		query := func(sql string) []string { return w.sqlite("out.db", sql) }
		return upgradedDatabase("path", "out.db", query, `SELECT name FROM sqlite_schema WHERE type = 'table'`)
	},
	"file": func(w *workspace) upgradedDestination {
		return upgradedDestination{config: "{path: out}", rows: w.exportedRows, contents: w.exportedFiles}
	},
}

func upgradedDatabase(key, value string, query func(string) []string, listTables string) upgradedDestination {
	return upgradedDestination{
		config: fmt.Sprintf("{%s: %q}", key, value),
		rows: func(stream string, columns ...string) []string {
			return query("SELECT " + strings.Join(columns, ", ") + " FROM " + stream)
		},
		contents: func() []string { return query(listTables) },
	}
}

// exportedRows reads the JSON lines of a stream in the folder "out".
func (w *workspace) exportedRows(stream string, columns ...string) (rows []string) {
	parts, err := filepath.Glob(w.path("out/" + stream + ".*"))
	require.NoError(w.t, err)
	for _, part := range parts {
		for line := range strings.Lines(w.read("out/" + filepath.Base(part))) {
			var fields map[string]json.RawMessage
			require.NoError(w.t, json.Unmarshal([]byte(line), &fields))
			var values []string
			for _, column := range columns {
				values = append(values, strings.Trim(string(fields[column]), `"`))
			}
			rows = append(rows, strings.Join(values, "|"))
		}
	}
	return rows
}

func (w *workspace) exportedFiles() (files []string) {
	_ = fs.WalkDir(os.DirFS(w.path("out")), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() { // a running load may have moved it
			files = append(files, name)
		}
		return nil
	})
	return files
}

// An upgrade is the connection "shop", which the released runner runs first and the new one after it.
type upgrade struct {
	*workspace
	old  *workspace
	dest upgradedDestination
}

func newUpgrade(t *testing.T, system string) *upgrade {
	w := newWorkspace(t, "LIGHTER_SECRET_KEY=a key of more than sixteen characters")
	return &upgrade{workspace: w, old: w.beforeUpgrade(), dest: upgradedDestinations[system](w)}
}

// connect writes the pipeline file. sourceConfig and streams are in YAML's flow style.
func (u *upgrade) connect(source, sourceConfig, dest, streams string) {
	u.write("lighter.yaml", `endpoints:
  from: {use: "builtin:source-%s", config: %s}
  to: {use: "builtin:destination-%s", config: %s}
connections:
  shop: {source: from, dest: to, retries: 0, defaults: {namespace: ""}, streams: %s}
`, source, sourceConfig, dest, u.dest.config, streams)
}

// runAndCount runs the pipeline, and returns how many records it read of each stream.
func (w *workspace) runAndCount(flags ...string) map[string]int64 {
	w.t.Helper()
	jobs := w.ok(with([]string{"run", "--json"}, flags...)...).summaries()
	require.Len(w.t, jobs, 1)
	read := map[string]int64{}
	for _, s := range jobs[0].Streams {
		read[s.Name] = s.Read
	}
	return read
}

// numbers returns 1 to n.
func numbers(n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprint(i+1))
	}
	return all
}
