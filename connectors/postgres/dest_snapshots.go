package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
)

var _ sqlload.SnapshotWatcher = (*destDialect)(nil)

func (d *destDialect) TransactionID(ctx context.Context) (string, error) {
	rows, err := d.Query(ctx, "SELECT pg_catalog.pg_current_xact_id()::xid")
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// destSnapshotsSQL lists the sessions that could read this database's tables, and says of each whether it
// may have a snapshot that does not see transaction $1. It uses only columns that every user may see.
// The server's own workers have no user, and a prepared transaction can read no more.
const destSnapshotsSQL = `
SELECT pid, coalesce(age(backend_xmin) >= age($1::xid), false)
FROM pg_catalog.pg_stat_activity
WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
	AND pid NOT IN (SELECT pid FROM pg_catalog.pg_stat_replication)
	AND pid NOT IN (SELECT pid FROM pg_catalog.pg_stat_progress_vacuum)`

// destSnapshotWait is how long old snapshots are given to end.
const destSnapshotWait = 2 * time.Second

// AwaitSnapshots clears each session once it is seen with no old snapshot. Its later ones may
// look old, since any long transaction holds their xmin back, but they were taken after id ended.
func (d *destDialect) AwaitSnapshots(ctx context.Context, id string) (bool, error) {
	cleared := map[string]bool{}
	for deadline := time.Now().Add(destSnapshotWait); time.Now().Before(deadline); {
		if err := d.script(ctx, "SELECT pg_catalog.pg_stat_clear_snapshot()"); err != nil {
			return false, err
		}
		sessions, err := d.Query(ctx, destSnapshotsSQL, id)
		if err != nil {
			return false, err
		}
		for _, session := range sessions {
			if session[1] == "f" {
				cleared[session[0]] = true
			}
		}
		if !slices.ContainsFunc(sessions, func(session []string) bool { return !cleared[session[0]] }) {
			return true, nil
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return false, nil
}
