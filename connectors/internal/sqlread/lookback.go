package sqlread

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
)

// A lookbackState is that of a stream which is read by its cursor alone.
type lookbackState struct {
	Header
	sentRows
	// Shape is nil in a state of release 0.1.0.
	Shape *Shape `json:"shape,omitempty"`
	// AsTime says that a cursor of another type is sorted as [Column.AsTime].
	AsTime bool `json:"as_time,omitempty"`
	// Excluded says which of the rows that do not meet the filter have been removed.
	Excluded  *sentRows  `json:"excluded,omitempty"`
	Witnesses *witnesses `json:"witnesses,omitempty"`
	// Extent is kept for an append, whose digests a change of a column can leave useless.
	Extent    *extent    `json:"extent,omitempty"`
	Forgotten *forgotten `json:"forgotten,omitempty"`
	// ReloadedAt is the newest cursor value at a reload that kept rows of which it could inherit no digests.
	ReloadedAt []Value `json:"reloaded_at,omitempty"`
}

// sentRows says which rows have been sent: all up to the position, and of those beyond it, the
// ones in Seen. A row that is committed late is found as long as it sorts beyond [sentRows.floor].
type sentRows struct {
	// Order and Identity name the columns of a position and of a digest. With no
	// Identity, a digest covers the whole row.
	Order    []string `json:"order,omitempty"`
	Identity []string `json:"identity,omitempty"`
	position
	Seen IDs `json:"seen,omitempty"`
	// Overflow has the rows up to the position that are within the lookback, but were too many for Seen.
	Overflow *overflow `json:"overflow,omitempty"`
	// NullRows has the rows with no cursor value: those up to the key NullsAfter, or with no key, all.
	NullRows   RowSet  `json:"nulls,omitzero"`
	NullsAfter []Value `json:"nulls_after,omitempty"`
	// Gone has rows that were appended, and have since been changed or deleted. A restore can bring them back.
	Gone goneRows `json:"gone,omitempty"`
	// Digest says how the digests were made. It lists no columns, since one that is left out is not read.
	Digest seen.Scheme `json:"digest,omitzero"`
	// Tied is what release 0.1.0 had for Overflow: a count of the rows up to the position that have its cursor value.
	Tied int64 `json:"tied,omitempty"`
}

// A position is a place among the rows that have a cursor value. The zero one is before them all.
type position struct {
	After []Value `json:"after,omitempty"`
	// Inclusive says that the rows at After are beyond it too.
	Inclusive bool `json:"inclusive,omitempty"`
}

type overflow struct {
	From position `json:"from,omitzero"`
	RowSet
}

// floor is where the next read starts. The rows up to there are not looked at again.
func (s *sentRows) floor() position {
	if s.Overflow != nil {
		return s.Overflow.From
	}
	return s.position
}

func (s *sentRows) valid(cursor string) bool {
	fits := func(p position) bool { return len(p.After) <= len(s.Order) && (len(p.After) > 0 || !p.Inclusive) }
	needsPosition := s.Tied > 0 || s.Overflow != nil
	return len(s.Order) > 0 && s.Order[0] == cursor && fits(s.position) && fits(s.floor()) &&
		len(s.NullsAfter) < len(s.Order) && (len(s.After) > 0 || !needsPosition)
}

// LooksBack reports whether the saved state is one that [Read.Run] wrote.
func (r *Read) LooksBack() bool {
	var state struct{ Order []string }
	return r.Request.Resume(&state) == nil && state.Order != nil
}

func (r *Read) lookBack(ctx context.Context) error {
	state := &lookbackState{}
	start, err := r.Resume(ctx, &state.Header, state)
	if err != nil {
		return err
	}
	if start == FromState {
		start, err = r.checkState(ctx, state)
		if err != nil {
			return err
		}
	}
	if start != FromState {
		if err := r.startAnew(ctx, state, start); err != nil {
			return err
		}
	}
	if err := r.sendUnseen(ctx, state); err != nil {
		return err
	}
	r.inheritFromReloaded(state)
	if err := r.noteForgotten(ctx, state); err != nil {
		return err
	}
	return r.Out.Checkpoint(state)
}

