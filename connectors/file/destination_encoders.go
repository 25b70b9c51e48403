package file

import (
	"bytes"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/file/internal/parquetfile"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// metaColumn says which of a row's values were changed, and keeps the originals.
const metaColumn = "_lighter_meta"

// An encoder writes one stream in one format, first into a spool.
type encoder interface {
	// appendHeader starts a part.
	appendHeader(b []byte) []byte
	appendRow(b []byte, r *sdk.Record) ([]byte, error)
	// finish turns the spool into the part. spoolIsFinal says that it would only copy.
	finish(part io.Writer, spool io.Reader) error
	spoolIsFinal() bool
	// maxSize is the format's own limit on a spool.
	maxSize() int64
	columns() []protocol.Column
	// shape is that of a part which is finished now. widenTo makes it cover another.
	shape() manifest.Shape
	widenTo(manifest.Shape)
	// evolve takes the stream's new columns and types, in the middle of a part.
	evolve(t *sdk.Target)
}

// newEncoder takes the start of the paths of temporary files.
func newEncoder(cfg *DestinationConfig, t *sdk.Target, scratch string) encoder {
	g := grid{list: slices.Clone(t.Columns), declared: len(t.Columns), meta: metaColumn, added: map[string]int{}}
	for slices.ContainsFunc(t.Columns, func(c protocol.Column) bool { return c.Name == g.meta }) {
		g.meta += "_"
	}
	switch cfg.Format {
	case formatCSV, formatTSV:
		return &csvEncoder{grid: g, csv: cfg.csvEncoder()}
	case formatJSON:
		return &jsonArrayEncoder{jsonlEncoder: jsonlEncoder{g}}
	case formatParquet:
		return &parquetEncoder{grid: g, compression: cfg.Compression, scratch: scratch}
	}
	return &jsonlEncoder{g}
}

// A grid lays records out in columns. One that the schema lacks is added, at
// the end, when a record first needs it.
type grid struct {
	list []protocol.Column
	// declared counts the columns that the stream began with. Any that it has gained are among the added ones.
	declared int
	// added has the position of each added column among those.
	added  map[string]int
	meta   string
	values [][]byte
}

func (g *grid) columns() []protocol.Column { return g.list }

func (*grid) maxSize() int64 { return math.MaxInt64 }

func (g *grid) shape() (s manifest.Shape) {
	for _, c := range g.list[len(g.list)-len(g.added):] {
		s.Added = append(s.Added, c.Name)
	}
	return s
}

func (g *grid) widenTo(s manifest.Shape) {
	for _, name := range s.Added {
		if _, found := g.added[name]; !found && len(g.list) < infer.MaxColumns {
			g.add(name)
		}
	}
}

func (g *grid) evolve(t *sdk.Target) {
	for i, c := range t.Columns {
		if i >= g.declared {
			if _, found := g.added[c.Name]; !found {
				g.add(c.Name)
			}
			i = g.declared + g.added[c.Name]
		}
		g.list[i] = c
	}
}

// layAdded returns the raw JSON of each added column, or nil where the record has none.
func (g *grid) layAdded(r *sdk.Record) ([][]byte, error) {
	values := g.pad(g.values[:0])
	for i := g.declared; i < len(r.Stream.Columns); i++ {
		values[g.added[r.Stream.Columns[i].Name]] = row.Raw(r.AppendField(nil, i)).Text
	}
	for _, f := range r.Undeclared {
		i, found := g.added[string(f.Name)]
		if !found && len(g.list) >= infer.MaxColumns {
			return nil, protocol.Configf("%v", infer.ErrTooManyColumns).WithHint("write it as jsonl")
		} else if !found {
			i = g.add(string(f.Name))
		}
		values = g.pad(values)
		values[i] = f.Value
	}
	g.values = values
	return values, nil
}

func (g *grid) add(name string) int {
	g.added[name] = len(g.added)
	g.list = append(g.list, protocol.Column{Name: name, Type: protocol.Type{Kind: protocol.KindJSON}})
	return g.added[name]
}

// pad gives values a place for each added column.
func (g *grid) pad(values [][]byte) [][]byte {
	for len(values) < len(g.added) {
		values = append(values, nil)
	}
	return values
}

// note puts the changes, after those that the source made, in the meta column, which is among the added values.
func (g *grid) note(values [][]byte, r *sdk.Record, changes []protocol.Change) ([][]byte, error) {
	if r.Meta != nil {
		changes = slices.Concat(r.Meta.Changes, changes)
	}
	if len(changes) == 0 {
		return values, nil
	}
	var all notes
	for _, c := range changes {
		all.Changes = append(all.Changes, noted(c))
	}
	note, err := protocol.Marshal(all)
	data := r.AppendData(nil)
	for bytes.Contains(data, []byte(`"`+g.meta+`"`)) { // the record may have such a field without declaring it
		g.meta += "_"
	}
	i, found := g.added[g.meta]
	if !found {
		i = g.add(g.meta)
	}
	values = g.pad(values)
	values[i] = note
	return values, err
}

type jsonlEncoder struct{ grid }

func (*jsonlEncoder) appendHeader(b []byte) []byte { return b }

func (e *jsonlEncoder) appendRow(b []byte, r *sdk.Record) ([]byte, error) {
	if len(r.Undeclared) > 0 {
		_, _ = e.layAdded(r) // past the limit a field is still written, though the schema lacks it
	}
	if r.Meta == nil || len(r.Meta.Changes) == 0 {
		return append(r.AppendData(b), '\n'), nil
	}
	values, err := e.note(nil, r, nil)
	return append(appendField(b, r.AppendData(nil), e.meta, values[e.added[e.meta]]), '\n'), err
}

// appendField appends the JSON object with one more field.
func appendField(b, object []byte, name string, value []byte) []byte {
	fields := bytes.TrimSpace(object[1 : len(object)-1])
	b = append(append(b, '{'), fields...)
	if len(fields) > 0 {
		b = append(b, ',')
	}
	return append(append(append(protocol.AppendString(b, name), ':'), value...), '}')
}

func (*jsonlEncoder) spoolIsFinal() bool { return true }

func (*jsonlEncoder) finish(part io.Writer, spool io.Reader) error {
	_, err := io.Copy(part, spool)
	return err
}

// A jsonArrayEncoder writes one array, with an element on each line.
type jsonArrayEncoder struct {
	jsonlEncoder
	hasRows bool
}

func (*jsonArrayEncoder) appendHeader(b []byte) []byte { return append(b, '[') }

func (e *jsonArrayEncoder) appendRow(b []byte, r *sdk.Record) ([]byte, error) {
	if e.hasRows {
		b = append(b, ',')
	}
	e.hasRows = true
	b, err := e.jsonlEncoder.appendRow(append(b, '\n'), r)
	return bytes.TrimSuffix(b, []byte("\n")), err
}

func (*jsonArrayEncoder) spoolIsFinal() bool { return false }

func (*jsonArrayEncoder) finish(part io.Writer, spool io.Reader) error {
	_, err := io.Copy(part, io.MultiReader(spool, strings.NewReader("\n]\n")))
	return err
}

type csvEncoder struct {
	grid
	csv *csvfile.Encoder
	// The open part's header, in columns and in bytes.
	width, headerSize int
}

func (e *csvEncoder) appendHeader(b []byte) []byte {
	longer := e.csv.AppendHeader(b, e.list)
	e.width, e.headerSize = len(e.list), len(longer)-len(b)
	return longer
}

func (e *csvEncoder) appendRow(b []byte, r *sdk.Record) ([]byte, error) {
	added, err := e.layAdded(r)
	if err == nil && r.Meta != nil {
		added, err = e.note(added, r, nil)
	}
	if err != nil {
		return b, err
	}
	declared := e.declared
	for i := range e.list {
		if i > 0 {
			b = append(b, e.csv.Delimiter())
		}
		var value *row.Value
		if i < declared {
			value = r.Field(i)
		} else {
			value = new(row.Raw(added[i-declared]))
		}
		b, err = e.csv.AppendValue(b, &e.list[i].Type, value)
		if err != nil {
			return b, err
		}
	}
	return append(b, '\n'), nil
}

func (e *csvEncoder) spoolIsFinal() bool { return e.width == len(e.list) }

func (e *csvEncoder) finish(part io.Writer, spool io.Reader) error {
	if e.spoolIsFinal() {
		_, err := io.Copy(part, spool)
		return err
	}
	if _, err := io.CopyN(io.Discard, spool, int64(e.headerSize)); err != nil {
		return err
	}
	return e.csv.Widen(part, spool, e.list)
}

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
