// Package parquetfile reads Parquet as records, and writes records as typed Parquet.
package parquetfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/go-faster/jx"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/lighterdata/lighter/connectors/internal/parquettype"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// Sizes in bytes, which together bound the memory of a write.
const (
	rowGroupSize = 96 << 20 // as JSON
	batchSize    = 2 << 10
	// A reader holds a page of each column at once.
	allPages    = 4 << 20
	minPageSize = 8 << 10
	maxPages    = 16 << 10
)

var codecs = map[string]compress.Codec{
	"": &parquet.Snappy, "none": &parquet.Uncompressed, "gzip": &parquet.Gzip, "zstd": &parquet.Zstd,
}

// An Encoder gathers the rows of a stream as lines of JSON values, and later turns
// them into a file. Only then does it need much memory, and by then it has seen
// every value that the file's types must hold.
type Encoder struct {
	columns []column

	parser row.Parser
	value  row.Value
	arena  parquettype.Arena
	row    parquet.Row
	list   jx.Decoder
}

type column struct {
	protocol.Column
	parquettype.Scalar
	list bool
	// widened says that it has turned to text or JSON.
	widened bool
}

// Add appends a column.
func (e *Encoder) Add(c protocol.Column) {
	e.parser.Limits = parquettype.Limits
	e.columns = append(e.columns, newColumn(c))
}

// Retype gives column i a type that holds all of its values so far.
func (e *Encoder) Retype(i int, c protocol.Column) {
	if !e.columns[i].widened {
		e.columns[i] = newColumn(c)
	}
}

func newColumn(c protocol.Column) column {
	added := column{Column: c, Scalar: parquettype.Of(c.Type)}
	if c.Type.Kind == protocol.KindArray && c.Type.Elem != nil {
		if elem := parquettype.Of(*c.Type.Elem); elem.Holds.Kind != protocol.KindJSON {
			added.Scalar = elem
			added.list = true
			added.Loose = true
		}
	}
	return added
}

// Check returns how column i changes the raw JSON value: [protocol.ChangeNulled],
// [protocol.ChangeTruncated] or not at all. Where the source left the type
// open, the column turns to text or JSON instead, and changes nothing.
func (e *Encoder) Check(i int, value []byte) (change string) {
	c := &e.columns[i]
	var outcome row.Outcome
	if c.list {
		e.arena.Bytes, e.row = e.arena.Bytes[:0], e.row[:0]
		outcome = e.appendList(i, value)
	} else {
		outcome = e.parse(c, value)
	}
	switch {
	case outcome == row.Fits:
		return ""
	case c.Loose:
		e.Widen(i)
		return e.Check(i, value)
	case outcome == row.Altered:
		return protocol.ChangeTruncated
	}
	return protocol.ChangeNulled
}

// Widen turns column i, whose type the source left open, to text or JSON.
func (e *Encoder) Widen(i int) {
	c := &e.columns[i]
	c.Scalar = parquettype.Text()
	if c.Type.Kind == protocol.KindArray {
		c.Scalar = parquettype.JSON()
	}
	c.list = false
	c.widened = true
}

// Widened reports whether column i has turned to text or JSON.
func (e *Encoder) Widened(i int) bool { return e.columns[i].widened }

// AppendRow takes the raw JSON of each column, or nil. Each has been through Check, and is nil if it was nulled.
func (*Encoder) AppendRow(b []byte, values [][]byte) []byte {
	for _, v := range values {
		if v == nil {
			b = append(b, null...)
		} else {
			b = append(append(b, v...), valueEnd)
		}
	}
	return append(b, '\n')
}

// valueEnd is a byte that no JSON has.
const valueEnd = 0

var null = append([]byte("null"), valueEnd)

// Definition levels. A scalar is present at 1.
const (
	levelNull = iota
	levelEmptyList
	levelNullElement
	levelElement
)

// parse sets e.value to the JSON as a value of the column, or of its list.
func (e *Encoder) parse(c *column, value []byte) row.Outcome {
	outcome := e.parser.Parse(&c.Holds, value, &e.value)
	if outcome == row.Unfit || !parquettype.IsStorable(&e.value) {
		return row.Unfit
	}
	return outcome
}

// appendValue adds to e.row what the JSON of column i is in Parquet.
func (e *Encoder) appendValue(i int, value []byte) row.Outcome {
	c := &e.columns[i]
	switch {
	case value[0] == 'n':
		e.row = append(e.row, parquet.NullValue().Level(0, levelNull, i))
		return row.Fits
	case c.list:
		return e.appendList(i, value)
	}
	outcome := e.parse(c, value)
	if outcome != row.Unfit {
		e.row = append(e.row, c.Encode(&e.value, &e.arena).Level(0, 1, i))
	}
	return outcome
}

