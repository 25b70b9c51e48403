package integration

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A birthdaySource has a stream with one person, and remembers her row by a digest.
type birthdaySource struct {
	// stream has the birthday in column, and is upserted with those options.
	stream, column, options string
	// start returns the endpoint of a source in which she has that birthday.
	start func(t *testing.T, birthday string) string
}

const sqlBirthday = `CREATE TABLE users (id int, dob date, version int); INSERT INTO users VALUES (1, '%s', 7)`

func endpoint(connector, key, value string) string {
	return fmt.Sprintf(`{use: "builtin:source-%s", config: {%s: %q}}`, connector, key, value)
}

var birthdaySources = map[string]birthdaySource{
	"postgres": {"people", "dob", "cursor: version, key: [id]", func(t *testing.T, birthday string) string {
		db := testenv.Postgres(t)
		db.Must(fmt.Sprintf(sqlBirthday, birthday) + "; CREATE VIEW people AS SELECT * FROM users")
		return endpoint("postgres", "url", db.URL)
	}},
	"mysql": {"users", "dob", "cursor: version, key: [id]", func(t *testing.T, birthday string) string {
		db := testenv.MySQL(t, testenv.MariaDB)
		for statement := range strings.SplitSeq(fmt.Sprintf(sqlBirthday, birthday), ";") {
			db.Must(statement)
		}
		return endpoint("mysql", "url", db.URL)
	}},
	"sqlite": {"users", "dob", "cursor: version, key: [id]", func(t *testing.T, birthday string) string {
		w := newWorkspace(t)
		w.sqlite("people.db", fmt.Sprintf(sqlBirthday, birthday))
		return endpoint("sqlite", "path", w.path("people.db"))
	}},
	"file": {"people", "dob", "mode: upsert, key: [id]", func(t *testing.T, birthday string) string {
		w := newWorkspace(t)
		w.write("people/1.csv", "id,dob\n1,%s\n", birthday)
		return endpoint("file", "path", w.path("people"))
	}},
	"http": {"people", "dob", "mode: upsert", func(t *testing.T, birthday string) string {
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `[{"id":1,"at":1000000000,"dob":%q}]`, birthday)
		}))
		t.Cleanup(api.Close)
		return `{use: "builtin:source-http", config: {base_url: "` + api.URL +
			`", streams: [{name: people, path: /people, key: id, incremental: {cursor: at, format: unix}}]}}`
	}},
	"slack": {"messages", "text", "mode: upsert", func(t *testing.T, birthday string) string {
		w := newWorkspace(t)
		w.write("export/channels.json", `[{"id":"C1","name":"general"}]`)
		w.write("export/users.json", `[{"id":"U1","team_id":"T0HARBOR"}]`)
		w.write("export/general/2024-01-01.json", `[{"ts":"1704100000.000100","text":%q}]`, birthday)
		return endpoint("slack", "export_path", w.path("export"))
	}},
}

const birthday, otherBirthday = "1984-03-09", "1990-12-24"

// columns returns all that have the birthday.
func (b birthdaySource) columns() []string {
	if b.stream == "messages" {
		return []string{b.column, "plain_text", "blocks", "attachments"}
	}
	return []string{b.column}
}

func hashing(columns []string) string    { return "hash: [" + strings.Join(columns, ", ") + "]" }
func leavingOut(columns []string) string { return "select: [-" + strings.Join(columns, ", -") + "]" }

// connect returns a connection from the source that has not yet run.
func (b birthdaySource) connect(t *testing.T, source string) *guarded {
	g := newGuarded(t, source)
	g.stream = b.stream
	return g
}

var digestInState = regexp.MustCompile(`"(?:seen|sent|hash|export)":"([^"]+)"`)

// digest returns what stands for the one row in the destination's checkpoint.
func (g *guarded) digest() string {
	g.t.Helper()
	checkpoints := strings.Join(g.sqlite("copy.db", "SELECT body FROM _lighter_checkpoints"), "")
	found := digestInState.FindStringSubmatch(checkpoints)
	require.NotNil(g.t, found, checkpoints)
	return found[1]
}

// holds returns the files of the destination and the store that have the text anywhere, free pages included.
func (g *guarded) holds(text string) (files []string) {
	g.t.Helper()
	require.NoError(g.t, filepath.WalkDir(g.dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if strings.Contains(string(content), text) {
			files = append(files, path)
		}
		return err
	}))
	return files
}

