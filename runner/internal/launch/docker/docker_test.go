package docker_test

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/docker"
	"github.com/lighterdata/lighter/runner/internal/launch/launchtest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func image(name string) launch.Ref { return launch.Ref{Kind: launch.Image, Target: name} }

// thirdParty is the probe as someone else would package it.
func thirdParty(t *testing.T) launch.Ref {
	return image(testenv.ForeignImage(t, testenv.Foreign{
		Name: "third-party-probe", Entrypoint: []string{"./probe"},
		Programs: map[string]string{testenv.ForeignWorkDir + "/probe": testenv.Binary(t, launchtest.Probe)},
	}))
}

// A rig is a launcher whose containers can be told from those of other tests.
type rig struct {
	launchtest.Subject
	label, tmp string
}

func newRig(t *testing.T, opts docker.Options) rig {
	t.Helper()
	r := rig{label: rand.Text(), tmp: t.TempDir()}
	opts.Labels, opts.TempDir = map[string]string{"test": r.label}, r.tmp
	r.Subject = launchtest.Subject{
		Launcher: docker.New(opts),
		Probe:    image(testenv.Image(t, launchtest.Probe)),
		Leftovers: func() []string {
			files, _ := filepath.Glob(filepath.Join(opts.TempDir, "*"))
			return append(files, r.containers(t)...)
		},
	}
	t.Cleanup(func() {
		for _, id := range r.containers(t) {
			t.Errorf("the container %s was left", testenv.Docker(t, "rm", "--force", id))
		}
	})
	return r
}

func (r rig) containers(t *testing.T) []string {
	return strings.Fields(testenv.Docker(t, "ps", "--all", "--quiet", "--filter", "label=test="+r.label))
}

func requireConfigError(t *testing.T, err error, hint string) {
	t.Helper()
	require.Error(t, err)
	assert.Equal(t, protocol.ConfigError, protocol.AsFailure(err).Kind, err)
	assert.Contains(t, protocol.AsFailure(err).Hint, hint)
}

func TestSuiteThroughFIFOs(t *testing.T) {
	launchtest.Run(t, func(t *testing.T) launchtest.Subject { return newRig(t, docker.Options{}).Subject })
}

func TestSuiteThroughAttach(t *testing.T) {
	launchtest.Run(t, func(t *testing.T) launchtest.Subject { return newRig(t, docker.Options{ForceAttach: true}).Subject })
}

func TestOurImagesUseFIFOsUnlessForbidden(t *testing.T) {
	t.Parallel()
	for _, force := range []bool{false, true} {
		p := newRig(t, docker.Options{ForceAttach: force}).Launch(t, launch.Command{Args: []string{"report"}})
		assert.Equal(t, !force, launchtest.ReadReport(t, p.Stdout()).FIFO)
	}
}

func TestFIFOsThatAreNotTakenFallBackToAttach(t *testing.T) {
	t.Parallel()
	const want = "hello"
	for _, mode := range []string{"plain-echo", "unshared-echo", "banner-echo"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			p := newRig(t, docker.Options{}).Launch(t, launch.Command{Args: []string{mode}, Stdin: true})
			got := launchtest.Finish(t, p, []byte(want))
			assert.Zero(t, got.Code)
			if mode == "banner-echo" { // either side may get the token
				assert.Contains(t, got.Stdout+got.Stderr, "banner")
				got.Stdout = strings.TrimPrefix(got.Stdout, "banner\n")
			}
			assert.Equal(t, want, got.Stdout)
		})
	}
}

