package mysql

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/cdc/cdctest"
	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// A serverStory is a replica that takes over, and what then happens to it. Its steps share it, since a server is costly to start.
type serverStory struct {
	*testing.T
	server *testenv.MySQLDB
	lastID int
}

func TestTheLogOfAServerThatChanges(t *testing.T) {
	eachLog(t, func(t *testing.T, primary *testenv.MySQLDB) {
		s := &serverStory{T: t}
		s.failOver(primary)
		s.purge()
		s.restore()
		if isMariaDB(primary) {
			s.foldNames()
		} else {
			s.goWithoutGTIDs()
		}
		s.hideChanges()
	})
}

func (s *serverStory) insert(server *testenv.MySQLDB) int64 {
	s.lastID++
	server.Must(fmt.Sprintf("INSERT INTO docs (id) VALUES (%d)", s.lastID))
	return int64(s.lastID)
}

func (s *serverStory) follow() *readtest.Sync {
	read := cdctest.Sync(captureOf(s, s.server), "docs", protocol.Append)
	read.Run()
	return read
}

func (s *serverStory) requireMissing(read *readtest.Sync, why gap) {
	s.Helper()
	f := read.Try()
	require.NotNil(s, f, "it has gone on")
	require.ErrorContains(s, f, string(why))
	assert.Contains(s, f.Hint, "--keep-history")
	assert.Empty(s, read.Output.Records("docs"))
	assert.Empty(s, read.Output.States())
}

func (s *serverStory) failOver(primary *testenv.MySQLDB) {
	flavor := primary.Server.Flavor
	replica := testenv.StartMySQL(s, flavor, append(testenv.LogOptions(flavor, 2), "--skip-slave-start")...).ReplicateFrom(primary)
	s.server = primary.Server.Database(s)
	primary = s.server
	primary.Must(docsTable)
	read, idle, ahead := s.follow(), s.follow(), s.follow()
	s.insert(primary)
	read.Harness = captureOf(s, primary).With("checkpoint_rows", 1).Harness()
	records := read.Run()
	s.insert(primary)
	idle.Run()
	s.server = replica.AwaitReplicated(primary)
	s.server.Must("STOP REPLICA")
	primary.Must("INSERT INTO docs (id) VALUES (-1)")
	ahead.Run()

	promoted := captureOf(s, s.server).With("checkpoint_rows", 1).Harness()
	read.Harness, idle.Harness, ahead.Harness = promoted, promoted, promoted
	assert.Empty(s, idle.Run())
	s.insert(s.server)
	s.insert(s.server)
	records = append(records, read.Cut(func(int) int { return 1 })...)
	records = append(records, read.Run()...)
	s.insert(s.server)
	records = append(records, read.Run()...)
	assert.Equal(s, []int64{1, 2, 3, 4, 5}, readtest.IDs(records))
	assert.IsIncreasing(s, serials(s, records))
	assert.Equal(s, []int64{3, 4, 5}, readtest.IDs(idle.Run()))
	s.requireMissing(ahead, errBehind)
	s.refuseBalancer(primary)
}

// refuseBalancer has the log's connection reach the other server.
func (s *serverStory) refuseBalancer(other *testenv.MySQLDB) {
	var config SourceConfig
	config.URL = s.server.URL
	source, err := openSource(s.Context(), config)
	require.NoError(s, err)
	defer source.Close()
	log, err := source.logServer(s.Context())
	require.NoError(s, err)
	log.Address = fmt.Sprint("127.0.0.1:", other.Server.Port)
	_, err = log.Identify(s.Context(), binlog.Position{})
	assert.Contains(s, protocol.AsFailure(classify(err)).Hint, "load balancer")
}

func serials(t testing.TB, records []string) (all []uint64) {
	for _, d := range cdctest.DecodeDocs(t, records) {
		all = append(all, d.LSN)
	}
	return all
}

