package integration

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestVerifyingAndStreamOptionsInTheUI(t *testing.T) {
	t.Parallel()
	notified := make(chan string, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notified <- string(body)
	}))
	defer hook.Close()
	w := newWorkspace(t)
	w.write("lighter.yaml", `
endpoints: {sample: {use: builtin:source-faker, config: {count: 5}}, db: {use: builtin:destination-sqlite, config: {path: out.db}}}
connections: {watched: {source: sample, dest: db, streams: [users], verify: "@every 2s", notify: [{url: %q}]}}`, hook.URL)
	v := newVisit(w)
	u := v.u
	v.connect("shop", `CREATE TABLE orders (id int PRIMARY KEY, status text, at int); INSERT INTO orders VALUES (1, 'new', 1), (2, 'new', 2), (3, 'new', 3);
		CREATE TABLE rooms (id int PRIMARY KEY); INSERT INTO rooms VALUES (1)`, `,"streams":{"orders":{"cursor":"at"},"rooms":{}}`)

	v.step("a schedule of the file verifies, and says when the copy is wrong", func(t *testing.T) {
		v.sync("watched", "").is(200, succeeded)
		v.sqlite("out.db", "DELETE FROM users WHERE id = 2")
		eventually(t, "the notification", func() bool { return len(notified) > 0 })
		assert.Contains(t, <-notified, "verify found 1 wrong row")
		v.api("POST /connections/watched/pause", "").is(204)
		v.send("GET", "/metrics", "", "Authorization", "Bearer "+v.token).is(200, `lighter_verify_wrong_rows{connection="watched"} 1`)
		v.open("/", "Copy differs")
		v.api("POST /connections/watched/repair", `{"streams":[]}`).is(422)
		v.api("POST /connections/watched/repair?wait=true", "").is(200, succeeded)
		assert.Equal(t, []string{"5"}, v.sqlite("out.db", "SELECT count(*) FROM users"))
	})

	v.step("a repair mends only what is ticked", func(t *testing.T) {
		v.sync("shop", "").is(200, succeeded)
		v.sqlite("data/shop-copy.db", `DELETE FROM orders WHERE id = 1; UPDATE orders SET status = 'odd' WHERE id = 2; INSERT INTO rooms (id) VALUES (9)`)
		v.open("/connections/shop/verify", "has not been verified")
		u.Press("Verify now")
		u.Sees("The copy had 3 wrong rows", "id=2 in status")
		u.look("verify")
		u.Press("Repair…")
		u.Sees("It removes 1 extra row")
		u.look("repair")
		u.Press("Repair")
		u.Sees("Repaired 1 missing, 0 extra and 1 different", "The copy had 1 wrong row")
		assert.Equal(t, []string{"new", "new", "new"}, v.sqlite("data/shop-copy.db", "SELECT status FROM orders"))
		assert.Len(t, v.sqlite("data/shop-copy.db", "SELECT id FROM rooms"), 2)
		u.Press("Repair…")
		u.Press("rooms")
		v.sqlite("data/shop-copy.db", `INSERT INTO rooms (id) VALUES (10)`)
		u.Press("Repair")
		u.Sees("The copy had 2 wrong rows", "was not repaired")
		assert.Len(t, v.sqlite("data/shop-copy.db", "SELECT id FROM rooms"), 3, "the page named only one")
		u.Press("Repair…")
		u.Press("rooms")
		u.Press("Repair")
		u.Sees("The copy was right")
		v.api("GET /connections/shop/verify", "").is(200, `"status":"equal"`)
	})

	v.step("history, deletes and a stop at schema changes", func(t *testing.T) {
		u.Press("Settings")
		u.Sees("Save changes")
		assert.NotContains(t, u.text(), "Follow the change log")
		u.Choose(`[name="mode:orders"]`, "Keep the history of each row")
		u.openColumns("orders")
		u.Press("Detect deletes")
		u.Choose("#verify", "Every week")
		u.Choose("#on_schema_change", "Stop that stream and ask")
		u.saveSettings()
		u.Press("Verify")
		u.Sees("Its schedule: Every week, next in 7 days", "has not been verified with these settings")
		v.sync("shop", "").is(200, succeeded)
		v.sqlite("data/shop.db", `DELETE FROM orders WHERE id = 1; UPDATE orders SET status = 'paid', at = 9 WHERE id = 3; ALTER TABLE rooms ADD floor int`)
		v.sync("shop", "").is(200, `"status":"failed"`)
		assert.Equal(t, []string{"1", "3"}, v.sqlite("data/shop-copy.db", "SELECT id FROM orders WHERE _lighter_valid_to IS NOT NULL ORDER BY id"))
		u.Press("Status")
		u.decide("Accept the change of rooms")
		v.ran("shop", 7, "Succeeded")
		v.open("/export", "detect_deletes: true", "mode: history", "on_schema_change: stop", "verify: '@every 168h'")
	})

	v.step("saving a schedule keeps what the form cannot offer", func(t *testing.T) {
		v.connect("whole", `CREATE TABLE a (id int PRIMARY KEY)`, "")
		v.open("/connections/whole/settings", "appears later is synced too")
		u.Choose("#schedule", "Every 24 hours")
		u.saveSettings()
		assert.NotContains(t, v.api("GET /connections/whole", "").is(200, "@every 24h").body, `"streams"`)

		v.api("PUT /connections/whole", `{"source":"whole-from","dest":"whole-to","streams":{"a":{"mode":"history","cursor":"id"}}}`).is(200)
		v.api("PUT /endpoints/whole-to", `{"role":"destination","use":"builtin:destination-file","config":{"path":"whole.csv/"}}`).is(200)
		v.open("/connections/whole/settings", "Save changes")
		u.saveSettings()
		v.api("GET /connections/whole", "").is(200, `"mode":"history","cursor":"id"`)
		v.api("GET /export", "").is(200, "data/whole.csv/\n")
	})

	v.step("flatten, snake case and nested fields", func(t *testing.T) {
		v.write("data/events.jsonl", `{"EventID":1,"user":{"firstName":"Ada","email":"secret-a","card":"secret-b"}}`)
		v.add("events", "source-file", `{"path":"events.jsonl"}`).is(201)
		v.open("/new?source=events&dest=shop-to", "Choose what to sync")
		u.openColumns("events")
		u.Press("Make columns of nested objects")
		u.Press("Write names in snake_case")
		u.Type(`[name="hash-nested:events"]`, "user.email")
		u.Type(`[name="omit-nested:events"]`, "user.card")
		u.create()
		v.ran("events-to-shop-to", 1, "Succeeded")
		assert.Equal(t, []string{"1 Ada 64"}, v.sqlite("data/shop-copy.db", "SELECT event_id || ' ' || user_first_name || ' ' || length(user_email) FROM events"))
		assert.NotContains(t, v.read("data/shop-copy.db"), "secret-")
		u.Press("Settings")
		u.Sees("Save changes")
		u.openColumns("events")
		u.saveSettings()
		v.api("GET /connections/events-to-shop-to", "").is(200, `"select":["-user.card"],"hash":["user.email"],"flatten":true,"names":"snake_case"`)
		v.api("PUT /connections/shop", `{"source":"shop-from","dest":"shop-to","follow":true}`).is(422, "no change log")
	})
}

