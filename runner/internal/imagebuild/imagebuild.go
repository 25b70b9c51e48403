// Package imagebuild turns a connector's folder, or an entry of Meltano Hub, into an image, in Docker or in a registry.
//
// The connector is run once, to put its spec into the image's labels. Start at [Run].
package imagebuild

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter"
	"github.com/lighterdata/lighter/internal/dockerclient"
	"github.com/lighterdata/lighter/internal/image"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// Options say what to build.
type Options struct {
	// Path is a folder, or the description of a REST API.
	Path string
	// Builtin names one of the runner's own connectors, in place of a Path.
	Builtin string
	// Singer names a tap or target, in place of a Path, if its Plugin is set.
	Singer Singer
	Tag    string
	// Arch holds amd64 and arm64; by default, this machine's. Both need Push.
	Arch []string
	// Push sends the image to the tag's registry, and not to Docker.
	Push bool
	// Dockerfile chooses the folder's Dockerfile over its Go code or description.
	Dockerfile bool
	BuildArgs  []string
	// Runners are Linux runner programs that can serve a builtin or a description, besides this one.
	Runners []string
	// Log takes the output of `docker build`.
	Log io.Writer
}

// A Result names what was built.
type Result struct {
	Tag string `json:"tag"`
	// Digest is the image's id in Docker, or the digest of what was pushed.
	Digest string   `json:"digest"`
	Arch   []string `json:"arch"`
	// Package is what was installed for a tap or target.
	Package *Package `json:"package,omitempty"`
}

// A build is one call of [Run].
type build struct {
	Options
	ref name.Tag
	// temp is a folder that lasts as long as the build.
	temp string
	// network is that of the steps of `docker build`, or empty for the default.
	network   string
	installed *Package
}

// Run builds the image.
func Run(ctx context.Context, options Options) (_ *Result, err error) {
	b := &build{Options: options}
	if err := b.validate(); err != nil {
		return nil, err
	}
	if b.temp, err = os.MkdirTemp("", "lighter-build-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(b.temp)
	digest, err := b.run(ctx)
	if err != nil {
		return nil, err
	}
	return &Result{Tag: b.Tag, Digest: digest, Arch: b.Arch, Package: b.installed}, nil
}

func (b *build) validate() (err error) {
	if b.ref, err = name.NewTag(b.Tag); err != nil {
		return protocol.Configf("%q is not an image tag", b.Tag).WithHint("write NAME:TAG or REGISTRY/NAME:TAG, in lower case")
	}
	if b.Arch = slices.Compact(slices.Sorted(slices.Values(b.Arch))); len(b.Arch) == 0 {
		b.Arch = []string{runtime.GOARCH}
	}
	for _, arch := range b.Arch {
		if arch != "amd64" && arch != "arm64" {
			return protocol.Configf("cannot build for the architecture %q", arch).WithHint("use amd64 or arm64")
		}
	}
	if b.Builtin != "" && (b.Dockerfile || len(b.BuildArgs) > 0) {
		return protocol.Configf("a builtin has no Dockerfile").WithHint("leave out --dockerfile and --build-arg")
	}
	if b.Singer.Plugin != nil && b.Dockerfile {
		return protocol.Configf("an entry of the Hub has no Dockerfile").WithHint("leave out --dockerfile")
	}
	if b.Singer.Plugin == nil && (b.Singer.PythonImage != "" || b.Singer.PackageIndex != "" || len(b.Singer.Packages) > 0) {
		return protocol.Configf("--python-image, --package and --package-index are for hub:NAME").WithHint("leave them out")
	}
	if len(b.Arch) > 1 && !b.Push {
		return protocol.Configf("Docker keeps one architecture under a tag").WithHint("add --push, or name one architecture")
	}
	if b.Push && strings.HasPrefix(b.Tag, launch.LocalRegistry) {
		return protocol.Configf("%s is no registry, only a name for local images", launch.LocalRegistry).WithHint("put your registry into the tag, or leave out --push")
	}
	return nil
}

// run chooses how to build, and returns the digest.
func (b *build) run(ctx context.Context) (string, error) {
	if b.Singer.Plugin != nil {
		return b.fromHub(ctx)
	}
	if b.Builtin != "" {
		programs, err := b.fromBuiltin(ctx, b.Builtin, "")
		if err != nil {
			return "", err
		}
		return b.deliver(ctx, programs)
	}
	info, err := os.Stat(b.Path)
	if err != nil {
		return "", protocol.Configf("%v", err).WithHint("name a connector's folder; `runner connector new` makes one")
	}
	holds := func(pattern string) bool {
		matches, _ := fs.Glob(os.DirFS(b.Path), pattern)
		return len(matches) > 0
	}
	isDescription := !info.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(b.Path))
	isGo := holds("*.go")
	var programs []image.Program
	switch {
	case holds("Dockerfile") && (b.Dockerfile || !isGo && !holds(lighter.DescriptionFile)):
		return b.fromDockerfile(ctx)
	case b.Dockerfile:
		return "", protocol.Configf("%s holds no Dockerfile", b.Path).WithHint("write one, or leave out --dockerfile")
	case len(b.BuildArgs) > 0:
		return "", protocol.Configf("--build-arg is for a Dockerfile, and none is being used").WithHint("add --dockerfile, or leave it out")
	case isGo:
		programs, err = b.fromGo(ctx)
	case isDescription:
		programs, err = b.fromDescription(ctx, b.Path)
	case holds(lighter.DescriptionFile):
		programs, err = b.fromDescription(ctx, filepath.Join(b.Path, lighter.DescriptionFile))
	default:
		return "", protocol.Configf("%s is no folder with Go code, a %s or a Dockerfile", b.Path, lighter.DescriptionFile).
			WithHint("name a connector's folder; `runner connector new` makes one")
	}
	if err != nil {
		return "", err
	}
	return b.deliver(ctx, programs)
}

func (b *build) fromGo(ctx context.Context) (programs []image.Program, err error) {
	for _, arch := range b.Arch {
		zerolog.Ctx(ctx).Info().Msgf("compiling for %s; no Dockerfile is used", arch)
		p, err := image.Compile(ctx, image.Source{Dir: b.Path, Arch: arch, Connector: true, Cache: b.temp})
		if errors.Is(err, exec.ErrNotFound) {
			return nil, protocol.Configf("a Go connector needs the go command, which is not on PATH").WithHint("install Go, or build inside Docker with --dockerfile")
		} else if err != nil {
			return nil, err
		}
		p.Name = "connector" // the folder's name is no part of the image
		programs = append(programs, p)
	}
	return programs, nil
}

func (b *build) deliver(ctx context.Context, programs []image.Program) (string, error) {
	var images []v1.Image
	for _, p := range programs {
		img, err := image.Build(ctx, p, b.Push)
		if err != nil {
			return "", err
		}
		images = append(images, img)
	}
	if b.Push {
		return b.push(ctx, images)
	}
	docker, err := dockerclient.Connect(ctx, "")
	if err != nil {
		failure := protocol.AsFailure(err)
		return "", failure.WithHint("%s; --push needs no Docker", failure.Hint)
	}
	defer docker.Close()
	if err := image.Load(ctx, docker, images[0], b.Tag); err != nil {
		return "", err
	}
	id, err := images[0].ConfigName()
	return fmt.Sprint(id), err
}
