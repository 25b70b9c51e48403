package sdk_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

var allModes = []protocol.DestinationMode{protocol.Overwrite, protocol.Append, protocol.AppendDedup}

type halfKeeper struct{ spy }

func (halfKeeper) Checkpoints(context.Context, string) ([]protocol.Checkpoint, error) {
	return []protocol.Checkpoint{{Seq: 7}}, nil
}

type wholeKeeper struct{ halfKeeper }

func (wholeKeeper) SetCheckpoints(context.Context, string, []protocol.Checkpoint) error { return nil }

// A pointerKeeper is a CheckpointKeeper only as a pointer.
type pointerKeeper struct{ halfKeeper }

func (*pointerKeeper) SetCheckpoints(context.Context, string, []protocol.Checkpoint) error {
	return nil
}

type execer struct{ spy }

func (execer) Exec(context.Context, []string) error { return nil }

type releaser struct{ sdk.Source }

func (releaser) Release(context.Context, string, string) error { return nil }

func destinationOf[D sdk.Destination](d D, features ...protocol.Feature) *sdk.Connector {
	return sdk.NewDestination(sdk.Info{Features: features}, func(context.Context, struct{}) (D, error) { return d, nil })
}

func TestG12AnAbilityThatTheSpecGetsWrongFailsTheCheck(t *testing.T) {
	for want, c := range map[string]*sdk.Connector{
		"implements sdk.CheckpointKeeper, but":    destinationOf[sdk.Destination](wholeKeeper{}),
		"implements sdk.Execer, but":              destinationOf[sdk.Destination](execer{}),
		"implements sdk.Releaser, but":            sourceOf[sdk.Source](releaser{}),
		"does not implement sdk.CheckpointKeeper": destinationOf(execer{}, protocol.FeatureCheckpoints),
		"only one of the two methods":             destinationOf(halfKeeper{}),
		"neither a destination nor an error":      destinationOf[sdk.Destination](nil),
	} {
		assert.ErrorContains(t, sdktest.New(t, c, nil).Check(), want)
	}
	write := sdktest.New(t, destinationOf[sdk.Destination](wholeKeeper{}), nil).Write(catalogOf(protocol.Incremental, "a"))
	assert.ErrorContains(t, write.Err(), "sdk.CheckpointKeeper")
}

func TestG12AnAbilityIsAdvertisedAndUsed(t *testing.T) {
	for name, c := range map[string]*sdk.Connector{
		"concrete type":    destinationOf(wholeKeeper{}),
		"pointer receiver": destinationOf(pointerKeeper{}),
		"listed":           destinationOf[sdk.Destination](wholeKeeper{}, protocol.FeatureCheckpoints),
	} {
		assert.True(t, c.Spec().Has(protocol.FeatureCheckpoints), name)
		out, reply := sdktest.New(t, c, nil).Request(protocol.Request{Command: protocol.CommandCheckpoints})
		require.NoError(t, out.Err(), name)
		assert.Len(t, reply.Checkpoints, 1, name)
	}
	assert.NoError(t, sdktest.New(t, sourceOf[sdk.Source](sdk.Streams{}), nil).Check(), "an interface that hides nothing")
}

func TestG12NoModesMeansOnlyAppend(t *testing.T) {
	c := destinationOf(spy(nil))
	assert.Equal(t, []protocol.DestinationMode{protocol.Append}, c.Spec().DestinationModes)
	catalog := catalogOf(protocol.FullRefresh, "a")
	catalog.Streams[0].DestinationMode = protocol.Overwrite
	assert.ErrorContains(t, sdktest.New(t, c, nil).Write(catalog).Err(), "cannot write in mode")
}

func TestG12AGlobalStreamNeedsReadGlobal(t *testing.T) {
	h := sdktest.New(t, sourceOf(sdk.Streams{{Name: "a", Incremental: true, Global: true}}), nil)
	discover, _ := h.Request(protocol.Request{Command: protocol.CommandDiscover})
	assert.ErrorContains(t, discover.Err(), "does not implement sdk.GlobalReader")
	assert.ErrorContains(t, h.Read(catalogOf(protocol.Incremental, "a")).Err(), "does not implement sdk.GlobalReader")
}

type onlyGlobal struct{ sdk.Source }

func (onlyGlobal) ReadGlobal(context.Context, *sdk.GlobalRead) error { return nil }

func TestG12AStreamWithNoReadDoesNotPanic(t *testing.T) {
	h := sdktest.New(t, sourceOf(onlyGlobal{sdk.Streams{{Name: "a", Incremental: true, Global: true}}}), nil)
	assert.EqualValues(t, []protocol.SyncMode{protocol.Incremental}, h.Discover()[0].SupportedSyncModes)
	assert.NoError(t, h.Read(catalogOf(protocol.Incremental, "a")).Err())
	assert.ErrorContains(t, h.Read(catalogOf(protocol.FullRefresh, "a")).Err(), "has no Read function")
}
