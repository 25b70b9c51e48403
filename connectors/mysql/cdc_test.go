package mysql

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/cdc/cdctest"
	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// A write that is logged as a statement concerns every capture of its server, so these tests must not run in parallel.

const docsTable = "CREATE TABLE docs (id int PRIMARY KEY, n int, body text);"

var flavors = []testenv.Flavor{testenv.MariaDB, testenv.OracleMySQL}

func captureOf(t testing.TB, server *testenv.MySQLDB) readtest.Database {
	return sourceOf(t, server).With("replication", "cdc")
}

func eachLog(t *testing.T, test func(t *testing.T, server *testenv.MySQLDB)) {
	for _, flavor := range flavors {
		t.Run(string(flavor), func(t *testing.T) { test(t, testenv.LoggingMySQL(t, flavor)) })
	}
}

func isMariaDB(server *testenv.MySQLDB) bool { return server.Server.Flavor == testenv.MariaDB }

// setGlobal changes a variable until the test ends.
func setGlobal(t *testing.T, server *testenv.MySQLDB, name, value string) {
	server.Must(fmt.Sprintf("SET @old_%s = @@global.%[1]s; SET GLOBAL %[1]s = %s", name, value))
	t.Cleanup(func() { server.Must(fmt.Sprintf("SET GLOBAL %s = @old_%[1]s", name)) })
}

// A mirror is what a SQL destination would hold of a table that is upserted.
type mirror struct {
	*readtest.Sync
	db   readtest.Database
	rows map[string]map[string]json.RawMessage
	// replaced says that the last run has emptied it.
	replaced bool
}

func newMirror(db readtest.Database, table string) *mirror {
	m := &mirror{Sync: cdctest.Sync(db, table, protocol.AppendDedup), db: db, rows: map[string]map[string]json.RawMessage{}}
	m.Features = []protocol.Feature{protocol.FeatureUnchanged}
	return m
}

// check runs with a new catalog, and requires that the rows are then those of a full read. It returns how many records came.
func (m *mirror) check(what string) int {
	m.T.Helper()
	full := m.db.Sync(m.Stream.Name, "")
	full.Lighter.Where = m.Lighter.Where
	m.Stream, m.PrimaryKey = full.Stream, full.Stream.SourceDefinedKey
	records := m.Run()
	m.replaced = m.apply(m.rows, records, m.Meta())
	want := map[string]map[string]json.RawMessage{}
	m.apply(want, full.Run(), full.Meta())
	require.Equal(m.T, slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(m.rows)), what)
	for key, row := range want {
		for name, value := range row {
			got := string(m.rows[key][name])
			if got != string(value) && (got != "" || string(value) != "null") {
				require.Equal(m.T, string(value), got, "%s: column %s of row %s", what, name, key)
			}
		}
	}
	return len(records)
}

// apply keeps a flagged value as its original.
func (m *mirror) apply(rows map[string]map[string]json.RawMessage, records []string, metas []protocol.RecordMeta) (emptied bool) {
	for i, record := range records {
		var row map[string]json.RawMessage
		require.NoError(m.T, json.Unmarshal([]byte(record), &row))
		for _, change := range metas[i].Changes {
			row[change.Field] = []byte(change.Original)
		}
		for name, exact := range metas[i].Exact {
			row[name] = []byte(exact)
		}
		key := ""
		for _, path := range m.PrimaryKey {
			key += string(row[path[0]]) + " "
		}
		switch deleted := string(row[protocol.FieldCDCDeletedAt]); {
		case metas[i].Truncate:
			clear(rows)
			emptied = true
		case deleted != "" && deleted != "null":
			delete(rows, key)
		case rows[key] == nil:
			rows[key] = row
		default:
			maps.Copy(rows[key], row)
		}
	}
	return emptied
}

func TestTheSuiteOfChangeDataCapture(t *testing.T) {
	for _, flavor := range flavors {
		open := func(t *testing.T) readtest.Database { return captureOf(t, testenv.LoggingMySQL(t, flavor)) }
		t.Run(string(flavor), cdctest.Suite{Open: open, DocsTable: docsTable}.Run)
	}
}

// The delay keeps each transaction in the log for a while before queries see it.
func TestTheHandoverIsExactWhileCommitsAreSlow(t *testing.T) {
	server := testenv.LoggingMySQL(t, testenv.OracleMySQL)
	server.Must(docsTable)
	setGlobal(t, server, "binlog_group_commit_sync_delay", "30000")
	cdctest.Handover(captureOf(t, server))
}

