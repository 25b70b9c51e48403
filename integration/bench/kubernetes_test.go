package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A site is a pipeline file for the table of orders, a cluster, and a store on a server of its own.
type site struct {
	*route
	ns    *testenv.Namespace
	store *testenv.PostgresDB
	head  string
}

func newSite(b *testing.B) *site {
	c := testenv.Kubernetes(b)
	data := c.StartPostgres(b, "wal_level=replica", "autovacuum=off")
	s := &site{
		route: &route{B: b, dir: b.TempDir(), src: data.Database(b), dst: data.Database(b)},
		ns:    c.Namespace(b), store: c.StartPostgres(b, "shared_preload_libraries=pg_stat_statements").Database(b),
	}
	s.src.MakeOrders(rows)
	s.checksum = s.src.Checksum("orders", testenv.OrdersColumns)
	s.store.Must("CREATE EXTENSION pg_stat_statements")
	s.head = fmt.Sprintf(`
kubernetes: {runner_image: %q, requests: {cpu: 1m}, engine: {requests: {cpu: 1m}}}
endpoints:
  src: {use: %q, config: {url: %q}}
  dst: {use: %q, config: {url: %q}}
  builtin-src: {use: builtin:source-postgres, config: {url: %[3]q}}
  builtin-dst: {use: builtin:destination-postgres, config: {url: %[5]q}}
connections:
`, c.Load(b, testenv.Image(b, "runner")), c.Load(b, testenv.Image(b, "source-postgres")), c.Reach(s.src.URL),
		c.Load(b, testenv.Image(b, "destination-postgres")), c.Reach(s.dst.URL))
	return s
}

func (s *site) command(connections string, args ...string) *exec.Cmd {
	write(s.B, s.dir, "lighter.yaml", s.head+connections)
	cmd := exec.Command(installed(s.B), args...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.ns.Kubeconfig, "LIGHTER_STORE="+s.ns.Reach(s.store.URL),
		"LIGHTER_SECRET_KEY=the key of the benchmark", "LIGHTER_TOKEN="+serveToken)
	return cmd
}

// firstLoad runs a command that copies the table, and leaves neither data, state nor pods.
func (s *site) firstLoad(run func() sample) sample {
	s.dst.Must("CHECKPOINT")
	took := run()
	require.Equal(s, s.checksum, s.dst.Checksum("orders", testenv.OrdersColumns))
	s.forget()
	s.store.Must("TRUNCATE lighter_store.entries")
	for pods := []any{nil}; len(pods) > 0; time.Sleep(100 * time.Millisecond) {
		s.ns.List("pods", &pods)
	}
	return took
}

func (s *site) number(query string) float64 {
	n, _ := strconv.ParseFloat(s.store.Rows(query)[0], 64)
	return n
}

const podSessions = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'lighter-store' AND client_addr <> '%s'"

// watched runs a command on the cluster. It returns when the engine first reached the store, which is
// before the connectors' containers have started, and how many sessions the store had a little later.
func (s *site) watched(cmd *exec.Cmd) (whole sample, waited time.Duration, sessions float64) {
	start, done := time.Now(), make(chan sample)
	go func() {
		defer close(done)
		done <- timed(s.B, cmd)
	}()
	for ; s.number(fmt.Sprintf(podSessions, s.ns.Host)) == 0; time.Sleep(20 * time.Millisecond) {
		require.Less(s, time.Since(start), time.Minute)
	}
	waited = time.Since(start)
	time.Sleep(2 * time.Second)
	sessions = s.number(fmt.Sprintf(podSessions, s.ns.Host))
	return <-done, waited, sessions
}

