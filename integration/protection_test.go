package integration

import (
	"compress/flate"
	"encoding/binary"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A guarded is a connection into copy.db whose protected values all start with "secret".
type guarded struct {
	*workspace
	source, stream string
	// more is added to the connection.
	more   string
	output string
}

func newGuarded(t *testing.T, source string) *guarded {
	return &guarded{workspace: newWorkspace(t, "LIGHTER_SECRET_KEY=a key to hash columns with"), source: source, stream: "people"}
}

const peopleFolder = `{use: "builtin:source-file", config: {path: people}}`

// configure gives the stream those options.
func (g *guarded) configure(options string) {
	g.write("lighter.yaml", `
endpoints:
  from: %s
  to: {use: "builtin:destination-sqlite", config: {path: copy.db}}
connections:
  copy: {source: from, dest: to, streams: {%s: {%s}}%s}
`, g.source, g.stream, options, g.more)
}

// sync runs the connection with those options for the stream.
func (g *guarded) sync(options string) outcome {
	g.t.Helper()
	g.configure(options)
	o := g.run("run", "--json")
	g.output += o.stdout + o.stderr
	return o
}

// stops requires that the stream fails, for that reason.
func (g *guarded) stops(options, reason string) {
	g.t.Helper()
	o := g.sync(options)
	require.NotZero(g.t, o.code, o.stderr)
	require.Contains(g.t, o.stderr, reason)
}

func (g *guarded) rows() string { return g.sqlite("copy.db", "SELECT count(*) FROM people")[0] }

var secretValue = regexp.MustCompile(`secret-\w+`)

// leakedNothing looks through the destination, the store and all that was printed.
func (g *guarded) leakedNothing() {
	g.t.Helper()
	assert.Empty(g.t, secretValue.FindAllString(g.output, -1), "in the output")
	require.NoError(g.t, filepath.WalkDir(g.dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || strings.HasPrefix(path, g.path("people")) {
			return err
		}
		content, err := os.ReadFile(path)
		assert.Empty(g.t, secretValue.FindAllString(string(content), -1), "in %s", path)
		return err
	}))
}

const protectBoth = `hash: [Email], select: ["-SSN"]`

func TestG7ProtectionIgnoresCaseAndCoversRepeats(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, peopleFolder)
	g.write("people/1.csv", "id,Email,SSN\n1,secret-a,secret-b\n")
	g.sync(protectBoth).exits(0)
	g.write("people/2.csv", "id,email,ssn\n2,secret-c,secret-d\n")
	g.write("people/3.csv", "id,Email,SSN,Email, ssn,SSN,Email.1\n3,secret-e,secret-f,secret-g,secret-h,secret-i,secret-j\n")
	g.write("people/4.jsonl", `{"id":4,"EMAIL":"secret-k","\u0053SN ":"secret-l"}`)
	g.sync(protectBoth).exits(0)
	assert.Equal(t, "4", g.rows())
	assert.Equal(t, []string{"64"}, g.sqlite("copy.db", "SELECT length(Email_2) FROM people WHERE id = 3"))

	g.write("people/5.csv", "id,Email,SSN,city\n5,secret-m,secret-n,Oslo\n")
	g.sync(protectBoth).exits(0)
	assert.Equal(t, []string{"Oslo"}, g.sqlite("copy.db", "SELECT city FROM people WHERE id = 5"))
	g.leakedNothing()
}

func TestG8NoCheckpointShowsTheNamesInAHashedFileColumn(t *testing.T) {
	t.Parallel()
	const hashNames = "hash: [file]"
	g := newGuarded(t, `{use: "builtin:source-file", config: {path: people, file_column: file, finished: true}}`)
	g.write("people/secret-ann.csv", "id\n1\n")
	g.write("people/secret-bo.csv", "id\n2\n")
	g.sync(hashNames).exits(0)
	require.NoError(t, os.Remove(g.path("people/secret-bo.csv")))
	g.write("people/secret-ann.csv", "id\n1\n3\n")
	g.sync(hashNames).exits(0)
	g.write("people/done/secret-bo.csv", "id\n2\n4\n")
	g.sync(hashNames).exits(0)
	assert.Equal(t, "4", g.rows(), "a file that has been away is known by its name")
	g.leakedNothing()
}

func TestG7ARenamedColumnInALaterFileStopsTheStream(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		mode       string
		firstRun   bool
		wayForward string
	}{
		"hashed too":        {"", false, `hash: [Email, mail], select: ["-SSN"]`},
		"left out":          {"", true, `hash: [Email], select: ["-SSN", "-mail"]`},
		"not listed":        {"", false, `hash: [Email], select: [id, Email]`},
		"in mode overwrite": {"mode: overwrite, ", false, `hash: [Email, mail], select: ["-SSN"]`},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuarded(t, peopleFolder)
			g.write("people/1.csv", "id,Email,SSN\n1,secret-a,secret-b\n")
			if !tt.firstRun {
				g.sync(tt.mode + protectBoth).exits(0)
			}
			g.write("people/2.csv", "id,mail,SSN\n2,secret-c,secret-d\n")
			for range 2 {
				g.stops(tt.mode+protectBoth, "2.csv has no protected column Email but has the unknown column mail")
			}
			g.sync(tt.mode + tt.wayForward).exits(0)
			g.write("people/3.csv", "id,mail,SSN,city\n3,secret-e,secret-f,Oslo\n")
			g.sync(tt.mode + tt.wayForward).exits(0)
			assert.Equal(t, "3", g.rows())
			g.leakedNothing()
		})
	}
}

