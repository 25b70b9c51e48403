package docker

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

// anyOwner lets a container hand over a file whoever owns it.
const anyOwner = -1

// pathOwner returns the uid that must own a file for the container to hand it over.
//
// The engine reads as root, so it could reach files in a mount that are closed to the
// container's user. A user who is given by name is the image's own choice, which might as well be root.
func pathOwner(r request, img localImage) int {
	user, _, _ := strings.Cut(cmp.Or(r.config.User, img.user, "0"), ":")
	uid, err := strconv.Atoi(user)
	if err != nil || len(r.host.Mounts) == 0 {
		return anyOwner
	}
	return uid
}

// OpenPath implements [launch.PathReader]. The engine resolves the path inside the container.
//
// It also locks the container for as long as it sends the file, which would hold up a
// stop behind a slow reader. So the file is first copied to one that has no name.
func (p *process) OpenPath(path string) (io.ReadCloser, error) {
	body, _, err := p.api.CopyFromContainer(p.alive, p.name, path)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	files := tar.NewReader(body)
	header, err := files.Next()
	switch {
	case err != nil:
		return nil, err
	case header.Typeflag != tar.TypeReg:
		return nil, fmt.Errorf("%s is not a regular file", path)
	case p.pathOwner != anyOwner && header.Uid != p.pathOwner:
		return nil, fmt.Errorf("%s does not belong to the container's user", path)
	}
	copied, err := os.CreateTemp("", "lighter-path-")
	if err != nil {
		return nil, err
	}
	err = os.Remove(copied.Name()) // so that even a crash leaves nothing
	if err == nil {
		_, err = io.Copy(copied, files)
	}
	if err == nil {
		_, err = copied.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, copied.Close())
	}
	return copied, nil
}

// DiscardPath implements [launch.PathReader]. The engine has no call that removes a file, so it goes with the container.
func (p *process) DiscardPath(string) {}
