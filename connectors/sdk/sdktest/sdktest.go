// Package sdktest runs a connector inside a test, through the same JSON lines
// that a runner would exchange with it.
package sdktest

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A Harness is a connector with a config.
type Harness struct {
	T         testing.TB
	Connector *sdk.Connector
	// Config is anything that encodes to the config's JSON.
	Config any
}

// New returns a harness.
func New(t testing.TB, c *sdk.Connector, config any) *Harness {
	return &Harness{T: t, Connector: c, Config: config}
}

// Output is what a command printed.
type Output struct {
	Code     int
	Messages []*protocol.Message
}

func (h *Harness) encode(v any) []byte {
	h.T.Helper()
	b, err := protocol.Marshal(v)
	require.NoError(h.T, err)
	return b
}

func (h *Harness) run(stdin io.Reader, args ...string) *Output {
	h.T.Helper()
	var stdout bytes.Buffer
	out := &Output{Code: h.Connector.Run(h.T.Context(), args, stdin, &stdout)}
	for line := range bytes.Lines(stdout.Bytes()) {
		m, err := protocol.Decode(line)
		require.NoError(h.T, err, "%.200s", line)
		out.Messages = append(out.Messages, m)
	}
	return out
}

// File writes v as JSON to a temporary file, and returns its path.
func (h *Harness) File(v any) string {
	h.T.Helper()
	path := filepath.Join(h.T.TempDir(), "input.json")
	require.NoError(h.T, os.WriteFile(path, h.encode(v), 0o600))
	return path
}

// Request sends one request in a session, and returns its output and its reply.
func (h *Harness) Request(req protocol.Request) (*Output, *protocol.Reply) {
	h.T.Helper()
	req.Config = h.encode(h.Config)
	out := h.run(bytes.NewReader(h.encode(req)), "session")
	require.NotEmpty(h.T, out.Messages)
	return out, out.Messages[len(out.Messages)-1].Reply
}

// Check returns the failure that check reports, or nil.
func (h *Harness) Check() error {
	h.T.Helper()
	return h.run(strings.NewReader(""), "check", "--config", h.File(h.Config)).Err()
}

// Discover returns the source's streams.
func (h *Harness) Discover(queries ...protocol.Query) []protocol.Stream {
	h.T.Helper()
	out, _ := h.Request(protocol.Request{Command: protocol.CommandDiscover, Queries: queries})
	require.NoError(h.T, out.Err())
	return out.Messages[len(out.Messages)-2].Catalog.Streams
}

// Configure returns the stream in the given modes, with its own key and cursor.
func Configure(s protocol.Stream, read protocol.SyncMode, write protocol.DestinationMode) protocol.ConfiguredStream {
	return protocol.ConfiguredStream{
		Stream: s, SyncMode: read, DestinationMode: write,
		CursorField: s.DefaultCursorField, PrimaryKey: s.SourceDefinedKey,
	}
}

// Catalog returns a catalog of the streams.
func Catalog(streams ...protocol.ConfiguredStream) *protocol.ConfiguredCatalog {
	return &protocol.ConfiguredCatalog{Streams: streams}
}

// Read reads the catalog's streams, resuming from states.
func (h *Harness) Read(catalog *protocol.ConfiguredCatalog, states ...*protocol.State) *Output {
	h.T.Helper()
	return h.run(strings.NewReader(""), "read", "--config", h.File(h.Config), "--catalog", h.File(catalog), "--state", h.File(states))
}

// Write feeds the messages to the destination, then EOF.
func (h *Harness) Write(catalog *protocol.ConfiguredCatalog, input ...*protocol.Message) *Output {
	h.T.Helper()
	var stdin bytes.Buffer
	for _, m := range input {
		stdin.Write(append(h.encode(m), '\n'))
	}
	return h.WriteFrom(catalog, &stdin)
}

// WriteFrom feeds raw lines to the destination.
func (h *Harness) WriteFrom(catalog *protocol.ConfiguredCatalog, stdin io.Reader) *Output {
	h.T.Helper()
	return h.run(stdin, "write", "--config", h.File(h.Config), "--catalog", h.File(catalog))
}

// Record returns a record with the given JSON as its data.
func Record(id protocol.StreamID, data string) *protocol.Message {
	return &protocol.Message{Type: protocol.TypeRecord, Record: &protocol.Record{
		Stream: id.Name, Namespace: id.Namespace, Data: json.RawMessage(data), EmittedAt: protocol.Now(),
	}}
}

// State returns a STREAM state with the given JSON as its content.
func State(id protocol.StreamID, state string) *protocol.Message {
	return &protocol.Message{Type: protocol.TypeState, State: protocol.NewStreamState(id, json.RawMessage(state))}
}

// Complete returns the status that ends a stream.
func Complete(id protocol.StreamID) *protocol.Message {
	return protocol.StatusMessage(id, protocol.StatusComplete)
}

// Err returns the first failure reported, as a [protocol.Failure], or nil.
func (o *Output) Err() error {
	for _, m := range o.Messages {
		if m.Trace != nil && m.Trace.Error != nil {
			return m.Trace.Error.Failure()
		}
	}
	return nil
}

// FailedStream returns the stream that the first failure names. It is zero if that is the whole command's.
func (o *Output) FailedStream() protocol.StreamID {
	for _, m := range o.Messages {
		if m.Trace == nil || m.Trace.Error == nil {
			continue
		}
		if m.Trace.Error.Stream != nil {
			return m.Trace.Error.Stream.ID()
		}
		break
	}
	return protocol.StreamID{}
}

// Records returns the data of the named stream's records.
func (o *Output) Records(stream string) []string {
	records := []string{}
	for _, m := range o.Messages {
		if m.Record != nil && m.Record.Stream == stream {
			records = append(records, string(m.Record.Data))
		}
	}
	return records
}

// States returns every state, in order. Given to [Harness.Read], the last one for each stream counts.
func (o *Output) States() []*protocol.State {
	var states []*protocol.State
	for _, m := range o.Messages {
		if m.State != nil {
			states = append(states, m.State)
		}
	}
	return states
}

// Notices returns the notices of one kind.
func (o *Output) Notices(kind protocol.NoticeKind) []protocol.Notice {
	var notices []protocol.Notice
	for _, m := range o.Messages {
		if m.Trace != nil && m.Trace.Analytics != nil && m.Trace.Analytics.Notice != nil && m.Trace.Analytics.Notice.Kind == kind {
			notices = append(notices, *m.Trace.Analytics.Notice)
		}
	}
	return notices
}
