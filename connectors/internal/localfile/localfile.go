// Package localfile names a file of this machine so that two connectors agree on
// it, whichever links and mounts lead each of them there.
package localfile

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// A Name identifies a file or a folder, which need not exist.
type Name struct {
	// Path is absolute, and has no symbolic link in it.
	Path string
	// Inode is the device and the inode, which also a hard link and a container's
	// mount share. It is empty if nothing is there.
	Inode string
}

// Identify returns the name of what is at path, or would be made there.
func Identify(path string) (Name, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return Name{}, err
	}
	resolved, err := resolve(absolute)
	if err != nil {
		return Name{}, err
	}
	name := Name{Path: resolved}
	if info, err := os.Stat(resolved); err == nil {
		name.Inode = inode(info)
	}
	return name, nil
}

// NearestFolder returns the last folder on the way to path that exists, and the names that lead on from there.
func NearestFolder(path string) (folder Name, rest []string, err error) {
	folder, err = Identify(path)
	for err == nil && folder.Inode == "" && filepath.Dir(folder.Path) != folder.Path {
		rest = slices.Insert(rest, 0, filepath.Base(folder.Path))
		folder, err = Identify(filepath.Dir(folder.Path))
	}
	return folder, rest, err
}

// inode returns the [Name.Inode] of a file that exists.
func inode(info fs.FileInfo) string {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return ""
	}
	return fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}

// resolve follows the links in an absolute path, also those that lead to nothing yet.
func resolve(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	parent, err := resolve(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	path = filepath.Join(parent, filepath.Base(path))
	target, _ := os.Readlink(path) // empty for all but a link
	switch {
	case target == "":
		return path, nil
	case filepath.IsAbs(target):
		return resolve(filepath.Clean(target))
	}
	return resolve(filepath.Join(parent, target))
}

// Same reports whether two names are of one file.
func (n Name) Same(other Name) bool {
	return n.Path == other.Path || n.Inode != "" && n.Inode == other.Inode
}

// A Kind says what a destination writes at a name.
type Kind string

// The kinds.
const (
	Folder   Kind = "file"
	Database Kind = "sqlite"
)

// System returns the name as the System of a [protocol.Place].
func (n Name) System(kind Kind) string {
	return (&url.URL{Scheme: string(kind), Path: n.Path, Fragment: n.Inode}).String()
}

// ParseSystem undoes [Name.System]. It reports false for a system of another kind.
func ParseSystem(kind Kind, system string) (Name, bool) {
	u, err := url.Parse(system)
	if err != nil || u.Scheme != string(kind) {
		return Name{}, false
	}
	return Name{Path: u.Path, Inode: u.Fragment}, true
}

// An Output is where a destination writes one stream's files.
type Output struct {
	// Folder is the nearest one on the way to them that exists.
	Folder Name
	// FirstInode is that of the first file, if it exists. A container into which that
	// file alone is mounted cannot see its folder.
	FirstInode string
}

// System returns the output as the System of a [protocol.Place].
func (o Output) System() string {
	return (&url.URL{Scheme: string(Folder), Path: o.Folder.Path, RawQuery: o.FirstInode, Fragment: o.Folder.Inode}).String()
}

// ParseOutput undoes [Output.System]. It reports false for a system of another kind.
func ParseOutput(system string) (Output, bool) {
	u, err := url.Parse(system)
	if err != nil || u.Scheme != string(Folder) {
		return Output{}, false
	}
	return Output{Folder: Name{Path: u.Path, Inode: u.Fragment}, FirstInode: u.RawQuery}, true
}
