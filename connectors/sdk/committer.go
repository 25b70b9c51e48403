package sdk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// A committer decides when a [Writer] commits and when a state is echoed.
//
// A stream that is not staged commits at each state that covers it. A staged
// one commits once, when it is complete. A state is echoed only when every
// record that it covers has been committed.
type committer struct {
	writer  Writer
	out     *output
	ordered bool
	streams []*progress
	byID    map[protocol.StreamID]*progress
	dirty   int // unstaged streams with uncommitted records
	staging int // staged streams with uncommitted records

	// shared tracks GLOBAL and LEGACY states.
	shared     checkpoint
	seenShared bool
	// reloading says that an incremental stream is being reloaded. A shared state
	// then describes data that is not yet visible, so all incremental streams
	// commit together, at their end.
	reloading bool
	open      int // incremental streams that have not ended
	broken    bool
	// promised says that the source's states leave out what a failed stream sent
	// after its last one. Where that is not known of discarded records, gap is set.
	promised, gap bool
}

// A checkpoint tracks the states of one stream, or the shared ones.
type checkpoint struct {
	hold     *protocol.Hold // nil if none is to be kept
	written  bool           // in this load
	latest   *protocol.State
	unechoed []*protocol.State
	received int64 // records since the latest state
}

type progress struct {
	*Target
	checkpoint
	uncommitted, flagged int64
	ended                protocol.Status
	confirmed            bool // its COMPLETE has been committed and echoed
}

func newCommitter(load *Load, catalog *protocol.ConfiguredCatalog, w Writer, out *output) *committer {
	c := &committer{writer: w, out: out, ordered: load.Ordered, byID: map[protocol.StreamID]*progress{}}
	if catalog.Lighter != nil {
		c.shared.hold, c.promised = catalog.Lighter.Hold, catalog.Lighter.Ordered
	}
	for i, t := range load.Streams {
		p := &progress{Target: t}
		if options := catalog.Streams[i].Lighter; options != nil && options.Hold != nil {
			p.hold, p.latest = options.Hold, options.Hold.State
		}
		if t.Incremental {
			c.open++
			c.reloading = c.reloading || t.reloads()
		}
		c.streams, c.byID[t.ID] = append(c.streams, p), p
	}
	return c
}

func (c *committer) stream(id protocol.StreamID) (*progress, error) {
	if p := c.byID[id]; p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("stream %q is not in the catalog", id)
}

func (c *committer) record(ctx context.Context, p *progress, r *Record) error {
	if p.ended != "" {
		return fmt.Errorf("stream %q has a record after its end", p.ID)
	}
	if err := c.writer.Write(ctx, r); err != nil {
		return err
	}
	if p.uncommitted == 0 {
		*c.counter(p)++
	}
	p.uncommitted++
	p.received++
	c.shared.received++
	if r.flagged {
		p.flagged++
	}
	return nil
}

func (c *committer) counter(p *progress) *int {
	if p.Staged {
		return &c.staging
	}
	return &c.dirty
}

func (c *committer) state(ctx context.Context, s *protocol.State) error {
	if s.Kind() != protocol.StateStream {
		return c.sharedState(ctx, s)
	}
	if s.Stream == nil {
		return errors.New("a STREAM state names no stream")
	}
	p, err := c.stream(s.Stream.Descriptor.ID())
	if err != nil || p.ended == protocol.StatusIncomplete {
		return err
	}
	p.receive(s)
	if p.Staged && p.ended == "" {
		return nil
	}
	if !p.Staged {
		if err := c.commit(ctx, []*progress{p}, false); err != nil {
			return err
		}
	}
	return c.echo(&p.checkpoint)
}

func (c *committer) sharedState(ctx context.Context, s *protocol.State) error {
	c.seenShared = true
	c.shared.receive(s)
	if c.reloading {
		return nil
	}
	if c.gap {
		return errors.New("a shared state follows records that were dropped when a stream failed, so it cannot be confirmed")
	}
	var due []*progress
	for _, p := range c.streams {
		if !p.Staged && p.ended == "" && (p.uncommitted > 0 || !p.written) {
			due = append(due, p)
		}
	}
	if err := c.commit(ctx, due, true); err != nil {
		return err
	}
	return c.echoShared()
}

func (c *committer) status(ctx context.Context, s *protocol.StreamStatus) error {
	if s.Status != protocol.StatusComplete && s.Status != protocol.StatusIncomplete {
		return nil
	}
	p, err := c.stream(s.Stream.ID())
	if err != nil || p.ended != "" {
		return err
	}
	p.ended = s.Status
	if p.Incremental {
		c.open--
	}
	switch {
	case s.Status == protocol.StatusIncomplete:
		err = c.discard(ctx, p)
	case !p.Incremental || !c.seenShared || !c.reloading:
		err = c.complete(ctx, []*progress{p}, false)
		c.reloading = c.reloading && slices.ContainsFunc(c.streams, func(p *progress) bool { return p.reloads() && !p.confirmed })
	case c.open == 0 && !c.broken:
		c.reloading = false
		err = c.complete(ctx, slices.DeleteFunc(slices.Clone(c.streams), func(p *progress) bool { return !p.Incremental || p.confirmed }), true)
	}
	if err != nil {
		return err
	}
	return c.echoShared()
}

