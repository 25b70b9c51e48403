package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A binlogRoute follows the log of one MySQL server into another, which may also be its replica.
type binlogRoute struct {
	*testing.B
	dir      string
	src, dst *testenv.MySQLDB
}

// newBinlogRoute gives both servers room for the table in memory. The second commits as MySQL does by default.
func newBinlogRoute(b *testing.B) *binlogRoute {
	start := func(id int, options ...string) *testenv.MySQLServer {
		options = append(options, "--innodb-buffer-pool-size=512M", "--innodb-redo-log-capacity=512M")
		return testenv.StartMySQL(b, testenv.OracleMySQL, append(testenv.LogOptions(testenv.OracleMySQL, id), options...)...)
	}
	durable := []string{"--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1", "--innodb-flush-method=fsync", "--innodb-doublewrite=ON"}
	primary := start(1).Database(b)
	r := &binlogRoute{B: b, dir: b.TempDir(), dst: start(2, durable...).ReplicateFrom(primary)}
	r.src = primary.Server.Database(b)
	r.dst.Must("CREATE DATABASE copy; USE copy")
	write(b, r.dir, "src.yaml", "{url: %q, replication: cdc}", r.src.URL)
	write(b, r.dir, "dst.yaml", "url: "+r.dst.Server.URL("copy"))
	return r
}

func (r *binlogRoute) drain() sample {
	return runner(r.B, r.dir, "sync", "--name", "drain", "--source", "builtin:source-mysql", "--source-config", "src.yaml",
		"--dest", "builtin:destination-mysql", "--dest-config", "dst.yaml")
}

// numbers returns a table of the numbers n from 1 to count, which is a multiple of 1,000.
func numbers(count int) string {
	return fmt.Sprintf(`(WITH RECURSIVE s(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM s WHERE i < 999)
		SELECT 1000000 * a.i + 1000 * b.i + c.i + 1 AS n FROM s a, s b, s c WHERE a.i <= %d DIV 1000000 AND 1000 * a.i + b.i < %[1]d DIV 1000) numbers`, count)
}

const mysqlOrders = `CREATE TABLE orders (
	id bigint PRIMARY KEY, customer_id int NOT NULL, status varchar(16) NOT NULL, amount decimal(12,2) NOT NULL,
	ratio double NOT NULL, paid tinyint NOT NULL, created_at timestamp(6) NOT NULL, day date NOT NULL,
	ref char(36) NOT NULL, note varchar(200), attrs json NOT NULL) CHARSET utf8mb4;
INSERT INTO orders SELECT n, n * 31337 % 49999 + 1, elt(n % 5 + 1, 'new', 'paid', 'shipped', 'delivered', 'cancelled'), n * 86243 % 999983 / 100,
	n * 16807 % 2147483647 / 2147483647e0, n % 4 > 0, from_unixtime(1704067200 + n * 29.123457), date(from_unixtime(1704067200 + n * 29)),
	left(sha2(n, 256), 36), IF(n % 10 = 0, NULL, concat('ordinary parcel, crème brûlée, no ', right(sha2(n, 256), 32))),
	json_object('channel', elt(n % 3 + 1, 'web', 'app', 'store'), 'items', n % 9 + 1, 'gift', n % 13 = 0) FROM `

// mysqlChurn makes transactions of 100 changes: 60% updates, 20% inserts and 20% deletes.
const mysqlChurn = `CREATE PROCEDURE churn(transactions int, size bigint) BEGIN
	DECLARE i int DEFAULT 0;
	DECLARE at bigint DEFAULT (SELECT min(id) FROM orders);
	WHILE i < transactions DO
		START TRANSACTION;
		UPDATE steps STRAIGHT_JOIN orders ON id = at + (i * 60 + n) * 7919 % size SET amount = amount + 1, paid = NOT paid;
		INSERT INTO orders SELECT id + size, customer_id, status, amount, ratio, paid, created_at, day, ref, note, attrs FROM orders WHERE id BETWEEN at AND at + 19;
		DELETE FROM orders WHERE id BETWEEN at AND at + 19;
		COMMIT;
		SET i = i + 1, at = at + 20;
	END WHILE;
END`

func (r *binlogRoute) requireEqual(db *testenv.MySQLDB, table, columns string) {
	checksum := fmt.Sprintf("SELECT count(*), sum(crc32(concat_ws('|', %s))) FROM %s", columns, table)
	require.Equal(r, r.src.Rows(checksum), db.Rows(checksum))
}

// BenchmarkBinlog drains the same backlog with MySQL's own replica and with a sync, into the same server.
func BenchmarkBinlog(b *testing.B) {
	const columns = "id, customer_id, status, amount, ratio, paid, day, ref, note, attrs"
	r := newBinlogRoute(b)
	r.src.Must(mysqlOrders + numbers(rows/2))
	r.src.Must(mysqlChurn)
	replica := r.dst.AwaitReplicated(r.src)
	replica.Must("STOP REPLICA")
	r.drain()
	r.src.Must("CREATE TEMPORARY TABLE steps (n int); INSERT INTO steps SELECT n FROM " + numbers(1000) + " WHERE n <= 60")
	compare(b, 1.0, func() sample {
		r.src.Must(fmt.Sprintf("CALL churn(%d, %d)", rows/100, rows/2))
		start := time.Now()
		replica.Must("START REPLICA")
		replica.AwaitReplicated(r.src)
		took := time.Since(start)
		replica.Must("STOP REPLICA")
		r.requireEqual(replica, "orders", columns)
		return sample{took: took}
	}, func() sample {
		s := r.drain()
		r.requireEqual(r.dst, "orders", columns)
		return s
	})
}

func BenchmarkBinlogOneTransaction(b *testing.B) {
	r := newBinlogRoute(b)
	r.dst.Must("STOP REPLICA")
	for _, compression := range []string{"OFF", "ON"} {
		b.Run("compression "+compression, func(b *testing.B) {
			table := "events_" + compression
			r.src.Must("CREATE TABLE " + table + " (id bigint PRIMARY KEY, at datetime(6), note varchar(32))")
			r.drain()
			r.src.Must("SET binlog_transaction_compression = " + compression)
			r.src.Must("INSERT INTO " + table + " SELECT n, now(6), left(sha2(n, 256), 32) FROM " + numbers(5*rows) + " ORDER BY n")
			s := r.drain()
			r.requireEqual(r.dst, table, "id, at, note")
			measure(b, s)
		})
	}
}
