package postgres

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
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

// captureOf follows "docs" for a destination that advertises no feature, and so does what any other would.
func captureOf(db readtest.Database, mode protocol.DestinationMode) *readtest.Sync {
	s := db.Sync("docs", cdc.FieldLSN)
	s.DestinationMode, s.PrimaryKey = mode, s.Stream.SourceDefinedKey
	db.T.Cleanup(func() { s.Request(protocol.Request{Command: protocol.CommandRelease}) })
	return s
}

type doc struct {
	ID, N   int
	Body    *string
	LSN     uint64  `json:"_ab_cdc_lsn"`
	Deleted *string `json:"_ab_cdc_deleted_at"`
}

func decodeDocs(t *testing.T, records []string) []doc {
	var docs []doc
	require.NoError(t, json.Unmarshal([]byte("["+strings.Join(records, ",")+"]"), &docs))
	return docs
}

// String is like "1:0:5000" for a row with a body of that length, and "-1" for its delete.
func (d doc) String() string {
	switch {
	case d.Deleted != nil:
		return fmt.Sprint("-", d.ID)
	case d.Body == nil:
		return fmt.Sprintf("%d:%d:null", d.ID, d.N)
	}
	return fmt.Sprintf("%d:%d:%d", d.ID, d.N, len(*d.Body))
}

func runDocs(t *testing.T, s *readtest.Sync) string { return fmt.Sprint(decodeDocs(t, s.Run())) }

func TestQ8AnyDestinationGetsUnchangedValues(t *testing.T) {
	db := captureDB(t, docsTable+"INSERT INTO docs VALUES (1, 0, repeat('x', 1000000)), (2, 0, repeat('x', 5000))")
	s := captureOf(db, protocol.Append)
	s.Run()
	db.Must("UPDATE docs SET n = 1 WHERE id = 1; INSERT INTO docs VALUES (3, 0, ''); UPDATE docs SET n = 1 WHERE id = 2; DELETE FROM docs WHERE id = 2")
	assert.Equal(t, "[1:1:1000000 3:0:0 2:1:null -2]", runDocs(t, s))
	assert.Equal(t, []protocol.Change{{Field: "body", Change: protocol.ChangeNulled, Reason: protocol.ReasonSourceRetrieval}}, s.Meta()[2].Changes)
}

func TestATruncateIsNeverPassedOver(t *testing.T) {
	db := captureDB(t, docsTable)
	s := captureOf(db, protocol.AppendDedup)
	s.Run()
	db.Must("TRUNCATE docs")
	f := s.Try()
	require.ErrorContains(t, f, "it was truncated")
	assert.Contains(t, f.Hint, "--refresh=public.docs --keep-history")

	s.DestinationMode = protocol.Append
	assert.Equal(t, "[-0]", runDocs(t, s))
	assert.Contains(t, s.Warnings(), "truncated")
}

func TestAnAppendedFilterReportsRowsThatLeaveIt(t *testing.T) {
	db := captureDB(t, docsTable+"ALTER TABLE docs REPLICA IDENTITY FULL; INSERT INTO docs VALUES (1, 0), (2, 9), (3, 9), (4, 9)")
	s := captureOf(db, protocol.Append)
	s.Lighter.Where = "n < 5"
	assert.Equal(t, "[1:0:null]", runDocs(t, s))
	db.Must("UPDATE docs SET n = 8 WHERE id < 3; UPDATE docs SET n = 1 WHERE id = 3; DELETE FROM docs WHERE id > 2; ALTER TABLE docs ADD more int")
	s.Stream = s.Discover()[0]
	assert.Equal(t, "[-1 3:1:null -3]", runDocs(t, s))
}

