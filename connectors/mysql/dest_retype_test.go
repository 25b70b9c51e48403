package mysql

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// destUpsert loads one record into the table t, whose key k has that kind.
func destUpsert(t *testing.T, db *testenv.MySQLDB, kind protocol.Kind, key string, generation int64) error {
	schema := protocol.Schema([]protocol.Column{{Name: "k", Type: protocol.Type{Kind: kind}}})
	stream := protocol.Stream{Name: "t", SourceDefinedKey: [][]string{{"k"}}, JSONSchema: schema}
	configured := sdktest.Configure(stream, protocol.Incremental, protocol.AppendDedup)
	configured.GenerationID, configured.MinimumGenerationID = generation, generation
	harness := sdktest.New(t, Destination, map[string]any{"url": db.URL})
	return harness.Write(sdktest.Catalog(configured), sdktest.Record(stream.ID(), `{"k":`+key+`}`), sdktest.Complete(stream.ID())).Err()
}

func TestT5AConversionToTextThatWasCutIsFinished(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, db *testenv.MySQLDB) {
		const at = `"2024-07-01T10:00:00Z"`
		require.NoError(t, destUpsert(t, db, protocol.KindTimestampTZ, at, 0))
		db.Must("CREATE TRIGGER cut BEFORE UPDATE ON t FOR EACH ROW SIGNAL SQLSTATE '45000'")
		require.Error(t, destUpsert(t, db, protocol.KindString, at, 0))
		require.Equal(t, []string{"2024-07-01 10:00:00.000000"}, db.Rows("SELECT k FROM t"))

		db.Must("DROP TRIGGER cut")
		require.NoError(t, destUpsert(t, db, protocol.KindString, at, 0))
		assert.Equal(t, []string{"2024-07-01T10:00:00Z"}, db.Rows("SELECT k FROM t"))
		assert.NotContains(t, db.Rows("SHOW CREATE TABLE t")[0], destRespellPrefix)
	})
}

// Release 0.1.0 gave a JSON key the column that a string has.
func TestAJSONKeyWithNoQuotesStillMatchesUntilAReload(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, db *testenv.MySQLDB) {
		require.NoError(t, destUpsert(t, db, protocol.KindString, `"1"`, 0))
		require.NoError(t, destUpsert(t, db, protocol.KindJSON, `"1"`, 0))
		assert.Equal(t, []string{"1"}, db.Rows("SELECT k FROM t"))

		require.NoError(t, destUpsert(t, db, protocol.KindJSON, `"1"`, 1))
		require.NoError(t, destUpsert(t, db, protocol.KindJSON, `1`, 0))
		assert.ElementsMatch(t, []string{`"1"`, "1"}, db.Rows("SELECT k FROM t"))
	})
}
