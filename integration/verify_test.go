package integration

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A verification is what verify --json prints.
type verification struct {
	Status  string
	Streams []struct {
		Name, Status, Compared, Error    string
		SourceRows                       int64 `json:"source_rows"`
		DestRows                         int64 `json:"dest_rows"`
		Missing, Extra, Different, Newer int64
		Repaired                         *struct{ Missing, Extra, Different int64 }
	}
}

// verifies runs verify, and requires the first stream's missing, extra, different and newer rows, and an exit code to match.
func (w *workspace) verifies(want string, args ...string) (v verification) {
	w.t.Helper()
	o := w.run(with([]string{"verify", "--json"}, args...)...)
	o.decode(&v)
	require.NotEmpty(w.t, v.Streams, o.stderr)
	s := v.Streams[0]
	require.Equal(w.t, want, fmt.Sprint(s.Missing, s.Extra, s.Different, s.Newer), o.stdout)
	if s.Missing+s.Extra+s.Different == 0 {
		require.Equal(w.t, "equal", v.Status, o.stdout)
		o.exits(0)
	} else {
		require.Equal(w.t, "different", v.Status, o.stdout)
		o.exits(1)
	}
	return v
}

const isEqual = "0 0 0 0"

// awkwardValues has values that some destination spells in its own way, or must flag.
const awkwardValues = `CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE things (id int PRIMARY KEY, at timestamptz, big numeric, price numeric(8,2), single real, twice float8, yes bool, day date,
	plain timestamp, clock time, zoned timetz, span interval, words text, padded char(4), bytes bytea, ref uuid, doc jsonb, raw json,
	list int[], names text[], feeling mood, cash money, "Id" int, _lighter_meta text);
INSERT INTO things VALUES
	(1, '2024-07-01 12:00:00.123456+02', 12345678901234567890.123456789012, 1.50, 0.1, 1e300, true, '2024-02-29', '2024-07-01 12:00', '12:00:00.5',
		'12:00+02', '1 day', E'=1+1, "Zoë"\n', 'ab', '\x00ff5c', gen_random_uuid(), '{"b": [1.0, null], "a": "x"}', E'{"a":\n 1}',
		'{{1,2},{3,NULL}}', '{"a b",NULL,""}', 'glad', 12.34, 7, 'mine'),
	(2, 'infinity', 'NaN', 0, 'Infinity', 'NaN', false, '0044-03-15 BC', '-infinity', '24:00', NULL, NULL, '', '', '', NULL, 'null', '"12"',
		'[0:1]={1,2}', '{}', NULL, NULL, NULL, NULL),
	(3, '2024-01-01', 1e70, -0.01, -0, 5e-324, NULL, '9999-12-31', NULL, NULL, NULL, NULL, '00042', NULL, NULL, NULL, '"text"', '12', '{}', NULL, NULL, NULL, NULL, NULL);
INSERT INTO things (id) VALUES (4)`

func TestVerifyKnowsEveryValueInEveryDestination(t *testing.T) {
	src := testenv.Postgres(t)
	src.Must(awkwardValues)
	file := func(config string) func(*testing.T) string {
		return func(*testing.T) string { return "{use: builtin:destination-file, config: {path: out, " + config + "}}" }
	}
	mysql := func(flavor testenv.Flavor) func(*testing.T) string {
		return func(t *testing.T) string { return destEndpoint("mysql", "url", testenv.MySQL(t, flavor).URL) }
	}
	for name, dest := range map[string]func(*testing.T) string{
		"postgres": func(t *testing.T) string { return destEndpoint("postgres", "url", testenv.Postgres(t).URL) },
		"mysql":    mysql(testenv.OracleMySQL),
		"mariadb":  mysql(testenv.MariaDB),
		"sqlite":   func(*testing.T) string { return destEndpoint("sqlite", "path", "out.db") },
		"jsonl":    file("compression: gzip"),
		"csv":      file("format: csv"),
		"parquet":  file("format: parquet"),
	} {
		t.Run(name, func(t *testing.T) {
			w, to := newWorkspace(t), dest(t)
			filtered := func(where string) {
				w.write("lighter.yaml", `endpoints: {src: %s, dst: %s}
connections: {c: {source: src, dest: dst, streams: {things: {where: %q}}}}`, endpoint("postgres", "url", src.URL), to, where)
			}
			filtered("id > 0")
			w.verifies("4 0 0 0", "c")
			w.ok("run")
			v := w.verifies(isEqual, "c")
			assert.Equal(t, []int64{4, 4}, []int64{v.Streams[0].SourceRows, v.Streams[0].DestRows})
			filtered("id > 2")
			w.verifies("0 2 0 0", "c")
			w.verifies(isEqual, "c", "--repair")
		})
	}
}

