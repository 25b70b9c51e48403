package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// shopFile has a connection between two SQLite files that variables name, and takes more of its keys.
const shopFile = `endpoints:
  shop: {use: builtin:source-sqlite, config: {path: "${SHOP:-shop.db}"}}
  copy: {use: builtin:destination-sqlite, config: {path: "${COPY:-copy.db}"}}
  crm: {use: builtin:source-postgres, config: {url: "${CRM_URL}"}}
connections:
  crm: {source: crm, dest: copy}
  shop:
    source: shop
    dest: copy
    defaults: {cursor: id}
`

const shopTables = `CREATE TABLE orders (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO orders VALUES (1, 1);
	CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT); INSERT INTO users VALUES (1, 'a@example.com')`

func sqliteShop(t *testing.T, more string, env ...string) *workspace {
	t.Parallel()
	w := newWorkspace(t, env...)
	w.write("lighter.yaml", shopFile+more)
	w.sqlite("shop.db", shopTables)
	return w
}

func (o outcome) output() string { return o.stderr + o.stdout }

func TestEveryCommandNeedsOnlyTheNamedConnectionsVariables(t *testing.T) {
	w := sqliteShop(t, "")
	for _, command := range []string{
		"plan shop", "run shop", "verify shop", "refresh shop", "backfill shop --stream orders --from 1 --to 1", "state show shop", "release shop",
	} {
		w.ok(strings.Fields(command)...)
	}
	w.run("run").exits(2, "lighter.yaml:4:53: the variable CRM_URL is not set")

	s := w.serve()
	s.sync("shop", "").is(http.StatusOK, succeeded)
	s.sync("crm", "").is(http.StatusOK, `"failed"`, "CRM_URL is not set")
	assert.Contains(t, s.stop().stderr, "connection crm cannot run")
}

func TestEachEnvFileHasItsOwnState(t *testing.T) {
	w := sqliteShop(t, "")
	w.sqlite("live.db", shopTables+"; INSERT INTO orders VALUES (100, 1)")
	w.write("dev/.env", "\ufeffexport COPY='dev $copy.db'\r\n")
	w.write("prod/.env", "SHOP=live.db\nCOPY=\"warehouse.db\" # the real one\n")
	read := func(env string) int64 {
		return w.ok("run", "shop", "--json", "--env-file", env+"/.env").summaries()[0].Read
	}
	assert.EqualValues(t, []int64{3, 2, 0}, []int64{read("prod"), read("dev"), read("prod")})
	w.sqlite("shop.db", "INSERT INTO orders VALUES (2, 2)")
	assert.EqualValues(t, []int64{1, 0}, []int64{read("dev"), read("prod")})
	assert.Equal(t, []string{"1", "2"}, w.sqlite("dev $copy.db", "SELECT id FROM orders ORDER BY 1"))
	assert.Equal(t, []string{"1", "100"}, w.sqlite("warehouse.db", "SELECT id FROM orders ORDER BY 1"))
	assert.Contains(t, w.ok("jobs", "list").stdout, "add --env-file")

	w.env = append(w.env, "COPY=real.db")
	assert.Contains(t, w.ok("plan", "shop", "--env-file", w.write("other.env", "COPY=ignored.db")).stdout, "real.db")
}

func TestAReleasedStoreGoesOnUnderTheEnvFileThatItRanWith(t *testing.T) {
	w := sqliteShop(t, "")
	w.write("lighter.yaml", strings.NewReplacer(":-shop.db", "", ":-copy.db", "").Replace(shopFile))
	old := w.beforeUpgrade()
	old.env = with(w.env, "SHOP=shop.db", "COPY=warehouse.db", "CRM_URL=postgres://crm.invalid/crm")
	old.ok("run", "shop")
	job := func(env, variables string) (id int) {
		var results []struct {
			ID int `json:"job_id"`
		}
		w.ok("run", "shop", "--json", "--env-file", w.write(env, variables)).decode(&results)
		return results[0].ID
	}
	assert.Equal(t, 1, job("dev.env", "SHOP=shop.db\nCOPY=dev.db"))
	assert.Equal(t, 2, job("prod.env", "SHOP=shop.db\nCOPY=warehouse.db"))
	assert.Equal(t, 2, job("dev.env", "SHOP=shop.db\nCOPY=dev.db"))
	assert.Equal(t, 3, job("prod.env", "SHOP=./shop.db\nCOPY=./warehouse.db"))
}

