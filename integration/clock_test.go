package integration

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A clockSource is a database with its own spelling of the clock.
type clockSource struct {
	endpoint, now string
	must          func(statement string)
}

func eachClockSource(t *testing.T, test func(*testing.T, clockSource)) {
	t.Run("postgres", func(t *testing.T) {
		db := testenv.Postgres(t)
		test(t, clockSource{fmt.Sprintf("use: builtin:source-postgres, config: {url: %q", db.URL), "now()", func(s string) { db.Must(s) }})
	})
	testenv.EachMySQL(t, func(t *testing.T, db *testenv.MySQLDB) {
		test(t, clockSource{fmt.Sprintf("use: builtin:source-mysql, config: {url: %q", db.URL), "now(6)", func(s string) { db.Must(s) }})
	})
	t.Run("sqlite", func(t *testing.T) {
		path := t.TempDir() + "/source.db"
		db, err := sql.Open("sqlite", path)
		require.NoError(t, err)
		defer db.Close()
		test(t, clockSource{fmt.Sprintf("use: builtin:source-sqlite, config: {path: %q", path), "strftime('%Y-%m-%d %H:%M:%f', 'now')", func(s string) {
			_, err := db.Exec(s)
			require.NoError(t, err)
		}})
	})
}

func TestAViewThatReadsTheClockIsFollowed(t *testing.T) {
	eachClockSource(t, func(t *testing.T, src clockSource) {
		w, dst := newWorkspace(t), testenv.Postgres(t)
		for _, statement := range []string{
			"CREATE TABLE posts (id int PRIMARY KEY, due date)",
			"INSERT INTO posts VALUES (1, '2999-01-01'), (2, '2020-01-01'), (3, '2020-01-01'), (4, '2020-01-01')",
			"CREATE VIEW inner_due AS SELECT id, NOW AS loaded_at FROM posts WHERE due <= NOW",
			"CREATE VIEW upserted AS SELECT * FROM inner_due",
			"CREATE VIEW appended AS SELECT * FROM inner_due",
			"CREATE VIEW keyless AS SELECT * FROM inner_due",
			"CREATE VIEW stamped AS SELECT id, NOW AS loaded_at FROM posts",
			"CREATE VIEW flagged AS SELECT id, CASE WHEN due <= NOW THEN 1 ELSE 0 END AS is_due FROM posts",
			"CREATE VIEW filtered AS SELECT * FROM flagged",
		} {
			src.must(strings.ReplaceAll(statement, "NOW", src.now))
		}
		w.write("lighter.yaml", `endpoints:
  src: {%s, lookback_rows: 1}}
  dst: {use: builtin:destination-postgres, config: {url: %q, schema: public}}
connections:
  posts:
    source: src
    dest: dst
    defaults: {cursor: id}
    streams:
      upserted: {mode: upsert, key: [id]}
      appended: {mode: append, key: [id]}
      keyless: {mode: append}
      queried: {mode: append, sql: "SELECT id FROM inner_due"}
      stamped: {mode: append}
      flagged: {mode: upsert, key: [id]}
      filtered: {mode: append, key: [id], where: "is_due = 1"}`, src.endpoint, dst.URL)
		w.ok("run")
		src.must("UPDATE posts SET due = '2020-01-01' WHERE id = 1") // to a view, this is as if its time had come
		for range 2 {
			w.ok("run")
			for _, table := range []string{"upserted", "appended", "keyless", "queried", "stamped", "flagged WHERE is_due::text = '1'", "filtered"} {
				assert.Equal(t, []string{"1", "2", "3", "4"}, dst.Rows("SELECT id FROM "+table+" ORDER BY id"), table)
			}
		}
		w.ok("verify", "posts")
	})
}

func TestAViewWhoseFunctionReadsTheClockIsFollowed(t *testing.T) {
	s := newShop(t)
	s.src.Must(`UPDATE orders SET at = 'infinity' WHERE id = 1;
		CREATE FUNCTION is_due(at date) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN at <= current_date; END';
		CREATE VIEW due AS SELECT id FROM orders WHERE is_due(at);
		CREATE TABLE locked (at date);
		CREATE VIEW unread AS SELECT * FROM locked WHERE at < now()`)
	s.sourceConfig = ", lookback_rows: 1"
	s.streams(`{due: {cursor: id, key: [id], mode: append}}`)
	s.ok("run")
	s.src.Must("UPDATE orders SET at = '2024-01-01' WHERE id = 1")
	s.src.Must("BEGIN; LOCK locked") // which must not hold up a stream that does not read it
	s.ok("run")
	s.src.Must("ROLLBACK")
	assert.Equal(t, []string{"1", "2", "3"}, s.dst.Rows("SELECT id FROM due ORDER BY id"))
}
