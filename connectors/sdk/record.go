package sdk

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A Record is one row on its way into a destination.
type Record struct {
	Stream *Target
	// Data is the raw JSON object, and Values holds the raw JSON of each of Stream.Columns, or nil
	// if that is null or absent. A record that came in a frame, under [protocol.FeatureRows], has neither.
	Data   []byte
	Values [][]byte
	// Undeclared holds the fields that are not null and not among Stream.Columns.
	Undeclared []protocol.Field
	// Meta is nil for most records.
	Meta *protocol.RecordMeta
	// Deleted says that the record reports a deleted row.
	Deleted bool

	// fields are those of Data.
	fields []protocol.Field
	// typed holds the row of a frame, and layout says where the stream's columns are in it.
	typed  []row.Value
	layout *frameLayout
	// field holds the result of [Record.Field], where that is not in typed.
	field row.Value
	// parsers has one for each column that [Record.Value] was asked for.
	parsers []row.Parser
	flagged bool
}

// Field returns the value of Stream.Columns[i] as it came, which may be as [row.JSON].
// A destination that has types of its own gives it to a [row.Parser]. It is valid until the next call.
func (r *Record) Field(i int) *row.Value {
	switch {
	case r.layout == nil:
		r.field = row.Raw(r.Values[i])
	case r.layout.places[i] == absent:
		r.field = row.Value{}
	default:
		return &r.typed[r.layout.places[i]]
	}
	return &r.field
}

// Has reports whether the record has the field of Stream.Columns[i] at all, even as null.
func (r *Record) Has(i int) bool {
	if r.layout != nil {
		return r.layout.places[i] != absent
	}
	isWanted := func(f protocol.Field) bool { return string(f.Name) == r.Stream.Columns[i].Name }
	return r.Values[i] != nil || slices.ContainsFunc(r.fields, isWanted)
}

// Value returns the value of Stream.Columns[i] with the type that its column declares;
// see [row.ColumnType]. If it does not fit, call [Record.Flag] and keep [Record.Field] beside the row.
func (r *Record) Value(i int) (row.Value, row.Outcome) {
	for len(r.parsers) <= i {
		r.parsers = append(r.parsers, row.Parser{Limits: row.Unlimited})
	}
	var value row.Value
	field, column := r.Field(i), row.ColumnType(r.Stream.Columns[i].Type)
	outcome := r.parsers[i].Convert(&column, field, &value)
	if outcome == row.Unfit {
		return row.Value{}, outcome
	}
	return value, outcome
}

// AppendData appends the record's JSON object, on one line. It is the same under both codecs.
func (r *Record) AppendData(b []byte) []byte {
	if r.layout == nil {
		return append(b, r.Data...)
	}
	if r.layout.objects == nil {
		r.layout.objects = row.NewObjectEncoder(r.layout.columns)
	}
	start := len(b)
	b = r.layout.objects.Append(b, r.typed)
	joinLines(b[start:])
	return b
}

// AppendField appends the JSON of Stream.Columns[i], as it stands in [Record.AppendData].
func (r *Record) AppendField(b []byte, i int) []byte {
	return appendOnOneLine(b, r.Field(i))
}

func appendOnOneLine(b []byte, v *row.Value) []byte {
	start := len(b)
	b = v.AppendJSON(b)
	if v.Kind == row.JSON {
		joinLines(b[start:])
	}
	return b
}

// joinLines turns the line feeds in JSON, where they can only be white space, into spaces.
func joinLines(text []byte) {
	for i := bytes.IndexByte(text, '\n'); i >= 0; i = bytes.IndexByte(text, '\n') {
		text[i] = ' '
		text = text[i:]
	}
}

// Flag counts the record as one that holds a value which the destination had to
// change. The destination must keep the original beside the row.
func (r *Record) Flag() { r.flagged = true }

// fillFromLine points r at the scanned record.
func (r *Record) fillFromLine(t *Target, s *protocol.Scanner) error {
	values := slices.Grow(r.Values[:0], len(t.Columns))[:len(t.Columns)]
	clear(values)
	*r = Record{Stream: t, Data: s.Data, Values: values, Undeclared: r.Undeclared[:0], fields: s.Fields, parsers: r.parsers}
	next := 0 // fields usually come in the schema's order
	for _, f := range s.Fields {
		i, declared := next, true
		if i >= len(t.Columns) || t.Columns[i].Name != string(f.Name) {
			i, declared = t.position(f.Name)
		}
		value := f.Value
		if value[0] == 'n' {
			value = nil
		}
		if declared {
			values[i], next = value, i+1
		} else if value != nil {
			r.Undeclared = append(r.Undeclared, f)
		}
		if string(f.Name) == protocol.FieldCDCDeletedAt {
			r.Deleted = value != nil
		}
	}
	if s.Meta == nil {
		return nil
	}
	r.Meta = &protocol.RecordMeta{}
	err := json.Unmarshal(s.Meta, r.Meta)
	r.flagged = len(r.Meta.Changes) > 0
	r.Deleted = r.Deleted || r.Meta.Remove
	return err
}

// absent is the place of a column that a frame lacks.
const absent = -1

// A frameLayout says where a stream's columns are in the rows of one frame.
type frameLayout struct {
	columns []string
	// places has the place of each of the stream's columns.
	places     []int
	undeclared []int
	deletedAt  int
	// objects is made when a row is first wanted as JSON.
	objects *row.ObjectEncoder
}

func newFrameLayout(t *Target, columns []string) *frameLayout {
	l := &frameLayout{columns: columns, places: slices.Repeat([]int{absent}, len(t.Columns)), deletedAt: absent}
	for place, name := range columns {
		if i, declared := t.position([]byte(name)); declared {
			l.places[i] = place
		} else {
			l.undeclared = append(l.undeclared, place)
		}
		if name == protocol.FieldCDCDeletedAt {
			l.deletedAt = place
		}
	}
	return l
}

// fillFromRow points r at a row of a frame.
func (r *Record) fillFromRow(t *Target, layout *frameLayout, values []row.Value) {
	if r.layout != layout {
		*r = Record{Stream: t, layout: layout, parsers: r.parsers}
	}
	r.typed, r.Undeclared, r.flagged = values, r.Undeclared[:0], false
	r.Deleted = layout.deletedAt != absent && values[layout.deletedAt].Kind != row.Null
	for _, place := range layout.undeclared {
		if value := &values[place]; value.Kind != row.Null {
			r.Undeclared = append(r.Undeclared, protocol.Field{Name: []byte(layout.columns[place]), Value: appendOnOneLine(nil, value)})
		}
	}
}
