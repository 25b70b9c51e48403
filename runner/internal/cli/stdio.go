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

// attachStdio makes ready what a connection's ends need of the two.
func (a *app) attachStdio(ctx context.Context, conn *engine.Connection) error {
	if usesStandard(conn.Dest) {
		a.output, a.stdout = os.Stdout, os.Stderr
		a.console.live = false // it would erase what the reader prints on the same terminal
		conn.Retries = 0       // rows that have gone out cannot be taken back
	}
	return a.attachInput(ctx, conn.Source)
}

// attachInput copies all of standard input to a file with no name, if the source
// reads that. Types are learnt from all rows, and a retry needs them again.
func (a *app) attachInput(ctx context.Context, source connector.Endpoint) error {
	switch {
	case !usesStandard(source):
		return nil
	case a.input != nil:
		return protocol.Configf("standard input can be only one of the two ends").WithHint("save the other to a file")
	case term.IsTerminal(int(os.Stdin.Fd())):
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
	done := make(chan error, 1)
	go func() { done <- copyInput(copied) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func copyInput(to *os.File) error {
	size, err := io.Copy(to, os.Stdin)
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
