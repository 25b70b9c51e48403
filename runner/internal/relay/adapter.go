package relay

import "github.com/lighterdata/lighter/protocol"

// A SourceAdapter knows what a family of sources means beyond the protocol.
type SourceAdapter interface {
	// Classify says what a record's data is.
	Classify(data []byte) RecordKind
	// FailureIn returns the failure that a STATE message reports beside its state, or nil.
	FailureIn(m *protocol.Message) *ReportedFailure
}

// RecordKind says what a source meant by a record.
type RecordKind int

// The kinds of record.
const (
	// Row is passed on.
	Row RecordKind = iota
	// Noise is dropped.
	Noise
	// Heartbeat is dropped, and shows that the source is working.
	Heartbeat
)

// A ReportedFailure fails the read, although the source goes on and may exit 0.
type ReportedFailure struct {
	Message string
	// SkippedRows names a stream whose later states lie past rows that were never sent. It may be empty.
	SkippedRows string
}

// A DestinationAdapter knows what a family of destinations needs beyond the protocol.
type DestinationAdapter interface {
	// Echoable returns a state in a form that the destination will echo.
	Echoable(state protocol.State) protocol.State
	// Receipt returns a state whose echo confirms and counts the records of a full refresh that sent none.
	Receipt(stream protocol.StreamID) *protocol.State
}
