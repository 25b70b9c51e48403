package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

func catalogOf(mode protocol.SyncMode, names ...string) *protocol.ConfiguredCatalog {
	catalog := sdktest.Catalog()
	for _, name := range names {
		catalog.Streams = append(catalog.Streams, sdktest.Configure(protocol.Stream{Name: name}, mode, protocol.Append))
	}
	return catalog
}

// outline gives each message in a few words, and leaves out the starts of streams.
func outline(out *sdktest.Output) (words []string) {
	for _, m := range out.Messages {
		switch {
		case m.Record != nil:
			words = append(words, m.Record.Stream+string(m.Record.Data))
		case m.State != nil:
			n, _ := m.State.SourceStats.Records()
			words = append(words, fmt.Sprint(m.State.Type, " after ", n))
		case m.ConnectionStatus != nil:
			words = append(words, string(m.ConnectionStatus.Status))
		case m.Trace == nil:
			words = append(words, string(m.Type))
		case m.Trace.StreamStatus == nil:
			words = append(words, string(m.Trace.Type))
		case m.Trace.StreamStatus.Status != protocol.StatusStarted && m.Trace.StreamStatus.Status != protocol.StatusRunning:
			words = append(words, m.Trace.StreamStatus.Stream.Name+" "+string(m.Trace.StreamStatus.Status))
		}
	}
	return words
}

type position struct{ N int }

// next is a stream that has one more record at each read.
func next(name string) sdk.Stream {
	return sdk.Stream{Name: name, Incremental: true, Read: func(_ context.Context, req *sdk.Request, out *sdk.Emitter) error {
		var at position
		if err := req.Resume(&at); err != nil {
			return err
		}
		at.N++
		return errors.Join(out.Record(at), out.Checkpoint(at))
	}}
}

func TestS7AFailedStreamDoesNotStopTheOthers(t *testing.T) {
	denied, panics := next("denied"), next("panics")
	denied.Read = func(context.Context, *sdk.Request, *sdk.Emitter) error { return protocol.Configf("no access") }
	panics.Read = func(_ context.Context, _ *sdk.Request, out *sdk.Emitter) error { panic(out.Raw([]byte("{\n}"))) }
	h := sdktest.New(t, sourceOf(sdk.Streams{next("a"), denied, panics, next("c")}), nil)
	out := h.Read(catalogOf(protocol.Incremental, "a", "denied", "panics", "c", "gone"))
	assert.Equal(t, 1, out.Code)
	assert.Equal(t, []string{
		"ERROR", "gone INCOMPLETE", `a{"N":1}`, "STREAM after 1", "a COMPLETE", "ERROR", "denied INCOMPLETE",
		"panics{ }", "ERROR", "panics INCOMPLETE", `c{"N":1}`, "STREAM after 1", "c COMPLETE",
	}, outline(out))
	assert.Equal(t, "gone", out.Messages[1].Trace.Error.Stream.Name)
}

func TestOnlyAnIncrementalReadUsesState(t *testing.T) {
	h := sdktest.New(t, sourceOf(sdk.Streams{next("a")}), nil)
	states := h.Read(catalogOf(protocol.Incremental, "a")).States()
	assert.Equal(t, []string{`{"N":2}`}, h.Read(catalogOf(protocol.Incremental, "a"), states...).Records("a"))
	assert.Equal(t, []string{`a{"N":1}`, "a COMPLETE"}, outline(h.Read(catalogOf(protocol.FullRefresh, "a"), states...)))

	backfill := catalogOf(protocol.Incremental, "a")
	backfill.Streams[0].Lighter = &protocol.StreamOptions{Range: &protocol.Range{From: "1", To: "2"}}
	assert.Equal(t, []string{`a{"N":1}`, "a COMPLETE"}, outline(h.Read(backfill, states...)))

	foreign := protocol.NewStreamState(protocol.StreamID{Name: "a"}, []byte(`{"N":"x"}`))
	assert.ErrorContains(t, h.Read(catalogOf(protocol.Incremental, "a"), foreign).Err(), "not one of this connector's")
}

// changeLog has one more change for each stream at each read.
type changeLog struct{ list sdk.Streams }

func (c changeLog) Streams(context.Context) ([]sdk.Stream, error) { return c.list, nil }

func (changeLog) ReadGlobal(_ context.Context, read *sdk.GlobalRead) error {
	var at position
	err := read.Resume(&at)
	at.N++
	states := map[protocol.StreamID]any{}
	for _, s := range read.Streams {
		err, states[s.ID] = errors.Join(err, s.Out.Record(at)), struct{}{}
	}
	return errors.Join(err, read.Checkpoint(at, states))
}

func logged(name string) sdk.Stream { return sdk.Stream{Name: name, Incremental: true, Global: true} }

func TestGlobalStreamsAreReadAfterFullRefreshesUnderOneCheckpoint(t *testing.T) {
	h := sdktest.New(t, sourceOf(changeLog{sdk.Streams{logged("a"), logged("b"), next("view"), next("full")}}), nil)
	catalog := catalogOf(protocol.Incremental, "a", "view", "b", "full")
	catalog.Streams[3].SyncMode = protocol.FullRefresh
	out := h.Read(catalog, h.Read(catalog).States()...)
	assert.Equal(t, []string{
		`full{"N":1}`, "full COMPLETE", `a{"N":2}`, `b{"N":2}`, "GLOBAL after 3", "a COMPLETE", "b COMPLETE",
		`view{"N":2}`, "GLOBAL after 1", "view COMPLETE",
	}, outline(out))
	assert.JSONEq(t, `{"shared_state":{"N":2},"stream_states":[
		{"stream_descriptor":{"name":"a"},"stream_state":{}},{"stream_descriptor":{"name":"view"},"stream_state":{"N":1}},
		{"stream_descriptor":{"name":"b"},"stream_state":{}}]}`, string(lines(t, out.States()[0].Global)))
}
