package integration

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These histories read rows of a MySQL table whose columns are no longer those of the catalog.

const (
	twoNotes = "CREATE TABLE notes (id int PRIMARY KEY, v varchar(9), n int); INSERT INTO notes VALUES (1, 'a', 1), (2, 'a', 1)"
	swapIn   = "RENAME TABLE notes TO old, shadow TO notes; DROP TABLE old"
	// flaggedFields lists the fields of a version that have a flag.
	flaggedFields = "(SELECT string_agg(c->>'field', ',') FROM jsonb_array_elements(_lighter_meta->'changes') c)"
)

// shadowWith returns the statements by which gh-ost prepares a change.
func shadowWith(clauses string) string {
	return "CREATE TABLE shadow LIKE notes; ALTER TABLE shadow " + clauses
}

// cutOver fills the shadow with a list of values, and gives it the table's name.
func cutOver(values string) string {
	return "INSERT INTO shadow SELECT " + values + " FROM notes; " + swapIn
}

func TestAHistoryHasEachChangeBetweenOnlineSchemaChanges(t *testing.T) {
	eachBinaryLog(t, "{mode: history}", func(t *testing.T, s loggingServer) {
		s.must(twoNotes)
		s.ok("run")
		s.each(shadowWith("ADD w integer unsigned FIRST, CONVERT TO CHARSET utf16"), cutOver("NULL, id, v, n"),
			"UPDATE notes SET v = 'é', n = 2, w = 4000000000 WHERE id = 1",
			"CREATE TABLE shadow (id int, n numeric(5,1), v text, w bigint, PRIMARY KEY (id), KEY (n))", cutOver("id, n, v, w"),
			"UPDATE notes SET v = 'ü', n = 3 WHERE id = 1",
			shadowWith("DROP n, MODIFY v varchar(20) CHARSET utf8mb4"), "INSERT INTO shadow SELECT id, v, w FROM notes",
			"ALTER TABLE notes RENAME old", "ALTER TABLE shadow RENAME TO notes", "DROP TABLE old",
			"UPDATE notes SET v = 'd' WHERE id = 1", "ALTER TABLE notes DROP PRIMARY KEY, ADD PRIMARY KEY (id)",
			"UPDATE notes SET v = 'e' WHERE id = 1", "ALTER TABLE notes MODIFY v text")
		s.ok("run")
		assert.Equal(t, []string{"1|a|1|NULL", "1|é|2|4000000000", "1|ü|3|4000000000", "1|d|NULL|4000000000", "1|e|NULL|4000000000", "2|a|1|NULL"},
			s.versions("v, n, w"))
		s.verifies(isEqual, "shop")
	})
}

func TestAHistoryKnowsAShadowThatIsOlderThanItsLastRun(t *testing.T) {
	eachBinaryLog(t, "{mode: history}", func(t *testing.T, s loggingServer) {
		s.each(twoNotes, shadowWith("MODIFY v varchar(9) FIRST"))
		s.ok("run")
		s.each(cutOver("v, id, n"), "UPDATE notes SET v = 'b' WHERE id = 1", "ALTER TABLE notes MODIFY v text", shadowWith("MODIFY n int FIRST"))
		s.ok("run")
		s.must("ALTER TABLE shadow MODIFY id int FIRST")
		s.ok("run")
		s.each(cutOver("id, n, v"), "UPDATE notes SET v = 'c', n = 2 WHERE id = 1", "ALTER TABLE notes DROP n")
		s.ok("run")
		assert.Equal(t, []string{"1|a|1", "1|b|1", "1|c|2", "2|a|1"}, s.versions("v, n"))
	})
}

func TestAHistoryFollowsAColumnThatAShadowRenames(t *testing.T) {
	eachBinaryLog(t, "{mode: history}", func(t *testing.T, s loggingServer) {
		s.must(twoNotes)
		s.ok("run")
		s.each(shadowWith("ADD draft int"), cutOver("id, v, n, NULL"), "UPDATE notes SET draft = 5 WHERE id = 1",
			shadowWith("CHANGE draft interim bigint"), cutOver("*"), "UPDATE notes SET interim = 6 WHERE id = 1",
			"ALTER TABLE notes RENAME COLUMN interim TO w", "UPDATE notes SET w = 7 WHERE id = 1")
		s.ok("run")
		assert.Equal(t, []string{"1|NULL", "1|5", "1|6", "1|7", "2|NULL"}, s.versions("w"))
	})
}

