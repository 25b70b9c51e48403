package objstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/sftp"

	"github.com/lighterdata/lighter/internal/sshconn"
	"github.com/lighterdata/lighter/protocol"
)

// sftpServer is the files of an SFTP server. A key is an absolute path without its first slash.
type sftpServer struct {
	config sshconn.Config
	conn   *sshconn.Client
	client *sftp.Client
	// session is random, and so tells this store from every other.
	session string
}

// parseSFTP takes what follows "sftp://". The path is taken as it is written, as a bucket's key is.
func parseSFTP(rest string, login sshconn.Login) (config sshconn.Config, key string, err error) {
	authority, key, _ := strings.Cut(rest, "/")
	u, err := url.Parse("sftp://" + authority)
	// The parser's own error quotes the password, and so might a host or a path that was cut from one.
	if err != nil || u.Hostname() == "" || strings.ContainsAny(authority, "?#") || u.User == nil && u.Port() != "" && strings.Contains(key, "@") {
		return config, "", protocol.Configf("the path is not of the form sftp://user@host:port/path").
			WithHint(`percent-encode any of / ? # %% and space in the password, or give it as "ssh.password"`)
	}
	password, _ := u.User.Password()
	login.User = cmp.Or(login.User, u.User.Username())
	login.Password = cmp.Or(login.Password, password)
	if login.User == "" {
		return config, "", protocol.Configf("the path names no user").WithHint(`write it as sftp://user@host/path, or set "ssh.user"`)
	}
	port, _ := strconv.Atoi(u.Port()) // it is digits, or empty
	return sshconn.Config{Host: u.Hostname(), Port: port, Login: login}, key, nil
}

func openSFTP(ctx context.Context, rest string, login sshconn.Login) (Store, string, error) {
	config, key, err := parseSFTP(rest, login)
	if err != nil {
		return nil, "", err
	}
	conn, err := config.Connect(ctx)
	if err != nil {
		return nil, "", err
	}
	s := &sftpServer{config: config, conn: conn, session: rand.Text()}
	key, err = s.start(ctx, key)
	if err != nil {
		_ = conn.Close()
		return nil, "", err
	}
	return s, key, nil
}

// startTimeout bounds the wait for a server's first answers.
const startTimeout = 30 * time.Second

// start opens the SFTP session, and returns the key of a path in which "~" may stand for the user's home folder.
func (s *sftpServer) start(ctx context.Context, written string) (key string, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = s.conn.Close() })()
	s.client, err = sftp.NewClient(s.conn.Client, sftp.UseConcurrentWrites(true))
	if err != nil {
		f := &protocol.Failure{
			Kind: protocol.TransientError, Message: fmt.Sprintf("the SSH server %s did not start SFTP: %v", s.config.Address(), err),
			Hint: "check that its sshd_config has a Subsystem for sftp, and that the user's shell prints nothing at login",
		}
		if s.conn.Answers() {
			f.Kind = protocol.ConfigError
		}
		return "", f
	}
	if first, rest, _ := strings.Cut(written, "/"); first == "~" {
		home, err := s.client.Getwd()
		if err != nil {
			return "", s.failure(written, err)
		}
		written = path.Join(home, rest)
	}
	return strings.TrimPrefix(path.Clean("/"+written), "/"), nil
}

func (s *sftpServer) Close() error {
	_ = s.conn.Close() // it may have been lost, and nothing is left to send
	return nil
}

func (s *sftpServer) URL(key string) string {
	host := strings.TrimSuffix(s.config.Address(), ":"+strconv.Itoa(sshconn.DefaultPort))
	return "sftp://" + url.User(s.config.User).String() + "@" + host + "/" + key
}

