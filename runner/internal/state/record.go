// Package state holds what is remembered of a connection, and the rules that
// decide what a run may do with each stream.
//
// Every way of starting a load gets its [Load] from [Decide], so all pass the
// same guards. The package is pure: it starts nothing, and reads no store and no clock.
package state

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

const recordVersion = 2

// A Record says how a stream was last loaded. It is kept in the store and, where
// the destination holds checkpoints, there too. So it holds nothing that the
// user keeps from the destination.
type Record struct {
	Version    int   `json:"version"`
	Generation int64 `json:"generation"`

	// The rest is set once something has been loaded.
	Stream  protocol.StreamID `json:"stream,omitzero"`
	Dest    protocol.StreamID `json:"dest,omitzero"`
	From    Identity          `json:"from,omitzero"`
	To      Identity          `json:"to,omitzero"`
	Mode    plan.Mode         `json:"mode,omitempty"`
	Cursor  []string          `json:"cursor,omitempty"`
	Key     [][]string        `json:"key,omitempty"`
	Columns []plan.Column     `json:"columns,omitempty"`
	// Types has the type of each column that the source's schema declares.
	Types map[string]string `json:"types,omitempty"`
	// Flatten and Flattened are those of [plan.Stream].
	Flatten   bool     `json:"flatten,omitempty"`
	Flattened []string `json:"flattened,omitempty"`
	// Untold says that the load learnt columns or types which its destination could not follow, so its rows may lack values.
	Untold bool `json:"untold,omitempty"`
	// Respelt names the top-level fields of an upsert that turned to text during the load, so that its earlier rows must be read again.
	Respelt []string `json:"respelt,omitempty"`
	// Former holds the columns that are no longer loaded, but whose values earlier rows still have.
	Former []plan.Column `json:"former,omitempty"`
	// Departed holds those of them that the source has dropped, and whose values its log may still have.
	Departed []plan.DroppedColumn `json:"departed,omitempty"`
	// Added names the columns of an appended stream that its earlier rows lack, as they are written.
	Added []string `json:"added,omitempty"`
	// HasCopies says that an appended stream still has the rows that it got in mode full-append, once for each run.
	HasCopies bool `json:"has_copies,omitempty"`
	// Withheld holds digests of the names of the columns that were left out.
	Withheld []string `json:"withheld,omitempty"`
	// Order holds digests of the names of all columns of a table that has a protected one, in the table's order.
	Order []string `json:"order,omitempty"`
	// ProtectedIDs has digests of the names of the protected columns, by the ids that the source gives them.
	ProtectedIDs map[string]string `json:"protected_ids,omitempty"`
	// Searched holds the folded names of the columns that had protected fields inside them.
	Searched []string `json:"searched,omitempty"`
	// Seen is that of [plan.Stream].
	Seen plan.SeenFields `json:"seen,omitempty"`
	// Trimmed has, by top-level field, a digest of the rules that left out fields inside it.
	Trimmed map[string]string `json:"trimmed,omitempty"`
	// Filter is a digest of where and sql, or [hiddenFilter].
	Filter  string `json:"filter,omitempty"`
	HashKey string `json:"hash_key,omitempty"`
	// Settings is the [SettingsDigest] of the whole connection.
	Settings string `json:"settings,omitempty"`
	// Due is what the next load must do beyond what its mode says.
	Due Due `json:"due,omitempty"`

	// Rows is the size of the last overwrite, or full read of a history. Only the store has it.
	Rows *int64 `json:"rows,omitempty"`
	// Dropped says that a run has reported the stream as no longer synced. Only the store has it.
	Dropped bool `json:"dropped,omitempty"`

	// Link is in the shared record; see [Connection.Link].
	Link string `json:"link,omitempty"`
	// LeftOut is in the shared record. It names the streams that were not read
	// while a third-party source's change log moved on.
	LeftOut []protocol.StreamID `json:"left_out,omitempty"`

	// Job is the token of the job that wrote the record.
	Job string `json:"job,omitempty"`
}

// Due is work that an earlier job has left for a stream's next load.
type Due string

// The kinds of work that can be due.
const (
	// DueReload: a reload began in a destination that does not keep the old data meanwhile.
	DueReload Due = "reload"
	// DueMerge: a backfill may have appended versions that lie past the cursor.
	DueMerge Due = "merge"
)

// hiddenFilter stands for the filter of a stream with protected columns. A
// filter may quote a value of one, which a digest would let someone guess.
const hiddenFilter = "hidden"

// Loaded reports whether the record describes a load.
func (r *Record) Loaded() bool { return r.Mode != "" }

// Encode returns the stored form.
func (r Record) Encode() json.RawMessage {
	r.Version = recordVersion
	raw, _ := protocol.Marshal(r) // strings and numbers always encode
	return raw
}

// DecodeRecord reads any released version. Version 2 only adds fields to version 1.
func DecodeRecord(raw json.RawMessage) (Record, error) {
	var r Record
	if protocol.IsNull(raw) {
		return r, nil
	}
	if json.Unmarshal(raw, &r) != nil || r.Version > recordVersion {
		return r, NewerFormat("the connection's state")
	}
	return r, nil
}

// NewerFormat is the error for something stored that this runner cannot read.
func NewerFormat(what string) error {
	return protocol.CodeNewerFormat.Refusef("%s was saved by a newer Lighter", what).WithHint("upgrade the runner")
}

// column returns the loaded column that has the name at the source, or nil.
func (r *Record) column(name string) *plan.Column {
	i := slices.IndexFunc(r.Columns, func(c plan.Column) bool { return c.Name == name })
	if i < 0 {
		return nil
	}
	return &r.Columns[i]
}

// counterpart returns the loaded column that is another record's, also if the source has since changed its spelling, or nil.
func (r *Record) counterpart(other plan.Column) *plan.Column {
	if same := r.column(other.Name); same != nil {
		return same
	}
	i := slices.IndexFunc(r.Columns, func(c plan.Column) bool {
		isRespelt := c.FirstName != "" || other.FirstName != ""
		return isRespelt && c.As == other.As && plan.SameColumn(c.Name, other.Name)
	})
	if i < 0 {
		return nil
	}
	return &r.Columns[i]
}

// withheld reports whether a column was left out. Version 1 has digests of names as they were spelled.
func (r *Record) withheld(name string) bool {
	return slices.Contains(r.Withheld, nameDigest(name)) || slices.Contains(r.Withheld, Digest(name))
}

// An Identity says which system a source or a destination is.
type Identity struct {
	protocol.Identity
	// Assumed says that the connector reports none, so that Address is its name
	// and Instance a digest of its config.
	Assumed bool `json:"assumed,omitempty"`
}

// Digest returns a short hash of the texts. It has no key, so it must never be given a value from a row.
func Digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

// SettingsDigest stands for the user's choice of streams and their options, less the text of filters.
func SettingsDigest(selection plan.Selection) string {
	selection.Defaults.Where, selection.Defaults.SQL = "", ""
	selection.Rules = slices.Clone(selection.Rules)
	for i := range selection.Rules {
		selection.Rules[i].Where, selection.Rules[i].SQL = "", ""
	}
	raw, _ := protocol.Marshal(selection) // strings and booleans always encode
	return Digest(string(raw))
}