func TestAHistoryHasEachChangeBetweenRestoresFromADump(t *testing.T) {
	eachBinaryLog(t, "{mode: history}", func(t *testing.T, s loggingServer) {
		s.must(twoNotes)
		s.ok("run")
		const ifMissing = "CREATE TABLE IF NOT EXISTS notes (id int PRIMARY KEY, n int, v text)"
		s.each("DROP TABLE IF EXISTS notes", ifMissing, "INSERT INTO notes VALUES (1, 2, 'b')",
			"CREATE TABLE IF NOT EXISTS notes (n int, id int PRIMARY KEY, v text)", "UPDATE notes SET n = 3",
			"DROP TABLE notes", "CREATE TABLE notes (PRIMARY KEY (id)) SELECT 'c' AS v, 1 AS id, 4 AS n",
			"DROP TABLE notes", twoNotes)
		s.ok("run")
		assert.Equal(t, []string{"1|a|1", "1|b|2", "1|b|3", "1|c|4", "1|a|1", "2|a|1"}, s.versions("v, n"))
		s.verifies(isEqual, "shop")
	})
}

func TestAHistoryFlagsTextWhoseCharacterSetTheLogDoesNotShow(t *testing.T) {
	eachBinaryLog(t, "{mode: history}", func(t *testing.T, s loggingServer) {
		s.must(twoNotes)
		s.ok("run")
		s.each("ALTER DATABASE CHARACTER SET cp1251", "CREATE TABLE shadow (id int PRIMARY KEY, v text, n int)", cutOver("*"),
			"UPDATE notes SET v = 'я' WHERE id = 1", "UPDATE notes SET v = 'b' WHERE id = 1", "ALTER TABLE notes MODIFY v text CHARSET utf8mb4")
		s.ok("run")
		assert.Equal(t, []string{"1|a|NULL", "1|NULL|v", "1|b|NULL", "2|a|NULL"}, s.versions("v, "+flaggedFields))
	})
}

// swapUnseen replaces the table with one whose columns the log does not show.
const swapUnseen = "SET sql_log_bin = 0; CREATE TABLE shadow LIKE notes; SET sql_log_bin = 1; INSERT INTO shadow SELECT * FROM notes; " + swapIn

func TestAHistoryStopsAloneAtAChangeThatItCannotRead(t *testing.T) {
	eachBinaryLog(t, "{mode: history}, other: {mode: history}", func(t *testing.T, s loggingServer) {
		s.each(twoNotes, "CREATE TABLE other (k int PRIMARY KEY)")
		s.ok("run")
		s.each(swapUnseen, swapUnseen, "UPDATE notes SET v = 'b' WHERE id = 2")
		s.ok("run")
		s.each("SET sql_log_bin = 0; ALTER TABLE notes ADD quiet int FIRST; SET sql_log_bin = 1", "UPDATE notes SET v = 'b' WHERE id = 1")
		s.ok("run")
		s.each("UPDATE notes SET v = 'c' WHERE id = 1", swapUnseen, "UPDATE notes SET v = 'unread' WHERE id = 1",
			"ALTER TABLE notes DROP n", "UPDATE notes SET v = 'd' WHERE id = 1", "INSERT INTO other VALUES (1)")
		for range 2 {
			s.run("run").exits(1, "cannot be made versions", "--keep-history")
		}
		assert.Equal(t, []string{"1|a", "1|b", "1|c", "2|a", "2|b"}, s.versions("v"))
		assert.Equal(t, []string{"1"}, s.dst.Rows("SELECT k FROM other"))
		s.run("refresh", "shop", "--stream", "notes", "--keep-history").exits(0)
		s.must("UPDATE notes SET v = 'e' WHERE id = 1")
		s.ok("run")
		assert.Equal(t, []string{"1|a", "1|b", "1|c", "1|d", "1|e", "2|a", "2|b"}, s.versions("v"))
		s.verifies(isEqual, "shop")
	})
}

func TestAFollowedHistoryHasEachChangeBetweenOnlineSchemaChanges(t *testing.T) {
	eachBinaryLog(t, "{mode: history}", func(t *testing.T, s loggingServer) {
		s.must(twoNotes)
		run := s.follow()
		run.awaitPrinted(attachedLine, 1)
		s.each(shadowWith("MODIFY v text FIRST"), cutOver("v, id, n"), "UPDATE notes SET v = 'b' WHERE id = 1",
			shadowWith("DROP n"), cutOver("v, id"), "UPDATE notes SET v = 'c' WHERE id = 1")
		want := []string{"1|a", "1|b", "1|c", "2|a"}
		eventually(t, "each version", func() bool {
			require.False(t, run.ended(), run.stderr.String())
			return slices.Equal(want, s.versions("v"))
		})
		run.signal(syscall.SIGTERM).exits(0)

		s.each(swapUnseen, "UPDATE notes SET v = 'unread'", "ALTER TABLE notes MODIFY v varchar(9)")
		s.run("run", "--follow").exits(1, "cannot be made versions")
		assert.Equal(t, want, s.versions("v"))
	})
}

