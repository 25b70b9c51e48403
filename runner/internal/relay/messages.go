package relay

import (
	"slices"
	"time"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
)

// message deals with a line of the source's that is not a sound record.
func (p *pump) message(line []byte) error {
	m, err := p.Source.Handle(line)
	switch {
	case err != nil || m == nil:
		return err
	case m.Type == protocol.TypeRecord:
		return p.Source.Broken(line)
	case m.Type == protocol.TypeState:
		p.heard = max(p.heard, heardData)
		p.clock.turn(false)
		defer p.noteFailureIn(m) // this state is still from before the failure
		return p.state(m)
	case m.Type == protocol.TypeReply:
		p.reply = m.Reply
	case m.Type == protocol.TypeConnectionStatus && m.ConnectionStatus.Status == protocol.CheckFailed:
		p.Source.Report(protocol.StreamID{}, protocol.Configf("check failed: %s", m.ConnectionStatus.Message))
	case m.Type != protocol.TypeTrace:
	case m.Trace.StreamStatus != nil:
		return p.status(m.Trace.StreamStatus)
	case m.Trace.Estimate != nil && m.Trace.Estimate.Rows != nil:
		if s := p.byID[protocol.StreamID{Name: m.Trace.Estimate.Name, Namespace: m.Trace.Estimate.Namespace}]; s != nil {
			s.Estimate.Store(s.Read.Load() - s.forwarded + *m.Trace.Estimate.Rows)
		}
	case m.IsAlive():
		p.clock.turn(false)
	}
	return nil
}

// noteFailureIn takes a failure that the source reports beside a state.
func (p *pump) noteFailureIn(m *protocol.Message) {
	if p.SourceAdapter == nil {
		return
	}
	reported := p.SourceAdapter.FailureIn(m)
	if reported == nil {
		return
	}
	for _, s := range p.streams {
		sharesState := p.kind != protocol.StateStream
		if reported.SkippedRows != "" && (sharesState || s.Source.Name == reported.SkippedRows) {
			s.skippedRows = true
		}
	}
	if p.Source.Failure() == nil {
		p.Source.Report(protocol.StreamID{}, &protocol.Failure{Kind: protocol.SystemError, Message: reported.Message})
	}
}

// excuseWait notes a rate limit. One with no stated end excuses the time so far.
func (r *run) excuseWait(status *protocol.StreamStatus, s *stream) {
	for _, reason := range status.Reasons {
		if reason.Type != protocol.ReasonRateLimited {
			continue
		}
		until := time.Now()
		if reason.RateLimited != nil && reason.RateLimited.QuotaReset > until.UnixMilli() {
			until = time.UnixMilli(reason.RateLimited.QuotaReset)
		}
		r.clock.excuse(until)
		if s != nil {
			s.RateLimitedUntil.Store(until.UnixMilli())
		}
	}
}

func (p *pump) status(status *protocol.StreamStatus) error {
	s := p.byID[status.Stream.ID()]
	p.excuseWait(status, s)
	if s == nil || s.phase == saidIncomplete || s.phase == ended {
		return nil
	}
	p.heard = heardStatuses
	s.advance(eventOf(status.Status))
	s.Started.Store(true)
	s.SourceComplete.Store(s.phase == saidComplete)
	switch {
	case p.statuses != statusesAtOnce:
	case s.phase == saidComplete:
		return p.sendComplete(s)
	case s.phase == saidIncomplete:
		return p.send(protocol.StatusMessage(s.Dest, protocol.StatusIncomplete))
	}
	return nil
}

func (p *pump) sendComplete(s *stream) error {
	s.advance(onEndSent)
	p.tracker.completing(s)
	return p.send(protocol.StatusMessage(s.Dest, protocol.StatusComplete))
}

// state checks a state's count, and forwards it for the destination to confirm.
func (p *pump) state(m *protocol.Message) error {
	if err := p.admit(m.State); err != nil {
		return err
	}
	if m.State.Kind() == protocol.StateStream {
		return p.streamState(m)
	}
	return p.sharedState(m)
}

