package sqlread

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A DecodeFunc sets out to a value that is not NULL, which may point into v or into
// what it appends to buf. If it returns false, the value is sent as its JSON.
type DecodeFunc func(buf, v []byte, out *row.Value) (grown []byte, ok bool)

// A BinaryForm is a way to read a column that costs both ends less than its text.
type BinaryForm struct {
	// Type is the server's id of the type that Decode reads.
	Type uint32
	// Decode takes every value of that type.
	Decode func(buf, v []byte, out *row.Value) (grown []byte)
}

// A BinaryScanner is a [DB] whose columns may have a [BinaryForm].
type BinaryScanner interface {
	// ScanBinary is [DB.Scan] with a form for each column of the result, where nil stands for text.
	ScanBinary(ctx context.Context, sql string, forms []*BinaryForm, f func(row [][]byte) error) error
}

// DecodeString decodes what [AppendString] encodes.
func DecodeString(buf, v []byte, out *row.Value) ([]byte, bool) {
	*out = row.Value{Kind: row.String, Text: v}
	return buf, utf8.Valid(v)
}

// DecodeBytes decodes what [AppendBinary] encodes.
func DecodeBytes(buf, v []byte, out *row.Value) ([]byte, bool) {
	*out = row.Value{Kind: row.Binary, Text: v}
	return buf, true
}

// DecodeInteger decodes an integer's digits.
func DecodeInteger(buf, v []byte, out *row.Value) ([]byte, bool) {
	n, err := strconv.ParseInt(string(v), 10, 64)
	*out = row.Int(n)
	return buf, err == nil
}

// MomentDecoder decodes a date or a timestamp, as a value of that kind.
func MomentDecoder(kind row.Kind) DecodeFunc {
	return func(buf, v []byte, out *row.Value) ([]byte, bool) {
		m, ok := row.ParseMoment(v)
		*out = row.Value{Kind: kind, Int: m.Unix(), Nanos: m.Nanos}
		return buf, ok
	}
}

// A decoder turns rows into typed values. It allocates only for a value that is not [Exact].
type decoder struct {
	// columns have a Binary only if the scan in hand reads that form.
	columns []Column
	values  []row.Value
	buf     []byte
}

// decode returns the values that [Encoder.Encode] would write, valid until the next call, and the same remarks.
func (d *decoder) decode(fields [][]byte) (values []row.Value, meta *protocol.RecordMeta) {
	buf := d.buf[:0]
	for i := range d.columns {
		c, field, value := &d.columns[i], fields[i], &d.values[i]
		decoded := true
		switch {
		case field == nil:
			*value = row.Value{}
		case c.Binary != nil:
			buf = c.Binary.Decode(buf, field, value)
		case c.Decode != nil:
			buf, decoded = c.Decode(buf, field, value)
		default:
			decoded = false
		}
		if !decoded {
			start := len(buf)
			buf, meta = c.appendJSON(buf, field, meta, true)
			*value = row.Raw(buf[start:])
		}
	}
	d.buf = buf
	return d.values, meta
}

// readsBinary reports whether the read may ask the server for binary forms.
func (r *Read) readsBinary() bool {
	return r.rows != nil && slices.ContainsFunc(r.columns, func(c Column) bool { return c.Binary != nil })
}

// scan calls f with each row of a statement that starts with [Read.list]. extra has the forms of any columns after those.
func (r *Read) scan(ctx context.Context, sql string, extra []*BinaryForm, f func(row [][]byte) error) error {
	if r.rows == nil {
		return r.db.Scan(ctx, sql, f)
	}
	scanner, hasBinary := r.db.(BinaryScanner)
	forms := append(make([]*BinaryForm, len(r.columns)), extra...)
	columns := slices.Clone(r.encoder.columns)
	for i := range r.selected {
		c := &columns[i]
		hashed := slices.Contains(r.Request.Protection.Hashed, c.Name)
		if hashed { // the hash is of the JSON, down to how that spells a number
			c.Decode = nil
		}
		if hashed || !hasBinary || r.inState[c.Name] {
			c.Binary = nil
		}
		forms[i] = c.Binary
	}
	r.decoder = &decoder{columns: columns, values: make([]row.Value, len(columns))}
	if cmp.Or(forms...) == nil {
		return r.db.Scan(ctx, sql, f)
	}
	return scanner.ScanBinary(ctx, sql, forms, f)
}

// Emit sends a row of a [Pass] as a record.
func (r *Read) Emit(fields [][]byte) error {
	if r.Out == nil {
		return nil
	}
	r.emitted++
	if r.removing {
		return r.emitRemoval(fields)
	}
	if r.rows == nil {
		return r.Out.RawWithMeta(r.encoder.Encode(fields))
	}
	values, meta := r.decoder.decode(fields)
	if meta != nil {
		return r.rows.RowWithMeta(values, meta)
	}
	return r.rows.Row(values...)
}

// AddFields has each record end with fields that are not the table's. [Read.Emit]
// then takes the values of the selected columns, followed by theirs.
func (r *Read) AddFields(added ...Column) {
	fields := slices.Concat(r.columns[:r.selected], added)
	r.encoder = NewEncoder(fields)
	if r.Out == nil || !r.Out.Typed() {
		return
	}
	var names []string
	for _, c := range fields {
		names = append(names, c.Name)
	}
	r.rows = r.Out.Rows(names...)
}

// EmitCopied is [Read.Emit] for a record that is [protocol.RecordMeta.Copied].
func (r *Read) EmitCopied(fields [][]byte) error {
	r.emitted++
	if r.rows == nil {
		data, meta := r.encoder.Encode(fields)
		return r.Out.RawWithMeta(data, asCopied(meta))
	}
	values, meta := r.decoder.decode(fields)
	return r.rows.RowWithMeta(values, asCopied(meta))
}

func asCopied(meta *protocol.RecordMeta) *protocol.RecordMeta {
	if meta == nil {
		meta = &protocol.RecordMeta{}
	}
	meta.Copied = true
	return meta
}
