package sandbox

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// Names in this file are relative to the data folder, with slashes. Each is opened through an
// [os.Root], so no link leads out. One with a part that starts with a dot is neither listed nor taken.

// MaxListed is the most entries of a folder that are read.
const MaxListed = 2000

// maxNameBytes is what common file systems allow.
const maxNameBytes = 255

// A Listing is what a folder holds, with its folders first.
type Listing struct {
	Folder  string  `json:"folder"`
	Entries []Entry `json:"entries"`
	// Truncated says that it has more than [MaxListed].
	Truncated bool `json:"truncated,omitempty"`
}

// An Entry is a file or a folder.
type Entry struct {
	Name     string    `json:"name"`
	Path     string    `json:"path"`
	IsFolder bool      `json:"is_folder"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
}

func checkName(name string) error {
	isHidden := strings.HasPrefix(name, ".") || strings.Contains(name, "/.")
	isOdd := strings.Contains(name, "..") || strings.HasPrefix(name, "~") || strings.Contains(name, `\`) || strings.ContainsFunc(name, unicode.IsControl)
	if !fs.ValidPath(name) || isHidden || isOdd {
		return protocol.Configf("%q cannot name a file in the data folder", name).
			WithHint("use a name such as uploads/orders.csv, with no .. and no part that starts with a dot")
	}
	if slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return len(part) > maxNameBytes }) {
		return protocol.Configf("a file's or folder's name may have at most %d bytes", maxNameBytes).WithHint("give it a shorter name")
	}
	return nil
}

// openRoot makes the data folder if need be.
func (s *Sandbox) openRoot() (*os.Root, error) {
	if err := os.MkdirAll(s.Dir, 0o777); err != nil {
		return nil, &protocol.Failure{Kind: protocol.ConfigError, Message: "cannot make the data folder", Err: err, Hint: "name another with --data-dir"}
	}
	return os.OpenRoot(s.Dir)
}

func (s *Sandbox) openRootFor(name string) (*os.Root, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	return s.openRoot()
}

func notFound(name string) error {
	return fmt.Errorf("%s was %w in the data folder", name, store.ErrNotFound)
}

// List returns a folder's files and folders. The data folder itself is "".
func (s *Sandbox) List(folder string) (*Listing, error) {
	if err := checkName(folder); err != nil && folder != "" {
		return nil, err
	}
	root, err := s.openRoot()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(cmp.Or(folder, ".")); err != nil || !info.IsDir() {
		return nil, notFound(folder)
	}
	dir, err := root.Open(cmp.Or(folder, "."))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(MaxListed + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	listing := &Listing{Folder: folder, Entries: []Entry{}, Truncated: len(names) > MaxListed}
	slices.Sort(names)
	var files []Entry
	for _, name := range names[:min(len(names), MaxListed)] {
		e := Entry{Name: name, Path: path.Join(folder, name)}
		info, err := root.Stat(e.Path)
		if err != nil || checkName(e.Path) != nil {
			continue
		}
		e.Modified, e.IsFolder = info.ModTime(), info.IsDir()
		if e.IsFolder {
			listing.Entries = append(listing.Entries, e)
		} else if info.Mode().IsRegular() {
			e.Size = info.Size()
			files = append(files, e)
		}
	}
	listing.Entries = append(listing.Entries, files...)
	return listing, nil
}

// FolderOf returns the folder to list for a path in a config: itself if it is one, and else the nearest above it.
func (s *Sandbox) FolderOf(configured string) string {
	name, inside := launch.Within(s.Dir, s.Absolute(configured))
	for name = filepath.ToSlash(name); inside && name != "."; name = path.Dir(name) {
		if info, err := os.Stat(filepath.Join(s.Dir, name)); err == nil && info.IsDir() && checkName(name) == nil {
			return name
		}
	}
	return ""
}

func checkFile(root *os.Root, name string) error {
	if info, err := root.Stat(name); err != nil || !info.Mode().IsRegular() {
		return notFound(name)
	}
	return checkWhole(root, name)
}

// logSuffixes end the names of the files in which SQLite keeps changes beside a database.
var logSuffixes = []string{"-wal", "-journal"}

// DatabaseOfLog returns the name of the SQLite database that a file of this name would belong to.
func DatabaseOfLog(name string) (database string, isLog bool) {
	for _, suffix := range logSuffixes {
		if database, isLog = strings.CutSuffix(name, suffix); isLog {
			return database, true
		}
	}
	return "", false
}

// checkWhole refuses a SQLite database that has changes in a file beside it. A copy of
// it would lack them, and another database under its name would be corrupted by them.
func checkWhole(root *os.Root, name string) error {
	for _, suffix := range logSuffixes {
		log := name + suffix
		if info, err := root.Stat(log); err == nil && info.Size() > 0 {
			return protocol.Configf("%s has changes that are still in %s", name, log).
				WithHint("wait until no run or other program is using it; if a run was killed, run its connection once more")
		}
	}
	return nil
}

// Open opens a regular file for reading.
func (s *Sandbox) Open(name string) (*os.File, error) {
	root, err := s.openRootFor(name)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := checkFile(root, name); err != nil {
		return nil, err
	}
	return root.Open(name)
}

// Remove deletes a regular file.
func (s *Sandbox) Remove(name string) error {
	root, err := s.openRootFor(name)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := checkFile(root, name); err != nil {
		return err
	}
	return root.Remove(name)
}

// placing is held from the last look at a name until a file has it.
var placing sync.Mutex

// Write stores a file, and makes its folders. The file appears only once it is whole.
// Unless replace is set, a name that is taken fails with [store.ErrExists].
func (s *Sandbox) Write(name string, content io.Reader, replace bool) error {
	root, err := s.openRootFor(name)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := checkFree(root, name, replace); err != nil {
		return err
	}
	partial := path.Join(path.Dir(name), ".upload-"+rand.Text())
	err = root.MkdirAll(path.Dir(name), 0o777)
	var f *os.File
	if err == nil {
		f, err = root.Create(partial)
	}
	if err != nil {
		return &protocol.Failure{Kind: protocol.ConfigError, Message: "cannot write " + name, Err: err, Hint: "choose another folder"}
	}
	defer func() { _ = root.Remove(partial) }() // it is gone if all went well
	_, err = io.Copy(f, content)
	if err := cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	placing.Lock()
	defer placing.Unlock()
	if err := checkFree(root, name, replace); err != nil {
		return err
	}
	return root.Rename(partial, name)
}

func checkFree(root *os.Root, name string, replace bool) error {
	info, err := root.Lstat(name)
	switch {
	case err != nil: // if it is not simply absent, writing says why
		return nil
	case !info.Mode().IsRegular():
		return protocol.Configf("%s is a folder or a link", name).WithHint("give the file another name")
	}
	if err := checkWhole(root, name); err != nil || replace {
		return err
	}
	return &protocol.Failure{Kind: protocol.ConfigError, Message: name, Err: store.ErrExists, Hint: "give the file another name, or add ?replace=true"}
}
