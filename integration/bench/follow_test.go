package bench

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/lighterdata/lighter/internal/testenv"
)

const (
	ticksTable   = "CREATE TABLE ticks (id bigint PRIMARY KEY, n int NOT NULL, at timestamptz NOT NULL, note text)"
	ticksColumns = "id, n, at, note"
	ticksRows    = 10_000
	// tickSQL is one transaction. It keeps the table at its size, and the new row's id tells how far a copy has come.
	tickSQL = `WITH gone AS (DELETE FROM ticks WHERE id = $1::bigint - 10000), touched AS (UPDATE ticks SET n = n + 1, at = now() WHERE id IN ($1 - 100, $1 - 5000))
		INSERT INTO ticks VALUES ($1, 0, now(), repeat(md5($1::text), 4))`
	changesPerTick = 4
)

// A followed is a source with the table "ticks", and a destination on another server.
type followed struct {
	*testing.B
	dir      string
	src, dst *testenv.PostgresDB
	lastID   int64
}

func newFollowed(b *testing.B) *followed {
	f := &followed{B: b, dir: b.TempDir(), lastID: ticksRows}
	f.src, f.dst = testenv.StartPostgres(b).Database(b), testenv.StartPostgres(b).Database(b)
	f.src.Must(ticksTable)
	f.src.Must("INSERT INTO ticks SELECT generate_series(1, $1::int), 0, now()", ticksRows)
	write(b, f.dir, "lighter.yaml", `
endpoints:
  from: {use: "builtin:source-postgres", config: {url: %q, replication: cdc}}
  to: {use: "builtin:destination-postgres", config: {url: %q}}
connections:
  ticks: {source: from, dest: to}
`, f.src.URL, f.dst.URL)
	return f
}

// follow returns once the runner is attached. stop ends it, and checks the copy.
func (f *followed) follow() (pid int, stop func()) {
	log, err := os.Create(filepath.Join(f.dir, "runner.log"))
	require.NoError(f, err)
	cmd := exec.CommandContext(f.Context(), installed(f.B), "run", "--follow")
	cmd.Dir, cmd.Stdout, cmd.Stderr = f.dir, log, log
	require.NoError(f, cmd.Start())
	printed := func() []byte {
		content, _ := os.ReadFile(log.Name())
		return content
	}
	require.Eventually(f, func() bool { return bytes.Contains(printed(), []byte("attached to the change log")) }, time.Minute, 50*time.Millisecond)
	return cmd.Process.Pid, func() {
		require.NoError(f, cmd.Process.Signal(syscall.SIGTERM))
		require.NoError(f, cmd.Wait(), "%s", printed())
		require.NoError(f, log.Close())
		require.Equal(f, f.src.Checksum("ticks", ticksColumns), f.dst.Checksum("ticks", ticksColumns))
	}
}

// change writes at a steady rate until ctx ends, and calls committed after each transaction.
func (f *followed) change(ctx context.Context, perSecond int, committed func()) {
	conn, err := pgx.Connect(f.Context(), f.src.URL)
	if !assert.NoError(f, err) {
		return
	}
	defer conn.Close(f.Context())
	limiter := rate.NewLimiter(rate.Limit(perSecond/changesPerTick), perSecond/changesPerTick/10)
	for err == nil && limiter.Wait(ctx) == nil {
		f.lastID++
		_, err = conn.Exec(f.Context(), tickSQL, f.lastID)
		committed()
	}
	assert.NoError(f, err)
}

// lags returns, sorted, how long each transaction took from its commit until a query of the copy saw it.
func (f *followed) lags(copied *testenv.PostgresDB, perSecond int, length time.Duration) []time.Duration {
	ctx, cancel := context.WithTimeout(f.Context(), length)
	defer cancel()
	first := f.lastID + 1
	var committed, visible []time.Time
	written := make(chan struct{})
	go func() {
		defer close(written)
		f.change(ctx, perSecond, func() { committed = append(committed, time.Now()) })
	}()
	deadline := time.Now().Add(length + time.Minute)
	for isWriting := true; isWriting || len(visible) < len(committed); {
		require.True(f, time.Now().Before(deadline), "the copy does not catch up")
		select {
		case <-written:
			isWriting = false
		case <-time.After(5 * time.Millisecond):
		}
		highest, _ := strconv.ParseInt(copied.Rows("SELECT max(id) FROM ticks")[0], 10, 64)
		for first+int64(len(visible)) <= highest {
			visible = append(visible, time.Now())
		}
	}
	reached := float64(len(committed)*changesPerTick) / length.Seconds()
	assert.Greater(f, reached, 0.95*float64(perSecond), "the machine could not write that fast")
	lags := make([]time.Duration, len(committed))
	for i := range lags {
		lags[i] = max(0, visible[i].Sub(committed[i]))
	}
	slices.Sort(lags)
	return lags
}

