package integration

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/slack/slacktest"
	"github.com/lighterdata/lighter/internal/testenv"
)

// fill types into a connector's form, by its keys. It unfolds all of the form first.
func (u *user) fill(keysAndValues ...string) {
	u.T.Helper()
	u.Sees("Test connection")
	u.Eval(`document.querySelectorAll("details").forEach(details => details.open = true)`)
	for pair := range slices.Chunk(keysAndValues, 2) {
		u.Eval(`(input => (input.value = %s, input.dispatchEvent(new Event("change", {bubbles: true}))))(document.getElementsByName("config/" + %s)[0])`, pair[1], pair[0])
	}
}

// setUp saves an endpoint through a builtin's form, which tests it. Its name is the connector's.
func (v *visit) setUp(connector string, keysAndValues ...string) {
	v.t.Helper()
	role, _, _ := strings.Cut(connector, "-")
	v.open("/add?role=" + role)
	v.u.click("[value='builtin:" + connector + "']")
	v.u.fill(keysAndValues...)
	v.u.Eval(`document.querySelector("#name").value = %s`, connector)
	v.u.Press("Save")
	v.u.Sees("The settings were saved.")
}

func TestEachOfOurConnectorsThroughItsForm(t *testing.T) {
	t.Parallel()
	v := newVisit(newWorkspace(t))
	u := v.u
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `[{"id":1}]`) }))
	defer api.Close()
	silent, err := net.Listen("tcp", "127.0.0.1:0") // it never answers
	require.NoError(t, err)
	defer silent.Close()
	unanswered := make(chan string, 1)
	go func() {
		body := fmt.Sprintf(`{"role":"destination","use":"builtin:destination-meilisearch","config":{"host":"http://%s"}}`, silent.Addr())
		req, _ := http.NewRequestWithContext(t.Context(), "POST", v.url+"/api/v1/connectors/check", strings.NewReader(body))
		req.Header.Set("Authorization", "Bearer "+v.token)
		var answer []byte
		if resp, err := http.DefaultClient.Do(req); err == nil {
			answer, _ = io.ReadAll(resp.Body)
			resp.Body.Close()
		}
		unanswered <- string(answer)
	}()

	certs := testenv.NewCertificates(t, "postgres")
	secure := testenv.StartPostgres(t, "fsync=off", "wal_level=logical", "ssl=on", "ssl_cert_file="+certs.CertFile, "ssl_key_file="+certs.KeyFile)
	db, warehouse := secure.Database(t), testenv.Postgres(t)
	db.Must(`CREATE TABLE people (id int PRIMARY KEY); INSERT INTO people VALUES (1)`)
	port := strconv.Itoa(secure.Port)

	v.step("a form says what is wrong, once and in plain words", func(t *testing.T) {
		v.open("/add/form?use=builtin:source-postgres", "required, unless the URL has it")
		u.fill("host", "127.0.0.1")
		u.Type("#name", "a bad name\r")
		u.Sees("cannot be the endpoint's name")
		u.Type("#name", "good\r")
		u.Sees("This is required, unless the URL has it.")
		assert.Equal(t, "config/user,config/database", u.Eval(`[...document.querySelectorAll("[aria-invalid]")].map(input => input.name)`))
		u.look("required")
		closed, err := testenv.FreePort()
		require.NoError(t, err)
		u.fill("user", "me", "database", "shop", "port", strconv.Itoa(closed))
		u.Press("Test connection")
		u.Sees("cannot be reached")
		assert.Equal(t, 1, strings.Count(u.text(), "connection refused"), u.text())

		v.open("/add/form?role=destination&use=builtin:destination-meilisearch")
		u.Press("Test connection")
		u.Sees("This is required.")
		u.fill("host", "http://"+silent.Addr().String())
		u.Press("Test connection")
		u.Sees("Testing…")
		u.Press("Stop")
		u.Sees("Test connection")
	})

	v.step("Postgres, with TLS and a change log that is followed", func(t *testing.T) {
		v.open("/add/form?use=builtin:source-postgres")
		u.fill("host", "127.0.0.1", "port", port, "user", "postgres", "password", testenv.PostgresPassword, "database", db.Name, "tls", "verify-full")
		u.Press("Test connection")
		u.Sees("certificate is not trusted")
		v.setUp("source-postgres", "host", " 127.0.0.1 ", "port", port, "user", "postgres ", "password", testenv.PostgresPassword, "database", db.Name,
			"tls", "verify-full", "tls_ca", certs.CA, "replication", "cdc")
		v.api("GET /endpoints/source-postgres", "").is(200, `"host":"127.0.0.1"`)
		v.setUp("destination-postgres", "url", warehouse.URL)
		v.open("/endpoints/source-postgres")
		u.fill("schemas", "public", "lookback", "2h")
		u.Press("Save")
		u.Sees("The settings were saved.")

		v.open("/new?source=source-postgres&dest=destination-postgres")
		u.Press("Follow the change log")
		u.Type("#name", "live")
		u.create()
		u.Until(`/Following, [\d.]+ s behind/.test(document.body.innerText)`)
		u.look("following")
		db.Must(`INSERT INTO people VALUES (2); DELETE FROM people WHERE id = 1`)
		eventually(t, "the change", func() bool { return slices.Equal(warehouse.Rows("SELECT id FROM people"), []string{"2"}) })
		v.open("/", "Following", "s behind", "Follows the log")

		// A delete that fails leaves it running.
		v.open("/connections/live/delete", "Free what")
		db.Must(`ALTER ROLE postgres PASSWORD 'another'`)
		u.Press("Delete the connection")
		u.Sees("was not deleted")
		v.api("GET /connections/live", "").is(200, `"paused":false`)
		u.Press("Pause")
		u.Sees("Resume")
	})

	v.step("the others", func(t *testing.T) {
		mysql, meili, slack := testenv.MySQL(t, testenv.MariaDB), testenv.Meilisearch(t), slacktest.New(t)
		mysql.Must(`CREATE TABLE things (id int PRIMARY KEY)`)
		v.write("data/in.csv", "id\n1\n")
		v.write("data/in.db", "")
		v.sqlite("data/in.db", "CREATE TABLE things (id int)")
		v.setUp("source-mysql", "host", "127.0.0.1", "port", strconv.Itoa(mysql.Server.Port), "user", "admin", "password", testenv.MySQLPassword, "database", mysql.Name)
		v.setUp("destination-mysql", "url", mysql.URL)
		v.setUp("destination-meilisearch", "host", meili.URL, "api_key", meili.Key)
		v.setUp("source-slack", "api_token", slack.Token, "base_url", slack.URL)
		v.setUp("destination-webhook", "url", api.URL)
		var lake []string
		for key, value := range testenv.Iceberg(t).Settings {
			if text, isText := value.(string); isText {
				lake = append(lake, key, text)
			}
		}
		v.setUp("destination-iceberg", lake...)
		v.open("/endpoints/destination-iceberg")
		u.Until(`document.querySelector("[name$='/!keep']")`)
		u.fill("namespace", "another", "snapshot_retention", "48h")
		u.Press("Save")
		u.Sees("The settings were saved.")
		v.setUp("source-faker", "count", "3")
		v.setUp("source-file", "path", "in.csv")
		v.setUp("source-sqlite", "path", "in.db")
		v.setUp("destination-file", "path", "out/")
		v.setUp("destination-sqlite", "path", "out.db")

		v.open("/add/form?use=builtin:source-http")
		u.fill("base_url", api.URL)
		u.click("[data-field='config/streams'] > fieldset > [data-add]")
		u.fill("streams/n0/name", "rows", "streams/n0/path", "/rows")
		assert.NotContains(t, strings.Split(u.Eval(`[...document.querySelectorAll("label")].map(label => label.firstChild.data?.trim())`), ","), "Name")
		u.Type("#name", "source-http\r")
		u.Sees("The settings were saved.")

		for source, dest := range map[string]string{"http": "mysql", "file": "meilisearch", "faker": "sqlite", "slack": "file", "mysql": "postgres", "sqlite": "iceberg"} {
			v.api("POST /connections", `{"name":%q,"source":"source-%[1]s","dest":"destination-%s"}`, source, dest).is(201)
			v.sync(source, "").is(200, succeeded)
		}

		v.open("/new?source=source-sqlite&dest=destination-webhook")
		u.Press("Review the first run…")
		u.Sees("in the stream's settings")
		assert.NotContains(t, u.text(), "in a file")
	})

	assert.Contains(t, <-unanswered, "no answer within 30 seconds")
}

