package state

import (
	"cmp"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// All is the pattern that names every stream.
const All = "*"

// Choices are what the user has allowed or asked for in one run.
type Choices struct {
	// Adopt holds patterns of the names in the destination whose data the connection may take over.
	Adopt []string `json:"AdoptNames,omitempty"`
	// KeepState says that source and destination are the systems they were, although their identity has changed.
	KeepState bool
	// Refresh holds patterns of streams to reload from their beginning.
	Refresh []string
	// History says what such a reload does with the history that a stream keeps.
	History History `json:",omitempty"`
	// Discard holds patterns of streams whose history the reload erases, whatever History says.
	Discard []string `json:",omitempty"`
	// Backfill, if set, reads one span of one stream and leaves its cursor alone.
	Backfill *Backfill
	// Only, if set, holds patterns of the streams to decide on.
	Only []string `json:",omitempty"`
	// Streams, if set, holds patterns of the streams to load. The others wait for a later run.
	Streams []string `json:",omitempty"`
	// MayMatchNothing says that those patterns are also for other connections.
	MayMatchNothing bool `json:",omitempty"`
	// AcceptSchema holds patterns of the streams that may go on with a changed schema.
	AcceptSchema []string `json:",omitempty"`
	// Repair says that the loads are to mend what a comparison finds; see [Load.Mend].
	Repair bool `json:",omitempty"`
	// MostRemoved, if set, has the most extra rows that a repair may remove, by the streams' patterns.
	MostRemoved map[string]int64 `json:",omitempty"`
}

// History is the user's word on the rows that the source cannot give again. It is empty until they give one.
type History string

// The answers.
const (
	KeepHistory    History = "keep"
	DiscardHistory History = "discard"
)

// Flag returns the flag that gives the answer.
func (h History) Flag() string { return "--" + string(h) + "-history" }

// A Backfill names a span of a stream's cursor.
type Backfill struct {
	Stream string
	protocol.Range
}

// Check refuses choices that contradict each other.
func (c *Choices) Check() error {
	switch {
	case c.History != "" && c.History != KeepHistory && c.History != DiscardHistory:
		return protocol.Configf("history is %q", c.History).WithHint("write %q or %q", KeepHistory, DiscardHistory)
	case (c.History != "" || c.Discard != nil) && c.Refresh == nil:
		return protocol.Configf("%s says how to reload, but no stream is to be reloaded", cmp.Or(c.History, DiscardHistory).Flag()).
			WithHint("add --refresh=STREAM, or leave the flag out")
	case c.History == KeepHistory && slices.Contains(c.Discard, All):
		return protocol.Configf("the history of every stream is to be both kept and erased").
			WithHint("choose one, or name the streams to erase with --discard-history=STREAM")
	case c.Backfill != nil && (c.Refresh != nil || c.Adopt != nil):
		return protocol.Configf("a backfill can neither reload nor adopt").WithHint("do that in a run of its own")
	}
	return nil
}

// Match returns the streams that any of the patterns matches. Each must match some.
func Match(patterns []string, ids []protocol.StreamID) (map[protocol.StreamID]bool, error) {
	matched := map[protocol.StreamID]bool{}
	for _, text := range patterns {
		pattern := plan.ParsePattern(text)
		if !slices.ContainsFunc(ids, pattern.Match) {
			return nil, plan.NoMatch(text, ids)
		}
		for _, id := range ids {
			if pattern.Match(id) {
				matched[id] = true
			}
		}
	}
	return matched, nil
}

// matchAdopted returns, by the source's names, the streams that may adopt. A
// pattern names what would be taken over, so it is tried on the source's names
// only if it matches none of the destination's.
func matchAdopted(patterns []string, streams []*plan.Stream) (map[protocol.StreamID]bool, error) {
	dests := destIDs(streams)
	adopted := map[protocol.StreamID]bool{}
	for _, text := range patterns {
		pattern := plan.ParsePattern(text)
		names := dests
		if !slices.ContainsFunc(names, pattern.Match) {
			names = plan.IDs(streams)
		}
		if !slices.ContainsFunc(names, pattern.Match) {
			return nil, plan.NoMatch(text, dests)
		}
		for i, s := range streams {
			if pattern.Match(names[i]) {
				adopted[s.ID()] = true
			}
		}
	}
	return adopted, nil
}

func destIDs(streams []*plan.Stream) []protocol.StreamID {
	ids := make([]protocol.StreamID, len(streams))
	for i, s := range streams {
		ids[i] = s.Dest
	}
	return ids
}

// shortNames counts the streams of each name, to leave out a namespace that is not needed.
type shortNames map[string]int

func newShortNames(ids []protocol.StreamID) shortNames {
	counts := shortNames{}
	for _, id := range ids {
		counts[id.Name]++
	}
	return counts
}

func (n shortNames) of(id protocol.StreamID) protocol.StreamID {
	if n[id.Name] == 1 {
		id.Namespace = ""
	}
	return id
}