// BenchmarkFollowLag takes the 99th percentile of the lag at 1,000 changes a second, which may be
// one second above that of Postgres's own subscription. Each is measured for BENCH_SECONDS.
func BenchmarkFollowLag(b *testing.B) {
	const perSecond, allowance = 1000, time.Second
	length := time.Duration(setting("BENCH_SECONDS", 30)) * time.Second
	f := newFollowed(b)
	percentile := func(lags []time.Duration, p int) time.Duration { return lags[len(lags)*p/100] }

	native := f.dst.Server.Database(b)
	native.Must(ticksTable)
	f.src.Must("CREATE PUBLICATION own FOR TABLE ticks")
	native.Must("CREATE SUBSCRIPTION own CONNECTION '" + f.src.URL + "' PUBLICATION own")
	for len(native.Rows("SELECT FROM pg_subscription_rel WHERE srsubstate = 'r'")) == 0 {
		time.Sleep(50 * time.Millisecond)
	}
	theirs := f.lags(native, perSecond, length)
	native.Must("DROP SUBSCRIPTION own")

	pid, stop := f.follow()
	ours := f.lags(f.dst, perSecond, length)
	r := result{baseline: percentile(theirs, 99), sample: sample{took: percentile(ours, 99)}}
	for _, process := range family(pid) {
		r.peak = max(r.peak, memoryOf(process, "VmHWM"))
	}
	stop()
	b.Logf("the median lag is %s, and that of the subscription %s", percentile(ours, 50), percentile(theirs, 50))
	r.ratios = []float64{r.took.Seconds() / r.baseline.Seconds()}
	r.missIf(r.took > r.baseline+allowance, "lag")
	r.record(b)
}

// family returns a process and its children. It needs Linux.
func family(pid int) []string {
	pids := []string{strconv.Itoa(pid)}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		pids = append(pids, strings.Fields(string(children))...)
	}
	return pids
}

// A gauge is a size, in MiB, that must not grow. slack is by how much it may differ all the same.
type gauge struct {
	name  string
	slack float64
	read  func() float64
}

func (f *followed) gauges(pid int) []gauge {
	memory := func(name, word string) gauge {
		return gauge{name, 4, func() (mib float64) {
			for _, process := range family(pid) {
				command, _ := os.ReadFile("/proc/" + process + "/cmdline")
				if bytes.Contains(command, []byte(word)) {
					mib += memoryOf(process, "VmRSS")
				}
			}
			return mib
		}}
	}
	query := func(name string, slack float64, db *testenv.PostgresDB, sql string) gauge {
		return gauge{name, slack, func() float64 {
			size, err := strconv.ParseFloat(db.Rows(sql)[0], 64)
			require.NoError(f, err)
			return size / (1 << 20)
		}}
	}
	store := func() (mib float64) {
		_ = filepath.WalkDir(filepath.Join(f.dir, ".lighter"), func(path string, _ fs.DirEntry, _ error) error {
			if info, err := os.Stat(path); err == nil {
				mib += float64(info.Size()) / (1 << 20)
			}
			return nil
		})
		return mib
	}
	logs := func() float64 {
		cmd := exec.Command(installed(f.B), "jobs", "logs", "2") // the first job is the load
		cmd.Dir = f.dir
		out, err := cmd.Output()
		require.NoError(f, err)
		return float64(len(out)) / (1 << 20)
	}
	const sizes = "SELECT coalesce(sum(pg_total_relation_size(oid)), 0) FROM pg_class WHERE relkind = 'r' AND "
	return []gauge{
		memory("runner", "--follow"), memory("source", "source-postgres"), memory("destination", "destination-postgres"),
		{"store", 0.25, store},
		{"log", 0.002, logs},
		query("ledger", 0.5, f.dst, sizes+"starts_with(relname, '_lighter')"),
		query("catalog", 4, f.dst, sizes+"relnamespace = 'pg_catalog'::regnamespace"),
		query("wal", 16, f.src, "SELECT pg_current_wal_lsn() - restart_lsn FROM pg_replication_slots"),
	}
}

// BenchmarkFollowForLong follows 200 changes a second for BENCH_MINUTES, and prints every size each minute.
// None may be higher in the last quarter of that time than in the second. It is skipped unless that is set.
func BenchmarkFollowForLong(b *testing.B) {
	minutes := setting("BENCH_MINUTES", 0)
	if minutes < 4 {
		b.Skip("set BENCH_MINUTES to 4 or more, such as 60")
	}
	f := newFollowed(b)
	pid, stop := f.follow()
	ctx, stopWriting := context.WithCancel(b.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stopWriting()
	writing.Go(func() { f.change(ctx, 200, func() {}) })

	gauges, start := f.gauges(pid), time.Now()
	sizes := make([][]float64, len(gauges))
	for minute := 1; minute <= minutes; minute++ {
		time.Sleep(time.Until(start.Add(time.Duration(minute) * time.Minute)))
		line := fmt.Sprintf("minute %d, in MiB:", minute)
		for i, g := range gauges {
			sizes[i] = append(sizes[i], g.read())
			line += fmt.Sprintf(" %s %.3f", g.name, sizes[i][minute-1])
		}
		fmt.Println(line)
	}
	r := result{sample: sample{took: time.Since(start)}}
	for _, process := range family(pid) {
		r.peak = max(r.peak, memoryOf(process, "VmHWM"))
	}
	stopWriting()
	writing.Wait()
	stop()
	for i, g := range gauges {
		early, late := slices.Max(sizes[i][minutes/4:minutes/2]), slices.Max(sizes[i][3*minutes/4:])
		r.missIf(late > early+g.slack, "growth of "+g.name)
	}
	r.record(b)
}
