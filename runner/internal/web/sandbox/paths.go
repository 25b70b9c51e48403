package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// bucketCredentials are the config keys of which a bucket needs one, by its scheme.
var bucketCredentials = map[string][]string{"s3": {"access_key_id"}, "gs": {"credentials_json", "access_token"}}

func (s *Sandbox) checkPath(p configspec.Path, config map[string]any) error {
	key := configspec.KeyPath(p.Path)
	outside := protocol.Configf("%s must lie inside the server's data folder", key).
		WithHint("write a name such as exports/shop, with no .. or ~ and through no link that leads out; it starts at %s", s.Dir)
	if strings.Contains(p.Value, "..") || strings.HasPrefix(p.Value, "~") {
		return outside
	}
	if scheme, _, remote := strings.Cut(p.Value, "://"); remote {
		if scheme == "sftp" && p.Access != protocol.PathBeside { // a confined connector has neither the server's keys nor its agent
			return nil
		}
		keys := bucketCredentials[scheme]
		if keys == nil || p.Access == protocol.PathBeside {
			return outside
		}
		if config["anonymous"] != true && !slices.ContainsFunc(keys, func(key string) bool { return config[key] != nil && config[key] != "" }) {
			return refuse("the bucket needs %s unless it is public, since the server's own credentials are never lent", strings.Join(keys, " or "))
		}
		return nil
	}
	name, inside := launch.Within(s.Dir, s.Absolute(p.Value))
	if !inside || name == "." && p.Access == protocol.PathBeside {
		return outside
	}
	root, err := s.openRoot()
	if err != nil {
		return err
	}
	defer root.Close()
	links := linkCheck{root: root.FS()}
	if err = links.below(name); err == nil && p.Access == protocol.PathRead {
		if i := strings.IndexAny(name, `*?[{\`); i >= 0 { // a glob reaches all that is below its last plain folder
			err = links.below(filepath.Dir(name[:i+1]))
		}
	}
	if err != nil {
		outside.Err = err
		return outside
	}
	return nil
}

// Absolute returns where a local path in a config leads.
func (s *Sandbox) Absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(s.Dir, path)
}

// A linkCheck follows links within an [os.Root], which fails on any that leaves it.
type linkCheck struct {
	root fs.FS
	seen []fs.FileInfo
}

func (l *linkCheck) below(name string) error {
	info, err := fs.Stat(l.root, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || !info.IsDir() || slices.ContainsFunc(l.seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return err
	}
	l.seen = append(l.seen, info)
	return fs.WalkDir(l.root, name, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission): // a connector cannot list it either
			return nil
		case err == nil && entry.Type() == fs.ModeSymlink:
			return l.below(path)
		}
		return err
	})
}

// resolved returns an absolute path without links, as far as it exists.
func resolved(path string) string {
	path, _ = filepath.Abs(path)
	if actual, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return actual
	}
	return filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path))
}
