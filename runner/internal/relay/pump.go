package relay

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
)

const writeBufferSize = 256 << 10

// A pump reads the source and writes to the destination.
type pump struct {
	*run
	ctx    context.Context
	source *connector.Connector
	out    *bufio.Writer
	// lookahead is what out writes to.
	lookahead *lookahead
	scanner   protocol.Scanner
	last      *stream // of the previous record

	statuses statusTiming
	heard    heard

	kind       protocol.StateType // of the states so far
	sinceState counts             // over all streams
	touched    []*stream          // those with records since the last shared state
	// sharedStates counts those that the source has sent.
	sharedStates int64
	// doubt is why what the lookahead holds must never be sent.
	doubt error
	// reply is the source's answer to a request that does not end its session.
	reply *protocol.Reply
}

// statusTiming says when the destination is told that a stream has ended.
type statusTiming int

const (
	// statusesOnSuccess: once the source has succeeded, since the destination takes the streams as a whole.
	statusesOnSuccess statusTiming = iota
	// statusesAtExit: once the source has ended, for each stream that it did complete.
	statusesAtExit
	// statusesAtOnce: as they come, since the source's statuses are final.
	statusesAtOnce
)

func timingOf(source, dest *connector.Call) statusTiming {
	switch {
	case dest == nil || !dest.Connector().Spec.Has(protocol.FeatureStreamStatus):
		return statusesOnSuccess
	case !source.Connector().Spec.Has(protocol.FeatureStreamStatus):
		return statusesAtExit
	}
	return statusesAtOnce
}

// heard is the most that the source has sent so far, for any stream.
type heard int

const (
	heardNothing heard = iota
	heardData
	heardStatuses
)

func newPump(ctx context.Context, r *run) *pump {
	p := &pump{run: r, ctx: ctx, source: r.Source.Connector(), statuses: timingOf(r.Source, r.Dest)}
	stdin := cmp.Or(r.Sink, io.Discard)
	if r.Dest != nil {
		stdin = r.Dest.Stdin
	}
	p.lookahead = newLookahead(timedWriter{stdin, r.clock}, r)
	p.out = bufio.NewWriterSize(p.lookahead, writeBufferSize)
	p.scanner.SplitData = slices.ContainsFunc(r.streams, func(s *stream) bool { return s.Reshaped() || s.Learns() || s.nullKey != nil })
	return p
}

// pumpStreams returns the source's failures. Any other failure aborts the relay.
func (p *pump) pumpStreams() error {
	if err := p.forward(); err != nil {
		return p.stop(err)
	}
	err := p.conclude()
	p.closeInput()
	return err
}

// stop aborts the relay, and returns once the source has ended.
func (p *pump) stop(cause error) error {
	p.abort(cause)
	p.closeInput()
	p.drain()
	return p.Source.Wait()
}

// forward passes lines on until the source replies, its output ends, or the run must.
func (p *pump) forward() error {
	lines := p.Source.Lines
	lines.Frames = p.Frames
	lines.BeforeRead = func() error {
		if p.out.Flush() != nil {
			p.abort(errDestinationGone)
		}
		return nil
	}
	defer func() { lines.BeforeRead = nil }()
	for p.reply == nil {
		line, err := lines.Next()
		if err != nil {
			return p.readError(err)
		}
		// A source that is being stopped may say anything: none of it is passed on.
		if err := p.ctx.Err(); err != nil {
			p.salvage(line)
			return err
		}
		switch {
		case p.isFrame(line):
			err = p.frame(line)
		case p.isRecord(line):
			err = p.record(line)
		case p.Frames && !utf8.Valid(line) && !json.Valid(line): // no text, so a frame whose start is damaged
			err = p.Source.Broken(line)
		default:
			err = p.message(line)
		}
		if err != nil {
			return err
		}
		if p.lookahead.isFull() {
			p.release()
		}
	}
	return nil
}

// release sends all that has been written, after what has been learnt from it.
// If some of it is in doubt, it aborts the relay, and nothing more is sent.
func (p *pump) release() {
	for _, s := range p.lookahead.doubting {
		if p.doubt == nil {
			p.doubt = p.blame(s.ID(), s.reshaper.doubt())
		}
	}
	if p.doubt != nil {
		p.abort(p.doubt)
		return
	}
	if p.out.Flush() != nil || p.lookahead.release() != nil {
		p.abort(errDestinationGone)
	}
}

func (p *pump) isFrame(line []byte) bool { return p.Frames && protocol.IsFrame(line) }

// isRecord scans the line.
func (p *pump) isRecord(line []byte) bool { return p.scanner.Scan(line) == nil && p.scanner.IsRecord }

var streamName = regexp.MustCompile(`"stream"\s*:\s*"([^"]*)"`)

func (p *pump) readError(err error) error {
	tooLong, ok := errors.AsType[*protocol.LineTooLongError](err)
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case !ok:
		return p.source.Fail(&protocol.Failure{Kind: protocol.TransientError, Message: "its output broke off", Err: err})
	}
	failure := p.source.Fail(protocol.Configf("%v", tooLong).WithHint("leave out the column with the large values, or the row"))
	if name := streamName.FindSubmatch(tooLong.Head); name != nil {
		failure.Stream.Name = string(name[1])
	} else if p.last != nil {
		failure.Message += fmt.Sprintf(" (it followed a record of stream %s)", p.last.ID())
	}
	return failure
}

// drain reads a source that is being stopped, which may yet rotate a token.
func (p *pump) drain() {
	for {
		line, err := p.Source.Lines.Next()
		if err != nil { // after a damaged frame too, since what follows may be the middle of a row
			p.Source.Discard()
			return
		}
		p.salvage(line)
	}
}

func (p *pump) salvage(line []byte) {
	mayBeRows := p.Frames && !json.Valid(line)
	if !mayBeRows && !p.isRecord(line) {
		_, _ = p.Source.Handle(line) // the run has failed already
	}
}

func (p *pump) closeInput() {
	p.release()
	p.inputClosed.Store(true)
	p.clock.turn(true)
	if p.Dest != nil {
		_ = p.Dest.Stdin.Close() // a destination that has gone says why itself
	}
}

func (p *pump) send(m *protocol.Message) error {
	line, err := protocol.Encode(m)
	if err == nil {
		_, err = p.out.Write(line)
	}
	if p.lookahead.isAtWork() { // a state or a status must not wait for more records
		p.release()
	}
	return err
}

// fault is a source's breach of the protocol.
func (p *pump) fault(stream protocol.StreamID, format string, args ...any) error {
	return &connector.Error{Who: p.source.String(), Role: protocol.RoleSource, Stream: stream, Failure: &protocol.Failure{
		Kind: protocol.SystemError, Message: fmt.Sprintf(format, args...),
		Hint: "this is a fault in the connector; no state after it was saved",
	}}
}
