package docker

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// setMounts adds the command's mounts, and a user who can use them.
//
// Without capabilities, only the user's own uid can read the user's private
// files or make files that the user owns. Our images run as anyone. A third-party
// image may depend on its user, so it keeps it unless a mount rules that out.
func (r *request) setMounts(ctx context.Context, cmd launch.Command, img localImage, p *place) error {
	var decides fs.FileInfo
	var writes bool
	for _, m := range cmd.Mounts {
		info, err := os.Stat(m.Source)
		if err != nil {
			return &protocol.Failure{Kind: protocol.ConfigError, Message: "cannot mount " + m.Source, Hint: "check the path", Err: err}
		}
		binds, err := p.binds(m)
		if err != nil {
			return err
		}
		for _, bind := range binds {
			r.addMount(bind)
		}
		private := info.Mode()&0o004 == 0 || info.IsDir() && info.Mode()&0o001 == 0
		switch {
		case writes:
		case !m.ReadOnly:
			decides, writes = info, true
		case private, img.ours() && decides == nil:
			decides = info
		}
	}
	if decides == nil {
		return nil
	}
	r.config.User, r.host.GroupAdd = p.user(decides)
	if !img.ours() {
		tell(ctx, cmd, zerolog.InfoLevel, "%s runs as user %s, to use its mounts", cmd.Ref.Name(), r.config.User)
	}
	return nil
}

// addMount merges repeats, as when two paths in a config share a folder, which the engine would refuse.
func (r *request) addMount(m mount.Mount) {
	for i, earlier := range r.host.Mounts {
		if earlier.Source == m.Source && earlier.Target == m.Target {
			r.host.Mounts[i].ReadOnly = earlier.ReadOnly && m.ReadOnly
			return
		}
	}
	r.host.Mounts = append(r.host.Mounts, m)
}

// user returns who, inside a container, is the user that mounted a path.
func (p *place) user(mounted fs.FileInfo) (user string, groups []string) {
	if p.rootless && p.self == nil {
		return "0:0", nil
	}
	if os.Geteuid() == 0 { // as under sudo or in a container: act for the path's owner
		stat := mounted.Sys().(*syscall.Stat_t)
		return fmt.Sprintf("%d:%d", stat.Uid, stat.Gid), nil
	}
	ids, _ := os.Getgroups()
	for _, id := range ids {
		groups = append(groups, strconv.Itoa(id))
	}
	return fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid()), groups
}

// binds turns a path of the runner's into paths of the engine's. It refuses
// where the engine would take the same name to mean some other file.
func (p *place) binds(m launch.Mount) ([]mount.Mount, error) {
	source, err := filepath.EvalSymlinks(m.Source)
	if err != nil {
		return nil, err
	}
	if p.local || p.desktop {
		return []mount.Mount{{Type: mount.TypeBind, Source: source, Target: m.Target, ReadOnly: m.ReadOnly}}, nil
	}
	if p.self == nil {
		return nil, protocol.Configf("cannot mount %s: the Docker engine does not share this machine's files", m.Source).
			WithHint("use a builtin: or exec: connector, or run the runner where the engine is")
	}

	binds := make([]mount.Mount, 1) // the path itself, then what is mounted below it
	var nearest container.MountPoint
	for _, own := range p.self.Mounts {
		bind := mount.Mount{Type: mount.TypeBind, Source: p.hostPath(own), ReadOnly: m.ReadOnly || !own.RW}
		if rest, ok := launch.Within(own.Destination, source); ok {
			if len(own.Destination) > len(nearest.Destination) {
				bind.Source, bind.Target = path.Join(bind.Source, rest), m.Target
				nearest, binds[0] = own, bind
			}
		} else if rest, ok := launch.Within(source, own.Destination); ok && own.Source != "" {
			bind.Target = path.Join(m.Target, rest)
			binds = append(binds, bind)
		}
	}
	if nearest.Source == "" {
		return nil, protocol.Configf("cannot mount %s: it exists only inside the runner's container", m.Source).
			WithHint("keep it in a volume or a bind mount of that container, or use a builtin: connector")
	}
	return binds, nil
}

// hostPath returns where the engine finds one of the runner's own mounts.
func (p *place) hostPath(own container.MountPoint) string {
	for _, m := range p.self.HostConfig.Mounts {
		if path.Clean(m.Target) == own.Destination && m.VolumeOptions != nil {
			return path.Join(own.Source, m.VolumeOptions.Subpath)
		}
	}
	return own.Source
}
