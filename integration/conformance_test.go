package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors"
	"github.com/lighterdata/lighter/connectors/slack/slacktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// conforms runs the conformance kit, and requires that it passes and skips no check but the given ones.
// It returns each check's notes.
func (w *workspace) conforms(ref string, args []string, mayBeSkipped ...string) map[string][]string {
	w.t.Helper()
	var report struct {
		Checks []struct {
			Name, Status string
			Notes        []string
		}
	}
	w.ok(with([]string{"connector", "test", ref, "--json"}, args...)...).decode(&report)
	require.NotEmpty(w.t, report.Checks)
	notes := map[string][]string{}
	for _, c := range report.Checks {
		notes[c.Name] = c.Notes
		if c.Status != "passed" {
			assert.Contains(w.t, mayBeSkipped, c.Name, "%s: %v", c.Status, c.Notes)
		}
	}
	return notes
}

// A fixture prepares a connector's system, and returns the kit's arguments.
type fixture func(w *workspace) []string

func (w *workspace) config(content string, args ...any) []string {
	return []string{"--config", w.write("config.yaml", content, args...)}
}

// The cursor at has ties, and plain has no key.
const conformanceTables = `
CREATE TABLE things (id integer PRIMARY KEY, at integer NOT NULL, name text, price numeric(8,2), day date);
CREATE TABLE plain (at integer NOT NULL, name text);
INSERT INTO things VALUES (1, 10, 'Zoë', 1.50, '2024-02-29'), (2, 20, '', NULL, NULL), (3, 20, NULL, 0, NULL), (4, 20, 'd', 4, NULL), (5, 30, 'e', 5, NULL), (6, 40, 'f', 6, NULL);
INSERT INTO plain VALUES (1, 'a'), (2, 'b'), (2, 'b'), (3, 'c')`

// database returns the arguments for a URL with a password, and for the same with a wrong one.
func (w *workspace) database(url, password, more string) []string {
	wrong := w.write("wrong.yaml", "url: %q", strings.Replace(url, password, "not-the-password", 1))
	return with(w.config("url: %q\n%s", url, more), "--bad-config", wrong)
}

