package imagebuild

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/lighterdata/lighter/internal/image"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/docker"
)

// maxProbeOutput bounds what is read of each of a connector's output streams.
const maxProbeOutput = 16 << 20

// fromDockerfile builds once to ask the connector for its traits, then again,
// from Docker's cache, to add them. It uses the docker command, which knows
// .dockerignore, builders and credentials.
func (b *build) fromDockerfile(ctx context.Context) (string, error) {
	probed, err := b.dockerBuild(ctx, runtime.GOARCH)
	if err != nil {
		return "", err
	}
	traits, err := probe(ctx, probed)
	if err != nil {
		return "", fmt.Errorf("ask the image for its spec: %w", err)
	}
	return b.labelAndDeliver(ctx, traits.Labels())
}

// labelAndDeliver builds again, with labels. It tags or pushes the image, and returns its digest.
func (b *build) labelAndDeliver(ctx context.Context, labels map[string]string) (string, error) {
	// The labels that the runner acts on are always set, since a base image may have its own.
	all := map[string]string{protocol.LabelFIFO: "", protocol.LabelSpec: "", protocol.LabelSinger: ""}
	maps.Copy(all, labels)
	flags := []string{"--quiet"}
	for _, label := range slices.Sorted(maps.Keys(all)) {
		flags = append(flags, "--label", label+"="+all[label])
	}
	if !b.Push {
		id, err := b.dockerBuild(ctx, b.Arch[0], flags...)
		if err != nil {
			return "", err
		}
		return id, b.docker(ctx, io.Discard, "tag", id, b.Tag)
	}
	var images []v1.Image
	for _, arch := range b.Arch {
		id, err := b.dockerBuild(ctx, arch, flags...)
		if err != nil {
			return "", err
		}
		file := filepath.Join(b.temp, arch+".tar")
		if err := b.docker(ctx, io.Discard, "save", "--output", file, id); err != nil {
			return "", err
		}
		img, err := tarball.ImageFromPath(file, nil)
		if err != nil {
			return "", err
		}
		images = append(images, img)
	}
	return b.push(ctx, images)
}

// dockerBuild returns the image's id.
func (b *build) dockerBuild(ctx context.Context, arch string, flags ...string) (string, error) {
	idFile := filepath.Join(b.temp, "id")
	args := append([]string{"build", "--force-rm", "--iidfile", idFile}, flags...)
	if arch != runtime.GOARCH {
		args = append(args, "--platform", "linux/"+arch)
	}
	if b.network != "" {
		args = append(args, "--network", b.network)
	}
	for _, arg := range b.BuildArgs {
		args = append(args, "--build-arg", arg)
	}
	progress := b.Log
	if slices.Contains(flags, "--quiet") {
		progress = io.Discard
	}
	if err := b.docker(ctx, progress, append(args, "--", b.Path)...); err != nil {
		return "", err
	}
	text, err := os.ReadFile(idFile)
	if err != nil {
		return "", err
	}
	id := string(bytes.TrimSpace(text))
	if arch == runtime.GOARCH {
		return id, nil
	}
	var made bytes.Buffer
	if err = b.docker(ctx, &made, "image", "inspect", "--format", "{{.Architecture}}", id); err == nil && made.String() != arch+"\n" {
		err = protocol.Configf("Docker was asked for %s, but built for %s", arch, bytes.TrimSpace(made.Bytes())).
			WithHint("use a base image that exists for %s, and a Docker with buildx", arch)
	}
	return id, err
}

func (b *build) docker(ctx context.Context, stdout io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stdout, cmd.Stderr = stdout, b.Log
	if err := cmd.Run(); errors.Is(err, exec.ErrNotFound) {
		return protocol.Configf("this build needs the docker command, which is not on PATH").WithHint("install Docker")
	} else if err != nil {
		return &protocol.Failure{Kind: protocol.SystemError, Message: "docker " + args[0] + " failed", Hint: "its output above says why", Err: err}
	}
	return nil
}

// probe runs an image's spec command.
func probe(ctx context.Context, id string) (image.Traits, error) {
	a, err := ask(ctx, id, launch.Command{Args: []string{string(protocol.CommandSpec)}, Env: image.ProbeEnv}, nil)
	if a == nil {
		return image.Traits{}, err
	}
	if err == nil && a.exit.Code != 0 {
		err = fmt.Errorf("exit code %d", a.exit.Code)
	}
	return image.ReadTraits(a.stdout, string(a.stderr), err)
}

// An answer is how a command in an image went.
type answer struct {
	stdout, stderr []byte
	exit           launch.Exit
}

// ask runs a command in a container as closed as a sync's, and with no network. after, if
// set, is called before the container is removed. The answer is nil if it did not start.
func ask(ctx context.Context, id string, cmd launch.Command, after func(launch.Process) error) (*answer, error) {
	ctx, cancel := context.WithTimeout(ctx, image.ProbeTimeout)
	defer cancel()
	cmd.Ref, cmd.Network = launch.Ref{Kind: launch.Image, Target: id}, "none"
	p, err := docker.New(docker.Options{ForceAttach: true}).Start(ctx, cmd)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	defer context.AfterFunc(ctx, func() { p.Stop(0) })()
	read := func(r io.Reader) []byte {
		text, _ := io.ReadAll(io.LimitReader(r, maxProbeOutput)) // what is missing shows as no answer
		_, _ = io.Copy(io.Discard, r)
		return text
	}
	stderr := make(chan []byte, 1)
	go func() { stderr <- read(p.Stderr()) }()
	a := &answer{stdout: read(p.Stdout())}
	a.exit, err = p.Wait()
	a.stderr = <-stderr
	err = errors.Join(err, ctx.Err())
	if err == nil && after != nil {
		err = after(p)
	}
	return a, err
}