// pushedImage returns that of a third-party source with one setting beside its token. Only a local registry has it.
func pushedImage(w *workspace, setting string) name.Tag {
	script := w.write("source-"+setting, `#!/bin/sh
case $1 in
spec) echo '{"type":"SPEC","spec":{"connectionSpecification":{"properties":{%q:{"type":"string"},"token":{"type":"string","airbyte_secret":true}}}}}';;
check) echo '{"type":"CONNECTION_STATUS","connectionStatus":{"status":"SUCCEEDED"}}';;
discover) echo '{"type":"CATALOG","catalog":{"streams":[{"name":"orders","supported_sync_modes":["full_refresh"],"json_schema":{}}]}}';;
read) echo '%s';;
esac
`, setting, recordLine("orders", `{"id":1}`))
	built := testenv.ForeignImage(w.t, testenv.Foreign{
		Name: "source-" + setting, Entrypoint: []string{"/source"},
		Programs: map[string]string{"/bin/sh": testenv.Program(w.t, "sh")}, Files: map[string]string{"/source": w.path(script)},
	})
	tag := registryTag(w.t)
	testenv.Docker(w.t, "tag", built, tag.String())
	testenv.Docker(w.t, "push", tag.String())
	testenv.Docker(w.t, "rmi", tag.String())
	w.t.Cleanup(func() { _ = exec.Command("docker", "rmi", tag.String()).Run() }) // if it was pulled
	return tag
}

