package sqlread

import (
	"context"
	"fmt"
	"slices"
)

// A tracker sends the rows that a [sentRows] does not have, and adds them to it.
type tracker struct {
	*Read
	sent *sentRows
	// order has the places in a row of the columns of a position.
	order   []int
	horizon horizon
	// earlier gives the digest by which the saved state knows a row, and next the one to save.
	earlier, next digestFunc
	// converting says that the two differ, so that no checkpoint can hold digests of both.
	converting bool
	// checkpoint saves the state, of which sent is a part. It may be nil.
	checkpoint func() error
	// lastKey is that of the latest row with no cursor value.
	lastKey heldValues
	// gone has the state's Gone, less the rows that have come back. newlyGone are to join them.
	gone      multiset
	newlyGone []uint64
	// remembersGone is false for an upsert, which must send a row that changes back, and where the saved digests may not stay.
	remembersGone bool
	// unseen counts the rows that the saved state did not have.
	unseen int64
}

// newTracker gives sent the identity and the scheme of this read. columns are those that were selected when it was saved.
func (r *Read) newTracker(ctx context.Context, sent *sentRows, columns []string) (t *tracker, err error) {
	t = &tracker{Read: r, sent: sent}
	t.order, err = r.needSorted(sent.Order)
	if err != nil {
		return nil, err
	}
	if err := t.chooseDigests(columns); err != nil {
		return nil, err
	}
	if !r.Request.Dedup {
		t.gone = newMultiset(sent.Gone)
	}
	if !t.remembersGone {
		sent.Gone = nil
	}
	t.horizon, err = r.findHorizon(ctx, sent)
	return t, err
}

// track runs a tracker that has no checkpoints, and whose columns are as they were.
func (r *Read) track(ctx context.Context, sent *sentRows) error {
	t, err := r.newTracker(ctx, sent, r.selectedNames())
	if err != nil {
		return err
	}
	return t.run(ctx)
}

func (t *tracker) run(ctx context.Context) error {
	if err := t.sendNulls(ctx); err != nil {
		return err
	}
	if err := t.reviewOverflow(ctx); err != nil {
		return err
	}
	if err := t.sendNewest(ctx); err != nil {
		return err
	}
	t.saveGone()
	return nil
}

// sendNulls sends the new rows among those with no cursor value.
func (t *tracker) sendNulls(ctx context.Context) error {
	sent, key := t.sent, t.sent.Order[1:]
	saved := sent.NullRows
	sent.NullRows = RowSet{}
	if !t.Cursor.Nullable {
		sent.NullsAfter = nil
		return nil
	}
	isNull := t.Cursor.SQL + " IS NULL"
	remember := func(row [][]byte) { sent.NullRows.add(t.next(row), t.setLimit()) }
	if len(key) == 0 {
		return t.review(ctx, saved, Pass{Conditions: []string{isNull}}, remember)
	}
	if sent.NullsAfter != nil {
		known := Pass{Conditions: []string{isNull, "NOT " + enclose(t.beyond(key, sent.NullsAfter))}}
		if err := t.review(ctx, saved, known, remember); err != nil {
			return err
		}
	}
	pass := Pass{Order: key, After: sent.NullsAfter, Conditions: []string{isNull}}
	pass.Row = func(row [][]byte) error {
		remember(row)
		t.lastKey.hold(row, t.order[1:])
		return t.emitUnlessBack(row)
	}
	if t.checkpoint != nil && !t.converting {
		pass.Checkpoint = func(at []Value) error {
			sent.NullsAfter = at
			return t.checkpoint()
		}
	}
	err := t.Pass(ctx, pass)
	if t.lastKey != nil {
		sent.NullsAfter = t.lastKey.values()
	}
	return err
}

