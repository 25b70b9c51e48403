package objstore

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/lighterdata/lighter/protocol"
)

// local is the file system. What it writes has reached the disk when the call returns.
type local struct{ root string }

// LocalFailure describes an error of the local file system about the named file. err may be nil.
func LocalFailure(name string, err error) error {
	if err == nil {
		return nil
	}
	f := &protocol.Failure{Kind: protocol.ConfigError, Message: name, Err: err}
	if p, ok := errors.AsType[*fs.PathError](err); ok && p.Path == name {
		f.Err = p.Err
	}
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		f.Hint = "free some space and run again; earlier output is whole"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		f.Hint = "give this user access, or choose another path"
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		f.Hint = "check the path"
	default:
		f.Kind = protocol.SystemError
	}
	return f
}

func (l local) URL(key string) string { return l.root + filepath.FromSlash(key) }

func localObject(key string, info fs.FileInfo) Object {
	o := Object{Key: key, Size: info.Size(), Version: fmt.Sprintf("%d-%x", info.Size(), info.ModTime().UnixNano()), Written: info.ModTime()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		o.Inode = fmt.Sprintf("%d-%x", stat.Ino, changeTime(stat))
		o.WeakVersion = changeTime(stat)%int64(coarseTick) == 0
	}
	return o
}

// coarseTick divides each change time on FAT, exFAT and sshfs, which give the time of the last write in its place.
// Elsewhere it does so by a rare chance, or because the clock is too coarse to tell two writes apart.
const coarseTick = 10 * time.Millisecond

func (l local) List(ctx context.Context, prefix string, deep bool, visit func(Object) error) error {
	folder, start := path.Split(prefix)
	return l.walk(ctx, folder, start, deep, nil, visit)
}