// Whoever tries every date can do no better than to try the right one. So the
// digests of that date, with no key and with another key, must be nowhere.
func TestG8TheRightGuessMatchesNothingThatIsStored(t *testing.T) {
	t.Parallel()
	for name, b := range birthdaySources {
		t.Run(name, func(t *testing.T) {
			source, hashed := b.start(t, birthday), b.options+", "+hashing(b.columns())
			plain, wrong := b.connect(t, source), b.connect(t, b.start(t, otherBirthday))
			plain.sync(b.options).exits(0)
			wrong.sync(b.options).exits(0)
			require.NotEqual(t, plain.digest(), wrong.digest(), "with nothing hashed, a digest tells dates apart")
			otherKey := b.connect(t, source)
			otherKey.env = append(otherKey.env, "LIGHTER_SECRET_KEY=the key of someone who guesses")
			otherKey.sync(hashed).exits(0)

			g := b.connect(t, source)
			g.sync(hashed).exits(0)
			assert.Empty(t, g.holds(plain.digest()))
			assert.Empty(t, g.holds(otherKey.digest()))

			// Release 0.1.0 wrote for a hashed column the state that a plain one gets.
			g.write("state.json", plain.ok("state", "show", "copy").stdout)
			g.ok("state", "set", "copy", "state.json")
			require.NoError(t, os.Remove(g.path("state.json")))
			require.Equal(t, plain.digest(), g.digest())
			assert.Zero(t, g.sync(hashed).exits(0).summaries()[0].Read)
			assert.Empty(t, g.holds(plain.digest()))
			assert.NotContains(t, g.ok("state", "show", "copy").stdout, plain.digest())
		})
	}
}

func TestG8ACheckpointIsTheSameWhateverIsLeftOut(t *testing.T) {
	t.Parallel()
	for name, b := range birthdaySources {
		t.Run(name, func(t *testing.T) {
			var digests []string
			for _, day := range []string{birthday, otherBirthday} {
				g := b.connect(t, b.start(t, day))
				g.sync(b.options + ", " + leavingOut(b.columns())).exits(0)
				digests = append(digests, g.digest())
			}
			assert.Equal(t, digests[0], digests[1])
		})
	}
}

// profile returns what the server says of the connection's columns.
func (g *guarded) profile() string {
	s := g.serve()
	defer s.stop()
	s.api("POST /connections/copy/profile", "").is(202)
	var profile reply
	eventually(g.t, "the profile", func() bool {
		profile = s.api("GET /connections/copy/profile", "")
		return strings.Contains(profile.body, `"running":false`)
	})
	return profile.is(200, `"records_sampled":1`, `"whole":true`).body
}

func TestG7SlackStopsAtTheOtherColumnsThatHoldAHashedText(t *testing.T) {
	t.Parallel()
	b := birthdaySources["slack"]
	source := b.start(t, birthday)
	b.connect(t, source).sync("hash: [text]").exits(1, "words would still arrive as they are in plain_text, blocks, attachments")
	all := b.connect(t, source).sync("hash: [text, plain_text], select: [-blocks, -attachments]").exits(0)
	assert.Empty(t, all.summaries()[0].Warnings)
}

func TestG7NoCommandShowsAProtectedValue(t *testing.T) {
	t.Parallel()
	for name, b := range birthdaySources {
		t.Run(name, func(t *testing.T) {
			var notified syncBuffer
			hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&notified, r.Body) }))
			t.Cleanup(hook.Close)
			source, columns := b.start(t, birthday), b.columns()
			columns[0] = strings.ToUpper(b.column)
			for _, rule := range []string{hashing(columns), leavingOut(columns)} {
				g := b.connect(t, source)
				g.more = `, notify: [{when: [success, failure, warning, flagged], url: "` + hook.URL + `"}]`
				g.sync(b.options + ", " + rule).exits(0)
				for _, command := range []string{"run --dry-run --log-level debug", "refresh copy --discard-history --log-level debug", "plan", "state show copy", "jobs logs 1"} {
					o := g.ok(strings.Fields(command)...)
					g.output += o.stdout + o.stderr
				}
				assert.NotContains(t, g.output, birthday)
				assert.NotContains(t, g.profile(), birthday)
				assert.Empty(t, g.holds(birthday))
			}
			assert.NotEmpty(t, notified.String())
			assert.NotContains(t, notified.String(), birthday)
		})
	}
}

func TestG7AnOverwrittenStreamCanHashAColumn(t *testing.T) {
	t.Parallel()
	for name, b := range birthdaySources {
		t.Run(name, func(t *testing.T) {
			g := b.connect(t, b.start(t, birthday))
			g.sync("mode: overwrite, " + hashing(b.columns())).exits(0)
			assert.Equal(t, []string{"64"}, g.sqlite("copy.db", "SELECT length("+b.column+") FROM "+b.stream))
		})
	}
}

