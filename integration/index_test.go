package integration

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// repository is of a registry that cannot exist.
const repository = "lighter.invalid/source-shop"

// tagShopImages makes a source's image in two versions. Each sends its version as a record.
func tagShopImages(t *testing.T) {
	w := newWorkspace(t)
	for _, version := range []string{"1.0.0", "2.0.0"} {
		stream := `{"name":"%s","supported_sync_modes":["full_refresh"],"json_schema":{}}`
		script := w.write("source-"+version, `#!/bin/sh
case $1 in
spec) echo '{"type":"SPEC","spec":{"connectionSpecification":{"properties":{"token":{"type":"string","airbyte_secret":true}}}}}';;
check) echo '{"type":"CONNECTION_STATUS","connectionStatus":{"status":"SUCCEEDED"}}';;
discover) echo '{"type":"CATALOG","catalog":{"streams":[`+stream+`,`+stream+`]}}';;
read) echo '%s';;
esac
`, "orders", "audit", recordLine("orders", `{"version":"`+version+`"}`))
		built := testenv.ForeignImage(t, testenv.Foreign{
			Name: "source-shop", Entrypoint: []string{"/source"},
			Programs: map[string]string{"/bin/sh": testenv.Program(t, "sh")}, Files: map[string]string{"/source": w.path(script)},
		})
		testenv.Docker(t, "tag", built, repository+":"+version)
		t.Cleanup(func() { testenv.Docker(t, "rmi", repository+":"+version) })
	}
}

func (w *workspace) lists(version string) {
	w.write("registry.json", `{"sources": [{"name": "Shop", "dockerRepository": %q, "dockerImageTag": %q, "suggestedStreams": {"streams": ["orders"]},
		"releases": {"breakingChanges": {"1.0.0": {"message": "Long ago."}, "2.0.0": {"message": "Orders have a new key."}}}}]}`, repository, version)
}

func TestAConnectorIsFoundByNameAndKeepsItsVersion(t *testing.T) {
	t.Parallel()
	tagShopImages(t)
	w := newWorkspace(t, "LIGHTER_CONNECTOR_INDEX=registry.json")
	w.write("shop.yaml", "token: a-long-secret")
	w.lists("1.0.0")
	sync := []string{"sync", "shop", "out.db", "--source-config", "shop.yaml", "--stream", "orders"}
	loaded := func(file string) []string { return w.sqlite(file, "SELECT version FROM orders") }
	assert.Contains(t, w.ok(sync...).stderr, "shop is "+repository+":1.0.0, from Airbyte's registry")
	w.ok("init", "shop", "--config", "shop.yaml")
	assert.Contains(t, w.read("lighter.yaml"), repository+":1.0.0")
	assert.Contains(t, w.read("lighter.yaml"), "audit: {enabled: false}")

	w.lists("2.0.0")
	assert.Contains(t, w.ok(sync...).stderr, "as in earlier runs; to upgrade, name "+repository+":2.0.0")
	assert.Equal(t, []string{"1.0.0"}, loaded("out.db"))

	w.env = append(w.env, "SHOP_TOKEN=a-long-secret")
	planned := w.ok("plan").stdout
	assert.Contains(t, planned, repository+" 2.0.0 is out. This connection keeps 1.0.0")
	assert.Contains(t, planned, "breaking in 2.0.0: Orders have a new key.")
	assert.NotContains(t, planned, "Long ago")
	w.ok("run")
	assert.Equal(t, []string{"1.0.0"}, loaded("shop.db"))

	w.ok(with([]string{"sync", repository + ":2.0.0"}, sync[2:]...)...)
	w.ok(sync...)
	assert.Equal(t, []string{"2.0.0"}, loaded("out.db"), "an upgrade lasts")

	other := []string{"other.db", "--source-config", "shop.yaml", "--stream", "orders"}
	w.ok(with([]string{"sync", repository + ":1.0.0"}, other...)...)
	w.write("registry.json", `{"sources": [{"dockerRepository": "lighter.invalid/source-other", "dockerImageTag": "1.0.0"}]}`)
	w.ok(with([]string{"sync", "shop"}, other...)...)
	w.ok(sync...)
	assert.Equal(t, []string{"1.0.0"}, loaded("other.db"), "each keeps its own, though the registry has dropped the name")
	assert.Equal(t, []string{"2.0.0"}, loaded("out.db"))
}

