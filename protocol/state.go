package protocol

import (
	"bytes"
	"encoding/json"
	"math/big"
	"slices"
	"strconv"
)

// StateType says what a [State] covers.
type StateType string

// The state types.
const (
	StateStream StateType = "STREAM"
	StateGlobal StateType = "GLOBAL"
	StateLegacy StateType = "LEGACY"
)

// A State is a checkpoint: a place from which a source can resume.
type State struct {
	Type             StateType       `json:"type,omitempty"`
	Stream           *StreamState    `json:"stream,omitempty"`
	Global           *GlobalState    `json:"global,omitempty"`
	Data             json.RawMessage `json:"data,omitempty"`
	SourceStats      *StateStats     `json:"sourceStats,omitempty"`
	DestinationStats *StateStats     `json:"destinationStats,omitempty"`
	// ID is added by the runner to match an echo; not every destination keeps it.
	ID    json.Number `json:"id,omitempty"`
	Extra Extra       `json:",embed"`
}

// Kind returns the state's type, which is LEGACY when none is given.
func (s *State) Kind() StateType {
	if s.Type == "" {
		return StateLegacy
	}
	return s.Type
}

// Body returns what is worth keeping of s: its type and the one matching body.
func (s *State) Body() *State {
	switch s.Kind() {
	case StateStream:
		return &State{Type: StateStream, Stream: s.Stream}
	case StateGlobal:
		return &State{Type: StateGlobal, Global: s.Global}
	default:
		return &State{Type: StateLegacy, Data: s.Data}
	}
}

// NewStreamState returns a STREAM state.
func NewStreamState(id StreamID, blob json.RawMessage) *State {
	return &State{Type: StateStream, Stream: &StreamState{Descriptor: id.Descriptor(), State: blob}}
}

// A StreamState is one stream's opaque checkpoint. A null one deletes it.
type StreamState struct {
	Descriptor Descriptor      `json:"stream_descriptor"`
	State      json.RawMessage `json:"stream_state,omitempty"`
	Extra      Extra           `json:",embed"`
}

// A GlobalState is one checkpoint for all streams.
type GlobalState struct {
	Shared  json.RawMessage   `json:"shared_state,omitempty"`
	Streams List[StreamState] `json:"stream_states"`
	Extra   Extra             `json:",embed"`
}

// StateStats counts the records since the previous state.
type StateStats struct {
	RecordCount         *Count `json:"recordCount,omitempty"`
	RejectedRecordCount *Count `json:"rejectedRecordCount,omitempty"`
	Extra               Extra  `json:",embed"`
}

// Stats returns the stats for n records.
func Stats(n int64) *StateStats { return &StateStats{RecordCount: new(Count(n))} }

// Records returns the number of records counted, rejected ones included, and
// whether a count was given. s may be nil.
func (s *StateStats) Records() (int64, bool) {
	if s == nil || s.RecordCount == nil {
		return 0, false
	}
	return int64(*s.RecordCount) + s.Rejected(), true
}

// Rejected returns the number of records rejected. s may be nil.
func (s *StateStats) Rejected() int64 {
	if s == nil || s.RejectedRecordCount == nil {
		return 0
	}
	return int64(*s.RejectedRecordCount)
}

// A Count is a whole number that the protocol writes as a float, such as 3.0.
type Count int64

// MarshalJSON implements [json.Marshaler].
func (c Count) MarshalJSON() ([]byte, error) {
	return append(strconv.AppendInt(nil, int64(c), 10), ".0"...), nil
}

// UnmarshalJSON implements [json.Unmarshaler]. Java writes ten million as 1.0E7.
func (c *Count) UnmarshalJSON(b []byte) error {
	n, _, err := new(big.Float).SetPrec(64).Parse(string(b), 10)
	if err != nil {
		return err
	}
	i, _ := n.Int64()
	*c = Count(i)
	return nil
}

// ParseStateFile reads what a source is given with --state: a list of STREAM
// states, a list of one GLOBAL state, or the bare data of a LEGACY state.
func ParseStateFile(file []byte) ([]*State, error) {
	file = bytes.TrimSpace(file)
	if IsNull(file) {
		return nil, nil
	}
	if file[0] == '[' {
		var states []*State
		err := json.Unmarshal(file, &states)
		return slices.DeleteFunc(states, func(s *State) bool { return s == nil }), err
	}
	var data map[string]json.RawMessage
	if err := json.Unmarshal(file, &data); err != nil || len(data) == 0 {
		return nil, err
	}
	return []*State{{Type: StateLegacy, Data: file}}, nil
}

// StateFile is the inverse of [ParseStateFile]. It returns nil for no state.
func StateFile(states []*State) ([]byte, error) {
	switch {
	case len(states) == 0:
		return nil, nil
	case states[0].Kind() == StateLegacy:
		return states[0].Data, nil
	}
	var file bytes.Buffer
	err := writeList(&file, []byte("["), slices.Values(states), []byte("]"))
	return file.Bytes(), err
}
