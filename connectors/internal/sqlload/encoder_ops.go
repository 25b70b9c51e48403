package sqlload

import (
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// This file fills a row's opColumn and keepColumn.

// operation returns the record's op, and whether it keeps any stored value, which e.keep then shows.
func (e *encoder) operation(b *batch, r *sdk.Record) (op string, keeps bool, err error) {
	truncate := r.Meta != nil && r.Meta.Truncate
	soft := e.soft && (r.Meta == nil || !r.Meta.Remove)
	if soft && (truncate || r.Deleted) && e.s.deletedAt() < 0 {
		return "", false, protocol.Configf("stream %q has deletes, but no field %s to mark them in", e.s.ID, protocol.FieldCDCDeletedAt).
			WithHint(`select that field; with "deletes" set to "hard", a deleted row is removed for good`)
	}
	switch {
	case truncate:
		b.truncates = true
		return opTruncate, false, nil
	case r.Deleted && !soft:
		b.deletes = true
		return opDelete, e.s.Versions && e.markKept(r), nil
	case e.s.Versions && r.Meta.Copied:
		return opCopy, false, nil
	}
	return "", e.markKept(r), nil
}

// markKept shows in e.keep the fields that keep their stored values, and reports whether there are any.
func (e *encoder) markKept(r *sdk.Record) (keeps bool) {
	for i := range e.fields {
		f := &e.fields[i]
		// A delete often has only the key, and a soft one is meant to keep the rest.
		leftOut := r.Deleted && e.soft && r.Field(i).Kind == row.Null
		unchanged := r.Meta != nil && slices.Contains(r.Meta.Unchanged, f.Name)
		e.keep[i] = '0'
		if !f.isKey && (leftOut || unchanged) {
			e.keep[i] = '1'
			keeps = true
		}
	}
	return keeps
}

// versionOp returns what a history makes of a record's op, once its key is known.
func (e *encoder) versionOp(b *batch, r *sdk.Record, op string) string {
	switch {
	case r.Meta != nil && r.Meta.Moved:
		return e.moveOp(b, r)
	case op == "" && e.isFromBeforeADrop(r):
		return opBeforeDrop
	}
	return op
}

// keepMask completes e.keep. The stored notes stay if the row has none, since
// they may hold the original of a value that stays.
func (e *encoder) keepMask(b *batch, keepNotes bool) []byte {
	e.keep[len(e.fields)] = '0'
	if keepNotes {
		e.keep[len(e.fields)] = '1'
	}
	if b.keeps == nil {
		b.keeps = make([]bool, len(e.keep))
	}
	for i, c := range e.keep {
		b.keeps[i] = b.keeps[i] || c == '1'
	}
	return e.keep
}