// StateAfterAll returns the state that a first incremental read would end with. It is for a
// read with no Out, and goes through only the rows that the state remembers.
func (r *Read) StateAfterAll(ctx context.Context) (any, error) {
	state := &lookbackState{}
	if _, err := r.Resume(ctx, &state.Header, state); err != nil {
		return nil, err
	}
	if err := r.startAnew(ctx, state, FromNothing); err != nil {
		return nil, err
	}
	if err := r.skipOldRows(ctx, &state.sentRows); err != nil {
		return nil, err
	}
	return state, r.sendUnseen(ctx, state)
}

// checkState says whether the read can go on from the saved state.
func (r *Read) checkState(ctx context.Context, state *lookbackState) (Start, error) {
	if state.Order == nil {
		state.Order, state.Identity = r.CursorOrder(), r.identity()
	}
	if !state.valid(r.Cursor.Name) || state.Excluded != nil && !state.Excluded.valid(r.Cursor.Name) {
		return 0, r.foreignState()
	}
	again, err := r.CheckShape(ctx, state.Shape)
	if again || err != nil {
		return Again, err
	}
	for _, name := range slices.Concat(state.Order, state.Identity) {
		if r.Table.Column(name) == nil {
			return Again, r.ReadAgain(ctx, fmt.Sprintf("column %q of its key is gone", name))
		}
	}
	if err := r.chooseSorting(ctx, state); err != nil {
		return 0, err
	}
	if r.Mends() && state.Shape != nil {
		state.Identity = nil // if it was appended until now, its rows may have changed unseen
	}
	why, err := r.askWitnesses(ctx, state)
	if why == "" && err == nil && state.Shape == nil {
		why, err = r.upgrade(ctx, state)
	}
	if why == "" && err == nil {
		why, err = r.checkForgotten(ctx, state)
	}
	if why == "" && err == nil {
		why, err = r.renewDigests(ctx, state)
	}
	if why == "" && err == nil {
		why, err = r.checkRestoreSinceReload(ctx, state)
	}
	if why == "" || err != nil {
		return FromState, err
	}
	return Again, r.ReadAgain(ctx, why)
}

// startAnew makes the state that of a read which has sent nothing.
func (r *Read) startAnew(ctx context.Context, state *lookbackState, start Start) error {
	*state = lookbackState{Header: state.Header, Shape: r.Shape(state.Shape)}
	state.Order, state.Identity = r.CursorOrder(), r.identity()
	if err := r.chooseSorting(ctx, state); err != nil || !r.Removes() {
		return err
	}
	state.Excluded = &sentRows{Order: state.Order}
	if start == Again { // the destination may have any of them
		return nil
	}
	silent := r.excluded().silent()
	if err := silent.skipOldRows(ctx, state.Excluded); err != nil {
		return err
	}
	return silent.track(ctx, state.Excluded)
}

// skipOldRows moves the position past the rows that a whole read would not remember.
func (r *Read) skipOldRows(ctx context.Context, sent *sentRows) error {
	horizon, err := r.findHorizon(ctx, sent)
	if err != nil {
		return err
	}
	sent.After, err = r.newestValue(ctx, r.LookbackRows)
	if err == nil && sent.After != nil && horizon.covers([]byte(sent.After[0])) {
		sent.After, err = r.newestValue(ctx, 0, r.compareTime("<", horizon.time))
	}
	sent.Inclusive = sent.After != nil
	return err
}

// sendUnseen sends the rows that the state does not have, and adds them to it.
func (r *Read) sendUnseen(ctx context.Context, state *lookbackState) error {
	t, err := r.newTracker(ctx, &state.sentRows, state.Shape.names())
	if err != nil {
		return err
	}
	t.checkpoint = func() error { return r.Out.Checkpoint(state) }
	if err := r.takeNewestWitnesses(ctx, state, t.horizon); err != nil {
		return err
	}
	state.Shape, state.Extent, state.Version = r.Shape(state.Shape), nil, state.Digest.StateVersion()
	if err := t.run(ctx); err != nil {
		return err
	}
	if err := r.removeUnseen(ctx, state); err != nil {
		return err
	}
	if !r.Request.Dedup {
		state.Extent, err = r.takeExtent(ctx, &state.sentRows)
		if err != nil {
			return err
		}
	}
	return r.takeEdgeWitnesses(ctx, state)
}

