package slack

import (
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A recount counts the messages that a read meets within each of a channel's spans. If they are more than the
// span's export had, that export was not complete, and an append must not leave out a message on its word.
type recount struct {
	spans []span
	met   []int
	// reliedOn has, for the messages that were left out, each list of spans that covered one. A byte is an index.
	reliedOn map[string]bool
}

func newRecount(spans []span) *recount {
	return &recount{spans: spans, met: make([]int, len(spans)), reliedOn: map[string]bool{}}
}

func (c *recount) add(m message) {
	for i, s := range c.spans {
		if s.From <= m.ts && m.ts <= s.To && !m.isStub {
			c.met[i]++
		}
	}
}

// leavesOut reports whether a span covers a message that would otherwise be sent.
func (c *recount) leavesOut(m message) bool {
	var covering []byte
	for i, s := range c.spans {
		if s.covers(m) {
			covering = append(covering, byte(i))
		}
	}
	if covering != nil {
		c.reliedOn[string(covering)] = true
	}
	return covering != nil
}

// check fails if a message was left out that only incomplete exports cover.
func (c *recount) check(req *sdk.Request, ch *channel) error {
	isComplete := func(i byte) bool { return c.spans[i].Messages == 0 || c.met[i] <= c.spans[i].Messages }
	for covering := range c.reliedOn {
		if !slices.ContainsFunc([]byte(covering), isComplete) {
			return protocol.CodeAppendWouldRepeat.Refusef("an earlier export lacked some messages of %s, and an append cannot tell them from those that it had", ch).
				WithHint(`its data stays as it is. Give the stream a new name with "as" and mode upsert, and add %s, which leaves the old data alone; then load each export again`,
					protocol.StreamFlag("--refresh", req.Stream()))
		}
	}
	return nil
}

// unmet returns how many messages the spans within a new one had, and the read has not met.
func (c *recount) unmet(added span) (messages int) {
	for i, s := range c.spans {
		if added.takesIn(s) {
			messages += max(0, s.Messages-c.met[i])
		}
	}
	return messages
}
