package relay

import (
	"cmp"
	"context"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
)

// RunSplit pipes the records of one split from a source that was sent [protocol.CommandReadSplit]
// into a destination that was sent [protocol.CommandWriteSplit]. The relay has one stream, and
// needs no [StateSaver]. It returns the split once the destination has made it durable.
//
// Both sessions then wait for their next request. After an error both have ended.
func (relay *Relay) RunSplit(ctx context.Context) (protocol.Split, error) {
	var written protocol.Split
	r, ctx := newRun(ctx, relay)
	defer r.abort(nil)
	fromDestination := func() error {
		reply, err := r.Dest.AwaitReply(r.clock.excuseNow)
		if err == nil && reply.Split == nil {
			err = r.Dest.Connector().Fail(&protocol.Failure{Kind: protocol.SystemError, Message: "did not confirm a split"})
		}
		if err != nil {
			r.abort(errDestinationGone)
			return r.inSourceNames(err)
		}
		written = *reply.Split
		return nil
	}
	err := r.supervised(ctx, newPump(ctx, r).pumpSplit, fromDestination)
	return written, err
}

// pumpSplit ends the split for the destination only if the source has sent all of it.
func (p *pump) pumpSplit() error {
	err := p.forward()
	if err == nil {
		err = p.endSplit()
	}
	if err != nil {
		return p.stop(err)
	}
	p.Source.Replied()
	p.clock.turn(true)
	return nil
}

func (p *pump) endSplit() error {
	s := p.streams[0]
	switch {
	case p.reply == nil:
		return cmp.Or(p.Source.Wait(), p.fault(s.ID(), "ended in the middle of a split"))
	case p.Source.Failure() != nil:
		return p.Source.Failure()
	case p.reply.Split == nil || p.reply.Split.Rows != s.forwarded:
		return p.fault(s.ID(), "its count of a split is not that of the %s that arrived", plural.Count(s.forwarded, "record"))
	}
	if err := p.send(&protocol.Message{Type: protocol.TypeSplitEnd, Split: p.reply.Split}); err != nil {
		return err
	}
	return p.out.Flush()
}
