package integration

import (
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestFollowingABinaryLog(t *testing.T) {
	for _, flavor := range []testenv.Flavor{testenv.MariaDB, testenv.OracleMySQL} {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			w, src, dst := newWorkspace(t), testenv.LoggingMySQL(t, flavor), testenv.Postgres(t)
			src.Must("CREATE TABLE notes (id int PRIMARY KEY, body text); INSERT INTO notes VALUES (1, 'a'), (2, 'b'); CREATE TABLE log (n int)")
			src.Must("CREATE USER " + src.Name + " IDENTIFIED BY 'secret'; GRANT SELECT ON * TO " + src.Name + "; GRANT REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO " + src.Name)
			url := "mysql://" + src.Name + ":secret@" + src.URL[len("mysql://admin:"+testenv.MySQLPassword+"@"):]
			w.write("lighter.yaml", followPipeline, "builtin:source-mysql", url, "builtin:destination-postgres", "{url: '"+dst.URL+"', schema: public}", "")
			run := w.follow()
			arrives := func(change, query string) {
				src.Must(change)
				eventually(t, change, func() bool {
					require.False(t, run.ended(), run.stderr.String())
					_, err := dst.Exec(t.Context(), query)
					return err == nil && slices.Equal(src.Rows(query), dst.Rows(query))
				})
			}
			const allNotes = "SELECT id, body FROM notes ORDER BY id"
			arrives("UPDATE notes SET id = 9 WHERE id = 1; FLUSH BINARY LOGS; INSERT INTO log VALUES (1); DELETE FROM notes WHERE id = 2", allNotes)
			require.Equal(t, 1, run.timesPrinted(attachedLine))
			arrives("ALTER TABLE log ADD m int FIRST; INSERT INTO log VALUES (2, 3)", "SELECT n, m FROM log ORDER BY n")
			arrives("CREATE TABLE shadow LIKE notes; INSERT INTO shadow VALUES (5, 'c'); RENAME TABLE notes TO old, shadow TO notes; DROP TABLE old", allNotes)
			attached := run.timesPrinted(attachedLine)
			arrives("CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (1)", "SELECT id FROM later")
			run.awaitPrinted(attachedLine, attached+1)

			for _, session := range src.Rows("SELECT id FROM information_schema.processlist WHERE user = '" + src.Name + "'") {
				_, _ = src.Pool.Exec("KILL " + session) // it may have ended
			}
			arrives("INSERT INTO log (n) VALUES (4)", allLog)
			run.signal(syscall.SIGTERM).exits(0)
			require.Equal(t, src.Rows(allLog), dst.Rows(allLog))
		})
	}
}
