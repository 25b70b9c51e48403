package integration

import (
	"io"
	"log"
	"net/http"
	"os/exec"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// privateRegistry serves a copy of an image as team/NAME, to those who have the pull secret "registry". It returns the prefix.
func (s *site) privateRegistry(image, as string) string {
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	address := s.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "registry-password" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		inner.ServeHTTP(w, r)
	}))
	s.Trust(s.t, address)
	s.Kubectl("create", "secret", "docker-registry", "registry", "--docker-server", address, "--docker-username", "team", "--docker-password", "registry-password")
	require.NoError(s.t, exec.Command("docker", "save", "--output", s.path("image.tar"), image).Run())
	img, err := tarball.ImageFromPath(s.path("image.tar"), nil)
	require.NoError(s.t, err)
	ref, err := name.ParseReference(address + "/team/" + as)
	require.NoError(s.t, err)
	require.NoError(s.t, remote.Write(ref, img, remote.WithAuth(&authn.Basic{Username: "team", Password: "registry-password"})))
	return address + "/team"
}

// The puppet's image has no shell, and does not say what its entry point is.
func TestKubernetesRunsAForeignImageFromAPrivateRegistry(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	prefix := s.privateRegistry(way{t, true}.puppet(), "puppet")
	// The prefix is for all of lighter.local, so the runner needs another name.
	s.runnerImage = s.LoadAs(t, s.runnerImage, "elsewhere.test/runner:1")
	s.pipeline(`
  puppet: {use: lighter.local/puppet, config: {password: 0123}}`, `
  both: {source: puppet, dest: puppet, defaults: {mode: append}, kubernetes: {image_prefix: %q, pull_secrets: [registry]}}`, prefix)
	assert.EqualValues(t, 3, s.ok("run", "--kubernetes", "--json").onlySummary().Committed)
	assert.Contains(t, s.ok("state", "show", "both", "--local").stdout, `"id": 3`)

	dry := s.ok("run", "--kubernetes", "--json", "--dry-run").onlySummary()
	assert.Equal(t, []int64{3, 0}, []int64{dry.Read, dry.Committed})
	assert.Equal(t, []string{"succeeded"}, s.history())
	s.nothingIsLeft()
}

func TestKubernetesAnswersSpecCheckAndDiscoverWithNoStore(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.src.MakeOrders(1)
	s.env = append(s.env, "LIGHTER_STORE=", "LIGHTER_KUBERNETES=true", "LIGHTER_RUNNER_IMAGE="+s.runnerImage)
	config := s.write("src.yaml", `url: ${SRC}`)
	spec, discover := s.start("spec", s.puppet()), s.start("discover", s.puppet())
	check := s.start("check", "builtin:source-postgres", "--config", config)
	assert.Contains(t, spec.wait().exits(0).stdout, "password")
	assert.Contains(t, discover.wait().exits(0).stdout, "rows")
	assert.Contains(t, check.wait().exits(0).stdout, "check succeeded")
	s.run("check", "builtin:source-postgres", "--config", s.write("local.yaml", "url: "+s.src.URL)).exits(2, "on Kubernetes is its own pod")
	s.run("spec", "lighter.local/source-none").exits(2, "is not on node")
	s.run("sync", "--source", "builtin:source-faker", "--dest", s.puppet()).exits(2, "--store postgres://")
	s.nothingIsLeft()
}

// The tap's one record says what it can see of its container.
const lookingTap = `
seen=$(/busybox find /lighter /run /var /etc -type f ! -path /lighter/bin/runner | /busybox xargs /busybox cat /proc/*/environ /proc/*/cmdline | /busybox tr -cd 'A-Za-z0-9 =-')
files=$(/busybox find /lighter /run /var -type f | /busybox tr '\n' ' ')
echo '{"type":"SCHEMA","stream":"seen","schema":{"properties":{"text":{"type":"string"},"files":{"type":"string"}}},"key_properties":[]}'
echo "{\"type\":\"RECORD\",\"stream\":\"seen\",\"record\":{\"text\":\"$seen\",\"files\":\"$files\"}}"
`

// lookingTap returns the REF of that tap.
func (s *site) lookingTap() string {
	tap := testenv.ForeignImage(s.t, testenv.Foreign{
		Name: "tap-looking", Entrypoint: []string{"/busybox", "sh", "/tap.sh"}, Changes: []string{"USER root"},
		Programs: map[string]string{"/busybox": testenv.Program(s.t, "busybox")}, Files: map[string]string{"/tap.sh": s.path(s.write("tap.sh", lookingTap))},
	})
	return "singer:" + s.write("tap.yaml", `{use: %q, kind: tap, capabilities: [], settings: {properties: {word: {type: string}}},
  streams: [{stream: seen, schema: {properties: {text: {type: string}, files: {type: string}}}}]}`, s.Load(s.t, tap))
}

func TestKubernetesShowsAConnectorOnlyItsOwnConfig(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Kubectl("create", "configmap", "extra", "--from-literal", "note=from-a-volume")
	s.pipeline(`
  tap: {use: %q, config: {word: its-own-word}, kubernetes: {volumes: [{path: /etc/extra, config_map: extra}]}}`, `
  look: {source: tap, dest: dst}`, s.lookingTap())
	s.ok("run", "--kubernetes")
	seen := s.dst.Rows("SELECT text, files FROM seen")[0]
	assert.Contains(t, seen, "its-own-word")
	assert.Contains(t, seen, "from-a-volume")
	for _, hidden := range []string{testenv.PostgresPassword, clusterKey, "serviceaccount", "order.json"} {
		assert.NotContains(t, seen, hidden)
	}
}
