package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// newCapture returns a route that follows the log, on a server of its own.
func newCapture(b *testing.B) *route {
	server := testenv.StartPostgres(b, "autovacuum=off", "wal_retrieve_retry_interval=10ms")
	r := &route{B: b, dir: b.TempDir(), src: server.Database(b), dst: server.Database(b), raw: server.Database(b)}
	write(b, r.dir, "src.yaml", "{url: %q, replication: cdc}", r.src.URL)
	write(b, r.dir, "dst.yaml", "url: "+r.dst.URL)
	return r
}

func (r *route) drain() sample { return r.sync(fromPostgres, intoPostgres, "--name", "drain") }

// churn makes that many changes to half as many orders, in transactions of 100: 60% updates, 20% inserts and 20% deletes.
func (r *route) churn(changes int) {
	r.src.Must("SET synchronous_commit = off")
	r.src.Must(fmt.Sprintf(`DO $$ DECLARE first bigint := (SELECT min(id) FROM orders); size bigint := %d; at bigint;
		BEGIN FOR i IN 0..%d LOOP
			at := first + i * 20;
			UPDATE orders SET amount = amount + 1, paid = NOT paid WHERE id = ANY(ARRAY(SELECT at + (i::bigint * 60 + n) * 7919 %% size FROM generate_series(1, 60) n));
			WITH old AS (DELETE FROM orders WHERE id = ANY(ARRAY(SELECT at + generate_series(0, 19))) RETURNING *)
			INSERT INTO orders SELECT id + size, customer_id, status, amount, ratio, paid, created_at, day, ref, note, attrs FROM old;
			COMMIT;
		END LOOP; END $$`, changes/2, changes/100-1))
	r.src.Must("RESET synchronous_commit")
	r.src.Must("VACUUM orders")
	r.checksum = r.src.Checksum("orders", testenv.OrdersColumns)
}

// BenchmarkCapture drains the same backlog with Postgres's own subscription and with a sync.
func BenchmarkCapture(b *testing.B) {
	r := newCapture(b)
	r.src.MakeOrders(rows / 2)
	r.raw.MakeOrders(rows / 2)
	r.drain()
	r.src.Must("CREATE PUBLICATION own FOR TABLE orders")
	r.src.Must("SELECT pg_create_logical_replication_slot('own', 'pgoutput')")
	r.raw.Must("CREATE SUBSCRIPTION own CONNECTION '" + r.src.URL + "' PUBLICATION own WITH (create_slot = false, copy_data = false, enabled = false)")
	await := func(db *testenv.PostgresDB, query string) {
		for deadline := time.Now().Add(20 * time.Minute); len(db.Rows(query)) == 0; time.Sleep(20 * time.Millisecond) {
			require.True(b, time.Now().Before(deadline), query)
		}
	}
	subscription := func() sample {
		r.churn(rows)
		last := r.src.Rows("SELECT max(id) FROM orders")[0]
		r.raw.Must("VACUUM orders")
		r.raw.Must("CHECKPOINT")
		start := time.Now()
		r.raw.Must("ALTER SUBSCRIPTION own ENABLE")
		await(r.raw, "SELECT FROM orders WHERE id = "+last)
		took := time.Since(start)
		await(r.src, "SELECT FROM pg_replication_slots WHERE slot_name = 'own' AND confirmed_flush_lsn >= '"+r.src.Rows("SELECT pg_current_wal_lsn()")[0]+"'")
		r.raw.Must("ALTER SUBSCRIPTION own DISABLE")
		await(r.src, "SELECT FROM pg_replication_slots WHERE slot_name = 'own' AND NOT active")
		require.Equal(b, r.checksum, r.raw.Checksum("orders", testenv.OrdersColumns))
		return sample{took: took}
	}
	compare(b, 1.5, subscription, func() sample {
		r.dst.Must("VACUUM orders")
		return r.load(fromPostgres, intoPostgres, "--name", "drain")
	})
}

func BenchmarkCaptureOneTransaction(b *testing.B) { oneTransaction(b, "", 5*rows) }

// BenchmarkCaptureGenerated has the server complete each change, as it does for a where.
func BenchmarkCaptureGenerated(b *testing.B) {
	oneTransaction(b, "GENERATED ALWAYS AS (id * 2) STORED", rows)
}

func oneTransaction(b *testing.B, twice string, inserts int) {
	const columns = "id, at, note, twice"
	r := newCapture(b)
	r.src.Must("CREATE TABLE events (id bigint PRIMARY KEY, at timestamptz, note text, twice bigint " + twice + ")")
	r.drain()
	r.src.Must("INSERT INTO events SELECT n, now(), md5(n::text) FROM generate_series(1, $1::int) n", inserts)
	s := r.drain()
	require.Equal(b, r.src.Checksum("events", columns), r.dst.Checksum("events", columns))
	measure(b, s)
}