func (p *pump) streamState(m *protocol.Message) error {
	s := p.byID[m.State.Stream.Descriptor.ID()]
	if s == nil {
		p.tracker.setAside(m.State.Body())
		return nil
	}
	s.advance(onData)
	s.states++
	if s.skippedRows {
		return nil
	}
	records, err := p.takeCount(s.ID(), m.State, &s.sinceState)
	if err != nil || p.Dest == nil {
		return err
	}
	renamed := *m.State.Stream
	renamed.Descriptor = s.Dest.Descriptor()
	out := *m.State
	out.Stream, out.Global, out.Data = &renamed, nil, nil
	return p.sendState(*m, out, &pending{state: m.State.Body(), records: records, covers: []position{{s, s.forwarded}}})
}

func (p *pump) sharedState(m *protocol.Message) error {
	p.sharedStates++
	if p.streams[0].skippedRows { // under a shared state, all streams have or none has
		return nil
	}
	records, err := p.takeCount(protocol.StreamID{}, m.State, &p.sinceState)
	covers := p.takeTouched()
	if err != nil || p.Dest == nil {
		return err
	}
	out, saved := *m.State, m.State.Body()
	if out.Kind() == protocol.StateGlobal {
		saved = p.Saver.Extend(saved)
		out.Stream, out.Data = nil, nil
		if p.statuses != statusesOnSuccess { // it may keep the state, and so needs all of it
			out.Global = saved.Global
		}
	}
	return p.sendState(*m, out, &pending{state: saved, records: records, covers: covers, number: p.sharedStates})
}

// takeCount holds a state's count against the records that have arrived. It returns how many were forwarded since the previous state.
//
// A third party's source may read partitions side by side. Its state then counts those of one, and later states count the rest.
func (p *pump) takeCount(stream protocol.StreamID, state *protocol.State, since *counts) (int64, error) {
	counted := *since
	*since = counts{}
	claimed, hasCount := state.SourceStats.Records()
	switch {
	case !hasCount:
	case claimed > counted.seen, claimed < counted.seen && p.source.Capabilities().Literal:
		return 0, p.fault(stream, "its state counts %s since the previous one, but %d arrived", plural.Count(claimed, "record"), counted.seen)
	default:
		since.seen = counted.seen - claimed
	}
	return counted.forwarded, nil
}

// sendState sends the message with out as its state, and awaits the echo.
func (p *pump) sendState(m protocol.Message, out protocol.State, sent *pending) error {
	out.Type = out.Kind()
	out.SourceStats, out.DestinationStats = protocol.Stats(sent.records), nil
	if p.DestAdapter != nil {
		out = p.DestAdapter.Echoable(out)
	}
	p.tracker.expect(&out, sent)
	m.State = &out
	return p.send(&m)
}

func (p *pump) admit(state *protocol.State) error {
	kind := state.Kind()
	switch {
	case kind == protocol.StateStream && state.Stream == nil, kind == protocol.StateGlobal && state.Global == nil,
		kind != protocol.StateStream && kind != protocol.StateGlobal && kind != protocol.StateLegacy:
		return p.fault(protocol.StreamID{}, "sent a state of type %q without its body", kind)
	case p.kind == kind:
		return nil
	case p.kind != "":
		return p.fault(protocol.StreamID{}, "sent both %s and %s states", p.kind, kind)
	}
	p.kind = kind
	if p.Saver == nil || !slices.ContainsFunc(p.streams, func(s *stream) bool { return s.Mode.Incremental() }) {
		return nil
	}
	return p.Saver.Admit(kind)
}

// takeTouched returns how far each stream has come that had records since the last shared state.
func (p *pump) takeTouched() []position {
	positions := make([]position, len(p.touched))
	for i, s := range p.touched {
		positions[i] = position{s, s.forwarded}
		s.sinceState = counts{}
	}
	p.touched = p.touched[:0]
	return positions
}
