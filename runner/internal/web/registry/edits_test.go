package registry

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

func drawOptions(t *rapid.T) StreamOptions {
	names := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"email", "Email", "email.1", "ssn", "name"}), 0, 3, rapid.ID)
	o := StreamOptions{Hash: names.Draw(t, "hash")}
	prefix := rapid.SampledFrom([]string{"", "-"}).Draw(t, "prefix")
	for _, name := range names.Draw(t, "select") {
		o.Select = append(o.Select, prefix+name)
	}
	return o
}

// plainColumns returns the columns that a sync with those options lets through as they are.
func plainColumns(t *rapid.T, o StreamOptions) (names []string) {
	catalog := &protocol.Catalog{Streams: []protocol.Stream{{
		Name: "people", SupportedSyncModes: []protocol.SyncMode{protocol.FullRefresh},
		JSONSchema: json.RawMessage(`{"properties":{"id":{},"email":{},"Email":{},"email.1":{},"ssn":{},"name":{}}}`),
	}}}
	ends := plan.Ends{Source: &protocol.Spec{}, Dest: &protocol.Spec{DestinationModes: []protocol.DestinationMode{protocol.Overwrite}}}
	o.Mode = plan.Overwrite
	selection := (&Draft{Streams: map[string]StreamOptions{"people": o}}).selection()
	streams, err := plan.Build(&selection, catalog, ends)
	require.NoError(t, err)
	for _, c := range streams[0].Columns {
		if !c.Hash {
			names = append(names, c.Name)
		}
	}
	return names
}

func TestAnEditThatExposesNothingLetsNoMoreThrough(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		before, after := drawOptions(t), drawOptions(t)
		require.Empty(t, before.exposes(before))
		if after.exposes(before) != "" {
			return
		}
		plainBefore := plainColumns(t, before)
		for _, name := range plainColumns(t, after) {
			require.True(t, slices.Contains(plainBefore, name), name)
		}
	})
}

func TestAnEditThatListsAColumnExposesTheFieldsInsideIt(t *testing.T) {
	nested, whole := StreamOptions{Hash: []string{"User.email"}}, StreamOptions{Hash: []string{"user"}}
	require.NotEmpty(t, StreamOptions{Select: []string{"user"}}.exposes(nested))
	require.NotEmpty(t, StreamOptions{Select: []string{"user.email"}}.exposes(whole))
	require.Empty(t, StreamOptions{Select: []string{"user"}, Hash: nested.Hash}.exposes(nested))
	require.Empty(t, StreamOptions{Select: []string{"user.name"}}.exposes(nested))
}

func TestAnEditIsRefusedIfAnotherCameWhileItWasChecked(t *testing.T) {
	r, v := openVersion1(t)
	before := v.Connections[0].Draft
	first, second := *before, *before
	first.Schedule, second.Schedule = "@every 1m", "@every 2m"
	require.NoError(t, r.replace(t.Context(), before, &first))
	require.ErrorIs(t, r.replace(t.Context(), before, &second), ErrChanged)
}

func TestTheOptionsOfUntickedStreamsOpenAndAreNotExported(t *testing.T) {
	r, _ := openVersion1(t)
	const saved = `{"version":1,"body":{"name":"b","source":"x","dest":"y","streams":{"rooms":{}},"unticked":{"people":{"hash":["email"]}}}}`
	require.NoError(t, r.Store.SaveDocument(t.Context(), kindConnection, "b", []byte(saved)))
	v, err := r.View(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"email"}, v.drafts["b"].Options("people").Hash)
	exported, err := r.Export(v)
	require.NoError(t, err)
	require.NotContains(t, string(exported), "people")
}
