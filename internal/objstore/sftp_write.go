package objstore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

// canReplace reports whether a rename can replace a file, as that of plain SFTP cannot.
func (s *sftpServer) canReplace() bool {
	_, ok := s.client.HasExtension("posix-rename@openssh.com")
	return ok
}

func (s *sftpServer) checkWrites(_ context.Context, key string) error {
	if s.canReplace() {
		return nil
	}
	return protocol.CodeNoConditionalWrites.Refusef("%s: the server cannot replace a file in one step, so a crash could lose what was loaded", s.URL(key)).
		WithHint("use a server that has the posix-rename extension, as OpenSSH does, or write to a local folder and upload that")
}

// create writes a new file, and its folders if need be. What it has written has reached the disk if the server can say so.
func (s *sftpServer) create(ctx context.Context, key string, content io.Reader) error {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	file, err := s.client.OpenFile("/"+key, flags)
	if errors.Is(err, fs.ErrNotExist) {
		if err := s.client.MkdirAll(path.Dir("/" + key)); err != nil {
			return err
		}
		file, err = s.client.OpenFile("/"+key, flags)
	}
	if err != nil {
		return err
	}
	_, err = file.ReadFromWithConcurrency(cancelableReader{ctx, content}, 0)
	if _, canSync := s.client.HasExtension("fsync@openssh.com"); canSync && err == nil {
		err = file.Sync()
	}
	return cmp.Or(err, file.Close())
}

type cancelableReader struct {
	ctx context.Context
	r   io.Reader
}

func (r cancelableReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.r.Read(p)
}

// write goes through a name that starts as the key does, so that whoever clears away such keys finds what a crash has left.
func (s *sftpServer) write(ctx context.Context, key string, content io.Reader) error {
	if !s.canReplace() {
		if _, err := s.Stat(ctx, key); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, s.checkWrites(ctx, key))
		}
	}
	partial := key + "." + rand.Text()[:8] + ".filepart"
	err := s.create(ctx, partial, content)
	if err == nil {
		err = s.replace(partial, key)
	}
	if err != nil {
		_ = s.client.Remove("/" + partial)
	}
	return s.failure(key, err)
}

var partialSuffix = regexp.MustCompile(`^\.[A-Z2-7]{8}\.filepart$`)

// RemovePartial removes what unfinished writes of the key have left on an SFTP server. One that is still under way then fails.
func RemovePartial(ctx context.Context, store Store, key string) error {
	if _, isSFTP := store.(*sftpServer); !isSFTP {
		return nil
	}
	return store.List(ctx, key+".", false, func(o Object) error {
		if !partialSuffix.MatchString(strings.TrimPrefix(o.Key, key)) {
			return nil
		}
		return store.Delete(ctx, o.Key)
	})
}

// replace keeps the permissions that the user gave the file it replaces.
func (s *sftpServer) replace(from, to string) error {
	if !s.canReplace() {
		return s.client.Rename("/"+from, "/"+to)
	}
	old, err := s.client.Stat("/" + to)
	if err == nil && old.Mode().IsRegular() {
		_ = s.client.Chmod("/"+from, old.Mode().Perm()) // not every server has permissions
	}
	return s.client.PosixRename("/"+from, "/"+to)
}

func (s *sftpServer) Put(ctx context.Context, key string, data []byte) error {
	return s.write(ctx, key, bytes.NewReader(data))
}

func (s *sftpServer) Upload(ctx context.Context, key, file string) error {
	return upload(file, func(f *os.File, _ int64) error { return s.write(ctx, key, f) })
}

func (s *sftpServer) Move(_ context.Context, from, to string) error {
	if err := s.client.MkdirAll(path.Dir("/" + to)); err != nil {
		return s.failure(to, err)
	}
	return s.failure(to, s.replace(from, to))
}

func (s *sftpServer) Delete(_ context.Context, key string) error {
	err := s.client.Remove("/" + key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return s.failure(key, err)
}

// maxSwapRounds is how often a swap starts again after rivals have removed its proposal.
const maxSwapRounds = 12

// Swap needs no lock, which SFTP lacks and which a crash would leave behind. A writer puts its data beside the
// object as a proposal, removes all other proposals, compares the tag, and renames its proposal to the object.
//
// Of two writers, at least one lists the folder after the other has made its proposal. Either it
// removes that proposal, and the other's rename fails, or that rename came first, and it sees the new tag.
func (s *sftpServer) Swap(ctx context.Context, key string, data []byte, tag string) (string, error) {
	if err := s.checkWrites(ctx, key); err != nil {
		return "", err
	}
	for round := range maxSwapRounds {
		began := time.Now()
		won, err := s.propose(ctx, key, data, tag)
		if err != nil {
			return "", err
		}
		if won {
			return contentTag(data), nil
		}
		select {
		case <-time.After(mathrand.N(time.Since(began)<<min(round+1, 4) + time.Millisecond)):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return "", Changed(s.URL(key))
}

// propose returns false if a rival removed the proposal.
func (s *sftpServer) propose(ctx context.Context, key string, data []byte, tag string) (won bool, err error) {
	if err := s.requireTag(ctx, key, tag); err != nil { // a writer that cannot win disturbs no other
		return false, err
	}
	folder, name := path.Split(key)
	prefix := "." + name + ".proposal-"
	own := prefix + rand.Text()
	defer func() {
		if !won {
			_ = s.client.Remove("/" + folder + own) // or else the next writer does
		}
	}()
	if err := s.create(ctx, folder+own, bytes.NewReader(data)); err != nil {
		return false, s.failure(key, err)
	}
	entries, _, err := s.readFolder(ctx, folder)
	if err != nil {
		return false, s.failure(key, err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) && entry.Name() != own {
			if err := s.Delete(ctx, folder+entry.Name()); err != nil {
				return false, err
			}
		}
	}
	if err := s.requireTag(ctx, key, tag); err != nil {
		return false, err
	}
	err = s.client.PosixRename("/"+folder+own, "/"+key)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, s.failure(key, err)
}

func (s *sftpServer) requireTag(ctx context.Context, key, tag string) error {
	_, current, err := s.Get(ctx, key)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if current != tag {
		return Changed(s.URL(key))
	}
	return nil
}
