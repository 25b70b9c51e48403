package process

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// clockSlack allows for file systems that round the time at which a file was written.
const clockSlack = 2 * time.Second

// OpenPath implements [launch.PathReader]. A child has the runner's own rights, so any path will do.
func (p *child) OpenPath(path string) (io.ReadCloser, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO would block
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return f, nil
}

// DiscardPath implements [launch.PathReader]. A file from before the child's start may be the user's data, so it stays.
func (p *child) DiscardPath(path string) {
	info, err := os.Lstat(path)
	if err == nil && info.Mode().IsRegular() && info.ModTime().After(p.started.Add(-clockSlack)) {
		_ = os.Remove(path) // one that stays costs only space
	}
}
