package mysql

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/protocol"
)

// A snapshot is taken with no global lock. MariaDB says where in the log it stands. MySQL does not, so the snapshot is known only
// to lie between two positions, a moment apart. It is given the later one, and the rows that were written in between are taken from the log.
// That takes a key. For a table with none, the moment has to fall between two writes, or else the table is locked for it.

// snapshotPatience is how long it may take to get a snapshot that matches a position.
var snapshotPatience = time.Minute

// missesBeforeLock is how many snapshots are tried before a table with no key is locked.
const missesBeforeLock = 5

// A snapshot is one that the copier has open.
type snapshot struct {
	at binlog.Position
	// overlays has the rows that the snapshot may show as they were before at.
	overlays map[*captured]overlay
}

// BeginSnapshot implements [cdc.Log]. A table that keeps every snapshot from matching a position is stopped.
func (c *capture) BeginSnapshot(ctx context.Context, now binlog.Position) (binlog.Position, error) {
	var busy []string
	misses := map[*captured]int{}
	for {
		var w *window
		isTaken, err := cdc.Poll(ctx, snapshotPatience, func() (_ bool, err error) {
			c.StayAlive(ctx)
			w, err = c.trySnapshot(ctx, busy)
			if err != nil || w.doubtful == nil {
				return err == nil && w.at.Compare(now) >= 0, err
			}
			misses[w.doubtful]++
			if misses[w.doubtful] == missesBeforeLock && !w.doubtful.hasExactKey() {
				busy = append(busy, w.doubtful.From+" READ")
			}
			return false, nil
		})
		switch {
		case err != nil:
			return now, err
		case isTaken:
			c.snapshot = &w.snapshot
			return w.at, nil
		case w.doubtful == nil:
			return now, errStillCommitting
		}
		failure := protocol.Configf("no snapshot of %s could be matched to a place in the binary log: %s", w.doubtful.ID, w.doubt).
			WithHint("sync again when the server is less busy. If the table has no primary key, add one, or GRANT LOCK TABLES ON %s.* to the user", backquote(w.doubtful.ID.Namespace))
		if err := c.StopOn(ctx, w.doubtful, failure); err != nil {
			return now, err
		}
	}
}

var errStillCommitting = &protocol.Failure{Kind: protocol.TransientError, Message: "a transaction in the binary log is taking long to finish its commit, as if it waited for a replica"}

// trySnapshot is given the locks to take meanwhile, as LOCK TABLES lists them.
func (c *capture) trySnapshot(ctx context.Context, locks []string) (*window, error) {
	if err := c.copier.endSnapshot(ctx); err != nil {
		return nil, err
	}
	from, to, err := c.openSnapshot(ctx, locks)
	if err != nil {
		return nil, err
	}
	return c.readWindow(ctx, from, to)
}

// openSnapshot returns the positions between which the snapshot lies.
func (c *capture) openSnapshot(ctx context.Context, locks []string) (from, to binlog.Position, err error) {
	if c.session.mariaDB {
		if err := c.copier.beginSnapshot(ctx); err != nil {
			return from, to, err
		}
		from, err = c.snapshotPosition(ctx)
		return from, from, err
	}
	if locks != nil {
		// Writers do not queue behind a READ lock that waits. If it is denied or not had in time, the snapshot may still fall right.
		defer func() { _ = c.exec(ctx, "UNLOCK TABLES", "SET lock_wait_timeout = DEFAULT") }() // a failure shows in the next statement
		err := c.exec(ctx, "SET lock_wait_timeout = 2", "LOCK TABLES "+strings.Join(locks, ", "))
		if err != nil && errorNumber(err) == 0 {
			return from, to, err
		}
	}
	from, err = c.visiblePosition(ctx)
	if err != nil {
		return from, to, err
	}
	if err := c.copier.beginSnapshot(ctx); err != nil {
		return from, to, err
	}
	to, err = c.Present(ctx)
	return from, to, err
}

