package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// readersFolder is the working directory in the manual's output.
const readersFolder = "/home/me/tutorial"

// guides has, for each page, what sets up the systems that it names and follows it.
var guides = map[string]func(t *testing.T, page string){
	"docs/getting-started.md":                           followWithServer,
	"docs/guides/deploy.md":                             followWithServer,
	"docs/guides/load-files.md":                         followWithServer,
	"docs/guides/replicate-a-database.md":               followWithDatabases,
	"docs/guides/run-in-ci.md":                          followWithDatabases,
	"docs/guides/pull-an-api.md":                        followWithHelpdesk,
	"docs/guides/use-an-airbyte-or-singer-connector.md": followWithStripe,
}

func TestTheGuidesPrintWhatTheySay(t *testing.T) {
	t.Parallel()
	written, _ := filepath.Glob(filepath.Join(testenv.Root(), "docs/guides/*.md"))
	for _, path := range written {
		assert.Contains(t, guides, "docs/guides/"+filepath.Base(path))
	}
	for page, follow := range guides {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			follow(t, page)
		})
	}
}

func followWithServer(t *testing.T, page string) {
	if strings.Contains(projectFile(t, page), "$ curl") {
		testenv.Program(t, "curl")
	}
	port, err := testenv.FreePort()
	require.NoError(t, err)
	r := newReader(t, fmt.Sprint("LIGHTER_LISTEN=127.0.0.1:", port))
	r.follow(page, "localhost:8000", fmt.Sprint("localhost:", port), "@every 30s", "@every 2s", readersFolder, r.dir)
}

// sampleShop returns the database that the manual's output comes from.
func sampleShop(t *testing.T) *testenv.PostgresDB {
	db := testenv.Postgres(t)
	db.Must(projectFile(t, "examples/demo/shop.sql"))
	return db
}

func followWithDatabases(t *testing.T, page string) {
	psql := testenv.Program(t, "psql", "/usr/lib/postgresql/*/bin")
	shop, warehouse := sampleShop(t), testenv.Postgres(t)
	r := newReader(t, "SHOP_URL="+shop.URL, "WAREHOUSE_URL="+warehouse.URL)
	address := func(db *testenv.PostgresDB) string { return fmt.Sprintf("localhost:%d/%s", db.Server.Port, db.Name) }
	r.follow(page, "$ psql", "$ "+psql, "localhost:5432/shop", address(shop), "localhost:5432/warehouse", address(warehouse))
}

func followWithHelpdesk(t *testing.T, page string) {
	const ticket = `{"id": %d, "subject": %q, "user": {"name": %q, "email": "someone@example.com"}, "updated_at": "2025-03-0%[1]dT09:00:00Z"}`
	answers := map[string]string{
		"":  fmt.Sprintf(`{"data": [`+ticket+`], "meta": {"next_cursor": "1"}}`, 1, "Lost parcel", "Ann"),
		"1": fmt.Sprintf(`{"data": [`+ticket+`], "meta": {"next_cursor": null}}`, 2, "Wrong size", "Bo"),
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer your-api-token", r.Header.Get("Authorization"))
		after := r.FormValue("after")
		if r.FormValue("updated_since") != "" {
			after = "1"
		}
		fmt.Fprint(w, answers[after])
	}))
	defer api.Close()
	r := newReader(t)
	r.follow(page, "https://api.example.com", api.URL)
	assert.NotContains(t, r.read("helpdesk.db"), "someone@example.com")
}

// followWithStripe has stand-ins for both connectors. The image is of a registry that cannot exist.
func followWithStripe(t *testing.T, page string) {
	const image, version = "lighter.invalid/source-stripe", "5.8.3"
	standIns := filepath.Join(testenv.Root(), "integration/testdata/stripe")
	built := testenv.ForeignImage(t, testenv.Foreign{
		Name: "source-stripe", Entrypoint: []string{"/source"},
		Programs: map[string]string{"/bin/sh": testenv.Program(t, "sh")}, Files: map[string]string{"/source": standIns + "/source-stripe"},
	})
	testenv.Docker(t, "tag", built, image+":"+version)
	t.Cleanup(func() { testenv.Docker(t, "rmi", image+":"+version) })

	r := newReader(t, "LIGHTER_CONNECTOR_INDEX=registry.json")
	r.exports = "export PATH=$PATH:" + standIns + "\n"
	var message struct{ Spec json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(r.program(standIns+"/source-stripe", "spec")), &message))
	r.write("registry.json", `{"sources": [{"name": "Stripe", "dockerRepository": %q, "dockerImageTag": %q,
		"supportLevel": "certified", "license": "ELv2", "spec": %s}]}`, image, version, message.Spec)
	r.follow(page, "airbyte/source-stripe", image)
}
