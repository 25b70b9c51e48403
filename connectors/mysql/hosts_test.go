package mysql

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestATunnelCarriesReadsAndLoads(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, server *testenv.MySQLDB) {
		direct := sourceOf(t, server)
		db := direct.With("ssh", testenv.SSH(t).Tunnel())
		if server.Server.Flavor == testenv.OracleMySQL { // MariaDB has no id of its own
			readtest.SameIdentity(direct, db)
		}
		stream := protocol.Stream{Name: "t", JSONSchema: []byte(`{"properties":{"id":{"type":"integer"}}}`)}
		catalog := sdktest.Catalog(sdktest.Configure(stream, protocol.FullRefresh, protocol.Overwrite))
		require.NoError(t, sdktest.New(t, Destination, db.Config).Write(catalog, sdktest.Record(stream.ID(), `{"id":7}`), sdktest.Complete(stream.ID())).Err())
		assert.Equal(t, []int64{7}, readtest.IDs(db.Sync("t", "").Run()))

		db.Must("CREATE TABLE large (pad text); INSERT INTO large VALUES (repeat('x', 50000))")
		for range 6 {
			db.Must("INSERT INTO large SELECT * FROM large")
		}
		readtest.ThroughATunnelThatIsCut(direct)
	})
}

func TestMariaDBIsKnownByTheSSHServerThatLeadsToIt(t *testing.T) {
	db := sourceOf(t, testenv.MySQL(t, testenv.MariaDB))
	identify := func(bastion *testenv.SSHServer) *protocol.Identity {
		out, reply := sdktest.New(t, Source, db.With("ssh", bastion.Tunnel()).Config).Request(protocol.Request{Command: protocol.CommandCheck})
		require.NoError(t, out.Err())
		return reply.Identity
	}
	bastion := testenv.SSH(t)
	atAnotherPort, _ := bastion.Proxy(t)
	first, second := identify(bastion), identify(atAnotherPort)
	assert.Equal(t, first.Address, second.Address)
	assert.NotEqual(t, first.Instance, second.Instance)
}

// The rules are the whole server's, so this test must not run beside others.
func TestM4EveryTableGetsAPrimaryKeyWhereOneIsRequired(t *testing.T) {
	for rule, flavor := range map[string]testenv.Flavor{
		"sql_require_primary_key": testenv.OracleMySQL, "sql_generate_invisible_primary_key": testenv.OracleMySQL, "innodb_force_primary_key": testenv.MariaDB,
	} {
		t.Run(rule, func(t *testing.T) {
			db := destDB(flavor)(t)
			load := func(table, columns string, mode protocol.DestinationMode, records ...string) {
				t.Helper()
				stream := protocol.Stream{Name: table, JSONSchema: []byte(`{"properties":{"id":{"type":"integer"}` + columns + `}}`)}
				if mode == protocol.AppendDedup {
					stream.SourceDefinedKey = [][]string{{"id"}}
				}
				var input []*protocol.Message
				for _, record := range records {
					input = append(input, sdktest.Record(stream.ID(), record))
				}
				catalog := sdktest.Catalog(sdktest.Configure(stream, protocol.Incremental, mode))
				require.NoError(t, sdktest.New(t, Destination, db.Config).Write(catalog, append(input, sdktest.Complete(stream.ID()))...).Err())
			}
			ids := func(table string) []string { return db.Rows("SELECT id FROM " + table + " ORDER BY id") }
			key := func() []string {
				return db.Rows("SELECT column_name FROM information_schema.statistics WHERE table_schema = database() AND table_name = 't' AND index_name = 'PRIMARY'")
			}
			const wider = `,"v":{"type":"string"}`
			load("older", "", protocol.Append, `{"id":1}`)
			if rule == "sql_generate_invisible_primary_key" { // as the server made it for release 0.1.0
				db.Must("ALTER TABLE older ADD my_row_id bigint unsigned AUTO_INCREMENT INVISIBLE PRIMARY KEY FIRST")
			}
			db.Must("SET GLOBAL " + rule + " = ON")
			defer db.Must("SET GLOBAL " + rule + " = OFF")
			load("older", wider, protocol.Append, `{"id":1,"v":"a"}`)
			assert.Equal(t, []string{"1", "1"}, ids("older"))
			load("older", wider, protocol.AppendDedup, `{"id":1}`)
			assert.Equal(t, []string{"1"}, ids("older"))

			load("t", "", protocol.Overwrite, `{"id":9}`)
			load("t", "", protocol.Overwrite, `{"id":1}`)
			load("t", wider, protocol.Append, `{"id":2}`)
			assert.Equal(t, []string{rowKeyColumn}, key())
			assert.Len(t, db.Rows("SELECT * FROM t WHERE id = 1")[0], len("1|NULL|NULL"), "the row key is invisible")

			load("t", wider, protocol.AppendDedup, `{"id":2}`, `{"id":3}`)
			assert.Equal(t, []string{"id"}, key())
			load("t", wider, protocol.Append, `{"id":3}`)
			assert.Equal(t, []string{"1", "2", "3", "3"}, ids("t"))
			load("t", wider, protocol.AppendDedup, `{"id":3}`, `{"id":null}`)
			assert.Equal(t, []string{"NULL", "1", "2", "3"}, ids("t"))

			for _, mode := range []string{"overwrite", "refresh"} {
				db.LoadInSplits(t, mode, mode, func() {})
				assert.Equal(t, []string{"4"}, db.Rows("SELECT count(*) FROM users WHERE name = '"+mode+"'"))
			}
		})
	}
}