func (s *serverStory) purgeAll() {
	s.server.Must("FLUSH BINARY LOGS")
	require.Eventually(s, func() bool { // the server keeps a file while anything reads or needs it
		files := s.server.Rows("SHOW BINARY LOGS")
		last, _, _ := strings.Cut(files[len(files)-1], "|")
		_, err := s.server.ExecContext(s.Context(), "PURGE BINARY LOGS TO '"+last+"'")
		return err == nil && len(files) == 1
	}, time.Minute, 20*time.Millisecond)
}

func (s *serverStory) purge() {
	late := s.follow()
	s.insert(s.server)
	idle := s.follow()
	s.purgeAll()
	s.follow() // a snapshot at the very start of a file
	assert.NotContains(s, fmt.Sprint(s.server.Rows("SHOW BINLOG EVENTS")), "COMMIT", "a read writes nothing to the log")
	id := s.insert(s.server)
	assert.Equal(s, []int64{id}, readtest.IDs(idle.Run()), "the purged file had nothing more")
	s.requireMissing(late, errPurged)
}

func (s *serverStory) restore() {
	early := s.follow()
	s.server = s.server.SaveFiles()
	s.insert(s.server)
	late := s.follow()
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) // the log's times are whole seconds
	s.server = s.server.RestoreFiles()
	ids := []int64{s.insert(s.server), s.insert(s.server), s.insert(s.server)} // which take the places and GTIDs of the lost one
	s.requireMissing(late, errRestored)
	assert.Equal(s, ids, readtest.IDs(early.Run()))

	// A machine that is put back with its memory goes on in the same file, with other transactions at the same offsets.
	for _, read := range []*readtest.Sync{early, s.follow()} {
		var state tableState
		saved := &read.State.Global.Streams[0].State
		require.NoError(s, json.Unmarshal(*saved, &state))
		require.NotZero(s, state.Position.Last.Events)
		*saved = bytes.Replace(*saved, fmt.Append(nil, `"sum":`, state.Position.Last.Sum), []byte(`"sum":1`), 1)
		s.requireMissing(read, errRestored)
	}
}

func (s *serverStory) foldNames() {
	s.server = s.server.Restart("--lower-case-table-names=1")
	read := s.follow()
	s.server.Must("TRUNCATE " + strings.ToUpper(s.server.Name) + ".Docs")
	assert.Equal(s, "[-0]", cdctest.RunDocs(read))
}

func (s *serverStory) goWithoutGTIDs() {
	read := s.follow()
	s.server.Must("STOP REPLICA; CHANGE REPLICATION SOURCE TO source_auto_position = 0")
	s.server = s.server.Restart("--gtid-mode=OFF", "--innodb-native-foreign-keys=ON")
	id := s.insert(s.server)
	assert.Equal(s, []int64{id}, readtest.IDs(read.Run()))
	s.purgeAll()
	s.requireMissing(read, errPurged)

	s.server.Must("CREATE TABLE goes (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES docs (id) ON DELETE CASCADE);" +
		"CREATE TABLE moves (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES docs (id) ON UPDATE CASCADE); INSERT INTO moves VALUES (1)")
	db := captureOf(s, s.server)
	assert.Contains(s, checkWarnings(db), "goes is not captured")
	m := newMirror(db, "moves")
	m.check("the first copy")
	s.server.Must("UPDATE docs SET id = 0 WHERE id = 1")
	m.check("a key has changed")

	s.server.Must("DROP TABLE goes, moves; TRUNCATE docs; SET GLOBAL binlog_group_commit_sync_delay = 30000")
	cdctest.Handover(db)
	s.server.Must("SET GLOBAL binlog_group_commit_sync_delay = 0")
	s.server.Must("CREATE USER reader IDENTIFIED BY 'pw'; GRANT SELECT, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO reader")
	assert.ErrorContains(s, db.With("user", "reader").With("password", "pw").Harness().Check(), "a user with PROCESS")
}

func (s *serverStory) hideChanges() {
	read := s.follow()
	s.server = s.server.Restart("--binlog-do-db=other", "--log-slave-updates=OFF")
	f := read.Try()
	require.ErrorContains(s, f, "a binary log with no filters, and a replica to log what it receives")
	assert.Regexp(s, "remove binlog_do_db.*set log_(replica|slave)_updates", f.Hint)
}
