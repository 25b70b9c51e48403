package docker

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"sync"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// A process is a connector's container.
type process struct {
	*daemon
	name  string // empty until it may exist
	fifos *fifos // nil if none are offered
	// pathOwner is the uid whose files OpenPath gives, or anyOwner.
	pathOwner int

	// alive ends with Close.
	alive context.Context
	end   context.CancelFunc

	attached *attachment
	stdin    *input

	routed chan struct{} // closed once stdout is set
	stdout io.Reader

	done chan struct{} // closed once exit and err are set
	exit launch.Exit
	err  error

	closed   sync.Once
	closeErr error
}

func newProcess(d *daemon) *process {
	p := &process{daemon: d, routed: make(chan struct{}), done: make(chan struct{})}
	p.alive, p.end = context.WithCancel(context.Background())
	return p
}

func (p *process) start(ctx context.Context, r request, cmd launch.Command) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := p.create(ctx, r); err != nil {
		return err
	}
	if len(cmd.Files) > 0 {
		files, err := archive(cmd.Files)
		if err == nil {
			err = p.api.CopyToContainer(ctx, p.name, "/", files, container.CopyToContainerOptions{})
		}
		if err != nil {
			return fmt.Errorf("copy in its files: %w", err)
		}
	}
	// With no log, output from before the attach would be lost.
	conn, err := p.api.ContainerAttach(ctx, p.name, container.AttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		return err
	}
	p.attached = newAttachment(conn)
	if err := p.api.ContainerStart(ctx, p.name, container.StartOptions{}); err != nil {
		return rejected(err)
	}
	if cmd.Stdin {
		p.stdin = &input{ready: make(chan struct{})}
	}
	go p.wait()
	go p.attached.run(p)
	go p.route(zerolog.Ctx(ctx))
	return nil
}

func (p *process) create(ctx context.Context, r request) error {
	// The engine would finish an abandoned call after we had cleaned up.
	patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	p.name = r.name
	if p.fifos != nil {
		offer := p.fifos.addTo(r)
		_, err := p.api.ContainerCreate(patient, &offer.config, &offer.host, nil, nil, r.name)
		if !cerrdefs.IsInvalidArgument(err) {
			return err
		}
		// An engine with a /tmp of its own does not find the folder.
		_ = p.fifos.close()
		p.fifos = nil
	}
	_, err := p.api.ContainerCreate(patient, &r.config, &r.host, nil, nil, r.name)
	return rejected(err)
}

// rejected marks the engine's errors that come from what the user chose.
func rejected(err error) error {
	if cerrdefs.IsInvalidArgument(err) || cerrdefs.IsNotFound(err) {
		return &protocol.Failure{Kind: protocol.ConfigError, Err: err, Hint: "check the connector's image, network, mounts and memory limit"}
	}
	return err
}

// route connects stdin and stdout to the FIFOs or to the engine, and cuts stdin at the end.
func (p *process) route(log *zerolog.Logger) {
	if p.fifos != nil && p.fifos.await() {
		log.Debug().Str("container", p.name).Msg("records pass through FIFOs")
		p.stdout = p.fifos.out
		close(p.routed)
		if p.stdin != nil {
			p.stdin.connect(p.fifos.in, p.fifos.in.Close)
			<-p.done
		}
		p.fifos.in.Close()
		return
	}
	log.Debug().Str("container", p.name).Msg("records pass through the Docker engine")
	p.stdout = p.attached.stdout
	close(p.routed)
	if p.stdin == nil {
		return
	}
	// Input has its own connection. One that is closed with unread input in it
	// is reset, which would destroy the last output if they shared it.
	conn, err := p.api.ContainerAttach(p.alive, p.name, container.AttachOptions{Stream: true, Stdin: true})
	if err != nil {
		p.stdin.fail(fmt.Errorf("attach to the connector's stdin: %w", err))
		p.signal("KILL") // it would wait for ever
		return
	}
	defer conn.Close()
	p.stdin.connect(conn.Conn, conn.CloseWrite)
	<-p.done
}

func (p *process) wait() {
	results, errs := p.api.ContainerWait(p.alive, p.name, container.WaitConditionNotRunning)
	var err error
	select {
	case err = <-errs:
	case result := <-results:
		p.exit.Code = int(result.StatusCode)
		if result.Error != nil {
			err = errors.New(result.Error.Message)
		}
	}
	switch {
	case err != nil && p.alive.Err() != nil:
		p.exit.Code = 128 + 9 // Close kills it
	case err != nil:
		p.err = &protocol.Failure{Kind: protocol.TransientError, Message: "lost track of the container " + p.name, Hint: "check that Docker is running", Err: err}
	case p.exit.Code != 0:
		if c, err := p.api.ContainerInspect(p.alive, p.name); err == nil {
			p.exit.OutOfMemory = c.State.OOMKilled
		}
	}
	if p.fifos != nil {
		p.fifos.out.End()
	}
	if p.stdin != nil {
		p.stdin.ended.Store(true)
	}
	close(p.done)
}

func (p *process) Stdin() io.WriteCloser {
	if p.stdin == nil {
		return nil
	}
	return p.stdin
}

func (p *process) Stdout() io.Reader { return stdout{p} }
func (p *process) Stderr() io.Reader { return p.attached.stderr }

type stdout struct{ p *process }

func (s stdout) Read(b []byte) (int, error) {
	<-s.p.routed
	n, err := s.p.stdout.Read(b)
	if errors.Is(err, io.EOF) {
		// Output is not known to be whole unless its writer is known to have ended.
		if _, unknown := s.p.Wait(); unknown != nil {
			err = unknown
		}
	}
	return n, err
}

// OpenFile implements [launch.FileReader].
func (p *process) OpenFile(name string) (io.ReadCloser, error) {
	return p.open(path.Join(filesDir, name))
}

// open returns the content of a file in the container.
func (p *process) open(file string) (io.ReadCloser, error) {
	body, _, err := p.api.CopyFromContainer(p.alive, p.name, file)
	if err != nil {
		return nil, err
	}
	files := tar.NewReader(body)
	if _, err := files.Next(); err != nil {
		return nil, errors.Join(err, body.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{files, body}, nil
}

func (p *process) Wait() (launch.Exit, error) {
	<-p.done
	return p.exit, p.err
}

func (p *process) Stop(grace time.Duration) {
	for _, step := range []struct {
		signal string
		wait   time.Duration
	}{{"TERM", grace}, {"KILL", callTimeout}} {
		go p.signal(step.signal)
		select {
		case <-p.done:
			return
		case <-time.After(step.wait):
		}
	}
	_ = p.Close() // the engine does not answer; the caller's own Close reports it
}

// signal ignores failure: the container has ended, or wait will find the engine gone.
func (p *process) signal(name string) { _ = p.api.ContainerKill(p.alive, p.name, name) }

func (p *process) Close() error {
	p.closed.Do(func() {
		p.end()
		if p.attached != nil {
			p.attached.close(os.ErrClosed)
		}
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		defer cancel()
		if p.name != "" {
			p.closeErr = p.remove(ctx, p.name)
		}
		p.closeErr = errors.Join(p.closeErr, p.fifos.close())
		<-p.swept // or a short command could exit before it had cleaned up
	})
	return p.closeErr
}
