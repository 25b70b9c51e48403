// Package pooler finds out what stands between a client and Postgres.
//
// A pooler in transaction mode lends a server's session for one transaction at a
// time. Settings, locks, prepared statements and temporary tables then stay behind
// for other clients. Nothing here leaves any of those.
package pooler

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lighterdata/lighter/protocol"
)

// DirectHint says how to get a session from the hosts that hand out a pooler's address.
const DirectHint = "connect to the server itself, or to a pool in session mode: " +
	`on Supabase and Azure use port 5432, on DigitalOcean port 25060, and on Neon the host without "-pooler"`

const (
	// samples is how many transactions of each connection are compared.
	samples = 4
	// secondConnectionWait is how long a second connection is given to be served.
	secondConnectionWait = 3 * time.Second
)

func backend(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	results, err := conn.Exec(ctx, "SELECT pg_catalog.pg_backend_pid()").ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}

// Proxied reports whether conn ends at a pooler or a proxy. Those greet a client with a process id of their own making.
func Proxied(ctx context.Context, conn *pgconn.PgConn) (bool, error) {
	pid, err := backend(ctx, conn)
	return err == nil && pid != strconv.FormatUint(uint64(conn.PID()), 10), err
}

// RequireSession fails unless conn, which was opened with config, has a session to itself. what is that which needs one.
func RequireSession(ctx context.Context, conn *pgconn.PgConn, config *pgconn.Config, what string) error {
	proxied, err := Proxied(ctx, conn)
	if !proxied {
		return err
	}
	shared, err := sharesSessions(ctx, conn, config)
	if shared {
		return protocol.CodeTransactionPooler.Refusef("%s needs a session of its own, and the address is that of a pooler in transaction mode", what).WithHint(DirectHint)
	}
	return err
}

// sharesSessions has to watch, since no pooler tells a client its mode. One that takes its
// sessions in turn soon gives conn another. One that takes the last used gives conn's to a second client.
func sharesSessions(ctx context.Context, conn *pgconn.PgConn, config *pgconn.Config) (bool, error) {
	// RDS Proxy keeps a session for a client once that has set something.
	if err := conn.Exec(ctx, "SET client_encoding = 'UTF8'").Close(); err != nil {
		return false, err
	}
	own, err := backends(ctx, conn)
	if err != nil || len(own) > 1 {
		return len(own) > 1, err
	}
	// A full pool in session mode makes the second client wait, or turns it away. So its failure is no sign of sharing.
	wait, cancel := context.WithTimeout(ctx, secondConnectionWait)
	defer cancel()
	config = config.Copy()
	config.AfterConnect = nil
	second, err := pgconn.ConnectConfig(wait, config)
	if err != nil {
		return false, ctx.Err()
	}
	defer second.Close(ctx)
	others, _ := backends(wait, second)
	return len(others) > 1 || slices.Contains(others, own[0]), ctx.Err()
}

// backends returns the different processes that serve a few transactions of conn.
func backends(ctx context.Context, conn *pgconn.PgConn) (pids []string, err error) {
	for range samples {
		pid, err := backend(ctx, conn)
		if err != nil {
			return pids, err
		}
		if !slices.Contains(pids, pid) {
			pids = append(pids, pid)
		}
	}
	return pids, nil
}

// Refusal returns the failure for what PgBouncer never allows, or nil. It reports all its errors as those of a broken connection.
func Refusal(err error) *protocol.Failure {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || e.Code != "08P01" {
		return nil
	}
	refusal := protocol.Configf("the pooler refused the connection: %s", e.Message)
	switch {
	case strings.Contains(e.Message, "startup parameter: replication"):
		return refusal.WithHint("change data capture needs the server's own address")
	case strings.Contains(e.Message, "unsupported startup parameter"):
		return refusal.WithHint("remove that parameter from the URL, or connect to the server itself")
	case strings.Contains(e.Message, "statement pooling"):
		return refusal.WithHint(DirectHint)
	case strings.Contains(e.Message, "authentication failed"), strings.Contains(e.Message, "no such user"):
		return refusal.WithHint("check the user and the password")
	case strings.Contains(e.Message, "no such database"):
		return refusal.WithHint("check the database's name, which is that of the pool")
	}
	return nil
}
