// Package airbyte holds what the runner knows of Airbyte's connectors, and of the
// kits that they are built with, beyond what the protocol says.
package airbyte

import (
	"cmp"
	"encoding/json"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/relay"
)

// farosHeartbeat is the record that the Faros CDK sends when a stream has been quiet for a minute.
const farosHeartbeat = `{"__faros_heartbeat":true}`

// farosFailureIn reads the statuses that the Faros CDK puts beside a state. It goes on after
// a slice of a stream has failed, moves its cursor past that slice's rows, and may end in SUCCESS.
func farosFailureIn(m *protocol.Message) *relay.ReportedFailure {
	var source struct {
		Status, Error string
		Message       struct{ Summary string }
	}
	var stream struct{ Name, Status string }
	_ = json.Unmarshal(m.Extra["sourceStatus"], &source) // what is absent or does not fit is left empty
	_ = json.Unmarshal(m.Extra["streamStatus"], &stream)
	failure := &relay.ReportedFailure{Message: cmp.Or(source.Message.Summary, source.Error, "it reported that the read failed")}
	switch {
	case stream.Status == "ERROR":
		failure.SkippedRows = cmp.Or(stream.Name, "an unnamed stream")
	case source.Status != "ERRORED":
		return nil
	}
	return failure
}
