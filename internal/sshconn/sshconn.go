// Package sshconn connects to SSH servers, for tunnels and for SFTP.
//
// No credential is sent before the server's host key has been checked, and a
// connection that goes silent is closed, so that nothing waits on it for ever.
// Errors are a [protocol.Failure]. Start at [Config.Connect].
package sshconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/lighterdata/lighter/internal/dialer"
	"github.com/lighterdata/lighter/protocol"
)

// DefaultPort is where SSH servers usually listen.
const DefaultPort = 22

// loginTimeout bounds connecting and logging in.
const loginTimeout = 15 * time.Second

// silenceLimit is how long a server may send nothing, though it is asked for a sign of life four times as often.
var silenceLimit = time.Minute

// Config says where an SSH server is, and how to log in.
type Config struct {
	Host string `json:"host,omitempty" title:"SSH host" doc:"Name or address of the SSH server." example:"bastion.example.com"`
	Port int    `json:"port,omitempty" title:"SSH port" doc:"Its port, if not 22." min:"1" max:"65535"`
	Login
}

// Login is what each side proves itself with.
type Login struct {
	User       string `json:"user,omitempty" title:"SSH user" doc:"The user to log in as."`
	PrivateKey string `json:"private_key,omitempty" title:"SSH private key" secret:"true" multiline:"true" doc:"The text of that user's private key. With no key and no password, the SSH agent and the usual keys in ~/.ssh are tried."`
	Password   string `json:"password,omitempty" title:"SSH password" secret:"true" doc:"That user's password, or the passphrase of an encrypted private_key."`
	HostKey    string `json:"host_key,omitempty" secret:"false" title:"SSH host key" multiline:"true" doc:"The server's public key or its SHA256 fingerprint, or several, one a line. The default is what ~/.ssh/known_hosts has."`
}

// Hostname returns the host without the brackets of an IPv6 address.
func (c Config) Hostname() string { return strings.ToLower(strings.Trim(c.Host, "[]")) }

// Address returns the host and the port.
func (c Config) Address() string {
	return net.JoinHostPort(c.Hostname(), strconv.Itoa(cmp.Or(c.Port, DefaultPort)))
}

// A Client is a connection that has logged in.
type Client struct {
	*ssh.Client
	// Fingerprint is that of the key which the server proved itself with.
	Fingerprint string
}

// Connect logs in. ctx bounds only that, and not the life of the connection.
func (c Config) Connect(ctx context.Context) (*Client, error) {
	if c.Host == "" || c.User == "" {
		return nil, protocol.Configf(`"ssh" needs a host and a user`).WithHint(`set "ssh.host" and "ssh.user"`)
	}
	trusted, err := c.trustedKeys()
	if err != nil {
		return nil, err
	}
	methods, release, err := c.authMethods(ctx)
	if err != nil {
		return nil, err
	}
	defer release()

	algorithms := trusted.algorithms()
	client, err := c.handshake(ctx, trusted, algorithms, methods)
	first, isUntrusted := errors.AsType[*untrustedKey](err)
	if !isUntrusted {
		return client, c.explain(err)
	}
	// A fingerprint does not say which kind of key it is of, so the server is asked for each kind that it has.
	for refused := first; isUntrusted && trusted.fingerprints != nil; refused, isUntrusted = errors.AsType[*untrustedKey](err) {
		algorithms = withoutKind(algorithms, refused.key.Type())
		if len(algorithms) == 0 {
			break
		}
		client, err = c.handshake(ctx, trusted, algorithms, methods)
	}
	_, noKindIsLeft := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	if isUntrusted || noKindIsLeft {
		return nil, trusted.refuse(first)
	}
	return client, c.explain(err)
}

func (c Config) handshake(ctx context.Context, trusted *trustedKeys, algorithms []string, methods []ssh.AuthMethod) (*Client, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	tcp, err := dialer.Guarded.DialContext(ctx, "tcp", c.Address())
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = tcp.Close() })
	watched := watchedConn{tcp, silenceLimit}
	shown := make(chan string, 1) // the first key; it is shown again whenever the session's keys are renewed
	conn, channels, requests, err := ssh.NewClientConn(watched, c.Address(), &ssh.ClientConfig{
		User: c.User, Auth: methods, HostKeyAlgorithms: algorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			select {
			case shown <- ssh.FingerprintSHA256(plainKey(key)):
			default:
			}
			return trusted.check(key)
		},
	})
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	client := &Client{Client: ssh.NewClient(conn, channels, requests), Fingerprint: <-shown}
	go client.keepAlive(watched.limit / 4)
	return client, nil
}

// explain returns the failure for an error of connecting, which may be nil.
func (c Config) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	f := &protocol.Failure{Kind: protocol.ConfigError, Message: "cannot connect to the SSH server " + c.Address(), Err: err}
	dns, _ := errors.AsType[*net.DNSError](err)
	_, disagrees := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	switch {
	case dns != nil && dns.IsNotFound, errors.Is(err, dialer.ErrMetadata):
		f.Hint = "check the host's name"
	case disagrees:
		f.Hint = "have the server offer algorithms that are still thought safe"
	case isRefusedLogin(err):
		f.Message = fmt.Sprintf("the SSH server %s refused the login of user %q", c.Address(), c.User)
		f.Err = nil
		f.Hint = `check the user, and set "ssh.private_key" to a key in that user's authorized_keys, or "ssh.password"`
	default:
		f.Kind = protocol.TransientError
		f.Hint = "check the host and the port, and that the server is running"
	}
	return f
}

// isRefusedLogin goes by the text, since the library has no type for these errors.
func isRefusedLogin(err error) bool {
	text := strings.ToLower(err.Error())
	return errors.Is(err, errNeedsAnswers) || strings.Contains(text, "unable to authenticate") || strings.Contains(text, "too many authentication failures")
}

// Answers reports whether the server answers a request that means nothing, and so has all that was sent before it.
func (c *Client) Answers() bool {
	_, _, err := c.SendRequest("keepalive@openssh.com", true, nil)
	return err == nil
}

// keepAlive gives a sound connection something to read, and holds it open through NAT.
func (c *Client) keepAlive(every time.Duration) {
	for {
		time.Sleep(every)
		if !c.Answers() {
			return
		}
	}
}

// A watchedConn fails a read that gets nothing within the limit, which ends the SSH connection.
type watchedConn struct {
	net.Conn
	limit time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.limit)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
