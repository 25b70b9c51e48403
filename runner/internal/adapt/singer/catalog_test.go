package singer

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

func catalogOf(t require.TestingT, entries ...string) *catalog {
	c, err := newCatalog(parseObject([]byte(`{"streams":[`+strings.Join(entries, ",")+`]}`)), &descriptor{})
	require.NoError(t, err)
	return c
}

// withMeta returns an entry that has the stream metadata.
func withMeta(name, metadata string) string {
	return `{"stream":"` + name + `","schema":{},"metadata":[{"breadcrumb":[],"metadata":` + metadata + `}]}`
}

// configure selects streams, each given as TAP_STREAM_ID=MODE.
func configure(c *catalog, choices ...string) *protocol.ConfiguredCatalog {
	configured := &protocol.ConfiguredCatalog{}
	for _, choice := range choices {
		name, mode, _ := strings.Cut(choice, "=")
		s := protocol.ConfiguredStream{Stream: c.byName[name][0].stream(true)}
		s.SyncMode, s.DestinationMode = plan.Mode(mode).Protocol()
		configured.Streams = append(configured.Streams, s)
	}
	return configured
}

func choose(t require.TestingT, c *catalog, choices ...string) []*stream {
	streams, err := c.choose(configure(c, choices...))
	require.NoError(t, err)
	return streams
}

func TestReplicationMethods(t *testing.T) {
	for metadata, want := range map[string][3]any{ // incremental, the tap's own cursor, which
		`{}`: {true, false, ""},
		`{"forced-replication-method":"FULL_TABLE","valid-replication-keys":["at"]}`:  {false, false, ""},
		`{"forced-replication-method":{"replication-method":"FULL_TABLE"}}`:           {false, false, ""},
		`{"forced-replication-method":"INCREMENTAL","valid-replication-keys":"at"}`:   {true, true, "at"},
		`{"forced-replication-method":"","valid-replication-keys":["made","edited"]}`: {true, false, ""},
		`{"replication-method":"LOG_BASED"}`:                                          {true, true, ""},
	} {
		e := catalogOf(t, withMeta("a", metadata)).entries[0]
		s := e.stream(true)
		assert.Equal(t, want, [3]any{len(s.SupportedSyncModes) == 2, s.SourceDefinedCursor, strings.Join(s.DefaultCursorField, "")}, metadata)
		assert.Len(t, e.stream(false).SupportedSyncModes, 1, "a tap that takes no state")
	}

	c := catalogOf(t, withMeta("a", `{"valid-replication-keys":["made","edited"]}`))
	configured := configure(c, "a=append")
	configured.Streams[0].CursorField = []string{"id"}
	_, err := c.choose(configured)
	assert.ErrorContains(t, err, `cannot follow the cursor "id"`)
}

func TestSelectionIsSaidInEveryWay(t *testing.T) {
	c := catalogOf(t,
		`{"stream":"a","odd":1.10,"schema":{"properties":{"id":{},"name":{},"secret":{},"blob":{}}},"metadata":[
			{"breadcrumb":[],"metadata":{"parent-tap-stream-id":"parent"}},
			{"breadcrumb":["properties","id"],"metadata":{"inclusion":"automatic"}},
			{"breadcrumb":["properties","blob"],"metadata":{"inclusion":"unsupported"}}]}`,
		`{"stream":"parent","schema":{}}`, `{"stream":"legacy","schema":{"properties":{"x":{}}}}`)
	streams := choose(t, c, "a=overwrite")
	assert.JSONEq(t, `{"type":"object","properties":{"id":{},"name":{},"secret":{}}}`, string(streams[0].Stream.JSONSchema))
	streams[0].Stream.JSONSchema = []byte(`{"properties":{"name":{}}}`)

	entries := decode[[]object](c.selection(streams).get("streams"))
	a, parent, legacy := newEntry(entries[0], &descriptor{}), newEntry(entries[1], &descriptor{}), newEntry(entries[2], &descriptor{})
	for field, selected := range map[string]string{"id": "true", "name": "true", "secret": "false", "blob": "false"} {
		assert.True(t, a.fields[field].is("selected", selected), field)
	}
	assert.True(t, a.meta.is("selected", "true") && a.child("schema").is("selected", "true") && a.is("odd", "1.10"))
	assert.Equal(t, fullTable, a.meta.text("replication-method"))
	assert.True(t, parent.meta.is("selected", "true"))
	assert.True(t, legacy.meta.is("selected", "false"))
	assert.JSONEq(t, `{"selected":false,"properties":{"x":{"selected":false}}}`, string(legacy.get("schema")))
}

func TestTablesOfOneNameStayApart(t *testing.T) {
	table := func(schema string) string {
		return `{"tap_stream_id":"` + schema + `-t","stream":"t","table_name":"t","schema":{},"metadata":[{"breadcrumb":[],"metadata":{"schema-name":"` + schema + `"}}]}`
	}
	c := catalogOf(t, table("x"), table("y"))
	r, err := newReader(idleSession(t), c, configure(c, "x-t=overwrite", "y-t=overwrite"))
	require.NoError(t, err)
	assert.Contains(t, string(c.selection(r.streams).raw()), `"stream":"y-t"`)
	require.NoError(t, r.line([]byte(`{"type":"RECORD","stream":"y-t","record":{}}`)))
	assert.Contains(t, string(r.out), `"stream":"t","namespace":"y"`)
	assert.ErrorContains(t, r.line([]byte(`{"type":"RECORD","stream":"t","record":{}}`)), "cannot be told apart")
}

func TestAChangedSchemaIsReported(t *testing.T) {
	c := catalogOf(t, `{"stream":"a","schema":{"properties":{"n":{"type":"integer"},
		"at":{"anyOf":[{"type":"string","format":"date-time"},{"type":["string","null"]}]}}}}`)
	r, err := newReader(idleSession(t), c, configure(c, "a=overwrite"))
	require.NoError(t, err)
	assert.Equal(t, protocol.KindTimestampTZ, protocol.Columns(r.streams[0].Stream.JSONSchema)[1].Type.Kind)
	require.NoError(t, r.line([]byte(`{"type":"SCHEMA","stream":"a","schema":{"properties":{"n":{"type":"string"},"new":{}}}}`)))
	assert.Contains(t, string(r.out), `column \"n\" as string, though its catalog says integer`)
	assert.Contains(t, string(r.out), `column \"new\" that its catalog does not list`)
}

func TestDraft4BoundsAreRewritten(t *testing.T) {
	got := schemaForTarget([]byte(`{"properties":{"maximum":{"type":"array","items":{"maximum":1.50,"exclusiveMaximum":true,"minimum":0,"exclusiveMinimum":false}}}}`))
	assert.Equal(t, `{"properties":{"maximum":{"type":"array","items":{"exclusiveMaximum":1.50,"minimum":0}}},"type":"object"}`, string(got.raw()))
}
