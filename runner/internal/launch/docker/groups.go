package docker

import (
	"bytes"
	"context"
	"io"
	"strconv"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/moby/sys/user"
)

// maxAccountFile is how much of an image's /etc/passwd and /etc/group is read.
const maxAccountFile = 1 << 20

// addImageGroups gives a container that runs as another user the groups of the image's own.
// Airbyte's Java images let only that user and its group read their entry script.
func (d *daemon) addImageGroups(ctx context.Context, r *request, img localImage) error {
	unstarted := newProcess(d)
	defer unstarted.Close()
	if err := unstarted.create(ctx, *r); err != nil {
		return err
	}
	passwd, err := unstarted.readAccountFile("/etc/passwd")
	if err != nil {
		return err
	}
	group, err := unstarted.readAccountFile("/etc/group")
	if err != nil {
		return err
	}
	own, err := user.GetExecUser(img.user, nil, bytes.NewReader(passwd), bytes.NewReader(group))
	if err != nil {
		return err
	}
	for _, id := range append(own.Sgids, own.Gid) {
		r.host.GroupAdd = append(r.host.GroupAdd, strconv.Itoa(id))
	}
	return nil
}

// readAccountFile returns nothing for a file that the image lacks.
func (p *process) readAccountFile(path string) ([]byte, error) {
	file, err := p.open(path)
	if cerrdefs.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxAccountFile))
}
