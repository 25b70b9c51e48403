package connector

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/internal/datafile"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// ParseMount reads HOST:CONTAINER[:ro]. A relative HOST starts at dir.
func ParseMount(spec, dir string) (launch.Mount, error) {
	rest, readOnly := strings.CutSuffix(spec, ":ro")
	source, target, _ := strings.Cut(strings.TrimSuffix(rest, ":rw"), ":")
	if source == "" || !filepath.IsAbs(target) || strings.Contains(target, ":") {
		return launch.Mount{}, protocol.Configf("%q is not a mount", spec).
			WithHint("write HOST:CONTAINER or HOST:CONTAINER:ro, with an absolute path in the container")
	}
	source, err := absolute(dir, source)
	if err != nil {
		return launch.Mount{}, err
	}
	if _, err := os.Stat(source); err != nil {
		return launch.Mount{}, protocol.Configf("cannot mount %s: %v", source, err).WithHint("create it first")
	}
	return launch.Mount{Source: source, Target: target, ReadOnly: readOnly}, nil
}

func absolute(dir, path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}

// ResolveExecutable makes an exec: path absolute. A bare name is left to PATH.
func (e *Endpoint) ResolveExecutable() (err error) {
	if e.Ref.Kind == launch.Exec && strings.Contains(e.Ref.Target, "/") {
		e.Ref.Target, err = absolute(e.Dir, e.Ref.Target)
	}
	return err
}

// resolvePaths makes the local paths that the user wrote absolute, and mounts
// each at the same place, so that one config serves an image and a builtin.
func (c *Connector) resolvePaths(ctx context.Context, written json.RawMessage) (json.RawMessage, error) {
	c.mounts = slices.Clone(c.Endpoint.Mounts)
	tree := jsontree.Decode(written)
	for _, p := range c.Schema.Paths(written) {
		switch {
		case p.Value == "" || p.Value == datafile.Standard || strings.Contains(p.Value, "://") || c.remote && c.Endpoint.Placement.Holds(p.Value):
			continue
		case c.remote: // what it wrote there would be lost with the pod
			return nil, protocol.Configf("%s of %s is a local path, which a pod does not have", strings.Join(p.Path, "."), c).
				WithHint("use s3://, gs:// or sftp://, or an absolute path in one of the endpoint's kubernetes.volumes")
		case c.isolated && c.userMounts(p.Value):
			continue
		}
		path, err := absolute(c.Endpoint.Dir, p.Value)
		if err != nil {
			return nil, err
		}
		if datafile.IsNamed(path) && strings.HasSuffix(p.Value, "/") { // the slash says that it is a folder
			path += "/"
		}
		tree = jsontree.Set(tree, p.Path, path)
		if !c.isolated {
			continue
		}
		mount, err := c.mountFor(path, p.Access)
		if err != nil {
			return nil, &protocol.Failure{
				Kind: protocol.ConfigError, Message: "cannot use " + strings.Join(p.Path, ".") + " of " + c.String(), Err: err,
				Hint: "give a path that exists, in a folder below the root",
			}
		}
		if !slices.Contains(c.mounts, mount) {
			c.mounts = append(c.mounts, mount)
			access := map[bool]string{true: "read-only", false: "writable"}[mount.ReadOnly]
			zerolog.Ctx(ctx).Info().Msgf("mounting %s (%s) for %s", mount.Source, access, c)
		}
	}
	return protocol.Marshal(tree)
}

// userMounts reports whether the path is a place in the container that the user mounted.
func (c *Connector) userMounts(path string) bool {
	return slices.ContainsFunc(c.Endpoint.Mounts, func(m launch.Mount) bool {
		_, inside := launch.Within(m.Target, path)
		return inside
	})
}

func (c *Connector) mountFor(path string, access protocol.PathAccess) (launch.Mount, error) {
	if access == protocol.PathBeside || access == protocol.PathWrite && namesFile(path) {
		path = filepath.Dir(path)
	}
	path = filepath.Clean(path)
	_, err := os.Stat(path)
	for err != nil && access == protocol.PathRead && strings.ContainsAny(path, "*?[{") {
		path = filepath.Dir(path)
		_, err = os.Stat(path)
	}
	if err != nil && access != protocol.PathRead && c.Role != protocol.RoleSource {
		err = os.MkdirAll(path, 0o777)
	}
	if err == nil && path == "/" {
		err = errors.New("the whole file system would have to be mounted")
	}
	readOnly := access != protocol.PathWrite && access != protocol.PathBeside
	return launch.Mount{Source: path, Target: path, ReadOnly: readOnly}, err
}

// namesFile goes by the name only if nothing is there yet.
func namesFile(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return datafile.IsNamed(path)
	}
	return !info.IsDir()
}

var loopbackHost = regexp.MustCompile(`(?i)(^|//|[@=,(\s])(localhost|127(\.\d{1,3}){3}|\[::1\]|::1)($|[:/,?;&)\s])`)

func namesLoopback(config json.RawMessage) bool {
	for _, value := range jsontree.Leaves(jsontree.Decode(config)) {
		if s, ok := value.(string); ok && loopbackHost.MatchString(s) {
			return true
		}
	}
	return false
}

// ParseMemory reads a memory limit such as "512MiB" or "4g".
func ParseMemory(text string) (int64, error) {
	const least = 16 << 20
	bytes, err := units.RAMInBytes(text)
	if err != nil || bytes < least {
		return 0, protocol.Configf("%q is not a memory limit of at least 16MiB", text).WithHint("write a size such as 512MiB or 4GiB")
	}
	return bytes, nil
}
