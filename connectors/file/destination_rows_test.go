package file_test

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
	"github.com/lighterdata/lighter/protocol/row/rowtest"
)

// exportBothWays returns the file that the rows give as JSON lines, and the one that they give in a frame.
func exportBothWays(f *folder, config settings, columns []protocol.Column, names []string, rows ...[]row.Value) (fromLines, fromFrame string) {
	f.t.Helper()
	batch := row.Batch{Stream: users, Columns: names}
	objects := row.NewObjectEncoder(names)
	var lines, frame bytes.Buffer
	for _, values := range rows {
		batch.Add(values)
		data := bytes.ReplaceAll(objects.Append(nil, values), []byte("\n"), []byte(" "))
		lines.Write(protocol.AppendRecordEnd(append(protocol.RecordPrefix(users), data...), []byte("1"), nil))
	}
	require.NoError(f.t, batch.WriteFrame(&frame))
	end, err := protocol.Encode(sdktest.Complete(users))
	require.NoError(f.t, err)
	write := func(input *bytes.Buffer) string {
		input.Write(end)
		require.NoError(f.t, os.RemoveAll(f.URL))
		require.NoError(f.t, f.destination(config).WriteFrom(catalogOf("shop", overwriting(users, columns)), input).Err())
		return f.get(f.names()[0])
	}
	return write(&lines), write(&frame)
}

func TestTypedRowsGiveTheSameFilesAsJSON(t *testing.T) {
	types := []protocol.Type{decimal("", 6, 2).Type, list("", protocol.KindInteger).Type, {Kind: protocol.KindJSON, System: "jsonb"}}
	for _, kind := range []protocol.Kind{
		protocol.KindString, protocol.KindBoolean, protocol.KindInteger, protocol.KindFloat, protocol.KindDecimal, protocol.KindBinary, protocol.KindUUID,
		protocol.KindDate, protocol.KindTime, protocol.KindTimeTZ, protocol.KindTimestamp, protocol.KindTimestampTZ, protocol.KindJSON, protocol.KindObject,
	} {
		types = append(types, protocol.Type{Kind: kind})
	}
	var columns []protocol.Column
	everyName := []string{"undeclared", "_lighter_meta"}
	for i, of := range types {
		columns = append(columns, protocol.Column{Name: fmt.Sprint("c", i), Type: of})
		everyName = append(everyName, columns[i].Name)
	}
	awkwardText := rapid.Map(rapid.StringMatching(`[-=+@',;"\\\r\x7f (a1]{0,3}`), row.Text)
	value := rapid.OneOf(rapid.Custom(rowtest.Value), awkwardText)
	f := local(t)
	testenv.Check(t, func(t *rapid.T) {
		names := rapid.Permutation(everyName).Draw(t, "names")[1:]
		rows := rapid.SliceOfN(rapid.SliceOfN(value, len(names), len(names)), 1, 8).Draw(t, "rows")
		config := rapid.SampledFrom([]settings{{}, asCSV, {"format": "csv", "formula_guard": false}, asParquet}).Draw(t, "config")
		fromLines, fromFrame := exportBothWays(f, config, columns, names, rows...)
		require.Equal(t, fromLines, fromFrame)
	})
}

func TestALineFeedInTypedJSONDoesNotEndTheRow(t *testing.T) {
	pretty := row.Raw([]byte("{\n\"a\": 1\n}"))
	for _, config := range []settings{{}, asCSV, asParquet} {
		f := local(t)
		fromLines, fromFrame := exportBothWays(f, config, []protocol.Column{column("doc", protocol.KindJSON)}, []string{"doc", "late"}, []row.Value{pretty, pretty})
		assert.Equal(t, fromLines, fromFrame)
		records := readAll(f.source(""))
		require.Len(t, records, 1)
		assert.JSONEq(t, `{"doc":{"a":1},"late":{"a":1}}`, records[0])
	}
}
