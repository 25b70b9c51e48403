package integration

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An orderCopy is a connection from the table orders, which has one row for each of the first 28 days of a month.
type orderCopy struct {
	*upgrade
	source, system string
	src            upgradedSource
}

// eachOrderCopy runs test from each SQL source, and so into each SQL destination.
func eachOrderCopy(t *testing.T, test func(t *testing.T, c *orderCopy)) {
	t.Parallel()
	for source, dest := range map[string]string{"postgres": "mysql", "mysql": "sqlite", "sqlite": "postgres"} {
		t.Run(source+" to "+dest, func(t *testing.T) {
			t.Parallel()
			c := &orderCopy{upgrade: newUpgrade(t, dest), source: source, system: dest}
			c.src = upgradedSources[source](c.workspace)
			c.src.config = "{lookback_rows: 2, " + c.src.config[1:] // most rows are behind the lookback
			c.src.exec("CREATE TABLE orders (id integer PRIMARY KEY, at date, n integer, secret integer)")
			c.fill(28, 0)
			test(t, c)
		})
	}
}

func (c *orderCopy) fill(rows, from int) {
	for id := 1; id <= rows; id++ {
		c.src.exec(fmt.Sprintf("INSERT INTO orders (id, at, n) VALUES (%d, '2024-02-%02[1]d', %d)", id, from+id))
	}
}

func (c *orderCopy) streams(streams string) { c.connect(c.source, c.src.config, c.system, streams) }

// runAndCompare checks a stream's columns against a query of the source, and that a further run reads nothing.
func (c *orderCopy) runAndCompare(stream, columns, query string) {
	c.t.Helper()
	c.ok("run")
	require.ElementsMatch(c.t, c.src.rows(query), c.dest.rows(stream, columns))
	require.Zero(c.t, c.runAndCount()[stream])
}

func TestI1AnUpsertsOldRowsGetANewColumn(t *testing.T) {
	eachOrderCopy(t, func(_ *testing.T, c *orderCopy) {
		c.streams(`{orders: {cursor: at, select: ["-n"]}}`)
		c.old.ok("run")
		c.src.exec("ALTER TABLE orders ADD COLUMN stage integer DEFAULT 5")
		c.runAndCompare("orders", "id, stage", "SELECT id, stage FROM orders")

		c.streams(`{orders: {cursor: at}}`)
		c.runAndCompare("orders", "id, n", "SELECT id, n FROM orders")
		c.src.exec("ALTER TABLE orders RENAME COLUMN n TO total")
		c.runAndCompare("orders", "id, total", "SELECT id, total FROM orders")

		c.src.exec("DELETE FROM orders WHERE id = 1")
		c.streams(`{orders: {cursor: at, rename: {total: amount}}}`)
		c.runAndCompare("orders", "id, amount", "SELECT id, total FROM orders UNION SELECT 1, NULL")
	})
}

func TestI6AnUpsertFollowsItsWhereAndItsSQL(t *testing.T) {
	eachOrderCopy(t, func(t *testing.T, c *orderCopy) {
		c.dest.config = "{deletes: soft, " + c.dest.config[1:]
		edit := func(where string) {
			c.streams(fmt.Sprintf(`{orders: {cursor: at, where: %q, select: ["-secret"], rename: {id: ref}},
    q: {sql: "SELECT id, at FROM orders WHERE %[1]s", cursor: at, key: [id]}}`, where))
		}
		edit("n < 20")
		c.ok("run")
		c.src.exec("UPDATE orders SET n = 99, at = '2024-03-01' WHERE id = 2")
		c.runAndCompare("orders", "ref, n", "SELECT id, n FROM orders WHERE n < 20")

		edit("n > 10")
		c.run("run").exits(1, "its sql has changed", "--refresh=q")
		c.ok("run", "--refresh=q", "--discard-history")
		c.runAndCompare("orders", "ref, n", "SELECT id, n FROM orders WHERE n > 10")
		assert.ElementsMatch(t, c.src.rows("SELECT id FROM orders WHERE n > 10"), c.dest.rows("q", "id"))
		c.ok("verify", "shop")
	})
}

func TestI10AnAppendStopsAloneAndItsHintGoesOn(t *testing.T) {
	eachOrderCopy(t, func(t *testing.T, c *orderCopy) {
		c.streams(`{orders: {mode: append, cursor: id}, q: {sql: "SELECT * FROM orders", cursor: id, key: [id]}}`)
		c.ok("run")
		c.src.exec(map[string]string{"postgres": "TRUNCATE", "mysql": "TRUNCATE", "sqlite": "DELETE FROM"}[c.source] + " orders")
		c.fill(5, 100)
		stopped := c.run("run").exits(1, "cannot be told from new ones")
		assert.Subset(t, c.dest.rows("q", "n"), []string{"101", "105", "28"})

		hint := regexp.MustCompile(`add (--refresh=\S+) (--keep-history)`).FindStringSubmatch(stopped.stderr)
		require.NotNil(t, hint, stopped.stderr)
		c.ok(with([]string{"run"}, hint[1:]...)...)
		withHistory := append(c.dest.rows("q", "id, n"), "1|1", "2|2", "3|3", "4|4", "5|5")
		assert.ElementsMatch(t, withHistory, c.dest.rows("orders", "id, n"))
		assert.Zero(t, c.runAndCount()["orders"])
	})
}

func TestI6AnEditedLiteralOfALeftOutColumnIsNoticedWithNoHashKey(t *testing.T) {
	eachOrderCopy(t, func(_ *testing.T, c *orderCopy) {
		c.env = append(c.env, "LIGHTER_SECRET_KEY=")
		for _, where := range []string{"n > 20", "n > 10", "n > 25"} {
			c.streams(fmt.Sprintf(`{orders: {cursor: at, where: %q, select: ["-n"]}}`, where))
			c.runAndCompare("orders", "id", "SELECT id FROM orders WHERE "+where)
		}
	})
}

func TestRowsThatAreRestoredAfterAReloadAreAppendedOnce(t *testing.T) {
	eachOrderCopy(t, func(t *testing.T, c *orderCopy) {
		c.streams(`{q: {sql: "SELECT * FROM orders", mode: append, cursor: at, key: [id]}}`)
		c.src.exec("CREATE TABLE backup AS SELECT * FROM orders")
		c.ok("run")
		c.src.exec("DELETE FROM orders WHERE id > 10")
		c.ok("refresh", "shop", "--keep-history")
		c.src.exec("INSERT INTO orders SELECT * FROM backup WHERE id > 10")
		c.run("run").exits(1, "before its last reload", "--refresh=q --keep-history")
		c.ok("run", "--refresh=q", "--keep-history")
		assert.ElementsMatch(t, c.src.rows("SELECT id, n FROM orders"), c.dest.rows("q", "id, n"))
	})
}
