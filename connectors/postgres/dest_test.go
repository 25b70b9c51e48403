package postgres

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/internal/sqlload/sqlloadtest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func destDB(t testing.TB) *sqlloadtest.DB { return destSuiteDB(testenv.Postgres(t)) }

func destSuiteDB(db *testenv.PostgresDB) *sqlloadtest.DB {
	db.Must("SET TimeZone = 'UTC'; SET lock_timeout = '20s'")
	return &sqlloadtest.DB{
		System: sqlloadtest.Postgres, Connector: Destination, Config: map[string]any{"url": db.URL}, Must: db.Must, Rows: db.Rows,
		TablesSQL:  "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
		ColumnsSQL: `SELECT attname FROM pg_attribute WHERE attrelid = '"%s"'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
		PrimaryKeySQL: `SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indexrelid
			WHERE indrelid = '"%s"'::regclass AND indisprimary ORDER BY attnum`,
	}
}

// The shared suite names its cases after D1, D2, D3, D4, D5, D6, D7, D8, D9, D10 and D11: run one with -run TestDestination/.*D7.
func TestDestination(t *testing.T) { sqlloadtest.Run(t, destDB) }

func BenchmarkDestination(b *testing.B) { sqlloadtest.Benchmark(b, destDB) }

func TestDestinationAllocatesNothingForARow(t *testing.T) {
	db := destDB(t)
	db.LoadOrders(t, "overwrite", 1)
	few := testing.AllocsPerRun(1, func() { db.LoadOrders(t, "append", 1) })
	many := testing.AllocsPerRun(1, func() { db.LoadOrders(t, "append", 20000) })
	assert.Less(t, many-few, 1000.0)
}

func TestASmallBatchReadsLittleOfALargeHistory(t *testing.T) {
	db := destDB(t)
	rowsRead := func() (n int) {
		require.Eventually(t, func() bool { // a session reports its counts as it ends
			return len(db.Rows("SELECT 1 FROM pg_stat_activity WHERE application_name = 'lighter' AND datname = current_database()")) == 0
		}, time.Minute, 10*time.Millisecond)
		n, err := strconv.Atoi(db.Rows("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'orders'")[0])
		require.NoError(t, err)
		return n
	}
	db.LoadOrders(t, "history", 20_000)
	before := rowsRead()
	for round := range 4 {
		db.ChangeOrders(t, round)
	}
	assert.Less(t, rowsRead()-before, 500)
}

// destLoad is a load of the stream t, which has the column id and one more, v.
type destLoad struct {
	config     map[string]any
	namespace  string
	mode       protocol.DestinationMode
	v          protocol.Type
	adopt      bool
	checkpoint *protocol.DestinationCheckpoint
}

func (l destLoad) run(t *testing.T, records ...string) *sdktest.Output {
	t.Helper()
	stream := protocol.Stream{Name: "t", Namespace: l.namespace, SourceDefinedKey: [][]string{{"id"}}, JSONSchema: protocol.Schema([]protocol.Column{
		{Name: "id", Type: protocol.Type{Kind: protocol.KindInteger}}, {Name: "v", Type: cmp.Or(l.v, protocol.Type{Kind: protocol.KindString})},
	})}
	catalog := sdktest.Catalog(sdktest.Configure(stream, protocol.Incremental, cmp.Or(l.mode, protocol.Overwrite)))
	catalog.Lighter, catalog.Streams[0].Lighter = &protocol.CatalogOptions{Adopt: l.adopt}, &protocol.StreamOptions{Checkpoint: l.checkpoint}
	var input []*protocol.Message
	for _, record := range records {
		input = append(input, sdktest.Record(stream.ID(), record))
	}
	return sdktest.New(t, Destination, l.config).Write(catalog, append(input, sdktest.Complete(stream.ID()))...)
}

func (l destLoad) checkpoints(t *testing.T) []protocol.Checkpoint {
	out, reply := sdktest.New(t, Destination, l.config).Request(protocol.Request{Command: protocol.CommandCheckpoints, Connection: sdk.DefaultConnection})
	require.NoError(t, out.Err())
	return reply.Checkpoints
}

func TestDestinationQ7NativeTypesSurviveTheTrip(t *testing.T) {
	from, to := testenv.Postgres(t), testenv.Postgres(t)
	from.Must(`
CREATE TABLE fast (id int PRIMARY KEY, a timestamp(3), b timestamptz, c numeric, d numeric(5,-2), e bytea, f text, g char(3), h varchar(2),
	i json, j jsonb, k real, l float8, m date, n time(0), o timetz, p smallint, q uuid, r bool);
INSERT INTO fast VALUES
	(1, '-infinity', '4714-11-24 00:00:00+00 BC', 'NaN', 9999900, '\x00ff5c', '', 'a', 'é', E'{"a":\n1, "a": "\\u0000"}', 'null', 'Infinity', '-0', 'infinity',
		'24:00', '12:00:00.5-03:30:15', -32768, gen_random_uuid(), true),
	(2, '0001-12-31 23:59:59.999 BC', '294276-12-31 23:59:59.999999+00', 12345678901234567890.123456789012000, 0, '', NULL, '', NULL, ' null ', '[1e100, 1.50]',
		1e-45, 1.7976931348623157e308, '5874897-12-31', '00:00', '00:00+15:59', 0, NULL, false);
CREATE TABLE slow AS TABLE fast;
ALTER TABLE slow ADD aa int[], ADD ab text[], ADD ac interval day to second(3), ADD ad money, ADD ae inet, ADD af bit(3), ADD ag tstzrange, ADD ah box[],
	ADD ai jsonb[], ADD aj bytea[], ADD ak numeric(4,1)[], ADD al timestamptz[], ADD am xml, ADD an oid, ADD ao tsvector, ADD ap "char", ADD aq varbit;
UPDATE slow SET aa = '{{1,2},{3,NULL}}', ab = ARRAY['', 'NULL', NULL, E'"\\,{}\t'], ac = '-1 day 2.5 s', ad = -1234.56, ae = '10.0.0.1/8', af = '010',
	ag = '[2024-01-01,)', ah = '{(1,1),(0,0);(2,2),(1,1)}', ai = ARRAY['[1]', 'null', NULL]::jsonb[], aj = ARRAY['\x5c00'::bytea], ak = '{1.5,NaN}',
	al = '{-infinity,"0044-03-15 12:00+00 BC"}', am = E'<a>\n</a>', an = 4294967295, ao = 'a:1 b', ap = 'x', aq = '' WHERE id = 1;
UPDATE slow SET aa = '[0:1]={1,2}', ab = '{}' WHERE id = 2;`)
	source := sdktest.New(t, Source, map[string]any{"url": from.URL})
	catalog := sdktest.Catalog()
	for _, stream := range source.Discover() {
		catalog.Streams = append(catalog.Streams, sdktest.Configure(stream, protocol.FullRefresh, protocol.Overwrite))
	}
	read := source.Read(catalog)
	require.NoError(t, read.Err())
	require.NoError(t, sdktest.New(t, Destination, map[string]any{"url": to.URL, "strict": true}).Write(catalog, read.Messages...).Err())
	for _, table := range []string{"fast", "slow"} {
		to.Must("ALTER TABLE " + table + " DROP _lighter_meta")
		for _, query := range []string{
			"SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '%s'::regclass AND NOT attisdropped ORDER BY attnum",
			"SELECT * FROM %s ORDER BY id",
		} {
			assert.Equal(t, from.Rows(fmt.Sprintf(query, table)), to.Rows(fmt.Sprintf(query, table)))
		}
	}
}

func TestDestinationUsesOnlyBuiltInNativeTypes(t *testing.T) {
	for _, native := range []string{"mood", "text); DROP TABLE t; --", "interval; x", "integer(3)", "character", "text[][]", "regclass", "integer"} {
		assert.Equal(t, "text", destTypeFor(protocol.Type{Kind: protocol.KindString, System: "postgres", Native: native}, false), native)
	}
	assert.Equal(t, "text", destTypeFor(protocol.Type{Kind: protocol.KindString, System: "mysql", Native: "interval"}, false))
	assert.Equal(t, "jsonb", destTypeFor(protocol.Type{Kind: protocol.KindJSON, System: "postgres", Native: "json"}, true))
}

func TestDestinationFlagsArraysThatPostgresRefuses(t *testing.T) {
	db := testenv.Postgres(t)
	load := destLoad{config: map[string]any{"url": db.URL}, v: protocol.Type{Kind: protocol.KindArray, System: "postgres", Native: "smallint[]"}}
	var records []string
	for i, value := range []string{"[[1],[2,3]]", "[1,[2]]", "[[1],2]", "[[]]", "[40000]", `"{1}"`, "[[[[[[[1]]]]]]]"} {
		records = append(records, fmt.Sprintf(`{"id":%d,"v":%s}`, i, value))
	}
	require.NoError(t, load.run(t, records...).Err())
	assert.Equal(t, []string{"0|7"}, db.Rows("SELECT count(v), count(_lighter_meta) FROM t"))
}

func TestDestinationNumbersEqualTheServersOwn(t *testing.T) {
	db := testenv.Postgres(t)
	number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,25})(\.[0-9]{1,25})?([eE][-+]?[0-9]{1,2})?`)
	var records, want []string
	for i := range 500 {
		records, want = append(records, fmt.Sprintf(`{"id":%d,"v":%s}`, i, number.Example(i))), append(want, number.Example(i))
	}
	require.NoError(t, destLoad{config: map[string]any{"url": db.URL}, v: protocol.Type{Kind: protocol.KindDecimal}}.run(t, records...).Err())
	assert.Equal(t, db.Rows("SELECT unnest('{"+strings.Join(want, ",")+"}'::numeric[])"), db.Rows("SELECT v FROM t ORDER BY id"))
}

