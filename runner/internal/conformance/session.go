package conformance

import (
	"context"
	"errors"
	"fmt"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
)

// A session is one process that takes requests. After one that fails, the next starts a new process.
type session struct {
	*kit
	client watchedClient
}

func (k *kit) newSession() *session {
	return &session{kit: k, client: k.newClient(protocol.CommandSession)}
}

func (s *session) close() { s.client.close() }

// An exchange is a request that has been sent, and whose reply is still to be read.
type exchange struct {
	*session
	request protocol.Request
	call    *connector.Call
	limited context.Context
	cancel  context.CancelFunc
}

// start sends a request. The caller must call [exchange.reply].
func (s *session) start(ctx context.Context, req protocol.Request) (*exchange, error) {
	if s.err != nil {
		return nil, s.err
	}
	call, err := s.client.Start(s.quiet(ctx), req)
	if err != nil {
		s.err = err
		return nil, err
	}
	e := &exchange{session: s, request: req, call: call}
	e.limited, e.cancel = s.limit(ctx, call)
	return e, nil
}

func (e *exchange) send(input []byte) {
	_, _ = e.call.Stdin.Write(input) // the reply tells why it stopped reading
}

// reply checks all that is printed up to the reply. each, which may be nil, gets the other messages.
func (e *exchange) reply(each func(*protocol.Message) error) (reply protocol.Reply, err error) {
	defer e.cancel()
	err = e.listen(e.call, e.request, func(m *protocol.Message) error {
		switch {
		case m.Type == protocol.TypeReply:
			reply = *m.Reply
			return errReplied
		case each != nil:
			return each(m)
		}
		return nil
	})
	if errors.Is(err, errReplied) {
		e.call.Replied()
		err = withoutName(e.call.Failure())
	} else {
		err = e.end(e.limited, e.call, err).err
		if err == nil {
			err = errors.New("it ended without a reply")
		}
	}
	if err != nil {
		e.client.Close()
		return reply, fmt.Errorf("%s failed: %w", e.request.Command, err)
	}
	return reply, nil
}

// do sends a request that has no input, and returns its reply.
func (s *session) do(ctx context.Context, req protocol.Request, each func(*protocol.Message) error) (protocol.Reply, error) {
	e, err := s.start(ctx, req)
	if err != nil {
		return protocol.Reply{}, err
	}
	return e.reply(each)
}