func TestAPathIsNotTakenForAnImage(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	// As images, these would be of a registry that cannot exist.
	w.write("files.invalid/in/people.csv", "id,name\n1,Ann\n")
	w.ok("sync", "files.invalid/in", "files.invalid/new", "--source-config", w.write("src.yaml", "{}"), "--dest-config", w.write("dst.yaml", "format: csv"))
	assert.Contains(t, w.read("files.invalid/new/in.csv"), "Ann")

	w.write("stripe/people.csv", "id,name\n1,Ann\n")
	assert.Contains(t, w.ok("sync", "stripe", "sqlite.db").stderr, "for the connector of that name, write source-stripe")
	assert.Contains(t, w.ok("init", "sqlite.db", "-f", "-").stdout, "path: sqlite-copy.db")
	assert.NotContains(t, w.run("check", "me:hunter22@tcp(db.invalid)/shop").exits(2).stderr, "hunter22")
}

func TestShowTakesWhatItPrints(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	for name, says := range map[string]string{
		"stripe--prratek":                 "build hub:tap-stripe--prratek\n",
		"tap-stripe--meltano":             "singer:lighter.local/tap-stripe--meltano\n",
		"hub:stripe":                      "build hub:tap-stripe\n",
		"singer:lighter.local/tap-stripe": "build hub:tap-stripe\n",
		"docker:airbyte/source-mysql:1.0": "from Airbyte",
		"builtin:source-mysql":            "from Lighter",
	} {
		assert.Contains(t, w.ok("connector", "show", name).stdout, says)
	}
}

func TestSearchAndShowWithTheRealRegistry(t *testing.T) {
	t.Parallel()
	registry := testenv.Corpus(t, "registry", "oss_registry.json")
	mirror := localAPI(t, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, registry) })
	w := newWorkspace(t, "LIGHTER_CONNECTOR_INDEX="+mirror+"/oss_registry.json", "XDG_CACHE_HOME="+t.TempDir())
	found := w.ok("connector", "search", "stripe").stdout
	assert.Regexp(t, `source-stripe +Airbyte +airbyte/source-stripe +5.8.3 +certified +ELv2`, found)
	assert.Regexp(t, `tap-stripe +Meltano Hub`, found)
	assert.Regexp(t, `destination-postgres +Lighter`, w.ok("connector", "search", "postgres").stdout)
	assert.Contains(t, w.ok("connector", "search", "strpie").stdout, `did you mean "stripe"`)

	shown := w.ok("connector", "show", "stripe").stdout
	for _, text := range []string{"airbyte/source-stripe:5.8.3", "https://docs.airbyte.com/integrations/sources/stripe", "\naccount_id:", "tap-stripe"} {
		assert.Contains(t, shown, text)
	}
}

func TestAWrongNameIsNeverPulled(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	for _, tt := range []struct{ source, dest, says string }{
		{"strpie", "out.db", `did you mean "stripe"`},
		{"stripe", "out.db", "airbyte/source-stripe:VERSION"},
		{"builtin:source-stripe", "out.db", "runner connector show source-stripe"},
		{"tap-gitlab", "out.db", "runner connector build hub:tap-gitlab"},
		{"gitlab--acme", "out.db", "runner connector build hub:tap-gitlab--acme"},
		{"faker", "stripe", "stripe is a source, but is used as a destination"},
		{"peple.csv", "out.db", "there is no file or folder peple.csv"},
		{"oracle://me:hunter22@db/shop", "out.db", "no connector for a URL of that kind"},
	} {
		refused := w.run("sync", tt.source, tt.dest).exits(2, tt.says)
		assert.NotContains(t, refused.stderr, "hunter22")
	}
	w.run("check", "postgres").exits(2, "source-postgres", "destination-postgres")
}

func TestURLsFilesAndShortNamesAreSynced(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testenv.Postgres(t)
	w.write("people.csv", "id,name\n1,Ann\n2,Bo\n")
	w.ok("sync", "people.csv", db.URL)
	w.ok("sync", db.URL, "copy.db")
	assert.Equal(t, []string{"Ann", "Bo"}, w.sqlite("copy.db", "SELECT name FROM people ORDER BY id"))
	w.ok("sync", "--source", "sqlite", "--source-config", w.write("src.yaml", "path: copy.db"), "./out/", "--dest-config", w.write("dst.yaml", "format: csv"))
	require.Contains(t, w.read("out/people.csv"), "Ann")

	w.ok("init", db.URL)
	assert.Contains(t, w.read("lighter.yaml"), fmt.Sprintf("use: %s\n    config:\n      url: ", "builtin:source-postgres"))
}
