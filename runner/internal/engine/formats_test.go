package engine_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// Version 1 of what the engine stores. These must open for good.
const (
	definitionV1 = `{"version":1,"name":"test","source":{"use":"exec:source","config":{"host":"one"}},"dest":{"use":"exec:dest","config":{}},` +
		`"streams":{"defaults":{"mode":"upsert"},"rules":[{"pattern":"a","as":"b"}]},"retries":2,"idle_timeout":60000000000}`
	loadRecordV1 = `{"version":1,"generation":4,"stream":{"name":"a"},"dest":{"name":"b"},` +
		`"from":{"address":"source","instance":"config:97a5136657b1381138e40c95","assumed":true},"to":{"address":"dest","instance":"config:e3b0c44298fc1c149afbf4c8","assumed":true},` +
		`"mode":"upsert","cursor":["id"],"key":[["id"]],"columns":[{"name":"id","as":"id"}],"job":"J"}`
	updateV1  = `{"version":1,"keys":{"password":"rotated-by-the-connector"}}`
	secretsV1 = `{"version":1,"secrets":[{"Path":["credentials","refresh_token"],"Value":"the-second-token"}]}`
	summaryV1 = `{"connection":"test","job_id":1,"status":"failed","started_at":"2026-01-02T03:04:05Z","seconds":0.168,"attempts":2,
		"records_read":3,"records_committed":2,"records_flagged":1,"bytes":19,"streams":[{"name":"a","namespace":"n","mode":"upsert","status":"failed",
		"records_read":3,"records_committed":2,"records_flagged":1,"bytes":19,"records_estimated":4,"error":"e"}],
		"warnings":["w"],"schema_changes":["c"],"metrics":{"http_requests":5},"error":{"message":"m","hint":"h","kind":"config_error","refused":true}}`
)

func TestVersion1OfWhatTheEngineStoresStillOpens(t *testing.T) {
	r, ctx := newRig(t, "a"), t.Context()
	save := func(loadRecord string) {
		a := protocol.StreamID{Name: "a"}
		require.NoError(t, r.Store.SaveEntries(ctx, "test", []store.Entry{
			{Stream: a, State: protocol.NewStreamState(a, json.RawMessage(`{"id":7}`)), LoadRecord: json.RawMessage(loadRecord)},
		}))
	}
	save(loadRecordV1)
	require.NoError(t, r.Store.SaveDefinition(ctx, "test", json.RawMessage(definitionV1)))
	require.NoError(t, r.Store.SaveSecret(ctx, `config source {"host":"one"}`, []byte(updateV1)))

	var err error
	r.conn, err = r.Saved(ctx, "test")
	require.NoError(t, err)
	assert.Equal(t, time.Minute, r.conn.IdleTimeout)
	r.source.says(0)
	assert.Empty(t, r.succeeds().SchemaChanges)
	assert.Equal(t, `a={"id":7}`, r.resumedFrom())
	assert.Contains(t, r.source.lastRead().file("config"), "rotated-by-the-connector")
	assert.EqualValues(t, 4, r.dest.writes[0].catalog().Streams[0].GenerationID)

	save(strings.Replace(loadRecordV1, `"version":1`, `"version":3`, 1))
	r.fails("saved by a newer Lighter")
	require.NoError(t, r.Store.SaveDefinition(ctx, "test", json.RawMessage(newer(definitionV1))))
	_, err = r.Saved(ctx, "test")
	assert.ErrorContains(t, err, "saved by a newer Lighter")
}

func newer(version1 string) string { return strings.Replace(version1, `"version":1`, `"version":2`, 1) }

func TestVersion1OfARotatedSecretStillOpens(t *testing.T) {
	const key = `secrets source [{["credentials" "refresh_token"] "the-first-token"}]`
	r := newRig(t, "a").mode("upsert")
	r.conn.Source = endpoint("source", `{"credentials":{"refresh_token":"the-first-token"}}`)
	require.NoError(t, r.Store.SaveSecret(t.Context(), key, []byte(secretsV1)))
	r.source.says(0)
	r.succeeds()
	assert.Contains(t, r.source.lastRead().file("config"), "the-second-token")

	require.NoError(t, r.Store.SaveSecret(t.Context(), key, []byte(newer(secretsV1))))
	r.fails("newer format")
}

func TestVersion1OfAJobsSummaryStillOpens(t *testing.T) {
	var result engine.Result
	require.NoError(t, json.Unmarshal([]byte(summaryV1), &result))
	again, err := json.Marshal(result)
	require.NoError(t, err)
	assert.JSONEq(t, summaryV1, string(again))
}

func TestVersion1OfASpecsExtensionsStillOpens(t *testing.T) {
	const specV1 = `{"type":"SPEC","spec":{"connectionSpecification":{},"lighter":{"version":1,"name":"source-shop","role":"source","features":[]}}}`
	run := func(spec string) *rig {
		r := newRig(t, "a").mode("upsert")
		r.conn.Name = ""
		r.source.says(0)
		r.programs["source"] = func(c *invocation) int {
			if c.Args[0] == "spec" {
				return c.say(spec)
			}
			return r.source.run(c)
		}
		return r
	}
	assert.Equal(t, "shop-to-dest-46627b1a", run(specV1).succeeds().Connection, "an upgrade must not rename an unnamed connection")
	run(newer(specV1)).fails("built for a newer Lighter")
}
