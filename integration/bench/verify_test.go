package bench

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func BenchmarkVerify(b *testing.B) {
	b.Run("Postgres against Postgres, equal", func(b *testing.B) {
		r := newRoute(b)
		r.load(fromPostgres, intoPostgres, "--name", "shop")
		r.dst.Must("VACUUM ANALYZE orders")
		compare(b, 0.7, r.pipe(true), func() sample { return runner(b, r.dir, "verify", "shop") })
	})
	b.Run("Postgres against SQLite, equal", func(b *testing.B) {
		r := newRoute(b)
		write(b, r.dir, "dst.yaml", "path: out.db")
		r.sync(fromPostgres, "builtin:destination-sqlite", "--name", "shop")
		compare(b, noBar, r.pipe(true), func() sample { return runner(b, r.dir, "verify", "shop") })
	})
	grows(b, "repair of 10,000,000 rows that all differ", inRows, repairOfAll(b, rows), repairOfAll(b, scale*rows))
}

// repairOfAll times a repair, which is the most that a comparison has to keep.
func repairOfAll(b *testing.B, rows int) func() sample {
	return func() sample {
		r := routeFrom(b, newDatabase(b))
		r.src.Must(fmt.Sprintf("CREATE TABLE t AS SELECT id, id AS n FROM generate_series(1, %d) id; ALTER TABLE t ADD PRIMARY KEY (id)", rows))
		r.sync(fromPostgres, intoPostgres, "--name", "shop")
		r.dst.Must("ALTER TABLE t ALTER n TYPE int USING -n")
		s := runner(b, r.dir, "verify", "shop", "--repair")
		require.Equal(b, r.src.Checksum("t", "id, n"), r.dst.Checksum("t", "id, n"))
		return s
	}
}
