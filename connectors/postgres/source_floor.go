package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

var (
	// scanLimit is the size up to which it costs little to search a whole table for new rows.
	scanLimit int64 = 128 << 20
	// drainLimit is how long open transactions get to end before a read goes on without them.
	drainLimit = 2 * time.Second
)

// storage describes a table together with its partitions or children.
type storage struct {
	root uint32
	oids []uint32
	// versioned says that each row shows which transaction wrote it.
	versioned bool
	// indexed says that an index starts with the cursor.
	indexed, standby bool
	bytes            int64
	// files changes when the table is rewritten, truncated or replaced, but not with a new partition.
	files string
	// hasMembers says that it has partitions or children, or may get partitions.
	hasMembers bool
	// keyVersion and started are as in a [watermark].
	keyVersion, started string
}

const storageSQL = `
WITH RECURSIVE tree(oid) AS (SELECT $1::oid UNION SELECT inhrelid FROM tree JOIN pg_catalog.pg_inherits ON inhparent = tree.oid)
SELECT array_agg(c.oid ORDER BY c.oid), has_table_privilege($1::oid, 'SELECT') AND coalesce(bool_and(
		(relkind = 'p' OR relkind = 'r' AND relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'heap'))
		AND relnamespace::regnamespace::text !~ '^_timescaledb_'), false),
	coalesce(bool_and(relkind = 'p' OR EXISTS (SELECT FROM pg_catalog.pg_index JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
		WHERE indrelid = c.oid AND attname = $2 AND indisvalid AND indpred IS NULL)), false),
	pg_is_in_recovery(), coalesce(sum(pg_relation_size(c.oid)), 0)::int8,
	($1::oid::int8 + coalesce(sum(relfilenode::int8) FILTER (WHERE relfilenode <> c.oid), 0))::text,
	count(*) > 1 OR bool_or(relkind = 'p'),
	(SELECT coalesce(string_agg(xmin::text, ' ' ORDER BY attnum), '') FROM pg_catalog.pg_attribute WHERE attrelid = $1 AND attname::text = ANY($3::text[])),
	extract(epoch FROM pg_postmaster_start_time())::text
FROM tree JOIN pg_catalog.pg_class c USING (oid)`

func (s *source) storage(ctx context.Context, root uint32, r *sqlread.Read) (st storage, err error) {
	st.root = root
	err = s.conn.QueryRow(ctx, storageSQL, root, r.Cursor.Name, r.Request.Key).
		Scan(&st.oids, &st.versioned, &st.indexed, &st.standby, &st.bytes, &st.files, &st.hasMembers, &st.keyVersion, &st.started)
	return st, err
}

// A candidateFloor may become a floor: a cursor value below which no row is yet
// to commit, so that a read can start there in the cursor's index.
//
// A transaction that begins now draws its time or serial id above all that are
// committed. So the highest committed value, less the lookback, becomes a floor
// once every transaction that was open at that moment has ended, however long
// that takes. Until then it waits as a candidate, and the older floor holds.
type candidateFloor struct {
	Value   sqlread.Value `json:"value"`
	Waiting []string      `json:"waiting"`
}

// wantsFloor reports whether the read is to have a floor. A standby cannot see what is open on its primary.
func (s *source) wantsFloor(r *sqlread.Read, st storage) bool {
	rising := r.Cursor.Temporal() || r.Cursor.Type.Kind == protocol.KindInteger
	return s.config.TrustCursor && rising && st.indexed && st.bytes > scanLimit && !st.standby
}

// wrapped reports whether the server has begun to give out the 32 bits of a transaction id for a second time.
func (s *source) wrapped() bool { return s.fence.Next>>32 > 0 }

// raiseFloor returns the floor for the next fence to be drawn, if any, and the candidate to keep.
func (s *source) raiseFloor(ctx context.Context, r *sqlread.Read, st storage, floor *sqlread.Value, candidate *candidateFloor) (*sqlread.Value, *candidateFloor, error) {
	var value []sqlread.Value
	err := s.readOnly(ctx, "BEGIN READ ONLY", func() (err error) {
		value, err = r.First(ctx, r.Select(floorSQL(r)))
		return err
	})
	if err != nil || value == nil {
		return nil, nil, err
	}
	open, writing, err := s.drain(ctx, st)
	switch {
	case len(open) == 0:
		floor, candidate = &value[0], nil
	case candidate == nil:
		candidate = &candidateFloor{value[0], open}
	case !slices.ContainsFunc(open, func(id string) bool { return id == preparedID || slices.Contains(candidate.Waiting, id) }):
		floor, candidate = &candidate.Value, &candidateFloor{value[0], open}
	}
	if writing { // a slow writer of this very table may be loading rows of any age
		floor = nil
	}
	return floor, candidate, err
}

// floorSQL never goes beyond the present, so that a row dated next year hides nothing.
func floorSQL(r *sqlread.Read) string {
	highest, lookback := "max("+r.Cursor.SQL+")", time.Duration(r.Lookback).Milliseconds()
	present := fmt.Sprintf("(now() - interval '%d ms')::timestamp", sqlread.ZoneBehind.Milliseconds())
	switch r.Cursor.Type.Kind {
	case protocol.KindInteger:
		return fmt.Sprintf("least(%s::int8, greatest(%[1]s::int8::numeric - %d, 0))", highest, r.LookbackRows)
	case protocol.KindTimestampTZ:
		present = "now()"
	case protocol.KindDate:
		return fmt.Sprintf("(least(%s, %s) - interval '%d ms')::date", highest, present, lookback)
	default:
	}
	return fmt.Sprintf("least(%s, %s) - interval '%d ms'", highest, present, lookback)
}

// preparedID stands for all prepared transactions, which lose the id that they had while they ran.
const preparedID = "prepared"

// openSQL needs no privilege: every transaction holds a lock on its own virtual id, even before it writes.
const openSQL = `
WITH locks AS (SELECT * FROM pg_catalog.pg_locks)
SELECT pid || ':' || virtualxid, pid IN (SELECT pid FROM locks WHERE relation = ANY($1) AND mode = 'RowExclusiveLock' AND pid IS NOT NULL)
FROM locks WHERE locktype = 'virtualxid' AND mode = 'ExclusiveLock' AND pid <> pg_backend_pid()
	AND pid IN (SELECT pid FROM pg_catalog.pg_stat_activity WHERE datname = current_database() AND usesysid IS NOT NULL)
UNION ALL
SELECT '` + preparedID + `', true WHERE EXISTS (SELECT FROM pg_catalog.pg_prepared_xacts WHERE database = current_database())`

// drain waits a little for the transactions that are open now. It returns those
// that outlast the wait, and whether one of them has written to the table.
func (s *source) drain(ctx context.Context, st storage) (open []string, writing bool, err error) {
	deadline := time.Now().Add(drainLimit)
	for first := true; ; first = false {
		var still []string
		var id string
		var writes, fresh bool
		writing = false
		rows, _ := s.conn.Query(ctx, openSQL, st.oids) // ForEachRow reports it
		_, err = pgx.ForEachRow(rows, []any{&id, &writes}, func() error {
			if first || id == preparedID || slices.Contains(open, id) {
				still, writing, fresh = append(still, id), writing || writes, fresh || !slices.Contains(s.lingering, id)
			}
			return nil
		})
		if open = still; err != nil || !fresh || time.Now().After(deadline) {
			s.lingering = open
			return open, writing, err
		}
		time.Sleep(20 * time.Millisecond)
	}
}