func TestAReplacementHasTheRowsThatAreWrittenWhileItsSnapshotIsTaken(t *testing.T) {
	server := testenv.LoggingMySQL(t, testenv.OracleMySQL)
	server.Must(docsTable)
	m := newMirror(captureOf(t, server), "docs")
	m.check("the first copy")
	setGlobal(t, server, "binlog_group_commit_sync_delay", "30000")
	var lastID atomic.Int64
	for range 5 {
		server.Must("ALTER TABLE docs DROP PRIMARY KEY, ADD PRIMARY KEY (id)")
		var stop atomic.Bool
		var writing sync.WaitGroup
		for range 4 {
			writing.Go(func() {
				for !stop.Load() {
					_, err := server.Pool.Exec(fmt.Sprintf("INSERT INTO docs (id) VALUES (%d)", lastID.Add(1)))
					assert.NoError(t, err)
				}
			})
		}
		records := m.Run()
		stop.Store(true)
		writing.Wait()
		m.apply(m.rows, records, m.Meta())
		m.check("the run after the replacement")
	}
}

func TestATableWithNoKeyThatIsNeverQuietIsLockedOrStopsAlone(t *testing.T) {
	server := testenv.LoggingMySQL(t, testenv.OracleMySQL)
	server.Must("CREATE TABLE busy (id int);" + docsTable + "INSERT INTO docs (id) VALUES (1)")
	server.Must(strings.ReplaceAll("CREATE USER reader IDENTIFIED BY 'pw'; GRANT SELECT, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO reader", "reader", server.Name))
	db := captureOf(t, server).With("user", server.Name).With("password", "pw")
	r := cdctest.NewRunner(db)
	setGlobal(t, server, "binlog_group_commit_sync_delay", "50000")
	var stop atomic.Bool
	var writing sync.WaitGroup
	writing.Go(func() {
		for !stop.Load() {
			_, err := server.Pool.Exec(strings.Repeat("INSERT INTO busy VALUES (1);", 10))
			assert.NoError(t, err)
		}
	})
	defer writing.Wait()
	defer stop.Store(true)

	usual := snapshotPatience
	snapshotPatience = time.Second
	failures := r.Attempt()
	snapshotPatience = usual
	if failures["busy"] != nil { // or else a snapshot fell between two writes after all
		assert.Contains(t, failures["busy"].Hint, "GRANT LOCK TABLES")
		assert.Equal(t, []int64{1}, r.IDs["docs"])
	}

	server.Must("GRANT LOCK TABLES ON * TO " + server.Name)
	r = cdctest.NewRunner(db)
	require.Empty(t, r.Attempt())
	stop.Store(true)
	writing.Wait()
	require.Empty(t, r.Attempt())
	assert.Equal(t, server.Rows("SELECT count(*) FROM busy")[0], fmt.Sprint(len(r.IDs["busy"])))
}

