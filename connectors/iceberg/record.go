package iceberg

import (
	"encoding/json"
	"fmt"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// formatVersion is that of each document that we store; see docs/formats.md.
const formatVersion = 1

// The properties of tables, each of which holds one JSON document.
const (
	recordProperty = "lighter.table"
	stageProperty  = "lighter.stage"
	stateProperty  = "lighter.state"
)

// decode leaves document alone if text is empty.
func decode(t *table.Table, text []byte, document any) error {
	if len(text) == 0 {
		return nil
	}
	var head struct{ Version int }
	err := json.Unmarshal(text, &head)
	if err == nil {
		if err := keeper.CheckFormat(fmt.Sprintf("what table %q holds of Lighter's", t.Name), head.Version, formatVersion); err != nil {
			return err
		}
		err = json.Unmarshal(text, document)
	}
	if err != nil {
		return protocol.CodeStateUnreadable.Refusef("table %q has a property or a file of Lighter's that is damaged: %v", t.Name, err).
			WithHint("put back its earlier value, or remove the table's properties that start with lighter.")
	}
	return nil
}

// encode takes our own documents, which always encode.
func encode(document any) string {
	text, _ := protocol.Marshal(document)
	return string(text)
}

// A record says whose a table is, and how far it is loaded. It is a property of the table, set in the
// commit that adds the snapshot, so it outlasts the expiry of that snapshot and another engine's compaction.
type record struct {
	Version    int               `json:"version"`
	Connection string            `json:"connection"`
	Stream     protocol.StreamID `json:"stream"`
	// Columns has the column of each field that was ever loaded.
	Columns map[string]string `json:"columns,omitempty"`
	// HasUpsertedRows says that the last load left rows and was an upsert, which can be read again without repeating any.
	HasUpsertedRows bool `json:"has_upserted_rows,omitempty"`

	// Commits counts the changes. One holds only at the count at which its files were begun.
	Commits int64 `json:"commits"`
	// Batch is that of the last change, and Journaled that of the last one which came through the connection's [state].
	Batch     string `json:"batch,omitempty"`
	Journaled string `json:"entered,omitempty"`
	// Snapshot and Sequence are those of the last change.
	Snapshot   int64                `json:"snapshot,omitempty"`
	Sequence   int64                `json:"sequence,omitempty"`
	Checkpoint *protocol.Checkpoint `json:"checkpoint,omitempty"`
}

// recordOf returns the zero record for a table that no load has written, and for nil.
func recordOf(t *table.Table) (r record, err error) {
	if t != nil {
		err = decode(t, []byte(t.Properties[recordProperty]), &r)
	}
	return r, err
}

func (r *record) property() map[string]string {
	r.Version = formatVersion
	return map[string]string{recordProperty: encode(r)}
}

// wasRolledBack reports whether the table no longer has the last change.
func (r *record) wasRolledBack(t *table.Table) bool {
	return r.Snapshot != 0 && !t.DescendsFrom(r.Snapshot, r.Sequence)
}

// owner is zero for a table that was rolled back, since its rows are no longer those that the checkpoint covers.
func (r *record) owner(t *table.Table) keeper.Owner {
	if r.wasRolledBack(t) {
		return keeper.Owner{}
	}
	return keeper.Owner{Connection: r.Connection, Stream: r.Stream}
}
