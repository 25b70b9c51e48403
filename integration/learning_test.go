package integration

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A feed is an API whose pages a test sets, on its way into Postgres.
type feed struct {
	*workspace
	url string
	dst *testenv.PostgresDB

	mu    sync.Mutex
	pages []string
}

func newFeed(t *testing.T) *feed {
	f := &feed{workspace: newWorkspace(t), dst: testenv.Postgres(t)}
	f.url = localAPI(t, func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		fmt.Fprintf(w, "[%s]", append(slices.Clone(f.pages), "")[min(max(page-1, 0), len(f.pages))])
	})
	return f
}

// serves sets the pages, each a list of records with commas between them.
func (f *feed) serves(pages ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pages = pages
}

func (f *feed) source() string {
	return fmt.Sprintf(`{use: builtin:source-http, config: {base_url: %q, streams: [{name: things, path: /, paging: {type: page, param: page}}]}}`, f.url)
}

func (w *workspace) connect(source, dest, streams string) {
	w.write("lighter.yaml", `endpoints: {src: %s, dst: %s}
connections: {c: {source: src, dest: dst, retries: 0, hash_key: sixteen-characters, streams: %s}}`, source, dest, streams)
}

func (f *feed) options(options string) {
	f.connect(f.source(), destEndpoint("postgres", "url", f.dst.URL), "{things: "+options+"}")
}

func (f *feed) columns() string {
	return f.dst.Rows(`SELECT string_agg(column_name || ':' || udt_name, ' ' ORDER BY column_name COLLATE "C")
		FROM information_schema.columns WHERE table_name = 'things' AND column_name <> '_lighter_meta'`)[0]
}

func TestT1NullsOnAFirstPageAndEmptyRunsTeachNothing(t *testing.T) {
	f := newFeed(t)
	f.options("{mode: full-append}")
	f.serves(`{"id":1,"label":"ham","at":"2024-01-01T00:00:00Z","n":1}`)
	f.ok("run")
	const columns = "at:timestamptz id:int8 label:text n:int8"
	for _, pages := range [][]string{{`{"id":2,"label":null,"at":null,"n":null}`, `{"id":3,"label":"spam","at":"2024-01-02T00:00:00Z","n":2}`}, {}} {
		f.serves(pages...)
		require.NoError(t, os.RemoveAll(f.path(".lighter")))
		assert.Empty(t, f.ok("run", "--json").decodeRuns()[0].SchemaChanges)
		assert.Equal(t, columns, f.columns())
	}
	assert.Equal(t, []string{"spam"}, f.dst.Rows(`SELECT label FROM things WHERE id = 3 AND _lighter_meta IS NULL`))
}

func (o outcome) decodeRuns() (runs []summary) {
	o.t.Helper()
	o.decode(&runs)
	return runs
}

func TestT2LaterPagesGiveTypesAndColumnsInTheFirstRun(t *testing.T) {
	f := newFeed(t)
	f.options("")
	f.serves(`{"id":1,"price":10,"name":null,"when":"2024-01-01T12:00:00+02:00"}`, `{"id":2,"price":10.5,"name":"b","new":true,"when":"never"}`)
	f.ok("run")
	assert.Equal(t, "id:int8 name:text new:bool price:numeric when:text", f.columns())
	assert.Equal(t, []string{"10|NULL|NULL|2024-01-01T12:00:00+02:00", "10.5|b|t|never"},
		f.dst.Rows(`SELECT price, name, new, "when" FROM things WHERE _lighter_meta IS NULL ORDER BY id`))
	f.verifies(isEqual, "c")

	f.serves(`{"id":3,"price":1}`)
	f.ok("run")
	assert.Contains(t, f.columns(), "price:numeric", "a type only widens")
	f.ok("refresh", "c")
	assert.Contains(t, f.columns(), "price:int8", "until the stream is reloaded")
}

func TestT3TextNeverGainsQuotes(t *testing.T) {
	w := newWorkspace(t)
	w.connect(endpoint("file", "path", "in"), destEndpoint("sqlite", "path", "out.db"), "[in]")
	for i, value := range []string{`"a"`, `42`, `"b"`, `{"x":1}`, `"c"`} {
		w.write(fmt.Sprintf("in/%d.jsonl", i), `{"id":%d,"v":%s}`+"\n", i, value)
		w.ok("run")
	}
	assert.Equal(t, []string{"a", "42", "b", `{"x":1}`, "c"}, w.sqlite("out.db", `SELECT v FROM "in" ORDER BY id`))
}

