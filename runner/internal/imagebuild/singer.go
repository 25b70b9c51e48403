package imagebuild

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/distribution/reference"
	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/singer"
	"github.com/lighterdata/lighter/runner/internal/hub"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// Singer says how to make an image from an entry of Meltano Hub.
type Singer struct {
	Plugin *hub.Plugin
	// PythonImage is the base image; by default, the official one of a version that the entry lists.
	PythonImage string
	// Packages are installed in place of the entry's. Each is a requirement, or a local file or folder.
	Packages []string
	// PackageIndex takes the place of PyPI. It is a mirror's address, or a folder of packages.
	PackageIndex string
}

// A Package is what pip installed.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Commit is set for a package from Git, whose version may not change with its code.
	Commit string `json:"commit,omitempty"`
}

func (p Package) String() string {
	if p.Commit == "" {
		return p.Name + " " + p.Version
	}
	return fmt.Sprintf("%s %s at commit %s", p.Name, p.Version, p.Commit)
}

const (
	// labelPackage holds the [Package], as it is printed.
	labelPackage = "io.lighter.package"
	// installedFile is where install.py leaves the [Package].
	installedFile = "/opt/singer/installed.json"
	// readOnlyDir is made by install.py. In a container with no capabilities, not even root can write there.
	readOnlyDir = "/opt/singer/read-only"
	// maxDescriptor keeps the label within what Linux allows for one argument of a command.
	maxDescriptor = 120 << 10
)

// fromHub builds once to install the package and to ask the program about
// itself, then again, from Docker's cache, to add its descriptor.
func (b *build) fromHub(ctx context.Context) (string, error) {
	plugin := b.Singer.Plugin
	if plugin.WrapsAirbyte() {
		return "", protocol.Configf("%s--%s only starts Airbyte's image, for which it would need Docker inside its container", plugin.Name, plugin.Variant).
			WithHint("use that image itself; `runner connector search %s` finds it", strings.TrimPrefix(plugin.Name, "tap-"))
	}
	// The slim images have neither git nor a compiler, which most entries need.
	base := cmp.Or(b.Singer.PythonImage, "python:"+plugin.Python())
	if _, err := reference.ParseAnyReference(base); err != nil {
		return "", protocol.Configf("--python-image: %q is not an image name", base).WithHint("write one such as python:3.12-slim")
	}
	// What a target writes to a relative path would be lost with its container, so it may not write there.
	workDir := "/tmp"
	if plugin.Role == protocol.RoleDestination {
		workDir = readOnlyDir
	}
	b.Path = filepath.Join(b.temp, "context")
	b.BuildArgs = append(b.BuildArgs, "PYTHON_IMAGE="+base, "WORK_DIR="+workDir)
	if err := b.writeContext(); err != nil {
		return "", err
	}

	zerolog.Ctx(ctx).Info().Msgf("installing %s--%s on %s", plugin.Name, plugin.Variant, base)
	id, err := b.dockerBuild(ctx, runtime.GOARCH)
	if _, failed := errors.AsType[*exec.ExitError](err); failed && ctx.Err() == nil {
		return "", protocol.Configf("cannot install %s on %s", plugin.Name, base).
			WithHint("the output above says why; --python-image chooses another Python, --package another version, and --package-index a mirror")
	} else if err != nil {
		return "", err
	}
	about, err := b.askAbout(ctx, id, base)
	if err != nil {
		return "", err
	}
	descriptor := singer.DescribeImage(plugin.Role, plugin.Capabilities, plugin.ConfigSchema(), about)
	if len(descriptor) > maxDescriptor {
		return "", protocol.Configf("the settings of %s take more than the limit of %d KiB", plugin.Name, maxDescriptor>>10).
			WithHint("build it from a Dockerfile of your own, and name it as singer:IMAGE")
	}
	if err := b.writeDescriptor(descriptor); err != nil {
		return "", err
	}
	return b.labelAndDeliver(ctx, map[string]string{protocol.LabelSinger: string(descriptor), labelPackage: b.installed.String()})
}

// writeDescriptor makes the file readable by the image's user, whatever the umask.
func (b *build) writeDescriptor(descriptor []byte) error {
	file := filepath.Join(b.Path, "descriptor.json")
	return errors.Join(os.WriteFile(file, descriptor, 0o644), os.Chmod(file, 0o644))
}

// cannotStart matches the last line of a program that does not fit its Python or its libraries.
var cannotStart = regexp.MustCompile(`(?m)^(ModuleNotFoundError: |ImportError: |SyntaxError: |AttributeError: module ).*`)

// askAbout returns what the program prints for --about, which only those on Meltano's SDK know. It also sets b.installed.
func (b *build) askAbout(ctx context.Context, id, base string) ([]byte, error) {
	readInstalled := func(p launch.Process) error {
		f, err := p.(launch.PathReader).OpenPath(installedFile)
		if err != nil {
			return err
		}
		defer f.Close()
		b.installed = &Package{}
		return json.NewDecoder(io.LimitReader(f, maxDescriptor)).Decode(b.installed)
	}
	answer, err := ask(ctx, id, launch.Command{Args: []string{"--about", "--format=json"}}, readInstalled)
	if err != nil {
		return nil, fmt.Errorf("ask %s about itself: %w", b.Singer.Plugin.Name, err)
	}
	if reason := cannotStart.Find(answer.stderr); answer.exit.Code != 0 && reason != nil {
		return nil, protocol.Configf("%s was installed, but does not start on %s: %.300s", b.installed, base, reason).
			WithHint("--python-image chooses another Python; or name the package and what it lacks, each with --package")
	}
	return answer.stdout, nil
}
