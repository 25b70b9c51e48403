package sqlread

import (
	"bytes"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

// A window holds the last rows of a pass in cursor order, and moves the state's position past those
// that it lets go. Rows with one cursor value leave together, into the overflow if they are still within the lookback.
type window struct {
	*tracker

	ring        []entry // grows to LookbackRows, and then reuses its buffers
	first, size int
	// last is the newest cursor value, and run counts the rows that have it.
	last []byte
	run  int
	// flooded says that those rows were too many for the ring, so the position follows them one by one.
	flooded bool
	// after is the state's position, once that has moved.
	after heldValues
}

type entry struct {
	digest uint64
	cursor []byte
}

func (w *window) at(i int) *entry { return &w.ring[(w.first+i)%w.LookbackRows] }

func (w *window) add(digest uint64, row [][]byte) {
	cursor := row[w.order[0]]
	if !bytes.Equal(cursor, w.last) {
		w.last, w.run, w.flooded = append(w.last[:0], cursor...), 0, false
	}
	if !w.flooded && w.run == w.LookbackRows {
		w.flood()
	}
	if w.flooded {
		if w.sent.Overflow != nil {
			w.sent.Overflow.add(digest, w.setLimit())
		}
		w.after.hold(row, w.order)
		return
	}
	if w.size == w.LookbackRows {
		w.evict()
	}
	if w.first+w.size == len(w.ring) && len(w.ring) < w.LookbackRows {
		w.ring = append(w.ring, entry{})
	}
	e := w.at(w.size)
	e.digest, e.cursor = digest, append(e.cursor[:0], w.last...)
	w.size++
	w.run++
}

// flood empties a ring that has only rows with the newest cursor value.
func (w *window) flood() {
	at := w.position().After
	continues := len(at) > 0 && string(at[0]) == string(w.last)
	if !w.sortedCursor.Temporal() && !continues {
		w.sent.Overflow = &overflow{From: position{After: []Value{Value(w.last)}, Inclusive: true}}
	}
	w.flooded = true
	w.release(!w.horizon.excludes(w.last))
}

// evict lets go of the rows with the oldest cursor value.
func (w *window) evict() {
	t, isTime := w.horizon.timeOf(w.at(0).cursor)
	isRecent := isTime && !t.Before(w.horizon.time)
	followsRecent := !isTime && w.sortedCursor.Temporal() && w.sent.Overflow != nil // such as infinity
	w.release(isRecent || followsRecent)
}

// release moves the position past the rows with the oldest cursor value, and has the overflow remember them or forget all.
func (w *window) release(remember bool) {
	switch {
	case !remember:
		w.sent.Overflow = nil
	case w.sent.Overflow == nil:
		w.sent.Overflow = &overflow{From: w.position()}
	}
	w.after.hold([][]byte{w.at(0).cursor}, []int{0})
	for w.size > 0 && bytes.Equal(w.at(0).cursor, w.after[0]) {
		if remember {
			w.sent.Overflow.add(w.at(0).digest, w.setLimit())
		}
		w.first, w.size = (w.first+1)%w.LookbackRows, w.size-1
	}
}

func (w *window) position() position {
	if w.after == nil {
		return w.sent.position
	}
	return position{After: w.after.values()}
}

// save writes the window into the state, less the rows that no clock would put within the
// lookback. A twentieth of the window is kept whatever its age, as it costs little.
func (w *window) save() {
	expired := w.horizon
	if w.sortedCursor.Type.Kind != protocol.KindTimestampTZ {
		westernmost := time.Now().Add(-ZoneBehind - w.lookback())
		if westernmost.Before(expired.time) {
			expired.time = westernmost
		}
	}
	for old := w.size - 1 - w.LookbackRows/20; old >= 0 && w.sortedCursor.Temporal(); old-- {
		if expired.excludes(w.at(old).cursor) {
			for keep := w.size - 1 - old; w.size > keep; {
				w.evict()
			}
			break
		}
	}
	w.sent.position, w.sent.Seen = w.position(), nil
	for i := range w.size {
		w.sent.Seen = append(w.sent.Seen, w.at(i).digest)
	}
}
