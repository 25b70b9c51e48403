package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/connectors/slack/slacktest"
	"github.com/lighterdata/lighter/internal/testenv"
)

// These tests change what a copy must hold with no write to its table.

func TestARowThatComesToMeetWhereWithNoWriteArrives(t *testing.T) {
	const where = `where: "customer IN (SELECT id FROM chosen)"`
	cases := map[string]struct {
		sourceConfig, options string
		want                  []string
	}{
		"upsert":               {"", "cursor: at", []string{"1 new", "2 paid", "3 new"}},
		"append":               {"", "cursor: at, mode: append", []string{"1 new", "2 new", "2 paid", "3 new"}},
		"log":                  {", replication: cdc", "mode: upsert", []string{"1 new", "2 paid", "3 new"}},
		"log, with deletes":    {", replication: cdc", "detect_deletes: true", []string{"3 new"}},
		"only when it is told": {"", "cursor: at, detect_deletes: false", []string{"1 new", "2 paid"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			t.Cleanup(func() { s.src.Rows("SELECT pg_drop_replication_slot(slot_name)" + ownSlots + " AND NOT active") })
			s.sourceConfig = c.sourceConfig
			s.src.Must("CREATE TABLE chosen AS SELECT 7 AS id")
			s.streams("{orders: {" + c.options + ", " + where + "}}")
			s.ok("run")
			s.src.Must("UPDATE orders SET status = 'paid', at = '2024-02-01' WHERE id = 2")
			s.ok("run")
			s.src.Must("UPDATE chosen SET id = 8")
			for range 2 {
				s.ok("run")
				assert.Equal(t, c.want, s.versions())
			}
		})
	}
}

func TestAWhereThatAdmitsUnwrittenRowsNeedsAWayToFindThem(t *testing.T) {
	s := newShop(t)
	s.sourceConfig = ", replication: cdc"
	s.streams(`{orders: {mode: append, where: "at <= now()"}}`)
	s.run("run").exits(2, "reads the clock or another table", "detect_deletes: false")
}

func TestAnUpsertedTableThatWasEmptiedIsLoadedAgain(t *testing.T) {
	w, src := newWorkspace(t), testenv.Postgres(t)
	t.Cleanup(func() { src.Rows("SELECT pg_drop_replication_slot(slot_name)" + ownSlots + " AND NOT active") })
	pg, maria := testenv.Postgres(t), testenv.MySQL(t, testenv.MariaDB)
	src.Must("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO a VALUES (1), (2); INSERT INTO b TABLE a")
	w.write("lighter.yaml", `endpoints:
  src: {use: builtin:source-postgres, config: {url: %q}}
  log: {use: builtin:source-postgres, config: {url: %[1]q, replication: cdc}}
  pg: {use: builtin:destination-postgres, config: {url: %q}}
  maria: {use: builtin:destination-mysql, config: {url: %q}}
connections:
  cursor: {source: src, dest: pg, streams: {a: {cursor: id}, b: {cursor: id, mode: append}}}
  log: {source: log, dest: maria}`, src.URL, pg.URL, maria.URL)
	w.ok("run")
	pg.Must("TRUNCATE a, b")
	maria.Must("TRUNCATE a")
	w.ok("run")
	assert.Equal(t, []string{"1", "2"}, pg.Rows("SELECT id FROM a ORDER BY id"))
	assert.Equal(t, []string{"1", "2"}, maria.Rows("SELECT id FROM a ORDER BY id"))
	assert.Empty(t, pg.Rows("SELECT id FROM b"), "whatever takes the rows of an appended table must not get them twice")

	src.Must("DELETE FROM a")
	w.ok("run", "log")
	assert.NotContains(t, w.ok("run", "log").stderr, "no longer has its data", "the log's own deletes emptied it")
}

func TestAProtectedColumnIsKnownByItsPlaceWhenAnotherTakesItsName(t *testing.T) {
	s := newShop(t)
	s.more = ", hash_key: 0123456789abcdef0123456789abcdef"
	s.streams(`{orders: {mode: overwrite, hash: [status]}}`)
	s.ok("run")
	s.src.Must("ALTER TABLE orders RENAME status TO former; ALTER TABLE orders ADD status text")
	s.run("run").exits(2, `"former" is new, and stands where protected column "status" did`)
	s.run("refresh", "shop").exits(2, `"former" is new`)
	s.streams(`{orders: {mode: overwrite, hash: [status, former]}}`)
	s.ok("run")
	assert.Empty(t, s.dst.Rows("SELECT 1 FROM orders WHERE former = 'new'"))
}

func TestAnArchiveKeepsWhatItsSourceNoLongerShows(t *testing.T) {
	w, slack, dst := newWorkspace(t), slacktest.New(t), testenv.Postgres(t)
	w.write("lighter.yaml", `endpoints:
  slack: {use: builtin:source-slack, config: {base_url: %q, api_token: %s}}
  dst: {use: builtin:destination-postgres, config: {url: %q}}
connections: {archive: {source: slack, dest: dst, streams: {messages: {}}}}`, slack.URL, slack.Token, dst.URL)
	slack.Channels[0].Post(slacktest.Ago(89), "hidden")
	slack.Channels[0].Post(slacktest.Ago(1), "shown")
	w.ok("run")
	slack.Horizon = slacktest.Ago(88)
	w.run("refresh", "archive").exits(2, "would erase the archived rows")
	w.ok("refresh", "archive", "--keep-history")
	w.ok("verify", "archive", "--repair")
	assert.Equal(t, []string{"hidden", "shown"}, dst.Rows("SELECT text FROM messages ORDER BY ts"))
	w.ok("refresh", "archive", "--discard-history")
	assert.Equal(t, []string{"shown"}, dst.Rows("SELECT text FROM messages"))
}

func TestAWhereWhoseFunctionIsRedefinedLoadsTheRowsThatNowMeetIt(t *testing.T) {
	const define = "CREATE OR REPLACE FUNCTION is_chosen(id bigint) RETURNS bool LANGUAGE sql AS "
	for _, mode := range []string{"upsert", "append"} {
		s := newShop(t)
		s.src.Must(define + "'SELECT id = 2'")
		s.streams(`{orders: {cursor: at, mode: ` + mode + `, where: "is_chosen(id)"}}`)
		s.ok("run")
		s.src.Must(define + "'SELECT id <= 2'")
		s.ok("run")
		assert.Equal(t, []string{"1 new", "2 new"}, s.versions(), mode)
	}
}

func TestAQueryLoadsTheRowsThatTimeBringsIntoIt(t *testing.T) {
	for _, mode := range []string{"upsert", "append"} {
		s := newShop(t)
		s.src.Must(`CREATE TABLE posts (id int PRIMARY KEY, publish_at timestamptz);
			INSERT INTO posts SELECT i, CASE i WHEN 1 THEN 'infinity' ELSE now() END FROM generate_series(1, 5) i`)
		s.sourceConfig = ", lookback_rows: 1"
		s.streams(`{published: {cursor: id, key: [id], mode: ` + mode + `, sql: "SELECT id FROM posts WHERE publish_at <= now()"}}`)
		s.ok("run")
		s.src.Must("UPDATE posts SET publish_at = now() WHERE id = 1") // to a query, this is as if its time had come
		s.ok("run")
		s.ok("verify", "shop")
	}
}
