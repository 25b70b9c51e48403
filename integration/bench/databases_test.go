package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lighterdata/lighter/internal/testenv"
)

// floorBar is the most that Postgres to Postgres may take, in times [route.floor].
const floorBar = 1.15

func BenchmarkRoutePostgresToPostgres(b *testing.B) {
	run := func(name string, body func(r *route)) { b.Run(name, func(b *testing.B) { body(newRoute(b)) }) }
	again := func(r *route) func() sample {
		r.sync(fromPostgres, intoPostgres)
		return func() sample { return r.load(fromPostgres, intoPostgres) }
	}
	underView := func(r *route) func() sample {
		defer r.dst.Must("CREATE VIEW paid AS SELECT * FROM orders WHERE paid")
		return again(r)
	}
	run("first load", func(r *route) {
		result := timePairs(r.B, floorBar, r.floor, r.firstLoad(fromPostgres, intoPostgres))
		result.cpuBar = 2.5
		result.pgcopydb = r.pgcopydb()
		result.recordWithSling(r.B, r.slingIntoPostgres(slingTable("src", r.src)))
	})
	run("image to image", func(r *route) {
		images := []string{testenv.Image(r, "source-postgres"), testenv.Image(r, "destination-postgres")}
		compare(r.B, floorBar, r.floor, r.firstLoad(images[0], images[1]))
	})
	run("the containers", func(r *route) {
		images := []string{testenv.Image(r, "source-postgres"), testenv.Image(r, "destination-postgres")}
		measure(r.B, inContainers(r.B, images, r.firstLoad(images[0], images[1])))
	})
	run("by cursor", func(r *route) {
		compare(r.B, noBar, r.floor, r.firstLoad(fromPostgres, intoPostgres, "--cursor", "id"))
	})
	run("overwriting", func(r *route) { compare(r.B, floorBar, r.floor, again(r)) })
	run("under a view, no row changed", func(r *route) { compare(r.B, 1.2, r.pipe(true), underView(r)) })
	run("under a view, nine in 10 changed", func(r *route) {
		load := underView(r)
		r.dst.Must("CREATE UNLOGGED TABLE stale AS SELECT " + strings.Replace(testenv.OrdersColumns, "amount", "amount + sign(id % 10)::int", 1) + " FROM orders")
		compare(r.B, 2.2, r.pipe(true), func() sample {
			r.dst.Must("TRUNCATE orders; INSERT INTO orders SELECT * FROM stale")
			r.dst.Must("VACUUM (FREEZE, ANALYZE) orders")
			return load()
		})
	})
}

// findConnector prints the process id of the connector that runs from an image, passing over the container's init.
const findConnector = `docker top $(docker ps -q -f ancestor="$0") -o pid,comm | awk '$2 ~ /^(source|destination)-/ { print $1 }'`

// inContainers returns the sample of run, with the peak of the largest of the
// containers that it starts from the images. Asking Docker slows the run.
func inContainers(b *testing.B, images []string, run func() sample) sample {
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	peaks := make([]float64, len(images))
	var watching errgroup.Group
	for i, image := range images {
		watching.Go(func() error {
			for pid := ""; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if pid == "" {
					out, _ := exec.Command("sh", "-c", findConnector, image).Output() // it fails until there is one
					pid = strings.TrimSpace(string(out))
				} else {
					peaks[i] = max(peaks[i], memoryOf(pid, "VmHWM"))
				}
			}
			if peaks[i] == 0 {
				return fmt.Errorf("the process of %s is not visible here", image)
			}
			return nil
		})
	}
	s := run()
	stop()
	require.NoError(b, watching.Wait())
	b.Logf("%.0f MiB", peaks)
	s.peak = slices.Max(peaks)
	return s
}

func BenchmarkRoutePostgresToSQLite(b *testing.B) {
	r, sqlite := newRoute(b), testenv.Program(b, "sqlite3")
	into := func(run func(path string) sample) func() sample {
		return func() sample {
			folder := b.TempDir()
			defer os.RemoveAll(folder)
			defer r.forget()
			s := run(folder + "/out.db")
			shell(b, `test $(%s %s/out.db 'SELECT count(*) FROM orders') = %d`, sqlite, folder, rows)
			return s
		}
	}
	compareWithSling(b, 1.3, r.pipe(false), into(func(path string) sample {
		write(b, r.dir, "dst.yaml", "path: "+path)
		return r.sync(fromPostgres, "builtin:destination-sqlite")
	}), into(func(path string) sample {
		return sling(b, r.dir, slingTable("src", r.src), []string{"--tgt-conn", "sqlite://" + path, "--tgt-object", "main.orders"}, slingFullRefresh)
	}))
}

func BenchmarkRouteMariaDB(b *testing.B) {
	r, maria := newRoute(b), testenv.MySQL(b, testenv.MariaDB)
	const sums, columns = "SELECT count(*), round(sum(amount), 2) FROM orders", "id, customer_id, status, amount, ratio, day, ref, note"
	wantSums, wantChecksum := r.src.Rows(sums), r.src.Checksum("orders", columns)
	into := func(run func() sample) func() sample {
		return func() sample {
			defer r.forget()
			maria.Must(fmt.Sprintf("DROP DATABASE %s; CREATE DATABASE %[1]s; USE %[1]s", maria.Name))
			s := run()
			require.Equal(b, wantSums, maria.Rows(sums))
			return s
		}
	}
	ours := into(func() sample {
		write(b, r.dir, "dst.yaml", "{url: %q, schema: %s}", maria.URL, maria.Name)
		return r.sync(fromPostgres, "builtin:destination-mysql")
	})
	b.Run("from Postgres", func(b *testing.B) {
		compareWithSling(b, 1.9, r.pipe(false), ours, into(func() sample {
			return sling(b, r.dir, slingTable("src", r.src), []string{"--tgt-conn", slingURL(maria), "--tgt-object", maria.Name + ".orders"}, slingFullRefresh)
		}))
	})
	b.Run("to Postgres", func(b *testing.B) {
		ours()
		write(b, r.dir, "src.yaml", "url: "+maria.URL)
		write(b, r.dir, "dst.yaml", "{url: %q, schema: public}", r.dst.URL)
		compareWithSling(b, 1.1, r.pipe(false), func() sample {
			defer r.forget()
			s := r.sync("builtin:source-mysql", intoPostgres)
			require.Equal(b, wantChecksum, r.dst.Checksum("orders", columns))
			return s
		}, r.slingIntoPostgres([]string{"--src-conn", slingURL(maria), "--src-stream", maria.Name + ".orders"}))
	})
}

func slingURL(maria *testenv.MySQLDB) string {
	return strings.Replace(maria.URL, "mysql:", "mariadb:", 1)
}