// capturedShop has a connection that follows the log of tables a and b, and takes more of its keys.
func capturedShop(t *testing.T, more string) *pair {
	p := capturing(t, `CREATE TABLE a (id int PRIMARY KEY, n int); INSERT INTO a VALUES (1, 1), (2, 2); CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO b TABLE a;
		CREATE TABLE keyless (n int)`)
	p.write("lighter.yaml", `endpoints:
  shop: {use: builtin:source-postgres, config: {url: %q, replication: cdc}}
  copy: {use: builtin:destination-postgres, config: {url: %q}}
connections:
  shop:
    source: shop
    dest: copy
    streams: [a, b]
`+more, p.src.URL, p.dst.URL)
	return p
}

func TestARunOfOneStreamLosesNoChangeOfTheOthers(t *testing.T) {
	p := capturedShop(t, "")
	p.ok("run", "--stream", "b")
	p.ok("run", "--stream", "a")
	p.src.Must("UPDATE b SET n = 5; DELETE FROM b WHERE id = 1")
	for i, flags := range [][]string{nil, nil, {"--refresh"}, nil} {
		p.src.Must(fmt.Sprintf("INSERT INTO a VALUES (%d, 0); INSERT INTO b VALUES (%[1]d, 0)", 10+i))
		run := p.ok(with([]string{"run", "--stream", "a"}, flags...)...)
		assert.NotContains(t, run.output(), "public.b")
	}
	assert.Equal(t, []string{"1|1", "2|2"}, p.dst.Rows("SELECT id, n FROM b ORDER BY id"))

	all := p.ok("run")
	assert.Empty(t, all.stderr)
	p.verifies(isEqual, "shop")
	p.run("run", "--stream", "c").exits(2, `no stream matches "c"`)
}

func TestASlotWaitsForAPostponedStreamPastTheLimitForAStoppedOne(t *testing.T) {
	t.Parallel()
	p := newCapture(t, captureServer(t, "max_slot_wal_keep_size=64MB").Database(t))
	p.src.Must("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)")
	p.connect(fmt.Sprintf("{use: builtin:source-postgres, config: {url: %q, replication: cdc}}", p.src.URL), destEndpoint("postgres", "url", p.dst.URL), "[a, b]")
	p.ok("run")
	p.src.Must("INSERT INTO b VALUES (1)")
	p.src.Must("SELECT pg_logical_emit_message(true, '', repeat('x', 17 << 20))")
	for range 3 {
		assert.Empty(t, p.ok("run", "--stream", "a").stderr)
	}
	p.ok("run")
	assert.Equal(t, []string{"1"}, p.dst.Rows("SELECT id FROM b"))
}

func TestEnvironmentsThatShareADestinationKeepTheirCheckpointsAndSlotsApart(t *testing.T) {
	p := capturedShop(t, `    defaults: {namespace: "${SCHEMA}"}`)
	in := func(env string, args ...string) []string {
		return with(args, "--env-file", p.write(env+".env", "SCHEMA="+env))
	}
	p.ok(in("prod", "run")...)
	p.ok(in("dev", "run")...)
	for i, env := range []string{"dev", "dev", "prod", "dev"} {
		p.src.Must(fmt.Sprintf("INSERT INTO a VALUES (%d, 0)", 10+i))
		assert.Empty(t, p.ok(in(env, "run")...).stderr)
		p.verifies(isEqual, in(env, "shop")...)
	}
	require.NoError(t, os.RemoveAll(p.path(".lighter")))
	p.ok(in("dev", "release", "shop")...)
	assert.EqualValues(t, 1, p.ok(in("prod", "run", "--json")...).summaries()[0].Read)
	assert.Len(t, p.src.Rows("SELECT 1"+ownSlots), 1)
}

