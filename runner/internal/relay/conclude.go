package relay

import (
	"encoding/json"
	"errors"

	"github.com/lighterdata/lighter/protocol"
)

// conclude waits for the source's exit, tells the destination which streams are
// complete, and returns the source's failures.
func (p *pump) conclude() error {
	exitErr := p.Source.Wait()
	if p.ctx.Err() != nil { // a source that was told to stop may well exit 0
		return exitErr
	}
	if exitErr == nil || p.Source.Failure() != nil {
		p.reportUnfinished(exitErr == nil)
	}
	failures := p.failures(exitErr)
	if p.Dest == nil {
		return failures
	}
	for _, s := range p.streams {
		if s.completeAt >= 0 || failures != nil && !p.survives(s) {
			continue
		}
		if err := errors.Join(p.drawOutCount(s), p.sendComplete(s)); err != nil {
			p.abort(err)
			break
		}
	}
	return failures
}

// reportUnfinished adds a failure for each stream that has none yet, and that
// the source neither said nor showed to be complete.
func (p *pump) reportUnfinished(cleanExit bool) {
	for _, f := range p.Source.Failures() {
		if s := p.byID[f.Stream]; s != nil {
			s.failed = true
		} else if f.Stream.Name == "" && p.source.Capabilities().ReportsEveryStream {
			return // it is the cause of all that follows
		}
	}
	for _, s := range p.streams {
		failure := &protocol.Failure{Kind: protocol.SystemError}
		silent := s.status == "" && s.forwarded == 0 && !s.hasState && (p.statuses || !p.spoke)
		switch {
		case s.failed:
			continue
		case s.status == protocol.StatusIncomplete:
			failure.Message = "the source marked it incomplete"
			failure.Hint = "the job's log may say why; the source may no longer have this stream"
		case !cleanExit || s.status == protocol.StatusComplete:
			continue
		case s.status != "":
			failure.Message = "the source ended without completing it"
		case silent && (s.Replaces || p.source.Capabilities().ReportsEveryStream):
			failure.Kind = protocol.ConfigError
			failure.Message = "the source ended without a record, state or status for it, so its data was not replaced"
			failure.Hint = "see the job's log for what the source printed; leave the stream out if it is really empty"
		default:
			continue
		}
		s.failed = true
		p.Source.Report(s.ID(), failure)
	}
}

// failures joins the first failure of each stream. One that names no stream
// counts only if it came first: a later one is a CDK's summary of the others.
func (p *pump) failures(exitErr error) error {
	var all []error
	if exitErr != nil && !errors.Is(exitErr, p.Source.Failure()) {
		all = append(all, exitErr)
	}
	seen := map[protocol.StreamID]bool{}
	for _, f := range p.Source.Failures() {
		if !seen[f.Stream] {
			all = append(all, f)
		}
		seen[f.Stream], seen[protocol.StreamID{}] = true, true
	}
	return errors.Join(all...)
}

// survives reports whether a stream can be completed although the source
// failed: it said that the stream was complete, and no record of it would be
// committed without the state that covers it.
func (p *pump) survives(s *stream) bool {
	covered := !s.Mode.Incremental() || p.kind == protocol.StateStream && s.sinceState.forwarded == 0
	return p.holds && s.status == protocol.StatusComplete && !s.failed && covered
}

// drawOutCount makes up a state for a full refresh that sent none, so that a
// destination which is not ours confirms and counts its records.
func (p *pump) drawOutCount(s *stream) error {
	if p.holds || s.Mode.Incremental() || s.hasState || p.kind != "" && p.kind != protocol.StateStream {
		return nil
	}
	state := protocol.NewStreamState(s.Dest, json.RawMessage("{}"))
	state.SourceStats = protocol.Stats(s.forwarded)
	p.tracker.expect(state, &pending{records: s.forwarded, covers: []mark{{s, s.forwarded}}})
	return p.send(&protocol.Message{Type: protocol.TypeState, State: state})
}
