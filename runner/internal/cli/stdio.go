package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/lighterdata/lighter/internal/datafile"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/process"
)

// This file lets a connection read standard input and write standard output.

// shared returns what builtins get from the runner.
func (a *app) shared() process.Shared {
	shared := process.Shared{Input: a.input, Output: a.output}
	if a.storeURL == "" || a.stateDir != "" {
		shared.Keep, _ = filepath.Abs(a.dir()) // without it they keep what they must beside their data
	}
	return shared
}

// pathOf returns the path in an endpoint's config, or "".
func pathOf(e connector.Endpoint) string {
	path, _ := e.Config.Get("path").Text()
	return path
}

func usesStandard(e connector.Endpoint) bool {
	return e.Ref.Kind == launch.Builtin && strings.HasSuffix(e.Ref.Target, "-file") && pathOf(e) == datafile.Standard
}

// isStandardOutput reports whether the shell has redirected standard output to that file.
func isStandardOutput(path string) bool {
	output, outputErr := os.Stdout.Stat()
	file, fileErr := os.Stat(path)
	return outputErr == nil && fileErr == nil && os.SameFile(output, file)
}

// useDevice lets a location that is a pipe or a device take the place of standard input or output.
func (a *app) useDevice(at *location) {
	switch {
	case at.device == "":
	case at.isWritten:
		a.outputDevice = at.device
	default:
		a.inputDevice = at.device
	}
}

// openDevice waits until a pipe has its other end, or the run is stopped.
func openDevice(ctx context.Context, path string, flag int) (*os.File, error) {
	var file *os.File
	err := untilStopped(ctx, func() (err error) {
		file, err = os.OpenFile(path, flag, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

// untilStopped runs work that cannot be interrupted, and leaves it behind if the run is stopped.
func untilStopped(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// attachStdio makes ready what a connection's ends need of the two.
func (a *app) attachStdio(ctx context.Context, conn *engine.Connection) error {
	if usesStandard(conn.Dest) {
		conn.Retries = 0 // rows that have gone out cannot be taken back
		if err := a.attachOutput(ctx); err != nil {
			return err
		}
	}
	return a.attachInput(ctx, conn.Source)
}

func (a *app) attachOutput(ctx context.Context) (err error) {
	a.output, a.stdout = os.Stdout, os.Stderr
	a.console.live = false // it would erase what the reader prints on the same terminal
	if a.outputDevice != "" {
		a.output, err = openDevice(ctx, a.outputDevice, os.O_WRONLY)
	}
	return err
}

// attachInput copies all of standard input to a file with no name, if the source
// reads that. Types are learnt from all rows, and a retry needs them again.
func (a *app) attachInput(ctx context.Context, source connector.Endpoint) error {
	switch {
	case !usesStandard(source):
		return nil
	case a.input != nil:
		return protocol.Configf("only one of the source and the destination can be standard input or a pipe").WithHint("save the other to a file")
	case a.inputDevice == "" && term.IsTerminal(int(os.Stdin.Fd())):
		return protocol.Configf("the source is standard input, but nothing is piped in").WithHint("pipe the rows in, or name a file")
	}
	copied, err := os.CreateTemp("", "lighter-input-")
	if err != nil {
		return noRoomForInput(err)
	}
	a.input = copied
	if err := os.Remove(copied.Name()); err != nil {
		return noRoomForInput(err)
	}
	from := os.Stdin
	if a.inputDevice != "" {
		from, err = openDevice(ctx, a.inputDevice, os.O_RDONLY)
		if err != nil {
			return err
		}
		defer from.Close()
	}
	return untilStopped(ctx, func() error { return copyInput(copied, from) })
}

func copyInput(to, from *os.File) error {
	size, err := io.Copy(to, from)
	switch {
	case err != nil:
		return noRoomForInput(err)
	case size == 0: // as when the command before the pipe has failed
		return protocol.Configf("standard input is empty, so nothing was loaded").WithHint("check the command that feeds it")
	}
	return nil
}

func noRoomForInput(err error) error {
	return &protocol.Failure{
		Kind: protocol.SystemError, Message: "cannot copy standard input to " + os.TempDir(), Err: err,
		Hint: "set TMPDIR to a folder with room for all of it",
	}
}

// exitClosedPipe is the code that a shell gives any program whose reader has gone.
const exitClosedPipe = exitCode(128 + syscall.SIGPIPE)

// endedByClosedPipe reports whether the reader of standard output has had enough, as head does.
func endedByClosedPipe(r *engine.Result) bool {
	return r.Error != nil && strings.HasSuffix(r.Error.Message, protocol.OutputClosed)
}
