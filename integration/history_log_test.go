package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/internal/testenv"
)

// These histories get what a change log gives only in part, or in another form than the table has by the next run.

const (
	largeBodies  = `ALTER TABLE orders ADD body text; ALTER TABLE orders ALTER body SET STORAGE EXTERNAL;`
	bodyVersions = `SELECT id, status, coalesce(left(body, 1), _lighter_meta->'changes'->0->>'reason') FROM orders ORDER BY id, _lighter_valid_from`
)

func shopWithLog(t *testing.T, statements, streams string) *shop {
	t.Parallel()
	s := newShop(t)
	s.sourceConfig = ", replication: cdc"
	s.src.Must(statements)
	s.streams(streams)
	t.Cleanup(func() { s.run("release", "shop") })
	return s
}

func TestQ8ALargeValueGoesWithItsRowToAnotherKey(t *testing.T) {
	s := shopWithLog(t, largeBodies+`UPDATE orders SET body = repeat(id::text, 9000)`, `{orders: {mode: history}}`)
	s.ok("run")
	s.src.Must(`UPDATE orders SET id = id + 3; UPDATE orders SET id = 7 WHERE id = 4`)
	s.verifies("0 0 0 6", "shop") // newer than the last run, and not wrong
	s.src.Must(`UPDATE orders SET body = repeat('b', 9000) WHERE id = 7; DELETE FROM orders WHERE id = 5`)
	s.ok("run")
	assert.Equal(t, []string{"1|new|1", "2|new|2", "3|new|3", "6|new|3", "7|new|1", "7|new|b"}, s.dst.Rows(`SELECT id, status, left(body, 1) FROM orders
		WHERE id <> 4 AND id <> 5 ORDER BY id, _lighter_valid_from`))
	assert.Equal(t, []string{"2"}, s.dst.Rows(`SELECT left(body, 1) FROM orders WHERE id = 5`))
	s.verifies(isEqual, "shop")
}

func TestQ8ALargeValueIsCarriedOnAcrossARename(t *testing.T) {
	s := shopWithLog(t, largeBodies+`UPDATE orders SET body = repeat('a', 9000)`, `{orders: {mode: history}}`)
	s.ok("run")
	s.src.Must(`UPDATE orders SET status = 'paid' WHERE id = 1`)
	s.src.Must(`ALTER TABLE orders RENAME body TO content`)
	s.src.Must(`UPDATE orders SET id = 4 WHERE id = 1`)
	s.src.Must(`UPDATE orders SET content = repeat('b', 9000) WHERE id = 4`)
	s.src.Must(`UPDATE orders SET status = 'sent' WHERE id = 4`)
	s.ok("run")
	assert.Equal(t, []string{"1|new|a", "1|paid|a", "4|paid|a", "4|paid|b", "4|sent|b"},
		s.dst.Rows(`SELECT id, status, left(coalesce(content, body), 1) FROM orders WHERE id IN (1, 4) ORDER BY id, _lighter_valid_from`))
	s.verifies(isEqual, "shop")
}

func TestQ8AFilteredHistoryHasTheLargeValuesOfEachTime(t *testing.T) {
	s := shopWithLog(t, largeBodies+`UPDATE orders SET body = repeat('a', 9000)`, `{orders: {mode: history, where: "status <> 'draft'"}}`)
	s.run("run").exits(1, "ALTER TABLE orders REPLICA IDENTITY FULL;")
	s.src.Must(`ALTER TABLE orders REPLICA IDENTITY FULL`)
	s.ok("run")
	s.src.Must(`UPDATE orders SET status = 'paid' WHERE id < 3; UPDATE orders SET status = 'draft' WHERE id = 3`)
	s.src.Must(`UPDATE orders SET status = 'sent' WHERE id = 3`)
	s.src.Must(`UPDATE orders SET body = repeat('b', 9000) WHERE id <> 2; DELETE FROM orders WHERE id = 2`)
	s.ok("run")
	assert.Equal(t, []string{"1|new|a", "1|paid|a", "1|paid|b", "2|new|a", "2|paid|a", "3|new|a", "3|sent|a", "3|sent|b"}, s.dst.Rows(bodyVersions))
}