func TestStreamsAreChosenAcrossConnections(t *testing.T) {
	w := sqliteShop(t, "")
	w.write("lighter.yaml", strings.Replace(shopFile, "crm: {source: crm, dest: copy}", "crm: {source: shop, dest: copy, streams: [users], hooks: [{run: exit 1}]}", 1)+"    streams: [orders]\n")
	w.ok("run", "--stream", "orders")
	assert.Equal(t, []string{"orders"}, w.sqlite("copy.db", "SELECT name FROM sqlite_master WHERE name IN ('orders', 'users')"))
	w.run("run", "--stream", "ordres").exits(2, `no stream matches "ordres"`)
}

func TestASchemaChangeStopsOnlyItsStreamUntilItIsAccepted(t *testing.T) {
	p := capturedShop(t, "    on_schema_change: stop\n")
	p.ok("run")
	const columns = "SELECT column_name || ' ' || data_type FROM information_schema.columns WHERE table_name = 'b' ORDER BY 1"
	for i, change := range [][2]string{
		{"ADD note text", `column "note" is new at the source`},
		{"ALTER n TYPE bigint", `column "n" was integer(32 bits), and is now integer(64 bits)`},
		{"DROP note", `column "note" is gone from the source`},
	} {
		before := p.dst.Rows(columns)
		p.src.Must(fmt.Sprintf("ALTER TABLE b %s; INSERT INTO a VALUES (%d, 0); INSERT INTO b VALUES (%[2]d, 0)", change[0], 10+i))
		for range 2 {
			p.run("run").exits(1, change[1], "`runner run shop --accept-schema-change=b`")
		}
		assert.Equal(t, before, p.dst.Rows(columns))
		assert.Equal(t, []string{"1|0"}, p.dst.Rows(fmt.Sprintf("SELECT (SELECT count(*) FROM a WHERE id = %d), count(*) FROM b WHERE id = %[1]d", 10+i)))
		p.ok("run", "shop", "--accept-schema-change=b")
		assert.Empty(t, p.ok("run").stderr)
	}
	p.verifies(isEqual, "shop")
}

func TestASchemaChangeThatOnlyARecordShowsStopsItsStream(t *testing.T) {
	t.Parallel()
	const schema = `{"properties":{"id":{"type":"integer"}}}`
	w := newWorkspace(t)
	sends := func(records string) {
		w.write("lighter.yaml", `endpoints:
  api: %s
  copy: {use: builtin:destination-sqlite, config: {path: copy.db}}
connections:
  shop: {source: api, dest: copy, on_schema_change: stop}`, w.sendingThings(schema, records))
	}
	sends(`{"id":1,"n":1}`)
	w.ok("run")
	w.ok("run")
	for record, change := range map[string]string{`{"id":3,"late":true}`: `"late" is new at the source`, `{"id":3,"n":1.5}`: `"n" was integer`} {
		sends(`{"id":2}` + "\n" + record)
		w.run("run").exits(1, change, "--accept-schema-change=things")
		assert.Equal(t, []string{"1|0"}, w.sqlite("copy.db", "SELECT id, (SELECT count(*) FROM pragma_table_info('things') WHERE name = 'late') FROM things"))
	}
	w.serve().sync("shop", `{"accept_schema_change": ["things"]}`).is(http.StatusOK, succeeded)
	assert.Equal(t, []string{"2", "3"}, w.sqlite("copy.db", "SELECT id FROM things ORDER BY 1"))
}

