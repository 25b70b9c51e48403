package mysql

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/protocol"
)

// This file decides what a record says of a value that the log does not give.

// errUnknownValue is what a [decodeFunc] returns if it is not known what the logged bytes mean.
var errUnknownValue = errors.New("the value cannot be read")

// An omission is a field that a logged row gives no value.
type omission struct {
	*field
	cause omissionCause
}

type omissionCause uint8

const (
	// undecoded is for [errUnknownValue].
	undecoded omissionCause = iota
	// unlogged is for a value that a session has left out of the log, and untouched for such a one that an update has not changed.
	unlogged
	untouched
)

// marksFor returns the meta of a change that lacks values, or an [unreadable] if it makes no record.
func (t *captured) marksFor(omitted []omission, kind changeKind) (*protocol.RecordMeta, error) {
	if len(omitted) == 0 {
		return nil, nil
	}
	marks := &protocol.RecordMeta{}
	needsOnlyKey := kind == removed && t.Request.Dedup
	for _, o := range omitted {
		isNeeded := o.isKey || t.decides(o.name) && !needsOnlyKey
		switch {
		case o.cause != undecoded && (isNeeded || !t.Request.Versions):
			return nil, errPartialRow
		case isNeeded:
			return nil, unreadable(fmt.Sprintf("the log has a value of column %q, of its key or its where, that can no longer be read", o.name))
		case o.cause != undecoded:
			t.lose("%s", errPartialRow)
		}
		switch {
		case needsOnlyKey:
		case o.cause == untouched && kind == updated && t.holdsLatest(o.field):
			marks.Unchanged = append(marks.Unchanged, o.name)
		default:
			marks = cdc.FlagUnknown(marks, []string{o.name})
			t.noteFlagged(o)
		}
	}
	if needsOnlyKey {
		return nil, nil
	}
	return marks, nil
}

// holdsLatest reports whether the destination is sure to have the value that a field had before the present change.
func (t *captured) holdsLatest(f *field) bool {
	return f.isAsSent && t.state.Held[f.name].isRight() && t.state.Lost == string(errPartialRow)
}

// noteFlagged keeps a later version from taking the NULL for the column's value.
func (t *captured) noteFlagged(o omission) {
	if t.state.Lost != "" && t.state.Held[o.name].isRight() {
		t.state.Held[o.name] = heldOther
	}
}

// withMarks adds those of [captured.marksFor] to a record's meta, which may be nil.
func withMarks(meta, marks *protocol.RecordMeta) *protocol.RecordMeta {
	if marks == nil {
		return meta
	}
	meta = cmp.Or(meta, &protocol.RecordMeta{})
	meta.Unchanged, meta.Changes = marks.Unchanged, append(meta.Changes, marks.Changes...)
	return meta
}
