package state

import (
	"github.com/lighterdata/lighter/protocol"
)

// Splittable reports whether the load reads all of its stream and counts only once it is
// complete, so that it makes no difference if its records come in splits. Workers cannot
// learn a stream's columns together, and a split's version could betray a field that is left out of a column.
func (l *Load) Splittable() bool {
	if l.Learns() || len(l.Inner) > 0 {
		return false
	}
	return l.Read == Restart && (l.Write == Replace || l.Write == Add && !l.Mode.Incremental())
}

// AsReplacement returns the first load of an incremental stream as one that is [Load.Splittable].
// That destroys nothing, since there is nothing to replace. It returns nil for any other load.
func (l *Load) AsReplacement() *Load {
	if !l.fromNothing || !l.Mode.Incremental() || l.Read != Restart || l.Write != Add {
		return nil
	}
	replacement := *l
	replacement.Write = Replace
	replacement.Record.Generation++
	if !replacement.Splittable() {
		return nil
	}
	return &replacement
}

// Signature stands for all that the runner does to a split's records on their way. It
// leaves out which records those are, since the source's version of a split covers that.
func (l *Load) Signature() string {
	r := l.Record
	settings, _ := protocol.Marshal(Record{ // strings and numbers always encode
		Stream: r.Stream, Mode: r.Mode, Cursor: r.Cursor, Key: r.Key, Columns: r.Columns, Withheld: r.Withheld, HashKey: r.HashKey,
	})
	return Digest(string(settings), string(l.Stream.ForDestination().Stream.JSONSchema))
}
