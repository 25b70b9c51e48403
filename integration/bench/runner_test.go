package bench

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/lighterdata/lighter/internal/testenv"
)

// BenchmarkRouteRelayAlone relays records of 400 bytes between two programs that do as little as cat.
func BenchmarkRouteRelayAlone(b *testing.B) {
	dir, puppet := b.TempDir(), "exec:"+testenv.Binary(b, "./integration/testdata/puppet")
	path := filepath.Join(dir, "records.jsonl")
	fill(b, path, func(w io.Writer) {
		for i := range rows {
			fmt.Fprintf(w, `{"type":"RECORD","record":{"stream":"rows","data":{"id":%d,"customer_id":%d,"status":"delivered","amount":1047.29,"ratio":0.000022477936010098986,`+
				`"paid":true,"created_at":"2024-01-01T00:00:30.007907Z","day":"2024-01-01","ref":"9a3c1b7e-52f0-4d11-8c3e-%012d",`+
				`"note":"ask for \"Gate B\", ordinary parcel, no %032d","attrs":{"gift":false,"items":2,"channel":"app"}},"emitted_at":1798698617035}}`+"\n", i, i%50000, i, i)
		}
	})
	relay := func(fields string) func(*testing.B) {
		return func(b *testing.B) {
			config := write(b, dir, "src.yaml", "{act: cat, file: %q, fields: %q}", path, fields)
			compare(b, 2.5, func() sample { return shell(b, "cat %s | cat | cat >/dev/null", path) }, func() sample {
				return runner(b, b.TempDir(), "sync", "--source", puppet, "--source-config", config, "--dest", puppet)
			})
		}
	}
	b.Run("declared", relay(orderFields))
	b.Run("learnt", relay(`"id":{"type":"integer"}`))
}

// orderFields declares every field of those records. The runner learns the type of any that a schema leaves out.
const orderFields = `"id":{"type":"integer"},"customer_id":{"type":"integer"},"status":{"type":"string"},"amount":{"type":"number"},` +
	`"ratio":{"type":"number"},"paid":{"type":"boolean"},"created_at":{"type":"string","format":"date-time"},` +
	`"day":{"type":"string","format":"date"},"ref":{"type":"string"},"note":{"type":"string"},"attrs":{"type":"object"}`

const pipelineFile = `
endpoints:
  from: {use: builtin:source-postgres, config: {url: %q}}
  to: {use: %s, config: %s}
connections:
  bench: {source: from, dest: to, defaults: %s}`

// BenchmarkRunnerReshaping holds a stream with select or hash against the same stream without.
func BenchmarkRunnerReshaping(b *testing.B) {
	src := orders(b)
	b.Setenv("LIGHTER_SECRET_KEY", "a key for the benchmark")
	export := func(options string) func() sample {
		return func() sample {
			dir := b.TempDir()
			defer os.RemoveAll(dir)
			write(b, dir, "lighter.yaml", pipelineFile, src.URL, "builtin:destination-file", "{path: out, format: jsonl}", options)
			return runner(b, dir, "run")
		}
	}
	b.Run("select", func(b *testing.B) { compare(b, 1.5, export("{}"), export(`{select: ["-day"]}`)) })
	b.Run("hash", func(b *testing.B) { compare(b, 1.5, export("{}"), export(`{hash: [note]}`)) })
}

// BenchmarkRunnerNothingNew is a scheduled run that finds no rows. Its baseline is Sling, if that is on PATH.
func BenchmarkRunnerNothingNew(b *testing.B) {
	src := newDatabase(b)
	src.MakeOrders(rows / 10)
	src.Must("CREATE INDEX ON orders (created_at)")
	r := routeFrom(b, src)
	write(b, r.dir, "lighter.yaml", pipelineFile, r.src.URL, intoPostgres, fmt.Sprintf("{url: %q}", r.dst.URL), "{cursor: created_at}")
	ours := func() sample { return runner(b, r.dir, "run") }
	ours()
	if !haveSling {
		measure(b, ours())
		return
	}
	theirs := func() sample {
		return sling(b, r.dir, slingTable("src", r.src), slingTable("tgt", r.raw), []string{"--mode", "incremental", "--primary-key", "id", "--update-key", "created_at"})
	}
	theirs()
	compare(b, 1.0, theirs, ours)
}

// BenchmarkRunnerOneLine is the first copy of a table of 1,000 rows, in a new folder. Its baseline is Sling, if that is on PATH.
func BenchmarkRunnerOneLine(b *testing.B) {
	src := newDatabase(b)
	src.MakeOrders(1000)
	r := routeFrom(b, src)
	against := func(b *testing.B, theirs, ours func() sample) {
		if haveSling {
			compare(b, 1.0, theirs, ours)
		} else {
			measure(b, ours())
		}
	}
	b.Run("to Postgres", func(b *testing.B) {
		home := b.TempDir()
		against(b, func() sample {
			r.raw.Must("DROP TABLE IF EXISTS orders")
			return sling(b, home, slingTable("src", r.src), slingTable("tgt", r.raw), slingFullRefresh)
		}, func() sample {
			r.forget()
			return runner(b, b.TempDir(), "sync", r.src.URL, r.dst.URL, "--stream", "orders")
		})
	})
	b.Run("to a CSV file", func(b *testing.B) {
		home := b.TempDir()
		against(b, func() sample {
			return sling(b, home, slingTable("src", r.src), []string{"--tgt-object", "file://" + b.TempDir() + "/orders.csv"})
		}, func() sample {
			return runner(b, b.TempDir(), "sync", r.src.URL, "orders.csv", "--stream", "orders")
		})
	})
}
