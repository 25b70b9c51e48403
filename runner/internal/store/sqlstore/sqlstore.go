// Package sqlstore implements [store.Store] on SQLite and on Postgres.
//
// Both run the same SQL. A backend supplies the connection, a few type names and
// the locks. Start at [Open].
package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/pressly/goose/v3"
	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/secret"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// Options say which store to open.
type Options struct {
	// Dir holds the SQLite store. It is created if need be, and unused with a URL.
	Dir string
	// URL names a Postgres database.
	URL string
	// SecretKey encrypts what is secret. Without one, SQLite keeps a key of its own in Dir.
	SecretKey string
}

// A Store is an open store.
type Store struct {
	db      *sql.DB
	backend backend
	box     *secret.Box
	// watchdog is nil for SQLite.
	watchdog *watchdog
}

var _ store.Store = (*Store)(nil)

// A backend is what differs between databases.
//
// A connection has two locks. Only runners try for the first, so a probe can
// never make one fail. Its holder then waits for the second, which says that it
// is alive, and which a probe takes for a moment.
type backend interface {
	dialect() (goose.Dialect, *strings.Replacer)
	// setUp prepares the database and calls f, while no other process does.
	setUp(ctx context.Context, f func() error) error
	// ownKey returns the key to use when none is given. Only for a new store may it make one.
	ownKey(isNew bool) (string, error)
	// lock takes both locks of a connection, or fails with [store.ErrBusy].
	lock(ctx context.Context, connection string) (store.Lock, error)
	// ifIdle runs a statement on $1 = connection, provided that it has no runner throughout.
	ifIdle(ctx context.Context, connection, statement string) error
}

// Open opens a store, and creates or upgrades it if need be. It refuses one that
// a newer version wrote, and a key other than the one it was created with.
//
// The store outlasts ctx. Once ctx has ended the process is taken to be stopping,
// and waits less long for a server that does not answer.
func Open(ctx context.Context, opts Options) (*Store, error) {
	if opts.SecretKey != "" {
		if err := secret.CheckKey(opts.SecretKey); err != nil {
			return nil, err
		}
	}
	s := &Store{}
	var err error
	where := "in " + opts.Dir
	if opts.URL != "" {
		where = "in Postgres"
		s.watchdog = &watchdog{stopping: ctx.Done()}
		s.db, s.backend, err = openPostgres(opts, s.watchdog)
	} else {
		s.db, s.backend, err = openSQLite(opts.Dir)
	}
	if err == nil {
		err = s.backend.setUp(ctx, func() error {
			if err := s.migrate(ctx); err != nil {
				return err
			}
			return s.unlock(ctx, opts.SecretKey)
		})
		if err != nil {
			_ = s.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the store %s: %w", where, err)
	}
	return s, nil
}

// unlock sets s.box, having proved the key. A wrong one must not get further, or
// it would find no rotated secrets and fall back on spent ones.
func (s *Store) unlock(ctx context.Context, key string) error {
	const label = "key check"
	var salt, sealed []byte
	err := s.watchdog.run(ctx, func(ctx context.Context) error {
		return s.db.QueryRowContext(ctx, `SELECT salt, sealed FROM key_check`).Scan(&salt, &sealed)
	})
	isNew := errors.Is(err, sql.ErrNoRows)
	if isNew {
		salt = []byte(rand.Text())
	} else if err != nil {
		return err
	}
	if key == "" {
		if key, err = s.backend.ownKey(isNew); err != nil {
			return err
		}
	}
	if s.box, err = secret.NewBox(key, salt); err != nil {
		return err
	}
	if isNew {
		return s.exec(ctx, `INSERT INTO key_check VALUES ($1, $2)`, salt, s.box.Seal(nil, label))
	}
	if _, err = s.box.Open(sealed, label); !errors.Is(err, secret.ErrWrongKey) {
		return err
	}
	// The variable also keys hashed columns, so it is often set after the store has made a key.
	if own, err := s.backend.ownKey(false); err == nil && own != key {
		if err = s.unlock(ctx, own); err == nil {
			zerolog.Ctx(ctx).Info().Msgf("the store is older than %s, and stays encrypted with its own %s", secret.KeyVariable, keyFile)
		}
		return err
	}
	return protocol.CodeSecretKey.Refusef("it was created with another secret key").
		WithHint("set %s to that key; docs/store.md says what to do if it is lost", secret.KeyVariable)
}

// Close implements [store.Store]. It leaves locks to their holders.
func (s *Store) Close() error { return s.db.Close() }