func TestG7AFileWithNoHeaderGivesNoColumnItsName(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, peopleFolder)
	g.write("people/2.csv", "name,Email,SSN\nAda,secret-a,secret-b\n")
	g.write("people/1.csv", "Bo,secret-c,secret-d\nCy,secret-e,secret-f\n")
	g.stops(protectBoth, "file 1.csv shares no column with the others")
	g.write("people/1.csv", "name,Email,SSN\nBo,secret-c,secret-d\n")
	g.sync(protectBoth).exits(0)
	g.write("people/3.csv", "Di,secret-g,secret-h\nEd,secret-i,secret-j\n")
	g.stops(protectBoth, "file 3.csv shares no column with the others")
	g.leakedNothing()
}

func TestG7AQueryThatSelectsAColumnTwice(t *testing.T) {
	t.Parallel()
	const options = `sql: "SELECT id, email, email FROM users", hash: [email]`
	const users = `CREATE TABLE users (id int, email text); INSERT INTO users VALUES (1, 'secret-a')`
	g := newGuarded(t, `{use: "builtin:source-sqlite", config: {path: people.db}}`)
	g.sqlite("people.db", users)
	g.sync(options).exits(0)
	assert.Equal(t, "1", g.rows())
	g.leakedNothing()

	db := testenv.Postgres(t)
	db.Must(users)
	g = newGuarded(t, `{use: "builtin:source-postgres", config: {url: "`+db.URL+`"}}`)
	g.stops(options, `two columns named "email"`)
}

func TestG7RecordsOfAnAPIWithRepeatedAndUndeclaredFields(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{
			"/check": `[]`,
			"/people": `[{"id":1,"Email":"secret-a","Email":"secret-b","SSN":"secret-c","SSN":"secret-d"},
				{"id":2,"email":"secret-e","\u0045mail":{"work":"secret-f"},"mail":"secret-g","ssn":"secret-h"}]`,
		}[r.URL.Path])
	}))
	t.Cleanup(api.Close)
	g := newGuarded(t, `{use: "builtin:source-http", config: {base_url: "`+api.URL+`", streams: [{name: check, path: /check}, `+
		`{name: people, path: /people, schema: {properties: {id: {type: integer}, Email: {}, SSN: {}}}}]}}`)
	g.sync(protectBoth).exits(0)
	assert.Equal(t, "2", g.rows())
	g.leakedNothing()
}

func TestG7AValueThatDoesNotFitIsNotKeptAsItsOriginal(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, `{use: "builtin:source-sqlite", config: {path: people.db}}`)
	g.sqlite("people.db", `CREATE TABLE people (id int, Email text, SSN integer, born date);
		INSERT INTO people VALUES (1, 'secret-a' || CAST(x'ff' AS text), 'secret-b', 'secret-c')`)
	g.sync(`hash: [email, ssn, born]`).exits(0)
	assert.Equal(t, "1", g.rows())
	g.leakedNothing()
}

// seenIn returns the digests of the lookback in the destination's checkpoints.
func (g *guarded) seenIn() (digests []uint64) {
	found := regexp.MustCompile(`"seen":("[^"]+")`).FindStringSubmatch(strings.Join(g.sqlite("copy.db", "SELECT body FROM _lighter_checkpoints"), ""))
	require.NotNil(g.t, found)
	var packed []byte
	require.NoError(g.t, json.Unmarshal([]byte(found[1]), &packed))
	steps, err := io.ReadAll(flate.NewReader(strings.NewReader(string(packed))))
	require.NoError(g.t, err)
	for last := uint64(0); len(steps) > 0; {
		step, n := binary.Uvarint(steps)
		last, steps = last+step, steps[n:]
		digests = append(digests, last)
	}
	return digests
}

// guessBirthday tries every date of a century against the unkeyed digest of row 1.
func (g *guarded) guessBirthday() string {
	seen := g.seenIn()
	require.Len(g.t, seen, 1)
	for day := time.Date(1925, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() < 2025; day = day.AddDate(0, 0, 1) {
		var row []byte
		for _, field := range [][2]string{{"id", "1"}, {"dob", day.Format(time.DateOnly)}, {"version", "7"}} {
			row = binary.LittleEndian.AppendUint64(append(row, field[0]...), xxhash.Sum64String(field[1]))
		}
		if xxhash.Sum64(row) == seen[0] {
			return day.Format(time.DateOnly)
		}
	}
	return ""
}

func TestG8NoDateMatchesTheDestinationsCheckpoint(t *testing.T) {
	t.Parallel()
	db := testenv.Postgres(t)
	db.Must(`CREATE TABLE users (id int, dob date, version int); INSERT INTO users VALUES (1, '1984-03-09', 7);
		CREATE VIEW people AS SELECT * FROM users`)
	source := `{use: "builtin:source-postgres", config: {url: "` + db.URL + `"}}`
	const upsert, checkpoint = "cursor: version, key: [id]", `SELECT body FROM _lighter_checkpoints WHERE body LIKE '%"seen"%'`

	plain := newGuarded(t, source)
	plain.sync(upsert).exits(0)
	require.Equal(t, "1984-03-09", plain.guessBirthday(), "with nothing hashed, the guess works")

	g := newGuarded(t, source)
	g.sync(upsert + ", hash: [dob]").exits(0)
	assert.Empty(t, g.guessBirthday())

	// The state of the plain connection is what an earlier release wrote for a hashed one.
	g.write("state.json", plain.ok("state", "show", "copy").stdout)
	g.ok("state", "set", "copy", "state.json")
	require.Equal(t, "1984-03-09", g.guessBirthday())
	assert.Zero(t, g.sync(upsert + ", hash: [dob]").exits(0).summaries()[0].Read)
	assert.Empty(t, g.guessBirthday())
	assert.NotContains(t, g.ok("state", "show", "copy").stdout, regexp.MustCompile(`"seen":"([^"]+)"`).FindStringSubmatch(plain.sqlite("copy.db", checkpoint)[0])[1])
}
