package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A user is a browser that has signed in. A script error or a breach of the content policy fails the test.
type user struct {
	*testenv.Tab
	url string
	// questions counts those that the browser itself has asked, as before leaving a page. Each gets a yes.
	questions atomic.Int32
}

func signIn(t *testing.T, url, token string) *user {
	u := &user{Tab: testenv.NewTab(t), url: url}
	var mu sync.Mutex
	var faults []string
	require.NoError(t, chromedp.Listen(u.Ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.Description)
		case *page.EventJavascriptDialogOpening:
			u.questions.Add(1)
			if e.Type == page.DialogTypeAlert {
				faults = append(faults, "an alert: "+e.Message)
			}
			go func() {
				_, _ = chromedp.Call(u.Ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
			}()
		case *cdplog.EventEntryAdded:
			if e.Entry.Source == cdplog.EntrySourceSecurity {
				faults = append(faults, e.Entry.Text)
			}
		}
	}))
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(t, faults)
	})
	u.Open(url, "Sign in to Lighter")
	u.look("login")
	u.Open(url+"/login#"+token, "Sign out")
	return u
}

// look requires that nothing of the page is cut off, on a phone or a laptop. It saves both, if LIGHTER_SCREENSHOTS names a folder.
func (u *user) look(name string) {
	u.T.Helper()
	const cutOff = `[...document.querySelectorAll("html, dialog, .tabs, .masthead nav, .card:not(:has(.rows))")]
		.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.tagName + " " + e.className)`
	for _, width := range []int64{390, 1280} {
		u.Do(chromedp.EmulateViewport(width, 800))
		if dir := os.Getenv("LIGHTER_SCREENSHOTS"); dir != "" {
			u.photograph(filepath.Join(dir, fmt.Sprint(name, "-", width)))
		}
		assert.Empty(u.T, u.Eval(cutOff), "%s at %d px", name, width)
	}
}

func (u *user) photograph(path string) {
	for _, scheme := range []string{"dark", "light"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(u.Ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		require.NoError(u.T, err)
		png, err := chromedp.Run(u.Ctx, chromedp.FullScreenshot(100))
		require.NoError(u.T, err)
		require.NoError(u.T, os.WriteFile(path+"-"+scheme+".png", png, 0o644))
	}
}

func (u *user) text() string { return u.Eval("document.body.innerText") }

// click waits for the element, and gives it the focus as a mouse would.
func (u *user) click(selector string) {
	u.T.Helper()
	u.Until(`(e => e?.checkVisibility() && e.ariaDisabled !== "true" && (e.focus(), e.click(), true))(document.querySelector(%s))`, selector)
}

func (u *user) runNow() {
	u.T.Helper()
	u.click("[formaction*='/run?']")
}

// create finishes the last step of a new connection.
func (u *user) create(texts ...string) {
	u.T.Helper()
	u.Press("Review the first run…")
	u.Sees(append(texts, "Nothing has been written yet")...)
	u.look("first-run")
	u.Press("Create and run")
	u.Sees("The connection was created.")
}

// decide ticks the answers on the page of decisions, and runs with them.
func (u *user) decide(answers ...string) {
	u.T.Helper()
	u.Press("Decide…")
	for _, answer := range answers {
		u.Press(answer)
	}
	u.Press("Run with these choices")
}

// A visit is one server and one browser, which many steps share.
type visit struct {
	*server
	u *user
}

func newVisit(w *workspace, args ...string) *visit {
	s := w.serve(args...)
	return &visit{s, signIn(w.t, s.url, s.token)}
}

// step runs a subtest. What it starts ends with it.
func (v *visit) step(name string, test func(t *testing.T)) {
	parent := v.t
	parent.Run(name, func(t *testing.T) {
		v.t, v.u.T = t, t
		defer func() { v.t, v.u.T = parent, parent }()
		test(t)
	})
}

func (v *visit) open(path string, texts ...string) {
	v.t.Helper()
	v.u.Open(v.url+path, texts...)
}

// connect makes a connection between two new SQLite files, name.db and name-copy.db. more is the rest of its JSON.
func (v *visit) connect(name, tables, more string) {
	v.t.Helper()
	v.write("data/"+name+".db", "")
	v.sqlite("data/"+name+".db", tables)
	v.add(name+"-from", "source-sqlite", `{"path":"%s.db"}`, name).is(201)
	v.add(name+"-to", "destination-sqlite", `{"path":"%s-copy.db"}`, name).is(201)
	v.api("POST /connections", `{"name":%q,"source":"%[1]s-from","dest":"%[1]s-to"%s}`, name, more).is(201)
}

// ran waits until the page shows how the connection's nth job ended.
func (v *visit) ran(name string, n int, status string) {
	v.t.Helper()
	eventually(v.t, "a job of "+name, func() bool { return len(v.history(name)) >= n })
	v.u.lastRun(fmt.Sprint(v.history(name)[n-1].ID), status)
}

// lastRun waits until the page, with no reload, shows how the latest run ended.
func (u *user) lastRun(id, status string) {
	u.T.Helper()
	u.Until(`document.querySelector("#status header:has([href='/jobs/" + %s + "']) .pill")?.innerText === %s`, id, status)
}
