package sshconn

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/lighterdata/lighter/protocol"
)

// authMethods returns the ways to log in, and what to call once they are no longer needed.
func (l Login) authMethods(ctx context.Context) (methods []ssh.AuthMethod, release func(), err error) {
	if l.PrivateKey == "" && l.Password == "" {
		signers, release := usersOwnKeys(ctx)
		return []ssh.AuthMethod{ssh.PublicKeys(signers...)}, release, nil
	}
	password := l.Password
	if l.PrivateKey != "" {
		signer, wasEncrypted, err := l.parseKey()
		if err != nil {
			return nil, nil, err
		}
		if wasEncrypted {
			password = "" // a passphrase is not for the server to see
		}
		methods = append(methods, ssh.PublicKeys(signer))
	}
	if password != "" {
		methods = append(methods, ssh.Password(password), ssh.KeyboardInteractive(answerWith(password)))
	}
	return methods, func() {}, nil
}

func (l Login) parseKey() (signer ssh.Signer, wasEncrypted bool, err error) {
	text := []byte(strings.TrimSpace(l.PrivateKey))
	signer, err = ssh.ParsePrivateKey(text)
	if err == nil {
		return signer, false, nil
	}
	if _, isEncrypted := errors.AsType[*ssh.PassphraseMissingError](err); !isEncrypted {
		return nil, false, protocol.Configf(`"ssh.private_key" holds no private key in OpenSSH's format or in PEM`).
			WithHint("give the text of the file, from -----BEGIN to the end, not its path and not the .pub file")
	}
	if l.Password == "" {
		return nil, true, protocol.Configf(`"ssh.private_key" is encrypted`).WithHint(`give its passphrase as "ssh.password"`)
	}
	signer, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(l.Password))
	if err != nil {
		return nil, true, protocol.Configf(`"ssh.password" does not decrypt "ssh.private_key"`).WithHint("set it to that key's passphrase")
	}
	return signer, true, nil
}

var errNeedsAnswers = errors.New("the server asks for more than a password")

// answerWith is for servers that ask for the password as a question.
func answerWith(password string) ssh.KeyboardInteractiveChallenge {
	return func(_, _ string, questions []string, echoed []bool) ([]string, error) {
		switch {
		case len(questions) == 0:
			return nil, nil
		case len(questions) == 1 && !echoed[0]:
			return []string{password}, nil
		}
		return nil, errNeedsAnswers
	}
}

// usersOwnKeys returns the keys that ssh would try with no prompt. Like ssh, it passes over any that cannot be had.
func usersOwnKeys(ctx context.Context) (signers []ssh.Signer, release func()) {
	release = func() {}
	socket, err := new(net.Dialer).DialContext(ctx, "unix", os.Getenv("SSH_AUTH_SOCK"))
	if err == nil {
		release = func() { _ = socket.Close() }
		signers, _ = agent.NewClient(watchedConn{socket, loginTimeout}).Signers()
	}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		text, _ := os.ReadFile(userFile(name))
		signer, err := ssh.ParsePrivateKey(text)
		if err == nil {
			signers = append(signers, signer)
		}
	}
	return signers, release
}