func TestDestinationCheckpointsFollowTheSchemaSetting(t *testing.T) {
	db := testenv.Postgres(t)
	load := destLoad{config: map[string]any{"url": db.URL}, namespace: "shop", mode: protocol.Append, checkpoint: &protocol.DestinationCheckpoint{}}
	require.NoError(t, load.run(t, `{"id":1}`).Err())
	assert.Equal(t, []string{"1"}, db.Rows("SELECT id FROM shop.t"))
	assert.Equal(t, protocol.StreamID{Namespace: "shop", Name: "t"}, load.checkpoints(t)[0].Stream)

	load.config["schema"] = "public"
	assert.True(t, load.checkpoints(t)[0].Missing)
	load.config["schema"] = "Other"
	assert.Empty(t, load.checkpoints(t))
	require.NoError(t, load.run(t, `{"id":2}`).Err())
	out, _ := sdktest.New(t, Destination, load.config).Request(protocol.Request{Command: protocol.CommandExec, SQL: []string{"UPDATE t SET id = 3"}})
	require.NoError(t, out.Err())
	assert.Equal(t, []string{"3"}, db.Rows(`SELECT id FROM "Other".t`))

	db.Must(`CREATE TABLE "Other".copy (LIKE "Other".t INCLUDING ALL); DROP TABLE "Other".t; ALTER TABLE "Other".copy RENAME TO t`)
	assert.True(t, load.checkpoints(t)[0].Missing, "a copy of the table's structure is another table")
}

