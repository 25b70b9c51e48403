package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An orderLog is a server whose connection has appended two versions of order 1, in runs 1 and 2.
type orderLog struct{ *server }

func newOrderLog(t *testing.T) *orderLog {
	s := &orderLog{newWorkspace(t).serve()}
	s.write("data/shop.db", "")
	s.sqlite("data/shop.db", `CREATE TABLE orders (id int PRIMARY KEY, status text, version int, at int);
		INSERT INTO orders VALUES (1, 'new', 1, 1); CREATE TABLE users (id int); INSERT INTO users VALUES (1); CREATE TABLE rooms (id int)`)
	s.add("from", "source-sqlite", `{"path":"shop.db"}`).is(201)
	s.add("to", "destination-sqlite", `{"path":"copy.db"}`).is(201)
	s.api("POST /connections", `{"name":"shop","source":"from","dest":"to","streams":{"orders":{"mode":"append","cursor":"version"}}}`).is(201)
	s.sync("shop", "").is(200, succeeded)
	s.sqlite("data/shop.db", `UPDATE orders SET status = 'paid', version = 2, at = 2`)
	s.sync("shop", "").is(200, succeeded)
	require.Equal(t, []string{"new", "paid"}, s.statuses())
	return s
}

func (s *orderLog) statuses() []string {
	return s.sqlite("data/copy.db", "SELECT status FROM orders ORDER BY version")
}

func TestG3RefreshInTheUIKeepsHistoryUnlessToldToEraseIt(t *testing.T) {
	t.Parallel()
	s := newOrderLog(t)
	u := signIn(t, s.url, s.token)

	s.sync("shop", `{"refresh":["*"]}`).is(200, `"status":"failed"`, "a reload would erase")
	u.Open(s.url+"/connections/shop", "a reload would erase", "Choose Refresh")
	assert.NotContains(t, u.text(), "--")

	s.sqlite("data/shop.db", `ALTER TABLE orders ADD note text DEFAULT 'hello'`)
	u.Press("Refresh…")
	u.Sees("Keep the history", "Columns that you added in the destination are emptied")
	u.Press("Refresh")
	u.Sees("Nothing is ticked")
	u.Press("orders")
	u.Press("Refresh")
	u.lastRun("4", "Succeeded")
	assert.Equal(t, []string{"new", "paid"}, s.statuses())
	assert.Equal(t, []string{"paid"}, s.sqlite("data/copy.db", "SELECT status FROM orders WHERE note = 'hello'"))

	u.Press("Refresh…")
	u.Press("All streams")
	u.Press("Erase the history")
	u.Press("Refresh")
	u.lastRun("5", "Succeeded")
	assert.Equal(t, []string{"paid"}, s.statuses())
}

