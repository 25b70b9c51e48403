package sdk_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A printer notes each record's typed values.
type printer struct {
	Tally
	lines *[]string
}

func (p printer) Begin(context.Context, *sdk.Load) (sdk.Writer, error) { return p, nil }

func (p printer) Write(_ context.Context, r *sdk.Record) error {
	id, _ := r.Value(0)
	at, outcome := r.Value(1)
	line := fmt.Sprint(id.Int, " ", string(at.AppendText(nil)), " ", outcome == row.Fits)
	for _, f := range r.Undeclared {
		line += fmt.Sprintf(" %s=%s", f.Name, f.Value)
	}
	*p.lines = append(*p.lines, line)
	return nil
}

func (printer) Commit(context.Context, *sdk.Commit) error { return nil }

func TestADestinationGetsTheSameTypedValuesUnderBothCodecs(t *testing.T) {
	columns := []protocol.Column{{Name: "id", Type: protocol.Type{Kind: protocol.KindInteger}}, {Name: "at", Type: protocol.Type{Kind: protocol.KindTimestampTZ}}}
	source := sdk.NewSource(sdk.Info{Name: "source-rows"}, func(context.Context, struct{}) (sdk.Streams, error) {
		return sdk.Streams{{Name: "t", Columns: columns, Read: func(_ context.Context, _ *sdk.Request, out *sdk.Emitter) error {
			rows := out.Rows("extra", "at", "id")
			require.NoError(t, rows.Row(row.Value{}, row.Instant(time.Unix(1, 5)), row.Int(1)))
			require.NoError(t, out.Raw([]byte(`{"id":2}`)))
			require.Error(t, rows.Row(row.Int(0)))
			return rows.Row(row.Text("x"), row.Text("soon"), row.Int(3))
		}}}, nil
	})
	for _, typed := range []bool{false, true} {
		catalog := sdktest.Catalog(sdktest.Configure(protocol.Stream{Name: "t", JSONSchema: protocol.Schema(columns)}, protocol.FullRefresh, protocol.Append))
		catalog.Lighter = &protocol.CatalogOptions{Rows: typed}
		var wire bytes.Buffer
		file := sdktest.New(t, source, nil).File(catalog)
		require.Zero(t, source.Run(t.Context(), []string{"read", "--catalog", file}, strings.NewReader(""), &wire))
		assert.Equal(t, typed, bytes.IndexByte(wire.Bytes(), 0xF5) >= 0)

		var lines []string
		info := sdk.Info{Name: "destination-rows", Features: []protocol.Feature{protocol.FeatureRows}}
		destination := sdk.NewDestination(info, func(context.Context, struct{}) (printer, error) { return printer{lines: &lines}, nil })
		require.NoError(t, sdktest.New(t, destination, struct{}{}).WriteFrom(catalog, &wire).Err())
		assert.Equal(t, []string{"1 1970-01-01T00:00:01.000000005Z true", "2  true", `3  false extra="x"`}, lines)
	}
}
