package postgres

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// fieldLSN orders the records of a row. It is the position of its commit in the
// log, raised where that is needed for it to be above all that were sent before.
const fieldLSN = protocol.FieldCDCPrefix + "lsn"

// cdcColumns are the columns that follow a table's own.
var cdcColumns = []sqlread.Column{
	{Column: protocol.Column{Name: fieldLSN, Type: protocol.Type{Kind: protocol.KindInteger, Bits: 64}}, Encode: sqlread.AppendBare},
	{Column: protocol.Column{Name: protocol.FieldCDCUpdatedAt, Type: protocol.Type{Kind: protocol.KindTimestampTZ}}, Encode: sqlread.AppendPlain},
	{Column: protocol.Column{Name: protocol.FieldCDCDeletedAt, Type: protocol.Type{Kind: protocol.KindTimestampTZ}}, Encode: sqlread.AppendPlain},
}

// A stamp has the values of a record's [cdcColumns].
type stamp struct {
	serial position
	time   []byte
}

func appendTime(dst []byte, t time.Time) []byte {
	return t.UTC().AppendFormat(dst, "2006-01-02T15:04:05.999999Z")
}

func (c *capture) nextSerial(at position) position {
	c.state.Serial = max(c.state.Serial+1, at)
	return c.state.Serial
}

// A captured is a table in a [capture]. A place is an index into its Columns.
type captured struct {
	*relation
	request *sdk.Request
	out     *sdk.Emitter
	reader  *sqlread.Read
	state   tableState
	// resumedAt is the position that it started the run with; 0 unless the log reaches back to there.
	resumedAt position

	// selected has the places of the columns to send, and key of those that tell rows apart.
	selected, key []int
	definitions   map[string]definition
	// evaluates says that the server has to work out a filter or a generated column for each change.
	evaluates bool
	// merges says that the destination can keep an unchanged value, and empty a table.
	merges bool
	// sendsOnce says that the destination passes changes on, and holds no rows that could be out of date.
	sendsOnce bool
	// keepsDropped is the config's keep_dropped_partitions.
	keepsDropped bool
	// sweeps says that the table has no state, though the destination may have rows of it,
	// as after a copy that was cut short. Its deletes are sent, since a copy removes nothing.
	sweeps bool

	encoder *sqlread.Encoder
	layout  *layout
	queue   []change
	// wasOutside says that the old row of the current update did not meet the filter.
	wasOutside bool

	picked, extended [][]byte
	digits           []byte
}

func (c *capture) newCaptured(stream sdk.GlobalStream) *captured {
	return &captured{
		relation: c.offered[stream.ID], request: stream.Request, out: stream.Out,
		merges:       slices.Contains(c.options.DestinationFeatures, protocol.FeatureUnchanged),
		sendsOnce:    slices.Contains(c.options.DestinationFeatures, protocol.FeatureSendsOnce),
		keepsDropped: c.config.KeepDroppedPartitions,
	}
}

// prepare checks the request against the table, and picks the columns to send.
func (t *captured) prepare(ctx context.Context, s *source) (err error) {
	req, root := t.request, t.family[0]
	if !root.readable { // the log would give its rows all the same
		return protocol.Configf("permission denied for table %s", root.name).WithHint("run GRANT SELECT ON %s to the user", root.name)
	}
	whole := *req
	whole.Incremental = false
	if t.reader, err = sqlread.NewRead(ctx, s, &t.Table, s.config.Options, &whole, t.out); err != nil {
		return err
	}
	t.reader.Announce()
	key := t.Key
	if req.Dedup {
		key = req.Key
	}
	for _, name := range key {
		if t.Column(name) == nil || !slices.Contains(t.Key, name) && (!root.full || root.partitioned()) {
			return protocol.Configf("%s cannot have %q in its key, since the log does not give that column of a deleted row", t.ID, name).
				WithHint("leave the key out for this stream, or run ALTER TABLE %s REPLICA IDENTITY FULL;", root.name)
		}
	}
	for i, column := range t.Columns {
		if slices.Contains(key, column.Name) {
			t.key = append(t.key, i)
		}
		if len(req.Columns) == 0 || slices.ContainsFunc(req.Columns, func(c protocol.Column) bool { return c.Name == column.Name }) {
			t.selected = append(t.selected, i)
		}
	}
	t.encoder = t.newEncoder(t.Columns)
	t.reader.AddFields(cdcColumns...)
	return nil
}

// follows reports whether the table has a position in the log.
func (t *captured) follows() bool { return t.state.Version != 0 }

func (t *captured) isSelected(place int) bool {
	_, found := slices.BinarySearch(t.selected, place)
	return found
}

// newEncoder takes a column for each place.
func (t *captured) newEncoder(columns []sqlread.Column) *sqlread.Encoder {
	var selected []sqlread.Column
	for _, i := range t.selected {
		selected = append(selected, columns[i])
	}
	return sqlread.NewEncoder(append(selected, cdcColumns...))
}

// pick returns the selected values of a row that has one for each place.
func (t *captured) pick(row [][]byte) [][]byte {
	t.picked = t.picked[:0]
	for _, i := range t.selected {
		t.picked = append(t.picked, row[i])
	}
	return t.picked
}

// encode returns the record for the selected values of a row.
func (t *captured) encode(e *sqlread.Encoder, values [][]byte, s stamp, deleted bool) ([]byte, *protocol.RecordMeta) {
	return e.Encode(t.withStamp(values, s, deleted))
}

// withStamp returns the selected values of a row, followed by those of its stamp.
func (t *captured) withStamp(values [][]byte, s stamp, deleted bool) [][]byte {
	t.digits = strconv.AppendUint(t.digits[:0], uint64(s.serial), 10)
	t.extended = append(append(t.extended[:0], values...), t.digits, s.time, nil)
	if deleted {
		t.extended[len(t.extended)-1] = s.time
	}
	return t.extended
}

// truncate says that all rows so far are gone.
func (t *captured) truncate(ctx context.Context, s stamp) error {
	data, _ := t.encode(t.encoder, make([][]byte, len(t.selected)), s, true)
	switch {
	case t.merges:
		return t.out.RawWithMeta(data, &protocol.RecordMeta{Truncate: true})
	case t.request.Dedup:
		return t.missing("it was truncated, and the destination cannot be told to remove all its rows")
	}
	sdk.Warnf(ctx, "stream %s: the table was truncated, which is appended as a delete that has no key", t.ID)
	return t.out.Raw(data)
}

// A layout says how the log lays out a table's rows, which may be as they were before an ALTER.
type layout struct {
	attributes []attribute
	// places has the place of each attribute, or -1.
	places  []int
	encoder *sqlread.Encoder
	// keyed says that the log gives the key of an old row.
	keyed bool
	// old and new are reused for each change.
	old, new [][]byte
}

func (t *captured) newLayout(attributes []attribute, logged []sqlread.Column) *layout {
	l := &layout{attributes: attributes, old: make([][]byte, len(t.Columns)), new: make([][]byte, len(t.Columns))}
	columns := slices.Clone(t.Columns)
	for _, c := range logged {
		place := slices.IndexFunc(columns, func(now sqlread.Column) bool { return now.Name == c.Name })
		l.places = append(l.places, place)
		if place >= 0 {
			columns[place] = c
		}
	}
	l.encoder = t.newEncoder(columns)
	return l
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
