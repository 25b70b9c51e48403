// Package sqlload is the load algorithm of every SQL destination.
//
// Records are checked against their columns and encoded into batches, and a
// [Dialect] bulk-loads each batch while the next one fills. A batch goes straight
// into its table where that is safe; otherwise it goes into an incoming table, which
// the commit merges in. An [Applier] takes a log's upserts and deletes straight too.
// An overwrite fills a replacement, which the commit swaps in or copies over.
// A reload that keeps history is compared with the table.
// In mode history the incoming rows become versions; see history_table.go.
// Checkpoints are written in the same transaction. route.go names these ways.
//
// Every table carries an id, which the ledger ties to the connection and the
// stream that own it. A checkpoint holds only while its table has the same id.
//
// A load in splits gathers its rows in a stage, which then goes the same way.
//
// Start at [New] and [Stager].
package sqlload

import (
	"context"
	"errors"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A Dialect is one session with one kind of database. It is used by one
// goroutine at a time, and its errors hold no row's value. A method that is
// given a [Table] leaves it as it is.
type Dialect interface {
	Traits() Traits
	// System returns the System of its tables' [protocol.Place].
	System(ctx context.Context) (string, error)
	// Blame returns the scope of an error, and the table that the database named in it, if any.
	Blame(err error) (Scope, Name)
	// Exec runs one statement and returns the number of rows it changed.
	Exec(ctx context.Context, sql string, args ...any) (int64, error)
	// Query returns all rows as text, with "" for NULL.
	Query(ctx context.Context, sql string, args ...any) ([][]string, error)
	// Begin starts a transaction that will write.
	Begin(ctx context.Context) error
	// TryLock takes a lock that lasts until Unlock or the end of the process.
	// It returns false if another session has it.
	TryLock(ctx context.Context, name string) (bool, error)
	Unlock(ctx context.Context, name string) error

	// ColumnFor returns the unnamed column that holds values of type t. keyParts
	// is the number of columns in the key if this is one of them, and otherwise 0.
	ColumnFor(t protocol.Type, keyParts int) Column
	// Describe returns those of the tables that exist. It writes nothing.
	Describe(ctx context.Context, names []Name) (map[Name]*Table, error)
	// List returns the lasting tables of any schema whose names have the prefix.
	List(ctx context.Context, prefix string) ([]Name, error)

	// CreateSchema creates the schema if it is missing, and makes the rest of
	// the transaction safe from other sessions that create the same tables.
	CreateSchema(ctx context.Context, schema string) error
	// Create creates the table with its id and its primary key, if it has them.
	Create(ctx context.Context, t *Table) error
	// SetID replaces the id of a table that has a [MetaColumn].
	SetID(ctx context.Context, t *Table, id string) error
	// CheckChange says why a table could not get the types of the planned one, or
	// lose the keys that it lacks. It writes nothing.
	CheckChange(ctx context.Context, t, planned *Table) error
	// Retype converts columns to types that hold all of their values. Each value
	// is then stored, and in text spelt, as a new value of its old type would be.
	Retype(ctx context.Context, t *Table, changes []Retyping) error
	// AddKey fails with [ErrKey] if the rows or the columns do not allow the key.
	AddKey(ctx context.Context, t *Table, k Key) error
	// DropKey also lets the columns of a primary key hold NULL.
	DropKey(ctx context.Context, t *Table, k Key) error
	// TryLockTable keeps others away from the table until the transaction ends. It
	// gives up, and returns false, rather than make readers queue for long.
	TryLockTable(ctx context.Context, t *Table) (bool, error)
	// Swap gives the replacement the name, and drops the table that has it if it exists.
	Swap(ctx context.Context, replacement *Table, name Name, exists bool) error
	// Analyze readies an incoming table to be grouped by some columns and, if lookups is
	// set, for its rows to be found one by one through [SerialColumn].
	Analyze(ctx context.Context, incoming *Table, columns []string, lookups bool) error

	// Loader returns the bulk format for rows of these columns.
	Loader(columns []Column) Loader
}

// A Reconciler is a [Dialect] that can replace a table's rows by writing only those that differ.
type Reconciler interface {
	// Reconcile makes the rows of t those of the replacement. Both have the same columns, and a unique key on these.
	Reconcile(ctx context.Context, t, replacement *Table, key []string) error
}

// An EmptyRetyper is a [Dialect] that can give a table other types once it has no rows, where [Dialect.CheckChange] would refuse.
type EmptyRetyper interface {
	// CanRetypeEmpty reports whether all that the user has built on the table allows the changes. It leaves nothing written.
	CanRetypeEmpty(ctx context.Context, t *Table, changes []Retyping) (bool, error)
	// RetypeEmpty makes them, in the transaction that has deleted the rows.
	RetypeEmpty(ctx context.Context, t *Table, changes []Retyping) error
}

// A CopyDetector is a [Dialect] that sets [Table.Copied].
type CopyDetector interface {
	// LoneCopies returns those of the copies that were made after a row with their
	// id was written to one of the ledgers, which have a column "mark".
	LoneCopies(ctx context.Context, copies []*Table, ledgers []Name) ([]Name, error)
	// RenewID makes a copy count as the table that was given the id, if the user may.
	RenewID(ctx context.Context, t *Table) error
}

// A SnapshotWatcher is a [Dialect] with [Traits.Freezes]. A stage's rows are not frozen,
// so it can be swapped in only if no reader has a snapshot that lacks some of them.
type SnapshotWatcher interface {
	// TransactionID returns that of the open transaction.
	TransactionID(ctx context.Context) (string, error)
	// AwaitSnapshots reports whether every other session sees a transaction that has committed.
	// It waits a moment for that, and is called outside a transaction.
	AwaitSnapshots(ctx context.Context, id string) (bool, error)
	// CopyFrozen copies these columns of committed rows into a table that the open transaction created.
	CopyFrozen(ctx context.Context, from, to *Table, columns []string) error
}

// Scope is how far an error reaches.
type Scope int

// The scopes.
const (
	// ScopeUnknown is that of an error which did not come from the database.
	ScopeUnknown Scope = iota
	// ScopeTable is that of a table's grants, constraints, triggers and values.
	ScopeTable
	// ScopeServer is that of trouble which any table would meet, or which a retry may end.
	ScopeServer
)

// ErrKey is wrapped by the error of a [Dialect] or a [Loader] when a key does not admit the rows.
var ErrKey = errors.New("the rows do not fit the table's key")

// ErrDeadlock is wrapped by the error of a [Dialect] or a [Loader] whose transaction was ended so that another could go on.
var ErrDeadlock = errors.New("the transaction met a deadlock")

// A Loader encodes rows and inserts them. Insert may run beside the other methods.
type Loader interface {
	StartRow(b []byte) []byte
	// Append adds the value of the next column, which has that column's type or is [row.Null].
	Append(b []byte, column int, v *row.Value) []byte
	EndRow(b []byte) []byte
	// Insert adds the rows in their order, inside a transaction. If freeze is
	// set, that transaction created the table and has no savepoint.
	Insert(ctx context.Context, t *Table, data []byte, rows int, freeze bool) error
}

// Traits are the fixed facts about a database.
type Traits struct {
	// Schema holds the streams that have no namespace. It is empty if there are no schemas.
	Schema string
	// PrefersHome says that Schema also holds the streams whose namespace the user did not choose.
	PrefersHome bool
	// Quote quotes an identifier, and Param spells the nth argument, from 1.
	Quote func(name string) string
	Param func(n int) string
	// MaxName is the most bytes in an identifier.
	MaxName int
	// Legal reports whether a name that is neither too long nor empty can be used as it is.
	Legal func(name string, isTable bool) bool
	// FoldTables and FoldColumns say that names which differ only in case are the same.
	FoldTables, FoldColumns bool

	// TransactionalDDL is false if changing a table's structure commits.
	TransactionalDDL bool
	// Widened is set if TransactionalDDL is not. It returns an expression for the values that [Dialect.Retype] would give.
	Widened func(Retyping) string
	// IsJSON and Unquoted are formats for the condition that a text is JSON, and for the
	// text of a JSON string. They are empty unless JSON has the type of text.
	IsJSON, Unquoted string
	// AppendText, unless it is nil, spells a value in the place of [row.Value.AppendText].
	AppendText func(b []byte, v *row.Value) []byte
	// TempSchema holds tables that end with the session. It is empty if there is none to use.
	TempSchema string
	// Freezes says that a table fills best with no key, in the transaction that
	// created it, and that only such rows are seen by transactions that began earlier.
	Freezes bool
	// TableOptions follow the closing bracket of CREATE TABLE.
	TableOptions string
	// OnConflict says that INSERT takes ON CONFLICT (key) DO UPDATE.
	OnConflict bool
	// OnDuplicateKey says that it takes ON DUPLICATE KEY UPDATE, which acts on any of a table's unique keys.
	OnDuplicateKey bool
	// DistinctOn says that SELECT takes DISTINCT ON, and that rows are best merged in the order of their keys.
	DistinctOn bool
	// Update and Delete are formats for the statements that join the table t
	// (argument 1) to a query s (2) on a condition (3). Update also takes its assignments (4).
	Update, Delete string
	// Same is a format for the condition that two values are equal or both NULL.
	Same string
	// Identical returns the condition that two values of a column are both NULL or the same, whatever its collation says.
	Identical func(c Column, a, b string) string
	// Micros is a format for the Unix microseconds of a timestamp, and Instant for the timestamp with a zone of such a number.
	Micros, Instant string
	// UpdateFrom is Update with joined tables in place of the query. Its assignments
	// have UpdateQualifier before the column that is set.
	UpdateFrom, UpdateQualifier string
	// KeyNote is a format for the "key" of a [MetaColumn], or '' if it has none.
	KeyNote string
	// Fingerprint returns an expression for a text that can be a key, and that two
	// rows share only if each of these values is equal or NULL in both.
	Fingerprint func(values []Expression) string
	// StartBulk and EndBulk, unless they are empty, are statements around joins
	// that read whole tables, for a planner that might choose nested scans.
	StartBulk, EndBulk string
	// UseSchema is a format for the statement that makes a schema the default for a user's SQL.
	UseSchema string
	// ShareLock follows a query to keep its rows from being changed until the transaction ends.
	ShareLock string
	// LazyCommit, unless it is empty, is a statement that lets the transaction become durable only with a later one.
	LazyCommit string
	// NewArrayParser is nil unless a [Column] can be of [protocol.KindArray].
	NewArrayParser func() ArrayParser

	Limits
}

// An Expression is SQL for a value of a [Column]'s type.
type Expression struct {
	SQL  string
	Type protocol.Type
}

// Limits say which values a database holds, beyond what a column's type says.
type Limits struct {
	row.Limits
	// RoundsDecimals says that a decimal is stored as its [NearestNumber]; see [Rounder].
	RoundsDecimals bool
	// MaxKey is the most bytes that a key's values may have together, or 0 for any number.
	MaxKey int
}

// TextKeyNote is the [Traits.KeyNote] of a database that keeps notes as text.
const TextKeyNote = `CASE WHEN substr(%[1]s, 1, 8) = '{"key":"' THEN substr(%[1]s, 9, 32) ELSE '' END`

// The columns that a load adds. Only the first three are in a user's table.
const (
	// validFrom and validTo hold the span of a version in mode history. validTo is NULL while it is current.
	validFrom = protocol.ColumnValidFrom
	validTo   = protocol.ColumnValidTo
	// MetaColumn holds a row's notes.
	MetaColumn = schema.MetaColumn
	// SerialColumn numbers the rows of an incoming table. The database fills it, in the order of insertion.
	SerialColumn = Prefix + "serial"
	// SplitColumn is the last of a stage, and has the id of each row's split; see [SplitTracker].
	SplitColumn = Prefix + "split"
	// opColumn is NULL for a row to upsert.
	opColumn = Prefix + "op"
	// keepColumn has a character for each column, which is 1 if the stored value stays.
	keepColumn = Prefix + "keep"
)

// A Name is where a table is.
type Name struct{ Schema, Table string }

func (n Name) String() string { return protocol.StreamID{Namespace: n.Schema, Name: n.Table}.String() }

// A Table is a table as it is, or as it is to be created.
type Table struct {
	Name
	Columns []Column
	// Keys holds all of its indexes.
	Keys []Key
	// ID tells it from any other table that has had its name. It is a word of lower-case letters and
	// digits that vanishes with the table. Stored formats spell it "mark".
	ID string
	// Copied says that the id was put on another table, which this one was restored or copied from.
	Copied bool
	// Stamp is set by a [Stamper], and Created by a [Witnesser]. That changes when the table is made anew, and with most changes of its structure.
	Stamp, Created string
	// Serial adds a [SerialColumn], which is not among Columns.
	Serial bool
	// Split adds a [SplitColumn] in the same way.
	Split bool

	// Customized says that something other than an index would be lost or broken if
	// the table were swapped for a new one: a view, a grant, a trigger, a default.
	Customized bool
	// Cascade names a table whose rows change when this one's are deleted.
	Cascade string
	// Unusable says why nothing can be loaded into it, such as "is not a table".
	Unusable string
}

// Column returns the named column, or nil.
func (t *Table) Column(name string) *Column {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

// A Column is a column of a [Table].
type Column struct {
	Name string
	// SQL is its type, spelt as [Dialect.Describe] spells it.
	SQL string
	// Type says exactly which values it holds. Scale also gives a time's digits
	// after the second. Native is set only where the kind's own rules do not
	// apply: text that the database parses, or JSON that it keeps as text.
	Type protocol.Type
	// Unmanaged says that the type is none that a load would choose, so it is never changed.
	Unmanaged bool
	// Folds says that different texts compare as equal.
	Folds bool
	// Successor, unless it is empty, is the SQL that the column is due to get, with the same Type.
	// Its values are in the form of an earlier release, or their conversion was cut short.
	Successor string
}

// KeyKind is how strong a [Key] is.
type KeyKind int

// The kinds of key, weakest first.
const (
	KeyIndex KeyKind = iota + 1
	KeyUnique
	KeyPrimary
)

// A Key is an index. One that is partial or has expressions has no Columns.
type Key struct {
	Name    string
	Kind    KeyKind
	Columns []string

	ours bool
}