var conformanceFixtures = map[string]struct {
	prepare fixture
	// skips are the checks that find nothing to work on.
	skips []string
}{
	"source-faker": {func(w *workspace) []string { return w.config("count: 20") }, []string{"resume", "no-secrets"}},
	"source-postgres": {func(w *workspace) []string {
		db := testenv.Postgres(w.t)
		db.Must(conformanceTables)
		return with(w.database(db.URL, testenv.PostgresPassword, "checkpoint_rows: 2\nsplit_bytes: 1"), "--cursor", "at")
	}, nil},
	"source-mysql": {func(w *workspace) []string {
		db := testenv.MySQL(w.t, testenv.MariaDB)
		for statement := range strings.SplitSeq(conformanceTables, ";") {
			db.Must(statement)
		}
		return with(w.database(db.URL, testenv.MySQLPassword, "checkpoint_rows: 2\nsplit_bytes: 1"), "--cursor", "at")
	}, nil},
	"source-sqlite": {func(w *workspace) []string {
		w.program(testenv.Program(w.t, "sqlite3"), "in.db", conformanceTables)
		return with(w.config("path: in.db\ncheckpoint_rows: 2"), "--cursor", "at")
	}, []string{"no-secrets"}},
	"source-file": {func(w *workspace) []string {
		for i := range 3 {
			w.write(fmt.Sprintf("in/%d.csv", i), "id,name,day\n%d,Zoë,2024-02-29\n1%[1]d,,\n", i)
		}
		return w.config("path: in\nsplit_bytes: 1")
	}, []string{"keys", "no-secrets"}},
	"source-http": {func(w *workspace) []string {
		const description = `
base_url: %s
auth: {type: bearer, token: %s}
streams:
  - {name: posts, path: /posts, key: id, incremental: {cursor: id, param: from, format: integer}}`
		url := postsAPI(w.t)
		return with(w.config(description, url, postsToken), "--bad-config", w.write("wrong.yaml", description, url, "not-the-token"))
	}, []string{"resume"}},
	"source-slack": {func(w *workspace) []string {
		slack := slacktest.New(w.t)
		for _, c := range slack.Channels {
			c.Reply(c.Post(slacktest.Ago(3), "question"), slacktest.Ago(2), "answer")
		}
		slack.Files = []slacktest.Object{{"id": "F1", "name": "a.pdf", "channels": []string{"C1"}}}
		const config = "{base_url: %q, api_token: %s}"
		return with(w.config(config, slack.URL, slack.Token), "--bad-config", w.write("wrong.yaml", config, slack.URL, "xoxb-not-the-token"))
	}, nil},
	"destination-meilisearch": {func(w *workspace) []string {
		const config = "{host: %q, api_key: %s}"
		meili := testenv.Meilisearch(w.t)
		return with(w.config(config, meili.URL, meili.Key), "--bad-config", w.write("wrong.yaml", config, meili.URL, "not-the-master-key"))
	}, nil},
	"destination-iceberg": {func(w *workspace) []string {
		lake := testenv.Iceberg(w.t)
		right := w.config("%s", lakeConfig(w.t, lake))
		lake.Settings["secret_access_key"] = "not-the-secret-key"
		return with(right, "--bad-config", w.write("wrong.yaml", lakeConfig(w.t, lake)))
	}, nil},
	"destination-webhook": {func(w *workspace) []string {
		return with(w.config("url: %s/hooks/the-secret-path", localAPI(w.t, func(http.ResponseWriter, *http.Request) {})), "--send")
	}, nil},
	"destination-postgres": {func(w *workspace) []string {
		return w.database(testenv.Postgres(w.t).URL, testenv.PostgresPassword, "")
	}, nil},
	"destination-mysql": {func(w *workspace) []string {
		return w.database(testenv.MySQL(w.t, testenv.MariaDB).URL, testenv.MySQLPassword, "")
	}, nil},
	"destination-sqlite": {func(w *workspace) []string { return w.config("path: out.db") }, []string{"no-secrets"}},
	"destination-file":   {func(w *workspace) []string { return w.config("path: out") }, []string{"no-secrets"}},
}

func TestEveryConnectorPassesTheConformanceKit(t *testing.T) {
	t.Parallel()
	for _, c := range connectors.All {
		t.Run(c.Name(), func(t *testing.T) {
			t.Parallel()
			f, found := conformanceFixtures[c.Name()]
			require.True(t, found, "add it to conformanceFixtures")
			w := newWorkspace(t)
			notes := w.conforms("builtin:"+c.Name(), f.prepare(w), f.skips...)
			assert.Empty(t, notes["stage-publish"], "its rows were not counted")
			if c.Spec().Has(protocol.FeatureSQL) {
				assert.Empty(t, notes["typed-read"], "a SQL source sends typed rows")
			}
		})
	}
}

const postsToken = "the-posts-token"

// postsAPI serves seven posts, three to a page, from the id in the parameter from. It returns its URL.
func postsAPI(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+postsToken {
			http.Error(w, "no such token", http.StatusUnauthorized)
			return
		}
		from, _ := strconv.Atoi(r.FormValue("from"))
		var posts []string
		for id := max(1, from); id <= 7; id++ {
			if len(posts) == 3 {
				w.Header().Set("Link", fmt.Sprintf(`</posts?from=%d>; rel="next"`, id))
				break
			}
			posts = append(posts, fmt.Sprintf(`{"id":%d,"userId":1,"title":"Post %[1]d","body":null}`, id))
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, "[%s]", strings.Join(posts, ","))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestFailedCheckSetsTheExitCodeAndTheJUnitReport(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	args := []string{"connector", "test", "builtin:source-faker", "--junit", "report.xml", "--config", w.write("good.yaml", "count: 2"), "--bad-config", "good.yaml"}
	assert.Contains(t, w.run(args...).exits(1).stdout, "FAIL  bad-config")
	assert.Contains(t, w.read("report.xml"), `failures="1"`)
	w.ok(with(args, "--skip", "bad-config")...)
	w.run("connector", "test", "builtin:source-file").exits(2, "invalid config")
}
