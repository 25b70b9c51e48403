package testenv

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func goOutput(t testing.TB, args ...string) []byte {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
	out, err := output(cmd)
	require.NoError(t, err)
	return []byte(out)
}

// GoImage returns a stand-in for the official Go image, in which the Dockerfile
// can build the main package pkg. It holds this machine's toolchain, just the
// sources that the build needs, and their entries in the build cache, so that it
// has little to compile. It is removed when the test ends, with the build's first stage.
func GoImage(t testing.TB, pkg string) string {
	t.Helper()
	NeedDocker(t)
	image := imagePrefix + "golang:" + rand.Text()
	t.Cleanup(func() {
		// That stage has no name. The label that its base passes on finds it.
		stages := strings.Fields(Docker(t, "images", "-q", "--filter", "dangling=true", "--filter", "label=test="+image))
		_ = exec.Command("docker", slices.Concat([]string{"rmi"}, stages, []string{image})...).Run() // a failure may have left it unmade
	})
	var env struct{ GOROOT, GOMODCACHE, GOCACHE, GOTOOLDIR string }
	require.NoError(t, json.Unmarshal(goOutput(t, "env", "-json"), &env))
	var files []string
	add := func(dir string, keep func(path string) bool) {
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && keep(path) {
				files = append(files, path)
			}
			return err
		}))
	}
	for _, name := range []string{"bin/go", "go.env", "VERSION", "lib/time", "pkg/include"} {
		add(filepath.Join(env.GOROOT, name), func(string) bool { return true })
	}
	add(env.GOTOOLDIR, regexp.MustCompile(`/(asm|compile|link)$`).MatchString)
	add(filepath.Join(env.GOMODCACHE, "cache/download"), regexp.MustCompile(`\.(mod|ziphash)$`).MatchString)

	// Go looks into each module whose path could hold an import, even if none of its packages is built.
	for dir := range strings.FieldsSeq(string(goOutput(t, "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Dir}}{{end}}{{end}}", "./runner"))) {
		mod, _ := filepath.Glob(filepath.Join(dir, "go.mod"))
		files = append(files, mod...)
	}

	compiled := map[string]bool{}
	listed := goOutput(t, "list", "-trimpath", "-deps", "-export", "-json=Dir,Export,Module,GoFiles,SFiles,HFiles,SysoFiles,EmbedFiles", pkg, "./tools/rootfs")
	for packages := json.NewDecoder(bytes.NewReader(listed)); packages.More(); {
		var p struct {
			Dir, Export                                    string
			Module                                         struct{ Main bool }
			GoFiles, SFiles, HFiles, SysoFiles, EmbedFiles []string
		}
		require.NoError(t, packages.Decode(&p))
		if p.Export != "" {
			files, compiled[strings.TrimSuffix(filepath.Base(p.Export), "-d")] = append(files, p.Export), true
		}
		for _, name := range slices.Concat(p.GoFiles, p.SFiles, p.HFiles, p.SysoFiles, p.EmbedFiles) {
			if !p.Module.Main {
				files = append(files, filepath.Join(p.Dir, name))
			}
		}
	}
	actions, _ := filepath.Glob(filepath.Join(env.GOCACHE, "*", "*-a"))
	for _, path := range actions { // each reads "v1 ACTION OUTPUT SIZE TIME"
		entry, _ := os.ReadFile(path)
		if fields := strings.Fields(string(entry)); len(fields) > 2 && compiled[fields[2]] {
			files = append(files, path)
		}
	}
	for _, program := range []string{"/bin/sh", "/bin/tar", "/bin/mkdir", "/bin/ln"} {
		libraries, _ := exec.Command("ldd", program).Output()
		files = append(append(files, program), regexp.MustCompile(`/\S+\.so\S*`).FindAllString(string(libraries), -1)...)
	}

	slices.Sort(files)
	settings := "ENV PATH=/bin:" + env.GOROOT + "/bin GOROOT=" + env.GOROOT + " GOMODCACHE=" + env.GOMODCACHE + " GOCACHE=" + env.GOCACHE + " GOPROXY=off"
	// The image's /tmp comes from an empty folder, since tar fails if the real one changes while it is read.
	root := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(root, "tmp"), 0o700))
	require.NoError(t, os.Chmod(filepath.Join(root, "tmp"), 0o777|os.ModeSticky))
	const script = `tar -cPh --no-recursion --hard-dereference -T - -C "$3" tmp | docker import --change "$1" --change "LABEL test=$2" - "$2"`
	load := exec.Command("bash", "-o", "pipefail", "-c", script, "-", settings, image, root)
	load.Stdin = strings.NewReader(strings.Join(slices.Compact(files), "\n"))
	out, err := load.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return image
}
