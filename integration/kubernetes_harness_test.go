package integration

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/lighterdata/lighter/internal/testenv"
)

const clusterKey = "the key of the store that pods share"

var (
	clusterPostgresOnce sync.Once
	clusterPostgres     *testenv.PostgresServer
)

// A site is a user with a namespace, the example's role, a store and two databases.
type site struct {
	*workspace
	*testenv.Namespace
	runnerImage     string
	store, src, dst *testenv.PostgresDB
}

func newSite(t *testing.T) *site {
	c := testenv.Kubernetes(t)
	clusterPostgresOnce.Do(func() { clusterPostgres = c.StartPostgres(t, "fsync=off") })
	s := &site{
		Namespace: c.Namespace(t), runnerImage: c.Load(t, testenv.Image(t, "runner")),
		store: clusterPostgres.Database(t), src: clusterPostgres.Database(t), dst: clusterPostgres.Database(t),
	}
	s.workspace = newWorkspace(t, "KUBECONFIG="+s.Kubeconfig, "LIGHTER_STORE="+c.Reach(s.store.URL), "LIGHTER_SECRET_KEY="+clusterKey,
		"SRC="+c.Reach(s.src.URL), "DST="+c.Reach(s.dst.URL))
	return s
}

// pipeline writes lighter.yaml, with endpoints src and dst for the two databases.
// The node has two cores for all tests, so pods request almost none of them.
func (s *site) pipeline(endpoints, connections string, args ...any) string {
	return s.write("lighter.yaml", fmt.Sprintf(`
kubernetes: {runner_image: %q, requests: {cpu: 1m}, engine: {requests: {cpu: 1m}}}
endpoints:
  src: {use: builtin:source-postgres, config: {url: "${SRC}"}}
  dst: {use: builtin:destination-postgres, config: {url: "${DST}"}}
`, s.runnerImage)+fmt.Sprintf(endpoints+"\nconnections:\n"+connections+"\n", args...))
}

func (s *site) puppet() string { return s.Load(s.t, way{s.t, true}.puppet()) }

// gate makes the source's reading of table stop at row id, until the returned
// function is called. It returns the "where" that does it. The queries that only look at the table first are let through.
func (s *site) gate(id int) (where string, open func()) {
	s.src.Must(`SELECT pg_advisory_lock(1);
		CREATE OR REPLACE FUNCTION gate() RETURNS boolean LANGUAGE sql AS $$
			SELECT CASE WHEN current_query() ~ 'SELECT (count\(\*\) FROM|DISTINCT xmin)|ORDER BY age\(xmin\)' THEN true
			ELSE pg_advisory_xact_lock_shared(1) IS NOT NULL END $$`)
	return fmt.Sprintf("id <> %d OR public.gate()", id), func() { s.src.Must("SELECT pg_advisory_unlock(1)") }
}

// awaitGate waits until that many readers stand at the gate.
func (s *site) awaitGate(readers int) {
	s.t.Helper()
	eventually(s.t, "readers at the gate", func() bool {
		return s.src.Rows(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)[0] == fmt.Sprint(readers)
	})
}

// pods returns those of Lighter's Jobs.
func (s *site) pods() (pods []corev1.Pod) {
	s.List("pods", &pods)
	return slices.DeleteFunc(pods, func(p corev1.Pod) bool { return p.Labels["app.kubernetes.io/managed-by"] != "lighter" })
}

func (s *site) nothingIsLeft() {
	s.t.Helper()
	eventually(s.t, "the namespace to be empty", func() bool {
		var jobs []any
		var secrets []corev1.Secret
		s.List("jobs", &jobs)
		s.List("secrets", &secrets)
		return len(jobs)+len(s.pods()) == 0 && !slices.ContainsFunc(secrets, func(s corev1.Secret) bool { return strings.HasPrefix(s.Name, "lighter-") })
	})
}

// history returns each job's status, oldest first.
func (s *site) history() (statuses []string) {
	var jobs []struct{ Status string }
	s.ok("jobs", "list", "--json").decode(&jobs)
	for _, job := range slices.Backward(jobs) {
		statuses = append(statuses, job.Status)
	}
	return statuses
}

func (s *site) sameOrders(table string) {
	s.t.Helper()
	require.Equal(s.t, s.src.Checksum(table, testenv.OrdersColumns), s.dst.Checksum(table, testenv.OrdersColumns))
}

// listen serves h where pods reach it, and returns the address.
func (s *site) listen(h http.Handler) string {
	l, err := net.Listen("tcp", s.Host+":0")
	require.NoError(s.t, err)
	server := &httptest.Server{Listener: l, Config: &http.Server{Handler: h}}
	server.Start()
	s.t.Cleanup(server.Close)
	return l.Addr().String()
}

func (o outcome) onlySummary() summary {
	o.t.Helper()
	var all []summary
	o.decode(&all)
	require.Len(o.t, all, 1)
	return all[0]
}
