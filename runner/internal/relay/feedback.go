package relay

import "github.com/lighterdata/lighter/protocol"

// noteSaved is called when all that the destination has confirmed is in the store too.
func (r *run) noteSaved() {
	confirmed := r.tracker.confirmedShared()
	if r.saved.Swap(confirmed) == confirmed {
		return
	}
	select {
	case r.savedMore <- struct{}{}:
	default:
	}
}

// feedBack tells the source which of its states are safe, and when to finish, until done is closed.
// It has a goroutine of its own, so that a source which does not listen holds nothing up.
func (r *run) feedBack(done <-chan struct{}) {
	finish := r.Finish
	for {
		var request protocol.Request
		select {
		case <-done:
			return
		case <-r.savedMore:
			request = protocol.Request{Command: protocol.CommandConfirm, Confirmed: r.saved.Load()}
		case <-finish:
			request, finish = protocol.Request{Command: protocol.CommandFinish}, nil
		}
		if protocol.WriteRequest(r.Source.Stdin, request) != nil {
			return // a source that has gone says why itself
		}
	}
}
