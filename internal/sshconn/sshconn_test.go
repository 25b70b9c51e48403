package sshconn

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// newUser gives the test an empty home folder and no agent, and returns a config that reaches the server.
func newUser(t *testing.T, s *testenv.SSHServer) Config {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	require.NoError(t, os.Mkdir(userFile(""), 0o700))
	return Config{Host: "127.0.0.1", Port: s.Port, Login: Login{User: s.User, PrivateKey: s.PrivateKey, HostKey: testenv.KeyLine(s.HostKeys[0])}}
}

func writeUserFile(t *testing.T, name string, lines ...string) {
	require.NoError(t, os.WriteFile(userFile(name), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

func connects(t *testing.T, c Config) {
	t.Helper()
	client, err := c.Connect(t.Context())
	require.NoError(t, err)
	assert.True(t, client.Answers())
	require.NoError(t, client.Close())
}

// refused returns the failure's message and then its hint.
func refused(t *testing.T, c Config, message string) string {
	t.Helper()
	_, err := c.Connect(t.Context())
	require.ErrorContains(t, err, message)
	f := protocol.AsFailure(err)
	assert.Equal(t, protocol.ConfigError, f.Kind)
	assert.NotEmpty(t, f.Hint)
	return f.Error() + "\n" + f.Hint
}

func newSigner(t *testing.T) ssh.Signer {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	return signer
}

func TestAnUnknownHostIsRefusedWithTheLineThatAdmitsIt(t *testing.T) {
	s := testenv.SSH(t)
	c := newUser(t, s)
	c.HostKey = ""
	said := refused(t, c, "is not known: it is ssh-ed25519 "+ssh.FingerprintSHA256(s.HostKeys[0]))
	_, line, _ := strings.Cut(said, "known_hosts: ")
	writeUserFile(t, "known_hosts", line)
	connects(t, c)
}

func TestAnyOneOfAServersKeysWillDo(t *testing.T) {
	s := testenv.SSH(t)
	c := newUser(t, s)
	for _, key := range s.HostKeys {
		line := knownhosts.Line([]string{c.Address()}, key)
		retired := testenv.KeyLine(newSigner(t).PublicKey())
		for _, c.HostKey = range []string{ssh.FingerprintSHA256(key), line, testenv.KeyLine(key) + " a comment\n"} {
			connects(t, c)
		}
		c.HostKey = retired + "\n" + ssh.FingerprintSHA256(key)
		connects(t, c)

		c.HostKey = ""
		writeUserFile(t, "known_hosts", "a damaged line", knownhosts.HashHostname(knownhosts.Normalize(c.Address()))+" "+testenv.KeyLine(key))
		connects(t, c)
	}
}

func TestAChangedOrRevokedKeyIsRefused(t *testing.T) {
	s := testenv.SSH(t)
	c, old := newUser(t, s), newSigner(t).PublicKey()
	present := knownhosts.Line([]string{c.Address()}, s.HostKeys[0])
	writeUserFile(t, "known_hosts", present) // host_key overrules it
	for _, c.HostKey = range []string{testenv.KeyLine(old), ssh.FingerprintSHA256(old)} {
		refused(t, c, ssh.FingerprintSHA256(s.HostKeys[0])+`, which is not the one in "ssh.host_key"`)
	}
	c.HostKey = "yes"
	refused(t, c, "neither a public key nor a fingerprint")

	c.HostKey = ""
	writeUserFile(t, "known_hosts", "# servers", knownhosts.Line([]string{c.Address()}, old))
	assert.Contains(t, refused(t, c, "has changed"), "line 2 of "+userFile("known_hosts"))
	writeUserFile(t, "known_hosts", present, "@revoked "+present)
	refused(t, c, "revoked")
}

func TestKeysOfTheUser(t *testing.T) {
	s := testenv.SSH(t)
	c := newUser(t, s)
	block, err := ssh.MarshalPrivateKeyWithPassphrase(s.Key, "", []byte("open sesame"))
	require.NoError(t, err)
	c.PrivateKey = string(pem.EncodeToMemory(block))
	refused(t, c, "is encrypted")
	c.Password = "wrong"
	refused(t, c, "does not decrypt")
	c.Password = "open sesame"
	connects(t, c)

	c.PrivateKey, c.Password = "~/.ssh/id_ed25519", ""
	refused(t, c, "holds no private key")
	c.PrivateKey = ""
	refused(t, c, "refused the login")
	writeUserFile(t, "id_ed25519", s.PrivateKey)
	connects(t, c)

	c = newUser(t, s)
	c.PrivateKey = ""
	keyring := agent.NewKeyring()
	require.NoError(t, keyring.Add(agent.AddedKey{PrivateKey: s.Key}))
	socket := serve(t, "unix", filepath.Join(t.TempDir(), "agent"), func(conn net.Conn) { _ = agent.ServeAgent(keyring, conn) })
	t.Setenv("SSH_AUTH_SOCK", socket)
	connects(t, c)
}

// serve returns the address of a listener that gives each connection to handle, and then closes it.
func serve(t *testing.T, network, address string, handle func(net.Conn)) string {
	listener, err := net.Listen(network, address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// sshd takes only the passwords of the machine's accounts, so the library's server stands in for it.
func TestPasswordsAndHostCertificates(t *testing.T) {
	authority, hostKey := newSigner(t), newSigner(t)
	certificate := &ssh.Certificate{Key: hostKey.PublicKey(), CertType: ssh.HostCert, ValidPrincipals: []string{"127.0.0.1"}, ValidBefore: ssh.CertTimeInfinity}
	require.NoError(t, certificate.SignCert(rand.Reader, authority))
	certified, err := ssh.NewCertSigner(certificate, hostKey)
	require.NoError(t, err)
	check := func(password string) (*ssh.Permissions, error) {
		if password != "s3cret" {
			return nil, errors.New("wrong")
		}
		return &ssh.Permissions{}, nil
	}
	for _, server := range []*ssh.ServerConfig{
		{PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) { return check(string(password)) }},
		{KeyboardInteractiveCallback: func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			answers, _ := ask("", "", []string{"Password:"}, []bool{false})
			return check(strings.Join(answers, ""))
		}},
	} {
		server.AddHostKey(certified)
		address := serve(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
			_, _, requests, err := ssh.NewServerConn(conn, server)
			if err == nil {
				ssh.DiscardRequests(requests)
			}
		})
		c := newUser(t, &testenv.SSHServer{User: "loader", HostKeys: []ssh.PublicKey{hostKey.PublicKey()}})
		_, err := fmt.Sscanf(address, "127.0.0.1:%d", &c.Port)
		require.NoError(t, err)
		c.Password = "wrong"
		refused(t, c, "refused the login")
		c.Password = "s3cret"
		connects(t, c)
		c.HostKey = ""
		writeUserFile(t, "known_hosts", "@cert-authority "+knownhosts.Line([]string{address}, authority.PublicKey()))
		connects(t, c)
	}
}

func TestATunnelThatGoesSilentEndsAndAnIdleOneDoesNot(t *testing.T) {
	defer func(limit time.Duration) { silenceLimit = limit }(silenceLimit)
	silenceLimit = 2 * time.Second
	s, proxy := testenv.SSH(t).Proxy(t)
	tunnel := &Tunnel{Config: newUser(t, s)}
	echo := serve(t, "tcp", "127.0.0.1:0", func(conn net.Conn) { _, _ = io.Copy(conn, conn) })
	conn, err := tunnel.DialContext(t.Context(), "tcp", echo)
	require.NoError(t, err)
	defer conn.Close()

	reply := make([]byte, 5)
	require.NoError(t, conn.SetDeadline(time.Now().Add(silenceLimit*5/4)))
	_, err = conn.Read(reply)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NoError(t, conn.SetDeadline(time.Time{}))
	_, err = io.WriteString(conn, "hello")
	require.NoError(t, err)
	_, err = io.ReadFull(conn, reply)
	require.NoError(t, err)
	assert.Equal(t, "hello", string(reply))

	proxy.StallAt.Store(1)
	_, err = io.ReadAll(conn)
	assert.ErrorContains(t, err, "the tunnel through")
}

func TestTheLastBytesArriveThoughTheTunnelIsClosedAtOnce(t *testing.T) {
	received := make(chan string)
	sink := serve(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		all, _ := io.ReadAll(conn)
		received <- string(all)
	})
	conn, err := (&Tunnel{Config: newUser(t, testenv.SSH(t))}).DialContext(t.Context(), "tcp", sink)
	require.NoError(t, err)
	_, err = io.WriteString(conn, "goodbye")
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	assert.Equal(t, "goodbye", <-received)
}

func TestATunnelSaysWhichEndFailed(t *testing.T) {
	port, err := testenv.FreePort()
	require.NoError(t, err)
	closed := fmt.Sprint("127.0.0.1:", port)
	down := newUser(t, testenv.SSH(t))
	down.Port = port
	for message, want := range map[string]struct {
		config Config
		kind   protocol.FailureKind
	}{
		"cannot connect to the SSH server": {down, protocol.TransientError},
		"cannot reach " + closed:           {newUser(t, testenv.SSH(t)), protocol.TransientError},
		"does not let user":                {newUser(t, testenv.StartSSH(t, "AllowTcpForwarding no")), protocol.ConfigError},
	} {
		_, err := (&Tunnel{Config: want.config}).DialContext(t.Context(), "tcp", closed)
		require.ErrorContains(t, err, message)
		assert.Equal(t, want.kind, protocol.AsFailure(err).Kind, message)
	}
}