func TestG4TheUIAnswersSeveralDecisionsInOneRun(t *testing.T) {
	t.Parallel()
	s := newOrderLog(t)
	s.sqlite("data/copy.db", `CREATE TABLE users (id int); INSERT INTO users VALUES (7), (8), (9);
		CREATE TABLE rooms (id int); INSERT INTO rooms VALUES (5), (6)`)
	ids := func(table string) []string { return s.sqlite("data/copy.db", "SELECT id FROM "+table) }
	u := signIn(t, s.url, s.token)
	u.Open(s.url+"/connections/shop/settings", "Save changes")
	u.Choose(`[name="cursor:orders"]`, "at")
	u.Press("users")
	u.Press("rooms")
	u.Press("Save changes")
	u.Sees("Last run")

	u.runNow()
	u.lastRun("3", "Failed")
	u.Sees("its cursor was", "3 rows", "2 rows", "It would be replaced")
	u.look("decisions")
	assert.NotContains(t, u.text(), "--")
	assert.Equal(t, []string{"7", "8", "9"}, ids("users"))

	u.Press("Decide…")
	u.Sees("its cursor was", "3 rows", "2 rows", "Columns that you added in the destination are emptied")
	assert.Empty(t, u.Eval(`[...document.querySelectorAll(":checked")].map(box => box.value)`))
	u.Press("Refresh orders")
	u.Press("Take it over for users")
	u.look("answers")
	u.Press("Run with these choices")
	u.lastRun("4", "Failed")
	assert.Equal(t, []string{"1"}, ids("users"))
	assert.Equal(t, []string{"5", "6"}, ids("rooms"), "it was not ticked")
	assert.Equal(t, []string{"new", "paid"}, s.statuses())

	u.decide("Take it over for rooms")
	u.lastRun("5", "Succeeded")
	assert.Empty(t, ids("rooms"))
	assert.Equal(t, []string{"new", "paid"}, s.statuses())

	// A choice that raises another question gets it on the same page, and no run is started meanwhile.
	s.sqlite("data/shop.db", `CREATE TABLE halls (id int); INSERT INTO halls VALUES (1)`)
	s.sqlite("data/copy.db", `CREATE TABLE halls (id int); INSERT INTO halls VALUES (4)`)
	s.api("PUT /connections/shop", `{"source":"from","dest":"to","streams":{"orders":{"mode":"append","cursor":"at"},"halls":{}}}`).is(200)
	u.Press("Refresh…")
	u.Press("orders")
	u.Press("Refresh")
	u.Sees("the run has more to ask", "1 row")
	assert.Len(t, s.history("shop"), 5)
	u.Press("Take it over for halls")
	u.Press("Refresh")
	u.lastRun("6", "Succeeded")
	assert.Equal(t, []string{"1"}, ids("halls"))

	// A stream that was unticked is not offered.
	s.api("PUT /connections/shop", `{"source":"from","dest":"to","streams":{"orders":{"mode":"append","cursor":"at"}}}`).is(200)
	u.Press("Refresh…")
	u.Sees("All streams", "orders")
	assert.NotContains(t, u.text(), "halls")

	// A page that is out of date starts nothing.
	u.Press("All streams")
	u.Eval(`document.querySelector("form.card").action = "/connections/shop/decide?seen=5"`)
	u.Press("Refresh")
	u.Sees("has been started since this page was loaded")
}

func TestAChoiceInTheUICoversOnlyWhatItsPageShowed(t *testing.T) {
	t.Parallel()
	s := newOrderLog(t)
	u := signIn(t, s.url, s.token)
	v := &visit{s.server, u}

	v.step("a takeover is of the table that is there now", func(t *testing.T) {
		v.connect("guests", `CREATE TABLE guests (id int); INSERT INTO guests VALUES (1)`, "")
		for file, rows := range map[string]string{"data/guests-copy.db": "(7), (8)", "data/other.db": "(4), (5), (6)"} {
			v.write(file, "")
			v.sqlite(file, "CREATE TABLE guests (id int); INSERT INTO guests VALUES "+rows)
		}
		v.sync("guests", "").is(200, `"status":"failed"`)
		v.open("/connections/guests/decide", "2 rows")
		v.api("PUT /endpoints/guests-to", `{"config":{"path":"other.db"}}`).is(200)
		u.Press("Take it over for guests")
		u.Press("Run with these choices")
		u.Sees("has changed since this page was loaded")
		assert.Len(t, v.history("guests"), 1)

		v.open("/connections/guests/decide", "3 rows")
		assert.NotContains(t, u.text(), "2 rows")
		u.Press("Take it over for guests")
		u.Press("Run with these choices")
		v.ran("guests", 2, "Succeeded")
	})

	v.step("erasing one stream's history leaves that of a stream which is asked about later", func(t *testing.T) {
		const settings = `{"source":"from","dest":"to","streams":{"orders":{"mode":"append","cursor":%q},"users":{}}}`
		v.api("PUT /connections/shop", settings, "version").is(200)
		v.sync("shop", "").is(200, succeeded)
		v.api("PUT /connections/shop", settings, "at").is(200)
		v.open("/connections/shop/refresh")
		u.Press("users")
		u.Press("Erase the history")
		u.Press("Refresh")
		u.Sees("the run has more to ask")
		u.Press("Refresh orders")
		u.Press("Refresh")
		v.ran("shop", 4, "Succeeded")
		assert.Equal(t, []string{"new", "paid"}, s.statuses())
	})
}
