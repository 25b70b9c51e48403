package protocol_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

func TestACatalogIsTheSameWrittenInPieces(t *testing.T) {
	extra := protocol.Extra{"later": json.RawMessage(`{"streams":[]}`)}
	sameLine := func(whole any, line *bytes.Buffer) {
		want, err := protocol.Marshal(whole)
		require.NoError(t, err)
		require.JSONEq(t, string(want), line.String())
		require.Equal(t, line.Len()-1, strings.IndexByte(line.String(), '\n'))
		line.Reset()
	}
	var line bytes.Buffer
	catalog := &protocol.Catalog{}
	req := protocol.Request{Command: protocol.CommandRead, Config: json.RawMessage(`{"streams":[]}`), State: json.RawMessage("[\n]")}
	for n := range 4 {
		require.NoError(t, protocol.WriteCatalog(&line, slices.Values(catalog.Streams)))
		sameLine(protocol.Message{Type: protocol.TypeCatalog, Catalog: catalog}, &line)
		require.NoError(t, protocol.WriteRequest(&line, req))
		sameLine(req, &line)

		stream := protocol.Stream{Name: "a<b", JSONSchema: json.RawMessage("{\n}"), Extra: extra}
		catalog.Streams = append(catalog.Streams, stream)
		req.Catalog = &protocol.ConfiguredCatalog{Streams: slices.Repeat([]protocol.ConfiguredStream{{Stream: stream}}, n)}
		if n > 1 {
			req.Catalog.Lighter, req.Catalog.Extra = &protocol.CatalogOptions{Connection: "shop"}, extra
		}
	}
}

func TestCheckpointsWrittenInPiecesAreOneReply(t *testing.T) {
	checkpoints := []protocol.Checkpoint{
		{Stream: protocol.StreamID{Name: "a"}, Seq: 1, Body: json.RawMessage(`{"version":1}`)},
		{Seq: 2, Body: json.RawMessage(`{}`), Missing: true},
	}
	var line bytes.Buffer
	require.NoError(t, protocol.WriteCheckpoints(&line, checkpoints))
	want, err := protocol.Encode(&protocol.Message{Type: protocol.TypeReply, Reply: &protocol.Reply{Checkpoints: checkpoints}})
	require.NoError(t, err)
	require.Equal(t, string(want), line.String())
}

func TestARequestWithABrokenStateIsNotWritten(t *testing.T) {
	var line bytes.Buffer
	err := protocol.WriteRequest(&line, protocol.Request{Command: protocol.CommandRead, State: json.RawMessage(`{"a":`)})
	require.ErrorAs(t, err, new(*json.MarshalerError))
	require.Zero(t, line.Len())
}