func TestG8AColumnThatCheckpointsHoldCannotBeProtected(t *testing.T) {
	t.Parallel()
	b := birthdaySources["sqlite"]
	g := b.connect(t, b.start(t, birthday))
	g.stops("mode: append, cursor: dob, hash: [DOB]", "keeps its values in checkpoints")
	g.stops(`cursor: version, key: [dob], select: ["-dob"]`, "keeps its values in checkpoints")

	// The way on that the hint gives leaves no cursor behind.
	g.sync("cursor: dob, key: [id]").exits(0)
	g.configure("mode: overwrite, hash: [dob]")
	g.ok("refresh", "copy")
	assert.NotContains(t, strings.Join(g.sqlite("copy.db", "SELECT body FROM _lighter_checkpoints"), ""), birthday)
	assert.NotContains(t, g.ok("state", "show", "copy").stdout, birthday)
}

func TestG8AStateDoesNotGoOnByAFormerKeyThatIsLeftOut(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, `{use: "builtin:source-sqlite", config: {path: people.db, lookback_rows: 1}}`)
	g.sqlite("people.db", `CREATE TABLE people (id int NOT NULL, email text NOT NULL PRIMARY KEY, version int); INSERT INTO people VALUES (1, 'a', 1)`)
	g.sync("mode: append, cursor: version").exits(0)
	g.sqlite("people.db", `DROP TABLE people; CREATE TABLE people (id int NOT NULL PRIMARY KEY, email text, version int);
		INSERT INTO people VALUES (1, 'a', 1), (2, 'secret-a', 2), (3, 'secret-b', 3), (4, 'secret-c', 4)`)
	g.stops("mode: append, cursor: version, select: [-email]", "--refresh=people --keep-history")
	g.ok("run", "--refresh=people", "--keep-history")
	assert.Equal(t, "4", g.rows())
	g.leakedNothing()
}

func TestG8AChildStreamSaysNothingOfItsParentsHashedColumn(t *testing.T) {
	t.Parallel()
	var failing atomic.Bool
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/users":
			_, _ = io.WriteString(w, `[{"email":"secret-a"}]`)
		case failing.Load():
			w.WriteHeader(http.StatusBadRequest)
		default:
			_, _ = io.WriteString(w, `[{"id":1,"at":1000000000}]`)
		}
	}))
	t.Cleanup(api.Close)
	g := newGuarded(t, `{use: "builtin:source-http", config: {base_url: "`+api.URL+`", streams: [{name: users, path: /users}, `+
		`{name: people, parent: users, path: "/users/{{ parent.email }}/people", key: id, incremental: {cursor: at, format: unix}}]}}`)
	g.sync("mode: append").exits(0)
	unkeyed := regexp.MustCompile(`"parents":"[^"]+"`).FindString(g.sqlite("copy.db", "SELECT group_concat(body) FROM _lighter_checkpoints")[0])
	require.NotEmpty(t, unkeyed)

	const withParents = "mode: append}, users: {hash: [email]"
	g.output = ""
	for range 2 {
		g.sync(withParents).exits(0)
		assert.Equal(t, "1", g.rows(), "the parent is still known")
		assert.Empty(t, g.holds(unkeyed))
	}
	failing.Store(true)
	g.output += g.run("run", "--log-level", "debug").exits(1, "400").stderr
	g.leakedNothing()
}

func TestG7ADatabasesErrorDoesNotQuoteAProtectedValue(t *testing.T) {
	t.Parallel()
	db := testenv.Postgres(t)
	db.Must(`CREATE TABLE people (id int, ssn text); INSERT INTO people VALUES (1, 'secret-a')`)
	g := newGuarded(t, endpoint("postgres", "url", db.URL))
	g.stops(`hash: [ssn], where: "ssn::int > 0"`, "invalid input syntax")
	g.leakedNothing()
}

func TestG7AValueThatDoesNotFitIsNotKeptIfItIsLeftOut(t *testing.T) {
	t.Parallel()
	for _, rule := range []string{`select: ["-ssn"]`, "select: [id, born]", "hash: [ssn]"} {
		g := newGuarded(t, `{use: "builtin:source-file", config: {path: people, types: {ssn: integer, born: date}}}`)
		g.write("people/1.csv", "id,ssn,born\n1,secret-a,never\n")
		assert.EqualValues(t, 1, g.sync(rule).exits(0).summaries()[0].Flagged)
		assert.Contains(t, g.sqlite("copy.db", "SELECT _lighter_meta FROM people")[0], "never", "the original of a column that passes")
		g.leakedNothing()
	}
}
