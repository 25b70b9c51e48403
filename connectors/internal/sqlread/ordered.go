package sqlread

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

const (
	// checkpointInterval is the longest between two checkpoints while rows arrive.
	checkpointInterval = 10 * time.Second
	// A destination that cannot undo what it has sent gets a checkpoint after each
	// of the first eagerRows, and then after every eagerBatch.
	eagerRows, eagerBatch = 1000, 100
)

// A Pass reads rows in an order, so that it can stop and go on.
type Pass struct {
	// Order names the columns to sort by. With none there are no checkpoints.
	Order []string
	// After, if set, is where to go on: values for the first columns of Order.
	After      []Value
	Conditions []string
	Row        func(row [][]byte) error
	// Checkpoint is called when all rows up to at have been passed to Row, and no others. It may be nil.
	Checkpoint func(at []Value) error
}

// KeyOrder returns the primary key if rows can be read in its order, and otherwise nil.
func (r *Read) KeyOrder() []string {
	for _, name := range r.Table.Key {
		if c := r.Table.Column(name); c.Nullable || c.Unordered {
			return nil
		}
	}
	return r.Table.Key
}

// CursorOrder returns the cursor, followed by what there is to break its ties.
func (r *Read) CursorOrder() []string { return r.withCursor(r.KeyOrder()) }

func (r *Read) withCursor(key []string) []string {
	order := []string{r.Cursor.Name}
	for _, name := range key {
		if name != r.Cursor.Name {
			order = append(order, name)
		}
	}
	return order
}

// Pass makes a pass.
func (r *Read) Pass(ctx context.Context, p Pass) error {
	order, err := r.needSorted(p.Order)
	if err != nil {
		return err
	}
	if len(p.After) > len(order) {
		return r.foreignState()
	}
	sql := r.Select(r.list(), append(slices.Clip(p.Conditions), r.beyond(p.Order, p.After))...)
	if order == nil {
		return r.scan(ctx, sql, nil, p.Row)
	}
	var by []string
	for _, i := range order {
		by = append(by, r.columns[i].SQL)
	}
	sql += " ORDER BY " + strings.Join(by, ", ")
	// Without a key, a checkpoint must fall between values that the database
	// holds to differ. Text cannot show that for 1.0 and 1.00, or "a" and "A".
	first := r.columns[order[0]]
	tellsValuesApart := r.KeyOrder() != nil || first.Temporal() || first.Type.Kind == protocol.KindInteger
	if p.Checkpoint == nil || r.removing || r.Out == nil || !tellsValuesApart {
		return r.scan(ctx, sql, nil, p.Row)
	}
	var due []Value
	rows, since := 0, time.Now()
	sendsOnce := r.destinationHas(protocol.FeatureSendsOnce)
	return r.scan(ctx, sql, nil, func(row [][]byte) error {
		if due != nil && !slices.EqualFunc(due, order, func(v Value, i int) bool { return string(v) == string(row[i]) }) {
			if err := p.Checkpoint(due); err != nil {
				return err
			}
			due, rows, since = nil, 0, time.Now()
		}
		rows++
		eager := sendsOnce && (r.emitted < eagerRows || rows >= eagerBatch)
		if due == nil && (eager || rows >= r.CheckpointRows || time.Since(since) > checkpointInterval) {
			for _, i := range order {
				due = append(due, Value(row[i]))
			}
		}
		return p.Row(row)
	})
}

// beyond returns the condition for rows that sort after at.
func (r *Read) beyond(order []string, at []Value) string {
	var columns []*Column
	for _, name := range order {
		columns = append(columns, r.sorted(name))
	}
	return CompareKey(columns, ">", at)
}

// CompareKey returns the condition that compares the first columns, as one row, with the values of key, or "" if
// there are none. It is spelt out, since not every database uses an index to compare two rows.
func CompareKey(columns []*Column, operator string, key []Value) string {
	if len(key) == 0 {
		return ""
	}
	c := columns[0]
	if len(key) == 1 {
		return c.Is(operator, key[0])
	}
	strictly := operator[:1]
	return c.Is(strictly+"=", key[0]) + " AND (" + c.Is(strictly, key[0]) + " OR " + CompareKey(columns[1:], operator, key[1:]) + ")"
}

// Is returns the condition that compares the column with v.
func (c *Column) Is(operator string, v Value) string {
	condition := c.SQL + " " + operator + " " + c.Literal([]byte(v))
	if c.Narrow == nil || operator[0] == '<' {
		return condition
	}
	return c.Narrow([]byte(v)) + " AND " + condition
}
