package protocol

// An Inspection is what a destination holds where one stream would be written.
// It answers [CommandInspect].
type Inspection struct {
	// Stream is the name that the destination knows the stream by.
	Stream StreamID `json:"stream"`
	// Label names the place for the user, such as `table "public.orders"`.
	Label string `json:"label"`
	Place Place  `json:"place,omitzero"`
	Owner Owner  `json:"owner"`
	// Writer says who wrote the data of [OwnerOther], if Lighter did, such as
	// `stream "orders" of connection "shop"`.
	Writer string `json:"writer,omitempty"`
	// Rows counts what is there. It is given for [OwnerOther], and for a stream
	// with [StreamOptions.Count]. It is nil if the destination cannot tell.
	Rows *int64 `json:"rows,omitempty"`
	// SoftDeletes says, for a stream with [StreamOptions.Count], that the data
	// holds rows that are marked as deleted, or that a load would mark them.
	SoftDeletes bool `json:"soft_deletes,omitempty"`
	// OldVersions counts, for an upserted stream with [StreamOptions.Count], the
	// rows beyond the first of each key, which upserts would remove.
	OldVersions int64 `json:"old_versions,omitempty"`
	// TextFields names the fields of JSON whose columns hold a string with no quotes, so that "1" and 1 are one value.
	TextFields []string `json:"text_fields,omitempty"`
	// OneFile says that the place is one file or pipe. It takes no splits, and "as" does not lead elsewhere.
	OneFile bool `json:"one_file,omitempty"`
	// Obstacle says why the stream cannot be written, whatever the user allows.
	Obstacle *ErrorTrace `json:"obstacle,omitempty"`
}

// Owner says whose data a stream's place holds.
type Owner string

// The owners.
const (
	// OwnerNone: nothing is there yet.
	OwnerNone Owner = "none"
	// OwnerSelf: this stream of this connection wrote it.
	OwnerSelf Owner = "self"
	// OwnerOther: it must be adopted before it is written.
	OwnerOther Owner = "other"
)

// A Place names a table or a folder so that a source and a destination agree on
// it, however their configs spell the way there.
type Place struct {
	// System is one running server's database, one database file, one bucket or
	// the local file system. It is empty if no source can read the place.
	System string `json:"system"`
	// Path is a schema and a table, or the folders from the system's root.
	Path []string `json:"path"`
}

// An Overlap says that a source reads a place. It answers [CommandOverlaps].
type Overlap struct {
	// Place is a position in [Request.Places].
	Place int `json:"place"`
	// Stream is one that reads it.
	Stream StreamID `json:"stream"`
}
