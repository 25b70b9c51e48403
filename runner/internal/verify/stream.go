package verify

import (
	"io"

	"github.com/lighterdata/lighter/protocol"
)

// A Stream says how one stream is compared.
type Stream struct {
	// ID is the name that its records have at both ends.
	ID protocol.StreamID
	// Columns are compared as values of their types. The key's columns are among them.
	Columns []Column
	// Former names the columns that the stream no longer has, or that its earlier rows lack for good. They are not compared.
	Former []string
	// Key is empty if a row is known only by all its values.
	Key  []string
	Rule Rule
	// Scope is [WholeRows] unless it is set.
	Scope Scope
	// Incremental says that the source can tell which rows the next run would bring.
	Incremental bool
	// Cursor is the column that it goes by. It is given only if the source may send rows again that have not changed.
	Cursor string
	// IgnoresExtra says that a key which the source does not have is no difference, as when the next run removes it.
	IgnoresExtra bool
}

// A Column is a field that is compared.
type Column struct {
	protocol.Column
	// Protected says that no value of it may be shown.
	Protected bool
	// MayBeText says that one end has this JSON column as text.
	MayBeText bool
}

// A Rule says what a right destination holds.
type Rule int

// The rules.
const (
	// SameRows: every row as often as the source has it, and no others.
	SameRows Rule = iota
	// LastOfEachKey: the source's last row of each key, unless that is a delete, and no others.
	LastOfEachKey
	// EachVersionOnce: every row as often as the source has it, beside rows that it no longer has.
	EachVersionOnce
	// AtLeastOnce: every row at least as often as the source has it, beside any others.
	AtLeastOnce
)

// keepsHistory reports whether the destination may hold rows that the source does not.
func (r Rule) keepsHistory() bool { return r == EachVersionOnce || r == AtLeastOnce }

// A Scope says which fields of a record are compared.
type Scope int

// The scopes.
const (
	// WholeRows are the stream's columns, and any field that its schema does not declare.
	WholeRows Scope = iota
	// ColumnsOnly are just the stream's columns.
	ColumnsOnly
	// KeysOnly says that the stream's columns are just its key.
	KeysOnly
)

// Counts are the rows that keep a copy from being right.
type Counts struct {
	// Missing rows are in the source only, and Extra ones in the destination only.
	Missing int64 `json:"missing"`
	Extra   int64 `json:"extra"`
	// Different rows have the same key at both ends, and other values.
	Different int64 `json:"different"`
}

// Total returns their sum.
func (c Counts) Total() int64 { return c.Missing + c.Extra + c.Different }

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Missing += other.Missing
	c.Extra += other.Extra
	c.Different += other.Different
}

// A Result is how one stream compares.
type Result struct {
	SourceRows int64 `json:"source_rows"`
	DestRows   int64 `json:"dest_rows"`
	Counts
	// Newer counts the rows that differ only because they have changed since the last run, or while they were compared.
	Newer    int64     `json:"newer"`
	Examples []Example `json:"examples,omitempty"`

	// Err says why the stream could not be compared. The rest then means nothing.
	Err error `json:"-"`
	// RepeatsKeys says that the source has several rows of some key that is wrong.
	RepeatsKeys bool `json:"-"`
	// Mends is nil unless they were asked for, and there are some.
	Mends *Mends `json:"-"`
}

// An Example is one row that is wrong.
type Example struct {
	// Problem is "missing", "extra" or "different".
	Problem string `json:"problem"`
	// Key is like `id=17, region="north"`.
	Key string `json:"key"`
	// Columns names those that differ.
	Columns []string `json:"columns,omitempty"`
}

// Mends are the records that make a stream's copy right.
type Mends struct {
	// Records has one on each line, and the deletes come first. It can be read once, until the comparison is closed.
	Records io.Reader
	// Rows counts those that hold a row of the source, and Deletes those that delete a key.
	Rows, Deletes int64
}