func TestQ8AFilteredHistoryFlagsALargeValueThatNothingHasAnyMore(t *testing.T) {
	s := shopWithLog(t, largeBodies+`UPDATE orders SET status = 'draft' WHERE id > 1`, `{orders: {mode: history, where: "status <> 'draft'"}}`)
	s.ok("run")
	s.src.Must(`UPDATE orders SET body = repeat('a', 9000)`)
	s.src.Must(`UPDATE orders SET status = 'paid'`)
	s.src.Must(`UPDATE orders SET body = repeat('b', 9000) WHERE id = 2`)
	s.run("run").exits(1, "REPLICA IDENTITY FULL")
	s.src.Must(`ALTER TABLE orders REPLICA IDENTITY FULL`)
	s.ok("run")
	const unknown = "SOURCE_RETRIEVAL_ERROR"
	assert.Equal(t, []string{"1|new|NULL", "1|new|a", "1|paid|a", "2|paid|" + unknown, "2|paid|b", "3|paid|" + unknown, "3|paid|a"}, s.dst.Rows(bodyVersions))
	s.verifies(isEqual, "shop")
}

// A loggingServer is a source of a history that is kept in Postgres.
type loggingServer struct {
	*workspace
	must func(statement string)
	dst  *testenv.PostgresDB
}

const historyPipeline = `endpoints:
  src: {use: %s, config: {url: %q, replication: cdc}}
  dst: {use: builtin:destination-postgres, config: {url: %q, schema: public}}
connections:
  shop: {source: src, dest: dst, retries: 0, hash_key: a-key-that-is-long-enough, streams: {notes: %s}}
`

func eachBinaryLog(t *testing.T, options string, test func(t *testing.T, s loggingServer)) {
	for _, flavor := range []testenv.Flavor{testenv.MariaDB, testenv.OracleMySQL} {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			w, src, dst := newWorkspace(t), testenv.LoggingMySQL(t, flavor), testenv.Postgres(t)
			w.write("lighter.yaml", historyPipeline, "builtin:source-mysql", src.URL, dst.URL, options)
			test(t, loggingServer{w, func(statement string) { src.Must(statement) }, dst})
		})
	}
}

func eachLog(t *testing.T, options string, test func(t *testing.T, s loggingServer)) {
	eachBinaryLog(t, options, test)
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		w, src, dst := newWorkspace(t), testenv.Postgres(t), testenv.Postgres(t)
		w.write("lighter.yaml", historyPipeline, "builtin:source-postgres", src.URL, dst.URL, options)
		t.Cleanup(func() { w.run("release", "shop") })
		test(t, loggingServer{w, func(statement string) { src.Must(statement) }, dst})
	})
}

// each runs the statements, each in a transaction of its own.
func (s loggingServer) each(statements ...string) {
	for _, statement := range statements {
		s.must(statement)
	}
}

func (s loggingServer) versions(columns string) []string {
	return s.dst.Rows("SELECT id, " + columns + " FROM notes ORDER BY id, _lighter_valid_from")
}

