package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A system is what a crash test reads or writes. Its functions are safe for concurrent use.
type system struct {
	// config is the start of a connector's config.
	config, url string
	// connector is set if that has another name than the system.
	connector string
	must      func(sql string)
	rows      func(query string) []string
	// items returns what it has of the table, which may not exist.
	items func() []item
	// itemsWhere is a WHERE clause for those, or empty.
	itemsWhere string
	// leftovers names what loads have staged and not removed.
	leftovers func() []string
	// sessions returns the ids of a sync's connections, and cut ends one. Both are nil if there is no server.
	sessions func() []string
	cut      func(session string)
	// create makes the table, in a source.
	create func()
}

var systems = map[string]func(*workspace) *system{
	"postgres": postgresSystem, "mysql": mysqlSystem, "sqlite": sqliteSystem, "file": fileSystem, "iceberg": icebergSystem,
	mariaDBLog: binlogSystem(testenv.MariaDB), mysqlLog: binlogSystem(testenv.OracleMySQL),
}

// sqlSystem returns a system on one connection. tables is a query for the names of its tables.
func sqlSystem(w *workspace, tables string, must func(string), rows func(string) []string) *system {
	var mu sync.Mutex
	s := &system{}
	s.must = func(sql string) {
		mu.Lock()
		defer mu.Unlock()
		must(sql)
	}
	s.rows = func(query string) []string {
		mu.Lock()
		defer mu.Unlock()
		return rows(query)
	}
	named := func(pattern string) []string {
		return s.rows("SELECT name FROM (" + tables + ") AS t WHERE name LIKE '" + pattern + "'")
	}
	s.leftovers = func() []string { return append(named("_lighter_load_%"), named("_lighter_stage_________%")...) }
	s.items = func() []item {
		if len(named("items")) == 0 {
			return nil
		}
		return parseItems(w, s.rows("SELECT id, version, amount FROM items "+s.itemsWhere))
	}
	return s
}

func parseItems(w *workspace, rows []string) (items []item) {
	for _, line := range rows {
		var it item
		_, err := fmt.Sscanf(line, "%d|%d|%d", &it.id, &it.version, &it.amount)
		require.NoError(w.t, err)
		items = append(items, it)
	}
	return items
}

// backends selects the connections of a sync, and not the test's own.
const backends = ` FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
	AND backend_type IN ('client backend', 'walsender') AND application_name <> 'scribbler'`

func postgresSystem(w *workspace) *system {
	db := testenv.Postgres(w.t)
	s := sqlSystem(w, "SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'", func(sql string) { db.Must(sql) }, db.Rows)
	s.url, s.config = db.URL, "url: "+db.URL
	s.sessions = func() []string { return s.rows("SELECT pid" + backends) }
	s.cut = func(session string) { s.rows("SELECT pg_terminate_backend(pid)" + backends + " AND pid = " + session) }
	s.create = func() {
		s.must(`CREATE TABLE items (id bigserial PRIMARY KEY, version int NOT NULL DEFAULT 0, updated_at timestamptz NOT NULL DEFAULT now(),
			amount int NOT NULL, padding text DEFAULT repeat('x', 500)); CREATE INDEX ON items (updated_at)`)
		s.must(fmt.Sprintf(insertPairs, initialItems/2))
	}
	return s
}

func mysqlSystem(w *workspace) *system {
	db := testenv.MySQL(w.t, testenv.MariaDB)
	s := sqlSystem(w, "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = database()", func(sql string) { db.Must(sql) }, db.Rows)
	s.url, s.config = db.URL, "url: "+db.URL
	s.sessions = func() []string {
		return s.rows("SELECT id FROM information_schema.processlist WHERE db = database() AND id <> connection_id()")
	}
	s.cut = func(session string) {
		s.must("BEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR 1094 BEGIN END; KILL " + session + "; END") // it may have ended
	}
	s.create = func() {
		s.must(fmt.Sprintf(`CREATE TABLE items (id bigint PRIMARY KEY, version int NOT NULL DEFAULT 0, updated_at datetime(6) DEFAULT now(6), amount int NOT NULL, padding text);
			INSERT INTO items (id, amount, padding) SELECT seq, 0, repeat('x', 500) FROM seq_1_to_%d; ANALYZE TABLE items`, initialItems))
	}
	return s
}

func sqliteSystem(w *workspace) *system {
	s := sqlSystem(w, "SELECT name FROM sqlite_schema WHERE type = 'table'", nil, func(query string) []string { return w.sqlite("copy.db", query) })
	s.config = "path: copy.db"
	return s
}

// fileSystem is read as the manual says a reader must: by its manifest, through source-file.
func fileSystem(w *workspace) *system {
	s := &system{config: "path: out"}
	s.leftovers = func() (files []string) {
		_ = filepath.WalkDir(w.path("out/_lighter"), func(path string, entry os.DirEntry, err error) error {
			isRecord := strings.Contains(path, "/_lighter/manifest") || strings.Contains(path, "/_lighter/schemas/")
			if err == nil && !entry.IsDir() && !isRecord {
				files = append(files, path)
			}
			return nil
		})
		return files
	}
	s.items = func() (items []item) {
		reader := newWorkspace(w.t)
		reader.run(reader.syncArgs("builtin:source-file", "path: "+w.path("out"), "builtin:destination-file", "path: read", "--mode", "overwrite")...)
		parts, _ := filepath.Glob(reader.path("read/*items.*"))
		for _, part := range parts {
			for line := range strings.Lines(reader.read("read/" + filepath.Base(part))) {
				var row struct{ ID, Version, Amount int }
				require.NoError(w.t, json.Unmarshal([]byte(line), &row))
				items = append(items, item{row.ID, row.Version, row.Amount})
			}
		}
		require.NoError(w.t, os.RemoveAll(reader.path("read")))
		return items
	}
	return s
}

// icebergSystem is read by ClickHouse, and its files are listed by pyiceberg.
func icebergSystem(w *workspace) *system {
	lake := testenv.Iceberg(w.t)
	s := &system{config: lakeConfig(w.t, lake)}
	s.rows = func(query string) []string {
		start, table, _ := strings.Cut(query, " FROM ")
		return lake.ClickHouse(table, start+" FROM TABLE")
	}
	s.items = func() []item {
		if lake.Metadata("items") == nil {
			return nil
		}
		return parseItems(w, s.rows("SELECT id, version, amount FROM items"))
	}
	s.leftovers = func() []string {
		used := lake.UsedFiles("items")
		return slices.DeleteFunc(lake.Files("items"), func(url string) bool { return slices.Contains(used, url) })
	}
	return s
}
