package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/index"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

func TestP4StatesMayCountPartitionsThatAreReadSideBySide(t *testing.T) {
	r := newRig(t, "a")
	r.source.says(0, record("a", 1), record("a", 11), record("a", 2), counted(state("a", 2), 2), record("a", 12), counted(state("a", 12), 2))
	assert.EqualValues(t, 4, r.succeeds().RecordsCommitted)
	assert.Equal(t, `a={"id":12}`, r.saved())

	r.source.says(0, record("a", 21), record("a", 31), counted(state("a", 21), 1), record("a", 32), counted(state("a", 32), 3))
	r.fails("counts 3 records since the previous one, but 2 arrived")
	assert.NotEqual(t, `a={"id":32}`, r.saved())
}

// offering makes the source offer empty streams, each given as NAMESPACE.NAME.
func (r *rig) offering(ids ...string) *rig {
	var streams []string
	for _, id := range ids {
		namespace, name, _ := strings.Cut(id, ".")
		streams = append(streams, `{"namespace":"`+namespace+`","name":"`+name+`","json_schema":{},"supported_sync_modes":["full_refresh"]}`)
	}
	r.source.says(0)
	r.programs["source"] = func(c *invocation) int {
		if c.Args[0] == "discover" {
			return c.say(`{"type":"CATALOG","catalog":{"streams":[` + strings.Join(streams, ",") + `]}}`)
		}
		return r.source.run(c)
	}
	return r.mode(plan.FullAppend)
}

func TestP11StreamsThatADestinationMayMergeAreRefused(t *testing.T) {
	r := newRig(t).offering("x.t", "y.t")
	r.fails("stream y.t", "may ignore namespaces", "x.t")
	newRig(t).offering("x.Order-Items", "x.order_items").fails("may ignore letter case and punctuation")

	r = newRig(t).offering("x.t", "y.t")
	r.conn.Streams.Defaults.As = "{namespace}_{stream}"
	assert.Len(t, r.succeeds().Streams, 2)

	r = newRig(t).offering("x.t", "y.t")
	r.conn.Streams.Defaults.Namespace = new("{namespace}")
	assert.Len(t, r.succeeds().Streams, 2)

	r = newRig(t).offering("x.t", "y.t")
	r.conn.Dest.Ref = launch.Ref{Kind: launch.Image, Target: "airbyte/destination-snowflake:3.15.4"}
	r.programs[r.conn.Dest.Ref.Target] = r.dest.run
	assert.Len(t, r.succeeds().Streams, 2)
}

func TestP12TwoWorkersDoNotSpendOneRefreshToken(t *testing.T) {
	r := newRig(t, "a", "b").mode(plan.FullAppend)
	r.conn.Source = endpoint("source", `{"credentials":{"refresh_token":"first-token"}}`)
	r.conn.Parallelism = 2
	var spent sync.Map
	r.source.read = func(c *invocation) int {
		if _, isSpent := spent.LoadOrStore(c.file("config"), true); isSpent {
			return 1 + c.say(traceError("", protocol.ConfigError, "invalid_grant"))
		}
		for _, s := range c.catalog().Streams {
			c.say(record(s.Stream.Name, 1))
		}
		return 0
	}
	assert.Len(t, r.succeeds().Streams, 2)
	assert.Len(t, r.source.reads, 1)
	assert.Contains(t, r.log.String(), "one worker is used")
}

func TestARepeatedRunChecksOnlyIfItsOutcomeLeavesADoubt(t *testing.T) {
	const badPassword = `{"type":"CONNECTION_STATUS","connectionStatus":{"status":"FAILED","message":"the password has expired"}}`
	r := newRig(t, "a")
	checks, answer := 0, checkOK
	r.source.check = func(c *invocation) int {
		checks++
		return c.say(answer)
	}
	r.source.says(0, record("a", 1), state("a", 1))
	r.succeeds()
	r.succeeds()
	assert.Equal(t, 1, checks)

	r.conn.Source = endpoint("source", `{"host":"another"}`)
	r.fails("--keep-state")
	assert.Equal(t, 2, checks, "an edited config is checked first")

	r.conn.Source, answer = endpoint("source", `{}`), badPassword
	for _, code := range []int{0, 1} {
		r.source.says(code)
		r.fails("the password has expired")
	}
	r.source.says(0, status("a", protocol.StatusStarted), status("a", protocol.StatusComplete))
	r.fails("the password has expired")
}

func TestARepeatedRunChecksItsSourceBeforeItOverwrites(t *testing.T) {
	r := newRig(t, "a")
	r.conn.Streams.Defaults.Mode = plan.Overwrite
	r.source.says(0, record("a", 1))
	r.succeeds()

	r.source.check = func(c *invocation) int {
		return c.say(`{"type":"CONNECTION_STATUS","connectionStatus":{"status":"FAILED","message":"the password has expired"}}`)
	}
	r.source.says(0, status("a", protocol.StatusStarted), status("a", protocol.StatusComplete))
	r.fails("the password has expired")
	assert.Len(t, r.dest.writes, 1, "the table is left alone")
}

