package sqlloadtest

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

var orderColumns = []protocol.Column{
	{Name: "id", Type: protocol.Type{Kind: protocol.KindInteger, Bits: 64}},
	{Name: "customer_id", Type: protocol.Type{Kind: protocol.KindInteger, Bits: 32}},
	{Name: "status", Type: protocol.Type{Kind: protocol.KindString}},
	{Name: "amount", Type: protocol.Type{Kind: protocol.KindDecimal, Precision: 12, Scale: 2}},
	{Name: "ratio", Type: protocol.Type{Kind: protocol.KindFloat, Bits: 64}},
	{Name: "paid", Type: protocol.Type{Kind: protocol.KindBoolean}},
	{Name: "created_at", Type: protocol.Type{Kind: protocol.KindTimestampTZ}},
	{Name: "day", Type: protocol.Type{Kind: protocol.KindDate}},
	{Name: "ref", Type: protocol.Type{Kind: protocol.KindUUID}},
	{Name: "note", Type: protocol.Type{Kind: protocol.KindString}},
	{Name: "attrs", Type: protocol.Type{Kind: protocol.KindJSON}},
}

// orders reads as the records of a table with a typical mix of types. It allocates nothing.
type orders struct {
	// line has an id of seven digits, which ends at last.
	line       []byte
	last, left int
}

func newOrders(s stream, rows int) *orders {
	line := []byte(s.rows(`{"id":1000000,"customer_id":41234,"status":"shipped","amount":1047.29,"ratio":0.0224779351718155,"paid":true,` +
		`"created_at":"2024-01-01T08:20:07.907123Z","day":"2024-01-01","ref":"0f8fad5b-d9cb-469f-a165-70867728950e",` +
		`"note":"standard delivery reference 0f8fad5bd9cb469fa16570867728950e","attrs":{"gift": false, "items": 7, "channel": "app"}}`))
	return &orders{line, bytes.Index(line, []byte("1000000")) + 6, rows}
}

func (o *orders) Read(p []byte) (n int, err error) {
	for ; o.left > 0 && len(p)-n >= len(o.line); o.left-- {
		i := o.last
		for ; o.line[i] == '9'; i-- {
			o.line[i] = '0'
		}
		o.line[i]++
		n += copy(p[n:], o.line)
	}
	if o.left == 0 {
		err = io.EOF
	}
	return n, err
}

// LoadOrders loads rows of a typical table, in a mode as the CLI names it.
func (db *DB) LoadOrders(t testing.TB, mode string, rows int) {
	s := typedStream("orders", mode, orderColumns, "id")
	out := sdktest.New(t, db.Connector, db.Config).WriteFrom(catalog(s), io.MultiReader(newOrders(s, rows), strings.NewReader(s.complete())))
	require.NoError(t, out.Err())
}

// Benchmark times one row of a load, from its line to the database. A CPU
// profile shows the connector's share, since a server is another process.
func Benchmark(b *testing.B, open func(testing.TB) *DB) {
	for _, c := range []struct {
		name, mode string
		again      bool
	}{
		{"overwrite", "overwrite", false},
		{"upsert-new", "upsert", false},
		{"upsert-existing", "upsert", true},
		{"history-new", "history", false},
		{"history-unchanged", "full-history", true},
	} {
		b.Run(c.name, func(b *testing.B) {
			db := open(b)
			if c.again {
				db.LoadOrders(b, c.mode, b.N)
			}
			b.ReportAllocs()
			b.ResetTimer()
			db.LoadOrders(b, c.mode, b.N)
			b.StopTimer()
			require.Equal(b, []string{fmt.Sprint(b.N)}, db.Rows("SELECT count(*) FROM orders"))
		})
	}
	for _, rows := range []int{2_000, 200_000} {
		b.Run(fmt.Sprint("history-batch-into-", rows), func(b *testing.B) { benchmarkSmallBatch(b, open(b), rows) })
	}
}

// benchmarkSmallBatch times a commit of a few changes to a history. That must not grow with the table.
func benchmarkSmallBatch(b *testing.B, db *DB, rows int) {
	db.LoadOrders(b, "history", rows)
	for round := 0; b.Loop(); round++ {
		db.ChangeOrders(b, round)
	}
}

// ChangeOrders loads a few changes into the history that [DB.LoadOrders] has made, by a cursor and from a log in turn.
func (db *DB) ChangeOrders(t testing.TB, round int) {
	s := typedStream("orders", []string{"history", "logged-history"}[round%2], orderColumns, "id")
	input := s.rows(
		fmt.Sprintf(`{"id":1000001,"customer_id":%d}`, round),
		fmt.Sprintf(`{"id":1000002,"customer_id":%d} meta {"lighter_unchanged":["note"]}`, round),
		fmt.Sprintf(`{"id":%d} meta {"lighter_remove":true}`, 1000003+round),
		fmt.Sprintf(`{"id":%d}`, round),
		fmt.Sprintf(`{"id":null,"customer_id":%d}`, round),
	)
	require.NoError(t, sdktest.New(t, db.Connector, db.Config).WriteFrom(catalog(s), strings.NewReader(input+s.complete())).Err())
}
