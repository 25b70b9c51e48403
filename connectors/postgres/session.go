package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/internal/pooler"
)

// startupSettings are those that every pooler keeps for each client. It refuses others as startup parameters.
var startupSettings = map[string]string{"client_encoding": "UTF8", "DateStyle": "ISO, YMD", "TimeZone": "UTC"}

// valueSettings fix the text form of values, whatever the server, database or
// role has set, and lift the time limits meant for an application's queries.
const valueSettings = `SET client_encoding = 'UTF8'; SET DateStyle = 'ISO, YMD'; SET TimeZone = 'UTC';
SET IntervalStyle = 'postgres'; SET extra_float_digits = 3; SET bytea_output = 'hex'; SET lc_monetary = 'C';
SET standard_conforming_strings = on; SET xmloption = content; SET array_nulls = on;
SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0;`

// statementSettings also name the client, unless the URL has. PgBouncer would pass a name given at startup on to clients that have none.
func statementSettings(conn *pgx.Conn) string {
	if conn.Config().RuntimeParams["application_name"] != "" {
		return valueSettings
	}
	return valueSettings + "SET application_name = 'lighter';"
}

// sessionSettings add what concerns the connection, and the limits that only newer servers have.
func sessionSettings(conn *pgx.Conn) string {
	return statementSettings(conn) + `
SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 4;
SELECT set_config(name, '0', false) FROM pg_catalog.pg_settings WHERE name IN ('idle_session_timeout', 'transaction_timeout')`
}

// durableCommits overrides a setting under which a crash undoes commits, whose changes the source may have dropped by then.
const durableCommits = `;
SELECT set_config('synchronous_commit', 'local', false) WHERE current_setting('synchronous_commit') = 'off'`

// claimSession gives conn's session [sessionSettings] and [durableCommits], unless a pooler shares it with other clients. what is that which needs it.
func claimSession(ctx context.Context, conn *pgx.Conn, what string) error {
	err := pooler.RequireSession(ctx, conn.PgConn(), &conn.Config().Config, what)
	if err == nil {
		err = conn.PgConn().Exec(ctx, sessionSettings(conn)+durableCommits).Close()
	}
	return classify(err)
}

// nameNoStatements keeps the driver from preparing statements by name, which a pooler's next session would not know.
func nameNoStatements(cfg *pgx.ConnConfig) { cfg.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe }

// setUp puts the source's settings into its session. Behind a pooler it keeps them for each transaction instead.
func (s *source) setUp(ctx context.Context) error {
	proxied, err := pooler.Proxied(ctx, s.conn.PgConn())
	if err != nil {
		return err
	}
	var limitsTransactions bool
	err = s.conn.QueryRow(ctx, "SELECT scale(0::money::numeric), current_setting('transaction_timeout', true) IS NOT NULL").
		Scan(&s.moneyScale, &limitsTransactions)
	if err != nil {
		return err
	}
	own := "SET jit = off; SET row_security = off;" // which makes a policy an error
	if s.config.RowSecurity {
		own = "SET jit = off; SET row_security = on;"
	}
	switch {
	case !proxied:
		return s.conn.PgConn().Exec(ctx, own+sessionSettings(s.conn)).Close()
	case s.captures():
		if err := claimSession(ctx, s.conn, "change data capture"); err != nil {
			return err
		}
		return s.conn.PgConn().Exec(ctx, own).Close()
	case limitsTransactions:
		own += "SET transaction_timeout = 0;"
	}
	s.localSettings = strings.ReplaceAll(own+statementSettings(s.conn), "SET ", "SET LOCAL ")
	return s.withSettings(ctx, func() error { return nil }) // a pooler in statement mode refuses this
}

// begin runs statements of which the first starts a transaction. Every transaction that reads rows must start here.
// The settings take no snapshot, so the other statements may still lock a table first, or import one.
func (s *source) begin(ctx context.Context, statements string) error {
	first, others, _ := strings.Cut(statements, ";")
	_, err := s.conn.Exec(ctx, first+";"+s.localSettings+others)
	return err
}

// withSettings calls f where the source's settings hold, which behind a pooler is only in a transaction.
func (s *source) withSettings(ctx context.Context, f func() error) error {
	const idle = 'I'
	if s.localSettings == "" || s.conn.PgConn().TxStatus() != idle {
		return f()
	}
	return s.readOnly(ctx, "BEGIN READ ONLY", f)
}

// checkProxyReplicates finds a pooler in session mode that passes on no replication session.
func (s *source) checkProxyReplicates(ctx context.Context) error {
	proxied, err := pooler.Proxied(ctx, s.conn.PgConn())
	if !proxied {
		return err
	}
	conn, err := s.config.dial(ctx, func(cfg *pgx.ConnConfig) { cfg.RuntimeParams["replication"] = "database" })
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}
