package drift

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/lighterdata/lighter/internal/testenv"
)

// sqlLookback is the default of every SQL source.
const sqlLookback = time.Hour

var postgresDialect = dialect{
	types: map[kind]string{
		integer: "integer", bigInteger: "bigint", decimal: "numeric(12,2)", text: "varchar(80)",
		date: "date", timestamp: "timestamp", timestampTZ: "timestamptz",
	},
	timeLayout: timeLayout,
	oddTimes: []func(time.Time) cell{
		func(time.Time) cell { return cell{text: "infinity", mayNotFit: true} },
		func(time.Time) cell { return cell{text: "-infinity", mayNotFit: true} },
	},
	retype:   "ALTER TABLE items ALTER %s TYPE %s USING %[1]s::%[2]s",
	truncate: "TRUNCATE items",
	swap:     "DROP TABLE %[2]s; ALTER TABLE %[1]s RENAME TO %[2]s",
	rewrites: []string{"VACUUM FULL items", "VACUUM FREEZE items"},
}

func newPostgresSource(w *world) source {
	server := w.rig.sourcePostgres
	url := server.URL("postgres")
	db := openPostgres(w, url)
	dropSlots(db)
	db.exec(emptyPostgres)
	config := endpoint{Use: "builtin:source-postgres", Config: map[string]any{"url": url}}
	var lookback time.Duration
	if w.has("query") {
		lookback = sqlLookback
	}
	t := newTable(w, db, postgresDialect, config, lookback)
	if fromLog(w.setup) {
		config.Config["replication"] = "cdc"
		w.duringRun = t.commitIfWaitedFor
	}
	t.backUpFiles = func() func() {
		backup := w.path(fmt.Sprint("backup", w.next()))
		server.SaveFiles(w.rig.t, backup)
		return func() {
			db.close()
			server.RestoreFiles(w.rig.t, backup)
			db.open()
		}
	}
	return t
}

// dropSlots removes what change data capture has left on a server.
func dropSlots(db *database) {
	db.exec("SELECT pg_terminate_backend(active_pid, 5000) FROM pg_replication_slots WHERE active")
	db.exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
	for _, name := range db.names("SELECT pubname AS name FROM pg_publication") {
		db.exec("DROP PUBLICATION " + name)
	}
}

// commitIfWaitedFor ends the open transaction if the run waits for it, as one that takes a snapshot does.
func (t *table) commitIfWaitedFor(ended <-chan struct{}) bool {
	for t.open != nil {
		select {
		case <-ended:
			return false
		case <-time.After(50 * time.Millisecond):
		}
		if t.isWaitedFor() {
			t.commit()
			return true
		}
	}
	return false
}

func (t *table) isWaitedFor() bool {
	return fromPostgres(t.w.setup) && len(t.db.query("SELECT 1 FROM pg_locks WHERE NOT granted")) > 0
}

var mysqlDialect = dialect{
	types: map[kind]string{
		integer: "int", bigInteger: "bigint", decimal: "decimal(12,2)", text: "varchar(80)",
		date: "date", timestamp: "datetime(3)", timestampTZ: "timestamp(3) NULL",
	},
	timeLayout: timeLayout,
	oddTimes:   []func(time.Time) cell{func(time.Time) cell { return cell{text: zeroDate, mayNotFit: true} }},
	retype:     "ALTER TABLE items MODIFY %s %s",
	truncate:   "TRUNCATE items",
	swap:       "RENAME TABLE %[2]s TO retired, %[1]s TO %[2]s; DROP TABLE retired",
	rewrites:   []string{"ALTER TABLE items FORCE"},
}

const zeroDate = "0000-00-00"

func newMySQLSource(w *world) source {
	server, name := w.rig.mysql[testenv.Flavor(strings.TrimSuffix(w.source, "-cdc"))], w.rig.name+"_source"
	config := endpoint{Use: "builtin:source-mysql", Config: map[string]any{"url": server.URL(name)}}
	lookback := sqlLookback
	if fromLog(w.setup) {
		config.Config["replication"], lookback = "cdc", 0
	}
	return newTable(w, openEmptyMySQL(w, server, name), mysqlDialect, config, lookback)
}

var sqliteDialect = dialect{
	types: map[kind]string{
		integer: "INTEGER", bigInteger: "BIGINT", decimal: "DECIMAL(12,2)", text: "TEXT",
		date: "DATE", timestamp: "DATETIME", timestampTZ: "TIMESTAMPTZ",
	},
	timeLayout: timeLayout,
	oddTimes: []func(time.Time) cell{
		spelled("2006-01-02T15:04:05.000Z07:00", 0),
		spelled("2006-01-02 15:04:05.000Z07:00", -8),
		spelled("2006-01-02T15:04:05.000Z07:00", 9),
		func(moment time.Time) cell {
			return cell{text: moment.Truncate(time.Second).Format(timeLayout), spelling: strconv.FormatInt(moment.Unix(), 10), mayNotFit: true}
		},
	},
	truncate:     "DELETE FROM items",
	swap:         "DROP TABLE %[2]s; ALTER TABLE %[1]s RENAME TO %[2]s",
	rewrites:     []string{"VACUUM"},
	hasOneWriter: true,
}

func newSQLiteSource(w *world) source {
	path := w.path("source.db")
	config := endpoint{Use: "builtin:source-sqlite", Config: map[string]any{"path": path}}
	t := newTable(w, openSQLite(w, path), sqliteDialect, config, sqlLookback)
	t.backUpFiles = func() func() { return backUpSQLite(w, t.db, path) }
	return t
}
