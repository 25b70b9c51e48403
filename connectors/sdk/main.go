package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/lighterdata/lighter/protocol"
)

// Main runs the connector with the process's arguments, and exits. SIGINT and
// SIGTERM cancel its context. Stray prints to [os.Stdout] go to stderr.
func Main(c *Connector) {
	in, out, err := Stdio()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", c.Name(), err)
		os.Exit(1)
	}
	os.Stdout = os.Stderr
	signal.Ignore(syscall.SIGPIPE) // a lost reader is an error to unwind from
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := c.Run(ctx, os.Args[1:], in, out)
	stop()
	os.Exit(code)
}

// Run carries out one command line, such as "check --config f.json", and
// returns its exit code.
func (c *Connector) Run(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) int {
	out := newOutput(stdout)
	ctx, cancel := context.WithCancel(context.WithValue(ctx, outputKey{}, out))
	defer cancel()
	go out.tick(ctx)

	req, err := c.parseArgs(args)
	if err != nil {
		out.fail(err, nil)
		return 2
	}
	s := &session{connector: c, out: out, feedback: newFeedback(), in: protocol.NewLineReader(interruptible{ctx, stdin})}
	defer s.close()
	if req.Command == protocol.CommandSession {
		err = s.serve(ctx)
	} else {
		_, err = s.handle(ctx, req)
	}
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		out.fail(err, nil)
	}
	return 1
}

// parseArgs turns Airbyte's command line into the request that a session would get.
func (c *Connector) parseArgs(args []string) (*protocol.Request, error) {
	last := "write --config F --catalog F"
	if c.role == protocol.RoleSource {
		last = "discover --config F | read --config F --catalog F [--state F]"
	}
	usage := func(err error) error {
		return &protocol.Failure{
			Kind: protocol.ConfigError, Err: err,
			Hint: fmt.Sprintf("usage: %s spec | check --config F | %s", c.Name(), last),
		}
	}
	if len(args) == 0 {
		return nil, usage(errors.New("no command given"))
	}
	req := &protocol.Request{Command: protocol.Command(args[0])}
	flags := flag.NewFlagSet(c.Name(), flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for name, target := range map[string]any{"config": &req.Config, "catalog": &req.Catalog, "state": &req.State} {
		flags.Func(name, "", func(path string) error {
			b, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			return json.Unmarshal(b, target)
		})
	}
	if err := flags.Parse(args[1:]); err != nil {
		return nil, usage(err)
	}
	switch req.Command {
	case protocol.CommandSpec, protocol.CommandSession, protocol.CommandCheck, protocol.CommandDiscover:
	case protocol.CommandRead, protocol.CommandWrite:
		if req.Catalog == nil {
			return nil, usage(errors.New("--catalog is missing"))
		}
	default:
		return nil, usage(fmt.Errorf("unknown command %q", req.Command))
	}
	return req, nil
}

// interruptible is a reader whose blocked Read ends with ctx. The read that was
// under way is abandoned, so nothing may use its buffer afterwards.
type interruptible struct {
	ctx context.Context
	r   io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	type result struct {
		n   int
		err error
	}
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	done := make(chan result, 1)
	go func() {
		n, err := i.r.Read(p)
		done <- result{n, err}
	}()
	select {
	case r := <-done:
		return r.n, r.err
	case <-i.ctx.Done():
		return 0, i.ctx.Err()
	}
}

// errReported ends a command whose failures have already been sent as traces.
var errReported = errors.New("some streams failed")

type panicError struct {
	value any
	stack string
}

func (p *panicError) Error() string { return fmt.Sprintf("the connector panicked: %v", p.value) }

// catch, when deferred, turns a panic into *err.
func catch(err *error) {
	if v := recover(); v != nil {
		*err = &panicError{value: v, stack: string(debug.Stack())}
	}
}
