package airbyte

import (
	"encoding/json"

	"github.com/lighterdata/lighter/protocol"
)

// Destination is the relay's adapter for a destination that has none of Lighter's extensions.
type Destination struct{}

// Echoable wraps LEGACY state in GLOBAL, since Airbyte's Kotlin destinations never echo LEGACY.
func (Destination) Echoable(state protocol.State) protocol.State {
	if state.Kind() == protocol.StateLegacy {
		state.Type = protocol.StateGlobal
		state.Global = &protocol.GlobalState{Shared: state.Data}
		state.Data = nil
	}
	return state
}

// Receipt makes up an empty state, since such a destination says what it has committed only in an echo.
func (Destination) Receipt(stream protocol.StreamID) *protocol.State {
	return protocol.NewStreamState(stream, json.RawMessage("{}"))
}
