package airbyte

import (
	"bytes"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/relay"
)

// Source is the relay's adapter for a source that has none of Lighter's extensions.
type Source struct{}

// Classify drops a record with no fields as Airbyte does, since its sources send these to no purpose.
func (Source) Classify(data []byte) relay.RecordKind {
	switch {
	case data[1] != '"' && len(bytes.TrimSpace(data[1:len(data)-1])) == 0:
		return relay.Noise
	case string(data) == farosHeartbeat:
		return relay.Heartbeat
	}
	return relay.Row
}

// FailureIn implements [relay.SourceAdapter].
func (Source) FailureIn(m *protocol.Message) *relay.ReportedFailure { return farosFailureIn(m) }