func TestAHashedValueDoesNotArriveThroughAShadow(t *testing.T) {
	eachBinaryLog(t, "{mode: history, hash: [email]}", func(t *testing.T, s loggingServer) {
		s.must("CREATE TABLE notes (id int PRIMARY KEY, v text, email text); INSERT INTO notes VALUES (1, 'a', 'secret')")
		s.ok("run")
		s.each(shadowWith("DROP v, CHANGE email v text"), cutOver("id, email"), "INSERT INTO notes VALUES (2, 'secret')",
			shadowWith("CHANGE v email text, ADD v text AFTER id"), cutOver("id, NULL, v"))
		s.ok("run")
		s.each(shadowWith("CHANGE email old text, ADD email text AFTER v"), cutOver("id, v, NULL, email"), "INSERT INTO notes VALUES (3, NULL, NULL, 'secret')")
		s.run("run").exits(1, `was renamed to "old"`)
		assert.Empty(t, s.dst.Rows("SELECT id FROM notes WHERE notes::text LIKE '%secret%'"))
	})
}

func TestAHistoryHasWhatASessionLoggedOfARow(t *testing.T) {
	eachBinaryLog(t, "{mode: history}", func(t *testing.T, s loggingServer) {
		s.must(twoNotes)
		s.ok("run")
		s.must(`ALTER TABLE notes ADD w int; SET binlog_row_image = MINIMAL; UPDATE notes SET v = 'b' WHERE id = 1; UPDATE notes SET n = 2 WHERE id = 1;
			UPDATE notes SET id = 3, v = 'c' WHERE id = 2; SET binlog_row_image = FULL`)
		s.ok("run")
		assert.Equal(t, []string{"1|a|1|NULL", "1|b|1|NULL", "1|b|2|NULL", "2|a|1|NULL", "3|c|NULL|n,w", "3|c|1|NULL"}, s.versions("v, n, "+flaggedFields))
		s.verifies(isEqual, "shop")
	})
}

func TestAHistoryGetsNoVersionsOfRowsThatWereTakenBack(t *testing.T) {
	eachBinaryLog(t, "{mode: history}", func(t *testing.T, s loggingServer) {
		s.must(twoNotes)
		s.ok("run")
		s.must(`CREATE TEMPORARY TABLE scratch (id int) ENGINE = MyISAM; BEGIN; UPDATE notes SET v = 'b' WHERE id = 1; SAVEPOINT s;
			INSERT INTO scratch VALUES (1); UPDATE notes SET v = 'never'; ROLLBACK TO s; COMMIT`)
		if run := s.run("run"); run.code != 0 { // MySQL leaves such rows out of its log
			run.exits(1, "has taken back rows", "--keep-history")
			s.run("refresh", "shop", "--keep-history").exits(0)
		}
		assert.Equal(t, []string{"1|a", "1|b", "2|a"}, s.versions("v"))
	})
}

func TestARedeclaredColumnThatIsThenDroppedHasItsValuesOrAFlag(t *testing.T) {
	for _, mode := range []string{"history", "append"} {
		t.Run(mode, func(t *testing.T) {
			eachBinaryLog(t, "{mode: "+mode+"}", func(t *testing.T, s loggingServer) {
				s.must(`CREATE TABLE notes (id int PRIMARY KEY, v text, e enum('🙂', '🙁', 'why?')) COLLATE utf8mb4_bin;
					INSERT INTO notes VALUES (1, '1', '🙂'), (2, '1', 'why?')`)
				s.ok("run")
				s.each("ALTER TABLE notes MODIFY v int unsigned", "INSERT INTO notes VALUES (3, 4000000000, '🙂'), (4, 2, '🙁'), (5, 3, 'why?')",
					"ALTER TABLE notes MODIFY v text, MODIFY e set('🎉', '🙂', '🙁', 'why?')", "INSERT INTO notes VALUES (6, 'é', '🎉,🙁')",
					"ALTER TABLE notes DROP v, DROP e")
				s.ok("run")
				got := s.dst.Rows("SELECT id, v, e, " + flaggedFields + " FROM notes WHERE id > 2 ORDER BY id")
				assert.Equal(t, "3|4000000000|🙂|NULL 4|2|NULL|e 5|3|why?|NULL 6|é|🎉,🙁|NULL", strings.Join(got, " "))
			})
		})
	}
}
