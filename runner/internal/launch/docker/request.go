package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// filesDir holds a command's files inside its container.
const filesDir = "/lighter-files"

// A request describes a container to create.
type request struct {
	name   string
	config container.Config
	host   container.HostConfig
}

var notInNames = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)

func newRequest(ctx context.Context, cmd launch.Command, img localImage, p *place, labels map[string]string) (request, error) {
	owner, err := json.Marshal(p.owner)
	if err != nil {
		return request{}, err
	}
	memory := cmp.Or(cmd.Memory, launch.DefaultMemory)
	r := request{
		name: "lighter-" + notInNames.ReplaceAllString(cmd.Ref.Name(), "-") + "-" + strings.ToLower(rand.Text()[:10]),
		config: container.Config{
			Image: cmd.Ref.Target,
			Cmd:   slices.Clone(cmd.Args),
			// The init passes signals on to a wrapper script's children too.
			Env:         append([]string{"TINI_KILL_PROCESS_GROUP=1"}, cmd.Env...),
			Labels:      map[string]string{LabelOwner: string(owner)},
			OpenStdin:   cmd.Stdin,
			StdinOnce:   cmd.Stdin,
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		},
		host: container.HostConfig{
			// As PID 1, a program with no handler for SIGTERM would never get it.
			Init:        new(true),
			LogConfig:   container.LogConfig{Type: "none"},
			CapDrop:     []string{"ALL"},
			SecurityOpt: []string{"no-new-privileges"},
			Resources:   container.Resources{Memory: memory, MemorySwap: memory},
		},
	}
	maps.Copy(r.config.Labels, labels)
	for _, f := range cmd.Files {
		r.config.Cmd = append(r.config.Cmd, f.Flag, path.Join(filesDir, f.Name))
	}
	if err := r.setNetwork(ctx, cmd, p); err != nil {
		return r, err
	}
	return r, r.setMounts(ctx, cmd, img, p)
}

func (r *request) setNetwork(ctx context.Context, cmd launch.Command, p *place) error {
	switch {
	case cmd.Network != "":
		r.host.NetworkMode = container.NetworkMode(cmd.Network)
	case p.network != "":
		r.host.NetworkMode = p.network
		if cmd.Loopback && !p.network.IsHost() {
			tell(ctx, cmd, zerolog.WarnLevel, "for %s, localhost is the runner's own container; the machine around it is host.docker.internal", cmd.Ref.Name())
		}
	case cmd.Loopback && p.local && !p.rootless:
		r.host.NetworkMode = network.NetworkHost
		tell(ctx, cmd, zerolog.InfoLevel, "%s uses this machine's network, since its config names localhost", cmd.Ref.Name())
	case cmd.Loopback:
		return protocol.Configf("the config of %s names localhost, which a container of this Docker engine cannot reach", cmd.Ref.Name()).
			WithHint("write host.docker.internal (Docker Desktop) or this machine's address instead, or choose a network with --network")
	case p.local:
		// A config written for Docker Desktop works here too.
		r.host.ExtraHosts = []string{"host.docker.internal:host-gateway"}
	}
	return nil
}

// archive packs files to be copied into a container's own layer, which reaches
// any engine, is closed to the host's other users, and goes with the container.
// They are open to any uid inside: some connectors rewrite their config.
func archive(files []launch.File) (io.Reader, error) {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	dir, now := filesDir[1:]+"/", time.Now()
	if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o777, ModTime: now}); err != nil {
		return nil, err
	}
	for _, f := range files {
		if err := w.WriteHeader(&tar.Header{Name: dir + f.Name, Mode: 0o666, Size: int64(len(f.Data)), ModTime: now}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.Data); err != nil {
			return nil, err
		}
	}
	return &buf, w.Close()
}

// tell logs a notice, unless an earlier start of the connector has given it.
func tell(ctx context.Context, cmd launch.Command, level zerolog.Level, format string, args ...any) {
	notice := fmt.Sprintf(format, args...)
	if cmd.IsNews == nil || cmd.IsNews(notice) {
		zerolog.Ctx(ctx).WithLevel(level).Msg(notice)
	}
}