func TestAnUpsertIsRightAfterAnyStatement(t *testing.T) {
	const logged, copied, replaced = "logged", "copied", "replaced"
	steps := []struct{ statement, how string }{
		{"ALTER TABLE docs ADD a int, ADD b varchar(5) CHARSET latin1 FIRST, ADD INDEX (n)", logged},
		{"ALTER TABLE docs MODIFY n bigint AFTER body, MODIFY b varchar(9) CHARSET utf8mb4; UPDATE docs SET b = 'é' WHERE id = 1", logged},
		{"/* a comment */ alter table `docs` add (e enum('x', 'y,)'), f int), algorithm = copy; UPDATE docs SET e = 2 WHERE id = 1", logged},
		{"ALTER TABLE docs MODIFY e enum('x', 'y,)', 'z'), DROP a; UPDATE docs SET e = 3 WHERE id = 1", logged},
		{"ALTER TABLE docs ADD t varchar(5); UPDATE docs SET t = 'é' WHERE id = 1; ALTER TABLE docs CHARSET utf8mb4; ALTER TABLE docs MODIFY t varchar(5)", copied},
		{"CREATE INDEX by_f ON docs (f); OPTIMIZE TABLE docs; ALTER TABLE docs FORCE; CREATE TABLE other LIKE docs", logged},
		{"ALTER TABLE docs MODIFY e enum('z', 'x', 'y,)')", copied},
		{"ALTER TABLE docs ADD d decimal(5,2) NOT NULL DEFAULT 1.25", copied},
		{"ALTER TABLE docs MODIFY d int; UPDATE docs SET d = 7 WHERE id = 1; ALTER TABLE docs MODIFY d decimal(5,2)", copied},
		{"ALTER TABLE docs RENAME COLUMN d TO price", copied},
		{"ALTER TABLE docs CHANGE price f decimal(5,2), CHANGE f price int", copied},
		{"ALTER TABLE docs DROP f; ALTER TABLE docs ADD f text", copied},
		{"ALTER TABLE docs MODIFY BODY text", copied},
		{"SET sql_mode = ''; ALTER TABLE docs MODIFY price int NOT NULL DEFAULT 0; SET sql_mode = DEFAULT", copied},
		{"ALTER TABLE docs ADD twice bigint AS (n * 2) VIRTUAL, ADD thrice bigint AS (n * 3) STORED, ADD unseen int DEFAULT 4 INVISIBLE", copied},
		{"ALTER TABLE docs MODIFY id bigint, ADD INDEX (twice)", logged},
		{"ALTER TABLE docs MODIFY id decimal(9,0)", replaced},
		{"ALTER TABLE docs DROP e, CONVERT TO CHARSET utf16, MODIFY id int", replaced},
		{"TRUNCATE docs; INSERT INTO docs (id, n) VALUES (1, 1), (2, 2)", replaced},
		{"CREATE TABLE _docs_new (n int, id int PRIMARY KEY, body text); INSERT INTO _docs_new SELECT n, id, 'new' FROM docs WHERE id > 1;" +
			"RENAME TABLE docs TO _docs_old, _docs_new TO docs; DROP TABLE _docs_old", replaced},
		{"ALTER TABLE docs RENAME away; DELETE FROM away WHERE id = 2; ALTER TABLE away RENAME docs", replaced},
		{"DROP TABLE docs;" + docsTable + "INSERT INTO docs (id) VALUES (1), (2), (3), (4)", replaced},
		{"ALTER TABLE docs PARTITION BY RANGE (id) (PARTITION p1 VALUES LESS THAN (2), PARTITION p2 VALUES LESS THAN (3), PARTITION p3 VALUES LESS THAN (4), PARTITION p4 VALUES LESS THAN (999))", logged},
		{"ALTER TABLE docs ADD PARTITION (PARTITION p5 VALUES LESS THAN MAXVALUE)", logged},
		{"ALTER TABLE docs DROP PARTITION p1", replaced},
		{"ALTER TABLE docs TRUNCATE PARTITION p2", replaced},
		{strings.Replace(docsTable, "docs", "spare", 1) + "ALTER TABLE docs EXCHANGE PARTITION p3 WITH TABLE spare", replaced},
		{"SET binlog_row_image = MINIMAL; UPDATE docs SET n = 77; SET binlog_row_image = FULL", replaced},
		{"SET binlog_row_image = MINIMAL; UPDATE docs SET n = 79; SET binlog_row_image = FULL; TRUNCATE docs; INSERT INTO docs (id) VALUES (4), (5)", replaced},
		{"SET binlog_row_image = NOBLOB; UPDATE docs SET n = 78; SET binlog_row_image = FULL", replaced},
		{"CREATE VIEW v AS SELECT * FROM docs; SET binlog_format = STATEMENT; DELETE FROM v WHERE id = 4; SET binlog_format = ROW", replaced},
		{"SET sql_log_bin = 0; ALTER TABLE docs ADD quiet int DEFAULT 3 FIRST; SET sql_log_bin = 1", replaced},
	}
	eachLog(t, func(t *testing.T, server *testenv.MySQLDB) {
		server.Must(docsTable + "INSERT INTO docs VALUES (1, 1, 'a'), (2, 2, NULL), (3, 3, 'c')")
		m := newMirror(captureOf(t, server), "docs")
		m.check("the first copy")
		for i, step := range steps {
			server.Must(fmt.Sprintf("INSERT INTO docs (id, n) VALUES (%d, 5); %s; INSERT INTO docs (id, n) VALUES (%d, 6); UPDATE docs SET n = 7 WHERE id = %[3]d",
				100+2*i, step.statement, 101+2*i))
			how := logged
			if records := m.check(step.statement); m.replaced {
				how = replaced
			} else if records > 4 {
				how = copied
			}
			assert.Equal(t, step.how, how, step.statement)
		}
	})
}

