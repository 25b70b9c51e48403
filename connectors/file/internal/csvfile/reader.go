package csvfile

import (
	"errors"
	"io"
	"slices"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

// A Reader turns the rows of a file into records.
type Reader struct {
	table  *table
	layout *Layout
	fields []field
	record []byte
}

// A field says how to write one cell of each row.
type field struct {
	position int
	key      []byte // with what comes before it in the record
	style
	// convert appends the value, if it is of the column's type. It is nil for text.
	convert func(f *field, to, text []byte) ([]byte, bool)
	kind    protocol.Kind
}

// NewReader reads the file that the layout describes. A column in text is read as text whatever its type.
func NewReader(r io.Reader, l *Layout, text map[string]bool) (*Reader, error) {
	t, err := l.open(r)
	if err != nil {
		return nil, err
	}
	t.quotesNull = l.quotesNull
	reader := &Reader{table: t, layout: l}
	before := "{"
	for position, omitted := range l.omitted {
		if omitted {
			continue
		}
		column := l.Columns[len(reader.fields)]
		f := field{position: position, style: l.styles[len(reader.fields)], kind: column.Type.Kind}
		f.key, before = append(protocol.AppendString([]byte(before), column.Name), ':'), ","
		if !text[column.Name] {
			f.convert = converter(f.kind, l.encoder != nil)
		}
		reader.fields = append(reader.fields, f)
	}
	return reader, nil
}

func (l *Layout) open(r io.Reader) (*table, error) {
	if l.encoder == nil {
		return openTable(r, l.options, false)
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

// Record returns the current row, valid until the next call. A value that is
// not of its column's type is kept as a string.
func (r *Reader) Record() []byte {
	t, b := r.table, r.record[:0]
	for i := range r.fields {
		f := &r.fields[i]
		c := t.cells[f.position]
		b = append(b, f.key...)
		if t.null(c) || f.convert != nil && !t.exact && c.blank() {
			b = append(b, "null"...)
			continue
		}
		if f.convert != nil {
			value := c.text
			if !t.exact {
				value = c.trimmed()
			}
			if converted, ok := f.convert(f, b, value); ok {
				b = converted
				continue
			}
		}
		if text := t.text(c); c.plain {
			b = appendPlain(b, text)
		} else {
			b = protocol.AppendString(b, text)
		}
	}
	if len(b) == 0 {
		b = append(b, '{')
	}
	r.record = append(b, '}')
	return r.record
}

// Notes says, once the file has been read, what the user may not expect.
func (r *Reader) Notes() []string { return append(r.table.notes.List(), r.layout.notes...) }

func appendPlain(b, text []byte) []byte { return append(append(append(b, '"'), text...), '"') }

func converter(kind protocol.Kind, exact bool) func(*field, []byte, []byte) ([]byte, bool) {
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
		return func(_ *field, to, _ []byte) ([]byte, bool) { return to, false } // only a blank differs from text
	default:
		return nil
	}
}

func (f *field) number(to, text []byte) ([]byte, bool) {
	s := numberShape(text, f.mark)
	switch {
	case s == 0, s&grouped != 0 && !f.grouped:
		return to, false
	case s == numeric, s&(grouped|negated) == 0 && f.mark == '.':
		return append(to, text...), true
	}
	return appendNumber(to, text, f.mark, s), true
}

// boolean also takes spellings that do not make a column boolean by themselves.
func (*field) boolean(to, text []byte) ([]byte, bool) {
	value, ok := parseBool(text)
	switch word := string(text); {
	case value, word == "t", word == "1", word == "yes":
		return append(to, "true"...), true
	case ok, word == "f", word == "0", word == "no":
		return append(to, "false"...), true
	}
	return to, false
}

func (f *field) moment(to, text []byte) ([]byte, bool) {
	m, ok := infer.ParseMoment(text)
	if !ok {
		m, ok = parseLocalMoment(text, f.order)
	}
	switch {
	case !ok, m.Kind != f.kind && (m.Kind == protocol.KindTimestampTZ || f.kind == protocol.KindDate):
		return to, false
	case m.Canonical && m.Kind == f.kind && (f.kind != protocol.KindTimestampTZ || text[len(text)-1] == 'Z'):
		return appendPlain(to, text), true
	}
	return infer.AppendTime(to, m.Time(), f.kind), true
}

func (*field) json(to, text []byte) ([]byte, bool) {
	if !jx.Valid(text) {
		return to, false
	}
	return append(to, text...), true
}
