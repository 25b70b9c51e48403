package integration

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// countingSource has the stream released_shop.orders. Each read gives the id that follows its state.
const countingSource = `#!/bin/sh
name='"name":"orders","namespace":"released_shop"'
case $1 in
spec) echo '{"type":"SPEC","spec":{"connectionSpecification":{"type":"object"}}}' ;;
check) echo '{"type":"CONNECTION_STATUS","connectionStatus":{"status":"SUCCEEDED"}}' ;;
discover) echo '{"type":"CATALOG","catalog":{"streams":[{'$name',"supported_sync_modes":["full_refresh","incremental"],'\
'"source_defined_cursor":true,"default_cursor_field":["id"],"json_schema":{"properties":{"id":{"type":"integer"}}}}]}}' ;;
read)
	while [ $# -gt 0 ]; do
		[ "$1" = --state ] && last=$(sed -n 's/.*"last": *\([0-9]*\).*/\1/p' "$2")
		shift
	done
	id=$((${last:-0} + 1))
	echo '{"type":"RECORD","record":{"stream":"orders","namespace":"released_shop","emitted_at":1,"data":{"id":'$id'}}}'
	echo '{"type":"STATE","state":{"type":"STREAM","stream":{"stream_descriptor":{'$name'},"stream_state":{"last":'$id'}}}}' ;;
esac
`

func TestG5AReleasedMySQLConnectionKeepsTheTablesItHasElsewhere(t *testing.T) {
	t.Parallel()
	w, dst := newWorkspace(t), testenv.MySQL(t, testenv.MariaDB)
	released, err := os.ReadFile("testdata/mysql-namespace-0.1.0.sql")
	require.NoError(t, err)
	dst.Must(string(released))
	t.Cleanup(func() { dst.Must(`DROP DATABASE released_shop`) })
	w.write("src", countingSource)
	w.write("lighter.yaml", `endpoints:
  src: {use: "exec:./src"}
  dst: {use: builtin:destination-mysql, config: {url: %q}}
connections:
  shop: {source: src, dest: dst, retries: 0, streams: {orders: {mode: append}}}
  other: {source: src, dest: dst, retries: 0, streams: {orders: {mode: append}}}
`, dst.URL)

	w.ok("run", "shop")
	w.ok("run", "shop")
	assert.Equal(t, []string{"1", "2", "3"}, dst.Rows(`SELECT id FROM released_shop.orders ORDER BY id`))
	assert.Empty(t, dst.Rows(`SHOW TABLES LIKE 'orders'`))

	w.ok("run", "other")
	w.ok("run", "other")
	w.ok("run", "shop")
	assert.Equal(t, []string{"1", "2"}, dst.Rows(`SELECT id FROM orders ORDER BY id`), "a new connection writes to the URL's database")
	assert.Equal(t, []string{"1", "2", "3", "4"}, dst.Rows(`SELECT id FROM released_shop.orders ORDER BY id`))
}

func TestG5AChoosingAMySQLNamespaceLaterLeavesNoRowBehindUnasked(t *testing.T) {
	t.Parallel()
	s, dst, chosen := newShop(t), testenv.MySQL(t, testenv.MariaDB), testenv.MySQL(t, testenv.MariaDB)
	s.src.Must(`CREATE SCHEMA ` + chosen.Name + `; ALTER TABLE orders SET SCHEMA ` + chosen.Name)
	const file = `endpoints:
  src: {use: builtin:source-postgres, config: {url: %q}}
  dst: {use: builtin:destination-mysql, config: {url: %q}}
connections:
  shop: {source: src, dest: dst, retries: 0, streams: {orders: {mode: append, cursor: at%s}}}
`
	s.write("lighter.yaml", file, s.src.URL, dst.URL, "")
	s.ok("run")
	s.write("lighter.yaml", file, s.src.URL, dst.URL, ", namespace: "+chosen.Name)
	s.run("run").exits(2, "would lack its earlier rows", "--keep-history")

	s.ok("run", "--refresh=orders", "--keep-history")
	s.ok("run")
	for _, db := range []*testenv.MySQLDB{dst, chosen} {
		assert.Equal(t, []string{"1", "2", "3"}, db.Rows(`SELECT id FROM orders ORDER BY id`))
	}
}
