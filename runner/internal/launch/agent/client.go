package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// A Listener waits for the agent with which it shares a folder. The agent needs
// only to read that folder.
type Listener struct {
	socket *net.UnixListener
	conn   net.Conn
	err    error
	done   chan struct{}
}

// Listen takes the first agent that calls, and no other.
func Listen(dir string) (*Listener, error) {
	path := filepath.Join(dir, socketName)
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: path + ".new"})
	if err != nil {
		return nil, err
	}
	socket.SetUnlinkOnClose(false) // a socket that refuses tells a late agent to go
	if err := errors.Join(os.Chmod(path+".new", 0o666), os.Rename(path+".new", path)); err != nil {
		socket.Close()
		return nil, err
	}
	l := &Listener{socket: socket, done: make(chan struct{})}
	go func() {
		defer close(l.done)
		defer socket.Close()
		l.conn, l.err = socket.Accept()
	}()
	return l, nil
}

// Conn returns the link to the agent, once that has called.
func (l *Listener) Conn(ctx context.Context) (net.Conn, error) {
	select {
	case <-l.done:
		return l.conn, l.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Close sends the agent away.
func (l *Listener) Close() {
	l.socket.Close()
	<-l.done
	if l.conn != nil {
		l.conn.Close()
	}
}

// Options configure a [Client].
type Options struct {
	// Dir, if set, is the folder shared with the agent. Records then pass through
	// FIFOs there, and otherwise over the link.
	Dir string
	// FindEntrypoint is asked for that of an image which declares none, on a machine of that architecture.
	FindEntrypoint func(ctx context.Context, arch string) ([]string, error)
	// Lost, if set, is called when the link ends, before any call fails for that.
	Lost func()
}

// A Client starts processes in one agent's container. It is safe for concurrent use.
type Client struct {
	opts  Options
	rpc   *rpc.Client
	fifos atomic.Int64

	mu         sync.Mutex
	entrypoint []string
}

// NewClient takes over a link to an agent.
func NewClient(link io.ReadWriteCloser, opts Options) *Client {
	if opts.Lost != nil {
		link = &watched{link, sync.OnceFunc(opts.Lost)}
	}
	return &Client{opts: opts, rpc: rpc.NewClient(link)}
}

// Close sends the agent away, with all that it runs.
func (c *Client) Close() { _ = c.rpc.Close() }

func (c *Client) call(method string, req Request) (reply Reply, err error) {
	err = c.rpc.Call(service+"."+method, req, &reply)
	if _, answered := errors.AsType[rpc.ServerError](err); err != nil && !answered {
		err = &protocol.Failure{Kind: protocol.TransientError, Message: "its container has ended, or the link to it broke"}
	}
	return reply, err
}

// Start is [launch.Launcher.Start] for the container's own image, or for a builtin.
func (c *Client) Start(ctx context.Context, cmd launch.Command) (launch.Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	req := Request{Command: launch.Command{Ref: cmd.Ref, Args: cmd.Args, Files: cmd.Files, Env: cmd.Env, Stdin: cmd.Stdin}}
	if cmd.Ref.Kind != launch.Builtin {
		entrypoint, err := c.program(ctx, cmd)
		if err != nil {
			return nil, err
		}
		req.Command.Ref, req.Command.Args = launch.Ref{Kind: launch.Exec, Target: entrypoint[0]}, slices.Concat(entrypoint[1:], cmd.Args)
	}
	p := &remote{client: c, done: make(chan struct{})}
	if err := p.start(req); err != nil {
		return nil, err
	}
	return p, nil
}

// SingerDescriptor returns [launch.Info.Singer] for the container's own image.
func (c *Client) SingerDescriptor() (string, error) {
	reply, err := c.call("SingerDescriptor", Request{})
	return string(reply.Data), err
}

// EntrypointHint says what to do about an entry point that is unknown or wrong.
const EntrypointHint = "give the image's ENTRYPOINT as kubernetes.entrypoint of the endpoint, or as ENV " + protocol.EnvEntrypoint + " in the image"

func (c *Client) program(ctx context.Context, cmd launch.Command) ([]string, error) {
	if len(cmd.Placement.Entrypoint) > 0 {
		return cmd.Placement.Entrypoint, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.entrypoint) > 0 {
		return c.entrypoint, nil
	}
	reply, err := c.call("Describe", Request{})
	if err != nil {
		return nil, err
	}
	if c.entrypoint = reply.Entrypoint; len(c.entrypoint) == 0 {
		if c.entrypoint, err = c.opts.FindEntrypoint(ctx, reply.Arch); err == nil && len(c.entrypoint) == 0 {
			err = errors.New("it has no ENTRYPOINT")
		}
	}
	if err != nil {
		return nil, &protocol.Failure{Kind: protocol.ConfigError, Message: fmt.Sprintf("cannot tell what %s runs", cmd.Ref), Err: err, Hint: EntrypointHint}
	}
	return c.entrypoint, nil
}
