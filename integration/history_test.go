package integration

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const orderVersions = `SELECT id || ' ' || status || CASE WHEN _lighter_valid_to IS NULL THEN '' ELSE ' closed' END
	FROM orders ORDER BY id, _lighter_valid_from`

func TestAHistoryOfALogHasEachChange(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.sourceConfig = ", replication: cdc"
	s.src.Must(`ALTER TABLE orders ADD body text; ALTER TABLE orders ALTER body SET STORAGE EXTERNAL; UPDATE orders SET body = repeat(id::text, 9000)`)
	s.streams(`{orders: {mode: history}}`)
	s.ok("run")
	s.src.Must(`UPDATE orders SET status = 'paid' WHERE id = 1; UPDATE orders SET status = 'sent' WHERE id = 1;
		UPDATE orders SET status = status; UPDATE orders SET id = 4 WHERE id = 2; DELETE FROM orders WHERE id = 3`)
	between := s.src.Rows(`SELECT (now() + interval '10 microseconds')::text`)[0]
	s.src.Must(`UPDATE orders SET status = 'lost' WHERE id = 1`)
	s.ok("run")
	want := []string{"1 new closed", "1 paid closed", "1 sent closed", "1 lost", "2 new closed", "3 new closed", "4 new"}
	assert.Equal(t, want, s.dst.Rows(orderVersions))
	assert.Equal(t, []string{"9000"}, s.dst.Rows(`SELECT DISTINCT length(body) FROM orders`))
	assert.Equal(t, []string{"1 sent", "4 new"}, s.dst.Rows(`SELECT id || ' ' || status FROM orders
		WHERE tstzrange(_lighter_valid_from, _lighter_valid_to) @> '`+between+`'::timestamptz ORDER BY id`))
	s.verifies(isEqual, "shop")

	s.src.Must(`ALTER TABLE orders ADD region text DEFAULT 'north'`)
	s.ok("run")
	s.run("refresh", "shop").exits(2, "earlier versions")
	s.ok("refresh", "shop", "--keep-history")
	assert.Equal(t, want, s.dst.Rows(orderVersions))
	assert.Equal(t, []string{"north"}, s.dst.Rows(`SELECT DISTINCT region FROM orders WHERE _lighter_valid_to IS NULL`))

	s.dst.Must(`UPDATE orders SET status = 'damaged' WHERE id = 4`)
	s.ok("verify", "shop", "--repair")
	s.src.Must(`TRUNCATE orders`)
	s.ok("run")
	assert.Equal(t, []string{"4 damaged closed", "4 new closed"}, s.dst.Rows(orderVersions)[6:])
	assert.Empty(t, s.dst.Rows(`SELECT id FROM orders WHERE _lighter_valid_to IS NULL`))
	s.ok("release", "shop")
}

func TestAHistoryOfFilesInOneLine(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	history := []string{"sqlite:copy.db", "--as", "orders", "--mode", "history"}
	sync := func(file string) { w.ok(with([]string{"sync", file, "--key", "id"}, history...)...) }
	w.write("jan.csv", "id,status\n1,new\n2,new\n3,new\n")
	w.write("feb.csv", "id,status\n1,paid\n3,new\n")
	w.run(with([]string{"sync", "jan.csv"}, history...)...).exits(2, "mode history needs a key")
	w.run("sync", "jan.csv", "out.csv", "--mode", "history", "--key", "id").exits(2, "SQL destinations")
	sync("jan.csv")
	sync("feb.csv")
	sync("feb.csv")
	want := []string{"1 new closed", "1 paid", "2 new closed", "3 new"}
	assert.Equal(t, want, w.sqlite("copy.db", orderVersions))
	w.verifies(isEqual, "feb.csv", "sqlite:copy.db", "--key", "id")

	for _, mode := range []string{"overwrite", "full-append", "upsert"} {
		w.run("sync", "feb.csv", "sqlite:copy.db", "--as", "orders", "--key", "id", "--mode", mode).exits(2)
	}
	assert.Equal(t, want, w.sqlite("copy.db", orderVersions))

	w.ok("sync", "sqlite:copy.db", "sqlite:second.db")
	assert.Equal(t, []string{"4"}, w.sqlite("second.db", "SELECT count(*) FROM orders"))
	w.verifies(isEqual, "sqlite:copy.db", "sqlite:second.db")
}

func TestAHistoryOfAFolderGainsNothingFromFilesThatAreSentAgain(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	sync := []string{"sync", "./in/", "sqlite:copy.db", "--as", "orders", "--mode", "history", "--key", "id", "--source-set", "incremental=true"}
	arrive := func(name, rows string, age time.Duration) {
		path := w.path(w.write("in/"+name, "id,status\n"+rows))
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
		w.ok(sync...)
	}
	arrive("orders-2.csv", "1,new\n", 2*time.Hour)
	arrive("orders-3.csv", "1,paid\n", time.Hour)
	arrive("orders-1.csv", "1,draft\n2,new\n", 3*time.Hour)
	assert.Equal(t, []string{"1 new closed", "1 paid", "2 new"}, w.sqlite("copy.db", orderVersions))
}
