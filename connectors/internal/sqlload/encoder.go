package sqlload

import (
	"context"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// An encoder turns a stream's records into rows. A clean row costs no allocation.
type encoder struct {
	*converter
	s      *stream
	loader Loader
	fields []field
	// ops says that rows have an opColumn and a keepColumn.
	ops  bool
	soft bool
	// rounds is [Limits.RoundsDecimals].
	rounds bool
	// maxKeyPart is the most bytes in one value of an upsert's key, or 0.
	maxKeyPart int

	// dropped has the places of the fields that have left the stream.
	dropped []int
	// timeField is the place of the field that says when a version began, or -1.
	timeField int
	// key is that of the present record, if needsKey.
	key      []byte
	needsKey bool
	// deleter encodes the deletes of a stream that goes [byApply]. It is nil for any other.
	deleter Loader

	notes    schema.Notes
	op, keep []byte
	warned   bool
}

type field struct {
	protocol.Column
	reading
	isKey bool
}

func newEncoder(s *stream) *encoder {
	e := &encoder{converter: s.w.converter, s: s, soft: s.soft(), rounds: s.w.tr.RoundsDecimals, loader: s.w.Loader(s.columns)}
	for i, c := range s.Columns {
		column := s.columns[i]
		e.fields = append(e.fields, field{Column: c, reading: readingOf(column.Type, c.Type), isKey: slices.Contains(s.key, column.Name)})
		if s.isDropped(column) {
			e.dropped = append(e.dropped, i)
		}
	}
	if s.Dedup {
		e.maxKeyPart = s.w.tr.MaxKey / len(s.key)
	}
	e.keep = make([]byte, len(s.columns))
	e.needsKey = s.Logged || s.method == byApply
	if s.method == byApply {
		e.loader, e.deleter = s.loaderFor(actionUpsert), s.loaderFor(actionDelete)
	}
	if s.Versions {
		e.timeField = s.timeField()
		e.addOps()
	}
	return e
}

// needsOps reports whether the record is more than a row to upsert.
func (e *encoder) needsOps(r *sdk.Record) bool {
	return e.s.Dedup && (r.Deleted || r.Meta != nil && (r.Meta.Truncate || len(r.Meta.Unchanged) > 0 || r.Meta.Copied))
}

func (e *encoder) addOps() {
	e.ops = true
	e.loader = e.s.w.Loader(e.s.withOps(e.s.columns))
}

// encode adds the record to b.
func (e *encoder) encode(ctx context.Context, b *batch, r *sdk.Record) error {
	op, keeps := "", false
	if (e.ops || e.s.method == byApply) && e.needsOps(r) {
		var err error
		op, keeps, err = e.operation(b, r)
		if err != nil {
			return err
		}
	}
	e.notes.Reset()
	e.key = e.key[:0]
	data := e.appendFields(e.loader.StartRow(b.data), b, r, op)
	if e.s.witnesses != nil {
		e.s.witnesses.endRecord(op, keeps)
	}
	if len(e.notes.Changes) > 0 {
		r.Flag()
		if e.s.w.options.Strict {
			return protocol.CodeValueDoesNotFit.Refusef("stream %q has a value in field %q that does not fit its column", e.s.ID, e.notes.Changes[0].Field).
				WithHint(`correct it at the source, or turn off "strict" to load the row and keep the original in %s`, MetaColumn)
		}
	}
	if e.s.Dropped != nil {
		e.s.forgetDropped(r)
	}
	var meta []byte
	if r.Meta != nil || len(e.notes.Changes) > 0 || len(r.Undeclared) > 0 {
		meta = e.annotate(ctx, r)
	}
	n := len(e.fields)
	var keep []byte
	if keeps {
		keep = e.keepMask(b, meta == nil)
	}
	if keeps && meta == nil && e.s.Versions {
		meta = notesOnUnchanged(r)
	}
	if e.s.method == byApply {
		e.endChange(b, data, op, keep, meta)
		return nil
	}
	data = e.appendText(data, n, meta)
	if e.s.Versions {
		op = e.versionOp(b, r, op)
	}
	if e.ops {
		e.op = append(e.op[:0], op...)
		data = e.appendText(data, n+1, e.op)
		data = e.appendText(data, n+2, keep)
	}
	if e.s.Versions {
		e.noteFields(r)
		data = e.appendTimes(data, n+3, r)
	}
	b.data, b.loader, b.ops = e.loader.EndRow(data), e.loader, e.ops
	b.rows++
	return nil
}

// endChange adds a row whose fields are in data to a batch that goes [byApply].
func (e *encoder) endChange(b *batch, data []byte, op string, keep, meta []byte) {
	start := len(b.data)
	b.rows++
	switch op {
	case opTruncate:
		b.changeList = changeList{}
	case opDelete:
		b.data = e.deleter.EndRow(data)
		b.changeList.add(e.key, actionDelete, start, len(b.data))
	default:
		b.data = e.loader.EndRow(e.appendText(data, len(e.fields), meta))
		b.changeList.add(e.key, action(keep), start, len(b.data))
	}
}

// appendFields adds the record's values to data, and notes in b a key that is NULL.
func (e *encoder) appendFields(data []byte, b *batch, r *sdk.Record, op string) []byte {
	for i := range e.fields {
		f := &e.fields[i]
		value := r.Field(i)
		isUsual := op == "" && r.Meta == nil && !f.isKey && !f.inUTC
		if !isUsual || !e.parser.Holds(&f.as, value) {
			value = e.converted(f, value, r.Meta, op)
		}
		if e.rounds && IsRounded(value) {
			FieldNotes{field: f.Name, key: e.s.Key}.rounding(&e.notes, value.Text)
			b.roundedKeys = b.roundedKeys || f.isKey
		}
		if f.isKey && value.Kind == row.Null && op != opTruncate {
			b.nullKeys = true
		}
		if f.isKey && e.needsKey {
			e.key = append(value.AppendCanonical(e.key), 0)
		}
		if e.s.witnesses != nil {
			e.s.witnesses.addValue(i, f.isKey, value)
		}
		switch {
		case op != opDelete || e.deleter == nil:
			data = e.loader.Append(data, i, value)
		case f.isKey:
			data = e.deleter.Append(data, i, value)
		}
	}
	return data
}

// converted returns what the field's column gets for a value, in a record with that op.
func (e *encoder) converted(f *field, value *row.Value, meta *protocol.RecordMeta, op string) *row.Value {
	e.in = *value
	if op == opTruncate && f.Name == protocol.FieldCDCDeletedAt && e.in.Kind == row.Null {
		e.in = now()
	}
	if op == opDelete && !f.isKey {
		e.out = row.Value{}
	} else {
		e.read(f, meta)
	}
	return &e.out
}

// appendText adds a value that is NULL if empty.
func (e *encoder) appendText(data []byte, column int, text []byte) []byte {
	e.out = row.Value{}
	if len(text) > 0 {
		e.out = row.Value{Kind: row.String, Text: text}
	}
	return e.loader.Append(data, column, &e.out)
}

// read sets e.out to what the field's column gets for e.in, and notes any change.
func (e *encoder) read(f *field, meta *protocol.RecordMeta) {
	if meta != nil {
		if exact, found := meta.Exact[f.Name]; found {
			e.readExact(f, exact)
			return
		}
	}
	outcome := e.convert(&f.reading)
	if f.isKey {
		outcome = e.checkKey(outcome)
	}
	if outcome != row.Fits {
		e.noteChange(f, outcome, e.in.AppendJSON(nil))
	}
}

// readExact reads a field that also has the source's own spelling, which its JSON could not express.
func (e *encoder) readExact(f *field, exact string) {
	isJSON := f.as.Kind == protocol.KindJSON && f.Type.Kind != protocol.KindArray && validJSON(exact)
	serverParses := f.as.Kind == protocol.KindArray || f.as.Kind == protocol.KindString && f.as.Native != ""
	switch {
	case isJSON && exact[0] == 'n': // JSON's null, which the parser would take for NULL
		e.out = row.Value{Kind: row.JSON, Text: []byte(exact)}
	case isJSON:
		e.in = row.Raw([]byte(exact))
		e.read(f, nil)
	case serverParses && f.as.System == f.Type.System:
		e.out = row.Text(exact)
	default:
		outcome := row.Unfit
		if e.in.Kind != row.Null {
			outcome = max(e.convert(&f.reading), row.Altered)
		}
		if f.isKey {
			outcome = e.checkKey(outcome)
		}
		e.noteChange(f, outcome, protocol.AppendString(nil, exact))
	}
}

// checkKey returns the outcome for e.out as a part of the key. Two keys must never
// become one, so an upsert's key is exact, or it is NULL and known by its note.
func (e *encoder) checkKey(outcome row.Outcome) row.Outcome {
	if !e.s.Dedup {
		return outcome
	}
	tooLong := e.maxKeyPart > 0 && len(e.out.Text) > e.maxKeyPart
	if outcome != row.Fits || tooLong {
		return row.Unfit
	}
	return row.Fits
}

// noteChange keeps the original, as JSON, of a value that its column does not hold exactly.
func (e *encoder) noteChange(f *field, outcome row.Outcome, original []byte) {
	e.notes.Change(f.Name, outcome, original)
	if outcome == row.Unfit {
		e.out = row.Value{}
	}
}

// annotate returns the row's notes as JSON, or nil if it has none.
func (e *encoder) annotate(ctx context.Context, r *sdk.Record) []byte {
	e.notes.AddRecord(r)
	if len(e.notes.Undeclared) > 0 && !e.warned {
		e.warned = true
		sdk.Notify(ctx, schema.UndeclaredWarning(e.s.ID))
	}
	return e.notes.JSON()
}
