package testenv

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// PostgresPassword is the password of the superuser, postgres.
const PostgresPassword = "test-password"

// A PostgresServer is a running server with wal_level=logical.
type PostgresServer struct {
	Port int
	// Dir is its data folder.
	Dir       string
	settings  []string
	databases atomic.Int64
}

// A PostgresDB is an empty database of a test's own.
type PostgresDB struct {
	// Conn is a superuser's connection to it, closed when the test ends.
	*pgx.Conn
	Name, URL string
	Server    *PostgresServer
	t         testing.TB
}

var (
	postgresOnce   sync.Once
	sharedPostgres *PostgresServer
)

// Postgres returns a new database on a server that the test binary shares.
func Postgres(t testing.TB) *PostgresDB {
	t.Helper()
	initdb(t)
	// Autovacuum would start a process for each of its hundreds of databases every minute.
	postgresOnce.Do(func() {
		sharedPostgres = StartPostgres(t, "fsync=off", "full_page_writes=off", "autovacuum=off", "shared_buffers=32MB")
	})
	require.NotNil(t, sharedPostgres, "Postgres did not start")
	return sharedPostgres.Database(t)
}

func initdb(t testing.TB) string {
	t.Helper()
	path, err := filepath.EvalSymlinks(Program(t, "initdb", "/usr/lib/postgresql/*/bin"))
	require.NoError(t, err)
	return path
}

// StartPostgres starts a server of its own with settings such as "ssl=on".
func StartPostgres(t testing.TB, settings ...string) *PostgresServer {
	t.Helper()
	return StartPostgresAt(t, 0, settings...)
}

// StartPostgresAt is [StartPostgres] with the next transaction id, a multiple of 32768, unless it is 0.
func StartPostgresAt(t testing.TB, xid uint32, settings ...string) *PostgresServer {
	t.Helper()
	s := newPostgres(t, settings)
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "..", "password"), []byte(PostgresPassword), 0o644))
	s.run(t, "", "initdb", "--no-sync", "-U", "postgres", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--locale=C")
	if xid != 0 {
		s.run(t, "VACUUM FREEZE", "postgres", "--single", "-F", "-D", s.Dir, "template1")
		s.run(t, "", "pg_resetwal", "-x", fmt.Sprint(xid), "-u", fmt.Sprint(xid), s.Dir)
	}
	s.serve(t)
	return s
}

// Standby starts a server that follows s.
func (s *PostgresServer) Standby(t testing.TB) *PostgresServer {
	t.Helper()
	standby := newPostgres(t, s.settings)
	standby.run(t, "", "pg_basebackup", "-D", standby.Dir, "-d", s.URL("postgres"), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	standby.serve(t)
	return standby
}

// Clone starts a server from a backup of s's files, as a restore does.
func (s *PostgresServer) Clone(t testing.TB) *PostgresServer {
	t.Helper()
	clone := newPostgres(t, s.settings)
	clone.run(t, "", "pg_basebackup", "-D", clone.Dir, "-d", s.URL("postgres"), "--checkpoint=fast", "--no-sync")
	clone.serve(t)
	return clone
}

func newPostgres(t testing.TB, settings []string) *PostgresServer {
	dir, err := TempDir("postgres")
	require.NoError(t, err)
	s := &PostgresServer{Dir: filepath.Join(dir, "data"), settings: settings}
	s.Port, err = FreePort()
	require.NoError(t, err)
	return s
}

func (s *PostgresServer) command(t testing.TB, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(filepath.Dir(initdb(t)), program), args...)
	cmd.Dir, cmd.Env = filepath.Dir(s.Dir), append(os.Environ(), "PGDATA="+s.Dir)
	require.NoError(t, AsUser(cmd, "postgres"))
	return cmd
}

func (s *PostgresServer) run(t testing.TB, stdin, program string, args ...string) {
	cmd := s.command(t, program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func (s *PostgresServer) serve(t testing.TB) {
	args := []string{"-D", s.Dir, "-p", strconv.Itoa(s.Port), "-h", "127.0.0.1", "-k", filepath.Dir(s.Dir)}
	for _, setting := range append([]string{"wal_level=logical", "max_replication_slots=64", "max_wal_senders=32", "max_connections=200"}, s.settings...) {
		args = append(args, "-c", setting)
	}
	require.NoError(t, Serve(s.command(t, "postgres", args...), syscall.SIGQUIT, func() error {
		return s.admin("SELECT 1")
	}))
}

// URL returns the superuser's URL for a database.
func (s *PostgresServer) URL(database string) string {
	return fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/%s", PostgresPassword, s.Port, database)
}

func (s *PostgresServer) admin(sql string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.URL("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

// Database creates an empty database.
func (s *PostgresServer) Database(t testing.TB) *PostgresDB {
	t.Helper()
	name := fmt.Sprintf("test%d", s.databases.Add(1))
	require.NoError(t, s.admin("CREATE DATABASE "+name))
	return s.Connect(t, name)
}

// Connect returns a database that exists.
func (s *PostgresServer) Connect(t testing.TB, name string) *PostgresDB {
	t.Helper()
	db := &PostgresDB{Name: name, URL: s.URL(name), Server: s, t: t}
	var err error
	db.Conn, err = pgx.Connect(context.Background(), db.URL)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close(context.Background()) })
	return db
}

// Must runs SQL, which may be several statements if it has no arguments.
func (db *PostgresDB) Must(sql string, args ...any) {
	db.t.Helper()
	_, err := db.Exec(context.Background(), sql, args...)
	require.NoError(db.t, err, sql)
}

// Rows returns a query's rows as text, columns joined by "|" and NULL spelt out.
func (db *PostgresDB) Rows(sql string) []string {
	db.t.Helper()
	result := db.PgConn().ExecParams(context.Background(), sql, nil, nil, nil, nil).Read()
	require.NoError(db.t, result.Err, sql)
	rows := []string{}
	for _, row := range result.Rows {
		for i, value := range row {
			if value == nil {
				row[i] = []byte("NULL")
			}
		}
		rows = append(rows, string(bytes.Join(row, []byte("|"))))
	}
	return rows
}
