package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"slices"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/parquettype"
	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// An upserted row has one more value than its plan has columns: its op. That is NULL for a whole row, and otherwise starts with one of these.
const (
	opDelete = 'd'
	// opPartial is followed by the numbers of the fields that keep their stored values, as varints.
	opPartial = 'p'
)

// An encoder turns a stream's records into rows of a plan. A clean row costs no allocation.
type encoder struct {
	stream *stream
	plan   *plan
	// parsers has one for each column, since a value's text lasts only until its parser's next call.
	parsers []row.Parser
	isKey   []bool
	values  []row.Value
	notes   schema.Notes
	op      []byte
	warned  bool
}

func newEncoder(s *stream, p *plan) *encoder {
	e := &encoder{stream: s, plan: p, parsers: slices.Repeat([]row.Parser{{Limits: parquettype.Limits}}, len(p.Columns))}
	e.values = make([]row.Value, len(p.Columns)+1)
	for _, c := range s.Columns {
		e.isKey = append(e.isKey, s.Dedup && slices.Contains(s.Key, c.Name))
	}
	return e
}

// encode returns the record's row, with its op. It is valid until the next call.
func (e *encoder) encode(ctx context.Context, r *sdk.Record) ([]row.Value, error) {
	s := e.stream
	removes := s.Dedup && r.Deleted && (!s.cfg.marksDeletes() || r.Meta != nil && r.Meta.Remove)
	clear(e.values)
	e.notes.Reset()
	for i, place := range e.plan.fields {
		value, t := r.Field(i), &e.plan.Columns[place].Type
		switch {
		case removes && !e.isKey[i]:
		case r.Meta == nil && value.Kind != row.JSON && e.parsers[place].Holds(t, value):
			e.values[place] = *value
		default:
			e.convert(i, value, r.Meta)
		}
	}
	if len(e.notes.Changes) > 0 {
		r.Flag()
		if s.cfg.Strict {
			return nil, protocol.CodeValueDoesNotFit.Refusef("stream %q has a value in field %q that does not fit its column", s.ID, e.notes.Changes[0].Field).
				WithHint(`correct it at the source, or turn off "strict" to load the row and keep the original in %s`, schema.MetaColumn)
		}
	}
	if r.Meta != nil || len(e.notes.Changes) > 0 || len(r.Undeclared) > 0 {
		e.annotate(ctx, r)
	}
	switch {
	case removes:
		e.setOp(append(e.op[:0], opDelete))
	case s.Dedup && (r.Deleted || r.Meta != nil && len(r.Meta.Unchanged) > 0):
		return e.values, e.makePartial(r)
	}
	return e.values, nil
}

func (e *encoder) setOp(op []byte) {
	e.op = op
	e.values[len(e.plan.Columns)] = row.Value{Kind: row.Binary, Text: op}
}

// makePartial is for a record that leaves values out. A delete often has only the key, and a soft one is meant to keep the rest.
func (e *encoder) makePartial(r *sdk.Record) error {
	op := append(e.op[:0], opPartial)
	for i, c := range e.stream.Columns {
		isLeftOut := r.Deleted && r.Field(i).Kind == row.Null && c.Name != protocol.FieldCDCDeletedAt
		isUnchanged := r.Meta != nil && slices.Contains(r.Meta.Unchanged, c.Name)
		if !e.isKey[i] && (isLeftOut || isUnchanged) {
			op = binary.AppendUvarint(op, uint64(i))
		}
	}
	e.setOp(op)
	if !r.Deleted {
		return nil
	}
	return e.plan.markDeleted(e.values, deletionTime(r))
}

// deletionTime returns the JSON of the time that a record gives for its delete, or else of the present one.
func deletionTime(r *sdk.Record) []byte {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(r.AppendData(nil), &fields) // it is an object
	if given := fields[protocol.FieldCDCDeletedAt]; !protocol.IsNull(given) {
		return given
	}
	return presentTime()
}

