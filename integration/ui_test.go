package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestEveryPageOfTheUI(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=alert(1)>`
	db := testenv.Postgres(t)
	db.Must(`CREATE TABLE customers (id int PRIMARY KEY, name text, email text, password text, updated_at timestamptz DEFAULT now());
		INSERT INTO customers SELECT i, 'Customer ' || i, CASE WHEN i % 4 > 0 THEN 'c' || i || '@example.com' END, 'never-shown' FROM generate_series(1, 1200) i;
		CREATE TABLE audit (id int); CREATE TABLE "` + markup + `" ("<b>a</b>" text); INSERT INTO "` + markup + `" VALUES ('<script>alert(1)</script>')`)
	s := newWorkspace(t).serve()
	u := signIn(t, s.url, s.token)
	u.Sees("Move your first data")
	u.look("welcome")

	u.Press("New connection")
	u.Sees("Choose a source")
	u.look("gallery")
	u.Type("#image", "exec:./anything\r")
	u.Sees("cannot be set up through the server")
	u.Press("PostgreSQL")
	u.Type(`[name="config/url"]`, strings.Replace(db.URL, testenv.PostgresPassword, "wrong", 1))
	u.Type(`[name="config/port"]`, "many")
	u.Press("Test connection")
	u.Sees("This must be an integer")
	u.Type(`[name="config/port"]`, "")
	u.Press("Save and continue")
	u.Sees("Check the user and the password", "Save anyway")
	u.look("source")
	u.Type(`[name="config/url"]`, db.URL)
	u.Press("Test connection")
	u.Sees("The connection works.")
	u.Press("Save and continue")
	u.Sees("Choose a destination")
	u.Press("SQLite")
	u.Type(`[name="config/path"]`, "shop.db\r")

	u.Sees("Choose what to sync", markup)
	u.Press("public.audit")
	u.Choose(`[name="cursor:public.customers"]`, "updated_at")
	u.Press("5 columns")
	u.Press("password")
	u.Choose("#schedule", "Every 24 hours")
	u.Type("#name", "shop")
	u.look("streams")
	u.create("will load 2 streams", "Leaves out password")
	u.lastRun("1", "Succeeded")
	u.Sees("1,201", "Every 24 hours, next in 24 h", markup)
	assert.Equal(t, []string{"1200"}, s.sqlite("data/shop.db", "SELECT count(*) FROM customers"))
	assert.Equal(t, []string{"0"}, s.sqlite("data/shop.db", "SELECT count(*) FROM sqlite_schema WHERE name = 'audit' OR sql LIKE '%password%'"))

	db.Must(`ALTER TABLE customers ADD country text; INSERT INTO customers (id) SELECT generate_series(1201, 1500)`)
	u.runNow()
	u.lastRun("2", "Succeeded")
	u.look("status")
	u.Press("View the log")
	u.Sees("Run 2", "records read")
	u.look("job")
	for tab, text := range map[string]string{"runs": "Run 1", "changes": `"country" is new`, "state": "public.customers", "refresh": "Load the data again"} {
		u.Open(s.url+"/connections/shop/"+tab, text)
		u.look(tab)
	}
	u.Press("Profile")
	u.Press("Sample the source")
	u.Sees("<script>alert(1)</script>", "<b>a</b>", "@example.com")
	assert.NotContains(t, u.Eval("document.body.innerHTML"), "never-shown")
	u.look("profile")

	// An edit keeps what its form did not show, and one that needs a reload waits to be asked for it.
	u.Press("Settings")
	u.Sees("5 of 6 columns")
	u.Choose(`[name="cursor:public.customers"]`, "id")
	u.Choose("#schedule", "Custom…")
	u.Type("#schedule-custom", "30 2 * * *")
	u.Type("#timezone", "Europe/Paris")
	u.look("settings")
	u.Press("Save changes")
	u.Sees("Daily at 02:30 Europe/Paris", "Last run")
	s.api("GET /connections/shop", "").is(200, `"cursor":"id","select":["-password"]`, `"queued":false`)
	u.runNow()
	u.lastRun("3", "Failed")
	u.Sees("Undo the change, or reload it: choose Refresh")
	u.look("failed")
	u.decide("Refresh public.customers")
	u.lastRun("4", "Succeeded")

	// A saved secret is not in its form, and an edit that cannot move it keeps it.
	u.Press("postgresql")
	u.Sees("Keep the saved value")
	assert.NotContains(t, u.Eval("document.documentElement.outerHTML"), testenv.PostgresPassword)
	u.Press("Test connection")
	u.Sees("The connection works.")
	u.Type(`[name="config/database"]`, "other\r")
	u.Sees("must be entered again")
	u.look("edit-source")

	s.api("POST /endpoints", `{"name":"moved","role":"source","use":"builtin:source-postgres","config":{"url":%q}}`, db.URL).is(201)
	s.api("POST /connections", `{"name":"second","source":"moved","dest":"sqlite","streams":{"customers":{"cursor":"id"}}}`).is(201)
	u.Open(s.url+"/connections/second", "It has not run yet")
	u.runNow()
	u.lastRun("5", "Failed")
	u.Open(s.url+"/?show=failing", "second")
	assert.NotContains(t, u.Eval(`document.querySelector("table").innerText`), "Europe/Paris")
	u.Press("second")
	u.decide("Take it over for public.customers")
	u.lastRun("6", "Succeeded")
	other := testenv.Postgres(t)
	other.Must(`CREATE TABLE customers (id int PRIMARY KEY)`)
	s.api("PUT /endpoints/moved", `{"config":{"url":%q}}`, other.URL).is(200)
	u.runNow()
	u.lastRun("7", "Failed")
	u.look("moved")
	u.decide("Keep the state")
	u.lastRun("8", "Succeeded")

	s.add("endless", "source-faker", `{"count":1000000000}`).is(201)
	s.api("POST /connections", `{"name":"sample","source":"endless","dest":"sqlite","schedule":"@every 1h","streams":{"users":{}}}`).is(201)
	u.Open(s.url+"/connections/sample", "It has not run yet")
	u.runNow()
	u.Until(`parseInt(document.querySelector(".figures dd")?.innerText) > 0 && document.body.innerText.includes("Running now")`)
	u.look("running")
	u.click("[formaction*='/cancel']")
	u.lastRun("9", "Cancelled")
	u.Press("Pause")
	u.Sees("Resume")

	for name, text := range map[string]string{"": "Paused", "jobs": "#9", "endpoints": "builtin:source-faker", "export": "SECRET_MOVED_URL", "nothing": "Not Found"} {
		u.Open(s.url+"/"+name, text)
		u.look("page-" + name)
	}
	u.Open(s.url+"/connections/sample/settings", "Save changes")
	u.Press("Delete…")
	u.Sees("Delete sample?")
	u.look("delete")
	u.Press("Delete the connection")
	u.Until(`location.pathname === "/"`)
	s.api("GET /connections/sample", "").is(404)
	u.Press("Sign out")
	u.Sees("Sign in to Lighter")
	u.Open(s.url+"/jobs", "Sign in to Lighter")
	u.Type("#token", s.token+"\r")
	u.Sees("Started by")
}

func TestTheUIShowsRetainedWALAndOffersToDropTheSlot(t *testing.T) {
	t.Parallel()
	db := testenv.Postgres(t)
	db.Must(`CREATE TABLE people (id int PRIMARY KEY); INSERT INTO people VALUES (1)`)
	s := newWorkspace(t).serve()
	s.add("shop", "source-postgres", `{"url":%q,"replication":"cdc"}`, db.URL).is(201)
	s.add("copy", "destination-sqlite", `{"path":"copy.db"}`).is(201)
	s.api("POST /connections", `{"name":"changes","source":"shop","dest":"copy"}`).is(201)
	s.sync("changes", "").is(200, succeeded)
	s.send("GET", "/metrics", "", "Authorization", "Bearer "+s.token).is(200, `metric="retained_wal_bytes"`)
	const slots = `SELECT count(*) FROM pg_replication_slots WHERE database = current_database()`
	require.Equal(t, []string{"1"}, db.Rows(slots))

	u := signIn(t, s.url, s.token)
	u.Open(s.url+"/connections/changes", "Retained WAL")
	u.Open(s.url+"/connections/changes/delete", "Free what the source keeps")
	u.look("release")
	u.Press("Delete the connection")
	u.Sees("Move your first data")
	assert.Equal(t, []string{"0"}, db.Rows(slots))

	// With cursors there is nothing to ask, and a slot from before is not left behind.
	s.api("POST /connections", `{"name":"later","source":"shop","dest":"copy","streams":{"people":{"as":"later"}}}`).is(201)
	s.sync("later", "").is(200, succeeded)
	require.Equal(t, []string{"1"}, db.Rows(slots))
	s.api("PUT /endpoints/shop", `{"config":{"url":%q}}`, db.URL).is(200)
	u.Open(s.url+"/connections/later/delete", "Delete later?")
	assert.NotContains(t, u.text(), "Free what")
	u.Press("Delete the connection")
	u.Sees("Move your first data")
	assert.Equal(t, []string{"0"}, db.Rows(slots))
}
