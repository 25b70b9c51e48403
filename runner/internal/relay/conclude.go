package relay

import (
	"errors"

	"github.com/lighterdata/lighter/protocol"
)

// conclude waits for the source's exit, tells the destination which streams are
// complete, and returns the source's failures.
func (p *pump) conclude() error {
	if p.reply != nil {
		return p.stop(p.fault(protocol.StreamID{}, "replied in the middle of a read"))
	}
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
	failed := p.failedStreams()
	for _, s := range p.streams {
		if s.phase == ended || failures != nil && (failed[s.ID()] || !p.survives(s)) {
			continue
		}
		if err := errors.Join(p.askForReceipt(s), p.sendComplete(s)); err != nil {
			p.abort(err)
			break
		}
	}
	return failures
}

// reportUnfinished adds a failure for each stream that has none yet, and that
// the source neither said nor showed to be complete.
func (p *pump) reportUnfinished(cleanExit bool) {
	failed := p.failedStreams()
	if failed[protocol.StreamID{}] && p.source.Capabilities().ReportsEveryStream {
		return // that is the cause of all that follows
	}
	for _, s := range p.streams {
		if failure := p.whyUnfinished(s, cleanExit); failure != nil && !failed[s.ID()] {
			p.Source.Report(s.ID(), failure)
		}
	}
}

// failedStreams has the streams that the source's failures name, and the zero one for a failure that names none.
func (p *pump) failedStreams() map[protocol.StreamID]bool {
	failed := map[protocol.StreamID]bool{}
	for _, f := range p.Source.Failures() {
		failed[f.Stream] = true
	}
	return failed
}

func (p *pump) whyUnfinished(s *stream, cleanExit bool) *protocol.Failure {
	// A source that sends data and no statuses at all may just have had nothing for the stream.
	isSilent := s.phase == unheard && p.heard != heardData
	switch {
	case s.phase == saidIncomplete:
		return &protocol.Failure{
			Kind: protocol.SystemError, Message: "the source marked it incomplete",
			Hint: "the job's log may say why; the source may no longer have this stream",
		}
	case !cleanExit:
	case s.phase == started:
		return &protocol.Failure{Kind: protocol.SystemError, Message: "the source ended without completing it"}
	case isSilent && (s.Replaces || p.source.Capabilities().ReportsEveryStream):
		return protocol.CodeEmptyInput.Refusef("the source ended without a record, state or status for it, so it is not taken to be empty").
			WithHint("see the job's log for what the source printed; leave the stream out if it is really empty")
	}
	return nil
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
	return p.statuses != statusesOnSuccess && s.phase == saidComplete && covered
}

// askForReceipt has a destination confirm a full refresh that sent no state, if it needs one for that.
func (p *pump) askForReceipt(s *stream) error {
	sharesState := p.kind != "" && p.kind != protocol.StateStream
	if p.DestAdapter == nil || s.Mode.Incremental() || s.states > 0 || sharesState {
		return nil
	}
	sent := &pending{records: s.forwarded, covers: []position{{s, s.forwarded}}}
	return p.sendState(protocol.Message{Type: protocol.TypeState}, *p.DestAdapter.Receipt(s.Dest), sent)
}