func TestAHistoryHasTheValuesOfColumnsThatAreThenDroppedOrRenamed(t *testing.T) {
	eachLog(t, `{mode: history, names: snake_case, where: "id < 9"}`, func(t *testing.T, s loggingServer) {
		s.must("CREATE TABLE notes (id int PRIMARY KEY, gone int, a varchar(9), b varchar(9)); INSERT INTO notes VALUES (1, 1, 'a1', 'b1'), (2, 1, 'a1', 'b1')")
		s.ok("run")
		s.each("UPDATE notes SET gone = 2 WHERE id = 1",
			"ALTER TABLE notes RENAME COLUMN gone TO retired", "UPDATE notes SET retired = 3 WHERE id = 1", "ALTER TABLE notes DROP retired",
			"ALTER TABLE notes RENAME COLUMN a TO interim", "UPDATE notes SET interim = 'a2' WHERE id = 1", "ALTER TABLE notes RENAME COLUMN interim TO c")
		s.ok("run")
		want := []string{"1|1|a1|b1", "1|2|a1|b1", "1|3|a1|b1", "1|NULL|a2|b1", "2|1|a1|b1"}
		assert.Equal(t, want, s.versions("gone, coalesce(c, a), b"))

		s.each("UPDATE notes SET b = 'b2', c = 'a3' WHERE id = 1", "ALTER TABLE notes RENAME COLUMN c TO d", "ALTER TABLE notes RENAME COLUMN b TO c")
		s.ok("run")
		assert.Equal(t, "1|a3|b2", s.versions("d, c")[4], "one column has taken the name of another")
		s.verifies(isEqual, "shop")
	})
}

func TestAHistoryHasTheValuesOfANewColumnThatIsThenRenamed(t *testing.T) {
	eachLog(t, "{mode: history}", func(t *testing.T, s loggingServer) {
		s.must("CREATE TABLE notes (id int PRIMARY KEY, x int); INSERT INTO notes VALUES (1, 1)")
		s.ok("run")
		s.each("ALTER TABLE notes ADD x_new int", "UPDATE notes SET x_new = x", "ALTER TABLE notes DROP x",
			"UPDATE notes SET x_new = 2", "ALTER TABLE notes RENAME COLUMN x_new TO x", "UPDATE notes SET x = 3")
		s.ok("run")
		s.each("ALTER TABLE notes ADD draft int", "UPDATE notes SET x = 4, draft = 4", "ALTER TABLE notes ADD later int",
			"ALTER TABLE notes RENAME COLUMN draft TO y", "UPDATE notes SET y = 5")
		s.ok("run")
		assert.Equal(t, []string{"1|1|NULL", "1|2|NULL", "1|3|NULL", "1|4|4", "1|4|5"}, s.versions("x, y"))
	})
}

func TestAHistoryHasTheValuesOfARetiredColumnBesideOneThatIsLongGone(t *testing.T) {
	eachLog(t, "{mode: history}", func(t *testing.T, s loggingServer) {
		s.must("CREATE TABLE notes (id int PRIMARY KEY, old int, x int); ALTER TABLE notes DROP old; INSERT INTO notes VALUES (1, 1)")
		s.ok("run")
		s.each("ALTER TABLE notes RENAME COLUMN x TO retired", "INSERT INTO notes VALUES (2, 2)", "ALTER TABLE notes DROP retired")
		s.ok("run")
		assert.Equal(t, []string{"1|1", "2|2"}, s.versions("x"))
	})
}

func TestAColumnThatComesBackAfterAReloadHasNoneOfItsOldValues(t *testing.T) {
	eachLog(t, "{mode: history}", func(t *testing.T, s loggingServer) {
		s.must("CREATE TABLE notes (id int PRIMARY KEY, x int); INSERT INTO notes VALUES (1, 1)")
		s.ok("run")
		s.must("ALTER TABLE notes DROP x")
		s.run("refresh", "shop", "--keep-history").exits(0)
		assert.Equal(t, []string{"1|1"}, s.versions("x"))
		s.must("ALTER TABLE notes ADD x int")
		s.ok("run")
		s.verifies(isEqual, "shop")
	})
}

func TestAColumnThatIsSelectedAgainAfterAReloadHasNoneOfItsOldValues(t *testing.T) {
	eachLog(t, "{mode: history, select: [id, x]}", func(t *testing.T, s loggingServer) {
		s.must("CREATE TABLE notes (id int PRIMARY KEY, x int); INSERT INTO notes VALUES (1, 1)")
		s.ok("run")
		withX := s.read("lighter.yaml")
		s.write("lighter.yaml", "%s", strings.Replace(withX, "[id, x]", "[id]", 1))
		s.run("refresh", "shop", "--keep-history").exits(0)
		s.must("UPDATE notes SET x = NULL")
		s.ok("run")
		s.write("lighter.yaml", "%s", withX)
		s.ok("run")
		assert.Equal(t, []string{"1|1", "1|NULL"}, s.versions("x"))
	})
}

