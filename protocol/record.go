package protocol

import "encoding/json"

// A StreamID identifies a stream. An absent, null or empty namespace is none.
type StreamID struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// String returns "namespace.name", or the name alone.
func (id StreamID) String() string {
	if id.Namespace == "" {
		return id.Name
	}
	return id.Namespace + "." + id.Name
}

// A Descriptor is a [StreamID] as messages carry it.
type Descriptor struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	Extra     Extra  `json:",embed"`
}

// Descriptor returns id for use in a message.
func (id StreamID) Descriptor() Descriptor {
	return Descriptor{Name: id.Name, Namespace: id.Namespace}
}

// ID returns the stream that d names.
func (d Descriptor) ID() StreamID { return StreamID{Name: d.Name, Namespace: d.Namespace} }

// A Record is one row of a stream.
type Record struct {
	Stream        string          `json:"stream"`
	Namespace     string          `json:"namespace,omitempty"`
	Data          json.RawMessage `json:"data"`
	EmittedAt     json.Number     `json:"emitted_at"`
	Meta          *RecordMeta     `json:"meta,omitempty"`
	FileReference json.RawMessage `json:"file_reference,omitempty"`
	Extra         Extra           `json:",embed"`
}

// RecordMeta says what a record's data cannot.
type RecordMeta struct {
	Changes []Change `json:"changes,omitempty"`
	// Exact holds, by field, the source system's own text for a value that JSON
	// carries only approximately: a JSON null in a json column, or an array
	// whose bounds do not start at 1. A destination of the same system as the
	// column's native type loads this text in place of the value.
	Exact map[string]string `json:"lighter_exact,omitempty"`
	// Unchanged names fields that a captured change left out because they kept
	// their value. It is sent only to a destination with [FeatureUnchanged].
	Unchanged []string `json:"lighter_unchanged,omitempty"`
	// Truncate says that the source emptied its table here: the record is no row,
	// and deletes all rows so far of an upserted stream. Its data may give
	// [FieldCDCDeletedAt]. It too needs [FeatureUnchanged].
	Truncate bool `json:"lighter_truncate,omitempty"`
	// Remove says that the record has only a key, which is not in the stream: its row does not meet
	// the filter. An upserted row with that key goes, and is not marked as deleted. It needs [FeatureRemove].
	Remove bool `json:"lighter_remove,omitempty"`
	// Copied says that a record among a log's changes is no change, but a row of a snapshot. It is sent only under [StreamOptions.Versions].
	Copied bool `json:"lighter_copied,omitempty"`
	// Moved is on a delete and on the stream's next record, which is the same row under another key. Both
	// name in Unchanged the fields whose values go with it. It too is sent only under [StreamOptions.Versions].
	Moved bool  `json:"lighter_moved,omitempty"`
	Extra Extra `json:",embed"`
}

// What happened to a field, and where.
const (
	ChangeNulled    = "NULLED"
	ChangeTruncated = "TRUNCATED"

	ReasonSourceRetrieval          = "SOURCE_RETRIEVAL_ERROR"
	ReasonSourceSerialization      = "SOURCE_SERIALIZATION_ERROR"
	ReasonDestinationSerialization = "DESTINATION_SERIALIZATION_ERROR"
	ReasonDestinationTypecast      = "DESTINATION_TYPECAST_ERROR"
)

// A Change flags a field whose value did not arrive as it was.
type Change struct {
	Field  string `json:"field"`
	Change string `json:"change"`
	Reason string `json:"reason"`
	// Original is the value before the change, as text.
	Original string `json:"original,omitempty"`
	Extra    Extra  `json:",embed"`
}

// Fields that change data capture adds to a record. A record whose
// FieldCDCDeletedAt is not null deletes the row with its key.
const (
	FieldCDCPrefix    = "_ab_cdc_"
	FieldCDCUpdatedAt = "_ab_cdc_updated_at"
	FieldCDCDeletedAt = "_ab_cdc_deleted_at"
)

// The columns in which a destination keeps the span of a version; see [StreamOptions.Versions].
const (
	ColumnValidFrom = "_lighter_valid_from"
	ColumnValidTo   = "_lighter_valid_to"
)