// removeUnseen removes the rows that have been written since the last read, and do not meet the filter.
func (r *Read) removeUnseen(ctx context.Context, state *lookbackState) error {
	if !r.Removes() {
		state.Excluded = nil
		return nil
	}
	e := r.excluded()
	if state.Excluded == nil { // the stream was appended until now, or is from release 0.1.0
		state.Excluded = &sentRows{Order: state.Order, position: state.floor()}
	}
	examined := e.beyondPosition(state.Excluded.Order, state.Excluded.floor()) + " OR " + r.Cursor.SQL + " IS NULL"
	if err := e.track(ctx, state.Excluded); err != nil {
		return err
	}
	return r.restoreSharedKeys(ctx, e, examined)
}

// upgrade adds to a state of release 0.1.0 the rows that it sent and did not remember. It says why if it cannot.
func (r *Read) upgrade(ctx context.Context, state *lookbackState) (why string, err error) {
	state.Shape = r.Shape(nil)
	silent := r.silent()
	t, err := silent.newTracker(ctx, new(state.sentRows), state.Shape.names())
	if err != nil {
		return "", err
	}
	if state.Tied > 0 {
		state.Overflow = &overflow{From: position{After: state.After[:1], Inclusive: true}}
		tied, err := t.remember(ctx, &state.Overflow.RowSet, r.sortedCursor.Is("=", state.After[0]), "NOT "+enclose(r.beyondPosition(state.Order, state.position)))
		if tied > state.Tied || err != nil {
			return fmt.Sprintf("more rows have the last value of cursor %q than were counted", r.Cursor.Name), err
		}
		state.Tied = 0
	}
	if r.Mends() || !r.Cursor.Nullable { // an upsert sends them once more, in case some are new
		state.NullsAfter = nil
		return "", nil
	}
	sent := []string{r.Cursor.SQL + " IS NULL"}
	if state.NullsAfter != nil { // the first load was cut among them
		sent = append(sent, "NOT "+enclose(r.beyond(state.Order[1:], state.NullsAfter)))
	}
	nulls, err := t.remember(ctx, &state.NullRows, sent...)
	if nulls > 0 && state.NullsAfter == nil {
		state.NullsAfter = t.lastKey.values()
		sdk.Warnf(ctx, "the %s whose cursor %q is NULL %s taken as loaded, though the last release sent only those of its first run; %s adds any others",
			plural.Count(nulls, "row"), r.Cursor.Name, plural.Word(nulls, "is", "are"), protocol.ReloadFlags(r.Table.ID))
	}
	return "", err
}

// newestValue returns the highest cursor value of the rows that meet the conditions, after leaving out some.
func (r *Read) newestValue(ctx context.Context, offset int, conditions ...string) ([]Value, error) {
	c := r.sortedCursor
	values := r.Select(cmp.Or(c.Select, c.SQL), append(conditions, r.Cursor.SQL+" IS NOT NULL")...)
	return r.First(ctx, fmt.Sprintf("%s ORDER BY %s DESC LIMIT 1 OFFSET %d", values, c.SQL, offset))
}

// beyondPosition returns the condition for the rows that sort after p. It is false for no cursor value, or NULL.
func (r *Read) beyondPosition(order []string, p position) string {
	switch {
	case len(p.After) == 0:
		return r.Cursor.SQL + " IS NOT NULL"
	case p.Inclusive:
		return r.sortedCursor.Is(">=", p.After[0])
	}
	return r.beyond(order, p.After)
}

// atOrBeyond is [Read.beyondPosition] with all rows that have p's cursor value.
func (r *Read) atOrBeyond(p position) string {
	return r.beyondPosition(nil, position{After: p.After, Inclusive: true})
}