func TestAWildcardThatMatchesNothingYetIsAWarning(t *testing.T) {
	w := sqliteShop(t, `    streams: ["events_*"]`)
	w.run("run", "shop").exits(0, `warning: no stream matches "events_*" yet`)
	w.sqlite("shop.db", "CREATE TABLE events_1 (id INTEGER PRIMARY KEY); INSERT INTO events_1 VALUES (1)")
	assert.Contains(t, w.ok("run", "shop").stdout, "1 record read")

	w.write("lighter.yaml", shopFile+`    streams: [orders, user]`)
	w.run("run", "shop").exits(2, `no stream matches "user"`)
	w.write("lighter.yaml", shopFile+`    streams: {"*": {}, "usres*": {select: ["-email"]}}`)
	w.run("run", "shop").exits(2, "would let out a column")
	w.write("lighter.yaml", shopFile+`    streams: {"*": {}, "cards*": {select: ["-number"]}, "tmp*": false}`)
	w.run("run", "shop").exits(0, `no stream matches "cards*" yet`)
}

func TestEachThingIsSaidOnce(t *testing.T) {
	p := capturedShop(t, "")
	first := p.ok("run")
	assert.Equal(t, 2, strings.Count(first.stderr, "auto chose upsert"))
	assert.NotContains(t, first.output(), "keyless")
	assert.Empty(t, p.ok("run").stderr)

	p.src.Must("ALTER TABLE a ADD note text; ALTER TABLE b DROP n")
	changed := p.ok("run").output()
	assert.Equal(t, 1, strings.Count(changed, `"note"`), changed)
	assert.Equal(t, 1, strings.Count(changed, `"n"`), changed)
	assert.Empty(t, p.ok("run").stderr)

	p.write("lighter.yaml", strings.Replace(p.read("lighter.yaml"), "[a, b]", "[a, b, keyless]", 1))
	p.run("run").exits(0, "table public.keyless is not captured")
	assert.Empty(t, p.ok("run").stderr)

	p.write("lighter.yaml", strings.Replace(p.read("lighter.yaml"), "keyless]", `"key*"]`, 1))
	p.src.Must("DROP TABLE keyless")
	assert.Equal(t, 1, strings.Count(p.ok("run").output(), "keyless"))
}

func TestANewTypeIsReportedOnceForFilesToo(t *testing.T) {
	w := sqliteShop(t, "")
	w.connect(endpoint("sqlite", "path", "shop.db"), destEndpoint("file", "path", "out"), "[orders]")
	w.ok("run")
	w.sqlite("shop.db", "ALTER TABLE orders DROP n; ALTER TABLE orders ADD n TEXT")
	assert.Equal(t, []string{`stream orders: column "n" was integer(64 bits), and is now string`}, w.ok("run", "--json").summaries()[0].SchemaChanges)
	assert.Empty(t, w.ok("run").stderr)
}

func TestAHookGetsTheResultAsDataAndNoSecretOfAnotherConnection(t *testing.T) {
	w := sqliteShop(t, `    hooks:
      - run: cat > result.json; echo "${LIGHTER_CONNECTION} $LIGHTER_RECORDS_COMMITTED ${TARGET} [$(printenv CRM_URL LIGHTER_SECRET_KEY || true)]"; cat .env
      - {run: [touch, "${TARGET}"], dir: marks}
`, "LIGHTER_SECRET_KEY=a-key-of-sixteen-or-more")
	require.NoError(t, os.Mkdir(w.path("marks"), 0o755))
	w.write(".env", "CRM_URL=postgres://me:hunter22@crm.invalid/crm\nDBT_PASSWORD=swordfish\nTARGET='$(touch x); y'\n")
	w.ok("run", "shop", "--env-file", ".env", "--dry-run")
	assert.NoFileExists(t, w.path("result.json"))

	run := w.run("run", "shop", "--env-file", ".env", "--json").exits(0, "hook: shop 2 $(touch x); y []", "postgres://me:***@", "DBT_PASSWORD=***")
	assert.Len(t, run.summaries(), 1)
	assert.EqualValues(t, 2, outcome{t: t, stdout: w.read("result.json")}.summary().Committed)
	assert.FileExists(t, w.path("marks/$(touch x); y"))
	assert.NoFileExists(t, w.path("x"))
	assert.NotContains(t, w.ok("jobs", "logs", "1", "--env-file", ".env").stdout, "hunter22")
}

