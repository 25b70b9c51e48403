package sqlload

import (
	"maps"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A log's changes from before a column was dropped have its values; see [protocol.StreamOptions.Dropped].

// declareDropped gives the stream those fields, where the table still has their columns. It changes none of them.
func (s *stream) declareDropped() {
	for _, name := range slices.Sorted(maps.Keys(s.Dropped)) {
		have := s.table.Column(s.columnOf(name))
		if have == nil || have.Unmanaged || s.Declares(name) {
			continue
		}
		field := protocol.Column{Name: name, Type: protocol.Type{Kind: s.Dropped[name], Unknown: true}}
		s.Columns = append(slices.Clip(s.Columns), field)
	}
}

// isDropped reports whether a column is filled only by such changes.
func (s *stream) isDropped(c Column) bool {
	for name := range s.Dropped {
		if s.columnOf(name) == c.Name {
			return true
		}
	}
	return false
}

// forgetDropped removes from a record the dropped fields whose columns the user has dropped too.
func (s *stream) forgetDropped(r *sdk.Record) {
	r.Undeclared = slices.DeleteFunc(r.Undeclared, func(f protocol.Field) bool {
		_, isDropped := s.Dropped[string(f.Name)]
		return isDropped
	})
}

// isFromBeforeADrop reports whether a record has one of the dropped fields, even as null.
func (e *encoder) isFromBeforeADrop(r *sdk.Record) bool {
	return slices.ContainsFunc(e.dropped, r.Has)
}
