package sqlload

import (
	"context"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// An encoder turns a stream's records into rows. A clean row costs no allocation.
type encoder struct {
	s      *stream
	loader Loader
	fields []field
	// ops says that rows have an opColumn and a keepColumn.
	ops  bool
	soft bool
	// maxKeyPart is the most bytes in one value of an upsert's key, or 0.
	maxKeyPart int

	parser   parser
	value    Value
	notes    notes
	op, keep []byte
	warned   bool
}

type field struct {
	protocol.Column
	// as is the type that values are read as.
	as    protocol.Type
	isKey bool
}

func newEncoder(s *stream) *encoder {
	e := &encoder{s: s, soft: s.soft(), parser: parser{Limits: s.w.tr.Limits}}
	for i, c := range s.Columns {
		e.fields = append(e.fields, field{Column: c, as: readAs(s.columns[i].Type, c.Type), isKey: slices.Contains(s.key, s.columns[i].Name)})
	}
	if s.Dedup {
		e.maxKeyPart = e.parser.MaxKey / len(s.key)
	}
	e.loader = s.w.Loader(s.columns)
	return e
}

// readAs returns the column's type, with what the field's type adds where a
// database keeps two kinds in one type.
func readAs(column, field protocol.Type) protocol.Type {
	switch {
	case column == anyText && (field.Kind == protocol.KindJSON || field.Kind == protocol.KindObject || field.Kind == protocol.KindArray):
		return protocol.Type{Kind: protocol.KindJSON, Native: "text"}
	case column.Kind == protocol.KindTimestamp && field.Kind == protocol.KindTimestampTZ:
		column.Kind = field.Kind
	}
	return column
}

// needsOps reports whether the record is more than a row to upsert.
func (e *encoder) needsOps(r *sdk.Record) bool {
	return e.s.Dedup && (r.Deleted || r.Meta != nil && (r.Meta.Truncate || len(r.Meta.Unchanged) > 0))
}

func (e *encoder) addOps() {
	e.ops, e.loader = true, e.s.w.Loader(e.s.withOps(e.s.columns))
	e.keep = make([]byte, len(e.s.columns))
}

// encode adds the record to b.
func (e *encoder) encode(ctx context.Context, b *batch, r *sdk.Record) error {
	op, keeps := "", false
	if e.ops && e.needsOps(r) {
		var err error
		if op, keeps, err = e.operation(b, r); err != nil {
			return err
		}
	}
	e.notes.reset()
	data := e.loader.StartRow(slices.Grow(b.data, len(r.Data)+len(r.Data)/16))
	for i := range e.fields {
		f, raw := &e.fields[i], r.Values[i]
		var v *Value
		if raw != nil || r.Meta != nil && r.Meta.Exact != nil {
			if op == opDelete && !f.isKey {
				data = e.loader.Append(data, i, nil)
				continue
			}
			v = e.read(f, raw, r.Meta)
		}
		if v == nil && f.isKey && op != opTruncate {
			b.nullKeys = true
		}
		data = e.loader.Append(data, i, v)
	}
	if len(e.notes.Changes) > 0 {
		if r.Flag(); e.s.w.options.Strict {
			return protocol.Configf("stream %q has a value in field %q that does not fit its column", e.s.ID, e.notes.Changes[0].Field).
				WithHint(`correct it at the source, or turn off "strict" to load the row and keep the original in %s`, MetaColumn)
		}
	}
	var meta []byte
	if r.Meta != nil || len(e.notes.Changes) > 0 || len(r.Undeclared) > 0 {
		meta = e.annotate(ctx, r)
	}
	n := len(e.fields)
	data = e.appendText(data, n, meta)
	if e.ops {
		var keep []byte
		if keeps {
			keep = e.keepMask(b, meta == nil)
		}
		e.op = append(e.op[:0], op...)
		data = e.appendText(e.appendText(data, n+1, e.op), n+2, keep)
	}
	b.data, b.loader, b.ops = e.loader.EndRow(data), e.loader, e.ops
	b.rows++
	e.parser.shrink()
	e.value.Text = nil
	return nil
}

// appendText adds a value that is NULL if empty.
func (e *encoder) appendText(data []byte, column int, text []byte) []byte {
	if len(text) == 0 {
		return e.loader.Append(data, column, nil)
	}
	e.value = Value{Text: text}
	return e.loader.Append(data, column, &e.value)
}

// operation returns the record's op, and whether it keeps any stored value, which e.keep then shows.
func (e *encoder) operation(b *batch, r *sdk.Record) (op string, keeps bool, err error) {
	truncate := r.Meta != nil && r.Meta.Truncate
	if e.soft && (truncate || r.Deleted) && e.s.deletedAt() < 0 {
		return "", false, protocol.Configf("stream %q has deletes, but no field %s to mark them in", e.s.ID, protocol.FieldCDCDeletedAt).
			WithHint(`select that field; with "deletes" set to "hard", a deleted row is removed for good`)
	}
	switch {
	case truncate:
		b.truncates = true
		if i := e.s.deletedAt(); i >= 0 && r.Values[i] == nil {
			r.Values[i] = nowJSON()
		}
		return opTruncate, false, nil
	case r.Deleted && !e.soft:
		b.deletes = true
		return opDelete, false, nil
	}
	for i := range e.fields {
		f := &e.fields[i]
		// A delete often has only the key, and a soft one is meant to keep the rest.
		if e.keep[i] = '0'; !f.isKey && (r.Deleted && r.Values[i] == nil || r.Meta != nil && slices.Contains(r.Meta.Unchanged, f.Name)) {
			e.keep[i], keeps = '1', true
		}
	}
	return "", keeps, nil
}

// keepMask completes e.keep. The stored notes stay if the row has none, since
// they may hold the original of a value that stays.
func (e *encoder) keepMask(b *batch, keepNotes bool) []byte {
	if e.keep[len(e.fields)] = '0'; keepNotes {
		e.keep[len(e.fields)] = '1'
	}
	if b.keeps == nil {
		b.keeps = make([]bool, len(e.keep))
	}
	for i, c := range e.keep {
		b.keeps[i] = b.keeps[i] || c == '1'
	}
	return e.keep
}

// read returns the field's value, or nil for NULL, and notes any change.
func (e *encoder) read(f *field, raw []byte, meta *protocol.RecordMeta) *Value {
	v := &e.value
	var exact string
	var hasExact bool
	if meta != nil {
		exact, hasExact = meta.Exact[f.Name]
	}
	switch {
	case hasExact && f.as.Kind == protocol.KindJSON && f.Type.Kind != protocol.KindArray && validJSON(exact):
		raw, hasExact = []byte(exact), false
	case hasExact && (f.as.Kind == protocol.KindArray || f.as.Kind == protocol.KindString && f.as.Native != "") && f.as.System == f.Type.System:
		*v = Value{Text: []byte(exact)}
		return v
	}
	outcome := unfit
	if raw != nil {
		outcome = e.parser.parse(&f.as, raw, v)
	} else if !hasExact {
		return nil
	}
	if outcome == fits && hasExact {
		outcome = altered
	}
	// Two keys must never become one, so a key is exact or it is NULL and known by its note.
	if f.isKey && e.s.Dedup && (outcome == altered || e.maxKeyPart > 0 && len(v.Text) > e.maxKeyPart) {
		outcome = unfit
	}
	if outcome == fits {
		if f.isKey && e.s.Dedup && e.parser.TextDecimals && f.as.Kind == protocol.KindDecimal {
			v.Text = shortestDecimal(v.Text)
		}
		return v
	}
	original := raw
	if hasExact {
		original = protocol.AppendString(nil, exact)
	}
	if e.notes.change(f.Name, outcome, original); outcome == unfit {
		return nil
	}
	return v
}

// annotate returns the row's notes as JSON, or nil if it has none.
func (e *encoder) annotate(ctx context.Context, r *sdk.Record) []byte {
	n := &e.notes
	if r.Meta != nil {
		for _, c := range r.Meta.Changes {
			n.add(c, protocol.AppendString(nil, c.Original))
		}
		n.Truncate = r.Meta.Truncate
		if !e.s.Dedup {
			for _, name := range r.Meta.Unchanged {
				n.Unchanged = append(n.Unchanged, storable(name))
			}
		}
	}
	if e.s.Dedup {
		var originals []string
		for _, name := range e.s.Key {
			if i := slices.IndexFunc(n.Changes, func(c change) bool { return c.Field == storable(name) }); i >= 0 {
				originals = append(originals, name, n.Changes[i].Original)
			}
		}
		if originals != nil {
			n.Key = digest(originals...)[:32]
		}
	}
	for _, f := range r.Undeclared {
		if n.undeclared(string(f.Name), f.Value) {
			r.Flag()
		}
	}
	if len(r.Undeclared) > 0 && !e.warned {
		e.warned = true
		e.s.notify(ctx, protocol.NoticeWarning, `records have fields that the stream's schema does not declare; they are kept under "undeclared" in %s`, MetaColumn)
	}
	return n.json()
}
