package connector

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte/cdk"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

const (
	// maxStderrLine is the longest line of stderr that is logged. A longer one is
	// left out whole, since cutting it could split a secret and so unmask it.
	maxStderrLine = 1 << 20
	maxFailures   = 1000
	lastWordsKept = 5
)

// A Call is a running command. One goroutine reads Lines and calls Handle, then Wait.
type Call struct {
	Lines *protocol.LineReader
	Stdin io.WriteCloser

	ctx        context.Context
	client     *Client
	process    launch.Process
	session    bool
	idle       bool // a session that waits for a request
	log        zerolog.Logger
	stderrDone chan struct{}
	failures   []*Error
	exit       launch.Exit

	mu   sync.Mutex
	last []string // the latest lines that may explain a failure
}

func newCall(ctx context.Context, client *Client, process launch.Process, session bool) *Call {
	c := &Call{
		Lines: protocol.NewLineReader(process.Stdout()), Stdin: process.Stdin(),
		ctx: ctx, client: client, process: process, session: session,
		log: client.logger(ctx), stderrDone: make(chan struct{}),
	}
	go c.drainStderr()
	return c
}

// Connector returns the connector that is running.
func (c *Call) Connector() *Connector { return c.client.Connector }

// Grace is how long the connector has to end by itself once told to.
func (c *Call) Grace() time.Duration { return cmp.Or(c.client.runtime.Grace, DefaultGrace) }

// Stop ends the connector, by force after the grace period.
func (c *Call) Stop() { c.process.Stop(c.Grace()) }

// Discard drops the rest of the output, so that the connector does not block on it.
func (c *Call) Discard() { _, _ = io.Copy(io.Discard, c.process.Stdout()) }

func (c *Call) close() {
	if c.idle { // it may want to tidy up, as SQLite does with its write-ahead log
		timer := time.AfterFunc(c.Grace(), func() { _ = c.process.Close() })
		_ = c.Stdin.Close()
		c.Discard()
		timer.Stop()
	}
	if err := c.process.Close(); err != nil {
		zerolog.Ctx(c.ctx).Warn().Msgf("cleaning up after %s: %v", c.client, err)
	}
	<-c.stderrDone
}

// Report adds a failure that the connector showed in some other way than a
// trace. stream may be zero.
func (c *Call) Report(stream protocol.StreamID, f *protocol.Failure) {
	if len(c.failures) < maxFailures {
		c.failures = append(c.failures, &Error{Who: c.client.String(), Role: c.client.Role, Stream: stream, Failure: f})
	}
}

// Failures returns all that were reported so far, earliest first.
func (c *Call) Failures() []*Error { return c.failures }

// Failure returns the earliest reported failure, or nil.
func (c *Call) Failure() error {
	if len(c.failures) == 0 {
		return nil
	}
	return c.failures[0]
}

// ErrOutOfMemory is the cause of a failure at the memory limit.
var ErrOutOfMemory = errors.New("ran out of memory and was killed")

// Wait returns, once the output has been read, why the command failed, or nil.
func (c *Call) Wait() (err error) {
	c.exit, err = c.process.Wait()
	<-c.stderrDone
	switch code := c.exit.Code; {
	case err != nil:
		return errors.Join(c.client.errorf(protocol.TransientError, "its outcome is unknown"), err)
	case c.exit.OutOfMemory, cdk.RanOutOfMemory(code, c.lastWords()):
		return c.client.Fail(&protocol.Failure{Kind: protocol.ConfigError, Err: ErrOutOfMemory, Hint: "raise its limit with --memory (memory: in a file)"})
	case len(c.failures) > 0:
		return c.Failure()
	case code > 128:
		return c.client.errorf(protocol.SystemError, "was killed by signal %d%s", code-128, c.lastWords())
	case code != 0:
		return c.client.errorf(protocol.SystemError, "exited with code %d%s", code, c.lastWords())
	}
	return nil
}
