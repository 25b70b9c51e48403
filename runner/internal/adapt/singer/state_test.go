package singer

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func family(t require.TestingT) *catalog {
	return catalogOf(t, withMeta("a", "{}"), withMeta("b", "{}"), withMeta("child", `{"parent-tap-stream-id":"a"}`))
}

// saved returns the state file that a read of the streams leaves, once the tap has sent the state.
func saved(t require.TestingT, c *catalog, state string, choices ...string) []byte {
	r := &reader{catalog: c, streams: choose(t, c, choices...), latest: json.RawMessage(state)}
	r.checkpoint()
	m, err := protocol.Decode(r.out)
	require.NoError(t, err)
	return encode([]*protocol.State{m.State})
}

func resumed(t require.TestingT, c *catalog, file []byte, choices ...string) (string, error) {
	streams := choose(t, c, choices...)
	rest, err := c.resume(file, streams)
	return string(tapState(rest, streams)), err
}

func TestAStateComesBackAsItWas(t *testing.T) {
	var tree func(depth int) *rapid.Generator[any]
	tree = func(depth int) *rapid.Generator[any] {
		leaf := rapid.SampledFrom([]any{json.Number("9007199254740993"), "2024", nil, []any{"a"}})
		if depth == 0 {
			return leaf
		}
		return rapid.MapOfN(rapid.SampledFrom([]string{"bookmarks", "a", "b", "x"}), rapid.OneOf(leaf, tree(depth-1)), 1, 4).AsAny()
	}
	testenv.Check(t, func(t *rapid.T) {
		c, state := family(t), string(encode(tree(5).Draw(t, "state")))
		got, err := resumed(t, c, saved(t, c, state, "a=append", "b=append"), "a=append", "b=append")
		require.NoError(t, err)
		require.JSONEq(t, state, got)
		require.Equal(t, strings.Count(state, "9007199254740993"), strings.Count(got, "9007199254740993"))
	})
}

func TestAStreamThatIsReadAfreshGetsNoState(t *testing.T) {
	for _, tt := range []struct{ name, state, next, want string }{
		{"bookmarks", `{"bookmarks":{"a":1,"b":2},"currently_syncing":"b"}`, "a=append b=overwrite", `{"bookmarks":{"a":1}}`},
		{"top level", `{"a":1,"b":2}`, "a=append b=full-append", `{"a":1}`},
		{"by account", `{"bookmarks":{"acme":{"a":1,"b":2}},"versions":{"b":3}}`, "a=append b=overwrite", `{"bookmarks":{"acme":{"a":1}}}`},
		{"a rest that may be its cursor", `{"bookmarks":{"a":1},"since":2}`, "a=append b=overwrite", `{"bookmarks":{"a":1}}`},
		{"a rest that may be anyone's", `{"since":2}`, "a=append b=overwrite", "does not show which part"},
		{"no object", `"cursor"`, "a=append b=append", `"cursor"`},
		{"not selected before", `{"bookmarks":{"b":1,"child":2}}`, "b=append child=append", `{"bookmarks":{"b":1}}`},
		{"child of an upsert", `{"bookmarks":{"a":1,"b":2}}`, "a=upsert b=upsert child=overwrite", `{"bookmarks":{"b":2}}`},
		{"child of an append", `{"bookmarks":{"a":1}}`, "a=append child=overwrite", "only through the new rows of a"},
	} {
		c := family(t)
		got, err := resumed(t, c, saved(t, c, tt.state, "a=append", "b=append"), strings.Fields(tt.next)...)
		if json.Valid([]byte(tt.want)) {
			assert.Equal(t, tt.want, got, tt.name)
		} else {
			assert.ErrorContains(t, err, tt.want, tt.name)
		}
	}
}

func TestSavedStateFormats(t *testing.T) {
	const version1 = `[{"type":"GLOBAL","global":{"shared_state":{"singer_format":1,"value":{"x":1}},
		"stream_states":[{"stream_descriptor":{"name":"a"},"stream_state":{"value":{"bookmarks":{"a":2}},"version":3}}]}}]`
	for _, file := range []string{version1, `{"x":1,"bookmarks":{"a":2,"b":4}}`} { // the second is a tap's own
		got, err := resumed(t, family(t), []byte(file), "a=upsert")
		require.NoError(t, err)
		assert.Equal(t, `{"x":1,"bookmarks":{"a":2}}`, got)
	}
	_, err := resumed(t, family(t), []byte(strings.Replace(version1, `format":1`, `format":3`, 1)), "a=upsert")
	assert.ErrorContains(t, err, "newer format")
}

