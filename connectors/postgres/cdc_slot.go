package postgres

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

const (
	slotPrefix = "lighter_"
	// slotPatience is how long the server may take to notice that a slot's last reader has gone.
	slotPatience = 10 * time.Second
	// restartEvery is how many bytes of log make it worth marking a place from which decoding can start.
	restartEvery = 16 << 20
	// snapshotSavepoint lets the snapshot outlive a statement that failed for one table.
	snapshotSavepoint = "snapshot"
)

var notInSlotName = regexp.MustCompile(`[^a-z0-9]+`)

// slotName returns a name that no other connection has in the whole cluster.
func (s *source) slotName(ctx context.Context, connection, destination string) (string, error) {
	var database string
	err := s.conn.QueryRow(ctx, "SELECT oid::text FROM pg_catalog.pg_database WHERE datname = current_database()").Scan(&database)
	if connection == "" {
		connection = sdk.DefaultConnection
	}
	readable := notInSlotName.ReplaceAllString(strings.ToLower(connection), "_")
	return fmt.Sprintf("%s%.28s_%s", slotPrefix, readable, digest(connection, destination, database)), err
}

// A slot is what the server says of a replication slot. present is the end of its log.
type slot struct {
	exists, usable, active bool
	confirmed, present     pglogrepl.LSN
	retained               int64
}

const slotSQL = `
SELECT slot_name IS NOT NULL, coalesce(plugin = 'pgoutput' AND wal_status <> 'lost' AND to_jsonb(s)->>'invalidation_reason' IS NULL, false),
	coalesce(active, false), coalesce(confirmed_flush_lsn, '0/0')::text, present::text, coalesce(present - restart_lsn, 0)::int8
FROM pg_current_wal_insert_lsn() present LEFT JOIN pg_catalog.pg_replication_slots s ON slot_name = $1`

func (s *source) slot(ctx context.Context, name string) (v slot, err error) {
	err = s.conn.QueryRow(ctx, slotSQL, name).Scan(&v.exists, &v.usable, &v.active, &v.confirmed, &v.present, &v.retained)
	return v, err
}

// awaitSlot returns the slot once nobody is reading it.
func (s *source) awaitSlot(ctx context.Context, name string) (v slot, err error) {
	free, err := cdc.Poll(ctx, slotPatience, func() (bool, error) {
		v, err = s.slot(ctx, name)
		return !v.active, err
	})
	if !free && err == nil {
		err = &protocol.Failure{
			Kind: protocol.TransientError, Code: protocol.CodeAlreadyRunning, Message: fmt.Sprintf("replication slot %s is in use", name),
			Hint: "wait for the other run of this connection to end; pg_replication_slots shows its process",
		}
	}
	return v, err
}

func (s *source) dropSlot(ctx context.Context, name string) error {
	_, err := s.conn.Exec(ctx, "SELECT pg_drop_replication_slot($1)", name)
	return err
}

// Release implements [sdk.Releaser]. It also serves a connection that has gone back to cursors.
func (s *source) Release(ctx context.Context, connection, destination string) error {
	name, err := s.slotName(ctx, connection, destination)
	if err != nil {
		return classify(err)
	}
	var kept bool // asked first, as this works on any server
	err = s.conn.QueryRow(ctx, `SELECT $1::name IN (SELECT slot_name FROM pg_catalog.pg_replication_slots
		UNION ALL SELECT pubname FROM pg_catalog.pg_publication)`, name).Scan(&kept)
	if !kept {
		return classify(err)
	}
	slot, err := s.awaitSlot(ctx, name)
	if err == nil && slot.exists {
		err = s.dropSlot(ctx, name)
	}
	if err != nil {
		return classify(err)
	}
	drop := "DROP PUBLICATION IF EXISTS " + name
	if _, err = s.conn.Exec(ctx, drop); sqlState(err) == "42501" {
		sdk.Warnf(ctx, "the slot is gone, but the publication belongs to another user, who can run: %s;", drop)
		return nil
	}
	return classify(err)
}

func (c *capture) reportRetained(ctx context.Context) {
	if slot, err := c.slot(ctx, c.name); err == nil && slot.exists {
		sdk.Notify(ctx, protocol.Notice{Kind: protocol.NoticeMetric, Message: "retained_wal_bytes", Value: slot.retained})
	}
}

// replicate opens a replication session, which prints values as the source's own does.
func (c *capture) replicate(ctx context.Context) (*pgconn.PgConn, error) {
	conn, err := c.config.connect(ctx, readInBulk(changePiece), func(cfg *pgx.ConnConfig) { cfg.RuntimeParams["replication"] = "database" })
	if err != nil {
		return nil, err
	}
	if c.rawText { // a bad byte flags its row, and does not end the read
		if err := conn.PgConn().Exec(ctx, "SET client_encoding = 'SQL_ASCII'").Close(); err != nil {
			return nil, errors.Join(err, conn.Close(ctx))
		}
	}
	return conn.PgConn(), nil
}

// timeline names the cluster's present history.
func (c *capture) timeline(ctx context.Context) (string, error) {
	var timeline string
	err := c.conn.QueryRow(ctx, "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)").Scan(&timeline)
	if err != nil && !withheld(err) { // Aurora keeps no files of the log
		return "", err
	}
	id, err := instance(ctx, c.conn)
	return id + "/" + timeline, err
}

