package postgres

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/connectors/sdk"
)

// A heap is the storage of one table, without its partitions or children.
type heap struct {
	oid uint32
	// ranged says that the user can read a range of its blocks without scanning the others.
	ranged      bool
	partitioned bool
	blocks      int64
	// bytes includes the values that are kept out of line.
	bytes int64
}

// heaps are those of a table, which comes first, and of all its partitions or children.
type heaps []heap

// heapsSQL takes the sizes, in bytes, of the table c and of its TOAST table t. Scans of a range of blocks came with version 14.
const heapsSQL = `
WITH RECURSIVE tree(oid) AS (SELECT to_regclass($1)::oid UNION SELECT inhrelid FROM tree JOIN pg_catalog.pg_inherits ON inhparent = tree.oid)
SELECT c.oid, current_setting('server_version_num')::int >= 140000 AND has_table_privilege(to_regclass($1), 'SELECT')
		AND (c.relkind = 'p' OR c.relkind = 'r' AND c.relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'heap'))
		AND c.relnamespace::regnamespace::text !~ '^_timescaledb_',
	c.relkind = 'p', main / block, main + toast
FROM tree JOIN pg_catalog.pg_class c USING (oid) LEFT JOIN pg_catalog.pg_class t ON t.oid = c.reltoastrelid,
	LATERAL (SELECT current_setting('block_size')::int8) b(block),
	LATERAL (SELECT greatest(%s, 0), greatest(%s, 0) OFFSET 0) sizes(main, toast)
ORDER BY c.oid <> to_regclass($1), c.oid`

var (
	measuredHeapsSQL  = fmt.Sprintf(heapsSQL, "pg_relation_size(c.oid)", "pg_relation_size(t.oid)")
	estimatedHeapsSQL = fmt.Sprintf(heapsSQL, "c.relpages * block", "t.relpages * block")
)

func collectHeaps(rows pgx.Rows) (heaps, error) {
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (h heap, err error) {
		err = row.Scan(&h.oid, &h.ranged, &h.partitioned, &h.blocks, &h.bytes)
		return h, err
	})
}

func (s *source) heaps(ctx context.Context, rel *relation) (heaps, error) {
	rows, _ := s.conn.Query(ctx, measuredHeapsSQL, rel.From) // CollectRows reports it
	return collectHeaps(rows)
}

// heapsWithoutWaiting goes by the last statistics if a table is locked, since measuring it would have to wait.
func (s *source) heapsWithoutWaiting(ctx context.Context, rel *relation) (found heaps, err error) {
	const lockNotAvailable = "55P03"
	var transaction pgx.Batch
	transaction.Queue("SELECT set_config('lock_timeout', '1ms', true)")
	transaction.Queue(measuredHeapsSQL, rel.From).Query(func(rows pgx.Rows) (err error) {
		found, err = collectHeaps(rows)
		return err
	})
	err = s.conn.SendBatch(ctx, &transaction).Close()
	if sqlState(err) != lockNotAvailable {
		return found, err
	}
	rows, _ := s.conn.Query(ctx, estimatedHeapsSQL, rel.From) // CollectRows reports it
	return collectHeaps(rows)
}

func (hs heaps) splittable(req *sdk.Request) bool {
	if len(hs) == 0 || slices.ContainsFunc(hs, func(h heap) bool { return !h.ranged }) {
		return false
	}
	keyIsUnique := len(hs) == 1 || hs[0].partitioned // a child may repeat its parent's keys
	return keyIsUnique || !req.Dedup
}

func (hs heaps) oids() (oids []uint32) {
	for _, h := range hs {
		oids = append(oids, h.oid)
	}
	return oids
}

func (hs heaps) bytes() (total int64) {
	for _, h := range hs {
		total += h.bytes
	}
	return total
}

// bytesBelow takes a heap's bytes to be spread evenly over its blocks.
func (hs heaps) bytesBelow(block int64) (total float64) {
	for _, h := range hs {
		if h.blocks > 0 {
			total += float64(h.bytes) * float64(min(block, h.blocks)) / float64(h.blocks)
		}
	}
	return total
}

// bounds returns the blocks that divide the heaps into at most count parts of about the same size.
func (hs heaps) bounds(count int) (bounds []int64) {
	var end int64
	for _, h := range hs {
		end = max(end, h.blocks)
	}
	part := hs.bytesBelow(end) / float64(count)
	for i := 1; i < count; i++ {
		bound := int64(sort.Search(int(end), func(block int) bool { return hs.bytesBelow(int64(block)) >= float64(i)*part }))
		if bound < end {
			bounds = append(bounds, bound)
		}
	}
	return slices.Compact(bounds)
}
