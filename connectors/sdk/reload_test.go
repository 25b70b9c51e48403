package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

func reloadOf(name string) *protocol.ConfiguredCatalog {
	catalog := catalogOf(protocol.Incremental, name)
	catalog.Streams[0].GenerationID, catalog.Streams[0].MinimumGenerationID = 2, 2
	catalog.Lighter = &protocol.CatalogOptions{Connection: "shop"}
	return catalog
}

// A sink is a destination that keeps nothing.
type sink struct{}

func (s sink) Begin(context.Context, *sdk.Load) (sdk.Writer, error) { return s, nil }
func (sink) Write(context.Context, *sdk.Record) error               { return nil }
func (sink) Commit(context.Context, *sdk.Commit) error              { return nil }
func (sink) Discard(context.Context, []*sdk.Target) error           { return nil }
func (sink) Close(context.Context) error                            { return nil }

func TestReloadKeepsOnlyTheLatestStatesAndCountsEveryRecord(t *testing.T) {
	const states = 300
	id := protocol.StreamID{Name: "a"}
	connector := sdk.NewDestination(sdk.Info{Modes: allModes}, func(context.Context, struct{}) (sink, error) { return sink{}, nil })
	for kind, state := range map[string]func(blob string) *protocol.Message{
		"stream": func(blob string) *protocol.Message { return sdktest.State(id, blob) },
		"shared": func(blob string) *protocol.Message {
			return &protocol.Message{Type: protocol.TypeState, State: &protocol.State{Type: protocol.StateGlobal, Global: &protocol.GlobalState{Shared: []byte(blob), Streams: []protocol.StreamState{}}}}
		},
	} {
		var input []*protocol.Message
		for i := range states {
			input = append(input, sdktest.Record(id, `{}`), state(fmt.Sprintf(`{"n":%d,"pad":%q}`, i+1, strings.Repeat("x", 10<<10))))
		}
		out := sdktest.New(t, connector, struct{}{}).Write(reloadOf("a"), append(input, sdktest.Complete(id))...)
		require.NoError(t, out.Err())
		echoes := out.States()
		require.NotEmpty(t, echoes)
		assert.Less(t, len(echoes), 30, kind)
		var counted int64
		for _, echo := range echoes {
			records, _ := echo.DestinationStats.Records()
			counted += records
			assert.Equal(t, input[2*counted-1].State.Body(), echo.Body(), "%s: an echo counts since the one before", kind)
		}
		assert.EqualValues(t, states, counted, kind)
	}
}

func TestReloadSendsItsLastCheckpoint(t *testing.T) {
	merging := catalogOf(protocol.Incremental, "a")
	merging.Lighter = &protocol.CatalogOptions{}
	merging.Streams[0].Lighter = &protocol.StreamOptions{KeepHistory: true}
	underAirbyte := reloadOf("a")
	underAirbyte.Lighter = nil
	for name, tt := range map[string]struct {
		catalog *protocol.ConfiguredCatalog
		pause   time.Duration
		err     error
		counts  []int64
	}{
		"replaced":      {catalog: reloadOf("a"), counts: []int64{3}},
		"merged":        {catalog: merging, counts: []int64{3}},
		"slow":          {catalog: reloadOf("a"), pause: 6 * time.Second, counts: []int64{2, 1}},
		"failed":        {catalog: reloadOf("a"), err: assert.AnError},
		"under Airbyte": {catalog: underAirbyte, counts: []int64{1, 1, 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			read := func(_ context.Context, _ *sdk.Request, out *sdk.Emitter) error {
				at := &position{}
				for at.N = 1; at.N <= 3; at.N++ {
					err := out.Record(at)
					time.Sleep(tt.pause)
					require.NoError(t, errors.Join(err, out.Checkpoint(at)))
				}
				return tt.err
			}
			source := sdk.NewSource(sdk.Info{}, func(context.Context, struct{}) (sdk.Streams, error) {
				return sdk.Streams{{Name: "a", Incremental: true, Read: read}}, nil
			})
			var counts []int64
			var sent int64
			for _, state := range sdktest.New(t, source, struct{}{}).Read(tt.catalog).States() {
				records, _ := state.SourceStats.Records()
				counts = append(counts, records)
				sent += records
				assert.JSONEq(t, fmt.Sprintf(`{"N":%d}`, sent), string(state.Stream.State), name)
			}
			assert.Equal(t, tt.counts, counts, name)
		})
	}
}