func TestAManifestInTheConfigSaysWhichKeysAreKnownAndSecret(t *testing.T) {
	r := newRig(t, "a")
	r.programs["source"] = func(c *invocation) int {
		if c.Args[0] == "spec" {
			return c.say(`{"type":"SPEC","spec":{"connectionSpecification":{"additionalProperties":true,"properties":{"__injected_declarative_manifest":{}}}}}`)
		}
		return r.source.run(c)
	}
	r.conn.Source = endpoint("source", `{"site": "acme", "sid": "open-sesame", "colour": "red", "__injected_components_py": "",
		"__injected_declarative_manifest": {"spec": {"connection_specification": {"properties": {"site": {}, "sid": {"airbyte_secret": true}}}}}}`)
	r.source.says(1, traceError("a", protocol.ConfigError, "acme refuses open-sesame"))
	result := r.fails("acme refuses")
	r.requireNowhere(result, "open-sesame")
	require.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0], "colour: unknown key")
}

func TestAPinnedDestinationStillSupportsRefreshesOnceTheRegistryHasMovedOn(t *testing.T) {
	r := newRig(t, "a")
	r.Index = &index.Index{Location: filepath.Join(t.TempDir(), "registry.json")}
	list := func(version string, supports bool) {
		registry := fmt.Sprintf(`{"destinations": [{"dockerRepository": "acme/destination-lake", "dockerImageTag": %q, "supportsRefreshes": %t}]}`, version, supports)
		require.NoError(t, os.WriteFile(r.Index.Location, []byte(registry), 0o600))
	}
	supports := func(tag string) bool {
		r.conn.Dest.Ref = launch.Ref{Kind: launch.Image, Target: "acme/destination-lake:" + tag}
		return r.WithListed(t.Context(), r.conn).Dest.SupportsRefreshes
	}
	list("2.0.0", true)
	assert.True(t, supports("2.0.0"))
	list("3.0.0", true)
	for _, tag := range []string{"3.0.0", "2.1.0", "2.0.0"} {
		assert.True(t, supports(tag), tag)
	}
	assert.False(t, supports("1.9.0"))
	assert.False(t, supports("dev"))
	list("4.0.0", false)
	assert.False(t, supports("4.0.0"))
	r.Index.Location = index.None
	assert.True(t, supports("2.0.0"), "also with no list at hand")
}

func TestWhatTheRegistryKnowsOnlyRaisesDefaults(t *testing.T) {
	registry := filepath.Join(t.TempDir(), "registry.json")
	require.NoError(t, os.WriteFile(registry, []byte(`{
		"sources": [{"dockerRepository": "acme/source-slow", "dockerImageTag": "1.0.0", "maxSecondsBetweenMessages": 86400,
		             "resourceRequirements": {"jobSpecific": [{"resourceRequirements": {"memory_limit": "4Gi"}}]}},
		            {"dockerRepository": "acme/source-quick", "dockerImageTag": "1.0.0", "maxSecondsBetweenMessages": 1}],
		"destinations": [{"dockerRepository": "acme/destination-lake", "dockerImageTag": "2.0.0", "supportsRefreshes": true}]}`), 0o600))
	r := newRig(t, "a")
	r.Index = &index.Index{Location: registry}
	use := func(source, dest string) engine.Connection {
		r.conn.Source.Ref, r.conn.Dest.Ref = launch.Ref{Kind: launch.Image, Target: source}, launch.Ref{Kind: launch.Image, Target: dest}
		r.programs[source], r.programs[dest] = r.source.run, r.dest.run
		return r.WithListed(t.Context(), r.conn)
	}
	conn := use("acme/source-quick:1.0.0", "acme/destination-lake:1.9.0")
	assert.Zero(t, conn.IdleTimeout)
	assert.False(t, conn.Dest.SupportsRefreshes)

	conn = use("acme/source-slow:0.9.0", "acme/destination-lake:2.0.0")
	assert.Equal(t, 24*time.Hour, conn.IdleTimeout)
	r.source.says(0, record("a", 1), state("a", 1))
	r.succeeds()
	assert.EqualValues(t, 4<<30, r.source.lastRead().Memory)
	r.options.Refresh = []string{"a"}
	r.succeeds()
	reload := r.dest.writes[len(r.dest.writes)-1].catalog().Streams[0]
	assert.Equal(t, protocol.AppendDedup, reload.DestinationMode)
	assert.Len(t, r.dest.writes, 2, "it is not emptied first")

	r.conn.IdleTimeout, r.conn.Source.Memory = time.Minute, 1<<30
	conn = r.WithListed(t.Context(), r.conn)
	assert.Equal(t, []any{time.Minute, int64(1 << 30)}, []any{conn.IdleTimeout, conn.Source.Memory})
}

func TestADestinationThatIsKnownToLoseRowsGetsOneStreamAtMost(t *testing.T) {
	into := func(image string, streams ...string) *rig {
		r := newRig(t).offering(streams...)
		r.conn.Dest.Ref = launch.Ref{Kind: launch.Image, Target: image}
		r.programs[image] = r.dest.run
		return r
	}
	into("airbyte/destination-motherduck:0.1.17", "x.a", "x.b").fails("loses rows when it is sent several streams")
	assert.Len(t, into("airbyte/destination-motherduck:0.1.17", "x.a").succeeds().Streams, 1)
	assert.Len(t, into("airbyte/destination-motherduck:0.2.0", "x.a", "x.b").succeeds().Streams, 2)
}
