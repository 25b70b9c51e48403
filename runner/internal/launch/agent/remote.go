package agent

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/internal/pipe"
)

// A remote is a [launch.Process] that an agent runs.
type remote struct {
	client         *Client
	id             int
	stdin          io.WriteCloser
	stdout, stderr io.Reader
	// in and out are our ends of the FIFOs, or nil.
	in  *os.File
	out *pipe.Reader

	done chan struct{} // closed once exit and err are set
	exit launch.Exit
	err  error

	closed   sync.Once
	closeErr error
}

func (p *remote) call(method string, req Request) (Reply, error) {
	req.Process = p.id
	return p.client.call(method, req)
}

func (p *remote) start(req Request) (err error) {
	defer func() {
		if err != nil {
			p.closeFIFOs()
		}
	}()
	p.stdout, p.stderr = &output{p: p, name: "stdout"}, &output{p: p, name: "stderr"}
	if req.Command.Stdin {
		p.stdin = input{p}
	}
	if dir := p.client.opts.Dir; dir != "" {
		n := p.client.fifos.Add(1)
		req.Stdout = fmt.Sprint("stdout-", n)
		defer os.Remove(filepath.Join(dir, req.Stdout))
		out, err := pipe.MakeFIFO(filepath.Join(dir, req.Stdout), os.O_RDONLY|syscall.O_NONBLOCK)
		if err != nil {
			return err
		}
		p.out = pipe.NewReader(out)
		p.stdout = p.out
		if req.Command.Stdin {
			req.Stdin = fmt.Sprint("stdin-", n)
			defer os.Remove(filepath.Join(dir, req.Stdin))
			// This end lets ours open. Once it is closed, a write fails when the connector has gone.
			reader, err := pipe.MakeFIFO(filepath.Join(dir, req.Stdin), os.O_RDONLY|syscall.O_NONBLOCK)
			if err != nil {
				return err
			}
			defer reader.Close()
			if p.in, err = os.OpenFile(reader.Name(), os.O_WRONLY|syscall.O_NONBLOCK, 0); err != nil {
				return err
			}
			p.stdin = p.in
		}
	}
	reply, err := p.client.call("Start", req)
	if err != nil {
		return err
	} else if f := reply.Failure; f != nil && f.Kind == protocol.ConfigError {
		return f.WithHint(EntrypointHint)
	} else if f != nil {
		return f
	}
	p.id = reply.Process
	go p.await()
	return nil
}

func (p *remote) await() {
	defer close(p.done)
	reply, err := p.call("Wait", Request{})
	p.exit, p.err = reply.Exit, err
	if p.out != nil {
		p.out.End()
	}
	if p.in != nil {
		p.in.Close()
	}
}

func (p *remote) Stdin() io.WriteCloser { return p.stdin }
func (p *remote) Stdout() io.Reader     { return p.stdout }
func (p *remote) Stderr() io.Reader     { return p.stderr }

// OpenFile implements [launch.FileReader].
func (p *remote) OpenFile(name string) (io.ReadCloser, error) {
	reply, err := p.call("ReadFile", Request{Name: name})
	return io.NopCloser(bytes.NewReader(reply.Data)), err
}

// OpenPath implements [launch.PathReader].
func (p *remote) OpenPath(path string) (io.ReadCloser, error) {
	if _, err := p.call("OpenPath", Request{Name: path}); err != nil {
		return nil, err
	}
	return io.NopCloser(&output{p: p, name: openedPath}), nil
}

// DiscardPath implements [launch.PathReader].
func (p *remote) DiscardPath(path string) {
	_, _ = p.call("DiscardPath", Request{Name: path}) // a broken link shows in the next read
}

func (p *remote) Wait() (launch.Exit, error) {
	<-p.done
	return p.exit, p.err
}

// patience is how long an agent may take over what it should do at once. One that
// takes longer has been stopped or starved, and counts as lost.
const patience = time.Minute

// end makes a call that ends the process within grace, and waits for that.
func (p *remote) end(method string, grace time.Duration) error {
	defer time.AfterFunc(grace+patience, p.client.Close).Stop()
	_, err := p.call(method, Request{Grace: grace})
	<-p.done
	if p.err != nil { // the container has taken everything with it
		return nil
	}
	return err
}

func (p *remote) Stop(grace time.Duration) { _ = p.end("Stop", grace) }

func (p *remote) Close() error {
	p.closed.Do(func() {
		p.closeErr = p.end("Close", 0)
		p.closeFIFOs()
	})
	return p.closeErr
}

func (p *remote) closeFIFOs() {
	if p.in != nil {
		p.in.Close()
	}
	if p.out != nil {
		p.out.Close()
	}
}

// An output is read over the link.
type output struct {
	p    *remote
	name string
	rest []byte
}

func (o *output) Read(b []byte) (int, error) {
	if len(o.rest) == 0 {
		reply, err := o.p.call("Read", Request{Name: o.name})
		if err != nil {
			return 0, err
		}
		if o.rest = reply.Data; len(o.rest) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(b, o.rest)
	o.rest = o.rest[n:]
	return n, nil
}

// An input is written over the link.
type input struct{ p *remote }

func (in input) Write(b []byte) (n int, err error) {
	for data := range slices.Chunk(b, chunk) {
		if _, err := in.p.call("Write", Request{Data: data}); err != nil {
			return n, err
		}
		n += len(data)
	}
	return n, nil
}

func (in input) Close() error {
	_, err := in.p.call("Write", Request{})
	return err
}
