package airbyte

import (
	"bytes"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
)

// MovesLog reports whether the source is a third party's and follows a change
// log. Such a source acknowledges the log as it reads, and with no state it moves
// its replication slot to the present, whichever streams it is asked for.
func MovesLog(source *connector.Connector, catalog *protocol.Catalog) bool {
	return source.Spec.Lighter == nil && HasChangeLog(catalog)
}

// HasChangeLog reports whether a stream of the catalog has the columns of change data capture.
func HasChangeLog(catalog *protocol.Catalog) bool {
	return slices.ContainsFunc(catalog.Streams, func(s protocol.Stream) bool {
		return bytes.Contains(s.JSONSchema, []byte(`"`+protocol.FieldCDCPrefix))
	})
}

// CannotPreview is the refusal of a read that is to change nothing, from a source that [MovesLog].
func CannotPreview(source *connector.Connector) error {
	return protocol.CodeWouldMoveSlot.Refusef("%s follows a change log, and any read may move its replication slot past changes that are not loaded yet", source).
		WithHint("nothing was read. See what a run would do with `runner plan`, or read with a config that does not use change data capture")
}
