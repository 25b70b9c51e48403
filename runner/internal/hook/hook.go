// Package hook runs the commands that a pipeline file names for after a load.
//
// What a run has read or been told reaches a command only as data: on its
// standard input and in its variables, never in its command line.
package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

// DefaultTimeout is how long a command may take unless it is given a limit.
const DefaultTimeout = time.Hour

// A Command is one hook.
type Command struct {
	// Name is what messages call it.
	Name string
	// Args is the program and its arguments.
	Args []string
	Dir  string
	// Env holds more variables, and Withheld names those of the runner's that it does not get.
	Env      map[string]string
	Withheld []string
	// Secrets are to be masked in its output, besides those of the run.
	Secrets []string
	Timeout time.Duration
}

// Input is what a command is told of a run.
type Input struct {
	Stdin []byte
	Env   map[string]string
}

// Run runs the command, and gives each line of its output to log. When it has to be
// stopped, it and all that it started get SIGTERM, and SIGKILL after grace.
func (c *Command) Run(ctx context.Context, in Input, grace time.Duration, log func(line string)) error {
	tooLong := &protocol.Failure{
		Kind: protocol.SystemError, Message: fmt.Sprintf("it took longer than its timeout of %s", c.Timeout),
		Hint: `raise the hook's "timeout" if it needs longer`,
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, tooLong)
	defer cancel()

	output := &lineWriter{emit: log}
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = c.environment(cmd.Environ(), in.Env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(in.Stdin), output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = grace
	if err := cmd.Start(); err != nil {
		return startFailure(err)
	}
	defer guard(cmd.Process.Pid, grace)()
	err := cmd.Wait()
	output.flush()
	switch {
	case errors.Is(err, exec.ErrWaitDelay): // it succeeded in time, and has left a process in the background
		return nil
	case ctx.Err() != nil && err != nil:
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // none of them may be left
		return context.Cause(ctx)
	}
	return err
}

// environment leaves out the runner's own settings, which include its secret key and its store's password.
func (c *Command) environment(inherited []string, ofRun map[string]string) []string {
	env := slices.DeleteFunc(inherited, func(assignment string) bool {
		name, _, _ := strings.Cut(assignment, "=")
		return strings.HasPrefix(name, "LIGHTER_") || slices.Contains(c.Withheld, name)
	})
	for _, variables := range []map[string]string{c.Env, ofRun} {
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			env = append(env, name+"="+variables[name])
		}
	}
	return env
}

func startFailure(err error) error {
	failure := &protocol.Failure{Kind: protocol.SystemError, Message: "it cannot be started", Err: err}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		failure.Hint = `see that the program is on the runner's PATH, and that the hook's "dir" exists`
	}
	return failure
}