func TestAnAppendedLogGetsWhatAStatementDidNotLog(t *testing.T) {
	db := captureDB(t, `CREATE TYPE mood AS ENUM ('sad');
		CREATE TABLE docs (id int PRIMARY KEY, n int, name varchar(5), mood mood); INSERT INTO docs VALUES (1, 0, 'a', 'sad'), (2, 0, NULL, 'sad')`)
	s := captureOf(db, protocol.Append)
	s.Run()
	alter := func(statement string) {
		db.Must(statement)
		s.Stream = s.Discover()[0]
	}
	for _, step := range []struct{ statement, appended string }{
		{"ALTER TABLE docs ADD empty int; UPDATE docs SET empty = 1 WHERE id = 2", "[2:0:null]"},
		{"ALTER TABLE docs ALTER name TYPE text", "[]"},
		{"ALTER TABLE docs RENAME name TO title", "[1:0:null]"},
		{"ALTER TABLE docs ADD body text DEFAULT 'abc'", "[1:0:3 2:0:3]"},
		{"ALTER TABLE docs DROP body, ADD body text", "[1:0:null 2:0:null]"},
	} {
		alter(step.statement)
		assert.Equal(t, step.appended, runDocs(t, s), step.statement)
		assert.Empty(t, s.Warnings(), step.statement)
	}

	alter("ALTER TYPE mood RENAME VALUE 'sad' TO 'glad'")
	assert.ErrorContains(t, s.Try(), "a label of an enum was renamed")
	alter("ALTER TABLE docs ALTER n TYPE bigint USING n + 1")
	f := s.Try()
	require.ErrorContains(t, f, `column "n" was altered`)
	assert.Contains(t, f.Hint, "--refresh=public.docs --keep-history")

	s.Features = []protocol.Feature{protocol.FeatureSendsOnce}
	assert.Empty(t, s.Run(), "a webhook has no rows to bring up to date")
}

func TestTheStateOfALogBetraysNoLiteralOfAHiddenColumn(t *testing.T) {
	db := captureDB(t, docsTable)
	s := captureOf(db, protocol.Append)
	s.Lighter.Where, s.Lighter.Protection = "body = 'a'", protocol.Protection{Names: []string{"body"}, FilterKey: []byte("a key")}
	s.Run()
	state, err := json.Marshal(s.State)
	require.NoError(t, err)
	assert.NotContains(t, string(state), digest(s.Lighter.Where))
	s.Run()
	s.Lighter.Where = "body = 'b'"
	assert.ErrorContains(t, s.Try(), "its where has changed")
}

// The destination here is the worst that the protocol allows: it keeps records
// that it never confirmed, and settles each key by the highest cursor.
func TestCutReadsEndEqualToTheSource(t *testing.T) {
	for seed, where := range []string{"", "n % 3 > 0"} {
		random := rand.New(rand.NewPCG(uint64(seed), 9))
		db := captureDB(t, docsTable+"INSERT INTO docs SELECT n, n, repeat('x', 3000 + n) FROM generate_series(1, 40) n").With("checkpoint_rows", 4)
		s := captureOf(db, protocol.AppendDedup)
		s.Lighter.Where = where
		loaded := map[int]doc{}
		keep := func(records []string) {
			for _, d := range decodeDocs(t, records) {
				if d.LSN >= loaded[d.ID].LSN {
					loaded[d.ID] = d
				}
			}
		}
		for round := range 8 {
			confirmed := s.Cut(func(checkpoints int) int { return random.IntN(min(checkpoints, round+1)) })
			all := s.Output.Records("docs")
			keep(all[:len(confirmed)+random.IntN(len(all)-len(confirmed)+1)])
			for range 12 {
				db.Must(fmt.Sprintf([]string{
					"INSERT INTO docs VALUES (%d, %d, repeat('y', 4000 + %[2]d)) ON CONFLICT (id) DO UPDATE SET body = excluded.body",
					"UPDATE docs SET n = %[2]d WHERE id = %[1]d",
					"UPDATE docs SET id = %[2]d WHERE id = %[1]d AND NOT EXISTS (SELECT FROM docs WHERE id = %[2]d)",
					"DELETE FROM docs WHERE id IN (%d, -%d)",
				}[random.IntN(4)], 1+random.IntN(50), 1+random.IntN(50)))
			}
		}
		keep(s.Run())
		var got []string
		for _, d := range loaded {
			if d.Deleted == nil {
				got = append(got, d.String())
			}
		}
		full := db.Sync("docs", "")
		full.Lighter.Where = where
		assert.ElementsMatch(t, strings.Fields(strings.Trim(runDocs(t, full), "[]")), got, "where %q", where)
	}
}

