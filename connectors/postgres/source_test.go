package postgres

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func sourceAt(t testing.TB, url string) readtest.Database {
	pool, err := sql.Open("pgx", url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return readtest.Database{T: t, Source: Source, Config: map[string]any{"url": url}, Pool: pool, Timestamp: "timestamp", Versioned: true}
}

func sourceDB(t testing.TB) readtest.Database { return sourceAt(t, testenv.Postgres(t).URL) }

// asReader returns db as a new role sees it, after grants in which "reader" stands for the role.
func asReader(db readtest.Database, grants string) readtest.Database {
	role := strings.ToLower(db.T.Name())
	db.Must("CREATE ROLE " + role + " LOGIN PASSWORD 'pw'; " + strings.ReplaceAll(grants, "reader", role))
	return db.With("user", role).With("password", "pw")
}

func TestQ1TiesArriveOnce(t *testing.T)       { readtest.Q1(sourceDB(t)) }
func TestQ2LateCommitArrives(t *testing.T)    { readtest.Q2(sourceDB(t)) }
func TestQ3NullCursorsLoad(t *testing.T)      { readtest.Q3(sourceDB(t)) }
func TestS6OnlyTheRangeIsRead(t *testing.T)   { readtest.S6(sourceDB(t)) }
func TestSourcePushesDown(t *testing.T)       { readtest.Pushdown(sourceDB(t)) }
func TestLookbackOnAViewIsBound(t *testing.T) { readtest.Lookback(sourceDB(t), "recent") }

func TestSourceChecksItsState(t *testing.T) {
	readtest.States(sourceDB(t), `{"version":1,"cursor":"at","kind":"timestamp","order":["at"],"seen":"AAoA9f+47sG8h9rei9gBAQAA//8="}`)
}

func TestS7ADeniedStreamDoesNotStopTheOthers(t *testing.T) {
	db := sourceDB(t)
	db.Must(`CREATE TABLE a AS SELECT 1 id; CREATE TABLE b AS SELECT 2 id; CREATE TABLE c AS SELECT 3 id, 'x' private`)
	db = asReader(db, "GRANT SELECT ON a TO reader; GRANT SELECT (id) ON c TO reader")
	out := db.Harness().Read(sdktest.Catalog(db.Sync("a", "id").ConfiguredStream, db.Sync("b", "id").ConfiguredStream, db.Sync("c", "id").ConfiguredStream))
	assert.Equal(t, 1, out.Code)
	assert.ErrorContains(t, out.Err(), "permission denied for table b")
	assert.Equal(t, protocol.ConfigError, protocol.AsFailure(out.Err()).Kind)
	assert.Equal(t, []string{`{"id":1}`, `{"id":3}`}, append(out.Records("a"), out.Records("c")...))
	assert.Len(t, out.States(), 2)
}

func TestDiscoverOffersEachRelationOnce(t *testing.T) {
	db := sourceDB(t)
	db.Must(`CREATE SCHEMA "odd ""one"""; CREATE TABLE "odd ""one"""."a b" (x int, "Y y" int, z int, PRIMARY KEY ("Y y", x) INCLUDE (z));
		INSERT INTO "odd ""one"""."a b" VALUES (1, 2, 3);
		CREATE TABLE parts (id int) PARTITION BY RANGE (id); CREATE TABLE part1 PARTITION OF parts DEFAULT;
		INSERT INTO parts SELECT generate_series(1, 5); ANALYZE parts;
		CREATE MATERIALIZED VIEW summary AS SELECT count(*) FROM parts WITH NO DATA; CREATE TABLE empty (); CREATE SEQUENCE seq`)
	var names []string
	for _, s := range db.Harness().Discover() {
		names = append(names, s.ID().String())
	}
	assert.Equal(t, []string{`odd "one".a b`, "public.parts", "public.summary"}, names)
	odd := db.Sync("a b", "x")
	assert.EqualValues(t, [][]string{{"Y y"}, {"x"}}, odd.PrimaryKey)
	assert.Equal(t, []string{`{"x":1,"Y y":2,"z":3}`}, odd.Run())

	parts := db.Sync("parts", "id")
	assert.Len(t, parts.Run(), 5)
	assert.EqualValues(t, 5, *parts.Output.Messages[1].Trace.Estimate.Rows)
	assert.Contains(t, db.Sync("summary", "").Try().Hint, "REFRESH")

	assert.Len(t, db.With("schemas", []string{"public"}).Harness().Discover(), 2)
	assert.ErrorContains(t, db.With("schemas", []string{"pubic"}).Harness().Check(), `schema "pubic" does not exist`)
	assert.NoError(t, db.Harness().Check())
}

func TestRowSecurityHidesNothingSilently(t *testing.T) {
	db := sourceDB(t)
	db.Must(`CREATE TABLE t AS SELECT generate_series(1, 3) id; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id = 2)`)
	db = asReader(db, "GRANT SELECT ON t TO reader")
	for _, cursor := range []string{"", "id"} {
		assert.Contains(t, db.Sync("t", cursor).Try().Hint, "BYPASSRLS")
		assert.Equal(t, []string{`{"id":2}`}, db.With("row_security", true).Sync("t", cursor).Run())
	}
}

func TestUnselectedColumnsAreNeverRead(t *testing.T) {
	db := sourceDB(t)
	db.Must(`CREATE VIEW v AS SELECT id, 1 / (id - id) AS broken FROM generate_series(1, 1) id`)
	s := db.Sync("v", "id")
	require.NotNil(t, s.Try())
	s.Select("id")
	assert.Equal(t, []string{`{"id":1}`}, s.Run())
}

func TestAFunctionInAQueryCannotWrite(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE SEQUENCE seq")
	f := db.Sync("q", "", protocol.Query{Name: "q", SQL: "SELECT nextval('seq')"}).Try()
	assert.Contains(t, f.Message, "read-only transaction")
}

func TestOtherEncodingsArriveAsUTF8(t *testing.T) {
	server := testenv.Postgres(t)
	open := func(encoding string) readtest.Database {
		name := server.Name + strings.ToLower(encoding)
		server.Must("CREATE DATABASE " + name + " TEMPLATE template0 ENCODING " + encoding)
		db := sourceAt(t, server.Server.URL(name)).With("checkpoint_rows", 1)
		db.Must(`CREATE TABLE t (v text PRIMARY KEY); INSERT INTO t VALUES (E'caf\xe9'), ('zoo')`)
		return db
	}
	assert.Equal(t, []string{`{"v":"café"}`, `{"v":"zoo"}`}, open("LATIN1").Sync("t", "v").Run())

	s := open("SQL_ASCII").Sync("t", "v")
	s.CodecsAgree()
	assert.Equal(t, []string{"{\"v\":\"caf\uFFFD\"}"}, s.Cut(func(int) int { return 1 }))
	assert.Equal(t, `\x636166e9`, s.Meta()[0].Changes[0].Original)
	assert.Equal(t, []string{`{"v":"zoo"}`}, s.Run())
}

func TestSourceReadsWideRowsAndHugeValues(t *testing.T) {
	db := sourceDB(t)
	var columns []string
	for i := range 500 {
		columns = append(columns, fmt.Sprintf("%d AS c%[1]d", i))
	}
	db.Must("CREATE TABLE wide AS SELECT " + strings.Join(columns, ", ") + "; CREATE VIEW huge AS SELECT repeat('x', 64 << 20) v")
	assert.Contains(t, db.Sync("wide", "c1").Run()[0], `"c498":498,"c499":499}`)
	assert.Equal(t, 64<<20+len(`{"v":""}`), len(db.Sync("huge", "").Run()[0]))
}