// failure describes an error, which may be nil.
func (s *sftpServer) failure(key string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	f := &protocol.Failure{Kind: protocol.ConfigError, Message: s.URL(key), Err: err}
	_, isStatus := errors.AsType[*sftp.StatusError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		f.Err, f.Hint = fs.ErrNotExist, "check the path, which starts at the server's root; /~/ stands for the user's home folder"
	case errors.Is(err, fs.ErrPermission):
		f.Err, f.Hint = fs.ErrPermission, "give this user access, or choose another path; /~/ stands for the user's home folder"
	case isStatus:
		f.Kind, f.Hint = protocol.SystemError, "SFTP gives no reason; check that the server's disk has space, and that no folder has that name"
	case errors.Is(err, syscall.ENOTDIR):
		f.Hint = "check the path"
	default: // the cause is only quoted, since an io.EOF in it could pass for the end of a file
		f.Kind, f.Err = protocol.TransientError, errors.New("the connection to the SFTP server was lost: "+err.Error())
	}
	return f
}

// recentWrite is how long after a write another may get the same time, which SFTP gives in whole seconds. It allows for clocks that differ.
const recentWrite = 10 * time.Second

// object gives a file that has just been written a version which no later session will see, so that its content is compared.
func (s *sftpServer) object(key string, info fs.FileInfo) Object {
	o := Object{Key: key, Size: info.Size(), Version: fmt.Sprintf("%d-%x", info.Size(), info.ModTime().Unix()), Written: info.ModTime(), WeakVersion: true}
	if time.Since(o.Written).Abs() < recentWrite {
		o.Version += "-" + s.session
	}
	return o
}

func (s *sftpServer) Stat(_ context.Context, key string) (Object, error) {
	info, err := s.client.Stat("/" + key)
	if err == nil && !info.Mode().IsRegular() {
		err = fs.ErrNotExist
	}
	if err != nil {
		return Object{}, s.failure(key, err)
	}
	return s.object(key, info), nil
}

func (s *sftpServer) List(ctx context.Context, prefix string, deep bool, visit func(Object) error) error {
	folder, start := path.Split(prefix)
	return s.walk(ctx, folder, start, deep, nil, visit)
}

// readFolder returns a folder's entries, and its path without links.
func (s *sftpServer) readFolder(ctx context.Context, folder string) (entries []fs.FileInfo, actual string, err error) {
	name := path.Clean("/" + folder)
	entries, err = s.client.ReadDirContext(ctx, name)
	if err != nil {
		return nil, "", err
	}
	// This comes second, so that it fails if the listing ended because the connection did.
	actual, err = s.client.RealPath(name)
	return entries, actual, err
}

// walk follows links, except those that lead back to a folder above.
func (s *sftpServer) walk(ctx context.Context, folder, start string, deep bool, above []string, visit func(Object) error) error {
	entries, actual, err := s.readFolder(ctx, folder)
	if errors.Is(err, fs.ErrNotExist) || slices.Contains(above, actual) {
		return nil
	}
	if err != nil {
		return s.failure(folder, err)
	}
	for _, info := range entries {
		name := info.Name()
		if !strings.HasPrefix(name, start) {
			continue
		}
		key := folder + name
		var err error
		if info.Mode()&fs.ModeSymlink != 0 {
			info, err = s.client.Stat("/" + key)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist) && name[0] == '.':
			continue // an editor's lock
		case err != nil:
			err = s.failure(key, err)
		case info.Mode().IsRegular():
			err = visit(s.object(key, info))
		case info.IsDir() && deep && name != "lost+found":
			err = s.walk(ctx, key+"/", "", true, append(above, actual), visit)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// SFTPServer returns the host and port of a store's server, and the fingerprint of its host key. Both are empty for another kind of store.
func SFTPServer(store Store) (address, fingerprint string) {
	if s, ok := store.(*sftpServer); ok {
		return s.config.Address(), s.conn.Fingerprint
	}
	return "", ""
}

// RealKey returns a key of an SFTP server without links, as far as it exists. It returns any other store's key as it is.
func RealKey(store Store, key string) (string, error) {
	s, ok := store.(*sftpServer)
	if !ok || key == "" {
		return key, nil
	}
	actual, err := s.client.RealPath("/" + key)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimPrefix(actual, "/"), s.failure(key, err)
	}
	folder, name := path.Split(key)
	folder, err = RealKey(store, strings.TrimSuffix(folder, "/"))
	return Join(folder, name), err
}
