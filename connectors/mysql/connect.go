// Package mysql holds source-mysql and destination-mysql, for MySQL 8 and later and for MariaDB.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/lighterdata/lighter/connectors/internal/dbconn"
	"github.com/lighterdata/lighter/protocol"
)

// Connection is the part of a config that says where the database is.
type Connection struct{ dbconn.Config }

// sessionSettings fix the text form of values and the SQL dialect, whatever the
// server has set, and lift the limits meant for an application's queries: a
// reader that is held up by a slow destination must not be cut off.
const sessionSettings = `SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, sql_select_limit = 18446744073709551615,
sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO',
net_write_timeout = 2000000, net_read_timeout = 2000000, wait_timeout = 2000000
/*!80000 , max_execution_time = 0, information_schema_stats_expiry = 3600 */ /*M! , max_statement_time = 0 */`

// urlTLSModes are the spellings that other clients' URLs use.
var urlTLSModes = map[string]string{
	"disable": dbconn.TLSDisable, "disabled": dbconn.TLSDisable, "false": dbconn.TLSDisable,
	"prefer": dbconn.TLSPrefer, "preferred": dbconn.TLSPrefer,
	"require": dbconn.TLSRequire, "required": dbconn.TLSRequire, "skip-verify": dbconn.TLSRequire,
	"verify-ca": dbconn.TLSVerifyCA, "verify_ca": dbconn.TLSVerifyCA,
	"verify-full": dbconn.TLSVerifyFull, "verify_identity": dbconn.TLSVerifyFull, "true": dbconn.TLSVerifyFull,
}

func urlTLSMode(query url.Values) (mode string, err error) {
	for key := range query {
		switch strings.ToLower(key) {
		case "tls", "ssl-mode", "sslmode":
			if mode = urlTLSModes[strings.ToLower(query.Get(key))]; mode == "" {
				return "", protocol.Configf(`%q in "url" is not a TLS mode`, key).WithHint("use disable, prefer, require, verify-ca or verify-full")
			}
		case "charset", "parsetime": // they say how an application wants its values
		default:
			return "", protocol.Configf(`"url" has the unknown parameter %q`, key).WithHint(`remove it; certificates go in "tls_ca", "tls_cert" and "tls_key"`)
		}
	}
	return mode, nil
}

func (c Connection) config() (*mysql.Config, error) {
	u, err := c.Merge("mysql", "mariadb")
	if err != nil {
		return nil, err
	}
	mode, err := urlTLSMode(u.Query())
	if err != nil {
		return nil, err
	}
	mode = cmp.Or(c.TLSMode(mode), dbconn.TLSPrefer)
	cfg := mysql.NewConfig()
	cfg.Net, cfg.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	cfg.User, cfg.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	cfg.Passwd, _ = u.User.Password()
	cfg.DialFunc, cfg.Logger = c.DialFunc(), &mysql.NopLogger{}
	cfg.MaxAllowedPacket = 0 // ask the server
	cfg.AllowFallbackToPlaintext = mode == dbconn.TLSPrefer
	cfg.TLS, err = c.TLSConfig(mode, u.Hostname())
	return cfg, errors.Join(err, cfg.Apply(mysql.TinyInt1IsBool(false)))
}

// A session is one connection with [sessionSettings]. It never reconnects.
type session struct {
	*sql.Conn
	pool   *sql.DB
	config *mysql.Config
	// address is that of the database's identity.
	address string
	// mariaDB is false for MySQL.
	mariaDB bool
}

// connect opens a session, after adjust has changed the driver's config.
func (c Connection) connect(ctx context.Context, adjust ...func(*mysql.Config)) (*session, error) {
	cfg, err := c.config()
	if err != nil {
		return nil, err
	}
	for _, f := range adjust {
		f(cfg)
	}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dbconn.Timeout)
	defer cancel()
	host, port, _ := net.SplitHostPort(cfg.Addr)
	number, _ := strconv.Atoi(port)
	s := &session{pool: sql.OpenDB(connector), config: cfg, address: c.Address("mysql", host, number, cfg.DBName)}
	if s.Conn, err = s.pool.Conn(ctx); err != nil {
		_ = s.pool.Close()
		return nil, classify(err)
	}
	if _, err = s.ExecContext(ctx, sessionSettings); err == nil {
		err = s.QueryRowContext(ctx, "SELECT VERSION() LIKE '%MariaDB%'").Scan(&s.mariaDB)
	}
	if err != nil {
		_ = s.Close()
		return nil, classify(err)
	}
	return s, nil
}

// Close ends the session.
func (s *session) Close() error { return errors.Join(s.Conn.Close(), s.pool.Close()) }

// identify names the database. MariaDB has nothing lasting to tell one server from another by.
func (s *session) identify(ctx context.Context) (id protocol.Identity, err error) {
	id.Address = s.address
	if !s.mariaDB {
		err = s.QueryRowContext(ctx, "SELECT @@server_uuid").Scan(&id.Instance)
	}
	return id, classify(err)
}

func backquote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