// snapshotPosition is for MariaDB. All sessions get their answers through one buffer there, so it asks until two agree.
func (c *capture) snapshotPosition(ctx context.Context) (at binlog.Position, err error) {
	var last, status map[string]string
	for last == nil || !maps.Equal(last, status) {
		last = status
		status, err = c.copier.variables(ctx, "SESSION STATUS", "binlog_snapshot_file", "binlog_snapshot_position")
		if err != nil {
			return at, err
		}
	}
	at, err = parsePosition(status["binlog_snapshot_file"], status["binlog_snapshot_position"])
	if err != nil {
		return at, err
	}
	at.HasGTIDs = true
	at.GTIDs, err = c.gtidsAt(ctx, at)
	return at, err
}

// visiblePosition returns one before which queries see all transactions. A transaction is in the log before they do, for as long
// as it waits for the disk or for a replica. The position's GTIDs may go a little further, though not past the next [capture.Present].
func (c *capture) visiblePosition(ctx context.Context) (binlog.Position, error) {
	at, err := c.Present(ctx)
	if err != nil {
		return at, err
	}
	if err := c.awaitCommits(ctx); err != nil || !c.settings.usesGTIDs {
		return at, err
	}
	at.HasGTIDs = true
	at.GTIDs, err = c.executedGTIDs(ctx)
	return at, err
}

// awaitCommits waits for those that are under way. It looks often, since a busy session is between two commits only for a moment.
func (c *capture) awaitCommits(ctx context.Context) error {
	const pause = 3 * time.Millisecond
	deadline := time.Now().Add(snapshotPatience)
	awaited, err := c.committing(ctx)
	for err == nil && len(awaited) > 0 {
		if time.Now().After(deadline) {
			return errStillCommitting
		}
		c.StayAlive(ctx)
		time.Sleep(pause)
		var still []string
		still, err = c.committing(ctx)
		awaited = slices.DeleteFunc(awaited, func(id string) bool { return !slices.Contains(still, id) })
	}
	return err
}

// committing names the transactions that may be in the log and not yet visible: by their GTIDs, or else by their sessions and statements.
func (c *capture) committing(ctx context.Context) (ids []string, err error) {
	if !c.settings.usesGTIDs {
		err = c.Scan(ctx, "SHOW PROCESSLIST", func(row [][]byte) error {
			const idColumn, stateColumn, statementColumn = 0, 6, 7
			state := strings.ToLower(string(row[stateColumn]))
			if strings.Contains(state, "commit") || strings.Contains(state, "semi-sync") {
				ids = append(ids, string(row[idColumn])+" "+string(row[statementColumn]))
			}
			return nil
		})
		return ids, err
	}
	owned, err := c.text(ctx, "@@global.gtid_owned") // like "uuid:7#21:8#22,uuid:3#23", with the session after each "#"
	return slices.DeleteFunc(strings.FieldsFunc(owned, func(r rune) bool { return r == ':' || r == ',' }), func(part string) bool {
		return !strings.Contains(part, "#")
	}), err
}

// EndSnapshot implements [cdc.Log].
func (c *capture) EndSnapshot(ctx context.Context) {
	c.snapshot = nil
	_ = c.copier.endSnapshot(ctx) // a failure shows in the next statement
}

// Copy implements [cdc.Log]. It locks the table against ALTER TABLE only for as long as it reads it.
func (c *capture) Copy(ctx context.Context, t *captured, pass sqlread.Pass) error {
	defer c.copier.unlock(ctx)
	if err := c.copier.exec(ctx, "SELECT 1 FROM "+t.From+" LIMIT 0"); err != nil {
		return err
	}
	if err := c.checkUnswapped(ctx, t); err != nil {
		return err
	}
	if rows := c.snapshot.overlays[t]; rows != nil {
		if err := c.copyOverlay(ctx, t, rows, pass); err != nil {
			return err
		}
		pass.Conditions = append(slices.Clip(pass.Conditions), rows.otherRows(t))
	}
	return t.Reader.Pass(ctx, pass)
}

// checkUnswapped fails if the table is not the one that was discovered. To the snapshot, one that was swapped in later looks as it did while it was being filled.
func (c *capture) checkUnswapped(ctx context.Context, t *captured) error {
	var createdAt string
	err := c.session.QueryRowContext(ctx, `SELECT coalesce(max(create_time), '') FROM information_schema.tables
		WHERE table_schema = ? AND table_name = ?`, t.ID.Namespace, t.ID.Name).Scan(&createdAt)
	if err != nil {
		return err
	}
	if createdAt != t.createdAt {
		return errAltered
	}
	return c.checkUnaltered(ctx, t)
}