// Present returns a position after every transaction that has committed.
func (c *capture) Present(ctx context.Context) (position, error) {
	if c.Options.Preview {
		var end pglogrepl.LSN
		err := c.conn.QueryRow(ctx, "SELECT pg_current_wal_flush_lsn()::text").Scan(&end)
		return position(end), err
	}
	if slot, err := c.slot(ctx, c.name); err == nil && slot.usable && slot.present > pglogrepl.LSN(c.state.LSN)+restartEvery {
		c.listRunning(ctx)
	}
	return flushLog(ctx, c.conn)
}

// flushLog returns the end of the log. Only what is on disk can be read, and any commit has the server write out the rest.
func flushLog(ctx context.Context, conn *pgx.Conn) (position, error) {
	var end pglogrepl.LSN
	err := conn.QueryRow(ctx, `SELECT present::text, CASE WHEN present > pg_current_wal_flush_lsn() THEN txid_current() END
		FROM pg_current_wal_insert_lsn() present`).Scan(&end, nil)
	return position(end), err
}

// listRunning has the server log a list of its running transactions, since a slot lets go of the log only up to one.
// The server writes one every 15 s, and when it starts to create a slot. So that is all this is for, and it may fail.
func (c *capture) listRunning(ctx context.Context) {
	_, _ = c.conn.Exec(ctx, fmt.Sprintf(`SET LOCAL statement_timeout = '200ms';
		SELECT pg_drop_replication_slot(slot_name) FROM pg_create_logical_replication_slot('%s', 'pgoutput', true)`, c.temporaryName(c.conn.PgConn())))
}

// temporaryName returns the name for a slot that ends with a session.
func (c *capture) temporaryName(session *pgconn.PgConn) string {
	return fmt.Sprintf("%s_%x", c.name, session.PID())
}

// BeginSnapshot starts a transaction that sees exactly the transactions before
// the position that it returns. That takes a new slot: the connection's own, if
// it has none yet. A preview makes do with a snapshot from after now.
func (c *capture) BeginSnapshot(ctx context.Context, now position) (position, error) {
	const begin = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
	if c.Options.Preview {
		_, err := c.conn.Exec(ctx, begin+"; SAVEPOINT "+snapshotSavepoint)
		return now, err
	}
	c.detach() // the server may allow only one such connection
	conn, err := c.replicate(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx) // which drops a temporary slot
	name := c.name
	if c.hasSlot {
		name = c.temporaryName(conn)
	}
	defer time.AfterFunc(5*time.Second, func() {
		sdk.Infof(ctx, "the snapshot is waiting for transactions that were already open on the server to end; pg_stat_activity shows them")
	}).Stop()
	created, err := pglogrepl.CreateReplicationSlot(ctx, conn, name, "pgoutput", pglogrepl.CreateReplicationSlotOptions{
		Temporary: c.hasSlot, SnapshotAction: "EXPORT_SNAPSHOT", Mode: pglogrepl.LogicalReplication,
	})
	if sqlState(err) == "53400" {
		return 0, protocol.CodeCDCNotSetUp.Refusef("all replication slots are in use, and a snapshot needs one").
			WithHint("raise max_replication_slots and restart the server, or free a slot (see pg_replication_slots) whose reader is gone for good: " +
				"whoever still needs a dropped slot loses its changes")
	} else if err != nil {
		return 0, err
	}
	at, err := pglogrepl.ParseLSN(created.ConsistentPoint)
	if err != nil {
		return 0, err
	}
	if !c.hasSlot {
		sdk.Infof(ctx, "created replication slot %s. It keeps WAL on the server until `runner release %s` removes it", name, c.Options.Connection)
		c.hasSlot, c.state.LSN = true, position(at)
		c.confirmed.Store(uint64(at))
		if err := c.warnOfNamesakes(ctx); err != nil {
			return 0, err
		}
	}
	_, err = c.conn.Exec(ctx, begin+"; SET TRANSACTION SNAPSHOT "+textLiteral([]byte(created.SnapshotName))+"; SAVEPOINT "+snapshotSavepoint)
	return position(at), err
}

// EndSnapshot implements [cdc.Log].
func (c *capture) EndSnapshot(ctx context.Context) {
	_, _ = c.conn.Exec(ctx, "ROLLBACK") // a lost connection shows in the next statement
}

// warnOfNamesakes points out the slots that the connection may have left behind with an earlier destination.
func (c *capture) warnOfNamesakes(ctx context.Context) error {
	var name string
	rows, _ := c.conn.Query(ctx, `SELECT slot_name::text FROM pg_catalog.pg_replication_slots
		WHERE database = current_database() AND slot_name <> $1::text AND slot_name ~ regexp_replace($1, '[^_]+$', '[^_]+$')`, c.name) // ForEachRow reports it
	_, err := pgx.ForEachRow(rows, []any{&name}, func() error {
		sdk.Warnf(ctx, "slot %s is for this connection in another environment or with an earlier destination, or for one of a similar name. "+
			"Dropping it loses the changes which that connection has not read. "+
			"If it will never run again, stop it from keeping WAL: SELECT pg_drop_replication_slot('%[1]s'); DROP PUBLICATION %[1]s;", name)
		return nil
	})
	return err
}
