package pipeline_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/notify"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/store"
)

func load(text string) (*pipeline.Pipeline, error) {
	env := map[string]string{"HOOK": "https://example.com/hook", "EMPTY": "", "N": "2"}
	root, err := config.Parse("lighter.yaml", []byte(text), func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	})
	if err != nil {
		return nil, err
	}
	return pipeline.FromValue(root, ".", pipeline.LoadOptions{})
}

func TestLoad(t *testing.T) {
	p, err := load(`
x-private: &private {select: ["-password"], hash: email}
notify: [{url: "${HOOK}"}]
endpoints:
  shop: {use: builtin:source-mysql, config: {url: x}}
  lake: {use: lighter.local/destination-file, memory: 1GiB}
connections:
  shop-to-lake:
    source: shop
    dest: lake
    schedule: "0 2 * * *"
    parallelism: ${N}
    retries: 0
    idle_timeout: 90s
    defaults: {mode: overwrite, as: "{namespace}_{stream}"}
    streams:
      "shop.*":
      shop.users: *private
      shop.tmp: false
      2024: {key: [007, b], namespace: ""}
      news: {sql: "SELECT 1"}
`)
	require.NoError(t, err)
	c := p.Connections[0]
	assert.Equal(t, []any{2, 0, 90 * time.Second, int64(1 << 30)}, []any{c.Parallelism, c.Retries, c.IdleTimeout, c.Dest.Memory})
	assert.Equal(t, []notify.Target{{URL: "https://example.com/hook"}}, c.Notify)
	assert.Equal(t, []plan.Rule{
		{Pattern: "shop.*", Origin: "lighter.yaml:17:7"},
		{Pattern: "shop.users", Origin: "lighter.yaml:18:7", Options: plan.Options{Select: []string{"-password"}, Hash: []string{"email"}}},
		{Pattern: "shop.tmp", Origin: "lighter.yaml:19:7", Options: plan.Options{Enabled: new(false)}},
		{Pattern: "2024", Origin: "lighter.yaml:20:7", Options: plan.Options{Key: []string{"007", "b"}, Namespace: new("")}},
		{Pattern: "news", Origin: "lighter.yaml:21:7", Options: plan.Options{SQL: "SELECT 1"}},
	}, c.Streams.Rules)
}

func TestEverySpellingOfABooleanThatIsAcceptedTakesEffect(t *testing.T) {
	for word, want := range map[string]bool{"yes": true, "On": true, "1": true, "no": false, "OFF": false, "0": false} {
		p, err := load(strings.ReplaceAll(`
endpoints: {a: {use: builtin:source-mysql}, b: {use: builtin:destination-file}}
connections: {c: {source: a, dest: b, streams: {x: WORD, y: {enabled: WORD, flatten: WORD, detect_deletes: WORD}}}}
`, "WORD", word))
		require.NoError(t, err)
		rules := p.Connections[0].Streams.Rules
		assert.Equal(t, []*bool{&want, &want, &want, &want}, []*bool{rules[0].Enabled, rules[1].Enabled, rules[1].Flatten, rules[1].DetectDeletes}, word)
	}
}

func TestEveryMistakeIsReportedAtOnceWithItsPlace(t *testing.T) {
	_, err := load(`endpoints:
  shop: {use: "builtin:"}
  lake: {use: builtin:destination-file, confg: {}}
connections:
  a:
    source: shpo
    dest: lake
    schedule: "61 * * * *"
    needs: [b, missing]
    streams:
      users: {mode: upsret, selcet: [id], as: "{table}", where: "${EMPTY}"}
      orders: {hash: []}
  b: {source: shop, dest: lake, needs: a, streams: {}, notify: [{url: "${HOOK}", when: [fail]}]}
  "bad name": {source: shop}
`)
	require.Error(t, err)
	lines := strings.Split(err.Error(), "\n")
	assert.Equal(t, "15 problems:", lines[0])
	for place, text := range map[string]string{
		"2:15": "does not name a connector", "3:41": `did you mean "config"`, "6:13": `did you mean "shop"`, "8:15": "not a schedule",
		"9:16": `no connection "missing"`, "11:21": "upsert", "11:29": `did you mean "select"`, "11:47": "unknown placeholder",
		"11:65": "where is empty", "12:22": "hash is empty", "13:40": "cycle: a -> b -> a", "13:52": "streams lists nothing",
		"13:89": "failure", "14:3": "cannot be a connection's name", "14:15": "dest",
	} {
		assert.Regexp(t, `\n  lighter.yaml:`+place+`: .*`+text, err.Error())
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("endpoints: {a: {use: x}}\nconnections: {c: {source: a, dest: a, streams: [b], needs: c}}")
	f.Add("connections: {c: 1, d: [], e: {streams: {f: [], g: 3}, notify: [1]}}\nendpoints: {a: 1}")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := load(strings.ReplaceAll(text, "file:", "")); err == nil {
			require.NotEmpty(t, p.Connections)
		}
	})
}

func TestAFailureStopsOnlyThoseThatNeedIt(t *testing.T) {
	connection := func(name string, needs ...string) *pipeline.Connection {
		return &pipeline.Connection{Connection: engine.Connection{Name: name}, Needs: needs}
	}
	var mu sync.Mutex
	var ran []string
	runner := pipeline.Runner{Concurrency: 1, Run: func(_ context.Context, c *pipeline.Connection) *engine.Result {
		assert.True(t, mu.TryLock(), "more than the limit run at once")
		defer mu.Unlock()
		ran = append(ran, c.Name)
		return &engine.Result{Status: map[bool]store.Status{true: store.Failed, false: store.Succeeded}[c.Name == "broken"]}
	}}
	results := runner.RunAll(t.Context(), []*pipeline.Connection{
		connection("report", "base"), connection("broken"), connection("base", "not-selected"), connection("blocked", "broken"), connection("too", "blocked"),
	})
	assert.Equal(t, []string{"broken", "base", "report"}, ran)
	assert.Equal(t, store.Succeeded, results[0].Status)
	assert.Equal(t, "not run: it needs blocked, which did not succeed", results[4].Error.Message)
}

func TestIndependentConnectionsRunSideBySide(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	runner := pipeline.Runner{Concurrency: 2, Run: func(context.Context, *pipeline.Connection) *engine.Result {
		both.Done()
		both.Wait()
		return &engine.Result{Status: store.Succeeded}
	}}
	assert.Len(t, runner.RunAll(t.Context(), []*pipeline.Connection{{Connection: engine.Connection{Name: "a"}}, {Connection: engine.Connection{Name: "b"}}}), 2)
}
