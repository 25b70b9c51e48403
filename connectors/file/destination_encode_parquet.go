package file

import (
	"io"
	"slices"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/file/internal/parquetfile"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

type parquetEncoder struct {
	grid
	parquet              parquetfile.Encoder
	width                int // how many columns parquet knows
	compression, scratch string
	// row has the values of the latest record, and text holds those that came typed.
	row  [][]byte
	text []byte
}

func (*parquetEncoder) appendHeader(b []byte) []byte { return b }

func (e *parquetEncoder) catchUp() {
	for ; e.width < len(e.list); e.width++ {
		e.parquet.Add(e.list[e.width])
	}
}

func (e *parquetEncoder) appendRow(b []byte, r *sdk.Record) ([]byte, error) {
	added, err := e.layAdded(r)
	if err != nil {
		return b, err
	}
	e.catchUp()
	values := append(e.layDeclared(r), added...)
	var changes []protocol.Change
	for i, v := range values {
		if v == nil {
			continue
		}
		change := e.parquet.Check(i, v)
		if change == "" {
			continue
		}
		r.Flag()
		original, err := protocol.AppendUnquoted(nil, v)
		if err != nil { // it is no string
			original = v
		}
		changes = append(changes, protocol.Change{
			Field: e.list[i].Name, Change: change, Reason: protocol.ReasonDestinationTypecast, Original: string(original),
		})
		if change == protocol.ChangeNulled {
			values[i] = nil
		}
	}
	declared := e.declared
	added, err = e.note(values[declared:], r, changes)
	e.row = append(values[:declared], added...)
	return e.parquet.AppendRow(b, e.row), err
}

// layDeclared returns the raw JSON of each declared column, or nil where the record has none.
func (e *parquetEncoder) layDeclared(r *sdk.Record) [][]byte {
	values, text := e.row[:0], e.text[:0]
	if r.Data != nil {
		return append(values, r.Values[:e.declared]...)
	}
	for i := range e.declared {
		start := len(text)
		text = r.AppendField(text, i)
		values = append(values, row.Raw(text[start:]).Text)
	}
	e.text = text
	return values
}

func (e *parquetEncoder) shape() manifest.Shape {
	s := e.grid.shape()
	for i := range e.width {
		if e.parquet.Widened(i) {
			s.Widened = append(s.Widened, i)
		}
	}
	return s
}

func (e *parquetEncoder) widenTo(s manifest.Shape) {
	e.grid.widenTo(s)
	e.catchUp()
	for i := range e.width {
		if slices.Contains(s.Widened, i) {
			e.parquet.Widen(i)
		}
	}
}

func (e *parquetEncoder) evolve(t *sdk.Target) {
	e.grid.evolve(t)
	for i := range e.width {
		e.parquet.Retype(i, e.list[i])
	}
}

func (*parquetEncoder) spoolIsFinal() bool { return false }

func (e *parquetEncoder) maxSize() int64 { return e.parquet.MaxSize() }

func (e *parquetEncoder) finish(part io.Writer, spool io.Reader) error {
	if len(e.list) == 0 {
		e.add(e.meta) // a file must have a column
	}
	e.catchUp()
	return e.parquet.Write(part, spool, e.compression, e.scratch)
}
