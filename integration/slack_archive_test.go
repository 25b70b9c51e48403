package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/slack/slacktest"
	"github.com/lighterdata/lighter/internal/testenv"
)

// An export goes in first, then the API, which hides what is old. No run keeps a disk.
func TestA4SlackIsArchivedInMeilisearch(t *testing.T) {
	eachWay(t, func(t *testing.T, by way) {
		meili, slack, prefix := testenv.Meilisearch(t), slacktest.New(t), fmt.Sprint("archive_", by.images, "_")
		sync := func(config string) summary {
			w := newWorkspace(t)
			w.write("export/channels.json", `[{"id":"C1","name":"general"}]`)
			w.write("export/users.json", `[{"id":"U0","team_id":%q,"name":"left"}]`, slacktest.TeamID)
			w.write("export/general/2017-11-30.json", `[{"ts":"1512085950.000210","text":"exported"}]`)
			w.write("lighter.yaml", `
endpoints:
  slack: {use: %s, config: %s}
  search: {use: %s, config: {host: %q, api_key: %s}}
connections:
  %s: {source: slack, dest: search, defaults: {as: "%[6]s{stream}"}, streams: {messages: {}, users: {}}}`,
				by.ref("source-slack"), config, by.ref("destination-meilisearch"), meili.URL, meili.Key, prefix)
			return w.ok("run", "--json").summaries()[0]
		}
		column := func(index, name string) (values []any) {
			for _, doc := range meili.Documents(prefix + index) {
				values = append(values, doc[name])
			}
			return values
		}
		api, c := fmt.Sprintf("{base_url: %q, api_token: %s}", slack.URL, slack.Token), slack.Channels[0]
		sync("{export_path: export}")
		c.Post(slacktest.Ago(89), "soon hidden")
		question, typo := c.Post(slacktest.Ago(10), "question"), c.Post(slacktest.Ago(10), "typo")
		sync(api)

		slack.Horizon, slack.Users = slacktest.Ago(88), slack.Users[:1]
		c.Reply(question, slacktest.Ago(0), "late reply")
		slacktest.Edit(typo, "edited")
		assert.EqualValues(t, 3, sync(api).Read, "it resumes from the checkpoint in Meilisearch")
		assert.ElementsMatch(t, []any{"exported", "soon hidden", "question", "edited", "late reply"}, column("messages", "text"))
		assert.Contains(t, column("messages", "ts"), "1512085950.000210")
		assert.ElementsMatch(t, []any{"left", "ada", "bo"}, column("users", "name"))
	})
}

func TestTheSlackArchiveExampleInABrowser(t *testing.T) {
	t.Parallel()
	meili := testenv.Meilisearch(t)
	w := newWorkspace(t, "MEILI_URL="+meili.URL, "MEILI_KEY="+meili.Key)
	require.NoError(t, os.CopyFS(w.dir, os.DirFS(filepath.Join(testenv.Root(), "examples/slack-archive"))))
	w.ok("run")
	site := httptest.NewServer(http.FileServer(http.Dir(w.path("search"))))
	defer site.Close()

	u := &user{Tab: testenv.NewTab(t)}
	texts := func(selector string) []string {
		return strings.Split(u.Eval(`[...document.querySelectorAll(%s)].map(e => e.textContent).join("|")`, selector), "|")
	}
	u.Open(site.URL, "Connect to the archive")
	u.Type("[name=host]", meili.URL)
	u.Type("[name=key]", "wrong")
	u.Press("Connect")
	u.Sees("The search failed: The provided API key is invalid")
	u.look("archive-connect")
	u.Type("[name=key]", meili.SearchKey("messages"))
	u.Press("Connect")
	u.Sees("10 messages", `<img src=x onerror="alert(1)">`, "Lunch & learn", "Welcome @Zoë Rowan!")

	u.Type("#query", "deplo")
	u.Until(`document.querySelector("mark")?.textContent.toLowerCase() === "deplo"`)
	u.Sees("6 messages", "Chen Cedar", "#engineering", "Mar 5, 2024")
	assert.Len(t, texts("mark"), 6)
	u.look("archive-search")
	u.Press("2 replies")
	u.Sees("Thread of 3 messages")
	assert.Equal(t, []string{"Chen Cedar", "Bo Birch", "Chen Cedar"}, texts(".author"))
	u.Press("#harbor-ops\n1")
	u.Until(`document.querySelector("#status").textContent === "1 message"`)

	u.Open(site.URL+"/?again", "10 messages") // the key is remembered
	u.Type("#query", "onerror")
	u.Until(`document.querySelector("mark")?.textContent === "onerror"`)
	assert.Contains(t, texts(".text")[0], `<img src=x onerror="alert(1)">`)
	assert.Equal(t, "0", u.Eval(`document.querySelectorAll("img").length`))

	var day []string
	for i := range 60 {
		day = append(day, fmt.Sprintf(`{"ts": "17100000%02d.000100", "thread_ts": "1710000000.000100", "user": "USLACKBOT", "text": "Reminder %[1]d"}`, i))
	}
	day = append(day, `{"ts": "1710000100.000100", "user": "U01", "text": "", "files": [{"id": "F1", "name": "tides.pdf", "url_private": "https://files.invalid/private"}]}`)
	w.write("export/general/2024-03-09.json", "["+strings.Join(day, ",")+"]")
	w.ok("run")
	u.Type("#query", "tides.pdf")
	u.Sees("File: tides.pdf")
	assert.NotContains(t, string(meili.Must("POST", "/indexes/messages/search", `{"q": "tides.pdf"}`)), "private")

	u.Type("#query", "Reminder")
	u.Sees("60 messages", "Slackbot")
	assert.NotContains(t, u.text(), "USLACKBOT")
	u.Press("Show more")
	u.Until(`document.querySelectorAll("#hits > li").length === 60`)
	for _, back := range []string{`history.back()`, `document.querySelector("#back").click()`} {
		u.Eval(`(scrollTo(0, 4000), document.querySelectorAll("#hits .thread")[45].click())`)
		u.Sees("Thread of 60 messages")
		assert.Equal(t, "0 Reminder 0", u.Eval("scrollY")+" "+texts(".text")[0])
		u.Eval(back)
		u.Until(`scrollY === 4000 && document.querySelector("#status").textContent === "60 messages"`)
	}
}
