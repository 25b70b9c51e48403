package sshconn

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/lighterdata/lighter/protocol"
)

// A keyKind is a type of host key, with the algorithms that prove it, with a certificate or without.
type keyKind struct {
	name       string
	algorithms []string
}

// keyKinds are in OpenSSH's order of preference, so that a refusal shows the fingerprint that ssh would.
var keyKinds = []keyKind{
	{ssh.KeyAlgoED25519, []string{ssh.CertAlgoED25519v01, ssh.KeyAlgoED25519}},
	{ssh.KeyAlgoECDSA256, []string{ssh.CertAlgoECDSA256v01, ssh.KeyAlgoECDSA256}},
	{ssh.KeyAlgoECDSA384, []string{ssh.CertAlgoECDSA384v01, ssh.KeyAlgoECDSA384}},
	{ssh.KeyAlgoECDSA521, []string{ssh.CertAlgoECDSA521v01, ssh.KeyAlgoECDSA521}},
	{ssh.KeyAlgoRSA, []string{ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}},
}

func withoutKind(algorithms []string, name string) []string {
	return slices.DeleteFunc(algorithms, func(algorithm string) bool {
		return slices.ContainsFunc(keyKinds, func(k keyKind) bool { return k.name == name && slices.Contains(k.algorithms, algorithm) })
	})
}

// trustedKeys are the keys that one server may show: those of host_key if it is set, and else those of the known_hosts files.
type trustedKeys struct {
	address string
	// keys has no Filename for a key of host_key.
	keys         []knownhosts.KnownKey
	fingerprints []string
	// files is nil if host_key is set.
	files ssh.HostKeyCallback
}

var fingerprintForm = regexp.MustCompile(`SHA256:[A-Za-z0-9+/]{43}`)

func (c Config) trustedKeys() (*trustedKeys, error) {
	t := &trustedKeys{address: c.Address()}
	if strings.TrimSpace(c.HostKey) == "" {
		return t, t.loadFiles()
	}
	for line := range strings.Lines(c.HostKey) {
		line = strings.TrimSpace(line)
		// The parser takes the host that starts a line of known_hosts for options.
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		switch {
		case line == "", line[0] == '#':
		case err == nil && line[0] != '@':
			t.keys = append(t.keys, knownhosts.KnownKey{Key: key})
		case fingerprintForm.MatchString(line):
			t.fingerprints = append(t.fingerprints, fingerprintForm.FindString(line))
		default:
			return nil, protocol.Configf(`"ssh.host_key" has a line that is neither a public key nor a fingerprint`).
				WithHint(`write it like "ssh-ed25519 AAAA…" or "SHA256:…"; leave it out to be shown the server's key`)
		}
	}
	return t, nil
}

// userFile returns the path of a file in ~/.ssh, or "" if there is no home folder.
func userFile(name string) string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".ssh", name)
}

func (t *trustedKeys) loadFiles() (err error) {
	names := slices.DeleteFunc([]string{userFile("known_hosts"), "/etc/ssh/ssh_known_hosts"}, func(name string) bool {
		_, err := os.Stat(name)
		return err != nil
	})
	t.files, err = knownhosts.New(names...)
	if err != nil {
		return &protocol.Failure{Kind: protocol.ConfigError, Message: "known_hosts cannot be read", Err: err, Hint: `correct the file, or set "ssh.host_key"`}
	}
	// The library says which keys it has for a host only when it is shown another.
	nobodys, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return err
	}
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](t.checkFiles(nobodys)); ok {
		t.keys = mismatch.Want
	}
	return nil
}

func (t *trustedKeys) checkFiles(key ssh.PublicKey) error {
	return t.files(t.address, &net.TCPAddr{}, key)
}

// algorithms puts the kinds of the trusted keys first, since a server with several shows the first that is asked for.
func (t *trustedKeys) algorithms() []string {
	var trusted, others []string
	for _, kind := range keyKinds {
		if slices.ContainsFunc(t.keys, func(k knownhosts.KnownKey) bool { return k.Key.Type() == kind.name }) {
			trusted = append(trusted, kind.algorithms...)
		} else {
			others = append(others, kind.algorithms...)
		}
	}
	return append(trusted, others...)
}

// plainKey returns the key that a certificate is for, and any other key as it is.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

// An untrustedKey is the error for the key that a server showed.
type untrustedKey struct {
	key     ssh.PublicKey
	revoked bool
}

func (*untrustedKey) Error() string { return "the host key is not trusted" }

func (t *trustedKeys) check(shown ssh.PublicKey) error {
	key := plainKey(shown)
	if t.files != nil {
		err := t.checkFiles(key)
		_, revoked := errors.AsType[*knownhosts.RevokedError](err)
		if err == nil || !revoked && t.checkFiles(shown) == nil {
			return nil
		}
		return &untrustedKey{key: key, revoked: revoked}
	}
	fingerprint := ssh.FingerprintSHA256(key)
	isListed := slices.ContainsFunc(t.keys, func(k knownhosts.KnownKey) bool { return ssh.FingerprintSHA256(k.Key) == fingerprint })
	if isListed || slices.Contains(t.fingerprints, fingerprint) {
		return nil
	}
	return &untrustedKey{key: key}
}

// refuse says what the server showed, and how to trust it.
func (t *trustedKeys) refuse(shown *untrustedKey) error {
	const (
		ask     = "if the server's owner confirms that fingerprint"
		warning = "someone may be posing as the server, so no credential was sent; " + ask
	)
	described := shown.key.Type() + " " + ssh.FingerprintSHA256(shown.key)
	value := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(shown.key)))
	line := knownhosts.Line([]string{t.address}, shown.key)
	switch {
	case shown.revoked:
		return protocol.CodeHostKey.Refusef("the host key of %s, %s, is marked as revoked in known_hosts", t.address, described).
			WithHint("have the server's owner give it a new key")
	case t.files == nil:
		return protocol.CodeHostKey.Refusef(`the host key of %s is %s, which is not the one in "ssh.host_key"`, t.address, described).
			WithHint(`%s, set "ssh.host_key" to "%s"`, warning, value)
	case t.keys != nil:
		place := fmt.Sprintf("line %d of %s", t.keys[0].Line, t.keys[0].Filename)
		return protocol.CodeHostKey.Refusef("the host key of %s has changed: it is %s, which is not the one on %s", t.address, described, place).
			WithHint("%s, replace that line with: %s", warning, line)
	}
	return protocol.CodeHostKey.Refusef("the host key of %s is not known: it is %s", t.address, described).
		WithHint(`%s, set "ssh.host_key" to it, or add this line to ~/.ssh/known_hosts: %s`, ask, line)
}
