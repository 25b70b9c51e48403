package bench

import (
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func asJSON(b *testing.B, settings map[string]any) string {
	config, err := protocol.Marshal(settings)
	require.NoError(b, err)
	return string(config)
}

// BenchmarkRoutePostgresToIceberg has Parquet files in the same server as its baseline.
func BenchmarkRoutePostgresToIceberg(b *testing.B) {
	db := orders(b)
	r := timePairs(b, 1.25, func() sample {
		bucket := testenv.S3(b)
		bucket.Settings["path"], bucket.Settings["format"] = bucket.URL, "parquet"
		return syncFiles(b, b.TempDir(), "postgres", "url: "+db.URL, "file", asJSON(b, bucket.Settings))
	}, func() sample {
		lake := testenv.Iceberg(b)
		s := syncFiles(b, b.TempDir(), "postgres", "url: "+db.URL, "iceberg", asJSON(b, lake.Settings))
		require.Equal(b, db.Rows("SELECT count(*), sum(id), count(note) FROM orders"), lake.ClickHouse("orders", "SELECT count(), sum(id), count(note) FROM TABLE"))
		return s
	})
	r.memoryBar = extremeMemoryBar
	r.record(b)
}

// BenchmarkIcebergUpsert changes 1,000 rows from all over a table, which has ten million at the default number of rows.
// Its baseline is the table's first load.
func BenchmarkIcebergUpsert(b *testing.B) {
	const changed = 1000
	size, db, lake, dir := 10*rows, newDatabase(b), testenv.Iceberg(b), b.TempDir()
	db.Must(fmt.Sprintf(`CREATE TABLE items AS SELECT n::bigint AS id, 0 AS version, md5(n::text) AS note, now() - n * interval '1 second' AS updated_at
		FROM generate_series(1, %d) n; ALTER TABLE items ADD PRIMARY KEY (id); CREATE INDEX ON items (updated_at)`, size))
	db.Must("VACUUM ANALYZE items")
	sync := []string{
		"sync", "--mode", "upsert", "--cursor", "updated_at",
		"--source", fromPostgres, "--source-config", write(b, dir, "source.yaml", "url: "+db.URL),
		"--dest", "builtin:destination-iceberg", "--dest-config", write(b, dir, "dest.yaml", asJSON(b, lake.Settings)),
	}
	first := runner(b, dir, sync...)
	before := len(lake.Files("items"))
	db.Must(fmt.Sprintf("UPDATE items SET version = 1, updated_at = now() WHERE id %% %d = 0", size/changed))
	upsert := runner(b, dir, sync...)

	want := []string{fmt.Sprintf("%d|%d", size, changed)}
	require.Equal(b, want, lake.ClickHouse("items", "SELECT count(), sum(version) FROM TABLE"))
	table := lake.Metadata("items")
	summary := table.Snapshots[len(table.Snapshots)-1].Summary
	require.Equal(b, strconv.Itoa(changed), summary["added-records"], "the table must not be written again")
	fmt.Fprintf(os.Stderr, "the upsert wrote %d files, with %s bytes of rows and deletes, into a table of %s data files and %s bytes; the first load peaked at %.0f MiB\n",
		len(lake.Files("items"))-before, summary["added-files-size"], summary["total-data-files"], summary["total-files-size"], first.peak)
	result{
		sample: upsert, baseline: first.took, ratios: []float64{upsert.took.Seconds() / first.took.Seconds()}, memoryBar: extremeMemoryBar,
	}.record(b)
}
