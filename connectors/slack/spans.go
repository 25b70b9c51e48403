package slack

import (
	"cmp"
	"slices"
)

// Exports and the API overlap, and an append must send each version of a message once. So a
// channel's position also says which spans of time have been sent, and how recent their edits are.

// maxSpans is the most that a channel remembers.
const maxSpans = 100

// A span is the messages of an export, or those that the API gave before a gap.
type span struct {
	From moment `json:"from"`
	To   moment `json:"to"`
	// AsOf is the last post or edit among them.
	AsOf moment `json:"as_of"`
	// Messages is how many an export had, or 0 if that is unknown.
	Messages int `json:"messages,omitempty"`
	// ByThread says that it has no replies to messages before From, as with the API.
	ByThread bool `json:"by_thread,omitempty"`
}

func (s span) covers(m message) bool {
	return s.From <= m.ts && m.ts <= s.To && m.changed <= s.AsOf && (!s.ByThread || s.From <= m.thread)
}

func (s span) takesIn(other span) bool {
	return !s.ByThread && s.From <= other.From && other.To <= s.To && other.AsOf <= s.AsOf
}

// addSpan drops the spans that the new one takes in.
func (p *position) addSpan(added span) {
	spans := slices.DeleteFunc(slices.Clone(p.Spans), added.takesIn)
	spans = append(spans, added)
	p.Spans = spans[max(len(spans)-maxSpans, 0):]
}

// sentUpTo returns the moment up to which the API has given the posts and edits of a thread.
func (p *position) sentUpTo(thread moment) moment {
	switch {
	case thread < p.Oldest:
		return 0
	case thread < p.Watched: // only scans have looked at it
		return p.Scanned
	}
	return p.Newest
}

// An exportedChannel is the read of one channel from an export.
type exportedChannel struct {
	r       *messageRead
	channel *channel
	before  position
	digest  string
	// It has so many files, of which some have been read.
	files, read int
	span        span
	recount     *recount
}

// isLoaded reports whether all of the export's messages have been sent. An older state does not have its span.
func (e *exportedChannel) isLoaded() bool {
	return e.before.Export == e.digest && e.before.Start <= e.r.start
}

func (e *exportedChannel) offer(raw []byte) error {
	m, err := e.r.load(raw)
	if err != nil || m.ts < e.r.start {
		return err
	}
	e.span.From, e.span.To = min(cmp.Or(e.span.From, m.ts), m.ts), max(e.span.To, m.ts)
	e.span.AsOf = max(e.span.AsOf, m.changed)
	if !m.isStub {
		e.span.Messages++
	}
	e.recount.add(m)
	cameFromAPI := e.before.Oldest != 0 && m.changed <= e.before.sentUpTo(m.thread)
	if e.isLoaded() || !e.r.req.Dedup && (cameFromAPI || e.recount.leavesOut(m)) {
		return nil
	}
	return e.r.emit(e.channel, m)
}

// after returns the channel's position once all its files have been read.
func (e *exportedChannel) after() position {
	after := e.before
	if e.r.req.Dedup && !e.isLoaded() {
		after = position{Spans: after.Spans} // so that the API corrects what an older export undid
	}
	after.Export, after.Start = e.digest, e.r.start
	after.ScannedAt = 0 // the start may be earlier than the API has had it
	sent := e.span
	sent.Messages += e.recount.unmet(sent)
	after.addSpan(sent)
	return after
}
