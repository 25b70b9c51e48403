package plan

import (
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// chooseDeletes sets [Stream.DetectDeletes]. A full read and a change log see deletes without it.
func (b *builder) chooseDeletes() {
	var asked *rule
	for _, r := range b.rules {
		switch {
		case r.DetectDeletes == nil:
		case *r.DetectDeletes:
			asked = r
		default:
			asked = nil
		}
	}
	switch {
	case asked == nil, b.Mode == Overwrite, b.Mode == FullHistory, b.Mode.ByKey() && b.FollowsLog():
	case !b.Mode.ByKey() && asked.exact():
		b.fail(asked, protocol.CodeModeNotPossible.Refusef("detect_deletes needs mode upsert or history, and its mode is %s, which keeps every row", b.Mode).
			WithHint("set the mode to upsert, with a cursor and a key, or remove detect_deletes"))
	case !b.Mode.ByKey():
	case !b.ends.Dest.Has(protocol.FeatureReadBack):
		b.fail(asked, protocol.CodeModeNotPossible.Refusef("detect_deletes compares keys, and the destination does not declare that it can give its rows back").
			WithHint("load into one of Lighter's SQL destinations, or use mode overwrite"))
	case b.LoadedKey() == nil:
		b.fail(asked, protocol.CodeModeNotPossible.Refusef("detect_deletes needs a key of top-level columns").WithHint("name one with key:"))
	default:
		b.DetectDeletes = true
	}
}

// FollowsLog reports whether its records are the changes in a log. A shared state does not show that: every Singer tap has one.
func (s *Stream) FollowsLog() bool {
	hasDeletes := slices.ContainsFunc(protocol.Columns(s.Source.JSONSchema), func(c protocol.Column) bool {
		return c.Name == protocol.FieldCDCDeletedAt
	})
	hasOwnPosition := s.SharesState() || len(s.Cursor) > 0
	return s.Mode.Incremental() && hasDeletes && s.Source.SourceDefinedCursor && hasOwnPosition
}

// LoadedKey returns the destination's names for the key's columns. It is nil unless each is a column that is loaded.
func (s *Stream) LoadedKey() (names []string) {
	for _, path := range s.Key {
		c := s.columnOf(path)
		if c == nil {
			return nil
		}
		names = append(names, c.As)
	}
	return names
}
