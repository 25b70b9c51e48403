package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/slack/slacktest"
	"github.com/lighterdata/lighter/internal/testenv"
)

// A deployment is docker-compose.yml with its demo profile, under a project name and ports of its own.
type deployment struct {
	*workspace
	project     string
	url, search string
}

func newDeployment(t *testing.T) *deployment {
	testenv.NeedDocker(t)
	testenv.Program(t, "docker-compose")
	d := &deployment{workspace: newWorkspace(t), project: fmt.Sprint("lighter-test-", os.Getpid())}
	base, image := testenv.GoImage(t, "./runner"), "lighter.local/test/runner:"+d.project
	t.Cleanup(func() { _ = exec.Command("docker", "rmi", image).Run() }) // a failure may have left it unmade
	port, err := testenv.FreePort()
	require.NoError(t, err)
	searchPort, err := testenv.FreePort()
	require.NoError(t, err)
	d.url, d.search = fmt.Sprint("http://localhost:", port), fmt.Sprint("http://127.0.0.1:", searchPort)
	d.env = append(d.env, "COMPOSE_PROJECT_NAME="+d.project, "COMPOSE_PROFILES=demo", "DOCKER_BUILDKIT=0",
		"GO_IMAGE="+base, "LIGHTER_IMAGE="+image, "POSTGRES_IMAGE="+postgresStandIn(d.workspace), "MEILISEARCH_IMAGE="+meilisearchStandIn(t),
		fmt.Sprint("LIGHTER_PORT=", port), fmt.Sprint("MEILISEARCH_PORT=", searchPort), "LIGHTER_DATA="+d.path("data"))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(d.compose("logs", "--tail", "30"))
		}
		d.compose("down", "--volumes", "--timeout", "2")
	})
	return d
}

func (d *deployment) compose(args ...string) string {
	d.t.Helper()
	cmd := exec.Command("docker-compose", args...)
	cmd.Dir, cmd.Env = testenv.Root(), d.env
	out, err := cmd.CombinedOutput()
	require.NoError(d.t, err, "%s", out)
	return string(out)
}

// up returns what the server printed.
func (d *deployment) up() (log string) {
	d.compose("up", "--detach")
	eventually(d.t, "the services", func() bool {
		log = d.compose("logs")
		return readyAt.MatchString(log) && strings.Contains(log, "ready to accept connections") && d.indexed() != nil
	})
	return log
}

// indexed returns the number of documents in each index, or nil if Meilisearch does not answer.
func (d *deployment) indexed() map[string]int {
	req, _ := http.NewRequest(http.MethodGet, d.search+"/stats", nil)
	req.Header.Set("Authorization", "Bearer demo-meilisearch-key")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	var stats struct {
		Indexes map[string]struct{ NumberOfDocuments int }
	}
	require.NoError(d.t, json.NewDecoder(resp.Body).Decode(&stats))
	counts := map[string]int{}
	for name, index := range stats.Indexes {
		if !strings.HasPrefix(name, "_lighter") {
			counts[name] = index.NumberOfDocuments
		}
	}
	return counts
}

// expose makes a local server a service on the deployment's network, for as long as both last.
func (d *deployment) expose(local string, onRequest func()) string {
	gateway := testenv.Docker(d.t, "network", "inspect", "--format", "{{(index .IPAM.Config 0).Gateway}}", d.project+"_default")
	listener, err := net.Listen("tcp", gateway+":0")
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = listener.Close() })
	target, _ := url.Parse(local)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		onRequest()
		r.SetURL(target)
	}}
	go func() { _ = http.Serve(listener, proxy) }()
	return "http://" + listener.Addr().String()
}