func TestDestinationOverwriteIsWholeToEveryReader(t *testing.T) {
	db := testenv.Postgres(t)
	const oid = "SELECT 't'::regclass::oid"
	load := destLoad{config: map[string]any{"url": db.URL}}
	require.NoError(t, load.run(t, `{"id":1}`).Err())
	first := db.Rows(oid)

	db.Must("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	require.NoError(t, load.run(t, `{"id":2}`).Err())
	assert.Equal(t, []string{"2"}, db.Rows("SELECT id FROM t"), "an older snapshot sees a swapped table's rows")
	swapped := db.Rows(oid)
	assert.NotEqual(t, first, swapped)

	require.NoError(t, load.run(t, `{"id":3}`).Err(), "a reader that holds the table does not hold up the load")
	assert.Equal(t, []string{"2"}, db.Rows("SELECT id FROM t"))
	db.Must("COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")

	stream := protocol.Stream{Name: "t", SourceDefinedKey: [][]string{{"id"}}, JSONSchema: []byte(`{"properties":{"id":{"type":"integer"},"v":{"type":"string"}}}`)}
	refresh := sdktest.Configure(stream, protocol.Incremental, protocol.AppendDedup)
	refresh.GenerationID, refresh.MinimumGenerationID = 1, 1
	require.NoError(t, sdktest.New(t, Destination, load.config).Write(sdktest.Catalog(refresh), sdktest.Record(stream.ID(), `{"id":4}`), sdktest.Complete(stream.ID())).Err())
	assert.Equal(t, []string{"3"}, db.Rows("SELECT id FROM t"))
	db.Must("COMMIT")
	assert.Equal(t, []string{"4"}, db.Rows("SELECT id FROM t"))
}

func TestDestinationOverwriteInPlaceWritesOnlyWhatDiffers(t *testing.T) {
	db := testenv.Postgres(t)
	load := destLoad{config: map[string]any{"url": db.URL}, v: protocol.Type{Kind: protocol.KindDecimal}}
	require.NoError(t, load.run(t, `{"id":1,"v":1.0}`, `{"id":2,"v":1.0}`, `{"id":3}`, `{"id":4}`).Err())
	db.Must("CREATE TABLE child (id bigint REFERENCES t); INSERT INTO child VALUES (1)")
	require.NoError(t, load.run(t, `{"id":1,"v":1.0}`, `{"id":2,"v":1.00}`, `{"id":3,"v":0}`, `{"id":5}`).Err())
	assert.Equal(t, []string{"1|1.0", "2|1.00", "3|0", "5|NULL"}, db.Rows("SELECT id, v FROM t ORDER BY id"))

	db.Must("ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES t ON DELETE CASCADE")
	require.ErrorContains(t, load.run(t).Err(), "child")
	assert.Equal(t, []string{"1"}, db.Rows("TABLE child"))
}

func TestDestinationNeedsOnlyOneSchema(t *testing.T) {
	db := testenv.Postgres(t)
	db.Must(fmt.Sprintf("CREATE USER loader_%s PASSWORD 'p'; CREATE SCHEMA raw AUTHORIZATION loader_%[1]s; REVOKE TEMPORARY ON DATABASE %[1]s FROM PUBLIC", db.Name))
	load := destLoad{config: map[string]any{"url": db.URL, "user": "loader_" + db.Name, "password": "p"}, mode: protocol.AppendDedup}
	assert.Contains(t, protocol.AsFailure(sdktest.New(t, Destination, load.config).Check()).Hint, `"schema"`)

	load.config["schema"] = "raw"
	require.NoError(t, sdktest.New(t, Destination, load.config).Check())
	require.NoError(t, load.run(t, `{"id":1,"v":"a"}`, `{"id":1,"v":"b"}`).Err())
	assert.Equal(t, []string{"1|b"}, db.Rows("SELECT id, v FROM raw.t"))
}

func TestDestinationLoadsAnAdoptedEnum(t *testing.T) {
	db := testenv.Postgres(t)
	db.Must("CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (id integer, v mood)")
	load := destLoad{config: map[string]any{"url": db.URL}, adopt: true}
	require.NoError(t, load.run(t, `{"id":1,"v":"ok"}`).Err())
	err := load.run(t, `{"id":2,"v":"private"}`).Err()
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "private")
	assert.Equal(t, []string{"1|ok|mood"}, db.Rows("SELECT id, v, pg_typeof(v) FROM t"))
}