func TestAnAppendedLogGetsWhatAStatementDidNotLog(t *testing.T) {
	eachLog(t, func(t *testing.T, server *testenv.MySQLDB) {
		server.Must("CREATE TABLE docs (id int PRIMARY KEY, n int, name varchar(5)); INSERT INTO docs VALUES (1, 0, 'a'), (2, 0, NULL)")
		db := captureOf(t, server)
		s := cdctest.Sync(db, "docs", protocol.Append)
		s.Run()
		cdctest.AppendsWhatIsNotLogged(s, db, "ALTER TABLE docs MODIFY name text")
		cdctest.Alter(s, db, "ALTER TABLE docs MODIFY n tinyint")
		f := s.Try()
		require.ErrorContains(t, f, `column "n" was altered`)
		assert.Contains(t, f.Hint, "--keep-history")
		s.Features = []protocol.Feature{protocol.FeatureSendsOnce}
		assert.Empty(t, s.Run(), "a webhook has no rows to bring up to date")

		cdctest.Alter(s, db, "CREATE TABLE shadow LIKE docs; RENAME TABLE docs TO old, shadow TO docs")
		assert.ErrorContains(t, s.Try(), "another table took its name")
	})
}

func TestOnlyWhatIsCommittedArrives(t *testing.T) {
	eachLog(t, func(t *testing.T, server *testenv.MySQLDB) {
		server.Must("CREATE TABLE docs (id int PRIMARY KEY, n int, body longtext); CREATE TEMPORARY TABLE scratch (id int) ENGINE = MyISAM")
		prepare := func(name, statement string) (finish func(verb string)) {
			conn, err := server.Pool.Conn(t.Context())
			require.NoError(t, err)
			_, err = conn.ExecContext(t.Context(), fmt.Sprintf("XA START '%s'; %s; XA END '%[1]s'; XA PREPARE '%[1]s'", name, statement))
			require.NoError(t, err)
			return func(verb string) {
				_, err := conn.ExecContext(t.Context(), fmt.Sprintf("XA %s '%s'", verb, name))
				require.NoError(t, errors.Join(err, conn.Close()))
			}
		}
		beforeSnapshot := prepare("early", "INSERT INTO docs VALUES (1, 0, '')")
		server.Must("FLUSH BINARY LOGS")
		s := cdctest.Sync(captureOf(t, server), "docs", protocol.Append)
		assert.Empty(t, s.Run())
		kept, dropped := prepare("kept", "INSERT INTO docs VALUES (2, 0, '')"), prepare("dropped", "INSERT INTO docs VALUES (3, 0, '')")
		assert.Empty(t, s.Run())
		dropped("ROLLBACK")
		kept("COMMIT")
		beforeSnapshot("COMMIT")
		prepare("small", "INSERT INTO docs VALUES (4, 0, '')")("COMMIT")
		prepare("large", "INSERT INTO docs VALUES (5, 0, repeat('x', 17000000))")("COMMIT")
		server.Must("XA START 'one'; INSERT INTO docs VALUES (6, 0, ''); XA END 'one'; XA COMMIT 'one' ONE PHASE")
		assert.Equal(t, "[2:0:0 1:0:0 4:0:0 5:0:17000000 6:0:0]", cdctest.RunDocs(s))

		server.Must("DELETE FROM docs WHERE id = 5")
		m := newMirror(captureOf(t, server), "docs")
		m.check("the first copy")
		server.Must("BEGIN; UPDATE docs SET n = 1; SAVEPOINT s; INSERT INTO scratch VALUES (1); DELETE FROM docs; ROLLBACK TO s; COMMIT")
		m.check("a savepoint before a write that cannot be taken back")
	})
}

