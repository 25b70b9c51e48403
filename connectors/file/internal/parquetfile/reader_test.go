package parquetfile

import (
	"bytes"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/parquettype"
	"github.com/lighterdata/lighter/protocol"
)

// A sparingCodec writes nothing for a page with no values, as Spark does.
type sparingCodec struct{ compress.Codec }

func (c sparingCodec) Encode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Encode(dst, src)
}

func readBack(t *testing.T, column parquet.Node, v parquet.Value, options ...parquet.WriterOption) string {
	var file bytes.Buffer
	w := parquet.NewWriter(&file, append(options, parquet.NewSchema("t", parquet.Group{"v": column}))...)
	_, err := w.WriteRows([]parquet.Row{{v.Level(0, 0, 0)}})
	require.NoError(t, err)
	require.NoError(t, w.Close())
	r, err := NewReader(bytes.NewReader(file.Bytes()), int64(file.Len()))
	require.NoError(t, err)
	record, err := r.Next()
	require.NoError(t, err)
	return string(record)
}

func TestT10APageOfOnlyNullsMayHaveNoBytes(t *testing.T) {
	for _, codec := range []compress.Codec{&parquet.Snappy, &parquet.Gzip, &parquet.Zstd} {
		column := parquet.Optional(parquet.Leaf(parquet.FloatType))
		assert.Equal(t, `{"v":null}`, readBack(t, column, parquet.NullValue(), parquet.DataPageVersion(2), parquet.Compression(sparingCodec{codec})))
	}
}

func TestHalfPrecisionFloatsAreNumbers(t *testing.T) {
	of, printValue := leafOf(halfType{parquet.FixedLenByteArrayType(2)})
	assert.Equal(t, protocol.KindFloat, of.Kind)
	assert.Equal(t, "-1.5", string(printValue(nil, parquet.FixedLenByteArrayValue([]byte{0x00, 0xbe}))))
}

// A halfType is one that the library reads but cannot write.
type halfType struct{ parquet.Type }

func (halfType) LogicalType() *format.LogicalType {
	return &format.LogicalType{Value: new(format.Float16Type)}
}

func TestInt96AsSparkWritesIt(t *testing.T) {
	const dayMicros = parquettype.SecondsPerDay * int64(1e6)
	for year, want := range map[int]string{2024: "2024-07-01T12:00:00", 290_000: "290000-07-01T12:00:00", -43: "0044-07-01T12:00:00 BC"} {
		micros := time.Date(year, time.July, 1, 12, 0, 0, 0, time.UTC).UnixMicro() + julianEpoch*dayMicros
		nanos := micros % dayMicros * 1000
		v := parquet.Int96Value(deprecated.Int96{uint32(nanos), uint32(nanos >> 32), uint32(micros / dayMicros)})
		assert.Equal(t, `{"v":"`+want+`"}`, readBack(t, parquet.Leaf(parquet.Int96Type), v))
	}
}