func TestSlackToMeilisearchWithCompose(t *testing.T) {
	t.Parallel()
	began := time.Now()
	d, slack := newDeployment(t), slacktest.New(t)
	slack.Channels[0].Post(slacktest.Ago(2), "The barge is in.")
	slack.Channels[1].Post(slacktest.Ago(1), "Lunch?")
	link := regexp.MustCompile(`Sign in with (\S+)/login#(\S+)`).FindStringSubmatch(d.up())
	t.Log("up after", time.Since(began))
	require.Equal(t, d.url, link[1])
	assert.Equal(t, strings.Replace(d.url, "http://localhost", "127.0.0.1", 1)+"\n", d.compose("port", "lighter", "8000"))
	var siblings atomic.Value
	lookForSiblings := func() {
		if siblings.Load() == nil {
			out, _ := exec.Command("docker", "ps", "--no-trunc", "--format", "{{.Command}} {{.Mounts}}", "--filter", "ancestor=lighter.local/test/runner:"+d.project).Output()
			siblings.Store(string(out))
		}
	}

	u := signIn(t, d.url, link[2])
	u.Press("New connection")
	u.Press("Slack")
	u.Type(`[name="config/api_token"]`, slack.Token)
	u.look("slack")
	u.Press("More settings")
	u.Type(`[name="config/base_url"]`, d.expose(slack.URL, lookForSiblings))
	u.Press("Test connection")
	u.Sees("The connection works.")
	assert.Regexp(t, `__connector source-slack session`, siblings.Load())
	assert.Equal(t, 1, strings.Count(siblings.Load().(string), "docker.sock"), "only the server has the socket")
	u.Press("Save and continue")
	u.Sees("Choose a destination")
	u.look("destinations")
	u.Press("Meilisearch")
	u.Type(`[name="config/host"]`, "http://meilisearch:7700")
	u.Type(`[name="config/api_key"]`, "demo-meilisearch-key")
	u.look("meilisearch")
	u.Press("Save and continue")
	u.Sees("Choose what to sync")
	u.Press("files")
	u.Press("channel_members")
	u.Choose("#schedule", "Every 24 hours")
	u.create()
	u.lastRun("1", "Succeeded")
	u.look("compose")
	assert.Equal(t, map[string]int{"channels": 3, "users": 2, "messages": 2}, d.indexed())

	d.compose("down")
	// It comes back with the manual's override, and so with a pipeline file.
	override := regexp.MustCompile("(?s)```yaml\n(services:.*?)```").FindStringSubmatch(projectFile(t, "docs/server.md"))[1]
	d.write("override.yml", strings.Replace(override, "./pipelines", d.path("pipelines"), 1))
	d.write("pipelines/lighter.yaml", `
endpoints: {faker: {use: builtin:source-faker, config: {count: 1}}, db: {use: builtin:destination-sqlite, config: {path: out.db}}}
connections: {sample: {source: faker, dest: db}}`)
	d.env = append(d.env, "COMPOSE_FILE=docker-compose.yml:"+d.path("override.yml"))
	slack.Channels[0].Post(slacktest.Ago(0), "Unloaded.")
	assert.NotContains(t, d.up(), link[2])
	assert.Equal(t, link[2]+"\n", d.compose("exec", "-T", "lighter", "runner", "serve", "--show-token"))
	u.Open(d.url, "Healthy", "Every 24 hours", "next in 24 h")
	u.Press("slack-to-meilisearch")
	u.lastRun("1", "Succeeded")
	// The new network may have another address, and this server has a new port on it.
	u.Press("slack")
	u.Type(`[name="config/base_url"]`, d.expose(slack.URL, func() {}))
	u.Type(`[name="config/api_token"]`, slack.Token+"\r")
	u.Sees("The settings were saved.")
	u.Open(d.url + "/connections/slack-to-meilisearch")
	u.runNow()
	u.lastRun("2", "Succeeded")
	assert.Equal(t, map[string]int{"channels": 3, "users": 2, "messages": 3}, d.indexed())
	u.Press("meilisearch")
	u.Press("Test connection")
	u.Sees("The connection works.")

	// The demo's Postgres, by its name, into a file in the data folder.
	s := &server{workspace: d.workspace, url: d.url, token: link[2]}
	s.add("shop", "source-postgres", `{"host":"postgres","user":"demo","password":"demo-password","database":"shop"}`).is(201)
	s.add("copy", "destination-sqlite", `{"path":"shop.db"}`).is(201)
	s.api("POST /connections", `{"name":"shop","source":"shop","dest":"copy"}`).is(201)
	s.sync("shop", "").is(200, succeeded, `"records_committed":5540`)
	assert.FileExists(t, d.path("data/shop.db"))
	s.sync("sample", "").is(200, succeeded, `"records_committed":103`)
	assert.FileExists(t, d.path("pipelines/out.db"))
	s.api("POST /connectors/check", `{"role":"destination","use":"builtin:destination-meilisearch","config":{"host":"http://localhost:7700","tries":1}}`).
		is(200, "host.docker.internal")
}
