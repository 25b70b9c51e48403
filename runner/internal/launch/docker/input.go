package docker

import (
	"io"
	"os"
	"sync/atomic"
	"syscall"
)

// An input is a container's stdin, which can be used before it is connected.
type input struct {
	ready chan struct{} // closed once w and eof, or err, are set
	w     io.Writer
	eof   func() error
	err   error

	closed, ended atomic.Bool
}

func (in *input) connect(w io.Writer, eof func() error) {
	in.w, in.eof = w, eof
	close(in.ready)
}

func (in *input) fail(err error) {
	in.err = err
	close(in.ready)
}

func (in *input) Write(p []byte) (int, error) {
	<-in.ready
	switch {
	case in.err != nil:
		return 0, in.err
	case in.closed.Load():
		return 0, os.ErrClosed
	case in.ended.Load():
		return 0, syscall.EPIPE
	}
	return in.w.Write(p)
}

// Close does not wait. Sending EOF fails only if nobody is left to read it.
func (in *input) Close() error {
	if !in.closed.Swap(true) {
		go func() {
			<-in.ready
			if in.err == nil {
				_ = in.eof()
			}
		}()
	}
	return nil
}