// appendList takes only a list whose elements all fit exactly.
func (e *Encoder) appendList(i int, value []byte) row.Outcome {
	c := &e.columns[i]
	e.list.ResetBytes(value)
	elements, err := e.list.ArrIter()
	if err != nil {
		return row.Unfit
	}
	repeat := 0
	for ; elements.Next(); repeat = 1 {
		e.list.Next() // leaves the white space out of the element
		element, _ := e.list.Raw()
		switch {
		case element[0] == 'n':
			e.row = append(e.row, parquet.NullValue().Level(repeat, levelNullElement, i))
		case element[0] == '[', element[0] == '{', e.parse(c, element) != row.Fits:
			return row.Unfit
		default:
			e.row = append(e.row, c.Encode(&e.value, &e.arena).Level(repeat, levelElement, i))
		}
	}
	if repeat == 0 {
		e.row = append(e.row, parquet.NullValue().Level(0, levelEmptyList, i))
	}
	return row.Fits
}

func (e *Encoder) schema() *parquet.Schema {
	var root parquettype.Record
	for _, c := range e.columns {
		node := parquet.Optional(c.Node)
		if c.list {
			node = parquet.Optional(parquet.List(node))
		}
		root.Add(c.Name, node)
	}
	return parquet.NewSchema("record", root)
}

func (e *Encoder) pageSize() int {
	return min(max(allPages/max(len(e.columns), 1), minPageSize), parquet.DefaultPageBufferSize)
}

// MaxSize returns the most bytes from AppendRow that one file should have. Each
// of its pages has an entry in memory until the file ends.
func (e *Encoder) MaxSize() int64 { return maxPages * int64(e.pageSize()) }

func createScratch(start string) (*os.File, error) {
	folder, prefix := filepath.Split(start)
	return os.CreateTemp(folder, prefix+"page-*")
}

func (e *Encoder) newWriter(to io.Writer, compression string, more ...parquet.WriterOption) *parquet.GenericWriter[any] {
	options := []parquet.WriterOption{
		e.schema(), parquet.Compression(codecs[compression]),
		parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain), // the encoding that every reader knows
		parquet.DataPageVersion(1), parquet.DataPageStatistics(false), parquet.PageBufferSize(e.pageSize()),
	}
	return parquet.NewGenericWriter[any](to, append(options, more...)...)
}

// Write turns lines from AppendRow into a file. compression is none, gzip, zstd,
// or empty for Snappy. The path of its temporary file starts with scratch.
func (e *Encoder) Write(to io.Writer, lines io.Reader, compression, scratch string) error {
	file, err := createScratch(scratch)
	if err != nil {
		return err
	}
	defer func() {
		_, _ = file.Close(), os.Remove(file.Name()) // the next run tries again
		e.arena.Bytes, e.row = nil, nil
	}()
	group := &transposer{file: file, block: make([][]byte, len(e.columns))}
	w := e.newWriter(to, compression, parquet.ColumnPageBuffers(group))
	in := protocol.NewLineReader(lines)
	for {
		line, err := in.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			err = group.add(line)
		}
		if err == nil && group.end >= rowGroupSize {
			err = e.writeGroup(w, group)
		}
		if err != nil {
			return err
		}
	}
	if err := e.writeGroup(w, group); err != nil {
		return err
	}
	return w.Close()
}

func (e *Encoder) writeGroup(w *parquet.GenericWriter[any], group *transposer) error {
	defer group.clear()
	if err := group.flush(); err != nil {
		return err
	}
	for i, column := range w.ColumnWriters() {
		if err := e.writeColumn(column, i, group); err != nil {
			return err
		}
	}
	return w.Flush()
}

func (e *Encoder) writeColumn(w *parquet.ColumnWriter, i int, group *transposer) error {
	e.arena.Bytes, e.row = e.arena.Bytes[:0], e.row[:0]
	send := func() error {
		_, err := w.WriteRowValues(e.row)
		e.arena.Bytes, e.row = e.arena.Bytes[:0], e.row[:0]
		return err
	}
	err := group.column(func(value []byte) error {
		if e.appendValue(i, value) == row.Unfit {
			return errors.New("a value no longer fits its column")
		}
		if len(e.arena.Bytes)+8*len(e.row) < batchSize {
			return nil
		}
		return send()
	})
	if err != nil {
		return err
	}
	return errors.Join(send(), w.Close())
}
