package protocol

import "encoding/json"

// An Evolution gives a stream a wider schema in the middle of a write, as the runner learns its
// columns from its records. It comes before the first record that needs it, under [FeatureEvolve].
//
// No column goes, and each type holds all values of the one that it had.
type Evolution struct {
	Stream     StreamID        `json:"stream"`
	JSONSchema json.RawMessage `json:"json_schema"`
	// LoadRecord takes the place of the one in the stream's [DestinationCheckpoint].
	LoadRecord json.RawMessage `json:"memo,omitempty"`
}

// IsOpen reports whether a stream's schema says that records may have other fields, with `"additionalProperties": true`.
func IsOpen(schema json.RawMessage) bool {
	var keywords struct {
		AdditionalProperties any `json:"additionalProperties"`
	}
	_ = json.Unmarshal(schema, &keywords) // a schema of another shape says nothing
	return keywords.AdditionalProperties == true
}

// Opened returns a schema from [Schema] that [IsOpen].
func Opened(schema json.RawMessage) json.RawMessage {
	return joinObjects(schema, []byte(`{"additionalProperties":true}`))
}
