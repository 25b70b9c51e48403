package engine_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/protocol"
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
