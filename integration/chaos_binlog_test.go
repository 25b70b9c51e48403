package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lighterdata/lighter/internal/testenv"
)

// The sources whose binary log a crash test follows.
const (
	mariaDBLog = "mariadb-log"
	mysqlLog   = "mysql-log"
)

// binlogSystem is read as a user of its own, since a connection to the log has no database to know it by.
func binlogSystem(flavor testenv.Flavor) func(*workspace) *system {
	return func(w *workspace) *system {
		db := testenv.LoggingMySQL(w.t, flavor)
		db.Must(fmt.Sprintf("CREATE USER %s IDENTIFIED BY 'secret'; GRANT SELECT, LOCK TABLES ON * TO %[1]s; GRANT REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO %[1]s", db.Name))
		s := sqlSystem(w, "SELECT 'items' AS name", func(sql string) { db.Must(sql) }, db.Rows)
		s.connector, s.config = "mysql", fmt.Sprintf("url: %s\nuser: %s\npassword: secret", db.URL, db.Name)
		s.sessions = func() []string {
			return s.rows("SELECT id FROM information_schema.processlist WHERE user = '" + db.Name + "'")
		}
		s.cut = func(session string) { _, _ = db.Pool.Exec("KILL " + session) } // it may have ended
		s.create = func() {
			s.must(fmt.Sprintf(`CREATE TABLE items (id bigint PRIMARY KEY, version int NOT NULL DEFAULT 0, amount int NOT NULL, padding text);
				CREATE TABLE journal (id bigint, step int);
				INSERT INTO items (id, amount, padding) WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
				SELECT 100 * a.i + b.i + 1, 0, repeat('x', 500) FROM n a, n b WHERE a.i < %d`, initialItems/100))
		}
		return s
	}
}

// captureBinlog has the episode follow the log while rows are updated, deleted and moved, and
// a column is added. The journal has no key, so it is appended and shows any repeat.
func (e *episode) captureBinlog() {
	e.sourceOptions = "replication: cdc"
	e.sync = with(e.sync, "--stream", "journal")
	e.compareCaptured = func() { e.sameChecksums("SELECT id, version, amount FROM items", "SELECT id, step FROM journal") }
	e.writers = []func(context.Context, *rand.Rand){func(ctx context.Context, random *rand.Rand) {
		for step := 1; ctx.Err() == nil; step++ {
			e.src.must(fmt.Sprintf(`BEGIN; UPDATE items SET version = version + 1, amount = %[2]d WHERE id BETWEEN %[1]d AND %[1]d + 20;
				DELETE FROM items WHERE id = %[1]d; INSERT IGNORE INTO items (id, amount) VALUES (%[1]d + 1, 0);
				UPDATE items SET id = -%[2]d WHERE id = %[1]d + 2; INSERT INTO journal VALUES (%[1]d, %[2]d); COMMIT`, 1+random.IntN(initialItems), step))
			switch {
			case step%50 == 0:
				e.src.must("FLUSH BINARY LOGS")
			case step == 70:
				e.src.must("ALTER TABLE items ADD later int AFTER id")
			}
			time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond)
		}
	}}
}
