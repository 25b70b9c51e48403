package csvfile

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A Reader turns the rows of a file into records.
type Reader struct {
	table   *table
	layout  *Layout
	fields  []field
	values  []row.Value
	objects *row.ObjectEncoder
	record  []byte
}

// A field says how to read one cell of each row.
type field struct {
	position int
	style
	// convert sets v, and reports whether the text is of the column's type. It is nil for text.
	convert func(f *field, v *row.Value, text []byte) bool
	kind    protocol.Kind
	// digits holds a number that had to be spelled anew.
	digits []byte
}

// NewReader reads the file that the layout describes. A column in text is read as text whatever its type.
func NewReader(r io.Reader, l *Layout, text map[string]bool) (*Reader, error) {
	t, err := l.open(r)
	if err != nil {
		return nil, err
	}
	t.quotesNull = l.quotesNull
	reader := &Reader{table: t, layout: l, values: make([]row.Value, len(l.Columns))}
	reader.objects = row.NewObjectEncoder(reader.Names())
	for position, omitted := range l.omitted {
		if omitted {
			continue
		}
		column := l.Columns[len(reader.fields)]
		f := field{position: position, style: l.styles[len(reader.fields)], kind: column.Type.Kind}
		if !text[column.Name] {
			f.convert = converter(f.kind, l.encoder != nil)
		}
		reader.fields = append(reader.fields, f)
	}
	return reader, nil
}

func (l *Layout) open(r io.Reader) (*table, error) {
	if l.encoder == nil {
		return openTable(r, l.options, nil, false)
	}
	t := &table{tokenizer: l.encoder.newTokenizer(r), options: l.options, exact: true}
	if len(l.Columns) == 0 {
		return t, nil
	}
	if err := t.tokenizer.next(); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !slices.EqualFunc(t.cells, l.Columns, func(c cell, column protocol.Column) bool { return string(t.text(c)) == column.Name }) {
		return nil, window.Errorf(1, "the header is not the one that destination-file wrote").
			WithHint("to read an edited export, give the file itself as the path")
	}
	t.names = make([]string, len(t.cells))
	return t, nil
}

// Next moves to the next row and returns it as the file has it, or [io.EOF].
func (r *Reader) Next() ([]byte, error) {
	err := r.table.next()
	return r.table.raw, err
}

// Unended reports whether the file stops inside the row that Next returned or failed at.
func (r *Reader) Unended() bool { return r.table.unended }

// Cells calls f with each cell of the current row that is not empty, as the file has it.
func (r *Reader) Cells(f func(column string, text []byte)) {
	for i := range r.fields {
		if c := r.table.cells[r.fields[i].position]; len(c.text) > 0 || c.quoted {
			f(r.layout.Columns[i].Name, c.text)
		}
	}
}

// Names returns those of the columns.
func (r *Reader) Names() []string {
	names := make([]string, len(r.layout.Columns))
	for i, c := range r.layout.Columns {
		names[i] = c.Name
	}
	return names
}

// Values returns the current row, valid until the next call. A value that is
// not of its column's type is kept as a string.
func (r *Reader) Values() []row.Value {
	t := r.table
	for i := range r.fields {
		f, v := &r.fields[i], &r.values[i]
		c := t.cells[f.position]
		text := c.text
		if f.convert != nil && !t.exact {
			text = c.trimmed()
		}
		switch {
		case t.null(c), f.convert != nil && !t.exact && len(text) == 0:
			*v = row.Value{}
		case f.convert == nil || !f.convert(f, v, text):
			*v = row.Value{Kind: row.String, Text: t.text(c)}
		}
	}
	return r.values
}

// Record is [Reader.Values] as a JSON object.
func (r *Reader) Record() []byte {
	r.record = r.objects.Append(r.record[:0], r.Values())
	return r.record
}

// Notes says, once the file has been read, what the user may not expect.
func (r *Reader) Notes() []string { return append(r.table.notes.List(), r.layout.notes...) }

func converter(kind protocol.Kind, exact bool) func(*field, *row.Value, []byte) bool {
	if exact && infer.IsText(kind) {
		return nil
	} else if exact {
		return (*field).json
	}
	switch kind {
	case protocol.KindInteger, protocol.KindDecimal, protocol.KindFloat:
		return (*field).number
	case protocol.KindBoolean:
		return (*field).boolean
	case protocol.KindDate, protocol.KindTimestamp, protocol.KindTimestampTZ:
		return (*field).moment
	case protocol.KindJSON:
		return (*field).json
	case protocol.KindUUID, "":
		return func(*field, *row.Value, []byte) bool { return false } // only a blank differs from text
	default:
		return nil
	}
}

// number keeps the digits, so that the value's JSON is the text wherever that is valid JSON.
func (f *field) number(v *row.Value, text []byte) bool {
	s := numberShape(text, f.mark)
	if s == 0 || s&grouped != 0 && !f.grouped {
		return false
	}
	if s != numeric && (s&(grouped|negated) != 0 || f.mark != '.') {
		f.digits = appendNumber(f.digits[:0], text, f.mark, s)
		text = f.digits
	}
	*v = row.Value{Kind: row.Decimal, Text: text}
	switch {
	case bytes.IndexByte(text, 'e') >= 0 || bytes.IndexByte(text, 'E') >= 0: // which a decimal cannot have
		*v = row.Raw(text)
	case f.kind == protocol.KindInteger && s&fractional == 0 && string(text) != "-0":
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			*v = row.Int(n)
		}
	}
	return true
}

// boolean also takes spellings that do not make a column boolean by themselves.
func (*field) boolean(v *row.Value, text []byte) bool {
	value, ok := parseBool(text)
	switch word := string(text); {
	case value, word == "t", word == "1", word == "yes":
		*v = row.Bool(true)
	case ok, word == "f", word == "0", word == "no":
		*v = row.Bool(false)
	default:
		return false
	}
	return true
}

func (f *field) moment(v *row.Value, text []byte) bool {
	m, ok := infer.ParseMoment(text)
	if !ok {
		m, ok = parseLocalMoment(text, f.order)
	}
	if !ok || m.Kind != f.kind && (m.Kind == protocol.KindTimestampTZ || f.kind == protocol.KindDate) {
		return false
	}
	*v = row.Value{Kind: row.TimestampTZ, Int: m.Unix(), Nanos: m.Nanos}
	switch {
	case f.kind == protocol.KindDate:
		v.Kind = row.Date
	case m.Canonical && m.Kind == f.kind && endsInPaddedFraction(text):
		*v = row.Value{Kind: row.String, Text: text} // a timestamp would be written without the zeros
	case f.kind == protocol.KindTimestamp:
		v.Kind = row.Timestamp
	}
	return true
}

// endsInPaddedFraction reports whether a canonical timestamp is in UTC or has no zone, and has a fraction that ends in 0.
func endsInPaddedFraction(text []byte) bool {
	fraction := bytes.TrimSuffix(text[len(time.DateTime):], []byte("Z"))
	return bytes.HasSuffix(fraction, []byte("0")) && fraction[0] == '.' && countDigits(fraction[1:]) == len(fraction)-1
}

func (*field) json(v *row.Value, text []byte) bool {
	if !jx.Valid(text) {
		return false
	}
	*v = row.Raw(bytes.TrimSpace(text))
	return true
}
