package drift

import (
	"database/sql"
	"fmt"
	"os"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A database is the test's own connection to a source or a destination.
type database struct {
	pool         *sql.DB
	driver, name string
}

func openDatabase(w *world, driver, name string) *database {
	d := &database{driver: driver, name: name}
	d.open()
	w.atEnd(d.close)
	return d
}

func (d *database) open() {
	pool, err := sql.Open(d.driver, d.name)
	must(err)
	d.pool = pool
}

func (d *database) close() { _ = d.pool.Close() }

func (d *database) exec(statements string) {
	_, err := d.pool.Exec(statements)
	if err != nil {
		fail(harnessError, "%s: %v", statements, err)
	}
}

func (d *database) query(query string) []record {
	rows, err := d.pool.Query(query)
	if err != nil {
		fail(harnessError, "%s: %v", query, err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	must(err)
	var records []record
	for rows.Next() {
		targets := make([]any, len(names))
		for i := range targets {
			targets[i] = new(sql.NullString)
		}
		must(rows.Scan(targets...))
		r := record{}
		for i, name := range names {
			r[name] = targets[i].(*sql.NullString).String
		}
		records = append(records, r)
	}
	must(rows.Err())
	return records
}

// names returns the column "name" of a query.
func (d *database) names(query string) []string {
	var names []string
	for _, r := range d.query(query) {
		names = append(names, r["name"])
	}
	return names
}

const emptyPostgres = `DROP SCHEMA public CASCADE; CREATE SCHEMA public`

func openPostgres(w *world, url string) *database {
	return openDatabase(w, "pgx", url+"?default_query_exec_mode=simple_protocol&timezone=UTC")
}

// openEmptyMySQL creates a database anew. Its sessions take zero dates, as old applications do.
func openEmptyMySQL(w *world, server *testenv.MySQLServer, name string) *database {
	address := fmt.Sprintf("admin:%s@tcp(127.0.0.1:%d)/", testenv.MySQLPassword, server.Port)
	const parameters = "?multiStatements=true&sql_mode=''&time_zone='%2B00:00'"
	openDatabase(w, "mysql", address+parameters).exec(fmt.Sprintf("DROP DATABASE IF EXISTS %s; CREATE DATABASE %[1]s", name))
	return openDatabase(w, "mysql", address+name+parameters)
}

func openSQLite(w *world, path string) *database {
	return openDatabase(w, "sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=busy_timeout(10000)")
}

// backUpSQLite copies a database's file, and returns what puts the copy in its place.
func backUpSQLite(w *world, d *database, path string) (restore func()) {
	backup := w.path(fmt.Sprint("backup", w.next()))
	d.exec("VACUUM INTO '" + backup + "'")
	return func() {
		d.close()
		content, err := os.ReadFile(backup)
		must(err)
		for _, suffix := range []string{"", "-wal", "-shm"} {
			must(os.RemoveAll(path + suffix))
		}
		must(os.WriteFile(path, content, 0o644))
		d.open()
	}
}
