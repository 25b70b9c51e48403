package protocol

import (
	"encoding/json"
	"slices"
)

// SyncMode is how a source reads a stream.
type SyncMode string

// The sync modes.
const (
	FullRefresh SyncMode = "full_refresh"
	Incremental SyncMode = "incremental"
)

// DestinationMode is how a destination writes a stream.
type DestinationMode string

// The destination modes.
const (
	Append      DestinationMode = "append"
	Overwrite   DestinationMode = "overwrite"
	AppendDedup DestinationMode = "append_dedup"
	Update      DestinationMode = "update"
	SoftDelete  DestinationMode = "soft_delete"
)

// A Catalog answers the discover command.
type Catalog struct {
	Streams List[Stream] `json:"streams"`
	Extra   Extra        `json:",embed"`
}

// IDs returns the identities of its streams.
func (c *Catalog) IDs() []StreamID {
	ids := make([]StreamID, len(c.Streams))
	for i := range c.Streams {
		ids[i] = c.Streams[i].ID()
	}
	return ids
}

// A Stream is one kind of record that a source offers.
type Stream struct {
	Name                string          `json:"name"`
	Namespace           string          `json:"namespace,omitempty"`
	JSONSchema          json.RawMessage `json:"json_schema"`
	SupportedSyncModes  List[SyncMode]  `json:"supported_sync_modes"`
	SourceDefinedCursor bool            `json:"source_defined_cursor,omitempty"`
	DefaultCursorField  []string        `json:"default_cursor_field,omitempty"`
	SourceDefinedKey    [][]string      `json:"source_defined_primary_key,omitempty"`
	IsResumable         *bool           `json:"is_resumable,omitempty"`
	IsFileBased         *bool           `json:"is_file_based,omitempty"`
	// GlobalState says that incremental reads of the stream share one GLOBAL state.
	GlobalState bool  `json:"lighter_global,omitempty"`
	Clock       Clock `json:"lighter_clock,omitzero"`
	// ColumnIDs has, by name, an id that a column keeps when it is renamed, and that no other gets.
	ColumnIDs map[string]string `json:"lighter_column_ids,omitempty"`
	Extra     Extra             `json:",embed"`
}

// A Clock says how time alone changes a stream, such as a view that calls now().
type Clock struct {
	// Rows is empty if time can at most take rows out.
	Rows ClockEffect `json:"rows,omitempty"`
	// Stamps are the columns that only tell the time of the read.
	Stamps []string `json:"stamps,omitempty"`
	// Computed are the columns whose values depend on the row and on the time.
	Computed []string `json:"computed,omitempty"`
}

// Columns returns those whose values change with time.
func (c Clock) Columns() []string { return slices.Concat(c.Stamps, c.Computed) }

// A ClockEffect is what time does to a stream's rows.
type ClockEffect string

// The effects of time.
const (
	// ClockAdmitsRows brings rows in, and leaves the others as they are.
	ClockAdmitsRows ClockEffect = "admits"
	// ClockChangesRows may also give a key other values. The source then sends an upsert all rows in each read.
	ClockChangesRows ClockEffect = "changes"
)

// ID returns the stream's identity.
func (s *Stream) ID() StreamID { return StreamID{Name: s.Name, Namespace: s.Namespace} }

// A ConfiguredCatalog says which streams a sync moves, and how.
type ConfiguredCatalog struct {
	Streams List[ConfiguredStream] `json:"streams"`
	Lighter *CatalogOptions        `json:"lighter,omitempty"`
	Extra   Extra                  `json:",embed"`
}

// A ConfiguredStream is a stream with the user's choices.
type ConfiguredStream struct {
	Stream                Stream          `json:"stream"`
	SyncMode              SyncMode        `json:"sync_mode"`
	DestinationMode       DestinationMode `json:"destination_sync_mode"`
	CursorField           List[string]    `json:"cursor_field"`
	PrimaryKey            List[[]string]  `json:"primary_key"`
	GenerationID          int64           `json:"generation_id"`
	MinimumGenerationID   int64           `json:"minimum_generation_id"`
	SyncID                int64           `json:"sync_id"`
	DestinationObjectName string          `json:"destination_object_name,omitempty"`
	IncludeFiles          *bool           `json:"include_files,omitempty"`
	Lighter               *StreamOptions  `json:"lighter,omitempty"`
	Extra                 Extra           `json:",embed"`
}

// Replaces reports whether the records of this sync take the place of all that
// the destination holds for the stream.
func (s *ConfiguredStream) Replaces() bool {
	return s.DestinationMode == Overwrite || s.MinimumGenerationID > 0 && s.MinimumGenerationID == s.GenerationID
}

// A DestinationCatalog lists what a data-activation destination can write.
type DestinationCatalog struct {
	Operations List[DestinationOperation] `json:"operations"`
	Extra      Extra                      `json:",embed"`
}

// A DestinationOperation is one way to write one object.
type DestinationOperation struct {
	ObjectName   string          `json:"object_name"`
	SyncMode     DestinationMode `json:"sync_mode"`
	JSONSchema   json.RawMessage `json:"json_schema"`
	MatchingKeys [][]string      `json:"matching_keys,omitempty"`
	Extra        Extra           `json:",embed"`
}

// A List is a slice that is written as [] when empty, never as null.
type List[T any] []T

// MarshalJSON implements [json.Marshaler].
func (l List[T]) MarshalJSON() ([]byte, error) {
	if l == nil {
		return []byte("[]"), nil
	}
	return marshalWithExtra([]T(l))
}
