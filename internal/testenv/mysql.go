package testenv

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

// MySQLPassword is the password of admin, a user with every privilege.
const MySQLPassword = "test-password"

// A Flavor is one of the servers that speak MySQL's protocol.
type Flavor string

// The flavors. LIGHTER_MYSQLD names MySQL's mysqld, if it is not in /opt/lighter-mysql/bin.
const (
	MariaDB     Flavor = "mariadb"
	OracleMySQL Flavor = "mysql"
)

// A MySQLServer is a running server, whose defaults are latin1 and the time zone +02:00.
type MySQLServer struct {
	Flavor    Flavor
	Port      int
	databases atomic.Int64
	// dir holds its data folder, and serve starts it with some more options.
	dir   string
	serve func(more ...string)
}

// A MySQLDB is an empty database of a test's own.
type MySQLDB struct {
	// Conn is admin's connection to it, closed when the test ends. Pool gives more.
	*sql.Conn
	Pool      *sql.DB
	Name, URL string
	Server    *MySQLServer
	t         testing.TB
}

var (
	mysqlMu     sync.Mutex
	sharedMySQL = map[string]*MySQLServer{}
)

// EachMySQL runs test as a subtest on a new database of each flavor.
func EachMySQL(t *testing.T, test func(t *testing.T, db *MySQLDB)) {
	t.Helper()
	for _, flavor := range []Flavor{MariaDB, OracleMySQL} {
		t.Run(string(flavor), func(t *testing.T) { test(t, MySQL(t, flavor)) })
	}
}

// MySQL returns a new database on a server that the test binary shares.
func MySQL(t testing.TB, flavor Flavor) *MySQLDB {
	t.Helper()
	server := sharedMySQLServer(t, flavor)
	name := server.createDatabase(t)
	t.Cleanup(func() { server.dropDatabase(t, name) })
	return server.connect(t, name)
}

// LoggingMySQL is [MySQL] on a server that has [LogOptions].
func LoggingMySQL(t testing.TB, flavor Flavor) *MySQLDB {
	t.Helper()
	return sharedMySQLServer(t, flavor, LogOptions(flavor, 1)...).Database(t)
}

// LogOptions give a server an id, and a binary log of rows with GTIDs.
func LogOptions(flavor Flavor, id int) []string {
	options := []string{fmt.Sprint("--server-id=", id), "--log-bin=binlog", "--sync-binlog=0"}
	if flavor == MariaDB {
		return append(options, "--binlog-format=ROW", "--log-slave-updates")
	}
	return append(options, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
}

func sharedMySQLServer(t testing.TB, flavor Flavor, options ...string) *MySQLServer {
	mysqlMu.Lock()
	defer mysqlMu.Unlock()
	key := fmt.Sprint(flavor, options)
	if sharedMySQL[key] == nil {
		sharedMySQL[key] = StartMySQL(t, flavor, options...)
	}
	return sharedMySQL[key]
}

// StartMySQL starts a server of its own with options such as "--ssl-ca=ca.pem".
func StartMySQL(t testing.TB, flavor Flavor, options ...string) *MySQLServer {
	t.Helper()
	var server, installer string
	var install, own []string
	if flavor == MariaDB {
		server, installer = Program(t, "mariadbd", "/usr/sbin"), Program(t, "mariadb-install-db")
		install, own = []string{"--skip-test-db"}, []string{"--innodb-log-file-size=32M"}
	} else {
		if server = os.Getenv("LIGHTER_MYSQLD"); server == "" {
			server = "/opt/lighter-mysql/bin/mysqld" // the one on PATH may be MariaDB's
		}
		server = Program(t, server)
		installer, install = server, []string{"--initialize-insecure"}
		own = []string{"--mysqlx=OFF", "--skip-log-bin", "--innodb-redo-log-capacity=32M"}
	}
	dir, err := TempDir(string(flavor))
	require.NoError(t, err)
	s := &MySQLServer{Flavor: flavor, dir: dir}
	s.Port, err = FreePort()
	require.NoError(t, err)
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, "--no-defaults", "--datadir="+filepath.Join(dir, "data"), "--tmpdir="+dir,
			"--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--innodb-flush-method=nosync", "--performance-schema=OFF")
		cmd.Args, cmd.Dir = append(append(cmd.Args, own...), args...), dir
		require.NoError(t, AsUser(cmd, "mysql"))
		return cmd
	}
	out, err := command(installer, install...).CombinedOutput()
	require.NoError(t, err, "%s", out)

	setup := filepath.Join(dir, "setup.sql")
	require.NoError(t, os.WriteFile(setup, []byte("SET sql_log_bin = 0;\nCREATE USER IF NOT EXISTS admin IDENTIFIED BY '"+MySQLPassword+"';\nGRANT ALL ON *.* TO admin WITH GRANT OPTION;\n"), 0o644))
	s.serve = func(more ...string) {
		admin := s.open(t, "")
		defer admin.Close()
		require.NoError(t, Serve(command(server, append([]string{
			fmt.Sprintf("--port=%d", s.Port), "--bind-address=127.0.0.1", "--socket=" + filepath.Join(dir, "socket"), "--skip-name-resolve",
			"--init-file=" + setup, "--character-set-server=latin1", "--default-time-zone=+02:00", "--max-allowed-packet=256M",
		}, slices.Concat(options, more)...)...), syscall.SIGKILL, admin.Ping))
	}
	s.serve()
	return s
}

