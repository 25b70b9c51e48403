package relay

import (
	"bytes"
	"io"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// lookaheadSize is how many bytes of records are learnt from before the destination gets any of them.
const lookaheadSize = 4 << 20

// A lookahead holds records back, so that a destination is told of the columns and types that they
// need before it gets them. It seldom has to change a column that has rows then. It also lets
// later records lift a doubt about earlier ones. If no stream needs either, it holds nothing.
type lookahead struct {
	to    io.Writer
	saver StateSaver
	// learning holds the streams that learn, and evolves says that the destination follows them.
	learning []*stream
	evolves  bool
	// guards says that a change to some stream must not reach the destination.
	guards bool
	// doubting holds the streams whose records may have to be kept from the destination.
	doubting []*stream
	held     bytes.Buffer
}

func newLookahead(to io.Writer, r *run) *lookahead {
	l := &lookahead{to: to, saver: r.Saver}
	for _, s := range r.streams {
		if s.reshaper != nil && s.reshaper.mayDoubt() {
			l.doubting = append(l.doubting, s)
		}
	}
	if r.Saver == nil {
		return l
	}
	l.evolves = r.Dest.Connector().Spec.Has(protocol.FeatureEvolve)
	for _, s := range r.streams {
		if s.Learns() {
			l.learning = append(l.learning, s)
			l.guards = l.guards || s.Frozen != ""
		}
	}
	return l
}

// isAtWork reports whether it must be released for a message to take effect.
func (l *lookahead) isAtWork() bool { return len(l.learning) > 0 || len(l.doubting) > 0 }

func (l *lookahead) isFull() bool { return l.held.Len() >= lookaheadSize }

func (l *lookahead) Write(p []byte) (int, error) {
	if len(l.learning) > 0 && l.evolves || len(l.doubting) > 0 || l.guards {
		return l.held.Write(p)
	}
	return l.to.Write(p)
}

// release must be called between two lines.
func (l *lookahead) release() error {
	if slices.ContainsFunc(l.learning, func(s *stream) bool { return s.checkFrozen() != nil }) {
		l.held.Reset() // the run is being aborted, and no state covers these records
		return nil
	}
	for _, s := range l.learning {
		if err := l.announce(s); err != nil {
			return err
		}
	}
	_, err := l.held.WriteTo(l.to)
	if l.held.Cap() > 2*lookaheadSize { // one huge record must not hold its room for good
		l.held = bytes.Buffer{}
	}
	return err
}

// announce passes on what has been learnt of a stream. A destination that cannot follow gets it with the next load.
func (l *lookahead) announce(s *stream) error {
	learnt := s.reshaper.learner.TakeChange()
	if learnt == nil {
		return nil
	}
	loadRecord := l.saver.Learn(learnt)
	if !l.evolves {
		return nil
	}
	evolution := &protocol.Evolution{Stream: s.Dest, JSONSchema: learnt.ForDestination().Stream.JSONSchema, LoadRecord: loadRecord}
	line, err := protocol.Encode(&protocol.Message{Type: protocol.TypeEvolution, Evolution: evolution})
	if err == nil {
		_, err = l.to.Write(line)
	}
	return err
}

// checkFrozen refuses the stream once a record has changed a schema that must not change.
func (s *stream) checkFrozen() error {
	if s.Frozen == "" || s.reshaper.learner.FirstChange() == "" {
		return nil
	}
	return protocol.CodeSchemaChanged.Refusef("its schema has changed, and on_schema_change is stop: %s", s.reshaper.learner.FirstChange()).WithHint("%s", s.Frozen)
}
