package sqlstore

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/secret"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// What the store keeps in its folder.
const (
	databaseFile = "store.db"
	keyFile      = "secret.key"
	locksDir     = "locks"
)

const lockPoll = 2 * time.Millisecond

type sqlite struct {
	db  *sql.DB
	dir string
}

func openSQLite(dir string) (*sql.DB, backend, error) {
	if dir == "" {
		return nil, nil, errors.New("no folder is named")
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(filepath.Join(dir, locksDir), 0o700)
	}
	if err != nil {
		return nil, nil, &protocol.Failure{Kind: protocol.ConfigError, Err: err, Hint: "name a folder that you can write to with --state-dir"}
	}
	dsn := url.URL{
		Scheme: "file", Path: filepath.ToSlash(filepath.Join(dir, databaseFile)),
		// The cache is in KiB, for each connection, and takes twice that. The system caches the file anyway.
		RawQuery: "_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=foreign_keys(1)&_pragma=synchronous(FULL)&_pragma=cache_size(-256)&_pragma=secure_delete(ON)" +
			"&_pragma=wal_autocheckpoint(100)",
	}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, nil, err
	}
	db.SetMaxOpenConns(4)
	return db, &sqlite{db, dir}, nil
}

func (*sqlite) dialect() (goose.Dialect, *strings.Replacer) {
	return goose.DialectSQLite3, strings.NewReplacer("{{id}}", "INTEGER PRIMARY KEY AUTOINCREMENT", "{{bytes}}", "BLOB")
}

func (b *sqlite) setUp(ctx context.Context, f func() error) error {
	lock := flock.New(filepath.Join(b.dir, locksDir, "open"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer lock.Close()
	path := filepath.Join(b.dir, databaseFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		// SQLite gives its other files the permissions of this one.
		if err := errors.Join(b.hide(), os.WriteFile(path, nil, 0o600)); err != nil {
			return err
		}
	}
	if _, err := b.db.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	return f()
}

// hide keeps a new store from git and from other users. In a folder that holds
// other things too, it touches nothing but the store's own files.
func (b *sqlite) hide() error {
	entries, err := os.ReadDir(b.dir)
	if err != nil {
		return err
	}
	patterns := fmt.Sprintf("\n/%s*\n/%s\n/%s/\n", databaseFile, keyFile, locksDir)
	if len(entries) == 1 || filepath.Base(b.dir) == ".lighter" {
		patterns = "*\n"
		_ = os.Chmod(b.dir, 0o700) // a mounted volume may be another user's; the files are private anyway
	}
	return writeDurably(filepath.Join(b.dir, ".gitignore"), os.O_APPEND, 0o644, patterns)
}

func writeDurably(path string, flag int, perm fs.FileMode, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, perm)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Sync(), f.Close())
}

func (b *sqlite) ownKey(isNew bool) (string, error) {
	path := filepath.Join(b.dir, keyFile)
	kept, err := os.ReadFile(path)
	switch {
	case len(kept) > 0, err != nil && !errors.Is(err, fs.ErrNotExist):
		return string(kept), err
	case !isNew:
		return "", protocol.CodeSecretKey.Refusef("its secret key is missing").
			WithHint("set %s to the key that the store was created with, or restore %s", secret.KeyVariable, path)
	}
	key := rand.Text() + rand.Text()
	return key, writeDurably(path, os.O_TRUNC, 0o600, key+"\n")
}

// lockFile returns one of a connection's locks. Lock files are never removed,
// since two processes could then hold different files of one name.
func (b *sqlite) lockFile(connection, which string) *flock.Flock {
	hash := sha256.Sum256([]byte(connection))
	return flock.New(filepath.Join(b.dir, locksDir, fmt.Sprintf("%x.%s", hash[:16], which)))
}

func (b *sqlite) lock(ctx context.Context, connection string) (store.Lock, error) {
	l := fileLock{b.lockFile(connection, "run"), b.lockFile(connection, "alive")}
	if got, err := l.run.TryLock(); err != nil {
		return nil, err
	} else if !got {
		return nil, store.ErrBusy
	}
	if _, err := l.alive.TryLockContext(ctx, lockPoll); err != nil {
		l.Unlock()
		return nil, err
	}
	return l, nil
}

func (b *sqlite) ifIdle(ctx context.Context, connection, statement string) error {
	alive := b.lockFile(connection, "alive")
	if idle, err := alive.TryRLock(); !idle {
		return err
	}
	defer alive.Close()
	_, err := b.db.ExecContext(ctx, statement, connection)
	return err
}

type fileLock struct{ run, alive *flock.Flock }

// Lost never fires: the kernel keeps the lock for as long as the process lives.
func (fileLock) Lost() <-chan struct{} { return nil }

func (l fileLock) Unlock() {
	_ = l.alive.Unlock()
	_ = l.run.Unlock()
}

// Exists reports whether a folder holds a SQLite store.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, databaseFile))
	return err == nil
}
