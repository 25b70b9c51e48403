package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/internal/sqlclock"
	"github.com/lighterdata/lighter/protocol"
)

// The log leaves out a large value that an update did not change, and the table may have a newer one by now.
// An appended log takes the table's if a [lookahead] shows it to be the same. A history takes it from the row's
// earlier version, but a filter or a generated column needs it before that, in the source.

// lookUpExactly is [follower.lookUp] for an appended table. It reads the table in a snapshot, and the log up to there.
func (f *follower) lookUpExactly(ctx context.Context, t *captured, queue []change) (err error) {
	if f.ahead == nil {
		f.ahead, err = f.openLookahead(ctx, f.queuedSince)
		if err != nil {
			return err
		}
	}
	lookUpAt := func(snapshot position) error {
		if err := f.ahead.read(ctx, snapshot); err != nil {
			f.closeLookahead()
			return err
		}
		for i := range queue {
			f.findReplaced(t, &queue[i])
		}
		return f.lookUp(ctx, t, queue)
	}
	const inTransaction = 'T'
	if f.conn.PgConn().TxStatus() == inTransaction { // that of a copy, whose snapshot is at the read's end
		return lookUpAt(f.end)
	}
	return f.readOnly(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SELECT FROM "+t.From+" LIMIT 0", func() error {
		end, err := flushLog(ctx, f.ahead.flusher)
		if err != nil {
			return err
		}
		return lookUpAt(end)
	})
}

func (f *follower) closeLookahead() {
	if f.ahead != nil {
		f.ahead.close()
		f.ahead = nil
	}
}

// findReplaced fills c.replaced.
func (f *follower) findReplaced(t *captured, c *change) {
	row := f.ahead.rowID(t, c.row)
	for _, place := range c.absent {
		if slices.Contains(t.layout.borrowed, place) || f.ahead.isReplacedAfter(valueID{row, place}, c.at) {
			c.replaced = append(c.replaced, place)
		}
	}
}

// dependsOn reports whether a column is at one of some places, or is generated from one that is.
func (t *captured) dependsOn(name string, places []int) bool {
	return slices.ContainsFunc(places, func(place int) bool {
		other := t.layout.columns[place].Name
		return other == name || sqlclock.Mentions(t.definitions[name].formula, []string{other})
	})
}

// filterReadsUnknown reports whether the stream's where may need an absent value that the table does not have.
func (t *captured) filterReadsUnknown(c *change, gone bool) bool {
	unknown := c.replaced
	if gone {
		unknown = c.absent
	}
	if unknown == nil || t.Request.Where == "" {
		return false
	}
	names := []string{t.ID.Name} // which stands for the whole row
	for _, column := range t.Columns {
		if t.dependsOn(column.Name, unknown) {
			names = append(names, column.Name)
		}
	}
	return sqlclock.Mentions(t.Request.Where, names)
}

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
