package process

import (
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/internal/pipe"
	"github.com/lighterdata/lighter/runner/internal/launch/internal/scratch"
)

// guardScript waits for EOF on a pipe that only the runner holds, which comes
// when the runner dies, and then takes the files and its whole group with it.
const guardScript = `trap '' TERM HUP; read -r _; [ -z "$1" ] || rm -rf -- "$1"; kill -s KILL 0`

// A child is a running connector.
type child struct {
	dir            *scratch.Dir
	started        time.Time
	stdin          io.WriteCloser
	stdout, stderr *pipe.Reader
	ours           []io.Closer // our ends of the pipes

	mu    sync.Mutex
	group int // 0 once the id may be another's

	done chan struct{} // closed once exit and err are set
	exit launch.Exit
	err  error

	closed   sync.Once
	closeErr error
}

func (p *child) start(cmd *exec.Cmd, takesInput bool, stdin, stdout *os.File) error {
	for _, stream := range []struct {
		theirs *io.Writer
		ours   **pipe.Reader
	}{{&cmd.Stdout, &p.stdout}, {&cmd.Stderr, &p.stderr}} {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		defer w.Close()
		*stream.theirs, *stream.ours = w, pipe.NewReader(r)
		p.ours = append(p.ours, r)
	}
	if stdout != nil {
		cmd.Stdout = stdout
	}
	pipe.Grow(cmd.Stdout.(*os.File))
	if stdin != nil {
		cmd.Stdin = stdin
	} else if takesInput {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		defer r.Close()
		pipe.Grow(w)
		cmd.Stdin, p.stdin = r, w
		p.ours = append(p.ours, w)
	}

	started := make(chan error)
	go p.run(cmd, started)
	return <-started
}

// run starts cmd, reports that, and sees it to its end.
func (p *child) run(cmd *exec.Cmd, started chan<- error) {
	// The parent-death signal is tied to the thread that starts the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	guard := p.startGuard()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: p.group}
	dieWithParent(cmd.SysProcAttr)
	err := cmd.Start()
	if err == nil && guard == nil {
		p.group = cmd.Process.Pid
	}
	started <- err
	if err == nil {
		err = cmd.Wait()
	}

	p.signal(syscall.SIGKILL)
	p.mu.Lock()
	p.group = 0
	p.mu.Unlock()
	if guard != nil {
		_ = guard.Wait()
	}

	if cmd.ProcessState == nil {
		p.err = err
	} else if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		p.exit.Code = 128 + int(status.Signal())
	} else {
		p.exit.Code = status.ExitStatus()
	}
	p.stdout.End()
	p.stderr.End()
	if p.stdin != nil {
		p.stdin.Close()
	}
	close(p.done)
}

// startGuard founds the process group with a shell that runs [guardScript]. It
// returns nil where there is no shell, as in the runner's own image.
func (p *child) startGuard() *exec.Cmd {
	guard := exec.Command("/bin/sh", "-c", guardScript, "lighter-guard")
	if p.dir != nil {
		guard.Args = append(guard.Args, p.dir.Path)
	}
	guard.Env = []string{"PATH=/usr/bin:/bin"}
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// guard keeps the pipe open until it has been waited for.
	if _, err := guard.StdinPipe(); err != nil || guard.Start() != nil {
		return nil
	}
	p.group = guard.Process.Pid
	return guard
}

func (p *child) signal(sig syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.group != 0 {
		_ = syscall.Kill(-p.group, sig) // fails only if the group is empty
	}
}

func (p *child) Stdin() io.WriteCloser { return p.stdin }
func (p *child) Stdout() io.Reader     { return p.stdout }
func (p *child) Stderr() io.Reader     { return p.stderr }

// OpenFile implements [launch.FileReader].
func (p *child) OpenFile(name string) (io.ReadCloser, error) {
	if p.dir == nil {
		return nil, os.ErrNotExist
	}
	return os.OpenInRoot(p.dir.Path, name)
}

func (p *child) Wait() (launch.Exit, error) {
	<-p.done
	return p.exit, p.err
}

func (p *child) Stop(grace time.Duration) {
	p.signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(grace):
		p.signal(syscall.SIGKILL)
		<-p.done
	}
}

func (p *child) Close() error {
	p.closed.Do(func() {
		p.signal(syscall.SIGKILL)
		<-p.done
		p.closeErr = p.release()
	})
	return p.closeErr
}

func (p *child) release() error {
	for _, f := range p.ours {
		f.Close()
	}
	return p.dir.Remove()
}
