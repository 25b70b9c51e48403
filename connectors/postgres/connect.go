// Package postgres holds source-postgres and destination-postgres.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lighterdata/lighter/connectors/internal/dbconn"
	"github.com/lighterdata/lighter/internal/pooler"
	"github.com/lighterdata/lighter/protocol"
)

// Connection is the part of a config that says where the database is.
type Connection struct{ dbconn.Config }

// otherClientsParameters are in the URLs that hosts hand out, and mean nothing to a server.
var otherClientsParameters = []string{"pgbouncer", "supa", "connection_limit", "pool_timeout"}

// config returns what [Connection.dial] connects with.
func (c Connection) config() (*pgx.ConnConfig, error) {
	u, err := c.Merge("postgres", "postgresql")
	if err != nil {
		return nil, err
	}
	if mode := c.TLSMode(u.Query().Get("sslmode")); mode != "" {
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&sslmode="+url.QueryEscape(mode), "&")
	}
	cfg, err := pgx.ParseConfig(u.String())
	if parse, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parse.ConnString = "url"
	}
	if err != nil {
		return nil, &protocol.Failure{Kind: protocol.ConfigError, Err: err, Hint: `check the parameters after "?" in "url"`}
	}
	err = c.AddCertificates(cfg.TLSConfig)
	for _, fallback := range cfg.Fallbacks {
		err = cmp.Or(err, c.AddCertificates(fallback.TLSConfig))
	}
	cfg.DialFunc = c.DialFunc()
	if c.Tunneled() {
		cfg.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	}
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, dbconn.Timeout)
	maps.Copy(cfg.RuntimeParams, startupSettings)
	for _, name := range otherClientsParameters {
		delete(cfg.RuntimeParams, name)
	}
	return cfg, err
}

// connect opens a session with [sessionSettings], after adjust has changed the driver's config.
// The caller must know that the address is not that of a pooler in transaction mode.
func (c Connection) connect(ctx context.Context, adjust ...func(*pgx.ConnConfig)) (*pgx.Conn, error) {
	conn, err := c.dial(ctx, adjust...)
	if err != nil {
		return nil, err
	}
	if err := conn.PgConn().Exec(ctx, sessionSettings(conn)).Close(); err != nil {
		_ = disconnect(conn)
		return nil, classify(err)
	}
	return conn, nil
}

// cancelWait is how long the cancellation of a query is given to reach the server.
const cancelWait = 3 * time.Second

// disconnect closes conn. If a query was cut short, the driver asks the server to stop it over a new connection, which the process must live to open.
func disconnect(conn *pgx.Conn) error {
	err := conn.Close(context.Background())
	select {
	case <-conn.PgConn().CleanupDone():
	case <-time.After(cancelWait):
	}
	return err
}

// dial opens a connection and sets nothing in its session.
func (c Connection) dial(ctx context.Context, adjust ...func(*pgx.ConnConfig)) (*pgx.Conn, error) {
	cfg, err := c.config()
	if err != nil {
		return nil, err
	}
	for _, f := range adjust {
		f(cfg)
	}
	conn, err := pgx.ConnectConfig(ctx, cfg)
	if failure, fromTunnel := errors.AsType[*protocol.Failure](err); fromTunnel {
		return nil, failure // the driver repeats it for each way that it tried
	}
	if err != nil && strings.Contains(err.Error(), "server refused TLS") && !hasPlaintext(cfg) {
		return nil, protocol.Configf("the server does not offer TLS").WithHint(`turn on ssl in the server, or set "tls" to "prefer"`)
	}
	return conn, classify(err)
}

func hasPlaintext(cfg *pgx.ConnConfig) bool {
	for _, fallback := range cfg.Fallbacks {
		if fallback.TLSConfig == nil {
			return true
		}
	}
	return cfg.TLSConfig == nil
}

// identify names the database. conn must not be in a transaction.
func (c Connection) identify(ctx context.Context, conn *pgx.Conn) (id protocol.Identity, err error) {
	var database string
	if err := conn.QueryRow(ctx, `SELECT current_database()::text`).Scan(&database); err != nil {
		return id, classify(err)
	}
	cfg := conn.Config()
	id.Address = c.Address("postgres", cfg.Host, int(cfg.Port), database)
	id.Instance, err = instance(ctx, conn)
	return id, err
}

