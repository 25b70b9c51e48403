package relay

import (
	"errors"
	"io"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
)

// readDestination takes the destination's confirmations until it ends, and returns why it failed.
func (r *run) readDestination() error {
	if r.Dest == nil {
		return nil
	}
	// States that arrive together are saved together.
	r.Dest.Lines.BeforeRead = func() error {
		if err := r.Saver.Flush(); err != nil {
			r.abort(err)
			return nil
		}
		r.noteSaved()
		return nil
	}
	var fault error
	for {
		line, err := r.Dest.Lines.Next()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				r.abort(r.Dest.Connector().Fail(&protocol.Failure{Kind: protocol.SystemError, Message: "its output broke off", Err: err}))
				r.Dest.Discard()
			}
			break
		}
		m, err := r.Dest.Handle(line)
		if err == nil && m != nil && fault == nil {
			err = r.fromDestination(m)
		}
		if err != nil && fault == nil { // nothing that it confirms afterwards is believed
			fault = err
			r.abort(err)
		}
	}
	if !r.inputClosed.Load() {
		r.abort(errDestinationGone)
	}
	if err := r.Saver.Flush(); err != nil {
		r.abort(err)
	}
	return r.inSourceNames(r.Dest.Wait())
}

// inSourceNames makes a destination's failure name its stream as all other failures do.
func (r *run) inSourceNames(err error) error {
	if failure, ok := errors.AsType[*connector.Error](err); ok && r.byDest[failure.Stream] != nil {
		failure.Stream = r.byDest[failure.Stream].ID()
	}
	return err
}

func (r *run) fromDestination(m *protocol.Message) error {
	switch {
	case m.Type == protocol.TypeState:
		if f := r.tracker.confirm(m.State); f != nil {
			return r.Dest.Connector().Fail(f)
		}
	case m.Type != protocol.TypeTrace:
	case m.Trace.StreamStatus != nil:
		status := m.Trace.StreamStatus
		s := r.byDest[status.Stream.ID()]
		r.excuseWait(status, s)
		if s != nil && status.Status == protocol.StatusComplete && r.Dest.Connector().Spec.Has(protocol.FeatureStreamStatus) {
			r.tracker.complete(s)
		}
	case m.IsAlive():
		r.clock.excuseNow()
	case m.Trace.Analytics != nil && m.Trace.Analytics.Notice.Kind == protocol.NoticeFlagged:
		if s := r.byDest[m.Trace.Analytics.Notice.Stream]; s != nil {
			s.Flagged.Add(m.Trace.Analytics.Notice.Value)
		}
	}
	return nil
}