func TestVerifyLooksThroughAStreamsOptionsAndMovesNoState(t *testing.T) {
	s := newShop(t)
	s.more = ", hash_key: sixteen-characters"
	s.src.Must(`ALTER TABLE orders ADD email text, ADD secret text; UPDATE orders SET email = 'ann' || id || '@example.com', secret = 'hush'`)
	s.streams(`{orders: {cursor: at, where: "id < 3", select: ["-secret"], hash: [email], rename: {id: order_id, status: stage}, as: sales}}`)
	s.ok("run")
	state := s.ok("state", "show", "shop").stdout
	s.verifies(isEqual, "shop")

	s.dst.Must(`UPDATE sales SET email = 'ann1@example.com', stage = 'lost' WHERE order_id = 1`)
	o := s.run("verify", "shop").exits(1, "--repair")
	assert.Contains(t, o.stdout, "different order_id=1 in email, stage")
	assert.NotContains(t, o.stdout+o.stderr, "example.com")
	s.verifies(isEqual, "shop", "--repair")
	assert.Equal(t, []string{"0"}, s.dst.Rows(`SELECT count(*) FROM sales WHERE email LIKE '%@%'`))
	assert.Equal(t, state, s.ok("state", "show", "shop").stdout)
}

func TestRepairMendsJustTheWrongRows(t *testing.T) {
	for _, options := range []string{"{cursor: at}", "{mode: overwrite}"} {
		s := newShop(t)
		s.src.Must(`INSERT INTO orders SELECT n, 1, 'new', '2024-01-08' FROM generate_series(4, 10000) n`)
		s.streams("{orders: " + options + "}")
		s.ok("run")
		s.dst.Must(`DELETE FROM orders WHERE id > 5003; UPDATE orders SET customer = -7 WHERE id = 1; INSERT INTO orders (id) VALUES (0)`)
		const untouched = `SELECT md5(string_agg(xmin::text || ctid, '' ORDER BY id)) FROM orders WHERE id BETWEEN 2 AND 5003`
		before := s.dst.Rows(untouched)
		s.verifies("4997 1 1 0", "shop")

		v := s.verifies(isEqual, "shop", "--repair")
		assert.Equal(t, "&{4997 1 1}", fmt.Sprint(v.Streams[0].Repaired))
		assert.Equal(t, s.src.Checksum("orders", "id, customer, status, at"), s.dst.Checksum("orders", "id, customer, status, at"))
		assert.Equal(t, before, s.dst.Rows(untouched))
		s.ok("run")
		s.verifies(isEqual, "shop")
	}
}

func TestRepairIsRefusedWhereARunWouldBe(t *testing.T) {
	s := newShop(t)
	s.streams(`{orders: {cursor: at}}`)
	s.ok("run")
	s.streams(`{orders: {cursor: at, key: [customer]}}`)
	s.run("verify", "shop", "--repair").exits(2, "its key was")

	s.streams(`{orders: {cursor: at}}`)
	s.dst.Must(`DROP TABLE orders; CREATE TABLE orders (id int, customer int, status text, at date); INSERT INTO orders VALUES (9)`)
	s.verifies("3 1 0 0", "shop")
	s.run("verify", "shop", "--repair").exits(2, "did not write it")
	assert.Equal(t, []string{"9"}, s.dst.Rows(`SELECT id FROM orders`))
}

