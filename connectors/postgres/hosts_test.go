package postgres

import (
	"context"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/cdc/cdctest"
	"github.com/lighterdata/lighter/connectors/internal/dbconn"
	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/sshconn"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// withhold replaces functions of the database's catalog by ones that raise the error.
func withhold(db readtest.Database, code string, functions map[string]string) {
	for name, signature := range functions {
		db.Must(fmt.Sprintf(`ALTER FUNCTION pg_catalog.%s RENAME TO real_%[1]s;
			CREATE FUNCTION pg_catalog.%[1]s%s LANGUAGE plpgsql AS $$BEGIN RAISE 'not here' USING ERRCODE = '%s'; END$$`, name, signature, code))
	}
}

func TestM1ACursorReadNeedsNoFunctionOfTheLog(t *testing.T) {
	for _, code := range []string{"55000", "0A000", "42501"} {
		db := sourceDB(t).Splitting()
		withhold(db, code, map[string]string{
			"pg_control_checkpoint": "(OUT timeline_id int)", "pg_control_system": "(OUT system_identifier int8)",
			"pg_current_wal_lsn": "() RETURNS pg_lsn", "pg_walfile_name": "(pg_lsn) RETURNS text",
		})
		db.Must("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
		require.NoError(t, db.Harness().Check())
		s := db.Sync("t", "id")
		assert.Equal(t, []int64{1, 2}, readtest.IDs(s.Run()))
		db.Must("INSERT INTO t VALUES (3)")
		assert.Equal(t, []int64{3}, readtest.IDs(s.Run()))
		assert.NoError(t, destLoad{config: map[string]any{"url": db.Config["url"], "schema": "copy"}}.run(t, `{"id":1}`).Err())
	}
}

func TestM1CaptureNeedsNoFilesOfTheLog(t *testing.T) {
	db := captureDB(t, docsTable)
	withhold(db, "0A000", map[string]string{"pg_walfile_name": "(pg_lsn) RETURNS text", "pg_last_wal_replay_lsn": "() RETURNS pg_lsn"})
	s := cdctest.Sync(db, "docs", protocol.Append)
	s.Run()
	db.Must("INSERT INTO docs VALUES (1, 0, 'x')")
	assert.Equal(t, "[1:0:1]", cdctest.RunDocs(s))
}

// leftBehindSQL describes all that one client of a pooler could leave for the next.
const leftBehindSQL = `SELECT (SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings),
	(SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())`

func TestM2AReadBehindATransactionPoolerIsRightAndLeavesNothing(t *testing.T) {
	direct := testenv.Postgres(t)
	direct.Must(`CREATE TABLE t (id int PRIMARY KEY, at timestamptz, span interval, f float8[], b bytea[]);
		INSERT INTO t VALUES (1, '2024-02-01 10:00Z', '1 day 2 hours', '{0.1234567890123456789}', '{abc}');
		CREATE VIEW slow AS SELECT id FROM t, pg_sleep(1.1)`)
	for _, setting := range []string{"DateStyle = 'SQL, DMY'", "TimeZone = 'Asia/Tokyo'", "IntervalStyle = sql_standard",
		"extra_float_digits = -3", "bytea_output = escape", "statement_timeout = '1s'"} {
		direct.Must("ALTER DATABASE " + direct.Name + " SET " + setting)
	}
	url := direct.PgBouncer("pool_mode = transaction", "default_pool_size = 1")
	db := sourceAt(t, direct.URL)
	pooled := db.With("url", url+"?pgbouncer=true")
	neighbour := sourceAt(t, url+"?default_query_exec_mode=simple_protocol").Pool
	leftBehind := func() []string {
		rows, err := neighbour.Query(leftBehindSQL)
		require.NoError(t, err)
		return testenv.TextRows(t, rows)
	}
	before := leftBehind()

	want := db.Sync("t", "").Run()
	assert.Equal(t, want, pooled.Sync("t", "").Run())
	assert.Len(t, pooled.Sync("slow", "").Run(), 1)
	s := pooled.Sync("t", "id")
	assert.Equal(t, want, s.Run())
	direct.Must("INSERT INTO t VALUES (2)")
	assert.Equal(t, []int64{2}, readtest.IDs(s.Run()))

	requireConfigError(t, pooled.With("replication", "cdc").Harness().Check(), "change data capture needs a session")
	requireConfigError(t, sdktest.New(t, Destination, pooled.Config).Check(), "a destination needs a session")
	assert.Equal(t, before, leftBehind())
}

func requireConfigError(t *testing.T, err error, message string) {
	t.Helper()
	require.ErrorContains(t, err, message)
	assert.Equal(t, protocol.ConfigError, protocol.AsFailure(err).Kind)
	assert.NotEmpty(t, protocol.AsFailure(err).Hint)
}

// The pooler gives each transaction another session, and wipes it afterwards.
func TestM2ReadsRelyOnNoSession(t *testing.T) {
	for name, test := range map[string]func(readtest.Database){
		"late commits": readtest.Q2, "filters and queries": readtest.Pushdown, "splits": readtest.APlanKeepsItsState,
		"a first load in splits": readtest.AFirstLoadResumesFromItsPlan,
	} {
		t.Run(name, func(t *testing.T) {
			direct := testenv.Postgres(t)
			url := direct.PgBouncer("pool_mode = transaction", "server_round_robin = 1", "min_pool_size = 3", "server_reset_query_always = 1")
			test(sourceAt(t, direct.URL).With("url", url))
			requireConfigError(t, sdktest.New(t, Destination, map[string]any{"url": url}).Check(), "needs a session")
		})
	}
}

func TestM2OtherModesOfAPooler(t *testing.T) {
	direct := testenv.Postgres(t)
	db := sourceAt(t, direct.URL).With("url", direct.PgBouncer("pool_mode = session"))
	require.NoError(t, destLoad{config: db.Config}.run(t, `{"id":1}`).Err())
	assert.Equal(t, []int64{1}, readtest.IDs(db.Sync("t", "id").Run()))
	requireConfigError(t, db.With("url", db.Config["url"].(string)+"?search_path=a").Harness().Check(), "search_path")
	requireConfigError(t, db.With("password", "wrong").Harness().Check(), "authentication failed")
	requireConfigError(t, db.With("url", direct.PgBouncer("pool_mode = statement")).Harness().Check(), "statement pooling")
}

func TestATunnelCarriesReadsLoadsAndChanges(t *testing.T) {
	direct := captureDB(t, docsTable+"INSERT INTO docs VALUES (1, 0, 'x')")
	db := direct.With("ssh", testenv.SSH(t).Tunnel())
	readtest.SameIdentity(direct, db)
	s := cdctest.Sync(db, "docs", protocol.Append)
	assert.Equal(t, "[1:0:1]", cdctest.RunDocs(s))
	db.Must("DELETE FROM docs")
	assert.Equal(t, "[-1]", cdctest.RunDocs(s))

	config := maps.Clone(db.Config)
	delete(config, "replication")
	require.NoError(t, destLoad{config: config}.run(t, `{"id":7}`).Err())
	assert.Equal(t, []int64{7}, readtest.IDs(direct.Sync("t", "").Run()))
}

func TestATunnelThatIsCutFailsTheRead(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE large AS SELECT generate_series(1, 3000) id, repeat('x', 1000) pad")
	readtest.ThroughATunnelThatIsCut(db)
}

func TestAQueryIsCancelledThroughTheTunnel(t *testing.T) {
	db, bastion := testenv.Postgres(t), testenv.SSH(t)
	login := sshconn.Login{User: bastion.User, PrivateKey: bastion.PrivateKey, HostKey: testenv.KeyLine(bastion.HostKeys[0])}
	conn, err := Connection{dbconn.Config{URL: db.URL, SSH: sshconn.Config{Host: "127.0.0.1", Port: bastion.Port, Login: login}}}.connect(t.Context())
	require.NoError(t, err)
	sleeps := func() bool {
		return len(db.Rows("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'")) > 0
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	closed := make(chan error)
	go func() {
		_, _ = conn.Exec(ctx, "SELECT pg_sleep(600)")
		closed <- disconnect(conn)
	}()
	require.Eventually(t, sleeps, time.Minute, 10*time.Millisecond)
	cancel()
	require.NoError(t, <-closed)
	require.Eventually(t, func() bool { return !sleeps() }, time.Minute, 10*time.Millisecond)
}
