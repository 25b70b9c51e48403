package bench

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// These are made on first use, and last for the whole run.
var (
	server                     *testenv.PostgresServer
	ordersName, ordersChecksum string
)

// postgres returns a server with Postgres's own defaults.
func postgres(b *testing.B) *testenv.PostgresServer {
	if server == nil {
		server = testenv.StartPostgres(b, "wal_level=replica", "autovacuum=off")
	}
	return server
}

// newDatabase returns an empty database, which is dropped afterwards.
func newDatabase(b *testing.B) *testenv.PostgresDB {
	admin, db := postgres(b).Connect(b, "postgres"), server.Database(b)
	b.Cleanup(func() { admin.Must("DROP DATABASE " + db.Name + " WITH (FORCE)") })
	return db
}

// orders returns the database that has the table of orders. It must be left as it is.
func orders(b *testing.B) *testenv.PostgresDB {
	if ordersName == "" {
		db := postgres(b).Database(b)
		db.MakeOrders(rows)
		db.Must("CHECKPOINT")
		ordersName, ordersChecksum = db.Name, db.Checksum("orders", testenv.OrdersColumns)
	}
	return server.Connect(b, ordersName)
}

// A route is the table of orders on its way into another database: dst for the product, raw for the baseline.
type route struct {
	*testing.B
	dir           string
	src, dst, raw *testenv.PostgresDB
	checksum      string
}

func newRoute(b *testing.B) *route {
	r := routeFrom(b, orders(b))
	r.checksum = ordersChecksum
	return r
}

func routeFrom(b *testing.B, src *testenv.PostgresDB) *route {
	r := &route{B: b, dir: b.TempDir(), src: src, dst: newDatabase(b), raw: newDatabase(b)}
	write(b, r.dir, "src.yaml", "url: "+r.src.URL)
	write(b, r.dir, "dst.yaml", "url: "+r.dst.URL)
	return r
}

// floor is the least that a copy can cost: a binary COPY pipe, with the key built afterwards.
func (r *route) floor() sample {
	r.raw.CreateOrders(false)
	r.raw.Must("CHECKPOINT")
	defer r.raw.Must("DROP TABLE orders")
	return shell(r.B, `%s -X %s -c 'COPY orders TO STDOUT (FORMAT binary)' |
		%[1]s -X %[3]s -c 'COPY orders FROM STDIN (FORMAT binary)' -c 'ALTER TABLE orders ADD PRIMARY KEY (id)'`, testenv.Program(r, "psql"), r.src.URL, r.raw.URL)
}

// pgcopydb times that peer, if it is installed.
func (r *route) pgcopydb() sample {
	program, err := exec.LookPath("pgcopydb")
	if err != nil {
		return sample{}
	}
	r.raw.Must("CHECKPOINT")
	defer r.raw.Must("DROP TABLE IF EXISTS orders")
	s := timed(r.B, exec.Command(program, "clone", "--source", r.src.URL, "--target", r.raw.URL, "--dir", r.TempDir(), "--table-jobs", "2", "--no-owner"))
	require.Equal(r, r.checksum, r.raw.Checksum("orders", testenv.OrdersColumns))
	return s
}

// pipe is the usual way by hand: psql's COPY TO piped into psql's COPY FROM.
func (r *route) pipe(keyed bool) func() sample {
	psql := testenv.Program(r, "psql")
	return func() sample {
		r.raw.CreateOrders(keyed)
		r.raw.Must("CHECKPOINT")
		defer r.raw.Must("DROP TABLE orders")
		return shell(r.B, "%s -X %s -c 'COPY orders TO STDOUT' | %[1]s -X %[3]s -c 'COPY orders FROM STDIN'", psql, r.src.URL, r.raw.URL)
	}
}

// forget leaves neither data nor state.
func (r *route) forget() {
	r.dst.Must("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
	require.NoError(r, os.RemoveAll(r.dir+"/.lighter"))
}

func (r *route) sync(source, dest string, more ...string) sample {
	r.dst.Must("CHECKPOINT")
	return runner(r.B, r.dir, append([]string{"sync", "--source", source, "--source-config", "src.yaml", "--dest", dest, "--dest-config", "dst.yaml"}, more...)...)
}

// load syncs into Postgres, and checks the copy.
func (r *route) load(source, dest string, more ...string) sample {
	s := r.sync(source, dest, more...)
	require.Equal(r, r.checksum, r.dst.Checksum("orders", testenv.OrdersColumns))
	return s
}

// firstLoad drops its copy at once, which spares the next checkpoint from writing it out.
func (r *route) firstLoad(source, dest string, more ...string) func() sample {
	return func() sample {
		defer r.forget()
		return r.load(source, dest, more...)
	}
}

const (
	fromPostgres = "builtin:source-postgres"
	intoPostgres = "builtin:destination-postgres"
)
