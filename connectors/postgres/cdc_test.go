package postgres

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/cdc/cdctest"
	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

const docsTable = `CREATE TABLE docs (id int PRIMARY KEY, n int, body text); ALTER TABLE docs ALTER body SET STORAGE EXTERNAL;`

func captureDB(t *testing.T, tables string) readtest.Database {
	db := sourceDB(t).With("replication", "cdc")
	db.Must(tables)
	return db
}

func TestTheSuiteOfChangeDataCapture(t *testing.T) {
	cdctest.Suite{
		Open:         func(t *testing.T) readtest.Database { return sourceDB(t).With("replication", "cdc") },
		DocsTable:    docsTable,
		LogWholeRows: "ALTER TABLE docs REPLICA IDENTITY FULL;",
	}.Run(t)
}

func TestAnAppendedLogGetsWhatAStatementDidNotLog(t *testing.T) {
	db := captureDB(t, `CREATE TYPE mood AS ENUM ('sad');
		CREATE TABLE docs (id int PRIMARY KEY, n int, name varchar(5), mood mood); INSERT INTO docs VALUES (1, 0, 'a', 'sad'), (2, 0, NULL, 'sad')`)
	s := cdctest.Sync(db, "docs", protocol.Append)
	s.Run()
	cdctest.AppendsWhatIsNotLogged(s, db, "ALTER TABLE docs ALTER name TYPE text")

	cdctest.Alter(s, db, "ALTER TYPE mood RENAME VALUE 'sad' TO 'glad'")
	assert.ErrorContains(t, s.Try(), "a label of an enum was renamed")
	cdctest.Alter(s, db, "ALTER TABLE docs ALTER n TYPE bigint USING n + 1")
	f := s.Try()
	require.ErrorContains(t, f, `column "n" was altered`)
	assert.Contains(t, f.Hint, "--refresh=public.docs --keep-history")

	s.Features = []protocol.Feature{protocol.FeatureSendsOnce}
	assert.Empty(t, s.Run(), "a webhook has no rows to bring up to date")
}

func TestTheStateOfALogBetraysNoLiteralOfAHiddenColumn(t *testing.T) {
	db := captureDB(t, docsTable)
	s := cdctest.Sync(db, "docs", protocol.Append)
	s.Lighter.Where, s.Lighter.Protection = "body = 'a'", protocol.Protection{Names: []string{"body"}, FilterKey: []byte("a key")}
	s.Run()
	state, err := json.Marshal(s.State)
	require.NoError(t, err)
	assert.NotContains(t, string(state), digest(s.Lighter.Where))
	s.Run()
	s.Lighter.Where = "body = 'b'"
	assert.ErrorContains(t, s.Try(), "its where has changed")
}

func TestALostPartitionIsNeverPassedOver(t *testing.T) {
	db := captureDB(t, "CREATE TABLE docs (id int PRIMARY KEY, n int) PARTITION BY RANGE (id)")
	s := cdctest.Sync(db, "docs", protocol.AppendDedup)
	s.Run()
	db.Must("CREATE TABLE part PARTITION OF docs DEFAULT; INSERT INTO docs VALUES (1, 0); DROP TABLE part")
	assert.ErrorContains(t, s.Try(), "a partition was dropped")
	s.DestinationMode = protocol.Append
	f := s.Try()
	require.ErrorContains(t, f, "a partition was dropped")
	assert.Contains(t, f.Hint, "keep_dropped_partitions")
	s.Harness = db.With("keep_dropped_partitions", true).Harness()
	assert.Equal(t, "[1:0:null]", cdctest.RunDocs(s))
}

func TestChangesUnderAnotherIdentityAreRefused(t *testing.T) {
	db := captureDB(t, docsTable+"ALTER TABLE docs ALTER n SET NOT NULL; CREATE UNIQUE INDEX by_n ON docs (n); INSERT INTO docs VALUES (1, 0)")
	s := cdctest.Sync(db, "docs", protocol.AppendDedup)
	s.Run()
	db.Must("ALTER TABLE docs REPLICA IDENTITY USING INDEX by_n; DELETE FROM docs; ALTER TABLE docs REPLICA IDENTITY DEFAULT")
	assert.ErrorContains(t, s.Try(), "another key or replica identity")
}

func TestCheckGivesTheSQLThatCaptureNeeds(t *testing.T) {
	db := sourceAt(t, testenv.StartPostgres(t, "wal_level=replica", "fsync=off").Database(t).URL).With("replication", "cdc")
	f := protocol.AsFailure(asReader(db, "").Harness().Check())
	assert.Contains(t, f.Hint, "ALTER SYSTEM SET wal_level = logical; ALTER ROLE "+strings.ToLower(t.Name())+" REPLICATION; and restart")
}

