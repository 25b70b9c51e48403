package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

// A row keeps only 32 bits of its transaction's id, also once it is frozen. After 2³² transactions the server
// gives that id out again, and the row then looks new. An upsert can bear that. An append must not send
// it twice, so its watermark remembers the ancient rows whose ids are about to come round.

// leastReach is for how many transactions, at the least, a watermark remembers them.
var leastReach int64 = 1 << 27

// ancientRows are those that a snapshot saw, and whose ids lie beyond its fence.
type ancientRows struct {
	// Nearest is how far the first of those ids is ahead of the fence's Next.
	Nearest int64 `json:"nearest"`
	// Places has the [placeSQL] of each row whose id is less than Reach ahead.
	Reach  int64          `json:"reach"`
	Places sqlread.RowSet `json:"places"`
}

// placeSQL stands for a row version until its table is rewritten. It says nothing of the row's values.
const placeSQL = `(pg_catalog.hashtextextended(concat(tableoid, ctid, xmin) COLLATE "C", 0) & 9223372036854775807)`

func hasPlace(places sqlread.IDs) string {
	var list []string
	for _, place := range places {
		list = append(list, strconv.FormatUint(place, 10))
	}
	return placeSQL + " IN (SELECT unnest('{" + strings.Join(list, ",") + "}'::int8[]))"
}

// elapsedSQL is how many ids have been given out since the fence.
func (f fence) elapsedSQL() string { return fmt.Sprintf("age('%d'::xid)::int8", uint32(f.Next)) }

// distanceSQL is how far a row's id is ahead of Next.
func (f fence) distanceSQL() string { return f.elapsedSQL() + " - age(xmin)" }

// within returns the condition for the rows whose ids are open, or less than reach ahead.
func (f fence) within(reach int64) string {
	return fmt.Sprintf("%s BETWEEN 0 AND %d OR %s", f.distanceSQL(), reach-1, writtenBy(f.Open))
}

// findAncientRows returns those of the transaction's snapshot, whose watermark m is, or nil if there are none.
func findAncientRows(ctx context.Context, r *sqlread.Read, m *watermark) (*ancientRows, error) {
	if r.Mends() || m.Next < 1<<31 {
		return nil, nil
	}
	nearest := r.Select(m.distanceSQL(), m.searched(r.Cursor), m.within(maxFenceAge))
	sql := fmt.Sprintf("SELECT unnest(ARRAY[count(*), coalesce(min(d), 0), coalesce(max(d), 0)]) FROM (%s ORDER BY 1 LIMIT %d) nearest(d)", nearest, r.LookbackRows)
	var count, first, last int64
	if err := scanNumbers(ctx, r, sql, &count, &first, &last); err != nil || count == 0 {
		return nil, err
	}
	ancient := &ancientRows{Nearest: first, Reach: maxFenceAge}
	if count == int64(r.LookbackRows) {
		ancient.Reach = max(last, leastReach)
	}
	var err error
	ancient.Places, err = r.SetOf(ctx, r.Select(placeSQL, m.searched(r.Cursor), m.within(ancient.Reach)))
	return ancient, err
}

// scanNumbers reads a statement that has one row for each number.
func scanNumbers(ctx context.Context, r *sqlread.Read, sql string, numbers ...*int64) error {
	values, err := r.First(ctx, sql)
	for i := 0; err == nil && i < len(values); i++ {
		*numbers[i], err = strconv.ParseInt(string(values[i]), 10, 64)
	}
	return err
}

// excludeAncientRows keeps the ancient rows of a saved watermark from passing for new ones. It fails if it cannot tell them apart.
func excludeAncientRows(ctx context.Context, r *sqlread.Read, m, now *watermark) error {
	if m.Ancient == nil || r.Mends() {
		return nil
	}
	var elapsed int64
	if err := scanNumbers(ctx, r, "SELECT "+m.elapsedSQL(), &elapsed); err != nil || elapsed <= m.Ancient.Nearest {
		return err
	}
	places := m.Ancient.Places
	switch {
	case m.Files != now.Files:
		return ancientRowsFailure(ctx, r, "the table has been rewritten")
	case elapsed > m.Ancient.Reach:
		return ancientRowsFailure(ctx, r, "too many transactions have passed since the last run")
	case places.Sketch == nil:
		m.notAncient = "NOT " + hasPlace(places.Digests)
		return nil
	}
	notAbove := m.notAbove(r.Cursor)
	added, complete, err := r.NotIn(ctx, places, r.Select(placeSQL, m.searched(r.Cursor), m.within(m.Ancient.Reach), notAbove, inTables(m.Members)))
	if err != nil {
		return err
	}
	if !complete {
		return ancientRowsFailure(ctx, r, `more old rows have changed than "lookback_rows" allows for`)
	}
	m.notAncient = fmt.Sprintf("NOT (%s) OR %s", notAbove, hasPlace(added))
	return nil
}

const idsComeRound = "the server is giving out the transaction ids of its oldest rows again"

func ancientRowsFailure(ctx context.Context, r *sqlread.Read, why string) error {
	f := protocol.AsFailure(r.ReadAgain(ctx, idsComeRound+" and "+why))
	return f.WithHint(`%s. Mode upsert and "replication": "cdc" never stop for this, nor does "trust_cursor" for rows below its floor`, f.Hint)
}

// checkBelowFloor is for an append that is to lose its floor. Its watermark does not know the ancient rows below that, so
// it fails if any row there looks new.
func checkBelowFloor(ctx context.Context, r *sqlread.Read, m *watermark) error {
	looksNew, err := r.Exists(ctx, r.Cursor.Is("<", *m.Floor), m.beyond(), "NOT ("+m.orJoined("false")+")")
	if !looksNew || err != nil {
		return err
	}
	f := protocol.AsFailure(r.ReadAgain(ctx, "rows behind the lookback were written since the last run, or else "+idsComeRound))
	return f.WithHint(`%s; or to go on without those rows, set "trust_cursor" for one run`, f.Hint)
}
