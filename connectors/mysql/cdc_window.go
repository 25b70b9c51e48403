package mysql

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/protocol"
)

// maxOverlaid is the most bytes of rows in a window. Past it, another snapshot is taken.
const maxOverlaid = 2 << 20

const errNotWhole unreadable = "the log does not give all values of a row that was written while the snapshot was taken"

// An overlay has the last logged row for each primary key, as a list of literals. It is nil for one that was deleted.
type overlay map[string][][]byte

// A window is the part of the log in which a snapshot was taken. It is the [binlog.Handler] that reads it.
type window struct {
	*capture
	*audience
	snapshot
	ctx     context.Context
	layouts map[*captured]*layout
	size    int
	// doubtful, if set, is a table that no overlay can make right, and doubt says why.
	doubtful *captured
	doubt    string
}

func (c *capture) readWindow(ctx context.Context, from, to binlog.Position) (*window, error) {
	w := &window{capture: c, ctx: ctx, layouts: map[*captured]*layout{}}
	w.at, w.overlays = to, map[*captured]overlay{}
	w.audience = c.newAudience(c.Tables, func(t *captured, why string) { w.doubtful, w.doubt = t, why })
	reader, err := c.log.Open(ctx, from, binlog.Options{})
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	err = reader.Read(ctx, w)
	w.at = reader.Position()
	return w, err
}

// Between implements [binlog.Handler].
func (w *window) Between(r *binlog.Reader) (bool, error) {
	return w.doubtful != nil || r.Reached().Compare(w.at) >= 0, nil
}

// Statement implements [binlog.Handler].
func (w *window) Statement(logged *binlog.Statement) error {
	_, tables := w.parse(logged)
	for _, t := range tables {
		w.lost(t, "a statement in the log concerns it")
	}
	return nil
}

// Rows implements [binlog.Handler].
func (w *window) Rows(rows *binlog.Rows) error {
	wantsAll := func(*captured) bool { return true }
	return w.eachRow(rows, wantsAll, func(t *captured) error {
		switch {
		case w.doubtful != nil, t.Follows() && t.KeyPlaces == nil: // no copy could mend such a table
			return nil
		case !t.hasExactKey():
			return unreadable("it has no primary key to tell its rows apart by, and it is written to without a pause")
		case w.size > maxOverlaid:
			return unreadable("too many rows were written while the snapshot was taken")
		}
		return w.overlay(t, rows)
	})
}

// hasExactKey reports whether a logged row can be found in the table by its primary key.
func (t *captured) hasExactKey() bool {
	return t.Key != nil && !slices.ContainsFunc(t.Key, func(name string) bool { return t.Column(name).Type.Kind == protocol.KindFloat })
}

func (w *window) overlay(t *captured, rows *binlog.Rows) (err error) {
	l := w.layouts[t]
	if l == nil || l.logged != rows.Table {
		l, err = w.newLayout(w.ctx, t, t.presentColumns(), rows.Table)
		if err != nil {
			return err
		}
		w.layouts[t] = l
	}
	if w.overlays[t] == nil {
		w.overlays[t] = overlay{}
	}
	l.beginRow()
	if !rows.IsInsert() {
		if err := l.readBefore(rows, l.fields); err != nil {
			return err
		}
		if slices.ContainsFunc(l.before.omitted, func(o omission) bool { return slices.Contains(t.Key, o.name) }) {
			return errNotWhole
		}
		w.put(t, l.before.values, nil)
	}
	if !rows.IsDelete() {
		if err := l.readAfter(rows); err != nil {
			return err
		}
		if len(l.after.omitted) > 0 {
			return errNotWhole
		}
		w.put(t, l.after.values, l.after.values)
	}
	return nil
}

// put lays a row, or nil, over the one that has the same key as keyed.
func (w *window) put(t *captured, keyed, row [][]byte) {
	var literals []string
	for _, name := range t.Key {
		place := t.PlaceOf(name)
		literals = append(literals, t.Columns[place].Literal(keyed[place]))
	}
	clone, size := cloneRow(row)
	if row == nil {
		clone = nil
	}
	key := strings.Join(literals, ", ")
	w.overlays[t][key] = clone
	w.size += len(key) + size
}

// otherRows returns the condition for the rows that the overlay does not have.
func (o overlay) otherRows(t *captured) string {
	var columns []string
	for _, name := range t.Key {
		columns = append(columns, backquote(name))
	}
	return fmt.Sprintf("(%s) NOT IN ((%s))", strings.Join(columns, ", "), strings.Join(slices.Sorted(maps.Keys(o)), "), ("))
}

// copyOverlay gives the pass those of the overlay's rows that it is for, before any of its own.
func (c *capture) copyOverlay(ctx context.Context, t *captured, o overlay, pass sqlread.Pass) error {
	var rows [][][]byte
	for _, key := range slices.Sorted(maps.Keys(o)) {
		if o[key] != nil {
			rows = append(rows, o[key])
		}
	}
	conditions := append([]string{cmp.Or(t.Request.Where, "true")}, pass.Conditions...)
	passes, err := c.meets(ctx, t.relation, "("+strings.Join(conditions, "\n) AND (")+"\n)", rows)
	for i := 0; err == nil && i < len(rows); i++ {
		if passes[i] {
			err = pass.Row(t.Pick(rows[i]))
		}
	}
	return err
}
