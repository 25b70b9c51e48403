package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
)

// These methods are for a server that is a test's own. Each returns a new connection to the same database.

// Restart gives the server some more options, until it is restarted again.
func (db *MySQLDB) Restart(options ...string) *MySQLDB {
	return db.restart(func(string) {}, options...)
}

// RestartAsAnother gives MySQL a new server_uuid, which is how a promoted replica looks to clients.
func (db *MySQLDB) RestartAsAnother() *MySQLDB {
	return db.restart(func(data string) { require.NoError(db.t, os.Remove(filepath.Join(data, "auto.cnf"))) })
}

// SaveFiles copies the data folder, with the binary log in it.
func (db *MySQLDB) SaveFiles() *MySQLDB {
	return db.restart(func(data string) {
		_, err := output(exec.Command("cp", "-a", data, data+".saved"))
		require.NoError(db.t, err)
	})
}

// RestoreFiles puts back what [MySQLDB.SaveFiles] copied.
func (db *MySQLDB) RestoreFiles() *MySQLDB {
	return db.restart(func(data string) {
		require.NoError(db.t, os.RemoveAll(data))
		require.NoError(db.t, os.Rename(data+".saved", data))
	})
}

func (db *MySQLDB) restart(whileDown func(data string), options ...string) *MySQLDB {
	t, s := db.t, db.Server
	t.Helper()
	pidFile := db.Rows("SELECT @@pid_file")[0]
	db.Must("SHUTDOWN")
	require.Eventually(t, func() bool {
		_, err := os.Stat(pidFile)
		return err != nil
	}, time.Minute, 20*time.Millisecond)
	whileDown(filepath.Join(s.dir, "data"))
	s.serve(options...)
	return s.connect(t, db.Name)
}

// ReplicateFrom has a server with no transactions of its own apply those that a primary makes from now on.
func (s *MySQLServer) ReplicateFrom(primary *MySQLDB) *MySQLDB {
	db := s.connect(primary.t, "")
	if s.Flavor == MariaDB {
		db.Must(fmt.Sprintf(`RESET MASTER; SET GLOBAL gtid_binlog_state = '%s'; SET GLOBAL gtid_slave_pos = '%[1]s';
			CHANGE MASTER TO master_host = '127.0.0.1', master_port = %d, master_user = 'admin', master_password = '%s', master_use_gtid = slave_pos`,
			primary.Rows("SELECT @@gtid_binlog_pos")[0], primary.Server.Port, MySQLPassword))
	} else {
		db.Must(fmt.Sprintf(`RESET BINARY LOGS AND GTIDS; SET GLOBAL gtid_purged = '%s';
			CHANGE REPLICATION SOURCE TO source_host = '127.0.0.1', source_port = %d, source_user = 'admin', source_password = '%s',
			source_auto_position = 1, get_source_public_key = 1`, primary.Rows("SELECT @@gtid_executed")[0], primary.Server.Port, MySQLPassword))
	}
	db.Must("START REPLICA")
	return db
}

// AwaitReplicated waits until a replica has all that its primary has, and returns its copy of that one's database.
func (db *MySQLDB) AwaitReplicated(primary *MySQLDB) *MySQLDB {
	db.t.Helper()
	executed, wait := "SELECT @@gtid_executed", "SELECT wait_for_executed_gtid_set('%s', 1200)"
	if db.Server.Flavor == MariaDB {
		executed, wait = "SELECT @@gtid_binlog_pos", "SELECT master_gtid_wait('%s', 1200)"
	}
	require.Equal(db.t, []string{"0"}, db.Rows(fmt.Sprintf(wait, primary.Rows(executed)[0])))
	return db.Server.connect(db.t, primary.Name)
}
