// Package sqlread is how the SQL sources read: in full, over a range of the
// cursor, or incrementally with a bounded lookback.
//
// A source describes each [Table], and runs statements as a [DB]. A row is a
// slice of values in the source's own text, nil for NULL; a [Column] knows how
// to write one as JSON, as a typed value and as SQL.
package sqlread

import (
	"context"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// Features are those of a source that reads with this package.
var Features = []protocol.Feature{protocol.FeatureSelect, protocol.FeatureWhere, protocol.FeatureRange}

// Options are the keys that all SQL sources have in their config.
type Options struct {
	Lookback       sdk.Duration `json:"lookback" title:"Lookback" group:"incremental" default:"1h" doc:"How far behind a timestamp cursor to look for rows that were committed late."`
	LookbackRows   int          `json:"lookback_rows" title:"Lookback in rows" group:"incremental" default:"20000" min:"1" max:"200000" doc:"How many rows to look back over if the cursor is no time. It also bounds the size of the state."`
	CheckpointRows int          `json:"checkpoint_rows" hidden:"true" default:"250000" min:"1" doc:"The most rows between two checkpoints."`
}

// A DB runs statements, read-only.
type DB interface {
	// Prepare fails unless sql is one valid statement. It does not run it.
	Prepare(ctx context.Context, sql string) error
	// Scan calls f with each row of a SELECT. The row is valid only during the call.
	Scan(ctx context.Context, sql string, f func(row [][]byte) error) error
}

// A Column is a column of a [Table].
type Column struct {
	protocol.Column
	// SQL is its quoted name. Select, if set, is the expression that reads it.
	SQL, Select string
	// Nullable says that it may hold NULL. A column that may not can still be null in a record.
	Nullable bool
	// Unordered says that comparing it with a literal may disagree with sorting it.
	Unordered bool
	Encode    EncodeFunc
	// Decode and Binary, if set, give typed values that mean the same as Encode's JSON.
	Decode DecodeFunc
	Binary *BinaryForm
	// Literal returns SQL that equals the value, whatever bytes it has.
	Literal func(v []byte) string
	// Text, if set, gives a value as a flag should keep it.
	Text func(v []byte) string
	// Compare, if set, returns the condition that compares the column with what a user typed.
	Compare func(operator, typed string) string
	// Number, if set, differs for another column of the same name.
	Number int
	// SortBy, if set, is an expression to sort and compare in the column's place, since the two may disagree for the column itself.
	SortBy *Column
	// AsTime, if set, is an expression that spells each time in the column alike, by which it is sorted as a cursor.
	AsTime *Column
	// Narrow, if set, returns a condition that an index can answer and that every value from v on meets.
	Narrow func(v []byte) string
}

// A Table is a table, a view or a user's statement.
type Table struct {
	ID protocol.StreamID
	// From is what follows FROM.
	From    string
	Columns []Column
	// Key is the primary key.
	Key []string
	// Rows is an estimate; 0 if unknown.
	Rows int64
	// SharesKeys says that rows may have the same Key all the same, as those of a parent and its child do.
	SharesKeys bool
	// Query is the user's statement.
	Query string
	// View has the definitions of the views that the stream reads and of the functions that it calls, at any depth.
	View string
	// Hidden, if set, says which definitions View lacks. A read must then send all rows.
	Hidden string
	// Clock says how time alone changes a view or a query.
	Clock protocol.Clock
	// Created, if set, differs once the table has been altered or another has taken its name.
	Created string
	// Labels stand for the names that the selected columns' types give their values. One that goes was renamed.
	Labels IDs
}

// keyedBy reports whether no two rows have the same values in those columns, since they are its key.
func (t *Table) keyedBy(names []string) bool {
	return t.Key != nil && !t.SharesKeys && slices.Equal(slices.Sorted(slices.Values(t.Key)), slices.Sorted(slices.Values(names)))
}

// Column returns the column of that name, or nil.
func (t *Table) Column(name string) *Column {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

func (t *Table) has(names []string) bool {
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return t.Column(name) == nil })
}

// CheckKey drops a key that is not wholly among the columns, as when the user may not read it.
func (t *Table) CheckKey() {
	if !t.has(t.Key) {
		t.Key = nil
	}
}

// Stream returns the table as a stream that read reads.
func (t *Table) Stream(read func(context.Context, *sdk.Request, *sdk.Emitter) error) sdk.Stream {
	s := sdk.Stream{Name: t.ID.Name, Namespace: t.ID.Namespace, Key: t.Key, Incremental: true, ChooseCursor: true, Clock: t.Clock, Read: read}
	s.Columns = slices.Grow(s.Columns, len(t.Columns))
	for _, c := range t.Columns {
		s.Columns = append(s.Columns, c.Column)
	}
	return s
}

// Bookkeeping reports whether a table is one that our destinations keep for themselves.
func Bookkeeping(table string) bool { return strings.HasPrefix(table, "_lighter_") }

// Custom returns a user's statement as a table, whose columns describe finds from its From.
func Custom(ctx context.Context, db DB, name, sql string, describe func(from string) ([]Column, error)) (*Table, error) {
	sql = strings.TrimRight(sql, "; \t\r\n")
	t := &Table{ID: protocol.StreamID{Name: name}, From: enclose(sql) + " AS q", Query: sql}
	err := prepareBoth(ctx, db, "SELECT 1 FROM "+t.From, sql)
	if err == nil {
		t.Columns, err = describe(t.From)
	}
	if err != nil {
		return nil, explain(err, "the SQL of stream "+name, "write one SELECT statement")
	}
	seen := map[string]bool{}
	for _, c := range t.Columns {
		if seen[c.Name] {
			return nil, protocol.Configf("the SQL of stream %s has two columns named %q", name, c.Name).WithHint("rename one with AS")
		}
		seen[c.Name] = true
	}
	return t, nil
}

// enclose puts a user's SQL in parentheses that a closing comment does not hide.
func enclose(sql string) string { return "(" + sql + "\n)" }

// prepareBoth checks a user's SQL in parentheses and without. Only what stays
// inside its parentheses is valid both ways.
func prepareBoth(ctx context.Context, db DB, enclosed, bare string) error {
	if err := db.Prepare(ctx, enclosed); err != nil {
		return err
	}
	return db.Prepare(ctx, bare)
}

// explain says which of the user's settings a config error is about.
func explain(err error, what, hint string) error {
	f := protocol.AsFailure(err)
	if f.Kind != protocol.ConfigError {
		return err
	}
	if f.Hint != "" {
		hint = f.Hint
	}
	return &protocol.Failure{Kind: f.Kind, Message: what + " cannot be used", Hint: hint, Err: err}
}
