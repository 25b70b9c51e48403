package connector

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte/cdk"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// Options are those of one [Client].
type Options struct {
	// Job and Attempt are passed on as Airbyte does.
	Job     int64
	Attempt int
	// Patience bounds each command but read and write; 0 is [DefaultPatience].
	Patience time.Duration
	// Notify, if set, gets the connector's notices, from any goroutine.
	Notify func(protocol.Notice)
	// Stderr, if set, gets a copy of that stream until the client is closed.
	Stderr io.Writer
}

// A Client runs one connector's commands, one at a time. After a read or a write it must be closed.
// Once it is closed, its next command starts the connector again.
type Client struct {
	*Connector
	options Options
	call    *Call
	// streamWarnings are those that have been logged for want of [Options.Notify].
	streamWarnings []string
	// Predecessors are the [protocol.Reply.Predecessors] of the last check.
	Predecessors []string
}

// Client returns a client that has started nothing yet. The caller must Close it.
func (c *Connector) Client(options Options) *Client {
	return &Client{Connector: c, options: options}
}

// Close ends the connector and removes what was made for it.
func (c *Client) Close() {
	if c.call != nil {
		c.call.close()
		c.call = nil
	}
}

// Check tests the config. It returns the connector's identity if it reports one.
func (c *Client) Check(ctx context.Context) (*protocol.Identity, error) {
	a, err := c.ask(ctx, protocol.Request{Command: protocol.CommandCheck}, protocol.TypeConnectionStatus)
	if err != nil {
		return nil, err
	}
	c.Predecessors = a.reply.Predecessors
	return a.reply.Identity, nil
}

// Discover returns the source's streams, with one more for each query. Saved
// states go only to a source with [Capabilities.StateInDiscover].
func (c *Client) Discover(ctx context.Context, queries []protocol.Query, saved ...*protocol.State) (_ *protocol.Catalog, err error) {
	req := protocol.Request{Command: protocol.CommandDiscover, Queries: queries}
	if c.Capabilities().StateInDiscover {
		if req.State, err = protocol.StateFile(saved); err != nil {
			return nil, err
		}
	}
	a, err := c.ask(ctx, req, protocol.TypeCatalog)
	if err != nil {
		return nil, err
	}
	return a.message.Catalog, nil
}

// Do sends a request that exists only in a session.
func (c *Client) Do(ctx context.Context, req protocol.Request) (protocol.Reply, error) {
	a, err := c.ask(ctx, req, "")
	return a.reply, err
}

// Read starts a read from the given states.
func (c *Client) Read(ctx context.Context, catalog *protocol.ConfiguredCatalog, states []*protocol.State) (*Call, error) {
	file, err := protocol.StateFile(states)
	if err != nil {
		return nil, err
	}
	return c.start(ctx, protocol.Request{Command: protocol.CommandRead, Catalog: catalog, State: file})
}

// Write starts a write.
func (c *Client) Write(ctx context.Context, catalog *protocol.ConfiguredCatalog) (*Call, error) {
	return c.start(ctx, protocol.Request{Command: protocol.CommandWrite, Catalog: catalog})
}

// Start sends a request whose records the caller moves, such as [protocol.CommandReadSplit].
func (c *Client) Start(ctx context.Context, req protocol.Request) (*Call, error) {
	return c.start(ctx, req)
}

// BulkPatience is the least time that a command gets whose work grows with the data.
const BulkPatience = 2 * time.Hour

func (c *Client) patienceFor(command protocol.Command) time.Duration {
	patience := cmp.Or(c.options.Patience, DefaultPatience)
	switch command {
	case protocol.CommandExec: // a user's SQL takes as long as it takes
		return math.MaxInt64
	case protocol.CommandDigest, protocol.CommandPlanSplits, protocol.CommandSplitVersion, protocol.CommandOpenStage, protocol.CommandDropStage, protocol.CommandPublish:
		return max(patience, BulkPatience)
	default:
		return patience
	}
}

type answer struct {
	message *protocol.Message
	reply   protocol.Reply
}

