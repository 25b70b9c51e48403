package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheUISaysWhatIsSo(t *testing.T) {
	t.Parallel()
	const file = "endpoints:\n  api: {use: builtin:source-http, config: {base_url: %q, tries: 1, streams: [{name: rows, path: /rows, columns: {id: integer}}]}}\n" +
		"  db: {use: builtin:destination-sqlite, config: {path: out.db}}\nconnections:\n  flaky:\n    source: api\n    dest: db\n    schedule: \"@every 1h\"\n    retries: 9\n"
	const hangs = 0
	var status atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status.Load() == hangs {
			<-r.Context().Done()
			return
		}
		w.WriteHeader(int(status.Load()))
		fmt.Fprint(w, `[{"id":1}]`)
	}))
	t.Cleanup(api.Close)
	w := newWorkspace(t)
	w.write("lighter.yaml", file, api.URL)
	v := newVisit(w)
	u := v.u
	v.connect("alpha", peopleTable, `,"schedule":"@every 24h"`)
	tile := func(name string) string {
		return u.Eval(`document.querySelector(".tile[href*=" + %s + "] strong").innerText`, name)
	}
	listed := func() string { return u.Eval(`[...document.querySelectorAll("tbody a.main")].map(a => a.innerText)`) }

	v.step("a connection whose retries are cancelled is failing until it succeeds", func(t *testing.T) {
		status.Store(http.StatusOK)
		v.sync("flaky", "").is(200, succeeded)
		status.Store(http.StatusServiceUnavailable)
		v.open("/connections/flaky", "Healthy")
		u.runNow()
		u.Sees("the run is trying again", "503")
		u.look("retrying")
		u.click("[formaction*='/cancel']")
		v.ran("flaky", 2, "Cancelled")
		assert.Equal(t, "Cancel run", u.Eval("document.activeElement.innerText"))
		u.Sees("Failing", "did not succeed", "503")
		assert.NotContains(t, u.text(), "trying again")
		status.Store(hangs)
		u.runNow()
		u.Sees("Running now")
		u.click("[formaction*='/cancel?job=']")
		v.ran("flaky", 3, "Cancelled")
		u.Sees("Failing", "Run 2 did not succeed", "503")
		u.Press("Pause")
		u.Sees("Paused", "Failing")
		v.open("/", "flaky")
		assert.Equal(t, []string{"1", "1", "0"}, []string{tile("failing"), tile("paused"), tile("healthy")})
		u.look("overview")
		v.api("POST /connections/flaky/resume", "").is(204)
	})

	v.step("the overview sorts, and a search keeps its filter", func(t *testing.T) {
		v.open("/", "flaky")
		assert.Equal(t, "flaky,alpha", listed())
		assert.Regexp(t, `next in 24 h \(.*\d\d:\d\d\)`, u.text())
		u.Press("Connection")
		u.Until(`location.search === "?sort=name"`)
		assert.Equal(t, "alpha,flaky", listed())
		u.Press("Connection")
		u.Until(`location.search === "?sort=-name"`)
		assert.Equal(t, "flaky,alpha", listed())
		u.click(".tile.failing")
		u.Until(`location.search.includes("failing")`)
		u.Type("[type=search]", "a\r")
		u.Until(`location.search.includes("q=a")`)
		assert.Equal(t, "flaky", listed())
	})

	v.step("every tab's heading is live, and an update keeps the scroll", func(t *testing.T) {
		v.api("PUT /connections/alpha", `{"source":"alpha-from","dest":"alpha-to","schedule":"@daily","streams":{"people":{"mode":"append","cursor":"id"}}}`).is(200)
		v.open("/connections/alpha/state", "No state is saved", "New")
		u.runNow()
		u.Sees("Healthy", "Where each stream resumes")
		u.Do(chromedp.EmulateViewport(160, 800))
		defer u.Do(chromedp.EmulateViewport(1280, 800))
		u.Eval(`document.querySelector("pre").scrollLeft = 20`)
		v.sqlite("data/alpha.db", `INSERT INTO people (id) VALUES (4711)`)
		v.sync("alpha", "").is(200, succeeded)
		u.Sees("4711")
		assert.Equal(t, "20", u.Eval(`document.querySelector("pre").scrollLeft`))
		v.open("/connections/alpha/changes", "Healthy")
		v.api("POST /connections/alpha/pause", "").is(204)
		u.Sees("Paused")
	})

	v.step("a schedule that is new or resumed is not stale", func(t *testing.T) {
		v.sqlite(".lighter/store.db", `UPDATE jobs SET started_at = started_at - 864000000000, finished_at = finished_at - 864000000000 WHERE connection = 'alpha'`)
		u.Press("Resume")
		u.Sees("Healthy")
		u.Press("Settings")
		u.Choose("#schedule", "Every hour")
		u.saveSettings()
		u.Sees("Healthy", "10 days ago")
		assert.NotContains(t, u.text(), "Stale")
	})

	v.step("a test and a profile go with their config", func(t *testing.T) {
		v.open("/connections/alpha/profile")
		u.Press("Sample the source")
		u.Sees("Ada")
		v.open("/endpoints/alpha-from")
		u.Press("Test connection")
		u.Sees("The connection works.")
		u.Type(`[name="config/path"]`, "alpha-copy.db")
		assert.NotContains(t, u.text(), "The connection works.")
		u.Press("Save")
		u.Sees("The settings were saved.")
		v.open("/connections/alpha/profile", "Sample the source")
	})

	status.Store(hangs)
	v.api("POST /connections/flaky/run", "").is(202)
	eventually(t, "a second of the run", func() bool {
		return regexp.MustCompile(`"seconds":[1-9]`).MatchString(v.api(fmt.Sprint("GET /jobs/", v.history("flaky")[3].ID), "").body)
	})
	require.NoError(t, v.process.Process.Kill())
	v.process.wait()
	w.write("lighter.yaml", strings.Replace(file, "    dest", "   dest", 1), api.URL)
	w.run("plan").exits(2, "lighter.yaml:7: is not valid YAML")
	v.server = w.serve()

	v.step("a restart keeps the file's last good content, and shows the run that it cut", func(t *testing.T) {
		v.open("/", "its earlier content is still in use", "lighter.yaml:7:", "flaky")
		v.open("/jobs?status=failed", "Interrupted", "Failed")
		assert.Regexp(t, `\b[1-9][\d.]* s`, u.Eval(`document.querySelector("tr:has(.interrupted)").innerText`))
		w.write("lighter.yaml", file, api.URL)
		u.Until(`!document.body.innerText.includes("earlier content")`)
	})
}
