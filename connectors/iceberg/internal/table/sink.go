package table

import (
	"context"
	"encoding/hex"
	"io"
	"os"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/spill"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

const (
	// fileSize is the most bytes of rows in one file, before compression.
	fileSize = 512 << 20
	// MaxPartitions is the most that rows are spread over at once.
	MaxPartitions = 10_000
)

// A Sink turns rows into data files.
type Sink struct {
	ctx    context.Context
	table  *Table
	batch  *Batch
	layout *Layout

	fields []partitionField
	// partitions has the values of each, and numbers finds one by its key. Their rows wait in pending.
	partitions []map[int]any
	numbers    map[string]int
	pending    spill.Rows
	key        []byte
	literals   []iceberg.Optional[iceberg.Literal]

	open  *newFile
	files []iceberg.DataFile
}

type partitionField struct {
	iceberg.PartitionField
	place    int
	literals *rowfile.Literals
}

// NewSink returns one that the caller must [Sink.Drop]. Each field of the layout's spec must have one of its columns as its source.
func (t *Table) NewSink(ctx context.Context, b *Batch, l *Layout) *Sink {
	s := &Sink{ctx: ctx, table: t, batch: b, layout: l, numbers: map[string]int{}}
	for _, f := range l.Spec.Fields() {
		if place := slices.IndexFunc(l.Columns, func(c rowfile.Column) bool { return c.ID == f.SourceID() }); place >= 0 {
			s.fields = append(s.fields, partitionField{f, place, l.Columns[place].Literals()})
		}
	}
	return s
}

// Add takes a row of the layout, and ignores any further values.
func (s *Sink) Add(values []row.Value) error {
	if len(s.fields) == 0 {
		return s.write(nil, values)
	}
	number, err := s.partitionOf(values)
	if err != nil {
		return err
	}
	return s.pending.Add(number, values[:len(s.layout.Columns)])
}

func (s *Sink) partitionOf(values []row.Value) (number int, err error) {
	s.key, s.literals = s.key[:0], s.literals[:0]
	for _, f := range s.fields {
		var source iceberg.Optional[iceberg.Literal]
		if values[f.place].Kind != row.Null {
			source.Valid = true
			source.Val, err = f.literals.Of(&values[f.place])
			if err != nil {
				return 0, err
			}
		}
		result := f.Transform.Apply(source)
		s.literals = append(s.literals, result)
		if result.Valid {
			serialized, err := result.Val.MarshalBinary()
			if err != nil {
				return 0, err
			}
			s.key = hex.AppendEncode(append(s.key, '='), serialized)
		}
		s.key = append(s.key, ',')
	}
	if number, known := s.numbers[string(s.key)]; known {
		return number, nil
	}
	return s.addPartition()
}

// addPartition adds the one that key and literals stand for.
func (s *Sink) addPartition() (int, error) {
	if len(s.partitions) == MaxPartitions {
		return 0, protocol.Configf("the rows for table %q fall into more than %d partitions", s.table.Name, MaxPartitions).
			WithHint(`choose a coarser "partition_by", such as month(COLUMN)`)
	}
	partition := map[int]any{}
	for i, f := range s.fields {
		partition[f.FieldID] = nil
		if s.literals[i].Valid {
			partition[f.FieldID] = s.literals[i].Val.Any()
		}
	}
	s.numbers[string(s.key)] = len(s.partitions)
	s.partitions = append(s.partitions, partition)
	return len(s.partitions) - 1, nil
}

func (s *Sink) write(partition map[int]any, values []row.Value) (err error) {
	if s.open == nil {
		s.open, err = createFile(s.layout.Columns, s.layout.Spec, partition)
		if err != nil {
			return err
		}
	}
	if err := s.open.Add(values); err != nil {
		return spill.NoRoom(err)
	}
	if s.open.Size() < fileSize {
		return nil
	}
	return s.finishFile()
}

func (s *Sink) finishFile() error {
	if s.open == nil {
		return nil
	}
	builder, err := s.table.upload(s.ctx, s.batch, s.open, iceberg.EntryContentData)
	s.open = nil
	if err == nil {
		s.files = append(s.files, builder.Build())
	}
	return err
}

// Finish writes the rest, and returns all files.
func (s *Sink) Finish() ([]iceberg.DataFile, error) {
	for number, partition := range s.partitions {
		err := s.pending.Each(number, func(values []row.Value) error { return s.write(partition, values) })
		if err == nil {
			err = s.finishFile()
		}
		if err != nil {
			return nil, err
		}
	}
	err := s.finishFile()
	return s.files, err
}

// Drop frees the temporary files.
func (s *Sink) Drop() {
	s.pending.Drop()
	if s.open != nil {
		s.open.drop()
	}
}

// A newFile is written locally, since it is uploaded in one request, which leaves nothing behind if it is cut off.
type newFile struct {
	*rowfile.Writer
	local     *os.File
	spec      iceberg.PartitionSpec
	partition map[int]any
}

func createFile(columns []rowfile.Column, spec iceberg.PartitionSpec, partition map[int]any) (*newFile, error) {
	local, err := spill.TempFile()
	if err != nil {
		return nil, err
	}
	return &newFile{rowfile.NewWriter(local, columns), local, spec, partition}, nil
}

func (f *newFile) drop() {
	f.Drop()
	_ = f.local.Close() // it has been uploaded, or is not wanted
}

// upload ends the file and describes it.
func (t *Table) upload(ctx context.Context, b *Batch, f *newFile, content iceberg.ManifestEntryContent) (*iceberg.DataFileBuilder, error) {
	defer f.drop()
	stats, err := f.Close()
	if err != nil {
		return nil, spill.NoRoom(err)
	}
	size, err := f.local.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, spill.NoRoom(err)
	}
	url := t.newDataURL(b)
	if err := t.trackFile(ctx, b, url); err != nil {
		return nil, err
	}
	store, key, err := t.open(ctx, url)
	if err == nil {
		err = objstore.Send(ctx, store, key, io.NewSectionReader(f.local, 0, size))
	}
	if err != nil {
		return nil, err
	}
	builder, err := iceberg.NewDataFileBuilder(f.spec, content, url, iceberg.ParquetFile, f.partition, nil, nil, stats.Rows, size)
	if err != nil {
		return nil, err
	}
	builder.ValueCounts(stats.Values).NullValueCounts(stats.Nulls).NaNValueCounts(stats.NaNs)
	return builder.LowerBoundValues(stats.Lower).UpperBoundValues(stats.Upper), nil
}