// URL returns admin's URL for a database.
func (s *MySQLServer) URL(database string) string {
	return fmt.Sprintf("mysql://admin:%s@127.0.0.1:%d/%s", MySQLPassword, s.Port, database)
}

func (s *MySQLServer) open(t testing.TB, database string) *sql.DB {
	cfg, err := mysql.ParseDSN(fmt.Sprintf("admin:%s@tcp(127.0.0.1:%d)/%s?multiStatements=true&tls=preferred", MySQLPassword, s.Port, database))
	require.NoError(t, err)
	cfg.Logger = &mysql.NopLogger{}
	require.NoError(t, cfg.Apply(mysql.TinyInt1IsBool(false)))
	connector, err := mysql.NewConnector(cfg)
	require.NoError(t, err)
	return sql.OpenDB(connector)
}

// Database creates an empty database.
func (s *MySQLServer) Database(t testing.TB) *MySQLDB {
	t.Helper()
	return s.connect(t, s.createDatabase(t))
}

func (s *MySQLServer) createDatabase(t testing.TB) string {
	name := fmt.Sprintf("test%d", s.databases.Add(1))
	admin := s.open(t, "")
	defer admin.Close()
	_, err := admin.Exec("CREATE DATABASE " + name)
	require.NoError(t, err)
	return name
}

// dropDatabase keeps a shared server quick, since some queries of information_schema open the tables of all databases.
func (s *MySQLServer) dropDatabase(t testing.TB, name string) {
	admin := s.open(t, "")
	defer admin.Close()
	_, _ = admin.Exec("SET lock_wait_timeout = 1, foreign_key_checks = 0; DROP DATABASE " + name) // one that is still in use stays
}

func (s *MySQLServer) connect(t testing.TB, name string) *MySQLDB {
	db := &MySQLDB{Name: name, URL: s.URL(name), Server: s, t: t}
	var err error
	db.Pool = s.open(t, db.Name)
	db.Conn, err = db.Pool.Conn(context.Background())
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = db.Close(), db.Pool.Close() })
	return db
}

// Must runs SQL, which may be several statements if it has no arguments.
func (db *MySQLDB) Must(query string, args ...any) {
	db.t.Helper()
	_, err := db.ExecContext(context.Background(), query, args...)
	require.NoError(db.t, err, query)
}

// Rows returns a query's rows as text, columns joined by "|" and NULL spelt out.
func (db *MySQLDB) Rows(query string) []string {
	db.t.Helper()
	rows, err := db.QueryContext(context.Background(), query)
	require.NoError(db.t, err, query)
	return TextRows(db.t, rows)
}

// TextRows reads and closes rows, and returns them as [MySQLDB.Rows] does.
func TextRows(t testing.TB, rows *sql.Rows) []string {
	t.Helper()
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(t, err)
	lines := []string{}
	for rows.Next() {
		values, targets := make([]string, len(columns)), make([]any, len(columns))
		for i := range targets {
			targets[i] = new(sql.NullString)
		}
		require.NoError(t, rows.Scan(targets...))
		for i, target := range targets {
			values[i] = "NULL"
			if target.(*sql.NullString).Valid {
				values[i] = target.(*sql.NullString).String
			}
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	require.NoError(t, rows.Err())
	return lines
}
