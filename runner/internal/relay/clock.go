package relay

import (
	"io"
	"sync"
	"time"
)

// A clock knows whom the relay is waiting for, and since when. Time spent
// blocked on the destination is never the source's idleness.
type clock struct {
	mu            sync.Mutex
	since         time.Time
	excused       time.Time // the end of a wait that a connector announced
	onDestination bool
}

func newClock() *clock { return &clock{since: time.Now()} }

// turn starts a wait for one of the connectors.
func (c *clock) turn(toDestination bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.since, c.onDestination = time.Now(), toDestination
}

// excuse makes the time until then count for nobody.
func (c *clock) excuse(until time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if until.After(c.excused) {
		c.excused = until
	}
}

// excuseNow makes the time so far count for nobody.
func (c *clock) excuseNow() { c.excuse(time.Now()) }

func (c *clock) waiting() (waited time.Duration, onDestination bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return min(time.Since(c.since), time.Since(c.excused)), c.onDestination
}

// A timedWriter is the destination's stdin. Only records and states are ever
// written, so the end of a write is also the source's heartbeat.
type timedWriter struct {
	w     io.Writer
	clock *clock
}

func (t timedWriter) Write(p []byte) (int, error) {
	t.clock.turn(true)
	defer t.clock.turn(false)
	n, err := t.w.Write(p)
	if err != nil {
		err = errDestinationGone
	}
	return n, err
}