func TestAnAdministratorCanPublishForAReader(t *testing.T) {
	admin := captureDB(t, docsTable+"INSERT INTO docs VALUES (1, 0); CREATE TABLE guarded (id int PRIMARY KEY); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY")
	db := asReader(admin, "ALTER ROLE reader REPLICATION; GRANT SELECT ON docs, guarded TO reader")
	out, _ := db.Harness().Request(protocol.Request{Command: protocol.CommandCheck})
	require.NoError(t, out.Err())
	assert.Regexp(t, "GRANT CREATE ON DATABASE.*GRANT postgres TO.*guarded.*row-level security", fmt.Sprint(out.Notices(protocol.NoticeWarning)))

	s := cdctest.Sync(db, "docs", protocol.AppendDedup)
	_, sql, found := strings.Cut(s.Try().Hint, "sync again: ")
	require.True(t, found)
	admin.Must(sql)
	assert.Equal(t, "[1:0:null]", cdctest.RunDocs(s))
	admin.Must("DELETE FROM docs")
	assert.Equal(t, "[-1]", cdctest.RunDocs(s))
}

func TestCaptureChecksItsState(t *testing.T) {
	db := captureDB(t, docsTable+"INSERT INTO docs VALUES (1, 0), (2, 0)")
	s := cdctest.Sync(db, "docs", protocol.AppendDedup)
	s.Run()
	var now logState
	var table tableState
	require.NoError(t, json.Unmarshal(s.State.Global.Shared, &now))
	require.NoError(t, json.Unmarshal(s.State.Global.Streams[0].State, &table))
	var database string
	require.NoError(t, db.Pool.QueryRow("SELECT oid::text FROM pg_database WHERE datname = current_database()").Scan(&database))
	named := sha256.Sum256(fmt.Appendf(nil, `["default" "" %q]`, database))
	assert.Equal(t, fmt.Sprintf("lighter_default_%.6x", named), now.Slot, "an upgrade must not rename a slot")
	lsn, _ := now.LSN.MarshalText()
	set := func(version int, slot, history string) {
		s.State.Global.Shared = fmt.Appendf(nil, `{"version":%d,"slot":%q,"lsn":%q,"serial":"0/1","history":%q,"tables":[%d]}`, version, slot, lsn, history, table.OID)
		s.State.Global.Streams[0].State = fmt.Appendf(nil, `{"version":1,"cursor":"_ab_cdc_lsn","lsn":%q,"oid":%d,"published":%q,
			"columns":{"id":"273d77cefe96","n":"47f3e56ba1be","body":"8a3b31980c18"},"versions":"","file":%d,"order":["id"],"at":["1"]}`, lsn, table.OID, table.Published, table.File)
	}
	set(2, now.Slot, now.History)
	assert.ErrorContains(t, s.Try(), "newer connector")
	set(1, "lighter_other", now.History)
	assert.ErrorContains(t, s.Try(), "another connection")
	set(1, now.Slot, "1/2/00000002")
	assert.ErrorContains(t, s.Try(), "failed over or been restored")
	set(1, now.Slot, now.History)
	assert.Equal(t, "[2:0:null]", cdctest.RunDocs(s))
}

func TestACapturedByteThatIsNoTextIsFlagged(t *testing.T) {
	server := testenv.Postgres(t)
	server.Must("CREATE DATABASE raw_capture ENCODING 'SQL_ASCII' TEMPLATE template0")
	db := sourceAt(t, server.Server.URL("raw_capture")).With("replication", "cdc")
	db.Must(docsTable)
	s := cdctest.Sync(db, "docs", protocol.Append)
	s.Lighter.Where = "n = 0"
	s.Run()
	db.Must(`INSERT INTO docs VALUES (1, 0, E'a\xff')`)
	assert.Len(t, s.Run(), 1)
	assert.Equal(t, `\x61ff`, s.Meta()[0].Changes[0].Original)
}

func FuzzRowMessage(f *testing.F) {
	f.Add([]byte("\x00\x00\x40\x00K\x00\x02t\x00\x00\x00\x011nN\x00\x02t\x00\x00\x00\x00u"))
	f.Add([]byte("\x00\x00\x40\x00N\x00\x01t\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var m rowMessage
		if m.parse(data) != nil {
			return
		}
		size := 4
		for tuple, present := range map[*tuple]bool{&m.old: m.hasOld, &m.new: m.hasNew} {
			if present {
				size += 3 + len(tuple.values)
			}
			for _, value := range tuple.values {
				if value != nil {
					size += 4 + len(value)
				}
			}
		}
		assert.Len(t, data, size, "every byte is accounted for")
	})
}
