// Package keepertest is the one test suite of destinations that keep checkpoints and guard ownership.
package keepertest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// A Destination is the one under test, with ways to reach a stream's data behind its back.
// It must write in the modes append and overwrite. Each stream has one integer column, id.
type Destination struct {
	*sdktest.Harness
	// Count returns the number of the stream's rows.
	Count func(stream string) int
	// Plant puts one row where the stream would be written, as someone else would.
	Plant func(stream string)
	// Remove deletes the stream's table, index or files.
	Remove func(stream string)
	// RaiseFormat makes what the destination has stored about the stream look like a newer version's.
	RaiseFormat func(stream string)
}

// Run runs the suite. Names are random, so the tests may share a server.
func Run(t *testing.T, open func(*testing.T) Destination) {
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) {
			unique := strings.ToLower(rand.Text()[:8])
			tests[name](t, load{Destination: open(t), connection: "main_" + unique, stream: "users_" + unique, mode: protocol.Append})
		})
	}
}

var tests = map[string]func(*testing.T, load){
	"SetCheckpointsStoresAllOrNone": func(t *testing.T, l load) {
		own := protocol.Checkpoint{Stream: l.id(), Seq: 1, Body: json.RawMessage(`{"n":9007199254740993,"s":"\u0000'?"}`)}
		own.Stream.Namespace = "ß"
		shared := protocol.Checkpoint{Seq: 2, Body: json.RawMessage(`{}`)}
		assert.ErrorContains(t, l.set(own, shared), sdk.ErrCheckpointMoved.Message)
		assert.Empty(t, l.checkpoints())

		shared.Seq = 1
		require.NoError(t, l.set(own, shared))
		own.Seq = 2
		assert.ErrorContains(t, l.set(own, shared), sdk.ErrCheckpointMoved.Message)
		own.Seq = 1
		stored := l.checkpoints()
		for i := range stored {
			stored[i].Missing = false // there is no data, of which a destination may say either
		}
		assert.ElementsMatch(t, []protocol.Checkpoint{own, shared}, stored)

		l.connection = strings.ToUpper(l.connection)
		assert.Empty(t, l.checkpoints())
	},

	"StaleRunCommitsNothing": func(t *testing.T, l load) {
		for _, l.mode = range []protocol.DestinationMode{protocol.Append, protocol.Overwrite} {
			stale := l.catalog()
			require.NoError(t, l.write(2).Err())
			before := l.checkpoints()
			assert.ErrorContains(t, l.Write(stale, l.input(5)...).Err(), sdk.ErrCheckpointMoved.Message)
			assert.Equal(t, 2, l.Count(l.stream))
			assert.Equal(t, before, l.checkpoints())
		}
	},

	"CheckpointIsMissingOnceItsDataIsGone": func(t *testing.T, l load) {
		require.NoError(t, l.write(2).Err())
		assert.False(t, l.checkpoints()[0].Missing)
		l.Remove(l.stream)
		assert.True(t, l.checkpoints()[0].Missing)
		require.NoError(t, l.write(2).Err())
		assert.False(t, l.checkpoints()[0].Missing)
	},

	"ALoadDoesNotResumeOnceItsDataIsGone": func(t *testing.T, l load) {
		require.NoError(t, l.write(2).Err())
		resuming := l.catalog()
		resuming.Streams[0].Lighter.Resumes = true
		l.Remove(l.stream)

		out := l.Write(resuming, l.input(1)...)
		require.ErrorContains(t, out.Err(), "during the load")
		assert.Equal(t, protocol.TransientError, protocol.AsFailure(out.Err()).Kind)
		assert.Equal(t, l.id(), out.FailedStream())
		assert.True(t, l.checkpoints()[0].Missing)
	},

	"D11ThirdPartyDataNeedsAdopting": func(t *testing.T, l load) {
		assert.Equal(t, protocol.OwnerNone, l.inspect().Owner)
		l.Plant(l.stream)
		assert.Equal(t, protocol.OwnerOther, l.inspect().Owner)
		assert.Empty(t, l.inspect().Writer)
		l.refused("did not write it", "--adopt="+l.stream+", which keeps its")
		l.mode = protocol.Overwrite
		l.refused("did not write it", "--adopt="+l.stream+", which replaces all its")
		assert.Equal(t, 1, l.Count(l.stream))

		require.NoError(t, l.adopting().write(2).Err())
		assert.Equal(t, protocol.OwnerSelf, l.inspect().Owner)
		require.NoError(t, l.write(3).Err())
		assert.Equal(t, 3, l.Count(l.stream))
	},

	"D5AnotherConnectionsDataNeedsAdopting": func(t *testing.T, l load) {
		require.NoError(t, l.write(2).Err())
		rival := l
		rival.connection += "_rival"
		rival.mode = protocol.Overwrite
		writer := fmt.Sprintf("stream %q of connection %q", l.stream, l.connection)
		assert.Equal(t, protocol.OwnerOther, rival.inspect().Owner)
		assert.Equal(t, writer, rival.inspect().Writer)
		rival.refused(writer, "--adopt="+l.stream)
		assert.Equal(t, 2, l.Count(l.stream))

		require.NoError(t, rival.adopting().write(3).Err())
		for _, c := range l.checkpoints() {
			assert.True(t, c.Missing, "the first connection cannot resume")
		}
		l.refused(rival.connection)
		assert.Equal(t, 3, l.Count(l.stream))
	},

	"NewerFormatIsRefused": func(t *testing.T, l load) {
		require.NoError(t, l.write(1).Err())
		next := l.catalog()
		l.RaiseFormat(l.stream)
		out, _ := l.Request(protocol.Request{Command: protocol.CommandCheckpoints, Connection: l.connection})
		assert.ErrorContains(t, out.Err(), "newer format")
		assert.ErrorContains(t, l.Write(next, l.input(2)...).Err(), "newer format")
		assert.Equal(t, 1, l.Count(l.stream))
	},
}

