package singer

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// faultGrace is how long a tap has to end once the adapter has found a fault.
const faultGrace = 5 * time.Second

// A session is the [launch.Process] that the runner sees: one command, which
// runs the tap or target as often as it needs, one run at a time.
type session struct {
	launcher   *Launcher
	cmd        launch.Command
	descriptor *descriptor
	// identity changes whenever the program or its descriptor is known to.
	identity string
	plugin   *plugin
	config   object

	// ctx ends with Stop or Close.
	ctx    context.Context
	cancel context.CancelFunc
	// Each write to stdout is of whole lines, so any goroutine may write.
	stdin, stdout, stderr pipe

	// ignoredActivation says that a target has logged that it does nothing on ACTIVATE_VERSION.
	ignoredActivation atomic.Bool

	mu      sync.Mutex
	current launch.Process

	done chan struct{} // closed once exit is set
	exit launch.Exit
}

type pipe struct {
	r *io.PipeReader
	w *io.PipeWriter
}

func newSession(ctx context.Context, l *Launcher, cmd launch.Command, d *descriptor, programDigest string) *session {
	s := &session{
		launcher: l, cmd: cmd, descriptor: d, done: make(chan struct{}),
		identity: digest(cmd.Ref.String(), d.text, programDigest),
	}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	for _, p := range []*pipe{&s.stdin, &s.stdout, &s.stderr} {
		p.r, p.w = io.Pipe()
	}
	return s
}

// An exitError is a run that did not exit 0. The session ends in the same way.
type exitError struct {
	launch.Exit
	// reason is the line of its log that most likely says why.
	reason string
}

func (e *exitError) Error() string { return e.reason }

func (s *session) serve() {
	err := s.answer()
	s.stdin.r.Close()
	if failed, ok := errors.AsType[*exitError](err); ok {
		s.exit = failed.Exit
	} else if err != nil {
		s.exit.Code = 1
		_ = s.report(protocol.StreamID{}, protocol.AsFailure(err)) // fails only if nobody listens
	}
	close(s.done)
	s.stdout.w.Close()
	s.stderr.w.Close()
}

func (s *session) file(name string) []byte {
	for _, f := range s.cmd.Files {
		if f.Name == name {
			return f.Data
		}
	}
	return nil
}

func (s *session) send(m *protocol.Message) error {
	line, err := protocol.Encode(m)
	if err == nil {
		_, err = s.stdout.w.Write(line)
	}
	return err
}

// report fails one stream, or the command if stream is zero.
func (s *session) report(stream protocol.StreamID, f *protocol.Failure) error {
	trace := f.Trace()
	if stream.Name != "" {
		trace.Stream = new(stream.Descriptor())
	}
	return s.send(protocol.Trace{Type: protocol.TraceError, Error: trace}.Message())
}

func (s *session) notify(n protocol.Notice) { _ = s.send(n.Trace()) } // the next record finds a closed output

// start starts the program with c's arguments, files and input. The caller must Close it.
func (s *session) start(c launch.Command) (launch.Process, error) {
	cmd := s.cmd
	cmd.Ref, cmd.Args, cmd.Files, cmd.Stdin, cmd.Env = s.descriptor.program, c.Args, c.Files, c.Stdin, nil
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	p, err := s.launcher.inner.Start(s.ctx, cmd)
	if err == nil {
		s.current = p
	}
	return p, err
}

// run runs the program with its config, to its end. talk must read its output
// to the end, or fail.
func (s *session) run(c launch.Command, talk func(launch.Process) error) (err error) {
	c.Files = append([]launch.File{{Flag: "--config", Name: configFile, Data: s.config.raw()}}, c.Files...)
	p, err := s.start(c)
	if err != nil {
		return err
	}
	defer p.Close()
	defer s.watchConfig(p)()
	reason := make(chan string)
	go func() { reason <- s.forwardLog(p.Stderr()) }()

	fault := talk(p)
	if fault != nil {
		go p.Stop(faultGrace)
		_, _ = io.Copy(io.Discard, p.Stdout()) // the run has failed already
	}
	exit, err := p.Wait()
	failed := &exitError{exit, <-reason}
	crashed := exit.Code > 0 && exit.Code < 128 || exit.OutOfMemory
	switch {
	case fault != nil && (!crashed || !errors.Is(fault, errCutOff)):
		return fault
	case err != nil:
		return err
	case exit.Code != 0:
		return failed
	}
	return s.ctx.Err() // one that was told to stop may well exit 0
}

// end lets no further run start, and returns the latest one, or nil.
func (s *session) end() launch.Process {
	s.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

func (s *session) Stdin() io.WriteCloser {
	if !s.cmd.Stdin {
		return nil
	}
	return s.stdin.w
}

func (s *session) Stdout() io.Reader { return s.stdout.r }
func (s *session) Stderr() io.Reader { return s.stderr.r }

// Wait needs the output to be drained, as it does for a program whose pipe is full.
func (s *session) Wait() (launch.Exit, error) {
	<-s.done
	return s.exit, nil
}

func (s *session) Stop(grace time.Duration) {
	if p := s.end(); p != nil {
		p.Stop(grace)
	}
}

func (s *session) Close() (err error) {
	s.stdin.r.Close()
	s.stdout.r.Close()
	s.stderr.r.Close()
	if p := s.end(); p != nil {
		err = p.Close()
	}
	<-s.done
	return err
}