func TestAHookThatFailsFailsTheRunAndKeepsTheLoad(t *testing.T) {
	w := sqliteShop(t, "    hooks: [{run: test -e fixed}, {run: touch ran}]\n")
	failed := w.run("run", "shop", "--json").exits(1, "the load succeeded, but the hook `test -e fixed` failed: exit status 1")
	assert.Contains(t, failed.stdout, `"failed_hook": "test -e fixed"`)
	assert.NoFileExists(t, w.path("ran"))
	w.write("fixed", "")
	assert.Zero(t, w.ok("run", "shop", "--json").summaries()[0].Read)
	assert.FileExists(t, w.path("ran"))

	w.write("lighter.yaml", shopFile+`    hooks: [{run: "trap '' TERM; sleep 600", timeout: 100ms}]`)
	w.run("run", "shop", "--grace", "100ms").exits(1, "longer than its timeout of 100ms")
	w.write("lighter.yaml", shopFile+`    hooks: [{run: [no-such-program]}]`)
	w.run("run", "shop").exits(1, "cannot be started", "PATH")
}

func TestOnlyAFileCanNameAHook(t *testing.T) {
	w := sqliteShop(t, "    hooks: [{run: echo ran >> log}]\n")
	s := w.serve()
	s.sync("shop", "").is(http.StatusOK, succeeded)
	assert.Equal(t, "ran\n", w.read("log"))

	const hooks = `"hooks": [{"run": "touch made"}]`
	s.add("in", "source-faker", "{}").is(http.StatusCreated)
	s.add("out", "destination-sqlite", `{"path": "out.db"}`).is(http.StatusCreated)
	s.api("POST /connections", `{"name": "mine", "source": "in", "dest": "out", `+hooks+`}`).is(http.StatusBadRequest, "hooks")
	assert.GreaterOrEqual(t, s.api("PUT /connections/shop", `{"source": "in", "dest": "out", `+hooks+`}`).status, http.StatusBadRequest)
	s.sync("shop", "{"+hooks+"}").is(http.StatusBadRequest, "hooks")
	s.stop()

	require.NoError(t, os.Remove(w.path("lighter.yaml")))
	w.ok("refresh", "shop")
	assert.Equal(t, "ran\n", w.read("log"), "the store keeps no hook")
}

func TestTheDbtExampleCallsDbtAfterItsLoad(t *testing.T) {
	t.Parallel()
	app, warehouse, w := testenv.Postgres(t), testenv.Postgres(t), newWorkspace(t)
	app.Must("CREATE TABLE orders (id int PRIMARY KEY, amount numeric, updated_at timestamptz); INSERT INTO orders VALUES (1, 2.5, '2024-01-01')")
	require.NoError(t, os.CopyFS(w.dir, os.DirFS(testenv.Root()+"/examples/dbt")))
	w.write("bin/dbt", "#!/bin/sh\ntest -e dbt_project.yml && echo \"$@ $WAREHOUSE_DB\"")
	w.env = append(w.env, "PATH="+w.path("bin")+":"+os.Getenv("PATH"))
	at, err := url.Parse(warehouse.URL)
	require.NoError(t, err)
	password, _ := at.User.Password()
	w.write("dev.env", "APP_URL=%s\nWAREHOUSE_HOST=%s\nWAREHOUSE_PORT=%s\nWAREHOUSE_USER=%s\nWAREHOUSE_PASSWORD=%s\nWAREHOUSE_DB=%s\n",
		app.URL, at.Hostname(), at.Port(), at.User.Username(), password, at.Path[1:])
	w.run("run", "--env-file", "dev.env").exits(0, "hook: build --profiles-dir . "+at.Path[1:])
	model := strings.Replace(w.read("transform/models/daily_revenue.sql"), "{{ source('app', 'orders') }}", "raw.orders", 1)
	assert.Len(t, warehouse.Rows(model), 1)
}

func TestTheOrchestratorExamplesAreValidPython(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	for _, name := range []string{"examples/airflow/lighter_dag.py", "examples/dagster/definitions.py"} {
		w.program(testenv.Program(t, "python3"), "-m", "py_compile", w.write("example.py", projectFile(t, name)))
	}
}
