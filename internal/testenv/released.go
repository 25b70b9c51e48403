package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// releasedCommit is release 0.1.0.
const releasedCommit = "f131b791717a7b6428703e409a08d6d43d34c802"

// Released is [PlainBinary] for a main package as it was in release 0.1.0.
// It needs the repository's history, which a source archive or a shallow clone lacks.
func Released(t testing.TB, pkg string) string {
	t.Helper()
	sources := releasedSources(t)
	return once(t, "released "+pkg, func() (string, error) {
		program := filepath.Join(sources, "bin", filepath.Base(pkg))
		cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", program, pkg)
		cmd.Dir = sources
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
		_, err := output(cmd)
		return program, err
	})
}

func releasedSources(t testing.TB) string {
	t.Helper()
	git, tar := Program(t, "git"), Program(t, "tar")
	if exec.Command(git, "-C", Root(), "cat-file", "-e", releasedCommit+"^{commit}").Run() != nil {
		Missing(t, "the commit of release 0.1.0 (git fetch --unshallow)")
	}
	return once(t, "released sources", func() (string, error) {
		dir, err := TempDir("released")
		if err != nil {
			return "", err
		}
		archive := filepath.Join(dir, "sources.tar")
		if _, err := output(exec.Command(git, "-C", Root(), "archive", "--output", archive, releasedCommit)); err != nil {
			return "", err
		}
		_, err = output(exec.Command(tar, "-xf", archive, "-C", dir))
		return dir, err
	})
}
