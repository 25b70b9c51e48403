package sqlload

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// Ref returns the quoted name of a table.
func (tr Traits) Ref(n Name) string {
	if n.Schema == "" {
		return tr.Quote(n.Table)
	}
	return tr.Quote(n.Schema) + "." + tr.Quote(n.Table)
}

// List returns the names quoted, with commas between them.
func (tr Traits) List(names []string) string { return join(names, ", ", tr.Quote) }

// Definition returns what follows CREATE TABLE, short of the closing bracket.
// serial is the type of a [SerialColumn].
func (tr Traits) Definition(t *Table, serial string) string {
	parts := make([]string, 0, len(t.Columns)+2)
	for _, c := range t.Columns {
		parts = append(parts, tr.Quote(c.Name)+" "+c.SQL)
	}
	if t.Serial {
		parts = append(parts, SerialColumn+" "+serial)
	}
	if t.Split {
		parts = append(parts, SplitColumn+" integer")
	}
	for _, k := range t.Keys {
		if k.Kind == KeyPrimary {
			parts = append(parts, "CONSTRAINT "+tr.Quote(k.Name)+" PRIMARY KEY ("+tr.List(k.Columns)+")")
		}
	}
	return tr.Ref(t.Name) + " (" + strings.Join(parts, ", ")
}

// CreateIndex returns the statement that adds a key which is not primary.
func (tr Traits) CreateIndex(t *Table, k Key) string {
	verb := "CREATE INDEX "
	if k.Kind != KeyIndex {
		verb = "CREATE UNIQUE INDEX "
	}
	return verb + tr.Quote(k.Name) + " ON " + tr.Ref(t.Name) + " (" + tr.List(k.Columns) + ")"
}

