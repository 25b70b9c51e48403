package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/protocol"
)

// flush sends all queued changes.
func (f *follower) flush(ctx context.Context) error {
	if f.queued == 0 {
		return nil
	}
	if err := f.awaitVisible(ctx); err != nil {
		return err
	}
	for _, t := range f.Tables {
		if err := f.StopOn(ctx, t, f.sendQueue(ctx, t)); err != nil {
			return fmt.Errorf("complete the changes of %s: %w", t.ID, err)
		}
	}
	f.queued, f.xids = 0, nil
	return nil
}

// awaitVisible waits until queries see the queued transactions. One is in the
// log before that, for as long as it waits for a synchronous standby.
func (f *follower) awaitVisible(ctx context.Context) error {
	if f.xids == nil {
		return nil
	}
	visible, err := cdc.Poll(ctx, time.Minute, func() (visible bool, err error) {
		err = f.conn.QueryRow(ctx, `SELECT NOT EXISTS (SELECT FROM pg_catalog.pg_locks
			WHERE granted AND mode = 'ExclusiveLock' AND transactionid::text::oid = ANY($1))`, f.xids).Scan(&visible)
		return visible, err
	})
	if !visible && err == nil {
		return &protocol.Failure{Kind: protocol.TransientError, Message: "a committed transaction is still waiting for a synchronous standby"}
	}
	return err
}

// sendQueue empties the table's queue.
func (f *follower) sendQueue(ctx context.Context, t *captured) error {
	queue := t.queue
	t.queue = nil
	hasAbsent := func(c change) bool { return c.absent != nil }
	switch {
	case queue == nil:
		return nil
	case t.Request.Dedup || f.Options.Preview || !slices.ContainsFunc(queue, hasAbsent):
		return f.lookUp(ctx, t, queue)
	}
	return f.lookUpExactly(ctx, t, queue)
}

// lookUp sends the changes in order, with one query for those that ask.
func (f *follower) lookUp(ctx context.Context, t *captured, queue []change) error {
	sendPlain := func() error {
		for ; len(queue) > 0 && !queue[0].asks; queue = queue[1:] {
			if err := t.send(&queue[0]); err != nil {
				return err
			}
		}
		return nil
	}
	err := f.Scan(ctx, t.lookupSQL(queue), func(row [][]byte) error {
		if len(queue) == 0 {
			return errDamaged
		}
		if err := t.answer(&queue[0], row[0][0] == 't', row[1][0] == 't', row[2:]); err != nil {
			return err
		}
		queue = queue[1:]
		return sendPlain()
	})
	if strings.HasPrefix(sqlState(err), "22") {
		return protocol.Configf("the filter or a generated column of %s cannot be worked out for a logged row: %v", t.ID, classify(err)).
			WithHint("correct the filter, and the stream goes on from where it stopped. Or, to take a new snapshot, %s", t.ReloadHint())
	}
	return err
}

// answer emits a change as the server has completed it. gone says that the row
// was wanted for its absent values, and the table no longer has it.
func (t *captured) answer(c *change, passes, gone bool, values [][]byte) error {
	wasOutside := t.wasOutside
	t.wasOutside = c.kind == former && !passes
	switch {
	case c.kind == former:
		return nil
	case gone && t.Request.Dedup && !t.Request.Versions: // the change that removed it is further on in the log
		return nil
	case !t.Request.Dedup && t.filterReadsUnknown(c, gone):
		return t.refuseUnknownForFilter()
	case !passes && c.kind == updated && !wasOutside:
		t.KeepKey(c.row)
		return t.send(&change{stamp: c.stamp, row: c.row, kind: removed})
	case !passes:
		return nil
	}
	return t.sendCompleted(c, gone, values)
}

// sendCompleted emits a change with the selected values that the server has given. It flags those that are not known.
func (t *captured) sendCompleted(c *change, gone bool, values [][]byte) error {
	values, places := slices.Concat(values, c.row[len(t.Columns):]), slices.Clone(t.Selected)
	for place := len(t.Columns); place < len(c.row); place++ {
		places = append(places, place)
	}
	var unchanged, unknown []string
	if c.kind != removed {
		unknown = slices.Clone(t.layout.unknownFields)
	}
	lacking := t.lackingValues(c, gone, places, values)
	for i, place := range places {
		name, isAbsent := t.layout.columns[place].Name, slices.Contains(c.absent, place)
		switch {
		case isAbsent && t.Request.Versions && c.kind == updated:
			carried, lost := t.layout.carryOn(place)
			unchanged, unknown, values[i] = append(unchanged, carried...), append(unknown, lost...), nil
		case t.dependsOn(name, lacking):
			unknown, values[i] = append(unknown, name), nil
		case slices.Contains(t.layout.ofOtherType, place):
			values[i] = c.row[place]
		}
	}
	data, meta := t.layout.lookupEncoder.Encode(t.WithStamp(values, c.stamp, c.kind == removed))
	if unchanged != nil {
		meta = cmp.Or(meta, &protocol.RecordMeta{})
		meta.Unchanged = unchanged
	}
	return t.Out.RawWithMeta(data, cdc.FlagUnknown(meta, unknown))
}