func TestAHashedValueDoesNotArriveUnderTheNameOfADroppedColumn(t *testing.T) {
	eachLog(t, "{mode: history, hash: [email]}", func(t *testing.T, s loggingServer) {
		s.must("CREATE TABLE notes (id int PRIMARY KEY, gone text, email text); INSERT INTO notes VALUES (1, 'a', 'secret')")
		s.ok("run")
		s.each("ALTER TABLE notes DROP gone", "ALTER TABLE notes RENAME COLUMN email TO gone", "INSERT INTO notes VALUES (2, 'secret')",
			"ALTER TABLE notes DROP gone", "ALTER TABLE notes ADD email text")
		s.ok("run")
		assert.Empty(t, s.dst.Rows("SELECT id FROM notes WHERE notes::text LIKE '%secret%'"))
		s.verifies(isEqual, "shop")
	})
}

func TestAnAppendedLogHasTheValuesOfADroppedColumnUnlessItWasProtected(t *testing.T) {
	eachLog(t, `{mode: append, rename: {gone: renamed}, hash: [email]}`, func(t *testing.T, s loggingServer) {
		s.must("CREATE TABLE notes (id int PRIMARY KEY, gone int, email text); INSERT INTO notes VALUES (1, 1, 'secret')")
		s.ok("run")
		s.each("INSERT INTO notes VALUES (2, 2, 'secret')", "ALTER TABLE notes DROP gone, DROP email", "INSERT INTO notes VALUES (3)")
		s.write("lighter.yaml", "%s", strings.Replace(s.read("lighter.yaml"), ", rename: {gone: renamed}, hash: [email]", "", 1))
		s.ok("run")
		assert.Equal(t, []string{"1|1|t", "2|2|f", "3|NULL|f"}, s.dst.Rows("SELECT id, renamed, (email IS NOT NULL)::text::char FROM notes ORDER BY id"))
		assert.Empty(t, s.dst.Rows("SELECT id FROM notes WHERE notes::text LIKE '%secret%'"))
		s.verifies(isEqual, "shop")
	})
}

func TestAHistoryHasEachChangeAroundAnOnlineSchemaChange(t *testing.T) {
	eachBinaryLog(t, "{mode: history}", func(t *testing.T, s loggingServer) {
		s.must("CREATE TABLE notes (id int PRIMARY KEY, v text, gone int); INSERT INTO notes VALUES (1, 'a', 1), (2, 'a', 1), (7, 'a', 1)")
		s.ok("run")
		s.each("UPDATE notes SET v = 'b', gone = 2 WHERE id = 1",
			"CREATE TABLE shadow (v text, id int PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION p1 VALUES LESS THAN (5), PARTITION p2 VALUES LESS THAN (9))",
			"INSERT INTO shadow SELECT v, id FROM notes", "RENAME TABLE notes TO old, shadow TO notes", "DROP TABLE old",
			"UPDATE notes SET v = 'c' WHERE id = 1", "INSERT INTO notes VALUES ('a', 3)", "ALTER TABLE notes DROP PARTITION p2",
			"DELETE FROM notes WHERE id = 3", "ALTER TABLE notes ADD more int FIRST", "UPDATE notes SET v = 'd' WHERE id = 1")
		s.ok("run")
		assert.Equal(t, []string{"1|a|1|f", "1|b|2|f", "1|c|NULL|f", "1|d|NULL|t", "2|a|1|t", "3|a|NULL|f", "7|a|1|f"},
			s.versions("v, gone, (_lighter_valid_to IS NULL)::text::char"))
		s.verifies(isEqual, "shop")
	})
}
