package sqlread

import (
	"bytes"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

// The furthest that a clock with no zone may be from UTC.
const (
	ZoneBehind = 12 * time.Hour
	zoneAhead  = 14 * time.Hour
)

// A window holds the last rows of a pass in cursor order, and moves the state's
// After past those that it lets go. Rows with one cursor value leave together.
type window struct {
	read  *Read
	state *lookbackState
	order []int

	ring        []entry // grows to LookbackRows, and then reuses its buffers
	first, size int
	// last is the newest cursor value, and run counts the rows that have it.
	last []byte
	run  int
	// flooded says that those rows overflowed the ring, so After follows them one by one.
	flooded bool
	// after is the state's After, once that has moved.
	after [][]byte
}

type entry struct {
	id     uint64
	cursor []byte
}

func newWindow(r *Read, state *lookbackState, order []int) *window {
	w := &window{read: r, state: state, order: order, after: make([][]byte, 0, len(order))}
	if state.Tied > 0 || len(state.After) > 1 {
		w.last, w.flooded = []byte(state.After[0]), true
	}
	return w
}

func (w *window) at(i int) *entry { return &w.ring[(w.first+i)%w.read.LookbackRows] }

func (w *window) add(id uint64, row [][]byte) {
	if cursor := row[w.order[0]]; !bytes.Equal(cursor, w.last) {
		w.last, w.run, w.flooded = append(w.last[:0], cursor...), 0, false
	}
	if !w.flooded && w.run == w.read.LookbackRows {
		w.flooded, w.size = true, 0
		w.state.Tied, w.state.Inclusive = int64(w.run), false
	}
	if w.flooded {
		w.state.Tied++
		w.after = w.after[:len(w.order)]
		for i, place := range w.order {
			w.after[i] = append(w.after[i][:0], row[place]...)
		}
		return
	}
	if w.size == w.read.LookbackRows {
		w.evict()
	}
	if w.first+w.size == len(w.ring) && len(w.ring) < w.read.LookbackRows {
		w.ring = append(w.ring, entry{})
	}
	e := w.at(w.size)
	e.id, e.cursor = id, append(e.cursor[:0], w.last...)
	w.size++
	w.run++
}

// evict lets go of the rows with the oldest cursor value.
func (w *window) evict() {
	w.after = w.after[:1]
	w.after[0] = append(w.after[0][:0], w.at(0).cursor...)
	w.state.Tied, w.state.Inclusive = 0, false
	for w.size > 0 && bytes.Equal(w.at(0).cursor, w.after[0]) {
		w.first, w.size = (w.first+1)%w.read.LookbackRows, w.size-1
	}
}

// save writes the window into the state, less the rows that are older than the
// lookback. A twentieth of the window is kept whatever its age, as it costs little.
func (w *window) save() {
	if horizon, ok := w.horizon(); ok {
		for old := w.size - 1 - w.read.LookbackRows/20; old >= 0; old-- {
			if t, ok := w.timeOf(w.at(old).cursor); ok && t.Before(horizon) {
				for keep := w.size - 1 - old; w.size > keep; {
					w.evict()
				}
				break
			}
		}
	}
	if len(w.after) > 0 {
		w.state.After = nil
		for _, v := range w.after {
			w.state.After = append(w.state.After, Value(v))
		}
	}
	w.state.Seen = nil
	for i := range w.size {
		w.state.Seen = append(w.state.Seen, w.at(i).id)
	}
}

// horizon returns the time before which no late row is expected. It is counted
// from the present if that is earlier, so that a row dated next year hides nothing.
func (w *window) horizon() (time.Time, bool) {
	newest, ok := w.timeOf(w.last)
	present, lookback := time.Now(), time.Duration(w.read.Lookback)
	if w.read.Cursor.Type.Kind != protocol.KindTimestampTZ {
		present = present.Add(-ZoneBehind)
	}
	if w.read.Cursor.Type.Kind == protocol.KindDate {
		lookback += 24 * time.Hour
	}
	if newest.After(present) {
		newest = present
	}
	return newest.Add(-lookback), ok
}

// ahead reports whether After is later than any clock.
func (w *window) ahead() bool {
	if len(w.state.After) == 0 {
		return false
	}
	t, ok := w.timeOf([]byte(w.state.After[0]))
	return ok && time.Until(t) > zoneAhead
}

func (w *window) timeOf(cursor []byte) (time.Time, bool) {
	if !w.read.Cursor.Temporal() || len(cursor) == 0 {
		return time.Time{}, false
	}
	text, _ := w.read.Cursor.Encode(nil, cursor)
	m, ok := ParseTime(bytes.Trim(text, `"`))
	return m.Time(), ok
}