// A load writes one stream as a runner would.
type load struct {
	Destination
	connection, stream string
	mode               protocol.DestinationMode
	adopt              bool
}

func (l load) id() protocol.StreamID { return protocol.StreamID{Name: l.stream} }

func (l load) adopting() load {
	l.adopt = true
	return l
}

// catalog expects the checkpoint that is stored now.
func (l load) catalog() *protocol.ConfiguredCatalog {
	schema := protocol.Schema([]protocol.Column{{Name: "id", Type: protocol.Type{Kind: protocol.KindInteger}}})
	s := sdktest.Configure(protocol.Stream{Name: l.stream, JSONSchema: schema}, protocol.Incremental, l.mode)
	if l.mode == protocol.Overwrite {
		s.SyncMode = protocol.FullRefresh
	}
	s.Lighter = &protocol.StreamOptions{Checkpoint: &protocol.DestinationCheckpoint{}, Adopt: l.adopt}
	for _, c := range l.checkpoints() {
		s.Lighter.Checkpoint.Seq = c.Seq
	}
	catalog := sdktest.Catalog(s)
	catalog.Lighter = &protocol.CatalogOptions{Connection: l.connection}
	return catalog
}

func (l load) input(rows int) []*protocol.Message {
	var messages []*protocol.Message
	for i := range rows {
		messages = append(messages, sdktest.Record(l.id(), fmt.Sprintf(`{"id":%d}`, i)))
	}
	return append(messages, sdktest.State(l.id(), `{"at":1}`), sdktest.Complete(l.id()))
}

func (l load) write(rows int) *sdktest.Output { return l.Write(l.catalog(), l.input(rows)...) }

// refused requires a write to fail as the stream's own config error, with all the words in its message or hint.
func (l load) refused(words ...string) {
	l.T.Helper()
	out := l.write(9)
	require.Error(l.T, out.Err())
	failure := protocol.AsFailure(out.Err())
	assert.Equal(l.T, protocol.ConfigError, failure.Kind)
	assert.Equal(l.T, l.id(), out.FailedStream())
	for _, word := range words {
		assert.Contains(l.T, failure.Message+" "+failure.Hint, word)
	}
}

func (l load) checkpoints() []protocol.Checkpoint {
	l.T.Helper()
	out, reply := l.Request(protocol.Request{Command: protocol.CommandCheckpoints, Connection: l.connection})
	require.NoError(l.T, out.Err())
	return reply.Checkpoints
}

func (l load) set(checkpoints ...protocol.Checkpoint) error {
	out, _ := l.Request(protocol.Request{Command: protocol.CommandSetCheckpoints, Connection: l.connection, Checkpoints: checkpoints})
	return out.Err()
}

func (l load) inspect() protocol.Inspection {
	l.T.Helper()
	out, reply := l.Request(protocol.Request{Command: protocol.CommandInspect, Catalog: l.catalog()})
	require.NoError(l.T, out.Err())
	require.Len(l.T, reply.Inspections, 1)
	return reply.Inspections[0]
}
