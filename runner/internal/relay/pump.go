package relay

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

const writeBufferSize = 256 << 10

// A pump reads the source and writes to the destination.
type pump struct {
	*run
	ctx     context.Context
	source  *connector.Connector
	out     *bufio.Writer
	scanner protocol.Scanner
	last    *stream // of the previous record

	// holds: the destination is built on the SDK, and takes every kind of state
	// and a status for each stream. eager: the source's statuses are final, so
	// they are passed on at once.
	holds, eager bool

	kind       protocol.StateType // of the states so far
	sinceState counts             // over all streams
	touched    []*stream          // those with records since the last shared state
	spoke      bool               // whether any record, state or status has come
	statuses   bool               // whether any status has come
}

func newPump(ctx context.Context, r *run) *pump {
	p := &pump{run: r, ctx: ctx, source: r.Source.Connector()}
	var stdin = io.Discard
	if r.Dest != nil {
		stdin = r.Dest.Stdin
		p.holds = r.Dest.Connector().Spec.Has(protocol.FeatureStreamStatus)
	}
	p.eager = p.holds && p.source.Spec.Has(protocol.FeatureStreamStatus)
	p.out = bufio.NewWriterSize(timedWriter{stdin, r.clock}, writeBufferSize)
	p.scanner.SplitData = slices.ContainsFunc(r.streams, func(s *stream) bool { return s.Reshaped() || s.nullKey != nil })
	return p
}

// pump returns the source's failures. Any other failure aborts the relay.
func (p *pump) pump() error {
	if err := p.forward(); err != nil {
		p.abort(err)
		p.closeInput()
		p.drain()
		return p.Source.Wait()
	}
	err := p.conclude()
	p.closeInput()
	return err
}

// forward passes lines on until the source's output ends, or the run must.
func (p *pump) forward() error {
	lines := p.Source.Lines
	lines.BeforeRead = func() error {
		if p.out.Flush() != nil {
			p.abort(errDestinationGone)
		}
		return nil
	}
	for {
		line, err := lines.Next()
		if err != nil {
			return p.readError(err)
		}
		// A source that is being stopped may say anything: none of it is passed on.
		if err := p.ctx.Err(); err != nil {
			p.salvage(line)
			return err
		}
		if p.scanner.Scan(line) == nil && p.scanner.IsRecord {
			err = p.record(line)
		} else {
			err = p.message(line)
		}
		if err != nil {
			return err
		}
	}
}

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
	p.Source.Lines.BeforeRead = nil
	for {
		line, err := p.Source.Lines.Next()
		if err != nil {
			p.Source.Discard()
			return
		}
		p.salvage(line)
	}
}

func (p *pump) salvage(line []byte) {
	if p.scanner.Scan(line) != nil || !p.scanner.IsRecord {
		_, _ = p.Source.Handle(line) // the run has failed already
	}
}

func (p *pump) closeInput() {
	if p.out.Flush() != nil {
		p.abort(errDestinationGone)
	}
	p.inputClosed.Store(true)
	p.clock.turn(true)
	if p.Dest != nil {
		_ = p.Dest.Stdin.Close() // a destination that has gone says why itself
	}
}

func (p *pump) record(line []byte) error {
	sc, s := &p.scanner, p.last
	if s == nil || s.Source.Name != string(sc.Stream) || s.Source.Namespace != string(sc.Namespace) {
		id := protocol.StreamID{Name: string(sc.Stream), Namespace: string(sc.Namespace)}
		if s = p.byID[id]; s == nil {
			return p.fault(protocol.StreamID{}, "sent a record of stream %s, which it was not asked to read", id)
		}
		p.last, p.spoke = s, true
		s.Started.Store(true)
	}
	s.sinceState.seen++
	p.sinceState.seen++
	switch {
	case s.completeAt >= 0 || p.eager && s.status == protocol.StatusIncomplete:
		return p.fault(s.ID(), "sent a record after the stream's end")
	case isEmptyObject(sc.Data) && !p.source.Capabilities().EmptyRecordsAreRows:
		return nil // as Airbyte does: its sources send these to no purpose
	case s.hasGap || string(sc.Data) == farosHeartbeat:
		p.clock.turn(false)
		return nil
	case s.nullKey != nil && lacksKey(sc, s.nullKey):
		failure := protocol.Configf("a record has no value in its key %q, so it cannot be told from others", s.nullKey).
			WithHint("name another key with --key, or use mode append")
		return &connector.Error{Who: p.source.String(), Stream: s.ID(), Failure: failure}
	}
	if s.sinceState.forwarded == 0 && p.kind != protocol.StateStream {
		p.touched = append(p.touched, s)
	}
	s.forwarded++
	s.sinceState.forwarded++
	p.sinceState.forwarded++
	s.Read.Add(1)
	s.Bytes.Add(int64(len(sc.Data)))
	if s.reshaper != nil {
		return s.reshaper.write(p.out, sc)
	}
	_, _ = p.out.Write(line) // the next write reports it
	return p.out.WriteByte('\n')
}

func (p *pump) send(m *protocol.Message) error {
	line, err := protocol.Encode(m)
	if err == nil {
		_, err = p.out.Write(line)
	}
	return err
}

// fault is a source's breach of the protocol.
func (p *pump) fault(stream protocol.StreamID, format string, args ...any) error {
	return &connector.Error{Who: p.source.String(), Stream: stream, Failure: &protocol.Failure{
		Kind: protocol.SystemError, Message: fmt.Sprintf(format, args...),
		Hint: "this is a fault in the connector; no state after it was saved",
	}}
}

// farosHeartbeat is a record that is no row. The Faros CDK sends it when a stream has been quiet for a minute.
const farosHeartbeat = `{"__faros_heartbeat":true}`

func isEmptyObject(data []byte) bool {
	return data[1] != '"' && len(bytes.TrimSpace(data[1:len(data)-1])) == 0
}

// nullableKey returns the key columns of an upserted stream, unless one of them
// is certain to have a value.
func nullableKey(s *plan.Stream, source *connector.Connector) []string {
	if s.Mode != plan.Upsert {
		return nil
	}
	var key []string
	for _, path := range s.Key {
		key = append(key, path[0])
	}
	if source.Capabilities().TruthfulNotNull && slices.ContainsFunc(protocol.Columns(s.Source.JSONSchema), func(c protocol.Column) bool {
		return c.NotNull && slices.Contains(key, c.Name)
	}) {
		return nil
	}
	return key
}

func lacksKey(sc *protocol.Scanner, key []string) bool {
	for _, f := range sc.Fields {
		for _, name := range key {
			if name == string(f.Name) && f.Value[0] != 'n' {
				return false
			}
		}
	}
	return !bytes.Contains(sc.Meta, []byte(`"lighter_truncate"`))
}
