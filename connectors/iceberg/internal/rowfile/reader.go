package rowfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lighterdata/lighter/connectors/internal/parquettype"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

const (
	// allBuffers is for one read of each column.
	allBuffers = 4 << 20
	minBuffer  = 8 << 10
	// valuesAtOnce bounds the rows that are decoded together.
	valuesAtOnce = 1024
)

// A decoder sets out to a value that is not null. Its text lasts until the next call.
type decoder func(v parquet.Value, out *row.Value)

// A source is where a file has one of the wanted columns.
type source struct {
	place, chunk int
	decode       decoder
}

// A NameMapping gives the field id of each column name, for files that were written with no ids and added to a table later.
// If it is nil, such a column belongs to the field that has its name now.
type NameMapping map[string]int

// Read visits each row of a file, with its position and a value for each of the columns. One that the
// file lacks is null. The values are valid only during the call. The file may be another engine's.
func Read(content io.ReaderAt, size int64, columns []Column, names NameMapping, visit func(position int64, values []row.Value) error) error {
	file, err := parquet.OpenFile(content, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.SkipMagicBytes(true),
		parquet.ReadBufferSize(max(allBuffers/(len(columns)+2), minBuffer)))
	if err != nil {
		return err
	}
	sources, err := findSources(file, columns, names)
	if err != nil {
		return err
	}
	values := make([]row.Value, len(columns))
	position := int64(0)
	for _, group := range file.RowGroups() {
		err := readGroup(group, sources, func(stored parquet.Row) error {
			clear(values)
			for i, s := range sources {
				if !stored[i].IsNull() {
					s.decode(stored[i], &values[s.place])
				}
			}
			position++
			return visit(position-1, values)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func findSources(file *parquet.File, columns []Column, names NameMapping) ([]source, error) {
	byID, byName := map[int]*parquet.Column{}, map[string]*parquet.Column{}
	for _, c := range file.Root().Columns() {
		if id := cmp.Or(c.ID(), names[c.Name()]); id != 0 {
			byID[id] = c
		} else {
			byName[c.Name()] = c
		}
	}
	var sources []source
	for place, c := range columns {
		stored := byID[c.ID]
		if stored == nil && (names == nil || c.Required) { // no mapping has the columns of a file of deletes
			stored = byName[c.Name]
		}
		if stored == nil {
			continue
		}
		var decode decoder
		if stored.Leaf() && !stored.Repeated() {
			decode = decoderOf(c.Type, stored.Type())
		}
		if decode == nil {
			return nil, fmt.Errorf("column %q is not stored as its type asks", c.Name)
		}
		sources = append(sources, source{place, stored.Index(), decode})
	}
	return sources, nil
}

func readGroup(group parquet.RowGroup, sources []source, visit func(parquet.Row) error) error {
	if len(sources) == 0 {
		for range group.NumRows() {
			if err := visit(nil); err != nil {
				return err
			}
		}
		return nil
	}
	var chunks []parquet.ColumnChunk
	for _, s := range sources {
		chunks = append(chunks, group.ColumnChunks()[s.chunk])
	}
	reader := parquet.NewColumnChunkRowReader(chunks)
	defer reader.Close()
	rows := make([]parquet.Row, min(max(valuesAtOnce/len(sources), 1), 64))
	for {
		n, err := reader.ReadRows(rows)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		for _, stored := range rows[:n] {
			if err := visit(stored); err != nil {
				return err
			}
		}
		if err != nil {
			return nil
		}
	}
}

// decoderOf returns nil if values of the stored type are not those of the column.
func decoderOf(t protocol.Type, stored parquet.Type) decoder {
	physical := stored.Kind()
	isInteger := physical == parquet.Int32 || physical == parquet.Int64
	isBytes := physical == parquet.ByteArray || physical == parquet.FixedLenByteArray
	switch kind := t.Kind; {
	case kind == protocol.KindBoolean && physical == parquet.Boolean:
		return func(v parquet.Value, out *row.Value) { *out = row.Bool(v.Boolean()) }
	case kind == protocol.KindInteger && isInteger:
		return func(v parquet.Value, out *row.Value) { *out = row.Int(signed(v)) }
	case kind == protocol.KindFloat && physical == parquet.Double:
		return func(v parquet.Value, out *row.Value) { *out = row.Float(v.Double()) }
	case kind == protocol.KindFloat && physical == parquet.Float && t.Bits == 64:
		return func(v parquet.Value, out *row.Value) { *out = row.Float(float64(v.Float())) }
	case kind == protocol.KindFloat && physical == parquet.Float:
		return func(v parquet.Value, out *row.Value) { *out = row.Value{Kind: row.Float32, Float: float64(v.Float())} }
	case kind == protocol.KindDecimal && (isInteger || isBytes):
		return decimalDecoder(t.Scale, isInteger)
	case kind == protocol.KindDate && physical == parquet.Int32:
		return func(v parquet.Value, out *row.Value) {
			*out = row.Value{Kind: row.Date, Int: signed(v) * parquettype.SecondsPerDay}
		}
	case timeKinds[kind] != row.Null && isInteger:
		return timeDecoder(timeKinds[kind], stored)
	case byteKinds[kind] != row.Null && isBytes:
		valueKind := byteKinds[kind]
		return func(v parquet.Value, out *row.Value) { *out = row.Value{Kind: valueKind, Text: v.ByteArray()} }
	}
	return nil
}

var (
	timeKinds = map[protocol.Kind]row.Kind{
		protocol.KindTime: row.Time, protocol.KindTimestamp: row.Timestamp, protocol.KindTimestampTZ: row.TimestampTZ,
	}
	byteKinds = map[protocol.Kind]row.Kind{
		protocol.KindString: row.String, protocol.KindJSON: row.String, protocol.KindBinary: row.Binary, protocol.KindUUID: row.UUID,
	}
)

func signed(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func decimalDecoder(scale int, isInteger bool) decoder {
	var digits, text []byte
	return func(v parquet.Value, out *row.Value) {
		if isInteger {
			digits = strconv.AppendInt(digits[:0], signed(v), 10)
		} else {
			digits = parquettype.SignedDigits(digits[:0], v.ByteArray())
		}
		text = parquettype.AppendScaled(text[:0], digits, scale)
		*out = row.Value{Kind: row.Decimal, Text: text}
	}
}

func timeDecoder(kind row.Kind, stored parquet.Type) decoder {
	unit := time.Microsecond
	if logical := stored.LogicalType(); logical != nil {
		switch l := logical.Value.(type) {
		case *format.TimestampType:
			unit = l.Unit.Value.Duration()
		case *format.TimeType:
			unit = l.Unit.Value.Duration()
		}
	}
	perSecond := int64(time.Second / unit)
	return func(v parquet.Value, out *row.Value) {
		n := signed(v)
		*out = row.Instant(time.Unix(n/perSecond, n%perSecond*int64(unit)))
		out.Kind = kind
	}
}
