package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/internal/testenv"
)

const reusedNamesPipeline = `endpoints:
  src: {use: "builtin:source-%s", config: {url: %q, replication: %s}}
  dst: {use: "builtin:destination-sqlite", config: {path: copy.db}}
connections:
  shop: {source: src, dest: dst, hash_key: a-key-that-is-long-enough, defaults: {%s}}
`

const peopleWithSecret = "CREATE TABLE people (id int PRIMARY KEY, a text, b text, ssn text); INSERT INTO people VALUES (1, 'a', 'b', 'secret')"

func TestG7PostgresShowsAProtectedColumnUnderAnyName(t *testing.T) {
	renames := map[string]string{
		"a": "ALTER TABLE people DROP a; ALTER TABLE people RENAME ssn TO a",
		"b": "ALTER TABLE people DROP b; ALTER TABLE people RENAME ssn TO b",
		"c": "ALTER TABLE people RENAME ssn TO c; ALTER TABLE people RENAME b TO ssn",
	}
	rules := map[string]string{"cursor": "hash: [ssn]", "cdc": "select: [-ssn]"}
	for newName, statements := range renames {
		for replication, rule := range rules {
			t.Run(newName+" by "+replication, func(t *testing.T) {
				t.Parallel()
				w, src := newWorkspace(t), testenv.Postgres(t)
				t.Cleanup(func() { w.run("release", "shop") })
				src.Must(peopleWithSecret)
				w.write("lighter.yaml", reusedNamesPipeline, "postgres", src.URL, replication, rule)
				w.ok("run")
				src.Must(statements)
				w.run("run").exits(2, "protected column")
				w.run("refresh", "shop").exits(2, "protected column")
				assert.NotContains(t, w.read("copy.db"), "secret")
			})
		}
	}
}

func TestG7AProtectedColumnThatTakesAnothersNameShowsByItsPlaceOrType(t *testing.T) {
	for name, statements := range map[string]string{
		"place": "ALTER TABLE people DROP a; ALTER TABLE people RENAME COLUMN ssn TO a",
		"type":  "ALTER TABLE people DROP n; ALTER TABLE people RENAME COLUMN ssn TO n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, src := newWorkspace(t), testenv.MySQL(t, testenv.MariaDB)
			src.Must(peopleWithSecret + "; ALTER TABLE people ADD n int AFTER b")
			w.write("lighter.yaml", reusedNamesPipeline, "mysql", src.URL, "cursor", "hash: [ssn]")
			w.ok("run")
			src.Must(statements)
			w.run("run").exits(2, "may have taken the name of a column")
			assert.NotContains(t, w.read("copy.db"), "secret")
		})
	}
}

func TestG7AReloadHeedsARenameThatOnlyTheBinaryLogShows(t *testing.T) {
	for _, mode := range []string{"upsert", "history"} {
		t.Run(mode, func(t *testing.T) {
			eachBinaryLog(t, "{mode: "+mode+", hash: [email]}", func(t *testing.T, s loggingServer) {
				s.must("CREATE TABLE notes (id int PRIMARY KEY, email text, a text); INSERT INTO notes VALUES (1, 'secret', 'a')")
				s.ok("run")
				s.must("ALTER TABLE notes CHANGE email moved text AFTER a, ADD email text AFTER id")
				s.run("run").exits(1, `was renamed to "moved"`)
				s.run("refresh", "shop", "--keep-history").exits(1, `was renamed to "moved"`)
				s.run("refresh", "shop", "--discard-history").exits(1, `was renamed to "moved"`)
				s.write("lighter.yaml", "%s", strings.Replace(s.read("lighter.yaml"), "[email]", "[email], select: [-moved]", 1))
				s.run("refresh", "shop", "--keep-history").exits(0)
				assert.Empty(t, s.dst.Rows("SELECT id FROM notes WHERE notes::text LIKE '%secret%'"))
			})
		})
	}
}