// walk follows links, except those that lead back to a folder above.
func (l local) walk(ctx context.Context, folder, start string, deep bool, above []fs.FileInfo, visit func(Object) error) error {
	entries, err := os.ReadDir(l.URL(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return LocalFailure(l.URL(folder), err)
	}
	self, err := os.Stat(l.URL(folder))
	if err != nil || slices.ContainsFunc(above, func(info fs.FileInfo) bool { return os.SameFile(info, self) }) {
		return LocalFailure(l.URL(folder), err)
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), start) {
			continue
		}
		key := folder + entry.Name()
		info, err := os.Stat(l.URL(key))
		switch {
		case errors.Is(err, fs.ErrNotExist) && entry.Type().IsRegular(), errors.Is(err, fs.ErrNotExist) && key[len(folder)] == '.':
			continue // just removed, or an editor's lock
		case err != nil:
			err = LocalFailure(l.URL(key), err)
		case info.Mode().IsRegular():
			err = visit(localObject(key, info))
		case info.IsDir() && deep && entry.Name() != "lost+found":
			err = l.walk(ctx, key+"/", "", true, append(above, self), visit)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (l local) Stat(_ context.Context, key string) (Object, error) {
	info, err := os.Stat(l.URL(key))
	switch {
	case err != nil:
		return Object{}, LocalFailure(l.URL(key), err)
	case info.IsDir():
		return Object{}, LocalFailure(l.URL(key), fs.ErrNotExist)
	case !info.Mode().IsRegular():
		return Object{}, protocol.Configf("%s is a pipe or a device", l.URL(key)).WithHint("save its content to a file first")
	}
	return localObject(key, info), nil
}

func (l local) Read(_ context.Context, o Object, offset, length int64) (io.ReadCloser, error) {
	f, err := os.Open(l.URL(o.Key))
	if err != nil {
		return nil, changedIfGone(l.URL(o.Key), LocalFailure(l.URL(o.Key), err))
	}
	r := &localReader{file: f, section: io.NewSectionReader(f, offset, length), left: length, object: o}
	if err := r.unchanged(); err != nil {
		f.Close()
		return nil, err
	}
	return r, nil
}

// A localReader fails at its end if the file was written in place meanwhile.
type localReader struct {
	file    *os.File
	section io.Reader
	left    int64
	object  Object
}

func (r *localReader) Read(p []byte) (int, error) {
	n, err := r.section.Read(p)
	r.left -= int64(n)
	if r.left == 0 || errors.Is(err, io.EOF) {
		if err := r.unchanged(); err != nil {
			return 0, err // a caller that got all its bytes would not look at the error
		}
	}
	return n, err
}

func (r *localReader) Close() error { return r.file.Close() }

func (r *localReader) unchanged() error {
	info, err := r.file.Stat()
	if err != nil {
		return LocalFailure(r.file.Name(), err)
	}
	was, is := r.object, localObject(r.object.Key, info)
	isSame := is.Version == was.Version && is.Inode == was.Inode
	hasGrown := is.Size > was.Size && inodeNumber(is) == inodeNumber(was)
	if isSame || hasGrown && was.MayGrow {
		return nil
	}
	return Changed(r.file.Name())
}

func inodeNumber(o Object) string {
	number, _, _ := strings.Cut(o.Inode, "-")
	return number
}

// contentTag stands in for a version, since two writes can share a time and a size.
func contentTag(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (l local) Get(_ context.Context, key string) ([]byte, string, error) {
	f, err := os.Open(l.URL(key))
	if err != nil {
		return nil, "", LocalFailure(l.URL(key), err)
	}
	data, err := readSmall(f)
	return data, contentTag(data), LocalFailure(l.URL(key), err)
}

func (l local) Swap(ctx context.Context, key string, data []byte, tag string) (string, error) {
	name := l.URL(key)
	if err := makeFolder(filepath.Dir(name)); err != nil {
		return "", LocalFailure(name, err)
	}
	lock := flock.New(name+".lock", flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return "", LocalFailure(name, err)
	}
	defer lock.Close()
	_, current, err := l.Get(ctx, key)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	} else if current != tag {
		return "", Changed(name)
	}
	return contentTag(data), l.write(ctx, key, "."+path.Base(key)+".new", data) // the lock guards this name too
}

func (l local) Put(ctx context.Context, key string, data []byte) error {
	return l.write(ctx, key, ".lighter-"+rand.Text(), data)
}

func (l local) write(ctx context.Context, key, tempName string, data []byte) error {
	folder := filepath.Dir(l.URL(key))
	if err := makeFolder(folder); err != nil {
		return LocalFailure(l.URL(key), err)
	}
	temp := filepath.Join(folder, tempName)
	defer os.Remove(temp)
	if err := os.WriteFile(temp, data, 0o666); err != nil {
		return LocalFailure(l.URL(key), err)
	}
	return l.Upload(ctx, key, temp)
}

func (l local) Upload(_ context.Context, key, file string) error {
	if err := syncPath(file, os.O_WRONLY); err != nil {
		return LocalFailure(l.URL(key), err)
	}
	return rename(file, l.URL(key))
}

// Move keeps the permissions that the user gave the file it replaces.
func (l local) Move(_ context.Context, from, to string) error {
	if old, err := os.Stat(l.URL(to)); err == nil && old.Mode().IsRegular() {
		_ = os.Chmod(l.URL(from), old.Mode().Perm()) // not every file system has permissions
	}
	return rename(l.URL(from), l.URL(to))
}

func (l local) Delete(_ context.Context, key string) error {
	if err := os.Remove(l.URL(key)); !errors.Is(err, fs.ErrNotExist) {
		return LocalFailure(l.URL(key), err)
	}
	return nil
}

func rename(from, to string) error {
	err := makeFolder(filepath.Dir(to))
	if err == nil {
		err = os.Rename(from, to)
	}
	if err == nil {
		syncFolder(filepath.Dir(to))
	}
	return LocalFailure(to, err)
}

// makeFolder is a durable [os.MkdirAll].
func makeFolder(name string) error {
	if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(name) == name {
		return err
	}
	if err := makeFolder(filepath.Dir(name)); err != nil {
		return err
	}
	defer syncFolder(filepath.Dir(name))
	return os.MkdirAll(name, 0o777)
}

// syncFolder reports nothing, since not every file system can do it.
func syncFolder(name string) { _ = syncPath(name, os.O_RDONLY) }

func syncPath(name string, mode int) error {
	f, err := os.OpenFile(name, mode, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
