// Package process starts exec: and builtin: connectors as child processes.
//
// A connector and all that it starts form a process group of their own. A
// terminal's Ctrl-C therefore reaches only the runner, which decides how to
// stop, and nothing in the group outlives the connector or the runner.
package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/internal/scratch"
)

// BuiltinCommand is the argument that makes the runner act as the builtin
// connector named by the next one.
const BuiltinCommand = "__connector"

var machineSetting = regexp.MustCompile(`(?i)^(TMPDIR|SSL_CERT_(FILE|DIR)|(HTTPS?|NO)_PROXY)=`)

// Options configure a [Launcher].
type Options struct {
	// Self is the program that holds the builtins; by default, this one.
	Self string
	// Builtins gives each builtin's spec by name. If nil, any name is tried.
	Builtins map[string]func() *protocol.Spec
	// TempDir is where a connector's files are kept; by default, [os.TempDir].
	TempDir string
	// Shared, if set, is asked at each start of a builtin.
	Shared func() Shared
}

// Shared is what a builtin gets from the runner. Each part may be missing.
type Shared struct {
	// Input is a file with all of the runner's standard input, and Output its standard output.
	Input, Output *os.File
	// Keep is a folder of the store.
	Keep string
}

func (s Shared) giveTo(cmd *exec.Cmd) {
	// pass returns the number that the child knows the file by.
	pass := func(f *os.File) int {
		cmd.ExtraFiles = append(cmd.ExtraFiles, f)
		return syscall.Stderr + len(cmd.ExtraFiles)
	}
	if s.Input != nil {
		cmd.Env = append(cmd.Env, fmt.Sprintf("%s=/dev/fd/%d", protocol.EnvInput, pass(s.Input)))
	}
	if s.Output != nil {
		cmd.Env = append(cmd.Env, fmt.Sprintf("%s=%d", protocol.EnvOutput, pass(s.Output)))
	}
	if s.Keep != "" {
		cmd.Env = append(cmd.Env, protocol.EnvKeep+"="+s.Keep)
	}
}

// A Launcher is a [launch.Launcher] for [launch.Exec] and [launch.Builtin].
type Launcher struct {
	opts  Options
	sweep sync.Once
}

// New returns a launcher. It does no work until it is used.
func New(opts Options) *Launcher { return &Launcher{opts: opts} }

// Inspect implements [launch.Launcher]. It gives no digest, since a program can
// change while its file does not, as a script that loads a library does.
func (l *Launcher) Inspect(_ context.Context, ref launch.Ref) (launch.Info, error) {
	var info launch.Info
	if _, err := l.resolve(ref); err != nil {
		return info, err
	}
	if spec := l.opts.Builtins[ref.Target]; ref.Kind == launch.Builtin && spec != nil {
		info.Spec = spec()
	}
	return info, nil
}

// Start implements [launch.Launcher].
func (l *Launcher) Start(ctx context.Context, c launch.Command) (launch.Process, error) {
	return l.StartOn(ctx, c, nil, nil)
}

// StartOn is [Launcher.Start] with files of the caller's in place of pipes. Either
// may be nil. The process then has no Stdin, or a Stdout that stays empty.
func (l *Launcher) StartOn(ctx context.Context, c launch.Command, stdin, stdout *os.File) (launch.Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	argv, err := l.resolve(c.Ref)
	if err != nil {
		return nil, err
	}
	l.sweep.Do(func() { scratch.Sweep(l.opts.TempDir) })

	cmd := exec.Command(argv[0], append(argv[1:], c.Args...)...)
	// The runner's own settings include its secret key and its store's password.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "LIGHTER_") || c.Bare && !machineSetting.MatchString(v)
	})
	cmd.Env = append(cmd.Env, c.Env...)
	if c.Ref.Kind == launch.Builtin && l.opts.Shared != nil {
		l.opts.Shared().giveTo(cmd)
	}

	p := &child{started: time.Now(), done: make(chan struct{})}
	if p.dir, err = l.writeFiles(cmd, c.Files); err == nil {
		err = p.start(cmd, c.Stdin, stdin, stdout)
	}
	if err != nil {
		_ = p.release()
		return nil, startFailure(c.Ref, cmd.Path, err)
	}
	return p, nil
}

// resolve returns the start of the connector's command line.
func (l *Launcher) resolve(ref launch.Ref) ([]string, error) {
	switch ref.Kind {
	case launch.Exec:
		path, err := exec.LookPath(ref.Target)
		if err != nil {
			hint := "give the path of an executable, such as exec:./my-connector, or the name of one on PATH"
			if errors.Is(err, fs.ErrPermission) {
				hint = "make it executable: chmod +x " + ref.Target
			}
			return nil, &protocol.Failure{Kind: protocol.ConfigError, Message: "cannot start " + ref.String(), Hint: hint, Err: errors.Unwrap(err)}
		}
		return []string{path}, nil
	case launch.Builtin:
		if _, ok := l.opts.Builtins[ref.Target]; !ok && l.opts.Builtins != nil {
			return nil, unknownBuiltin(ref.Target, slices.Sorted(maps.Keys(l.opts.Builtins)))
		}
		self, err := l.opts.Self, error(nil)
		if self == "" {
			self, err = os.Executable()
		}
		return []string{self, BuiltinCommand, ref.Target}, err
	default:
		return nil, fmt.Errorf("%s is not a program", ref)
	}
}

func unknownBuiltin(name string, names []string) error {
	hint := "the builtins are " + strings.Join(names, ", ")
	if near := suggest.Closest(name, names); near != "" {
		hint = fmt.Sprintf("did you mean builtin:%s? All of %s", near, hint)
	}
	return protocol.Configf("there is no builtin connector %q", name).WithHint("%s", hint)
}

// writeFiles puts files in a private folder and names them on cmd's command line.
func (l *Launcher) writeFiles(cmd *exec.Cmd, files []launch.File) (*scratch.Dir, error) {
	if len(files) == 0 {
		return nil, nil
	}
	dir, err := scratch.New(l.opts.TempDir)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		path := filepath.Join(dir.Path, f.Name)
		if err := os.WriteFile(path, f.Data, 0o600); err != nil {
			return dir, err
		}
		cmd.Args = append(cmd.Args, f.Flag, path)
	}
	return dir, nil
}

func startFailure(ref launch.Ref, program string, err error) error {
	f := &protocol.Failure{Kind: protocol.SystemError, Message: "cannot start " + ref.String(), Err: err}
	if pe, ok := errors.AsType[*fs.PathError](err); !ok || pe.Path != program {
		return f
	}
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		f.Kind, f.Hint = protocol.ConfigError, "a script must start with a #! line, and a binary must be built for this system"
	case errors.Is(err, fs.ErrNotExist):
		f.Kind, f.Hint = protocol.ConfigError, "check that the interpreter on its #! line is installed, and that the line does not end in CRLF"
	}
	return f
}
