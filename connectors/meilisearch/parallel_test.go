package meilisearch

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

func TestWriterStartsWhileAnotherIsHalfWay(t *testing.T) {
	early, late := newFixture(t), newFixture(t)
	late.id.Name += "_late"
	catalog, lateCatalog := early.catalog(protocol.Overwrite), late.catalog(protocol.Overwrite)
	in, feed := io.Pipe()
	done := make(chan error)
	go func() {
		defer in.Close()
		done <- early.WriteFrom(catalog, in).Err()
	}()
	for i, m := range early.input(`{"k":1,"v":"early"}`) {
		if i == 1 {
			assert.NoError(t, late.Write(lateCatalog, late.input(`{"k":1,"v":"late"}`)...).Err())
		}
		line, _ := protocol.Encode(m)
		_, _ = feed.Write(line) // done tells why it stopped reading
	}
	feed.Close()
	require.NoError(t, <-done)
	assert.Equal(t, []string{"early"}, early.values("v"))
	assert.Equal(t, []string{"late"}, late.values("v"))
}

func TestStreamsOfTwoWritersCannotShareAnIndex(t *testing.T) {
	f := newFixture(t)
	f.load(protocol.Overwrite, `{"k":1,"v":"first"}`)
	f.id.Namespace = "other"
	catalog := f.catalog(protocol.Overwrite)
	catalog.Streams[0].Stream.Namespace, catalog.Streams[0].Lighter.Checkpoint.Seq = f.id.Namespace, 0
	require.ErrorContains(t, f.Write(catalog, f.input(`{"k":2,"v":"second"}`)...).Err(), "holds stream")
	assert.Equal(t, []string{"first"}, f.values("v"))
}
