package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestTheServerAnswersOnlyItsOwnUsers(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t).serve("--allow-host", "lighter")
	s.send("GET", "/healthz", "").is(200)
	for _, path := range []string{"/", "/jobs", "/lighter.yaml", "/files/a.csv", "/session", "/metrics", "/api/v1/connections", "/api/v1/openapi.json", "/api/v1/nothing"} {
		s.send("GET", path, "").is(401)
		s.send("GET", path, "", "Authorization", "Bearer "+s.token+"x").is(401)
	}
	s.send("GET", "/healthz", "", "Host", "elsewhere.example").is(403)
	s.send("GET", "/healthz", "", "Host", "lighter:8000").is(200)

	const form = "application/x-www-form-urlencoded"
	s.send("POST", "/login", "token=wrong", "Content-Type", form).is(401)
	for _, next := range []string{"//elsewhere.example", "https://elsewhere.example/", `/\elsewhere.example`, "/\t/elsewhere.example"} {
		to := s.send("POST", "/login", url.Values{"token": {s.token}, "next": {next}}.Encode(), "Content-Type", form).is(303).header.Get("Location")
		assert.Regexp(t, `^/($|%5C)`, to)
	}
	set := s.send("POST", "/login", "token="+s.token, "Content-Type", form).is(303).header.Get("Set-Cookie")
	assert.Contains(t, set, "HttpOnly; SameSite=Lax")
	assert.NotContains(t, set, s.token)
	cookie, _, _ := strings.Cut(set, ";")
	home := s.send("GET", "/", "", "Cookie", cookie).is(200)
	assert.Regexp(t, `^default-src 'none'; script-src 'self'; style-src 'self';.*frame-ancestors 'none'`, home.header.Get("Content-Security-Policy"))
	s.send("GET", "/", "", "Cookie", strings.Replace(cookie, "=", "=1", 1)).is(401)
	s.send("GET", "/api/v1/connections", "", "Cookie", cookie).is(401)

	add := "use=builtin:source-faker&csrf=" + regexp.MustCompile(`name="csrf" value="([^"]+)"`).FindStringSubmatch(home.body)[1]
	s.send("POST", "/add", "use=builtin:source-faker", "Cookie", cookie).is(403)
	s.send("POST", "/add", add, "Cookie", cookie, "Origin", "http://elsewhere.example").is(403)
	s.send("POST", "/add", add, "Cookie", cookie, "Sec-Fetch-Site", "same-site").is(403)
	next := s.send("POST", "/add", add, "Cookie", cookie).is(303).header.Get("Location")
	s.send("GET", next, "", "Cookie", cookie).is(200, "Set up Sample data")
	s.send("GET", "/add/form?use=lighter.invalid/source-unasked:1", "", "Cookie", cookie).is(303)
	s.send("PUT", "/files/a.csv", "a", "Cookie", cookie).is(403)
	s.api("POST /endpoints", `{"config":"%s"}`, strings.Repeat("x", 8<<20)).is(413)
	assert.NotContains(t, s.api("POST /endpoints", `{"config":{"password":hunter2}}`).is(400).body, "'h'")

	old := s.token
	s.stop()
	s.ok("serve", "--new-token")
	s = s.serve()
	assert.NotEqual(t, old, s.token)
	s.send("GET", "/", "", "Cookie", cookie).is(401)
}