func TestAThirdPartysUndeclaredFieldsBecomeColumnsInEveryFormat(t *testing.T) {
	// The last record comes after the destination has been given the others.
	records := strings.Repeat(`{"id":1,"n":1,"none":null,"pad":"`+strings.Repeat("x", 1000)+"\"}\n", 5000) + `{"id":2,"n":1.5,"none":3,"late":"y"}` + "\n"
	for format, reader := range map[string]string{"csv": "read_csv('%s', sample_size = -1)", "parquet": "read_parquet('%s')", "jsonl": "read_json('%s', sample_size = -1)"} {
		w := newWorkspace(t)
		w.connect(w.sendingThings(`{"properties":{"id":{"type":"integer"}}}`, records), "{use: builtin:destination-file, config: {path: out, format: "+format+"}}", "[things]")
		w.ok("run")
		query := "SELECT count(*), max(n)::double, sum(none), max(late) FROM " + fmt.Sprintf(reader, w.path("out/things."+format))
		assert.Equal(t, "5001,1.5,3,y\n", string(pipe(t, nil, testenv.Program(t, "duckdb"), "-csv", "-noheader", "-c", query)), format)
		w.verifies(isEqual, "c")
	}
}

func TestFieldsPastTheLimitStayUndeclared(t *testing.T) {
	w := newWorkspace(t)
	var fields []string
	for i := range 510 {
		fields = append(fields, fmt.Sprintf(`"f%d":%d`, i, i))
	}
	w.connect(w.sendingThings(`{}`, "{"+strings.Join(fields, ",")+"}"), destEndpoint("sqlite", "path", "out.db"), "[things]")
	w.run("run").exits(0, "the most columns")
	assert.Equal(t, []string{"499|509"}, w.sqlite("out.db", `SELECT f499, _lighter_meta ->> '$.undeclared.f509' FROM things`))
	w.verifies(isEqual, "c")
}

// someValues are what a field may hold. The empty one stands for a record that lacks it.
var someValues = []string{
	``, `null`, `7`, `-12`, `2.5`, `12345678901234567890.5`, `true`, `false`, `"spam"`, `"007"`, `"2024-07-01"`,
	`"2024-07-01T10:00:00"`, `"2024-07-01T10:00:00.5Z"`, `{"a":[1,"b c"]}`, `[null,{}]`,
}

// A learningDatabase is a destination whose table "things" a test can read and drop.
type learningDatabase struct {
	endpoint string
	rows     func(sql string) []string
	// columnsSQL lists the table's columns by name, each with its type.
	columnsSQL string
}

var learningDatabases = map[string]func(f *feed) learningDatabase{
	"postgres": func(f *feed) learningDatabase {
		return learningDatabase{destEndpoint("postgres", "url", f.dst.URL), f.dst.Rows,
			"SELECT column_name, udt_name FROM information_schema.columns WHERE table_name = 'things' ORDER BY 1"}
	},
	"mariadb": func(f *feed) learningDatabase {
		db := testenv.MySQL(f.t, testenv.MariaDB)
		return learningDatabase{destEndpoint("mysql", "url", db.URL), db.Rows,
			"SELECT column_name, column_type FROM information_schema.columns WHERE table_name = 'things' AND table_schema = database() ORDER BY 1"}
	},
	"sqlite": func(f *feed) learningDatabase {
		return learningDatabase{destEndpoint("sqlite", "path", "out.db"), func(sql string) []string { return f.sqlite("out.db", sql) },
			"SELECT name, type FROM pragma_table_info('things') ORDER BY 1"}
	},
}

// take returns the table's columns and rows, and empties the database.
func (db learningDatabase) take() []string {
	columns := db.rows(db.columnsSQL)
	var names []string
	for _, column := range columns {
		name, _, _ := strings.Cut(column, "|")
		if name != "_lighter_meta" { // its changes are in the order of the columns
			names = append(names, name)
		}
	}
	rows := db.rows("SELECT " + strings.Join(names, ", ") + ", _lighter_meta IS NULL FROM things ORDER BY id")
	for _, table := range []string{"things", "_lighter_tables", "_lighter_checkpoints"} {
		db.rows("DROP TABLE " + table)
	}
	return append(columns, rows...)
}

func TestTheTableDoesNotDependOnHowTheRecordsWereSplit(t *testing.T) {
	for name, open := range learningDatabases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFeed(t)
			testSplitting(t, f, open(f))
		})
	}
}

