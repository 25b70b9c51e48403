package protocol

// Kind is a column's portable type. It fixes how the value is written in a record.
type Kind string

// The kinds. A value of any kind may be null.
const (
	// KindJSON is any JSON value, embedded as it is. It is the kind of a field
	// whose schema gives no single type.
	KindJSON Kind = "json"
	// KindObject is a JSON object.
	KindObject Kind = "object"
	// KindArray is a JSON array of Elem, nested once for each dimension.
	KindArray   Kind = "array"
	KindBoolean Kind = "boolean"
	// KindInteger is bare digits, of any length.
	KindInteger Kind = "integer"
	// KindDecimal is an exact bare number, or the string "NaN", "Infinity" or "-Infinity".
	KindDecimal Kind = "decimal"
	// KindFloat is written like KindDecimal, in the shortest digits that give the same bits back.
	KindFloat  Kind = "float"
	KindString Kind = "string"
	// KindBinary is a string in standard base64.
	KindBinary Kind = "binary"
	KindUUID   Kind = "uuid"
	// KindDate is "2024-07-01". Dates and timestamps may end in " BC", have a
	// year of more than four digits, or be "infinity" or "-infinity".
	KindDate Kind = "date"
	// KindTimestamp is "2024-07-01T12:00:00.123456", with no zone.
	KindTimestamp Kind = "timestamp"
	// KindTimestampTZ is RFC 3339. Lighter's sources write it in UTC, ending in "Z".
	KindTimestampTZ Kind = "timestamptz"
	// KindTime is "12:00:00.123456".
	KindTime Kind = "time"
	// KindTimeTZ is "12:00:00.123456+02:00".
	KindTimeTZ Kind = "timetz"
)

// IsJSON reports whether values of the kind may be objects or arrays.
func (k Kind) IsJSON() bool { return k == KindJSON || k == KindObject || k == KindArray }

// A Type is a [Kind] with what else is known about it. Zero means unknown.
type Type struct {
	Kind Kind `json:"kind"`
	// Bits is the width of a signed integer that holds every value, or of a float.
	// An unsigned 64-bit integer has 65.
	Bits int `json:"bits,omitempty"`
	// Precision and Scale are a decimal's digits in all, and after the point.
	Precision int `json:"precision,omitempty"`
	Scale     int `json:"scale,omitempty"`
	// Length is the most characters in a string, or bytes in a binary value.
	Length int `json:"length,omitempty"`
	// Elem is the type of an array's elements.
	Elem *Type `json:"elem,omitempty"`
	// System and Native give the type in the source's own words, such as
	// "postgres" and "interval". A destination of that system may use it, after
	// checking it against the types it knows. A value of a type with no portable
	// kind is a string in the system's own text form.
	System string `json:"system,omitempty"`
	Native string `json:"native,omitempty"`
	// Learnt says that no schema declares the type: it is the narrowest that holds the values seen so far.
	Learnt bool `json:"learnt,omitempty"`
	// Unknown says that all of those were null. Kind is then [KindString], for want of a better one.
	Unknown bool `json:"unknown,omitempty"`
}

// A Column is a top-level field of a stream.
type Column struct {
	Name string
	Type Type
	// NotNull says that the source never sends null for it.
	NotNull bool
}
