package testenv

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

// An SSHServer is a running OpenSSH server, which lets the user who runs the tests in with one key, for tunnels and SFTP only.
type SSHServer struct {
	Port int
	User string
	// Key is the user's, and PrivateKey its text.
	Key        ed25519.PrivateKey
	PrivateKey string
	// HostKeys are of three kinds, and the first is Ed25519.
	HostKeys []ssh.PublicKey
	// Home is where an SFTP session starts.
	Home string
}

var (
	sshOnce   sync.Once
	sharedSSH *SSHServer
)

// SSH returns the server that the test binary shares.
func SSH(t testing.TB) *SSHServer {
	t.Helper()
	Program(t, "sshd", "/usr/sbin")
	sshOnce.Do(func() { sharedSSH = StartSSH(t) })
	require.NotNil(t, sharedSSH, "sshd did not start")
	return sharedSSH
}

// StartSSH starts a server of its own, with lines of sshd_config that take the place of the usual ones.
func StartSSH(t testing.TB, settings ...string) *SSHServer {
	t.Helper()
	program := Program(t, "sshd", "/usr/sbin")
	dir, err := TempDir("ssh")
	require.NoError(t, err)
	self, err := user.Current()
	require.NoError(t, err)
	s := &SSHServer{User: self.Username, Home: filepath.Join(dir, "home")}
	require.NoError(t, os.Mkdir(s.Home, 0o700))
	s.Port, err = FreePort()
	require.NoError(t, err)
	write := func(name, content string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return filepath.Join(dir, name)
	}

	for i, key := range newHostKeys(t) {
		text, public := encodeSSHKey(t, key)
		s.HostKeys = append(s.HostKeys, public)
		settings = append(settings, "HostKey "+write(fmt.Sprint("host_key", i), text))
	}
	_, s.Key, err = ed25519.GenerateKey(nil)
	require.NoError(t, err)
	text, public := encodeSSHKey(t, s.Key)
	s.PrivateKey = text
	address := fmt.Sprintf("127.0.0.1:%d", s.Port)
	settings = append(settings, // the first value of a setting counts
		"ListenAddress "+address, "PidFile none", "StrictModes no", "UsePAM no", "MaxStartups 200",
		"AuthorizedKeysFile "+write("authorized_keys", KeyLine(public)), "PasswordAuthentication no", "KbdInteractiveAuthentication no",
		"Subsystem sftp internal-sftp", "ForceCommand internal-sftp -d "+s.Home)

	if os.Geteuid() == 0 { // sshd wants this folder then, and only a service manager makes it
		require.NoError(t, os.MkdirAll("/run/sshd", 0o755))
	}
	cmd := exec.Command(program, "-D", "-e", "-f", write("sshd_config", strings.Join(settings, "\n")+"\n"))
	cmd.Dir = dir
	require.NoError(t, Serve(cmd, syscall.SIGTERM, func() error { return accepts(address) }))
	return s
}

func accepts(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func newHostKeys(t testing.TB) []crypto.Signer {
	_, edKey, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	ecKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	return []crypto.Signer{edKey, ecKey, rsaKey}
}

func encodeSSHKey(t testing.TB, key crypto.Signer) (private string, public ssh.PublicKey) {
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	public, err = ssh.NewPublicKey(key.Public())
	require.NoError(t, err)
	return string(pem.EncodeToMemory(block)), public
}

// KeyLine returns a public key as a .pub file has it.
func KeyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// Tunnel returns the value of a database's "ssh" key.
func (s *SSHServer) Tunnel() map[string]any {
	return map[string]any{"host": "127.0.0.1", "port": s.Port, "user": s.User, "private_key": s.PrivateKey, "host_key": KeyLine(s.HostKeys[0])}
}

// Proxy returns the server as it is reached through a proxy, which the test can stall or cut.
func (s *SSHServer) Proxy(t testing.TB) (*SSHServer, *Proxy) {
	t.Helper()
	proxy := StartProxy(t, fmt.Sprintf("ssh://127.0.0.1:%d", s.Port), Unthrottled)
	behind := *s
	_, err := fmt.Sscanf(proxy.URL, "ssh://127.0.0.1:%d", &behind.Port)
	require.NoError(t, err)
	return &behind, proxy
}

// Folder returns a local folder as it is reached over SFTP.
func (s *SSHServer) Folder(dir string) *Bucket {
	return &Bucket{
		URL:      fmt.Sprintf("sftp://%s@127.0.0.1:%d%s", s.User, s.Port, dir),
		Settings: map[string]any{"ssh": map[string]any{"private_key": s.PrivateKey, "host_key": KeyLine(s.HostKeys[0])}},
	}
}

// SFTP returns an empty folder on the server that the test binary shares.
func SFTP(t testing.TB) *Bucket {
	t.Helper()
	return SSH(t).Folder(t.TempDir())
}