// instance survives a failover to a physical standby, but not a dump and restore. conn must not be in a transaction.
func instance(ctx context.Context, conn *pgx.Conn) (string, error) {
	var oid, system string
	err := conn.QueryRow(ctx, `SELECT oid::text FROM pg_catalog.pg_database WHERE datname = current_database()`).Scan(&oid)
	if err != nil {
		return "", classify(err)
	}
	err = conn.QueryRow(ctx, `SELECT system_identifier::text FROM pg_catalog.pg_control_system()`).Scan(&system)
	if err != nil && !withheld(err) {
		return "", classify(err)
	}
	return system + "/" + oid, nil
}

// withheld reports whether a call failed because a managed host denies or lacks the function.
// Aurora raises 55000 from those that look at the log, unless logical replication is on.
func withheld(err error) bool {
	code := sqlState(err)
	return code == "42501" || code == "42883" || code == "0A000" || code == "55000"
}

// sqlState returns the code of the server's error in err, or "".
func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// A meaning is what an SQLSTATE, or a class of them, means to the user.
type meaning struct {
	kind protocol.FailureKind
	hint string
}

var meanings = map[string]meaning{
	"08":    {protocol.TransientError, ""},
	"0A":    {protocol.ConfigError, ""},
	"22":    {protocol.ConfigError, ""},
	"23":    {protocol.ConfigError, ""},
	"25006": {protocol.ConfigError, "a source's SQL may only read, and a destination needs a server that accepts writes"},
	"28":    {protocol.ConfigError, "check the user, the TLS settings and the server's pg_hba.conf"},
	"28P01": {protocol.ConfigError, "check the user and the password"},
	"2B":    {protocol.ConfigError, ""},
	"3D":    {protocol.ConfigError, "check the database's name, or create it"},
	"3F":    {protocol.ConfigError, "check the schema's name"},
	"40":    {protocol.TransientError, ""},
	"42":    {protocol.ConfigError, ""},
	"42501": {protocol.ConfigError, "grant the user that privilege, or connect as another user"},
	"53":    {protocol.TransientError, ""},
	"53100": {protocol.SystemError, "free some space on the server's disk"},
	"54":    {protocol.ConfigError, ""},
	"55":    {protocol.SystemError, ""},
	"55P03": {protocol.TransientError, ""},
	"57":    {protocol.TransientError, ""},
}

// leadingWords ends where a message starts to quote a value.
var leadingWords = regexp.MustCompile(`^[\pL /]*`)

// classify turns an error of the driver into a [protocol.Failure] that holds no
// row's value, and still unwraps to the original. Other errors pass through.
func classify(err error) error {
	if dbconn.Classified(err) {
		return err
	}
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		if errors.Is(err, pgconn.ErrConnClosed) {
			return dbconn.Lost(err)
		}
		return dbconn.Network(err)
	}
	if refusal := pooler.Refusal(err); refusal != nil {
		return refusal
	}
	class := e.Code[:min(2, len(e.Code))]
	m, known := meanings[e.Code]
	if !known {
		m, known = meanings[class]
	}
	message := e.Message // the detail and the context quote rows
	switch {
	case class == "22", class == "XX":
		message = strings.TrimSpace(leadingWords.FindString(message))
	case !known: // such as a function's RAISE, which may say anything
		message = "the server raised an error, whose text is in its log"
	}
	text := fmt.Sprintf("%s (SQLSTATE %s)", message, e.Code)
	if !errors.As(err, new(*pgconn.ConnectError)) {
		text = strings.Replace(err.Error(), e.Error(), text, 1)
	}
	isReadOnly := e.Code == "25006" // as a destination is in the middle of a failover
	return &protocol.Failure{Kind: cmp.Or(m.kind, protocol.SystemError), Hint: m.hint, MayPass: isReadOnly, Err: dbconn.Reword(err, text)}
}
