package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A runningDatabase is a database in one running server.
type runningDatabase struct {
	// origin is shared with every physical copy: a standby, or a clone from a base backup.
	origin string
	// started is when the server started, which tells those copies apart.
	started string
	// timeline is that of the write-ahead log which the server sends to standbys,
	// or replays as one. It is empty for a server that does neither.
	timeline string
}

const systemScheme = "postgres:"

// system returns the System of a [protocol.Place] in this database. The place's
// Path is a schema and a table. conn must not be in a transaction.
func system(ctx context.Context, conn *pgx.Conn) (string, error) {
	d, _, err := describeDatabase(ctx, conn)
	return systemScheme + strings.Join([]string{d.origin, d.started, d.timeline}, " "), err
}

func parseSystem(system string) (runningDatabase, bool) {
	rest, isPostgres := strings.CutPrefix(system, systemScheme)
	parts := strings.Split(rest, " ")
	if !isPostgres || len(parts) != 3 {
		return runningDatabase{}, false
	}
	return runningDatabase{origin: parts[0], started: parts[1], timeline: parts[2]}, true
}

const (
	standbyTimeline = `SELECT greatest(c.timeline_id, r.min_recovery_end_timeline)::text
		FROM pg_catalog.pg_control_checkpoint() c, pg_catalog.pg_control_recovery() r`
	// Any user may see which senders there are, though not where they send to.
	primaryTimeline = `SELECT coalesce(max(('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int)::text, '')
		FROM pg_catalog.pg_stat_replication r
		WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_replication_slots WHERE active_pid = r.pid AND slot_type = 'logical')`
)

func describeDatabase(ctx context.Context, conn *pgx.Conn) (d runningDatabase, standby bool, err error) {
	d.origin, err = instance(ctx, conn)
	if err != nil {
		return d, false, err
	}
	err = conn.QueryRow(ctx, `SELECT extract(epoch FROM pg_postmaster_start_time())::text, pg_is_in_recovery()`).Scan(&d.started, &standby)
	if err != nil {
		return d, false, classify(err)
	}
	query := primaryTimeline
	if standby {
		query = standbyTimeline
	}
	err = conn.QueryRow(ctx, query).Scan(&d.timeline)
	if withheld(err) {
		err = nil
	}
	return d, standby, classify(err)
}

// sharesData returns a test of whether what is written to a system shows in conn's
// database: it is that database, or the primary that it follows.
func sharesData(ctx context.Context, conn *pgx.Conn) (func(system string) bool, error) {
	own, standby, err := describeDatabase(ctx, conn)
	return func(system string) bool {
		other, isPostgres := parseSystem(system)
		switch {
		case !isPostgres || !own.sameOrigin(other):
			return false
		case own.started == other.started:
			return true
		}
		return standby && own.timeline != "" && own.timeline == other.timeline
	}, err
}

// sameOrigin allows for a user from whom the cluster's identifier is withheld.
func (d runningDatabase) sameOrigin(other runningDatabase) bool {
	cluster, oid, _ := strings.Cut(d.origin, "/")
	otherCluster, otherOID, _ := strings.Cut(other.origin, "/")
	return oid == otherOID && (cluster == otherCluster || cluster == "" || otherCluster == "")
}
