package bench

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

const (
	// throttle is the bytes a second of each connection to a database.
	throttle = 10e6
	// workersBar is the most that four workers may take, in times one.
	workersBar = 0.33
	// skewedKey crowds all but a thousandth of the ids at one end of their range.
	skewedKey = "UPDATE orders SET id = id * 1000000000 WHERE id % 1000 = 0"
)

// BenchmarkRouteWorkers holds four workers against one, where a connection's speed is the limit.
func BenchmarkRouteWorkers(b *testing.B) {
	r, maria := newRoute(b), testenv.MySQL(b, testenv.MariaDB)
	slow := func(url string) string { return testenv.StartProxy(b, url, throttle).URL }
	count := []string{strconv.Itoa(rows)}
	emptyMaria := func() { maria.Must(fmt.Sprintf("DROP DATABASE %s; CREATE DATABASE %[1]s; USE %[1]s", maria.Name)) }
	fourAgainstOne := func(name, source, from, dest, to string, check func(*testing.B)) {
		b.Run(name, func(b *testing.B) {
			write(b, r.dir, "src.yaml", "%s", from)
			write(b, r.dir, "dst.yaml", "%s", to)
			with := func(workers string) func() sample {
				return func() sample {
					defer r.forget()
					defer check(b)
					return r.sync("builtin:source-"+source, "builtin:destination-"+dest, "--parallelism", workers)
				}
			}
			// Each run is long, and the throttle makes it steady.
			timeSomePairs(b, min(pairs, 3), workersBar, with("1"), with("4")).record(b)
		})
	}
	inPostgres := func(b *testing.B) { require.Equal(b, count, r.dst.Rows("SELECT count(DISTINCT id) FROM orders")) }
	intoSlowPostgres := "schema: public\nurl: " + slow(r.dst.URL)

	fourAgainstOne("Postgres to Postgres", "postgres", "url: "+slow(r.src.URL), "postgres", intoSlowPostgres, inPostgres)
	fourAgainstOne("Postgres to files", "postgres", "url: "+slow(r.src.URL), "file", "path: out", func(b *testing.B) {
		shell(b, "test $(cat %s/out/orders* | wc -l) = %d && rm -r %[1]s/out", r.dir, rows)
	})
	fourAgainstOne("Postgres to MariaDB", "postgres", "url: "+slow(r.src.URL), "mysql", "url: "+slow(maria.URL), func(b *testing.B) {
		require.Equal(b, count, maria.Rows("SELECT count(*) FROM orders"))
		emptyMaria()
	})

	write(b, r.dir, "src.yaml", "url: "+r.src.URL)
	write(b, r.dir, "dst.yaml", "url: "+maria.URL)
	r.sync(fromPostgres, "builtin:destination-mysql")
	r.forget()
	maria.Must(skewedKey + "; ANALYZE TABLE orders")
	fourAgainstOne("MariaDB with skewed keys to Postgres", "mysql", "url: "+slow(maria.URL), "postgres", intoSlowPostgres, inPostgres)
}
