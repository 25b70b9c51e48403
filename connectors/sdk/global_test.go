package sdk_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// scriptedLog offers the global streams a and b.
type scriptedLog func(*sdk.GlobalRead) error

func (scriptedLog) Streams(context.Context) ([]sdk.Stream, error) {
	return sdk.Streams{logged("a"), logged("b")}, nil
}

func (s scriptedLog) ReadGlobal(_ context.Context, read *sdk.GlobalRead) error { return s(read) }

func TestG11TheLogGoesOnWithoutAStreamThatCannotBeRead(t *testing.T) {
	catalog := catalogOf(protocol.Incremental, "a", "gone", "failed")
	all := changeLog{sdk.Streams{logged("a"), logged("gone"), logged("failed")}}
	states := sdktest.New(t, sourceOf(all), nil).Read(catalog).States()
	require.Len(t, states, 1)

	catalog = catalogOf(protocol.Incremental, "a", "gone")
	catalog.Lighter = &protocol.CatalogOptions{Stopped: []protocol.StreamID{{Name: "failed"}}}
	var stopped []protocol.StreamID
	log := scriptedLog(func(read *sdk.GlobalRead) error {
		stopped = slices.Collect(maps.Keys(read.Stopped))
		return changeLog{}.ReadGlobal(t.Context(), read)
	})
	out := sdktest.New(t, sourceOf(log), nil).Read(catalog, states...)
	assert.Equal(t, []string{"ERROR", "gone INCOMPLETE", `a{"N":2}`, "GLOBAL after 1", "a COMPLETE"}, outline(out))
	assert.ElementsMatch(t, []protocol.StreamID{{Name: "gone"}, {Name: "failed"}}, stopped)
}

func TestG11AStateStaysGlobalWhileEveryGlobalStreamIsLeftOut(t *testing.T) {
	h := sdktest.New(t, sourceOf(changeLog{sdk.Streams{logged("a"), next("view")}}), nil)
	states := h.Read(catalogOf(protocol.Incremental, "a", "view")).States()
	out := h.Read(catalogOf(protocol.Incremental, "view"), states[len(states)-1])
	assert.Equal(t, []string{`view{"N":2}`, "GLOBAL after 1", "view COMPLETE"}, outline(out))
}

func TestG11NoCheckpointCoversTheRecordsOfAStoppedStream(t *testing.T) {
	tests := []struct {
		name string
		// sent has the positions of the streams that have a record when b is stopped.
		sent   []int
		reload bool
		want   []string
	}{
		{name: "nothing sent", want: []string{"ERROR", "b INCOMPLETE", "GLOBAL after 0", "a COMPLETE"}},
		{name: "only its own", sent: []int{1}, want: []string{"b{}", "ERROR", "b INCOMPLETE", "GLOBAL after 1", "a COMPLETE"}},
		{name: "only another's", sent: []int{0}, want: []string{"a{}", "ERROR", "GLOBAL after 1", "a COMPLETE", "b INCOMPLETE"}},
		{name: "both", sent: []int{0, 1}, want: []string{"a{}", "b{}", "ERROR", "ERROR", "a INCOMPLETE", "b INCOMPLETE"}},
		{name: "beside a reload", reload: true, want: []string{"ERROR", "ERROR", "a INCOMPLETE", "b INCOMPLETE"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			log := scriptedLog(func(read *sdk.GlobalRead) (err error) {
				for _, i := range tt.sent {
					err = errors.Join(err, read.Streams[i].Out.Raw([]byte("{}")))
				}
				if err := errors.Join(err, read.Stop(read.Streams[1].ID, protocol.Configf("swapped"))); err != nil {
					return err
				}
				return read.Checkpoint(position{1}, nil)
			})
			catalog := catalogOf(protocol.Incremental, "a", "b")
			catalog.Streams[0].Lighter = &protocol.StreamOptions{KeepHistory: tt.reload}
			out := sdktest.New(t, sourceOf(log), nil).Read(catalog)
			assert.Equal(t, tt.want, outline(out))
			for _, m := range out.Messages {
				if m.Trace != nil && m.Trace.Error != nil {
					kind := map[string]protocol.FailureKind{"a": protocol.TransientError, "b": protocol.ConfigError}
					assert.Equal(t, kind[m.Trace.Error.Stream.Name], m.Trace.Error.FailureType)
				}
			}
		})
	}
}
