package airbyte

import (
	"path"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
)

// loseInterleavedRows are the images that have been seen to drop records of interleaved streams, and to report success.
var loseInterleavedRows = []string{"destination-motherduck:0.1.17"}

// CheckKnownFaults refuses a destination that is known to lose rows of a connection with that many streams.
func CheckKnownFaults(dest *connector.Connector, streams int) error {
	ref := dest.Endpoint.Ref
	nameAndTag, _, _ := strings.Cut(path.Base(ref.Target), "@")
	if streams < 2 || !isAirbytesImage(ref) || !slices.Contains(loseInterleavedRows, nameAndTag) {
		return nil
	}
	return protocol.CodeLosesRows.Refusef("%s loses rows when it is sent several streams at once", ref.Target).
		WithHint("use a later version of it, or give each stream a connection of its own")
}
