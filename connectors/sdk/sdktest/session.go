package sdktest

import (
	"io"
	"os"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A Session is a connector that keeps running between requests, as one of a runner's workers has it.
type Session struct {
	harness *Harness
	stdin   io.WriteCloser
	stdout  *protocol.LineReader
	// Framed counts the records so far that came in frames.
	Framed int
}

// Session starts a session, which ends with the test at the latest.
func (h *Harness) Session() *Session {
	h.T.Helper()
	stdin, requests, err := os.Pipe()
	require.NoError(h.T, err)
	output, stdout := io.Pipe()
	go func() {
		h.Connector.Run(h.T.Context(), []string{"session"}, stdin, stdout)
		_ = stdin.Close()
		_ = stdout.Close()
	}()
	s := &Session{harness: h, stdin: requests, stdout: protocol.NewLineReader(output)}
	s.stdout.Frames = true
	h.T.Cleanup(s.Close)
	return s
}

// Close ends the session, and waits for the connector to return.
func (s *Session) Close() {
	_ = s.stdin.Close() // it may be closed already
	for {
		if _, err := s.stdout.Next(); err != nil {
			return
		}
	}
}

// Request returns the output of a request, with the rows of frames as records. The reply is
// nil if the session ended first, as it does after a read.
func (s *Session) Request(req protocol.Request) (*Output, *protocol.Reply) {
	h := s.harness
	h.T.Helper()
	req.Config = h.encode(h.Config)
	_, err := s.stdin.Write(append(h.encode(req), '\n'))
	require.NoError(h.T, err)
	out := &Output{}
	for {
		line, err := s.stdout.Next()
		if err != nil {
			require.ErrorIs(h.T, err, io.EOF)
			return out, nil
		}
		if protocol.IsFrame(line) {
			require.NoError(h.T, s.addFrame(out, line))
			continue
		}
		m, err := protocol.Decode(append([]byte(nil), line...))
		require.NoError(h.T, err, "%.200s", line)
		if m.Reply != nil {
			return out, m.Reply
		}
		out.Messages = append(out.Messages, m)
	}
}

func (s *Session) addFrame(out *Output, frame []byte) error {
	batch, err := row.ReadFrame(frame)
	if err != nil {
		return err
	}
	s.Framed += batch.Len()
	objects := row.NewObjectEncoder(batch.Columns)
	return batch.Each(func(values []row.Value) error {
		out.Messages = append(out.Messages, Record(batch.Stream, string(objects.Append(nil, values))))
		return nil
	})
}
