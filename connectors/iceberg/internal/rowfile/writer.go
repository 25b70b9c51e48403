package rowfile

import (
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/lighterdata/lighter/connectors/internal/parquettype"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// Sizes in bytes, which together bound the memory of a write.
const (
	// rowGroupSize is before compression. A group waits in a [pageStore].
	rowGroupSize = 128 << 20
	batchSize    = 128 << 10
	// valueSize is what a value in a batch takes beside its bytes, and plainSize about what it takes in a page.
	valueSize = 24
	plainSize = 8
	// allPages is for one page of each column.
	allPages    = 2 << 20
	minPageSize = 4 << 10
)

// A Writer writes one file.
type Writer struct {
	columns []Column
	scalars []parquettype.Scalar
	file    *parquet.GenericWriter[any]
	pages   pageStore

	// batch has the values of each column that have yet to be handed to the file.
	batch     [][]parquet.Value
	batchRows int
	arena     parquettype.Arena

	stats      []columnStats
	rows, size int64
	groupStart int64
}

// NewWriter starts a file with the columns. The caller must [Writer.Drop] it.
func NewWriter(to io.Writer, columns []Column) *Writer {
	w := &Writer{columns: columns, batch: make([][]parquet.Value, len(columns))}
	options := []parquet.WriterOption{
		parquet.Compression(&parquet.Snappy),
		parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain), // the encoding that every reader knows
		parquet.DataPageVersion(1),
		parquet.DataPageStatistics(false),
		parquet.PageBufferSize(min(max(allPages/len(columns), minPageSize), parquet.DefaultPageBufferSize)),
		parquet.ColumnPageBuffers(&w.pages),
	}
	var root parquettype.Record
	for _, c := range columns {
		scalar := c.scalar()
		node := parquet.Optional(scalar.Node)
		if c.Required {
			node = parquet.Required(scalar.Node)
		}
		root.Add(c.Name, parquet.FieldID(node, c.ID))
		w.scalars = append(w.scalars, scalar)
		w.stats = append(w.stats, newColumnStats(c, scalar.Node.Type().Kind()))
		if c.Type.Kind == protocol.KindJSON {
			options = append(options, parquet.SkipPageBounds(c.Name))
		}
	}
	w.file = parquet.NewGenericWriter[any](to, append(options, parquet.NewSchema("table", root))...)
	return w
}

// Size returns about the bytes of the rows so far, before compression.
func (w *Writer) Size() int64 { return w.size }

// Add takes a value of each column's type, and ignores any further ones.
func (w *Writer) Add(values []row.Value) error {
	for i := range w.columns {
		value, level := parquet.NullValue(), 0
		if values[i].Kind != row.Null {
			value = w.scalars[i].Encode(&values[i], &w.arena)
			if !w.columns[i].Required {
				level = 1
			}
		}
		w.batch[i] = append(w.batch[i], value.Level(0, level, i))
	}
	w.batchRows++
	if len(w.arena.Bytes)+w.batchRows*len(w.columns)*valueSize < batchSize {
		return nil
	}
	return w.flush()
}

func (w *Writer) flush() error {
	if w.batchRows == 0 {
		return nil
	}
	for i, column := range w.file.ColumnWriters() {
		w.stats[i].add(w.batch[i])
		if _, err := column.WriteRowValues(w.batch[i]); err != nil {
			return err
		}
		w.batch[i] = w.batch[i][:0]
	}
	w.rows += int64(w.batchRows)
	w.size += int64(len(w.arena.Bytes) + w.batchRows*len(w.columns)*plainSize)
	w.batchRows, w.arena.Bytes = 0, w.arena.Bytes[:0]
	if w.size-w.groupStart < rowGroupSize {
		return nil
	}
	w.groupStart = w.size
	defer w.pages.clear()
	return w.file.Flush()
}

// Drop frees the temporary file.
func (w *Writer) Drop() { w.pages.clear() }

// Close ends the file.
func (w *Writer) Close() (*Stats, error) {
	if err := w.flush(); err != nil {
		return nil, err
	}
	stats := &Stats{
		Rows: w.rows, Values: map[int]int64{}, Nulls: map[int]int64{}, NaNs: map[int]int64{},
		Lower: map[int][]byte{}, Upper: map[int][]byte{},
	}
	for i, c := range w.columns {
		w.stats[i].addTo(stats, c)
	}
	return stats, w.file.Close()
}
