package postgres

import (
	"context"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A captured is a table in a [capture]. A place is an index into its Columns.
type captured struct {
	*relation
	*cdc.Stream
	state tableState
	// savedAt is its position in the last checkpoint; 0 unless the log reaches back to there.
	savedAt position

	definitions map[string]definition
	// evaluates says that the server has to work out a filter or a generated column for each change.
	evaluates bool
	// keepsDropped is the config's keep_dropped_partitions.
	keepsDropped bool
	// sweeps says that the table has no state, though the destination may have rows of it,
	// as after a copy that was cut short. Its deletes are sent, since a copy removes nothing.
	sweeps bool

	layout *layout
	// loggedPartitions are those of which the session has had a change.
	loggedPartitions []uint32
	queue            []change
	// wasOutside says that the old row of the current update did not meet the filter.
	wasOutside bool
}

func (c *capture) newCaptured(stream sdk.GlobalStream) *captured {
	t := &captured{relation: c.offered[stream.ID], keepsDropped: c.config.KeepDroppedPartitions}
	t.Stream = cdc.NewStream(stream, &t.state, &t.state.Progress)
	return t
}

// prepare checks the request against the table, and picks the columns to send.
func (t *captured) prepare(ctx context.Context, s *source) error {
	root := t.family[0]
	if !root.readable { // the log would give its rows all the same
		return protocol.Configf("permission denied for table %s", root.name).WithHint("run GRANT SELECT ON %s to the user", root.name)
	}
	if err := t.Prepare(ctx, s, &t.Table, s.config.Options); err != nil {
		return err
	}
	for _, name := range t.KeyOf(&t.Table) {
		if t.Column(name) == nil || !slices.Contains(t.Key, name) && (!root.full || root.partitioned()) {
			return protocol.Configf("%s cannot have %q in its key, since the log does not give that column of a deleted row", t.ID, name).
				WithHint("leave the key out for this stream, or run ALTER TABLE %s REPLICA IDENTITY FULL;", root.name)
		}
	}
	t.WatchKey(t.Key)
	return nil
}