func TestVerifyOfAnAppendedStreamKeepsItsHistory(t *testing.T) {
	s := newShop(t)
	versions := s.withThreeVersions()
	assert.Contains(t, s.verifies(isEqual, "shop").Streams[0].Compared, "Earlier versions are not compared")

	s.dst.Must(`DELETE FROM orders WHERE id = 2; UPDATE orders SET status = 'lost' WHERE id = 3`)
	s.verifies("1 0 1 0", "shop")
	s.verifies(isEqual, "shop", "--repair")
	s.ok("run")
	assert.Equal(t, versions, s.versions())

	s.dst.Must(`INSERT INTO orders SELECT o.* FROM orders o, generate_series(1, 2) WHERE id = 2`) // which XOR would not show
	s.verifies("0 2 0 0", "shop")
	s.run("verify", "shop", "--repair").exits(1, "--discard-history")
}

func TestRepairWaitsForARunAfterARetype(t *testing.T) {
	t.Parallel()
	w, src, dst := newWorkspace(t), testenv.Postgres(t), testenv.Postgres(t)
	src.Must("CREATE TABLE t (id int, price numeric(6,2)); INSERT INTO t VALUES (1, 1.5)")
	w.ok("sync", src.URL, dst.URL, "--name", "c", "--cursor", "id")
	src.Must("ALTER TABLE t ALTER price TYPE text USING price::float8::text")
	w.run("verify", "c", "--repair").exits(2, "sync it first")
	assert.Equal(t, []string{"1.50"}, dst.Rows("SELECT price::text FROM t"))
}

func TestRepairAppendsTheRowsOfALostFile(t *testing.T) {
	w := newWorkspace(t)
	w.write("lighter.yaml", `endpoints:
  src: {use: builtin:source-file, config: {path: in}}
  dst: {use: builtin:destination-file, config: {path: out}}
connections: {c: {source: src, dest: dst}}`)
	w.write("in/a.csv", "n\n1\n1\n")
	w.ok("run")
	w.write("in/b.csv", "n\n2\n2\n1\n")
	w.verifies("0 0 0 3", "c")
	w.ok("run")
	require.NoError(t, os.Remove(w.path("out/in.part00002.jsonl")))
	assert.Contains(t, w.verifies("3 0 0 0", "c").Streams[0].Compared, "no key")
	w.verifies(isEqual, "c", "--repair")
	w.ok("run")
	assert.EqualValues(t, 5, w.verifies(isEqual, "c").Streams[0].DestRows)
}

func TestVerifyRaisesNoFalseAlarmWhileTheTableIsWritten(t *testing.T) {
	for name, config := range map[string]string{"cursor": "", "cdc": ", replication: cdc"} {
		t.Run(name, func(t *testing.T) {
			server := captureServer(t)
			s := &shop{workspace: newWorkspace(t), src: server.Database(t), dst: testenv.Postgres(t), sourceConfig: config}
			s.src.Must(`CREATE TABLE orders (id int PRIMARY KEY, n int, at timestamptz);
				INSERT INTO orders SELECT n, 0, now() FROM generate_series(1, 500) n`)
			s.streams(map[string]string{"cursor": "{orders: {cursor: at, detect_deletes: true}}", "cdc": "[orders]"}[name])
			s.ok("run")
			s.dst.Must(`DELETE FROM orders WHERE id = 500`)
			writer, stop := server.Connect(t, s.src.Name), make(chan struct{})
			var writing sync.WaitGroup
			defer writing.Wait()
			defer close(stop)
			writing.Go(func() {
				for i := 0; ; i++ {
					writer.Must(fmt.Sprintf(`UPDATE orders SET n = n + 1, at = now() WHERE id = %d; INSERT INTO orders VALUES (%d, 0, now());
						DELETE FROM orders WHERE id IN (%d, %d); SELECT pg_sleep(0.002)`, i%100, 1000+i, 100+i%300, 900+i))
					select {
					case <-stop:
						return
					default:
					}
				}
			})
			var v verification
			s.run("verify", "shop", "--json").exits(1).decode(&v)
			assert.Equal(t, []int64{1, 0, 0}, []int64{v.Streams[0].Missing, v.Streams[0].Extra, v.Streams[0].Different})
			assert.Positive(t, v.Streams[0].Newer)
			s.ok("verify", "shop", "--repair")
			s.ok("run")
			s.ok("verify", "shop")
		})
	}
}