func TestP7WhichSavedStreamsHaveKeptUpWithTheLog(t *testing.T) {
	const streams = `"stream_states":[
		{"stream_descriptor":{"name":"a"},"stream_state":{"value":{"bookmarks":{"a":{"lsn":9}}},"version":3}},
		{"stream_descriptor":{"name":"b"},"stream_state":{"value":{"bookmarks":{"b":{"lsn":2}}},"version":3}},
		{"stream_descriptor":{"name":"dropped"},"stream_state":{"value":{},"version":3}},
		{"stream_descriptor":{"name":"binlog"},"stream_state":{"value":{"bookmarks":{"binlog":{"log_file":"bin.1","log_pos":4}}}}}]`
	const log = `{"replication-method":"LOG_BASED"}`
	c := catalogOf(t, withMeta("a", log), withMeta("b", log), withMeta("dropped", log), withMeta("binlog", log), withMeta("new", log))
	for shared, want := range map[string][]logPhase{
		`{"singer_format":1}`:                   {logFollowing, logFollowing, logBehind, logFollowing, logStarting},
		`{"singer_format":2,"following":["a"]}`: {logFollowing, logBehind, logBehind, logFollowing, logStarting},
	} {
		chosen := choose(t, c, "a=upsert", "b=upsert", "dropped=upsert", "binlog=upsert", "new=upsert")
		rest, err := c.resume([]byte(`[{"type":"GLOBAL","global":{"shared_state":`+shared+`,`+streams+`}}]`), chosen)
		require.NoError(t, err)
		for i, s := range chosen {
			assert.Equal(t, want[i], s.phase, "%s in %s", s.id, shared)
		}
		assert.Contains(t, string(tapState(rest, chosen)), `"currently_syncing":null`)
	}
}

// read returns what a read prints when the tap prints the lines and exits 0.
func read(t *testing.T, features []protocol.Feature, state []byte, mode string, lines ...string) string {
	s, c := idleSession(t), family(t)
	s.stdout.r, s.stdout.w = io.Pipe()
	configured := configure(c, "a="+mode)
	configured.Lighter = &protocol.CatalogOptions{DestinationFeatures: features}
	r, err := newReader(s, c, configured)
	require.NoError(t, err)
	_, err = c.resume(state, r.streams)
	require.NoError(t, err)
	defer r.dropSpools()
	go func() {
		err := r.translate(strings.NewReader(strings.Join(lines, "\n")))
		if err == nil {
			err = r.finish(true)
		}
		s.stdout.w.CloseWithError(err)
	}()
	out, err := io.ReadAll(s.stdout.r)
	require.NoError(t, err)
	return string(out)
}

func TestS5ANewVersionThatCannotReplaceTheOld(t *testing.T) {
	const (
		record   = `{"type":"RECORD","stream":"a","version":2,"record":{"id":1}}`
		bookmark = `{"type":"STATE","value":{"bookmarks":{"a":"moved"}}}`
		activate = `{"type":"ACTIVATE_VERSION","stream":"a","version":2}`
	)
	at := func(version string) []byte {
		return []byte(`[{"type":"GLOBAL","global":{"shared_state":{"singer_format":1},"stream_states":[{"stream_descriptor":{"name":"a"},"stream_state":{"value":{},` + version + `}}]}}]`)
	}
	truncates := []protocol.Feature{protocol.FeatureUnchanged}

	out := read(t, nil, at(`"version":1`), "upsert", record, bookmark, activate)
	assert.Contains(t, out, "--refresh=a --keep-history")
	assert.NotRegexp(t, `"moved"|"RECORD"|"COMPLETE"`, out)

	out = read(t, truncates, at(`"version":1`), "append", record, bookmark, activate)
	assert.Regexp(t, `(?s)earlier rows stay.*"RECORD".*moved.*"COMPLETE"`, out)
	assert.NotContains(t, out, "lighter_truncate")

	out = read(t, truncates, at(`"version":1`), "upsert", record, bookmark)
	assert.Regexp(t, `(?s)"RECORD".*moved.*"version":2,"mixed":true`, out)
	assert.NotContains(t, out, "lighter_truncate", "it was never activated")

	out = read(t, truncates, at(`"version":2,"mixed":true`), "upsert", activate)
	assert.Contains(t, out, "--refresh=a --keep-history", "a truncate would take the version's rows of the run before")
	assert.NotContains(t, out, "lighter_truncate")
}
