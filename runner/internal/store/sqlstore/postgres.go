package sqlstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/lighterdata/lighter/internal/pooler"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/secret"
	"github.com/lighterdata/lighter/runner/internal/store"
)

const postgresSchema = "lighter_store"

// poolSettings end a transaction whose runner has gone silent, before another runner tires of waiting for its rows.
const poolSettings = keepalives + `SET idle_in_transaction_session_timeout = '10s'`

const (
	poolSize = 4
	poolIdle = 2
)

type postgres struct {
	db       *sql.DB
	config   *pgx.ConnConfig
	masker   secret.Masker
	watchdog *watchdog
	// quiet is how long a lock's session is left before a ping.
	quiet time.Duration
	// ownsSessions says that the address has been found not to be that of a pooler in transaction mode.
	ownsSessions atomic.Bool
}

func openPostgres(opts Options, w *watchdog) (*sql.DB, backend, error) {
	// A parser's error may quote the URL, and with an unescaped "/" or "@" part of
	// the password would be taken for a host or a database, which errors name.
	u, urlErr := url.Parse(opts.URL)
	if urlErr != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || misplacedAt(u) {
		return nil, nil, badURL("is not a postgres:// URL")
	}
	config, err := pgx.ParseConfig(opts.URL)
	if err != nil {
		return nil, nil, badURL("has a bad port or setting, or names a certificate that cannot be read")
	}
	b := &postgres{config: config, watchdog: w, quiet: pingEvery}
	if opts.SecretKey == "" {
		_, err := b.ownKey(true)
		return nil, nil, err
	}
	b.masker.Add(append(configspec.URLPasswords(opts.URL), config.Password)...)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		progress(ctx) // each of the URL's hosts gets its own time to answer
		return dial(ctx, network, address)
	}
	config.AfterConnect = b.claimSession
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "lighter-store")
	b.db = stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, poolSettings)
		return err
	}))
	b.db.SetMaxOpenConns(poolSize)
	b.db.SetMaxIdleConns(poolIdle)
	w.dropIdle = func() {
		b.db.SetMaxIdleConns(0)
		b.db.SetMaxIdleConns(poolIdle)
	}
	return b.db, b, nil
}

// claimSession comes before any setting or lock, which a pooler would pass on to its other clients.
func (b *postgres) claimSession(ctx context.Context, conn *pgconn.PgConn) error {
	if !b.ownsSessions.Load() {
		if err := pooler.RequireSession(ctx, conn, &b.config.Config, "the store"); err != nil {
			return err
		}
		b.ownsSessions.Store(true)
	}
	// A pooler refuses this as a startup parameter, or ignores it.
	return conn.Exec(ctx, "SET search_path = "+postgresSchema).Close()
}

func misplacedAt(u *url.URL) bool {
	for key := range u.Query() {
		if strings.Contains(key, "@") {
			return true
		}
	}
	return strings.Contains(u.EscapedPath()+u.Fragment, "@")
}

func badURL(why string) error {
	return protocol.Configf("the store's URL %s", why).
		WithHint("write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, with punctuation in the password percent-encoded")
}

func (*postgres) dialect() (goose.Dialect, *strings.Replacer) {
	return goose.DialectPostgres, strings.NewReplacer("{{id}}", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "{{bytes}}", "BYTEA")
}

func (*postgres) ownKey(bool) (string, error) {
	return "", protocol.CodeSecretKey.Refusef("%s is not set", secret.KeyVariable).
		WithHint("give every runner that shares this store the same key; make one with `openssl rand -base64 32`")
}

func lockID(connection, which string) int64 {
	hash := sha256.Sum256([]byte(postgresSchema + "/" + which + "/" + connection))
	return int64(binary.BigEndian.Uint64(hash[:]))
}

func (b *postgres) setUp(ctx context.Context, f func() error) error {
	c, err := b.connect(ctx)
	if err != nil {
		return err
	}
	defer c.release()
	if err := c.await(ctx, `SELECT pg_advisory_lock($1)`, lockID("", "open")); err != nil {
		return err
	}
	// IF NOT EXISTS would need the right to create schemas even when it does exist.
	exists, err := c.ask(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, postgresSchema)
	if err != nil {
		return err
	}
	if !exists {
		if err := c.await(ctx, `CREATE SCHEMA `+postgresSchema); err != nil {
			return &protocol.Failure{Kind: protocol.ConfigError, Err: err, Hint: "have the schema " + postgresSchema + " created, owned by this user"}
		}
	}
	return f()
}

func (b *postgres) lock(ctx context.Context, connection string) (store.Lock, error) {
	return b.hold(ctx, func(c *session) error { return c.lockAlone(ctx, connection) })
}

func (b *postgres) ifIdle(ctx context.Context, connection, statement string) error {
	return inTx(ctx, b.db, b.watchdog, func(ctx context.Context, tx *sql.Tx) error {
		// Probes take turns, or one would take another for a runner.
		var idle bool
		err := tx.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock($2) FROM pg_advisory_xact_lock($1)`,
			lockID(connection, "probe"), lockID(connection, "alive")).Scan(&idle)
		if idle {
			_, err = tx.ExecContext(ctx, statement, connection)
		}
		return err
	})
}
