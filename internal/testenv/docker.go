package testenv

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// imagePrefix starts the name of each test image. Its tag is a hash of its
// content, so runs from different checkouts can share an engine, and an
// unchanged image is not loaded again. `make clean` removes them.
const imagePrefix = "lighter.local/test/"

var dockerAnswers = sync.OnceValue(func() bool { return exec.Command("docker", "version").Run() == nil })

// NeedDocker skips the test unless a Docker engine answers.
func NeedDocker(t testing.TB) {
	t.Helper()
	if !dockerAnswers() {
		Missing(t, "Docker")
	}
}

// Docker runs the docker command and returns its trimmed output.
func Docker(t testing.TB, args ...string) string {
	t.Helper()
	NeedDocker(t)
	out, err := output(exec.Command("docker", args...))
	require.NoError(t, err)
	return out
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// Image builds an image as `make images` does, and returns its reference. name
// is "runner", a first-party connector, or the path of an SDK connector's main
// package from the repository's root, starting with "./".
func Image(t testing.TB, name string) string {
	t.Helper()
	NeedDocker(t)
	return once(t, "image "+name, func() (string, error) {
		cmd := exec.Command("go", "run", "./tools/images", "-prefix", imagePrefix, "-tag", "", name)
		cmd.Dir = Root()
		return output(cmd)
	})
}

// ForeignWorkDir is the working folder of a [Foreign] image.
const ForeignWorkDir = "/airbyte/integration_code"

// A Foreign describes an image like Airbyte's: it runs as uid 1000, in
// [ForeignWorkDir], and has none of our labels.
type Foreign struct {
	Name       string
	Entrypoint []string
	// Programs maps paths in the image to executables on this machine. Their shared libraries come along.
	Programs map[string]string
	// Files maps paths in the image to other files or folders on this machine.
	Files map[string]string
	// Private says that only uid 1000 and its group can read the files in [ForeignWorkDir], as in Airbyte's Java images.
	Private bool
	// Changes are more Dockerfile instructions, such as "ENV A=b".
	Changes []string
}

// ForeignImage makes the image, and returns its reference.
func ForeignImage(t testing.TB, f Foreign) string {
	t.Helper()
	NeedDocker(t)
	return once(t, fmt.Sprint("foreign ", f), func() (string, error) {
		var layer bytes.Buffer
		if err := f.archive(&layer); err != nil {
			return "", err
		}
		entrypoint, _ := json.Marshal(f.Entrypoint)
		changes := append([]string{"USER 1000:1000", "WORKDIR " + ForeignWorkDir, "ENTRYPOINT " + string(entrypoint)}, f.Changes...)
		hash := sha256.New()
		fmt.Fprint(hash, changes)
		hash.Write(layer.Bytes())
		ref := fmt.Sprintf("%s%s:%.8x", imagePrefix, f.Name, hash.Sum(nil))
		if exec.Command("docker", "image", "inspect", ref).Run() == nil {
			return ref, nil
		}
		cmd := exec.Command("docker", "import")
		for _, change := range changes {
			cmd.Args = append(cmd.Args, "--change", change)
		}
		cmd.Args, cmd.Stdin = append(cmd.Args, "-", ref), &layer
		_, err := output(cmd)
		return ref, err
	})
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

func (f Foreign) archive(w io.Writer) error {
	files := fstest.MapFS{
		"tmp":              {Mode: fs.ModeDir | fs.ModeSticky | 0o777},
		ForeignWorkDir[1:]: {Mode: fs.ModeDir | 0o777},
	}
	var add func(target, source string) error
	add = func(target, source string) error {
		entries, err := os.ReadDir(source)
		if err != nil {
			data, err := os.ReadFile(source)
			file := &fstest.MapFile{Mode: 0o755, Data: data}
			if f.Private && strings.HasPrefix(target, ForeignWorkDir) {
				file.Mode, file.Sys = 0o751, &tar.Header{Uid: 1000, Gid: 1000}
			}
			files[strings.TrimPrefix(target, "/")] = file
			return err
		}
		for _, e := range entries {
			if err := add(filepath.Join(target, e.Name()), filepath.Join(source, e.Name())); err != nil {
				return err
			}
		}
		return nil
	}
	var paths [][2]string
	for target, source := range f.Files {
		paths = append(paths, [2]string{target, source})
	}
	for target, source := range f.Programs {
		paths = append(paths, [2]string{target, source})
		libraries, _ := exec.Command("ldd", source).Output() // fails for a static program
		for _, match := range libraryPath.FindAllStringSubmatch(string(libraries), -1) {
			paths = append(paths, [2]string{filepath.Clean(match[1]), match[1]})
		}
	}
	for _, p := range paths {
		if err := add(p[0], p[1]); err != nil {
			return err
		}
	}
	archive := tar.NewWriter(w)
	if err := archive.AddFS(files); err != nil {
		return err
	}
	return archive.Close()
}
