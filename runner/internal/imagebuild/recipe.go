package imagebuild

import (
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// pythonFiles are the same for every tap and target.
//
//go:embed python/Dockerfile python/install.py python/start.py
var pythonFiles embed.FS

// installDir is the folder of the build's context that only the stage which runs pip has, at its root.
const installDir = "install"

// A recipe tells install.py what to do. Being JSON, no part of it is read by Docker or a shell.
type recipe struct {
	Requirements []string `json:"requirements"`
	Options      []string `json:"options"`
	Executable   string   `json:"executable"`
	// Time keeps Docker from reusing what an earlier build installed, which may be an older version.
	Time time.Time `json:"time"`
}

// writeContext fills b.Path with all that Docker needs to build a tap's or target's image.
func (b *build) writeContext() (err error) {
	r := recipe{Executable: b.Singer.Plugin.Executable, Time: time.Now()}
	if r.Requirements, err = b.requirements(); err != nil {
		return err
	}
	if r.Options, err = b.indexOptions(); err != nil {
		return err
	}
	files, _ := fs.Sub(pythonFiles, "python") // the name is valid
	dir := filepath.Join(b.Path, installDir)
	if err := os.CopyFS(dir, files); err != nil {
		return err
	}
	text, err := json.Marshal(r)
	return errors.Join(err,
		os.WriteFile(filepath.Join(dir, "recipe.json"), text, 0o600),
		os.Rename(filepath.Join(dir, "Dockerfile"), filepath.Join(b.Path, "Dockerfile")),
		b.writeDescriptor(nil))
}

// requirements returns the user's packages, or else the entry's. As for pip, a path has a slash or is a file.
func (b *build) requirements() (requirements []string, err error) {
	if len(b.Singer.Packages) == 0 {
		return b.Singer.Plugin.Requirements()
	}
	for i, given := range b.Singer.Packages {
		info, err := os.Stat(given)
		isFile := err == nil && !info.IsDir()
		isPath := strings.HasPrefix(given, ".") || strings.Contains(given, "/") && !strings.Contains(given, "://")
		if isFile || isPath {
			if given, err = b.addLocal("--package", given, "package-"+strconv.Itoa(i)); err != nil {
				return nil, err
			}
		}
		requirements = append(requirements, given)
	}
	return requirements, nil
}

// indexOptions returns pip's options for where packages come from.
func (b *build) indexOptions() ([]string, error) {
	index := b.Singer.PackageIndex
	if index == "" {
		return []string{}, nil
	}
	if !strings.Contains(index, "://") {
		folder, err := b.addLocal("--package-index", index, "index")
		return []string{"--no-index", "--find-links", folder}, err
	}
	u, err := url.Parse(index)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, protocol.Configf("--package-index is not an http or https address").WithHint("write a mirror's address, or a folder of wheels")
	}
	if u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback() {
		b.network = "host"
	}
	options := []string{"--index-url", index}
	if u.Scheme == "http" { // pip would pass over it
		options = append(options, "--trusted-host", u.Host)
	}
	return options, nil
}

// addLocal copies a file or folder of the user's into the context, under a
// folder of that name. It returns the path at which pip finds it.
func (b *build) addLocal(flag, source, name string) (string, error) {
	info, err := os.Stat(source)
	if err != nil {
		return "", protocol.Configf("%s: %v", flag, err).WithHint("check the path")
	}
	inside, target := path.Join("/", installDir, name), filepath.Join(b.Path, installDir, name)
	if info.IsDir() {
		if _, holdsCopy := launch.Within(absolute(source), absolute(b.temp)); holdsCopy {
			return "", protocol.Configf("%s: %s holds the folder for temporary files", flag, source).WithHint("name a folder that has only the packages")
		}
		return inside, os.CopyFS(target, os.DirFS(source))
	}
	data, err := os.ReadFile(source)
	if err != nil {
		return "", err
	}
	// pip reads a wheel's name.
	return path.Join(inside, info.Name()), errors.Join(os.MkdirAll(target, 0o755), os.WriteFile(filepath.Join(target, info.Name()), data, 0o644))
}

func absolute(name string) string {
	abs, _ := filepath.Abs(name) // the working folder exists, since name was found in it
	return abs
}
