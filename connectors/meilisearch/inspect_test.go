package meilisearch

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

func (f *fixture) inspection() protocol.Inspection {
	f.T.Helper()
	out, reply := f.Request(protocol.Request{Command: protocol.CommandInspect, Catalog: f.catalog(protocol.Overwrite)})
	require.NoError(f.T, out.Err())
	require.Len(f.T, reply.Inspections, 1)
	return reply.Inspections[0]
}

func TestG4InspectSaysWhoseIndexItIs(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, protocol.OwnerNone, f.inspection().Owner)

	f.meili.Must("POST", f.path("/documents?primaryKey=k"), `[{"k":"a"},{"k":"b"}]`)
	found := f.inspection()
	assert.Equal(t, protocol.OwnerOther, found.Owner)
	assert.Equal(t, new(int64(2)), found.Rows)
	assert.Empty(t, found.Writer)

	f.options.Adopt = true
	f.load(protocol.Overwrite, `{"k":"c"}`)
	assert.Equal(t, protocol.OwnerSelf, f.inspection().Owner)

	f.options.Connection = "another"
	found = f.inspection()
	assert.Equal(t, protocol.OwnerOther, found.Owner)
	assert.Contains(t, found.Writer, `of connection "`+f.id.Name)
}

func TestG4AdoptingOneStreamLeavesAnothersIndex(t *testing.T) {
	f := newFixture(t)
	second := *f
	second.id.Name += "_second"
	for _, each := range []*fixture{f, &second} {
		each.meili.Must("POST", each.path("/documents?primaryKey=k"), `[{"k":"a","v":"theirs"}]`)
	}
	catalog := f.catalog(protocol.Overwrite)
	catalog.Streams[0].Lighter.Adopt = true
	catalog.Streams = append(catalog.Streams, second.catalog(protocol.Overwrite).Streams...)

	out := f.Write(catalog, append(f.input(), second.input()...)...)
	require.Error(t, out.Err())
	assert.Equal(t, second.id, out.FailedStream())
	assert.Contains(t, protocol.AsFailure(out.Err()).Hint, "--adopt="+second.id.Name+", which replaces all its documents")

	catalog.Streams = catalog.Streams[:1]
	require.NoError(t, f.Write(catalog, f.input(`{"k":"a","v":"ours"}`)...).Err())
	assert.Equal(t, []string{"ours"}, f.values("v"))
	assert.Equal(t, []string{"theirs"}, second.values("v"))
}

func TestG10ABadRecordIsItsStreamsTroubleAndADeadServerIsNot(t *testing.T) {
	f := newFixture(t)
	f.config["settings"] = map[string]any{f.id.Name: map[string]any{"filterableAttributes": []string{"_geo"}}}
	for _, record := range []string{`{"v":"no key"}`, `{"k":1,"_geo":"nowhere"}`} {
		out := f.try(protocol.AppendDedup, record)
		require.Error(t, out.Err(), record)
		assert.Equal(t, f.id, out.FailedStream(), record)
	}

	defer f.breakAt(f.path("/documents"), false)()
	out := f.try(protocol.AppendDedup, `{"k":1}`)
	require.Error(t, out.Err())
	assert.Zero(t, out.FailedStream())
}
