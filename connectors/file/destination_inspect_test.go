package file_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

func inspect(h *sdktest.Harness, catalog *protocol.ConfiguredCatalog) []protocol.Inspection {
	h.T.Helper()
	out, reply := h.Request(protocol.Request{Command: protocol.CommandInspect, Catalog: catalog})
	require.NoError(h.T, out.Err())
	require.Len(h.T, reply.Inspections, len(catalog.Streams))
	return reply.Inspections
}

func counting(s protocol.ConfiguredStream) protocol.ConfiguredStream {
	s.Lighter = &protocol.StreamOptions{Count: true}
	return s
}

func TestG4InspectSaysWhoseFilesTheyAre(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		h := f.put("orders.jsonl", "{\"id\":0}\n").destination(smallParts)
		both := []protocol.ConfiguredStream{counting(overwriting(users, idOnly)), overwriting(orders, idOnly)}
		found := inspect(h, catalogOf("shop", both...))
		assert.Equal(t, protocol.OwnerNone, found[0].Owner)
		assert.Equal(t, protocol.OwnerOther, found[1].Owner)
		assert.Contains(t, found[1].Label, "orders.jsonl")
		assert.Nil(t, found[1].Rows)
		assert.Equal(t, []string{"orders.jsonl"}, f.names())

		export(h, idOnly, large(3)...)
		own := inspect(h, catalogOf("shop", both...))[0]
		assert.Equal(t, protocol.OwnerSelf, own.Owner)
		assert.Equal(t, new(int64(3)), own.Rows)

		theirs := inspect(h, catalogOf("other", both...))[0]
		assert.Equal(t, protocol.OwnerOther, theirs.Owner)
		assert.Equal(t, `stream "users" of connection "shop"`, theirs.Writer)
		assert.Equal(t, new(int64(3)), theirs.Rows)
	})
}

func TestInspectGivesNoCountForAFolderOfVersion1(t *testing.T) {
	f := local(t)
	require.NoError(t, os.CopyFS(f.URL, os.DirFS("testdata/folder-v1")))
	found := inspect(f.destination(settings{"format": "csv"}), catalogOf("shop", counting(overwriting(users, idOnly))))[0]
	assert.Equal(t, protocol.OwnerSelf, found.Owner)
	assert.Nil(t, found.Rows)
}

func TestG4AdoptingOneStreamLeavesAnothersFiles(t *testing.T) {
	f := local(t).put("users.jsonl", "theirs").put("orders.jsonl", "theirs")
	adopting := overwriting(users, idOnly)
	adopting.Lighter = &protocol.StreamOptions{Adopt: true}

	out := f.destination().Write(catalogOf("shop", adopting, overwriting(orders, idOnly)), sdktest.Complete(users), sdktest.Complete(orders))
	assert.Contains(t, explain(t, out.Err()), "--adopt=orders, which replaces all its rows")
	assert.Equal(t, orders, out.FailedStream())
	assert.Equal(t, "theirs", f.get("users.jsonl"))

	require.NoError(t, f.destination().Write(catalogOf("shop", adopting), complete(users, `{"id":1}`)...).Err())
	assert.Equal(t, "{\"id\":1}\n", f.get("users.jsonl"))
	assert.Equal(t, "theirs", f.get("orders.jsonl"))
}

func TestOfTwoStreamsWithOneNameTheEarlierGoesOn(t *testing.T) {
	h := local(t).destination()
	export(h, idOnly)
	namesake := protocol.StreamID{Namespace: "archive", Name: "users"}
	found := inspect(h, catalogOf("shop", overwriting(namesake, idOnly), overwriting(users, idOnly)))
	require.NotNil(t, found[0].Obstacle)
	assert.Contains(t, found[0].Obstacle.Message, "would both be written")
	assert.Nil(t, found[1].Obstacle)
}

func TestG10AFolderInTheWayOfAFileIsThatStreamsTrouble(t *testing.T) {
	f := local(t)
	require.NoError(t, os.MkdirAll(filepath.Join(f.URL, "orders.jsonl", "keep"), 0o755))
	out := f.destination().Write(catalogOf("shop", overwriting(users, idOnly), overwriting(orders, idOnly)), sdktest.Complete(orders), sdktest.Complete(users))
	require.Error(t, out.Err())
	assert.Equal(t, orders, out.FailedStream())

	export(f.destination(), idOnly, `{"id":1}`)
	assert.Equal(t, "{\"id\":1}\n", f.get("users.jsonl"))
}
