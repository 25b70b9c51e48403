package postgres

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

const (
	destStageOID   = `SELECT oid FROM pg_class WHERE relname LIKE '\_lighter\_stage\_%' AND relkind = 'r'`
	destUsersOID   = "SELECT 'users'::regclass::oid"
	destCountUsers = "SELECT name, count(*) FROM users GROUP BY name"
	destSnapshot   = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"
)

func TestDestinationSwapsAStageInWithoutACopy(t *testing.T) {
	db, elsewhere := destDB(t), testenv.Postgres(t)
	elsewhere.Must(destSnapshot)
	for _, mode := range []string{"refresh", "overwrite"} {
		var stage []string
		db.LoadInSplits(t, mode, "x", func() { stage = db.Rows(destStageOID) })
		assert.Equal(t, stage, db.Rows(destUsersOID), mode)
	}
}

func TestDestinationStageIsWholeToEveryReader(t *testing.T) {
	db := testenv.Postgres(t)
	reader := db.Server.Connect(t, db.Name)
	for _, mode := range []string{"refresh", "overwrite"} { // the first makes the table
		destSuiteDB(db).LoadInSplits(t, mode, mode, func() { reader.Must(destSnapshot) })
		assert.Equal(t, []string{mode + "|4"}, reader.Rows(destCountUsers))
		reader.Must("COMMIT")
		assert.Equal(t, []string{"t"}, db.Rows("SELECT indisprimary FROM pg_index WHERE indrelid = 'users'::regclass"))
		assert.Empty(t, db.Rows(destStageOID))
	}
}

// The user is not one who may see what other sessions do.
func TestDestinationStageIsWholeToOtherUsersAndOnAStandby(t *testing.T) {
	server := testenv.StartPostgres(t)
	db := server.Database(t)
	db.Must("CREATE USER loader PASSWORD 'p'; GRANT CREATE ON SCHEMA public TO loader")
	loader := destSuiteDB(db)
	loader.Config["user"], loader.Config["password"] = "loader", "p"

	reader := server.Connect(t, db.Name)
	loader.LoadInSplits(t, "overwrite", "x", func() { reader.Must(destSnapshot) })
	assert.Equal(t, []string{"x|4"}, reader.Rows(destCountUsers))
	reader.Must("COMMIT")

	standby := server.Standby(t).Connect(t, db.Name)
	replay := func() {
		position := db.Rows("SELECT pg_current_wal_flush_lsn()")[0]
		standby.Must(fmt.Sprintf("DO $$ BEGIN WHILE pg_last_wal_replay_lsn() < '%s' LOOP PERFORM pg_sleep(0.01); END LOOP; END $$", position))
	}
	loader.LoadInSplits(t, "overwrite", "y", func() {
		replay()
		standby.Must(destSnapshot)
	})
	replay()
	assert.Equal(t, []string{"y|4"}, standby.Rows(destCountUsers))
}

func TestDestinationCopiesAStageForAStandbyThatIsCutOff(t *testing.T) {
	db := testenv.StartPostgres(t).Database(t)
	db.Must("SELECT pg_create_physical_replication_slot('standby', true)")
	var stage []string
	destSuiteDB(db).LoadInSplits(t, "overwrite", "x", func() { stage = db.Rows(destStageOID) })
	assert.NotEqual(t, stage, db.Rows(destUsersOID))
	assert.Equal(t, []string{"x|4"}, db.Rows(destCountUsers))
}

func TestDestinationCopiesAStageWhereAStandbyWouldLeaveNoTrace(t *testing.T) {
	archiving, likeAurora := testenv.StartPostgres(t, "archive_mode=on", "archive_command=true").Database(t), testenv.Postgres(t)
	likeAurora.Must("CREATE FUNCTION aurora_version() RETURNS text RETURN '15'")
	for _, db := range []*testenv.PostgresDB{archiving, likeAurora} {
		var stage []string
		destSuiteDB(db).LoadInSplits(t, "overwrite", "x", func() { stage = db.Rows(destStageOID) })
		assert.NotEqual(t, stage, db.Rows(destUsersOID))
		assert.Equal(t, []string{"x|4"}, db.Rows(destCountUsers))
	}
}

func TestDestinationStageKeepsGrants(t *testing.T) {
	db := destDB(t)
	db.LoadInSplits(t, "overwrite", "old", func() {})
	db.LoadInSplits(t, "overwrite", "new", func() { db.Must("GRANT SELECT ON users TO PUBLIC") })
	assert.Equal(t, []string{"new|4"}, db.Rows(destCountUsers))
	assert.Equal(t, []string{"t"}, db.Rows("SELECT has_table_privilege('public', 'users', 'SELECT')"))
}

func TestDestinationNeedsTheRecordsOfStagesOnlyForSplits(t *testing.T) {
	db := testenv.Postgres(t)
	destSuiteDB(db).LoadInSplits(t, "overwrite", "x", func() {})
	db.Must(fmt.Sprintf(`CREATE USER second_%s PASSWORD 'p'; GRANT CREATE ON SCHEMA public TO second_%[1]s;
		GRANT ALL ON _lighter_tables, _lighter_checkpoints TO second_%[1]s`, db.Name))
	config := map[string]any{"url": db.URL, "user": "second_" + db.Name, "password": "p"}
	second := sdktest.New(t, Destination, config)

	out, _ := second.Request(protocol.Request{Command: protocol.CommandStages, Connection: "main"})
	require.NoError(t, out.Err())
	require.NoError(t, destLoad{config: config}.run(t, `{"id":1}`).Err())

	stream := protocol.Stream{Name: "large", JSONSchema: []byte(`{"properties":{"id":{"type":"integer"}}}`)}
	catalog := sdktest.Catalog(sdktest.Configure(stream, protocol.FullRefresh, protocol.Overwrite))
	open := protocol.Request{Command: protocol.CommandOpenStage, Catalog: catalog, Stage: &protocol.Stage{}}
	out, _ = second.Request(open)
	require.Error(t, out.Err())
	assert.Contains(t, protocol.AsFailure(out.Err()).Hint, "_lighter_splits")

	db.Must("GRANT SELECT, INSERT, UPDATE, DELETE ON _lighter_stages, _lighter_splits TO second_" + db.Name)
	out, _ = second.Request(open)
	require.NoError(t, out.Err())
}