// lackingValues returns the places of the absent values that the table has not given. values has one for each of places.
func (t *captured) lackingValues(c *change, gone bool, places []int, values [][]byte) []int {
	if gone || t.Request.Versions { // a history has no use for newer values
		return c.absent
	}
	lacking := slices.Clone(c.replaced)
	for i, place := range places {
		isNull := values[i] == nil && (!t.Request.Dedup || place >= len(t.Columns)) // which a large value is not
		if isNull && slices.Contains(c.absent, place) {
			lacking = append(lacking, place)
		}
	}
	return lacking
}

// lookupSQL returns a query with a row for each change that asks: whether it
// meets the filter, whether it is gone, and its selected values. Those are the
// logged ones; only an absent value comes from the table, where it may be newer.
func (t *captured) lookupSQL(queue []change) string {
	var rows strings.Builder
	absent := map[int]bool{}
	withheld := slices.DeleteFunc(slices.Clone(t.layout.ofOtherType), func(place int) bool { return place >= len(t.Columns) || t.isNeededByServer(place) })
	for n, c := range queue {
		if !c.asks {
			continue
		}
		fmt.Fprintf(&rows, ",(%d,'{", n)
		isDropped := func(place int) bool { return place >= len(t.Columns) }
		for i, place := range slices.DeleteFunc(slices.Clone(c.absent), isDropped) {
			absent[place] = true
			if i > 0 {
				rows.WriteByte(',')
			}
			fmt.Fprint(&rows, place)
		}
		rows.WriteString("}'::int[]")
		for place, value := range c.row[:len(t.Columns)] {
			rows.WriteByte(',')
			if value == nil || slices.Contains(withheld, place) {
				rows.WriteString("NULL")
			} else {
				rows.WriteString(textLiteral(value))
			}
		}
		rows.WriteByte(')')
	}
	names, stored, generated := "n, absent", "v.n AS _lighter_n", "*"
	fetched, match := "true AS _lighter_found", "v.absent <> '{}'"
	for i, c := range t.Columns {
		d := t.definitions[c.Name]
		value := fmt.Sprintf("v.c%d%s", i, d.cast)
		names += fmt.Sprint(", c", i)
		if slices.Contains(t.Key, c.Name) {
			match += fmt.Sprintf(" AND t.%s = %s", c.SQL, value)
		}
		if absent[i] {
			fetched += ", t." + c.SQL
			value = fmt.Sprintf("CASE WHEN %d = ANY(v.absent) THEN t.%s ELSE %s END", i, c.SQL, value)
		}
		if d.formula != "" {
			generated += fmt.Sprintf(", (%s)%s AS %s", d.formula, d.cast, c.SQL)
		} else {
			stored += fmt.Sprintf(", %s AS %s", value, c.SQL)
		}
	}
	from, gone := fmt.Sprintf("(VALUES %s) v(%s)", rows.String()[1:], names), "false"
	if t.keepsDropped && !t.Request.Dedup && t.loggedPartitions != nil { // another may have been attached with the keys of a dropped one
		var oids []string
		for _, oid := range t.loggedPartitions {
			oids = append(oids, fmt.Sprint(oid))
		}
		match += " AND t.tableoid = ANY('{" + strings.Join(oids, ",") + "}')"
	}
	if len(absent) > 0 {
		from += fmt.Sprintf(" LEFT JOIN LATERAL (SELECT %s FROM %s t WHERE %s LIMIT 1) t ON true", fetched, t.From, match)
		gone = "v.absent <> '{}' AND t._lighter_found IS NULL"
	}
	list := fmt.Sprintf("(%s\n) IS TRUE, _lighter_gone", cmp.Or(t.Request.Where, "true"))
	for _, i := range t.Selected {
		list += ", " + t.Columns[i].SQL
	}
	return fmt.Sprintf("SELECT %s FROM (SELECT %s FROM (SELECT %s, %s AS _lighter_gone FROM %s) s) %s ORDER BY _lighter_n",
		list, generated, stored, gone, from, pgx.Identifier{t.ID.Name}.Sanitize())
}
