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
		if err := f.ahead.checkUnaltered(ctx, t); err != nil {
			return err
		}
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
	lock := "SELECT FROM " + t.From + " LIMIT 0"
	if f.conn.PgConn().TxStatus() == inTransaction { // that of a copy, whose snapshot is at the read's end
		if _, err := f.conn.Exec(ctx, lock); err != nil {
			return err
		}
		return lookUpAt(f.end)
	}
	return f.readOnly(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; "+lock, func() error {
		end, err := flushLog(ctx, f.ahead.outside)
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
	isTruncated := f.ahead.truncated[t.oid] > c.at // a later row may then have an equal key that is written otherwise, as 1.0 and 1.00
	for _, place := range c.absent {
		if isTruncated || slices.Contains(t.layout.borrowed, place) || f.ahead.isReplacedAfter(valueID{row, place}, c.at) {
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
	return t.filterReads(unknown)
}

// filterReads reports whether the stream's where may need the value at one of some places.
func (t *captured) filterReads(places []int) bool {
	if places == nil || t.Request.Where == "" {
		return false
	}
	names := []string{t.ID.Name} // which stands for the whole row
	for _, column := range t.Columns {
		if t.dependsOn(column.Name, places) {
			names = append(names, column.Name)
		}
	}
	return sqlclock.Mentions(t.Request.Where, names)
}

// isNeededByServer reports whether a lookup needs the value at a place for more than to return it.
func (t *captured) isNeededByServer(place int) bool {
	places := []int{place}
	isGeneratedFromIt := func(other int) bool { return other != place && t.dependsOn(t.Columns[other].Name, places) }
	return slices.Contains(t.KeyPlaces, place) || t.filterReads(places) || slices.ContainsFunc(t.Selected, isGeneratedFromIt)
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
		WithHint("run %s", logWholeRowsSQL(tables))
}

func logWholeRowsSQL(tables []string) string {
	return "ALTER TABLE " + strings.Join(tables, " REPLICA IDENTITY FULL; ALTER TABLE ") + " REPLICA IDENTITY FULL;"
}

// refuseUnknownForFilter names each partition too, since those do not take on their table's replica identity.
func (t *captured) refuseUnknownForFilter() error {
	var tables []string
	for _, m := range t.family {
		tables = append(tables, m.name)
	}
	return t.Missing("its where reads a large value which the log left out and the table no longer has. "+
		"So that this cannot recur, first run %s", logWholeRowsSQL(tables))
}

// noteLackingValues has a history copied again, since a change may have left its current version without a large value.
func (t *captured) noteLackingValues() { t.state.LacksValues, t.state.Stale = true, true }
