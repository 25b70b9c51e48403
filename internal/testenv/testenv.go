// Package testenv starts the real services that tests run against.
//
// Each service is started on first use, on loopback, in a temporary folder, and
// lasts until the test binary ends. A test whose service is not installed is
// skipped, except where CI is set: there it fails.
//
// A package that uses a service must run its tests through [Main].
package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	cleanupMu sync.Mutex
	cleanups  []func()
)

// Main runs the tests, then stops the services that they started. Under the
// race detector, a race in a child process fails them too.
func Main(m *testing.M) {
	raced := watchRaces()
	code := m.Run()
	if raced() {
		code = 1
	}
	Cleanup()
	os.Exit(code)
}

// Cleanup stops all services. [Main] calls it.
func Cleanup() {
	cleanupMu.Lock()
	defer cleanupMu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		f()
	}
	cleanups = nil
}

// AtExit registers f to run when the test binary ends.
func AtExit(f func()) {
	cleanupMu.Lock()
	defer cleanupMu.Unlock()
	cleanups = append(cleanups, f)
}

// Missing skips the test for want of something, or fails it in CI.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is needed in CI", what)
	}
	t.Skipf("%s is not available", what)
}

// Program returns the path of a program on PATH or under one of the globs.
func Program(t testing.TB, name string, globs ...string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, glob := range globs {
		if matches, _ := filepath.Glob(filepath.Join(glob, name)); len(matches) > 0 {
			return matches[len(matches)-1]
		}
	}
	Missing(t, name)
	return ""
}

// Root returns the folder that holds go.mod.
var Root = sync.OnceValue(func() string {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		panic(err)
	}
	return filepath.Dir(strings.TrimSpace(string(out)))
})

// Corpus returns a path in the corpus of third-party specs and transcripts,
// which their licences keep out of this repository. LIGHTER_CORPUS names its
// folder; the default is shared/corpus beside the checkout.
func Corpus(t testing.TB, elem ...string) string {
	t.Helper()
	dir := os.Getenv("LIGHTER_CORPUS")
	if dir == "" {
		dir = filepath.Join(Root(), "..", "shared", "corpus")
	}
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("the corpus of third-party specs and transcripts is not at %s; LIGHTER_CORPUS names its folder", filepath.Clean(dir))
	}
	return filepath.Join(append([]string{dir}, elem...)...)
}

// TempDir returns a folder that lasts until the test binary ends.
func TempDir(name string) (string, error) {
	dir, err := os.MkdirTemp("", "lighter-"+name+"-")
	if err == nil {
		AtExit(func() { _ = os.RemoveAll(dir) })
	}
	return dir, err
}

var givenPorts sync.Map

// FreePort returns a loopback port that nothing listens on, and that it has not returned before.
func FreePort() (int, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer l.Close()
	port := l.Addr().(*net.TCPAddr).Port
	if _, given := givenPorts.LoadOrStore(port, true); given {
		return FreePort()
	}
	return port, nil
}

// Serve starts a server, waits until ready succeeds, and sends it stop when the
// test binary ends. Its output goes to server.log in cmd.Dir.
func Serve(cmd *exec.Cmd, stop os.Signal, ready func() error) error {
	logPath := filepath.Join(cmd.Dir, "server.log")
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	AtExit(func() {
		_ = cmd.Process.Signal(stop)
		<-exited
	})
	deadline := time.After(2 * time.Minute)
	for {
		if err = ready(); err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		output, _ := os.ReadFile(logPath)
		return fmt.Errorf("%s did not start: %w\n%s", cmd.Path, err, output)
	}
}

// AsUser makes cmd run as the named user, who is given cmd.Dir, if the tests run as root.
func AsUser(cmd *exec.Cmd, name string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	u, err := user.Lookup(name)
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(u.Uid)
	gid, _ := strconv.Atoi(u.Gid)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	return os.Chown(cmd.Dir, uid, gid)
}

var results sync.Map // of func() (string, error)

// once returns what produce returned the first time that key was asked for.
func once(t testing.TB, key string, produce func() (string, error)) string {
	t.Helper()
	first, _ := results.LoadOrStore(key, sync.OnceValues(produce))
	result, err := first.(func() (string, error))()
	require.NoError(t, err)
	return result
}

// sharedServer returns the address of the test binary's one server of a program.
func sharedServer(t testing.TB, name string, start func(program string) (string, error)) string {
	t.Helper()
	program := Program(t, name, "/opt/lighter-*/bin")
	return once(t, "server "+name, func() (string, error) { return start(program) })
}