func TestThirdPartyImageIsKeptAsItIsAndConfined(t *testing.T) {
	t.Parallel()
	r := newRig(t, docker.Options{})
	p := r.Launch(t, launch.Command{Ref: thirdParty(t), Args: []string{"report"}, Files: launchtest.Files, Stdin: true})
	report := launchtest.ReadReport(t, p.Stdout())
	assert.Equal(t, launchtest.Contents, report.Files)
	assert.Equal(t, 1000, report.UID)
	assert.Equal(t, testenv.ForeignWorkDir, report.Dir)
	assert.Contains(t, report.Status, "CapBnd:\t0000000000000000")
	assert.Contains(t, report.Status, "NoNewPrivs:\t1")

	id := r.containers(t)[0]
	assert.Equal(t, "none 2147483648", testenv.Docker(t, "inspect", "-f", "{{.HostConfig.LogConfig.Type}} {{json .HostConfig.Memory}}", id))
	assert.NotContains(t, testenv.Docker(t, "inspect", id), launchtest.Secret)
}

func TestSIGTERMReachesAProgramWithNoHandler(t *testing.T) {
	t.Parallel()
	cat := testenv.ForeignImage(t, testenv.Foreign{Name: "cat", Entrypoint: []string{"/cat"}, Programs: map[string]string{"/cat": "/bin/cat"}})
	p := newRig(t, docker.Options{}).Launch(t, launch.Command{Ref: image(cat), Stdin: true})
	_, err := io.WriteString(p.Stdin(), "ready\n")
	require.NoError(t, err)
	launchtest.Line(t, p.Stdout())
	p.Stop(time.Minute)
	assert.Equal(t, 143, launchtest.Finish(t, p, nil).Code)
}

func TestR5OutOfMemoryIsReported(t *testing.T) {
	t.Parallel()
	p := newRig(t, docker.Options{}).Launch(t, launch.Command{Args: []string{"hog"}, Memory: 32 << 20})
	assert.Equal(t, launch.Exit{Code: 137, OutOfMemory: true}, launchtest.Finish(t, p, nil).Exit)
}

func TestInspect(t *testing.T) {
	t.Parallel()
	r := newRig(t, docker.Options{})
	ours, err := r.Inspect(t.Context(), r.Probe)
	require.NoError(t, err)
	assert.JSONEq(t, `{"title":"probe"}`, string(ours.Spec.ConnectionSpecification))
	theirs, err := r.Inspect(t.Context(), thirdParty(t))
	require.NoError(t, err)
	assert.Nil(t, theirs.Spec)
	assert.True(t, theirs.Isolated)
	assert.NotEqual(t, ours.Digest, theirs.Digest)

	_, err = r.Inspect(t.Context(), image("lighter.local/source-absent"))
	requireConfigError(t, err, "in its project's folder")
	_, err = r.Inspect(t.Context(), image("./My Connector"))
	requireConfigError(t, err, "exec:PATH")
}

func TestNoDaemonOffersTheBuiltin(t *testing.T) {
	l := docker.New(docker.Options{Host: "unix://" + filepath.Join(t.TempDir(), "none"), Builtins: []string{"source-faker"}})
	_, err := l.Inspect(t.Context(), image("lighter.local/source-faker:1"))
	requireConfigError(t, err, "builtin:source-faker")
}

func TestFailedStartLeavesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, docker.Options{})
	for _, cmd := range []launch.Command{{Network: "absent-" + r.label}, {Memory: 1}} {
		cmd.Ref, cmd.Files = r.Probe, launchtest.Files
		_, err := r.Start(t.Context(), cmd)
		requireConfigError(t, err, "network")
		assert.Empty(t, r.Leftovers())
	}
}

func TestCancelledStartLeavesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, docker.Options{})
	for delay := time.Millisecond; delay < 300*time.Millisecond; delay *= 3 {
		ctx, cancel := context.WithTimeout(t.Context(), delay)
		if p, err := r.Start(ctx, launch.Command{Ref: r.Probe, Args: []string{"stubborn"}, Files: launchtest.Files}); err == nil {
			require.NoError(t, p.Close())
		}
		cancel()
		assert.Empty(t, r.Leftovers(), delay)
	}
}

// greeter returns a loopback address that says hello to each caller.
func greeter(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_, _ = io.WriteString(conn, "hello")
			conn.Close()
		}
	}()
	return l.Addr().String()
}

