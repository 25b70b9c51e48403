package docker

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/internal/dockerclient"
)

// callTimeout bounds the calls that the user's cancelling must not cut short.
const callTimeout = time.Minute

// A daemon is a Docker engine that has answered.
type daemon struct {
	api      *client.Client
	builtins []string
	// place waits for the one look at where the engine is.
	place  func() (*place, error)
	failed atomic.Bool   // place did
	swept  chan struct{} // closed after the first sweep
}

// A place says how the runner and the engine lie to each other.
type place struct {
	// local says that they share a kernel, files and a loopback address.
	local bool
	// desktop says that the engine is in a VM that is shown the user's files.
	desktop  bool
	rootless bool
	// network is the mode that joins the network of the runner's container.
	network container.NetworkMode
	// self is the runner's container, if it is one of this engine's.
	self  *container.InspectResponse
	owner owner
}

// dial connects, and leaves in the background all that an Inspect does not need.
func dial(ctx context.Context, opts Options) (*daemon, error) {
	api, err := dockerclient.Connect(ctx, opts.Host)
	if err != nil {
		return nil, err
	}
	d := &daemon{api: api, builtins: opts.Builtins, swept: make(chan struct{})}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	d.place = sync.OnceValues(func() (*place, error) {
		p, err := locate(ctx, api)
		d.failed.Store(err != nil)
		return p, err
	})
	go func() {
		defer close(d.swept)
		defer cancel()
		if err := d.sweep(ctx, opts.TempDir); err != nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("could not remove the containers of interrupted runs")
		}
	}()
	return d, nil
}

func locate(ctx context.Context, api *client.Client) (*place, error) {
	info, err := api.Info(ctx)
	if err != nil {
		return nil, fmt.Errorf("ask Docker about itself: %w", err)
	}
	p := &place{rootless: slices.Contains(info.SecurityOptions, "name=rootless"), owner: thisProcess()}
	p.owner.Socket = strings.HasPrefix(api.DaemonHost(), "unix://")
	if err := p.findSelf(ctx, api); err != nil {
		return nil, fmt.Errorf("inspect the runner's own container: %w", err)
	}
	if p.network == "" && p.owner.Socket {
		p.local = runtime.GOOS == "linux" && info.Name == p.owner.Host
		p.desktop = runtime.GOOS != "linux" || info.OperatingSystem == "Docker Desktop"
	}
	return p, nil
}

// ownHostname matches, in a mount table, the file that Docker gives each container.
var ownHostname = regexp.MustCompile(`/([0-9a-f]{64})/hostname /etc/hostname `)

// findSelf looks for the runner among the engine's containers.
func (p *place) findSelf(ctx context.Context, api *client.Client) error {
	mounts, _ := os.ReadFile("/proc/self/mountinfo") // only Linux has it, and containers
	match := ownHostname.FindSubmatch(mounts)
	if match == nil {
		return nil
	}
	c, err := api.ContainerInspect(ctx, string(match[1]))
	if cerrdefs.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	p.network = container.NetworkMode("container:" + c.ID)
	if c.HostConfig.NetworkMode.IsHost() {
		p.network = c.HostConfig.NetworkMode
	}
	// A container that has joined another's network has that one's hostname file.
	if strings.Contains(string(mounts), c.GraphDriver.Data["UpperDir"]) {
		p.self = &c
		p.owner.Container, p.owner.ContainerStart = c.ID, c.State.StartedAt
	}
	return nil
}

// remove kills and deletes a container, with its anonymous volumes.
func (d *daemon) remove(ctx context.Context, id string) error {
	err := d.api.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if err == nil || cerrdefs.IsNotFound(err) || cerrdefs.IsConflict(err) && strings.Contains(err.Error(), "already in progress") {
		return nil
	}
	return fmt.Errorf("remove the container %s: %w", id, err)
}
