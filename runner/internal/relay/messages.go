package relay

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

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
		p.spoke = true
		p.clock.turn(false)
		defer p.noteSourceStatus(m) // this state is still from before the failure
		return p.state(m)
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

// noteSourceStatus finds a failure that the Faros CDK reports beside a state, under
// exit code 0. It goes on after a slice of a stream has failed, moves its cursor
// past that slice's rows, and may end in SUCCESS.
func (p *pump) noteSourceStatus(m *protocol.Message) {
	var status struct {
		Status, Error string
		Message       struct{ Summary string }
	}
	if raw := m.Extra["sourceStatus"]; raw != nil {
		_ = json.Unmarshal(raw, &status) // what does not fit is left empty
	}
	var stream struct{ Name, Status string }
	if raw := m.Extra["streamStatus"]; raw != nil {
		_ = json.Unmarshal(raw, &stream)
	}
	if stream.Status == "ERROR" {
		for _, s := range p.streams {
			s.hasGap = s.hasGap || s.Source.Name == stream.Name || p.kind != protocol.StateStream
		}
	}
	if (status.Status == "ERRORED" || stream.Status == "ERROR") && p.Source.Failure() == nil {
		message := cmp.Or(status.Message.Summary, status.Error, "it reported that the read failed")
		p.Source.Report(protocol.StreamID{}, &protocol.Failure{Kind: protocol.SystemError, Message: message})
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
	if s == nil || s.status == protocol.StatusIncomplete || s.completeAt >= 0 {
		return nil
	}
	p.spoke, p.statuses, s.status = true, true, status.Status
	s.Started.Store(true)
	s.SourceComplete.Store(s.status == protocol.StatusComplete)
	switch {
	case !p.eager:
	case s.status == protocol.StatusComplete:
		return p.sendComplete(s)
	case s.status == protocol.StatusIncomplete:
		return p.send(protocol.StatusMessage(s.Dest, protocol.StatusIncomplete))
	}
	return nil
}

func (p *pump) sendComplete(s *stream) error {
	p.tracker.completing(s)
	return p.send(protocol.StatusMessage(s.Dest, protocol.StatusComplete))
}

// state checks a state's count, and forwards it for the destination to confirm.
func (p *pump) state(m *protocol.Message) error {
	state, kind := m.State, m.State.Kind()
	if err := p.admit(state); err != nil {
		return err
	}
	var s *stream
	var id protocol.StreamID
	since := &p.sinceState
	if kind == protocol.StateStream {
		id = state.Stream.Descriptor.ID()
		if s = p.byID[id]; s == nil {
			p.tracker.setAside(state.Body())
			return nil
		}
		since, s.hasState = &s.sinceState, true
	}
	if cmp.Or(s, p.streams[0]).hasGap { // under a shared state, all streams have one or none does
		return nil
	}
	if claimed, ok := state.SourceStats.Records(); ok && claimed != since.seen {
		return p.fault(id, "its state counts %d records since the previous one, but %d arrived", claimed, since.seen)
	}
	if p.Dest == nil {
		*since = counts{}
		return nil
	}
	sent := &pending{state: state.Body(), records: since.forwarded}
	out := *state
	out.Type, out.SourceStats, out.DestinationStats = kind, protocol.Stats(since.forwarded), nil
	*since = counts{}
	switch kind {
	case protocol.StateStream:
		sent.covers = []mark{{s, s.forwarded}}
		renamed := *state.Stream
		renamed.Descriptor = s.Dest.Descriptor()
		out.Stream, out.Global, out.Data = &renamed, nil, nil
	case protocol.StateGlobal:
		sent.covers, sent.state = p.takeTouched(), p.Ledger.Extend(sent.state)
		out.Stream, out.Data = nil, nil
		if p.holds {
			out.Global = sent.state.Global
		}
	default:
		sent.covers = p.takeTouched()
		if !p.holds { // Airbyte's Kotlin destinations never echo LEGACY
			out.Type, out.Global, out.Data = protocol.StateGlobal, &protocol.GlobalState{Shared: state.Data}, nil
		}
	}
	p.tracker.expect(&out, sent)
	m.State = &out
	return p.send(m)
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
	if p.Ledger == nil || !slices.ContainsFunc(p.streams, func(s *stream) bool { return s.Mode.Incremental() }) {
		return nil
	}
	return p.Ledger.Admit(kind)
}

// takeTouched returns how far each stream has come that had records since the last shared state.
func (p *pump) takeTouched() []mark {
	marks := make([]mark, len(p.touched))
	for i, s := range p.touched {
		marks[i], s.sinceState = mark{s, s.forwarded}, counts{}
	}
	p.touched = p.touched[:0]
	return marks
}