func TestVerifySaysWhenAPairCannotBeVerified(t *testing.T) {
	w := newWorkspace(t)
	w.write("lighter.yaml", `endpoints:
  src: {use: builtin:source-faker}
  dst: {use: builtin:destination-webhook, config: {url: "http://127.0.0.1:9/"}}
connections: {c: {source: src, dest: dst}}`)
	var v verification
	w.run("verify", "c", "--json").exits(2, "cannot be verified").decode(&v)
	assert.Equal(t, "failed", v.Status)
	w.run("verify", "shop", "warehouse").exits(2, `no endpoint, connector, image or file is named "shop"`)
}

func TestVerifyComparesDatabasesThatLighterDidNotLoad(t *testing.T) {
	w, pg, my := newWorkspace(t), testenv.Postgres(t), testenv.MySQL(t, testenv.MariaDB)
	pg.Must(`CREATE TABLE people (name text PRIMARY KEY, ok bool, paid numeric, doc jsonb, at timestamptz);
		INSERT INTO people VALUES ('a', true, 1.5, '{"x": 1}', '2024-07-01 12:00+02'), ('B', false, 2, NULL, NULL), ('é', NULL, 3, NULL, NULL)`)
	my.Must("CREATE TABLE People (NAME varchar(9), ok tinyint(1), paid decimal(9,3), doc text, at datetime, more int)")
	my.Must(`INSERT INTO People VALUES ('a', 1, 1.5, '{"x":1.0}', '2024-07-01 10:00', 1), ('B', 0, 2, NULL, NULL, 1), ('é', NULL, 3, NULL, NULL, 1)`)
	w.verifies(isEqual, pg.URL, my.URL)
	my.Must("UPDATE People SET NAME = 'b' WHERE NAME = 'B'")
	w.verifies("1 1 0 0", pg.URL, my.URL)
	w.verifies("0 0 1 0", pg.URL, my.URL, "--key", "paid")

	other := testenv.Postgres(t)
	other.Must(`CREATE TABLE people (at timestamptz, doc jsonb, paid numeric, ok bool, name varchar COLLATE "C");
		INSERT INTO people VALUES ('2024-07-01 10:00Z', '{"x": 1}', 1.50, true, 'a'), (NULL, NULL, -2, false, 'B'), (NULL, NULL, 3, NULL, 'é')`)
	w.verifies("0 0 1 0", pg.URL, other.URL)
	assert.NoDirExists(t, w.path(".lighter"))
}

func TestTheServersDigestsSeeEachSmallDifference(t *testing.T) {
	t.Parallel()
	w, original, copied := newWorkspace(t), testenv.Postgres(t), testenv.Postgres(t)
	for _, db := range []*testenv.PostgresDB{original, copied} {
		db.Must(`CREATE TABLE t (id int PRIMARY KEY, a text, b text, c text, n numeric, m numeric, big bigint, doc jsonb);
			INSERT INTO t SELECT id, 'ab', 'c', NULL, 1, 2, 1, '{"x": 1}' FROM generate_series(1, 20) id`)
	}
	edits := []string{
		"c = ''", "a = 'a', b = 'bc'", "a = b, b = a", "b = NULL, c = b", "a = 'AB'", "a = 'ab '",
		"n = -1", "n = m, m = n", "n = NULL", "big = 4294967296", `doc = '{"x": -1}'`,
	}
	for i, edit := range edits {
		copied.Must(fmt.Sprintf("UPDATE t SET %s WHERE id = %d", edit, i+1))
	}
	w.verifies(fmt.Sprintf("0 0 %d 0", len(edits)), original.URL, copied.URL)
}

func destEndpoint(connector, key, value string) string {
	return fmt.Sprintf(`{use: "builtin:destination-%s", config: {%s: %q}}`, connector, key, value)
}
