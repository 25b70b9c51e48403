package sqlread

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

// The furthest that a clock with no zone may be from UTC.
const (
	ZoneBehind = 12 * time.Hour
	zoneAhead  = 14 * time.Hour
)

// A horizon is the time before which no late row is expected. The zero one is for a cursor that is no time.
type horizon struct {
	cursor *Column
	time   time.Time
	// notFuture is the condition that leaves out the rows which are dated later than any clock, if there are any.
	notFuture string
	buf       *[]byte
}

// findHorizon counts the lookback from the newest row that is not in the future, so that one dated next year hides nothing.
func (r *Read) findHorizon(ctx context.Context, sent *sentRows) (horizon, error) {
	h := horizon{cursor: r.sortedCursor, buf: new([]byte)}
	if !h.cursor.Temporal() {
		return horizon{}, nil
	}
	present := time.Now()
	if h.cursor.Type.Kind != protocol.KindTimestampTZ {
		present = present.Add(zoneAhead)
	}
	newest := func() (t time.Time, isTime bool, err error) {
		values, err := r.newestValue(ctx, 0, r.atOrBeyond(sent.floor()), h.notFuture)
		if values != nil {
			t, isTime = h.timeOf([]byte(values[0]))
		}
		return t, isTime, err
	}
	t, isTime, err := newest()
	if err == nil && (!isTime || t.After(present)) {
		h.notFuture = r.compareTime("<=", present)
		t, isTime, err = newest()
	}
	if !isTime {
		t = time.Now().Add(-ZoneBehind)
	}
	h.time = t.Add(-r.lookback())
	return h, err
}

func (r *Read) lookback() time.Duration {
	if r.sortedCursor.Type.Kind == protocol.KindDate {
		return time.Duration(r.Lookback) + 24*time.Hour
	}
	return time.Duration(r.Lookback)
}

func (h horizon) timeOf(cursor []byte) (time.Time, bool) {
	if h.cursor == nil || len(cursor) == 0 {
		return time.Time{}, false
	}
	*h.buf, _ = h.cursor.Encode((*h.buf)[:0], cursor)
	m, ok := ParseTime(bytes.Trim(*h.buf, `"`))
	return m.Time(), ok
}

// covers reports whether a cursor value is a time within the lookback.
func (h horizon) covers(cursor []byte) bool {
	t, ok := h.timeOf(cursor)
	return ok && !t.Before(h.time)
}

// excludes reports whether a cursor value is a time before the lookback.
func (h horizon) excludes(cursor []byte) bool {
	t, ok := h.timeOf(cursor)
	return ok && t.Before(h.time)
}

// compareTime returns the condition that compares a cursor of dates or timestamps with t.
func (r *Read) compareTime(operator string, t time.Time) string {
	layout := "2006-01-02 15:04:05.999999"
	if r.sortedCursor.Type.Kind == protocol.KindDate {
		layout = time.DateOnly
	}
	return r.sortedCursor.compareTyped(operator, t.UTC().Format(layout))
}

// chooseSorting sorts the cursor as a time if it is declared as one, or if its text reads as one.
func (r *Read) chooseSorting(ctx context.Context, state *lookbackState) error {
	c := r.Cursor
	r.sortedCursor = cmp.Or(c.SortBy, c)
	if c.AsTime == nil {
		return nil
	}
	if !c.Temporal() && !state.AsTime {
		sample := state.After
		if sample == nil { // nothing depends on the order yet
			var err error
			sample, err = r.newestValue(ctx, 0)
			if err != nil {
				return err
			}
		}
		if sample != nil {
			_, state.AsTime = horizon{cursor: c, buf: new([]byte)}.timeOf([]byte(sample[0]))
		}
	}
	if c.Temporal() || state.AsTime {
		r.sortedCursor = c.AsTime
	}
	return nil
}
