package agent

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/process"
)

const service = "Agent"

// openedPath names the file of the latest OpenPath, as an output to read.
const openedPath = "path"

// A Service holds the calls that an agent answers, in the form that [rpc] wants.
type Service struct {
	dir      string
	launcher *process.Launcher

	mu        sync.Mutex
	processes []running
	closed    bool
}

type running struct {
	launch.Process
	// killsBefore is the container's count of OOM kills at the start.
	killsBefore string
	// opened is the file of the latest OpenPath, or nil.
	opened io.ReadCloser
}

// A Request holds the arguments of any call.
type Request struct {
	Process int
	Command launch.Command
	// Stdin and Stdout name FIFOs in the shared folder, or are empty.
	Stdin, Stdout string
	// Name is a file's, or "stdout", "stderr" or openedPath.
	Name  string
	Data  []byte
	Grace time.Duration
}

// A Reply holds the results of any call.
type Reply struct {
	Process    int
	Entrypoint []string
	Arch       string
	// Failure has no cause, since that could not be sent.
	Failure *protocol.Failure
	Exit    launch.Exit
	Data    []byte
}

// Describe gives the entry point that the image declares, if it does, and the machine's architecture.
func (s *Service) Describe(_ Request, reply *Reply) (err error) {
	reply.Arch = runtime.GOARCH
	reply.Entrypoint, err = shellquote.Split(os.Getenv(protocol.EnvEntrypoint))
	return err
}

// SingerDescriptor gives the descriptor that the image holds, or nothing.
func (s *Service) SingerDescriptor(_ Request, reply *Reply) error {
	f, err := os.Open(protocol.SingerFile)
	if err != nil {
		return nil //nolint:nilerr // it is some other image
	}
	defer f.Close()
	reply.Data, err = io.ReadAll(io.LimitReader(f, maxFile))
	return err
}

// Start starts a builtin or a program.
func (s *Service) Start(req Request, reply *Reply) (err error) {
	var stdin, stdout *os.File
	if req.Stdin != "" {
		if stdin, err = os.Open(filepath.Join(s.dir, req.Stdin)); err != nil {
			return err
		}
		defer stdin.Close()
	}
	if req.Stdout != "" {
		if stdout, err = os.OpenFile(filepath.Join(s.dir, req.Stdout), os.O_WRONLY, 0); err != nil {
			return err
		}
		defer stdout.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return net.ErrClosed
	}
	kills := oomKills()
	p, err := s.launcher.StartOn(context.Background(), req.Command, stdin, stdout)
	if err != nil {
		reply.Failure = &protocol.Failure{Kind: protocol.AsFailure(err).Kind, Message: err.Error()}
		return nil
	}
	reply.Process, s.processes = len(s.processes), append(s.processes, running{Process: p, killsBefore: kills})
	return nil
}

func (s *Service) process(req Request) running {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.processes[req.Process]
}

// Read gives the next part of an output, or nothing at its end.
func (s *Service) Read(req Request, reply *Reply) error {
	r, buf := s.process(req).Stderr(), make([]byte, chunk/16)
	switch req.Name {
	case "stdout":
		r, buf = s.process(req).Stdout(), make([]byte, chunk)
	case openedPath:
		r, buf = s.process(req).opened, make([]byte, chunk)
	}
	n, err := io.ReadAtLeast(r, buf, 1)
	reply.Data = buf[:n]
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Write adds to the input, or with no data ends it.
func (s *Service) Write(req Request, _ *Reply) error {
	in := s.process(req).Stdin()
	if len(req.Data) == 0 {
		_ = in.Close() // the process's end may have closed it
		return nil
	}
	_, err := in.Write(req.Data)
	return err
}

// ReadFile gives one of the command's files as it is now.
func (s *Service) ReadFile(req Request, reply *Reply) error {
	f, err := s.process(req).Process.(launch.FileReader).OpenFile(req.Name)
	if err != nil {
		return err
	}
	defer f.Close()
	reply.Data, err = io.ReadAll(io.LimitReader(f, maxFile))
	return err
}

// OpenPath is [launch.PathReader.OpenPath]. Read then gives the file.
func (s *Service) OpenPath(req Request, _ *Reply) error {
	f, err := s.process(req).Process.(launch.PathReader).OpenPath(req.Name)
	s.setOpened(req, f)
	return err
}

// DiscardPath is [launch.PathReader.DiscardPath].
func (s *Service) DiscardPath(req Request, _ *Reply) error {
	s.setOpened(req, nil)
	s.process(req).Process.(launch.PathReader).DiscardPath(req.Name)
	return nil
}

// setOpened closes the file that the process had open, and keeps f in its place.
func (s *Service) setOpened(req Request, f io.ReadCloser) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.processes[req.Process]
	if p.opened != nil {
		p.opened.Close()
	}
	p.opened = f
}

// Wait is [launch.Process.Wait].
func (s *Service) Wait(req Request, reply *Reply) (err error) {
	p := s.process(req)
	reply.Exit, err = p.Wait()
	reply.Exit.OutOfMemory = reply.Exit.Code != 0 && oomKills() != p.killsBefore
	return err
}

// Stop is [launch.Process.Stop].
func (s *Service) Stop(req Request, _ *Reply) error {
	s.process(req).Stop(req.Grace)
	return nil
}

// Close is [launch.Process.Close].
func (s *Service) Close(req Request, _ *Reply) error {
	s.setOpened(req, nil)
	return s.process(req).Close()
}

func (s *Service) closeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, p := range s.processes {
		_ = p.Close() // the container ends next
	}
}

// oomKills returns the kernel's count for this container, under either version of cgroups.
func oomKills() (count string) {
	for _, file := range []string{"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"} {
		text, _ := os.ReadFile(file)
		count += string(oomKillLine().Find(text))
	}
	return count
}

var oomKillLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^oom_kill \d+$`) })
