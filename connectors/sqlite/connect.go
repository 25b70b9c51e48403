// Package sqlite holds source-sqlite and destination-sqlite.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/url"
	"path/filepath"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/lighterdata/lighter/connectors/internal/dbconn"
	"github.com/lighterdata/lighter/protocol"
)

// Connection is the part of a config that says where the database is.
type Connection struct {
	Path string `json:"path" title:"Path" doc:"The database file." required:"true" path:"beside" example:"shop.db"`
}

const busyTimeout = "busy_timeout(60000)"

// A session is one connection, which waits up to a minute for another's lock.
type session struct {
	*sql.Conn
	pool *sql.DB
}

// A connector opens a file with a driver of its own.
type connector struct {
	driver driver.Driver
	name   string
}

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(c.name) }
func (c connector) Driver() driver.Driver                        { return c.driver }

// connect opens the file in one of SQLite's modes: "ro", "rw", or "rwc" to
// create it. Each pragma is like "synchronous(NORMAL)".
func (c Connection) connect(ctx context.Context, mode string, pragmas ...string) (*session, error) {
	return c.connectWith(ctx, &sqlite.Driver{}, mode, pragmas...)
}

// connectWith takes a driver that has functions or collations.
func (c Connection) connectWith(ctx context.Context, d *sqlite.Driver, mode string, pragmas ...string) (*session, error) {
	path, err := filepath.Abs(c.Path)
	if err != nil {
		return nil, err
	}
	query := url.Values{"mode": {mode}, "_pragma": append([]string{busyTimeout}, pragmas...)}
	name := url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: query.Encode()}
	s := &session{pool: sql.OpenDB(connector{d, name.String()})}
	if s.Conn, err = s.pool.Conn(ctx); err != nil {
		_ = s.pool.Close()
		return nil, c.classify(err)
	}
	if _, err = s.ExecContext(ctx, "SELECT 1 FROM sqlite_schema LIMIT 1"); err != nil { // opening reads nothing
		_ = s.Close()
		return nil, c.classify(err)
	}
	return s, nil
}

// Close ends the session.
func (s *session) Close() error { return errors.Join(s.Conn.Close(), s.pool.Close()) }

// identify names the file, which need not exist. It has no instance, since a
// database that is copied or restored to its path is still the same one.
func (c Connection) identify() (protocol.Identity, error) {
	path, err := filepath.Abs(c.Path)
	return protocol.Identity{Address: "sqlite://" + filepath.ToSlash(path)}, err
}

// classify turns an error of the driver into a [protocol.Failure] that names the
// file, and still unwraps to the original. Other errors pass through.
func (c Connection) classify(err error) error {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok || dbconn.Classified(err) {
		return err
	}
	f := &protocol.Failure{Kind: protocol.ConfigError, Message: c.Path, Err: err}
	switch e.Code() & 0xff {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL:
		f.Kind, f.Hint = protocol.TransientError, "another program holds a lock on the database"
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM:
		f.Hint = `check "path", and the permissions of the file and its folder`
	case sqlite3.SQLITE_READONLY:
		f.Hint = "a source's SQL may only read; otherwise, check the permissions of the file and its folder"
	case sqlite3.SQLITE_NOTADB:
		f.Hint = `"path" must name a SQLite database that is not encrypted`
	case sqlite3.SQLITE_CORRUPT:
		f.Hint = "restore the file from a backup, or try .recover in the sqlite3 shell"
	case sqlite3.SQLITE_FULL:
		f.Kind, f.Hint = protocol.SystemError, "free some space on the disk"
	case sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG:
	default:
		f.Kind = protocol.SystemError
	}
	return f
}