// discard drops the failed stream. Under a shared state, a failure also leaves
// the other streams' uncommitted records without a checkpoint to commit them.
func (c *committer) discard(ctx context.Context, failed *progress) error {
	c.broken = c.broken || failed.Incremental
	c.gap = c.gap || !c.promised && failed.Incremental && failed.uncommitted > 0
	streams := []*progress{failed}
	if c.ordered && c.dirty > 0 {
		for _, p := range c.streams {
			if p != failed && !p.Staged && p.uncommitted > 0 {
				p.ended, c.broken, c.gap = protocol.StatusIncomplete, true, true
				streams = append(streams, p)
			}
		}
	}
	var targets []*Target
	for _, p := range streams {
		c.settle(p)
		p.unechoed = nil
		targets = append(targets, p.Target)
	}
	return c.writer.Discard(ctx, targets)
}

func (c *committer) complete(ctx context.Context, streams []*progress, withShared bool) error {
	if p := streams[0]; withShared || p.Staged || p.uncommitted > 0 || !p.written {
		if err := c.commit(ctx, streams, withShared); err != nil {
			return err
		}
	}
	for _, p := range streams {
		p.confirmed = true
		if err := c.echo(&p.checkpoint); err != nil {
			return err
		}
		if err := c.out.send(protocol.StatusMessage(p.ID, protocol.StatusComplete)); err != nil {
			return err
		}
	}
	return nil
}

func (c *committer) commit(ctx context.Context, streams []*progress, withShared bool) error {
	commit := &Commit{}
	var notices []protocol.Notice
	for _, p := range streams {
		if p.flagged > 0 {
			notices = append(notices, protocol.Notice{Kind: protocol.NoticeFlagged, Stream: p.ID, Value: p.flagged})
		}
		c.settle(p)
		if !p.Incremental {
			p.latest = nil // a full refresh never resumes
		}
		commit.Streams = append(commit.Streams, p.Target)
		if err := p.addTo(commit, p.ID, p.ended != ""); err != nil {
			return err
		}
	}
	if withShared {
		if err := c.shared.addTo(commit, protocol.StreamID{}, false); err != nil {
			return err
		}
	}
	if c.ordered && c.dirty > 0 {
		return errors.New("streams are interleaved although the source promised to read one at a time")
	}
	if err := c.writer.Commit(ctx, commit); err != nil {
		return err
	}
	for _, n := range notices {
		Notify(ctx, n)
	}
	return nil
}

// settle marks the stream as having nothing uncommitted.
func (c *committer) settle(p *progress) {
	if p.uncommitted > 0 {
		*c.counter(p)--
	}
	p.uncommitted, p.flagged = 0, 0
}

func (c *committer) echoShared() error {
	if c.reloading || c.staging > 0 {
		return nil
	}
	return c.echo(&c.shared)
}

func (c *committer) echo(k *checkpoint) error {
	for _, s := range k.unechoed {
		if err := c.out.send(&protocol.Message{Type: protocol.TypeState, State: s}); err != nil {
			return err
		}
	}
	k.unechoed = nil
	return nil
}

// endOfInput commits nothing, and fails if that leaves records behind.
func (c *committer) endOfInput() error {
	for _, p := range c.streams {
		if p.uncommitted > 0 || (p.Replace || p.KeepHistory) && p.ended == "" {
			return &protocol.Failure{
				Kind:    protocol.TransientError,
				Message: fmt.Sprintf("the input ended before stream %q was complete; what followed its last checkpoint was not loaded", p.ID),
			}
		}
	}
	return nil
}

func (k *checkpoint) receive(s *protocol.State) {
	s.DestinationStats, k.received = protocol.Stats(k.received), 0
	k.latest, k.unechoed = s.Body(), append(k.unechoed, s)
}

// addTo puts the next write of the checkpoint into commit, if one is to be kept.
func (k *checkpoint) addTo(commit *Commit, id protocol.StreamID, complete bool) error {
	k.written = true
	if k.hold == nil {
		return nil
	}
	body, err := protocol.Marshal(protocol.CheckpointBody{
		Version: protocol.CheckpointVersion, Memo: k.hold.Memo, State: k.latest, Complete: complete,
	})
	k.hold.Seq++
	commit.Checkpoints = append(commit.Checkpoints, protocol.Checkpoint{Stream: id, Seq: k.hold.Seq, Body: body})
	return err
}
