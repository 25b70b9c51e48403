package postgres

import (
	"context"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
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
	queue  []change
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

// A layout says how the log lays out a table's rows, which may be as they were before an ALTER.
type layout struct {
	attributes []attribute
	// places has the place of each attribute, or -1.
	places []int
	// columns has one for each place. Dropped ones have places after those of the table's.
	columns []sqlread.Column
	// encoder is for values as they are logged, and lookupEncoder for those that the server has given their present types.
	encoder, lookupEncoder *sqlread.Encoder
	// formerFields has, by place, the field in which a history has the earlier values of a renamed column.
	formerFields map[int]string
	// borrowed has the places whose values are those of another column than the table has there now.
	borrowed []int
	// unknownFields are those for which the rows may have had a value, though the log cannot say which.
	unknownFields []string
	// keyed says that the log gives the key of an old row.
	keyed bool
	// old and new are reused for each change.
	old, new [][]byte
}

func (t *captured) newLayout(attributes []attribute, logged []sqlread.Column) *layout {
	l := &layout{attributes: attributes, columns: slices.Clone(t.Columns), formerFields: map[int]string{}}
	var names []string
	for _, c := range logged {
		names = append(names, c.Name)
	}
	identities := t.identify(names)
	fields := t.FieldsOf(identities)
	for i, name := range fields {
		c, place := logged[i], t.PlaceOf(name)
		c.Name = name
		switch {
		case place >= 0:
			l.columns[place] = c
		case t.IsDropped(name):
			place, l.columns = len(l.columns), append(l.columns, c)
		}
		l.places = append(l.places, place)
		if place >= 0 && identities[i].Present != name {
			l.borrowed = append(l.borrowed, place)
		}
		if former := identities[i].SentAs; t.Request.Versions && t.IsDropped(former) && !slices.Contains(fields, former) {
			l.formerFields[place] = former
		}
	}
	if t.KeepsEachChange() {
		l.unknownFields = t.unknownFields(identities, fields)
	}
	l.old, l.new = make([][]byte, len(l.columns)), make([][]byte, len(l.columns))
	l.encoder = t.NewEncoder(l.columns)
	l.lookupEncoder = t.NewEncoder(slices.Concat(t.Columns, l.columns[len(t.Columns):]))
	return l
}

// unchangedFields returns the fields that keep their values where the log has left out that of a place.
func (l *layout) unchangedFields(place int) []string {
	if former, isRenamed := l.formerFields[place]; isRenamed {
		return []string{l.columns[place].Name, former}
	}
	return []string{l.columns[place].Name}
}

// spread puts the tuple's values in their places in row.
func (l *layout) spread(row [][]byte, from *tuple) error {
	if len(from.values) != len(l.places) {
		return errDamaged
	}
	clear(row)
	for i, place := range l.places {
		if place >= 0 {
			row[place] = from.values[i]
		}
	}
	return nil
}