func BenchmarkKubernetes(b *testing.B) {
	s := newSite(b)
	run := func(name string, body func(b *testing.B)) {
		b.Run(name, func(b *testing.B) {
			s.B = b
			body(b)
		})
	}
	const images, builtins = "  shop: {source: src, dest: dst}", "  shop: {source: builtin-src, dest: builtin-dst, defaults: {cursor: id}}"
	run("once the pod runs", func(b *testing.B) {
		var waits []time.Duration
		compare(b, 1.2, func() sample {
			return s.firstLoad(func() sample { return timed(b, s.command(images, "run")) })
		}, func() sample {
			return s.firstLoad(func() sample {
				whole, waited, _ := s.watched(s.command(images, "run", "--kubernetes"))
				waits = append(waits, waited)
				return sample{took: whole.took - waited, peak: whole.peak}
			})
		})
		b.ReportMetric(median(waits).Seconds(), "s-until-then")
	})

	// What follows gives the figures of the sizing model.
	run("work", func(b *testing.B) {
		cmd := s.command(builtins, "run") // the same three programs as in a pod
		s.firstLoad(func() sample { return timed(b, cmd) })
		b.ReportMetric(float64(rows)/(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds(), "rows/core-s")
	})
	run("store", func(b *testing.B) {
		s.store.Must("SELECT pg_stat_statements_reset()")
		s.firstLoad(func() sample {
			whole, _, sessions := s.watched(s.command(builtins, "run", "--kubernetes"))
			calls := func(pattern string) float64 {
				return s.number("SELECT sum(calls) FROM pg_stat_statements WHERE query ~* '" + pattern + "'")
			}
			states := calls("^insert into entries")
			b.ReportMetric(states, "state-writes")
			b.ReportMetric(s.number("SELECT count(*) FROM lighter_store.entries"), "state-rows")
			b.ReportMetric((calls("^(insert|update|delete)")-states)/whole.took.Seconds(), "other-writes/s")
			b.ReportMetric(calls("^select")/whole.took.Seconds(), "reads/s")
			b.ReportMetric(sessions, "sessions/pod")
			return whole
		})
	})
	run("tiny runs", func(b *testing.B) {
		const count = 24
		s.src.Must("CREATE TABLE tiny AS TABLE orders LIMIT 10")
		var connections strings.Builder
		for i := range count {
			fmt.Fprintf(&connections, "  c%d: {source: builtin-src, dest: builtin-dst, streams: {tiny: {as: t%[1]d}}}\n", i)
		}
		took := timed(b, s.command(connections.String()+"concurrency: 8", "run", "--kubernetes")).took
		b.ReportMetric(count/took.Minutes(), "runs/min")
	})
	run("server of 10,000 connections", func(b *testing.B) {
		const idle = 10 * time.Second
		var connections strings.Builder
		for i := range 10_000 {
			fmt.Fprintf(&connections, "  c%d: {source: src, dest: dst, schedule: '@every 24h'}\n", i)
		}
		cmd := s.command(connections.String(), "serve", "--kubernetes", "--listen", "127.0.0.1:0")
		start := time.Now()
		require.NoError(b, cmd.Start())
		defer func() {
			_ = cmd.Process.Signal(syscall.SIGTERM)
			_ = cmd.Wait()
		}()
		for ; s.number("SELECT count(*) FROM lighter_store.clocks") < 10_000; time.Sleep(200 * time.Millisecond) {
			require.Less(b, time.Since(start), 5*time.Minute)
		}
		b.ReportMetric(time.Since(start).Seconds(), "s-to-first-start")
		before := cpuOf(b, cmd.Process.Pid)
		time.Sleep(idle)
		b.ReportMetric((cpuOf(b, cmd.Process.Pid)-before).Seconds()/idle.Seconds(), "idle-cores")
		b.ReportMetric(memoryOf(fmt.Sprint(cmd.Process.Pid), "VmHWM"), "MiB")
	})
}

// cpuOf returns the time that a process has had so far. It needs Linux.
func cpuOf(b *testing.B, pid int) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	require.NoError(b, err)
	var user, system time.Duration
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &system)
	require.NoError(b, err)
	return (user + system) * 10 * time.Millisecond
}