func TestAConnectionKeepsTheKeyThatItFirstHashedWith(t *testing.T) {
	t.Parallel()
	const table, hashed = `CREATE TABLE people (email text); INSERT INTO people VALUES ('a@example.com')`, `,"streams":{"people":{"hash":["email"]}}`
	w := newWorkspace(t)
	v := &visit{server: w.serve()}
	hashes := func(name string) []string {
		v.sync(name, "").is(200, succeeded)
		return w.sqlite("data/"+name+"-copy.db", "SELECT email FROM people")
	}
	restart := func(env ...string) {
		v.stop()
		w.env = append(w.env, env...)
		v.server = w.serve()
	}
	v.connect("early", table, hashed)
	first := hashes("early")

	restart("LIGHTER_SECRET_KEY=0123456789abcdef0123456789abcdef")
	v.api("PUT /connections/early", `{"source":"early-from","dest":"early-to","schedule":"@yearly"%s}`, hashed).is(200)
	assert.Equal(t, first, hashes("early"))
	v.connect("late", table, hashed)
	assert.NotEqual(t, first, hashes("late"))
	v.api("GET /export", "").is(200, "#   HASH_KEY", "#   LIGHTER_SECRET_KEY")
	assert.NotEmpty(t, w.ok("serve", "--show-hash-key").stdout)

	restart("LIGHTER_SECRET_KEY=")
	v.sync("late", "").is(200, `"status":"failed"`, "LIGHTER_SECRET_KEY")
}
