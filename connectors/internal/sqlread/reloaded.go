package sqlread

import (
	"context"
	"encoding/json"
	"slices"
)

// This file keeps an append from repeating the rows that a restore brings back after a reload
// which kept its history. The reload did not see those rows, but the destination still has them.

// forgotten is a span of the cursor that was behind the lookback before the reload, and is within it now,
// because the newest rows had gone. No digest says which of its rows the destination has.
type forgotten struct {
	// Through is the end of the span, and Rows how many the last read found in it.
	Through Value `json:"through"`
	Rows    int64 `json:"rows"`
}

// inheritFromReloaded gives the state of such a reload what the one before it knew.
func (r *Read) inheritFromReloaded(state *lookbackState) {
	if !r.Request.KeepHistory || r.Request.Dedup {
		return
	}
	var former lookbackState
	if json.Unmarshal(r.Request.FormerState, &former) != nil { // there may be none, or one of another kind of read
		former = lookbackState{}
	}
	r.inheritGone(&state.sentRows, &former)
	if former.ReloadedAt != nil || !r.mayInherit(&state.sentRows, &former) || !r.coversSameColumns(state, &former) {
		state.ReloadedAt = state.Extent.Newest
	}
	if former.Cursor != state.Cursor || former.Kind != state.Kind || former.AsTime != state.AsTime {
		return
	}
	state.Forgotten = former.Forgotten
	if floor := former.floor().After; len(floor) > 0 && state.Forgotten == nil {
		state.Forgotten = &forgotten{Through: floor[0]}
	}
}

// coversSameColumns reports whether the columns that a former state's digests cover are as they were.
func (r *Read) coversSameColumns(state, former *lookbackState) bool {
	if former.Identity != nil {
		return state.Shape.Keeps(former.Shape, former.Identity)
	}
	names := former.Shape.names()
	return slices.Equal(names, state.Shape.names()) && state.Shape.Keeps(former.Shape, names)
}

func (r *Read) countForgotten(ctx context.Context, state *lookbackState) (int64, error) {
	return r.Count(ctx, r.beyondPosition(state.Order, state.floor()), r.sortedCursor.Is("<=", state.Forgotten.Through))
}

// noteForgotten counts the rows of the span after a read, or lets go of it once it is behind the lookback again.
func (r *Read) noteForgotten(ctx context.Context, state *lookbackState) (err error) {
	if state.Forgotten == nil {
		return nil
	}
	floor, isOver := state.floor().After, false
	if !r.sortedCursor.Temporal() { // ids may start again, so only an empty table says nothing of the rows to come
		isOver = len(floor) > 0 || len(state.Seen) > 0
	} else if len(floor) > 0 {
		h := horizon{cursor: r.sortedCursor, buf: new([]byte)}
		from, _ := h.timeOf([]byte(floor[0]))
		through, isTime := h.timeOf([]byte(state.Forgotten.Through))
		isOver = !isTime || !from.Before(through)
	}
	if isOver || r.Request.Dedup {
		state.Forgotten = nil
		return nil
	}
	state.Forgotten.Rows, err = r.countForgotten(ctx, state)
	return err
}

// checkForgotten says why the read cannot go on if the span has gained rows, or returns "".
func (r *Read) checkForgotten(ctx context.Context, state *lookbackState) (why string, err error) {
	if state.Forgotten == nil || r.Request.Dedup {
		return "", nil
	}
	rows, err := r.countForgotten(ctx, state)
	if err != nil || rows <= state.Forgotten.Rows {
		return "", err
	}
	return mayHaveComeBack, nil
}

const mayHaveComeBack = "rows have come that may have been loaded before its last reload, as when a table is restored"

// checkRestoreSinceReload says why the read cannot go on if the table looks restored, and has older rows
// that the state does not know. After a reload that inherited no digests, the destination may have them.
func (r *Read) checkRestoreSinceReload(ctx context.Context, state *lookbackState) (why string, err error) {
	if state.ReloadedAt == nil || state.Extent == nil || r.Request.Dedup {
		state.ReloadedAt = nil
		return "", nil
	}
	isUndone, err := r.isNewestWriteUndone(ctx, state)
	if err != nil {
		return "", err
	}
	if !isUndone {
		return "", r.expireReload(ctx, state)
	}
	older := r.silent()
	older.Restrict(r.within(state.Extent))
	t, err := older.newTracker(ctx, new(state.sentRows), state.Shape.names())
	if err != nil {
		return "", err
	}
	if err := t.run(ctx); err != nil || t.unseen == 0 {
		return "", err
	}
	return mayHaveComeBack, nil
}

// expireReload lets go of the reload once all of its rows are behind the lookback.
func (r *Read) expireReload(ctx context.Context, state *lookbackState) error {
	isWithin, err := r.Exists(ctx, r.beyondPosition(state.Order, state.floor()), r.sortedCursor.Is("<=", state.ReloadedAt[0]))
	if err == nil && !isWithin && len(state.floor().After) > 0 {
		state.ReloadedAt = nil
	}
	return err
}
