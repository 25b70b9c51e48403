package sdk

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

const (
	outputBufferSize = 256 << 10
	// flushInterval is the longest that a slow source's record waits in the buffer.
	flushInterval = 200 * time.Millisecond
)

// output frames a connector's messages. Records are buffered; any other
// message flushes. Once a write has failed, every later one fails too.
type output struct {
	mu        sync.Mutex
	w         *bufio.Writer
	emittedAt []byte // the present, to within flushInterval
	// batch holds rows that come before anything that is written later. It is nil if there are none.
	batch *row.Batch
}

func newOutput(w io.Writer) *output {
	return &output{w: bufio.NewWriterSize(w, outputBufferSize), emittedAt: []byte(protocol.Now())}
}

// tick flushes and advances the clock until ctx ends.
func (o *output) tick(ctx context.Context) {
	ticker := time.NewTicker(flushInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			o.mu.Lock()
			_ = o.writeBatch()
			_ = o.w.Flush() // the next record reports it
			o.emittedAt = []byte(protocol.Now())
			o.mu.Unlock()
		}
	}
}

func (o *output) send(m *protocol.Message) error {
	line, err := protocol.Encode(m)
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = o.writeBatch() // Flush reports it
	_, _ = o.w.Write(line)
	return o.w.Flush()
}

func (o *output) catalog(streams []Stream) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	err := protocol.WriteCatalog(o.w, func(yield func(protocol.Stream) bool) {
		for _, s := range streams {
			if !yield(s.describe()) {
				return
			}
		}
	})
	return cmp.Or(err, o.w.Flush())
}

func (o *output) reply(reply *protocol.Reply) error {
	if len(reply.Checkpoints) == 0 {
		return o.send(&protocol.Message{Type: protocol.TypeReply, Reply: reply})
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	err := protocol.WriteCheckpoints(o.w, reply.Checkpoints)
	return cmp.Or(err, o.w.Flush())
}

func (o *output) record(prefix, data, meta []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = o.writeBatch() // the last write reports it
	_, _ = o.w.Write(prefix)
	_, _ = o.w.Write(data)
	_, err := o.w.Write(protocol.AppendRecordEnd(o.w.AvailableBuffer(), o.emittedAt, meta))
	return err
}

// row adds a row to a batch, which is written when it is full or something else follows it.
func (o *output) row(batch *row.Batch, values []row.Value) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.batch != batch {
		if err := o.writeBatch(); err != nil {
			return err
		}
		o.batch = batch
	}
	batch.Add(values)
	if batch.Full() {
		return o.writeBatch()
	}
	return nil
}

// writeBatch also returns the error of any earlier write.
func (o *output) writeBatch() error {
	if o.batch == nil {
		_, err := o.w.Write(nil)
		return err
	}
	err := o.batch.WriteFrame(o.w)
	o.batch.Reset()
	o.batch = nil
	return err
}

// fail reports err for one stream, or for the whole command if stream is nil.
func (o *output) fail(err error, stream *protocol.Descriptor) {
	trace := protocol.AsFailure(err).Trace()
	trace.Stream = stream
	if e, ok := errors.AsType[*streamError](err); ok {
		trace.Stream = new(e.stream.Descriptor())
	}
	if p, ok := errors.AsType[*panicError](err); ok {
		trace.StackTrace = p.stack
	}
	_ = o.send(protocol.Trace{Type: protocol.TraceError, Error: trace}.Message()) // there is no one else to tell
}

type (
	outputKey struct{}
	streamKey struct{}
)

// send writes m to the output in ctx. Outside a connector, as in a unit test, it does nothing.
func send(ctx context.Context, m *protocol.Message) error {
	if o, ok := ctx.Value(outputKey{}).(*output); ok {
		return o.send(m)
	}
	return nil
}

func logf(ctx context.Context, level protocol.LogLevel, format string, args []any) {
	_ = send(ctx, &protocol.Message{Type: protocol.TypeLog, Log: &protocol.Log{Level: level, Message: fmt.Sprintf(format, args...)}})
}

// Debugf logs a line that is shown only on request. Never log row values.
func Debugf(ctx context.Context, format string, args ...any) {
	logf(ctx, protocol.LevelDebug, format, args)
}

// Infof logs a line. Never log row values.
func Infof(ctx context.Context, format string, args ...any) {
	logf(ctx, protocol.LevelInfo, format, args)
}

// Warnf puts a warning into the run's summary.
func Warnf(ctx context.Context, format string, args ...any) {
	Notify(ctx, protocol.Notice{Kind: protocol.NoticeWarning, Message: fmt.Sprintf(format, args...)})
}

// Notify puts n into the run's summary. Inside [Stream.Read], n is about that
// stream unless it names another.
func Notify(ctx context.Context, n protocol.Notice) {
	if id, ok := ctx.Value(streamKey{}).(protocol.StreamID); ok && n.Stream.Name == "" {
		n.Stream = id
	}
	_ = send(ctx, n.Trace())
}

// RateLimited tells the runner that the connector waits on purpose until then,
// so that the wait does not count as idleness.
func RateLimited(ctx context.Context, until time.Time) {
	id, _ := ctx.Value(streamKey{}).(protocol.StreamID)
	_ = send(ctx, protocol.StatusMessage(id, protocol.StatusRunning, protocol.StatusReason{
		Type:        protocol.ReasonRateLimited,
		RateLimited: &protocol.RateLimited{QuotaReset: until.UnixMilli()},
	}))
}

// UpdateConfig hands the runner new values for top-level keys of the config,
// such as a rotated token. The runner saves them at once and uses them from then on.
func UpdateConfig(ctx context.Context, changed map[string]any) error {
	config, err := protocol.Marshal(changed)
	if err != nil {
		return err
	}
	return send(ctx, &protocol.Message{Type: protocol.TypeControl, Control: &protocol.Control{
		Type:            protocol.ControlConnectorConfig,
		EmittedAt:       protocol.Now(),
		ConnectorConfig: &protocol.ConnectorConfig{Config: config},
	}})
}
