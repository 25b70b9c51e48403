package iceberg

import (
	"bytes"
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/internal/parquettype"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A key that was lost or renamed would be missing when the sample is written again.
func TestDocumentsOfVersion1OpenWhole(t *testing.T) {
	const (
		batch      = `{"id":"addc2c78-02fa-49cd-9ec9-25e596318980","after":3,"sequence":4}`
		checkpoint = `{"stream":{"name":"users"},"seq":2,"body":{"version":1}}`
		layout     = `{"schema":{"type":"struct","schema-id":0,"identifier-field-ids":[],"fields":[{"id":1,"name":"id","type":"long","required":false}]},
			"spec":{"spec-id":1,"fields":[{"source-id":1,"field-id":1000,"name":"id","transform":"identity"}]}}`
	)
	for sample, document := range map[string]any{
		`{"version":1,"connection":"shop","stream":{"name":"users"},"columns":{"Id":"Id_82ad9b0c"},"has_upserted_rows":true,"commits":3,"batch":"a","entered":"b",
			"snapshot":7,"sequence":4,"checkpoint":` + checkpoint + `}`: &record{},
		`{"version":1,"connection":"shop","writes":["W"],
			"entries":[{"stream":{"name":"users"},"table_uuid":"u","checkpoint":` + checkpoint + `,"batch":` + batch + `}]}`: &state{},
		`{"version":1,"signature":"s","round":"R2","opened":"2024-07-01T00:00:00Z","batch":` + batch + `,"form":"f","kept":{"1":"R1"}}`: &stage{},
		`{"version":1,"split":{"id":1,"range":{"part":1},"version":"v1","rows":2},"files":"T2Jq"}`:                                      &storedSplit{},
		`{"version":1,"layout":` + layout + `,"files":"T2Jq","key":["id","_lighter_meta"],"removals":[{"url":"s3://b/k","size":9,"rows":1}],
			"clear":true,"replace":true,"columns":{"id":"id"},"checkpoint":` + checkpoint + `}`: &change{},
	} {
		require.NoError(t, decode(&table.Table{}, []byte(sample), document))
		assert.JSONEq(t, sample, encode(document))
	}
	assert.Equal(t, "lighter.lighter_state_shop_1feea3cb", (&destination{}).stateName("shop").String())
}

// writeAndRead returns the statistics of a file with the rows, which must come back as they are.
func writeAndRead(t require.TestingT, columns []rowfile.Column, rows [][]row.Value) *rowfile.Stats {
	var file bytes.Buffer
	w := rowfile.NewWriter(&file, columns)
	defer w.Drop()
	for _, values := range rows {
		require.NoError(t, w.Add(values))
	}
	stats, err := w.Close()
	require.NoError(t, err)
	read := 0
	require.NoError(t, rowfile.Read(bytes.NewReader(file.Bytes()), int64(file.Len()), columns, nil, func(position int64, values []row.Value) error {
		read++
		for i := range values {
			if want, got := rows[position][i].AppendCanonical(nil), values[i].AppendCanonical(nil); !bytes.Equal(want, got) {
				return fmt.Errorf("row %d has %s for %s", position, got, want)
			}
		}
		return nil
	}))
	require.Len(t, rows, read)
	return stats
}

// A reader skips a file by its bounds, so a wrong one would hide rows.
func TestBoundsEncloseEachValue(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		precision := rapid.IntRange(1, parquettype.MaxPrecision).Draw(t, "precision")
		columns := []rowfile.Column{
			{ID: 1, Name: "text", Type: rowfile.Text}, {ID: 2, Name: "bytes", Type: kind(protocol.KindBinary)}, {ID: 3, Name: "number", Type: decimal(precision, 0)},
		}
		var rows [][]row.Value
		for range rapid.IntRange(1, 5).Draw(t, "rows") {
			rows = append(rows, []row.Value{
				row.Text(rapid.StringOfN(rapid.SampledFrom([]rune{'a', 'é', 0xD7FF, utf8.MaxRune}), 0, 20, -1).Draw(t, "text")),
				{Kind: row.Binary, Text: rapid.SliceOfN(rapid.SampledFrom([]byte{0, 0xFF}), 0, 20).Draw(t, "bytes")},
				{Kind: row.Decimal, Text: []byte(rapid.StringMatching(fmt.Sprintf(`-?[1-9][0-9]{0,%d}`, precision-1)).Draw(t, "number"))},
			})
		}
		stats := writeAndRead(t, columns, rows)
		require.True(t, utf8.Valid(stats.Lower[1]) && utf8.Valid(stats.Upper[1]))
		number := func(digits []byte) *big.Int {
			n, _ := new(big.Int).SetString(string(digits), 10)
			return n
		}
		for _, values := range rows {
			for id := 1; id <= 2; id++ {
				if upper, isBounded := stats.Upper[id]; isBounded {
					require.LessOrEqual(t, string(stats.Lower[id]), string(values[id-1].Text))
					require.GreaterOrEqual(t, string(upper), string(values[id-1].Text))
				}
			}
			require.LessOrEqual(t, number(parquettype.SignedDigits(nil, stats.Lower[3])).Cmp(number(values[2].Text)), 0)
			require.GreaterOrEqual(t, number(parquettype.SignedDigits(nil, stats.Upper[3])).Cmp(number(values[2].Text)), 0)
		}
	})
}

func TestAFileWhosePagesDoNotFitInMemory(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	rows := make([][]row.Value, 50_000)
	for i := range rows {
		noise := make([]byte, i%150)
		_, _ = random.Read(noise)
		rows[i] = []row.Value{row.Int(int64(random.Uint64())), {Kind: row.Binary, Text: noise}}
	}
	stats := writeAndRead(t, []rowfile.Column{{ID: 1, Name: "n", Type: integer}, {ID: 2, Name: "noise", Type: kind(protocol.KindBinary)}}, rows)
	assert.EqualValues(t, len(rows), stats.Rows)
}
