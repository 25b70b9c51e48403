package sshconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/lighterdata/lighter/protocol"
)

const (
	tunnelBuffer = 256 << 10
	// closeTimeout is how long the last bytes that were written are given to arrive.
	closeTimeout = time.Second
)

// A Tunnel opens connections from an SSH server. Each has an SSH connection of its own, which ends with it.
type Tunnel struct {
	Config Config
	// refusal is kept because drivers dial again in other ways, and servers lock out those who keep failing to log in.
	refusal atomic.Pointer[protocol.Failure]
}

// DialContext connects to an address, whose name the SSH server resolves.
func (t *Tunnel) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if refusal := t.refusal.Load(); refusal != nil {
		return nil, refusal
	}
	client, err := t.Config.Connect(ctx)
	if err != nil {
		if f := protocol.AsFailure(err); f.Kind == protocol.ConfigError {
			t.refusal.Store(f)
		}
		return nil, err
	}
	channel, err := client.DialContext(ctx, network, address)
	if err != nil {
		_ = client.Close()
		return nil, t.explain(address, err)
	}
	return newTunnelConn(client, channel, farAddr{network, address}, t.Config.Address()), nil
}

func (t *Tunnel) explain(address string, err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	refusal, _ := errors.AsType[*ssh.OpenChannelError](err)
	if refusal != nil && refusal.Reason == ssh.Prohibited {
		return protocol.Configf("the SSH server %s does not let user %q open a tunnel to %s", t.Config.Address(), t.Config.User, address).
			WithHint("allow it with AllowTcpForwarding and PermitOpen in sshd_config, and in the key's options in authorized_keys")
	}
	return &protocol.Failure{
		Kind: protocol.TransientError, Message: fmt.Sprintf("the SSH server %s cannot reach %s", t.Config.Address(), address), Err: err,
		Hint: "give the database's host and port as they are seen from the SSH server, and check that it is running",
	}
}

// A farAddr is an address as it was given to the SSH server. Postgres's driver dials it again to cancel a query.
type farAddr struct{ network, address string }

func (a farAddr) Network() string { return a.network }
func (a farAddr) String() string  { return a.address }

// A tunnelConn reaches its channel through a pipe, since drivers need deadlines and a channel has none.
type tunnelConn struct {
	net.Conn
	client *Client
	far    farAddr
	server string
	// sent is closed once the SSH server has all that was written, or never will.
	sent chan struct{}
}

func newTunnelConn(client *Client, channel net.Conn, far farAddr, server string) *tunnelConn {
	near, inner := net.Pipe()
	c := &tunnelConn{Conn: near, client: client, far: far, server: server, sent: make(chan struct{})}
	go func() {
		_, _ = io.CopyBuffer(inner, channel, make([]byte, tunnelBuffer)) // the reader sees the end
		_ = inner.Close()
	}()
	go func() {
		defer close(c.sent)
		_, err := io.CopyBuffer(channel, inner, make([]byte, tunnelBuffer))
		if err != nil {
			_, _ = io.Copy(io.Discard, inner) // a writer must get on to reading the server's last words
		}
		client.Answers()
	}()
	return c
}

func (c *tunnelConn) RemoteAddr() net.Addr { return c.far }

func (c *tunnelConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, c.broken("read", err)
}

func (c *tunnelConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, c.broken("write", err)
}

// broken turns the pipe's end into an error of the network. A cut tunnel must never pass for the end of the data.
func (c *tunnelConn) broken(op string, err error) error {
	if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrClosedPipe) {
		return err
	}
	return &net.OpError{Op: op, Net: c.far.network, Addr: c.far, Err: fmt.Errorf("the tunnel through %s has ended", c.server)}
}

func (c *tunnelConn) SetDeadline(t time.Time) error { return c.broken("set", c.Conn.SetDeadline(t)) }

func (c *tunnelConn) SetReadDeadline(t time.Time) error {
	return c.broken("set", c.Conn.SetReadDeadline(t))
}

func (c *tunnelConn) SetWriteDeadline(t time.Time) error {
	return c.broken("set", c.Conn.SetWriteDeadline(t))
}

func (c *tunnelConn) Close() error {
	err := c.Conn.Close()
	select {
	case <-c.sent:
	case <-time.After(closeTimeout):
	}
	_ = c.client.Close() // it may have been lost
	return err
}