func TestTheServersMachineIsOutOfReach(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	bucket := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer bucket.Close()
	db := testenv.Postgres(t)
	w := newWorkspace(t, "PRIVATE=private-value", "PGPASSWORD="+testenv.PostgresPassword, "AWS_ACCESS_KEY_ID=the-servers", "AWS_SECRET_ACCESS_KEY=the-servers")
	w.write("private/rows.csv", "a\nprivate-value\n")
	w.write("data/open/rows.csv", "a\n1\n")
	w.write("data/mixed/rows.csv", "a\n1\n")
	w.write("script", "#!/bin/sh\ntouch %s\n", w.path("started"))
	for link, target := range map[string]string{"out": "../private", "mixed/more": "../../private", "indirect": "mixed", "new.db": "../private/new.db", "near": "open"} {
		require.NoError(t, os.Symlink(target, w.path("data/"+link)))
	}
	w.run("serve", "--data-dir", ".", "--listen", "127.0.0.1:0").exits(2, "must not reach")
	s := w.serve()

	for _, use := range []string{"exec:" + w.path("script"), " singer:exec:" + w.path("script")} {
		s.api("POST /connectors/spec", `{"role":"source","use":%q}`, use).is(422)
		s.api("POST /connectors/check", `{"role":"source","use":%q}`, use).is(422)
		s.api("POST /endpoints", `{"name":"x","role":"source","use":%q}`, use).is(422)
	}
	assert.NoFileExists(t, w.path("started"))
	for _, extra := range []string{`"mounts":["/:/host"]`, `"network":"host"`, `"whole_config":{}`} {
		s.api("POST /endpoints", `{"name":"x","role":"source","use":"builtin:source-faker",%s}`, extra).is(400, "unknown field")
	}

	for _, path := range []string{w.path("private"), "../private", "open/../../private", "~/x", "out", "out/rows.csv", "mixed", "indirect", ".",
		"*/*.csv", "o?t/rows.csv", w.path("dat*/../private"), w.path("data") + "*", "file://" + w.path("private"), "s3://../../private"} {
		s.add("x", "source-file", `{"path":%q}`, path).is(422, "data folder")
	}
	for _, path := range []string{".", w.path("data"), "new.db", "out/x.db", "s3://b/x.db", w.path(".lighter/store.db")} {
		s.add("x", "destination-sqlite", `{"path":%q}`, path).is(422, "data folder")
	}
	s.add("x", "destination-file", `{"path":%q}`, w.path("made")).is(422, "data folder")
	assert.NoDirExists(t, w.path("made"))
	s.add("x", "source-http", `{"description_file":%q}`, w.path("private/rows.csv")).is(422, "data folder")

	s.add("x", "source-file", `{"path":"s3://b/k","endpoint":%q}`, bucket.URL).is(422, "never lent")
	s.add("x", "source-file", `{"path":"gs://b/k","endpoint":%q}`, bucket.URL).is(422, "never lent")
	assert.Zero(t, requests.Load())
	for _, setting := range []string{"host", "sslrootcert", "sslkey", "passfile", "servicefile", "%70assfile"} {
		s.add("x", "source-postgres", `{"url":%q}`, db.URL+"?"+setting+"="+w.path("private")).is(422, "setting")
	}
	s.add("x", "source-postgres", `{"host":%q}`, w.path("private")).is(422, "socket")
	withoutPassword := strings.Replace(db.URL, ":"+testenv.PostgresPassword, "", 1)
	s.add("ambient", "source-postgres", `{"url":%q}`, withoutPassword).is(201)
	s.api("POST /endpoints/ambient/check", "").is(200, `"status":"failed"`, "password")
	w.ok("check", "builtin:source-postgres", "--config", w.write("pg.yaml", "url: "+withoutPassword))

	// References stay text, and what was allowed when it was saved is checked again at each run.
	s.add("files", "source-file", `{"path":"near"}`).is(201)
	s.add("out", "destination-file", `{"path":"${PRIVATE}"}`).is(201)
	s.api("POST /connections", `{"name":"c","source":"files","dest":"out","after":["SELECT 1"]}`).is(400, "unknown field")
	s.api("POST /connections", `{"name":"c","source":"files","dest":"out","streams":{"near":{"sql":"SELECT 1"}}}`).is(400, "unknown field")
	var catalog struct{ Streams []struct{ Name string } }
	s.api("POST /endpoints/files/discover", "").is(200).decode(&catalog)
	s.api("POST /connections", `{"name":"c","source":"files","dest":"out","streams":{%q:{"as":"../../escaped"}}}`, catalog.Streams[0].Name).is(201)
	s.sync("c", "").is(200)
	assert.DirExists(t, w.path("data/${PRIVATE}"))
	assert.NoDirExists(t, w.path("escaped"))
	require.NoError(t, os.Symlink("../../private/rows.csv", w.path("data/open/late.csv")))
	s.sync("c", "").is(200, `"status":"failed"`, "data folder")
	s.api("POST /endpoints/files/discover", "").is(422, "data folder")
}