func testSplitting(t *testing.T, f *feed, db learningDatabase) {
	ways := map[string]func(parts []string){
		"pages": func(parts []string) {
			f.serves(parts...)
			f.ok("run")
		},
		"runs": func(parts []string) {
			for _, part := range parts {
				f.serves(part)
				f.ok("run")
			}
		},
		"files": func(parts []string) {
			f.connect(endpoint("file", "path", "things"), db.endpoint, "[things]")
			defer os.RemoveAll(f.path("things"))
			for i, part := range parts {
				f.write(fmt.Sprintf("things/%d.json", i), "["+part+"]")
				f.ok("run")
			}
		},
	}
	// Many columns make each run try many orders of values.
	const columns = 20
	testenv.CheckSome(t, 5, func(t *rapid.T) {
		var parts []string
		for id := range rapid.IntRange(2, 3).Draw(t, "records") {
			record := fmt.Sprintf(`{"id":%d`, id)
			for column := range columns {
				if value := rapid.SampledFrom(someValues).Draw(t, "value"); value != "" {
					record += fmt.Sprintf(`,"c%d":%s`, column, value)
				}
			}
			parts = append(parts, record+"}")
		}
		f.connect(f.source(), db.endpoint, "{things: {mode: full-append}}")
		ways["pages"]([]string{strings.Join(parts, ",")})
		want := db.take()
		ways[rapid.SampledFrom([]string{"runs", "files", "pages"}).Draw(t, "way")](parts)
		got := db.take()
		require.NoError(t, os.RemoveAll(f.path(".lighter")))
		require.Equal(t, want, got)
	})
}

func TestT8TimestampsInAKeyOfJSONNeverBecomeOne(t *testing.T) {
	const utc, zoned, padded = `{"at":"2024-07-01T10:00:00Z"}`, `{"at":"2024-07-01T12:00:00+02:00"}`, `{"at":"2024-07-01T10:00:00.000Z"}`
	const upsert = "{things: {mode: upsert, key: [at]}}"
	for _, other := range []string{zoned, padded} {
		w := newWorkspace(t)
		w.connect(endpoint("file", "path", "things"), destEndpoint("sqlite", "path", "out.db"), upsert)
		w.write("things/1.json", "[%s]", utc)
		w.ok("run")
		w.write("things/2.json", "[%s,%s]", other, utc)
		w.run("run").exits(1, "two different texts could become one key")

		require.NoError(t, os.Remove(w.path("things/1.json")))
		w.ok("refresh", "c")
		assert.Equal(t, []string{"2"}, w.sqlite("out.db", `SELECT count(*) FROM things`))
	}

	f := newFeed(t)
	f.connect(f.cursorSource(), destEndpoint("postgres", "url", f.dst.URL), upsert)
	f.serves(`{"n":1,"at":"2024-07-01T10:00:00Z"},{"n":1,"at":"2024-07-01T10:00:00.5Z"}`)
	f.ok("run")
	assert.Contains(t, f.columns(), "at:timestamptz")
	f.serves(`{"n":2,"at":"2024-07-01T12:00:00+02:00"}`)
	f.run("run").exits(1, "two different texts could become one key")
}

func (f *feed) cursorSource() string {
	return strings.Replace(f.source(), "path: /,", "path: /, incremental: {cursor: n, format: integer, param: since},", 1)
}

func TestAnUpsertGivesEarlierRowsTheirSpellingWhenAColumnTurnsToText(t *testing.T) {
	const first, second = `{"id":1,"n":1,"v":"2024-07-01T12:00:00+02:00"}`, `{"id":2,"n":2,"v":"never"}`
	const upsert = "{things: {mode: upsert, key: [id]}}"
	want := []string{"2024-07-01T12:00:00+02:00", "never"}

	f := newFeed(t)
	f.connect(f.cursorSource(), destEndpoint("postgres", "url", f.dst.URL), upsert)
	f.serves(first)
	f.ok("run")
	f.serves(first, second) // the first page, which gives the schema, does not show the change
	f.ok("run")
	assert.Equal(t, want, f.dst.Rows(`SELECT v FROM things ORDER BY id`))
	assert.Zero(t, f.ok("run", "--json").decodeRuns()[0].Read)

	w := newWorkspace(t)
	w.connect(endpoint("file", "path", "things"), destEndpoint("sqlite", "path", "out.db"), upsert)
	for i, record := range []string{first, second} {
		w.write(fmt.Sprintf("things/%d.json", i), "[%s]", record)
		w.ok("run")
	}
	assert.Equal(t, want, w.sqlite("out.db", `SELECT v FROM things ORDER BY id`))
}
