package postgres

import (
	"bufio"
	"context"
	"errors"
	"io"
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

// destStandbysSQL lists the physical standbys, whose readers cannot be seen from here. Logical replication names a database.
// A standby that is cut off for now is known by its slot, if it has one. One that is fed from a WAL archive, or
// shares Aurora's storage, leaves no trace, so a server that can have such a one is taken to have it.
const destStandbysSQL = `
SELECT 1 FROM pg_catalog.pg_stat_replication JOIN pg_catalog.pg_stat_activity USING (pid) WHERE datname IS NULL
UNION ALL SELECT 1 FROM pg_catalog.pg_replication_slots WHERE slot_type = 'physical' AND restart_lsn IS NOT NULL
UNION ALL SELECT 1 WHERE current_setting('archive_mode') <> 'off' OR to_regproc('aurora_version') IS NOT NULL`

// destSnapshotWait is how long old snapshots are given to end.
const destSnapshotWait = 2 * time.Second

// AwaitSnapshots clears each session once it is seen with no old snapshot. Its later ones may
// look old, since any long transaction holds their xmin back, but they were taken after id ended.
func (d *destDialect) AwaitSnapshots(ctx context.Context, id string) (bool, error) {
	standbys, err := d.Query(ctx, destStandbysSQL)
	if len(standbys) > 0 || err != nil {
		return false, err
	}
	cleared := map[string]bool{}
	for deadline := time.Now().Add(destSnapshotWait); time.Now().Before(deadline); {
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

// CopyFrozen reads through a second connection, since only COPY from a client can freeze rows.
func (d *destDialect) CopyFrozen(ctx context.Context, from, to *sqlload.Table, columns []string) error {
	reader, err := d.config.connect(ctx)
	if err != nil {
		return err
	}
	defer reader.Close(context.WithoutCancel(ctx))
	list := " (" + d.tr.List(columns) + ")"
	in, out := io.Pipe()
	readErr := make(chan error, 1)
	go func() {
		buffered := bufio.NewWriterSize(out, 64<<10)
		_, err := reader.PgConn().CopyTo(ctx, buffered, "COPY "+d.tr.Ref(from.Name)+list+" TO STDOUT (FORMAT binary)")
		if err == nil {
			err = buffered.Flush()
		}
		out.CloseWithError(err)
		readErr <- err
	}()
	_, writeErr := d.conn.PgConn().CopyFrom(ctx, in, "COPY "+d.tr.Ref(to.Name)+list+" FROM STDIN (FORMAT binary, FREEZE)")
	_ = in.Close() // which ends a read that is still under way
	if err := <-readErr; err != nil && !errors.Is(err, io.ErrClosedPipe) {
		return destError(err)
	}
	return destError(writeErr)
}
