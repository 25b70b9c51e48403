package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
)

var (
	errTimeout = errors.New("did not end within --timeout")
	// errEnough is how a command is stopped once the kit has seen all that it needs.
	errEnough = errors.New("stopped")
	// errReplied ends the listening to a session that goes on.
	errReplied = errors.New("replied")
)

// An outcome is how a command ended.
type outcome struct {
	// err is nil for exit code 0 with no error trace.
	err  error
	code int
}

func (o outcome) timedOut() bool { return errors.Is(o.err, errTimeout) }

// run runs a command to its end, checking all that it prints. each gets the
// messages other than logs, errors and config updates, and may return [errEnough].
func (k *kit) run(ctx context.Context, req protocol.Request, stdin []byte, each func(*protocol.Message) error) outcome {
	if k.err != nil {
		return outcome{err: k.err}
	}
	ctx = k.quiet(ctx)
	client := k.newClient(req.Command)
	defer client.close()
	call, err := client.Plain(ctx, req)
	if err != nil {
		k.err = err
		return outcome{err: err}
	}
	limited, cancel := k.limit(ctx, call)
	defer cancel()
	if call.Stdin != nil {
		go func() {
			_, _ = call.Stdin.Write(stdin) // its outcome tells why it stopped reading
			_ = call.Stdin.Close()
		}()
	}
	return k.end(limited, call, k.listen(call, req, each))
}

// quiet keeps the connector's logs out of the kit's own, unless they are wanted.
func (k *kit) quiet(ctx context.Context) context.Context {
	if k.Verbose {
		return ctx
	}
	return zerolog.Nop().WithContext(ctx)
}

// A watchedClient is one whose stderr is searched for secrets.
type watchedClient struct {
	*connector.Client
	stderr io.Closer
}

func (k *kit) newClient(command protocol.Command) watchedClient {
	stderr := k.watchStderr(command)
	return watchedClient{k.connector.Client(connector.Options{Notify: func(protocol.Notice) {}, Stderr: stderr}), stderr}
}

func (c watchedClient) close() {
	c.Close()
	_ = c.stderr.Close() // it is a pipe
}

// limit stops the call at the timeout, unless the result is cancelled first.
func (k *kit) limit(ctx context.Context, call *connector.Call) (context.Context, context.CancelFunc) {
	limited, cancel := context.WithTimeoutCause(ctx, k.Timeout, errTimeout)
	spare := context.AfterFunc(limited, call.Stop)
	return limited, func() {
		spare()
		cancel()
	}
}

// end waits for a call whose output has ended, or stops one whose output was given up with listenErr.
func (k *kit) end(limited context.Context, call *connector.Call, listenErr error) outcome {
	if listenErr != nil {
		go call.Discard()
		call.Stop()
		return outcome{err: listenErr}
	}
	err := withoutName(call.Wait())
	if cause := context.Cause(limited); errors.Is(cause, errTimeout) {
		err = fmt.Errorf("%w (%s)", cause, k.Timeout)
	} else if cause != nil {
		k.err = cause
		err = cause
	}
	return outcome{err: err, code: call.ExitCode()}
}

// withoutName drops the connector's name from its failure, since the report gives that once.
func withoutName(err error) error {
	if failure, ok := errors.AsType[*connector.Error](err); ok {
		return failure.Failure
	}
	return err
}

// listen checks the answer to a request. The rows of a frame reach each as records.
func (k *kit) listen(call *connector.Call, req protocol.Request, each func(*protocol.Message) error) error {
	command := req.Command
	call.Lines.Frames = req.Catalog != nil && req.Catalog.Lighter != nil && req.Catalog.Lighter.Rows
	var malformed bool
	for n := 1; ; n++ {
		line, err := call.Lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if call.Lines.Frames && protocol.IsFrame(line) {
			if err := k.takeFrame(line, command, each); err != nil {
				return err
			}
			continue
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		k.report.tried(checkMessages)
		tree, isJSON := decode(line)
		if object, _ := tree.(map[string]any); object["type"] != string(protocol.TypeControl) {
			k.lookForSecrets(line, "stdout", command)
		} else {
			line = k.withoutSpoilt(line)
		}
		if !malformed { // one slip in a loop would fill the report
			malformed = !k.testMessage(tree, isJSON, fmt.Sprintf("line %d of %s", n, command))
		}
		m, err := call.Handle(line)
		if _, broken := errors.AsType[*connector.Error](err); broken {
			k.report.fail(checkMessages, fixMessage, "line %d of %s is a message that is cut off or malformed", n, command)
		} else if err != nil {
			k.err = err
			return err
		}
		if m != nil {
			if err := each(m); err != nil {
				return err
			}
		}
	}
}

const fixMessage = "print each message as one line of JSON, as spec-schemas/protocol.json describes it, and all else to stderr"

func (k *kit) testMessage(tree any, isJSON bool, where string) bool {
	if !isJSON {
		k.report.fail(checkMessages, fixMessage, "%s is not JSON (--log-level debug shows it)", where)
	} else if err := messageSchema().Validate(tree); err != nil {
		k.report.fail(checkMessages, fixMessage, "%s: %s", where, explain(err))
	} else {
		return true
	}
	return false
}

// ask runs a command whose answer is one message of the wanted type, and
// returns that or nil. Any other ending is a failure of the check.
func (k *kit) ask(ctx context.Context, c check, fix string, command protocol.Command, want protocol.MessageType) *protocol.Message {
	answers, end := k.collect(ctx, protocol.Request{Command: command}, want)
	k.report.tried(c)
	switch {
	case end.err != nil && (end.code != 0 || end.timedOut() || len(answers) == 0):
		k.report.fail(c, fix, "%s failed: %v", command, end.err)
	case len(answers) != 1:
		k.report.fail(c, fix, "%s printed %d %s messages", command, len(answers), want)
	default:
		return answers[0]
	}
	return nil
}

func (k *kit) collect(ctx context.Context, req protocol.Request, want protocol.MessageType) (answers []*protocol.Message, end outcome) {
	end = k.run(ctx, req, nil, func(m *protocol.Message) error {
		if m.Type != want {
			return nil
		}
		if answers = append(answers, m); len(answers) > maxRemarks {
			return fmt.Errorf("it printed one %s message after another", want)
		}
		return nil
	})
	return answers, end
}