func TestCascadesAreFollowedOrRefused(t *testing.T) {
	eachLog(t, func(t *testing.T, server *testenv.MySQLDB) {
		server.Must(`CREATE TABLE parent (id int PRIMARY KEY, n int); INSERT INTO parent VALUES (1, 0), (2, 0);
			CREATE TABLE moves (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES parent (id) ON UPDATE CASCADE); INSERT INTO moves VALUES (1, 1);
			CREATE TABLE goes (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE); INSERT INTO goes VALUES (1, 2)`)
		db := captureOf(t, server)
		m := newMirror(db, "moves")
		m.check("the first copy")
		server.Must("UPDATE parent SET n = 1; ALTER TABLE parent ADD more int FIRST; UPDATE parent SET n = 2")
		assert.Zero(t, m.check("no key has changed"))
		server.Must("UPDATE parent SET id = 7 WHERE id = 1")
		m.check("a key has changed")
		assert.Equal(t, isMariaDB(server), m.replaced)

		if isMariaDB(server) {
			assert.Empty(t, db.Sync("goes", "").Stream.DefaultCursorField)
			assert.Regexp(t, "goes is not captured.*a delete in .*parent", checkWarnings(db))
			return
		}
		m = newMirror(db, "goes")
		m.check("the first copy")
		server.Must("DELETE FROM parent WHERE id = 2")
		assert.Equal(t, 1, m.check("MySQL logs the cascade"))
		assert.False(t, m.replaced)
	})
}

func checkWarnings(db readtest.Database) string {
	out, _ := db.Harness().Request(protocol.Request{Command: protocol.CommandCheck})
	require.NoError(db.T, out.Err())
	return fmt.Sprint(out.Notices(protocol.NoticeWarning))
}

func TestCheckGivesTheSQLThatCaptureNeeds(t *testing.T) {
	eachLog(t, func(t *testing.T, server *testenv.MySQLDB) {
		server.Must(docsTable + strings.ReplaceAll(`CREATE TABLE part (id int, private int); CREATE TABLE plain (id int) ENGINE = MyISAM;
			CREATE USER reader IDENTIFIED BY 'pw'; GRANT SELECT ON docs TO reader; GRANT SELECT ON plain TO reader; GRANT SELECT (id) ON part TO reader`, "reader", server.Name))
		db := captureOf(t, server).With("user", server.Name).With("password", "pw")
		setGlobal(t, server, "binlog_format", "MIXED")
		setGlobal(t, server, "binlog_row_image", "MINIMAL")
		f := protocol.AsFailure(db.Harness().Check())
		assert.Equal(t, "change data capture needs binlog_format = ROW, and binlog_row_image = FULL, and a user with REPLICATION CLIENT, REPLICATION SLAVE", f.Message)
		server.Must(strings.TrimPrefix(f.Hint, "as an administrator, run: "))
		assert.Regexp(t, "part is not captured.*GRANT SELECT.*plain is not captured.*ENGINE = InnoDB", checkWarnings(db))
		s := cdctest.Sync(db, "docs", protocol.Append)
		s.Run()
		server.Must("INSERT INTO docs VALUES (1, 0, '')")
		assert.Equal(t, "[1:0:0]", cdctest.RunDocs(s))

		unlogged := captureOf(t, testenv.MySQL(t, server.Server.Flavor))
		assert.Contains(t, protocol.AsFailure(unlogged.Harness().Check()).Hint, "set log_bin")
	})
}

func TestCaptureChecksItsState(t *testing.T) {
	server := testenv.LoggingMySQL(t, testenv.MariaDB)
	server.Must(docsTable)
	s := cdctest.Sync(captureOf(t, server), "docs", protocol.AppendDedup)
	s.Run()
	var table tableState
	require.NoError(t, json.Unmarshal(s.State.Global.Streams[0].State, &table))
	at := table.Position
	server.Must("INSERT INTO docs VALUES (1, 0, 'é')")
	s.State.Global.Streams[0].State = fmt.Appendf(nil, `{"version":1,"cursor":"_ab_cdc_lsn","server":"1","position":{"file":%q,"offset":%d,"file_id":%q},
		"columns":[{"name":"id","type":"int(11)"},{"name":"n","type":"int(11)","nullable":true},{"name":"body","type":"text","collation":"latin1_swedish_ci","nullable":true}],
		"held":{"id":"all","n":"all","body":"all"}}`, at.File, at.Offset, at.FileID)
	s.State.Global.Shared = []byte(`{"version":2}`)
	assert.ErrorContains(t, s.Try(), "newer connector")
	s.State.Global.Shared = []byte(`{"version":1,"serial":4000000000000000}`)
	docs := cdctest.DecodeDocs(t, s.Run())
	assert.Equal(t, "[1:0:2]", fmt.Sprint(docs))
	assert.Greater(t, docs[0].LSN, uint64(4e15))
}