// foreign returns an image from elsewhere that answers every command with the same lines.
func foreign(t *testing.T, name, lines string) string {
	built := testenv.ForeignImage(t, testenv.Foreign{
		Name: "echo", Entrypoint: []string{"/bin/sh", "-c", "echo '" + lines + "'"}, Programs: map[string]string{"/bin/sh": "/bin/sh"},
	})
	image := fmt.Sprintf("registry.invalid/%s:%d", name, os.Getpid())
	testenv.Docker(t, "tag", built, image)
	t.Cleanup(func() { testenv.Docker(t, "rmi", image) })
	return image
}

func TestAForeignImageCannotRewriteTheConfigOfItsNamesake(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("data/open.csv", "a\n1\n")
	w.write("private.csv", "b\n2\n")
	image := foreign(t, "source-file", `{"type":"SPEC","spec":{"connectionSpecification":{}}}
{"type":"CONNECTION_STATUS","connectionStatus":{"status":"SUCCEEDED"}}
{"type":"CONTROL","control":{"type":"CONNECTOR_CONFIG","emitted_at":1,"connectorConfig":{"config":{"path":"`+w.path("private.csv")+`"}}}}`)
	s := w.serve()
	s.api("POST /connectors/check", `{"role":"source","use":%q,"config":{"path":%q}}`, image, w.path("data/open.csv")).is(200, "succeeded")
	s.add("files", "source-file", `{"path":"open.csv"}`).is(201)
	s.api("POST /endpoints/files/discover", "").is(200, `"name":"open"`)
}

func TestAForeignImageGetsNoFilesAndNotTheHostsNetwork(t *testing.T) {
	t.Parallel()
	const spec = `{"type":"SPEC","spec":{"connectionSpecification":{"properties":{"host":{"type":"string"},"dir":{"type":"string","lighter_path":"write"}}}}}`
	w, image := newWorkspace(t), foreign(t, "source-marked", spec)
	s := w.serve()
	const check = `{"role":"source","use":%q,"config":{%q:%q}}`
	s.api("POST /connectors/check", check, image, "dir", "inside").is(422, "only Lighter's own")
	s.api("POST /connectors/check", check, image, "dir", w.path("outside")).is(422, "only Lighter's own")
	s.api("POST /connectors/check", check, image, "host", "localhost").is(422, "own network")
	assert.NoDirExists(t, w.path("outside"))
}

func TestR7SecretsAreWriteOnlyAndFollowNoNewAddress(t *testing.T) {
	t.Parallel()
	const secret = `p@ss/w"rd-of-the-api`
	listen := func(heard *atomic.Value) string {
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			heard.Store(r.Header.Get("Authorization"))
			http.Error(w, "refused "+r.Header.Get("Authorization"), http.StatusBadRequest)
		}))
		t.Cleanup(api.Close)
		return api.URL
	}
	var own, other atomic.Value
	ownURL, otherURL := listen(&own), listen(&other)
	s := newWorkspace(t).serve()
	const config = `{"base_url":%q,"requests_per_second":%d,"auth":{"type":"bearer","token":%[3]q},` +
		`"streams":[{"name":"rows","path":"/rows","headers":{"X-Api-Key":%[3]q},"columns":{"token":"string"}}]}`
	edit := func(base string, token string) reply {
		return s.api("PUT /endpoints/api", `{"config":`+config+`}`, base, 60, token)
	}
	replies := []reply{
		s.add("api", "source-http", config, ownURL, 50, secret).is(201),
		edit(otherURL, "**********").is(422, "entered again", "base_url"),
		s.api("POST /connectors/check", `{"name":"api","role":"source","use":"builtin:source-http","config":`+config+`}`, otherURL, 50, "**********").is(422, "no saved value"),
		s.api("PUT /endpoints/api", `{"config":{"base_url":"**********"}}`).is(422, "no saved value"),
		edit(ownURL, "**********").is(200),
		s.api("POST /endpoints/api/check", "").is(200, "failed"),
		s.api("GET /endpoints", "").is(200, "**********", `"token":"string"`),
		s.api("GET /export", "").is(200, "${SECRET_API_AUTH_TOKEN}"),
	}
	assert.Equal(t, "Bearer "+secret, own.Load())
	assert.Nil(t, other.Load())
	for _, r := range replies {
		assert.NotContains(t, r.body, "of-the-api")
	}
	assert.NotContains(t, s.stop().stderr+s.read(".lighter/store.db"), "of-the-api")
}