func TestHostNetworkOnlyForLoopback(t *testing.T) {
	t.Parallel()
	addr := greeter(t)
	r := newRig(t, docker.Options{})
	for want, cmd := range map[string][]launch.Command{"hello": {{Loopback: true}}, "": {{}, {Loopback: true, Network: "none"}}} {
		for _, cmd := range cmd {
			cmd.Args = []string{"dial", addr}
			assert.Equal(t, want, launchtest.Finish(t, r.Launch(t, cmd), nil).Stdout)
		}
	}
}

// usersFolder returns a private folder with the file "in", and the uid that owns them.
func usersFolder(t *testing.T) (dir string, uid int) {
	dir, uid = t.TempDir(), os.Geteuid()
	in := filepath.Join(dir, "in")
	require.NoError(t, os.WriteFile(in, []byte("data"), 0o600))
	require.NoError(t, os.Chmod(dir, 0o700))
	if uid == 0 {
		uid = 1234
		require.NoError(t, os.Chown(dir, uid, uid))
		require.NoError(t, os.Chown(in, uid, uid))
	}
	return dir, uid
}

func requireOwner(t *testing.T, path string, uid int) {
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.EqualValues(t, uid, info.Sys().(*syscall.Stat_t).Uid)
}

func TestMounts(t *testing.T) {
	t.Parallel()
	r := newRig(t, docker.Options{})
	for _, ref := range []launch.Ref{r.Probe, thirdParty(t)} {
		dir, uid := usersFolder(t)
		cmd := launch.Command{Ref: ref, Args: []string{"copy", "/data/in", "/data/out"}, Mounts: []launch.Mount{{Source: dir, Target: "/data", ReadOnly: true}}}
		assert.Contains(t, launchtest.Finish(t, r.Launch(t, cmd), nil).Stderr, "read-only file system")

		cmd.Mounts = append(cmd.Mounts, launch.Mount{Source: dir, Target: "/data"})
		require.Equal(t, launchtest.Result{}, launchtest.Finish(t, r.Launch(t, cmd), nil))
		requireOwner(t, filepath.Join(dir, "out"), uid)
	}

	public := t.TempDir()
	require.NoError(t, os.Chmod(public, 0o755))
	p := r.Launch(t, launch.Command{Ref: thirdParty(t), Args: []string{"report"}, Mounts: []launch.Mount{{Source: public, Target: "/data", ReadOnly: true}}})
	assert.Equal(t, 1000, launchtest.ReadReport(t, p.Stdout()).UID, "a third-party image keeps its user where it can")
}

func TestP5AnEntryScriptThatOnlyTheImagesUserCanReadStartsUnderAMount(t *testing.T) {
	t.Parallel()
	r := newRig(t, docker.Options{})
	files := map[string]string{}
	for target, content := range map[string]string{
		testenv.ForeignWorkDir + "/base.sh": "#!/bin/sh\necho written > /data/out\n",
		"/etc/passwd":                       "airbyte:x:1000:1000::/airbyte:/bin/sh\n",
	} {
		files[target] = filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(files[target], []byte(content), 0o600))
	}
	for _, user := range []string{"1000:1000", "airbyte"} {
		ref := image(testenv.ForeignImage(t, testenv.Foreign{
			Name: "java", Entrypoint: []string{"./base.sh"}, Private: true, Changes: []string{"USER " + user},
			Programs: map[string]string{"/bin/sh": testenv.Program(t, "sh")}, Files: files,
		}))
		dir, uid := usersFolder(t)
		p := r.Launch(t, launch.Command{Ref: ref, Mounts: []launch.Mount{{Source: dir, Target: "/data"}}})
		require.Equal(t, launchtest.Result{}, launchtest.Finish(t, p, nil), user)
		requireOwner(t, filepath.Join(dir, "out"), uid)
	}
}
