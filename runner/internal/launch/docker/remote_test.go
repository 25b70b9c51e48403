package docker_test

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/docker"
	"github.com/lighterdata/lighter/runner/internal/launch/launchtest"
)

// socket returns the path of the engine's socket.
func socket(t *testing.T) string {
	path, ok := strings.CutPrefix(testenv.Docker(t, "context", "inspect", "-f", "{{.Endpoints.docker.Host}}"), "unix://")
	if !ok {
		testenv.Missing(t, "a local Docker engine")
	}
	return path
}

// relay shows the engine at another address. It lets see look at each request, and at the client's connection.
func relay(t *testing.T, network, address string, see func(*http.Request, net.Conn)) (host string) {
	path := socket(t)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "docker"})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport = &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", path)
	}}
	type key struct{}
	server := &http.Server{
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, key{}, c) },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			see(r, r.Context().Value(key{}).(net.Conn))
			proxy.ServeHTTP(w, r)
		}),
	}
	l, err := net.Listen(network, address)
	require.NoError(t, err)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() { server.Close() })
	return network + "://" + l.Addr().String()
}

// remoteEngine puts the engine on a TCP port, which makes it remote to a
// launcher. It passes on each connection that carries a container's output.
func remoteEngine(t *testing.T) (host string, outputs <-chan net.Conn) {
	attached := make(chan net.Conn, 16)
	return relay(t, "tcp", "127.0.0.1:0", func(r *http.Request, client net.Conn) {
		if r.URL.Query().Has("stdout") {
			attached <- client
		}
	}), attached
}

// An engine with a /tmp of its own, as a snap has, does not find the FIFOs.
func TestEngineThatCannotSeeTheFIFOsUsesAttach(t *testing.T) {
	t.Parallel()
	dir, err := testenv.TempDir("relay")
	require.NoError(t, err)
	host := relay(t, "unix", dir+"/socket", func(r *http.Request, _ net.Conn) {
		if strings.HasSuffix(r.URL.Path, "/containers/create") {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), "lighter-launch-", "lighter-absent-")))
		}
	})
	p := newRig(t, docker.Options{Host: host}).Launch(t, launch.Command{Args: []string{"report"}, Loopback: true})
	assert.False(t, launchtest.ReadReport(t, p.Stdout()).FIFO)
}

func TestRemoteEngine(t *testing.T) {
	t.Parallel()
	host, _ := remoteEngine(t)
	r := newRig(t, docker.Options{Host: host})

	p := r.Launch(t, launch.Command{Args: []string{"report"}, Files: launchtest.Files, Stdin: true})
	report := launchtest.ReadReport(t, p.Stdout())
	assert.False(t, report.FIFO)
	assert.Equal(t, launchtest.Contents, report.Files)
	assert.Equal(t, launchtest.Result{}, launchtest.Finish(t, p, []byte("input")))

	_, err := r.Start(t.Context(), launch.Command{Ref: r.Probe, Loopback: true})
	requireConfigError(t, err, "host.docker.internal")
	_, err = r.Start(t.Context(), launch.Command{Ref: r.Probe, Mounts: []launch.Mount{{Source: t.TempDir(), Target: "/data"}}})
	requireConfigError(t, err, "builtin:")
}

func TestCutConnectionIsNotEOF(t *testing.T) {
	t.Parallel()
	host, outputs := remoteEngine(t)
	p := newRig(t, docker.Options{Host: host}).Launch(t, launch.Command{Args: []string{"stubborn"}})
	launchtest.Line(t, p.Stdout())
	(<-outputs).Close()
	_, err := io.ReadAll(p.Stdout())
	assert.ErrorContains(t, err, "may have dropped")
}

// As under Ctrl-Z, the runner sleeps through the connector's exit, and the engine drops the last output.
func TestSuspendedRunnerNeverTakesLostOutputForTheEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t, docker.Options{})
	var stderr strings.Builder
	runner := exec.Command(testenv.Binary(t, launchtest.MiniRunner))
	runner.Env, runner.Stderr = append(os.Environ(), "TEST_LABEL="+r.label), &stderr
	stdout := launchtest.StartRunner(t, runner, launch.Command{Ref: thirdParty(t), Args: []string{"polite", "fill"}})
	launchtest.Line(t, stdout)
	id := r.containers(t)[0]

	require.NoError(t, runner.Process.Signal(syscall.SIGSTOP))
	testenv.Docker(t, "kill", "--signal=TERM", id)
	time.Sleep(5 * time.Second) // past the engine's patience; either outcome below is right
	require.NoError(t, runner.Process.Signal(syscall.SIGCONT))
	rest, err := io.ReadAll(stdout)
	require.NoError(t, err)
	if runner.Wait() == nil {
		assert.Equal(t, stderr.String(), strconv.Itoa(len(rest)))
	} else {
		assert.Contains(t, stderr.String(), "may have dropped")
		t.Logf("%d bytes arrived: %s", len(rest), &stderr)
	}
}
