package mysql

import (
	"encoding/json"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlload/sqlloadtest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func destDB(flavor testenv.Flavor) func(testing.TB) *sqlloadtest.DB {
	return func(t testing.TB) *sqlloadtest.DB {
		db := testenv.MySQL(t, flavor)
		db.Must("SET sql_mode = 'ANSI_QUOTES', lock_wait_timeout = 20")
		const own = " WHERE table_schema = database()"
		return &sqlloadtest.DB{
			System: sqlloadtest.MySQL, Connector: Destination, Config: map[string]any{"url": db.URL}, Must: db.Must, Rows: db.Rows,
			TablesSQL:  "SELECT table_name FROM information_schema.tables" + own + " AND table_type = 'BASE TABLE'",
			ColumnsSQL: "SELECT column_name FROM information_schema.columns" + own + " AND table_name = '%s' ORDER BY ordinal_position",
			PrimaryKeySQL: "SELECT column_name FROM information_schema.statistics" + own +
				" AND table_name = '%s' AND index_name = 'PRIMARY' ORDER BY seq_in_index",
		}
	}
}

// MariaDB allows LOAD DATA LOCAL by default and MySQL does not, so both ways of inserting are tested.
func TestDestination(t *testing.T) {
	for _, flavor := range []testenv.Flavor{testenv.MariaDB, testenv.OracleMySQL} {
		t.Run(string(flavor), func(t *testing.T) { sqlloadtest.Run(t, destDB(flavor)) })
	}
}

func BenchmarkDestination(b *testing.B) { sqlloadtest.Benchmark(b, destDB(testenv.MariaDB)) }

// destAdopt loads one record into the table t, whose key is k.
func destAdopt(t *testing.T, db *testenv.MySQLDB, namespace string, mode protocol.DestinationMode, record string) error {
	stream := protocol.Stream{Name: "t", Namespace: namespace, SourceDefinedKey: [][]string{{"k"}}, JSONSchema: []byte(`{"properties":{"k":{"type":"string"}}}`)}
	catalog := sdktest.Catalog(sdktest.Configure(stream, protocol.Incremental, mode))
	catalog.Streams[0].Lighter = &protocol.StreamOptions{Adopt: true, ChosenNamespace: true}
	return sdktest.New(t, Destination, map[string]any{"url": db.URL}).Write(catalog, sdktest.Record(stream.ID(), record), sdktest.Complete(stream.ID())).Err()
}

func TestDestinationChosenNamespaceIsADatabase(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, db *testenv.MySQLDB) {
		require.NoError(t, destAdopt(t, db, db.Name+"_shop", protocol.Overwrite, `{"k":"a"}`))
		assert.Equal(t, []string{"a"}, db.Rows("SELECT k FROM "+db.Name+"_shop.t"))
		assert.Equal(t, []string{"_lighter_checkpoints", "_lighter_tables"}, db.Rows("SHOW TABLES"))
	})
}

func TestDestinationReloadsByAKeyThatWasPlainText(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, db *testenv.MySQLDB) {
		load := func(key string, generation int64) {
			stream := protocol.Stream{Name: "t", SourceDefinedKey: [][]string{{key}}, JSONSchema: []byte(`{"properties":{"id":{"type":"integer"},"code":{"type":"string"}}}`)}
			configured := sdktest.Configure(stream, protocol.Incremental, protocol.AppendDedup)
			configured.GenerationID, configured.MinimumGenerationID = generation, generation
			record := sdktest.Record(stream.ID(), fmt.Sprintf(`{"id":1,"code":"k%d"}`, generation))
			written := sdktest.New(t, Destination, map[string]any{"url": db.URL}).Write(sdktest.Catalog(configured), record, sdktest.Complete(stream.ID()))
			require.NoError(t, written.Err())
		}
		load("id", 0)
		load("code", 1)
		assert.Equal(t, []string{"k1"}, db.Rows("SELECT code FROM t"))
		assert.Equal(t, []string{"code"}, db.Rows("SELECT column_name FROM information_schema.statistics WHERE table_schema = database() AND table_name = 't'"))
	})
}