// reviewOverflow sends the new rows among those of the overflow, and lets go of the ones that have left the lookback.
func (t *tracker) reviewOverflow(ctx context.Context) error {
	sent, saved := t.sent, t.sent.Overflow
	if saved == nil {
		return nil
	}
	pass := Pass{Order: sent.Order, Conditions: []string{
		t.beyondPosition(sent.Order, saved.From),
		t.sortedCursor.Is("<=", sent.After[0]),
		"NOT " + enclose(t.beyondPosition(sent.Order, sent.position)),
	}}
	kept := &overflow{From: saved.From}
	sent.Overflow = kept
	if t.horizon.excludes([]byte(sent.After[0])) {
		sent.Overflow = nil
	}
	return t.review(ctx, saved.RowSet, pass, func(row [][]byte) {
		cursor := row[t.order[0]]
		if t.horizon.excludes(cursor) {
			*kept = overflow{From: position{After: []Value{Value(cursor)}}}
			return
		}
		kept.add(t.next(row), t.setLimit())
	})
}

// review sends the rows of a pass that are not in a set. It also gives each of the pass's rows to remember, once.
func (t *tracker) review(ctx context.Context, saved RowSet, pass Pass, remember func(row [][]byte)) error {
	if saved.Sketch == nil {
		known := newMultiset(saved.Digests)
		pass.Row = func(row [][]byte) error {
			remember(row)
			if known.take(t.earlier(row)) {
				return nil
			}
			return t.emitUnlessBack(row)
		}
		err := t.Pass(ctx, pass)
		t.noteGone(known)
		return err
	}
	difference := slices.Clone(saved.Sketch)
	pass.Row = func(row [][]byte) error {
		remember(row)
		difference.add(t.earlier(row), -1)
		return nil
	}
	if err := t.Pass(ctx, pass); err != nil {
		return err
	}
	added, complete := difference.drain()
	switch {
	case complete && len(added) == 0:
		return nil
	case !complete && !t.Mends():
		return t.cannotGoOn(fmt.Sprintf(`more rows have changed within the lookback of cursor %q, or have no value in it, than "lookback_rows" allows for`, t.Cursor.Name))
	}
	pass.Row = func(row [][]byte) error {
		if complete && !added.take(t.earlier(row)) {
			return nil
		}
		return t.emitUnlessBack(row)
	}
	return t.Pass(ctx, pass)
}

// sendNewest sends the new rows among those beyond the position, and moves that on.
func (t *tracker) sendNewest(ctx context.Context) error {
	sent := t.sent
	unmet := newMultiset(sent.Seen)
	w := &window{tracker: t}
	pass := Pass{Order: sent.Order, Conditions: []string{t.beyondPosition(sent.Order, sent.position)}}
	pass.Row = func(row [][]byte) error {
		digest := t.next(row)
		w.add(digest, row)
		if t.converting {
			digest = t.earlier(row)
		}
		if unmet.take(digest) {
			return nil
		}
		return t.emitUnlessBack(row)
	}
	emitted := t.emitted
	pass.Checkpoint = func([]Value) error {
		if t.checkpoint == nil || t.emitted == emitted || t.converting && len(unmet) > 0 {
			return nil
		}
		emitted = t.emitted
		w.save()
		sent.Seen = append(sent.Seen, unmet.list()...) // their rows may be still to come
		return t.checkpoint()
	}
	if err := t.Pass(ctx, pass); err != nil {
		return err
	}
	w.save()
	t.noteGone(unmet)
	return nil
}

// remember adds the rows that meet the conditions to a set, as the saved state would know them, and counts them.
func (t *tracker) remember(ctx context.Context, set *RowSet, conditions ...string) (rows int64, err error) {
	err = t.Pass(ctx, Pass{Order: t.sent.Order[1:], Conditions: conditions, Row: func(row [][]byte) error {
		rows++
		set.add(t.earlier(row), t.setLimit())
		t.lastKey.hold(row, t.order[1:])
		return nil
	}})
	return rows, err
}

// heldValues are some values of a row, in buffers that the next row's use again.
type heldValues [][]byte

func (h *heldValues) hold(row [][]byte, places []int) {
	*h = slices.Grow((*h)[:0], len(places))[:len(places)]
	for i, place := range places {
		(*h)[i] = append((*h)[i][:0], row[place]...)
	}
}

func (h *heldValues) values() (values []Value) {
	for _, v := range *h {
		values = append(values, Value(v))
	}
	return values
}
