package cluster

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/singer"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/agent"
	"github.com/lighterdata/lighter/runner/internal/launch/kube"
	"github.com/lighterdata/lighter/runner/internal/launch/process"
)

// containers is the [launch.Launcher] of a pod's engine: it starts each connector
// in the container of its role.
type containers struct {
	builtins  launch.Launcher
	listeners map[protocol.Role]*agent.Listener
	displace  func(error)
	spec      *jobSpec
	clients   sync.Map // of func() *agent.Client, by role
}

func listen(builtins map[string]func() *protocol.Spec, displace func(error)) (*containers, error) {
	c := &containers{builtins: process.New(process.Options{Builtins: builtins}), listeners: map[protocol.Role]*agent.Listener{}, displace: displace}
	for _, role := range []protocol.Role{protocol.RoleSource, protocol.RoleDestination} {
		listener, err := agent.Listen(linkDir(role))
		if err != nil {
			return c, err
		}
		c.listeners[role] = listener
	}
	return c, nil
}

func linkDir(role protocol.Role) string { return filepath.Join(kube.LinkDir, string(role)) }

func (c *containers) close() {
	for _, listener := range c.listeners {
		listener.Close()
	}
}

func (c *containers) launcher(spec *jobSpec, st singer.Store) launch.Launcher {
	c.spec = spec
	adapter := singer.New(c, st)
	adapter.Relocate = func(path string) string {
		role := protocol.RoleSource
		if path != spec.Connection.Source.Ref.Target {
			role = protocol.RoleDestination
		}
		return filepath.Join(kube.SpecDir, spec.Endpoints[role].Descriptor)
	}
	return adapter
}

func (c *containers) Inspect(ctx context.Context, ref launch.Ref) (info launch.Info, err error) {
	if ref.Kind == launch.Builtin {
		info, err = c.builtins.Inspect(ctx, ref)
	} else {
		info.Singer, err = c.singerDescriptor(ctx, ref)
	}
	info.Isolated, info.Remote = true, true
	return info, err
}

// singerDescriptor asks the container that holds the image.
func (c *containers) singerDescriptor(ctx context.Context, image launch.Ref) (string, error) {
	for role, endpoint := range c.spec.Endpoints {
		if endpoint.Program != image {
			continue
		}
		client, err := c.client(ctx, role)
		if err != nil {
			return "", err
		}
		return client.SingerDescriptor()
	}
	return "", nil
}

func (c *containers) Start(ctx context.Context, cmd launch.Command) (launch.Process, error) {
	if err := kube.CheckCommand(cmd); err != nil {
		return nil, err
	}
	client, err := c.client(ctx, cmd.Role)
	if err != nil {
		return nil, err
	}
	return client.Start(ctx, cmd)
}

// client waits for the agent in the container of that role.
func (c *containers) client(ctx context.Context, role protocol.Role) (*agent.Client, error) {
	endpoint := c.spec.Endpoints[role]
	// A dispatcher gives up sooner, and can say why.
	patience := c.spec.StartTimeout + time.Minute
	waiting, cancel := context.WithTimeoutCause(ctx, patience, protocol.Configf("the %s's container has not started in %s", role, patience).
		WithHint("see that the image %s can be pulled", endpoint.Image))
	defer cancel()
	link, err := c.listeners[role].Conn(waiting)
	if err != nil {
		return nil, err
	}
	client, _ := c.clients.LoadOrStore(role, sync.OnceValue(func() *agent.Client {
		return agent.NewClient(link, agent.Options{
			Dir: linkDir(role),
			FindEntrypoint: func(ctx context.Context, arch string) ([]string, error) {
				return kube.FindEntrypoint(ctx, endpoint.Image, arch, endpoint.Entrypoint)
			},
			Lost: func() {
				c.displace(engine.Displaced(fmt.Sprintf("the %s's container was killed, as happens at its memory limit", role)))
			},
		})
	}))
	return client.(func() *agent.Client)(), nil
}
