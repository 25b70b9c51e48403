package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

const (
	// Each case runs at a tenth of its size too. With ten times the data, a ratio
	// of 1 is ten times the time, and 10 is the square. The bar leaves room for noise.
	scale     = 10
	scaleBar  = 1.25
	smallRuns = 3
	// memoryNoise is the MiB by which the peaks of equal runs differ.
	memoryNoise = 4
)

// What grows between the two runs. More rows must take no more memory.
const (
	inRows  = true
	inShape = false
)

// grows holds one run of large against several of small, which has a tenth of the data.
func grows(b *testing.B, name string, flatMemory bool, small, large func() sample) {
	b.Run(name, func(b *testing.B) {
		installed(b)
		r, before := result{bar: scaleBar}, 0.0
		var times []time.Duration
		for range smallRuns {
			s := small()
			times, before = append(times, s.took), max(before, s.peak)
		}
		if !flatMemory {
			r.memoryBar = extremeMemoryBar
		}
		r.sample, r.baseline = large(), median(times)
		for _, took := range times {
			r.ratios = append(r.ratios, r.took.Seconds()/took.Seconds()/scale)
		}
		b.ReportMetric(before, "small-peak-MiB")
		r.missIf(flatMemory && r.peak > before+memoryNoise, fmt.Sprintf("memory grew from %.0f", before))
		r.record(b)
	})
}

// A shape is a database of tables with the same columns, and a checksum of them all.
type shape struct {
	*testing.B
	db                *testenv.PostgresDB
	tables            []string
	columns, checksum string
}

// newShape makes tables of an id and the values, which are expressions of it.
func newShape(b *testing.B, tables, rows int, values ...string) *shape {
	s, list := &shape{B: b, db: newDatabase(b), columns: "id"}, "id"
	for i, value := range values {
		s.columns, list = s.columns+fmt.Sprintf(", c%d", i), list+fmt.Sprintf(", %s AS c%d", value, i)
	}
	s.db.Must("SET synchronous_commit = off")
	for i := range tables {
		s.tables = append(s.tables, fmt.Sprint("t", i))
		s.db.Must(fmt.Sprintf("CREATE TABLE t%d AS SELECT %s FROM generate_series(1::bigint, %d) id; ALTER TABLE t%[1]d ADD PRIMARY KEY (id)", i, list, max(rows, 1)))
	}
	s.db.Must("VACUUM FREEZE " + strings.Join(s.tables, ", "))
	s.checksum = s.checksumOf(s.db)
	return s
}

func (s *shape) checksumOf(db *testenv.PostgresDB) (all string) {
	for _, table := range s.tables {
		all += db.Checksum(table, s.columns) + "\n"
	}
	return all
}

// syncs returns a first load that is followed by the same sync again until there have been
// that many. Its sample has the time and the highest peak of them all.
func (s *shape) syncs(n int, more ...string) func() sample {
	return func() (all sample) {
		r := routeFrom(s.B, s.db)
		for range n {
			one := r.sync(fromPostgres, intoPostgres, more...)
			all = sample{took: all.took + one.took, peak: max(all.peak, one.peak)}
		}
		require.Equal(s, s.checksum, s.checksumOf(r.dst))
		return all
	}
}

// mixed returns values of five types in turn.
func mixed(n int) (values []string) {
	for i := range n {
		values = append(values, fmt.Sprintf([]string{
			"(id * %d %% 99991)::int", "'text ' || (id + %d) %% 9973", "((id + %d) %% 99991 / 100.0)::numeric(9,2)",
			"(id + %d) %% 3 = 0", "date '2024-01-01' + ((id + %d) %% 999)::int",
		}[i%5], i+1))
	}
	return values
}

func BenchmarkScaleRows(b *testing.B) {
	small, large := newRoute(b), routeFrom(b, newDatabase(b))
	// Repeating the rows under other ids is much quicker than making them. The log would be of no use.
	large.src.MakeOrders(rows)
	large.src.Must("ALTER TABLE orders RENAME TO tenth; CREATE UNLOGGED TABLE orders (LIKE tenth)")
	for i := range scale {
		large.src.Must(fmt.Sprintf("INSERT INTO orders SELECT %d + %s FROM tenth", i*rows, testenv.OrdersColumns))
	}
	large.src.Must("DROP TABLE tenth; ALTER TABLE orders ADD PRIMARY KEY (id)")
	large.checksum = large.src.Checksum("orders", testenv.OrdersColumns)
	shell(b, "sync")
	grows(b, "ten times", inRows, small.firstLoad(fromPostgres, intoPostgres), large.firstLoad(fromPostgres, intoPostgres))
}

func BenchmarkScale500Columns(b *testing.B) {
	const columns = 500
	n := rows / 20
	wide, short, narrow := newShape(b, 1, n, mixed(columns-1)...), newShape(b, 1, n/scale, mixed(columns-1)...), newShape(b, 1, n, mixed(columns/scale-1)...)
	whole := sync.OnceValue(wide.syncs(1))
	grows(b, "against 50", inShape, narrow.syncs(1), whole)
	grows(b, "against fewer rows", inRows, short.syncs(1), whole)

	// A part's index is in memory until the part ends, so memory is flat only from one part on.
	toParquetAndBack := func(s *shape) func() sample {
		return func() sample {
			dir := b.TempDir()
			defer os.RemoveAll(dir)
			there := syncFiles(b, dir, "postgres", "url: "+s.db.URL, "file", "{path: out, format: parquet}")
			back := syncFiles(b, dir, "file", "path: out", "file", "path: back")
			shell(b, "test $(cat %s | wc -l) = %d", filepath.Join(dir, "back", "t0*"), n)
			return sample{took: there.took + back.took, peak: max(there.peak, back.peak)}
		}
	}
	grows(b, "to Parquet and back, against 50", inShape, toParquetAndBack(narrow), toParquetAndBack(wide))
}

func BenchmarkScale2000Streams(b *testing.B) {
	tables, values := max(rows/500, scale), append(mixed(6), "timestamptz '2024-01-01 00:00Z' + id * interval '1 s'")
	few, many := newShape(b, tables/scale, 100, values...), newShape(b, tables, 100, values...)
	plan := func(s *shape) func() sample {
		return func() sample {
			dir := b.TempDir()
			write(b, dir, "lighter.yaml", pipelineFile, s.db.URL, intoPostgres, fmt.Sprintf("{url: %q}", newDatabase(b).URL), "{cursor: c6}")
			return runner(b, dir, "plan")
		}
	}
	grows(b, "plan", inShape, plan(few), plan(many))
	grows(b, "overwriting twice", inShape, few.syncs(2), many.syncs(2))
	grows(b, "twice by cursor", inShape, few.syncs(2, "--cursor", "c6"), many.syncs(2, "--cursor", "c6"))
}

func BenchmarkScaleValuesOf1MB(b *testing.B) {
	text := func(size int) string { // which needs escaping, and does not compress
		return fmt.Sprintf(`id || (SELECT string_agg(md5(i::text) || md5((-i)::text) || md5((i + 1e6)::text) || E' é\n', '') FROM generate_series(1, %d) i)`, size/100)
	}
	n := max(rows/2000, scale)
	large, few, small := newShape(b, 1, n, text(1e6)), newShape(b, 1, n/scale, text(1e6)), newShape(b, 1, n, text(1e6/scale))
	whole := sync.OnceValue(large.syncs(1))
	grows(b, "1 MB against 100 kB", inShape, small.syncs(1), whole)
	grows(b, "against fewer rows", inRows, few.syncs(1), whole)
}
