package protocol

import (
	"bytes"
	"encoding/json"
)

// Protection tells a source which columns the runner hides, so that its state
// betrays nothing of them. The source still sends a hashed column as it is.
type Protection struct {
	// Names are those that the user hashes or leaves out. Each stands for all its
	// spellings, and the stream need not have it.
	Names []string `json:"names,omitempty"`
	// Hashed are the columns of the configured schema that the runner hashes.
	Hashed []string `json:"hashed,omitempty"`
	// Inner has, by column, the rules for fields inside it. A column with a hashed field is among Hashed too.
	Inner map[string]*InnerRules `json:"inner,omitempty"`
	// Listed says that the user listed the columns to keep, so that a new one does not pass.
	Listed bool `json:"listed,omitempty"`
	// Elsewhere says that another stream of the connection hides a column. That
	// matters to a stream whose state has values from another, such as its parents' ids.
	Elsewhere bool `json:"elsewhere,omitempty"`
	// Key is a secret for digests of rows, which must itself never be stored. It is
	// derived from the connection's hash key, and set whenever there is one.
	Key []byte `json:"key,omitempty"`
	// FilterKey is a secret for digests of SQL that names a hidden column, or for [FeatureKeyedState], where there is no Key.
	// The runner's store has it, so it changes when that is lost.
	FilterKey []byte `json:"filter_key,omitempty"`
}

// Hides reports whether some field of a record may be kept from the destination.
func (p *Protection) Hides() bool { return len(p.Names) > 0 || p.Listed }

// A ColumnNote holds the keywords of a column's schema that tell the runner what to protect, and what to keep apart.
type ColumnNote struct {
	// Repeats is the name that the column has in the source, where an earlier column has it too.
	Repeats string `json:"lighter_repeats,omitempty"`
	// Unseen says that the column is declared, but that the newest records may no longer have it.
	Unseen bool `json:"lighter_unseen,omitempty"`
	// Apart names the one file that has the column, if that file shares no column with the
	// stream's others. Its header may be a row of values.
	Apart string `json:"lighter_apart,omitempty"`
	// TextKey says that the type was inferred from texts which it may make equal, such as 1.1 and 1.10. In a key the column is text.
	TextKey bool `json:"lighter_text_key,omitempty"`
}

// ColumnNoteKeywords are the keywords of a [ColumnNote].
var ColumnNoteKeywords = []string{"lighter_repeats", "lighter_unseen", "lighter_apart", "lighter_text_key"}

// SchemaWithNotes is [Schema] with notes on some columns, by name.
func SchemaWithNotes(columns []Column, notes map[string]ColumnNote) json.RawMessage {
	b := []byte(`{"type":"object","properties":{`)
	for i, c := range columns {
		if i > 0 {
			b = append(b, ',')
		}
		schema := c.Schema()
		if note := notes[c.Name]; note != (ColumnNote{}) {
			keywords, _ := Marshal(note) // strings and booleans always encode
			schema = joinObjects(schema, keywords)
		}
		b = append(append(AppendString(b, c.Name), ':'), schema...)
	}
	return append(b, "}}"...)
}

// joinObjects returns an object with the members of two compact ones, of which the second has some.
func joinObjects(first, second []byte) []byte {
	if string(first) == "{}" {
		return second
	}
	return bytes.Join([][]byte{first[:len(first)-1], second[1:]}, []byte(","))
}

// ColumnNotes returns the notes in a stream's schema, by column.
func ColumnNotes(schema json.RawMessage) map[string]ColumnNote {
	var parsed struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	for _, keyword := range ColumnNoteKeywords {
		if parsed.Properties == nil && bytes.Contains(schema, []byte(keyword)) {
			_ = json.Unmarshal(schema, &parsed) // a schema of another shape has no columns
		}
	}
	notes := map[string]ColumnNote{}
	for name, property := range parsed.Properties {
		var note ColumnNote
		if json.Unmarshal(property, &note) == nil && note != (ColumnNote{}) {
			notes[name] = note
		}
	}
	return notes
}
