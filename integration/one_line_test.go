package integration

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// smallShop has 1,000 orders, whose amounts rise with their ids, and two users.
func smallShop(t *testing.T) *testenv.PostgresDB {
	db := testenv.Postgres(t)
	db.Must(`create table orders (id int primary key, amount numeric(10,2), note text);
		insert into orders select n, n * 1.5, 'note, ' || n from generate_series(1, 1000) n;
		create table users (id int primary key, email text);
		insert into users values (1, 'ann@example.com'), (2, 'bo@example.com')`)
	return db
}

// piped runs a command with a text as its standard input.
func (w *workspace) piped(input string, args ...string) outcome {
	w.t.Helper()
	w.input = strings.NewReader(input)
	defer func() { w.input = nil }()
	return w.run(args...)
}

// names lists a folder.
func (w *workspace) names(folder string) (names []string) {
	w.t.Helper()
	entries, err := os.ReadDir(w.path(folder))
	require.NoError(w.t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestOneLineCopiesBetweenTwoURLs(t *testing.T) {
	t.Parallel()
	shop, warehouse, w := smallShop(t), testenv.Postgres(t), newWorkspace(t)

	w.ok("sync", shop.URL, warehouse.URL, "--stream", "orders")
	require.Equal(t, []string{"1000"}, warehouse.Rows("select count(*) from orders"))
	w.ok("verify", shop.URL, warehouse.URL, "--stream", "orders")

	w.ok("sync", shop.URL, warehouse.URL, "--stream", "orders", "--where", "id <= 2", "--select", "id,amount", "--as", "report.small")
	require.Equal(t, []string{"1|1.50", "2|3.00"}, warehouse.Rows("select concat_ws('|', id, amount) from report.small order by id"))
	require.Empty(t, warehouse.Rows("select 1 from information_schema.columns where table_name = 'small' and column_name = 'note'"))

	w.run("sync", shop.URL, warehouse.URL, "--sql", "select 1 as one").exits(2, "add --as NAME")
	w.ok("sync", shop.URL, warehouse.URL, "--sql", "select max(amount) from orders", "--as", "orders", "--dest-set", "schema=best")
	require.Equal(t, []string{"1500.00"}, warehouse.Rows("select max::text from best.orders"))
	require.Equal(t, []string{"1000"}, warehouse.Rows("select count(*) from orders"))

	for _, flag := range []string{"--where", "--sql", "--as", "--select", "--hash"} {
		w.run("sync", shop.URL, warehouse.URL, flag, "").exits(2, "empty")
	}
	w.run("sync", shop.URL, warehouse.URL, "--dest-set", "shema=x").exits(2, "--dest-set", `did you mean "schema"`)
}

func TestFilesOneAfterAnotherAddToOneTable(t *testing.T) {
	t.Parallel()
	warehouse, w := testenv.Postgres(t), newWorkspace(t)
	w.write("jan.csv", "id,zip\n1,00042\n2,10115\n")
	w.write("feb.csv", "ID,Zip,total\n2,80331,9.50\n3,20095,1.25") // its last line has no end
	rows := func(table string) []string {
		return warehouse.Rows("select concat_ws('|', id, zip, total) from " + table + " order by 1")
	}

	for _, file := range []string{"jan.csv", "feb.csv"} {
		w.ok("sync", file, warehouse.URL, "--as", "sales", "--mode", "full-append")
		w.ok("sync", file, warehouse.URL, "--as", "latest", "--mode", "upsert", "--key", "id")
		w.ok("sync", file, warehouse.URL, "--as", "once", "--mode", "append")
	}
	w.ok("sync", "feb.csv", warehouse.URL, "--as", "once", "--mode", "append")
	w.piped("id,zip\n4,50667\n", "sync", "-", warehouse.URL, "--format", "csv", "--as", "sales", "--mode", "full-append").exits(0)
	all := []string{"1|00042", "2|10115", "2|80331|9.50", "3|20095|1.25"}
	require.Equal(t, all, rows("once"))
	require.Equal(t, append(all, "4|50667"), rows("sales"))
	require.Equal(t, []string{"1|00042", "2|80331|9.50", "3|20095|1.25"}, rows("latest"))

	// With the mode forgotten, one month would take the place of all.
	w.run("sync", "feb.csv", warehouse.URL, "--as", "sales").exits(2, "It would be replaced", "--adopt")
	require.Len(t, rows("sales"), 5)
}

func TestStandardInputIsASource(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	load := []string{"sync", "-", "sqlite:local.db", "--format", "csv", "--as", "people"}
	people := func() string { return w.ok("sync", "local.db", "-", "--stream", "people", "--select", "name").stdout }

	w.piped("id;name\r\n1;Ann\r\n", load...).exits(0)
	w.piped("id,name\n2,Bo", load...).exits(0)
	require.JSONEq(t, `{"name": "Bo"}`, people())

	w.piped("", load...).exits(2, "standard input is empty")
	w.piped("id,name\n1,a\n2,b,c\n", load...).exits(1, "standard input: line 3")
	require.JSONEq(t, `{"name": "Bo"}`, people(), "bad input leaves the table")

	const lines = `{"id": 2, "name": "Bo"}` + "\n"
	require.Contains(t, w.piped(lines, "discover", "-", "--columns").exits(0).stdout, "name")
	require.Contains(t, w.piped(lines, "profile", "-").exits(0).stdout, "Bo")
	w.piped(lines, "check", "-").exits(0)
	w.piped(lines, "verify", "-", "local.db").exits(0)
	require.Equal(t, "id,name\n2,Bo\n", w.piped(lines, "sync", "-", "-", "--dest-set", "format=csv").exits(0).stdout)

	w.piped(lines, "init", "-").exits(0)
	w.piped(lines, "run").exits(0)
}

const endpointsFile = `endpoints:
  shop: {use: builtin:source-postgres, config: {url: "${SHOP_URL}"}}
  warehouse: {use: builtin:destination-sqlite, config: {path: warehouse.db}}
  unset: {use: builtin:destination-postgres, config: {url: "${NOT_SET}"}}
connections:
  nightly: {source: shop, dest: unset}
`

func TestEndpointsAreNamedOnTheCommandLine(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "SHOP_URL="+smallShop(t).URL)
	w.write("lighter.yaml", "%s", endpointsFile)

	hashed := w.ok("sync", "shop", "-", "--stream", "users", "--hash", "email")
	require.Contains(t, hashed.stderr, "succeeded", "the summary leaves standard output to the rows")
	require.NotContains(t, hashed.stdout, "@")
	for line := range strings.Lines(hashed.stdout) {
		var user struct{ Email string }
		require.NoError(t, json.Unmarshal([]byte(line), &user))
		require.Len(t, user.Email, 64)
	}
	require.Equal(t, hashed.stdout, w.ok("sync", "shop", "-", "--stream", "users", "--hash", "email").stdout, "the key lasts")

	w.ok("sync", "shop", "warehouse", "--stream", "users")
	w.ok("verify", "shop", "warehouse", "--stream", "users")
	for _, command := range []string{"check", "discover", "profile"} {
		w.ok(command, "shop")
		w.ok(command, "warehouse")
	}
	require.Contains(t, w.ok("init", "shop", "-f", "-").stdout, `url: "${SHOP_URL}"`)

	w.run("sync", "warehouse", "shop").exits(2, "is a source, but is used as a destination")
	w.run("sync", "shop", "unset").exits(2, "NOT_SET")
	w.run("sync", "shpo", "out.db").exits(2, `did you mean "shop"`)
	w.run("sync", "warehose.db", "out.db").exits(2, `did you mean "warehouse.db"`)
}

func TestStandardOutputFollowsACursor(t *testing.T) {
	t.Parallel()
	shop, w := smallShop(t), newWorkspace(t)
	args := []string{"sync", shop.URL, "-", "--stream", "users", "--cursor", "id", "--format", "csv"}
	require.Equal(t, "id,email\n1,ann@example.com\n2,bo@example.com\n", w.ok(args...).stdout)
	shop.Must("insert into users values (3, 'cy@example.com')")
	require.Equal(t, "id,email\n3,cy@example.com\n", w.ok(args...).stdout)
	require.Empty(t, w.run("sync", shop.URL, "-").exits(2, "takes one stream", "--stream NAME").stdout)
}

func TestAClosedPipeEndsTheRunQuietly(t *testing.T) {
	t.Parallel()
	shop, w := testenv.Postgres(t), newWorkspace(t)
	for _, format := range []string{"jsonl", "csv"} {
		cmd := exec.Command(testenv.Binary(t, "./runner"), "sync", shop.URL, "-", "--format", format, "--sql", "select generate_series(1, 300000) as n")
		var stderr strings.Builder
		cmd.Dir, cmd.Env, cmd.Stderr = w.dir, w.env, &stderr
		rows, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		first, err := bufio.NewReader(rows).ReadString('\n')
		require.NoError(t, err)
		require.Contains(t, first, "n")
		require.NoError(t, rows.Close())
		require.Error(t, cmd.Wait())
		require.Equal(t, 141, cmd.ProcessState.ExitCode())
		require.Empty(t, stderr.String())
	}
}

func TestAPasswordInAURLIsNeverShown(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	const password = "hunter2secret"
	url := "postgres://ann:" + password + "@127.0.0.1:1/shop"
	for _, args := range [][]string{
		{url}, {"sync", url}, {"sync", url, "out.csv", "--retries", "0"}, {"sync", "faker", "-", "--mode", url},
		{"check", url}, {"run", url}, {"verify", url}, {"verify", url, url}, {"state", "show", url},
		{"sync", "faker", "out.db", "--dest-set", url}, {"sync", "oracle" + url[8:], "out.db"}, {"sync", url[11:], "out.db"},
	} {
		o := w.run(args...)
		require.NotZero(t, o.code, args)
		require.NotContains(t, o.stdout+o.stderr, password, args)
	}
}

func TestAReloadOfTheLastFileKeepsTheEarlierOnes(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("jan.csv", "id\n1\n")
	w.write("feb.csv", "id\n2\n")
	for _, file := range []string{"jan.csv", "feb.csv"} {
		w.ok("sync", file, "all.db", "--as", "sales", "--mode", "upsert", "--key", "id", "--name", "months")
	}
	ids := func() string {
		return w.ok("sync", "all.db", "-", "--sql", "select id from sales order by id", "--format", "csv").stdout
	}

	const earlier = "erase the rows of the files that were loaded before"
	w.run("refresh", "months").exits(2, earlier, "--keep-history")
	w.run("verify", "months").exits(1, "only the last file was compared")
	w.run("verify", "months", "--repair").exits(2, earlier)
	w.ok("refresh", "months", "--keep-history")
	require.Equal(t, "id\n1\n2\n", ids())
	w.ok("refresh", "months", "--discard-history")
	require.Equal(t, "id\n2\n", ids())
}

func TestWhatAFailedCommandSendsReplacesNoTable(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	load := []string{"sync", "-", "local.db", "--as", "people"}
	csv := with(load, "--format", "csv")
	w.piped("id\n1\n", csv...).exits(0)

	const emptyGzip = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x03\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	w.piped("\n", load...).exits(1, "standard input is empty")
	w.piped(emptyGzip, load...).exits(1, "standard input is empty")
	w.piped("<!DOCTYPE html>\n<html>502</html>\n", csv...).exits(1, "is a web page")
	w.piped(`{"error": "unauthorized"}`, csv...).exits(1, "is JSON")
	w.piped("PK\x03\x04rest", load...).exits(1, "add --format xlsx")
	w.piped("id\n2\n", load...).exits(1, "is not JSON", "--format")
	w.piped("id\n2\n", with(csv, "--cursor", "id")...).exits(2, "--mode append")
	require.JSONEq(t, `{"id": 1}`, w.ok("sync", "local.db", "-", "--select", "id").stdout)

	w.piped("[]", load...).exits(0)
}

func TestNamedPipesAndDevicesAreEnds(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	require.NoError(t, syscall.Mkfifo(w.path("in.csv"), 0o600))
	require.NoError(t, syscall.Mkfifo(w.path("out.tsv"), 0o600))
	go func() { _ = os.WriteFile(w.path("in.csv"), []byte("id,name\n1,Ann\n"), 0) }()
	received := make(chan []byte, 1)
	go func() {
		rows, _ := os.ReadFile(w.path("out.tsv"))
		received <- rows
	}()
	require.Empty(t, w.ok("sync", "in.csv", "out.tsv").stdout)
	require.Equal(t, "id\tname\n1\tAnn\n", string(<-received))

	require.Empty(t, w.piped(`{"id": 1}`, "sync", "-", os.DevNull).exits(0, "1 committed").stdout)
}

func TestRunsIntoStandardOutputDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	shop, w := testenv.Postgres(t), newWorkspace(t)
	args := []string{"sync", shop.URL, "-", "--sql", "select generate_series(1, 100000) as n"}
	first := exec.Command(testenv.Binary(t, "./runner"), args...)
	first.Dir, first.Env = w.dir, w.env
	rows, err := first.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, first.Start())
	_, err = rows.Read(make([]byte, 1)) // it now waits for room in the pipe
	require.NoError(t, err)

	require.Equal(t, 100000, strings.Count(w.ok(args...).stdout, "\n"))
	_, err = io.Copy(io.Discard, rows)
	require.NoError(t, err)
	require.NoError(t, first.Wait())
}

