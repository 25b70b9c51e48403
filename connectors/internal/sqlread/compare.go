package sqlread

import (
	"cmp"
	"context"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A Digester is a [DB] that can sum up rows without sending them; see [protocol.Digest].
type Digester interface {
	// Digest sums up the rows of the statement that query makes from a select list. It returns nil if it cannot.
	Digest(ctx context.Context, key, columns []Column, query func(list string) string) (*protocol.Digest, error)
	// InBuckets returns the condition that a row is in one of the buckets.
	InBuckets(key []Column, buckets []int) string
}

// named returns those of the columns that the table has.
func (t *Table) named(names []string) (columns []Column) {
	for _, name := range names {
		if c := t.Column(name); c != nil {
			columns = append(columns, *c)
		}
	}
	return columns
}

// Digest is [sdk.Stream.Digest]. It returns nil unless db is a [Digester], and the table has every column of the request.
func (t *Table) Digest(ctx context.Context, db DB, req *sdk.Request) (*protocol.Digest, error) {
	var names []string
	for _, c := range req.Columns {
		names = append(names, c.Name)
	}
	digester, ok := db.(Digester)
	if !ok || !t.has(names) || !t.has(req.Key) {
		return nil, nil
	}
	r, err := NewRead(ctx, db, t, Options{}, req, nil)
	if err != nil {
		return nil, err
	}
	return digester.Digest(ctx, t.named(req.Key), t.named(names), func(list string) string { return r.Select(list) })
}

// ScanValues calls f with the columns' values in each row of the read. They are valid only during the call.
func (r *Read) ScanValues(ctx context.Context, columns []Column, f func(values []row.Value) error) error {
	var list []string
	var forms []*BinaryForm
	for _, c := range columns {
		list = append(list, cmp.Or(c.Select, c.SQL))
		forms = append(forms, c.Binary)
	}
	d := &decoder{columns: columns, values: make([]row.Value, len(columns))}
	decode := func(fields [][]byte) error {
		values, _ := d.decode(fields)
		return f(values)
	}
	sql := r.Select(strings.Join(list, ", "))
	if cmp.Or(forms...) == nil {
		return r.db.Scan(ctx, sql, decode)
	}
	return r.db.(BinaryScanner).ScanBinary(ctx, sql, forms, decode)
}