func TestDestinationLetsNoAdoptedTableChangeAValue(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, db *testenv.MySQLDB) {
		db.Must("CREATE TABLE t (k varchar(20) PRIMARY KEY)")
		require.ErrorContains(t, destAdopt(t, db, "", protocol.AppendDedup, `{"k":"a"}`), "such as a and A")
		err := destAdopt(t, db, "", protocol.Append, `{"k":"private 🎩"}`)
		require.Error(t, err, "latin1 has no such character")
		assert.NotContains(t, err.Error(), "private")
		require.NoError(t, destAdopt(t, db, "", protocol.Append, `{"k":"á"}`))

		db.Must("CREATE TABLE child (k varchar(20), FOREIGN KEY (k) REFERENCES t (k) ON DELETE CASCADE)")
		require.ErrorContains(t, destAdopt(t, db, "", protocol.Overwrite, `{"k":"b"}`), "child")
		assert.Equal(t, []string{"á"}, db.Rows("SELECT k FROM t"))

		db.Must("DROP TABLE child, t; CREATE TABLE t (k text) ENGINE = MyISAM")
		require.ErrorContains(t, destAdopt(t, db, "", protocol.Append, `{"k":"b"}`), "InnoDB")
	})
}

func TestDestinationStageNeedsOnlyTheDocumentedGrants(t *testing.T) {
	for _, flavor := range []testenv.Flavor{testenv.MariaDB, testenv.OracleMySQL} {
		db := destDB(flavor)(t)
		name := db.Rows("SELECT database()")[0]
		db.Must(fmt.Sprintf(`CREATE USER loader_%s IDENTIFIED BY 'p';
			GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, INDEX, DROP ON %[1]s.* TO loader_%[1]s`, name))
		db.Config["user"], db.Config["password"] = "loader_"+name, "p"
		for _, mode := range []string{"refresh", "overwrite", "refresh"} {
			db.LoadInSplits(t, mode, mode, func() {})
			assert.Equal(t, []string{mode + "|4"}, db.Rows("SELECT name, count(*) FROM users GROUP BY name"), flavor)
		}
	}
}

func TestAnUpsertTakesNoRowForAnotherByAKeyThatIsAddedDuringTheLoad(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, db *testenv.MySQLDB) {
		stream := protocol.Stream{Name: "t", SourceDefinedKey: [][]string{{"id"}}, JSONSchema: []byte(`{"properties":{"id":{"type":"integer"},"n":{"type":"integer"}}}`)}
		catalog := sdktest.Catalog(sdktest.Configure(stream, protocol.Incremental, protocol.AppendDedup))
		h := sdktest.New(t, Destination, map[string]any{"url": db.URL})
		require.NoError(t, h.Write(catalog, sdktest.Record(stream.ID(), `{"id":1,"n":5}`), sdktest.Complete(stream.ID())).Err())

		input, feed := io.Pipe()
		go func() {
			defer feed.Close()
			lines := json.NewEncoder(feed)
			assert.NoError(t, lines.Encode(sdktest.Record(stream.ID(), `{"id":1,"n":6}`)))
			assert.NoError(t, lines.Encode(sdktest.State(stream.ID(), `{}`)))
			assert.Eventually(t, func() bool { return db.Rows("SELECT n FROM t")[0] == "6" }, time.Minute, 10*time.Millisecond)
			db.Must("ALTER TABLE t ADD UNIQUE (n)")
			assert.NoError(t, lines.Encode(sdktest.Record(stream.ID(), `{"id":2,"n":6}`)))
			assert.NoError(t, lines.Encode(sdktest.Complete(stream.ID())))
		}()
		assert.Error(t, h.WriteFrom(catalog, input).Err())
		assert.Equal(t, []string{"1|6"}, db.Rows("SELECT id, n FROM t"))
	})
}