func TestASnapshotResumesOnlyWhereThatRepeatsNothing(t *testing.T) {
	tables := docsTable + "INSERT INTO docs SELECT generate_series(1, 5), 0"
	db := captureDB(t, tables).With("checkpoint_rows", 2)
	s := captureOf(db, protocol.AppendDedup)
	assert.Len(t, s.Cut(func(int) int { return 2 }), 2)
	db.Must("DELETE FROM docs WHERE id IN (1, 4)")
	assert.Equal(t, "[-1 -4 3:0:null 5:0:null]", runDocs(t, s))

	db = captureDB(t, tables).With("checkpoint_rows", 2)
	s = captureOf(db, protocol.Append)
	assert.Empty(t, s.Cut(func(int) int { return 1 }))
	db.Must("DELETE FROM docs WHERE id IN (1, 4); INSERT INTO docs VALUES (6, 0)")
	assert.Equal(t, "[2:0:null 3:0:null 5:0:null 6:0:null]", runDocs(t, s))
	assert.Empty(t, s.Run())
}

func TestCheckpointsFallBetweenTransactions(t *testing.T) {
	db := captureDB(t, docsTable).With("checkpoint_rows", 1)
	s := captureOf(db, protocol.Append)
	s.Run()
	commit := db.Begin("INSERT INTO docs VALUES (9, 0)")
	db.Must("INSERT INTO docs SELECT generate_series(1, 3), 0")
	db.Must("INSERT INTO docs SELECT generate_series(4, 5), 0")
	assert.Equal(t, []int64{1, 2, 3}, readtest.IDs(s.Cut(func(int) int { return 1 })))
	assert.Equal(t, []int64{4, 5}, readtest.IDs(s.Run()))
	commit()
	assert.Equal(t, []int64{9}, readtest.IDs(s.Run()))
}

func TestALostPartitionIsNeverPassedOver(t *testing.T) {
	db := captureDB(t, "CREATE TABLE docs (id int PRIMARY KEY, n int) PARTITION BY RANGE (id)")
	s := captureOf(db, protocol.AppendDedup)
	s.Run()
	db.Must("CREATE TABLE part PARTITION OF docs DEFAULT; INSERT INTO docs VALUES (1, 0); DROP TABLE part")
	assert.ErrorContains(t, s.Try(), "a partition was dropped")
	s.DestinationMode = protocol.Append
	f := s.Try()
	require.ErrorContains(t, f, "a partition was dropped")
	assert.Contains(t, f.Hint, "keep_dropped_partitions")
	s.Harness = db.With("keep_dropped_partitions", true).Harness()
	assert.Equal(t, "[1:0:null]", runDocs(t, s))
}

func TestChangesUnderAnotherIdentityAreRefused(t *testing.T) {
	db := captureDB(t, docsTable+"ALTER TABLE docs ALTER n SET NOT NULL; CREATE UNIQUE INDEX by_n ON docs (n); INSERT INTO docs VALUES (1, 0)")
	s := captureOf(db, protocol.AppendDedup)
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

	s := captureOf(db, protocol.AppendDedup)
	_, sql, found := strings.Cut(s.Try().Hint, "sync again: ")
	require.True(t, found)
	admin.Must(sql)
	assert.Equal(t, "[1:0:null]", runDocs(t, s))
	admin.Must("DELETE FROM docs")
	assert.Equal(t, "[-1]", runDocs(t, s))
}

func TestCaptureChecksItsState(t *testing.T) {
	db := captureDB(t, docsTable+"INSERT INTO docs VALUES (1, 0), (2, 0)")
	s := captureOf(db, protocol.AppendDedup)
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
	assert.Equal(t, "[2:0:null]", runDocs(t, s))
}

func TestACapturedByteThatIsNoTextIsFlagged(t *testing.T) {
	server := testenv.Postgres(t)
	server.Must("CREATE DATABASE raw_capture ENCODING 'SQL_ASCII' TEMPLATE template0")
	db := sourceAt(t, server.Server.URL("raw_capture")).With("replication", "cdc")
	db.Must(docsTable)
	s := captureOf(db, protocol.Append)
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
