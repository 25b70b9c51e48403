package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// applyChanges loads records of a change log into the table t, which has the key id and the text v.
func applyChanges(t *testing.T, db *testenv.MySQLDB, records ...string) error {
	stream := protocol.Stream{Name: "t", SourceDefinedKey: [][]string{{"id"}}, JSONSchema: protocol.Schema([]protocol.Column{
		{Name: "id", Type: protocol.Type{Kind: protocol.KindInteger}, NotNull: true},
		{Name: "v", Type: protocol.Type{Kind: protocol.KindString}},
		{Name: cdc.FieldLSN, Type: protocol.Type{Kind: protocol.KindInteger}},
		{Name: protocol.FieldCDCDeletedAt, Type: protocol.Type{Kind: protocol.KindTimestampTZ}},
	})}
	configured := sdktest.Configure(stream, protocol.Incremental, protocol.AppendDedup)
	configured.CursorField = []string{cdc.FieldLSN}
	var messages []*protocol.Message
	for _, record := range records {
		messages = append(messages, sdktest.Record(stream.ID(), record))
	}
	messages = append(messages, sdktest.Complete(stream.ID()))
	return sdktest.New(t, Destination, map[string]any{"url": db.URL}).Write(sdktest.Catalog(configured), messages...).Err()
}

func TestALoggedRowThatIsTooLongForAStatementArrivesWithTheRetry(t *testing.T) {
	db := testenv.StartMySQL(t, testenv.MariaDB, "--max-allowed-packet=1M").Database(t)
	require.NoError(t, applyChanges(t, db, `{"id":1,"v":"old"}`))
	changes := []string{`{"id":1,"v":"newer"}`, fmt.Sprintf(`{"id":2,"v":%q}`, strings.Repeat("'", 700_000))}
	err := applyChanges(t, db, changes...)
	require.Error(t, err)
	assert.Equal(t, protocol.TransientError, protocol.AsFailure(err).Kind)
	assert.Equal(t, []string{"old"}, db.Rows("SELECT v FROM t"))
	require.NoError(t, applyChanges(t, db, changes...))
	assert.Equal(t, []string{"5", "700000"}, db.Rows("SELECT length(v) FROM t ORDER BY id"))
}

func TestALogMayMoveAValueThatIsUniqueByItsPrefix(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, db *testenv.MySQLDB) {
		require.NoError(t, applyChanges(t, db, `{"id":1,"v":"a"}`))
		db.Must("CREATE UNIQUE INDEX one_v ON t (v(20))")
		require.NoError(t, applyChanges(t, db, `{"id":1,"_ab_cdc_deleted_at":"2024-07-01T12:00:00Z"}`, `{"id":2,"v":"a"}`))
		require.Error(t, applyChanges(t, db, `{"id":3,"v":"a"}`))
		assert.Equal(t, []string{"2|a"}, db.Rows("SELECT id, v FROM t"))
	})
}
