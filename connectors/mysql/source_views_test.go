package mysql

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// readerOfView returns the source of a user whose only grant is on the view v.
func readerOfView(t *testing.T, server *testenv.MySQLDB, privileges string) readtest.Database {
	server.Must("CREATE USER " + server.Name + " IDENTIFIED BY 'pw'; GRANT " + privileges + " ON v TO " + server.Name)
	return sourceOf(t, server).With("user", server.Name).With("password", "pw").With("lookback_rows", 1)
}

var (
	grantStatement = regexp.MustCompile(`GRANT [^;]*;`)
	functionName   = regexp.MustCompile(`CREATE FUNCTION (\w+)`)
)

// followGrantHints runs the statements in an append's hints until it goes on, and returns how often it stopped.
func followGrantHints(t *testing.T, server *testenv.MySQLDB, db readtest.Database) (stops int) {
	for ; stops < 5; stops++ {
		out := db.Harness().Read(sdktest.Catalog(db.Copy(protocol.Append, "v", "id").ConfiguredStream))
		if out.Err() == nil {
			break
		}
		assert.Empty(t, out.Records("v"))
		failure := protocol.AsFailure(out.Err())
		require.Contains(t, failure.Message, "may not see the definition")
		for _, grant := range grantStatement.FindAllString(failure.Hint, -1) {
			server.Must(grant)
		}
	}
	return stops
}

const fiveRows = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4), (5, 5)"

func TestAHiddenDefinitionIsMendedOrGranted(t *testing.T) {
	const function = "DROP FUNCTION IF EXISTS f; CREATE FUNCTION f(x int) RETURNS int DETERMINISTIC RETURN IF(x = 2, %d, x)"
	const inner = "CREATE OR REPLACE VIEW i AS SELECT id, IF(n = 2, %d, n) AS n FROM t"
	cases := map[string]struct {
		// changing takes the value of one old row.
		changing, rest, privileges string
		stops                      int
	}{
		"the view itself": {"CREATE OR REPLACE VIEW v AS SELECT id, IF(n = 2, %d, n) AS n FROM t", "DO 0", "SELECT", 2},
		"an inner view":   {inner, "CREATE VIEW v AS SELECT * FROM i", "SELECT, SHOW VIEW", 3},
		"a function":      {function, "CREATE VIEW v AS SELECT id, f(n) AS n FROM t", "SELECT, SHOW VIEW", 1},
		"a view in a function": {inner, `CREATE FUNCTION g(x int) RETURNS int READS SQL DATA RETURN (SELECT n FROM i WHERE id = x);
			CREATE VIEW v AS SELECT id, g(id) AS n FROM t`, "SELECT, SHOW VIEW", 3},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			testenv.EachMySQL(t, func(t *testing.T, server *testenv.MySQLDB) {
				grantExecute := func() { // without it, MariaDB lists no column of v
					function := functionName.FindStringSubmatch(c.changing + c.rest)
					if function != nil && server.Server.Flavor == testenv.MariaDB {
						server.Must("GRANT EXECUTE ON FUNCTION " + function[1] + " TO " + server.Name)
					}
				}
				redefine := func(value int) {
					server.Must(fmt.Sprintf(c.changing, value))
					grantExecute()
				}
				server.Must(fiveRows + "; " + fmt.Sprintf(c.changing, 20) + "; " + c.rest)
				db := readerOfView(t, server, c.privileges)
				grantExecute()
				upsert := db.Copy(protocol.AppendDedup, "v", "id")
				upsert.Load()
				redefine(21)
				upsert.Load()
				assert.ElementsMatch(t, db.Sync("v", "").Run(), upsert.Rows())

				redefine(22)
				assert.Equal(t, c.stops, followGrantHints(t, server, db))
				upsert.IsRight(0)
				appended := db.Copy(protocol.Append, "v", "id")
				appended.IsRight(0)
				redefine(23)
				upsert.IsRight(0)
				appended.Stops("was redefined")
			})
		})
	}
}

func TestAViewOfHiddenTablesNeedsNoGrantOnTheirRows(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, server *testenv.MySQLDB) {
		server.Must(fiveRows + `; CREATE TABLE u LIKE t; CREATE VIEW v AS
			WITH c (k) AS (SELECT id FROM t)
			SELECT a.id, trim(BOTH 'x' FROM a.n) AS n, extract(YEAR FROM makedate(2000, a.n)) AS y, (SELECT max(id) FROM u) AS m, 'from b.c' AS ` + "`it's from d`" + `
			FROM c, t a USE INDEX FOR JOIN (PRIMARY) LEFT JOIN (SELECT id FROM u) d ON d.id = a.id WHERE c.k = a.id`)
		db := readerOfView(t, server, "SELECT, SHOW VIEW")
		assert.Equal(t, 1, followGrantHints(t, server, db))
		db.Copy(protocol.Append, "v", "id").IsRight(0)
		db.Copy(protocol.AppendDedup, "v", "id").IsRight(0)
		assert.Len(t, db.Harness().Discover(), 1, "the tables are no streams")
	})
}

func TestAnUpsertFollowsAFunction(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		readtest.AnUpsertFollowsAFunction(db, func(name, result string) {
			db.Must("DROP FUNCTION IF EXISTS " + name + "; CREATE FUNCTION " + name + "(x int) RETURNS int DETERMINISTIC RETURN " + result)
		})
	})
}

func TestTheRelationsThatSQLReads(t *testing.T) {
	for sql, want := range map[string]string{
		"select 1 from a, b.c x, (d join e on d.i = e.i), (select 1, y from f) g where h in (1, z) order by i, j":                          "[db.a b.c db.d db.e db.f]",
		"select straight_join x from a straight_join b use index for join (k) join c using (i, j)":                                         "[db.a db.b db.c]",
		"with w (x) as (select 1 from dual) select substring(x from y) from w, json_table(x, '$' columns (z int path '$')) j":              "[]",
		"begin select n into x from a; fetch next from cur into x; -- from b\n return (select 1 from c, lateral (select 2 from d) e); end": "[db.a db.c db.d]",
		"select 1 from a union select 'from x' from `b c`":                                                                                 "[db.a db.b c]",
	} {
		assert.Equal(t, want, fmt.Sprint(referencesIn(sql, "db").relations), sql)
	}
}
