package integration

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// sts gives the bucket's keys for a token of that service account, and returns its address.
func (s *site) sts(account string, bucket *testenv.Bucket) string {
	return s.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		claims, err := base64.RawURLEncoding.DecodeString(strings.Split(r.FormValue("WebIdentityToken"), ".")[1])
		assert.NoError(s.t, err)
		assert.Contains(s.t, string(claims), fmt.Sprintf(`"sub":"system:serviceaccount:%s:%s"`, s.Name, account))
		fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
			<AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey><SessionToken></SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
			</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, bucket.Settings["access_key_id"], bucket.Settings["secret_access_key"])
	}))
}

func TestKubernetesGivesACloudIdentityOnlyToTheEndpointThatNamesIt(t *testing.T) {
	t.Parallel()
	s, bucket := newSite(t), testenv.S3(t)
	s.Kubectl("create", "serviceaccount", "loader")
	s.admit(giveRole("loader", s.sts("loader", bucket)))
	server, err := url.Parse(bucket.Settings["endpoint"].(string))
	require.NoError(t, err)
	endpoint := "http://" + s.listen(httputil.NewSingleHostReverseProxy(server))
	s.pipeline(`
  tap: {use: %q, config: {word: its-own-word}}
  lake: {use: builtin:destination-file, config: {path: %q, endpoint: %q, format: jsonl}, kubernetes: {service_account: loader}}`, `
  look: {source: tap, dest: lake, retries: 0}
  own: {source: src, dest: dst, kubernetes: {service_account: lighter}}`, s.lookingTap(), bucket.URL, endpoint)
	s.ok("run", "look", "--kubernetes")

	local := newWorkspace(t)
	config := fmt.Sprintf("{path: %s/seen.jsonl, endpoint: %q, access_key_id: %s, secret_access_key: %s}",
		bucket.URL, server, bucket.Settings["access_key_id"], bucket.Settings["secret_access_key"])
	local.ok(local.intoSQLite("builtin:source-file", config)...)
	seen := local.sqlite("out.db", "SELECT text, files FROM seen")[0]
	assert.Contains(t, seen, "its-own-word")
	for _, hidden := range []string{"AWSROLEARN", "secrets/aws", "serviceaccount"} {
		assert.NotContains(t, seen, hidden)
	}

	lake := s.write("lake.yaml", "{path: %q, endpoint: %q}", bucket.URL, endpoint)
	s.ok("check", "builtin:source-file", "--config", lake, "--kubernetes", "--runner-image", s.runnerImage, "--service-account", "loader")
	s.run("run", "own", "--kubernetes").exits(2, "the service account lighter, which is Lighter's own")
	s.nothingIsLeft()
}

// The tap's name does not say what it is, and its one row holds its uid.
func TestKubernetesRunsAHubImageAsTheUserThatTheClusterAssigns(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.admit(assignIDs)
	tag, w := localTag(t), newHub(t, map[string]string{"tap-shop": shopEntry})
	w.ok("connector", "build", "hub:tap-shop", "--tag", tag, "--python-image", pipImage(w), "--package", w.wheel("tap-shop", "1", shopTap))
	s.pipeline(`
  shop: {use: %q, config: {login: {pin: open-sesame}}}`, `
  shop: {source: shop, dest: dst, retries: 0, kubernetes: {user_ids: assigned}}`, s.Load(t, tag))
	spec := s.start("spec", tag, "--kubernetes", "--runner-image", s.runnerImage, "--user-ids", "assigned")
	s.ok("run", "--kubernetes")
	assert.Equal(t, []string{fmt.Sprint(assignedID)}, s.dst.Rows("SELECT id FROM users"))
	assert.Contains(t, spec.wait().exits(0).stdout, "pin:")
	s.run("spec", tag, "--kubernetes", "--user-ids", "any").exits(2, "fixed or assigned")
	s.nothingIsLeft()
}
