package bench

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// syncFiles times an overwrite between two builtins whose configs are given as YAML.
func syncFiles(b *testing.B, dir, source, sourceConfig, dest, destConfig string) sample {
	b.Helper()
	return runner(b, dir, "sync", "--mode", "overwrite",
		"--source", "builtin:source-"+source, "--source-config", write(b, dir, "source.yaml", "%s", sourceConfig),
		"--dest", "builtin:destination-"+dest, "--dest-config", write(b, dir, "dest.yaml", "%s", destConfig))
}

func BenchmarkRoutePostgresToFile(b *testing.B) {
	db := orders(b)
	for _, route := range []struct{ format, options, sling string }{{"jsonl", "", "jsonlines"}, {"csv", "csv header", "csv"}} {
		b.Run(route.format, func(b *testing.B) {
			// export checks and removes what run writes to the folder "out".
			export := func(run func(dir string) sample) func() sample {
				return func() sample {
					dir := b.TempDir()
					defer os.RemoveAll(dir)
					s := run(dir)
					shell(b, `test $(cat %s/out/orders* | grep -cE '^(\{.*"id":)?[0-9]+[,}]') = %d`, dir, rows)
					return s
				}
			}
			compareWithSling(b, 1.1, func() sample {
				file := filepath.Join(b.TempDir(), "orders")
				defer os.Remove(file)
				return shell(b, `psql -q %q -c "\copy orders to %s %s"`, db.URL, file, route.options)
			}, export(func(dir string) sample {
				return syncFiles(b, dir, "postgres", "url: "+db.URL, "file", "{path: out, format: "+route.format+"}")
			}), export(func(dir string) sample {
				return sling(b, dir, slingTable("src", db),
					[]string{"--tgt-object", "file://" + dir + "/out/orders." + route.format, "--tgt-options", "{format: " + route.sling + "}"})
			}))
		})
	}
}

func BenchmarkRouteCSVToPostgres(b *testing.B) {
	r, file := newRoute(b), filepath.Join(b.TempDir(), "orders.csv")
	shell(b, `psql -q %q -c "\copy orders to %s csv header" && sync %[2]s`, r.src.URL, file)
	const columns = "id, customer_id, status, amount, ratio::float8, paid::boolean, created_at, day, ref::uuid, note, attrs::jsonb"
	compareWithSling(b, 0.8, func() sample {
		r.raw.CreateOrders(false)
		r.raw.Must("CHECKPOINT")
		defer r.raw.Must("DROP TABLE orders")
		return shell(b, `psql -q %q -c "\copy orders from %s csv header"`, r.raw.URL, file)
	}, func() sample {
		r.dst.Must("CHECKPOINT")
		defer r.forget()
		s := syncFiles(b, r.dir, "file", "path: "+file, "postgres", "url: "+r.dst.URL)
		require.Equal(b, r.checksum, r.dst.Checksum("orders", columns))
		return s
	}, r.slingIntoPostgres([]string{"--src-stream", "file://" + file}))
}

// writeCSV writes rows until the file has size bytes.
func writeCSV(b *testing.B, name string, size int) {
	fill(b, name, func(w io.Writer) {
		written, _ := io.WriteString(w, "id,amount,at,note\n")
		for id := uint64(1); written < size; id++ {
			noise := id * 0x9e3779b97f4a7c15
			n, _ := fmt.Fprintf(w, "%d,%d.25,2024-07-01T12:00:00Z,reference %x%x %-200s\n", id, id%9973, noise, noise*noise, "for the door")
			written += n
		}
	})
}

// BenchmarkLargeFile reads 5 GB at the default number of rows.
func BenchmarkLargeFile(b *testing.B) {
	file := filepath.Join(b.TempDir(), "large.csv")
	writeCSV(b, file, rows*5000)
	b.Run("zstd", func(b *testing.B) {
		measure(b, syncFiles(b, b.TempDir(), "file", "path: "+file, "file", "{path: out, compression: zstd}"))
	})
	b.Run("parquet-to-s3", func(b *testing.B) {
		bucket := testenv.S3(b)
		bucket.Settings["path"], bucket.Settings["format"] = bucket.URL, "parquet"
		config, err := protocol.Marshal(bucket.Settings)
		require.NoError(b, err)
		measure(b, syncFiles(b, b.TempDir(), "file", "path: "+file, "file", string(config)))
	})
}

func BenchmarkLargeFolder(b *testing.B) {
	in := b.TempDir()
	for i := range 500 {
		writeCSV(b, filepath.Join(in, fmt.Sprintf("table%d.csv", i)), rows/5)
	}
	measure(b, syncFiles(b, b.TempDir(), "file", "{stream_per_file: true, path: "+in+"}", "file", "{path: out, compression: gzip}"))
}

// BenchmarkLargeRefresh reloads a stream that has a state for each of 20,000 files.
func BenchmarkLargeRefresh(b *testing.B) {
	in, dir := b.TempDir(), b.TempDir()
	for i := range rows / 50 {
		write(b, in, fmt.Sprintf("day%05d.csv", i), "id\n%d\n", i)
	}
	sync := []string{
		"sync", "--source", "builtin:source-file", "--source-config", write(b, dir, "source.yaml", "path: "+in),
		"--dest", "builtin:destination-sqlite", "--dest-config", write(b, dir, "dest.yaml", "path: out.db"),
	}
	runner(b, dir, sync...)
	result{sample: runner(b, dir, append(sync, "--refresh", "--discard-history")...), memoryBar: extremeMemoryBar}.record(b)
}