func TestAMistypedEndIsNeitherPulledNorMade(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "none.sock"))
	w.write("in.csv", "id\n1\n")
	for dest, message := range map[string]string{
		"sqlite3:out.db":                 "is not a URL, a path",
		"s3:/bucket/out.csv":             "is not a URL, a path",
		"host=db password=hunter2secret": "is not a URL, a path",
		"ann:hunter2secret@tcp(db)/shop": "is not a URL, a path",
		"sqlite:":                        "path of a file",
		"sqlite::memory:":                "path of a file",
		"sqlite:out.db?mode=rwc":         "path of a file",
		"./out.xml":                      "named like a file",
	} {
		require.NotContains(t, w.run("sync", "in.csv", dest).exits(2, message).stderr, "hunter2secret")
	}
	require.Equal(t, []string{"in.csv"}, w.names("."))
}

func TestHintsNameTheFlagsOfAOneLineCopy(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("in/a.csv", "day\n03/01/2024\n")
	w.write("in/b.csv", "id\n1\n")
	w.run("sync", "in/a.csv", "out.db").exits(1, `set "date_order"`, "--source-set KEY=VALUE")
	w.run("sync", "in/", "out.db", "--source-set", "date_order=dmy", "--source-set", "stream_per_file=true", "--as", "x").exits(2, "another name with --as")
	w.run("sync", "in/a.csv", "out.db", "--source-set", "quote=[x").exits(2, "put such a text in a variable")
}