// QuoteStandard quotes an identifier as standard SQL does.
func QuoteStandard(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Names returns the names of the columns.
func Names(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// AddKeyPart adds a column to the named key, for a dialect that reads keys a column at a time.
func (t *Table) AddKeyPart(name string, kind KeyKind, column string) {
	i := slices.IndexFunc(t.Keys, func(k Key) bool { return k.Name == name })
	if i < 0 {
		i, t.Keys = len(t.Keys), append(t.Keys, Key{Name: name, Kind: kind})
	}
	t.Keys[i].Columns = append(t.Keys[i].Columns, column)
}

// ReadRows is [Dialect.Query] for the result of a query through database/sql.
func ReadRows(rows *sql.Rows, err error) ([][]string, error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var all [][]string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(values))
		for i, v := range values {
			row[i] = v.String
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// KeyError returns err marked as an [ErrKey].
func KeyError(err error) error { return fmt.Errorf("%w: %w", ErrKey, err) }

// SplitType takes "numeric(12,2)" apart into "numeric" and its numbers, of which there are two or, if none is given, zero.
func SplitType(sql string) (base string, numbers []int) {
	match := typeModifier.FindStringSubmatch(sql)
	if match == nil {
		return sql, nil
	}
	first, _ := strconv.Atoi(match[2])
	second, _ := strconv.Atoi(match[3]) // 0 if there is none
	return match[1] + match[4], []int{first, second}
}

var typeModifier = regexp.MustCompile(`^([^(]*)\((\d{1,8})(?:, ?(-?\d{1,4}))?\)([^(]*)$`)

func join[T any](items []T, separator string, text func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = text(item)
	}
	return strings.Join(parts, separator)
}

// A session is a dialect that knows whether it is in a transaction.
type session struct {
	Dialect
	tr Traits
	// tx counts the transactions that have ended.
	tx      int
	txState txState
	// witnessed has the [Table.Created] of the tables that were made anew, and have been found to have their witnesses.
	witnessed map[Name]string
}

// A txState is that of a session's transaction. It only rises, until the transaction ends.
type txState int

const (
	txNone txState = iota
	txOpen
	// txHasUserRows has put rows into a user's table, so it must commit only with their checkpoints.
	txHasUserRows
)

func (s *session) exec(ctx context.Context, sql string, args ...any) error {
	_, err := s.Exec(ctx, sql, args...)
	return err
}

func (s *session) begin(ctx context.Context) error {
	if s.txState != txNone {
		return nil
	}
	err := s.Begin(ctx)
	if err == nil {
		s.txState = txOpen
	}
	return err
}

func (s *session) end(ctx context.Context, verb string) error {
	if s.txState == txNone {
		return nil
	}
	s.tx++
	s.txState = txNone
	return s.exec(ctx, verb)
}

func (s *session) commit(ctx context.Context) error {
	err := s.end(ctx, "COMMIT")
	if err != nil {
		s.txState = txOpen // it may still need its rollback
	}
	return err
}

func (s *session) rollback(ctx context.Context) error { return s.end(ctx, "ROLLBACK") }

// namedColumn is [Dialect.ColumnFor] with a name.
func (s *session) namedColumn(name string, t protocol.Type, keyParts int) Column {
	c := s.ColumnFor(t, keyParts)
	c.Name = name
	return c
}

// transact runs f as one transaction.
func (s *session) transact(ctx context.Context, f func() error) error {
	if err := s.begin(ctx); err != nil {
		return err
	}
	if err := f(); err != nil {
		_ = s.rollback(ctx) // a session that cannot has lost the transaction anyway
		return err
	}
	return s.commit(ctx)
}

// alter runs f, which changes the structure of tables.
func (s *session) alter(ctx context.Context, f func() error) error {
	ready := s.begin
	if !s.tr.TransactionalDDL {
		if s.txState == txHasUserRows {
			return errors.New("a table cannot be changed while rows are uncommitted")
		}
		ready = s.commit
	}
	if err := ready(ctx); err != nil {
		return err
	}
	return f()
}

// attempt runs f. If that fails with [ErrKey], it undoes f and returns false.
func (s *session) attempt(ctx context.Context, f func() error) (bool, error) {
	inTransaction := func(statement string) error {
		if s.txState == txNone {
			return nil
		}
		return s.exec(ctx, statement)
	}
	if err := inTransaction("SAVEPOINT attempt"); err != nil {
		return false, err
	}
	err := f()
	done := err == nil
	if errors.Is(err, ErrKey) {
		err = inTransaction("ROLLBACK TO SAVEPOINT attempt")
	}
	if err != nil {
		return false, err
	}
	return done, inTransaction("RELEASE SAVEPOINT attempt")
}

// inBulk runs f, whose statements join whole tables, in the open transaction.
func (s *session) inBulk(ctx context.Context, f func() error) error {
	if s.tr.StartBulk == "" {
		return f()
	}
	if err := s.exec(ctx, s.tr.StartBulk); err != nil {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	return s.exec(ctx, s.tr.EndBulk)
}

func (s *session) drop(ctx context.Context, n Name) error {
	return s.alter(ctx, func() error { return s.exec(ctx, "DROP TABLE IF EXISTS "+s.tr.Ref(n)) })
}

// params returns the placeholders for arguments from to to.
func (s *session) params(from, to int) []string {
	var params []string
	for n := from; n <= to; n++ {
		params = append(params, s.tr.Param(n))
	}
	return params
}

// Persist repeats try, which waits briefly for the lock on a table, until it
// succeeds. The pauses let readers past, who would otherwise queue behind it.
func Persist(ctx context.Context, table Name, try func() (bool, error)) error {
	for n := 0; ; n++ {
		if done, err := try(); done || err != nil {
			return err
		}
		if n%20 == 0 {
			sdk.Infof(ctx, "waiting for other sessions to finish with table %q", table)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * time.Second):
		}
	}
}

// NamesOf returns the names in rows of a schema and a table.
func NamesOf(rows [][]string) []Name {
	names := make([]Name, len(rows))
	for i, row := range rows {
		names[i] = Name{row[0], row[1]}
	}
	return names
}