// ask runs a short command, whose answer is a message of the wanted type, if any.
func (c *Client) ask(ctx context.Context, req protocol.Request, want protocol.MessageType) (answer, error) {
	call, err := c.start(ctx, req)
	if err != nil {
		return answer{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(ctx, call.Stop)()
	patience := c.patienceFor(req.Command)
	timer := time.AfterFunc(patience, func() {
		cancel(c.errorf(protocol.TransientError, "%s gave no answer in %s", req.Command, patience))
	})
	defer timer.Stop()

	a, err := call.await(want, func() { timer.Reset(patience) })
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case a.message != nil && want == protocol.TypeConnectionStatus:
		err = call.checkOutcome(a.message.ConnectionStatus, err)
	case err == nil && want != "" && a.message == nil:
		err = c.Fail(&protocol.Failure{
			Kind:    protocol.ConfigError,
			Message: fmt.Sprintf("%s ended without a %s message%s", req.Command, want, call.lastWords()),
			Hint:    "make sure that it speaks Airbyte's protocol; a Singer tap or target needs singer: before its name",
		})
	}
	if err != nil || !call.session {
		c.Close()
	}
	return a, err
}

// AwaitReply reads up to the reply to a request that [Client.Start] sent. It calls alive at each sign of work.
func (c *Call) AwaitReply(alive func()) (protocol.Reply, error) {
	a, err := c.await("", alive)
	return a.reply, err
}

// Replied says that the caller has read the reply, so that the session waits for its next request.
func (c *Call) Replied() { c.idle = true }

// await reads up to a session's reply, or to the connector's end. It calls alive at each sign of work.
func (c *Call) await(want protocol.MessageType, alive func()) (a answer, err error) {
	for {
		line, err := c.Lines.Next()
		if errors.Is(err, io.EOF) {
			if err = c.Wait(); err == nil && c.session {
				err = c.client.errorf(protocol.SystemError, "ended without an answer%s", c.lastWords())
			}
			return a, err
		} else if err != nil {
			return a, c.client.errorf(protocol.SystemError, "%v", err)
		}
		switch m, err := c.Handle(line); {
		case err != nil:
			return a, err
		case m == nil:
		case m.IsAlive():
			alive()
		case m.Type == want:
			a.message = m
		case m.Type == protocol.TypeReply && c.session:
			a.reply = *m.Reply
			c.Replied()
			c.Lines.Shrink()
			return a, c.Failure()
		}
	}
}

// checkOutcome lets the status decide: a check that tried several things may
// have traced an error for one of them and still succeed.
func (c *Call) checkOutcome(status *protocol.ConnectionStatus, err error) error {
	if status.Status == protocol.CheckSucceeded {
		if c.exit.Code == 0 && errors.Is(err, c.Failure()) {
			return nil
		}
		return err
	}
	failure := &protocol.Failure{Kind: protocol.ConfigError, Message: status.Message}
	if len(c.failures) > 0 {
		traced := c.failures[0]
		failure = &protocol.Failure{Kind: traced.Kind, Code: traced.Code, Message: cmp.Or(status.Message, traced.Message), Hint: traced.Hint, MayPass: traced.MayPass}
	}
	// A third-party connector blames the config for a server that is down, too.
	failure.MayPass = failure.MayPass || !c.session
	failure.Message = "check failed: " + cmp.Or(failure.Message, "no reason was given")
	return c.client.Fail(failure)
}

func (c *Client) start(ctx context.Context, req protocol.Request) (_ *Call, err error) {
	if c.settings != nil {
		if req.Config, err = c.settings.current(ctx); err != nil {
			return nil, err
		}
	}
	session := c.Spec != nil && c.Spec.Has(protocol.FeatureSession)
	if c.call == nil {
		if err := c.launch(ctx, req, session); err != nil {
			return nil, err
		}
	}
	if session {
		// A connector that has died shows that on its output. One that hangs is stopped.
		defer context.AfterFunc(ctx, c.call.Stop)()
		c.call.idle = false
		err := protocol.WriteRequest(c.call.Stdin, req)
		if unencodable, ok := errors.AsType[*json.MarshalerError](err); ok {
			return nil, unencodable
		}
	}
	return c.call, nil
}

func (c *Client) launch(ctx context.Context, req protocol.Request, session bool) error {
	cmd, err := c.command(req, session)
	if err != nil {
		return err
	}
	process, err := c.runtime.Launcher.Start(ctx, cmd)
	if err != nil {
		return fmt.Errorf("start %s: %w", c, err)
	}
	if c.options.Stderr != nil {
		process = tapped{process, io.TeeReader(process.Stderr(), c.options.Stderr)}
	}
	c.call = newCall(ctx, c, process, session)
	return nil
}

func (c *Client) command(req protocol.Request, session bool) (launch.Command, error) {
	cmd := launch.Command{
		Ref: c.Endpoint.Ref, Role: c.Role, Mounts: c.mounts, Network: c.Endpoint.Network, Loopback: c.loopback, Memory: c.Endpoint.Memory,
		Args: []string{string(protocol.CommandSession)}, Stdin: true, Placement: c.Endpoint.Placement, IsNews: c.isNews,
	}
	if session {
		return cmd, nil
	}
	cmd.Args, cmd.Stdin = []string{string(req.Command)}, req.Command == protocol.CommandWrite
	cmd.Env = cdk.Environment(c.Endpoint.Ref.Target, c.options.Job, c.options.Attempt)
	var catalog json.RawMessage
	var err error
	if req.Catalog != nil {
		catalog, err = protocol.Marshal(req.Catalog)
	}
	add := func(name string, data []byte) {
		if data != nil {
			cmd.Files = append(cmd.Files, launch.File{Flag: "--" + name, Name: name + ".json", Data: data})
		}
	}
	add("config", req.Config)
	add("catalog", catalog)
	add("state", req.State)
	return cmd, err
}
