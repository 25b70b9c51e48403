package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheUIIsSafeToClick(t *testing.T) {
	t.Parallel()
	v := newVisit(newWorkspace(t))
	u := v.u
	v.connect("shop", peopleTable, `,"schedule":"@every 1h"`)

	v.step("five of 300 tables", func(t *testing.T) {
		tables := "CREATE TABLE " + strings.Repeat("long", 40) + " (id int);"
		for i := range 299 {
			tables += fmt.Sprintf("CREATE TABLE t%03d (id int);", i)
		}
		v.write("data/many.db", "")
		v.sqlite("data/many.db", "BEGIN;"+tables+"COMMIT")
		v.add("many", "source-sqlite", `{"path":"many.db"}`).is(201)
		v.open("/new?source=many&dest=shop-to", "300 of 300 selected")
		u.Type("[data-filter]", "t01")
		u.click("[data-all]")
		for i := range 5 {
			u.Press(fmt.Sprint("t01", i))
		}
		u.Sees("5 of 300 selected")
		u.Type("[data-filter]", "l")
		u.look("long-name")
		u.Type("[data-filter]", " ")
		u.Press("Selected only")
		assert.Equal(t, "5", u.Eval(`document.querySelectorAll(".stream:not([hidden])").length`))
		u.Press("Review the first run…")
		u.Sees("will load 5 streams", "Reads all rows")
		u.Press("Go back")
		v.api("GET /connections/many-to-shop-to", "").is(404)
		u.Press("Review the first run…")
		u.Press("Create without running")
		u.Sees("It has not run yet")
		u.Press("See what it will do")
		u.Sees("t014")
		assert.Empty(t, v.history("many-to-shop-to"))
		assert.Equal(t, 5, strings.Count(v.api("GET /connections/many-to-shop-to", "").body, `"t0`))
	})

	v.step("a double click starts one run and cancels none", func(t *testing.T) {
		v.open("/connections/shop", "It has not run yet")
		u.Eval(`window.first = document.querySelector("[formaction*='/run?']").formAction`)
		var x, y float64
		_, err := fmt.Sscanf(u.Eval(`(box => [box.x + 9, box.y + 9])(document.querySelector("[formaction*='/run?']").getBoundingClientRect())`), "%f,%f", &x, &y)
		require.NoError(t, err)
		u.Do(chromedp.MouseClickXY(x, y), chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
		u.Until(`!document.body.innerText.includes("It has not run yet")`)
		const again = `fetch(first, {method: "POST", body: new URLSearchParams(new FormData(controls))}).then(r => r.status)`
		assert.Equal(t, "200,200", u.Eval("Promise.all(["+again+","+again+"])"))
		v.ran("shop", 1, "Succeeded")
		u.Eval(again)
		v.api("GET /connections/shop", "").is(200, `"running":false,"queued":false`)
		assert.Len(t, v.history("shop"), 1)
	})

	v.step("the focus stays on a button", func(t *testing.T) {
		focused := func() string { return u.Eval("document.activeElement.innerText") }
		u.runNow()
		v.ran("shop", 2, "Succeeded")
		assert.Equal(t, "Run now", focused())
		u.click("[formaction$='/pause']")
		u.Sees("Resume")
		assert.Equal(t, "Resume", focused())
		u.Do(chromedp.KeyEvent("\r"))
		u.Sees("Healthy")
	})

	v.step("unsaved edits are kept, and a hash needs no variable", func(t *testing.T) {
		v.open("/connections/shop/settings", "Save changes")
		u.openColumns("people")
		u.toggleHash("email")
		u.runNow()
		u.Sees("Your changes are not saved yet")
		u.saveSettings()
		assert.Len(t, v.history("shop"), 2)
		u.runNow()
		v.ran("shop", 3, "Succeeded")
		hashes := v.sqlite("data/shop-copy.db", "SELECT email FROM people")
		assert.Len(t, hashes[0], 64)

		v.open("/export", "hash_key: ${HASH_KEY}", "runner serve --show-hash-key")
		key := strings.TrimSpace(v.ok("serve", "--show-hash-key").stdout)
		assert.NotContains(t, u.text(), key)
		elsewhere := newWorkspace(t, "HASH_KEY="+key)
		exported := strings.ReplaceAll(v.api("GET /export", "").body, v.path("data/shop-copy.db"), "copy.db")
		elsewhere.ok("run", "shop", "-f", elsewhere.write("exported.yaml", exported))
		assert.Equal(t, hashes, elsewhere.sqlite("copy.db", "SELECT email FROM people"))

		v.open("/connections/shop/settings", "Save changes")
		asked := u.questions.Load()
		u.Type("#schedule", "Custom")
		u.Press("Runs")
		u.Sees("Started by")
		assert.Equal(t, asked+1, u.questions.Load(), "before leaving")
	})

	v.step("a source is renamed, and not overwritten from an old tab", func(*testing.T) {
		v.open("/endpoints/shop-from", "Used by")
		v.api("PUT /endpoints/shop-from", `{"config":{"path":"shop.db","lookback":"2h"}}`).is(200)
		u.Type("#name", "clinic\r")
		u.Sees("was changed in another tab")
		v.api("PUT /endpoints/shop-from", `{"revision":"old","config":{"path":"shop.db"}}`).is(409)
		v.open("/endpoints/shop-from", "Used by")
		u.Type("#name", "many\r")
		u.Sees("already exists")
		u.Type("#name", "clinic\r")
		u.Sees("The settings were saved.")
		v.api("GET /endpoints/shop-from", "").is(404)
		v.api("GET /endpoints/clinic", "").is(200, "2h")
		v.api("GET /connections/shop", "").is(200, `"source":"clinic"`, `"hash":["email"]`)
		v.sync("shop", "").is(200, succeeded)
	})

	v.step("deleting a source asks first", func(*testing.T) {
		v.add("spare", "source-faker", `{}`).is(201)
		v.open("/endpoints/spare", "No connection uses it")
		u.Press("Delete…")
		u.Sees("Its settings and secrets are erased")
		u.look("delete-source")
		u.Press("Keep it")
		v.api("GET /endpoints/spare", "").is(200)
		u.Press("Delete…")
		u.Press("Delete the source")
		u.Sees("It was deleted.")
		v.api("GET /endpoints/spare", "").is(404)
	})

	v.step("Back goes through the steps", func(*testing.T) {
		v.open("/new", "Choose a source")
		u.Press("Sample data")
		u.Sees("Set up Sample data")
		u.Press("Save and continue")
		u.Sees("Choose a destination")
		u.Press("Webhook")
		u.Sees("Set up Webhook")
		for _, step := range [][2]string{{"back", "Choose a destination"}, {"forward", "Set up Webhook"}, {"back", "Choose a destination"}, {"back", "Choose a source"}} {
			u.Eval("history[%s]()", step[0])
			u.Sees(step[1])
		}
	})

	v.step("a session ends for every copy, and its form outlasts it", func(t *testing.T) {
		cookies, err := chromedp.Call(u.Ctx, network.GetCookies, network.GetCookiesParams{})
		require.NoError(t, err)
		copied := cookies.Cookies[0].Name + "=" + cookies.Cookies[0].Value
		v.open("/connections/shop/settings", "Save changes")
		u.Choose("#schedule", "Every 6 hours")
		v.send("GET", "/", "", "Cookie", copied).is(200)
		u.Eval(`fetch("/logout", {method: "POST", body: new URLSearchParams(new FormData(controls))})`)
		v.send("GET", "/", "", "Cookie", copied).is(401)

		u.Press("Save changes")
		u.Sees("what you typed is still here", "and then save here")
		u.Eval(`fetch("/login", {method: "POST", body: new URLSearchParams({token: %s})})`, v.token)
		u.saveSettings()
		v.api("GET /connections/shop", "").is(200, "@every 6h")

		u.Press("Sign out")
		u.Sees("Sign in to Lighter")
		u.Eval("location.hash = %s", v.token)
		u.Sees("Sign out")
		v.send("GET", "/", "", "Cookie", copied).is(401)
	})
}