func TestAnImageIsFoundPulledAndChangedThroughTheUI(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	first, second := pushedImage(w, "region"), pushedImage(w, "zone")
	w.write("registry.json", `{"sources": [{"name": "<b>Acme</b> Shop", "dockerRepository": %q, "dockerImageTag": "1", "license": "MIT"}]}`, first.Context().String())
	w.env = append(w.env, "LIGHTER_CONNECTOR_INDEX="+w.path("registry.json"))
	v := newVisit(w)
	u := v.u
	v.add("copy", "destination-sqlite", `{"path":"copy.db"}`).is(201)

	v.open("/new")
	u.Type("#image", "lighter.local/source-nothing\r")
	u.Sees("has not been built")
	assert.NotContains(t, u.text(), "builtin:")
	u.Type("[type=search]", "postgres\r")
	u.Sees("builtin:source-postgres", "This page cannot build its image", "runner connector build hub:tap-postgres")
	u.look("search")
	u.click("button[value$='/tap-postgres']")
	u.Sees("tap-postgres has not been built")
	v.api("GET /connectors/search?q=acme&role=source", "").is(200, first.Context().String())
	u.Type("[type=search]", "acme\r")
	u.Press("<b>Acme</b> Shop")
	u.fill("region", "north", "token", "a-long-secret")
	u.Type("#name", "acme\r")
	u.Press("copy")
	u.create("will load 1 stream")
	u.lastRun("1", "Succeeded")

	v.open("/endpoints/acme")
	u.Type("#use", second.String()+"\r")
	u.Sees("These settings and secrets will be erased", "region")
	u.look("change-image")
	u.Press("Keep it")
	v.api("GET /endpoints/acme", "").is(200, "north")
	u.fill("token", "another-long-secret")
	u.Press("Save")
	u.Press("Change the image")
	u.Sees("The settings were saved.")
	v.api("GET /endpoints/acme", "").is(200, second.String())
}
