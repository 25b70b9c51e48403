package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol/row"
)

// destUpserter is the loader of [sqlload.Applier.Upserter].
type destUpserter struct {
	destLoader
	assignments string
}

func (d *destDialect) Upserter(columns, update []sqlload.Column, key []string) sqlload.Loader {
	var assignments []string
	for _, name := range key { // these fail where a row is a duplicate in another key, as in one that was added during the load
		assignments = append(assignments, fmt.Sprintf("%s = CASE WHEN %[1]s = VALUES(%[1]s) THEN %[1]s END", d.tr.Quote(name)))
	}
	for _, c := range update {
		assignments = append(assignments, fmt.Sprintf("%s = VALUES(%[1]s)", d.tr.Quote(c.Name)))
	}
	return &destUpserter{destLoader{d, destValuesSyntax, columns}, strings.Join(assignments, ", ")}
}

func (u *destUpserter) Insert(ctx context.Context, t *sqlload.Table, data []byte, _ int, _ bool) error {
	return u.runOnRows(ctx, u.insertInto(t), data, " ON DUPLICATE KEY UPDATE "+u.assignments, destInsertBytes)
}

// destDeleteBytes keeps a list of keys short enough for the planner to look each up, and not to read the table.
const destDeleteBytes = 4 << 10

// destDeleter is the loader of [sqlload.Applier.Deleter].
type destDeleter struct{ destLoader }

func (d *destDialect) Deleter(key []sqlload.Column) sqlload.Loader {
	return &destDeleter{destLoader{d, destValuesSyntax, key}}
}

// Append gives a decimal no quotes, since a column is compared with a text as a float.
func (l *destDeleter) Append(b []byte, column int, v *row.Value) []byte {
	if v.Kind == row.Decimal {
		return append(v.AppendText(b), l.separator...)
	}
	return l.destLoader.Append(b, column, v)
}

func (l *destDeleter) Insert(ctx context.Context, t *sqlload.Table, data []byte, _ int, _ bool) error {
	head := fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (", l.tr.Ref(t.Name), l.tr.List(sqlload.Names(l.columns)))
	return l.runOnRows(ctx, head, data, ")", destDeleteBytes)
}