func presentTime() []byte {
	now := row.Instant(time.Now().Truncate(time.Microsecond))
	return now.AppendJSON(nil)
}

// markDeleted gives a row that is not yet marked as deleted that time, which is JSON.
func (p *plan) markDeleted(values []row.Value, at []byte) error {
	if p.deletedAt < 0 {
		return protocol.Configf("the stream has deletes, but no field %s to mark them in", protocol.FieldCDCDeletedAt).
			WithHint(`select that field; with "deletes" set to "hard", a deleted row is removed for good`)
	}
	out := &values[p.deletedAt]
	if out.Kind != row.Null {
		return nil
	}
	parser := row.Parser{Limits: parquettype.Limits}
	t := &p.Columns[p.deletedAt].Type
	if parser.Parse(t, at, out) == row.Unfit && parser.Parse(t, presentTime(), out) == row.Unfit {
		return protocol.Configf("column %q cannot hold the time of a delete", p.Columns[p.deletedAt].Name).WithHint("make it a timestamp")
	}
	if out.Kind == row.JSON {
		out.Kind = row.String
	}
	return nil
}

// convert sets the value of a field's column, and notes any change.
func (e *encoder) convert(field int, in *row.Value, meta *protocol.RecordMeta) {
	declared, place := &e.stream.Columns[field], e.plan.fields[field]
	t, out, parser := &e.plan.Columns[place].Type, &e.values[place], &e.parsers[place]
	var exact string
	var isInexact bool
	if meta != nil {
		exact, isInexact = meta.Exact[declared.Name]
	}
	if isInexact && t.Kind == protocol.KindJSON && declared.Type.Kind != protocol.KindArray && json.Valid([]byte(exact)) {
		*out = row.Text(exact)
		return
	}
	outcome := parser.Convert(t, in, out)
	if outcome == row.Unfit && t.Kind == protocol.KindDecimal && declared.Type.Precision == 0 {
		outcome = cutFraction(parser, t, in, out)
	}
	switch {
	case !parquettype.IsStorable(out), isInexact && in.Kind == row.Null:
		outcome = row.Unfit
	case isInexact:
		outcome = max(outcome, row.Altered)
	}
	if outcome != row.Fits && e.isKey[field] { // two keys must never become one, so it is NULL and known by its note
		outcome = row.Unfit
	}
	if out.Kind == row.JSON {
		out.Kind = row.String
	}
	if outcome == row.Fits {
		return
	}
	original := in.AppendJSON(nil)
	if isInexact {
		original = protocol.AppendString(nil, exact)
	}
	e.notes.Change(declared.Name, outcome, original)
	if outcome == row.Unfit {
		*out = row.Value{}
	}
}

// cutFraction drops the digits of a number that lie beyond its column's scale, which was only a guess.
func cutFraction(parser *row.Parser, t *protocol.Type, in, out *row.Value) row.Outcome {
	if parser.Convert(&protocol.Type{Kind: protocol.KindDecimal}, in, out) != row.Fits {
		return row.Unfit
	}
	point := bytes.IndexByte(out.Text, '.')
	if t.Scale == 0 || point < 0 || point > t.Precision-t.Scale || len(out.Text) <= point+1+t.Scale {
		return row.Unfit
	}
	out.Text = out.Text[:point+1+t.Scale]
	return row.Altered
}

func (e *encoder) annotate(ctx context.Context, r *sdk.Record) {
	e.notes.AddRecord(r)
	if len(e.notes.Undeclared) > 0 && !e.warned {
		e.warned = true
		sdk.Notify(ctx, schema.UndeclaredWarning(e.stream.ID))
	}
	e.values[e.plan.notes] = notesValue(&e.notes)
}

func notesValue(n *schema.Notes) row.Value {
	text := n.JSON()
	if text == nil {
		return row.Value{}
	}
	return row.Value{Kind: row.String, Text: text}
}
