package docker_test

import (
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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

// nestedRunner returns the command that runs a runner in a new container, and that container's name.
func (r rig) nestedRunner(t *testing.T, flags ...string) (*exec.Cmd, string) {
	img := testenv.ForeignImage(t, testenv.Foreign{
		Name: "minirunner", Entrypoint: []string{"/minirunner"},
		Programs: map[string]string{"/minirunner": testenv.Binary(t, launchtest.MiniRunner)},
	})
	name := "lighter-test-" + rand.Text()
	t.Cleanup(func() { _ = exec.Command("docker", "rm", "--force", "--volumes", name).Run() })
	return exec.Command("docker", slices.Concat([]string{
		"run", "--interactive", "--user=0", "--name", name,
		"--env", "TEST_LABEL=" + r.label, "--volume", socket(t) + ":/var/run/docker.sock",
	}, flags, []string{img})...), name
}

// nested runs cmd to its end through a runner in a container.
func (r rig) nested(t *testing.T, cmd launch.Command, flags ...string) launchtest.Result {
	var stderr strings.Builder
	runner, _ := r.nestedRunner(t, flags...)
	runner.Stderr = &stderr
	stdout, err := io.ReadAll(launchtest.StartRunner(t, runner, cmd))
	require.NoError(t, err)
	_ = runner.Wait()
	own := regexp.MustCompile(`(?m)^WARNING: .*\n`).ReplaceAllString(stderr.String(), "") // less the docker command's
	return launchtest.Result{Stdout: string(stdout), Stderr: own, Exit: launch.Exit{Code: runner.ProcessState.ExitCode()}}
}

func TestR8FilesReachUID1000FromARunnerInAContainer(t *testing.T) {
	t.Parallel()
	r := newRig(t, docker.Options{})
	runner, self := r.nestedRunner(t)
	stdout := launchtest.StartRunner(t, runner, launch.Command{Ref: thirdParty(t), Args: []string{"report"}, Files: launchtest.Files, Stdin: true})
	report := launchtest.ReadReport(t, stdout)
	assert.Equal(t, 1000, report.UID)
	assert.Equal(t, launchtest.Contents, report.Files)

	id := r.containers(t)[0]
	assert.NotContains(t, testenv.Docker(t, "inspect", id, self), launchtest.Secret)
	layer := testenv.Docker(t, "inspect", "-f", "{{.GraphDriver.Data.UpperDir}}", id)
	onHost := filepath.Join(layer, report.Args[1])
	if os.Geteuid() == 0 && filepath.IsAbs(layer) {
		require.FileExists(t, onHost)
		read := exec.Command("cat", onHost)
		read.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1000, Gid: 1000}}
		out, _ := read.CombinedOutput()
		assert.Contains(t, string(out), "Permission denied")
	}

	testenv.Docker(t, "stop", id)
	_, _ = io.Copy(io.Discard, stdout)
	_ = runner.Wait()
	assert.Empty(t, r.containers(t))
	assert.NoFileExists(t, onHost)
}

func TestRunnerInAContainerSharesFIFOsThroughAVolume(t *testing.T) {
	t.Parallel()
	r := newRig(t, docker.Options{})
	cmd := launch.Command{Ref: r.Probe, Args: []string{"report"}}
	assert.False(t, launchtest.ReadReport(t, strings.NewReader(r.nested(t, cmd).Stdout)).FIFO)
	assert.True(t, launchtest.ReadReport(t, strings.NewReader(r.nested(t, cmd, "--volume", "/state").Stdout)).FIFO)
}

func TestRunnerInAContainerTranslatesMounts(t *testing.T) {
	t.Parallel()
	r := newRig(t, docker.Options{})
	dir, uid := usersFolder(t)
	volume := testenv.Docker(t, "volume", "create")
	t.Cleanup(func() { testenv.Docker(t, "volume", "rm", volume) })
	flags := []string{"--volume", filepath.Dir(dir) + ":/host", "--volume", volume + ":/state"}
	folder := launch.Mount{Source: "/host/" + filepath.Base(dir), Target: "/data"}
	run := func(from, to string, mounts ...launch.Mount) launchtest.Result {
		return r.nested(t, launch.Command{Ref: r.Probe, Args: []string{"copy", from, to}, Mounts: mounts}, flags...)
	}

	require.Equal(t, launchtest.Result{}, run("/data/in", "/data/out", folder))
	requireOwner(t, filepath.Join(dir, "out"), uid)

	require.Equal(t, launchtest.Result{}, run("/etc/passwd", "/vol/kept", launch.Mount{Source: "/state", Target: "/vol"}))
	require.Equal(t, launchtest.Result{}, run("/kept", "/data/out", folder, launch.Mount{Source: "/state/kept", Target: "/kept", ReadOnly: true}))
	copied, _ := os.ReadFile(filepath.Join(dir, "out"))
	assert.Contains(t, string(copied), "nonroot")

	assert.Contains(t, run("", "", launch.Mount{Source: "/tmp", Target: "/data"}).Stderr, "only inside the runner's container")
}

func TestRunnerInAContainerLendsItsNetwork(t *testing.T) {
	t.Parallel()
	r := newRig(t, docker.Options{})
	network := testenv.Docker(t, "network", "create", "--internal", "lighter-test-"+r.label)
	t.Cleanup(func() { testenv.Docker(t, "network", "rm", network) })
	service := testenv.Docker(t, "run", "--detach", "--network", network, "--network-alias", "db", r.Probe.Target, "serve", ":5432")
	t.Cleanup(func() { testenv.Docker(t, "rm", "--force", service) })
	require.Eventually(t, func() bool { return testenv.Docker(t, "logs", service) == "ready" }, time.Minute, 50*time.Millisecond)

	got := r.nested(t, launch.Command{Ref: r.Probe, Args: []string{"dial", "db:5432"}}, "--network", network)
	assert.Equal(t, launchtest.Result{Stdout: "hello"}, got)
}

func TestR4OnlyDeadRunnersContainersAreSwept(t *testing.T) {
	t.Parallel()
	onHost, inContainer := newRig(t, docker.Options{}), newRig(t, docker.Options{})
	cmd := launch.Command{Ref: onHost.Probe, Args: []string{"stubborn"}, Files: launchtest.Files}
	host := exec.Command(testenv.Binary(t, launchtest.MiniRunner))
	host.Env = append(os.Environ(), "TEST_LABEL="+onHost.label, "TMPDIR="+onHost.tmp)
	launchtest.Line(t, launchtest.StartRunner(t, host, cmd))
	nested, name := inContainer.nestedRunner(t)
	launchtest.Line(t, launchtest.StartRunner(t, nested, cmd))

	nextRun := func() {
		next := onHost.Subject
		next.Launcher = docker.New(docker.Options{TempDir: onHost.tmp})
		require.NoError(t, next.Launch(t, launch.Command{Args: []string{"spec"}, Network: "none"}).Close())
	}
	nextRun()
	inContainer.nested(t, launch.Command{Ref: onHost.Probe, Args: []string{"spec"}})
	require.Len(t, onHost.Leftovers(), 2, "a live run's container and FIFOs stay")
	require.Len(t, inContainer.Leftovers(), 1)

	launchtest.Kill(host)
	testenv.Docker(t, "kill", name)
	testenv.Docker(t, "wait", name)
	nextRun()
	// Another runner's sweep may have begun the removal.
	assert.Eventually(t, func() bool { return len(onHost.Leftovers())+len(inContainer.Leftovers()) == 0 }, time.Minute, 50*time.Millisecond)
}
