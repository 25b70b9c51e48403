package sqlite

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlload/sqlloadtest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// destDB connects for each statement, as the shell would.
func destDB(t testing.TB) *sqlloadtest.DB {
	file := Connection{Path: filepath.Join(t.TempDir(), "out.db")}
	connect := func() *session {
		db, err := file.connect(t.Context(), "rwc")
		require.NoError(t, err)
		return db
	}
	return &sqlloadtest.DB{
		System: sqlloadtest.SQLite, Connector: Destination, Config: map[string]any{"path": file.Path},
		Must: func(sql string, args ...any) {
			db := connect()
			defer db.Close()
			_, err := db.ExecContext(t.Context(), sql, args...)
			require.NoError(t, err, sql)
		},
		Rows: func(sql string) []string {
			db := connect()
			defer db.Close()
			rows, err := db.QueryContext(t.Context(), sql)
			require.NoError(t, err, sql)
			return testenv.TextRows(t, rows)
		},
		TablesSQL:     "SELECT name FROM sqlite_schema WHERE type = 'table'",
		ColumnsSQL:    "SELECT name FROM pragma_table_info('%s')",
		PrimaryKeySQL: "SELECT name FROM pragma_table_info('%s') WHERE pk > 0 ORDER BY pk",
	}
}

func TestDestination(t *testing.T) { sqlloadtest.Run(t, destDB) }

func TestDestinationRowids(t *testing.T) { sqlloadtest.RunRowids(t, destDB) }

func BenchmarkDestination(b *testing.B) { sqlloadtest.Benchmark(b, destDB) }

func TestDestinationCreatesTheFileOnlyToWrite(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	db := &sqlloadtest.DB{Connector: Destination, Config: map[string]any{"path": filepath.Join(dir, "out.db")}}
	h := sdktest.New(t, Destination, db.Config)
	require.NoError(t, h.Check())
	out, _ := h.Request(protocol.Request{Command: protocol.CommandCheckpoints, Connection: "main"})
	require.NoError(t, out.Err())
	require.NoDirExists(t, dir)

	db.LoadOrders(t, "overwrite", 1)
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(dir, "out.db")}, files)
}

func TestDestinationWaitsForTheWriteLockUntilCancelled(t *testing.T) {
	file := Connection{Path: filepath.Join(t.TempDir(), "out.db")}
	holder, waiter := &destDialect{Connection: file}, &destDialect{Connection: file}
	require.NoError(t, holder.Begin(t.Context()))
	defer holder.db.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 600*time.Millisecond) // more than two of SQLite's own waits
	defer cancel()
	require.ErrorIs(t, waiter.Begin(ctx), context.DeadlineExceeded)
	defer waiter.db.Close()

	began := make(chan error)
	go func() { began <- waiter.Begin(t.Context()) }()
	require.NoError(t, holder.run(t.Context(), "COMMIT"))
	require.NoError(t, <-began)
}

func TestDestinationRefusesWhatIsNoDatabase(t *testing.T) {
	dir := t.TempDir()
	notes := filepath.Join(dir, "notes.txt")
	require.NoError(t, os.WriteFile(notes, []byte("This is a page of notes, and no database."), 0o600))
	for path, want := range map[string]string{dir: "is a folder", notes: "not a database", filepath.Join(notes, "out.db"): "not a directory"} {
		err := sdktest.New(t, Destination, map[string]any{"path": path}).Check()
		require.ErrorContains(t, err, want)
		assert.Equal(t, protocol.ConfigError, protocol.AsFailure(err).Kind)
	}
}

func TestDestinationKeepsAnAdoptedTablesConstraints(t *testing.T) {
	db := destDB(t)
	db.Must("CREATE TABLE t (Code INTEGER CHECK (Code > 0)); INSERT INTO t VALUES (1)")
	load := func(kind string) error {
		stream := protocol.Stream{Name: "t", JSONSchema: []byte(`{"properties":{"code":{"type":"` + kind + `"}}}`)}
		catalog := sdktest.Catalog(sdktest.Configure(stream, protocol.Incremental, protocol.Append))
		catalog.Lighter = &protocol.CatalogOptions{Adopt: true}
		return sdktest.New(t, Destination, db.Config).Write(catalog, sdktest.Record(stream.ID(), `{"code":2}`), sdktest.Complete(stream.ID())).Err()
	}
	require.NoError(t, load("integer"))
	require.NoError(t, load("string"))
	assert.Equal(t, []string{"'1'", "'2'", "'2'"}, db.Rows("SELECT quote(code) FROM t"))
	assert.Contains(t, db.Rows("SELECT sql FROM sqlite_schema WHERE name = 't'")[0], "(Code TEXT CHECK (Code > 0)")
}
