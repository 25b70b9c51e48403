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
//
// Its decisions follow from the phases of the streams; see [nextPhases].
type committer struct {
	writer Writer
	out    *output
	// ordered is [Load.Ordered]. sourceOrdered is [protocol.CatalogOptions.Ordered], which also
	// promises that the source's states leave out what a failed stream sent after its last one.
	ordered, sourceOrdered bool

	streams []*progress
	byID    map[protocol.StreamID]*progress
	dirty   int // unstaged streams with uncommitted records
	staging int // staged streams with uncommitted records
	// shared tracks GLOBAL and LEGACY states.
	shared stateQueue
}

func newCommitter(load *Load, catalog *protocol.ConfiguredCatalog, w Writer, out *output) *committer {
	c := &committer{writer: w, out: out, ordered: load.Ordered, byID: map[protocol.StreamID]*progress{}}
	if catalog.Lighter != nil {
		c.shared.checkpoint = catalog.Lighter.Checkpoint
		c.sourceOrdered = catalog.Lighter.Ordered
	}
	for i, t := range load.Streams {
		p := &progress{Target: t, phase: phaseOpen}
		if options := catalog.Streams[i].Lighter; options != nil && options.Checkpoint != nil {
			p.checkpoint = options.Checkpoint
			p.latest = options.Checkpoint.State
		}
		c.streams = append(c.streams, p)
		c.byID[t.ID] = p
	}
	return c
}

func (c *committer) stream(id protocol.StreamID) (*progress, error) {
	if p := c.byID[id]; p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("stream %q is not in the catalog", id)
}

// where returns the streams that meet a condition.
func (c *committer) where(condition func(*progress) bool) []*progress {
	var streams []*progress
	for _, p := range c.streams {
		if condition(p) {
			streams = append(streams, p)
		}
	}
	return streams
}

// commitsTogether reports whether all incremental streams wait for one commit, at their end.
// They do when they share a state while one is reloaded, since that describes data which is not yet visible.
func (c *committer) commitsTogether() bool {
	return c.shared.latest != nil && slices.ContainsFunc(c.streams, (*progress).awaitsReload)
}

func (c *committer) record(ctx context.Context, p *progress, r *Record) error {
	if p.phase != phaseOpen {
		return fmt.Errorf("stream %q has a record after its end", p.ID)
	}
	if err := c.writer.Write(ctx, r); err != nil {
		return err
	}
	if p.uncommitted == 0 {
		*c.counter(p)++
	}
	p.uncommitted++
	p.uncounted++
	c.shared.uncounted++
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
	if err != nil || p.hasFailed() {
		return err
	}
	p.receive(s)
	if p.Staged && p.phase != phaseConfirmed {
		return nil
	}
	if !p.Staged {
		if err := c.commit(ctx, []*progress{p}, false); err != nil {
			return err
		}
	}
	return c.echo(&p.stateQueue)
}

func (c *committer) sharedState(ctx context.Context, s *protocol.State) error {
	c.shared.receive(s)
	if c.commitsTogether() {
		return nil
	}
	if slices.ContainsFunc(c.streams, func(p *progress) bool { return p.phase == phaseFailedWithGap }) {
		return errors.New("a shared state follows records that were dropped when a stream failed, so it cannot be confirmed")
	}
	due := c.where(func(p *progress) bool { return !p.Staged && p.phase == phaseOpen && p.needsCommit() })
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
	if err != nil || p.phase != phaseOpen {
		return err
	}
	if s.Status == protocol.StatusComplete {
		err = c.end(ctx, p)
	} else {
		err = c.fail(ctx, p)
	}
	if err != nil {
		return err
	}
	return c.echoShared()
}

// end takes a stream's COMPLETE, and makes the commit that waited for it.
func (c *committer) end(ctx context.Context, p *progress) error {
	p.moveTo(phaseEnded)
	p.Ended = true
	if p.Incremental && c.commitsTogether() {
		return c.commitTogether(ctx)
	}
	if p.needsCommit() || p.Versions {
		if err := c.commit(ctx, []*progress{p}, false); err != nil {
			return err
		}
	}
	return c.confirm(p)
}

// commitTogether commits the incremental streams with their shared state, once all have ended and if none has failed.
func (c *committer) commitTogether(ctx context.Context) error {
	if slices.ContainsFunc(c.streams, func(p *progress) bool { return p.Incremental && (p.phase == phaseOpen || p.hasFailed()) }) {
		return nil
	}
	ended := c.where(func(p *progress) bool { return p.phase == phaseEnded })
	if err := c.commit(ctx, ended, true); err != nil {
		return err
	}
	return c.confirm(ended...)
}

// fail drops the records of a stream that is INCOMPLETE. In an ordered load the uncommitted
// records of unstaged streams share a transaction, so those streams fail with it.
func (c *committer) fail(ctx context.Context, failed *progress) error {
	if failed.Incremental && failed.uncommitted > 0 && !c.sourceOrdered {
		failed.moveTo(phaseFailedWithGap)
	} else {
		failed.moveTo(phaseFailed)
	}
	streams := []*progress{failed}
	if c.ordered && c.dirty > 0 {
		for _, p := range c.where(func(p *progress) bool { return p != failed && !p.Staged && p.uncommitted > 0 }) {
			p.moveTo(phaseFailedWithGap)
			streams = append(streams, p)
		}
	}
	var targets []*Target
	for _, p := range streams {
		c.settle(p)
		p.takeUnechoed()
		targets = append(targets, p.Target)
	}
	return c.writer.Discard(ctx, targets)
}

// confirm echoes the states and the COMPLETE of streams that are committed whole.
func (c *committer) confirm(streams ...*progress) error {
	for _, p := range streams {
		p.moveTo(phaseConfirmed)
		if err := c.echo(&p.stateQueue); err != nil {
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
		p.commits++
		if !p.Incremental {
			p.latest = nil // a full refresh never resumes
		}
		commit.Streams = append(commit.Streams, p.Target)
		if err := p.addTo(commit, p.ID, p.phase != phaseOpen); err != nil {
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
	if c.staging > 0 || c.commitsTogether() {
		return nil
	}
	return c.echo(&c.shared)
}

func (c *committer) echo(q *stateQueue) error {
	for _, s := range q.takeUnechoed() {
		if err := c.out.send(&protocol.Message{Type: protocol.TypeState, State: s}); err != nil {
			return err
		}
	}
	return nil
}

// endOfInput commits nothing, and fails if that leaves records behind.
func (c *committer) endOfInput() error {
	for _, p := range c.streams {
		if p.uncommitted > 0 || (p.Replace || p.KeepHistory) && p.phase == phaseOpen {
			return &protocol.Failure{
				Kind:    protocol.TransientError,
				Message: fmt.Sprintf("the input ended before stream %q was complete; what followed its last checkpoint was not loaded", p.ID),
			}
		}
	}
	return nil
}
