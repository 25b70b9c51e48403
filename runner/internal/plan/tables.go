package plan

import (
	"regexp"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

const renameOne = `give one of them another name with "as", such as "{namespace}_{stream}"`

// checkTablesDiffer refuses a stream that would, or might, share its table with an earlier one.
func checkTablesDiffer(builders []*builder) {
	byDest, byLooseName := map[protocol.StreamID]*Stream{}, map[protocol.StreamID]*Stream{}
	for _, b := range builders {
		same, similar := byDest[b.Dest], byLooseName[b.looseDest()]
		switch {
		case same != nil:
			b.fail(nil, protocol.CodeNameClash.Refusef("it would be written as %s, and so would stream %s", b.Dest, same.ID()).WithHint(renameOne))
		case similar == nil || !b.ends.DestMayMerge:
		case similar.Dest.Name == b.Dest.Name:
			b.fail(nil, protocol.CodeNameClash.Refusef("the destination may ignore namespaces, and would then merge it with stream %s", similar.ID()).
				WithHint(renameOne+`. If the destination keeps namespaces apart, say so with namespace: "{namespace}"`))
		default:
			b.fail(nil, protocol.CodeNameClash.Refusef("the destination may ignore letter case and punctuation, and would then merge it with stream %s", similar.ID()).
				WithHint(renameOne))
		}
		byDest[b.Dest], byLooseName[b.looseDest()] = b.Stream, b.Stream
	}
}

var punctuation = regexp.MustCompile(`[^\pL\pN]`)

// looseDest returns as much of its name in the destination as any destination keeps. A namespace that the user has set is taken to count.
func (s *Stream) looseDest() protocol.StreamID {
	loosen := func(name string) string { return strings.ToLower(punctuation.ReplaceAllString(name, "_")) }
	id := protocol.StreamID{Name: loosen(s.Dest.Name)}
	if s.ChosenNamespace {
		id.Namespace = loosen(s.Dest.Namespace)
	}
	return id
}
