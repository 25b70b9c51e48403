package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/protocol"
)

// The log leaves out a large value that an update did not change. The table may have a newer one by now, so a
// history takes it from the row's earlier version. A filter or a generated column needs it before that, in the source.

// storesLargeSQL names those of the tables $1 that have held a value out of line.
const storesLargeSQL = `SELECT oid::regclass::text FROM pg_catalog.pg_class
	WHERE oid = ANY($1) AND relreplident <> 'f' AND pg_relation_size(nullif(reltoastrelid, 0)) > 0 ORDER BY 1`

// checkLogsLargeValues fails if a history needs the large values that the log leaves out.
func (c *capture) checkLogsLargeValues(ctx context.Context, t *captured) error {
	if !t.Request.Versions || !t.evaluates {
		return nil
	}
	var oids []uint32
	for _, m := range t.family {
		oids = append(oids, m.oid)
	}
	rows, _ := c.conn.Query(ctx, storesLargeSQL, oids) // CollectRows reports it
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil || len(tables) == 0 {
		return err
	}
	return protocol.Configf("%s has large values, which the log leaves out where they did not change. A history with a where or a generated column needs them", t.ID).
		WithHint("run ALTER TABLE %s REPLICA IDENTITY FULL;", strings.Join(tables, " REPLICA IDENTITY FULL; ALTER TABLE "))
}

// noteLackingValues has a history copied again, since a change may have left its current version without a large value.
func (t *captured) noteLackingValues() { t.state.LacksValues, t.state.Stale = true, true }