func TestAOneLineCopySaysHowToFreeItsSlot(t *testing.T) {
	t.Parallel()
	shop, w := smallShop(t), newWorkspace(t)
	o := w.ok("sync", shop.URL, "out.db", "--stream", "users", "--source-set", "replication=cdc")
	advice := regexp.MustCompile("`runner release (\\S+)`").FindStringSubmatch(o.stderr)
	require.NotNil(t, advice, o.stderr)
	w.ok("release", advice[1])
	require.Empty(t, shop.Rows("select slot_name::text from pg_replication_slots where database = current_database()"))
}

func TestAForgottenHashAddsNoPlainValues(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("jan.csv", "email\nann@example.com\n")
	w.write("feb.csv", "email\nbo@example.com\n")
	w.ok("sync", "jan.csv", "all.csv", "--mode", "full-append", "--hash", "email")
	w.write("mar.csv", "Email\ncy@example.com\n")
	w.run("sync", "feb.csv", "all.csv", "--mode", "full-append").exits(2, "both hashed and plain")
	w.run("sync", "mar.csv", "all.csv", "--mode", "full-append").exits(2, "both hashed and plain")
	w.ok("sync", "feb.csv", "all.csv", "--mode", "full-append", "--hash", "email")
	require.Equal(t, 3, strings.Count(w.read("all.csv"), "\n"), "one file needs no --as to take one file after another")
	require.NotContains(t, w.read("all.csv"), "@")
}

func TestStandardOutputIsNotAddedToTheSource(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("in.csv", "id\n1\n")
	source, err := os.OpenFile(w.path("in.csv"), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer source.Close()
	cmd := exec.Command(testenv.Binary(t, "./runner"), "sync", "in.csv", "-")
	cmd.Dir, cmd.Env, cmd.Stdout = w.dir, w.env, source
	require.EqualError(t, cmd.Run(), "exit status 2")
	require.Equal(t, "id\n1\n", w.read("in.csv"))
}
