package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestVerifyExpectsTheLatestRowOfAKeyThatTheSourceRepeats(t *testing.T) {
	s := newShop(t)
	s.src.Must(`UPDATE orders SET status = 'earlier' WHERE id = 1`) // which moves it to the table's end
	s.streams(`{orders: {cursor: at, key: [customer], detect_deletes: true}}`)
	s.ok("run")
	s.verifies(isEqual, "shop")

	s.dst.Must(`UPDATE orders SET id = 1, status = 'earlier', at = '2024-01-05' WHERE customer = 7`)
	s.verifies("0 0 1 0", "shop")
	s.verifies(isEqual, "shop", "--repair")
	s.dst.Must(`DELETE FROM orders WHERE customer = 7`)
	s.ok("run")
	assert.Equal(t, []string{"2 new", "3 new"}, s.versions())
}

func TestAKeyOfJSONIsKnownByItsTextInMySQL(t *testing.T) {
	w, src, dst := newWorkspace(t), testenv.Postgres(t), testenv.MySQL(t, testenv.MariaDB)
	src.Must(`CREATE TABLE things (id jsonb PRIMARY KEY, at int);
		INSERT INTO things VALUES ('"123"', 1), ('"true"', 2), ('"1.50"', 3), ('"1.5"', 4), ('7', 5), ('{"a": 1}', 6)`)
	w.write("lighter.yaml", `endpoints: {src: %s, dst: %s}
connections: {c: {source: src, dest: dst, streams: {things: {cursor: at, detect_deletes: true}}}}`,
		endpoint("postgres", "url", src.URL), destEndpoint("mysql", "url", dst.URL))
	w.ok("run")
	w.verifies(isEqual, "c")
	src.Must(`DELETE FROM things WHERE at IN (4, 5)`)
	assert.Contains(t, w.ok("run").stdout, "2 deleted")
	assert.Equal(t, []string{"1", "2", "3", "6"}, dst.Rows("SELECT at FROM things ORDER BY at"))
}

func TestAChangeBehindTheCursorThatPostgresFindsIsOnlyNewer(t *testing.T) {
	s := newShop(t)
	s.streams(`{orders: {cursor: at}}`)
	s.ok("run")
	s.src.Must(`UPDATE orders SET status = status WHERE id = 3; UPDATE orders SET status = 'paid' WHERE id = 1`)
	s.verifies("0 0 0 1", "shop")
}

func TestVerifyComparesTheDeleteMarksOfAnotherPipelinesTable(t *testing.T) {
	s := newShop(t)
	s.src.Must(`ALTER TABLE orders ADD _ab_cdc_deleted_at timestamptz; UPDATE orders SET _ab_cdc_deleted_at = now() WHERE id < 3`)
	s.streams(`[orders]`)
	s.ok("run")
	s.dst.Must(`DELETE FROM orders WHERE id = 1; UPDATE orders SET _ab_cdc_deleted_at = NULL`)
	s.verifies("1 0 1 0", "shop")
	s.verifies(isEqual, "shop", "--repair")
	assert.Equal(t, []string{"1 new", "2 new", "3 new"}, s.versions())
}

func TestRepairMendsALargeValueThatTheLogWillNotSend(t *testing.T) {
	s := &shop{workspace: newWorkspace(t), src: captureServer(t).Database(t), dst: testenv.Postgres(t), sourceConfig: ", replication: cdc"}
	s.src.Must(`CREATE TABLE orders (id int PRIMARY KEY, n int, note text); ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;
		INSERT INTO orders SELECT n, 0, repeat('x', 5000) FROM generate_series(1, 4) n`)
	s.streams(`{orders: {rename: {note: remark}}}`)
	s.ok("run")
	s.dst.Must(`DELETE FROM orders WHERE id = 1; UPDATE orders SET remark = 'lost' WHERE id = 2`)
	s.src.Must(`UPDATE orders SET n = 1; UPDATE orders SET id = 40 WHERE id = 4`)
	s.verifies("1 0 1 3", "shop")
	s.verifies("0 0 0 3", "shop", "--repair")
	s.ok("run")
	s.verifies(isEqual, "shop")
}
